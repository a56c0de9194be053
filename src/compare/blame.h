/* Finds, among the inner values that differ, the first whose difference is a fault. */
#pragma once

#include "compare/answer.h"
#include "compare/inside.h"

typedef enum {
    FAULT_NONE,
    FAULT_LIKELY, /* nothing was found to make up for it, but values that no model input gives may be why */
    FAULT_CERTAIN,
} Certainty;

typedef struct {
    const InnerPair *match; /* NULL if there is none */
    Certainty certainty;
} Blame;

/* Measures the matches up to that one. `outputs_differ` is what is already known of the outputs on these inputs. */
Blame blame_inside(Inside *inside, const Comparison *comparison, bool outputs_differ);
