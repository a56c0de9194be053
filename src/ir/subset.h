/* A set of nodes and values of one model: what a selection stands for. */
#pragma once

#include "ir/model.h"

/* Flags by id. A value brings its producer along, but only a whole node brings all its outputs and reads its inputs. */
typedef struct {
    Model *model;
    uint8_t *nodes, *values;
} Subset;

typedef enum { SUBSET_UNION, SUBSET_INTERSECTION, SUBSET_DIFFERENCE } SubsetOperation;

/* Empty, on a model that must not be edited while the subset lives. */
Subset subset_new(const Model *model);
void subset_free(Subset *subset);

void subset_add_node(Subset *subset, NodeId node);
void subset_add_value(Subset *subset, ValueId value);
/* In a glob `*` is any text and `?` any byte. Each returns how many nodes and values matched. */
size_t subset_add_named(Subset *subset, const char *glob);
/* The operator's name alone, or with its domain and a dot in front. */
size_t subset_add_operator(Subset *subset, const char *glob);

void subset_combine(Subset *subset, SubsetOperation operation, const Subset *other);
/* The whole nodes of `from` and those up to `steps` further, towards the outputs or towards the inputs. */
Subset subset_walk(const Subset *from, bool downward, size_t steps);
/* Appends the members in the model's order; values that no node makes come first. */
void subset_list(const Subset *subset, Ids *nodes, Ids *values);
