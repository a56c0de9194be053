#include "tensor/npz.h"

#include <errno.h>
#include <string.h>
#include <zip.h>

#include "base/interrupt.h"
#include "tensor/npy.h"

#define SUFFIX ".npy"
enum { PIECE = 8 << 20 };

static zip_t *open_archive(const char *path, Error *error) {
    int code;
    zip_t *archive = zip_open(path, ZIP_RDONLY, &code);
    if (archive) return archive;
    zip_error_t cause;
    zip_error_init_with_code(&cause, code);
    fail(error, "cannot read %s: %s", path, zip_error_strerror(&cause));
    zip_error_fini(&cause);
    return NULL;
}

/* Reads on to the end, which is where libzip compares the checksum. */
static bool read_whole(zip_file_t *file, Tensor *bytes, Error *error) {
    char beyond;
    size_t done = 0;
    zip_int64_t size = 1;
    for (; done < bytes->count && size > 0; done += (size_t)MAX(size, 0)) {
        if (!keep_going(error)) return false;
        size = zip_fread(file, (char *)bytes->data + done, MIN(bytes->count - done, PIECE));
    }
    if (size > 0) size = zip_fread(file, &beyond, 1);
    if (size < 0) return fail(error, "%s", zip_file_strerror(file));
    return (done == bytes->count && !size) || fail(error, "it has not the size that the archive gives");
}

static Tensor *read_member(zip_t *archive, const zip_stat_t *member, Error *error) {
    zip_file_t *file = zip_fopen_index(archive, member->index, 0);
    if (!file) return fail(error, "%s", zip_strerror(archive)), NULL;
    Tensor *bytes = tensor_new(DT_UINT8, 1, &(int64_t){(int64_t)MIN(member->size, INT64_MAX)}, error);
    Tensor *tensor = bytes && read_whole(file, bytes, error) ? npy_decode(bytes->data, bytes->count, error) : NULL;
    tensor_release(bytes);
    zip_fclose(file);
    return tensor;
}

/* macOS adds a ._NAME beside each file, with its attributes. */
static bool is_array(const char *member) {
    return path_has_suffix(member, SUFFIX) && strncmp(path_leaf(member), "._", 2) != 0;
}

static bool add_member(zip_t *archive, zip_uint64_t index, ArrayFilter filter, NamedTensors *arrays, Error *error) {
    zip_stat_t member;
    if (zip_stat_index(archive, index, 0, &member) != 0) return fail(error, "%s", zip_strerror(archive));
    if (!is_array(member.name)) return true;
    NamedTensor array = {name_of_bytes(member.name, strlen(member.name) - strlen(SUFFIX))};
    if (filter.wanted(filter.context, array.name) && !(array.tensor = read_member(archive, &member, error)))
        return fail_at(error, "%s", member.name);
    vec_push(arrays, array);
    return true;
}

bool npz_load(const char *path, ArrayFilter filter, NamedTensors *arrays, Error *error) {
    zip_t *archive = open_archive(path, error);
    if (!archive) return false;
    bool ok = true;
    zip_int64_t members = zip_get_num_entries(archive, 0);
    for (zip_int64_t i = 0; ok && i < members; i++)
        ok = add_member(archive, (zip_uint64_t)i, filter, arrays, error) || fail_at(error, "%s", path);
    if (ok && members && !arrays->count)
        ok = fail(error, "%s holds no NumPy array, but %s", path, zip_get_name(archive, 0, 0));
    zip_discard(archive);
    return ok;
}

void named_tensors_free(NamedTensors *arrays) {
    for (size_t i = 0; i < arrays->count; i++) tensor_release(arrays->items[i].tensor);
    vec_free(arrays);
}

static bool put_member(zip_t *archive, Name name, const Npy *npy, Error *error) {
    zip_buffer_fragment_t parts[] = {{(uint8_t *)npy->header.bytes, npy->header.size},
                                     {npy->body->data, tensor_bytes(npy->body)}};
    zip_source_t *source = zip_source_buffer_fragment(archive, parts, npy->body->count ? 2 : 1, 0);
    zip_int64_t index = source ? zip_file_add(archive, name_format("%s" SUFFIX, name), source, ZIP_FL_ENC_GUESS) : -1;
    if (index < 0) zip_source_free(source);
    return (index >= 0 && zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) == 0) ||
           fail(error, "%s", zip_strerror(archive));
}

static int should_cancel(zip_t *archive, void *context) {
    (void)archive, (void)context;
    return interrupted();
}

/* Lets libzip write into a draft, as into an archive that does not exist yet. */
typedef struct {
    FILE *file;
    zip_error_t error;
} Sink;

static zip_int64_t sink_result(Sink *sink, zip_int64_t result) {
    if (result < 0) zip_error_set(&sink->error, ZIP_ER_WRITE, errno);
    return result;
}

static zip_int64_t serve_sink(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command) {
    Sink *sink = context;
    const zip_source_args_seek_t *seek = data;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&sink->error, data, size);
    case ZIP_SOURCE_STAT: zip_error_set(&sink->error, ZIP_ER_READ, ENOENT); return -1;
    case ZIP_SOURCE_WRITE: return sink_result(sink, fwrite(data, 1, size, sink->file) == size ? (zip_int64_t)size : -1);
    case ZIP_SOURCE_SEEK_WRITE: return sink_result(sink, fseeko(sink->file, seek->offset, seek->whence));
    case ZIP_SOURCE_TELL_WRITE: return sink_result(sink, ftello(sink->file));
    default: return 0;
    }
}

static zip_t *create_archive(Sink *sink) {
    zip_source_t *source = zip_source_function_create(serve_sink, sink, &sink->error);
    zip_t *archive = source ? zip_open_from_source(source, ZIP_CREATE, &sink->error) : NULL;
    if (!archive) zip_source_free(source);
    return archive;
}

bool npz_write(const NamedTensor *arrays, size_t count, Replacement *file, Error *error) {
    Name path = file->path;
    if (!count) return fail(error, "there is no tensor to write to %s", path);
    Sink sink = {file->file};
    zip_t *archive = create_archive(&sink);
    if (!archive) return fail_system(error, "cannot write %s", path);
    zip_register_cancel_callback_with_state(archive, should_cancel, NULL, NULL);
    Npy *members = NEW_ARRAY(Npy, count);
    bool ok = true;
    for (size_t i = 0; i < count && ok; i++)
        ok = (npy_encode(arrays[i].tensor, &members[i], error) &&
              put_member(archive, arrays[i].name, &members[i], error)) ||
             fail_at(error, "\"%s\"", arrays[i].name);
    ok = ok && (zip_close(archive) == 0 || (keep_going(error) && fail(error, "%s", zip_strerror(archive))));
    if (!ok) zip_discard(archive);
    for (size_t i = 0; i < count; i++) npy_free(&members[i]);
    free(members);
    return ok || fail_at(error, "cannot write %s", path);
}
