/* govsh.core.eval: the interpreter. */
#include "eval/eval.h"
#include "base/parallel.h"
#include "bind/fields.h"
#include "eval/profile.h"
#include "ir/edit.h"
#include "ops/call.h"
#include "tensor/heap.h"
#include "tensor/simd.h"

enum { MODEL = 1, FEEDS, WANTED, OPTIONS };

/* All that one evaluation holds, in an owner. */
typedef struct {
    lua_State *L;
    const Model *model; /* a snapshot, since an observer could edit a draft */
    VEC(Feed) feeds;
    const ValueId *wanted;
    size_t wanted_count;
    Datum *results;
    EvalOptions options;
    int observer; /* its index on the stack */
    Map watched;  /* the nodes that it is told of, if it is not told of all */
    bool watches_all;
    bool raised; /* and what it raised is at the top of the stack */
    Profile profile;
} Request;

static void free_request(void *owned) {
    Request *request = owned;
    for (size_t i = 0; i < request->feeds.count; i++) datum_release(request->feeds.items[i].datum);
    for (size_t i = 0; request->results && i < request->wanted_count; i++) datum_release(request->results[i]);
    vec_free(&request->feeds);
    free(request->results);
    map_free(&request->watched);
    profile_free(&request->profile);
    model_release(request->model);
    *request = (Request){0};
}

static ValueId fed_value(lua_State *L, int key, const Model *model) {
    if (lua_type(L, key) != LUA_TSTRING) return check_value(L, key, model)->id;
    ValueId value = model_find_value(model, check_name(L, key));
    if (!value) luaL_error(L, "the model has no value \"%s\" to feed", lua_tostring(L, key));
    return value;
}

static void read_feeds(lua_State *L, Request *request) {
    luaL_checktype(L, FEEDS, LUA_TTABLE);
    int key = lua_gettop(L) + 1;
    for (lua_pushnil(L); lua_next(L, FEEDS); lua_settop(L, key)) {
        ValueId value = fed_value(L, key, request->model);
        Feed feed = {value, datum_retain(check_datum(L, key + 1))};
        vec_push(&request->feeds, feed);
    }
}

static int compare_feeds(const void *a, const void *b) {
    ValueId first = ((const Feed *)a)->value, second = ((const Feed *)b)->value;
    return (first > second) - (first < second);
}

static Request *read_request(lua_State *L) {
    const Model *model = check_model_handle(L, MODEL);
    options_at(L, OPTIONS);
    Request *request = bind_owner(L, sizeof *request, free_request);
    request->L = L;
    request->model = model_fork(model);
    read_feeds(L, request);
    /* So that no message depends on Lua's hashing. */
    if (request->feeds.count) qsort(request->feeds.items, request->feeds.count, sizeof(Feed), compare_feeds);
    request->wanted = check_values(L, WANTED, model, &request->wanted_count);
    request->results = NEW_ARRAY(Datum, request->wanted_count + 1);
    request->options = (EvalOptions){.seed = (uint64_t)field_integer(L, OPTIONS, "seed", 0),
                                     .widened = field_boolean(L, OPTIONS, "widened"),
                                     .generic = field_boolean(L, OPTIONS, "generic"),
                                     .memory = (size_t)field_integer(L, OPTIONS, "memory", 0),
                                     .max_iterations = (uint64_t)field_integer(L, OPTIONS, "max_iterations", 0),
                                     .partial = field_boolean(L, OPTIONS, "partial"),
                                     .discard = field_boolean(L, OPTIONS, "discard"),
                                     .reuse = field_boolean(L, OPTIONS, "reuse")};
    return request;
}

/* A list with `false` for what is absent. In Lua a widened tensor is simply a double. */
static void push_datums(lua_State *L, const Datum *datums, size_t count) {
    lua_createtable(L, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        Datum plain = datum_unmarked(datums[i]);
        if (plain.kind)
            push_datum(L, plain);
        else
            lua_pushboolean(L, false);
        datum_release(plain);
        list_append(L);
    }
}

/* ---- Observing ---- */

/* Takes the model, the observer and the step. */
static int call_observer(lua_State *L) {
    const EvalStep *step = lua_touserdata(L, 3);
    lua_settop(L, 2);
    lua_createtable(L, 0, 5);
    push_node(L, MODEL, step->node->id);
    lua_setfield(L, -2, "node");
    push_datums(L, step->inputs, step->node->input_count);
    lua_setfield(L, -2, "inputs");
    push_datums(L, step->outputs, step->node->output_count);
    lua_setfield(L, -2, "outputs");
    field_set_integer(L, "depth", step->depth);
    field_set_text(L, "undefined", step->undefined);
    lua_call(L, 1, 0);
    return 0;
}

static bool observe(void *context, const EvalStep *step, Error *error) {
    Request *request = context;
    if (!request->watches_all && !map_has(&request->watched, step->node->id)) return true;
    lua_State *L = request->L;
    lua_pushcfunction(L, call_observer);
    lua_pushvalue(L, MODEL);
    lua_pushvalue(L, request->observer);
    lua_pushlightuserdata(L, (void *)step);
    request->raised = lua_pcall(L, 3, 0, 0) != LUA_OK;
    /* What the observer was shown counts against the limit until it is collected. */
    if (heap_in_use() > eval_memory() / 2) lua_gc(L, LUA_GCCOLLECT);
    return !request->raised || fail(error, "the observer failed");
}

static void read_observer(lua_State *L, Request *request) {
    request->observer = optional_field(L, OPTIONS, "observe");
    if (!request->observer) return;
    request->options.observe = observe;
    request->options.context = request;
    int watch = optional_field(L, OPTIONS, "watch");
    size_t count = 0;
    const NodeId *nodes = watch ? check_nodes(L, watch, request->model, &count) : NULL;
    for (size_t i = 0; i < count; i++) map_add(&request->watched, nodes[i]);
    request->watches_all = !watch;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
}

/* ---- Running ---- */

static void push_failure(lua_State *L, const Error *error, NodeId node) {
    lua_newtable(L);
    field_set_text(L, "message", error->message);
    field_set_text(L, "kind",
                   error->kind == ERROR_UNSUPPORTED ? "unsupported"
                   : error->kind == ERROR_LIMIT     ? "limit"
                                                    : "invalid");
    push_node(L, MODEL, node);
    lua_setfield(L, -2, "node");
}

static int eval_run(lua_State *L) {
    Request *request = read_request(L);
    read_observer(L, request);
    Error error;
    NodeId failed;
    bool ok = eval_values(request->model, request->feeds.items, request->feeds.count, request->wanted,
                          request->wanted_count, &request->options, request->results, &failed, &error);
    if (!ok) {
        bool raised = request->raised;
        free_request(request);
        return raised ? lua_error(L) : bind_raise(L, &error);
    }
    push_datums(L, request->results, request->wanted_count);
    free_request(request);
    if (error.kind) push_failure(L, &error, failed);
    return error.kind ? 2 : 1;
}

static void push_profile_row(lua_State *L, const ProfileRow *row) {
    lua_createtable(L, 0, 6);
    push_node(L, MODEL, row->node);
    lua_setfield(L, -2, "node");
    field_set_integer(L, "runs", (int64_t)row->runs);
    field_set_number(L, "seconds", row->seconds);
    field_set_number(L, "arithmetic", row->arithmetic);
    field_set_integer(L, "bytes", (int64_t)row->bytes);
}

static int eval_profile(lua_State *L) {
    Request *request = read_request(L);
    Error error;
    profile_attach(&request->profile, &request->options);
    if (!eval_values(request->model, request->feeds.items, request->feeds.count, request->wanted, request->wanted_count,
                     &request->options, request->results, NULL, &error))
        return bind_raise(L, &error);
    lua_createtable(L, (int)request->profile.rows.count, 0);
    for (size_t i = 0; i < request->profile.rows.count; i++) {
        push_profile_row(L, &request->profile.rows.items[i]);
        list_append(L);
    }
    lua_pushinteger(L, (lua_Integer)request->profile.peak_bytes);
    free_request(request);
    return 2;
}

static int eval_check(lua_State *L) {
    lua_settop(L, FEEDS);
    lua_newtable(L);
    Request *request = read_request(L);
    Error error;
    if (!eval_check_feeds(request->model, request->feeds.items, request->feeds.count, false, &error))
        return bind_raise(L, &error);
    free_request(request);
    return 0;
}

static int eval_needs(lua_State *L) {
    Request *request = read_request(L);
    Error error;
    Ids inputs = {0};
    if (!eval_missing_inputs(request->model, request->feeds.items, request->feeds.count, request->wanted,
                             request->wanted_count, &inputs, &error))
        return bind_raise(L, &error);
    free_request(request);
    return push_and_free(L, MODEL, &value_class, inputs);
}

/* ---- Settings ---- */

static const char *const kernel_names[] = {[SIMD_GENERIC] = "generic", [SIMD_PORTABLE] = "portable",
                                           [SIMD_AVX2] = "avx2",       [SIMD_AVX2_VNNI] = "avx2_vnni",
                                           [SIMD_AVX512] = "avx512",   [SIMD_AVX512_VNNI] = "avx512_vnni",
                                           [SIMD_LEVELS] = NULL};

static int eval_kernels(lua_State *L) {
    lua_newtable(L);
    for (SimdLevel level = 0; level < SIMD_LEVELS; level++) {
        if (!simd_has(level)) continue;
        lua_pushstring(L, kernel_names[level]);
        list_append(L);
    }
    return 1;
}

static int eval_use_kernels(lua_State *L) {
    SimdLevel level = (SimdLevel)luaL_checkoption(L, 1, NULL, kernel_names);
    luaL_argcheck(L, simd_has(level), 1, "this processor lacks those instructions");
    simd_set_level(level);
    return 0;
}

static int eval_use_threads(lua_State *L) {
    lua_Integer count = luaL_checkinteger(L, 1);
    parallel_set_threads((int)MIN(count, MAX_THREADS));
    return 0;
}

static int eval_use_memory(lua_State *L) {
    eval_set_memory((size_t)luaL_checkinteger(L, 1));
    return 0;
}

static int eval_use_cache(lua_State *L) {
    eval_set_reuse_budget((size_t)luaL_checkinteger(L, 1));
    return 0;
}

static int eval_cached_bytes(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)eval_reuse_bytes());
    return 1;
}

static int eval_rest(lua_State *L) {
    (void)L;
    heap_rest();
    return 0;
}

int open_eval(lua_State *L) {
    static const luaL_Reg functions[] = {{"values", eval_run},
                                         {"profile", eval_profile},
                                         {"check_feeds", eval_check},
                                         {"needs", eval_needs},
                                         {"kernels", eval_kernels},
                                         {"set_kernels", eval_use_kernels},
                                         {"set_threads", eval_use_threads},
                                         {"set_memory", eval_use_memory},
                                         {"set_cache", eval_use_cache},
                                         {"rest", eval_rest},
                                         {"cached_bytes", eval_cached_bytes},
                                         {0}};
    luaL_newlib(L, functions);
    return 1;
}
