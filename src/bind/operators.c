/* govsh.core.operators: the registry of operators, as `help` and completion read it. */
#include "bind/bind.h"
#include "ops/schema.h"

#include <string.h>

static void push_full_name(lua_State *L, const Operator *op) {
    lua_pushfstring(L, "%s%s%s", op->domain, *op->domain ? "." : "", op->name);
}

static int operators_names(lua_State *L) {
    lua_createtable(L, (int)operator_count(), 0);
    for (size_t i = 0; i < operator_count(); i++) {
        push_full_name(L, operator_at(i));
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static void set_text(lua_State *L, const char *key, const char *text) {
    lua_pushstring(L, text);
    lua_setfield(L, -2, key);
}

static void append(lua_State *L) {
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
}

static void set_ports(lua_State *L, const char *key, const OpSchema *schema, const SchemaPort *ports, size_t count) {
    static const char *const arities[] = {[PORT_REQUIRED] = "required",
                                          [PORT_OPTIONAL] = "optional",
                                          [PORT_ONE_OR_MORE] = "one or more",
                                          [PORT_ANY_NUMBER] = "any number"};
    lua_newtable(L);
    for (size_t i = 0; i < count; i++) {
        lua_newtable(L);
        set_text(L, "name", ports[i].name);
        set_text(L, "type", schema->variables.items[ports[i].variable].name);
        set_text(L, "arity", arities[ports[i].arity]);
        append(L);
    }
    lua_setfield(L, -2, key);
}

static void set_attributes(lua_State *L, const OpSchema *schema) {
    lua_newtable(L);
    for (size_t i = 0; i < schema->attrs.count; i++) {
        const Attr *attr = &schema->attrs.items[i].attr;
        lua_newtable(L);
        set_text(L, "name", attr->name);
        set_text(L, "type", attr_kind_name(attr->kind));
        lua_pushboolean(L, schema->attrs.items[i].required);
        lua_setfield(L, -2, "required");
        if (attr->items) {
            push_attr(L, 0, attr);
            lua_setfield(L, -2, "default");
        }
        append(L);
    }
    lua_setfield(L, -2, "attributes");
}

static void set_types(lua_State *L, const OpSchema *schema) {
    lua_newtable(L);
    for (size_t i = 0; i < schema->variables.count; i++) {
        const TypeVariable *variable = &schema->variables.items[i];
        lua_newtable(L);
        for (TypeForm form = 0; form < FORM_COUNT; form++)
            for (DType dtype = 0; dtype < DT_COUNT; dtype++) {
                if (!(variable->dtypes[form] >> dtype & 1)) continue;
                lua_pushstring(L, form_text(form, dtype).text);
                append(L);
            }
        lua_setfield(L, -2, variable->name);
    }
    lua_setfield(L, -2, "types");
}

static int operators_describe(lua_State *L) {
    const char *name = luaL_checkstring(L, 1), *dot = strrchr(name, '.');
    lua_Integer opset = luaL_optinteger(L, 2, INT64_MAX - 1);
    const Operator *op =
        operator_find(name_of_bytes(name, dot ? (size_t)(dot - name) : 0), name_of(dot ? dot + 1 : name));
    if (!op || op->versions.count == 0) return 0;
    const OpSchema *schema = &op->versions.items[0];
    lua_newtable(L);
    lua_newtable(L);
    for (size_t i = 0; i < op->versions.count; i++) {
        if (op->versions.items[i].since <= opset) schema = &op->versions.items[i];
        lua_pushinteger(L, op->versions.items[i].since);
        append(L);
    }
    lua_setfield(L, -2, "versions");
    lua_pushinteger(L, schema->since);
    lua_setfield(L, -2, "since");
    set_text(L, "name", name);
    set_text(L, "summary", op->def->summary ? op->def->summary : "");
    set_ports(L, "inputs", schema, schema->inputs.items, schema->inputs.count);
    set_ports(L, "outputs", schema, schema->outputs.items, schema->outputs.count);
    set_attributes(L, schema);
    set_types(L, schema);
    return 1;
}

int open_operators(lua_State *L) {
    static const luaL_Reg functions[] = {{"names", operators_names}, {"describe", operators_describe}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
