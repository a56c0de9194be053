#include "ops/signature.h"

#include <ctype.h>
#include <string.h>

/* The text is read once for each version, keeping the items that hold at that opset. */
typedef struct {
    const char *at;
    OpSchema *schema;
    Error *error;
    const char *signature;
} Reader;

#define BIT(name) (1U << DT_##name)
#define FLOATS (BIT(FLOAT16) | BIT(FLOAT) | BIT(DOUBLE))
#define FLOAT8S (BIT(FLOAT8E4M3FN) | BIT(FLOAT8E4M3FNUZ) | BIT(FLOAT8E5M2) | BIT(FLOAT8E5M2FNUZ))
#define SIGNED (BIT(INT8) | BIT(INT16) | BIT(INT32) | BIT(INT64))
#define UNSIGNED (BIT(UINT8) | BIT(UINT16) | BIT(UINT32) | BIT(UINT64))

static const struct {
    const char *name;
    uint32_t dtypes;
} groups[] = {
    {"floats", FLOATS},
    {"signed", SIGNED},
    {"unsigned", UNSIGNED},
    {"integers", SIGNED | UNSIGNED},
    {"float8s", FLOAT8S},
    {"float6s", BIT(FLOAT6E2M3) | BIT(FLOAT6E3M2)},
    {"narrow", FLOAT8S | BIT(FLOAT6E2M3) | BIT(FLOAT6E3M2) | BIT(BFLOAT16) | BIT(FLOAT8E8M0) | BIT(FLOAT4E2M1) |
                   BIT(INT4) | BIT(UINT4) | BIT(INT2) | BIT(UINT2)},
    {"basic", FLOATS | SIGNED | UNSIGNED | BIT(BOOL) | BIT(STRING) | BIT(COMPLEX64) | BIT(COMPLEX128)},
};

/* Longer prefixes come before those that they start with. */
static const struct {
    const char *prefix;
    TypeForm form;
    int depth;
} wrappers[] = {
    {"seq(map(int64,", FORM_INT_MAP_SEQUENCE, 2},
    {"seq(map(string,", FORM_STRING_MAP_SEQUENCE, 2},
    {"optional(seq(", FORM_OPTIONAL_SEQUENCE, 2},
    {"map(int64,", FORM_INT_MAP, 1},
    {"map(string,", FORM_STRING_MAP, 1},
    {"optional(", FORM_OPTIONAL, 1},
    {"seq(", FORM_SEQUENCE, 1},
    {"", FORM_TENSOR, 0},
};

static void skip_blanks(Reader *reader) {
    while (isspace((unsigned char)*reader->at)) reader->at++;
}

static bool accept(Reader *reader, const char *text) {
    skip_blanks(reader);
    if (strncmp(reader->at, text, strlen(text)) != 0) return false;
    reader->at += strlen(text);
    return true;
}

static bool expected(const Reader *reader, const char *what) {
    return fail(reader->error, "expected %s before \"%.30s\"", what, reader->at);
}

static bool expect(Reader *reader, const char *text) {
    return accept(reader, text) || expected(reader, phrase("\"%s\"", text).text);
}

static Name read_word(Reader *reader) {
    skip_blanks(reader);
    const char *start = reader->at;
    while (isalnum((unsigned char)*reader->at) || *reader->at == '_' || (unsigned char)*reader->at >= 0x80)
        reader->at++;
    return name_of_bytes(start, (size_t)(reader->at - start));
}

static bool read_integer(Reader *reader, int64_t *integer) {
    char *end;
    *integer = strtoll(reader->at, &end, 10);
    bool found = end != reader->at;
    reader->at = end;
    return found;
}

/* Reads an item's @N or @N-M, if it has one, and says whether the item holds. */
static bool read_span(Reader *reader) {
    int64_t first = 0, last = INT64_MAX;
    if (accept(reader, "@") && read_integer(reader, &first) && accept(reader, "-")) read_integer(reader, &last);
    return first <= reader->schema->since && reader->schema->since <= last;
}

/* ---- Types ---- */

static uint32_t dtypes_named(Name name) {
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (strcmp(groups[i].name, name) == 0) return groups[i].dtypes;
    return dtype_named(name) ? 1U << dtype_named(name) : 0;
}

static bool read_type(Reader *reader, TypeForm *form, uint32_t *dtypes) {
    size_t i = 0;
    while (!accept(reader, wrappers[i].prefix)) i++;
    *form = wrappers[i].form;
    *dtypes = dtypes_named(read_word(reader));
    if (!*dtypes) return expected(reader, "a type");
    for (int depth = 0; depth < wrappers[i].depth; depth++)
        if (!expect(reader, ")")) return false;
    return true;
}

static size_t variable_named(OpSchema *schema, Name name) {
    for (size_t i = 0; i < schema->variables.count; i++)
        if (schema->variables.items[i].name == name) return i;
    vec_push(&schema->variables, (TypeVariable){.name = name});
    return schema->variables.count - 1;
}

static bool read_allowed_type(Reader *reader, Name variable) {
    TypeForm form;
    uint32_t dtypes;
    if (!read_type(reader, &form, &dtypes)) return false;
    if (!read_span(reader)) return true;
    size_t index = variable_named(reader->schema, variable);
    reader->schema->variables.items[index].dtypes[form] |= dtypes;
    return true;
}

/* ---- Ports ---- */

static PortArity read_arity(Reader *reader) {
    if (accept(reader, "?")) return PORT_OPTIONAL;
    if (accept(reader, "+")) return PORT_ONE_OR_MORE;
    return accept(reader, "*") ? PORT_ANY_NUMBER : PORT_REQUIRED;
}

static bool read_port(Reader *reader, bool is_input) {
    SchemaPort port = {.name = read_word(reader)};
    if (!*port.name) return expected(reader, "the name of a port");
    port.arity = read_arity(reader);
    port.mixed = accept(reader, "~");
    if (!expect(reader, ":")) return false;
    skip_blanks(reader);

    const char *start = reader->at;
    TypeForm form = FORM_TENSOR;
    uint32_t dtypes = 0;
    if (dtypes_named(read_word(reader)) || *reader->at == '(') {
        reader->at = start;
        if (!read_type(reader, &form, &dtypes)) return false;
    }
    Name variable = name_of_bytes(start, (size_t)(reader->at - start));
    if (!read_span(reader)) return true;

    OpSchema *schema = reader->schema;
    port.variable = variable_named(schema, variable);
    schema->variables.items[port.variable].dtypes[form] |= dtypes;
    if (is_input)
        vec_push(&schema->inputs, port);
    else
        vec_push(&schema->outputs, port);
    return true;
}

/* ---- Attributes ---- */

static bool read_default_item(Reader *reader, AttrKind kind, Text *items) {
    if (kind == ATTR_INT) {
        int64_t integer;
        if (!read_integer(reader, &integer)) return expected(reader, "an integer");
        text_add_bytes(items, &integer, sizeof integer);
    } else if (kind == ATTR_FLOAT) {
        char *end;
        float real = strtof(reader->at, &end);
        if (end == reader->at) return expected(reader, "a number");
        reader->at = end;
        text_add_bytes(items, &real, sizeof real);
    } else {
        const char *end = kind == ATTR_STRING && accept(reader, "\"") ? strchr(reader->at, '"') : NULL;
        if (!end) return expected(reader, "a default that is a number or a quoted string");
        Name string = name_of_bytes(reader->at, (size_t)(end - reader->at));
        reader->at = end + 1;
        text_add_bytes(items, (const void *)&string, sizeof string);
    }
    return true;
}

static bool read_default(Reader *reader, Attr *attr) {
    AttrKind item_kind = attr_item_kind(attr->kind);
    bool is_list = item_kind != attr->kind;
    Text items = {0};
    size_t count = 0;
    bool ok = !is_list || expect(reader, "[");
    if (ok && !(is_list && accept(reader, "]"))) {
        do {
            ok = read_default_item(reader, item_kind, &items);
            count++;
        } while (ok && is_list && accept(reader, ","));
        ok = ok && (!is_list || expect(reader, "]"));
    }
    if (ok) *attr = attr_new(attr->name, attr->kind, text_string(&items), count);
    text_free(&items);
    return ok;
}

static AttrKind kind_named(Name name) {
    for (AttrKind kind = ATTR_FLOAT; kind < ATTR_KIND_COUNT; kind++)
        if (strcmp(attr_kind_name(kind), name) == 0) return kind;
    return ATTR_UNDEFINED;
}

static bool read_choices(Reader *reader, Name *choices) {
    Text words = {0};
    for (Name word = read_word(reader); *word; word = read_word(reader))
        if (read_span(reader)) text_format(&words, "%s%s", words.size ? " " : "", word);
    *choices = name_of_bytes(text_string(&words), words.size);
    text_free(&words);
    return expect(reader, ")");
}

static bool read_attribute(Reader *reader) {
    SchemaAttr entry = {.attr.name = read_word(reader)};
    entry.required = !accept(reader, "?");
    if (!expect(reader, ":")) return false;
    entry.attr.kind = kind_named(read_word(reader));
    if (!entry.attr.kind) return expected(reader, "the kind of an attribute");
    if (accept(reader, "(") && !read_choices(reader, &entry.choices)) return false;
    if (accept(reader, "=")) {
        entry.required = false;
        if (!read_default(reader, &entry.attr)) return false;
    }
    if (read_span(reader)) vec_push(&reader->schema->attrs, entry);
    return true;
}

/* ---- Traits and roles ---- */

/* SIZE_MAX if this version has no such input. */
static size_t input_named(const OpSchema *schema, Name name) {
    for (size_t i = 0; i < schema->inputs.count; i++)
        if (schema->inputs.items[i].name == name) return i;
    return SIZE_MAX;
}

/* Reads the name of a port or attribute. This version may lack it, but a name that no earlier clause declares is a
 * slip. */
static bool read_declared(Reader *reader, Name *name) {
    skip_blanks(reader);
    const char *start = reader->at;
    *name = read_word(reader);
    size_t size = name_size(*name);
    for (const char *at = strstr(reader->signature, *name); size && at && at < start; at = strstr(at + 1, *name))
        if (at > reader->signature && strchr(" ,", at[-1]) && strchr(":?+*", at[size])) return true;
    reader->at = start;
    return expected(reader, "a port or attribute that was declared");
}

/* Leaves `condition` without traits if it holds for every node of this version. */
static bool read_condition(Reader *reader, unsigned traits, TraitCondition *condition) {
    Name name;
    if (accept(reader, "unless ")) {
        if (!read_declared(reader, &name)) return false;
        size_t port = input_named(reader->schema, name);
        if (port != SIZE_MAX) *condition = (TraitCondition){traits, .absent_port = port};
    } else if (accept(reader, "if ")) {
        if (!read_declared(reader, &name) || !expect(reader, "=")) return false;
        Attr attr = {.name = name, .kind = *reader->at == '"' ? ATTR_STRING : ATTR_INT};
        if (!read_default(reader, &attr)) return false;
        if (schema_attr(reader->schema, name)) *condition = (TraitCondition){traits, attr};
    }
    return true;
}

static bool read_traits(Reader *reader) {
    unsigned traits = 0;
    do {
        Name name = read_word(reader);
        OpTrait trait = op_trait_named(name);
        if (!trait) return fail(reader->error, "there is no trait \"%s\"", name);
        if (read_span(reader)) traits |= op_traits_implied(trait);
    } while (accept(reader, ","));
    TraitCondition condition = {0};
    if (!read_condition(reader, traits, &condition)) return false;
    if (condition.traits && reader->schema->condition.traits) return fail(reader->error, "has two conditions");
    if (condition.traits)
        reader->schema->condition = condition;
    else
        reader->schema->traits |= traits;
    return expect(reader, ";");
}

static bool read_indexed_axis(Reader *reader, PortUse *use) {
    Name table;
    if (!expect(reader, "(") || !read_declared(reader, &table) || !expect(reader, ",")) return false;
    use->table = input_named(reader->schema, table);
    return (read_integer(reader, &use->axis) || read_declared(reader, &use->axis_attribute)) && expect(reader, ")");
}

static bool read_roles(Reader *reader) {
    do {
        Name name;
        if (!read_declared(reader, &name) || !expect(reader, ":")) return false;
        Name role = read_word(reader);
        PortUse use = {port_role_named(role)};
        if (use.role == PORT_ROLE_COUNT) return fail(reader->error, "there is no role \"%s\"", role);
        if ((use.role == PORT_INDEX || use.role == PORT_COORDINATES) && !read_indexed_axis(reader, &use)) return false;
        size_t port = input_named(reader->schema, name);
        if (port != SIZE_MAX) reader->schema->inputs.items[port].use = use;
    } while (accept(reader, ","));
    return expect(reader, ";");
}

/* ---- Clauses ---- */

static bool read_clause(Reader *reader) {
    Name word = read_word(reader);
    bool is_variable = accept(reader, "=");
    if (!is_variable && word == NAME("is")) return read_traits(reader);
    if (!is_variable && word == NAME("role")) return read_roles(reader);
    bool is_port = word == NAME("in") || word == NAME("out");
    if (!is_variable && !is_port && word != NAME("attr"))
        return expected(reader, "in, out, attr, is, role or a type variable");
    if (accept(reader, ";")) return true;
    do {
        bool ok = is_variable ? read_allowed_type(reader, word)
                  : is_port   ? read_port(reader, word == NAME("in"))
                              : read_attribute(reader);
        if (!ok) return false;
    } while (accept(reader, ","));
    return expect(reader, ";");
}

static bool read_version(Reader *reader) {
    for (skip_blanks(reader); *reader->at; skip_blanks(reader))
        if (!read_clause(reader)) return false;
    if (reader->schema->variables.count > MAX_TYPE_VARIABLES)
        return fail(reader->error, "has more than %d type variables", MAX_TYPE_VARIABLES);
    for (size_t i = 0; i < reader->schema->variables.count; i++) {
        const TypeVariable *variable = &reader->schema->variables.items[i];
        if (memcmp(variable->dtypes, (TypeVariable){0}.dtypes, sizeof variable->dtypes) == 0)
            return fail(reader->error, "\"%s\" is neither a type nor a variable that allows one", variable->name);
    }
    return true;
}

static bool read_version_numbers(Reader *reader, Operator *op) {
    if (!expect(reader, "versions")) return false;
    int64_t opset;
    while (read_integer(reader, &opset)) {
        if (op->versions.count) vec_last(&op->versions).until = opset - 1;
        OpSchema schema = {.def = op->def, .domain = op->domain, .name = op->name, .since = opset, .until = INT64_MAX};
        vec_push(&op->versions, schema);
    }
    if (!op->versions.count) return expected(reader, "an opset");
    if (!expect(reader, ";")) return false;
    if (!accept(reader, "removed")) return true;
    if (!read_integer(reader, &opset)) return expected(reader, "an opset");
    vec_last(&op->versions).until = opset - 1;
    return expect(reader, ";");
}

static void forget_versions(Operator *op) {
    for (size_t i = 0; i < op->versions.count; i++) {
        OpSchema *schema = &op->versions.items[i];
        vec_free(&schema->inputs);
        vec_free(&schema->outputs);
        vec_free(&schema->attrs);
        vec_free(&schema->variables);
    }
    vec_free(&op->versions);
}

bool signature_parse(Operator *op, Error *error) {
    Reader start = {.at = op->def->signature, .error = error};
    bool ok = read_version_numbers(&start, op);
    size_t most_inputs = 0, most_outputs = 0;
    for (size_t i = 0; ok && i < op->versions.count; i++) {
        Reader reader = {start.at, &op->versions.items[i], error, op->def->signature};
        ok = read_version(&reader);
        most_inputs = MAX(most_inputs, reader.schema->inputs.count);
        most_outputs = MAX(most_outputs, reader.schema->outputs.count);
    }
    if (!ok) {
        forget_versions(op);
        return fail_at(error, "the signature of %s", op->name);
    }
    for (size_t i = 0; i < op->versions.count; i++) {
        op->versions.items[i].most_inputs = most_inputs;
        op->versions.items[i].most_outputs = most_outputs;
    }
    return true;
}
