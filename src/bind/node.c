/* The fields of a node handle. */
#include "bind/handle.h"
#include "bind/ops.h"
#include "ops/schema.h"

static const Model *home(lua_State *L) {
    return ((const PartHandle *)check_handle(L, 1, &node_class))->model;
}

static const Node *self(lua_State *L) {
    const PartHandle *handle = check_handle(L, 1, &node_class);
    return check_record(L, &node_class, &handle->model->nodes, handle->id);
}

static int node_graph(lua_State *L) {
    push_graph(L, push_owner(L, 1), self(L)->graph);
    return 1;
}

static int node_op(lua_State *L) {
    Name op = self(L)->op;
    push_name(L, op ? op : NAME(""));
    return 1;
}

static int node_domain(lua_State *L) {
    push_name(L, self(L)->domain);
    return 1;
}

static int node_overload(lua_State *L) {
    push_name(L, self(L)->overload);
    return 1;
}

static int node_name(lua_State *L) {
    Name name = self(L)->name;
    push_name(L, name ? name : NAME(""));
    return 1;
}

static int node_label(lua_State *L) {
    const Node *node = self(L);
    Name label = node->name;
    for (size_t port = 0; !name_size(label) && port < node->output_count; port++)
        if (node->outputs[port]) label = model_value(home(L), node->outputs[port])->name;
    push_name(L, label ? label : NAME(""));
    return 1;
}

static int node_inputs(lua_State *L) {
    const Node *node = self(L);
    push_values(L, push_owner(L, 1), node->inputs, node->input_count);
    return 1;
}

static int node_outputs(lua_State *L) {
    const Node *node = self(L);
    push_values(L, push_owner(L, 1), node->outputs, node->output_count);
    return 1;
}

/* The __index of a node's attributes; its upvalue is the operator's schema. */
static int default_attr(lua_State *L) {
    const OpSchema *schema = lua_touserdata(L, lua_upvalueindex(1));
    const Attr *attr = lua_type(L, 2) == LUA_TSTRING ? schema_attr(schema, lua_tostring(L, 2)) : NULL;
    if (!attr || !attr->items) return 0;
    push_attr(L, 1, attr);
    return 1;
}

static void set_defaults(lua_State *L, const OpSchema *schema) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &schema->attrs) == LUA_TNIL) {
        lua_pop(L, 1);
        lua_createtable(L, 0, 1);
        lua_pushlightuserdata(L, (void *)schema);
        lua_pushcclosure(L, default_attr, 1);
        lua_setfield(L, -2, "__index");
        lua_pushvalue(L, -1);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &schema->attrs);
    }
    lua_setmetatable(L, -2);
}

static int node_attrs(lua_State *L) {
    const Node *node = self(L);
    int owner = push_owner(L, 1);
    lua_createtable(L, 0, (int)node->attr_count);
    for (size_t i = 0; i < node->attr_count; i++) {
        push_attr(L, owner, &node->attrs[i]);
        lua_setfield(L, -2, name_or_empty(node->attrs[i].name));
    }
    const OpSchema *schema = node_callee(home(L), node) ? NULL : node_schema(home(L), node);
    if (schema) set_defaults(L, schema);
    return 1;
}

static int node_trait_set(lua_State *L) {
    push_traits(L, node_traits(home(L), self(L)));
    return 1;
}

static int node_unfamiliar(lua_State *L) {
    Error why;
    lua_pushstring(L, node_is_unfamiliar(home(L), self(L), &why) ? why.message : NULL);
    return 1;
}

static int node_roles(lua_State *L) {
    const Node *node = self(L);
    lua_createtable(L, (int)node->input_count, 0);
    for (uint32_t port = 0; port < node->input_count; port++) {
        lua_pushstring(L, port_role_name(node_port_role(home(L), node, port)));
        lua_rawseti(L, -2, (lua_Integer)port + 1);
    }
    return 1;
}

static int node_role(lua_State *L) {
    const Node *node = self(L);
    lua_Integer port = luaL_checkinteger(L, 2);
    if (port < 1 || port > node->input_count) return lua_pushnil(L), 1;
    lua_pushstring(L, port_role_name(node_port_role(home(L), node, (size_t)port - 1)));
    return 1;
}

static int node_indexed(lua_State *L) {
    lua_Integer port = luaL_checkinteger(L, 2);
    PortUse use = port >= 1 ? node_port_use(home(L), self(L), (size_t)port - 1) : (PortUse){PORT_DATA};
    if (use.role != PORT_INDEX && use.role != PORT_COORDINATES) return 0;
    lua_pushinteger(L, (lua_Integer)use.table + 1);
    lua_pushinteger(L, use.axis);
    return 2;
}

static int node_attr_specs(lua_State *L) {
    const Node *node = self(L);
    return push_attr_specs(L, push_owner(L, 1), node->attrs, node->attr_count);
}

static int node_capture_list(lua_State *L) {
    Ids captures = {0};
    node_captures(home(L), self(L), &captures);
    return push_and_free(L, push_owner(L, 1), &value_class, captures);
}

static int node_subgraphs(lua_State *L) {
    Ids graphs = {0};
    node_subgraph_ids(self(L), &graphs);
    return push_and_free(L, push_owner(L, 1), &graph_class, graphs);
}

static int node_function(lua_State *L) {
    push_graph(L, push_owner(L, 1), node_callee(home(L), self(L)));
    return 1;
}

static int node_doc(lua_State *L) {
    return push_doc(L, self(L)->notes);
}

static int node_metadata(lua_State *L) {
    return push_metadata(L, self(L)->notes);
}

static int node_origin(lua_State *L) {
    const Origin *origin = self(L)->origin;
    if (!origin) return 0;
    lua_createtable(L, 0, 3);
    push_name(L, origin->rule);
    lua_setfield(L, -2, "rule");
    lua_pushinteger(L, origin->application);
    lua_setfield(L, -2, "application");
    lua_createtable(L, (int)origin->source_count, 0);
    for (uint32_t i = 0; i < origin->source_count; i++) {
        lua_pushinteger(L, origin->sources[i]);
        lua_rawseti(L, -2, i + 1);
    }
    lua_setfield(L, -2, "sources");
    return 1;
}

static int node_tostring(lua_State *L) {
    const PartHandle *handle = check_handle(L, 1, &node_class);
    const Node *node = model_node(handle->model, handle->id);
    lua_pushstring(L, node ? node_text(handle->model, node).text : "a removed node");
    return 1;
}

const HandleClass node_class = {
    "node",
    (const luaL_Reg[]){{"id", part_id},
                       {"exists", part_exists},
                       {"model", part_model},
                       {"graph", node_graph},
                       {"op", node_op},
                       {"domain", node_domain},
                       {"overload", node_overload},
                       {"name", node_name},
                       {"label", node_label},
                       {"inputs", node_inputs},
                       {"outputs", node_outputs},
                       {"attrs", node_attrs},
                       {"attr_specs", node_attr_specs},
                       {"traits", node_trait_set},
                       {"unfamiliar", node_unfamiliar},
                       {"roles", node_roles},
                       {"captures", node_capture_list},
                       {"subgraphs", node_subgraphs},
                       {"callee", node_function},
                       {"doc", node_doc},
                       {"metadata", node_metadata},
                       {"origin", node_origin},
                       {0}},
    .methods = (const luaL_Reg[]){{"role", node_role}, {"indexed", node_indexed}, {0}},
    .metamethods = (const luaL_Reg[]){{"__tostring", node_tostring}, {"__eq", parts_equal}, {0}},
};
