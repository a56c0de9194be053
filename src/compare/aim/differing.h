/* The nodes in which a question's two sides differ. It is a guide for trials: nothing rests on what it takes to be
 * alike. */
#pragma once

#include "compare/question.h"

typedef enum {
    CHANGE_NONE,
    CHANGE_REWIRED, /* the other side has its like, but on other inputs */
    CHANGE_ALTERED, /* in its attributes or constants, from its partner's */
    CHANGE_ALONE,   /* the other side has nothing like it */
} Change;

typedef struct {
    const Node *node;
    Change change;
    const Node *partner;    /* of an altered node */
    unsigned reached_ports; /* a bit for each of the first inputs that an altered or a lone node bears on */
    bool same_place;        /* the same operators lead to both; otherwise they may have nothing to do with each other */
} NodeChange;

/* By Side, one for each of the question's contents. Nodes outside its focus count as unchanged. */
typedef struct {
    VEC(NodeChange) of[2];
} NodeChanges;

NodeChanges question_changes(const Question *question);
/* The first model's node, if the sides are alike but for its attributes or constants; otherwise `node` is NULL. */
NodeChange question_only_change(const Question *question);
void node_changes_free(NodeChanges *changes);

/* Whether it is a weight, or follows from weights by a few nodes, as a dequantized table does. */
bool value_is_stored(const Model *model, ValueId value);
/* Whether it is one number in a shape that is computed, as torch.full_like makes. */
bool value_is_filled(const Model *model, ValueId value, double *fill);
/* A new reference to the elements of such a value, or NULL. */
Tensor *stored_tensor(const Model *model, ValueId value);
/* The port from which the node picks rows, by an index or by a position; SIZE_MAX if there is none. */
size_t node_table_port(const Model *model, const Node *node);
/* The port that says which rows of the first axis of a stored input are read; SIZE_MAX if there is none. A table with
 * as many rows as an earlier one goes with it, as sines do with cosines. The node may leave the port out, and count. */
size_t node_row_port(const Model *model, const Node *node, size_t table);
