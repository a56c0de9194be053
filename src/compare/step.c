#include "compare/step.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "compare/examine.h"
#include "ir/changes.h"

/* Past these, running the whole model is the cheaper way to an answer. */
enum {
    MAX_OPEN = 64,
    MAX_DEPTH = 8,
    MAX_WITHDRAWN = 256,
    WALK_PER_CLAIM = 400,
    WALK_ALLOWANCE = 1000000,
    BURDEN_WALK = 20000
};
#define BURDEN_COST 3e10

/* That a node of the second version gives what it did; or else that one pair of values agrees. */
typedef struct {
    NodeId node;
    Pair pair;
    size_t root;      /* the claim from which the burden came here */
    size_t inherited; /* of a root: 1 + the root of a burden that came to it before it was tried */
    int depth;
    Obligation *failure; /* owned; of a claim that no burden came to */
    bool lifted;         /* out of a subgraph, whose failing part must therefore run */
    bool tried;
} Claim;

typedef struct {
    const Model *before, *after;
    Examiner examiner;
    VEC(Claim) claims;
    Ids burdens;   /* the places of those that a burden added, while they wait */
    Map waiting;   /* from the nodes of claims that are still to be tried to 1 + their places */
    Map withdrawn; /* values */
    Map rewirings; /* from pairs of values to 1 + whether they agree */
    Map functions; /* those whose callers have been listed */
    Obligations result;
    size_t burden_walk; /* what the claims that a burden was moved to have taken */
    double burden_cost;
    bool differs; /* some claim that differs could not be settled */
} Step;

static bool is_defined(const Value *value) {
    return value && (value->producer || value->weight || value->is_input);
}

/* A value that was moved out of a subgraph may never have been computed there. */
static bool is_common(const Step *step, ValueId value) {
    const Value *before = model_value(step->before, value), *after = model_value(step->after, value);
    return is_defined(before) && is_defined(after) && before->graph == after->graph;
}

static ValueId same_id(void *context, Side side, ValueId value) {
    (void)side;
    const Step *step = context;
    return is_common(step, value) && !map_has(&step->withdrawn, value) ? value : 0;
}

/* ---- Listing the claims ---- */

static void claim_callers(Step *step, const Graph *function, Claim claim);

static void claim_node(Step *step, NodeId node, Claim claim) {
    if (!model_node(step->after, node)) return;
    const Graph *root = graph_root(step->after, model_node(step->after, node)->graph);
    claim.node = node, claim.pair = (Pair){0}, claim.failure = NULL;
    claim.inherited = 0;
    claim.tried = false;
    if (!claim.depth) claim.root = step->claims.count;
    if (root->role == GRAPH_FUNCTION) {
        claim_callers(step, root, claim);
        return;
    }
    uint64_t *place = map_slot(&step->waiting, (uint64_t)claim.lifted << 32 | node);
    if (!*place) {
        if (claim.depth) vec_push(&step->burdens, (uint32_t)step->claims.count);
        vec_push(&step->claims, claim);
        *place = step->claims.count;
    } else if (claim.depth > step->claims.items[*place - 1].depth) {
        /* A node that has changed itself still answers for that. */
        const Claim *waiting = &step->claims.items[*place - 1];
        if (waiting->root == *place - 1) {
            claim.inherited = 1 + claim.root;
            claim.root = waiting->root;
        }
        step->claims.items[*place - 1] = claim;
    }
}

/* A function's values have types only within a call, so its calls are checked in its place. */
static void claim_callers(Step *step, const Graph *function, Claim claim) {
    if (!map_add(&step->functions, function->id)) return;
    claim.lifted = true;
    Ids calls = function_calls(step->after, function);
    EACH_IN (call, calls) claim_node(step, *call, claim);
    vec_free(&calls);
}

static void claim_owner(Step *step, GraphId id, Claim claim) {
    const Graph *graph = model_graph(step->after, id);
    claim.lifted = true;
    if (graph && graph->role == GRAPH_FUNCTION) claim_callers(step, graph, claim);
    if (graph && graph->role == GRAPH_SUB) claim_node(step, graph->owner, claim);
}

static void claim_pair(Step *step, ValueId before, ValueId after) {
    GraphId graph = model_value(step->after, after)->graph;
    Claim claim = {.pair = {{before, after}}, .root = step->claims.count};
    if (graph_root(step->after, graph)->role == GRAPH_FUNCTION)
        claim_owner(step, graph_root(step->after, graph)->id, (Claim){0});
    else
        vec_push(&step->claims, claim);
}

static bool same_ports(const Port *a, size_t a_count, const Port *b, size_t b_count) {
    for (size_t i = 0; i < a_count && a_count == b_count; i++)
        if (a[i].value != b[i].value) return false;
    return a_count == b_count;
}

static bool opset_changed(const Graph *before, const Graph *after) {
    EACH_IN (old, before->opsets)
        EACH_IN (now, after->opsets)
            if (old->domain == now->domain && old->version != now->version) return true;
    return false;
}

static void claim_new_meanings(Step *step) {
    EACH_NODE (id, step->after) {
        const Node *before = model_node(step->before, id), *after = model_node(step->after, id);
        if (before && !nodes_share_version(step->before, before, step->after, after)) claim_node(step, id, (Claim){0});
    }
}

static void claim_graph(Step *step, GraphId id) {
    const Graph *before = model_graph(step->before, id), *after = model_graph(step->after, id);
    if (!after) return;
    if (after->role == GRAPH_MAIN && opset_changed(before, after)) claim_new_meanings(step);
    bool kept = before && after->role == GRAPH_SUB &&
                same_ports(before->inputs.items, before->inputs.count, after->inputs.items, after->inputs.count) &&
                same_ports(before->outputs.items, before->outputs.count, after->outputs.items, after->outputs.count);
    if (!kept) claim_owner(step, id, (Claim){0});
}

static void list_claims(Step *step) {
    Changes changes = model_changes(step->before, step->after);
    for (size_t i = 0; i < changes.weights.count; i++) {
        const Value *value = model_value(step->after, changes.weights.items[i]);
        if (!value->producer && is_common(step, value->id)) claim_pair(step, value->id, value->id);
    }
    for (size_t i = 0; i < changes.changed.count; i++) claim_node(step, changes.changed.items[i], (Claim){0});
    for (size_t i = 0; i < changes.added.count; i++) claim_node(step, changes.added.items[i], (Claim){0});
    for (size_t i = 0; i < changes.graphs.count; i++) claim_graph(step, changes.graphs.items[i]);
    const Comparison *comparison = step->examiner.kinship.comparison;
    for (const Pair *pair = comparison->outputs; pair < comparison->outputs + comparison->output_count; pair++)
        if (pair->of[SIDE_BEFORE] != pair->of[SIDE_AFTER])
            claim_pair(step, pair->of[SIDE_BEFORE], pair->of[SIDE_AFTER]);
    changes_free(&changes);
}

/* ---- Trying one ---- */

static Verdict tally(Step *step, Answer answer) {
    Verdict verdict = obligations_count(&step->result, &answer);
    answer_free(&answer);
    return verdict;
}

static bool keeps_operation(const Step *step, const Node *before, const Node *after) {
    if (!before || before->op != after->op || before->domain != after->domain || before->overload != after->overload ||
        before->input_count != after->input_count || before->output_count != after->output_count ||
        before->attr_count != after->attr_count || !nodes_share_version(step->before, before, step->after, after))
        return false;
    for (size_t i = 0; i < after->attr_count; i++)
        if (before->attrs[i].name != after->attrs[i].name || !attr_same_value(&before->attrs[i], &after->attrs[i]))
            return false;
    for (size_t i = 0; i < after->output_count; i++)
        if (before->outputs[i] != after->outputs[i] &&
            (!after->outputs[i] || !before->outputs[i] || is_common(step, after->outputs[i])))
            return false;
    return true;
}

/* Plain arithmetic is exact on whole numbers, as in Floor(x / 7), and users rely on that. Where it now rounds otherwise
 * ahead of a step or a pole, what follows must be examined together with it. */
static bool rounding_matters(Step *step, const Answer *answer, ValueId value) {
    if (answer->verdict != VERDICT_SAME || answer->proved || answer->inexact) return false;
    return examiner_sensitivity(&step->examiner, value, SENSITIVE_STEP | SENSITIVE_ZERO) != 0;
}

static bool rewiring_agrees(Step *step, Pair pair) {
    Answer answer = examine(&step->examiner, &pair, 1, 0);
    bool matters = rounding_matters(step, &answer, pair.of[SIDE_AFTER]);
    return tally(step, answer) < VERDICT_UNDECIDED && !matters;
}

static bool inputs_agree(Step *step, Pair pair) {
    if (!pair.of[SIDE_BEFORE] || !pair.of[SIDE_AFTER]) return pair.of[SIDE_BEFORE] == pair.of[SIDE_AFTER];
    if (pair.of[SIDE_BEFORE] == pair.of[SIDE_AFTER]) return !map_has(&step->withdrawn, pair.of[SIDE_AFTER]);
    uint64_t key = (uint64_t)pair.of[SIDE_BEFORE] << 32 | pair.of[SIDE_AFTER];
    if (!map_has(&step->rewirings, key)) map_put(&step->rewirings, key, rewiring_agrees(step, pair));
    return map_get(&step->rewirings, key);
}

/* A node that only reads other values need not run, or even be known, if those hold what the old ones did. */
static bool is_only_rewired(Step *step, const Claim *claim) {
    const Node *before = model_node(step->before, claim->node), *after = model_node(step->after, claim->node);
    if (claim->depth || claim->lifted || !keeps_operation(step, before, after)) return false;
    for (size_t i = 0; i < after->input_count; i++)
        if (!inputs_agree(step, (Pair){{before->inputs[i], after->inputs[i]}})) return false;
    return true;
}

typedef VEC(Pair) Pairs;

/* What is fed is equal by construction, however either side would compute it. */
static Pairs pairs_of(const Step *step, const Claim *claim) {
    Pairs pairs = {0};
    if (!claim->node) vec_push(&pairs, claim->pair);
    const Node *node = model_node(step->after, claim->node);
    for (size_t i = 0; node && i < node->output_count; i++) {
        ValueId value = node->outputs[i];
        if (is_common(step, value) && value_use_count(model_value(step->after, value)) &&
            !map_has(&step->withdrawn, value) && !map_has(&step->examiner.kinship.inputs[SIDE_AFTER], value))
            vec_push(&pairs, (Pair){{value, value}});
    }
    return pairs;
}

/* ---- Moving the burden on ---- */

/* False if an output of the model rests on it. Values that only one version has are passed through. */
static bool burden_users(Step *step, const Model *model, ValueId start, Claim claim) {
    Ids stack = {0};
    Map seen = {0};
    bool moved = true;
    for (vec_push(&stack, start); stack.count;) {
        ValueId value = vec_pop(&stack);
        EACH_USE (use, model, value) {
            moved &= use.graph != model->main;
            if (use.graph) claim_owner(step, use.graph, claim);
            const Node *user = use.node && map_add(&seen, use.node) ? model_node(model, use.node) : NULL;
            for (size_t i = 0; user && i < user->output_count; i++) {
                if (same_id(step, SIDE_AFTER, user->outputs[i]))
                    claim_node(step, model_value(step->after, user->outputs[i])->producer, claim);
                else if (user->outputs[i])
                    vec_push(&stack, user->outputs[i]);
            }
        }
    }
    vec_free(&stack);
    map_free(&seen);
    return moved;
}

static bool withdraw(Step *step, Pair pair, Claim claim) {
    const Value *value = model_value(step->after, pair.of[SIDE_AFTER]);
    if (value->graph != step->after->main) {
        claim_owner(step, value->graph, claim);
        return true;
    }
    if (pair.of[SIDE_BEFORE] != value->id || value->is_input) return false;
    if (claim.depth > MAX_DEPTH || step->withdrawn.count >= MAX_WITHDRAWN) return false;
    if (step->burden_walk > BURDEN_WALK || step->burden_cost > BURDEN_COST) return false;
    map_add(&step->withdrawn, value->id);
    /* What was found to agree while this value was trusted may not. */
    map_free(&step->rewirings);
    examiner_distrust(&step->examiner);
    return burden_users(step, step->after, value->id, claim) && burden_users(step, step->before, value->id, claim);
}

static unsigned mode_of(const Claim *claim) {
    return (claim->lifted ? EXAMINE_EVERY_ARM : 0) | (claim->depth ? EXAMINE_AMENDS : 0);
}

static NodeId culprit_of(const Step *step, const Claim *claim) {
    if (claim->node) return claim->node;
    const Value *value = model_value(step->after, claim->pair.of[SIDE_AFTER]);
    return value->producer ? value->producer : value_next_use(step->after, value->id, 0).node;
}

/* The node of the first version whose work was taken over: of a node that was only rewired, what it used to read. */
static NodeId replaced_by(Step *step, const Claim *claim, Pair pair) {
    const Node *before = model_node(step->before, claim->node), *after = model_node(step->after, claim->node);
    for (size_t i = 0; after && keeps_operation(step, before, after) && i < after->input_count; i++)
        if (before->inputs[i] && !inputs_agree(step, (Pair){{before->inputs[i], after->inputs[i]}}))
            return model_value(step->before, before->inputs[i])->producer;
    return model_value(step->before, pair.of[SIDE_BEFORE])->producer;
}

static Answer answer_claim(Step *step, const Claim *claim, const Pairs *pairs) {
    bool is_input = !claim->node && map_has(&step->examiner.kinship.inputs[SIDE_AFTER], claim->pair.of[SIDE_AFTER]);
    if (is_input && claim->pair.of[SIDE_BEFORE] == claim->pair.of[SIDE_AFTER])
        return examine_defaults(&step->examiner, claim->pair);
    if (!pairs->count) return (Answer){VERDICT_IDENTICAL};
    Proof proof = examine_by_proof(&step->examiner, pairs->items, pairs->count);
    if (proof) return answer_of_proof(proof);
    if (claim->node && is_only_rewired(step, claim)) return (Answer){VERDICT_IDENTICAL};
    const Obligation *failure = step->claims.items[claim->root].failure;
    step->examiner.hint = failure ? &failure->answer.witness : NULL;
    Answer answer = examine_by_trials(&step->examiner, pairs->items, pairs->count, mode_of(claim));
    step->examiner.hint = NULL;
    return answer;
}

/* Takes over the answer. */
static Obligation *failure_of(Step *step, const Claim *claim, const Pairs *pairs, Answer answer) {
    Pair pair = answer.witness.at.of[SIDE_AFTER] ? answer.witness.at : pairs->items[0];
    answer.culprit = culprit_of(step, claim);
    answer.replaced = replaced_by(step, claim, pair);
    Obligation failure = examiner_obligation(&step->examiner, pair, answer);
    return mem_copy(&failure, sizeof failure);
}

/* `unused` is given if a region agreed only for want of a trial, as a larger one would, and says why. */
static void leave_open(Step *step, size_t root, Name unused) {
    Obligation *failure = step->claims.items[root].failure;
    if (!failure) return;
    size_t inherited = step->claims.items[root].inherited;
    step->claims.items[root].failure = NULL;
    if (inherited) leave_open(step, inherited - 1, unused);
    failure->answer.unused = unused != NULL;
    if (unused) answer_conclude(&failure->answer, VERDICT_UNDECIDED, "%s", unused);
    step->differs |= failure->answer.verdict == VERDICT_DIFFERENT;
    vec_push(&step->result.open, *failure);
    free(failure);
}

static bool gives_output(const Step *step, const Pairs *pairs) {
    EACH_IN (pair, *pairs)
        EACH_USE (use, step->after, pair->of[SIDE_AFTER])
            if (use.graph == step->after->main) return true;
    return false;
}

/* What follows may make up for the first difference on most inputs, as a Softmax does for a milder mask. The region
 * that reaches an output then shows on which it does not. Takes over the answer. */
static void leave_last_open(Step *step, const Claim *claim, const Pairs *pairs, Answer answer) {
    leave_open(step, claim->root, answer.unused ? answer.reason : NULL);
    Obligation *last = failure_of(step, claim, pairs, answer);
    last->answer.culprit = culprit_of(step, &step->claims.items[claim->root]);
    last->answer.replaced = 0;
    vec_push(&step->result.open, *last);
    free(last);
}

/* What gives a value of the first version, or is claimed to, runs. */
static bool stands_for_old_node(Step *step, const Node *node) {
    ValueId unread = node_unread_result(step->after, node);
    if (unread) return is_common(step, unread) && examine_by_proof(&step->examiner, &(Pair){{unread, unread}}, 1);
    for (size_t port = 0; port < node->output_count; port++)
        if (is_common(step, node->outputs[port])) return true;
    return false;
}

static void require_run(Step *step, const Node *node) {
    Obligation open;
    if (stands_for_old_node(step, node)) return;
    /* A new subgraph is examined with the node that holds it. */
    if (model_graph(step->before, node->graph) && !examine_running(&step->examiner, node->graph, node, &open))
        vec_push(&step->result.open, open);
}

static void follow_roundings(Step *step, const Pairs *pairs, const Answer *answer) {
    EACH_IN (pair, *pairs)
        if (rounding_matters(step, answer, pair->of[SIDE_AFTER]) && !withdraw(step, *pair, (Claim){0}))
            vec_push(&step->result.open, examiner_obligation(&step->examiner, *pair, (Answer){VERDICT_UNDECIDED}));
}

static void try_claim(Step *step, size_t index) {
    Claim claim = step->claims.items[index];
    step->claims.items[index].tried = true;
    if (claim.node) map_remove(&step->waiting, (uint64_t)claim.lifted << 32 | claim.node);
    if (claim.node && claim.root == index) require_run(step, model_node(step->after, claim.node));
    Pairs pairs = pairs_of(step, &claim);
    Examiner start = step->examiner;
    Answer answer = answer_claim(step, &claim, &pairs);
    follow_roundings(step, &pairs, &answer);
    bool failed = obligations_count(&step->result, &answer) >= VERDICT_UNDECIDED;
    Name unused = answer.unused ? answer.reason : NULL;
    if (failed && claim.root == index)
        step->claims.items[index].failure = failure_of(step, &claim, &pairs, answer);
    else if (answer.verdict == VERDICT_DIFFERENT && gives_output(step, &pairs))
        leave_last_open(step, &claim, &pairs, answer);
    else
        answer_free(&answer);
    if (claim.depth) {
        step->burden_walk += step->examiner.walked - start.walked;
        step->burden_cost += step->examiner.cost - start.cost;
    }
    claim.depth++;
    for (size_t i = 0; failed && i < pairs.count; i++)
        if (unused || !withdraw(step, pairs.items[i], claim)) leave_open(step, claim.root, unused);
    vec_free(&pairs);
}

static bool comes_before(const Step *step, size_t a, size_t b) {
    const Node *first = model_node(step->after, step->claims.items[a].node);
    const Node *second = model_node(step->after, step->claims.items[b].node);
    return first && second && first->graph == second->graph && first->place < second->place;
}

/* A burden must arrive before the node that makes up for it is tried, as where a scale moves to the next layer. */
static size_t earliest_claim(Step *step, size_t next) {
    size_t waiting = 0;
    for (size_t i = 0; i < step->burdens.count; i++) {
        uint32_t place = step->burdens.items[i];
        if (step->claims.items[place].tried) continue;
        step->burdens.items[waiting++] = place;
        if (comes_before(step, place, next)) next = place;
    }
    step->burdens.count = waiting;
    return next;
}

Obligations check_regions(const Comparison *comparison, bool stops_at_difference) {
    Step step = {comparison->models[SIDE_BEFORE], comparison->models[SIDE_AFTER]};
    step.examiner.kinship = (Kinship){comparison, same_id, &step};
    kinship_start(&step.examiner.kinship);
    list_claims(&step);
    Progress progress = progress_start("checking changes");
    size_t next = 0, allowance = WALK_ALLOWANCE + WALK_PER_CLAIM * step.claims.count;
    while (next < step.claims.count && step.examiner.walked < allowance && !interrupted()) {
        if ((step.differs && stops_at_difference) || step.result.open.count >= MAX_OPEN) break;
        progress_update(&progress, next, step.claims.count);
        try_claim(&step, earliest_claim(&step, next));
        while (next < step.claims.count && step.claims.items[next].tried) next++;
    }
    progress_end(&progress);
    step.result.complete = next == step.claims.count;
    examiner_finish(&step.examiner, &step.result);
    for (size_t i = 0; i < step.claims.count; i++) {
        if (step.claims.items[i].failure) obligation_free(step.claims.items[i].failure);
        free(step.claims.items[i].failure);
    }
    examiner_free(&step.examiner);
    vec_free(&step.claims);
    vec_free(&step.burdens);
    map_free(&step.waiting);
    map_free(&step.withdrawn);
    map_free(&step.rewirings);
    map_free(&step.functions);
    return step.result;
}
