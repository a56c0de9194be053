/* Chooses numbers for the symbolic sizes of a question's leaves. */
#pragma once

#include "base/random.h"
#include "compare/question.h"

typedef struct {
    Size key;      /* a named symbol or an opaque size */
    int axis;      /* where it was first met */
    bool spatial;  /* an image's side or a signal's length, which convolutions shrink */
    bool pinned;   /* by the user, or by data that is given */
    Size equals;   /* what the model needs it to be, or SIZE_UNKNOWN */
    int64_t value; /* in the present trial */
} Symbol;

/* What a trial wants of its sizes. */
typedef enum { SIZES_DISTINCT, SIZES_ONES, SIZES_SOME_ONES, SIZES_EQUAL, SIZES_LONG, SIZES_NEAR_CONSTANT } SizeWish;

typedef struct {
    const Question *question;
    VEC(Symbol) symbols;
    Map places;      /* from keys to 1 + their place in `symbols` */
    Type *types;     /* of the leaves, with a symbol for every size that was unknown */
    size_t scheme;   /* which guess at the model's constraints is in force */
    int first_scale; /* where those guesses start */
} Sizer;

void sizer_start(Sizer *sizer, const Question *question);
void sizer_free(Sizer *sizer);
/* Gives every symbol a value. Without `random`, the plainest. No single size is stretched past `longest`. Rounds of one
 * wish single out each symbol in turn. */
void sizer_choose(Sizer *sizer, SizeWish wish, size_t round, Random *random, int64_t longest);
/* Learns from a node that failed under the present values that two sizes must be equal. False if it cannot. */
bool sizer_learn(Sizer *sizer, const Node *failed);
/* Goes on to another guess at the model's constraints. False when none is left. */
bool sizer_next_scheme(Sizer *sizer);
/* Under the present values; SIZE_UNKNOWN if they do not say. */
Size sizer_value(const Sizer *sizer, Size size);
