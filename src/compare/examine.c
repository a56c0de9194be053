#include "compare/examine.h"

#include "base/interrupt.h"
#include "compare/doubts.h"
#include "compare/unseen.h"
#include "infer/infer.h"

/* Other weights in the same arrangement need only show that they are right. Other small constants may matter only at
 * odd inputs, so those get every trial until the step has cost this much, and one round of styles after it. */
enum { REPEAT_TRIALS = 2 };
#define STEP_BUDGET 3e10
#define LONG_STEP_BUDGET 2e11

/* ---- Proofs ---- */

static ValueId partner_of(void *context, ValueId after) {
    const Kinship *kinship = context;
    const Leaf *input = map_get_pointer(&kinship->inputs[SIDE_AFTER], after);
    if (input) return input->of[SIDE_BEFORE];
    return kinship->equal ? kinship->equal(kinship->context, after)
                          : kinship->partner(kinship->context, SIDE_AFTER, after);
}

static const Tensor *frozen_input(void *context, Side side, ValueId value) {
    const Leaf *input = map_get_pointer(&((const Kinship *)context)->inputs[side], value);
    return input && !input->of[!side] ? input->fixed.tensor : NULL;
}

static Ranges *ranges_of_first(void *kinship) {
    return kinship_ranges(kinship);
}

Fragility *examiner_fragility(Examiner *examiner) {
    Kinship *kinship = &examiner->kinship;
    if (!examiner->fragility.model)
        examiner->fragility = (Fragility){kinship->comparison->models[SIDE_BEFORE], ranges_of_first, kinship};
    return &examiner->fragility;
}

static Prover *prover_of(Examiner *examiner) {
    const Model *const *models = examiner->kinship.comparison->models;
    if (!examiner->prover)
        examiner->prover = prover_new((Correspondence){{models[0], models[1]},
                                                       partner_of,
                                                       frozen_input,
                                                       ranges_of_first,
                                                       &examiner->kinship,
                                                       examiner_fragility(examiner)});
    return examiner->prover;
}

Proof examine_by_proof(Examiner *examiner, const Pair *pairs, size_t count) {
    Proof weakest = PROOF_CONGRUENT;
    for (size_t i = 0; i < count && weakest; i++) {
        Proof proof = prover_equal(prover_of(examiner), pairs[i].of[SIDE_BEFORE], pairs[i].of[SIDE_AFTER]);
        weakest = MIN(weakest, proof);
    }
    return weakest;
}

/* A result of the node that is read in a subgraph of its graph, or 0. */
static ValueId read_further_in(const Model *model, const Node *node) {
    for (size_t port = 0; port < node->output_count; port++) {
        if (!node->outputs[port] || value_is_constant(model, node->outputs[port])) continue;
        EACH_USE (use, model, node->outputs[port])
            if ((use.node ? model_node(model, use.node)->graph : use.graph) != node->graph) return node->outputs[port];
    }
    return 0;
}

bool examine_running(Examiner *examiner, GraphId graph, const Node *node, Obligation *open) {
    const Comparison *comparison = examiner->kinship.comparison;
    const Model *model = comparison->models[SIDE_AFTER];
    ValueId value = comparison->options.backward ? 0 : node_unread_result(model, node);
    if (!value) value = read_further_in(model, node);
    if (!value || prover_runs(prover_of(examiner), graph, value)) return true;
    *open = (Obligation){.answer = {VERDICT_UNDECIDED, .culprit = node->id}};
    vec_push(&open->nodes[SIDE_AFTER], node->id);
    return false;
}

Answer answer_of_proof(Proof proof) {
    if (!proof) return (Answer){VERDICT_UNDECIDED};
    return (Answer){proof == PROOF_OVER_REALS ? VERDICT_SAME : VERDICT_IDENTICAL, .regions = 1, .proved = 1};
}

/* ---- Trials ---- */

unsigned examiner_sensitivity(Examiner *examiner, ValueId after, unsigned wanted) {
    examiner->sensitivities.model = examiner->kinship.comparison->models[SIDE_AFTER];
    return value_sensitivity(&examiner->sensitivities, after, wanted);
}

static size_t trials_for(const Examiner *examiner, const Region *region) {
    if (map_has(&examiner->kinds, region->kind)) return REPEAT_TRIALS;
    if (examiner->cost < STEP_BUDGET || !map_has(&examiner->families, region->family)) return 0;
    return examiner->cost < LONG_STEP_BUDGET ? STYLE_COUNT : REPEAT_TRIALS;
}

/* The rest of the model may not run at a size that empties the region, so only the whole can judge that. */
static Answer ask_region(Region *region, CheckOptions options) {
    region->question.options = &options;
    question_study(&region->question);
    Answer answer = question_answer(&region->question);
    if (answer.verdict == VERDICT_DIFFERENT && !region->opaque &&
        feeds_have_empty(&answer.witness.feeds[SIDE_BEFORE])) {
        answer_free(&answer);
        options.filled = true;
        answer = question_answer(&region->question);
        if (answer.verdict < VERDICT_UNDECIDED)
            answer_conclude(&answer, VERDICT_UNDECIDED, "the changed region differs where it is empty");
    }
    region->question.options = NULL;
    return answer;
}

/* Its made-up terms were unrelated. The model's own may cancel or be tiny together, and then grouping matters. */
static bool regroups_terms(const Question *question, const Answer *answer) {
    size_t terms = 0;
    EACH_IN (leaf, question->leaves) terms += !leaf->fixed.kind && dtype_is_float(leaf->type->dtype);
    return answer->verdict == VERDICT_SAME && !answer->inexact && terms > 1;
}

static Answer try_region(Examiner *examiner, Region *region, bool every_arm) {
    Answer answer = {.unconstrained = region->unconstrained};
    region_describe(region);
    uint64_t known = every_arm ? 0 : map_get(&examiner->verdicts, region->exact);
    if (known || !region->closed) {
        answer.verdict = known ? (Verdict)(known - 1) : VERDICT_UNDECIDED;
        answer.inexact = map_has(&examiner->inexact, region->exact);
        answer.findings = (unsigned)map_get(&examiner->findings, region->exact);
        if (answer.findings & FOUND_ROUNDING) judge_thresholds(examiner, region, &answer);
        judge_unseen(examiner, region, &answer);
        return answer;
    }
    CheckOptions options = *region->question.options;
    options.trials = trials_for(examiner, region), options.only = 0, options.symmetric = false;
    answer = ask_region(region, options);
    answer.unconstrained =
        region->unconstrained && (!region->opaque || answer.witness.judgement.gap.kind == GAP_NUMBERS);
    if (answer.verdict < VERDICT_UNDECIDED && 2 * answer.inconclusive > answer.trials)
        answer_conclude(&answer, VERDICT_UNDECIDED, "most trials of the changed region could not be judged");
    if (answer.verdict != VERDICT_SAME) answer.findings = 0;
    map_put(&examiner->findings, region->exact, answer.findings);
    judge_thresholds(examiner, region, &answer);
    judge_unseen(examiner, region, &answer);
    examiner->cost += answer.cost;
    examiner->doubted |= answer.verdict == VERDICT_DIFFERENT || regroups_terms(&region->question, &answer);
    if (answer.verdict != VERDICT_DIFFERENT && !answer.unused)
        map_put(&examiner->verdicts, region->exact, answer.verdict + 1);
    if (answer.inexact) map_add(&examiner->inexact, region->exact);
    if (answer.verdict >= VERDICT_UNDECIDED) return answer;
    map_add(&examiner->kinds, region->kind);
    map_add(&examiner->families, region->family);
    if (every_arm && answer.idle[SIDE_BEFORE].count + answer.idle[SIDE_AFTER].count)
        answer_conclude(&answer, VERDICT_UNDECIDED, "no trial took one arm of an If");
    return answer;
}

static bool types_differ(const Comparison *comparison, const Pair *pairs, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (types_contradict(infer_type(comparison->models[SIDE_BEFORE], pairs[i].of[SIDE_BEFORE]),
                             infer_type(comparison->models[SIDE_AFTER], pairs[i].of[SIDE_AFTER])))
            return true;
    return false;
}

/* A wider region that cannot be judged does not excuse a difference, though it leaves open what reaches it. */
static void widen(Answer *answer, Answer wider) {
    if (answer->verdict == VERDICT_DIFFERENT && wider.verdict == VERDICT_UNDECIDED) {
        answer->unconstrained = false;
        answer_free(&wider);
        return;
    }
    answer_free(answer);
    *answer = wider;
}

/* Some pairs, and what the regions around them have shown so far. */
typedef struct {
    Examiner *examiner;
    const Pair *pairs;
    size_t count;
    unsigned mode;
    Answer answer;
    Name source; /* of a rare difference in the narrowest balanced region */
} Inquiry;

/* The ranges at a region's edge are rounded out, so a difference may lie only beyond the true ones. */
static bool agrees_within_ranges(const Inquiry *inquiry) {
    Kinship *kinship = &inquiry->examiner->kinship;
    Region region = region_find(kinship, inquiry->pairs, inquiry->count, REACH_BALANCED, false);
    region_limit(&region, kinship, true);
    Answer answer = try_region(inquiry->examiner, &region, false);
    bool agrees = answer.verdict < VERDICT_UNDECIDED;
    answer_free(&answer);
    question_free(&region.question);
    return agrees;
}

static void try_wider(Inquiry *inquiry, Region *region, Reach reach) {
    Answer *answer = &inquiry->answer;
    /* A wider region excuses a difference only if it has been tried where the narrower one differs. */
    region->question.hint = answer->verdict == VERDICT_DIFFERENT ? &answer->witness : inquiry->examiner->hint;
    region_limit(region, &inquiry->examiner->kinship, false);
    Answer wider = try_region(inquiry->examiner, region, inquiry->mode & EXAMINE_EVERY_ARM);
    if (inquiry->source && reach > REACH_BALANCED && wider.verdict < VERDICT_UNDECIDED &&
        !agrees_within_ranges(inquiry)) {
        answer_free(&wider);
        answer->unconstrained = false;
        answer->unused = true;
        answer_conclude(
            answer, VERDICT_UNDECIDED,
            "the models differ at values of \"%s\" that no trial brought about and no range rules out; give "
            "real data with `input`",
            inquiry->source);
        return;
    }
    widen(answer, wider);
    if (reach <= REACH_BALANCED) inquiry->source = source_of_rare_difference(&region->question, answer);
}

Answer examine_by_trials(Examiner *examiner, const Pair *pairs, size_t count, unsigned mode) {
    Inquiry inquiry = {examiner, pairs, count, mode, {VERDICT_UNDECIDED}};
    Answer *answer = &inquiry.answer;
    bool hopeless = types_differ(examiner->kinship.comparison, pairs, count);
    size_t size = SIZE_MAX;
    Reach farthest = mode & EXAMINE_AMENDS ? REACH_PRODUCTS : REACH_BEYOND;
    for (Reach reach = 0; reach <= farthest && answer->verdict >= VERDICT_UNDECIDED && !interrupted(); reach++) {
        if ((hopeless && answer->verdict == VERDICT_DIFFERENT) || (inquiry.source && answer->unused)) break;
        Region region = region_find(&examiner->kinship, pairs, count, reach, mode & EXAMINE_AMENDS);
        examiner->walked += region.size;
        if (region.size != size) try_wider(&inquiry, &region, reach);
        size = region.size;
        question_free(&region.question);
        /* A wider region only makes it harder for a trial to reach the number that has changed. */
        hopeless |= region.retuned || answer->moved;
    }
    if (mode & EXAMINE_AMENDS && answer_is_loose(answer))
        answer_conclude(answer, VERDICT_UNDECIDED, "a difference may be lost in the noise");
    answer->regions = 1;
    answer->rare = inquiry.source != NULL;
    return *answer;
}

Answer examine(Examiner *examiner, const Pair *pairs, size_t count, unsigned mode) {
    Proof proof = examine_by_proof(examiner, pairs, count);
    return proof ? answer_of_proof(proof) : examine_by_trials(examiner, pairs, count, mode);
}

Answer examine_defaults(const Examiner *examiner, Pair pair) {
    const Model *const *models = examiner->kinship.comparison->models;
    const Value *before = model_value(models[SIDE_BEFORE], pair.of[SIDE_BEFORE]);
    const Value *after = model_value(models[SIDE_AFTER], pair.of[SIDE_AFTER]);
    Answer answer = {VERDICT_IDENTICAL};
    if (before->weight && after->weight && !weight_identical(before->weight, after->weight))
        answer_conclude(&answer, VERDICT_DIFFERENT, "the input \"%s\" has another default", name_or_empty(after->name));
    return answer;
}

Obligation examiner_obligation(const Examiner *examiner, Pair pair, Answer answer) {
    Obligation obligation = {pair, answer};
    Region region = region_find(&examiner->kinship, &pair, 1, REACH_NEAREST, false);
    for (int side = 0; side < 2; side++) {
        Map leaves = {0};
        for (size_t i = 0; i < region.question.leaves.count; i++)
            if (region.question.leaves.items[i].of[side]) map_add(&leaves, region.question.leaves.items[i].of[side]);
        Cone cone = cone_of(region.question.models[side], &pair.of[side], 1, stop_at_keys, &leaves);
        obligation.nodes[side] = cone.nodes;
        vec_free(&cone.edge);
        map_free(&leaves);
    }
    question_free(&region.question);
    return obligation;
}

void examiner_finish(const Examiner *examiner, Obligations *obligations) {
    obligations->doubted = examiner->doubted;
    for (size_t i = 0; examiner->hidden && i < obligations->open.count; i++) {
        Answer *answer = &obligations->open.items[i].answer;
        answer->moved = true;
        answer->unconstrained = false;
        answer->reason = name_of(THRESHOLD_MOVED);
    }
}

void examiner_distrust(Examiner *examiner) {
    if (examiner->prover) prover_forget(examiner->prover);
}

void examiner_free(Examiner *examiner) {
    map_free(&examiner->verdicts);
    map_free(&examiner->inexact);
    map_free(&examiner->findings);
    map_free(&examiner->kinds);
    map_free(&examiner->moved);
    map_free(&examiner->families);
    sensitivities_free(&examiner->sensitivities);
    fragility_free(&examiner->fragility);
    prover_free(examiner->prover);
    kinship_free(&examiner->kinship);
}
