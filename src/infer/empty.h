/* Which sizes users meet at 0. Trials try 0 for these, and proofs take every other size to be at least 1. */
#pragma once

#include "ir/model.h"

/* Whether it follows from more than the sizes of the model's inputs, as the count that a NonZero finds does. */
bool size_depends_on_data(const Model *model, Size size);
/* For a symbol or an opaque size: whether it depends on data, is a cache's length, is compared with 0 by the graph, or
 * belongs to a model that sets `allowzero` and does not convolve along it. It may walk the whole model, so keep the
 * answer. */
bool size_may_be_empty(const Model *model, Size leaf);
/* The same for a reason of its own, and not only because some node sets `allowzero`. */
bool size_counts_from_zero(const Model *model, Size leaf);
