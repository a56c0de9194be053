#include "ir/attr.h"

#include <string.h>

#include "base/vec.h"

static const struct {
    const char *name;
    AttrKind item;
    size_t item_size;
} kinds[ATTR_KIND_COUNT] = {
    [ATTR_UNDEFINED] = {"undefined", ATTR_UNDEFINED, 0},
    [ATTR_FLOAT] = {"float", ATTR_FLOAT, sizeof(float)},
    [ATTR_FLOATS] = {"floats", ATTR_FLOAT, sizeof(float)},
    [ATTR_INT] = {"int", ATTR_INT, sizeof(int64_t)},
    [ATTR_INTS] = {"ints", ATTR_INT, sizeof(int64_t)},
    [ATTR_STRING] = {"string", ATTR_STRING, sizeof(Name)},
    [ATTR_STRINGS] = {"strings", ATTR_STRING, sizeof(Name)},
    [ATTR_TENSOR] = {"tensor", ATTR_TENSOR, sizeof(Weight *)},
    [ATTR_TENSORS] = {"tensors", ATTR_TENSOR, sizeof(Weight *)},
    [ATTR_GRAPH] = {"graph", ATTR_GRAPH, sizeof(GraphId)},
    [ATTR_GRAPHS] = {"graphs", ATTR_GRAPH, sizeof(GraphId)},
    [ATTR_SPARSE_TENSOR] = {"sparse_tensor", ATTR_SPARSE_TENSOR, sizeof(Weight *)},
    [ATTR_SPARSE_TENSORS] = {"sparse_tensors", ATTR_SPARSE_TENSOR, sizeof(Weight *)},
    [ATTR_TYPE] = {"type_proto", ATTR_TYPE, sizeof(Type *)},
    [ATTR_TYPES] = {"type_protos", ATTR_TYPE, sizeof(Type *)},
};

const Notes *notes_intern(Notes notes) {
    if (!notes.doc && !notes.property_count && !notes.rest) return NULL;
    notes.properties = notes.property_count ? intern(notes.properties, notes.property_count * sizeof(Property)) : NULL;
    return intern(&notes, sizeof notes);
}

Attr attr_new(Name name, AttrKind kind, const void *items, size_t count) {
    return (Attr){name, kind, (uint32_t)count, {intern(items, count * kinds[kind].item_size)}};
}

Attr attr_of_int(Name name, int64_t integer) {
    return attr_new(name, ATTR_INT, &integer, 1);
}

Attr attr_of_string(Name name, Name string) {
    return attr_new(name, ATTR_STRING, (const void *)&string, 1);
}

Attr attr_of_weight(Name name, Weight *weight) {
    return attr_new(name, ATTR_TENSOR, (const void *)&weight, 1);
}

const char *attr_kind_name(AttrKind kind) {
    return kinds[kind].name;
}

AttrKind attr_item_kind(AttrKind kind) {
    return kinds[kind].item;
}

bool attr_holds_weights(const Attr *attr) {
    return kinds[attr->kind].item == ATTR_TENSOR || kinds[attr->kind].item == ATTR_SPARSE_TENSOR;
}

bool attr_holds_graphs(const Attr *attr) {
    return kinds[attr->kind].item == ATTR_GRAPH;
}

bool attr_is_annotation(const Attr *attr) {
    return attr->name && strncmp(attr->name, "__", 2) == 0;
}

bool attr_same_value(const Attr *a, const Attr *b) {
    if (a->kind != b->kind || a->count != b->count || a->reference != b->reference) return false;
    if (!a->count || a->items == b->items) return true;
    for (size_t i = 0; i < a->count; i++)
        if (!attr_holds_weights(a) || !weight_identical(a->weights[i], b->weights[i])) return false;
    return true;
}

const Attr *attrs_find(const Attr *attrs, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (attrs[i].name && strcmp(attrs[i].name, name) == 0) return &attrs[i];
    return NULL;
}

size_t attrs_resolve(Attrs attrs, Attrs arguments, Attrs defaults, Attr *resolved) {
    size_t kept = 0;
    EACH_IN (attr, attrs) {
        const Attr *source = attr->reference ? attrs_find(arguments.items, arguments.count, attr->reference) : attr;
        if (!source) source = attrs_find(defaults.items, defaults.count, attr->reference);
        if (!source || !source->kind) continue;
        resolved[kept] = *source;
        resolved[kept++].name = attr->name;
    }
    return kept;
}

void attrs_retain(const Attr *attrs, size_t count) {
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; attr_holds_weights(&attrs[i]) && k < attrs[i].count; k++) weight_retain(attrs[i].weights[k]);
}

void attrs_release(const Attr *attrs, size_t count) {
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; attr_holds_weights(&attrs[i]) && k < attrs[i].count; k++)
            weight_release(attrs[i].weights[k]);
}
