/* From a ModelProto to the IR. Each field that the IR models is taken out of its message, and what remains is kept in
 * Notes.rest, from which export.c starts the message again. */
#pragma once

#include "ir/model.h"
#include "tensor/source.h"

/* External data is looked for beside `path`, which may be NULL. */
Model *import_model(const Source *source, Name path, Error *error);

/* An entry of value_info that no value of its graph can carry: it names nothing, names an outer value, or repeats. */
typedef struct {
    Name entry; /* the packed ValueInfoProto */
    uint32_t position;
    uint32_t resolved; /* whether its name was that of a value */
} StrayInfo;

/* What the Notes.rest of a graph or a function points to. Interned. */
typedef struct {
    Name fields;
    const StrayInfo *strays;
    size_t stray_count;
    const struct References *references; /* of the main graph: see onnx/references.h */
} GraphRest;

static inline GraphRest graph_rest(const Graph *graph) {
    const void *rest = graph->notes ? graph->notes->rest : NULL;
    return rest ? *(const GraphRest *)rest : (GraphRest){0};
}

/* "" for both spellings of the default domain, and for NULL. */
Name domain_meant(Name spelling);
