/* The bytes of a file, as a Buffer that tensors can point into. A large file is mapped and watched: if another program
 * cuts it, a read gives zeros and raises the interrupt flag instead of crashing. A small file or a pipe is copied. */
#pragma once

#include <sys/stat.h>

#include "tensor/tensor.h"

typedef struct Source {
    Buffer buffer;
    const uint8_t *bytes;
    size_t size;
    Name path;
    Name named_by; /* for external data: the resolved path of the model that points to it */
    struct stat opened;
    int descriptor; /* -1 unless it is mapped */
    volatile bool changed;
    bool reported;
    struct Source *next;
} Source;

Source *source_open(const char *path, Error *error);
/* Takes over a block from malloc. */
Source *source_of_block(void *block, size_t size, Name path);
/* Both accept NULL. */
Source *source_retain(const Source *source);
void source_release(Source *source);

/* False once another program has written to the file. Replacing or removing it does no harm. */
bool source_intact(Source *source, Error *error);
/* The same for every open file, failing once for each change. */
bool sources_check(Error *error);
/* Whether that would fail. */
bool sources_have_news(void);
/* Whether this file is open as the external data of a model other than the one at `model_path`. */
bool source_serves_other_model(const char *path, const char *model_path);
/* Lets go of the memory behind these bytes if they lie in a mapped file. They can still be read. */
void source_forget(const void *bytes, size_t size);
