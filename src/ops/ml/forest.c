#include "ops/ml/forest.h"

#include <inttypes.h>
#include <string.h>

static const void *column(OpCall *call, const char *names, size_t count, DType dtype) {
    const Tensor *list = list_sized(call, names, (int64_t)count, false);
    if (list) list = op_keep(call, tensor_cast(list, dtype, call->error));
    return list ? list->data : NULL;
}

static bool check_position(OpCall *call, const char *name, int64_t position, size_t count) {
    return (position >= 0 && (size_t)position < count) ||
           op_fail(call, "attribute %s holds %" PRId64 ", but must hold numbers below %zu", name, position, count);
}

/* The first `count` nodes, but for their tests and branches. */
static TreeNode *read_nodes(OpCall *call, const char *threshold_names, size_t count, const Forest *forest) {
    const int64_t *features = column(call, "nodes_featureids", count, DT_INT64);
    const double *thresholds = column(call, threshold_names, count, DT_DOUBLE);
    const Tensor *missing = list_sized(call, "nodes_missing_value_tracks_true", (int64_t)count, true);
    TreeNode *nodes = features && thresholds && missing ? op_scratch(call, forest->node_count, sizeof *nodes) : NULL;
    for (size_t i = 0; nodes && i < count; i++)
        nodes[i] = (TreeNode){.missing_passes = missing->count && tensor_int(missing, i),
                              .feature = features[i],
                              .threshold = thresholds[i]};
    return nodes;
}

static bool note_feature(OpCall *call, const TreeNode *node, Forest *forest) {
    if (!check_position(call, "nodes_featureids", node->feature, INT32_MAX)) return false;
    forest->features = MAX(forest->features, node->feature + 1);
    return true;
}

static Vote *read_votes(OpCall *call, const char *target_name, const char *weight_names, int64_t targets,
                        Forest *forest) {
    const Tensor *ids = list_of(call, target_name, DT_INT64);
    const double *weights = ids ? column(call, weight_names, ids->count, DT_DOUBLE) : NULL;
    Vote *votes = weights ? op_scratch(call, ids->count, sizeof *votes) : NULL;
    for (size_t i = 0; votes && i < ids->count; i++) {
        votes[i] = (Vote){tensor_int(ids, i), weights[i]};
        if (!check_position(call, target_name, votes[i].target, (size_t)targets)) return NULL;
    }
    forest->votes = votes;
    forest->vote_count = votes ? ids->count : 0;
    return votes;
}

/* ---- By id ---- */

typedef struct {
    TreeNode *nodes;
    const int64_t *trees, *ids;
    Index index;
} Directory;

static uint64_t node_key(int64_t tree, int64_t id) {
    return hash_mix((uint64_t)tree) ^ (uint64_t)id;
}

static TreeNode *find_node(OpCall *call, const Directory *directory, int64_t tree, int64_t id) {
    int64_t at = index_find(directory->index, node_key(tree, id));
    if (at >= 0 && directory->trees[at] == tree) return &directory->nodes[at];
    op_fail(call, "refers to node %" PRId64 " of tree %" PRId64 ", which it does not list", id, tree);
    return NULL;
}

static bool read_directory(OpCall *call, Forest *forest, Directory *directory) {
    const Tensor *trees = list_needed(call, "nodes_treeids");
    if (!trees) return false;
    size_t count = forest->node_count = trees->count;
    *directory = (Directory){read_nodes(call, "nodes_values nodes_values_as_tensor", count, forest), trees->data,
                             column(call, "nodes_nodeids", count, DT_INT64)};
    Tensor *keys = directory->nodes && directory->ids ? op_temporary(call, DT_INT64, 1, trees->dims) : NULL;
    for (size_t i = 0; keys && i < count; i++)
        ((uint64_t *)keys->data)[i] = node_key(directory->trees[i], directory->ids[i]);
    directory->index = index_of_list(call, keys);
    return directory->index.entries;
}

static bool test_named(OpCall *call, const char *name, Test *test) {
    static const char *const names[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                                        "BRANCH_EQ",  "BRANCH_NEQ", NULL,         "LEAF"};
    for (*test = 0; *test <= TEST_LEAF; ++*test)
        if (names[*test] && !strcmp(name, names[*test])) return true;
    return op_fail(call, "attribute nodes_modes holds \"%s\", but must hold LEAF or a test such as BRANCH_LEQ", name);
}

/* The first node that is listed for a tree is its root. */
static bool link_by_id(OpCall *call, const Directory *directory, Forest *forest) {
    size_t count = forest->node_count;
    const Name *tests = column(call, "nodes_modes", count, DT_STRING);
    const int64_t *next[] = {column(call, "nodes_falsenodeids", count, DT_INT64),
                             column(call, "nodes_truenodeids", count, DT_INT64)};
    forest->roots = op_scratch(call, count, sizeof(TreeNode *));
    if (!tests || !next[0] || !next[1] || !forest->roots) return false;
    for (size_t i = 0; i < count; i++) {
        TreeNode *node = &directory->nodes[i];
        if (i == 0 || directory->trees[i] != directory->trees[i - 1]) forest->roots[forest->tree_count++] = node;
        if (!test_named(call, name_or_empty(tests[i]), &node->test)) return false;
        for (int side = 0; node->test != TEST_LEAF && side < 2; side++) {
            node->next[side] = find_node(call, directory, directory->trees[i], next[side][i]);
            if (!node->next[side] || !note_feature(call, node, forest)) return false;
        }
    }
    return true;
}

bool forest_read_ids(OpCall *call, const char *prefix, int64_t targets, Forest *forest) {
    Directory directory;
    if (!read_directory(call, forest, &directory) || !link_by_id(call, &directory, forest)) return false;
    Vote *votes = read_votes(call, phrase("%s_ids", prefix).text,
                             phrase("%s_weights %s_weights_as_tensor", prefix, prefix).text, targets, forest);
    if (!votes) return false;
    const int64_t *trees = column(call, phrase("%s_treeids", prefix).text, forest->vote_count, DT_INT64);
    const int64_t *ids = column(call, phrase("%s_nodeids", prefix).text, forest->vote_count, DT_INT64);
    for (size_t i = 0; trees && ids && i < forest->vote_count; i++) {
        TreeNode *leaf = find_node(call, &directory, trees[i], ids[i]);
        if (!leaf) return false;
        votes[i].next = leaf->votes;
        leaf->votes = &votes[i];
    }
    return trees && ids;
}

/* ---- By position. The leaves follow the inner nodes. ---- */

static bool link_side(OpCall *call, int side, TreeNode *nodes, size_t inner, const Forest *forest) {
    const char *name = side ? "nodes_truenodeids" : "nodes_falsenodeids";
    const int64_t *next = column(call, name, inner, DT_INT64);
    const int64_t *is_leaf = column(call, side ? "nodes_trueleafs" : "nodes_falseleafs", inner, DT_INT64);
    for (size_t i = 0; next && is_leaf && i < inner; i++) {
        if (!check_position(call, name, next[i], is_leaf[i] ? forest->vote_count : inner)) return false;
        nodes[i].next[side] = nodes + (is_leaf[i] ? inner : 0) + next[i];
    }
    return next && is_leaf;
}

/* The sets of members follow each other, with a NaN after each but perhaps the last. */
static bool read_tests(OpCall *call, const Tensor *tests, TreeNode *nodes, Forest *forest) {
    const Tensor *given = list_of(call, "membership_values", DT_DOUBLE);
    double *members = given ? op_scratch(call, given->count + 1, sizeof *members) : NULL;
    if (!members) return false;
    dtype_load_reals(given->dtype, given->data, members, given->count);
    members[given->count] = NAN;
    for (size_t i = 0, at = 0; i < tests->count; i++) {
        if (!check_position(call, "nodes_modes", tensor_int(tests, i), TEST_LEAF) ||
            !note_feature(call, &nodes[i], forest))
            return false;
        nodes[i].test = (Test)tensor_int(tests, i);
        if (nodes[i].test != TEST_MEMBER) continue;
        if (at > given->count) return op_fail(call, "attribute membership_values has too few sets for nodes_modes");
        nodes[i].members = members + at;
        while (!isnan(members[at++])) continue;
    }
    return true;
}

bool forest_read_positions(OpCall *call, int64_t targets, Forest *forest) {
    const Tensor *tests = list_needed(call, "nodes_modes");
    if (!tests || !read_votes(call, "leaf_targetids", "leaf_weights", targets, forest)) return false;
    size_t inner = tests->count;
    forest->node_count = inner + forest->vote_count;
    TreeNode *nodes = read_nodes(call, "nodes_splits", inner, forest);
    const Attr *roots = op_attr(call, "tree_roots");
    forest->roots = op_scratch(call, roots->count, sizeof(TreeNode *));
    if (!nodes || !forest->roots) return false;
    for (size_t i = 0; i < forest->vote_count; i++)
        nodes[inner + i] = (TreeNode){TEST_LEAF, .votes = &forest->votes[i]};
    for (; forest->tree_count < roots->count; forest->tree_count++) {
        if (!check_position(call, "tree_roots", roots->ints[forest->tree_count], inner)) return false;
        forest->roots[forest->tree_count] = &nodes[roots->ints[forest->tree_count]];
    }
    return read_tests(call, tests, nodes, forest) && link_side(call, 0, nodes, inner, forest) &&
           link_side(call, 1, nodes, inner, forest);
}

/* ---- Descending ---- */

static bool is_member(const double *members, double x) {
    while (!isnan(*members) && *members != x) members++;
    return *members == x;
}

static bool passes(const TreeNode *node, double x) {
    if (isnan(x) && node->missing_passes) return true;
    switch (node->test) {
    case TEST_AT_MOST: return x <= node->threshold;
    case TEST_BELOW: return x < node->threshold;
    case TEST_AT_LEAST: return x >= node->threshold;
    case TEST_ABOVE: return x > node->threshold;
    case TEST_EQUAL: return x == node->threshold;
    case TEST_UNEQUAL: return x != node->threshold;
    default: return is_member(node->members, x);
    }
}

const TreeNode *forest_descend(const Forest *forest, size_t tree, const double *features) {
    const TreeNode *node = forest->roots[tree];
    for (size_t depth = 0; node->test != TEST_LEAF; depth++) {
        if (depth == forest->node_count) return NULL;
        node = node->next[passes(node, features[node->feature])];
    }
    return node;
}
