#include "infer/cost.h"

#include "infer/infer.h"
#include "ir/fingerprint.h"
#include "ops/call.h"

#include <math.h>

void costing_free(Costing *costing) {
    map_free(&costing->sizes);
    map_free(&costing->pinned);
    map_free(&costing->known);
    map_free(&costing->counted);
    map_free(&costing->foldable);
}

static Size number_for(void *context, Size leaf) {
    const Map *sizes = context;
    return map_has(sizes, (uint64_t)leaf) ? (Size)map_get(sizes, (uint64_t)leaf) : leaf;
}

static const Type *pinned_type(Costing *costing, ValueId value) {
    const Type *inferred = infer_type(costing->model, value);
    const Type *known = map_get_pointer(&costing->pinned, (uintptr_t)inferred);
    if (known) return known;
    Type type = *inferred;
    for (int axis = 0; axis < type.rank; axis++)
        type.dims[axis] = size_map_leaves(type.dims[axis], number_for, &costing->sizes);
    known = type_intern(&type);
    map_put_pointer(&costing->pinned, (uintptr_t)inferred, (Type *)known);
    return known;
}

static double type_bytes(const Type *type) {
    if (!type_is_concrete(type) || type->dtype == DT_UNDEFINED) return NAN;
    double bytes = dtype_traits(type->dtype)->bits / 8.0;
    for (int axis = 0; axis < type->rank; axis++) bytes *= (double)type->dims[axis];
    return ceil(bytes);
}

static double count_arithmetic(Costing *costing, const Node *node) {
    OpCall *call = node_callee(costing->model, node) ? NULL : call_for_node(costing->model, node, &(Error){0});
    if (!call) return NAN;
    for (size_t port = 0; port < node->input_count; port++)
        if (node->inputs[port]) call->in[port].type = pinned_type(costing, node->inputs[port]);
    /* The shape rule parses the attributes, but inference knows the outputs better: it has followed the elements. */
    bool valid = call_infer(call);
    for (size_t port = 0; valid && port < node->output_count; port++)
        if (node->outputs[port]) call->out[port].type = *pinned_type(costing, node->outputs[port]);
    double count = valid ? call_arithmetic(call) : NAN;
    call_free(call);
    return count;
}

static uint64_t hash_types(Costing *costing, uint64_t hash, const ValueId *values, size_t count) {
    for (size_t i = 0; i < count; i++) hash = hash_pointer(hash, values[i] ? pinned_type(costing, values[i]) : NULL);
    return hash_combine(hash, count);
}

/* A model repeats its layers, so each kind of node is counted once. */
static double arithmetic(Costing *costing, const Node *node) {
    if (node_has_subgraphs(node) || node_is(node, "Constant")) return 0;
    uint64_t hash = hash_pointer(hash_combine(fingerprint_operator(node), node->graph), node->overload);
    for (size_t i = 0; i < node->attr_count; i++)
        hash = hash_combine(hash, fingerprint_attr(&node->attrs[i], WEIGHTS_BY_CONTENTS));
    hash = hash_types(costing, hash, node->inputs, node->input_count);
    hash = hash_types(costing, hash, node->outputs, node->output_count) | 1;
    union {
        uint64_t bits;
        double count;
    } known = {map_get(&costing->known, hash)};
    if (map_has(&costing->known, hash)) return known.count;
    known.count = count_arithmetic(costing, node);
    map_put(&costing->known, hash, known.bits);
    return known.count;
}

Cost node_cost(Costing *costing, const Node *node) {
    Cost cost = {.arithmetic = arithmetic(costing, node)};
    for (size_t port = 0; port < node->input_count; port++) {
        const Weight *weight = stored_weight(costing->model, node->inputs[port]);
        if (weight && map_add(&costing->counted, node->inputs[port])) cost.weights += (double)weight_bytes(weight);
    }
    for (size_t port = 0; port < node->output_count && !node_is(node, "Constant"); port++) {
        if (node->outputs[port]) cost.activations += type_bytes(pinned_type(costing, node->outputs[port]));
    }
    return cost;
}

bool node_follows_from_constants(Costing *costing, const Node *node) {
    const Model *model = costing->model;
    if (node_has_subgraphs(node) || !node_schema(model, node) || node_has_trait(model, node, OP_RANDOM)) return false;
    for (size_t port = 0; port < node->input_count; port++) {
        ValueId input = node->inputs[port];
        NodeId producer = input ? model_value(model, input)->producer : 0;
        if (input && !value_is_constant(model, input) && !(producer && map_has(&costing->foldable, producer)))
            return false;
    }
    map_add(&costing->foldable, node->id);
    return true;
}
