/* The passes that need no pattern. Each works through subgraphs and functions, adds its hits to `*hits`, and gives
 * false with the draft half done, for its transaction to roll back. */
#pragma once

#include "base/map.h"
#include "ir/edit.h"

/* Replaces what follows from constants and known sizes by its result, unless that would make the file grow by more
 * than `growth` bytes or undo quantization. Constant nodes become initializers where the graph can have any. */
bool fold_constants(Model *draft, size_t growth, size_t *hits, Error *error);
/* Removes the nodes, initializers and functions that no output depends on. */
bool remove_dead_code(Model *draft, size_t *hits, Error *error);
/* Drops each entry of value_info that inference contradicts, or that has a number where the size is a named one. */
bool remove_stale_info(Model *draft, size_t *hits, Error *error);
/* Keeps one of each set of equal constants, and of each set of nodes that compute the same from the same. */
bool merge_equals(Model *draft, size_t *hits, Error *error);

/* Puts each call's function in its place, and the functions that those call. A function whose opsets give one of its
 * operators another meaning than the caller's do stays a call. Past MAX_INLINED_NODES it is refused beforehand. */
bool inline_calls(Model *draft, const NodeId *calls, size_t count, size_t *hits, Error *error);
/* Puts one of the node's subgraphs, which has no inputs, in the place of the node. */
void inline_branch(Model *draft, NodeId node, GraphId branch);

/* Whether its results follow from its inputs alone: nothing in it or in what it calls is random or unknown. `memo`
 * starts as {0}, and holds while no graph that it has seen gains a node. */
bool node_is_pure(const Model *model, const Node *node, Map *memo);
