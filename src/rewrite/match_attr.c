/* Matching attributes, with their defaults, and with the inputs that later opsets have in their place. */
#include <inttypes.h>
#include <strings.h>

#include "infer/infer.h"
#include "rewrite/match_goal.h"

/* Two were renamed as they became inputs: TopK's k to K, and Pad's value to constant_value. */
static bool is_same_operand(Name attr, Name port) {
    return strcasecmp(attr, port) == 0 || (attr == NAME("value") && port == NAME("constant_value"));
}

bool names_port_as_attr(const Term *term, const SchemaPort *port) {
    EACH_IN (attr, term->attrs)
        if (is_same_operand(attr->name, port->name)) return true;
    return false;
}

static const Attr *attr_like_port(const OpSchema *schema, Name port) {
    EACH_IN (declared, schema->attrs)
        if (is_same_operand(declared->attr.name, port)) return &declared->attr;
    return NULL;
}

Name attr_for_port(const OpSchema *schema, size_t port) {
    if (!schema || port < schema->inputs.count) return NULL;
    const OpSchema *newest = &vec_last(&operator_find(schema->domain, schema->name)->versions);
    const Attr *attr = port < newest->inputs.count ? attr_like_port(schema, newest->inputs.items[port].name) : NULL;
    return attr ? attr->name : NULL;
}

/* As the first opset that has it as an attribute declares it. */
static const Attr *attr_of_any_opset(const OpSchema *schema, Name name) {
    const Operator *op = operator_find(schema->domain, schema->name);
    EACH_IN (version, op->versions) {
        const Attr *attr = schema_attr(version, name);
        if (attr || (attr = attr_like_port(version, name))) return attr;
    }
    return NULL;
}

static const Attr *default_of(const Attr *declared) {
    return declared && declared->items ? declared : NULL;
}

/* Some defaults depend on the rank, so that no signature can state them. */
static bool is_implied(const Matcher *matcher, const Node *node, const Attr *attr) {
    if (node->domain[0] || attr->kind != ATTR_INTS || attr->reference) return false;
    Name name = attr->name;
    if (name == NAME("kernel_shape")) return node_input_in_role(matcher->model, node, PORT_WEIGHT) != 0;
    bool ones = name == NAME("strides") || name == NAME("dilations");
    bool zeros =
        (name == NAME("pads") || name == NAME("output_padding")) && !node_has_trait(matcher->model, node, OP_FILLS);
    bool implied = ones || zeros || name == NAME("perm");
    for (uint32_t i = 0; implied && i < attr->count; i++)
        implied = attr->ints[i] == (ones || zeros ? ones : attr->count - 1 - i);
    if (!implied || name != NAME("perm")) return implied;
    return node_input(node, 0) && infer_type(matcher->model, node->inputs[0])->rank == (int)attr->count;
}

static bool is_default(const Matcher *matcher, const Node *node, const Attr *attr) {
    const OpSchema *schema = schema_of(matcher, node);
    const Attr *standard = schema ? default_of(schema_attr(schema, attr->name)) : NULL;
    return standard ? !attr->reference && attr_same_value(attr, standard) : is_implied(matcher, node, attr);
}

static const Attr *attr_of_tensor(Matcher *matcher, Name name, const Tensor *tensor, bool single) {
    bool is_float = dtype_is_float(tensor->dtype);
    void *items = arena_alloc(&matcher->arena, (tensor->count + 1) * sizeof(int64_t));
    for (size_t i = 0; i < tensor->count; i++) {
        if (is_float) ((float *)items)[i] = (float)tensor_real(tensor, i);
        if (!is_float) ((int64_t *)items)[i] = tensor_int(tensor, i);
    }
    Attr *attr = arena_alloc(&matcher->arena, sizeof *attr);
    AttrKind kind = is_float ? ATTR_FLOATS : ATTR_INTS;
    *attr = attr_new(name, single ? attr_item_kind(kind) : kind, items, tensor->count);
    return attr;
}

static bool read_input(Matcher *matcher, const Term *term, const Attr *former, Name name, Binding *found) {
    Tensor *tensor = value_constant(matcher->model, found->value, NULL);
    if (tensor && tensor->dtype != DT_STRING && spend(matcher, tensor->count / 16)) {
        bool single = tensor->count == 1 && (former ? attr_item_kind(former->kind) == former->kind : !tensor->rank);
        found->attr = attr_of_tensor(matcher, name, tensor, single);
    }
    tensor_release(tensor);
    return found->attr ||
           MISS(matcher, term, "%s is \"%s\", which is not a constant", name, value_name(matcher, found->value));
}

/* False if it cannot be known without running the model. */
static bool read_attr(Matcher *matcher, const Term *term, const Node *node, Name name, Binding *found) {
    if ((found->attr = node_attr(node, name)))
        return !found->attr->reference || MISS(matcher, term, "%s is left to the function's caller", name);
    const OpSchema *schema = schema_of(matcher, node);
    if (!schema) return true;
    const Attr *declared = schema_attr(schema, name);
    if (!declared && (declared = attr_like_port(schema, name)) && node_attr(node, declared->name))
        return read_attr(matcher, term, node, declared->name, found);
    found->attr = default_of(declared);
    for (size_t port = 0; !declared && port < schema->inputs.count; port++)
        if (is_same_operand(name, schema->inputs.items[port].name) && (found->value = node_input(node, port)))
            return read_input(matcher, term, attr_of_any_opset(schema, name), name, found);
    return true;
}

static Phrase attr_text(const Attr *attr) {
    if (!attr) return phrase("not set");
    AttrKind item = attr_item_kind(attr->kind);
    if (item != ATTR_INT && item != ATTR_FLOAT && item != ATTR_STRING) return phrase("a %s", attr_kind_name(item));
    Text text = {0};
    text_add(&text, item == attr->kind ? "" : "[");
    for (size_t i = 0; i < attr->count && text.size < sizeof(Phrase); i++) {
        text_add(&text, i ? ", " : "");
        if (item == ATTR_INT) text_format(&text, "%" PRId64, attr->ints[i]);
        if (item == ATTR_FLOAT) text_format(&text, "%.7g", attr->floats[i]);
        if (item == ATTR_STRING) text_format(&text, "\"%s\"", name_or_empty(attr->strings[i]));
    }
    text_add(&text, item == attr->kind ? "" : "]");
    return phrase_take(&text);
}

static bool item_fits(const Literal *literal, const Attr *attr, size_t i) {
    switch (attr_item_kind(attr->kind)) {
    case ATTR_INT: return literal_fits(literal, DT_INT64, (double)attr->ints[i], attr->ints[i]);
    case ATTR_FLOAT: return literal_fits(literal, DT_FLOAT, attr->floats[i], 0);
    case ATTR_STRING: return literal->string && literal->string == attr->strings[i];
    default: return false;
    }
}

static bool literals_are_implied(Matcher *matcher, const Node *node, const AttrTerm *wanted) {
    int64_t ints[2 * MAX_RANK];
    if (!wanted->literals.count || wanted->literals.count > COUNT_OF(ints) || wanted->name == NAME("kernel_shape"))
        return false;
    for (size_t i = 0; i < wanted->literals.count; i++) {
        if (!wanted->literals.items[i].is_integer) return false;
        ints[i] = wanted->literals.items[i].integer;
    }
    int rank = node_input(node, 0) ? infer_type(matcher->model, node->inputs[0])->rank : RANK_UNKNOWN;
    int expected = wanted->name == NAME("perm") ? rank : (rank - 2) * (wanted->name == NAME("pads") ? 2 : 1);
    return expected == (int)wanted->literals.count &&
           is_implied(matcher, node, &(Attr){wanted->name, ATTR_INTS, wanted->literals.count, .ints = ints});
}

bool match_attr_literals(Matcher *matcher, const Term *term, const Node *node, const AttrTerm *wanted) {
    Binding found = {0};
    if (!read_attr(matcher, term, node, wanted->name, &found)) return false;
    const OpSchema *schema = found.attr ? NULL : schema_of(matcher, node);
    const Attr *attr = schema ? default_of(attr_of_any_opset(schema, wanted->name)) : found.attr;
    bool fits = attr ? attr->count == wanted->literals.count : literals_are_implied(matcher, node, wanted);
    for (size_t i = 0; attr && fits && i < attr->count; i++) fits = item_fits(&wanted->literals.items[i], attr, i);
    return fits || MISS(matcher, term, "%s is %s, not %s", wanted->name, attr_text(attr).text, wanted->text);
}

/* Where auto_pad is set, pads that are left out are not zeros. */
static bool pads_itself(const Node *node) {
    const Attr *mode = node_attr(node, NAME("auto_pad"));
    return node_attr(node, NAME("output_shape")) ||
           (mode && (mode->reference || mode->kind != ATTR_STRING || mode->strings[0] != NAME("NOTSET")));
}

/* The default that no signature can state, or NULL. */
static const Attr *implied_attr(Matcher *matcher, const Node *node, Name name) {
    const OpSchema *schema = schema_of(matcher, node);
    if (!schema || !schema_attr(schema, name) || !node_input(node, 0)) return NULL;
    bool is_perm = name == NAME("perm"), is_kernel = name == NAME("kernel_shape"), is_pads = name == NAME("pads");
    ValueId shaped = is_kernel ? node_input_in_role(matcher->model, node, PORT_WEIGHT) : node->inputs[0];
    const Type *type = shaped ? infer_type(matcher->model, shaped) : NULL;
    if (!type || type->rank < (is_perm ? 1 : 3) || (is_pads && pads_itself(node))) return NULL;
    int count = is_perm ? type->rank : (type->rank - 2) * (is_pads ? 2 : 1);
    int64_t ints[2 * MAX_RANK], usual = name == NAME("strides") || name == NAME("dilations");
    for (int i = 0; i < count; i++) {
        if (is_kernel && !size_is_const(type->dims[i + 2])) return NULL;
        ints[i] = is_perm ? count - 1 - i : is_kernel ? type->dims[i + 2] : usual;
    }
    if (!is_implied(matcher, node, &(Attr){name, ATTR_INTS, (uint32_t)count, .ints = ints})) return NULL;
    Attr *attr = arena_alloc(&matcher->arena, sizeof *attr);
    *attr = attr_new(name, ATTR_INTS, ints, (size_t)count);
    return attr;
}

static bool match_attr_variable(Matcher *matcher, const Term *term, const Node *node, const AttrTerm *wanted) {
    Binding found = {true};
    if (!wanted->slot) return true;
    if (!read_attr(matcher, term, node, wanted->name, &found)) return false;
    if (!found.attr) found.attr = implied_attr(matcher, node, wanted->name);
    const Binding *earlier = &matcher->bindings.items[wanted->slot];
    if (!earlier->bound) return *bind_slot(matcher, wanted->slot) = found, true;
    if (earlier->attr && found.attr ? attr_same_value(earlier->attr, found.attr) : earlier->attr == found.attr)
        return true;
    return MISS(matcher, term, "%s is %s here, but %s elsewhere", wanted->text, attr_text(found.attr).text,
                attr_text(earlier->attr).text);
}

bool is_other_attr(const Term *term, const Attr *attr) {
    EACH_IN (named, term->attrs)
        if (named->name == attr->name || is_same_operand(attr->name, named->name)) return false;
    return attr->name && !attr_is_annotation(attr);
}

/* The first of the other attributes of `a` that `b` does not share. */
static const Attr *unshared_attr(const Matcher *matcher, const Binding *a, const Binding *b) {
    for (const Attr *attr = a->node->attrs; attr && attr < a->node->attrs + a->node->attr_count; attr++) {
        if (!is_other_attr(a->term, attr)) continue;
        const Attr *other = is_other_attr(b->term, attr) ? node_attr(b->node, attr->name) : NULL;
        if (other ? !attr_same_value(attr, other) : !is_default(matcher, a->node, attr)) return attr;
    }
    return NULL;
}

static bool match_other_attrs(Matcher *matcher, const Term *term, const Node *node) {
    const Binding *earlier = &matcher->bindings.items[term->rest], here = {true, .node = node, .term = term};
    if (!earlier->bound) return *bind_slot(matcher, term->rest) = here, true;
    bool is_operator = matcher->pattern->variables.items[term->rest].kind == VARIABLE_OPERATOR;
    if (is_operator && (node->op != earlier->node->op || node->domain != earlier->node->domain))
        return MISS(matcher, term, "%s is %s here, but %s elsewhere", variable_name(matcher, term->rest), node->op,
                    earlier->node->op);
    const Attr *attr = unshared_attr(matcher, &here, earlier);
    if (!attr) attr = unshared_attr(matcher, earlier, &here);
    return !attr || MISS(matcher, term, "%s is not the same as on %s", attr->name,
                         node_text(matcher->model, earlier->node).text);
}

bool match_attrs(Matcher *matcher, const Term *term, const Node *node) {
    EACH_IN (wanted, term->attrs) {
        if (!(wanted->is_variable ? match_attr_variable : match_attr_literals)(matcher, term, node, wanted))
            return false;
        matcher->score += SCORE_NEAR;
    }
    return !term->rest || match_other_attrs(matcher, term, node);
}

static bool is_named_as_input(const OpSchema *schema, const Term *term, const Attr *attr) {
    for (size_t port = 0; port < term->inputs.count; port++)
        if (attr_for_port(schema, port) == attr->name) return term->inputs.items[port]->kind != TERM_VARIABLE;
    return false;
}

Phrase unnamed_attr_or_input(const Matcher *matcher, const Term *term, const Node *node) {
    const OpSchema *schema = schema_of(matcher, node);
    for (size_t i = 0; !term->has_rest && i < node->attr_count; i++) {
        const Attr *attr = &node->attrs[i];
        bool counts_outputs = attr->name == NAME("num_outputs") && term->named_outputs >= node->output_count;
        if (is_other_attr(term, attr) && !is_default(matcher, node, attr) && !counts_outputs &&
            !is_named_as_input(schema, term, attr))
            return phrase("the attribute %s=%s", attr->name, attr_text(attr).text);
    }
    EACH_IN (input, term->inputs)
        if ((*input)->many) return (Phrase){0};
    for (size_t port = term->inputs.count; port < node->input_count; port++) {
        const SchemaPort *declared = schema ? schema_input(schema, port) : NULL;
        if (node->inputs[port] && declared && !names_port_as_attr(term, declared))
            return phrase("the input %s", declared->name);
    }
    return (Phrase){0};
}
