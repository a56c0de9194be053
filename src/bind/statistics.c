/* govsh.core.statistics: the range, spread and histogram of a datum's elements. */
#include "tensor/statistics.h"
#include "bind/fields.h"

static void set_spread(lua_State *L, const Statistics *statistics, int bin_count) {
    field_set_number(L, "std", statistics->deviation);
    lua_createtable(L, bin_count, 0);
    for (int bin = 0; bin < bin_count; bin++) {
        lua_pushinteger(L, (lua_Integer)statistics->bins[bin]);
        list_append(L);
    }
    lua_setfield(L, -2, "histogram");
}

static int push_statistics(lua_State *L) {
    lua_Integer bin_count = luaL_optinteger(L, 2, 0);
    luaL_argcheck(L, bin_count >= 0 && bin_count <= MAX_BINS, 2, "too many bins");
    Statistics statistics;
    Error error;
    if (!statistics_of(check_datum(L, 1), (int)bin_count, &statistics, &error)) return bind_raise(L, &error);
    lua_newtable(L);
    field_set_integer(L, "count", (int64_t)statistics.count);
    field_set_integer(L, "zeros", (int64_t)statistics.zeros);
    field_set_integer(L, "nan", (int64_t)statistics.nan);
    field_set_integer(L, "infinite", (int64_t)statistics.infinite);
    if (!statistics.finite) return 1;
    field_set_number(L, "min", statistics.lowest);
    field_set_number(L, "max", statistics.highest);
    field_set_number(L, "mean", statistics.mean);
    if (bin_count) set_spread(L, &statistics, (int)bin_count);
    return 1;
}

int open_statistics(lua_State *L) {
    static const luaL_Reg functions[] = {{"of", push_statistics}, {0}};
    luaL_newlib(L, functions);
    return 1;
}
