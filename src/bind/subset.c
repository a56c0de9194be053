/* govsh.core.subset: the sets that selections are worked out on. */
#include "ir/subset.h"
#include "bind/handle.h"

static const char SUBSET[] = "govsh.subset";

static Subset *check_subset(lua_State *L, int index) {
    Subset *subset = luaL_checkudata(L, index, SUBSET);
    luaL_argcheck(L, subset->model, index, "this subset was closed");
    return subset;
}

static Subset *push_subset(lua_State *L) {
    Subset *subset = bind_scratch(L, 1, sizeof *subset);
    luaL_setmetatable(L, SUBSET);
    return subset;
}

static int subset_collect(lua_State *L) {
    subset_free(luaL_checkudata(L, 1, SUBSET));
    return 0;
}

static int subset_create(lua_State *L) {
    const Model *model = check_model_handle(L, 1);
    *push_subset(L) = subset_new(model);
    return 1;
}

static int subset_add(lua_State *L) {
    Subset *subset = check_subset(L, 1);
    if (test_handle(L, 2, &node_class))
        subset_add_node(subset, check_node(L, 2, subset->model)->id);
    else
        subset_add_value(subset, check_value(L, 2, subset->model)->id);
    return 0;
}

static int subset_named(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)subset_add_named(check_subset(L, 1), luaL_checkstring(L, 2)));
    return 1;
}

static int subset_operator(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)subset_add_operator(check_subset(L, 1), luaL_checkstring(L, 2)));
    return 1;
}

static int subset_apply(lua_State *L) {
    static const char *const operations[] = {
        [SUBSET_UNION] = "|", [SUBSET_INTERSECTION] = "&", [SUBSET_DIFFERENCE] = "-", NULL};
    Subset *subset = check_subset(L, 1), *other = check_subset(L, 3);
    luaL_argcheck(L, subset->model == other->model, 3, "a subset of another model");
    subset_combine(subset, luaL_checkoption(L, 2, NULL, operations), other);
    subset_free(other);
    lua_settop(L, 1);
    return 1;
}

static int subset_spread(lua_State *L) {
    static const char *const directions[] = {"up", "down", NULL};
    const Subset *from = check_subset(L, 1);
    bool downward = luaL_checkoption(L, 2, NULL, directions);
    size_t steps = (size_t)luaL_optinteger(L, 3, LUA_MAXINTEGER);
    *push_subset(L) = subset_walk(from, downward, steps);
    return 1;
}

static void free_lists(void *lists) {
    for (int i = 0; i < 2; i++) vec_free(&((Ids *)lists)[i]);
}

static int subset_members(lua_State *L) {
    const Subset *subset = check_subset(L, 1);
    luaL_argcheck(L, check_model_handle(L, 2) == subset->model, 2, "not the model of this subset");
    Ids *lists = bind_owner(L, 2 * sizeof *lists, free_lists);
    subset_list(subset, &lists[0], &lists[1]);
    push_nodes(L, 2, lists[0].items, lists[0].count);
    push_values(L, 2, lists[1].items, lists[1].count);
    return 2;
}

int open_subset(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"add", subset_add},       {"add_named", subset_named}, {"add_operator", subset_operator},
        {"combine", subset_apply}, {"walk", subset_spread},     {"members", subset_members},
        {"new", subset_create},    {"__gc", subset_collect},    {NULL, NULL},
    };
    luaL_newmetatable(L, SUBSET);
    luaL_setfuncs(L, methods, 0);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    return 1;
}
