/* Saving a model: the choice of its form, and the file of the model itself. */
#include "onnx/save.h"

#include <unistd.h>

#include "onnx/parse.h"
#include "onnx/traverse.h"

/* No protobuf library reads a longer message. */
enum { LARGEST_FILE = INT32_MAX };

static bool admit(SaveJob *job, bool has_data) {
    destination_free(&job->destination);
    Content content = job->options.is_open_model ? CONTENT_OPEN_MODEL : CONTENT_MODEL;
    return door_admit(&job->destination, job->path, content, has_data, job->error);
}

/* ---- Binary ---- */

bool save_pack(const SaveJob *job, Name stem, PackedModel *packed) {
    *packed = (PackedModel){.exporter = {job->options, stem, job->error, job->model}};
    return export_model(&packed->exporter, &packed->bytes);
}

bool save_draft(const SaveJob *job, PackedModel *packed, Replacement *file) {
    if (!door_begin(&job->destination, file, job->error)) return false;
    if (file->in_place && isatty(fileno(file->file)))
        return fail(job->error, "%s is a terminal; `show` prints a model as text", job->path);
    bool written = packer_write(&packed->exporter.packer, packed->bytes, file, job->error);
    return exporter_sources_intact(&packed->exporter) && written && replace_finish(file, job->error);
}

static bool pack_with(SaveJob *job, WeightPlace weights, PackedModel *packed) {
    exporter_free(&packed->exporter);
    job->options.weights = weights;
    return save_pack(job, name_of(path_leaf(job->path)), packed);
}

static bool pack_to_fit(SaveJob *job, PackedModel *packed) {
    WeightPlace wanted = job->options.weights;
    if (!pack_with(job, wanted, packed)) return false;
    if (packed->bytes.len > LARGEST_FILE && wanted == WEIGHTS_AS_OPENED && !pack_with(job, WEIGHTS_OUTSIDE, packed))
        return false;
    if (packed->bytes.len <= LARGEST_FILE) return true;
    return fail_as(job->error, ERROR_LIMIT, "%s would take %zu bytes, and an ONNX file holds at most 2 GiB%s",
                   job->path, packed->bytes.len, wanted == WEIGHTS_INSIDE ? "; leave out weights=inside" : "");
}

static bool save_single(const SaveJob *job, PackedModel *packed) {
    Replacement file = {0};
    job->saved->bytes = packed->bytes.len;
    bool ok = save_draft(job, packed, &file) && replace_commit(&file, job->error);
    replace_end(&file);
    return ok;
}

static bool save_to_stream(SaveJob *job, PackedModel *packed) {
    if (job->options.weights != WEIGHTS_OUTSIDE && !pack_with(job, WEIGHTS_INSIDE, packed)) return false;
    if (job->options.weights == WEIGHTS_INSIDE && packed->bytes.len <= LARGEST_FILE) return save_single(job, packed);
    return fail(job->error, "%s is no file, so external data cannot go beside it", job->path);
}

static bool save_packed(SaveJob *job, PackedModel *packed) {
    if (!packed->exporter.placements.count) return save_single(job, packed);
    return job->destination.target ? save_pair(job, packed) : save_to_stream(job, packed);
}

static bool save_binary(SaveJob *job) {
    PackedModel packed = {0};
    bool ok = pack_to_fit(job, &packed) && admit(job, packed.exporter.placements.count) && save_packed(job, &packed);
    job->saved->dropped_annotations = packed.exporter.speller.dropped;
    if (packed.exporter.dropped_training) job->saved->losses = NAME("training information");
    exporter_free(&packed.exporter);
    return ok;
}

/* ---- Text ---- */

static const char *const NOT_IN_TEXT[] = {
    [PART_SPARSE_TENSOR] = "sparse storage",           [PART_TRAINING] = "training information",
    [PART_QUANTIZATION] = "quantization annotations",  [PART_NODE_DEVICES] = "placements on devices",
    [PART_NOTE] = "notes on graphs, nodes and values", [PART_DENOTATION] = "denotations",
    [PART_DEVICES] = "configurations of devices",      [PART_UNKNOWN] = "fields of a later ONNX",
};

static void mark_part(void *context, Part part, Bytes payload) {
    bool *present = context;
    present[part] |= payload.len || part == PART_UNKNOWN;
}

/* Goes by the binary form, which has every field. Its large weights are packed as outside, and so never read. */
static bool find_text_losses(SaveJob *job) {
    PackedModel packed = {0};
    bool present[COUNT_OF(NOT_IN_TEXT)] = {0};
    Source *bytes = pack_with(job, WEIGHTS_OUTSIDE, &packed)
                        ? packer_to_source(&packed.exporter.packer, packed.bytes, NAME("the model"), job->error)
                        : NULL;
    present[PART_TRAINING] = packed.exporter.dropped_training;
    exporter_free(&packed.exporter);
    if (!bytes) return false;
    traverse(PART_MODEL, (Bytes){bytes->size, (uint8_t *)bytes->bytes}, mark_part, present);
    source_release(bytes);
    Name *losses = &job->saved->losses;
    for (size_t part = 0; part < COUNT_OF(NOT_IN_TEXT); part++)
        if (present[part] && NOT_IN_TEXT[part])
            *losses = *losses ? name_format("%s; %s", *losses, NOT_IN_TEXT[part]) : name_of(NOT_IN_TEXT[part]);
    return true;
}

static bool refuse_losses(const SaveJob *job) {
    Name losses = job->saved->losses;
    const char *option = losses == name_of(NOT_IN_TEXT[PART_NOTE]) ? "strip=true" : "force=true";
    return fail(job->error, "the text syntax cannot hold this model's %s. Save as .onnx, or without them by %s", losses,
                option);
}

static bool save_text(SaveJob *job) {
    if (job->options.weights == WEIGHTS_OUTSIDE)
        return fail(job->error, "a text file holds its weights; save as .onnx to put them outside");
    if (!find_text_losses(job)) return false;
    if (job->saved->losses && !job->options.force) return refuse_losses(job);
    PrintOptions options = {.elements = SIZE_MAX, .portable = true, .strip = job->options.strip};
    Replacement file = {0};
    bool ok = admit(job, false) && door_begin(&job->destination, &file, job->error) &&
              onnx_print(file.file, job->model, &options, job->error) && sources_check(job->error);
    long size = ok ? ftell(file.file) : 0;
    job->saved->bytes = (size_t)MAX(size, 0);
    ok = ok && replace_commit(&file, job->error);
    replace_end(&file);
    return ok;
}

/* onnx.load and onnxruntime go by these endings, and would not read a binary model under one. */
static bool check_ending(const char *path, Error *error) {
    static const char *const OTHER_FORMATS[] = {".json",     ".onnxjson", ".textproto", ".txtpb",
                                                ".prototxt", ".pbtxt",    ".ort"};
    for (size_t i = 0; i < COUNT_OF(OTHER_FORMATS); i++)
        if (path_has_suffix(path, OTHER_FORMATS[i]))
            return fail(error, "cannot save as %s; use .onnx, or .onnxtxt for text", OTHER_FORMATS[i]);
    return true;
}

bool onnx_save(const Model *model, const char *path, SaveOptions options, Saved *saved, Error *error) {
    *saved = (Saved){0};
    if (options.shard && options.weights == WEIGHTS_INSIDE)
        return fail(error, "shard= is for external data, so it cannot go with weights=inside");
    if (options.shard) options.weights = WEIGHTS_OUTSIDE;
    SaveJob job = {model, path, options, saved, error};
    bool ok = check_ending(path, error) && (path_is_text(path) ? save_text(&job) : save_binary(&job));
    if (ok) save_remove_old_data(&job);
    saved->broke_link = job.destination.breaks_link;
    destination_free(&job.destination);
    return ok;
}
