/* The one way to apply an operator, for inference, evaluation and folding.
 *
 *     OpCall *call = call_for_node(model, node, error);
 *     to infer:  set call->in[i].type (and .elements, call_give for small constants), then call_infer, read .type
 *     to run:    call_give each input, then call_run, then call_take each output
 *     call_free(call);
 *
 * Messages name the port or attribute; the caller puts the node in front with fail_at. */
#pragma once

#include "ops/schema.h"

/* Every input starts absent and every output present. Set `attrs`, and `model`, `context` and `random` if needed. */
OpCall *call_new(const OpSchema *schema, int64_t opset, size_t input_count, size_t output_count, Error *error);
/* With the node's attributes and present outputs. NULL, as op_explain_missing says, for an operator that is unknown. */
OpCall *call_for_node(const Model *model, const Node *node, Error *error);
/* Releases every datum in `in` and `out` too. Accepts NULL. */
void call_free(OpCall *call);

/* Sets an input's datum, and its type to match. Takes over the caller's reference, so a tensor that nothing else holds
 * may be overwritten. An absent datum leaves the port absent. */
void call_give(OpCall *call, size_t port, Datum datum);
/* Hands an output's datum over to the caller. */
Datum call_take(OpCall *call, size_t port);

/* Holds ports, types and attributes against the signature. With `report` it goes on after a fault, and passes each one
 * there; without, the first ends it. An attribute that is still a `reference` passes whatever its kind. */
bool call_check(OpCall *call, void (*report)(void *context, const Error *fault), void *context);
/* Gives each output the type that the signature determines, then runs the shape rule. For a call that passed
 * call_check. On failure the outputs' types mean nothing. */
bool call_shape(OpCall *call);
/* Both of those. */
bool call_infer(OpCall *call);

typedef enum {
    CALL_WIDENED = 1 << 0, /* see EvalOptions.widened */
    CALL_TRUSTED = 1 << 1, /* skips call_check: it passed before, or int64 stands in for the real element type */
} CallMode;

/* Infers on the concrete inputs, converts, allocates and runs the kernel. Each present output then has a datum. */
bool call_run(OpCall *call, unsigned mode);
/* The multiplications and additions of a call whose shape rule has run; NaN if a size that it needs is no number. */
double call_arithmetic(const OpCall *call);

/* A whole call of the default domain, for kernels that are defined by simpler operators: it borrows the inputs (NULL
 * for an absent one) and gives a new reference to the first output. */
Tensor *op_apply(const char *op, int64_t opset, const Attr *attrs, size_t attr_count, const Tensor *const *inputs,
                 size_t input_count, Error *error);

/* A new reference in which each float tensor is a double one that stands for it; and the way back. */
bool datum_widen(Datum datum, Datum *wide, Error *error);
bool datum_narrow(Datum wide, Datum *datum, Error *error);
/* The same for one tensor. A plain double is taken to stand for `declared`, if that is a float type. */
Tensor *tensor_widen(const Tensor *tensor, DType declared, Error *error);
/* A new reference in which each tensor that stands for a float is simply a double. */
Datum datum_unmarked(Datum datum);
