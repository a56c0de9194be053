/* govsh.core.size: arithmetic and proofs on symbolic sizes. */
#include "bind/handle.h"
#include "ir/label.h"
#include "ir/size_form.h"

static int fold_with(lua_State *L, Size (*combine)(Size, Size)) {
    Size result = check_size(L, 1);
    for (int index = 2; index <= MAX(lua_gettop(L), 2); index++) result = combine(result, check_size(L, index));
    push_size(L, result);
    return 1;
}

static int test_with(lua_State *L, bool (*holds)(Size, Size)) {
    lua_pushboolean(L, holds(check_size(L, 1), check_size(L, 2)));
    return 1;
}

static bool surely_less(Size a, Size b) {
    return size_surely_at_most(size_add(a, 1), b);
}

#define LUA_FUNCTION(name, apply, operation)                                                                           \
    static int sizes_##name(lua_State *L) {                                                                            \
        return apply(L, operation);                                                                                    \
    }
LUA_FUNCTION(add, fold_with, size_add)
LUA_FUNCTION(sub, fold_with, size_sub)
LUA_FUNCTION(mul, fold_with, size_mul)
LUA_FUNCTION(div, fold_with, size_floor_div)
LUA_FUNCTION(ceil_div, fold_with, size_ceil_div)
LUA_FUNCTION(trunc_div, fold_with, size_trunc_div)
LUA_FUNCTION(mod, fold_with, size_mod)
LUA_FUNCTION(min, fold_with, size_min)
LUA_FUNCTION(max, fold_with, size_max)
LUA_FUNCTION(broadcast, fold_with, size_broadcast)
LUA_FUNCTION(equal, test_with, size_surely_equal)
LUA_FUNCTION(differ, test_with, size_surely_differ)
LUA_FUNCTION(at_most, test_with, size_surely_at_most)
LUA_FUNCTION(less, test_with, surely_less)

static int sizes_exact_div(lua_State *L) {
    Size quotient = size_exact_div(check_size(L, 1), check_size(L, 2));
    push_size(L, quotient);
    return quotient != SIZE_UNKNOWN;
}

static Size item_of(lua_State *L, int list, lua_Integer position) {
    lua_geti(L, list, position);
    Size size = check_size(L, -1);
    lua_pop(L, 1);
    return size;
}

static int sizes_product(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_Integer last = luaL_optinteger(L, 3, luaL_len(L, 1));
    Size product = 1;
    for (lua_Integer i = luaL_optinteger(L, 2, 1); i <= last; i++) product = size_mul(product, item_of(L, 1, i));
    push_size(L, product);
    return 1;
}

static int sizes_same_shape(lua_State *L) {
    bool same = lua_istable(L, 1) && lua_istable(L, 2) && luaL_len(L, 1) == luaL_len(L, 2);
    for (lua_Integer i = same ? luaL_len(L, 1) : 0; same && i > 0; i--)
        same = size_surely_equal(item_of(L, 1, i), item_of(L, 2, i));
    lua_pushboolean(L, same);
    return 1;
}

static int sizes_parse(lua_State *L) {
    push_size(L, check_size(L, 1));
    return 1;
}

static int sizes_label(lua_State *L) {
    push_name(L, size_label(check_size(L, 1)));
    return 1;
}

static int sizes_is_hint(lua_State *L) {
    Type type = type_tensor(DT_UNDEFINED, 1, (Size[]){check_size(L, 1)});
    lua_pushboolean(L, type_axis_is_hint(&type, 0) || size_hint(type.dims[0]));
    return 1;
}

static int sizes_symbol(lua_State *L) {
    push_size(L, size_symbol(check_name(L, 1)));
    return 1;
}

static Size look_up_leaf(void *context, Size leaf) {
    lua_State *L = context;
    push_size(L, leaf);
    Size size = lua_gettable(L, 2) == LUA_TNIL ? leaf : check_size(L, -1);
    lua_pop(L, 1);
    return size;
}

static int sizes_substitute(lua_State *L) {
    luaL_checktype(L, 2, LUA_TTABLE);
    push_size(L, size_map_leaves(check_size(L, 1), look_up_leaf, L));
    return 1;
}

static Size list_leaf(void *context, Size leaf) {
    lua_State *L = context;
    lua_Integer count = luaL_len(L, 2);
    for (lua_Integer i = 1; i <= count; i++)
        if (item_of(L, 2, i) == leaf) return leaf;
    push_size(L, leaf);
    lua_rawseti(L, 2, count + 1);
    return leaf;
}

static int sizes_symbols(lua_State *L) {
    lua_settop(L, 1);
    lua_newtable(L);
    size_map_leaves(check_size(L, 1), list_leaf, L);
    return 1;
}

static int sizes_terms(lua_State *L) {
    Polynomial polynomial = size_polynomial(check_size(L, 1));
    lua_createtable(L, polynomial.count, 0);
    for (int i = 0; i < polynomial.count; i++) {
        const SizeTerm *term = &polynomial.terms[i];
        lua_createtable(L, size_term_degree(term), 1);
        for (int j = 0; j < size_term_degree(term); j++) {
            push_size(L, size_of_atom(term->factors[j]));
            lua_rawseti(L, -2, j + 1);
        }
        lua_pushinteger(L, term->coefficient);
        lua_setfield(L, -2, "coefficient");
        lua_rawseti(L, -2, i + 1);
    }
    return !polynomial.overflowed;
}

static int sizes_operation(lua_State *L) {
    static const char *const names[] = {
        [ATOM_QUOTIENT] = "div", [ATOM_MIN] = "min", [ATOM_MAX] = "max", [ATOM_BROADCAST] = "broadcast"};
    const Atom *atom = size_atom(check_size(L, 1));
    if (!atom || !names[atom->kind]) return 0;
    lua_pushstring(L, names[atom->kind]);
    push_size(L, atom->a);
    push_size(L, atom->b);
    return 3;
}

int open_size(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"add", sizes_add},
        {"sub", sizes_sub},
        {"mul", sizes_mul},
        {"div", sizes_div},
        {"ceil_div", sizes_ceil_div},
        {"trunc_div", sizes_trunc_div},
        {"exact_div", sizes_exact_div},
        {"mod", sizes_mod},
        {"min", sizes_min},
        {"max", sizes_max},
        {"broadcast", sizes_broadcast},
        {"product", sizes_product},
        {"equal", sizes_equal},
        {"differ", sizes_differ},
        {"at_most", sizes_at_most},
        {"less", sizes_less},
        {"same_shape", sizes_same_shape},
        {"parse", sizes_parse},
        {"label", sizes_label},
        {"is_hint", sizes_is_hint},
        {"symbol", sizes_symbol},
        {"substitute", sizes_substitute},
        {"symbols", sizes_symbols},
        {"terms", sizes_terms},
        {"operation", sizes_operation},
        {0},
    };
    luaL_newlib(L, functions);
    return 1;
}
