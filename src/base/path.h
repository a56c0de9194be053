/* Taking paths apart, and resolving them. */
#pragma once

#include "base/name.h"

/* "a/b" gives "a" and "b"; "b" gives "." and "b". */
Name path_folder(const char *path);
const char *path_leaf(const char *path);
Name path_join(const char *folder, const char *leaf);
/* Ignores case. */
bool path_has_suffix(const char *path, const char *suffix);
/* With all links followed, or NULL with errno set. */
Name path_resolve(const char *path);
/* The same for its folder alone: the one spelling of an entry that may be a link, or absent. */
Name path_entry(const char *path);
