/* Filling the table at the top of the stack, and reading a table of options. */
#pragma once

#include "bind/handle.h"

/* NULL leaves the field nil. */
static inline void field_set_text(lua_State *L, const char *key, const char *text) {
    lua_pushstring(L, text);
    lua_setfield(L, -2, key);
}

static inline void field_set_integer(lua_State *L, const char *key, int64_t integer) {
    lua_pushinteger(L, integer);
    lua_setfield(L, -2, key);
}

static inline void field_set_number(lua_State *L, const char *key, double number) {
    lua_pushnumber(L, number);
    lua_setfield(L, -2, key);
}

static inline void field_set_boolean(lua_State *L, const char *key, bool boolean) {
    lua_pushboolean(L, boolean);
    lua_setfield(L, -2, key);
}

/* Pops a value, and appends it to the list below it. */
static inline void list_append(lua_State *L) {
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
}

/* Makes sure of a table at `index`, by putting an empty one in place of nil. */
static inline void options_at(lua_State *L, int index) {
    lua_settop(L, index);
    if (lua_isnil(L, index)) {
        lua_pop(L, 1);
        lua_newtable(L);
    }
    luaL_checktype(L, index, LUA_TTABLE);
}

static inline bool field_boolean(lua_State *L, int index, const char *key) {
    lua_getfield(L, index, key);
    bool boolean = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return boolean;
}

static inline int64_t field_integer(lua_State *L, int index, const char *key, int64_t otherwise) {
    if (!optional_field(L, index, key)) return otherwise;
    int exact;
    int64_t integer = lua_tointegerx(L, -1, &exact);
    if (!exact) luaL_error(L, "%s must be a whole number", key);
    lua_pop(L, 1);
    return integer;
}
