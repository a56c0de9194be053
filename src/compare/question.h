/* What a check is asked: do these values of two models agree, for all that may be fed at these others? */
#pragma once

#include "compare/judgement.h"
#include "ops/interval.h"

/* By Side; 0 where that side has none. */
typedef struct {
    ValueId of[2];
} Pair;

typedef enum {
    ROLE_FREE,
    ROLE_INDEX, /* into something of known size */
    ROLE_MASK,  /* of 0 and 1 */
    ROLE_COUNT, /* a size, a length or a number of iterations */
    ROLE_SHAPE, /* what a Reshape is to give */
} Role;

/* A place where both sides are fed alike. */
typedef struct {
    ValueId of[2];
    const Type *type;
    const Size *elements; /* if they follow from the sizes */
    Datum fixed;          /* if it is never made up; owned */
    bool ranged;
    double low, high;
    bool limited; /* it is an inner value, and can only be within `limits` */
    Range limits;
    Role role;
    bool sure;     /* of the role, so that no trial goes against it */
    bool additive; /* floats that are added to the scores of a Softmax, as a mask may be */
    Size bound;    /* of an index */
    bool shifted;  /* an index that goes through arithmetic first */
} Leaf;

/* The longest axis in a plain trial, and in an aimed one: past the whole numbers that a float holds. */
enum { LONGEST_PLAIN_SIZE = 4100, LONGEST_SIZE = (1 << 24) + 2 };

typedef struct {
    Name name;
    int64_t size;
} NamedSize;

typedef VEC(NamedSize) NamedSizes;

/* What the user has said. Everything is borrowed. */
typedef struct {
    uint64_t seed;
    Tolerance tolerance;
    bool finite;    /* try no NaN and no infinity */
    bool symmetric; /* neither side is known to be the original, so each must run where the other does */
    bool backward;  /* the second side is the original, and need not be shown to run what it does not read */
    bool presumed;  /* the first side may well be the copy, whose `allowzero` says nothing of what users feed */
    const NamedSize *sizes;
    size_t size_count;
    bool brief;       /* aims that are not required get no more time than in a region */
    bool filled;      /* judge no trial in which something that is fed is empty */
    size_t trials;    /* 0 for as many as the cost allows */
    size_t only;      /* the one trial to replay, from 1; or 0 */
    Map *empty_sizes; /* optional: keeps 1 + what size_may_be_empty says of the original's sizes */
} CheckOptions;

/* Inputs on which two sides part. */
typedef struct Witness Witness;

/* Two models, and how their interfaces correspond. The second model may be NULL. */
typedef struct {
    const Model *models[2];
    CheckOptions options;
    const Leaf *inputs;
    size_t input_count;
    const Pair *outputs;
    size_t output_count;
    /* The nodes at which trials are to be aimed, by Side. Where both lists are empty, those that differ are found. */
    Ids focus[2];
    /* Optional: where a region was found to differ. Trials then try to bring its inner values about. */
    const Witness *hint;
} Comparison;

/* Fill in the models, options, leaves and pairs, then call question_study. The second model may be NULL. */
typedef struct {
    const Model *models[2];
    const CheckOptions *options;
    VEC(Leaf) leaves;
    VEC(Pair) pairs;
    bool local;          /* it is about a region, whose results need not vary */
    Ids focus[2];        /* as in Comparison; borrowed */
    const Witness *hint; /* the same */
    bool amends;         /* something is known to differ on the way, and is to be made up for */

    Ids wanted[2];
    Ids contents[2];       /* every node that may run */
    Ids unread[2];         /* of whole models: results of nodes that no output needs, and that runtimes run anyway */
    bool has_unread[2];    /* there, or in a subgraph or a function */
    Map streams[2];        /* pairs the random nodes */
    VEC(double) constants; /* the small constants and float attributes that the nodes use */
    VEC(int64_t) integers; /* the same for integers */
    VEC(Name) strings;
    size_t convolutions;
    bool reads_elements; /* some leaf is read for more than its shape */
} Question;

static inline bool question_is_brief(const Question *question) {
    return question->local || question->options->brief;
}

/* Not yet studied: whether these pairs agree for all the models' inputs. */
Question question_about(const Comparison *comparison, const Pair *pairs, size_t count);
void question_study(Question *question);
/* Whether some size of its leaves is no number. */
bool question_has_free_sizes(const Question *question);
void question_free(Question *question);
/* Works out what the leaf is used as. */
void leaf_find_role(Leaf *leaf, const Model *model, ValueId value);
/* Whether it follows from constants, from shapes, and from values that Clip and its kin leave only one number to be. */
bool value_is_clamped(const Model *model, ValueId value);
