/* govsh.core.codes: rounding weights to integers, and observing activations. */
#include "tensor/codes.h"
#include "bind/fields.h"
#include "tensor/moments.h"

static const Tensor *check_floats(lua_State *L, int index) {
    const Tensor *tensor = check_tensor(L, index);
    luaL_argcheck(L, tensor->dtype == DT_FLOAT, index, "floats expected");
    return tensor;
}

/* The table keeps the tensor alive. */
static const float *optional_columns(lua_State *L, const char *key, int64_t count) {
    if (!optional_field(L, 2, key)) return NULL;
    const Tensor *tensor = check_floats(L, lua_gettop(L));
    luaL_argcheck(L, (int64_t)tensor->count == count, 2, "one number for each column expected");
    lua_pop(L, 1);
    return tensor->data;
}

static Coding check_coding(lua_State *L, int64_t columns) {
    luaL_checktype(L, 2, LUA_TTABLE);
    lua_getfield(L, 2, "dtype");
    DType dtype = check_dtype(L, lua_gettop(L));
    luaL_argcheck(L, dtype == DT_INT8 || dtype == DT_UINT8 || dtype == DT_UINT4, 2, "int8, uint8 or uint4 expected");
    int64_t low = field_integer(L, 2, "low", 0), high = field_integer(L, 2, "high", 0);
    int64_t block = field_integer(L, 2, "block", columns);
    bool fits = (double)low >= dtype_traits(dtype)->lowest && (double)high <= dtype_traits(dtype)->highest;
    luaL_argcheck(L, fits && low < high && block > 0, 2, "no such codes or blocks");
    return (Coding){dtype,
                    (int)low,
                    (int)high,
                    field_boolean(L, 2, "symmetric"),
                    field_boolean(L, 2, "clips"),
                    MIN(block, columns),
                    optional_columns(L, "factors", columns),
                    optional_columns(L, "importance", columns)};
}

static void release_coded(void *owned) {
    Coded *coded = owned;
    tensor_release(coded->codes);
    tensor_release(coded->scales);
    tensor_release(coded->zero_points);
}

/* The handle takes the tensor over, so that the collector knows of its size. */
static void move_to_field(lua_State *L, const char *key, Tensor **tensor) {
    Tensor *taken = *tensor;
    *tensor = NULL;
    push_tensor(L, taken);
    lua_setfield(L, -2, key);
}

static int encode(lua_State *L) {
    const Tensor *matrix = check_floats(L, 1);
    luaL_argcheck(L, matrix->rank == 2 && matrix->count > 0, 1, "a matrix expected");
    Coding coding = check_coding(L, matrix->dims[1]);
    Coded *coded = bind_owner(L, sizeof *coded, release_coded);
    Error error;
    if (!codes_encode(matrix, &coding, coded, &error)) return bind_raise(L, &error);
    lua_newtable(L);
    move_to_field(L, "codes", &coded->codes);
    move_to_field(L, "scales", &coded->scales);
    move_to_field(L, "zero_points", &coded->zero_points);
    field_set_number(L, "error", coded->error);
    return 1;
}

static int pack(lua_State *L) {
    const Tensor *codes = check_tensor(L, 1);
    lua_Integer bytes = luaL_checkinteger(L, 2);
    luaL_argcheck(L, codes->rank == 2 && (codes->dtype == DT_UINT8 || codes->dtype == DT_UINT4), 1, "codes expected");
    luaL_argcheck(L, bytes >= (codes->dims[1] * dtype_traits(codes->dtype)->bits + 7) / 8, 2, "too few bytes");
    Error error;
    Tensor *packed = codes_pack(codes, bytes, &error);
    if (!packed) return bind_raise(L, &error);
    push_tensor(L, packed);
    return 1;
}

static void set_column(lua_State *L, const char *key, const Moments *channels, int64_t count, size_t offset) {
    lua_createtable(L, (int)count, 0);
    for (int64_t i = 0; i < count; i++) {
        lua_pushnumber(L, *(const double *)((const char *)&channels[i] + offset));
        lua_rawseti(L, -2, i + 1);
    }
    lua_setfield(L, -2, key);
}

static int moments(lua_State *L) {
    const Tensor *tensor = check_floats(L, 1), *minus = lua_isnoneornil(L, 3) ? NULL : check_floats(L, 3);
    lua_Integer axis = luaL_checkinteger(L, 2);
    if (axis < 0) axis += tensor->rank;
    luaL_argcheck(L, axis >= 0 && axis < tensor->rank && tensor->dims[axis] <= INT32_MAX, 2, "no such axis");
    luaL_argcheck(L, !minus || tensor_same_shape(tensor, minus), 3, "another shape");
    int64_t count = tensor->dims[axis];
    Moments *channels = bind_scratch(L, (size_t)count, sizeof *channels);
    moments_add(channels, tensor, minus, (int)axis);
    lua_newtable(L);
    field_set_integer(L, "count", count ? (int64_t)tensor->count / count : 0);
    set_column(L, "peaks", channels, count, offsetof(Moments, peak));
    set_column(L, "sums", channels, count, offsetof(Moments, sum));
    set_column(L, "squares", channels, count, offsetof(Moments, squares));
    return 1;
}

int open_codes(lua_State *L) {
    static const luaL_Reg functions[] = {{"encode", encode}, {"pack", pack}, {"moments", moments}, {0}};
    luaL_newlib(L, functions);
    return 1;
}
