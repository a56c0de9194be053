/* What the two halves of saving share: save.c packs a model, and save_pair.c puts it on the disk with its data. */
#pragma once

#include "onnx/door.h"
#include "onnx/export.h"

typedef struct {
    const Model *model;
    const char *path;
    SaveOptions options;
    Saved *saved;
    Error *error;
    Destination destination;
} SaveJob;

/* A model that is ready to be written. Free its exporter also after a failure. */
typedef struct {
    Exporter exporter;
    Bytes bytes;
} PackedModel;

/* Its external data is named after `stem`, as data_file_name says. */
bool save_pack(const SaveJob *job, Name stem, PackedModel *packed);
/* Writes and finishes a draft of the model's own file. */
bool save_draft(const SaveJob *job, PackedModel *packed, Replacement *file);

/* For a model that has external data. It may be packed again, with other names for that. */
bool save_pair(const SaveJob *job, PackedModel *packed);
/* Removes the numbered data files of the model that was replaced, but for those that the new one has. */
void save_remove_old_data(const SaveJob *job);
