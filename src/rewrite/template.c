#include "rewrite/template.h"

#include <ctype.h>

#include "infer/infer.h"
#include "ops/schema.h"

Phrase name_near(const Model *model, const Node *near, const char *op) {
    enum { LONGEST_SCOPE = 140, MOST_DIGITS = 12 };
    const Value *result = model_value(model, node_output(near, 0));
    const char *label = name_size(near->name) || !result ? name_or_empty(near->name) : name_or_empty(result->name);
    const char *slash = strrchr(label, '/'), *end = label + strlen(label), *digits = end;
    if (slash && slash > label && slash - label < LONGEST_SCOPE)
        return phrase("%.*s/%s", (int)(slash - label), label, op);
    while (digits > label && end - digits < MOST_DIGITS && isdigit((unsigned char)digits[-1])) digits--;
    return phrase("%s%s%s%s", slash == label ? "/" : "", op, *digits ? "_" : "", digits);
}

enum { MAX_TEMPLATE_ATTRS = 24 };

typedef struct {
    Model *draft;
    const Matcher *matcher;
    NodeId near;
    GraphId graph;
    Ids made;
} TemplateBuilder;

static void add_operand(const TemplateBuilder *builder, const Operand *operand, Ids *values) {
    const Binding *binding = &builder->matcher->bindings.items[operand->slot];
    if (operand->many)
        for (size_t i = 0; i < binding->count; i++) vec_push(values, binding->values[i]);
    else
        vec_push(values, operand->node ? builder->made.items[operand->node - 1] : binding->value);
}

/* The float type of another input that must have the same type, or DT_UNDEFINED. */
static DType sibling_type(const TemplateBuilder *builder, const OpSchema *schema, const Ids *inputs, size_t port) {
    const SchemaPort *declared = schema ? schema_input(schema, port) : NULL;
    for (size_t other = 0; declared && !declared->mixed && other < inputs->count; other++) {
        const SchemaPort *sibling = schema_input(schema, other);
        if (!inputs->items[other] || !sibling || sibling->variable != declared->variable) continue;
        DType dtype = infer_type(builder->draft, inputs->items[other])->dtype;
        return dtype_is_float(dtype) ? dtype : DT_UNDEFINED;
    }
    return DT_UNDEFINED;
}

static ValueId add_number(const TemplateBuilder *builder, DType dtype, double number) {
    Tensor *tensor = dtype ? tensor_of_reals(dtype, 0, &number, 1, NULL) : NULL;
    if (!tensor) return 0;
    Weight *weight = weight_of_tensor(tensor);
    Phrase hint = name_near(builder->draft, model_node(builder->draft, builder->near), "constant");
    ValueId value = edit_add_constant(builder->draft, builder->graph, hint.text, weight);
    weight_release(weight);
    return value;
}

static bool has_ports_for(const OpSchema *schema, const Ids *inputs) {
    for (size_t port = 0; port < schema->inputs.count; port++) {
        PortArity arity = schema->inputs.items[port].arity;
        if ((arity == PORT_REQUIRED || arity == PORT_ONE_OR_MORE) && (port >= inputs->count || !inputs->items[port]))
            return false;
    }
    if (schema->outputs.count > 1 && schema->outputs.items[1].arity == PORT_REQUIRED) return false;
    return schema->outputs.items[0].arity != PORT_ONE_OR_MORE &&
           (!inputs->count || schema_input(schema, inputs->count - 1));
}

static bool list_inputs(const TemplateBuilder *builder, const TemplateNode *template, const OpSchema *schema,
                        Ids *inputs) {
    EACH_IN (operand, template->inputs) add_operand(builder, operand, inputs);
    size_t port = 0;
    EACH_IN (operand, template->inputs) {
        if (operand->is_number &&
            !(inputs->items[port] = add_number(builder, sibling_type(builder, schema, inputs, port), operand->number)))
            return false;
        port += operand->many ? builder->matcher->bindings.items[operand->slot].count : 1;
    }
    while (inputs->count && !vec_last(inputs)) inputs->count--;
    return !schema || has_ports_for(schema, inputs);
}

static bool add_attr(Node *spec, const OpSchema *schema, Attr attr) {
    const Attr *declared = schema ? schema_attr(schema, attr.name) : NULL;
    if (attrs_find(spec->attrs, spec->attr_count, attr.name)) return true;
    if (spec->attr_count == MAX_TEMPLATE_ATTRS || attr_holds_graphs(&attr)) return false;
    spec->attrs[spec->attr_count++] = attr;
    return !schema || (declared && declared->kind == attr.kind);
}

static bool list_attrs(const TemplateBuilder *builder, const TemplateNode *template, const OpSchema *schema,
                       Node *spec) {
    const Binding *bindings = builder->matcher->bindings.items;
    EACH_IN (given, template->attrs) {
        const Binding *binding = &bindings[given->slot];
        if (given->slot && (!binding->attr || binding->value)) return false;
        Attr attr = given->slot ? *binding->attr : given->attr;
        attr.name = given->attr.name;
        if (!add_attr(spec, schema, attr)) return false;
    }
    const Binding *rest = &bindings[template->rest];
    for (size_t i = 0; rest->bound && i < rest->node->attr_count; i++)
        if (is_other_attr(rest->term, &rest->node->attrs[i]) && !add_attr(spec, schema, rest->node->attrs[i]))
            return false;
    for (size_t i = 0; schema && i < schema->attrs.count; i++)
        if (schema->attrs.items[i].required &&
            !attrs_find(spec->attrs, spec->attr_count, schema->attrs.items[i].attr.name))
            return false;
    return true;
}

static void add_named(TemplateBuilder *builder, Node spec) {
    Model *draft = builder->draft;
    const Node *near = model_node(draft, builder->near);
    Phrase hint = name_near(draft, near, spec.op);
    spec.place = near->place;
    if (name_size(near->name)) hint = phrase("%s_out", spec.name = fresh_node_name(draft, hint.text));
    vec_push(&builder->made, edit_add_value(draft, spec.graph, fresh_value_name(draft, hint.text)));
    spec.outputs = &vec_last(&builder->made);
    spec.output_count = 1;
    edit_add_node(draft, &spec);
}

static bool add_node(TemplateBuilder *builder, const TemplateNode *template) {
    OpName name = template->name;
    int64_t opset = graph_opset(builder->draft, builder->graph, name.domain);
    const OpSchema *schema = op_schema(name.domain, name.op, opset);
    if (!opset || (!schema && operator_find(name.domain, name.op))) return false;
    Attr attrs[MAX_TEMPLATE_ATTRS];
    Node spec = {.graph = builder->graph, .op = name.op, .domain = name.domain, .attrs = attrs};
    Ids inputs = {0};
    bool fits = list_attrs(builder, template, schema, &spec) && list_inputs(builder, template, schema, &inputs);
    spec.inputs = inputs.items;
    spec.input_count = (uint32_t)inputs.count;
    if (fits) add_named(builder, spec);
    vec_free(&inputs);
    return fits;
}

/* Bindings point into the matched nodes' records, which adding nodes leaves where they are. */
bool template_build(Model *draft, const Matcher *matcher, Ids *results) {
    const Template *template = &matcher->pattern->right_side;
    TemplateBuilder builder = {draft, matcher, match_root(matcher)};
    builder.graph = model_node(draft, builder.near)->graph;
    bool built = graph_opset(draft, builder.graph, NAME("")) >= template->opset;
    EACH_IN (node, template->nodes) built = built && add_node(&builder, node);
    results->count = 0;
    EACH_IN (operand, template->results)
        if (built) add_operand(&builder, operand, results);
    vec_free(&builder.made);
    EACH_IN (result, *results) built &= *result != 0;
    return built && results->count == matcher->results.count;
}
