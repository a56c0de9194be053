/* The methods that edit a draft. ir/edit.h trusts its caller, so whatever could corrupt a model is refused here. */
#include <string.h>

#include "bind/handle.h"
#include "infer/infer.h"
#include "ir/copy.h"
#include "ops/schema.h"

static GraphId optional_graph(lua_State *L, int index, const Model *model) {
    return !index || lua_isnoneornil(L, index) ? model->main : check_graph(L, index, model)->id;
}

static void require_in_reach(lua_State *L, const Model *model, ValueId id, GraphId reader) {
    const Value *value = model_value(model, id);
    if (value && !graph_encloses(model, value->graph, reader))
        luaL_error(L, "\"%s\" belongs to another graph and cannot be read here", name_or_empty(value->name));
}

static int draft_restore(lua_State *L) {
    Model *draft = check_draft(L, 1);
    const Model *savepoint = check_model_handle(L, 2);
    luaL_argcheck(L, savepoint->lineage == draft->lineage, 2, "not a version of the same model");
    model_restore(draft, savepoint);
    return 0;
}

static int draft_because(lua_State *L) {
    Model *draft = check_draft(L, 1);
    size_t count = 0;
    Name rule = check_name(L, 2);
    const NodeId *sources = lua_isnoneornil(L, 3) ? NULL : check_nodes(L, 3, draft, &count);
    edit_because(draft, rule, sources, count);
    ModelHandle *handle = lua_touserdata(L, 1);
    handle->marked_node = edit_mark(draft).last_node;
    handle->marked_value = edit_mark(draft).last_value;
    return 0;
}

static int depth_of(const Model *model, GraphId graph) {
    int depth = 0;
    while ((graph = model_graph(model, graph)->parent)) depth++;
    return depth;
}

static Attr read_attr(lua_State *L, int index, const Model *draft, const Node *node, Name name) {
    const OpSchema *schema = node_callee(draft, node) ? NULL : node_schema(draft, node);
    const Attr *known = schema ? schema_attr(schema, name) : NULL;
    Attr attr = check_attr(L, index, draft, name, known ? known->kind : ATTR_UNDEFINED);
    for (size_t i = 0; attr_holds_graphs(&attr) && i < attr.count; i++) {
        const Graph *graph = model_graph(draft, attr.graphs[i]);
        if (graph->parent != node->graph || (graph->owner && graph->owner != node->id))
            luaL_error(L, "the attribute %s needs a subgraph of the node's graph that no other node has", name);
    }
    return attr;
}

/* Replaces the spec's attributes by the table's, if there is one, and adds the annotations of `near`. */
static void read_attrs(lua_State *L, int index, const Model *draft, Node *spec, const Node *near) {
    size_t count = 0;
    const Name *keys = index ? sorted_keys(L, index, &count) : NULL;
    Attr *attrs = bind_scratch(L, count + (near ? near->attr_count : 0), sizeof *attrs);
    for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
        lua_getfield(L, index, keys[i]);
        attrs[i] = read_attr(L, -1, draft, spec, keys[i]);
    }
    for (size_t i = 0; near && i < near->attr_count; i++) {
        const Attr *attr = &near->attrs[i];
        if (attr_is_annotation(attr) && !attr_holds_graphs(attr) && !attrs_find(attrs, count, attr->name))
            attrs[count++] = *attr;
    }
    spec->attrs = attrs;
    spec->attr_count = (uint32_t)count;
}

static ValueId undefined_output(lua_State *L, const Model *draft, const Node *spec, size_t port) {
    const Value *value = check_value(L, -1, draft);
    bool taken = (value->producer && value->producer != spec->id) || value->weight || value->is_input;
    for (size_t earlier = 0; earlier < port; earlier++) taken |= spec->outputs[earlier] == value->id;
    if (taken || value->graph != spec->graph)
        luaL_error(L, "\"%s\" is already defined, or belongs to another graph", name_or_empty(value->name));
    return value->id;
}

static ValueId new_output(Model *draft, const Node *spec, const char *hint) {
    if (!hint) hint = name_size(spec->name) ? name_format("%s_out", spec->name) : spec->op;
    return edit_add_value(draft, spec->graph, fresh_value_name(draft, hint));
}

/* Comes last, since it adds values. */
static void read_outputs(lua_State *L, int index, Model *draft, Node *spec) {
    bool listed = index && lua_istable(L, index);
    lua_Integer count = listed ? (lua_Integer)lua_rawlen(L, index) : index ? luaL_checkinteger(L, index) : 1;
    if (count < 0 || count > INT32_MAX) luaL_error(L, "a node cannot have %I outputs", count);
    spec->output_count = (uint32_t)count;
    spec->outputs = bind_scratch(L, spec->output_count, sizeof(ValueId));
    for (size_t port = 0; port < spec->output_count; port++) {
        int type = listed ? lua_rawgeti(L, index, (lua_Integer)port + 1) : LUA_TNONE;
        if (type == LUA_TNONE || type == LUA_TSTRING)
            spec->outputs[port] = new_output(draft, spec, listed ? lua_tostring(L, -1) : NULL);
        else if (lua_toboolean(L, -1))
            spec->outputs[port] = undefined_output(L, draft, spec, port);
        lua_pop(L, listed);
    }
}

/* All but the name, the attributes and the outputs. Scratch space stays on the stack. */
static void read_node_fields(lua_State *L, int index, const Model *draft, Node *spec) {
    int field;
    if ((field = optional_field(L, index, "op"))) spec->op = check_name(L, field);
    if ((field = optional_field(L, index, "domain"))) spec->domain = check_name(L, field);
    if ((field = optional_field(L, index, "overload"))) spec->overload = check_name(L, field);
    if (!name_size(spec->op)) luaL_error(L, "a node needs an `op`");
    spec->notes = notes_from_fields(L, index, spec->notes);
    if (!(field = optional_field(L, index, "inputs"))) return;
    size_t count;
    spec->inputs = check_values(L, field, draft, &count);
    spec->input_count = (uint32_t)count;
    for (size_t port = 0; port < count; port++) require_in_reach(L, draft, spec->inputs[port], spec->graph);
}

/* Sets the graph and the place from the fields `graph` and `near`, and returns the node that is near. */
static const Node *read_position(lua_State *L, int index, const Model *draft, GraphId *graph, uint32_t *place) {
    int near_index = optional_field(L, index, "near"), graph_index = optional_field(L, index, "graph");
    const Node *near = near_index ? check_node(L, near_index, draft) : NULL;
    *graph = near && !graph_index ? near->graph : optional_graph(L, graph_index, draft);
    *place = near && near->graph == *graph ? near->place : 0;
    return near;
}

static int draft_add_node(lua_State *L) {
    Model *draft = check_draft_to_add(L, 1);
    luaL_checktype(L, 2, LUA_TTABLE);
    Node spec = {.domain = NAME("")};
    const Node *near = read_position(L, 2, draft, &spec.graph, &spec.place);
    if (near && near->notes)
        spec.notes = notes_intern((Notes){.properties = near->notes->properties, near->notes->property_count});
    read_node_fields(L, 2, draft, &spec);
    read_attrs(L, optional_field(L, 2, "attrs"), draft, &spec, near);
    int name = optional_field(L, 2, "name");
    if (name && luaL_checkstring(L, name)[0]) spec.name = fresh_node_name(draft, lua_tostring(L, name));
    read_outputs(L, optional_field(L, 2, "outputs"), draft, &spec);
    push_node(L, 1, edit_add_node(draft, &spec));
    return 1;
}

static int draft_change_node(lua_State *L) {
    Model *draft = check_draft(L, 1);
    Node spec = *check_node(L, 2, draft);
    int field;
    luaL_checktype(L, 3, LUA_TTABLE);
    read_node_fields(L, 3, draft, &spec);
    if ((field = optional_field(L, 3, "name"))) spec.name = check_name(L, field);
    if ((field = optional_field(L, 3, "attrs"))) read_attrs(L, field, draft, &spec, NULL);
    if ((field = optional_field(L, 3, "outputs"))) read_outputs(L, field, draft, &spec);
    edit_change_node(draft, spec.id, &spec);
    return 0;
}

static int draft_set_input(lua_State *L) {
    enum { MAX_PORTS_SKIPPED = 64 };
    Model *draft = check_draft(L, 1);
    const Node *node = check_node(L, 2, draft);
    lua_Integer port = luaL_checkinteger(L, 3);
    luaL_argcheck(L, port >= 1 && port <= node->input_count + MAX_PORTS_SKIPPED, 3, "no such port");
    ValueId value = lua_toboolean(L, 4) ? check_value(L, 4, draft)->id : 0;
    require_in_reach(L, draft, value, node->graph);
    edit_set_input(draft, node->id, (uint32_t)port - 1, value);
    return 0;
}

static int draft_set_attr(lua_State *L) {
    Model *draft = check_draft(L, 1);
    const Node *node = check_node(L, 2, draft);
    if (lua_isnoneornil(L, 4))
        edit_remove_attr(draft, node->id, check_name(L, 3));
    else
        edit_set_attr(draft, node->id, read_attr(L, 4, draft, node, check_name(L, 3)));
    return 0;
}

static int draft_remove_node(lua_State *L) {
    Model *draft = check_draft(L, 1);
    edit_remove_node(draft, check_node(L, 2, draft)->id);
    return 0;
}

static int draft_add_value(lua_State *L) {
    Model *draft = check_draft_to_add(L, 1);
    GraphId graph = optional_graph(L, 3, draft);
    push_value(L, 1, edit_add_value(draft, graph, fresh_value_name(draft, luaL_checkstring(L, 2))));
    return 1;
}

static int draft_add_constant(lua_State *L) {
    Model *draft = check_draft_to_add(L, 1);
    GraphId graph = optional_graph(L, 4, draft);
    push_value(L, 1, edit_add_constant(draft, graph, luaL_checkstring(L, 3), check_weight(L, 2)));
    return 1;
}

static int draft_set_weight(lua_State *L) {
    Model *draft = check_draft(L, 1);
    const Value *value = check_value(L, 2, draft);
    const Weight *weight = lua_isnoneornil(L, 3) ? NULL : check_weight(L, 3);
    if (weight && value->producer) luaL_error(L, "\"%s\" is computed by a node", name_or_empty(value->name));
    if (weight && model_graph(draft, value->graph)->role == GRAPH_FUNCTION)
        luaL_error(L, "a function cannot hold initializers");
    edit_set_weight(draft, value->id, weight);
    return 0;
}

static int draft_set_info(lua_State *L) {
    Model *draft = check_draft(L, 1);
    const Value *value = check_value(L, 2, draft);
    const Type *type = check_type(L, 3);
    edit_set_info(draft, value->id, type, type ? value->info_notes : NULL);
    return 0;
}

static int draft_rename(lua_State *L) {
    Model *draft = check_draft(L, 1);
    const Value *value = check_value(L, 2, draft);
    Name name = check_name(L, 3);
    luaL_argcheck(L, name_size(name), 3, "a name cannot be empty");
    EACH_KEY (id, model_values_named(draft, name)) {
        GraphId other = model_value(draft, (ValueId)id)->graph;
        if (id != value->id &&
            (graph_encloses(draft, other, value->graph) || graph_encloses(draft, value->graph, other)))
            luaL_error(L, "another value is already named \"%s\"", name);
    }
    edit_rename_value(draft, value->id, name);
    return 0;
}

static const ValueId *one_or_more_values(lua_State *L, int index, const Model *model, size_t *count) {
    if (lua_istable(L, index)) return check_values(L, index, model, count);
    ValueId id = check_value(L, index, model)->id, *ids = bind_scratch(L, *count = 1, sizeof id);
    *ids = id;
    return ids;
}

static int draft_replace(lua_State *L) {
    Model *draft = check_draft(L, 1);
    lua_settop(L, 3);
    size_t count, given;
    const ValueId *olds = one_or_more_values(L, 2, draft, &count),
                  *replacements = one_or_more_values(L, 3, draft, &given);
    if (given != count) luaL_error(L, "%d values cannot be replaced by %d", (int)count, (int)given);
    for (size_t i = 0; i < count; i++)
        if (olds[i]) require_in_reach(L, draft, replacements[i], model_value(draft, olds[i])->graph);
    const ModelHandle *handle = lua_touserdata(L, 1);
    EditMark mark = {handle->marked_node, handle->marked_value};
    lua_pushboolean(L, edit_replace_all(draft, olds, replacements, count, mark));
    return 1;
}

static int draft_prune(lua_State *L) {
    Model *draft = check_draft(L, 1);
    edit_prune(draft, check_value(L, 2, draft)->id);
    return 0;
}

static int draft_add_graph(lua_State *L) {
    Model *draft = check_draft(L, 1);
    luaL_checktype(L, 2, LUA_TTABLE);
    int domain = optional_field(L, 2, "domain"), name = optional_field(L, 2, "name");
    if (!name) luaL_error(L, "a graph needs a `name`");
    Graph spec = {.name = check_name(L, name), .domain = domain ? check_name(L, domain) : NULL};
    GraphId parent = domain ? 0 : optional_graph(L, optional_field(L, 2, "parent"), draft);
    if (parent && depth_of(draft, parent) >= MAX_NESTING) luaL_error(L, "subgraphs nest at most %d deep", MAX_NESTING);
    GraphId graph = edit_add_graph(draft, parent, spec.name);
    edit_describe_graph(draft, graph, &spec);
    const Graph *main = model_graph(draft, draft->main);
    /* Without their notes: a function must not spell the default domain "ai.onnx", as a model may. */
    for (size_t i = 0; domain && i < main->opsets.count; i++)
        edit_set_opset(draft, graph, main->opsets.items[i].domain, main->opsets.items[i].version);
    push_graph(L, 1, graph);
    return 1;
}

static int draft_remove_graph(lua_State *L) {
    Model *draft = check_draft(L, 1);
    const Graph *graph = check_graph(L, 2, draft);
    luaL_argcheck(L, graph->role != GRAPH_MAIN && !graph->owner, 2,
                  "only a function or an unused subgraph can be removed");
    edit_remove_graph(draft, graph->id);
    return 0;
}

/* Reads the top of the stack. */
static Port read_port(lua_State *L, const Model *draft, const Graph *graph, bool is_input) {
    int top = lua_gettop(L), type = lua_istable(L, top) ? optional_field(L, top, "type") : 0;
    if (lua_istable(L, top)) lua_getfield(L, top, "value");
    const Value *value = check_value(L, -1, draft);
    if (value->graph != graph->id || (is_input && value->producer))
        luaL_error(L, "\"%s\" cannot be an %s of this graph", name_or_empty(value->name),
                   is_input ? "input" : "output");
    const Port *declared = is_input ? value_input_port(draft, value) : value_output_port(draft, value);
    Port port = declared ? *declared : (Port){value->id};
    if (type) port.type = check_type(L, type);
    if (!type && !declared && graph->role != GRAPH_FUNCTION) port.type = infer_type(draft, port.value);
    if (port.type && port.type->kind == TYPE_UNKNOWN) port.type = NULL;
    lua_settop(L, top);
    return port;
}

static int set_ports(lua_State *L, bool are_inputs) {
    Model *draft = check_draft(L, 1);
    const Graph *graph = check_graph(L, 2, draft);
    luaL_checktype(L, 3, LUA_TTABLE);
    size_t count = lua_rawlen(L, 3);
    Port *ports = bind_scratch(L, count, sizeof *ports);
    for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, 3, (lua_Integer)i + 1);
        ports[i] = read_port(L, draft, graph, are_inputs);
    }
    (are_inputs ? edit_set_inputs : edit_set_outputs)(draft, graph->id, ports, count);
    return 0;
}

static int draft_set_inputs(lua_State *L) {
    return set_ports(L, true);
}

static int draft_set_outputs(lua_State *L) {
    return set_ports(L, false);
}

static int draft_set_opset(lua_State *L) {
    Model *draft = check_draft(L, 1);
    Name domain = check_name(L, 2);
    const Graph *root = graph_root(draft, optional_graph(L, 4, draft));
    if (!lua_isnoneornil(L, 3)) return edit_set_opset(draft, root->id, domain, luaL_checkinteger(L, 3)), 0;
    Opset *kept = bind_scratch(L, root->opsets.count, sizeof *kept);
    size_t count = 0;
    for (size_t i = 0; i < root->opsets.count; i++)
        if (root->opsets.items[i].domain != domain) kept[count++] = root->opsets.items[i];
    if (count < root->opsets.count) edit_set_opsets(draft, root->id, kept, count);
    return 0;
}

static void read_text_field(lua_State *L, const char *key, Name *text) {
    int field = optional_field(L, 2, key);
    if (field) *text = lua_toboolean(L, field) ? check_name(L, field) : NULL;
}

static int draft_set_header(lua_State *L) {
    Model *draft = check_draft(L, 1);
    luaL_checktype(L, 2, LUA_TTABLE);
    ModelHeader header = draft->header;
    int field;
    if ((field = optional_field(L, 2, "ir_version"))) header.ir_version = luaL_checkinteger(L, field);
    if ((field = optional_field(L, 2, "model_version"))) header.model_version = luaL_checkinteger(L, field);
    read_text_field(L, "producer_name", &header.producer_name);
    read_text_field(L, "producer_version", &header.producer_version);
    read_text_field(L, "domain", &header.domain);
    header.notes = notes_from_fields(L, 2, header.notes);
    edit_set_header(draft, header);
    return 0;
}

static void free_copier(void *owned) {
    Copier *copier = owned;
    model_release(copier->from);
    map_free(&copier->values);
}

static void read_value_map(lua_State *L, int index, Copier *copier) {
    if (!index) return;
    luaL_checktype(L, index, LUA_TTABLE);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        ValueId copy = lua_toboolean(L, -1) ? check_value(L, -1, copier->to)->id : 0;
        map_put(&copier->values, check_value(L, -2, copier->from)->id, copy);
    }
}

static void require_copyable(lua_State *L, Copier *copier, const Node *node, GraphId into) {
    Ids reads = {0};
    const Value *missing = NULL;
    for (node_reads(copier->from, node, &reads); reads.count && !missing;) {
        ValueId read = vec_pop(&reads), copy = copied_value(copier, read);
        bool known = map_has(&copier->values, read) || copier->from->lineage == copier->to->lineage;
        const Value *value = known ? model_value(copier->to, copy) : NULL;
        if (copy && (!value || !graph_encloses(copier->to, value->graph, into)))
            missing = model_value(copier->from, read);
    }
    vec_free(&reads);
    if (missing)
        luaL_error(L, "nothing here stands for \"%s\", which the copied nodes read", name_or_empty(missing->name));
    for (size_t port = 0; port < node->output_count; port++) {
        const Value *given = model_value(copier->to, (ValueId)map_get(&copier->values, node->outputs[port]));
        if (given && (given->producer || given->weight || given->is_input || given->graph != into))
            luaL_error(L, "\"%s\" is already defined, or belongs to another graph", name_or_empty(given->name));
    }
}

static int draft_copy_nodes(lua_State *L) {
    Model *draft = check_draft(L, 1);
    luaL_checktype(L, 2, LUA_TTABLE);
    luaL_checktype(L, 3, LUA_TTABLE);
    if (lua_rawgeti(L, 2, 1) == LUA_TNIL) return lua_newtable(L), 1;
    check_handle(L, -1, &node_class);
    int source = push_owner(L, -1), prefix = optional_field(L, 3, "prefix");
    Copier *copier = bind_owner(L, sizeof *copier, free_copier);
    *copier = (Copier){model_fork(check_model_handle(L, source)), draft};
    copier->prefix = prefix ? luaL_checkstring(L, prefix) : NULL;
    GraphId into;
    size_t count;
    read_position(L, 3, draft, &into, &copier->place);
    read_value_map(L, optional_field(L, 3, "values"), copier);
    const NodeId *nodes = check_nodes(L, 2, copier->from, &count);
    lua_newtable(L);
    for (size_t i = 0; i < count; i++) {
        const Node *node = model_node(copier->from, nodes[i]);
        require_copyable(L, copier, node, into);
        copy_node(copier, node, into);
        for (size_t port = 0; port < node->output_count; port++) {
            if (!node->outputs[port]) continue;
            push_value(L, source, node->outputs[port]);
            push_value(L, 1, copied_value(copier, node->outputs[port]));
            lua_rawset(L, -3);
        }
    }
    return 1;
}

const luaL_Reg model_edit_methods[] = {
    {"restore", draft_restore},           {"because", draft_because},
    {"add_node", draft_add_node},         {"change_node", draft_change_node},
    {"set_input", draft_set_input},       {"set_attr", draft_set_attr},
    {"remove_node", draft_remove_node},   {"add_value", draft_add_value},
    {"add_constant", draft_add_constant}, {"set_weight", draft_set_weight},
    {"set_info", draft_set_info},         {"rename", draft_rename},
    {"replace", draft_replace},           {"prune", draft_prune},
    {"add_graph", draft_add_graph},       {"remove_graph", draft_remove_graph},
    {"set_inputs", draft_set_inputs},     {"set_outputs", draft_set_outputs},
    {"set_opset", draft_set_opset},       {"set_header", draft_set_header},
    {"copy_nodes", draft_copy_nodes},     {0},
};
