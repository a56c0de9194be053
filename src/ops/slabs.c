/* An elementwise kernel on a large tensor runs one slab at a time. Its wide copies then fit in the cache, and Ctrl-C is
 * heard between slabs. */
#include <string.h>

#include "base/interrupt.h"
#include "ops/scratch.h"

enum { SLAB_ELEMENTS = 1 << 15, LARGE = 8 * SLAB_ELEMENTS };

/* Only where the output is the inputs broadcast together. */
static bool broadcasts_to(const Tensor *input, const Type *output) {
    bool fits = input->rank <= output->rank;
    for (int back = 1; fits && back <= input->rank; back++)
        fits = input->dims[input->rank - back] == 1 ||
               input->dims[input->rank - back] == output->dims[output->rank - back];
    return fits;
}

bool call_has_slabs(const OpCall *call) {
    const Type *type = &call->out[0].type;
    if (!(call->schema->traits & OP_ELEMENTWISE) || call->def->kernel_flags & OP_MAKES_OUTPUTS) return false;
    if (call->output_count != 1 || !call->out[0].present || !type_is_concrete(type) || !type->dtype) return false;
    if (dims_product(type->dims, 0, type->rank) < LARGE) return false;
    for (size_t port = 0; port < call->input_count; port++)
        if (op_has(call, port) && !(op_in(call, port) && broadcasts_to(op_in(call, port), type))) return false;
    return true;
}

/* Positions [first, first + count) along an axis, before which the output has only sizes of 1. */
typedef struct {
    int axis_from_end;
    int64_t first, count;
} Slab;

static Tensor *slab_of(const Tensor *tensor, Slab slab, Error *error) {
    int axis = tensor->rank - slab.axis_from_end;
    if (axis < 0 || tensor->dims[axis] == 1) return tensor_retain(tensor);
    int64_t dims[MAX_RANK];
    memcpy(dims, tensor->dims, sizeof dims);
    dims[axis] = slab.count;
    size_t skipped = (size_t)(slab.first * dims_product(dims, axis + 1, tensor->rank)) * dtype_size(tensor->dtype);
    Tensor *part =
        tensor_over(tensor->buffer, (char *)tensor->data + skipped, tensor->dtype, tensor->rank, dims, error);
    if (part) part->stands_for = tensor->stands_for;
    return part;
}

static bool run_slab(OpCall *call, unsigned mode, Slab slab, char *to) {
    OpCall *part = call_new(call->schema, call->opset, call->input_count, 1, call->error);
    part->model = call->model;
    part->attrs = call->attrs;
    part->attr_count = call->attr_count;
    for (size_t port = 0; port < call->input_count; port++) {
        if (!op_has(call, port)) continue;
        call_give(part, port, datum_of_tensor(slab_of(op_in(call, port), slab, call->error)));
        part->scratch->given_types[port].dtype = call->in[port].type->dtype;
    }
    bool ok = call_run(part, mode | CALL_TRUSTED);
    if (ok) {
        memcpy(to, op_out(part, 0)->data, tensor_bytes(op_out(part, 0)));
        op_out(call, 0)->stands_for = op_out(part, 0)->stands_for;
    }
    if (part->undefined) call->undefined = part->undefined;
    call_free(part);
    return ok;
}

bool call_run_slabs(OpCall *call, unsigned mode) {
    const Type *type = &call->out[0].type;
    DType dtype = mode & CALL_WIDENED && dtype_is_float(type->dtype) ? DT_DOUBLE : type->dtype;
    Tensor *y = tensor_new(dtype, type->rank, type->dims, call->error);
    if (!y) return fail_at(call->error, "output 0");
    call->out[0].datum = datum_of_tensor(y);
    int axis = 0;
    while (y->dims[axis] == 1) axis++;
    int64_t inner = dims_product(y->dims, axis + 1, y->rank), count = MAX(SLAB_ELEMENTS / inner, 1);
    for (int64_t first = 0; first < y->dims[axis]; first += count) {
        Slab slab = {y->rank - axis, first, MIN(count, y->dims[axis] - first)};
        if (!keep_going(call->error)) return false;
        if (run_slab(call, mode, slab, (char *)y->data + (size_t)(first * inner) * dtype_size(dtype))) continue;
        return call->error && call->error->kind == ERROR_INVALID
                   ? fail_at(call->error, "counting from position %lld of axis %d", (long long)first, axis)
                   : false;
    }
    return true;
}
