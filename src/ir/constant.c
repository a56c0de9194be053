/* The forms that a constant can take. */
#include <string.h>

#include "ir/ceiling.h"

static bool gives_a_value(const Attr *attr) {
    bool is_named_so = strncmp(name_or_empty(attr->name), "value", 5) == 0 || attr->name == NAME("sparse_value");
    return is_named_so && !attr->reference;
}

static const Attr *constant_attr(const Model *model, const Value *value) {
    const Node *node = model_node(model, value->producer);
    if (!node_is(node, "Constant") || node_is_past_ceiling(model, node)) return NULL;
    const Attr *only = NULL;
    for (const Attr *attr = node->attrs; attr < node->attrs + node->attr_count; attr++) {
        if (attr_is_annotation(attr)) continue;
        if (only || !gives_a_value(attr)) return NULL;
        only = attr;
    }
    return only;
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

/* Before opset 9 a Constant holds only floats, and before IR version 4 an initializer is an input too. A model of both
 * ages has its other constants as Casts of doubles. Gives the doubles, and the type that they are cast to. */
static const Weight *cast_doubles(const Model *model, const Value *value, DType *dtype) {
    const Node *node = model->header.ir_version < 4 ? model_node(model, value->producer) : NULL;
    if (!node_is(node, "Cast") || graph_opset(model, node->graph, NAME("")) >= 9) return NULL;
    const Attr *to = node_attr(node, "to");
    const Weight *doubles = value_weight(model, node_input(node, 0));
    if (!to || to->kind != ATTR_INT || to->count != 1 || !doubles || doubles->type->dtype != DT_DOUBLE) return NULL;
    *dtype = to->ints[0] > 0 && to->ints[0] < DT_COUNT ? (DType)to->ints[0] : DT_UNDEFINED;
    return *dtype == DT_BOOL || dtype_is_integer(*dtype) ? doubles : NULL;
}

static Tensor *constant_of_cast(const Weight *doubles, DType dtype, Error *error) {
    Tensor *wide = weight_load(doubles, error);
    Tensor *tensor = wide ? tensor_cast(wide, dtype, error) : NULL;
    tensor_release(wide);
    return tensor;
}

bool value_is_constant(const Model *model, ValueId value) {
    const Value *record = model_value(model, value);
    DType dtype;
    if (!record || !record->producer) return value_weight(model, value) != NULL;
    return constant_attr(model, record) || cast_doubles(model, record, &dtype);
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
    DType dtype;
    const Weight *doubles = cast_doubles(model, record, &dtype);
    if (doubles) return constant_of_cast(doubles, dtype, error);
    return record->producer ? constant_of_attr(constant_attr(model, record), error)
                            : weight_load(record->weight, error);
}
