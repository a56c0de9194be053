/* Tensor handles. */
#include <string.h>

#include "bind/handle.h"
#include "eval/eval.h"

/* It has either from the start, and makes the other when that is asked for. */
typedef struct {
    Tensor *tensor;
    Weight *weight;
} TensorHandle;

/* Lua sees a handle of a few bytes, so it is told what the handle holds, or large results would pile up. */
static void account_for(lua_State *L, const Tensor *tensor) {
    enum { NOTICEABLE_KIB = 64 };
    size_t kib = tensor->buffer && tensor->buffer->writable ? tensor_bytes(tensor) >> 10 : 0;
    if (kib >= NOTICEABLE_KIB && lua_gc(L, LUA_GCISRUNNING) == 1) lua_gc(L, LUA_GCSTEP, (int)MIN(kib, 1 << 20));
}

void push_tensor(lua_State *L, Tensor *tensor) {
    ((TensorHandle *)new_handle(L, &tensor_class, sizeof(TensorHandle)))->tensor = tensor;
    account_for(L, tensor);
}

void push_weight(lua_State *L, const Weight *weight) {
    TensorHandle *handle = new_handle(L, &tensor_class, sizeof *handle);
    handle->weight = weight_retain(weight);
}

static TensorHandle *check_live(lua_State *L, int index) {
    TensorHandle *handle = check_handle(L, index, &tensor_class);
    if (!handle->tensor && !handle->weight) luaL_error(L, "this tensor has been collected");
    return handle;
}

const Tensor *check_tensor(lua_State *L, int index) {
    TensorHandle *handle = check_live(L, index);
    if (handle->tensor && tensor_is_aligned(handle->tensor)) return handle->tensor;
    Error error;
    Tensor *aligned = handle->tensor ? tensor_copy(handle->tensor, &error) : weight_load(handle->weight, &error);
    if (!aligned) bind_raise(L, &error);
    tensor_release(handle->tensor);
    account_for(L, handle->tensor = aligned);
    return aligned;
}

const Weight *check_weight(lua_State *L, int index) {
    TensorHandle *handle = check_live(L, index);
    if (!handle->weight) handle->weight = weight_to_keep(tensor_retain(handle->tensor), eval_memory());
    return handle->weight;
}

static void release_tensor(void *owned) {
    tensor_release(*(Tensor **)owned);
}

/* The elements at any alignment, so that a look at a weight copies nothing. It may leave an owner on the stack. */
static const Tensor *check_view(lua_State *L, int index) {
    const TensorHandle *handle = check_live(L, index);
    if (handle->tensor) return handle->tensor;
    Error error;
    Tensor **view = bind_owner(L, sizeof(Tensor *), release_tensor);
    *view = weight_view(handle->weight, &error);
    if (!*view) bind_raise(L, &error);
    return *view;
}

static Type type_at(lua_State *L, int index) {
    const TensorHandle *handle = check_live(L, index);
    return handle->tensor ? type_of_tensor(handle->tensor) : *handle->weight->type;
}

static int tensor_dtype(lua_State *L) {
    lua_pushstring(L, dtype_name(type_at(L, 1).dtype));
    return 1;
}

static int tensor_shape(lua_State *L) {
    Type type = type_at(L, 1);
    push_shape(L, &type);
    return 1;
}

static int tensor_rank(lua_State *L) {
    lua_pushinteger(L, type_at(L, 1).rank);
    return 1;
}

static int tensor_count(lua_State *L) {
    Type type = type_at(L, 1);
    lua_pushinteger(L, dims_product(type.dims, 0, type.rank));
    return 1;
}

static int tensor_stored_bytes(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)weight_bytes(check_weight(L, 1)));
    return 1;
}

static void push_element(lua_State *L, const Tensor *tensor, size_t index) {
    switch (dtype_traits(tensor->dtype)->kind) {
    case KIND_FLOAT: lua_pushnumber(L, tensor_real(tensor, index)); break;
    case KIND_BOOL: lua_pushboolean(L, tensor_int(tensor, index) != 0); break;
    case KIND_STRING: push_name(L, ((const Name *)tensor->data)[index]); break;
    case KIND_COMPLEX: luaL_error(L, "Lua has no complex numbers"); break;
    default: lua_pushinteger(L, tensor_int(tensor, index));
    }
}

static int tensor_list(lua_State *L) {
    lua_Integer limit = luaL_optinteger(L, 2, INT32_MAX);
    const Tensor *tensor = check_view(L, 1);
    int count = (int)MAX(0, MIN(MIN(limit, INT32_MAX), (lua_Integer)tensor->count));
    lua_createtable(L, count, 0);
    for (int i = 0; i < count; i++) {
        push_element(L, tensor, (size_t)i);
        lua_rawseti(L, -2, i + 1);
    }
    return 1;
}

static int tensor_item(lua_State *L) {
    bool indexed = !lua_isnoneornil(L, 2);
    lua_Integer index = luaL_optinteger(L, 2, 1);
    const Tensor *tensor = check_view(L, 1);
    lua_Integer count = (lua_Integer)tensor->count;
    if (!indexed && count != 1) luaL_error(L, "the tensor has %I elements; say which one", count);
    if (index < 1 || index > count) luaL_error(L, "there is no element %I among %I", index, count);
    push_element(L, tensor, (size_t)index - 1);
    return 1;
}

static int tensor_uniform(lua_State *L) {
    const Tensor *tensor = check_view(L, 1);
    size_t size = dtype_size(tensor->dtype);
    if (!tensor->count || dtype_traits(tensor->dtype)->kind == KIND_COMPLEX) return lua_pushnil(L), 1;
    /* Equal to itself shifted by one element. */
    if (memcmp(tensor->data, (const char *)tensor->data + size, (tensor->count - 1) * size) != 0)
        return lua_pushnil(L), 1;
    push_element(L, tensor, 0);
    return 1;
}

static int push_result(lua_State *L, Tensor *tensor, const Error *error) {
    if (!tensor) return bind_raise(L, error);
    push_tensor(L, tensor);
    return 1;
}

static int tensor_cast_to(lua_State *L) {
    Error error;
    DType dtype = check_dtype(L, 2);
    return push_result(L, tensor_cast(check_view(L, 1), dtype, &error), &error);
}

static int check_dims(lua_State *L, int index, int64_t *dims) {
    int rank = check_shape(L, index, dims);
    for (int axis = 0; axis < rank; axis++)
        if (!size_is_const(dims[axis])) luaL_error(L, "a tensor's sizes must be numbers");
    return rank;
}

static int tensor_reshape(lua_State *L) {
    Error error;
    int64_t dims[MAX_RANK];
    int rank = check_dims(L, 2, dims);
    return push_result(L, tensor_reshaped(check_view(L, 1), rank, dims, &error), &error);
}

static int tensor_is_identical(lua_State *L) {
    lua_settop(L, 2);
    const Tensor *a = check_view(L, 1), *b = check_view(L, 2);
    lua_pushboolean(L, tensor_identical(a, b));
    return 1;
}

static int tensor_digest(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)weight_hash(check_weight(L, 1)));
    return 1;
}

static int tensor_collect(lua_State *L) {
    TensorHandle *handle = check_handle(L, 1, &tensor_class);
    tensor_release(handle->tensor);
    weight_release(handle->weight);
    *handle = (TensorHandle){0};
    return 0;
}

const HandleClass tensor_class = {
    "tensor",
    (const luaL_Reg[]){{"dtype", tensor_dtype},
                       {"shape", tensor_shape},
                       {"rank", tensor_rank},
                       {"count", tensor_count},
                       {"bytes", tensor_stored_bytes},
                       {0}},
    (const luaL_Reg[]){{"list", tensor_list},
                       {"item", tensor_item},
                       {"uniform", tensor_uniform},
                       {"cast", tensor_cast_to},
                       {"reshape", tensor_reshape},
                       {"identical", tensor_is_identical},
                       {"hash", tensor_digest},
                       {0}},
    .metamethods = (const luaL_Reg[]){{"__gc", tensor_collect}, {0}},
};

/* The nesting of Lua lists, as their first items show it. */
static int nested_shape(lua_State *L, int index, int64_t *dims) {
    int rank = 0;
    for (lua_pushvalue(L, index); lua_istable(L, -1); lua_rawgeti(L, -1, 1), lua_remove(L, -2)) {
        if (rank == MAX_RANK) luaL_error(L, "the lists nest deeper than the limit of %d", MAX_RANK);
        dims[rank++] = (int64_t)lua_rawlen(L, -1);
    }
    lua_pop(L, 1);
    return rank;
}

/* Appends the elements under the top of the stack to the list at `flat`. */
static void flatten(lua_State *L, int flat, const int64_t *dims, int rank) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    if (lua_istable(L, -1) != (rank > 0) || (rank && (int64_t)lua_rawlen(L, -1) != dims[0]))
        luaL_error(L, "the lists are not nested evenly");
    if (!rank) {
        lua_pushvalue(L, -1);
        lua_rawseti(L, flat, (lua_Integer)lua_rawlen(L, flat) + 1);
    }
    for (int64_t i = 1; rank && i <= dims[0]; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, -1, i);
        flatten(L, flat, dims + 1, rank - 1);
    }
}

static DType natural_dtype(lua_State *L, int flat) {
    DType dtype = DT_INT64;
    for (lua_Integer i = 1; dtype == DT_INT64 && i <= (lua_Integer)lua_rawlen(L, flat); i++, lua_pop(L, 1)) {
        int type = lua_rawgeti(L, flat, i);
        if (!lua_isinteger(L, -1)) dtype = type == LUA_TBOOLEAN ? DT_BOOL : type == LUA_TSTRING ? DT_STRING : DT_FLOAT;
    }
    return dtype;
}

/* From the top of the stack. */
static void set_element(lua_State *L, Tensor *tensor, size_t index) {
    if (tensor->dtype == DT_STRING && lua_type(L, -1) == LUA_TSTRING)
        ((Name *)tensor->data)[index] = check_name(L, -1);
    else if (tensor->dtype == DT_STRING || (lua_type(L, -1) != LUA_TNUMBER && !lua_isboolean(L, -1)))
        luaL_error(L, "a %s tensor cannot hold a %s", dtype_name(tensor->dtype), luaL_typename(L, -1));
    else if (lua_isinteger(L, -1) || lua_isboolean(L, -1))
        tensor_set_int(tensor, index, lua_isboolean(L, -1) ? lua_toboolean(L, -1) : lua_tointeger(L, -1));
    else
        tensor_set_real(tensor, index, lua_tonumber(L, -1));
}

static int new_tensor(lua_State *L) {
    enum { ELEMENTS = 1, DTYPE, SHAPE, FLAT };
    int64_t dims[MAX_RANK];
    luaL_checkany(L, ELEMENTS);
    lua_settop(L, SHAPE);
    lua_newtable(L);
    int rank = nested_shape(L, ELEMENTS, dims);
    lua_pushvalue(L, ELEMENTS);
    flatten(L, FLAT, dims, rank);
    size_t given = lua_rawlen(L, FLAT);
    DType dtype = lua_isnil(L, DTYPE) ? natural_dtype(L, FLAT) : check_dtype(L, DTYPE);
    if (dtype_traits(dtype)->kind == KIND_COMPLEX) luaL_error(L, "Lua has no complex numbers");
    if (!lua_isnil(L, SHAPE)) rank = check_dims(L, SHAPE, dims);
    Error error;
    push_result(L, tensor_new(dtype, rank, dims, &error), &error);
    Tensor *tensor = check_live(L, -1)->tensor;
    if (given != 1 && given != tensor->count)
        luaL_error(L, "%I elements do not fill the shape %s", (lua_Integer)given, dims_text(rank, dims).text);
    for (size_t i = 0; i < MIN(given, tensor->count); i++, lua_pop(L, 1)) {
        lua_rawgeti(L, FLAT, (lua_Integer)i + 1);
        set_element(L, tensor, i);
    }
    for (size_t filled = given * dtype_size(dtype), size = tensor_bytes(tensor); filled < size; filled *= 2)
        memcpy((char *)tensor->data + filled, tensor->data, MIN(filled, size - filled));
    return 1;
}

static int describe_dtype(lua_State *L) {
    static const char *const kinds[] = {"", "float", "signed", "unsigned", "bool", "string", "complex"};
    DType dtype = lua_isinteger(L, 1) ? (DType)lua_tointeger(L, 1) : dtype_named(luaL_checkstring(L, 1));
    const DTypeTraits *traits = dtype_traits(dtype);
    if (!traits->size) return lua_pushnil(L), 1;
    lua_createtable(L, 0, 7);
    lua_pushstring(L, traits->name);
    lua_setfield(L, -2, "name");
    lua_pushinteger(L, dtype);
    lua_setfield(L, -2, "number");
    lua_pushstring(L, kinds[traits->kind]);
    lua_setfield(L, -2, "kind");
    lua_pushinteger(L, traits->bits);
    lua_setfield(L, -2, "bits");
    lua_pushinteger(L, traits->precision);
    lua_setfield(L, -2, "precision");
    lua_pushnumber(L, traits->lowest);
    lua_setfield(L, -2, "lowest");
    lua_pushnumber(L, traits->highest);
    lua_setfield(L, -2, "highest");
    return 1;
}

int open_tensor(lua_State *L) {
    static const luaL_Reg functions[] = {{"new", new_tensor}, {"dtype", describe_dtype}, {0}};
    luaL_newlib(L, functions);
    push_class_metatable(L, &tensor_class);
    lua_getfield(L, -1, "methods");
    lua_setfield(L, -3, "methods");
    lua_setfield(L, -2, "metatable");
    return 1;
}
