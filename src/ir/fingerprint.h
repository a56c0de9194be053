/* Hashes of what a node does, which leave out its name, its place and its annotations. */
#pragma once

#include "base/map.h"
#include "ir/model.h"

static inline uint64_t hash_combine(uint64_t hash, uint64_t next) {
    return hash_mix(hash * 0x9e3779b97f4a7c15U + next + 1);
}

/* Of interned data, within one run. */
static inline uint64_t hash_pointer(uint64_t hash, const void *interned) {
    return hash_combine(hash, (uintptr_t)interned);
}

typedef enum { WEIGHTS_BY_TYPE, WEIGHTS_BY_CONTENTS } WeightDetail;

uint64_t fingerprint_operator(const Node *node);
uint64_t fingerprint_attr(const Attr *attr, WeightDetail detail);
/* The operator, its attributes but for the insides of subgraphs, and the constants that it reads. */
uint64_t fingerprint_node(const Model *model, const Node *node, WeightDetail detail);
/* An initializer, be it a constant or a default, or the `value` of a Constant node; otherwise NULL. */
const Weight *stored_weight(const Model *model, ValueId value);
