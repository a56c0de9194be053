/* Follows the elements of small tensors through the operators that compute with sizes. */
#pragma once

#include "infer/fact.h"

/* For a call whose shape rule has passed. `inputs` has NULL at absent ports, and `outputs` hold their types already.
 * False if the inputs are constants and the operator fails on them. */
bool follow_elements(const OpCall *call, const Fact *const *inputs, Fact *outputs, Error *error);
/* The part of that for arithmetic, comparisons, casts and reductions. */
void follow_arithmetic(const OpCall *call, const Fact *const *inputs, Fact *output);
/* An input's elements as fractions over one denominator, each SIZE_UNKNOWN if nothing is known of it. False if the
 * tensor is not small. */
bool read_fractions(const Fact *fact, Size *numerators, int64_t *denominator);
