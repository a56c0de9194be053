/* The normal form behind size.h, for the size*.c files and for code that must take an expression apart.
 *
 * An expression is a polynomial with integer coefficients over atoms. Terms and factors are sorted by their structure,
 * never by when they were interned, so the same expression always prints the same. One that outgrows the limits below
 * becomes SIZE_UNKNOWN, which keeps every operation's cost bounded. */
#pragma once

#include "ir/size.h"

enum { MAX_TERMS = 24, MAX_DEGREE = 8, MAX_WEIGHT = 160 };

typedef enum { ATOM_SYMBOL, ATOM_OPAQUE, ATOM_QUOTIENT, ATOM_MIN, ATOM_MAX, ATOM_BROADCAST } AtomKind;

/* INT64_MIN and INT64_MAX stand for no bound. */
typedef struct {
    int64_t least, most;
} SizeRange;

/* What follows from the structure, worked out once. */
typedef struct {
    SizeRange range;
    int weight; /* the number of atoms in it, written out */
    bool named; /* it can be printed and read back */
} SizeTraits;

typedef struct {
    AtomKind kind;
    Name name;    /* of a symbol, or the label of an opaque size */
    uint64_t key; /* of an opaque size */
    Size a, b;    /* of the others */
    SizeTraits traits;
} Atom;

typedef struct {
    int64_t coefficient;
    const Atom *factors[MAX_DEGREE]; /* NULL after the last */
} SizeTerm;

/* Higher degrees come first, and so the constant comes last. Zero has no terms. */
typedef struct {
    int count;
    bool overflowed;
    SizeTerm terms[MAX_TERMS];
} Polynomial;

static inline int size_term_degree(const SizeTerm *term) {
    int degree = 0;
    while (degree < MAX_DEGREE && term->factors[degree]) degree++;
    return degree;
}

Polynomial size_polynomial(Size size);
Size size_of_polynomial(const Polynomial *polynomial);
void polynomial_add(Polynomial *sum, SizeTerm term);
Size size_of_term(SizeTerm term);
/* Takes one such factor out of the term, if it has one. */
bool size_term_remove(SizeTerm *term, const Atom *factor);

/* As it stands, without simplifying. */
Size size_compound(AtomKind kind, Size a, Size b);
/* With simplifying. */
Size size_combine(AtomKind kind, Size a, Size b);
Size size_of_atom(const Atom *atom);
/* NULL unless the size is one atom and nothing more. */
const Atom *size_atom(Size size);
SizeTraits size_traits(Size size);
/* A total order by structure, with numbers last. */
int size_compare(Size a, Size b);

SizeRange atom_range(const Atom *atom);
SizeRange polynomial_range(const Polynomial *polynomial);
