#include "compare/obligation.h"

Verdict obligations_count(Obligations *obligations, const Answer *answer) {
    Answer *total = &obligations->settled;
    if (answer->verdict >= VERDICT_UNDECIDED) return answer->verdict;
    total->verdict = MAX(total->verdict, answer->verdict);
    total->regions += answer->regions;
    total->proved += answer->proved;
    total->trials = MAX(total->trials, answer->trials);
    total->error = MAX(total->error, answer->error);
    total->absolute = MAX(total->absolute, answer->absolute);
    return answer->verdict;
}

bool obligations_are_met(const Obligations *obligations) {
    return obligations->complete && !obligations->open.count;
}

bool obligations_are_proved(const Obligations *obligations) {
    return obligations_are_met(obligations) && obligations->settled.proved == obligations->settled.regions;
}

void obligation_free(Obligation *obligation) {
    answer_free(&obligation->answer);
    vec_free(&obligation->nodes[SIDE_BEFORE]);
    vec_free(&obligation->nodes[SIDE_AFTER]);
}

void obligations_free(Obligations *obligations) {
    for (size_t i = 0; i < obligations->open.count; i++) obligation_free(&obligations->open.items[i]);
    vec_free(&obligations->open);
    *obligations = (Obligations){0};
}
