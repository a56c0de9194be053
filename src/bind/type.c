/* Sizes and types as Lua data. */
#include "bind/handle.h"

static const char *const kind_names[] = {
    [TYPE_UNKNOWN] = "unknown",
    [TYPE_TENSOR] = "tensor",
    [TYPE_SEQUENCE] = "sequence",
    [TYPE_OPTIONAL] = "optional",
    [TYPE_MAP] = "map",
    [TYPE_SPARSE] = "sparse",
    NULL,
};

/* Maps each symbolic size that Lua has seen to its text and back, since not all of them can be parsed from it. */
static void push_size_table(lua_State *L) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    static const char key;
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &key) != LUA_TNIL) return;
    lua_pop(L, 1);
    lua_newtable(L);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &key);
}

static Name spell_size(Size size) {
    if (size == SIZE_UNKNOWN) return NAME("?");
    if (!size_is_named(size)) return name_format("?%u", (unsigned)(size - SIZE_UNKNOWN));
    Text text = {0};
    size_print(&text, size);
    Name spelled = name_of_bytes(text.bytes, text.size);
    text_free(&text);
    return spelled;
}

void push_size(lua_State *L, Size size) {
    if (size_is_const(size)) {
        lua_pushinteger(L, size);
        return;
    }
    push_size_table(L);
    if (lua_rawgeti(L, -1, size) == LUA_TNIL) {
        lua_pop(L, 1);
        push_name(L, spell_size(size));
        lua_pushvalue(L, -1);
        lua_rawseti(L, -3, size);
        lua_pushvalue(L, -1);
        lua_pushinteger(L, size);
        lua_rawset(L, -4);
    }
    lua_remove(L, -2);
}

static Size read_size(Name text) {
    size_t length = name_size(text);
    if (length > 2 && text[0] == '"' && text[length - 1] == '"')
        return size_symbol(name_of_bytes(text + 1, length - 2));
    return text[0] == '?' ? SIZE_UNKNOWN : size_parse(text);
}

Size check_size(lua_State *L, int index) {
    if (lua_type(L, index) != LUA_TSTRING) return size_of(luaL_checkinteger(L, index));
    index = lua_absindex(L, index);
    push_size_table(L);
    lua_pushvalue(L, index);
    bool seen = lua_rawget(L, -2) != LUA_TNIL;
    Size size = seen ? lua_tointeger(L, -1) : read_size(check_name(L, index));
    lua_pop(L, 2);
    return size;
}

DType check_dtype(lua_State *L, int index) {
    DType dtype = lua_isinteger(L, index) ? (DType)lua_tointeger(L, index) : dtype_named(luaL_checkstring(L, index));
    if (!dtype_size(dtype)) luaL_error(L, "%s is not an element type", luaL_tolstring(L, index, NULL));
    return dtype;
}

static int type_tostring(lua_State *L) {
    Text text = {0};
    type_print(&text, check_type(L, 1));
    Name printed = name_of_bytes(text.bytes, text.size);
    text_free(&text);
    push_name(L, printed);
    return 1;
}

static int types_equal(lua_State *L) {
    bool both_types = lua_getmetatable(L, 1) && lua_getmetatable(L, 2) && lua_rawequal(L, -1, -2);
    lua_pushboolean(L, both_types && check_type(L, 1) == check_type(L, 2));
    return 1;
}

static int shape_tostring(lua_State *L) {
    Type type = type_tensor(DT_UNDEFINED, 0, NULL);
    type.rank = check_shape(L, 1, type.dims);
    lua_pushstring(L, type.rank ? type_text(&type).text + sizeof "?" - 1 : "[]");
    return 1;
}

void push_shape(lua_State *L, const Type *type) {
    if (type->rank == RANK_UNKNOWN) {
        lua_pushnil(L);
        return;
    }
    lua_createtable(L, type->rank, 0);
    for (int axis = 0; axis < type->rank; axis++) {
        push_size(L, type->dims[axis]);
        lua_rawseti(L, -2, axis + 1);
    }
    /* So that print(value.shape) shows the sizes. */
    if (luaL_newmetatable(L, "Shape")) luaL_setfuncs(L, (luaL_Reg[]){{"__tostring", shape_tostring}, {0}}, 0);
    lua_setmetatable(L, -2);
}

void push_type(lua_State *L, const Type *type) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    if (!type) {
        lua_pushnil(L);
        return;
    }
    lua_createtable(L, 0, 4);
    lua_pushstring(L, kind_names[type->kind]);
    lua_setfield(L, -2, "kind");
    lua_pushstring(L, type->dtype ? dtype_name(type->dtype) : NULL);
    lua_setfield(L, -2, "dtype");
    push_shape(L, type);
    lua_setfield(L, -2, "shape");
    push_type(L, type->element);
    lua_setfield(L, -2, "element");
    if (luaL_newmetatable(L, "Type"))
        luaL_setfuncs(L, (luaL_Reg[]){{"__tostring", type_tostring}, {"__eq", types_equal}, {0}}, 0);
    lua_setmetatable(L, -2);
}

int check_shape(lua_State *L, int index, Size *dims) {
    if (!lua_istable(L, index)) luaL_error(L, "expected a list of sizes, found %s", luaL_typename(L, index));
    size_t rank = lua_rawlen(L, index);
    if (rank > MAX_RANK) luaL_error(L, "rank %d is past the limit of %d", (int)rank, MAX_RANK);
    for (int axis = 0; axis < (int)rank; axis++, lua_pop(L, 1)) {
        lua_rawgeti(L, index, axis + 1);
        dims[axis] = check_size(L, -1);
    }
    return (int)rank;
}

static const Type *read_type(lua_State *L, int index, int depth) {
    if (!lua_istable(L, index)) luaL_error(L, "expected a type, found %s", luaL_typename(L, index));
    if (depth > MAX_NESTING) luaL_error(L, "the type nests more than %d deep", MAX_NESTING);
    int top = lua_gettop(L), field;
    Type type = type_tensor(DT_UNDEFINED, RANK_UNKNOWN, NULL);
    if ((field = optional_field(L, index, "kind"))) type.kind = (TypeKind)luaL_checkoption(L, field, NULL, kind_names);
    if ((field = optional_field(L, index, "dtype"))) type.dtype = check_dtype(L, field);
    if ((field = optional_field(L, index, "shape"))) type.rank = check_shape(L, field, type.dims);
    if (type.kind == TYPE_SEQUENCE || type.kind == TYPE_OPTIONAL || type.kind == TYPE_MAP) {
        field = optional_field(L, index, "element");
        type = type_holding(type.kind, type.dtype, field ? read_type(L, field, depth + 1) : NULL);
    }
    lua_settop(L, top);
    return type_intern(&type);
}

const Type *check_type(lua_State *L, int index) {
    return lua_isnoneornil(L, index) ? NULL : read_type(L, lua_absindex(L, index), 0);
}
