/* From the IR to a ModelProto, ready to be streamed. */
#pragma once

#include "onnx/infos.h"
#include "onnx/onnx.h"
#include "onnx/packer.h"
#include "onnx/references.h"

/* Where one weight's elements go in the external data. */
typedef struct {
    const Weight *weight;
    size_t part, offset;
} Placement;

/* Fill in the first fields, and free it with exporter_free. */
typedef struct {
    SaveOptions options;
    Name stem; /* of the names of its external data */
    Error *error;
    const Model *model;

    Packer packer;
    bool opened_outside; /* some weight came from external data */
    VEC(Placement) placements;
    Map placed; /* each weight's index among the placements, plus 1 */
    VEC(size_t) part_sizes;
    Map sources; /* the files that are copied from */
    Map types;   /* packed */
    InfoIndex infos;
    Speller speller;
    bool dropped_training;
} Exporter;

bool export_model(Exporter *exporter, Bytes *packed);
void exporter_free(Exporter *exporter);

/* STEM.data, or for shards STEM.part1.data and so on. `part` counts from 0. */
Name data_file_name(const SaveOptions *options, Name stem, size_t part);

typedef enum { MAY_GO_OUTSIDE, STAYS_INSIDE } Mobility;

/* A NULL name keeps the one that the weight was stored under. */
bool export_tensor(Exporter *exporter, const Weight *weight, Name name, Mobility mobility, Bytes *packed);
bool export_sparse_tensor(Exporter *exporter, const Weight *weight, Name name, Bytes *packed);
bool weight_is_sparse(const Weight *weight);
/* To be asked after writing: whether what was copied from other files can be trusted. */
bool exporter_sources_intact(const Exporter *exporter);
