#include "ops/familiar.h"

#include <strings.h>

#include "ir/ceiling.h"

static bool any_version_has(const Operator *op, Name attribute) {
    for (size_t version = op->versions.count; version-- > 0;) {
        const OpSchema *schema = &op->versions.items[version];
        for (size_t i = 0; i < schema->attrs.count; i++)
            if (schema->attrs.items[i].attr.name == attribute) return true;
    }
    return false;
}

static bool fail_attribute(const Operator *op, const Attr *attr, Error *error) {
    if (!error) return false;
    const OpSchema *newest = &vec_last(&op->versions);
    Text known = {0};
    for (size_t i = 0; i < newest->attrs.count; i++)
        text_format(&known, "%s%s", i ? ", " : "", newest->attrs.items[i].attr.name);
    fail_as(error, ERROR_UNSUPPORTED, "govsh knows no attribute \"%s\" of %s (it has %s)", attr->name, op->name,
            known.size ? text_string(&known) : "none");
    text_free(&known);
    return false;
}

/* ONNX has no kind of attribute for an element type, only these customary names. */
static bool names_a_type(const Attr *attr) {
    Name name = attr->name;
    return attr->kind == ATTR_INT && attr->count == 1 && !attr->reference &&
           (name == NAME("to") || name == NAME("dtype") || name == NAME("output_dtype") ||
            name == NAME("output_datatype") || name == NAME("output_type") || name == NAME("precision") ||
            name == NAME("softmax_precision") || name == NAME("stash_type"));
}

static bool is_of_unknown_type(const Type *type) {
    while (type && type->element) type = type->element;
    return type && (type->kind == TYPE_TENSOR || type->kind == TYPE_SPARSE) && !type->dtype;
}

bool is_familiar_choice(const Operator *op, const char *attribute, const char *word, Error *error) {
    Name known = NULL;
    for (size_t version = op->versions.count; *word && version-- > 0;) {
        Name choices = schema_choices(&op->versions.items[version], attribute);
        if (choice_position(choices, word, strncasecmp) >= 0) return true;
        if (!known) known = choices;
    }
    return !known || fail_as(error, ERROR_UNSUPPORTED, "govsh knows no %s \"%s\" of %s (it knows %s)", attribute, word,
                             op->name, known);
}

/* A forest has a string for each of its nodes, and is asked about often, so a few that passed are remembered. */
static bool knows_strings(const Operator *op, const Attr *attr, Error *error) {
    if (attr_item_kind(attr->kind) != ATTR_STRING || attr->reference) return true;
    if (!schema_choices(&vec_last(&op->versions), attr->name)) return true;
    Name passed[2] = {NULL, NULL};
    for (size_t i = 0; i < attr->count; i++) {
        Name word = attr->strings[i];
        if (word == passed[0] || word == passed[1]) continue;
        if (!is_familiar_choice(op, attr->name, name_or_empty(word), error)) return false;
        passed[1] = passed[0];
        passed[0] = word;
    }
    return true;
}

static bool knows_attribute(const Operator *op, const Attr *attr, Error *error) {
    if (!attr->name || attr_is_annotation(attr)) return true;
    if (!any_version_has(op, attr->name)) return fail_attribute(op, attr, error);
    if (!knows_strings(op, attr, error)) return false;
    bool unknown = names_a_type(attr) && attr->ints[0] >= DT_COUNT;
    for (size_t i = 0; attr_holds_weights(attr) && i < attr->count; i++)
        unknown |= is_of_unknown_type(attr->weights[i]->type);
    return !unknown || fail_as(error, ERROR_UNSUPPORTED,
                               "its attribute %s has an element type that govsh does not know", attr->name);
}

/* Elsewhere a type may just not be known yet, so only weights and the model's own inputs tell. */
static bool knows_input(const Model *model, ValueId id, Error *error) {
    const Value *value = model_value(model, id);
    if (!value || value->producer) return true;
    const Port *port = !value->weight && value->graph == model->main ? value_input_port(model, value) : NULL;
    const Type *type = value->weight ? value->weight->type : port ? port->type : NULL;
    return !is_of_unknown_type(type) ||
           fail_as(error, ERROR_UNSUPPORTED, "\"%s\" has an element type that govsh does not know",
                   name_or_empty(value->name));
}

static bool has_further_ports(const ValueId *values, size_t count, size_t known) {
    for (size_t port = known; port < count; port++)
        if (values[port]) return true;
    return false;
}

static bool knows_ports(const Node *node, const OpSchema *schema, Error *error) {
    bool further = (!schema_input(schema, schema->inputs.count) &&
                    has_further_ports(node->inputs, node->input_count, schema->inputs.count)) ||
                   (!schema_output(schema, schema->outputs.count) &&
                    has_further_ports(node->outputs, node->output_count, schema->outputs.count));
    return !further || fail_as(error, ERROR_UNSUPPORTED, "govsh knows only %zu inputs and %zu outputs of %s",
                               schema->inputs.count, schema->outputs.count, schema->name);
}

bool is_familiar(const Model *model, const Node *node, const Operator *op, Error *error) {
    bool is_users = op->ceiling == INT64_MAX; /* whose signature is all there is to know */
    if (is_users) return true;
    for (size_t i = 0; i < node->attr_count; i++)
        if (!knows_attribute(op, &node->attrs[i], error)) return false;
    for (size_t port = 0; port < node->input_count && !types_all_have_dtypes(); port++)
        if (!knows_input(model, node->inputs[port], error)) return false;
    return !domain_grows_in_place(op->domain) || knows_ports(node, &vec_last(&op->versions), error);
}
