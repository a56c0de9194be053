/* govsh.core.diff: the pairing of two models, and what differs under it. */
#include <string.h>

#include "base/interrupt.h"
#include "bind/bind.h"
#include "ir/hunks.h"

static const char COMPARISON[] = "govsh.Comparison";

/* Its user values are the two models' handles. */
typedef struct {
    Pairing pairing;
    ModelPair pair;
    Difference difference;
    Hunks hunks;
} Comparison;

/* Where every method has the models' handles on the stack. */
enum { ARGUMENTS = 3, BEFORE, AFTER };

static const Comparison *self(lua_State *L) {
    const Comparison *comparison = luaL_checkudata(L, 1, COMPARISON);
    lua_settop(L, ARGUMENTS);
    lua_getiuservalue(L, 1, 1);
    lua_getiuservalue(L, 1, 2);
    return comparison;
}

static int comparison_collect(lua_State *L) {
    Comparison *comparison = luaL_checkudata(L, 1, COMPARISON);
    pairing_free(&comparison->pairing);
    difference_free(&comparison->difference);
    hunks_free(&comparison->hunks);
    return 0;
}

static void push_frozen(lua_State *L, int index) {
    lua_getfield(L, index, "is_draft");
    bool is_draft = lua_toboolean(L, -1);
    lua_pop(L, 1);
    if (is_draft) luaL_argerror(L, index, "a draft cannot be compared; pass its snapshot()");
    lua_pushvalue(L, index);
}

static int diff_compare(lua_State *L) {
    const Model *before = check_model_handle(L, 1), *after = check_model_handle(L, 2);
    bool by_structure = before->lineage != after->lineage || lua_toboolean(L, 3);
    Comparison *comparison = lua_newuserdatauv(L, sizeof *comparison, 2);
    *comparison = (Comparison){.pair = {{before, after}, by_structure ? &comparison->pairing : NULL}};
    luaL_setmetatable(L, COMPARISON);
    for (int index = 1; index <= 2; index++) {
        push_frozen(L, index);
        lua_setiuservalue(L, -2, index);
    }
    Error error;
    if (by_structure && !pair_by_structure(before, after, &comparison->pairing, &error)) return bind_raise(L, &error);
    comparison->difference = difference_of(&comparison->pair);
    comparison->hunks = hunks_of(&comparison->pair, &comparison->difference);
    return keep_going(&error) ? 1 : bind_raise(L, &error);
}

/* ---- Partners ---- */

static int push_partner(lua_State *L, Side from) {
    const ModelPair *pair = &self(L)->pair;
    const Model *source = pair->models[from];
    const char *kind = handle_kind(L, 2);
    int target = from == SIDE_BEFORE ? AFTER : BEFORE;
    if (kind && !strcmp(kind, "node"))
        push_node(L, target, partner_node(pair, from, check_node(L, 2, source)->id));
    else if (kind && !strcmp(kind, "graph"))
        push_graph(L, target, partner_graph(pair, from, check_graph(L, 2, source)->id));
    else
        push_value(L, target, partner_value(pair, from, check_value(L, 2, source)->id));
    return 1;
}

static int comparison_later(lua_State *L) {
    return push_partner(L, SIDE_BEFORE);
}

static int comparison_earlier(lua_State *L) {
    return push_partner(L, SIDE_AFTER);
}

static void add_changed_attrs(lua_State *L, const ModelPair *pair, const Node *listed, const Node *const nodes[2]) {
    for (const Attr *attr = listed->attrs; attr < listed->attrs + listed->attr_count; attr++) {
        const char *name = name_or_empty(attr->name);
        const Attr *before = node_attr(nodes[SIDE_BEFORE], name), *after = node_attr(nodes[SIDE_AFTER], name);
        if (before && attrs_correspond(pair, before, after)) continue;
        lua_pushboolean(L, true);
        lua_setfield(L, -2, name);
    }
}

static int comparison_changed_attributes(lua_State *L) {
    const ModelPair *pair = &self(L)->pair;
    const Node *after = check_node(L, 2, pair->models[SIDE_AFTER]);
    const Node *before = model_node(pair->models[SIDE_BEFORE], partner_node(pair, SIDE_AFTER, after->id));
    luaL_argcheck(L, before, 2, "the node has no partner");
    lua_newtable(L);
    add_changed_attrs(L, pair, before, (const Node *[]){before, after});
    add_changed_attrs(L, pair, after, (const Node *[]){before, after});
    return 1;
}

/* ---- The summary ---- */

static void set_integer(lua_State *L, const char *field, size_t number) {
    lua_pushinteger(L, (lua_Integer)number);
    lua_setfield(L, -2, field);
}

static void set_boolean(lua_State *L, const char *field, bool truth) {
    lua_pushboolean(L, truth);
    lua_setfield(L, -2, field);
}

typedef void (*PushHandle)(lua_State *L, int model_index, uint32_t id);

static void set_handles(lua_State *L, const char *field, PushHandle push, int model, const Ids *ids, size_t limit) {
    lua_newtable(L);
    for (size_t i = 0; i < MIN(ids->count, limit); i++) {
        push(L, model, ids->items[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    set_integer(L, "count", ids->count);
    lua_setfield(L, -2, field);
}

static void count_operator(lua_State *L, const Node *node) {
    Name op = name_or_empty(node->op);
    if (name_size(node->domain))
        lua_pushfstring(L, "%s.%s", node->domain, op);
    else
        lua_pushstring(L, op);
    lua_pushvalue(L, -1);
    lua_rawget(L, -3);
    lua_Integer count = lua_tointeger(L, -1);
    lua_pop(L, 1);
    lua_pushinteger(L, count + 1);
    lua_rawset(L, -3);
}

/* A node that changed its operator counts as one that went and one that came. */
static void set_operators(lua_State *L, const char *field, const Comparison *comparison, Side side) {
    const ModelPair *pair = &comparison->pair;
    const Changes *changes = &comparison->difference.changes;
    const Ids *unpaired = side == SIDE_BEFORE ? &changes->removed : &changes->added;
    lua_newtable(L);
    for (size_t i = 0; i < unpaired->count; i++) count_operator(L, model_node(pair->models[side], unpaired->items[i]));
    for (size_t i = 0; i < changes->changed.count; i++) {
        NodeId later = changes->changed.items[i];
        const Node *nodes[] = {model_node(pair->models[SIDE_BEFORE], partner_node(pair, SIDE_AFTER, later)),
                               model_node(pair->models[SIDE_AFTER], later)};
        if (nodes[0]->op != nodes[1]->op || nodes[0]->domain != nodes[1]->domain) count_operator(L, nodes[side]);
    }
    lua_setfield(L, -2, field);
}

static void destroy_ids(void *ids) {
    vec_free((Ids *)ids);
}

/* A value that a node used to compute, or now computes, is a weight that came or went. */
static void set_weights(lua_State *L, const Comparison *comparison, size_t limit) {
    const Difference *found = &comparison->difference;
    const ModelPair *pair = &comparison->pair;
    size_t removed = found->weights_removed.count, added = found->weights_added.count;
    Ids *changed = bind_owner(L, sizeof *changed, destroy_ids);
    lua_insert(L, -2);
    for (size_t i = 0; i < found->changes.weights.count; i++) {
        ValueId id = found->changes.weights.items[i];
        const Value *before = model_value(pair->models[SIDE_BEFORE], partner_value(pair, SIDE_AFTER, id));
        const Value *after = model_value(pair->models[SIDE_AFTER], id);
        removed += !after->weight;
        added += !before->weight;
        if (before->weight && after->weight) vec_push(changed, id);
    }
    set_handles(L, "weights", push_value, AFTER, changed, limit);
    set_integer(L, "weights_removed", removed);
    set_integer(L, "weights_added", added);
}

static int comparison_summary(lua_State *L) {
    const Comparison *comparison = self(L);
    const Difference *found = &comparison->difference;
    size_t limit = (size_t)luaL_checkinteger(L, 2);
    lua_newtable(L);
    set_integer(L, "removed", found->changes.removed.count);
    set_integer(L, "added", found->changes.added.count);
    set_integer(L, "changed", found->changes.changed.count);
    set_integer(L, "hunks", comparison->hunks.hunks.count);
    set_integer(L, "groups", comparison->hunks.groups.count);
    set_operators(L, "operators_removed", comparison, SIDE_BEFORE);
    set_operators(L, "operators_added", comparison, SIDE_AFTER);
    set_weights(L, comparison, limit);
    set_handles(L, "graphs", push_graph, AFTER, &found->changes.graphs, SIZE_MAX);
    set_handles(L, "graphs_removed", push_graph, BEFORE, &found->graphs_removed, SIZE_MAX);
    set_handles(L, "renamed_values", push_value, AFTER, &found->changes.renamed, limit);
    set_handles(L, "renamed_nodes", push_node, AFTER, &found->renamed_nodes, limit);
    set_boolean(L, "by_structure", comparison->pair.pairing);
    set_boolean(L, "reordered", found->reordered);
    set_boolean(L, "other", found->changes.other);
    return 1;
}

/* ---- Hunks ---- */

static size_t check_position(lua_State *L, int index, size_t count) {
    lua_Integer position = luaL_checkinteger(L, index);
    luaL_argcheck(L, position >= 1 && (size_t)position <= count, index, "out of range");
    return (size_t)position - 1;
}

static int comparison_group(lua_State *L) {
    const Hunks *hunks = &self(L)->hunks;
    const HunkGroup *group = &hunks->groups.items[check_position(L, 2, hunks->groups.count)];
    lua_newtable(L);
    set_integer(L, "first", group->first_hunk);
    set_integer(L, "count", group->count);
    set_integer(L, "size", hunks->hunks.items[group->first_hunk - 1].size);
    set_boolean(L, "exact", group->exact);
    set_boolean(L, "only_weights", group->only_weights);
    return 1;
}

static int by_place(const void *left, const void *right) {
    const Node *a = *(const Node *const *)left, *b = *(const Node *const *)right;
    if (a->place != b->place) return a->place < b->place ? -1 : 1;
    return a->id < b->id ? -1 : 1;
}

static void set_marked(lua_State *L, const Comparison *comparison, const Hunk *hunk, Mark mark, const Node **nodes) {
    static const char *const FIELDS[] = {[MARK_REMOVED] = "removed", "added", "changed", "reweighted"};
    const Model *model = comparison->pair.models[mark == MARK_REMOVED ? SIDE_BEFORE : SIDE_AFTER];
    const HunkEntry *entries = comparison->hunks.entries.items;
    size_t count = 0, limit = (size_t)luaL_checkinteger(L, 3);
    for (uint32_t at = hunk->first_entry; at; at = entries[at - 1].next)
        if (entries[at - 1].mark == mark) nodes[count++] = model_node(model, entries[at - 1].node);
    qsort((void *)nodes, count, sizeof *nodes, by_place);
    lua_newtable(L);
    for (size_t i = 0; i < MIN(count, limit); i++) {
        push_node(L, mark == MARK_REMOVED ? BEFORE : AFTER, nodes[i]->id);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    set_integer(L, "count", count);
    lua_setfield(L, -2, FIELDS[mark]);
}

static int comparison_hunk(lua_State *L) {
    const Comparison *comparison = self(L);
    const Hunk *hunk = &comparison->hunks.hunks.items[check_position(L, 2, comparison->hunks.hunks.count)];
    const Node **nodes = (const Node **)bind_scratch(L, hunk->size, sizeof *nodes);
    lua_newtable(L);
    for (Mark mark = MARK_REMOVED; mark <= MARK_REWEIGHTED; mark++) set_marked(L, comparison, hunk, mark, nodes);
    if (hunk->next) set_integer(L, "next", hunk->next);
    return 1;
}

static int diff_weight_change(lua_State *L) {
    WeightChange change;
    Error error;
    if (!measure_weight_change(check_weight(L, 1), check_weight(L, 2), &change, &error)) return bind_raise(L, &error);
    lua_pushinteger(L, (lua_Integer)change.differing);
    lua_pushnumber(L, change.largest);
    lua_pushnumber(L, change.relative);
    return 3;
}

int open_diff(lua_State *L) {
    static const luaL_Reg methods[] = {{"later", comparison_later},
                                       {"earlier", comparison_earlier},
                                       {"changed_attributes", comparison_changed_attributes},
                                       {"summary", comparison_summary},
                                       {"group", comparison_group},
                                       {"hunk", comparison_hunk},
                                       {0}};
    static const luaL_Reg functions[] = {{"compare", diff_compare}, {"weight_change", diff_weight_change}, {0}};
    luaL_newmetatable(L, COMPARISON);
    lua_pushcfunction(L, comparison_collect);
    lua_setfield(L, -2, "__gc");
    luaL_newlib(L, methods);
    lua_setfield(L, -2, "__index");
    luaL_newlib(L, functions);
    return 1;
}
