/* The fields of an AttributeProto, by the kind of attribute that uses them. */
#pragma once

#include "ir/attr.h"
#include "onnx/wire.h"

typedef struct {
    void *items; /* floats, integers or Bytes */
    size_t count;
} AttrItems;

AttrItems attribute_items(AttributeProto *proto, AttrKind kind);
/* No items clear the field. */
void attribute_set_items(AttributeProto *proto, AttrKind kind, AttrItems items);
/* What `type` says, or for the oldest files which field is set. */
AttrKind attribute_kind(AttributeProto *proto);
