#include "onnx/dependents.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/drafts.h"
#include "base/map.h"
#include "base/path.h"
#include "onnx/parse.h"
#include "onnx/traverse.h"

enum { ENTRY_KEY = 1, ENTRY_VALUE = 2, PRODUCER_FIELD = 2, GRAPH_FIELD = 7 };

typedef struct {
    Dependencies *found;
    Name model, model_file;
    Map locations;
} Reader;

/* A failure other than the file's absence hides what may be a model. Of another user's files, only models count. */
static bool note_failure(Dependencies *found, const char *path) {
    bool absent = errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == ENAMETOOLONG;
    found->incomplete |= !absent && (errno != EACCES || path_has_suffix(path, ".onnx"));
    return false;
}

static void add_dependency(Reader *reader, Name folder, Name location) {
    Name path = path_join(folder, location);
    Dependency dependency = {reader->model, reader->model_file, path_entry(path)};
    struct stat file;
    if (!dependency.data || stat(path, &file) != 0) {
        note_failure(reader->found, path);
    } else {
        dependency.device = file.st_dev;
        dependency.inode = file.st_ino;
    }
    if (dependency.data) vec_push(&reader->found->list, dependency);
}

static void visit_part(void *context, Part part, Bytes payload) {
    Reader *reader = context;
    if (part != PART_EXTERNAL_ENTRY || name_in(wire_field(payload, ENTRY_KEY)) != NAME("location")) return;
    Name location = name_in(wire_field(payload, ENTRY_VALUE));
    if (!map_add(&reader->locations, (uintptr_t)location)) return;
    Name folder = path_folder(reader->model), real_folder = path_folder(reader->model_file);
    add_dependency(reader, folder, location);
    if (real_folder != folder) add_dependency(reader, real_folder, location);
}

/* A TensorProto may have a field of the graph's number too, but then has a number for the producer's name. */
static bool has_model_fields(Bytes rest) {
    bool has_graph = false;
    for (WireField field; wire_next(&rest, &field);) {
        bool is_bytes = field.type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
        if (field.number == PRODUCER_FIELD && !is_bytes) return false;
        has_graph |= field.number == GRAPH_FIELD && is_bytes;
    }
    return has_graph && !rest.len;
}

/* Spares reading the many files that start with none of a model's first eight fields, nor as its text does. */
static bool starts_as_model(Dependencies *found, Name path) {
    static const char FIRST_BYTES[] = "\x08\x12\x1a\x22\x28\x32\x3a\x42<";
    char first = 0;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return note_failure(found, path);
    if (read(descriptor, &first, 1) < 0) note_failure(found, path);
    close(descriptor);
    return path_is_text(path) || (first && strchr(FIRST_BYTES, first));
}

static bool read_binary(Reader *reader, const Source *source) {
    enum { LONGEST_SEARCHED = 8 << 20 };
    Bytes bytes = {source->size, (uint8_t *)source->bytes};
    /* A search is quicker than a walk through many nodes, but a walk skips the weights of a large file. */
    bool is_alone = bytes.len <= LONGEST_SEARCHED && !memmem(bytes.data, bytes.len, "location", strlen("location"));
    return has_model_fields(bytes) && (is_alone || traverse(PART_MODEL, bytes, visit_part, reader));
}

static bool read_text(Reader *reader, const Source *source) {
    static const char KEY[] = "\"location\"";
    if (!memmem(source->bytes, source->size, KEY, strlen(KEY))) return path_is_text(source->path);
    Error ignored;
    Source *packed = parse_model((const char *)source->bytes, source->size, &ignored);
    bool is_model = packed && read_binary(reader, packed);
    source_release(packed);
    return is_model;
}

bool dependencies_of_file(Dependencies *found, Name entry) {
    struct stat file;
    if (stat(entry, &file) != 0) return note_failure(found, entry);
    if (!S_ISREG(file.st_mode) || !file.st_size || !starts_as_model(found, entry)) return false;
    Reader reader = {found, entry, path_resolve(entry)};
    Source *source = reader.model_file ? source_open(entry, NULL) : NULL;
    found->incomplete |= !source;
    bool is_model = source && (source_is_text(source) ? read_text : read_binary)(&reader, source);
    source_release(source);
    map_free(&reader.locations);
    return is_model;
}

typedef enum { SAME_FOLDER, FOLDER_ABOVE } Nearness;

/* Above, as in /tmp, lie the files of other users, which are none of this one's concern. */
static bool is_candidate(Name path, Nearness nearness) {
    if (nearness == SAME_FOLDER) return !is_draft_name(path_leaf(path));
    return path_has_suffix(path, ".onnx") && (access(path, R_OK) == 0 || errno != EACCES);
}

static void read_folder(Dependencies *found, Name folder, Nearness nearness) {
    DIR *listing = opendir(folder);
    if (!listing) {
        found->incomplete |= errno != EACCES || nearness == SAME_FOLDER;
        return;
    }
    for (struct dirent *entry; errno = 0, (entry = readdir(listing));) {
        Name path = entry->d_type == DT_DIR ? NULL : path_join(folder, entry->d_name);
        if (path && is_candidate(path, nearness)) dependencies_of_file(found, path);
    }
    found->incomplete |= errno != 0;
    closedir(listing);
}

void dependencies_of_folder(Dependencies *found, Name folder) {
    read_folder(found, folder, SAME_FOLDER);
    while (path_folder(folder) != folder) {
        folder = path_folder(folder);
        read_folder(found, folder, FOLDER_ABOVE);
    }
}

void dependencies_free(Dependencies *found) {
    vec_free(&found->list);
}

bool dependency_is_of(const Dependency *dependency, Name model) {
    return dependency->model == model || dependency->model_file == model;
}

bool dependency_is_for(const Dependency *dependency, Name entry, const struct stat *file) {
    return dependency->data == entry ||
           (file && dependency->inode == file->st_ino && dependency->device == file->st_dev);
}
