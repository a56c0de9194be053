#include <string.h>

#include "onnx/foreign.h"
#include "onnx/import.h"
#include "onnx/onnx.h"
#include "onnx/parse.h"
#include "onnx/references.h"
#include "onnx/stored.h"

static Model *import_binary(const Source *source, Name path, Error *error) {
    Model *model = import_model(source, path, error);
    if (model) references_bind(model);
    return model;
}

static Model *import_text(const char *text, size_t size, Name path, Error *error) {
    Source *packed = parse_model(text, size, error);
    Model *model = packed ? import_model(packed, path, error) : NULL;
    source_release(packed);
    return model;
}

Model *onnx_parse(const char *text, size_t size, Error *error) {
    return import_text(text, size, NULL, error);
}

/* No binary model starts with '<', as the header of a text does. */
bool source_is_text(const Source *source) {
    return path_is_text(source->path) || (source->size && source->bytes[0] == '<');
}

static Model *load_source(Source *source, Name path, Error *error) {
    Error cause = {0};
    Model *model = source_is_text(source) ? import_text((const char *)source->bytes, source->size, path, &cause)
                                          : import_binary(source, path, &cause);
    if (!source_intact(source, error)) {
        model_release(model);
        return NULL;
    }
    if (model) return model;
    const char *kind = cause.kind == ERROR_INVALID ? foreign_kind(source) : NULL;
    if (!kind && cause.kind == ERROR_INVALID && seems_a_tensor(source)) kind = "a single tensor (a TensorProto)";
    if (kind)
        fail(error, "%s is not an ONNX model: it %s %s", source->path, source->size ? "seems to be" : "is", kind);
    else
        fail_as(error, cause.kind, "%s: %s", source->path, cause.message);
    return NULL;
}

Model *onnx_load(const char *path, Error *error) {
    Source *source = source_open(path, error);
    if (!source) return NULL;
    Model *model = load_source(source, source->path, error);
    source_forget(source->bytes, source->size);
    source_release(source);
    if (model) sources_take_digests(name_of(path));
    return model;
}

Model *onnx_decode(const void *bytes, size_t size, Error *error) {
    Source *source = source_of_block(mem_copy(bytes, size), size, NAME("the data"));
    Model *model = load_source(source, NULL, error);
    source_release(source);
    return model;
}

static void count_problem(const Weight *weight, Name *first, size_t *count) {
    const StoredWeight *stored = weight ? as_stored(weight) : NULL;
    if (stored && stored->problem && !(*count)++) *first = stored->problem;
}

Name onnx_load_problem(const Model *model, size_t *count) {
    Name first = NULL;
    *count = 0;
    if (!any_stored_problem()) return NULL;
    EACH_VALUE (id, model) count_problem(model_value(model, id)->weight, &first, count);
    EACH_NODE (id, model) {
        const Node *node = model_node(model, id);
        for (const Attr *attr = node->attrs; attr < node->attrs + node->attr_count; attr++)
            for (size_t i = 0; i < attr->count && attr_holds_weights(attr); i++)
                count_problem(attr->weights[i], &first, count);
    }
    return first;
}
