/* Declared types are claims: finding those that are stale, and writing ones that hold. */
#pragma once

#include "base/map.h"
#include "infer/infer.h"

/* For writing declarations into one model. Neither its nodes nor its inputs may change meanwhile. */
typedef struct {
    const Model *model;
    Model *checker; /* a fork with the facts that onnx's checker would find, or NULL where those cannot differ */
    Map labels;     /* from the hints on the inputs to the number of axes that bear each */
} Declarer;

Declarer declarer_start(const Model *model);
void declarer_end(Declarer *declarer);
/* What is inferred, without the sizes that cannot be written or that onnx's checker would dispute. NULL if ONNX could
 * not declare it. */
const Type *declarable_type(const Declarer *declarer, ValueId value);

/* Appends a fault, without a node, for each entry of value_info and each port of a subgraph that declares another
 * element type than the graph computes. */
void list_mistyped_declarations(const Model *model, Faults *faults);
/* Appends a warning for each output and each entry of value_info whose shape is not what the graph computes. */
void list_stale_declarations(const Model *model, Faults *warnings);

typedef enum {
    MEND_ELEMENT_TYPES = 1 << 0, /* not shapes alone */
    MEND_FIXED_SIZES = 1 << 1,   /* a number on an output's axis that follows the inputs' sizes */
    MEND_SHARPEN = 1 << 2,       /* also declare each size of an output that is a number */
} MendMode;

/* Corrects the declared types of outputs and of subgraphs' inputs, and drops the value_info that is wrong. Returns how
 * many were. */
size_t mend_declarations(Model *draft, unsigned mode);
