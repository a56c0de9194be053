/* Who may read a new file: nobody who could not read the files that it replaces or comes from. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* Starts as {0}, which withholds nothing. */
typedef struct {
    mode_t withheld; /* permission bits */
    bool for_group;  /* the group's bits are for `group` alone */
    gid_t group;
} Privacy;

Privacy privacy_of(const struct stat *file);
Privacy privacy_join(Privacy a, Privacy b);
/* Gives a new file the owner and permissions of the one at `old_path`, or with a NULL `old` the usual ones, less what
 * is withheld. Where the system will not, the file stays as private as it was made. */
void privacy_apply(Privacy privacy, int descriptor, const char *old_path, const struct stat *old);
