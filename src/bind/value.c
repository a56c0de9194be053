/* The fields of a value handle. */
#include "bind/handle.h"
#include "infer/infer.h"

static const Model *home(lua_State *L) {
    return ((const PartHandle *)check_handle(L, 1, &value_class))->model;
}

static const Value *self(lua_State *L) {
    const PartHandle *handle = check_handle(L, 1, &value_class);
    return check_record(L, &value_class, &handle->model->values, handle->id);
}

static const Type *inferred(lua_State *L) {
    return infer_type(home(L), self(L)->id);
}

static int value_name(lua_State *L) {
    push_name(L, self(L)->name ? self(L)->name : NAME(""));
    return 1;
}

static int value_graph(lua_State *L) {
    push_graph(L, push_owner(L, 1), self(L)->graph);
    return 1;
}

static int value_producer(lua_State *L) {
    push_node(L, push_owner(L, 1), self(L)->producer);
    return 1;
}

static int value_port(lua_State *L) {
    lua_pushinteger(L, self(L)->port + 1);
    return self(L)->producer != 0;
}

static int value_users(lua_State *L) {
    const Model *model = home(L);
    ValueId value = self(L)->id;
    Ids users = {0};
    EACH_USE (use, model, value)
        if (use.node && (!users.count || vec_last(&users) != use.node)) vec_push(&users, use.node);
    return push_and_free(L, push_owner(L, 1), &node_class, users);
}

static int value_uses(lua_State *L) {
    const Model *model = home(L);
    ValueId value = self(L)->id;
    int owner = push_owner(L, 1);
    lua_Integer count = 0;
    lua_newtable(L);
    EACH_USE (use, model, value) {
        lua_createtable(L, 0, 2);
        (use.node ? push_node : push_graph)(L, owner, use.node ? use.node : use.graph);
        lua_setfield(L, -2, use.node ? "node" : "graph");
        lua_pushinteger(L, use.port + 1);
        lua_setfield(L, -2, "port");
        lua_rawseti(L, -2, ++count);
    }
    return 1;
}

static int value_count_uses(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)value_use_count(self(L)));
    return 1;
}

static int value_input_flag(lua_State *L) {
    lua_pushboolean(L, self(L)->is_input);
    return 1;
}

static int value_output_flag(lua_State *L) {
    lua_pushboolean(L, value_is_output(self(L)));
    return 1;
}

static int value_constant_flag(lua_State *L) {
    lua_pushboolean(L, value_is_constant(home(L), self(L)->id));
    return 1;
}

static int value_const(lua_State *L) {
    ValueId value = self(L)->id;
    const Weight *weight = value_weight(home(L), value);
    if (weight) return push_weight(L, weight), 1;
    Tensor *tensor = value_is_constant(home(L), value) ? value_constant(home(L), value, NULL) : NULL;
    if (tensor) push_tensor(L, tensor);
    return tensor != NULL;
}

static int value_initializer(lua_State *L) {
    const Weight *weight = self(L)->weight;
    if (weight) push_weight(L, weight);
    return weight != NULL;
}

static int value_type(lua_State *L) {
    push_type(L, inferred(L));
    return 1;
}

static int value_dtype(lua_State *L) {
    const Type *type = inferred(L);
    lua_pushstring(L, dtype_name(type->dtype));
    return type->kind == TYPE_TENSOR && type->dtype;
}

static int value_shape(lua_State *L) {
    push_shape(L, inferred(L));
    return 1;
}

static int value_rank(lua_State *L) {
    int rank = inferred(L)->rank;
    lua_pushinteger(L, rank);
    return rank != RANK_UNKNOWN;
}

static int value_elements(lua_State *L) {
    const Size *elements = infer_elements(home(L), self(L)->id);
    if (!elements) return 0;
    int count = (int)type_element_count(inferred(L));
    lua_createtable(L, count, 0);
    for (int i = 0; i < count; i++) {
        push_size(L, elements[i]);
        lua_rawseti(L, -2, i + 1);
    }
    return 1;
}

static int value_declared(lua_State *L) {
    const Value *value = self(L);
    const Port *port = value->is_input ? value_input_port(home(L), value) : value_output_port(home(L), value);
    push_type(L, port && port->type ? port->type : value->info_type);
    return 1;
}

static int value_tostring(lua_State *L) {
    const PartHandle *handle = check_handle(L, 1, &value_class);
    const Value *value = model_value(handle->model, handle->id);
    if (value)
        lua_pushfstring(L, "%s %s", type_text(inferred(L)).text, name_or_empty(self(L)->name));
    else
        lua_pushliteral(L, "a removed value");
    return 1;
}

static int arithmetic(lua_State *L, const char *op) {
    lua_settop(L, 2);
    luaL_requiref(L, "govsh.core.model", open_model, false);
    if (lua_getfield(L, -1, "value_arithmetic") == LUA_TNIL)
        return luaL_error(L, "arithmetic on values builds nodes, so it works only in a rule or a pass");
    lua_pushstring(L, op);
    lua_pushvalue(L, 1);
    lua_pushvalue(L, 2);
    lua_call(L, 3, 1);
    return 1;
}

static int value_add(lua_State *L) {
    return arithmetic(L, "Add");
}

static int value_sub(lua_State *L) {
    return arithmetic(L, "Sub");
}

static int value_mul(lua_State *L) {
    return arithmetic(L, "Mul");
}

static int value_div(lua_State *L) {
    return arithmetic(L, "Div");
}

static int value_neg(lua_State *L) {
    lua_settop(L, 1);
    return arithmetic(L, "Neg");
}

const HandleClass value_class = {
    "value",
    (const luaL_Reg[]){{"id", part_id},
                       {"exists", part_exists},
                       {"model", part_model},
                       {"graph", value_graph},
                       {"name", value_name},
                       {"producer", value_producer},
                       {"port", value_port},
                       {"users", value_users},
                       {"uses", value_uses},
                       {"use_count", value_count_uses},
                       {"is_input", value_input_flag},
                       {"is_output", value_output_flag},
                       {"is_constant", value_constant_flag},
                       {"const", value_const},
                       {"weight", value_initializer},
                       {"type", value_type},
                       {"dtype", value_dtype},
                       {"shape", value_shape},
                       {"rank", value_rank},
                       {"elements", value_elements},
                       {"declared", value_declared},
                       {0}},
    .metamethods = (const luaL_Reg[]){{"__tostring", value_tostring},
                                      {"__eq", parts_equal},
                                      {"__add", value_add},
                                      {"__sub", value_sub},
                                      {"__mul", value_mul},
                                      {"__div", value_div},
                                      {"__unm", value_neg},
                                      {0}},
};
