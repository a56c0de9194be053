/* Inside src/ir only: making records writable, and the keys by which the tables find them. */
#pragma once

#include "ir/edit.h"

/* Graph outputs sort after every node's input among the uses of a value. */
#define OUTPUT_USE ((uint32_t)1 << 31)

static inline uint64_t key_of(uint32_t high, uint32_t low) {
    return (uint64_t)high << 32 | low;
}

static inline uint64_t member_key(const Node *node) {
    return key_of(node->place, node->id);
}

/* A new record that copies the spec's arrays and retains its weights. */
Node *node_record(const Node *spec);
/* These copy the record first if another version shares it. */
Node *writable_node(Model *draft, NodeId id);
Value *writable_value(Model *draft, ValueId id);
Graph *writable_graph(Model *draft, GraphId id);

/* For a table of KeySets. An index of 0 is ignored. */
void index_add(Table *table, uint32_t index, uint64_t key);
void index_remove(Table *table, uint32_t index, uint64_t key);

/* A value of 0 is ignored. */
void add_use(Model *draft, ValueId value, uint64_t key);
void remove_use(Model *draft, ValueId value, uint64_t key);
/* Tells inference that the definition of this value, or something in this graph, has changed. */
void value_redefined(Model *draft, ValueId value);
void graph_redefined(Model *draft, GraphId graph);
/* Makes one input of a node read another value, with no word on provenance. */
void rewire_input(Model *draft, NodeId node, uint32_t port, ValueId value);
