/* From the IR to a ModelProto, ready to be streamed. */
#pragma once

#include "onnx/infos.h"
#include "onnx/onnx.h"
#include "onnx/packer.h"

/* Where one weight's elements go in the file of external data. */
typedef struct {
    const Weight *weight;
    size_t offset;
} Placement;

/* Fill in the first fields, and free it with exporter_free. */
typedef struct {
    SaveOptions options;
    Name location; /* of the external data, as the model names it */
    Error *error;
    const Model *model;

    Packer packer;
    bool opened_outside; /* some weight came from external data */
    VEC(Placement) placements;
    Map offsets; /* of the weights placed, plus 1 */
    size_t data_size;
    Map sources; /* the files that are copied from */
    Map types;   /* packed */
    InfoIndex infos;
} Exporter;

bool export_model(Exporter *exporter, Bytes *packed);
void exporter_free(Exporter *exporter);

/* A NULL name keeps the one that the weight was stored under. */
bool export_tensor(Exporter *exporter, const Weight *weight, Name name, Bytes *packed);
bool export_sparse_tensor(Exporter *exporter, const Weight *weight, Name name, Bytes *packed);
bool weight_is_sparse(const Weight *weight);
/* To be asked after writing: whether what was copied from other files can be trusted. */
bool exporter_sources_intact(const Exporter *exporter);
