/* Aims at the leaves of decision trees that the other side lacks. A leaf is a box of features, and a split that moved
 * shows at that box's corners. */
#include <math.h>
#include <string.h>

#include "compare/aim/aim.h"
#include "infer/infer.h"
#include "ir/fingerprint.h"
#include "ops/call.h"
#include "ops/ml/forest.h"

enum { MAX_AIMED_LEAVES = 48, MAX_DEPTH = 256, MAX_VISITS = 1 << 23, MAX_MISSING = 8 };

/* What the way to a leaf asks of one feature. */
typedef struct {
    int64_t feature;
    double low, high;
    bool missing; /* a NaN comes this way too */
} Limit;

typedef struct {
    int64_t feature;
    double last; /* the highest value below a split */
} Cut;

typedef struct TreeWalk {
    Aims *aims;
    Side side;
    const Node *node;
    DType dtype;
    Limit box[MAX_DEPTH];
    size_t count, visits;
    size_t aimed[2]; /* leaves */
    bool has_cuts;
    void (*at_leaf)(struct TreeWalk *, uint64_t hash);
    Map leaves[2]; /* how many each side has of each */
    VEC(Cut) cuts;
} TreeWalk;

static uint64_t hash_real(uint64_t hash, double real) {
    uint64_t bits = 0;
    memcpy(&bits, &real, sizeof bits);
    return hash_combine(hash, bits);
}

static uint64_t leaf_hash(const TreeWalk *walk, const TreeNode *leaf) {
    uint64_t hash = 0;
    for (const Limit *limit = walk->box; limit < walk->box + walk->count; limit++)
        hash += hash_real(hash_real(hash_combine((uint64_t)limit->feature, limit->missing), limit->low), limit->high);
    for (const Vote *vote = leaf->votes; vote; vote = vote->next)
        hash += hash_real((uint64_t)vote->target, vote->weight);
    return hash | 1;
}

static void descend(TreeWalk *walk, const TreeNode *node, int depth);

static void descend_within(TreeWalk *walk, const TreeNode *node, bool passes, double low, double high, int depth) {
    size_t count = walk->count, at = 0;
    while (at < count && walk->box[at].feature != node->feature) at++;
    if (at == count) walk->box[walk->count++] = (Limit){node->feature, -INFINITY, INFINITY, true};
    Limit old = walk->box[at];
    bool missing_passes = node->missing_passes || node->test == TEST_UNEQUAL;
    walk->box[at] =
        (Limit){node->feature, MAX(old.low, low), MIN(old.high, high), old.missing && missing_passes == passes};
    if (walk->box[at].low <= walk->box[at].high) descend(walk, node->next[passes], depth + 1);
    walk->box[at] = old;
    walk->count = count;
}

static void descend(TreeWalk *walk, const TreeNode *node, int depth) {
    if (depth == MAX_DEPTH || walk->visits++ > MAX_VISITS) return;
    double threshold = node->threshold;
    if (node->test == TEST_LEAF) {
        walk->at_leaf(walk, leaf_hash(walk, node));
    } else if (node->test >= TEST_EQUAL) {
        bool on_hit = node->test != TEST_UNEQUAL;
        if (node->test != TEST_MEMBER) descend_within(walk, node, on_hit, threshold, threshold, depth);
        for (const double *member = node->members; member && !isnan(*member); member++)
            descend_within(walk, node, true, *member, *member, depth);
        descend_within(walk, node, !on_hit, -INFINITY, INFINITY, depth);
    } else {
        bool includes = node->test == TEST_AT_MOST || node->test == TEST_ABOVE, low_passes = node->test <= TEST_BELOW;
        double last = next_number(walk->dtype, includes ? next_number(walk->dtype, threshold, 1) : threshold, -1);
        if (!walk->has_cuts) vec_push(&walk->cuts, (Cut){node->feature, last});
        descend_within(walk, node, low_passes, -INFINITY, last, depth);
        descend_within(walk, node, !low_passes, next_number(walk->dtype, last, 1), INFINITY, depth);
    }
}

static void walk_forests(TreeWalk *walk, void (*at_leaf)(TreeWalk *, uint64_t)) {
    walk->at_leaf = at_leaf;
    for (int side = 0; side < 2; side++) {
        const Model *model = walk->aims->question->models[side];
        for (size_t i = 0; i < walk->aims->changes.of[side].count; i++) {
            const NodeChange *change = &walk->aims->changes.of[side].items[i];
            if (change->change < CHANGE_ALTERED || !node_has_forest(model, change->node)) continue;
            Error error;
            OpCall *call = call_for_node(model, change->node, &error);
            if (call) call->in[0].type = infer_type(model, node_input(change->node, 0));
            const Forest *forest = call && call_infer(call) ? call_forest(call) : NULL;
            walk->side = side;
            walk->node = change->node;
            walk->dtype = forest && call->in[0].type->dtype ? call->in[0].type->dtype : DT_FLOAT;
            walk->visits = 0;
            for (size_t tree = 0; forest && tree < forest->tree_count; tree++) descend(walk, forest->roots[tree], 0);
            call_free(call);
        }
    }
}

static void count_leaf(TreeWalk *walk, uint64_t hash) {
    ++*map_slot(&walk->leaves[walk->side], hash);
}

/* The values at one end of a limit that no split of either side tells apart. */
static Goal corner(const TreeWalk *walk, const Limit *limit, bool upper) {
    Goal goal = {GOAL_COLUMN, walk->node, 0, limit->low, limit->high, limit->feature};
    upper = isinf(limit->low) || (upper && !isinf(limit->high));
    for (size_t i = 0; i < walk->cuts.count; i++) {
        const Cut *cut = &walk->cuts.items[i];
        if (cut->feature != limit->feature || cut->last < goal.low || cut->last >= goal.high) continue;
        if (upper)
            goal.low = next_number(walk->dtype, cut->last, 1);
        else
            goal.high = cut->last;
    }
    return goal;
}

/* `missing` is the place in the box of a feature that is to be a NaN, if it is one. */
static void aim_at_corner(TreeWalk *walk, Need need, bool upper, size_t missing) {
    const Question *question = walk->aims->question;
    Goal goals[MAX_DEPTH];
    size_t count = 0;
    for (size_t i = 0; i < walk->count; i++) {
        Goal goal = corner(walk, &walk->box[i], upper);
        if (!value_may_lie_in(question, walk->side, walk->node->inputs[0], goal.low, goal.high)) return;
        if (i == missing) goal.low = goal.high = NAN;
        if (!isinf(goal.low) || !isinf(goal.high)) goals[count++] = goal;
    }
    Aim *aim = count ? aims_add(walk->aims, AIM_GOALS, need, walk->side, walk->node, "a leaf that differs in the trees")
                     : NULL;
    for (size_t i = 0; i < count; i++) vec_push(&aim->goals, goals[i]);
    if (aim) aim->rounds = 1;
}

static void aim_at_leaf(TreeWalk *walk, uint64_t hash) {
    const Map *others = &walk->leaves[!walk->side];
    if (map_get(others, hash) >= map_get(&walk->leaves[walk->side], hash)) return;
    if (walk->aimed[walk->side]++ >= MAX_AIMED_LEAVES) return;
    Need need = others->count ? NEED_REQUIRED : NEED_COVERAGE;
    aim_at_corner(walk, need, true, SIZE_MAX);
    aim_at_corner(walk, need, false, SIZE_MAX);
    bool takes_nan = dtype_is_float(walk->dtype) && !walk->aims->question->options->finite;
    for (size_t i = 0; takes_nan && i < MIN(walk->count, MAX_MISSING); i++)
        if (walk->box[i].missing) aim_at_corner(walk, NEED_COVERAGE, true, i);
}

void aim_at_trees(Aims *aims) {
    TreeWalk *walk = NEW_ARRAY(TreeWalk, 1);
    walk->aims = aims;
    walk_forests(walk, count_leaf);
    walk->has_cuts = true;
    if (walk->leaves[SIDE_BEFORE].count + walk->leaves[SIDE_AFTER].count) walk_forests(walk, aim_at_leaf);
    map_free(&walk->leaves[SIDE_BEFORE]);
    map_free(&walk->leaves[SIDE_AFTER]);
    vec_free(&walk->cuts);
    free(walk);
}
