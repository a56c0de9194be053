/* Putting a model and its external data on the disk so that a whole pair is there at every moment.
 *
 * Two files cannot be renamed at once, and onnx refuses data that is a link of either kind. So data is only ever put
 * under a name that no model needs, and the model's own rename switches to it. Where the proper name is needed by the
 * model that is being replaced, the new pair goes in under another name first, and is then copied to the proper one. */
#include <string.h>

#include "base/drafts.h"
#include "onnx/save.h"
#include "onnx/stored.h"

enum { MOST_GENERATIONS = 10000 };

/* The drafts of a model and of each part of its data. Starts as {0}. */
typedef struct {
    Replacement model;
    VEC(Replacement) parts;
} Drafts;

static void drafts_end(Drafts *drafts) {
    replace_end(&drafts->model);
    for (size_t i = 0; i < drafts->parts.count; i++) replace_end(&drafts->parts.items[i]);
    vec_free(&drafts->parts);
}

static Name part_name(const SaveJob *job, Name stem, size_t part) {
    return data_file_name(&job->options, stem, part);
}

/* ---- Names ---- */

/* The user has not asked for a numbered name, so whatever has one already is kept, even if no model here names it. */
static DataUse use_of_stem(const SaveJob *job, Name stem, size_t parts, bool is_numbered) {
    DataUse most = DATA_FREE;
    for (size_t part = 0; part < parts && most != DATA_TAKEN; part++) {
        Name leaf = part_name(job, stem, part);
        DataUse use = door_data_use(&job->destination, leaf);
        struct stat file;
        if (use == DATA_FREE && is_numbered && lstat(door_data_path(&job->destination, leaf), &file) == 0)
            use = DATA_TAKEN;
        most = MAX(most, use);
    }
    return most;
}

/* The first of model.onnx, model.onnx.2 and so on whose data files are used no more than `allowed`. */
static Name choose_stem(const SaveJob *job, size_t parts, DataUse allowed, DataUse *use) {
    const char *leaf = path_leaf(job->destination.target);
    for (int generation = 1; generation <= MOST_GENERATIONS; generation++) {
        Name stem = generation == 1 ? name_of(leaf) : name_format("%s.%d", leaf, generation);
        if ((*use = use_of_stem(job, stem, parts, generation > 1)) <= allowed) return stem;
    }
    fail_system(job->error, "cannot find a name for the data of %s", job->path);
    return NULL;
}

static void report_data(const SaveJob *job, const PackedModel *packed) {
    const Exporter *exporter = &packed->exporter;
    Saved *saved = job->saved;
    saved->bytes = packed->bytes.len;
    saved->data_bytes = saved->data_paths.count = 0;
    for (size_t part = 0; part < exporter->part_sizes.count; part++) {
        vec_push(&saved->data_paths, door_data_path(&job->destination, part_name(job, exporter->stem, part)));
        saved->data_bytes += exporter->part_sizes.items[part];
    }
}

/* ---- Drafts ---- */

static Replacement *begin_part(const SaveJob *job, Name stem, Drafts *drafts) {
    Name leaf = part_name(job, stem, drafts->parts.count);
    vec_push(&drafts->parts, (Replacement){0});
    Replacement *file = &vec_last(&drafts->parts);
    if (!door_begin_data(&job->destination, leaf, file, job->error)) return NULL;
    file->durable |= drafts->model.durable;
    return file;
}

static bool write_part(Exporter *exporter, size_t part, size_t *next, Replacement *file) {
    static const uint8_t PADDING[4096];
    size_t end = 0;
    for (; *next < exporter->placements.count && exporter->placements.items[*next].part == part; ++*next) {
        Placement placement = exporter->placements.items[*next];
        Bytes elements = {0};
        if (!pack_elements(&exporter->packer, placement.weight, &elements, exporter->error) ||
            !replace_write(file, PADDING, placement.offset - end, exporter->error) ||
            !packer_write(&exporter->packer, elements, file, exporter->error))
            return false;
        end = placement.offset + elements.len;
    }
    return replace_finish(file, exporter->error);
}

static bool draft_pair(const SaveJob *job, PackedModel *packed, Drafts *drafts) {
    Exporter *exporter = &packed->exporter;
    bool ok = save_draft(job, packed, &drafts->model);
    for (size_t part = 0, next = 0; ok && part < exporter->part_sizes.count; part++) {
        Replacement *file = begin_part(job, exporter->stem, drafts);
        ok = file && write_part(exporter, part, &next, file);
    }
    return exporter_sources_intact(exporter) && ok;
}

static bool draft_copies(const SaveJob *job, const Drafts *originals, const Exporter *exporter, Drafts *drafts) {
    for (size_t part = 0; part < originals->parts.count; part++) {
        Replacement *file = begin_part(job, exporter->stem, drafts);
        if (!file ||
            !replace_copy(file, originals->parts.items[part].target, exporter->part_sizes.items[part], job->error) ||
            !replace_finish(file, job->error))
            return false;
    }
    return true;
}

/* ---- Committing ---- */

static void remove_parts(const SaveJob *job, Name stem, size_t count) {
    for (size_t part = 0; part < count; part++) door_remove_data(&job->destination, part_name(job, stem, part));
}

static bool commit_pair(const SaveJob *job, const PackedModel *packed, Drafts *drafts) {
    size_t done = 0;
    while (done < drafts->parts.count && replace_commit(&drafts->parts.items[done], job->error)) done++;
    bool ok = done == drafts->parts.count && replace_commit(&drafts->model, job->error);
    if (ok) report_data(job, packed);
    if (!ok) remove_parts(job, packed->exporter.stem, done);
    return ok;
}

static bool save_directly(const SaveJob *job, PackedModel *packed) {
    Drafts drafts = {0};
    bool ok = draft_pair(job, packed, &drafts);
    sigset_t before = ending_signals_hold();
    ok = ok && commit_pair(job, packed, &drafts);
    drafts_end(&drafts);
    ending_signals_release(&before);
    return ok;
}

/* The save has succeeded once the interim pair is in place. If the copy then fails, that pair stays. */
static bool save_by_interim(const SaveJob *job, PackedModel *packed) {
    size_t parts = packed->exporter.part_sizes.count;
    PackedModel interim = {0};
    Drafts first = {0}, second = {0};
    DataUse use;
    Name stem = choose_stem(job, parts, DATA_FREE, &use);
    bool ok = stem && save_pack(job, stem, &interim) && draft_pair(job, &interim, &first) &&
              save_draft(job, packed, &second.model);
    sigset_t before = ending_signals_hold();
    ok = ok && commit_pair(job, &interim, &first);
    if (ok) remove_parts(job, packed->exporter.stem, parts); /* which makes room for the copy */
    if (ok && draft_copies(job, &first, &packed->exporter, &second) && commit_pair(job, packed, &second))
        remove_parts(job, stem, parts);
    drafts_end(&first);
    drafts_end(&second);
    ending_signals_release(&before);
    exporter_free(&interim.exporter);
    return ok;
}

/* ---- Data that is there already ---- */

static bool lies_at(Placement placement, const struct stat *file) {
    const StoredWeight *stored = as_stored(placement.weight);
    const Source *source = stored && stored->external ? stored->element_source : NULL;
    return source && source_is_file(source, file) && stored->elements.data == source->bytes + placement.offset;
}

/* As after a change to the graph alone. Gigabytes then stay where they are. */
static bool data_is_in_place(const SaveJob *job, const Exporter *exporter) {
    struct stat file;
    for (size_t i = 0; i < exporter->placements.count; i++) {
        Placement placement = exporter->placements.items[i];
        if (!i || placement.part != exporter->placements.items[i - 1].part) {
            Name path = door_data_path(&job->destination, part_name(job, exporter->stem, placement.part));
            if (lstat(path, &file) != 0 || file.st_nlink != 1) return false;
            if ((size_t)file.st_size != exporter->part_sizes.items[placement.part]) return false;
        }
        if (!lies_at(placement, &file)) return false;
    }
    return true;
}

static bool save_model_alone(const SaveJob *job, PackedModel *packed) {
    Drafts drafts = {0};
    bool ok = save_draft(job, packed, &drafts.model) && commit_pair(job, packed, &drafts);
    drafts_end(&drafts);
    return ok;
}

bool save_pair(const SaveJob *job, PackedModel *packed) {
    DataUse use;
    Name stem = choose_stem(job, packed->exporter.part_sizes.count, DATA_OWN, &use);
    if (!stem) return false;
    if (stem != packed->exporter.stem) {
        exporter_free(&packed->exporter);
        if (!save_pack(job, stem, packed)) return false;
    }
    if (use == DATA_FREE) return save_directly(job, packed);
    return data_is_in_place(job, &packed->exporter) ? save_model_alone(job, packed) : save_by_interim(job, packed);
}

/* ---- Data that is left over ---- */

static const char *skip_number(const char *text, const char *prefix) {
    size_t size = strlen(prefix);
    size_t digits = strncmp(text, prefix, size) == 0 ? strspn(text + size, "0123456789") : 0;
    return digits ? text + size + digits : text;
}

/* Such as model.onnx.2.data or model.onnx.part1.data. Other names may have been given by the user, or be known to more
 * than the models that can be found from here. */
static bool is_numbered_data(Name entry, Name model) {
    if (strncmp(entry, model, name_size(model)) != 0) return false;
    const char *numbers = entry + name_size(model), *end = skip_number(skip_number(numbers, "."), ".part");
    return end != numbers && strcmp(end, ".data") == 0;
}

static bool was_saved(const Saved *saved, Name leaf) {
    for (size_t i = 0; i < saved->data_paths.count; i++)
        if (strcmp(path_leaf(saved->data_paths.items[i]), leaf) == 0) return true;
    return false;
}

void save_remove_old_data(const SaveJob *job) {
    const Destination *destination = &job->destination;
    for (size_t i = 0; i < destination->dependencies.list.count; i++) {
        Name entry = destination->dependencies.list.items[i].data, leaf = name_of(path_leaf(entry));
        if (is_numbered_data(entry, destination->target) && !was_saved(job->saved, leaf) &&
            door_data_use(destination, leaf) == DATA_OWN)
            door_remove_data(destination, leaf);
    }
}
