#include "ops/tuned/tuned.h"

#include "tensor/simd.h"

static bool has_float_elements(const Tensor *tensor) {
    return tensor && tensor->dtype == DT_FLOAT && tensor->count > 0;
}

bool tuned_applies(const TunedKernel *kernel, const OpCall *call) {
    const Type *type = &call->out[0].type;
    if (simd_level() == SIMD_GENERIC || !has_float_elements(op_in(call, 0))) return false;
    if (!call->out[0].present || type->dtype != DT_FLOAT || !type_is_concrete(type)) return false;
    for (size_t port = 1; port < call->output_count; port++)
        if (call->out[port].present) return false;
    return dims_product(type->dims, 0, type->rank) > 0 && (!kernel->applies || kernel->applies(call));
}

bool tuned_all_floats(const OpCall *call) {
    for (size_t port = 0; port < call->input_count; port++)
        if (op_has(call, port) && !has_float_elements(op_in(call, port))) return false;
    return true;
}

Tensor *tuned_output(OpCall *call, size_t inputs) {
    const Type *type = &call->out[0].type;
    for (size_t port = 0; port < inputs; port++) {
        const Tensor *input = op_in(call, port);
        if (!tensor_is_exclusive(input) || (int64_t)input->count != dims_product(type->dims, 0, type->rank)) continue;
        call->out[0].datum = datum_of_tensor(tensor_reshaped(input, type->rank, type->dims, call->error));
        return op_out(call, 0);
    }
    return op_new_output(call, 0, type->rank, type->dims);
}
