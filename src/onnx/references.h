/* Fields outside the IR that name values: training information, quantization annotations and the sharding of nodes.
 * Their names are bound to ids when a model is loaded, and spelled again when it is saved. So they follow renames. */
#pragma once

#include "base/map.h"
#include "ir/model.h"
#include "onnx/wire.h"

typedef struct {
    Name name;
    GraphId graph; /* where the name is used; 0 for training information */
    ValueId value; /* 0 if it named none: training information has values of its own */
    const Type *weight_type;
    uint64_t use_count;
} Reference;

/* Interned, and kept with the main graph. */
typedef struct References {
    const Reference *items;
    size_t count;
    const Name *training_functions;
    size_t training_function_count;
    int64_t opset;
} References;

/* For a model that was just imported. Weights that are named are held, so that they outlive their last use. */
void references_bind(Model *model);

/* The value that the name means in that graph, or NULL. */
const Value *visible_value(const Model *model, GraphId graph, Name name);

/* Fill in the first fields, and free it with speller_free. What it spells lives in the arena. */
typedef struct {
    const Model *model;
    Arena *arena;
    bool strip;

    Map by_name;
    size_t dropped; /* annotations of what is no longer there */
} Speller;

void spell_graph(Speller *speller, GraphId graph, GraphProto *proto);
void spell_node(Speller *speller, const Node *node, NodeProto *proto);
/* Fails if the graph has changed so that the training information no longer fits it. */
bool spell_training(Speller *speller, ModelProto *proto, Error *error);
void speller_free(Speller *speller);
