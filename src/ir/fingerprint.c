#include "ir/fingerprint.h"

uint64_t fingerprint_operator(const Node *node) {
    return hash_pointer(hash_pointer(0, node->op), node->domain);
}

static uint64_t fingerprint_weight(const Weight *weight, WeightDetail detail) {
    return detail == WEIGHTS_BY_CONTENTS ? weight_hash(weight) : hash_pointer(0, weight->type);
}

uint64_t fingerprint_attr(const Attr *attr, WeightDetail detail) {
    uint64_t hash = hash_pointer(hash_pointer(attr->count, attr->name), attr->reference);
    if (attr_holds_graphs(attr)) return hash;
    if (!attr_holds_weights(attr)) return attr->count ? hash_pointer(hash, attr->items) : hash;
    for (uint32_t i = 0; i < attr->count; i++) hash = hash_combine(hash, fingerprint_weight(attr->weights[i], detail));
    return hash;
}

const Weight *stored_weight(const Model *model, ValueId value) {
    if (!value) return NULL;
    const Weight *weight = model_value(model, value)->weight;
    return weight ? weight : value_weight(model, value);
}

uint64_t fingerprint_node(const Model *model, const Node *node, WeightDetail detail) {
    uint64_t hash = fingerprint_operator(node);
    /* A sum, because attributes come in any order. */
    for (uint32_t i = 0; i < node->attr_count; i++)
        if (!attr_is_annotation(&node->attrs[i])) hash += fingerprint_attr(&node->attrs[i], detail);
    for (uint32_t port = 0; port < node->input_count; port++) {
        const Weight *weight = stored_weight(model, node->inputs[port]);
        if (weight) hash = hash_combine(hash + port, fingerprint_weight(weight, detail));
    }
    return hash;
}
