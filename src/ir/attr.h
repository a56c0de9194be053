/* Attributes, and the notes that any part of a model may carry. Both are plain data over interned arrays. */
#pragma once

#include "ir/weight.h"

/* Ids start at 1, and 0 means none. Within one lineage of versions an id is never given twice. */
typedef uint32_t NodeId;
typedef uint32_t ValueId;
typedef uint32_t GraphId;

typedef struct {
    Name key, value;
    Name rest;
} Property;

/* What has no bearing on results. Interned; NULL where there is nothing. */
typedef struct {
    Name doc;
    const Property *properties; /* metadata_props */
    size_t property_count;
    Name rest; /* for src/onnx alone: what it needs to save every field that the IR does not model */
} Notes;

/* Interns the properties too. NULL if the notes are empty. */
const Notes *notes_intern(Notes notes);

/* Numbered as in ONNX's AttributeProto.AttributeType. */
typedef enum {
    ATTR_UNDEFINED,
    ATTR_FLOAT,
    ATTR_INT,
    ATTR_STRING,
    ATTR_TENSOR,
    ATTR_GRAPH,
    ATTR_FLOATS,
    ATTR_INTS,
    ATTR_STRINGS,
    ATTR_TENSORS,
    ATTR_GRAPHS,
    ATTR_SPARSE_TENSOR,
    ATTR_SPARSE_TENSORS,
    ATTR_TYPE,
    ATTR_TYPES,
    ATTR_KIND_COUNT
} AttrKind;

/* A single value is a list of one. An Attr only borrows its weights; the node or graph that stores it retains them. */
typedef struct {
    Name name;
    AttrKind kind;
    uint32_t count;
    union {
        const void *items;
        const float *floats;
        const int64_t *ints;
        const Name *strings;
        Weight *const *weights;
        const GraphId *graphs;
        const Type *const *types;
    };
    Name reference; /* in a function's body: the caller's attribute that this one stands for; `count` is then 0 */
    const Notes *notes;
} Attr;

/* Interns `items`, whose C type follows from `kind`. */
Attr attr_new(Name name, AttrKind kind, const void *items, size_t count);
Attr attr_of_int(Name name, int64_t integer);
Attr attr_of_string(Name name, Name string);
Attr attr_of_weight(Name name, Weight *weight);

/* As in ONNX's text syntax: "ints", "sparse_tensor". */
const char *attr_kind_name(AttrKind kind);
/* The kind of one item: ATTR_INT for ATTR_INT and for ATTR_INTS. */
AttrKind attr_item_kind(AttrKind kind);
bool attr_holds_weights(const Attr *attr);
bool attr_holds_graphs(const Attr *attr);
/* Its name starts with two underscores, so it means nothing to the operator. */
bool attr_is_annotation(const Attr *attr);
/* Ignores names and notes. Weights are compared by contents, graphs by id. */
bool attr_same_value(const Attr *a, const Attr *b);
const Attr *attrs_find(const Attr *attrs, size_t count, const char *name);
typedef struct {
    const Attr *items;
    size_t count;
} Attrs;

/* The attributes of a node in a function's body, as a call with these arguments makes them. One whose reference neither
 * they nor the defaults settle is left out. `resolved` has room for them all; gives how many there are. */
size_t attrs_resolve(Attrs attrs, Attrs arguments, Attrs defaults, Attr *resolved);
void attrs_retain(const Attr *attrs, size_t count);
void attrs_release(const Attr *attrs, size_t count);
