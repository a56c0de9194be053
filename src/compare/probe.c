/* One trial of two models, with all their inner values kept. */
#include "compare/aim/steer.h"
#include "compare/verify.h"

static bool make_trial(Probe *probe, size_t number, Error *error) {
    TrialStatus status = trials_make(&probe->trials, 0, &probe->trial);
    if (status == TRIAL_RAN && number) {
        trial_free(&probe->trial);
        Aims aims = {0};
        if (number >= FIRST_AIMED_TRIAL) aims_find(&aims, &probe->question);
        status = trials_make_aimed(&probe->trials, &aims, number, &probe->trial, &(double){0});
        aims_free(&aims);
    }
    if (status != TRIAL_REJECTED) return true;
    if (probe->trials.settled) return fail(error, "the model rejects the inputs of trial %zu", number + 1);
    /* What an unknown operator does not reach can still be compared. */
    trial_free(&probe->trial);
    *error = probe->trials.refusal;
    return error->kind == ERROR_UNSUPPORTED && trials_suggest(&probe->trials, 0, &probe->trial, error);
}

bool probe_start(Probe *probe, const Comparison *comparison, const Feeds *reference, Error *error) {
    probe->question = question_about(comparison, comparison->outputs, comparison->output_count);
    question_study(&probe->question);
    trials_start(&probe->trials, &probe->question);
    if (!make_trial(probe, comparison->options.only ? comparison->options.only - 1 : 0, error)) return false;
    if (2 * probe->trial.runs[SIDE_BEFORE].bytes > (double)eval_memory())
        return fail_as(error, ERROR_LIMIT, "keeping all inner values would take more than the `memory` setting allows");
    Inside *inside = &probe->inside;
    *inside =
        (Inside){{probe->trial.tasks[SIDE_BEFORE], probe->trial.tasks[SIDE_AFTER]}, comparison->options.tolerance};
    if (reference) inside->tasks[SIDE_BEFORE].model = NULL;
    for (size_t i = 0; reference && i < reference->count; i++)
        trace_set(&inside->traces[SIDE_BEFORE], reference->items[i].value, datum_retain(reference->items[i].datum));
    inside_start(inside, comparison->outputs, comparison->output_count);
    return true;
}

void probe_free(Probe *probe) {
    inside_free(&probe->inside);
    trial_free(&probe->trial);
    trials_free(&probe->trials);
    question_free(&probe->question);
    *probe = (Probe){0};
}
