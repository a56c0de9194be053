/* Matches one pattern at one root, by backtracking. */
#pragma once

#include "rewrite/levels.h"
#include "rewrite/node_set.h"
#include "rewrite/pattern.h"

typedef struct {
    bool bound;
    ValueId value; /* 0 if absent. Of an attribute: the constant input that gives it, if one does. */
    uint32_t count;
    union {
        const ValueId *values;
        const Size *sizes; /* one for a single size */
        const Attr *attr;  /* NULL if it is neither written nor has a default */
        const Node *node;  /* whose attributes are meant, but for those that `term` names */
    };
    const Term *term;
} Binding;

typedef struct {
    const Node *node;
    const Term *term;
} Visit;

/* The failure that came furthest. */
typedef struct {
    int score;
    uint32_t matched; /* operators */
    const Term *term; /* NULL where the whole pattern matched */
    Text reason;
} Miss;

/* A node that a rule may keep or remove, and what would be lost with it. */
typedef struct {
    NodeId node;
    Name reason;
} Caveat;

typedef struct Matcher Matcher;

/* Set the first group of fields; the rest start as zero. The model must not change during a match. */
struct Matcher {
    const Model *model;
    /* Both are optional, and may set `error` to end the search. */
    bool (*accept)(Matcher *matcher);
    bool (*in_class)(Matcher *matcher, Name class_name, NodeId node);
    void *context;
    bool explain;    /* fill `miss` */
    bool rewrites;   /* so it passes over unfamiliar nodes: see node_is_unfamiliar */
    int64_t steps;   /* what is left of the budget */
    NodeSet avoided; /* nodes that may be no part of a match */
    NodeSet claimed; /* nodes that may be no root, nor part of a region that is one */

    /* The match, until the next is tried or the model changes. */
    const Pattern *pattern;
    VEC(Binding) bindings; /* by slot */
    VEC(Visit) visits;
    Ids roots;
    Ids results; /* 0 for an absent one */
    Ids nodes;   /* each once, in an order in which they can run */
    bool exclusive;
    bool is_complete; /* every term matched in some way, be that accepted or not */
    VEC(Caveat) caveats;
    Ids root_region; /* all that the first root grew into, matched or not */
    Miss miss;
    Error error; /* ERROR_LIMIT when the steps ran out */

    Ids trail, stack;
    Arena arena;
    int score;
    NodeSet members, seen;
    Levels levels;
};

bool match_at(Matcher *matcher, const Pattern *pattern, NodeId root);
/* The node of the first result. */
NodeId match_root(const Matcher *matcher);
void matcher_free(Matcher *matcher);

/* For `accept` to say why not. Returns false. */
bool match_refuse(Matcher *matcher, const char *reason);
/* Whether the attribute is among those that the term's `attrs...` stands for. */
bool is_other_attr(const Term *term, const Attr *attr);
