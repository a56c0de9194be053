#include "ir/ceiling.h"

int64_t domain_ceiling(Name domain) {
    if (!name_size(domain)) return 29;
    if (domain == NAME("ai.onnx.ml")) return 5;
    bool is_preview = domain == NAME("ai.onnx.preview") || domain == NAME("ai.onnx.preview.training");
    return is_preview || domain_grows_in_place(domain) ? 1 : INT64_MAX;
}

bool node_is_past_ceiling(const Model *model, const Node *node) {
    return graph_opset(model, node->graph, node->domain) > domain_ceiling(node->domain);
}

bool domain_grows_in_place(Name domain) {
    return domain == NAME("com.microsoft");
}
