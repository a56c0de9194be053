#include "onnx/door.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "tensor/source.h"

enum { SHORTEST_HASH = 30 };

/* A process has one open model and one standard output. */
static struct {
    Name entry, file;
    Privacy of_models, of_tensors;
} held;
static int reserved_output = -1;

/* ---- What is written comes from ---- */

static Privacy privacy_at(const char *path) {
    struct stat file;
    if (stat(path, &file) == 0) return privacy_of(&file);
    return (Privacy){.withheld = errno == ENOENT ? 0 : S_IRWXG | S_IRWXO};
}

void door_hold(const char *path) {
    held.entry = path_entry(path);
    held.file = path_resolve(path);
    held.of_models = held.of_tensors = (Privacy){0};
    door_derive(path, CONTENT_MODEL);
}

void door_derive(const char *path, Content content) {
    Privacy *privacy = content == CONTENT_TENSORS ? &held.of_tensors : &held.of_models;
    *privacy = privacy_join(*privacy, privacy_at(path));
    if (content != CONTENT_TENSORS) *privacy = privacy_join(*privacy, sources_privacy(path));
}

/* ---- The standard output ---- */

bool door_is_output(const char *path) {
    static const char *const NAMES[] = {"/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (strcmp(path, NAMES[i]) == 0) return true;
    return false;
}

void door_reserve_output(void) {
    if (reserved_output >= 0 || isatty(STDOUT_FILENO)) return;
    fflush(stdout);
    reserved_output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (reserved_output >= 0) dup2(STDERR_FILENO, STDOUT_FILENO);
}

static int open_in_place(const char *path) {
    if (!door_is_output(path)) return open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    fflush(stdout);
    return fcntl(reserved_output >= 0 ? reserved_output : STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
}

/* ---- Admitting a path ---- */

static bool cannot_write(const Destination *destination, Error *error) {
    return fail_system(error, "cannot write %s", destination->path);
}

static bool lies_among_blobs(Name file) {
    return strcmp(path_leaf(path_folder(file)), "blobs") == 0;
}

/* A cache names its files by their contents, and links to them from places that cannot be found from here. */
static bool is_cached(Name file) {
    return lies_among_blobs(file) || strspn(path_leaf(file), "0123456789abcdef") >= SHORTEST_HASH;
}

static bool is_hugging_face_blob(Name file) {
    return lies_among_blobs(file) && access(path_join(path_folder(file), "../snapshots"), F_OK) == 0;
}

/* A link is written through, unless that would change a cache. Runtimes look for data beside the path that they are
 * given, so a link to another folder cannot stay either where there is data. */
static bool find_target(Destination *destination, bool exists, bool has_data, Error *error) {
    Name entry = path_entry(destination->path);
    Name file = entry && exists ? path_resolve(entry) : entry;
    if (!file) return cannot_write(destination, error);
    bool leaves_folder = path_folder(file) != path_folder(entry);
    destination->breaks_link = leaves_folder && (has_data || is_cached(file));
    destination->target = destination->breaks_link ? entry : file;
    if (exists && !destination->breaks_link && access(file, W_OK) != 0) return cannot_write(destination, error);
    if (!exists || !is_hugging_face_blob(destination->target)) return true;
    return fail(error, "%s is a blob of a Hugging Face cache, which snapshots share; choose another name",
                destination->path);
}

static void look_around(Destination *destination) {
    Name folder = path_folder(destination->target);
    dependencies_of_folder(&destination->dependencies, folder);
    if (held.entry && path_folder(held.entry) != folder) dependencies_of_file(&destination->dependencies, held.entry);
}

static bool spares_models(Destination *destination, Content content, const struct stat *file, Error *error) {
    Name path = destination->path, target = destination->target;
    if ((target == held.entry || target == held.file) && content != CONTENT_OPEN_MODEL)
        return fail(error, "%s is the open model, and would be lost; choose another name", path);
    if (content < CONTENT_MODEL && dependencies_of_file(&destination->dependencies, target))
        return fail(error, "%s is a model, and would be lost; choose another name", path);
    for (size_t i = 0; i < destination->dependencies.list.count; i++) {
        const Dependency *dependency = &destination->dependencies.list.items[i];
        if (dependency_is_for(dependency, target, file))
            return fail(error, "%s holds the weights of %s, which would be lost; choose another name", path,
                        dependency->model);
    }
    return true;
}

bool door_admit(Destination *destination, const char *path, Content content, bool has_data, Error *error) {
    *destination = (Destination){.path = name_of(path), .privacy = held.of_models};
    if (content == CONTENT_TENSORS) destination->privacy = privacy_join(held.of_models, held.of_tensors);
    if (content == CONTENT_PRIVATE) destination->privacy.withheld = S_IRWXG | S_IRWXO;
    if (door_is_output(path)) return true;
    struct stat file;
    bool exists = stat(path, &file) == 0;
    if (!exists && (errno != ENOENT || !*path_leaf(path))) return cannot_write(destination, error);
    if (exists && S_ISDIR(file.st_mode)) return fail(error, "cannot write %s: it is a folder", path);
    if (exists && !S_ISREG(file.st_mode)) return true;
    if (!find_target(destination, exists, has_data, error)) return false;
    if (has_data || (exists && file.st_size && content != CONTENT_PRIVATE)) look_around(destination);
    if (!exists) return true;
    destination->privacy = privacy_join(destination->privacy, privacy_of(&file));
    for (size_t i = 0; i < destination->dependencies.list.count; i++) {
        const Dependency *dependency = &destination->dependencies.list.items[i];
        if (dependency_is_of(dependency, destination->target))
            destination->privacy = privacy_join(destination->privacy, privacy_at(dependency->data));
    }
    return spares_models(destination, content, &file, error);
}

void destination_free(Destination *destination) {
    dependencies_free(&destination->dependencies);
}

/* ---- Writing ---- */

bool door_begin(const Destination *destination, Replacement *file, Error *error) {
    if (!destination->target)
        return replace_begin_in_place(file, destination->path, open_in_place(destination->path), error);
    return replace_begin(file, destination->path, destination->target, destination->privacy, error);
}

bool door_open(Replacement *file, const char *path, Content content, Error *error) {
    Destination destination;
    *file = (Replacement){0};
    bool ok = door_admit(&destination, path, content, false, error) && door_begin(&destination, file, error);
    destination_free(&destination);
    return ok;
}

bool door_check(const char *path, Content content, Error *error) {
    Destination destination;
    bool ok = door_admit(&destination, path, content, false, error);
    destination_free(&destination);
    return ok;
}

bool door_remove(const char *path, Content content, Error *error) {
    return door_check(path, content, error) &&
           (unlink(path) == 0 || errno == ENOENT || fail_system(error, "cannot remove %s", path));
}

/* ---- External data ---- */

static Name data_entry(const Destination *destination, Name leaf) {
    return path_join(path_folder(destination->target), leaf);
}

Name door_data_path(const Destination *destination, Name leaf) {
    const char *path = destination->path;
    if (path_resolve(path_folder(path)) != path_folder(destination->target)) return data_entry(destination, leaf);
    return name_format("%.*s%s", (int)(path_leaf(path) - path), path, leaf);
}

DataUse door_data_use(const Destination *destination, Name leaf) {
    Name entry = data_entry(destination, leaf);
    struct stat file;
    bool exists = stat(entry, &file) == 0;
    if (exists ? !S_ISREG(file.st_mode) || destination->dependencies.incomplete : errno != ENOENT) return DATA_TAKEN;
    DataUse use = DATA_FREE;
    for (size_t i = 0; i < destination->dependencies.list.count; i++) {
        const Dependency *dependency = &destination->dependencies.list.items[i];
        if (!dependency_is_for(dependency, entry, exists ? &file : NULL)) continue;
        if (!dependency_is_of(dependency, destination->target)) return DATA_TAKEN;
        use = DATA_OWN;
    }
    if (use == DATA_OWN || !exists) return use;
    Dependencies its_own = {0};
    bool may_be_model = dependencies_of_file(&its_own, entry) || its_own.incomplete;
    dependencies_free(&its_own);
    return may_be_model ? DATA_TAKEN : DATA_FREE;
}

bool door_begin_data(const Destination *destination, Name leaf, Replacement *file, Error *error) {
    return replace_begin(file, door_data_path(destination, leaf), data_entry(destination, leaf), destination->privacy,
                         error);
}

void door_remove_data(const Destination *destination, Name leaf) {
    unlink(data_entry(destination, leaf));
}
