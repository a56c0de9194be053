/* A hash of what a model computes and how, by which a search knows a graph that it has seen. */
#pragma once

#include "ir/model.h"

/* It covers operators, attributes, weights, edges, opsets and the types of the inputs. It leaves out names, notes, the
 * order of nodes and of commutative operands, and whether a default is written. It is the same in every run. */
uint64_t structure_hash(const Model *model);
