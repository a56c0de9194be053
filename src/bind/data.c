/* govsh.core.data: tensors and other values in files of their own. */
#include "onnx/data.h"
#include "bind/bind.h"
#include "onnx/door.h"
#include "tensor/npy.h"
#include "tensor/npz.h"

static const char *check_source(lua_State *L, int index) {
    const char *path = luaL_checkstring(L, index);
    door_derive(path, CONTENT_TENSORS);
    return path;
}

static int finish(lua_State *L, Replacement *file, bool written, Error *error) {
    bool ok = written && replace_commit(file, error);
    replace_end(file);
    return ok ? 0 : bind_raise(L, error);
}

static int load_npy(lua_State *L) {
    Error error;
    Tensor *tensor = npy_load(check_source(L, 1), lua_toboolean(L, 2), &error);
    if (!tensor) return bind_raise(L, &error);
    push_tensor(L, tensor);
    return 1;
}

static int save_npy(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    const Tensor *tensor = check_tensor(L, 2);
    Replacement file;
    Error error;
    return finish(L, &file, door_open(&file, path, CONTENT_TENSORS, &error) && npy_write(tensor, &file, &error),
                  &error);
}

static void free_arrays(void *arrays) {
    named_tensors_free(arrays);
}

typedef struct {
    const Name *names; /* NULL for all */
    size_t count;
} Wanted;

static bool is_wanted(void *context, Name array) {
    const Wanted *wanted = context;
    for (size_t i = 0; i < wanted->count; i++)
        if (wanted->names[i] == array) return true;
    return !wanted->names;
}

static Wanted check_wanted(lua_State *L, int index) {
    if (lua_isnoneornil(L, index)) return (Wanted){0};
    luaL_checktype(L, index, LUA_TTABLE);
    size_t count = lua_rawlen(L, index);
    Name *names = bind_scratch(L, count + 1, sizeof *names);
    for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, index, (lua_Integer)i + 1);
        names[i] = check_name(L, -1);
    }
    return (Wanted){names, count};
}

static int load_npz(lua_State *L) {
    const char *path = check_source(L, 1);
    Wanted wanted = check_wanted(L, 2);
    NamedTensors *arrays = bind_owner(L, sizeof *arrays, free_arrays);
    Error error;
    if (!npz_load(path, (ArrayFilter){is_wanted, &wanted}, arrays, &error)) return bind_raise(L, &error);
    lua_newtable(L);
    for (size_t i = 0; i < arrays->count; i++) {
        lua_newtable(L);
        push_name(L, arrays->items[i].name);
        lua_setfield(L, -2, "name");
        if (arrays->items[i].tensor) {
            push_tensor(L, tensor_retain(arrays->items[i].tensor));
            lua_setfield(L, -2, "datum");
        }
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
    Replacement file;
    Error error;
    bool written = door_open(&file, path, CONTENT_TENSORS, &error) && npz_write(arrays, count, &file, &error);
    return finish(L, &file, written, &error);
}

static DatumKind check_kind(lua_State *L, int index) {
    static const char *const KINDS[] = {"tensor", "sequence", "optional", "map", NULL};
    return (DatumKind)(DATUM_TENSOR + luaL_checkoption(L, index, "tensor", KINDS));
}

static void release_loaded(void *datum) {
    datum_release(*(Datum *)datum);
}

static int load_proto(lua_State *L) {
    const char *path = check_source(L, 1);
    DatumKind kind = check_kind(L, 2);
    Datum *datum = bind_owner(L, sizeof *datum, release_loaded);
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
    Datum datum = check_datum(L, 2);
    Replacement file;
    Error error;
    bool written = door_open(&file, path, CONTENT_TENSORS, &error) && data_write(datum, name, &file, &error);
    return finish(L, &file, written, &error);
}

int open_data(lua_State *L) {
    static const luaL_Reg FUNCTIONS[] = {
        {"load_npy", load_npy},     {"save_npy", save_npy},     {"load_npz", load_npz},     {"save_npz", save_npz},
        {"load_proto", load_proto}, {"proto_name", proto_name}, {"save_proto", save_proto}, {NULL, NULL},
    };
    luaL_newlib(L, FUNCTIONS);
    return 1;
}
