/* govsh.core.data: tensors and other values in files of their own. */
#include "onnx/data.h"
#include "bind/bind.h"
#include "tensor/npy.h"
#include "tensor/npz.h"

static int load_npy(lua_State *L) {
    Error error;
    Tensor *tensor = npy_load(luaL_checkstring(L, 1), &error);
    if (!tensor) return bind_raise(L, &error);
    push_tensor(L, tensor);
    return 1;
}

static int save_npy(lua_State *L) {
    Error error;
    return npy_save(check_tensor(L, 2), luaL_checkstring(L, 1), &error) ? 0 : bind_raise(L, &error);
}

static void free_arrays(void *arrays) {
    named_tensors_free(arrays);
}

static int load_npz(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    NamedTensors *arrays = bind_guard(L, sizeof *arrays, free_arrays);
    Error error;
    if (!npz_load(path, arrays, &error)) return bind_raise(L, &error);
    lua_newtable(L);
    for (size_t i = 0; i < arrays->count; i++) {
        lua_newtable(L);
        push_name(L, arrays->items[i].name);
        lua_setfield(L, -2, "name");
        push_tensor(L, tensor_retain(arrays->items[i].tensor));
        lua_setfield(L, -2, "datum");
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    named_tensors_free(arrays);
    return 1;
}

static int save_npz(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    luaL_checktype(L, 2, LUA_TTABLE);
    size_t count = lua_rawlen(L, 2);
    NamedTensor *arrays = bind_scratch(L, count, sizeof *arrays);
    for (size_t i = 0; i < count; i++, lua_pop(L, 3)) {
        lua_rawgeti(L, 2, (lua_Integer)i + 1);
        lua_getfield(L, -1, "name");
        lua_getfield(L, -2, "datum");
        arrays[i] = (NamedTensor){check_name(L, -2), (Tensor *)check_tensor(L, -1)};
    }
    Error error;
    return npz_save(arrays, count, path, &error) ? 0 : bind_raise(L, &error);
}

static DatumKind check_kind(lua_State *L, int index) {
    static const char *const KINDS[] = {"tensor", "sequence", "optional", "map", NULL};
    return (DatumKind)(DATUM_TENSOR + luaL_checkoption(L, index, "tensor", KINDS));
}

static void release_loaded(void *datum) {
    datum_release(*(Datum *)datum);
}

static int load_proto(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    DatumKind kind = check_kind(L, 2);
    Datum *datum = bind_guard(L, sizeof *datum, release_loaded);
    Error error;
    if (!data_load(path, kind, datum, &error)) return bind_raise(L, &error);
    push_datum(L, *datum);
    return 1;
}

static int proto_name(lua_State *L) {
    push_name(L, data_name(luaL_checkstring(L, 1), check_kind(L, 2)));
    return 1;
}

static int save_proto(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    Name name = optional_name(L, 3);
    Error error;
    return data_save(check_datum(L, 2), name, path, &error) ? 0 : bind_raise(L, &error);
}

int open_data(lua_State *L) {
    static const luaL_Reg FUNCTIONS[] = {
        {"load_npy", load_npy},     {"save_npy", save_npy},     {"load_npz", load_npz},     {"save_npz", save_npz},
        {"load_proto", load_proto}, {"proto_name", proto_name}, {"save_proto", save_proto}, {NULL, NULL},
    };
    luaL_newlib(L, FUNCTIONS);
    return 1;
}
