/* Puts a question to trials, and says what came of them. */
#pragma once

#include "compare/trial.h"

/* From best to worst. */
typedef enum { VERDICT_IDENTICAL, VERDICT_SAME, VERDICT_APPROXIMATE, VERDICT_UNDECIDED, VERDICT_DIFFERENT } Verdict;

/* What trials that agreed have shown all the same. */
typedef enum {
    FOUND_UNLIKE = 1 << 0,    /* some results were not identical */
    FOUND_ROUNDING = 1 << 1,  /* by a rounding, and not only at the ends of the floats */
    FOUND_LOST_ZERO = 1 << 2, /* a zero of the original was none on the other side */
    FOUND_SWAMPED = 1 << 3,   /* near what the model takes off its input, the error dwarfed the results */
} Finding;

struct Witness {
    size_t trial; /* from 1; 0 if there is no witness */
    Style style;
    Name aim; /* what the trial was aimed at, or NULL */
    NamedSizes sizes;
    Feeds feeds[2]; /* owned */
    bool local;     /* they are fed at the edge of a region, not at the model's inputs */
    Pair at;        /* where the results differ; empty if a side failed */
    Judgement judgement;
    Datum results[2]; /* owned */
};

typedef struct {
    Verdict verdict;
    Name reason;         /* why it is undecided; or different, if not by the witness's results */
    NodeId culprit;      /* in the second model, if known */
    NodeId unreached[2]; /* by Side: a node that differs, in a way that no trial reached; it is then undecided */
    NodeId replaced;     /* the node of the first version whose work that took over */
    Witness witness;
    size_t trials, inconclusive; /* those that ran, and those of them that left some result unjudged */
    double error, absolute;      /* the largest on ordinary inputs, relative to the result's magnitude and not */
    double cost;
    size_t nodes, exercised; /* of the second model */
    Ids idle[2];             /* the If nodes that ran, but never took one of their arms */
    size_t values, paired;   /* inner values of the second model */
    size_t regions, proved;  /* changed regions, and those of them that needed no trial */
    bool inexact;            /* as in Run, of the first side */
    unsigned findings;       /* of Finding */
    bool hidden;             /* it differs inside, though the outputs agreed */
    bool unconstrained;      /* of a region: nothing is known to limit what reaches its edge */
    bool unused;             /* it is undecided, and a larger region would agree only for want of a trial */
    bool doubted; /* it is undecided by a change that is known, and not for want of inputs or of an operator */
    bool rare;    /* of a region: it differs on plausible floats at its edge, though perhaps on few */
    bool moved;   /* of a region: it chooses by another threshold, which outputs that agree in trials do not excuse */
} Answer;

/* Agreement within so much noise does not show that a known difference was made up for. */
static inline bool answer_is_loose(const Answer *answer) {
    return answer->verdict < VERDICT_UNDECIDED && answer->error > 0x1p-7;
}

/* For a question that has been studied. An interrupt ends it early, with an answer that means nothing. */
Answer question_answer(const Question *question);
bool feeds_have_empty(const Feeds *feeds);
/* Takes the trial as the witness. */
void answer_witness(Answer *answer, const Question *question, const Trial *trial);
/* Sets the verdict and the reason. */
void answer_conclude(Answer *answer, Verdict verdict, const char *format, ...) PRINTF_LIKE(3);
void answer_free(Answer *answer);
