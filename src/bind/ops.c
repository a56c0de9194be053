/* govsh.core.ops: the registry of operators, and one operator applied to tensors. */
#include <string.h>

#include "bind/fields.h"
#include "bind/ops.h"
#include "ops/call.h"

static const int64_t NEWEST = INT64_MAX - 1;

typedef struct {
    Name domain, op;
} FullName;

static FullName check_full_name(lua_State *L, int index) {
    const char *name = luaL_checkstring(L, index), *dot = strrchr(name, '.');
    Name domain = name_of_bytes(name, dot ? (size_t)(dot - name) : 0);
    return (FullName){domain == NAME("ai.onnx") ? NAME("") : domain, name_of(dot ? dot + 1 : name)};
}

/* A user's operator has no ceiling, and means the same at every opset. */
static int64_t newest_opset(FullName name) {
    const Operator *op = operator_find(name.domain, name.op);
    return op ? MIN(op->ceiling, NEWEST) : NEWEST;
}

static void push_full_name(lua_State *L, const Operator *op) {
    lua_pushfstring(L, "%s%s%s", op->domain, *op->domain ? "." : "", op->name);
}

static int ops_names(lua_State *L) {
    lua_createtable(L, (int)operator_count(), 0);
    for (size_t i = 0; i < operator_count(); i++) {
        push_full_name(L, operator_at(i));
        list_append(L);
    }
    return 1;
}

static int ops_having(lua_State *L) {
    OpTrait trait = op_trait_named(luaL_checkstring(L, 1));
    luaL_argcheck(L, trait, 1, "no such trait");
    lua_newtable(L);
    for (size_t i = 0; i < operator_count(); i++) {
        if (!operator_may_have(i, trait)) continue;
        const Operator *op = operator_at(i);
        if (!op->versions.count || !(vec_last(&op->versions).traits & trait)) continue;
        push_full_name(L, op);
        list_append(L);
    }
    return 1;
}

static int ops_classes(lua_State *L) {
    lua_newtable(L);
    for (OpClass op_class = CLASS_OTHER + 1; op_class < CLASS_COUNT; op_class++) {
        lua_pushstring(L, op_class_name(op_class));
        list_append(L);
    }
    return 1;
}

/* ---- Descriptions ---- */

/* Rules ask for traits in their inner loops, so each set is made once. */
void push_traits(lua_State *L, unsigned traits) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, "govsh.traits");
    if (lua_rawgeti(L, -1, traits) == LUA_TNIL) {
        lua_pop(L, 1);
        lua_newtable(L);
        for (int bit = 0; bit < OP_TRAIT_COUNT; bit++)
            if (traits >> bit & 1) field_set_boolean(L, op_trait_name(bit), true);
        lua_pushvalue(L, -1);
        lua_rawseti(L, -3, traits);
    }
    lua_remove(L, -2);
}

static void set_ports(lua_State *L, const char *key, const OpSchema *schema, const SchemaPort *ports, size_t count) {
    static const char *const arities[] = {[PORT_REQUIRED] = "required",
                                          [PORT_OPTIONAL] = "optional",
                                          [PORT_ONE_OR_MORE] = "one or more",
                                          [PORT_ANY_NUMBER] = "any number"};
    lua_newtable(L);
    for (size_t i = 0; i < count; i++) {
        lua_newtable(L);
        field_set_text(L, "name", ports[i].name);
        field_set_text(L, "type", schema->variables.items[ports[i].variable].name);
        field_set_text(L, "arity", arities[ports[i].arity]);
        field_set_boolean(L, "mixed", ports[i].mixed);
        if (ports == schema->inputs.items) field_set_text(L, "role", port_role_name(ports[i].use.role));
        list_append(L);
    }
    lua_setfield(L, -2, key);
}

static void set_attributes(lua_State *L, const OpSchema *schema) {
    lua_newtable(L);
    for (size_t i = 0; i < schema->attrs.count; i++) {
        const Attr *attr = &schema->attrs.items[i].attr;
        lua_newtable(L);
        field_set_text(L, "name", attr->name);
        field_set_text(L, "type", attr_kind_name(attr->kind));
        field_set_boolean(L, "required", schema->attrs.items[i].required);
        if (attr->items) {
            push_attr(L, 0, attr);
            lua_setfield(L, -2, "default");
        }
        list_append(L);
    }
    lua_setfield(L, -2, "attributes");
}

static void push_allowed_types(lua_State *L, const TypeVariable *variable) {
    lua_newtable(L);
    for (TypeForm form = 0; form < FORM_COUNT; form++)
        for (DType dtype = 0; dtype < DT_COUNT; dtype++) {
            if (!(variable->dtypes[form] >> dtype & 1)) continue;
            lua_pushstring(L, form_text(form, dtype).text);
            list_append(L);
        }
}

static void set_types(lua_State *L, const OpSchema *schema) {
    lua_newtable(L);
    for (size_t i = 0; i < schema->variables.count; i++) {
        push_allowed_types(L, &schema->variables.items[i]);
        lua_setfield(L, -2, schema->variables.items[i].name);
    }
    lua_setfield(L, -2, "types");
}

static void set_traits(lua_State *L, const OpSchema *schema) {
    const OpDef *def = schema->def;
    field_set_text(L, "summary", def->summary ? def->summary : "");
    field_set_text(L, "class", op_class_name(def->op_class));
    field_set_boolean(L, "random", schema->traits & OP_RANDOM);
    field_set_boolean(L, "commutative", schema->traits & OP_COMMUTATIVE);
    field_set_boolean(L, "moves_elements", schema->traits & OP_MOVES_ELEMENTS);
    push_traits(L, schema->traits);
    lua_setfield(L, -2, "traits");
    field_set_boolean(L, "evaluable", def->kernel != NULL);
}

static int push_description(lua_State *L, const Operator *op, const OpSchema *schema, bool with_types) {
    lua_newtable(L);
    push_full_name(L, op);
    lua_setfield(L, -2, "name");
    field_set_text(L, "op", op->name);
    field_set_text(L, "domain", op->domain);
    lua_newtable(L);
    for (size_t i = 0; i < op->versions.count; i++) {
        lua_pushinteger(L, op->versions.items[i].since);
        list_append(L);
    }
    lua_setfield(L, -2, "versions");
    field_set_integer(L, "since", schema->since);
    if (vec_last(&op->versions).until < NEWEST) field_set_integer(L, "removed", vec_last(&op->versions).until + 1);
    set_traits(L, schema);
    set_ports(L, "inputs", schema, schema->inputs.items, schema->inputs.count);
    set_ports(L, "outputs", schema, schema->outputs.items, schema->outputs.count);
    set_attributes(L, schema);
    if (with_types) set_types(L, schema);
    return 1;
}

static int ops_describe(lua_State *L) {
    FullName name = check_full_name(L, 1);
    int64_t opset = luaL_optinteger(L, 2, NEWEST);
    const Operator *op = operator_find(name.domain, name.op);
    if (!op || op->versions.count == 0) return lua_pushnil(L), 1;
    const OpSchema *schema = &op->versions.items[0];
    for (size_t i = 0; i < op->versions.count; i++)
        if (op->versions.items[i].since <= opset) schema = &op->versions.items[i];
    return push_description(L, op, schema, !lua_toboolean(L, 3));
}

static int ops_file(lua_State *L) {
    FullName name = check_full_name(L, 1);
    const Operator *op = operator_find(name.domain, name.op);
    lua_pushstring(L, op ? op->file : NULL);
    return 1;
}

static int ops_schema(lua_State *L) {
    FullName name = check_full_name(L, 1);
    int64_t opset = luaL_optinteger(L, 2, newest_opset(name));
    const OpSchema *schema = op_schema(name.domain, name.op, opset);
    if (schema) return push_description(L, operator_find(name.domain, name.op), schema, true);
    Error error;
    op_explain_missing(name.domain, name.op, opset, &error);
    lua_pushnil(L);
    lua_pushstring(L, error.message);
    return 2;
}

/* ---- Applying one ---- */

static void free_call(void *owned) {
    call_free(*(OpCall **)owned);
}

/* The attributes lie in scratch space that is left on the stack. */
static void give_attributes(lua_State *L, int options, OpCall *call) {
    int given = optional_field(L, options, "attrs");
    if (!given) return;
    size_t count;
    Name *names = sorted_keys(L, given, &count);
    Attr *attrs = bind_scratch(L, count, sizeof *attrs);
    for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
        const Attr *wanted = schema_attr(call->schema, names[i]);
        if (wanted && attr_holds_graphs(wanted)) luaL_error(L, "%s runs only inside a model", call->schema->name);
        if (!wanted) luaL_error(L, "%s has no attribute %s", call->schema->name, names[i]);
        lua_getfield(L, given, names[i]);
        attrs[i] = check_attr(L, -1, NULL, names[i], wanted->kind);
    }
    call->attrs = attrs;
    call->attr_count = count;
}

static void give_inputs(lua_State *L, int inputs, OpCall *call) {
    for (size_t port = 0; port < call->input_count; port++) {
        int top = lua_gettop(L);
        lua_rawgeti(L, inputs, (lua_Integer)port + 1);
        if (lua_toboolean(L, -1)) call_give(call, port, datum_retain(check_datum(L, -1)));
        lua_settop(L, top);
    }
}

static int ops_apply(lua_State *L) {
    enum { OP = 1, INPUTS, OPTIONS, MOST_OUTPUTS = 1 << 16 };
    FullName name = check_full_name(L, OP);
    luaL_checktype(L, INPUTS, LUA_TTABLE);
    options_at(L, OPTIONS);
    int64_t opset = field_integer(L, OPTIONS, "opset", newest_opset(name));
    int64_t outputs = field_integer(L, OPTIONS, "outputs", 1);
    luaL_argcheck(L, outputs >= 1 && outputs <= MOST_OUTPUTS, OPTIONS, "outputs is out of range");
    Error error;
    const OpSchema *schema = op_schema(name.domain, name.op, opset);
    if (!schema) return op_explain_missing(name.domain, name.op, opset, &error), bind_raise(L, &error);

    OpCall **owner = bind_owner(L, sizeof(OpCall *), free_call);
    OpCall *call = *owner = call_new(schema, opset, lua_rawlen(L, INPUTS), (size_t)outputs, &error);
    call->random.state = hash_mix((uint64_t)field_integer(L, OPTIONS, "seed", 0));
    give_attributes(L, OPTIONS, call);
    give_inputs(L, INPUTS, call);
    if (!call_run(call, 0)) return fail_at(&error, "%s", name.op), bind_raise(L, &error);
    luaL_checkstack(L, (int)outputs + LUA_MINSTACK, NULL);
    for (int64_t port = 0; port < outputs; port++) push_datum(L, call->out[port].datum);
    call_free(call);
    *owner = NULL;
    return (int)outputs;
}

int open_ops(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"names", ops_names},       {"having", ops_having}, {"file", ops_file},   {"classes", ops_classes},
        {"describe", ops_describe}, {"schema", ops_schema}, {"apply", ops_apply}, {0}};
    luaL_newlib(L, functions);
    return 1;
}
