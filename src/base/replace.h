/* Writing a file whole or not at all: the bytes go to a draft beside it, which takes its name once it is complete.
 * A device or a pipe is written in place. What may be replaced is for onnx/door.h to say, where each of these begins.
 */
#pragma once

#include <signal.h>
#include <stdio.h>

#include "base/path.h"
#include "base/privacy.h"

typedef struct {
    FILE *file;
    Name path;    /* for messages */
    Name target;  /* the entry that the draft will replace, be it a link */
    Name draft;   /* NULL when writing in place */
    bool durable; /* waiting for the disk is worth its time only where a power cut could cost an older file */
    bool in_place;
    struct sigaction on_broken_pipe; /* as it was before */
} Replacement;

bool replace_begin(Replacement *replacement, Name path, Name target, Privacy privacy, Error *error);
/* Takes over the descriptor, which may be -1 with errno set. */
bool replace_begin_in_place(Replacement *replacement, Name path, int descriptor, Error *error);
/* Writes in pieces, so that Ctrl-C is heard. */
bool replace_write(Replacement *replacement, const void *bytes, size_t size, Error *error);
/* Writes the bytes of another file, which a file system may share between the two. Ctrl-C is not heard. */
bool replace_copy(Replacement *replacement, const char *from, size_t size, Error *error);
/* Gets the draft onto the disk. It keeps its own name. */
bool replace_finish(Replacement *replacement, Error *error);
/* Finishes the draft and gives it the file's name. */
bool replace_commit(Replacement *replacement, Error *error);
/* Removes a draft that was not committed. Call it in every case; it accepts {0}. */
void replace_end(Replacement *replacement);
