#include "ops/tuned/tuned.h"

#include "ops/scratch.h"
#include "tensor/simd.h"

static bool has_float_elements(const Tensor *tensor) {
    return tensor && tuned_is_float(tensor->dtype) && tensor->count > 0;
}

static bool gives_one_float(const OpCall *call) {
    for (size_t port = 1; port < call->output_count; port++)
        if (call->out[port].present) return false;
    return tuned_is_float(call->out[0].type.dtype);
}

static bool all_have_elements(const OpCall *call) {
    for (size_t port = 0; port < call->input_count; port++)
        if (op_has(call, port) && !(op_in(call, port) && op_in(call, port)->count)) return false;
    return true;
}

static bool has_floats(const OpCall *call) {
    for (size_t port = 0; port < call->input_count; port++)
        if (op_in(call, port) && dtype_is_float(op_in(call, port)->dtype)) return true;
    return dtype_is_float(call->out[0].type.dtype);
}

bool tuned_applies(const TunedKernel *kernel, const OpCall *call, bool widened) {
    const Type *type = &call->out[0].type;
    if (simd_level() == SIMD_GENERIC || (widened && has_floats(call))) return false;
    if (!call->out[0].present || !type_is_concrete(type) || dims_product(type->dims, 0, type->rank) == 0) return false;
    bool typed =
        kernel->any_type ? all_have_elements(call) : has_float_elements(op_in(call, 0)) && gives_one_float(call);
    return typed && (!kernel->applies || kernel->applies(call));
}

static bool convert_datum(Datum *datum, DType dtype, Error *error) {
    Tensor *before = datum->tensor;
    *datum = datum_of_tensor(tensor_cast(before, dtype, error));
    tensor_release(before);
    return datum->tensor != NULL;
}

bool tuned_run(const TunedKernel *kernel, OpCall *call) {
    if (kernel->any_type) return kernel->run(call, kernel);
    for (size_t port = 0; port < call->input_count; port++) {
        bool converts = op_in(call, port) && dtype_is_half(op_in(call, port)->dtype) && !(kernel->halves & PORT(port));
        if (converts && !convert_datum(&call->in[port].datum, DT_FLOAT, call->error)) return false;
    }
    call->scratch->floats_as = kernel->halves & PORT(0) ? DT_UNDEFINED : DT_FLOAT;
    return kernel->run(call, kernel) && convert_datum(&call->out[0].datum, call->out[0].type.dtype, call->error);
}

bool tuned_all_floats(const OpCall *call) {
    for (size_t port = 0; port < call->input_count; port++)
        if (op_has(call, port) && !has_float_elements(op_in(call, port))) return false;
    return true;
}

Tensor *tuned_output(OpCall *call, size_t inputs) {
    const Type *type = &call->out[0].type;
    DType dtype = call_working_dtype(call, type->dtype);
    for (size_t port = 0; port < inputs; port++) {
        const Tensor *input = op_in(call, port);
        if (!tensor_is_exclusive(input) || (int64_t)input->count != dims_product(type->dims, 0, type->rank) ||
            dtype_size(input->dtype) != dtype_size(dtype))
            continue;
        call->out[0].datum =
            datum_of_tensor(tensor_over(input->buffer, input->data, dtype, type->rank, type->dims, call->error));
        return op_out(call, 0);
    }
    return op_new_output(call, 0, type->rank, type->dims);
}
