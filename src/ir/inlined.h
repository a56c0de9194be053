/* How many nodes a call stands for. Thirty functions that each call the one before twice stand for a billion. */
#pragma once

#include "base/map.h"
#include "ir/model.h"

/* Calls that stand for more are neither inlined nor run. */
enum { MAX_INLINED_NODES = 20 * 1000 * 1000 };

/* Counts up to just past the limit, which is also what a function that calls itself gets. `sizes` starts as {0}, and
 * holds while the model does not change. */
size_t inlined_size(const Model *model, const Node *node, Map *sizes);
