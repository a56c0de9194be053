#include "bind/comparison.h"

#include "infer/infer.h"

typedef struct {
    Comparison comparison;
    VEC(Leaf) inputs;
    VEC(Pair) outputs;
    NamedSizes sizes;
    Map empty_sizes;
} Request;

static void free_request(void *owned) {
    Request *request = owned;
    for (size_t i = 0; i < request->inputs.count; i++) datum_release(request->inputs.items[i].fixed);
    vec_free(&request->inputs);
    vec_free(&request->outputs);
    vec_free(&request->sizes);
    map_free(&request->empty_sizes);
}

static double number_field(lua_State *L, int index, const char *key) {
    int field = optional_field(L, index, key);
    return field ? luaL_checknumber(L, field) : 0;
}

static lua_Integer integer_field(lua_State *L, int index, const char *key) {
    int field = optional_field(L, index, key);
    return field ? luaL_checkinteger(L, field) : 0;
}

static bool flag_field(lua_State *L, int index, const char *key) {
    int field = optional_field(L, index, key);
    return field && lua_toboolean(L, field);
}

static Pair read_pair(lua_State *L, int index, const Comparison *comparison) {
    Pair pair = {0};
    for (int side = 0; side < 2; side++) {
        int field = comparison->models[side] ? optional_field(L, index, side == SIDE_BEFORE ? "before" : "after") : 0;
        if (field) pair.of[side] = check_value(L, field, comparison->models[side])->id;
    }
    if (!pair.of[SIDE_BEFORE] && !pair.of[SIDE_AFTER]) luaL_error(L, "a port needs a value on at least one side");
    return pair;
}

static void read_input(lua_State *L, int index, Request *request) {
    Pair pair = read_pair(L, index, &request->comparison);
    Side side = pair.of[SIDE_BEFORE] ? SIDE_BEFORE : SIDE_AFTER;
    int type = optional_field(L, index, "type"), data = optional_field(L, index, "data");
    Leaf leaf = {{pair.of[SIDE_BEFORE], pair.of[SIDE_AFTER]}, .ranged = optional_field(L, index, "low") != 0};
    leaf.type = type ? check_type(L, type) : infer_type(request->comparison.models[side], pair.of[side]);
    leaf.low = number_field(L, index, "low"), leaf.high = number_field(L, index, "high");
    if (data) leaf.fixed = datum_retain(check_datum(L, data));
    vec_push(&request->inputs, leaf);
}

static void read_output(lua_State *L, int index, Request *request) {
    Pair pair = read_pair(L, index, &request->comparison);
    vec_push(&request->outputs, pair);
}

static void read_each(lua_State *L, int list, Request *request, void (*read)(lua_State *, int, Request *)) {
    int top = lua_gettop(L);
    for (lua_Integer i = 1; list && lua_geti(L, list, i) != LUA_TNIL; i++, lua_settop(L, top))
        read(L, top + 1, request);
}

static void read_sizes(lua_State *L, int index, NamedSizes *sizes) {
    size_t count = 0;
    const Name *names = index ? sorted_keys(L, index, &count) : NULL;
    for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
        push_name(L, names[i]);
        lua_gettable(L, index);
        NamedSize size = {names[i], luaL_checkinteger(L, -1)};
        vec_push(sizes, size);
    }
}

const Comparison *check_comparison(lua_State *L, int index, const Model *before, const Model *after) {
    luaL_checktype(L, index, LUA_TTABLE);
    Request *request = bind_owner(L, sizeof *request, free_request);
    int top = lua_gettop(L);
    Comparison *comparison = &request->comparison;
    comparison->models[SIDE_BEFORE] = before, comparison->models[SIDE_AFTER] = after;
    read_each(L, optional_field(L, index, "inputs"), request, read_input);
    read_each(L, optional_field(L, index, "outputs"), request, read_output);
    read_sizes(L, optional_field(L, index, "sizes"), &request->sizes);
    comparison->inputs = request->inputs.items, comparison->input_count = request->inputs.count;
    comparison->outputs = request->outputs.items, comparison->output_count = request->outputs.count;
    comparison->options = (CheckOptions){
        .seed = (uint64_t)integer_field(L, index, "seed"),
        .tolerance = {number_field(L, index, "rtol"), number_field(L, index, "atol"),
                      flag_field(L, index, "approximate"), flag_field(L, index, "converted"),
                      flag_field(L, index, "symmetric")},
        .finite = flag_field(L, index, "finite"),
        .symmetric = flag_field(L, index, "symmetric"),
        .presumed = flag_field(L, index, "presumed"),
        .sizes = request->sizes.items,
        .size_count = request->sizes.count,
        .trials = (size_t)integer_field(L, index, "trials"),
        .only = (size_t)integer_field(L, index, "trial"),
        .empty_sizes = &request->empty_sizes,
    };
    lua_settop(L, top);
    return comparison;
}

void push_named_sizes(lua_State *L, const NamedSizes *sizes) {
    lua_createtable(L, 0, (int)sizes->count);
    for (size_t i = 0; i < sizes->count; i++) {
        push_name(L, sizes->items[i].name);
        lua_pushinteger(L, sizes->items[i].size);
        lua_settable(L, -3);
    }
}
