/* A model handle: its fields, and the methods that only read. */
#include <string.h>

#include "base/map.h"
#include "bind/handle.h"
#include "ir/changes.h"
#include "ir/edit.h"

static void push_model_handle(lua_State *L, Model *model, bool is_draft) {
    EditMark mark = edit_mark(model);
    *(ModelHandle *)new_handle(L, &model_class, sizeof(ModelHandle)) =
        (ModelHandle){model, is_draft, mark.last_node, mark.last_value};
}

void push_model(lua_State *L, Model *model) {
    push_model_handle(L, model, false);
}

const Model *check_model_handle(lua_State *L, int index) {
    const ModelHandle *handle = check_handle(L, index, &model_class);
    if (!handle->model) luaL_error(L, "this model has been collected");
    return handle->model;
}

Model *check_draft_to_add(lua_State *L, int index) {
    const ModelHandle *handle = check_handle(L, index, &model_class);
    if (!handle->is_draft) luaL_error(L, "this version is frozen; edit the draft that a pass or a step is given");
    return handle->model;
}

Model *check_draft(lua_State *L, int index) {
    Model *draft = check_draft_to_add(L, index);
    ModelHandle *handle = lua_touserdata(L, index);
    if (handle->savepoint) *handle->savepoint = model_fork(draft);
    handle->savepoint = NULL;
    return draft;
}

static const Model *self(lua_State *L) {
    return check_model_handle(L, 1);
}

static const Graph *main_graph(lua_State *L) {
    return model_graph(self(L), self(L)->main);
}

static int model_is_draft(lua_State *L) {
    lua_pushboolean(L, ((const ModelHandle *)check_handle(L, 1, &model_class))->is_draft);
    return 1;
}

static int model_main(lua_State *L) {
    push_graph(L, 1, self(L)->main);
    return 1;
}

static int push_graphs(lua_State *L, bool functions_only) {
    const Model *model = self(L);
    Ids graphs = {0};
    EACH_GRAPH (id, model)
        if (!functions_only || model_graph(model, id)->role == GRAPH_FUNCTION) vec_push(&graphs, id);
    return push_and_free(L, 1, &graph_class, graphs);
}

static int model_graphs(lua_State *L) {
    return push_graphs(L, false);
}

static int model_functions(lua_State *L) {
    return push_graphs(L, true);
}

static int model_inputs(lua_State *L) {
    return push_ports(L, 1, main_graph(L)->inputs.items, main_graph(L)->inputs.count);
}

static int model_outputs(lua_State *L) {
    return push_ports(L, 1, main_graph(L)->outputs.items, main_graph(L)->outputs.count);
}

static int model_node_list(lua_State *L) {
    return push_and_free(L, 1, &node_class, model_nodes(self(L)));
}

static int model_node_count(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)self(L)->node_count);
    return 1;
}

static int model_opset(lua_State *L) {
    int64_t version = graph_opset(self(L), self(L)->main, NAME(""));
    lua_pushinteger(L, version);
    return version != 0;
}

static int model_opsets(lua_State *L) {
    return push_opsets(L, main_graph(L));
}

static int model_ir_version(lua_State *L) {
    lua_pushinteger(L, self(L)->header.ir_version);
    return 1;
}

static int model_producer_name(lua_State *L) {
    push_name(L, self(L)->header.producer_name);
    return 1;
}

static int model_producer_version(lua_State *L) {
    push_name(L, self(L)->header.producer_version);
    return 1;
}

static int model_domain(lua_State *L) {
    push_name(L, self(L)->header.domain);
    return 1;
}

static int model_version(lua_State *L) {
    lua_pushinteger(L, self(L)->header.model_version);
    return 1;
}

static int model_doc(lua_State *L) {
    return push_doc(L, self(L)->header.notes);
}

static int model_metadata(lua_State *L) {
    return push_metadata(L, self(L)->header.notes);
}

/* The id that argument 2 stands for, or 0 if the table lacks it. */
static uint32_t look_up(lua_State *L, const HandleClass *handle_class, const Table *table,
                        uint32_t (*find)(const Model *, Name)) {
    if (find && lua_type(L, 2) == LUA_TSTRING) {
        size_t size;
        const char *name = lua_tolstring(L, 2, &size);
        return find(self(L), name_find(name, size));
    }
    const PartHandle *part = lua_isinteger(L, 2) ? NULL : check_handle(L, 2, handle_class);
    if (part && part->model->lineage != self(L)->lineage) return 0;
    lua_Integer id = part ? part->id : lua_tointeger(L, 2);
    return id > 0 && id <= UINT32_MAX && table_get(table, (uint32_t)id) ? (uint32_t)id : 0;
}

static int model_node_by(lua_State *L) {
    push_node(L, 1, look_up(L, &node_class, &self(L)->nodes, model_find_node));
    return 1;
}

static int model_value_by(lua_State *L) {
    push_value(L, 1, look_up(L, &value_class, &self(L)->values, model_find_value));
    return 1;
}

static int model_graph_by(lua_State *L) {
    push_graph(L, 1, look_up(L, &graph_class, &self(L)->graphs, NULL));
    return 1;
}

static Name full_op_name(const Node *node) {
    if (node->domain[0]) return name_format("%s.%s", node->domain, name_or_empty(node->op));
    return node->op ? node->op : NAME("");
}

typedef struct {
    NodeId node;
    uint32_t op; /* the index of its full name */
} Listed;

typedef VEC(Listed) Listing;

/* Passes ask for several operators in a row, and this spares them reading every node each time. */
static const Listing *listing_of(const Model *model) {
    static Listing listing;
    static uint64_t stamp;
    if (stamp == model->nodes.stamp && !table_observer) return &listing;
    listing.count = 0;
    EACH_NODE (id, model) vec_push(&listing, (Listed){id, name_index(full_op_name(model_node(model, id)))});
    stamp = model->nodes.stamp;
    return &listing;
}

static int model_nodes_of(lua_State *L) {
    const Listing *listing = listing_of(self(L));
    uint32_t op = name_index(check_name(L, 2));
    Ids nodes = {0};
    for (size_t i = 0; i < listing->count; i++)
        if (listing->items[i].op == op) vec_push(&nodes, listing->items[i].node);
    return push_and_free(L, 1, &node_class, nodes);
}

static void free_map(void *map) {
    map_free(map);
}

static int model_op_counts(lua_State *L) {
    Map *counts = bind_owner(L, sizeof *counts, free_map);
    const Listing *listing = listing_of(self(L));
    for (size_t i = 0; i < listing->count; i++) ++*map_slot(counts, listing->items[i].op);
    lua_createtable(L, 0, (int)counts->count);
    for (size_t i = 0; i < counts->capacity; i++) {
        if (!counts->entries[i].key) continue;
        push_name(L, name_at((uint32_t)counts->entries[i].key));
        lua_pushinteger(L, (lua_Integer)counts->entries[i].value);
        lua_rawset(L, -3);
    }
    return 1;
}

static int model_related(lua_State *L) {
    lua_pushboolean(L, self(L)->lineage == check_model_handle(L, 2)->lineage);
    return 1;
}

static void free_changes(void *changes) {
    changes_free(changes);
}

/* Leaves a table on the stack that already has `empty`. */
static const Changes *start_changes(lua_State *L) {
    const Model *before = check_model_handle(L, 2);
    luaL_argcheck(L, before->lineage == self(L)->lineage, 2, "not a version of the same model");
    Changes *changes = bind_owner(L, sizeof *changes, free_changes);
    *changes = model_changes(before, self(L));
    lua_newtable(L);
    lua_pushboolean(L, changes_are_empty(changes));
    lua_setfield(L, -2, "empty");
    return changes;
}

static int model_change_lists(lua_State *L) {
    const Changes *changes = start_changes(L);
    push_nodes(L, 2, changes->removed.items, changes->removed.count);
    lua_setfield(L, -2, "removed");
    push_nodes(L, 1, changes->added.items, changes->added.count);
    lua_setfield(L, -2, "added");
    push_nodes(L, 1, changes->changed.items, changes->changed.count);
    lua_setfield(L, -2, "changed");
    push_values(L, 1, changes->weights.items, changes->weights.count);
    lua_setfield(L, -2, "weights");
    push_values(L, 1, changes->renamed.items, changes->renamed.count);
    lua_setfield(L, -2, "renamed");
    lua_newtable(L);
    for (size_t i = 0; i < changes->graphs.count; i++) {
        lua_pushinteger(L, changes->graphs.items[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    lua_setfield(L, -2, "graph_ids");
    return 1;
}

static int model_change_counts(lua_State *L) {
    const Changes *changes = start_changes(L);
    lua_pushinteger(L, (lua_Integer)changes->removed.count);
    lua_setfield(L, -2, "removed");
    lua_pushinteger(L, (lua_Integer)changes->added.count);
    lua_setfield(L, -2, "added");
    lua_pushinteger(L, (lua_Integer)changes->changed.count);
    lua_setfield(L, -2, "changed");
    return 1;
}

static int model_fork_draft(lua_State *L) {
    push_model_handle(L, model_fork(self(L)), true);
    return 1;
}

static int model_snapshot(lua_State *L) {
    push_model(L, model_fork(self(L)));
    return 1;
}

static int model_freeze(lua_State *L) {
    ((ModelHandle *)check_handle(L, 1, &model_class))->is_draft = false;
    return 0;
}

static int model_tostring(lua_State *L) {
    lua_pushfstring(L, "model \"%s\" (opset %d, %d nodes)", name_or_empty(main_graph(L)->name),
                    (int)graph_opset(self(L), self(L)->main, NAME("")), (int)self(L)->node_count);
    return 1;
}

static bool abandoned;

/* Only there under the leak sanitizer, which is to see every model freed. */
extern void leak_check(void) __asm__("__lsan_do_leak_check") __attribute__((weak));

void abandon_models(void) {
    abandoned = !leak_check;
}

static int model_collect(lua_State *L) {
    ModelHandle *handle = check_handle(L, 1, &model_class);
    if (!abandoned) model_release(handle->model);
    *handle = (ModelHandle){0};
    return 0;
}

const HandleClass model_class = {
    "model",
    (const luaL_Reg[]){{"is_draft", model_is_draft},
                       {"graph", model_main},
                       {"graphs", model_graphs},
                       {"functions", model_functions},
                       {"inputs", model_inputs},
                       {"outputs", model_outputs},
                       {"nodes", model_node_list},
                       {"node_count", model_node_count},
                       {"opset", model_opset},
                       {"opsets", model_opsets},
                       {"ir_version", model_ir_version},
                       {"producer_name", model_producer_name},
                       {"producer_version", model_producer_version},
                       {"domain", model_domain},
                       {"model_version", model_version},
                       {"doc", model_doc},
                       {"metadata", model_metadata},
                       {0}},
    (const luaL_Reg[]){{"node", model_node_by},
                       {"value", model_value_by},
                       {"find_graph", model_graph_by},
                       {"nodes_of", model_nodes_of},
                       {"op_counts", model_op_counts},
                       {"related", model_related},
                       {"changes", model_change_lists},
                       {"change_counts", model_change_counts},
                       {"fork", model_fork_draft},
                       {"snapshot", model_snapshot},
                       {"freeze", model_freeze},
                       {0}},
    model_edit_methods,
    (const luaL_Reg[]){{"__tostring", model_tostring}, {"__gc", model_collect}, {0}},
};

static int new_model(lua_State *L) {
    enum { DEFAULT_IR_VERSION = 10 };
    Model *model = model_new();
    edit_set_header(model, (ModelHeader){.ir_version = DEFAULT_IR_VERSION});
    edit_describe_graph(model, model->main, &(Graph){.name = NAME("main")});
    push_model_handle(L, model, true);
    return 1;
}

static int kind_of(lua_State *L) {
    lua_pushstring(L, handle_kind(L, 1));
    return 1;
}

int open_model(lua_State *L) {
    static const luaL_Reg functions[] = {{"new", new_model}, {"kind", kind_of}, {0}};
    luaL_newlib(L, functions);
    return 1;
}
