#include "compare/verify.h"

#include "base/interrupt.h"
#include "compare/match.h"
#include "compare/step.h"
#include "compare/whole.h"
#include "infer/infer.h"

enum { FEW_NODES = 32, FEW_WEIGHTS = 1 << 20 };

/* ---- Validity ---- */

/* To call a function that has been dropped is no unknown operator, but a fault. */
static bool calls_lost_function(const Model *model, const Model *other, const Fault *fault) {
    const Node *node = model_node(model, fault->node);
    return node && node_callee(other, node) && !node_callee(model, node);
}

static Fault first_fault(const Model *model, const Model *other, bool changes_only) {
    Faults faults = {0};
    Error error;
    if (changes_only)
        check_changes(other, model, &faults, &error);
    else
        check_model(model, &faults, &error);
    Fault first = {0};
    for (size_t i = 0; i < faults.count && !first.message; i++)
        if (!faults.items[i].unchecked || calls_lost_function(model, other, &faults.items[i])) first = faults.items[i];
    vec_free(&faults);
    return first;
}

static Answer invalid(Fault fault, Side side) {
    Answer answer = {.culprit = side == SIDE_AFTER ? fault.node : 0};
    answer_conclude(&answer, VERDICT_DIFFERENT, "the %s model is not valid ONNX: %s",
                    side == SIDE_AFTER ? "second" : "first", fault.message);
    return answer;
}

/* ---- Open obligations ---- */

static bool all_inputs_are_given(const Comparison *comparison) {
    for (size_t i = 0; i < comparison->input_count; i++)
        if (!comparison->inputs[i].fixed.kind) return false;
    return true;
}

static bool user_limits_inputs(const Comparison *comparison) {
    for (size_t i = 0; i < comparison->input_count; i++)
        if (comparison->inputs[i].ranged || comparison->inputs[i].fixed.kind) return true;
    return false;
}

/* The first that differs, or else the first; NULL if there is none. */
static Obligation *worst_of(const Obligations *obligations) {
    for (size_t i = 0; i < obligations->open.count; i++)
        if (obligations->open.items[i].answer.verdict == VERDICT_DIFFERENT) return &obligations->open.items[i];
    return obligations->open.count ? obligations->open.items : NULL;
}

/* Asks about the outputs, or with `local` about that obligation's own value, with trials aimed at what is open. */
static Answer ask_aimed(const Comparison *comparison, const Obligation *open, size_t count, const Obligation *hinted,
                        bool local) {
    Comparison aimed = *comparison;
    for (int side = 0; side < 2; side++)
        for (size_t i = 0; i < count; i++)
            for (size_t j = 0; j < open[i].nodes[side].count; j++)
                vec_push(&aimed.focus[side], open[i].nodes[side].items[j]);
    aimed.hint = hinted && hinted->answer.witness.trial ? &hinted->answer.witness : NULL;
    Answer answer = local ? whole_ask(&aimed, &open->pair, 1, true) : whole_answer(&aimed);
    vec_free(&aimed.focus[SIDE_BEFORE]);
    vec_free(&aimed.focus[SIDE_AFTER]);
    return answer;
}

static Answer ask_outputs(const Comparison *comparison, const Obligations *obligations) {
    const Obligation *worst = worst_of(obligations);
    Answer answer = ask_aimed(comparison, obligations->open.items, obligations->open.count, worst, false);
    if (answer.verdict >= VERDICT_UNDECIDED && worst && worst->answer.culprit) {
        answer.culprit = worst->answer.culprit;
        answer.replaced = worst->answer.replaced;
    }
    return answer;
}

static bool is_plausible(const Model *model, const Witness *witness) {
    EACH_IN (feed, witness->feeds[SIDE_BEFORE])
        if (!feed_is_plausible(model, feed, witness->style == STYLE_AIMED)) return false;
    return true;
}

/* Where inputs of the whole models, as plausible as the region's own, make it differ too, and the outputs agree on
 * them, what follows makes up for it. Otherwise the outputs' agreement says nothing of it. Where they differ there,
 * that becomes the answer. */
static bool is_made_up_for(const Comparison *comparison, const Obligation *obligation, Answer *answer) {
    if (obligation->answer.moved) return false;
    const Value *value = model_value(comparison->models[SIDE_AFTER], obligation->pair.of[SIDE_AFTER]);
    if (!value || value->is_input || value->graph != comparison->models[SIDE_AFTER]->main) return false;
    Obligation reached = {.answer = ask_aimed(comparison, obligation, 1, obligation, true)};
    bool differs = reached.answer.verdict == VERDICT_DIFFERENT &&
                   (!obligation->answer.rare || is_plausible(comparison->models[SIDE_BEFORE], &reached.answer.witness));
    Comparison brief = *comparison;
    brief.options.trials = 1;
    Answer outputs = differs ? ask_aimed(&brief, obligation, 1, &reached, false) : (Answer){0};
    answer_free(&reached.answer);
    if (outputs.verdict != VERDICT_DIFFERENT) {
        answer_free(&outputs);
        return differs;
    }
    answer_free(answer);
    *answer = outputs;
    return true;
}

static bool is_counterexample(const Comparison *comparison, const Answer *region) {
    const Witness *witness = &region->witness;
    return region->unconstrained && witness->at.of[SIDE_AFTER] && witness->judgement.gap.kind == GAP_NUMBERS &&
           !user_limits_inputs(comparison);
}

static void leave_undecided(const Comparison *comparison, const Obligation *obligation, Answer *answer) {
    const Value *value = model_value(comparison->models[SIDE_AFTER], obligation->pair.of[SIDE_AFTER]);
    answer->culprit = obligation->answer.culprit;
    answer->replaced = obligation->answer.replaced;
    answer->doubted = true;
    if (!obligation->answer.witness.trial || (obligation->answer.moved && obligation->answer.reason))
        answer_conclude(answer, VERDICT_UNDECIDED, "%s, though no trial's outputs show it",
                        name_or_empty(obligation->answer.reason));
    else
        answer_conclude(
            answer, VERDICT_UNDECIDED,
            "\"%s\" differs for inner values that no trial brought about and nothing rules out; give real data "
            "or a range with `input`",
            value ? name_or_empty(value->name) : "");
}

static bool may_differ(const Answer *region) {
    return region->verdict == VERDICT_DIFFERENT || region->unreached[SIDE_BEFORE] || region->unreached[SIDE_AFTER];
}

/* `answer` is what the outputs showed, which was no difference. */
static void weigh_differences(const Comparison *comparison, Obligations *obligations, Answer *answer) {
    bool judged = answer->verdict < VERDICT_UNDECIDED || answer->unused;
    if (comparison->options.only) return;
    if (tolerance_is_given(&comparison->options.tolerance) || (judged && all_inputs_are_given(comparison))) return;
    for (size_t i = 0; i < obligations->open.count && answer->verdict != VERDICT_DIFFERENT && !interrupted(); i++) {
        Obligation *open = &obligations->open.items[i];
        if (open->answer.unused && answer->verdict < VERDICT_UNDECIDED) {
            answer->culprit = open->answer.culprit;
            answer->doubted = true;
            answer_conclude(answer, VERDICT_UNDECIDED, "%s", open->answer.reason);
        }
        if (may_differ(&open->answer) && answer_is_loose(answer)) {
            answer->culprit = open->answer.culprit;
            answer_conclude(answer, VERDICT_UNDECIDED,
                            "a changed region may differ, and the outputs are too noisy to show whether that matters");
            return;
        }
        if (open->answer.verdict != VERDICT_DIFFERENT || (judged && is_made_up_for(comparison, open, answer))) continue;
        if (judged ? is_counterexample(comparison, &open->answer) : open->answer.unconstrained) {
            answer_free(answer);
            *answer = open->answer;
            open->answer = (Answer){0};
            return;
        }
        if (answer->verdict < VERDICT_UNDECIDED) leave_undecided(comparison, open, answer);
    }
}

/* Takes over both. */
static Answer conclude(const Comparison *comparison, Obligations obligations, Answer answer) {
    if (answer.verdict != VERDICT_DIFFERENT) weigh_differences(comparison, &obligations, &answer);
    if (answer.verdict < VERDICT_UNDECIDED) {
        answer.regions = obligations.settled.regions + obligations.open.count;
        answer.proved = obligations.settled.proved;
    }
    obligations_free(&obligations);
    return answer;
}

/* ---- Versions and files ---- */

static bool is_approximate(const Comparison *comparison) {
    return comparison->options.tolerance.any_width || comparison->options.tolerance.approximate;
}

/* A small error in a region may grow on its way out, so only the outputs can be held to a tolerance. */
static Comparison strictly(const Comparison *comparison) {
    Comparison strict = *comparison;
    strict.options.tolerance.rtol = strict.options.tolerance.atol = 0;
    strict.options.only = 0;
    return strict;
}

/* One who names the trials, or gives the data, wants them run. */
static bool wants_trials(const Comparison *comparison) {
    return comparison->options.trials || comparison->options.only ||
           (comparison->input_count && all_inputs_are_given(comparison));
}

static Answer settled_by(Obligations obligations) {
    Answer answer = obligations.settled;
    obligations_free(&obligations);
    return answer;
}

static bool is_small(const Model *model) {
    size_t nodes = 0, weights = 0;
    EACH_NODE (id, model) {
        const Node *node = model_node(model, id);
        for (size_t port = 0; port < node->input_count; port++) {
            const Weight *weight = node->inputs[port] ? value_weight(model, node->inputs[port]) : NULL;
            if (weight) weights += weight_count(weight);
        }
        if (++nodes > FEW_NODES || weights > FEW_WEIGHTS) return false;
    }
    return true;
}

/* A small model costs no more than a region does. */
static bool wants_confirming(const Comparison *comparison, const Obligations *obligations) {
    return obligations->doubted || (!obligations_are_proved(obligations) && is_small(comparison->models[SIDE_AFTER]));
}

/* A region may agree only because its made-up edge is unlike what the model feeds it. */
static Answer confirmed(const Comparison *comparison, Obligations obligations) {
    Comparison own = *comparison;
    own.options.brief = true;
    Answer whole = ask_outputs(&own, &obligations);
    if (whole.verdict == VERDICT_DIFFERENT) return conclude(comparison, obligations, whole);
    answer_free(&whole);
    return settled_by(obligations);
}

/* The first difference is usually a fault, so the regions after it are looked at only if the outputs do not show it. */
static Answer check_versions(const Comparison *comparison, bool runs_whole) {
    Comparison strict = strictly(comparison);
    Obligations obligations = check_regions(&strict, true);
    bool enough = runs_whole ? obligations_are_proved(&obligations) && !wants_trials(comparison)
                             : obligations_are_met(&obligations);
    if (interrupted()) return settled_by(obligations);
    if (enough)
        return !runs_whole && wants_confirming(comparison, &obligations) ? confirmed(comparison, obligations)
                                                                         : settled_by(obligations);
    Answer answer = ask_outputs(comparison, &obligations);
    bool tolerant = tolerance_is_given(&comparison->options.tolerance);
    if (answer.verdict == VERDICT_DIFFERENT || obligations.complete || !obligations.open.count || tolerant)
        return conclude(comparison, obligations, answer);
    Obligations all = check_regions(&strict, false);
    if (all.open.count > obligations.open.count) {
        answer_free(&answer);
        answer = ask_outputs(comparison, &all);
    }
    obligations_free(&obligations);
    return conclude(comparison, all, answer);
}

/* A proof shows that the second model runs where the first does. Of two files, the reverse must hold too. */
static bool is_proved_in_reverse(const Comparison *comparison, const Pairing *structure) {
    Comparison reverse = *comparison;
    Leaf *inputs = NEW_ARRAY(Leaf, comparison->input_count);
    Pair *outputs = NEW_ARRAY(Pair, comparison->output_count);
    Pairing pairing = {0};
    for (int side = 0; side < 2; side++) {
        reverse.models[side] = comparison->models[!side];
        pairing.values[side] = structure ? structure->values[!side] : NULL;
        for (size_t i = 0; i < comparison->output_count; i++) outputs[i].of[side] = comparison->outputs[i].of[!side];
    }
    for (size_t i = 0; i < comparison->input_count; i++) {
        inputs[i] = comparison->inputs[i];
        for (int side = 0; side < 2; side++) inputs[i].of[side] = comparison->inputs[i].of[!side];
    }
    reverse.options.backward = true;
    reverse.inputs = inputs;
    reverse.outputs = outputs;
    Obligations obligations = match_models(&reverse, (MatchOptions){structure ? &pairing : NULL});
    bool proved = obligations_are_proved(&obligations);
    obligations_free(&obligations);
    free(inputs);
    free(outputs);
    return proved;
}

/* Names usually do. Structure costs a look at every weight. */
static Obligations match_by_proof(const Comparison *comparison, Pairing *structure) {
    Obligations obligations = match_models(comparison, (MatchOptions){0});
    Error error;
    if (obligations_are_met(&obligations) ||
        !pair_by_structure(comparison->models[0], comparison->models[1], structure, &error))
        return obligations;
    obligations_free(&obligations);
    return match_models(comparison, (MatchOptions){structure});
}

static Obligations match_by_trials(const Comparison *comparison, const Pairing *structure) {
    Probe probe = {0};
    Error error;
    bool traced = probe_start(&probe, comparison, NULL, &error);
    Obligations obligations = match_models(comparison, (MatchOptions){structure, traced ? &probe.inside : NULL, true});
    probe_free(&probe);
    return obligations;
}

static Answer test_files(const Comparison *comparison, Obligations obligations, const Pairing *structure) {
    Comparison strict = strictly(comparison);
    Answer answer = ask_outputs(comparison, &obligations);
    bool tolerant = tolerance_is_given(&comparison->options.tolerance);
    if (answer.verdict == VERDICT_DIFFERENT || obligations_are_met(&obligations) || tolerant || interrupted())
        return conclude(comparison, obligations, answer);
    obligations_free(&obligations);
    obligations = match_by_trials(&strict, structure);
    const Obligation *worst = worst_of(&obligations);
    if (worst && worst->answer.verdict == VERDICT_DIFFERENT) {
        answer_free(&answer);
        answer = ask_outputs(comparison, &obligations);
    }
    return conclude(comparison, obligations, answer);
}

static Answer check_files(const Comparison *comparison) {
    Pairing pairing = {0};
    Obligations obligations = match_by_proof(comparison, &pairing);
    const Pairing *structure = pairing.values[SIDE_AFTER] ? &pairing : NULL;
    bool proved = obligations_are_proved(&obligations) && !wants_trials(comparison) &&
                  (!comparison->options.symmetric || is_proved_in_reverse(comparison, structure));
    Answer answer = proved || interrupted() ? settled_by(obligations) : test_files(comparison, obligations, structure);
    pairing_free(&pairing);
    return answer;
}

Answer verify_step(const Comparison *comparison) {
    Fault fault = first_fault(comparison->models[SIDE_AFTER], comparison->models[SIDE_BEFORE], true);
    if (fault.message) return invalid(fault, SIDE_AFTER);
    return is_approximate(comparison) ? whole_answer(comparison) : check_versions(comparison, false);
}

Answer verify_models(const Comparison *comparison) {
    const Model *before = comparison->models[SIDE_BEFORE], *after = comparison->models[SIDE_AFTER];
    Fault old = first_fault(before, after, false), now = first_fault(after, before, false);
    if (now.message && !old.message) return invalid(now, SIDE_AFTER);
    if (old.message && !now.message && comparison->options.symmetric) return invalid(old, SIDE_BEFORE);
    if (is_approximate(comparison) || !comparison->output_count) return whole_answer(comparison);
    return before->lineage == after->lineage ? check_versions(comparison, true) : check_files(comparison);
}
