/* Inside src/symbolic: how terms, variables and cases are kept. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "symbolic/terms.h"

/* With the words that each holds. */
typedef enum {
    TERM_NONE,
    TERM_INDEX,        /* an offset, then each variable and its step */
    TERM_NOT_NEGATIVE, /* an index */
    TERM_READ,         /* a source and a place */
    TERM_APPLY,        /* a function and its arguments */
    TERM_SELECT,       /* a condition and two arms */
    TERM_LESS,         /* from here to TERM_ROOT, two operands and a type */
    TERM_EQUAL,
    TERM_PLUS,
    TERM_TIMES,
    TERM_OVER,
    TERM_NEGATED,
    TERM_RECIPROCAL,
    TERM_ROOT,
    /* A variable and a summand. As a part of a TERM_LINEAR, it takes in that part's factor, which may thus depend on
     * the variable. */
    TERM_SUM,
    TERM_CLOSED, /* a term that is not to be taken apart */
    TERM_LINEAR, /* a constant, then each part and its constant factor */
    /* The constants, which depend on variables only through the places at which they read weights. */
    TERM_NUMBER, /* the bits of a double */
    TERM_WEIGHT, /* one of `tables` and a place */
    TERM_CONSTANT_PLUS,
    TERM_CONSTANT_TIMES,
    TERM_CONSTANT_RECIPROCAL,
    TERM_CONSTANT_ROOT,
} TermKind;

/* Sums are numbered by how deep they nest. A set of them is a mask of bits. */
typedef uint32_t Levels;
enum { MAX_LEVELS = 32, MAX_PARTS = 16 };

typedef struct {
    TermKind kind;
    uint32_t start, count; /* in `words` */
    Levels free, bound;    /* the sums around it that it depends on; those that a TERM_SUM closes */
    double low, high;      /* of a constant */
} TermRecord;

typedef struct {
    Size bound;
    Levels levels;
    Term source;      /* of a variable that stands for a term, which therefore cannot be split into cases */
    bool broadcast;   /* it is that index, or else 0 */
    Term replacement; /* in the present case */
} VariableRecord;

typedef struct {
    Tensor *tensor;
    double low, high;
    bool ordinary; /* every element is finite, and a double holds it */
    bool uniform;
    bool counts; /* they are integers, each `step` above the one before */
    int64_t step;
} WeightTable;

/* From least to most urgent. */
typedef enum { SPLIT_NONE, SPLIT_TRUTH, SPLIT_EACH, SPLIT_RANGE, SPLIT_DIGITS } SplitKind;

/* What to try if a claim fails. */
typedef struct {
    SplitKind kind;
    Variable variable;
    Size at; /* where a range is cut, or the radix of the low digit */
    Term condition;
} Split;

struct Terms {
    TermRules rules;
    VEC(TermRecord) records;
    VEC(int64_t) words;
    Map interned;
    VEC(VariableRecord) variables;
    Map keyed_variables;
    VEC(Size) nonempty; /* sizes that are at least 1, as they bound a variable of the claim */
    VEC(WeightTable) tables;
    Map table_places, agreements;
    double rounding; /* of the finest float type in which constants were combined */

    Variable open[MAX_LEVELS];
    int depth;
    Split split;
    Map truths;       /* from the conditions that this case decides to 1 + their truth */
    VEC(Term) chosen; /* those that stand for all that differ from them by the rounding of constants */
    size_t cases;
};

Term term_intern(Terms *terms, TermRecord record, const int64_t *words);
/* `b` is 0 for one operand. `dtype` is the type in which it rounds or wraps, if it does. */
Term term_of_operands(Terms *terms, TermKind kind, DType dtype, Term a, Term b);
/* The one of several that differ only by the rounding of constants, or by a condition that this case decides. */
Term term_representative(Terms *terms, Term term);

static inline TermRecord term_record(const Terms *terms, Term term) {
    return terms->records.items[term];
}

static inline TermKind term_kind(const Terms *terms, Term term) {
    return terms->records.items[term].kind;
}

static inline int64_t term_word(const Terms *terms, Term term, size_t place) {
    return terms->words.items[terms->records.items[term].start + place];
}

static inline Term term_operand(const Terms *terms, Term term, size_t place) {
    return (Term)term_word(terms, term, place);
}

static inline bool term_is_constant(const Terms *terms, Term term) {
    return term_kind(terms, term) >= TERM_NUMBER;
}

/* ---- Indices ---- */

enum { MAX_INDEX_VARIABLES = 16 };

typedef struct {
    Size offset;
    int count;
    struct {
        Variable variable;
        Size step;
    } parts[MAX_INDEX_VARIABLES];
} Index;

/* False if the term is no index. */
bool index_unpack(const Terms *terms, Term term, Index *index);
Term index_pack(Terms *terms, const Index *index);
Size terms_size(const Terms *terms, Size size);
bool terms_at_most(const Terms *terms, Size a, Size b);
Variable variable_new(Terms *terms, Size bound, Levels levels);
/* The same variable for the same key and bound. */
Variable variable_keyed(Terms *terms, uint64_t key, VariableRecord record);
/* Whether it is a variable of the claim, or a part of one. */
bool variable_has_cases(const Terms *terms, Variable variable);
void terms_suggest(Terms *terms, Split split);
/* The truth of `index >= 0`. */
Term index_not_negative(Terms *terms, Term index);

/* ---- Sums of parts with constant factors ---- */

typedef struct {
    Term constant;
    int count;
    struct {
        Term term, factor;
    } parts[MAX_PARTS];
} Linear;

Linear linear_of(Terms *terms, Term term);
Term linear_pack(Terms *terms, const Linear *linear);
Term constant_number(Terms *terms, double real);
/* For the four kinds that combine constants. 0 if the result may not be finite. */
Term constant_combine(Terms *terms, TermKind kind, Term a, Term b);
/* Goes through every value of their variables. Stored constants must be equal, and computed ones within rounding. */
bool constants_agree(Terms *terms, Term a, Term b);
