/* What inference knows about one value. Immutable once stored, and shared between versions. */
#pragma once

#include "ops/op.h"

typedef struct {
    uint32_t refs;
    const Type *type; /* interned; NULL for an input of a function that the call leaves out */
    /* Interned, or NULL. Element i is elements[i] / denominator, which is 1 except for floats. */
    const Size *elements;
    int64_t denominator;
    Tensor *constant; /* owned; only for small tensors */
} Fact;

/* The fact of a value. Its constant is borrowed, until the model is edited. */
Fact infer_fact(const Model *model, ValueId value);

/* These give a Fact by value, which owns its constant until it is stored or cleared. */
Fact fact_of_type(const Type *type);
/* Takes over the caller's reference. */
Fact fact_of_tensor(Tensor *tensor);
Fact fact_share(const Fact *fact);
void fact_clear(Fact *fact);

/* `elements` has one Size for each element of the fact's type. */
void fact_set_elements(Fact *fact, const Size *elements, int64_t denominator);
bool facts_equal(const Fact *a, const Fact *b);
/* The number of elements if they are few enough to follow, otherwise -1. */
int64_t followed_count(const Type *type);
/* Whether a constant of this type is worth keeping for the shape rules that might read it. */
bool is_small_constant(const Type *type);

/* Of an input. Each axis whose label is only a hint gets a size of its own. */
Fact fact_of_declared(const Type *declared, ValueId value);
/* Gives each unknown size of a tensor an identity, so that what is computed from it can be compared. */
void fact_name_unknowns(Fact *fact, ValueId value);
/* Forgets the identities that were given inside a graph, which mean something else each time that it runs. */
void fact_leave_graph(Fact *fact, const Model *model, GraphId graph);
