/* Writing a file whole or not at all: the bytes go to a draft beside it, which takes its name once it is complete.
 * A device or a pipe is written in place. */
#pragma once

#include <stdio.h>

#include "base/name.h"

typedef struct {
    FILE *file;
    Name path;   /* as the caller gave it */
    Name target; /* with links followed */
    Name draft;  /* NULL when writing in place */
    bool overwrites;
} Replacement;

typedef enum { REPLACE_LINKED_FILE, REPLACE_LINK_ITSELF } LinkPolicy;

bool replace_begin(Replacement *replacement, const char *path, LinkPolicy links, Error *error);
/* Writes in pieces, so that Ctrl-C is heard. */
bool replace_write(Replacement *replacement, const void *bytes, size_t size, Error *error);
/* Gets the draft onto the disk. It keeps its own name. */
bool replace_finish(Replacement *replacement, Error *error);
/* Finishes the draft and gives it the file's name. */
bool replace_commit(Replacement *replacement, Error *error);
/* Removes a draft that was not committed. Call it in every case; it accepts {0}. */
void replace_end(Replacement *replacement);

/* "a/b" gives "a" and "b"; "b" gives "." and "b". */
Name path_folder(const char *path);
const char *path_leaf(const char *path);
/* Ignores case. */
bool path_has_suffix(const char *path, const char *suffix);
/* With all links followed, or NULL with errno set. */
Name path_resolve(const char *path);
