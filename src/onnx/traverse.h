/* Going through packed ONNX messages without unpacking them, by what each field is. It serves the parts of a file that
 * the IR does not model, and files that are not worth loading. */
#pragma once

#include "onnx/wire.h"

typedef enum {
    PART_OTHER,
    /* Messages */
    PART_MODEL,
    PART_OPSET,
    PART_FUNCTION,
    PART_GRAPH,
    PART_NODE,
    PART_ATTRIBUTE,
    PART_GRADIENT,           /* a node of that operator */
    PART_GRADIENT_ATTRIBUTE, /* whose strings name values */
    PART_VALUE_INFO,
    PART_TYPE,
    PART_TENSOR_TYPE,
    PART_HOLDER_TYPE,
    PART_MAP_TYPE,
    PART_SHAPE,
    PART_DIMENSION,
    PART_TENSOR,
    PART_SPARSE_TENSOR,
    PART_TRAINING,
    PART_BINDING,
    PART_QUANTIZATION, /* a TensorAnnotation */
    PART_QUANTIZATION_PARAMETER,
    PART_NODE_DEVICES,
    PART_SHARDING,
    /* Not entered */
    PART_VALUE_NAME,
    PART_OPERATOR,
    PART_NOTE,       /* a doc_string, or an entry of metadata_props */
    PART_OUTER_NOTE, /* such a note of the model, or a function's doc_string */
    PART_DENOTATION,
    PART_EXTERNAL_ENTRY,
    PART_DEVICES,
    PART_UNKNOWN, /* a field of a later ONNX */
} Part;

typedef void PartVisitor(void *context, Part part, Bytes payload);

/* Visits each part inside a message, before the parts inside that. False at the first field that is malformed. */
bool traverse(Part kind, Bytes message, PartVisitor *visit, void *context);

typedef struct {
    Name (*rename)(void *context, Name value);
    void *context;
    bool strip; /* leaves out notes */
} Rewriting;

/* Appends the message, with other names for its values. What is malformed is copied as it is. */
void traverse_rewrite(Part kind, Bytes message, const Rewriting *rewriting, Text *out);

/* The last field of that number; empty if there is none. */
Bytes wire_field(Bytes message, uint32_t number);
