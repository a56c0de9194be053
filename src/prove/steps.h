/* Where a difference that is nothing over the reals becomes a large one. */
#pragma once

#include "ir/model.h"

typedef struct {
    bool step;    /* a rounding does: over the reals x / 3 * 3 is x, yet its Floor is another */
    bool divisor; /* the sign of a zero does */
} Sensitivity;

/* Of what elementwise and selecting operators, calls and subgraphs make of a value, as far as 64 values on. */
Sensitivity value_sensitivity(const Model *model, ValueId value);
/* Whether it turns a rounding of a float into a step, as a Floor or a cast to an integer does. */
bool node_steps(const Model *model, const Node *node, DType from, DType to);
/* Whether a zero at this port can give an infinity, whose sign is then the zero's. */
bool node_divides_by(const Model *model, const Node *node, size_t port);
