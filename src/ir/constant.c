/* The forms that a constant can take. */
#include <string.h>

#include "ir/model.h"

static const Attr *constant_attr(const Model *model, const Value *value) {
    const Node *node = model_node(model, value->producer);
    for (size_t i = 0; node_is(node, "Constant") && i < node->attr_count; i++)
        if (!attr_is_annotation(&node->attrs[i])) return node->attrs[i].reference ? NULL : &node->attrs[i];
    return NULL;
}

/* Before IR version 4 every initializer of the main graph had to be listed as an input, so that says nothing there. */
static bool can_be_overridden(const Model *model, const Value *value) {
    return value->is_input && (model->header.ir_version >= 4 || value->graph != model->main);
}

const Weight *value_weight(const Model *model, ValueId value) {
    const Value *record = model_value(model, value);
    if (!record) return NULL;
    if (!record->producer) return can_be_overridden(model, record) ? NULL : record->weight;
    const Attr *attr = constant_attr(model, record);
    return attr && attr_holds_weights(attr) && attr->count == 1 ? attr->weights[0] : NULL;
}

bool value_is_constant(const Model *model, ValueId value) {
    const Value *record = model_value(model, value);
    return record && (record->producer ? constant_attr(model, record) != NULL : value_weight(model, value) != NULL);
}

Tensor *constant_of_attr(const Attr *attr, Error *error) {
    static const DType dtypes[ATTR_KIND_COUNT] = {
        [ATTR_FLOAT] = DT_FLOAT, [ATTR_INT] = DT_INT64, [ATTR_STRING] = DT_STRING};
    if (attr_holds_weights(attr) && attr->count == 1) return weight_load(attr->weights[0], error);
    AttrKind item = attr_item_kind(attr->kind);
    int rank = item == attr->kind ? 0 : 1;
    if (!dtypes[item] || (rank == 0 && attr->count != 1))
        return fail(error, "the attribute %s holds no tensor", name_or_empty(attr->name)), NULL;
    Tensor *tensor = tensor_new(dtypes[item], rank, &(int64_t){attr->count}, error);
    if (tensor && tensor->count) memcpy(tensor->data, attr->items, tensor_bytes(tensor));
    return tensor;
}

Tensor *value_constant(const Model *model, ValueId value, Error *error) {
    const Value *record = model_value(model, value);
    if (!value_is_constant(model, value))
        return fail(error, "\"%s\" is not a constant", record ? name_or_empty(record->name) : ""), NULL;
    return record->producer ? constant_of_attr(constant_attr(model, record), error)
                            : weight_load(record->weight, error);
}
