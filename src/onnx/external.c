/* Finding external data, without leaving the model's folder. */
#include <errno.h>
#include <string.h>

#include "base/path.h"
#include "onnx/stored.h"

static bool lies_in(Name path, Name folder) {
    size_t size = name_size(folder);
    return folder && strncmp(path, folder, size) == 0 && (path[size] == '/' || size == 1);
}

static bool climbs(const char *location) {
    int depth = 0;
    for (const char *part = location; *part && depth >= 0; part += strspn(part, "/")) {
        size_t size = strcspn(part, "/");
        bool only_dots = strspn(part, ".") == size;
        depth += only_dots && size <= 2 ? 1 - (int)size : 1;
        part += size;
    }
    return depth < 0;
}

/* Links may lead into the model's folder, or into the folder where the model's own link leads. The second is how a
 * Hugging Face cache keeps both files. */
static bool check_place(Name model, Name location, Name path, Error *error) {
    if (location[0] == '/' || climbs(location) || strlen(location) != name_size(location))
        return fail(error, "its external data \"%s\" lies outside the model's folder", location);
    struct stat status;
    Name real_model = path_resolve(model), resolved = path_resolve(path);
    if (!resolved || stat(resolved, &status) != 0) return fail_system(error, "cannot read its external data %s", path);
    if (!lies_in(resolved, path_resolve(path_folder(model))) &&
        !(real_model && lies_in(resolved, path_folder(real_model))))
        return fail(error, "its external data %s is a link to %s, outside the model's folder", path, resolved);
    return S_ISREG(status.st_mode) || fail(error, "its external data %s is not a file", path);
}

static Source *open_data(DataFiles *files, Name location, Error *error) {
    Source *source = map_get_pointer(&files->by_location, (uintptr_t)location);
    if (source) return source;
    Name path = name_format("%s/%s", path_folder(files->path), location);
    if (!check_place(files->path, location, path, error) || !(source = source_open(path, error))) return NULL;
    source->named_by = path_resolve(files->path);
    map_put_pointer(&files->by_location, (uintptr_t)location, source);
    return source;
}

static Name entry(const TensorProto *tensor, Name key) {
    for (size_t i = tensor->n_external_data; i--;)
        if (name_in(tensor->external_data[i]->key) == key) return name_in(tensor->external_data[i]->value);
    return NULL;
}

/* Leaves `number` as it is if there is no such entry. */
static bool number_entry(const TensorProto *tensor, Name key, size_t *number, Error *error) {
    Name text = entry(tensor, key);
    if (!text) return true;
    char *end;
    errno = 0;
    long long parsed = strtoll(text, &end, 10);
    if (errno || end == text || *end || parsed < 0)
        return fail(error, "the %s of its external data is \"%s\", not a number of bytes", key, text);
    *number = (size_t)parsed;
    return true;
}

static bool locate(DataFiles *files, const TensorProto *tensor, size_t size, Source **source, Bytes *elements,
                   Error *error) {
    Name location = entry(tensor, NAME("location"));
    size_t offset = 0, length = size;
    if (!files->path) return fail(error, "external data needs a model that lies in a file");
    if (!location || !*location) return fail(error, "its external data has no location");
    if (!number_entry(tensor, NAME("offset"), &offset, error) || !number_entry(tensor, NAME("length"), &length, error))
        return false;
    /* A length of 0 is read as none by onnx and onnxruntime. */
    if (length && length != size)
        return fail(error, "its shape needs %zu bytes of external data, not %zu", size, length);
    if (!(*source = open_data(files, location, error))) return false;
    if (offset > (*source)->size || size > (*source)->size - offset)
        return fail(error,
                    "its external data %s is too short: %zu bytes are needed from byte %zu, and the file has %zu",
                    (*source)->path, size, offset, (*source)->size);
    *elements = (Bytes){size, (uint8_t *)(*source)->bytes + offset};
    return true;
}

Source *data_files_locate(DataFiles *files, const TensorProto *tensor, size_t size, Bytes *elements, Error *error) {
    Source *source = NULL;
    return locate(files, tensor, size, &source, elements, error) ? source : NULL;
}

void data_files_free(DataFiles *files) {
    for (size_t i = 0; i < files->by_location.capacity; i++)
        if (files->by_location.entries[i].key)
            source_release(map_get_pointer(&files->by_location, files->by_location.entries[i].key));
    map_free(&files->by_location);
}
