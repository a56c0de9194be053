/* Chooses numbers for the symbolic sizes of a question's leaves. */
#pragma once

#include "base/random.h"
#include "compare/question.h"
#include "infer/infer.h"

/* The most axes that an input of unknown rank is given. */
enum { GUESSED_RANK = 6 };

typedef struct {
    Size key;       /* a named symbol or an opaque size */
    int axis;       /* where it was first met */
    bool spatial;   /* an image's side or a signal's length, which convolutions shrink */
    bool pinned;    /* by the user, or by data that is given */
    bool stretches; /* a rule ties it for the sake of a broadcast, which would take it at 1 as well */
    Size equals;    /* what the model needs it to be, or SIZE_UNKNOWN */
    Size hint;      /* what its label or an output suggests, or SIZE_UNKNOWN */
    int64_t value;  /* in the present trial */
    int64_t aimed;  /* what an aim wants it to be, or -1 */
} Symbol;

/* What a trial wants of its sizes. */
typedef enum { SIZES_DISTINCT, SIZES_ONES, SIZES_SOME_ONES, SIZES_EQUAL, SIZES_LONG, SIZES_NEAR_CONSTANT } SizeStrategy;

/* What a trial makes of the hints. Nothing rests on a label, so trials must also go against it. */
typedef enum {
    HINTS_FOLLOWED,
    HINTS_IGNORED,
    HINTS_LITERAL,   /* a label such as "past + 1" is worked out as it is written */
    HINTS_STRETCHED, /* its number stands for another size, which was that in the exporter's sample */
} HintUse;

typedef struct {
    const Question *question;
    VEC(Symbol) symbols;
    Map places;          /* from keys to 1 + their place in `symbols` */
    Type *types;         /* of the leaves, with a symbol for every size that was unknown */
    Map aliases;         /* from the first model's own sizes of its inputs to those of the leaves */
    SizeDemands demands; /* of the first model, once `surveyed` */
    bool surveyed;
    bool hinted; /* some symbol has a hint or a label */
    HintUse hints;
    bool long_aim;      /* an aim wants some size to be longer than in any plain trial */
    bool emptied;       /* an aim wants some size to be 0 */
    bool empties_alone; /* and the sizes that rules tie to it do not follow */
    Size single;        /* a symbol that an aim wants to be 1 against the rules; SIZE_UNKNOWN for all, 0 for none */
    size_t scheme;      /* which guess at the model's constraints is in force */
    int first_scale;    /* where those guesses start */
} Sizer;

void sizer_start(Sizer *sizer, const Question *question);
void sizer_free(Sizer *sizer);
/* Gives every symbol a value. Without `random`, the plainest. No single size is stretched past `longest`. Rounds of one
 * strategy single out each symbol in turn. */
void sizer_choose(Sizer *sizer, SizeStrategy strategy, size_t round, Random *random, int64_t longest);
/* Goes on to another guess at the model's constraints. It passes over those that the operators rule out. False when
 * none is left. */
bool sizer_next_scheme(Sizer *sizer);
void sizer_forget_aims(Sizer *sizer);
/* Whether users meet it at 0. */
bool sizer_may_be_empty(const Sizer *sizer, const Symbol *symbol);
/* Under the present values; SIZE_UNKNOWN if they do not say. */
Size sizer_value(const Sizer *sizer, Size size);

/* ---- Relations between the symbols, in relations.c ---- */

/* NULL unless the size is a bare symbol of the leaves. */
Symbol *sizer_symbol(const Sizer *sizer, Size key);
/* Finds the hints. The symbols must have values. */
void sizer_find_hints(Sizer *sizer);
/* Sets the values that follow from others, by rules and as `use` says by hints. */
void sizer_relate(Sizer *sizer, HintUse use, size_t round);
/* After a node failed under the present values, learns what the operators require of them. False if it cannot. */
bool sizer_learn(Sizer *sizer, const Node *failed);
/* Whether the present values meet all that the operators are known to require. */
bool sizer_meets_demands(const Sizer *sizer);
