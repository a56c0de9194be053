/* govsh.core.surgery: the parts of editing that visit every declared type, or copy between models. */
#include "bind/handle.h"
#include "ir/copy.h"
#include "ir/label.h"

typedef struct {
    Size from, to;
} Substitution;

typedef struct {
    Substitution *items;
    size_t count;
    /* Exporters reuse names inside subgraphs for other sizes. As a name that is harmless, and as a number a fault. */
    bool doubted;
    bool of_inputs; /* of the model */
} Substitutions;

static Size substitute_whole(void *context, Size size) {
    const Substitutions *list = context;
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].from == size) return list->items[i].to;
    return size;
}

/* What a user says of a hint on the inputs says nothing of the other axes that bear it. */
static bool keeps_hint(const Substitutions *list, const Type *type, int axis, Size replacement) {
    if (list->of_inputs || !type_axis_is_hint(type, axis)) return false;
    Name label = size_label(type->dims[axis]);
    return label_is_placeholder(label) || (!label_is_identifier(label) && !size_symbol_name(replacement));
}

static const Type *substituted(const Type *type, Substitutions *list) {
    if (!type) return NULL;
    Type result = *type;
    result.element = substituted(type->element, list);
    for (int axis = 0; axis < type->rank; axis++) {
        Size size = type->dims[axis], whole = substitute_whole(list, size);
        result.dims[axis] = whole != size ? whole : size_map_leaves(size, substitute_whole, list);
        if (keeps_hint(list, type, axis, whole)) result.dims[axis] = size;
        if (list->doubted && result.dims[axis] != size && size_is_const(result.dims[axis]))
            result.dims[axis] = SIZE_UNKNOWN;
    }
    return type_intern(&result);
}

typedef void (*SetPorts)(Model *draft, GraphId graph, const Port *ports, size_t count);

static void substitute_in_ports(Model *draft, GraphId graph, const Port *ports, size_t count, Substitutions *list,
                                SetPorts set_ports) {
    Port *changed = mem_copy(ports, count * sizeof *ports);
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        changed[i].type = substituted(ports[i].type, list);
        any |= changed[i].type != ports[i].type;
    }
    if (any) set_ports(draft, graph, changed, count);
    free(changed);
}

static Substitutions check_substitutions(lua_State *L, int index) {
    Substitutions list = {0};
    luaL_checktype(L, index, LUA_TTABLE);
    const Name *names = sorted_keys(L, index, &list.count);
    list.items = bind_scratch(L, list.count, sizeof *list.items);
    for (size_t i = 0; i < list.count; i++, lua_pop(L, 2)) {
        push_name(L, names[i]);
        lua_pushvalue(L, -1);
        lua_gettable(L, index);
        list.items[i] = (Substitution){check_size(L, lua_gettop(L) - 1), check_size(L, lua_gettop(L))};
    }
    return list;
}

static int substitute_sizes(lua_State *L) {
    Model *draft = check_draft(L, 1);
    Substitutions list = check_substitutions(L, 2);
    EACH_GRAPH (id, draft) {
        const Graph *graph = model_graph(draft, id);
        list.doubted = id != draft->main;
        list.of_inputs = id == draft->main;
        substitute_in_ports(draft, id, graph->inputs.items, graph->inputs.count, &list, edit_set_inputs);
        graph = model_graph(draft, id);
        list.of_inputs = false;
        substitute_in_ports(draft, id, graph->outputs.items, graph->outputs.count, &list, edit_set_outputs);
    }
    EACH_VALUE (id, draft) {
        const Value *value = model_value(draft, id);
        list.doubted = value->graph != draft->main;
        const Type *type = substituted(value->info_type, &list);
        if (type != value->info_type) edit_set_info(draft, id, type, value->info_notes);
    }
    return 0;
}

static Size list_leaf(void *context, Size leaf) {
    lua_State *L = context;
    push_size(L, leaf);
    lua_pushboolean(L, true);
    lua_rawset(L, -3);
    return leaf;
}

static void list_leaves(lua_State *L, const Type *type) {
    for (; type; type = type->element)
        for (int axis = 0; axis < type->rank; axis++) size_map_leaves(type->dims[axis], list_leaf, L);
}

static int declared_sizes(lua_State *L) {
    const Model *model = check_model_handle(L, 1);
    lua_newtable(L);
    EACH_GRAPH (id, model) {
        const Graph *graph = model_graph(model, id);
        for (size_t i = 0; i < graph->inputs.count; i++) list_leaves(L, graph->inputs.items[i].type);
        for (size_t i = 0; i < graph->outputs.count; i++) list_leaves(L, graph->outputs.items[i].type);
    }
    EACH_VALUE (id, model) list_leaves(L, model_value(model, id)->info_type);
    return 1;
}

static int copy_function(lua_State *L) {
    Model *draft = check_draft(L, 1);
    const Model *from = check_model_handle(L, 2);
    const Graph *function = check_graph(L, 3, from);
    luaL_argcheck(L, function->role == GRAPH_FUNCTION, 3, "not a function");
    Name name = lua_isnoneornil(L, 4) ? NULL : check_name(L, 4);
    Copier copier = {model_fork(from), draft};
    GraphId original = function->id, copy = copy_graph(&copier, original, 0);
    if (name) {
        Graph renamed = *model_graph(copier.from, original);
        renamed.name = name;
        edit_describe_graph(draft, copy, &renamed);
    }
    model_release(copier.from);
    map_free(&copier.values);
    push_graph(L, 1, copy);
    return 1;
}

int open_surgery(lua_State *L) {
    static const luaL_Reg FUNCTIONS[] = {
        {"substitute_sizes", substitute_sizes},
        {"declared_sizes", declared_sizes},
        {"copy_function", copy_function},
        {NULL, NULL},
    };
    luaL_newlib(L, FUNCTIONS);
    return 1;
}
