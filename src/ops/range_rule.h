/* For an operator's range rule, which bounds its outputs from the ranges of its inputs. src/infer/range.h runs them.
 *
 * A rule is called after the shape rule has passed, so `params` hold what that could parse. Each output starts as all
 * that its type holds, and a rule narrows those that it can. It must cover every runtime that follows ONNX: see
 * range_slack and range_sum. An operator that moves elements needs no rule. */
#pragma once

#include "ops/interval.h"
#include "ops/op.h"
#include "ops/weight_summary.h"

/* How a value follows from an earlier one, `source`. Intervals alone would not see that x / sqrt(mean(x * x) + epsilon)
 * is small. The two are broadcast together, and `size` is the magnitude of the source's element. */
typedef enum {
    TIE_NONE,
    TIE_SQUARE,    /* value + error >= factor * size^2 */
    TIE_MAGNITUDE, /* value + error >= factor * size */
    TIE_INVERSE,   /* 0 <= value <= factor / size */
    TIE_IS_NAN,    /* true just where the source is NaN */
} TieKind;

typedef struct {
    TieKind kind;
    ValueId source;
    double factor, error;
    bool of_rows; /* `size` is the length of the element's whole row */
} Tie;

/* A row runs along the last axis. These bound its finite elements, and are infinite where nothing is known. */
typedef struct {
    double sum;    /* of magnitudes */
    double length; /* the root of the sum of squares */
} RowNorms;

typedef struct {
    Range range;
    RowNorms rows;
    Tie tie;
} RangeFact;

struct RangeCall {
    OpCall *call;
    const Node *node;
    RangeFact *out; /* one for each of the node's outputs */
    /* For the engine to fill. A weight is read only when `fact_of` is asked for it. */
    RangeFact (*fact_of)(RangeCall *rule, ValueId value);
    Range (*size_range)(RangeCall *rule, Size size);
    /* Takes a range for each input of a subgraph, and gives one for each output. */
    void (*graph_ranges)(RangeCall *rule, GraphId graph, const Range *inputs, Range *outputs);
};

static inline RangeFact fact_of_range(Range range) {
    return (RangeFact){range, {INFINITY, INFINITY}};
}

/* An input that is absent, or has no element, counts as 0. */
RangeFact range_fact_in(RangeCall *rule, size_t port);
Range range_in(RangeCall *rule, size_t port);
/* The stored tensor at an input, or NULL. */
const Weight *range_weight_in(const RangeCall *rule, size_t port);
/* Of the tensors in an input or an output, which may be a sequence. */
DType range_dtype_in(const RangeCall *rule, size_t port);
DType range_dtype_out(const RangeCall *rule, size_t port);
DType type_leaf_dtype(const Type *type);
/* How long an axis of an input is, and how many elements its axes `from` to `to - 1` span. */
Range range_of_dim(RangeCall *rule, size_t port, int axis);
Range range_of_dims(RangeCall *rule, size_t port, int from, int to);
/* Of any count of elements. */
Range range_of_count(RangeCall *rule, Size count);

/* Sets an output as range_fitted does; or, for elements that were only selected, as range_kept does. */
void range_out(RangeCall *rule, size_t port, Range range);
void range_out_kept(RangeCall *rule, size_t port, Range range);

/* Whole rules. Every output is made of the elements at the PORT_DATA inputs; output 0 holds only zeros and ones. */
void range_of_data(RangeCall *rule);
void range_of_flags(RangeCall *rule);

/* ---- Rows and ties (range_tie.c) ---- */

/* Of an input once it is broadcast to output 0. */
RowNorms range_rows_in(RangeCall *rule, size_t port);
/* Sets output 0's, with room for its rounding. */
void range_rows_out(RangeCall *rule, RowNorms rows);
/* Gives output 0 a tie, with room for its rounding. */
void range_tie_out(RangeCall *rule, Tie tie);
/* Each of these adds what ties and rows tell to output 0, whose range is set. `port` is that of the operand. */
void range_tie_square(RangeCall *rule);
void range_tie_root(RangeCall *rule);
void range_tie_inverse(RangeCall *rule, size_t port, Range numerator);
void range_tie_at_least(RangeCall *rule, size_t port, double added);
void range_tie_product(RangeCall *rule);
void range_tie_quotient(RangeCall *rule);

/* ---- Products and normalizations (range_product.c) ---- */

/* Sums of `count` products of an input's elements with a weight's. */
typedef struct {
    size_t input, weight;
    Range count;
    bool by_rows;  /* each sum runs along a row of the input */
    bool by_lanes; /* each sum runs within one lane of the weight */
    LaneAxis lanes;
    bool padded; /* some terms may be left out */
} Contraction;

Range range_contraction(RangeCall *rule, const Contraction *contraction);
/* `a + b` where the two are summed as one, such as a product and its bias. */
Range range_add_loosely(Range a, Range b, DType dtype);
/* Of x over the root of its mean square plus epsilon, in groups of `count`, whether or not it is centred first. */
Range range_standardized(Range x, Range count, double epsilon, DType dtype);
/* Sets output 0 to that, times the input `weight`, plus the input `bias`; SIZE_MAX is no port. With `by_rows`, each
 * group is made of whole rows. */
void range_normalize(RangeCall *rule, Range x, Range count, size_t weight, size_t bias, bool by_rows);
