/* Weights that still lie in a file, as a TensorProto or a SparseTensorProto. */
#pragma once

#include "base/map.h"
#include "ir/weight.h"
#include "onnx/wire.h"

/* The fields of a TensorProto that hold elements, as bits for wire_unpack. */
enum { ELEMENT_FIELDS = 1 << 4 | 1 << 5 | 1 << 6 | 1 << 7 | 1 << 9 | 1 << 10 | 1 << 11, LOCATION_EXTERNAL = 1 };

/* The files of external data that one model has asked for. Set `path`, and free it with data_files_free. */
typedef struct {
    Name path; /* of the file that points to them; NULL if there is none, and so no external data */
    Map by_location;
} DataFiles;

/* Finds the `size` bytes that a tensor's external_data point to. The source is borrowed from `files`. */
Source *data_files_locate(DataFiles *files, const TensorProto *tensor, size_t size, Bytes *elements, Error *error);
void data_files_free(DataFiles *files);

typedef struct StoredWeight {
    Weight weight;
    Name name;      /* in the file */
    Bytes record;   /* the whole message */
    Source *source; /* that holds the record; NULL for a short one, which was copied */
    bool newer_type;
    Name problem; /* why the elements cannot be read, if that was plain when the file was opened */
    bool external;
    bool flat; /* the elements are one run of bytes, laid out as in raw_data */
    Bytes elements;
    Source *element_source;
    Tensor *decoded;                       /* kept for a short record */
    struct StoredWeight *values, *indices; /* of a sparse one */
    uint8_t copy[];
} StoredWeight;

/* A tensor whose elements are missing or faulty still gives a weight, with a `problem`. */
StoredWeight *stored_dense(Unpacker *unpacker, DataFiles *files, Bytes record);
StoredWeight *stored_sparse(Unpacker *unpacker, DataFiles *files, Bytes record);
/* Whether any weight was ever opened with a problem. Usually not, which spares a search for them. */
bool any_stored_problem(void);
/* NULL for a weight that is kept in some other way. */
const StoredWeight *as_stored(const Weight *weight);

/* A new reference to a tensor whose data are the weight_bytes of a numeric weight, as raw_data has them. */
Tensor *weight_raw(const Weight *weight, Error *error);
