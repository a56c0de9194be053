#include "ops/schema.h"

#include <inttypes.h>
#include <string.h>

#include "ir/ceiling.h"
#include "ops/familiar.h"
#include "ops/signature.h"
#include "ops/traits.h"

static struct {
    VEC(Operator *) operators; /* the built-in ones first */
    VEC(Operator *) replaced;  /* kept for whoever still holds one of their schemas */
    Map positions;             /* from 1 */
    size_t built_in;
    uint64_t generation;
} registry;

static uint64_t key_of(Name domain, Name op) {
    return (uint64_t)name_index(domain) << 32 | name_index(op);
}

static Operator *operator_new(Name domain, const OpDef *def, int64_t ceiling) {
    Operator op = {.def = def, .domain = domain, .name = name_of(def->name), .ceiling = ceiling};
    return mem_copy(&op, sizeof op);
}

static void add(Operator *op) {
    vec_push(&registry.operators, op);
    map_put(&registry.positions, key_of(op->domain, op->name), registry.operators.count);
}

size_t operator_count(void) {
    if (!registry.built_in) {
        for (const OpFamily *const *family = op_families; *family; family++) {
            Name domain = name_of((*family)->domain);
            for (size_t i = 0; i < (*family)->count; i++) {
                add(operator_new(domain, &(*family)->ops[i], domain_ceiling(domain)));
                vec_last(&registry.operators)->file = (*family)->file;
            }
        }
        registry.built_in = registry.operators.count;
    }
    return registry.operators.count;
}

const Operator *operator_at(size_t index) {
    Operator *op = registry.operators.items[index];
    if (!op->versions.count) signature_parse(op, NULL);
    return op;
}

bool operator_may_have(size_t index, unsigned trait) {
    const char *signature = registry.operators.items[index]->def->signature;
    for (int bit = 0; bit < OP_TRAIT_COUNT; bit++)
        if (op_traits_implied(1U << bit) & trait && strstr(signature, op_trait_name(bit))) return true;
    return false;
}

const Operator *operator_find(Name domain, Name op) {
    if (!domain || !op || !operator_count()) return NULL;
    uint64_t position = map_get(&registry.positions, key_of(domain, op));
    return position ? operator_at(position - 1) : NULL;
}

bool operator_define(Name domain, const OpDef *def, Error *error) {
    operator_count();
    uint64_t position = map_get(&registry.positions, key_of(domain, name_of(def->name)));
    if (position && position <= registry.built_in)
        return fail(error, "%s is built in and cannot be redefined; give yours another name or domain", def->name);
    Operator *op = operator_new(domain, def, INT64_MAX);
    if (!signature_parse(op, error)) {
        free(op);
        return false;
    }
    if (position) {
        vec_push(&registry.replaced, registry.operators.items[position - 1]);
        registry.operators.items[position - 1] = op;
    } else {
        add(op);
    }
    registry.generation++;
    return true;
}

uint64_t operator_generation(void) {
    return registry.generation;
}

static const OpSchema *version_at(const Operator *op, int64_t opset) {
    for (size_t i = 0; op && opset <= op->ceiling && i < op->versions.count; i++) {
        const OpSchema *schema = &op->versions.items[i];
        if (schema->since <= opset && opset <= schema->until) return schema;
    }
    return NULL;
}

const OpSchema *op_schema(Name domain, Name op, int64_t opset) {
    return version_at(operator_find(domain, op), opset);
}

int64_t node_opset(const Model *model, const Node *node) {
    enum { LAYER_NORMALIZATION_SINCE = 17 };
    int64_t opset = graph_opset(model, node->graph, node->domain);
    bool early =
        node->op == NAME("LayerNormalization") && !name_size(node->domain) && opset < LAYER_NORMALIZATION_SINCE;
    return early && graph_opset(model, node->graph, NAME("com.microsoft")) ? LAYER_NORMALIZATION_SINCE : opset;
}

const OpSchema *node_schema(const Model *model, const Node *node) {
    const Operator *op = operator_find(node->domain, node->op);
    const OpSchema *schema = op ? version_at(op, node_opset(model, node)) : NULL;
    return schema && is_familiar(model, node, op, NULL) ? schema : NULL;
}

bool node_is_unfamiliar(const Model *model, const Node *node, Error *why) {
    const Operator *op = node_callee(model, node) ? NULL : operator_find(node->domain, node->op);
    if (!op) return false;
    int64_t opset = node_opset(model, node);
    if (opset > op->ceiling) return !op_explain_missing(node->domain, node->op, opset, why);
    return version_at(op, opset) && !is_familiar(model, node, op, why);
}

bool nodes_share_version(const Model *model, const Node *node, const Model *other_model, const Node *other) {
    const OpSchema *schema = node_schema(model, node);
    if (schema != node_schema(other_model, other)) return false;
    return schema || node_callee(model, node) || node_opset(model, node) == node_opset(other_model, other);
}

bool node_explain_missing(const Model *model, const Node *node, Error *error) {
    return !node_is_unfamiliar(model, node, error) &&
           op_explain_missing(node->domain, node->op, node_opset(model, node), error);
}

static Phrase full_name(Name domain, Name op) {
    return phrase("%s%s%s", name_or_empty(domain), name_size(domain) ? "." : "", name_or_empty(op));
}

static bool explain_unknown(Name domain, Name op, Error *error) {
    const Operator *nearest = NULL;
    size_t least = name_size(op) > 4 ? 3 : 1;
    for (size_t i = 0; i < operator_count(); i++) {
        const Operator *other = registry.operators.items[i];
        size_t distance = other->name == op         ? 0
                          : other->domain == domain ? text_distance(name_or_empty(op), other->name)
                                                    : least;
        if (distance < least) {
            nearest = other;
            least = distance;
        }
    }
    Phrase hint = nearest ? phrase("the nearest is %s", full_name(nearest->domain, nearest->name).text)
                          : phrase("`use` a Lua file that defines it");
    return fail_as(error, ERROR_UNSUPPORTED, "the operator %s is unknown; %s", full_name(domain, op).text, hint.text);
}

bool op_explain_missing(Name domain, Name op, int64_t opset, Error *error) {
    if (opset <= 0)
        return fail(error, "the model imports no opset of the domain \"%s\"", name_size(domain) ? domain : "ai.onnx");
    const Operator *found = operator_find(domain, op);
    if (found && opset > found->ceiling)
        return fail_as(error, ERROR_UNSUPPORTED,
                       "opset %" PRId64 "%s%s is newer than govsh, which knows up to %" PRId64, opset,
                       name_size(domain) ? " of " : "", domain, found->ceiling);
    if (!found) return explain_unknown(domain, op, error);
    if (!found->versions.count) return signature_parse((Operator *)found, error);
    Phrase name = full_name(domain, op);
    int64_t first = found->versions.items[0].since;
    if (opset >= first)
        return fail(error, "%s was removed in opset %" PRId64 ", and the model has opset %" PRId64, name.text,
                    vec_last(&found->versions).until + 1, opset);
    if (!name_size(domain) && first <= OLDEST_OPSET)
        return fail_as(error, ERROR_UNSUPPORTED,
                       "%s is known from opset %" PRId64 " on, and the model has opset %" PRId64, name.text, first,
                       opset);
    return fail(error, "%s needs opset %" PRId64 ", but the model has opset %" PRId64, name.text, first, opset);
}

Name schema_choices(const OpSchema *schema, const char *name) {
    for (size_t i = 0; i < schema->attrs.count; i++)
        if (strcmp(schema->attrs.items[i].attr.name, name) == 0) return schema->attrs.items[i].choices;
    return NULL;
}

int choice_position(Name choices, const char *word, int (*compare)(const char *, const char *, size_t)) {
    const char *at = name_or_empty(choices);
    for (int position = 0; *at; position++) {
        size_t size = strcspn(at, " ");
        if (size == strlen(word) && compare(at, word, size) == 0) return position;
        at += size + strspn(at + size, " ");
    }
    return -1;
}

const Attr *schema_attr(const OpSchema *schema, const char *name) {
    for (size_t i = 0; i < schema->attrs.count; i++) {
        const Attr *attr = &schema->attrs.items[i].attr;
        if (attr->name == name || strcmp(attr->name, name) == 0) return attr;
    }
    return NULL;
}

static const SchemaPort *port_at(const SchemaPort *ports, size_t count, size_t position) {
    if (position < count) return &ports[position];
    return count && ports[count - 1].arity >= PORT_ONE_OR_MORE ? &ports[count - 1] : NULL;
}

const SchemaPort *schema_input(const OpSchema *schema, size_t port) {
    return port_at(schema->inputs.items, schema->inputs.count, port);
}

const SchemaPort *schema_output(const OpSchema *schema, size_t port) {
    return port_at(schema->outputs.items, schema->outputs.count, port);
}

/* ---- Types ---- */

static const struct {
    TypeKind layers[3]; /* from the outside in */
    DType key;
    const char *before, *after;
} forms[FORM_COUNT] = {
    [FORM_TENSOR] = {{TYPE_TENSOR}, DT_UNDEFINED, "", ""},
    [FORM_SEQUENCE] = {{TYPE_SEQUENCE, TYPE_TENSOR}, DT_UNDEFINED, "seq(", ")"},
    [FORM_OPTIONAL] = {{TYPE_OPTIONAL, TYPE_TENSOR}, DT_UNDEFINED, "optional(", ")"},
    [FORM_OPTIONAL_SEQUENCE] = {{TYPE_OPTIONAL, TYPE_SEQUENCE, TYPE_TENSOR}, DT_UNDEFINED, "optional(seq(", "))"},
    [FORM_INT_MAP] = {{TYPE_MAP, TYPE_TENSOR}, DT_INT64, "map(int64,", ")"},
    [FORM_STRING_MAP] = {{TYPE_MAP, TYPE_TENSOR}, DT_STRING, "map(string,", ")"},
    [FORM_INT_MAP_SEQUENCE] = {{TYPE_SEQUENCE, TYPE_MAP, TYPE_TENSOR}, DT_INT64, "seq(map(int64,", "))"},
    [FORM_STRING_MAP_SEQUENCE] = {{TYPE_SEQUENCE, TYPE_MAP, TYPE_TENSOR}, DT_STRING, "seq(map(string,", "))"},
};

static bool form_allows(TypeForm form, uint32_t dtypes, const Type *type) {
    for (const TypeKind *layer = forms[form].layers; type && type->kind != TYPE_UNKNOWN; layer++) {
        if ((type->kind == TYPE_SPARSE ? TYPE_TENSOR : type->kind) != *layer) return false;
        if (*layer == TYPE_TENSOR)
            return !type->dtype || ((unsigned)type->dtype < DT_COUNT && dtypes >> type->dtype & 1);
        if (*layer == TYPE_MAP && type->dtype && type->dtype != forms[form].key) return false;
        type = type->element;
    }
    return true;
}

bool variable_allows(const TypeVariable *variable, const Type *type) {
    for (TypeForm form = 0; form < FORM_COUNT; form++)
        if (variable->dtypes[form] && form_allows(form, variable->dtypes[form], type)) return true;
    return false;
}

Phrase form_text(TypeForm form, DType dtype) {
    return phrase("%s%s%s", forms[form].before, dtype_name(dtype), forms[form].after);
}
