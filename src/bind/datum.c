/* Sequences, optionals and maps as Lua lists. */
#include "bind/handle.h"

static const char *const list_kinds[] = {"sequence", "optional", "map", NULL};

void push_datum(lua_State *L, Datum datum) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    if (datum.kind == DATUM_TENSOR) push_tensor(L, tensor_retain(datum.tensor));
    if (datum.kind == DATUM_ABSENT) lua_pushnil(L);
    if (!datum.list) return;
    lua_createtable(L, (int)datum.list->count, 2);
    lua_pushstring(L, list_kinds[datum.kind - DATUM_SEQUENCE]);
    lua_setfield(L, -2, "kind");
    lua_pushstring(L, datum.list->dtype ? dtype_name(datum.list->dtype) : NULL);
    lua_setfield(L, -2, "dtype");
    for (size_t i = 0; i < datum.list->count; i++) {
        push_datum(L, datum.list->items[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
}

static void check_items(lua_State *L, Datum datum) {
    const DatumList *list = datum.list;
    if (datum.kind == DATUM_OPTIONAL && list->count > 1) luaL_error(L, "an optional holds at most one item");
    if (datum.kind != DATUM_MAP) return;
    const Tensor *keys = list->count == 2 ? list->items[0].tensor : NULL, *values = keys ? list->items[1].tensor : NULL;
    if (!values || keys->count != values->count) luaL_error(L, "a map is a tensor of keys and one of as many values");
}

/* Fills `*datum` as it goes, so that its owner frees whatever was read when an error is raised. */
static void read_datum(lua_State *L, int index, Datum *datum, int depth) {
    if (!lua_istable(L, index)) {
        *datum = datum_of_tensor(tensor_retain(check_tensor(L, index)));
        return;
    }
    if (depth > MAX_NESTING) luaL_error(L, "the lists nest more than %d deep", MAX_NESTING);
    int top = lua_gettop(L), kind = optional_field(L, index, "kind"), dtype = optional_field(L, index, "dtype");
    DatumKind list_kind = (DatumKind)(DATUM_SEQUENCE + (kind ? luaL_checkoption(L, kind, NULL, list_kinds) : 0));
    *datum = datum_new_list(list_kind, dtype ? check_dtype(L, dtype) : DT_UNDEFINED, lua_rawlen(L, index));
    for (size_t i = 0; i < datum->list->count; i++, lua_pop(L, 1)) {
        Datum *item = &datum->list->items[i];
        lua_rawgeti(L, index, (lua_Integer)i + 1);
        read_datum(L, lua_gettop(L), item, depth + 1);
        if (!dtype) datum->list->dtype = item->tensor ? item->tensor->dtype : item->list->dtype;
    }
    check_items(L, *datum);
    lua_settop(L, top);
}

static void release_datum(void *owned) {
    datum_release(*(Datum *)owned);
}

Datum check_datum(lua_State *L, int index) {
    index = lua_absindex(L, index);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    Datum *datum = bind_owner(L, sizeof *datum, release_datum);
    read_datum(L, index, datum, 0);
    return *datum;
}
