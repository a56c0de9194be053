/* Where a difference that is nothing over the reals becomes a large one. */
#pragma once

#include "base/map.h"
#include "ir/model.h"

typedef enum {
    /* A last digit decides: over the reals x / 3 * 3 is x, yet its Floor is another. */
    SENSITIVE_STEP = 1 << 0,
    /* A pole or the edge of a domain is near, so an exact zero must stay one, and keep its sign. */
    SENSITIVE_ZERO = 1 << 1,
    /* It may hold a mask's lowest float, which any factor above 1 makes infinite. */
    SENSITIVE_MASK = 1 << 2,
    /* As SENSITIVE_ZERO, for zeros that fill a whole row, and so outlast sums and products. */
    SENSITIVE_FLAT = 1 << 3,
} Sensitivity;

enum { SENSITIVITY_COUNT = 4 };

/* Starts as {model}, and keeps what was found, so that no part of the graph is followed again and again. */
typedef struct {
    const Model *model;
    Map known[SENSITIVITY_COUNT];
} Sensitivities;

/* Those of `wanted` that hold of a value, by what is made of it. A rounding is followed up to a product with trained
 * weights or a normalization, which round in each runtime's own way; a zero or a mask while its element is kept apart;
 * a flat row until a bias is added. */
unsigned value_sensitivity(Sensitivities *sensitivities, ValueId value, unsigned wanted);
void sensitivities_free(Sensitivities *sensitivities);
/* SENSITIVE_ZERO and SENSITIVE_MASK, as far as the node itself gives them to what it reads there. */
unsigned port_sensitivity(const Model *model, const Node *node, size_t port);
/* Whether it follows from constants by at most so many nodes in a row. */
bool value_comes_from_constants(const Model *model, ValueId value, int depth);
/* Such as a MatMul, a convolution or a recurrent layer. */
bool node_is_product(const Model *model, const Node *node);
/* Whether it is a product by whole numbers or plain fractions, which only picks, adds and halves. */
bool node_has_simple_weights(const Model *model, const Node *node);
/* Whether it turns a rounding of a float into a step, as a Floor or a cast to an integer does. */
bool node_steps(const Model *model, const Node *node, DType from, DType to);
/* A value in a function has no type of its own, and is taken for a float. */
DType value_dtype_or_float(const Model *model, ValueId value);
