#include "base/privacy.h"

#include <errno.h>
#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACCESS_LIST "system.posix_acl_access"

Privacy privacy_of(const struct stat *file) {
    if (!S_ISREG(file->st_mode) || file->st_mode & S_IROTH) return (Privacy){0};
    if (file->st_mode & S_IRGRP) return (Privacy){.withheld = S_IRWXO, .for_group = true, .group = file->st_gid};
    return (Privacy){.withheld = S_IRWXO | S_IRWXG};
}

Privacy privacy_join(Privacy a, Privacy b) {
    Privacy both = a.for_group ? a : b;
    both.withheld = a.withheld | b.withheld;
    if (a.for_group && b.for_group && a.group != b.group) both.withheld |= S_IRWXG;
    return both;
}

static mode_t usual_mode(void) {
    mode_t mask = umask(S_IRWXG | S_IRWXO);
    umask(mask);
    return DEFFILEMODE & ~mask;
}

/* With an access list, the group's bits are a bound on named users, and without it they would go to the whole group. */
static bool copy_access_list(const char *old_path, int descriptor) {
    static char list[XATTR_SIZE_MAX];
    ssize_t size = getxattr(old_path, ACCESS_LIST, list, sizeof list);
    if (size < 0) return errno == ENODATA || errno == ENOTSUP;
    return fsetxattr(descriptor, ACCESS_LIST, list, (size_t)size, 0) == 0;
}

static bool give_to(int descriptor, uid_t owner, gid_t group) {
    return fchown(descriptor, owner, group) == 0 || fchown(descriptor, (uid_t)-1, group) == 0;
}

void privacy_apply(Privacy privacy, int descriptor, const char *old_path, const struct stat *old) {
    if (old) privacy = privacy_join(privacy, privacy_of(old));
    mode_t mode = (old ? old->st_mode & ACCESSPERMS : usual_mode()) & ~privacy.withheld;
    gid_t group = old ? old->st_gid : (gid_t)-1;
    if (privacy.for_group) group = privacy.group;
    if (!give_to(descriptor, old ? old->st_uid : (uid_t)-1, group) && privacy.for_group) mode &= ~(mode_t)S_IRWXG;
    if (old && !copy_access_list(old_path, descriptor)) mode &= ~(mode_t)S_IRWXG;
    (void)fchmod(descriptor, mode);
}
