/* ONNX models, to and from the IR: binary files with their external data, and the text syntax. */
#pragma once

#include <stdio.h>

#include "ir/model.h"

/* A faulty graph loads, so that `check` can name its faults, and so does a model whose weights cannot be read. */
Model *onnx_load(const char *path, Error *error);
/* The same from memory, where there is no external data. */
Model *onnx_decode(const void *bytes, size_t size, Error *error);
Model *onnx_parse(const char *text, size_t size, Error *error);

/* Why the weight's elements cannot be read, naming the tensor; NULL if they can. */
Name weight_problem(const Weight *weight);
/* Whether that is an element type of a later release of ONNX. */
bool weight_has_newer_type(const Weight *weight);
/* The first such problem that was plain when the model was loaded, and how many weights have one. */
Name onnx_load_problem(const Model *model, size_t *count);

/* Whether it has training information, quantization annotations or sharding that name values. */
bool onnx_has_references(const Model *model);
/* Appends the values of the main graph that the model's training information reads or updates. */
void onnx_training_values(const Model *model, Ids *values);

typedef enum {
    WEIGHTS_AS_OPENED, /* and outside if the file would pass protobuf's limit of 2 GiB */
    WEIGHTS_INSIDE,
    WEIGHTS_OUTSIDE,
} WeightPlace;

typedef struct {
    WeightPlace weights;
    bool strip;         /* leaves out documentation and metadata */
    size_t shard;       /* external data goes in parts of at most this size, or of one tensor; 0 for one file */
    bool force;         /* leaves out what cannot be kept, in place of failing */
    bool is_open_model; /* it is a version of the open model, and so may replace that */
} SaveOptions;

/* Free `data_paths`, also after a failure. */
typedef struct {
    size_t bytes, data_bytes;
    VEC(Name) data_paths;
    Name losses; /* what `force` left out, in words; or NULL */
    size_t dropped_annotations;
    bool broke_link; /* the path was a link, and is now a file */
} Saved;

/* As text if the path ends in .onnxtxt. A failure, or a kill at any moment, leaves a whole model with its data. */
bool onnx_save(const Model *model, const char *path, SaveOptions options, Saved *saved, Error *error);

typedef struct {
    size_t elements; /* a larger tensor prints as {...} */
    bool portable;   /* keeps to what ONNX's own parser reads: small floats as their bits, subgraphs' names plain */
    bool strip;
} PrintOptions;

bool onnx_print(FILE *out, const Model *model, PrintOptions *options, Error *error);
/* The initializers that these nodes read, then the nodes. */
bool onnx_print_nodes(FILE *out, const Model *model, const NodeId *nodes, size_t count, PrintOptions *options,
                      Error *error);
