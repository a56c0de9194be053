/* The range of each value, found without running the model: from constants and weights, symbolic sizes, and what the
 * caller assumes of the inputs.
 *
 *     Ranges *ranges = ranges_new(model, (RangeOptions){0});
 *     ranges_assume(ranges, input, range_between(0, 1));
 *     Range range = ranges_of(ranges, value);
 *     ranges_free(ranges);
 *
 * A range holds for every run that does not fail, in the declared types, in any runtime that follows ONNX to within a
 * few roundings. It may be far too wide, and is never too narrow, but that a function such as a Tanh is held to
 * its own limits, which onnxruntime can pass by a rounding. Where nothing before a value may be infinite, it
 * also holds with more digits, as in a widened run. That of a sequence holds for all its tensors, and that of a value
 * in a loop for all iterations. What an unknown operator or a function gives, and a string, can be anything.
 *
 * A value is worked out when first asked for, with those that it depends on. A weight is read only if a rule needs it,
 * and what was found stays with the weight, for all versions and all Ranges. */
#pragma once

#include "ir/model.h"
#include "ops/interval.h"

typedef struct {
    /* The inputs' floats are neither NaN nor infinite, unless ranges_assume says so. */
    bool finite_inputs;
    /* No axis of an input is empty, unless ranges_assume_size says so. */
    bool filled_inputs;
} RangeOptions;

typedef struct Ranges Ranges;

/* It keeps the model as it is now: later edits of a draft are not seen. */
Ranges *ranges_new(const Model *model, RangeOptions options);
/* Accepts NULL. */
void ranges_free(Ranges *ranges);

/* Takes this as the range of a value, such as an input. Each of these two forgets what was worked out. */
void ranges_assume(Ranges *ranges, ValueId value, Range range);
/* `leaf` is a symbol or an opaque size, as inference gives it. */
void ranges_assume_size(Ranges *ranges, Size leaf, int64_t least, int64_t most);

/* When interrupted, it gives all that the value's type holds. */
Range ranges_of(Ranges *ranges, ValueId value);
Range ranges_of_size(Ranges *ranges, Size size);
/* Whether a rule bounded the node's outputs. If not, they can be anything only because govsh cannot tell. */
bool ranges_has_rule(Ranges *ranges, NodeId node);
