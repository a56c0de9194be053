#include "rewrite/cleanup.h"
#include "bind/bind.h"

static int push_hits(lua_State *L, bool ok, const size_t *hits, const Error *error) {
    if (!ok) return bind_raise(L, error);
    lua_pushinteger(L, (lua_Integer)*hits);
    return 1;
}

static int cleanup_fold(lua_State *L) {
    Error error = {0};
    size_t hits = 0;
    return push_hits(L, fold_constants(check_draft(L, 1), (size_t)luaL_checkinteger(L, 2), &hits, &error), &hits,
                     &error);
}

static int run_pass(lua_State *L, bool (*pass)(Model *, size_t *, Error *)) {
    Error error = {0};
    size_t hits = 0;
    return push_hits(L, pass(check_draft(L, 1), &hits, &error), &hits, &error);
}

static int cleanup_dead(lua_State *L) {
    return run_pass(L, remove_dead_code);
}

static int cleanup_stale_info(lua_State *L) {
    return run_pass(L, remove_stale_info);
}

static int cleanup_merge(lua_State *L) {
    return run_pass(L, merge_equals);
}

static NodeId *all_calls(lua_State *L, const Model *model, size_t *count) {
    NodeId *calls = bind_scratch(L, model->node_count + 1, sizeof *calls);
    EACH_NODE (id, model) {
        const Node *node = model_node(model, id);
        if (node_callee(model, node) && graph_root(model, node->graph)->id == model->main) calls[(*count)++] = id;
    }
    return calls;
}

static int cleanup_inline(lua_State *L) {
    Model *draft = check_draft(L, 1);
    Error error = {0};
    size_t hits = 0, count = 0;
    const NodeId *calls = lua_isnoneornil(L, 2) ? all_calls(L, draft, &count) : check_nodes(L, 2, draft, &count);
    return push_hits(L, inline_calls(draft, calls, count, &hits, &error), &hits, &error);
}

static int cleanup_inline_branch(lua_State *L) {
    Model *draft = check_draft(L, 1);
    const Node *node = check_node(L, 2, draft);
    const Graph *branch = check_graph(L, 3, draft);
    luaL_argcheck(L, branch->owner == node->id && !branch->inputs.count, 3, "not a branch of that node");
    inline_branch(draft, node->id, branch->id);
    return 0;
}

int open_cleanup(lua_State *L) {
    static const luaL_Reg functions[] = {{"fold", cleanup_fold},
                                         {"remove_dead", cleanup_dead},
                                         {"remove_stale_info", cleanup_stale_info},
                                         {"merge", cleanup_merge},
                                         {"inline", cleanup_inline},
                                         {"inline_branch", cleanup_inline_branch},
                                         {0}};
    luaL_newlib(L, functions);
    return 1;
}
