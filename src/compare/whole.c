#include "compare/whole.h"

#include "base/interrupt.h"
#include "compare/verify.h"
#include "infer/infer.h"
#include "ops/schema.h"

enum { MAX_FORCED_ARMS = 8 };

Answer whole_ask(const Comparison *comparison, const Pair *pairs, size_t count, bool local) {
    Question question = question_about(comparison, pairs, count);
    question.local = local;
    question_study(&question);
    Answer answer = question_answer(&question);
    question_free(&question);
    return answer;
}

/* ---- Unknown operators ---- */

/* Marks in `unknown` the values that depend on an operator without a meaning, and gives one such operator. */
static NodeId mark_unknown(const Comparison *comparison, Side side, Map *unknown) {
    const Model *model = comparison->models[side];
    Ids outputs = {0}, reads = {0};
    Map fed = {0};
    for (size_t i = 0; i < comparison->output_count; i++) vec_push(&outputs, comparison->outputs[i].of[side]);
    for (size_t i = 0; i < comparison->input_count; i++)
        if (comparison->inputs[i].of[side]) map_add(&fed, comparison->inputs[i].of[side]);
    Cone cone = cone_of(model, outputs.items, outputs.count, stop_at_keys, &fed);
    NodeId first = 0;
    for (size_t i = 0; i < cone.nodes.count; i++) {
        const Node *node = model_node(model, cone.nodes.items[i]);
        NodeId part = node_unknown_part(model, node->id);
        bool marked = part != 0;
        if (!first) first = part;
        if (!first) continue;
        for (node_reads(model, node, &reads); reads.count;) marked |= map_has(unknown, vec_pop(&reads));
        for (size_t port = 0; marked && port < node->output_count; port++)
            if (node->outputs[port]) map_add(unknown, node->outputs[port]);
    }
    cone_free(&cone);
    map_free(&fed);
    vec_free(&outputs);
    vec_free(&reads);
    return first;
}

/* Compares the outputs that can be computed. The others leave it undecided at best. */
static Answer ask_outputs(const Comparison *comparison) {
    Map unknown[2] = {0};
    NodeId first[2] = {mark_unknown(comparison, SIDE_BEFORE, &unknown[0]),
                       mark_unknown(comparison, SIDE_AFTER, &unknown[1])};
    VEC(Pair) known = {0};
    for (const Pair *pair = comparison->outputs; pair < comparison->outputs + comparison->output_count; pair++)
        if (!map_has(&unknown[0], pair->of[SIDE_BEFORE]) && !map_has(&unknown[1], pair->of[SIDE_AFTER]))
            vec_push(&known, *pair);
    Answer answer = known.count ? whole_ask(comparison, known.items, known.count, false) : (Answer){0};
    Side side = first[SIDE_AFTER] ? SIDE_AFTER : SIDE_BEFORE;
    const Model *model = comparison->models[side];
    Error why = {.message = "its operator is unknown; `use` a Lua file that defines it"};
    if (first[side]) node_is_unfamiliar(model, model_node(model, first[side]), &why);
    if (first[side] && answer.verdict != VERDICT_DIFFERENT)
        answer_conclude(&answer, VERDICT_UNDECIDED, "what depends on %s is unchecked, since %s",
                        node_text(model, model_node(model, first[side])).text, why.message);
    else if (!comparison->output_count)
        answer_conclude(&answer, VERDICT_UNDECIDED, "the models have no output in common");
    vec_free(&known);
    map_free(&unknown[0]);
    map_free(&unknown[1]);
    return answer;
}

/* ---- Arms that no trial took ---- */

static ValueId open_condition(const Model *model, NodeId id) {
    const Node *node = model_node(model, id);
    if (!node || !node_is(node, "If") || node->graph != model->main || !node_input(node, 0)) return 0;
    const Size *elements = infer_elements(model, node->inputs[0]);
    bool decided = value_is_constant(model, node->inputs[0]) || (elements && size_is_const(elements[0]));
    return decided ? 0 : node->inputs[0];
}

static Answer ask_with_condition(const Comparison *comparison, Pair condition) {
    Question question = question_about(comparison, comparison->outputs, comparison->output_count);
    CheckOptions options = comparison->options;
    options.trials = STYLE_COUNT, options.symmetric = false;
    question.options = &options, question.local = true;
    const Type *inferred = infer_type(comparison->models[SIDE_AFTER], condition.of[SIDE_AFTER]);
    Type type = type_tensor(DT_BOOL, 0, NULL);
    vec_push(&question.leaves, (Leaf){{condition.of[SIDE_BEFORE], condition.of[SIDE_AFTER]},
                                      type_is_concrete(inferred) ? inferred : type_intern(&type)});
    question_study(&question);
    Answer answer = question_answer(&question);
    question_free(&question);
    return answer;
}

/* An arm may rely on its condition, so a difference under a forced one is no counterexample. */
static void force_arms(const Comparison *comparison, Answer *answer) {
    const Model *before = comparison->models[SIDE_BEFORE], *after = comparison->models[SIDE_AFTER];
    const Ids *idle = &answer->idle[SIDE_AFTER];
    Pairing pairing = {0};
    Error error;
    bool related = before->lineage == after->lineage;
    bool paired = idle->count && (related || pair_by_structure(before, after, &pairing, &error));
    for (size_t i = 0; paired && i < MIN(idle->count, MAX_FORCED_ARMS) && answer->verdict < VERDICT_UNDECIDED; i++) {
        NodeId node = idle->items[i], other = related ? node : pairing.nodes[SIDE_AFTER][node];
        Pair condition = {{open_condition(before, other), open_condition(after, node)}};
        if (!condition.of[SIDE_BEFORE] || !condition.of[SIDE_AFTER]) continue;
        Answer forced = ask_with_condition(comparison, condition);
        if (forced.verdict < VERDICT_UNDECIDED) answer->exercised = MAX(answer->exercised, forced.exercised);
        if (forced.verdict == VERDICT_DIFFERENT)
            answer_conclude(
                answer, VERDICT_UNDECIDED,
                "no trial took one arm of %s, and the models differ when it is forced; give data that takes "
                "it with `input`",
                node_text(after, model_node(after, node)).text);
        answer_free(&forced);
    }
    pairing_free(&pairing);
}

/* ---- Inside ---- */

static void take_blame(Answer *answer, const Probe *probe, Blame blame) {
    const Pair *pair = &blame.match->pair;
    answer_witness(answer, &probe->question, &probe->trial);
    answer->verdict = VERDICT_DIFFERENT, answer->reason = NULL, answer->hidden = true;
    answer->culprit = model_value(probe->question.models[SIDE_AFTER], pair->of[SIDE_AFTER])->producer;
    answer->witness.at = *pair, answer->witness.judgement = blame.match->made;
    answer->witness.judgement.gap = blame.match->total;
    for (int side = 0; side < 2; side++)
        answer->witness.results[side] = datum_retain(trace_get(&probe->inside.traces[side], pair->of[side]));
}

static void look_inside(const Comparison *comparison, Answer *answer) {
    Probe probe = {0};
    Error error;
    if (probe_start(&probe, comparison, NULL, &error)) {
        Blame blame = blame_inside(&probe.inside, comparison, false);
        answer->values = probe.inside.values[SIDE_AFTER].count;
        for (size_t i = 0; i < probe.inside.matches.count; i++) answer->paired += !probe.inside.matches.items[i].benign;
        if (blame.certainty == FAULT_CERTAIN) take_blame(answer, &probe, blame);
        if (blame.certainty == FAULT_LIKELY)
            answer_conclude(
                answer, VERDICT_UNDECIDED,
                "\"%s\" differs inside, and the outputs of no trial depend on it; give real data with `input`",
                name_or_empty(model_value(comparison->models[SIDE_AFTER], blame.match->pair.of[SIDE_AFTER])->name));
    }
    probe_free(&probe);
}

Answer whole_answer(const Comparison *comparison) {
    Answer answer = ask_outputs(comparison);
    if (answer.verdict < VERDICT_UNDECIDED && !comparison->options.only) force_arms(comparison, &answer);
    /* Another float type has another range, so errors that look like rounding in trials promise nothing beyond them. */
    if (answer.verdict == VERDICT_SAME && comparison->options.tolerance.approximate)
        answer.verdict = VERDICT_APPROXIMATE;
    /* An approximation is meant to differ inside. */
    if (answer.verdict != VERDICT_DIFFERENT && !tolerance_is_given(&comparison->options.tolerance) && !interrupted())
        look_inside(comparison, &answer);
    return answer;
}
