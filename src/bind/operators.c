/* govsh.core.operators: operators whose shape rule, kernel and range rule are Lua functions. */
#include "base/interrupt.h"
#include "bind/fields.h"
#include "bind/range.h"
#include "ops/call.h"
#include "ops/range_rule.h"

#include <math.h>

/* Lives until exit, as the registry needs. */
typedef struct {
    OpDef def;
    lua_State *L;
    int shape, kernel, range, arithmetic; /* references in Lua's registry */
} UserOperator;

static VEC(UserOperator *) user_operators;

static const UserOperator *operator_of(const OpCall *call) {
    return call->def->data;
}

/* Pushes the function and the attributes, with their defaults. */
static void begin_call(lua_State *L, const OpCall *call, int function) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, function);
    lua_newtable(L);
    for (size_t i = 0; i < call->schema->attrs.count; i++) {
        Name name = call->schema->attrs.items[i].attr.name;
        const Attr *attr = op_attr(call, name);
        if (!attr) continue;
        push_attr(L, 0, attr);
        lua_setfield(L, -2, name);
    }
}

static void push_input_types(lua_State *L, const OpCall *call) {
    lua_newtable(L);
    for (size_t port = 0; port < call->input_count; port++) {
        op_has(call, port) ? push_type(L, call->in[port].type) : lua_pushboolean(L, false);
        list_append(L);
    }
}

static int call_shape_rule(lua_State *L) {
    OpCall *call = lua_touserdata(L, 1);
    begin_call(L, call, operator_of(call)->shape);
    push_input_types(L, call);
    lua_call(L, 2, 1);
    int types = lua_gettop(L);
    for (size_t port = 0; port < call->output_count; port++, lua_settop(L, types))
        if (lua_geti(L, types, (lua_Integer)port + 1) != LUA_TNIL) call->out[port].type = *check_type(L, types + 1);
    return 0;
}

/* A widened run gives the kernel doubles, beside the types that they stand for. */
static int call_kernel(lua_State *L) {
    OpCall *call = lua_touserdata(L, 1);
    begin_call(L, call, operator_of(call)->kernel);
    push_input_types(L, call);
    lua_newtable(L);
    for (size_t port = 0; port < call->input_count; port++) {
        Datum plain = datum_unmarked(call->in[port].datum);
        plain.kind ? push_datum(L, plain) : lua_pushboolean(L, false);
        datum_release(plain);
        list_append(L);
    }
    lua_call(L, 3, 1);
    int results = lua_gettop(L);
    for (size_t port = 0; port < call->output_count; port++, lua_settop(L, results)) {
        lua_geti(L, results, (lua_Integer)port + 1);
        if (call->out[port].present) call->out[port].datum = datum_retain(check_datum(L, results + 1));
    }
    return 0;
}

static int call_range_rule(lua_State *L) {
    RangeCall *rule = lua_touserdata(L, 1);
    const OpCall *call = rule->call;
    begin_call(L, call, operator_of(call)->range);
    lua_newtable(L);
    for (size_t port = 0; port < call->input_count; port++) {
        op_has(call, port) ? push_range(L, range_in(rule, port)) : lua_pushboolean(L, false);
        list_append(L);
    }
    lua_call(L, 2, 1);
    int ranges = lua_gettop(L);
    for (size_t port = 0; port < call->output_count; port++, lua_settop(L, ranges))
        if (lua_geti(L, ranges, (lua_Integer)port + 1) != LUA_TNIL) range_out(rule, port, check_range(L, ranges + 1));
    return 0;
}

typedef struct {
    OpCall call;
    double count;
} Counting;

static int call_arithmetic_rule(lua_State *L) {
    Counting *counting = lua_touserdata(L, 1);
    begin_call(L, &counting->call, operator_of(&counting->call)->arithmetic);
    push_input_types(L, &counting->call);
    lua_call(L, 2, 1);
    counting->count = luaL_optnumber(L, -1, NAN);
    return 0;
}

static bool protect(OpCall *call, lua_CFunction function, void *argument) {
    lua_State *L = operator_of(call)->L;
    if (!lua_checkstack(L, LUA_MINSTACK)) return op_fail(call, "operators of your own are nested too deeply");
    int top = lua_gettop(L);
    lua_pushcfunction(L, function);
    lua_pushlightuserdata(L, argument);
    bool ok = lua_pcall(L, 1, 0, 0) == LUA_OK;
    if (!ok && keep_going(call->error)) op_fail(call, "%s", lua_isstring(L, -1) ? lua_tostring(L, -1) : "it failed");
    lua_settop(L, top);
    return ok;
}

static bool shape(OpCall *call) {
    return protect(call, call_shape_rule, call);
}

static bool kernel(OpCall *call) {
    return protect(call, call_kernel, call);
}

static void range(RangeCall *rule) {
    protect(rule->call, call_range_rule, rule);
}

/* A failure leaves the count unknown, and the call as it was. */
static double arithmetic(const OpCall *call) {
    Counting counting = {*call, NAN};
    counting.call.error = &(Error){0};
    protect(&counting.call, call_arithmetic_rule, &counting);
    return counting.count;
}

static Name field_name(lua_State *L, const char *key) {
    lua_getfield(L, 1, key);
    return check_name(L, lua_gettop(L));
}

static int field_reference(lua_State *L, const char *key) {
    lua_getfield(L, 1, key);
    return luaL_ref(L, LUA_REGISTRYINDEX);
}

static int operators_define(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    Name domain = field_name(L, "domain");
    OpDef def = {field_name(L, "name"),
                 field_name(L, "summary"),
                 field_name(L, "signature"),
                 op_class_named(field_name(L, "class")),
                 OP_MAKES_OUTPUTS | OP_ANY_FLOAT,
                 shape,
                 kernel};
    UserOperator described = {def,
                              NULL,
                              field_reference(L, "shape"),
                              field_reference(L, "kernel"),
                              field_reference(L, "range"),
                              field_reference(L, "arithmetic")};
    if (described.arithmetic != LUA_REFNIL) described.def.arithmetic = arithmetic;
    if (described.range != LUA_REFNIL) described.def.range = range;
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    described.L = lua_tothread(L, -1);
    UserOperator *op = mem_copy(&described, sizeof described);
    op->def.data = op;
    vec_push(&user_operators, op);
    Error error = {0};
    return operator_define(domain, &op->def, &error) ? 0 : bind_raise(L, &error);
}

int open_operators(lua_State *L) {
    static const luaL_Reg functions[] = {{"define", operators_define}, {0}};
    luaL_newlib(L, functions);
    return 1;
}
