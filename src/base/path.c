#include "base/path.h"

#include <limits.h>
#include <string.h>

#include "base/memory.h"

Name path_folder(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? name_of_bytes(path, MAX((size_t)(slash - path), 1)) : NAME(".");
}

const char *path_leaf(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

Name path_join(const char *folder, const char *leaf) {
    return name_format("%s/%s", strcmp(folder, "/") == 0 ? "" : folder, leaf);
}

bool path_has_suffix(const char *path, const char *suffix) {
    size_t size = strlen(path), wanted = strlen(suffix);
    return size >= wanted && strcasecmp(path + size - wanted, suffix) == 0;
}

Name path_resolve(const char *path) {
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? name_of(resolved) : NULL;
}

Name path_entry(const char *path) {
    Name folder = path_resolve(path_folder(path));
    return folder ? path_join(folder, path_leaf(path)) : NULL;
}
