/* Finds, among the inner values that differ, the first whose difference is a fault. */
#pragma once

#include "compare/answer.h"
#include "compare/inside.h"

typedef struct {
    const Match *match; /* NULL if there is none */
    bool hidden;        /* it fades before the outputs on these inputs, but not on others */
} Blame;

/* Measures the matches up to that one. `outputs_differ` is what is already known of the outputs on these inputs. */
Blame blame_inside(Inside *inside, const Comparison *comparison, bool outputs_differ);
