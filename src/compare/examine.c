#include "compare/examine.h"

#include "base/interrupt.h"
#include "infer/infer.h"

/* Other weights in the same arrangement need only show that they are right. Other small constants may matter only at
 * odd inputs, so those get every trial until the step has cost this much, and one round of styles after it. */
enum { REPEAT_TRIALS = 2 };
#define STEP_BUDGET 3e10
#define LONG_STEP_BUDGET 2e11

static bool same_elements(const Model *const *models, Pair pair) {
    const Size *before = known_elements(models[SIDE_BEFORE], pair.of[SIDE_BEFORE]);
    const Size *after = before ? known_elements(models[SIDE_AFTER], pair.of[SIDE_AFTER]) : NULL;
    const Type *type = after ? infer_type(models[SIDE_BEFORE], pair.of[SIDE_BEFORE]) : NULL;
    if (!after || type != infer_type(models[SIDE_AFTER], pair.of[SIDE_AFTER])) return false;
    for (Size i = 0; i < type_element_count(type); i++)
        if (!size_surely_equal(before[i], after[i])) return false;
    return true;
}

static size_t trials_for(const Examiner *examiner, const Region *region) {
    if (map_has(&examiner->kinds, region->kind)) return REPEAT_TRIALS;
    if (examiner->cost < STEP_BUDGET || !map_has(&examiner->families, region->family)) return 0;
    return examiner->cost < LONG_STEP_BUDGET ? STYLE_COUNT : REPEAT_TRIALS;
}

static Answer try_region(Examiner *examiner, Region *region, bool every_arm) {
    Answer answer = {.unconstrained = region->unconstrained};
    uint64_t known = every_arm ? 0 : map_get(&examiner->verdicts, region->exact);
    if (known || !region->closed) {
        answer.verdict = known ? (Verdict)(known - 1) : VERDICT_UNDECIDED;
        return answer;
    }
    CheckOptions options = *region->question.options;
    options.trials = trials_for(examiner, region), options.only = 0, options.symmetric = false;
    region->question.options = &options;
    question_study(&region->question);
    answer = question_answer(&region->question);
    region->question.options = NULL;
    answer.unconstrained =
        region->unconstrained && (!region->opaque || answer.witness.judgement.gap.kind == GAP_NUMBERS);
    if (answer.verdict < VERDICT_UNDECIDED && 2 * answer.inconclusive > answer.trials)
        answer_conclude(&answer, VERDICT_UNDECIDED, "most trials of the changed region could not be judged");
    examiner->cost += answer.cost;
    map_put(&examiner->verdicts, region->exact, answer.verdict + 1);
    if (answer.verdict >= VERDICT_UNDECIDED) return answer;
    map_add(&examiner->kinds, region->kind);
    map_add(&examiner->families, region->family);
    if (every_arm && answer.idle[SIDE_BEFORE].count + answer.idle[SIDE_AFTER].count)
        answer_conclude(&answer, VERDICT_UNDECIDED, "no trial took one arm of an If");
    return answer;
}

static bool is_congruent(Examiner *examiner, const Pair *pairs, size_t count, Reach reach) {
    Region region = region_find(&examiner->kinship, pairs, count, reach);
    examiner->walked += region.size;
    question_free(&region.question);
    return region.congruent;
}

static bool are_proved(Examiner *examiner, const Pair *pairs, size_t count) {
    size_t same = 0;
    while (same < count && same_elements(examiner->kinship.comparison->models, pairs[same])) same++;
    return same == count || is_congruent(examiner, pairs, count, REACH_BALANCED);
}

static bool types_differ(const Comparison *comparison, const Pair *pairs, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (types_contradict(infer_type(comparison->models[SIDE_BEFORE], pairs[i].of[SIDE_BEFORE]),
                             infer_type(comparison->models[SIDE_AFTER], pairs[i].of[SIDE_AFTER])))
            return true;
    return false;
}

Answer examine(Examiner *examiner, const Pair *pairs, size_t count, unsigned mode) {
    if (are_proved(examiner, pairs, count)) return (Answer){VERDICT_IDENTICAL, .proved = 1};
    bool hopeless = types_differ(examiner->kinship.comparison, pairs, count);
    Answer answer = {VERDICT_UNDECIDED};
    size_t size = SIZE_MAX;
    Reach farthest = mode & EXAMINE_AMENDS ? REACH_PRODUCTS : REACH_BEYOND;
    for (Reach reach = 0; reach <= farthest && answer.verdict >= VERDICT_UNDECIDED && !interrupted(); reach++) {
        if (hopeless && answer.verdict == VERDICT_DIFFERENT) break;
        Region region = region_find(&examiner->kinship, pairs, count, reach);
        examiner->walked += region.size;
        if (region.size != size) {
            answer_free(&answer);
            answer = region.congruent ? (Answer){VERDICT_IDENTICAL, .proved = 1}
                                      : try_region(examiner, &region, mode & EXAMINE_EVERY_ARM);
        }
        size = region.size;
        question_free(&region.question);
    }
    return answer;
}

void examiner_forget(Examiner *examiner) {
    map_free(&examiner->verdicts);
    map_free(&examiner->kinds);
    map_free(&examiner->families);
}

void examiner_free(Examiner *examiner) {
    examiner_forget(examiner);
    kinship_free(&examiner->kinship);
}
