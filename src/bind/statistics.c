/* govsh.core.statistics: the range, spread and histogram of a datum's elements, and how two data agree. */
#include "tensor/statistics.h"
#include "bind/fields.h"
#include "tensor/agreement.h"

static void push_bins(lua_State *L, const Statistics *statistics, int bin_count) {
    lua_createtable(L, bin_count, 0);
    for (int bin = 0; bin < bin_count; bin++) {
        lua_pushinteger(L, (lua_Integer)statistics->bins[bin]);
        list_append(L);
    }
}

static void set_spread(lua_State *L, const Statistics *statistics, int bin_count) {
    field_set_number(L, "std", statistics->deviation);
    push_bins(L, statistics, bin_count);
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

static int push_magnitude(lua_State *L) {
    lua_pushnumber(L, statistics_magnitude(check_datum(L, 1)));
    return 1;
}

static double number_in(lua_State *L, int index, const char *key) {
    lua_getfield(L, index, key);
    double number = lua_tonumber(L, -1);
    lua_pop(L, 1);
    return number;
}

static int push_spread(lua_State *L) {
    lua_Integer bin_count = luaL_checkinteger(L, 2);
    luaL_argcheck(L, bin_count > 0 && bin_count <= MAX_BINS, 2, "too many bins");
    Statistics whole = {.lowest = number_in(L, 3, "min"), .highest = number_in(L, 3, "max")};
    whole.mean = number_in(L, 3, "mean");
    whole.finite = (size_t)field_integer(L, 3, "finite", 1);
    double variance;
    Error error;
    if (!statistics_spread(check_datum(L, 1), (int)bin_count, &whole, &variance, &error)) return bind_raise(L, &error);
    push_bins(L, &whole, (int)bin_count);
    lua_pushnumber(L, variance);
    return 2;
}

static void add_number(lua_State *L, const char *key, double number) {
    field_set_number(L, key, number_in(L, 3, key) + number);
}

static void add_count(lua_State *L, const char *key, size_t count) {
    field_set_integer(L, key, field_integer(L, 3, key, 0) + (int64_t)count);
}

static int push_agreement(lua_State *L) {
    options_at(L, 3);
    Agreement sums = {.largest = number_in(L, 3, "largest"), .worst = number_in(L, 3, "worst")};
    Datum expected = check_datum(L, 1), found = check_datum(L, 2);
    Error error;
    if (!agreement_add(&sums, expected, found, &error)) return bind_raise(L, &error);
    lua_pushvalue(L, 3);
    add_number(L, "signal", sums.signal);
    add_number(L, "energy", sums.energy);
    add_number(L, "product", sums.product);
    add_number(L, "noise", sums.noise);
    field_set_number(L, "largest", sums.largest);
    field_set_number(L, "worst", sums.worst);
    add_count(L, "count", sums.count);
    add_count(L, "equal", sums.equal);
    add_count(L, "lost", sums.lost);
    add_count(L, "rows", sums.rows);
    add_count(L, "agreeing", sums.agreeing);
    return 1;
}

int open_statistics(lua_State *L) {
    static const luaL_Reg functions[] = {{"of", push_statistics},
                                         {"magnitude", push_magnitude},
                                         {"spread", push_spread},
                                         {"agreement", push_agreement},
                                         {0}};
    luaL_newlib(L, functions);
    return 1;
}
