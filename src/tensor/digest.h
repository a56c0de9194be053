/* The hash of a file as it was opened, which later tells a new time stamp from new bytes. A large file is read by a
 * thread in the background, so that opening takes no longer for it. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

typedef struct Digest Digest;

/* The descriptor is borrowed until digest_free. `opened` is the file's state, which must last while it is read. */
Digest *digest_start(int descriptor, const struct stat *opened, bool in_background);
/* Accepts NULL. */
void digest_free(Digest *digest);

typedef enum { BYTES_SAME, BYTES_DIFFERENT, BYTES_UNKNOWN } DigestAnswer;

/* Reads the file again. Unknown for NULL, and where it was touched before its first reading had ended. */
DigestAnswer digest_compare(Digest *digest);

bool same_size_and_time(const struct stat *a, const struct stat *b);
