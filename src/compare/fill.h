/* Makes up the elements of an input. */
#pragma once

#include "base/random.h"
#include "compare/question.h"

/* In the order in which they are tried, so that a costly model gets the most telling ones. */
/* Timestamps are the large numbers that models meet most. */
enum { SECONDS_NOW = 1800000000 };

typedef enum {
    STYLE_PLAIN,
    STYLE_POSITIVE,
    STYLE_WIDE,
    STYLE_SMALL,
    STYLE_TIES,
    STYLE_ZEROS,
    STYLE_NEGATIVE,
    STYLE_CONSTANTS,
    STYLE_NAN,
    STYLE_TINY,
    STYLE_LARGE,
    STYLE_INFINITE,
    STYLE_MIXED,
    STYLE_LARGE_POSITIVE,
    STYLE_CLUSTERED,
    STYLE_ALIKE,
    STYLE_COUNT,
    STYLE_AIMED, /* plain, but for what an aim has planted */
} Style;

const char *style_text(Style style);
/* Whether real data might look like this. */
bool style_is_ordinary(Style style);

/* How narrowly integers are drawn, after a model has rejected freer ones. */
typedef enum { NARROWING_NONE, NARROWING_SOME, NARROWING_MUCH, NARROWING_MOST } Narrowing;

typedef struct {
    const Question *question;
    const Leaf *leaf;
    Style style;
    Narrowing narrowing;
    int64_t bound;        /* of an index, under this trial's sizes; 0 if unknown */
    const Tensor *around; /* a default that the elements are to stay near, or NULL */
    Random random;
    Random shared; /* gives the same draws for every leaf of the trial */
    bool unmasked; /* a mask hides nothing */
    bool ones;     /* floats are all 1, as in a mask that hides nothing */
    size_t round;  /* of the styles, from 0; the first may be the only one */
} Filler;

void fill_tensor(Filler *filler, Tensor *tensor);
/* The part of that for a leaf that is `limited`. */
void confine_tensor(Filler *filler, Tensor *tensor);
