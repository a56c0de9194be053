/* The parts of two models that compute some pairs of values, back to values that the models have in common. */
#pragma once

#include "compare/question.h"
#include "infer/range.h"

/* Which values of two models are taken to be equal. */
typedef struct {
    const Comparison *comparison;
    /* The value on the other side, or 0. It is never asked about constants. */
    ValueId (*partner)(void *context, Side side, ValueId value);
    void *context;
    /* Optional, for proofs, where several values of the second model may be equal to one of the first. */
    ValueId (*equal)(void *context, ValueId after);
    Map inputs[2];  /* from values to the comparison's Leaf */
    Ranges *ranges; /* of the first model; made when first asked for */
} Kinship;

void kinship_start(Kinship *kinship);
/* With what the user has said of the inputs. */
Ranges *kinship_ranges(Kinship *kinship);
void kinship_free(Kinship *kinship);

/* How far a region reaches back past the nearest common values. What lies before them may limit what they hold. */
typedef enum {
    REACH_NEAREST,
    REACH_BALANCED, /* past values that only one side reads */
    REACH_NEAR,     /* a few nodes */
    REACH_PRODUCTS, /* to products with weights and the like, whose results can be anything */
    REACH_BEYOND,   /* past one layer of those */

} Reach;

typedef struct {
    Question question; /* not yet studied */
    size_t size;       /* nodes on both sides */
    bool closed;       /* every value that it starts from can be made up */
    bool unconstrained;
    bool opaque; /* a size at its edge depends on data */
    /* Regions with one `exact` hash ask the same thing. Those of one `kind` differ in large weights at most, and those
     * of one `family` in any constants. */
    uint64_t exact, kind, family;
    bool retuned; /* its two sides differ only in floats among their constants and attributes */
} Region;

/* Free its question. */
Region region_find(const Kinship *kinship, const Pair *pairs, size_t count, Reach reach, bool amends);
/* Gives each inner value at its edge the range that it has in the first model, rounded out unless `exactly`. */
void region_limit(Region *region, Kinship *kinship, bool exactly);
/* Sets the hashes and `retuned`. */
void region_describe(Region *region);
/* The elements of a small integer tensor, if inference knows them all. */
const Size *known_elements(const Model *model, ValueId value);
