/* The kernels that evaluate a model also serve inference: on constants, and on sizes standing in for elements. */
#include "infer/follow.h"

#include <string.h>

#include "ops/call.h"

static OpCall *call_like(const OpCall *call, Error *error) {
    OpCall *copy = call_new(call->schema, call->opset, call->input_count, call->output_count, error);
    copy->attrs = call->attrs;
    copy->attr_count = call->attr_count;
    for (size_t port = 0; port < call->output_count; port++) copy->out[port].present = call->out[port].present;
    return copy;
}

static bool can_fold(const OpCall *call, const Fact *const *inputs, const Fact *outputs) {
    if (call->schema->traits & OP_RANDOM || call->def->op_class == CLASS_CONTROL) return false;
    for (size_t port = 0; port < call->input_count; port++)
        if (inputs[port] && !inputs[port]->constant) return false;
    for (size_t port = 0; port < call->output_count; port++)
        if (call->out[port].present && !is_small_constant(outputs[port].type)) return false;
    return true;
}

static bool fold(const OpCall *call, const Fact *const *inputs, Fact *outputs, Error *error) {
    OpCall *run = call_like(call, error);
    for (size_t port = 0; port < call->input_count; port++)
        if (inputs[port]) call_give(run, port, datum_of_tensor(tensor_retain(inputs[port]->constant)));
    bool ok = call_run(run, CALL_TRUSTED);
    for (size_t port = 0; ok && port < call->output_count; port++)
        if (op_out(run, port)) outputs[port] = fact_of_tensor(call_take(run, port).tensor);
    call_free(run);
    /* A Constant whose data cannot be read is reported as a weight. */
    return ok || error->kind != ERROR_INVALID || !call->input_count;
}

static Tensor *sizes_as_tensor(const Fact *fact) {
    Size sizes[MAX_FOLLOWED_ELEMENTS];
    int64_t denominator = 0;
    if (!read_fractions(fact, sizes, &denominator) || denominator != 1) return NULL;
    Tensor *tensor = tensor_new(DT_INT64, fact->type->rank, fact->type->dims, NULL);
    if (tensor && tensor->count) memcpy(tensor->data, sizes, tensor_bytes(tensor));
    return tensor;
}

static bool give_sizes(OpCall *run, const Fact *const *inputs) {
    for (size_t port = 0; port < run->input_count; port++) {
        if (!inputs[port]) continue;
        bool is_moved = schema_input(run->schema, port)->use.role == PORT_DATA;
        call_give(run, port,
                  datum_of_tensor(is_moved ? sizes_as_tensor(inputs[port]) : tensor_retain(inputs[port]->constant)));
        if (!op_in(run, port)) return false;
    }
    return true;
}

static void move_elements(const OpCall *call, const Fact *const *inputs, Fact *outputs) {
    bool worthwhile = false;
    for (size_t port = 0; port < call->input_count; port++) worthwhile |= inputs[port] && inputs[port]->elements;
    for (size_t port = 0; port < call->output_count; port++) worthwhile &= followed_count(outputs[port].type) >= 0;
    if (!worthwhile || op_float(call, "value", 0) != 0) return; /* Pad's old attribute may hold a fraction */
    Error ignored = {0};
    OpCall *run = call_like(call, &ignored);
    bool ok = give_sizes(run, inputs) && call_run(run, CALL_TRUSTED);
    for (size_t port = 0; ok && port < call->output_count; port++)
        if (op_out(run, port)) fact_set_elements(&outputs[port], op_out(run, port)->data, 1);
    call_free(run);
}

bool follow_elements(const OpCall *call, const Fact *const *inputs, Fact *outputs, Error *error) {
    if (call->schema->domain[0] || !call->output_count) return true;
    if (can_fold(call, inputs, outputs)) return fold(call, inputs, outputs, error);
    if (followed_count(outputs[0].type) >= 0) follow_arithmetic(call, inputs, &outputs[0]);
    if (!outputs[0].elements && call->schema->traits & OP_MOVES_ELEMENTS) move_elements(call, inputs, outputs);
    return true;
}
