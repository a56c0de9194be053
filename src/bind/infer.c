/* govsh.core.infer: the faults of a model, and its value_info. */
#include "bind/handle.h"
#include "infer/declared.h"

static void free_faults(void *faults) {
    vec_free((Faults *)faults);
}

static void push_fault(lua_State *L, const Fault *fault) {
    lua_createtable(L, 0, 4);
    push_name(L, fault->message);
    lua_setfield(L, -2, "message");
    push_node(L, 1, fault->node);
    lua_setfield(L, -2, "node");
    push_value(L, 1, fault->value);
    lua_setfield(L, -2, "value");
    lua_pushboolean(L, fault->unchecked);
    lua_setfield(L, -2, "unchecked");
    lua_pushboolean(L, fault->structural);
    lua_setfield(L, -2, "structural");
    lua_pushboolean(L, fault->tolerated);
    lua_setfield(L, -2, "tolerated");
}

static int push_faults(lua_State *L, const Faults *faults) {
    lua_createtable(L, (int)faults->count, 0);
    for (size_t i = 0; i < faults->count; i++) {
        push_fault(L, &faults->items[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int list_faults(lua_State *L) {
    const Model *model = check_model_handle(L, 1), *before = lua_isnoneornil(L, 2) ? NULL : check_model_handle(L, 2);
    luaL_argcheck(L, !before || before->lineage == model->lineage, 2, "is no version of the same model");
    Faults *faults = bind_owner(L, sizeof *faults, free_faults);
    Error error;
    if (!(before ? check_changes(before, model, faults, &error) : check_model(model, faults, &error)))
        return bind_raise(L, &error);
    return push_faults(L, faults);
}

static int list_stale(lua_State *L) {
    const Model *model = check_model_handle(L, 1);
    Faults *warnings = bind_owner(L, sizeof *warnings, free_faults);
    list_stale_declarations(model, warnings);
    return push_faults(L, warnings);
}

static int list_namesakes(lua_State *L) {
    const Model *model = check_model_handle(L, 1);
    Faults *faults = bind_owner(L, sizeof *faults, free_faults);
    check_node_names(model, faults);
    return push_faults(L, faults);
}

static int mend(lua_State *L) {
    static const char *const extents[] = {"shapes", "types", "sizes", NULL};
    static const unsigned modes[] = {0, MEND_ELEMENT_TYPES, MEND_ELEMENT_TYPES | MEND_FIXED_SIZES | MEND_SHARPEN};
    unsigned mode = modes[luaL_checkoption(L, 2, "shapes", extents)];
    lua_pushinteger(L, (lua_Integer)mend_declarations(check_draft(L, 1), mode));
    return 1;
}

static void set_count(lua_State *L, const char *key, size_t count) {
    lua_pushinteger(L, (lua_Integer)count);
    lua_setfield(L, -2, key);
}

static int record(lua_State *L) {
    InferenceCounts counts;
    Error error;
    if (!infer_record(check_draft(L, 1), &counts, &error)) return bind_raise(L, &error);
    lua_createtable(L, 0, 4);
    set_count(L, "values", counts.values);
    set_count(L, "full", counts.full);
    set_count(L, "ranked", counts.ranked);
    set_count(L, "stale", counts.stale);
    return 1;
}

static int contradict(lua_State *L) {
    lua_pushboolean(L, types_contradict(check_type(L, 1), check_type(L, 2)));
    return 1;
}

int open_infer(lua_State *L) {
    static const luaL_Reg functions[] = {{"check", list_faults},
                                         {"stale", list_stale},
                                         {"mend", mend},
                                         {"record", record},
                                         {"contradict", contradict},
                                         {"namesakes", list_namesakes},
                                         {0}};
    luaL_newlib(L, functions);
    return 1;
}
