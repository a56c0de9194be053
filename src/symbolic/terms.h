/* Terms: what one element of a tensor is, at a position that is left open, for sizes that are left open.
 *
 * Terms are kept in a normal form and compared as numbers, so two that are equal are equal everywhere. The normal form
 * knows less than algebra does, on purpose. It moves moderate constants through sums and products, and it never cancels
 * a variable or regroups two with a third term, since in floats that can turn a result into noise or into an overflow.
 */
#pragma once

#include "ir/size.h"
#include "tensor/tensor.h"

/* 0 stands for a term that could not be formed. It spreads through every function here. */
typedef uint32_t Term;
typedef uint32_t Variable;
typedef struct Terms Terms;

/* What must stay as it is even over the reals, since what follows makes much of it. */
typedef enum {
    KEEP_ZEROS = 1 << 0,    /* no law is used that may turn a zero into another, or into a rounding error */
    KEEP_EXTREMES = 1 << 1, /* nor one that takes back a factor by which the lowest float would have overflowed */
} Care;

typedef struct {
    /* Floats are real numbers, and constants that were folded may be off by their rounding. Otherwise only what keeps
     * every bit is used. */
    bool over_reals;
    unsigned care;
    /* What is known of sizes beyond their own form: one form for those that are equal, and an order. */
    Size (*normalize)(void *context, Size size);
    bool (*at_most)(void *context, Size a, Size b);
    void *context;
} TermRules;

Terms *terms_new(TermRules rules);
void terms_free(Terms *terms);
/* For the terms that are formed from now on. */
void terms_set_care(Terms *terms, unsigned care);

/* ---- Claims ---- */

typedef enum { CLAIM_HOLDS, CLAIM_OPEN, CLAIM_ABANDONED } ClaimResult;

/* A position from 0 to `bound - 1`. A claim says nothing where a bound is 0. */
Variable terms_variable(Terms *terms, Size bound);
/* Whether `claim` holds for every value of the variables. While it is open, they are split into cases. It is called for
 * each, and must form its terms anew each time. */
bool terms_hold(Terms *terms, ClaimResult (*claim)(void *context), void *context);
bool terms_equal(Terms *terms, Term a, Term b);
/* How many sums are open. A term that was formed at one depth must not be used at a smaller one. */
int terms_depth(const Terms *terms);

/* ---- Indices: integers that are linear in the variables. Whole numbers and the two truth values are indices too. */

Term index_of_variable(Terms *terms, Variable variable);
Term index_of_size(Terms *terms, Size size);
/* a + b * factor */
Term index_plus(Terms *terms, Term a, Term b, Size factor);
/* a * factor + offset */
Term index_map(Terms *terms, Term a, Size factor, Size offset);
/* Both are 0 if they are not linear in this case. */
void index_divide(Terms *terms, Term index, Size divisor, Term *quotient, Term *remainder);
Term index_flatten(Terms *terms, int rank, const Size *dims, const Term *index);
/* The position in a tensor of shape `to` that has the same place in row-major order. */
void index_reshape(Terms *terms, int rank, const Size *dims, const Term *index, int to_rank, const Size *to, Term *at);
/* The position on an axis of length `from` that is read for a position on an axis that it was broadcast to. */
Term index_broadcast(Terms *terms, Term index, Size from, Size to);
/* The position that any integer term stands for on an axis, where it is in range and a negative one counts back. */
Term index_on_axis(Terms *terms, Term integer, Size length);
/* The truth of `index < limit`. */
Term index_below(Terms *terms, Term index, Size limit);
/* False if it is no index, or these are not known. */
bool index_bounds(Terms *terms, Term index, Size *least, Size *most);
/* Whether it takes both of those values, as it does unless it stands for data. */
bool index_reaches_bounds(Terms *terms, Term index);

/* ---- Elements ---- */

Term term_of_real(Terms *terms, DType dtype, double real);
/* Whether it is one number, whatever the variables are. */
bool term_is_real(Terms *terms, Term term, double *real);
bool term_is_integer(Terms *terms, Term term, int64_t *integer);
/* An element, in row-major order, of a tensor about which nothing is known but that `source` identifies it. */
Term term_read(Terms *terms, uint64_t source, Term place);
/* The same of a constant, which may lie at any alignment. */
Term term_of_constant(Terms *terms, const Tensor *tensor, Term place);
/* A function about which nothing is known but that `function` identifies it. */
Term term_apply(Terms *terms, uint64_t function, const Term *arguments, size_t count, bool commutes);

/* Integers wrap around, and their quotient is truncated. */
Term term_add(Terms *terms, DType dtype, Term a, Term b);
Term term_subtract(Terms *terms, DType dtype, Term a, Term b);
Term term_multiply(Terms *terms, DType dtype, Term a, Term b);
Term term_divide(Terms *terms, DType dtype, Term a, Term b);
Term term_negate(Terms *terms, DType dtype, Term a);
Term term_square_root(Terms *terms, DType dtype, Term a);

/* Opens a sum over the index that it gives, from 0 to `extent - 1`. term_sum closes the latest. */
Term term_open_sum(Terms *terms, Size extent);
Term term_sum(Terms *terms, DType dtype, Term summand);

/* 1 or 0 if that is what a boolean term is in this case, otherwise -1. */
int term_truth(Terms *terms, Term condition);
/* An arm that is not taken may be 0. */
Term term_select(Terms *terms, Term condition, Term yes, Term no);
Term term_not(Terms *terms, Term a);
Term term_and(Terms *terms, Term a, Term b);
Term term_or(Terms *terms, Term a, Term b);
Term term_less(Terms *terms, DType dtype, Term a, Term b);
Term term_equal(Terms *terms, DType dtype, Term a, Term b);
