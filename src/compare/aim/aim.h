/* What made-up inputs would reach only by luck: a table's row, a value between two thresholds, an arm of an If. */
#pragma once

#include "compare/aim/differing.h"
#include "compare/aim/goal.h"

/* In the order in which they are tried. */
typedef enum {
    NEED_REQUIRED, /* the sides differ just there, so without it nothing can be said */
    NEED_WANTED,   /* they may */
    NEED_COVERAGE, /* tried only if no other trial reached it, and as far as the budget goes */
    NEED_ASSUMED,  /* it goes against what is assumed of an input, so a difference there only leaves the answer open */
} Need;

typedef enum {
    AIM_GOALS,      /* all of `goals` at once */
    AIM_CONDITION,  /* the last of them. The others are the comparisons that decide it, and rounds try each outcome. */
    AIM_KEYS,       /* each of `keys`, at the port of the one goal */
    AIM_CANCELLING, /* the node's leaves lie near what meets the one goal, or near `keys`, or else near a timestamp */
    AIM_SPARSE,   /* one of each leaf's flags differs from the others, at the length of the one goal if there is one */
    AIM_MASK,     /* masks hold `mark` beside 0 and 1 */
    AIM_EVEN,     /* every size is even */
    AIM_EMPTY,    /* sizes that may be empty are */
    AIM_SINGLE,   /* a size that was tied to another for a broadcast is 1 */
    AIM_FORMULAS, /* the sides' formulas for the sizes of a result give different numbers */
    AIM_SWEEP,    /* their arithmetic on sizes does, where it has no formula */
    AIM_SHORTEST, /* sizes are the least that leave no result empty */
    AIM_HINT,     /* the question's hint: its sizes, its inputs and `goals` */
} AimKind;

typedef struct {
    AimKind kind;
    Need need;
    Side side;
    const Node *node; /* NULL for an aim at no node */
    Name text;        /* to follow "aimed at" */
    VEC(Goal) goals;
    VEC(Pair) pairs; /* values whose sizes, or whose elements that are sizes, are to differ */
    Tensor *keys;    /* owned */
    int mark;
    size_t rounds;  /* the most trials that it gets */
    size_t first;   /* the number of the first of them */
    bool plausible; /* real data is like what meets it, at any magnitude */
    bool reached;
    Map keys_reached;
    /* What the present trial has shown, which counts only once its results are judged. */
    Reading reading;
    VEC(uint64_t) keys_read;
} Aim;

typedef struct {
    const Question *question;
    NodeChanges changes;
    VEC(Aim) list;
    Map by_node[2]; /* to a list of places in `list`, through `next` */
    size_t *next;
} Aims;

/* Trials from this number on are aimed. Their numbers follow from the question, with its focus and its hint. */
enum { FIRST_AIMED_TRIAL = 1000, AIMED_TRIAL_NUMBERS = 1000000 };

/* For a question with two sides that has been studied. */
void aims_find(Aims *aims, const Question *question);
void aims_free(Aims *aims);
/* The aim of the trial with this number, or NULL. */
Aim *aims_of_trial(const Aims *aims, size_t number);

/* False if inference, or the data that the user gave, rules out what no trial has reached of an aim at a node. */
bool aim_is_possible(const Question *question, const Aim *aim);

/* Takes in a node that ran. */
void aims_observe(Aims *aims, Side side, const EvalStep *step);
/* Ends a run of both sides. What it reached counts only if `judged`. */
void aims_settle(Aims *aims, bool judged);

/* The places among the question's leaves of those whose elements can affect this value. The caller frees the list. */
Ids value_sources(const Question *question, Side side, ValueId value);

/* One that finds the largest or the smallest of several elements, or NULL. */
const Node *question_ordering_node(const Question *question, Side side);
/* An input that other trials fill with 0 and 1 alone, or NULL. */
const Leaf *question_mask(const Question *question);

/* ---- For the files that find aims ---- */

/* Valid until the next is added. */
Aim *aims_add(Aims *aims, AimKind kind, Need need, Side side, const Node *node, const char *format, ...) PRINTF_LIKE(6);
/* Whether its type, and the range that a leaf is given, leave the value an element from `low` to `high`. */
bool value_may_lie_in(const Question *question, Side side, ValueId value, double low, double high);
/* At more than `length` on the first axis of the node's inputs that is no number, and no batch. */
void aim_at_sequence(Aims *aims, Need need, Side side, const Node *node, double length);

void aim_at_thresholds(Aims *aims, Side side, const NodeChange *change);
void aim_at_narrowing(Aims *aims, Side side, const NodeChange *change);
void aim_at_divisor(Aims *aims, Side side, const NodeChange *change);
void aim_at_cancellation(Aims *aims, Side side, const NodeChange *change);
void aim_at_exponents(Aims *aims, Side side, const NodeChange *change);
void aim_at_sentinels(Aims *aims, Side side, const NodeChange *change);
void aim_at_condition(Aims *aims, Side side, const NodeChange *change);
void aim_at_counts(Aims *aims, Side side, const NodeChange *change);
void aim_at_shrinking(Aims *aims, Side side, const NodeChange *change);
void aim_at_kernels(Aims *aims, Side side, const NodeChange *change);
void aim_past_shorter_table(Aims *aims, Side side, const NodeChange *change);
void aim_at_windows(Aims *aims, Side side, const NodeChange *change);
void aim_at_shifted_positions(Aims *aims, Side side, const NodeChange *change);
void aim_at_further_tables(Aims *aims, Side side, const NodeChange *change);
void aim_at_table(Aims *aims, Side side, const NodeChange *change);
void aim_at_dictionary(Aims *aims, Side side, const NodeChange *change);
void aim_at_formulas(Aims *aims);
void aim_at_trees(Aims *aims);
void aim_at_masks(Aims *aims);
/* After the aims at lengths. */
void aim_at_odd_elements(Aims *aims);
