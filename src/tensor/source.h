/* The bytes of a file, as a Buffer that tensors can point into. A large file is mapped and watched: if another program
 * cuts it, a read gives zeros and raises the interrupt flag instead of crashing. A small file or a pipe is copied. */
#pragma once

#include <sys/stat.h>

#include "base/privacy.h"
#include "tensor/digest.h"
#include "tensor/tensor.h"

typedef struct Source {
    Buffer buffer;
    const uint8_t *bytes;
    size_t size;
    Name path;
    Name named_by;      /* for external data: the resolved path of the model that points to it */
    struct stat opened; /* with the time stamps under which its bytes were last found the same */
    Digest *digest;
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

/* Has the files of the model at this path hashed, so that a new time stamp alone will not count as a change. */
void sources_take_digests(Name model_path);
/* False once another program has changed the file's bytes. Replacing or removing it does no harm. */
bool source_intact(Source *source, Error *error);
/* The same for every open file, failing once for each change. */
bool sources_check(Error *error);
/* Whether that would fail. */
bool sources_have_news(void);
/* Whether any open file has been changed, be that news or not. */
bool sources_changed(void);
/* Of the open files of external data that the model at this path names. */
Privacy sources_privacy(const char *model_path);
/* Whether it was read from this file, which is as it was then. */
bool source_is_file(const Source *source, const struct stat *file);
/* Lets go of the memory behind these bytes if they lie in a mapped file. They can still be read. */
void source_forget(const void *bytes, size_t size);
