/* Holds a call against its signature. */
#include <inttypes.h>
#include <string.h>

#include "ir/ceiling.h"
#include "ops/call.h"

typedef struct {
    OpCall *call;
    void (*report)(void *context, const Error *fault);
    void *context;
    bool faulty;
} Validation;

/* Takes the result of one test, and says whether to go on. */
static bool note(Validation *validation, bool passed) {
    if (passed) return true;
    validation->faulty = true;
    if (validation->report) validation->report(validation->context, validation->call->error);
    return validation->report != NULL;
}

/* For a fault that another opset would not have: "; opset 13 allows it", naming the nearest later one. */
static Phrase opset_hint(const OpCall *call, bool (*allows)(const OpSchema *, const void *), const void *subject) {
    const Operator *op = operator_find(call->schema->domain, call->schema->name);
    Phrase hint = {""};
    for (size_t i = 0; i < op->versions.count; i++) {
        const OpSchema *other = &op->versions.items[i];
        if (!allows(other, subject)) continue;
        if (other->since > call->opset) return phrase("; that needs opset %" PRId64, other->since);
        hint = phrase("; that was last allowed in opset %" PRId64, other->until);
    }
    return hint;
}

/* ---- Ports ---- */

static const char EMPTY_NAMES_COUNT[] = "; an empty name counts too";

typedef struct {
    size_t port;
    const Type *type;
} TypedPort;

static bool allows_input(const OpSchema *schema, const void *subject) {
    const TypedPort *input = subject;
    const SchemaPort *port = schema_input(schema, input->port);
    return port && variable_allows(&schema->variables.items[port->variable], input->type);
}

static Phrase allowed_text(const TypeVariable *variable) {
    Text text = {0};
    for (TypeForm form = 0; form < FORM_COUNT; form++)
        for (DType dtype = 0; dtype < DT_COUNT; dtype++)
            if (variable->dtypes[form] >> dtype & 1)
                text_format(&text, "%s%s", text.size ? ", " : "", form_text(form, dtype).text);
    return phrase_take(&text);
}

static bool types_may_agree(const Type *a, const Type *b) {
    for (; a && b && a->kind && b->kind; a = a->element, b = b->element) {
        if (a->dtype && b->dtype && a->dtype != b->dtype) return false;
        if (a->kind != b->kind && a->kind != TYPE_SPARSE && b->kind != TYPE_SPARSE) return false;
    }
    return true;
}

/* `bound` holds, for each variable, the input that first gave it a type, counted from 1. */
static bool check_input(OpCall *call, size_t index, size_t *bound) {
    const OpSchema *schema = call->schema;
    const SchemaPort *port = schema_input(schema, index);
    TypedPort input = {index, op_has(call, index) ? call->in[index].type : NULL};
    if (!input.type && (port || domain_grows_in_place(schema->domain))) {
        bool may_be_absent =
            !port || port->arity == PORT_OPTIONAL || (port->arity == PORT_ANY_NUMBER && index >= call->input_count);
        return may_be_absent || op_fail_input(call, index, "is absent, but %s needs it", schema->name);
    }
    if (!port)
        return op_fail(call, "has %zu inputs, but %s takes at most %zu at opset %" PRId64 "%s", call->input_count,
                       schema->name, schema->inputs.count, call->opset,
                       input.type ? opset_hint(call, allows_input, &input).text : EMPTY_NAMES_COUNT);
    const TypeVariable *variable = &schema->variables.items[port->variable];
    if (!variable_allows(variable, input.type) && domain_grows_in_place(schema->domain))
        return fail_as(call->error, ERROR_UNSUPPORTED, "input %zu (%s) is %s, and govsh knows %s only with %s", index,
                       port->name, type_text(input.type).text, schema->name, allowed_text(variable).text);
    if (!variable_allows(variable, input.type))
        return op_fail_input(call, index, "is %s, but at opset %" PRId64 " %s takes %s%s", type_text(input.type).text,
                             call->opset, schema->name, allowed_text(variable).text,
                             opset_hint(call, allows_input, &input).text);
    if (port->mixed || !(input.type->dtype || input.type->element)) return true;
    if (!bound[port->variable]) bound[port->variable] = index + 1;
    size_t first = bound[port->variable] - 1;
    return types_may_agree(call->in[first].type, input.type) ||
           op_fail_input(call, index,
                         "is %s, but must have the element type of input %zu (%s), which is %s; add a Cast",
                         type_text(input.type).text, first, schema_input(schema, first)->name,
                         type_text(call->in[first].type).text);
}

static bool check_output(OpCall *call, size_t index) {
    const OpSchema *schema = call->schema;
    const SchemaPort *port = schema_output(schema, index);
    bool present = index < call->output_count && call->out[index].present;
    if (!port && (present || !domain_grows_in_place(schema->domain)))
        return op_fail(call, "has %zu outputs, but %s gives at most %zu at opset %" PRId64 "%s", call->output_count,
                       schema->name, schema->outputs.count, call->opset, present ? "" : EMPTY_NAMES_COUNT);
    bool needed =
        port && (port->arity == PORT_REQUIRED || (port->arity == PORT_ONE_OR_MORE && index >= call->output_count));
    return present || !needed ||
           op_fail(call, "output %zu (%s) is absent, but %s needs it", index, port->name, schema->name);
}

/* ---- Attributes ---- */

static bool has_attribute(const OpSchema *schema, const void *name) {
    return schema_attr(schema, name) != NULL;
}

static bool fail_unknown_attribute(OpCall *call, const char *name) {
    const OpSchema *schema = call->schema;
    Text known = {0};
    for (size_t i = 0; i < schema->attrs.count; i++)
        text_format(&known, "%s%s", i ? ", " : "", schema->attrs.items[i].attr.name);
    op_fail(call, "%s has no attribute \"%s\" at opset %" PRId64 " (it has %s)%s", schema->name, name, call->opset,
            known.size ? text_string(&known) : "none", opset_hint(call, has_attribute, name).text);
    text_free(&known);
    return false;
}

static bool check_attribute(OpCall *call, size_t index) {
    const Attr *attr = &call->attrs[index];
    if (attr->name && attr_is_annotation(attr)) return true;
    const Attr *wanted = schema_attr(call->schema, name_or_empty(attr->name));
    if (!wanted) return fail_unknown_attribute(call, name_or_empty(attr->name));
    for (size_t i = 0; i < index; i++)
        if (call->attrs[i].name == attr->name) return op_fail(call, "the attribute %s is given twice", attr->name);
    if (attr->reference) return true;
    if (attr->kind != wanted->kind)
        return op_fail(call, "the attribute %s is of kind %s, but must be %s", attr->name, attr_kind_name(attr->kind),
                       attr_kind_name(wanted->kind));
    bool is_single = attr_item_kind(attr->kind) == attr->kind;
    return !is_single || attr->count == 1 || op_fail(call, "the attribute %s has no value", attr->name);
}

static bool check_required(OpCall *call, const SchemaAttr *entry) {
    if (!entry->required || attrs_find(call->attrs, call->attr_count, entry->attr.name)) return true;
    return op_fail(call, "the attribute %s (%s) is absent, but %s needs it", entry->attr.name,
                   attr_kind_name(entry->attr.kind), call->schema->name);
}

bool call_check(OpCall *call, void (*report)(void *context, const Error *fault), void *context) {
    const OpSchema *schema = call->schema;
    Validation validation = {call, report, context, false};
    size_t bound[MAX_TYPE_VARIABLES] = {0};
    bool more = true;
    for (size_t i = 0; more && i < MAX(call->input_count, schema->inputs.count); i++) {
        bool passed = check_input(call, i, bound);
        more = note(&validation, passed);
        if (!passed && !schema_input(schema, i)) break; /* one fault tells of all the ports too many */
    }
    for (size_t i = 0; more && i < MAX(call->output_count, schema->outputs.count); i++) {
        bool passed = check_output(call, i);
        more = note(&validation, passed);
        if (!passed && !schema_output(schema, i)) break;
    }
    for (size_t i = 0; more && i < call->attr_count; i++) more = note(&validation, check_attribute(call, i));
    for (size_t i = 0; more && i < schema->attrs.count; i++)
        more = note(&validation, check_required(call, &schema->attrs.items[i]));
    return !validation.faulty;
}
