/* What the label of a dimension guarantees.
 *
 * ONNX gives meaning only to a name that is an identifier: wherever it stands, it is one size. Any other label, such as
 * "past_sequence_length + 1", and any word for "not known", such as None, is a hint. In a declared type it is a symbol,
 * taken whole, so that commands can name it and a save keeps it. In inference each axis that bears it is an opaque size
 * of its own, which remembers the label only to show it, and to guide made-up inputs. */
#pragma once

#include "ir/type.h"

bool label_is_identifier(Name label);
/* Whether it only says that the size is not known. */
bool label_is_placeholder(Name label);
/* Whether this axis of a declared type has a label on which nothing may rest. */
bool type_axis_is_hint(const Type *declared, int axis);
/* The opaque size of this key, for an axis with such a label. */
Size size_labelled(uint64_t key, Name label);
/* The label of a bare size that size_labelled made, otherwise NULL. */
Name size_hint(Size size);
/* The name of a bare symbol, or else size_hint. */
Name size_label(Size size);
