/* govsh.core.range: what each value's elements can be. */
#include "bind/range.h"

#include "base/interrupt.h"
#include "bind/fields.h"
#include "infer/infer.h"
#include "infer/range.h"
#include "ir/edit.h"
#include "ops/weight_summary.h"

static void set_flag(lua_State *L, const char *key, bool flag) {
    if (flag) field_set_boolean(L, key, true);
}

void push_range(lua_State *L, Range range) {
    lua_newtable(L);
    if (range_has_numbers(range)) {
        field_set_number(L, "low", range.low);
        field_set_number(L, "high", range.high);
        set_flag(L, "whole", range.whole);
        set_flag(L, "ends_only", range.ends_only);
    }
    set_flag(L, "nan", range.nan);
    set_flag(L, "minus_infinity", range.minus_infinity);
    set_flag(L, "plus_infinity", range.plus_infinity);
}

static double field_bound(lua_State *L, int index, const char *key, double otherwise) {
    if (!optional_field(L, index, key)) return otherwise;
    double bound = lua_tonumber(L, -1);
    if (lua_type(L, -1) != LUA_TNUMBER || isnan(bound)) luaL_error(L, "the %s of a range must be a number", key);
    lua_pop(L, 1);
    return bound;
}

Range check_range(lua_State *L, int index) {
    index = lua_absindex(L, index);
    if (!lua_istable(L, index)) luaL_error(L, "a range is a table such as {low = 0, high = 1}");
    double low = field_bound(L, index, "low", NAN), high = field_bound(L, index, "high", NAN);
    if (isnan(low) != isnan(high) || low > high) luaL_error(L, "a range needs a low, and a high that is no lower");
    Range range = isnan(low)                             ? range_nothing()
                  : field_boolean(L, index, "ends_only") ? range_union(range_point(low), range_point(high))
                  : field_boolean(L, index, "whole")     ? range_whole(low, high)
                                                         : range_between(low, high);
    range.nan |= field_boolean(L, index, "nan");
    range.minus_infinity |= field_boolean(L, index, "minus_infinity");
    range.plus_infinity |= field_boolean(L, index, "plus_infinity");
    return range;
}

typedef struct {
    Ranges *ranges;
    Model *model;
} Handle;

static const char RANGES[] = "govsh.Ranges";

static Handle *self(lua_State *L) {
    return luaL_checkudata(L, 1, RANGES);
}

static int collect(lua_State *L) {
    Handle *handle = self(L);
    ranges_free(handle->ranges);
    model_release(handle->model);
    *handle = (Handle){0};
    return 0;
}

static int range_of(lua_State *L) {
    Range range = ranges_of(self(L)->ranges, check_value(L, 2, self(L)->model)->id);
    Error error;
    if (!keep_going(&error)) return bind_raise(L, &error);
    push_range(L, range);
    return 1;
}

static int has_rule(lua_State *L) {
    lua_pushboolean(L, ranges_has_rule(self(L)->ranges, check_node(L, 2, self(L)->model)->id));
    return 1;
}

static int assume(lua_State *L) {
    ranges_assume(self(L)->ranges, check_value(L, 2, self(L)->model)->id, check_range(L, 3));
    return 0;
}

static int assume_size(lua_State *L) {
    const Type *type = infer_type(self(L)->model, check_value(L, 2, self(L)->model)->id);
    lua_Integer axis = luaL_checkinteger(L, 3), size = luaL_checkinteger(L, 4);
    if (axis >= 0 && axis < type->rank) ranges_assume_size(self(L)->ranges, type->dims[axis], size, size);
    return 0;
}

static int new_ranges(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"of", range_of}, {"has_rule", has_rule}, {"assume", assume}, {"assume_size", assume_size}, {0}};
    const Model *model = check_model_handle(L, 1);
    options_at(L, 2);
    RangeOptions options = {field_boolean(L, 2, "finite_inputs"), field_boolean(L, 2, "filled_inputs")};
    Handle *handle = bind_scratch(L, 1, sizeof *handle);
    if (luaL_newmetatable(L, RANGES)) {
        lua_pushcfunction(L, collect);
        lua_setfield(L, -2, "__gc");
        luaL_newlib(L, methods);
        lua_setfield(L, -2, "__index");
    }
    lua_setmetatable(L, -2);
    *handle = (Handle){ranges_new(model, options), model_fork(model)};
    return 1;
}

static int of_tensor(lua_State *L) {
    push_range(L, weight_range(check_weight(L, 1)));
    return 1;
}

static int checked(lua_State *L) {
    push_range(L, check_range(L, 1));
    return 1;
}

static int join(lua_State *L) {
    push_range(L, range_union(check_range(L, 1), check_range(L, 2)));
    return 1;
}

int open_range(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"new", new_ranges}, {"of_tensor", of_tensor}, {"checked", checked}, {"union", join}, {0}};
    luaL_newlib(L, functions);
    return 1;
}
