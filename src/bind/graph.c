/* The fields of a graph handle. */
#include "bind/handle.h"

static const Model *home(lua_State *L) {
    return ((const PartHandle *)check_handle(L, 1, &graph_class))->model;
}

static const Graph *self(lua_State *L) {
    return check_graph(L, 1, home(L));
}

static const char *const role_names[] = {
    [GRAPH_MAIN] = "main", [GRAPH_SUB] = "subgraph", [GRAPH_FUNCTION] = "function"};

static int graph_role(lua_State *L) {
    lua_pushstring(L, role_names[self(L)->role]);
    return 1;
}

static int graph_name(lua_State *L) {
    push_name(L, self(L)->name ? self(L)->name : NAME(""));
    return 1;
}

static int graph_node_list(lua_State *L) {
    return push_and_free(L, push_owner(L, 1), &node_class, graph_nodes(home(L), self(L)->id));
}

static int graph_count_nodes(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)graph_node_count(home(L), self(L)->id));
    return 1;
}

int push_ports(lua_State *L, int model_index, const Port *ports, size_t count) {
    Ids values = {0};
    for (size_t i = 0; i < count; i++) vec_push(&values, ports[i].value);
    return push_and_free(L, model_index, &value_class, values);
}

static int graph_inputs(lua_State *L) {
    return push_ports(L, push_owner(L, 1), self(L)->inputs.items, self(L)->inputs.count);
}

static int graph_outputs(lua_State *L) {
    return push_ports(L, push_owner(L, 1), self(L)->outputs.items, self(L)->outputs.count);
}

static int graph_initializer_list(lua_State *L) {
    return push_and_free(L, push_owner(L, 1), &value_class, graph_initializers(home(L), self(L)->id));
}

static int graph_owner(lua_State *L) {
    push_node(L, push_owner(L, 1), self(L)->owner);
    return 1;
}

static int graph_parent(lua_State *L) {
    push_graph(L, push_owner(L, 1), self(L)->parent);
    return 1;
}

int push_opsets(lua_State *L, const Graph *root) {
    lua_createtable(L, 0, (int)root->opsets.count);
    for (size_t i = 0; i < root->opsets.count; i++) {
        lua_pushinteger(L, root->opsets.items[i].version);
        lua_setfield(L, -2, name_or_empty(root->opsets.items[i].domain));
    }
    return 1;
}

static int graph_opsets(lua_State *L) {
    return push_opsets(L, graph_root(home(L), self(L)->id));
}

static int graph_domain(lua_State *L) {
    push_name(L, self(L)->domain ? self(L)->domain : NAME(""));
    return self(L)->role == GRAPH_FUNCTION;
}

static int graph_overload(lua_State *L) {
    push_name(L, self(L)->overload);
    return 1;
}

static int graph_parameters(lua_State *L) {
    const Graph *graph = self(L);
    push_attr_specs(L, push_owner(L, 1), graph->parameters.items, graph->parameters.count);
    return graph->role == GRAPH_FUNCTION;
}

static int graph_doc(lua_State *L) {
    return push_doc(L, self(L)->notes);
}

static int graph_metadata(lua_State *L) {
    return push_metadata(L, self(L)->notes);
}

static int graph_tostring(lua_State *L) {
    const PartHandle *handle = check_handle(L, 1, &graph_class);
    const Graph *graph = model_graph(handle->model, handle->id);
    if (graph)
        lua_pushfstring(L, "%s \"%s\" (%d nodes)", graph->role == GRAPH_MAIN ? "graph" : role_names[graph->role],
                        name_or_empty(graph->name), (int)graph_node_count(handle->model, graph->id));
    else
        lua_pushliteral(L, "a removed graph");
    return 1;
}

const HandleClass graph_class = {
    "graph",
    (const luaL_Reg[]){{"id", part_id},
                       {"exists", part_exists},
                       {"model", part_model},
                       {"role", graph_role},
                       {"name", graph_name},
                       {"nodes", graph_node_list},
                       {"node_count", graph_count_nodes},
                       {"inputs", graph_inputs},
                       {"outputs", graph_outputs},
                       {"initializers", graph_initializer_list},
                       {"owner", graph_owner},
                       {"parent", graph_parent},
                       {"opsets", graph_opsets},
                       {"domain", graph_domain},
                       {"overload", graph_overload},
                       {"parameters", graph_parameters},
                       {"doc", graph_doc},
                       {"metadata", graph_metadata},
                       {0}},
    .metamethods = (const luaL_Reg[]){{"__tostring", graph_tostring}, {"__eq", parts_equal}, {0}},
};
