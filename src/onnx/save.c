/* Getting a model, and its external data, onto the disk so that a whole pair is there at every moment. */
#include <unistd.h>

#include "onnx/export.h"
#include "onnx/parse.h"

/* No protobuf library reads a longer message. */
enum { LARGEST_FILE = INT32_MAX };

typedef struct {
    const Model *model;
    const char *path;
    SaveOptions options;
    Saved *saved;
    Error *error;
} Job;

static Exporter exporter_for(const Job *job, const char *data_path) {
    return (Exporter){job->options, name_of(path_leaf(data_path)), job->error, job->model};
}

static bool write_packed(Exporter *exporter, Bytes packed, Replacement *file) {
    bool written = packer_write(&exporter->packer, packed, file, exporter->error);
    return exporter_sources_intact(exporter) && written;
}

static bool write_data(Exporter *exporter, Replacement *file) {
    static const uint8_t PADDING[4096];
    size_t end = 0;
    bool ok = true;
    for (size_t i = 0; i < exporter->placements.count && ok; i++) {
        Placement placement = exporter->placements.items[i];
        Bytes elements = {0};
        ok = pack_elements(&exporter->packer, placement.weight, &elements, exporter->error) &&
             replace_write(file, PADDING, placement.offset - end, exporter->error) &&
             packer_write(&exporter->packer, elements, file, exporter->error);
        end = placement.offset + elements.len;
    }
    return exporter_sources_intact(exporter) && ok && replace_finish(file, exporter->error);
}

/* Replaces the model's file by one that finds its data under another name. */
static bool point_model_at(const Job *job, Name data_path) {
    Exporter exporter = exporter_for(job, data_path);
    Replacement file = {0};
    Bytes packed;
    bool ok = export_model(&exporter, &packed) && replace_begin(&file, job->path, REPLACE_LINKED_FILE, job->error) &&
              write_packed(&exporter, packed, &file) && replace_commit(&file, job->error);
    replace_end(&file);
    exporter_free(&exporter);
    return ok;
}

/* Two files cannot be renamed at once. So the model is first made to point at the draft of the data, and only then
 * does a second link to that draft take the place of the old data. */
static bool swap_pair(const Job *job, Replacement *model, Replacement *data) {
    Name bridge = data->draft, second = name_format("%s.link", bridge);
    if (!point_model_at(job, bridge)) return false;
    data->draft = NULL;
    if (link(bridge, second) != 0) { /* on a file system without links, the data keeps the draft's name */
        job->saved->data_path = bridge;
        return true;
    }
    data->draft = second;
    if (!replace_commit(data, job->error) || !replace_commit(model, job->error)) return false;
    unlink(bridge);
    return true;
}

static bool write_pair(const Job *job, Exporter *exporter, Replacement *model, Name data_path) {
    if (!model->draft) return fail(job->error, "%s is no file, so external data cannot go beside it", job->path);
    Replacement data;
    job->saved->data_path = data_path;
    job->saved->data_bytes = exporter->data_size;
    bool ok = replace_begin(&data, data_path, REPLACE_LINK_ITSELF, job->error);
    data.overwrites |= ok && data.draft && model->overwrites;
    ok = ok && write_data(exporter, &data) && replace_finish(model, job->error);
    if (ok && model->overwrites && data.draft && access(data_path, F_OK) == 0)
        ok = swap_pair(job, model, &data);
    else
        ok = ok && replace_commit(&data, job->error) && replace_commit(model, job->error);
    replace_end(&data);
    return ok;
}

static Name choose_data_path(const char *path) {
    Name data_path = name_format("%s.data", path);
    for (int i = 2; source_serves_other_model(data_path, path); i++) data_path = name_format("%s.%d.data", path, i);
    return data_path;
}

static bool too_large(const Job *job, size_t size) {
    const char *advice = job->options.weights == WEIGHTS_INSIDE ? "; leave out weights=inside" : "";
    return fail_as(job->error, ERROR_LIMIT, "%s would take %zu bytes, and an ONNX file holds at most 2 GiB%s",
                   job->path, size, advice);
}

static bool save_binary(Job *job) {
    Name data_path = choose_data_path(job->path);
    Exporter exporter = exporter_for(job, data_path);
    Replacement file = {0};
    Bytes packed = {0};
    bool ok = export_model(&exporter, &packed);
    if (ok && packed.len > LARGEST_FILE && job->options.weights == WEIGHTS_AS_OPENED) {
        exporter_free(&exporter);
        job->options.weights = WEIGHTS_OUTSIDE;
        return save_binary(job);
    }
    job->saved->bytes = packed.len;
    ok = ok && (packed.len <= LARGEST_FILE || too_large(job, packed.len)) &&
         replace_begin(&file, job->path, REPLACE_LINKED_FILE, job->error) && write_packed(&exporter, packed, &file) &&
         (exporter.placements.count ? write_pair(job, &exporter, &file, data_path) : replace_commit(&file, job->error));
    replace_end(&file);
    exporter_free(&exporter);
    return ok;
}

static bool save_text(const Job *job) {
    if (job->options.weights == WEIGHTS_OUTSIDE)
        return fail(job->error, "a text file holds its weights; save as .onnx to put them outside");
    PrintOptions options = {.elements = SIZE_MAX, .portable = true, .strip = job->options.strip};
    Replacement file;
    bool ok = replace_begin(&file, job->path, REPLACE_LINKED_FILE, job->error) &&
              onnx_print(file.file, job->model, &options, job->error) && sources_check(job->error);
    long size = ok ? ftell(file.file) : 0;
    *job->saved = (Saved){.bytes = (size_t)MAX(size, 0), .lossy = options.lossy};
    ok = ok && replace_commit(&file, job->error);
    replace_end(&file);
    return ok;
}

bool onnx_save(const Model *model, const char *path, SaveOptions options, Saved *saved, Error *error) {
    /* onnx.load and onnxruntime go by these endings, and would not read a binary model under one. */
    static const char *const OTHER_FORMATS[] = {".json",     ".onnxjson", ".textproto", ".txtpb",
                                                ".prototxt", ".pbtxt",    ".ort"};
    for (size_t i = 0; i < COUNT_OF(OTHER_FORMATS); i++)
        if (path_has_suffix(path, OTHER_FORMATS[i]))
            return fail(error, "cannot save as %s; use .onnx, or .onnxtxt for text", OTHER_FORMATS[i]);
    Job job = {model, path, options, saved, error};
    *saved = (Saved){0};
    return path_is_text(path) ? save_text(&job) : save_binary(&job);
}
