/* Writing protobuf messages from the inside out. A short message is packed at once. A long one, or the elements of a
 * large weight, is only promised: its parent holds a stand-in of the right length, and the bytes are made while the
 * outermost message is streamed. So saving never holds a copy of the weights. */
#pragma once

#include "base/map.h"
#include "base/replace.h"
#include "ir/weight.h"
#include "onnx/wire.h"

/* Starts as {0}. */
typedef struct {
    Arena messages; /* for the messages being built */
    Arena packed;
    Map promises; /* the set of stand-ins */
} Packer;

/* `mark` is `packer->messages` as it was before the message was started; a short message gives that memory back. */
Bytes pack_message(Packer *packer, const void *message, Arena mark);
/* The elements of a numeric weight, as raw_data has them. The weight must outlive the packer. */
bool pack_elements(Packer *packer, const Weight *weight, Bytes *elements, Error *error);
/* Each writes what one of the above gave, or plain bytes. */
bool packer_write(Packer *packer, Bytes bytes, Replacement *file, Error *error);
Source *packer_to_source(Packer *packer, Bytes bytes, Name path, Error *error);
void packer_free(Packer *packer);
