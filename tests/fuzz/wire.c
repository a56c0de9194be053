/* Binary models and tensors. What loads must save, and what was saved must load and lose nothing more. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/fuzz.h"
#include "onnx/data.h"
#include "onnx/export.h"

static Source *pack(const Model *model, Error *error) {
    Exporter exporter = {.options.weights = WEIGHTS_INSIDE, .error = error, .model = model};
    Bytes packed;
    Source *source = export_model(&exporter, &packed) ? packer_to_source(&exporter.packer, packed, NULL, error) : NULL;
    exporter_free(&exporter);
    return source;
}

static void require_stable(const Source *saved) {
    Error error;
    Model *model = onnx_decode(saved->bytes, saved->size, &error);
    require(model, "a saved model loads", &error);
    Source *again = pack(model, &error);
    require(again, "a saved model saves", &error);
    require(again->size == saved->size, "saving again keeps the size", NULL);
    source_release(again);
    model_release(model);
}

static void read_as_model(const uint8_t *bytes, size_t size) {
    Error error;
    Model *model = onnx_decode(bytes, size, &error);
    if (!model) return;
    size_t unreadable;
    onnx_load_problem(model, &unreadable);
    /* Damage among listed elements shows only when they are read. */
    EACH_VALUE (id, model)
        unreadable += model_value(model, id)->weight && weight_problem(model_value(model, id)->weight);
    Source *saved = pack(model, &error);
    require(saved || unreadable, "a model with its weights saves", &error);
    if (saved) require_stable(saved);
    source_release(saved);
    model_release(model);
}

static void read_as_data(const uint8_t *bytes, size_t size) {
    int file = memfd_create("data", 0);
    require(write(file, bytes, size) == (ssize_t)size, "the data is written", NULL);
    for (DatumKind kind = DATUM_TENSOR; kind <= DATUM_MAP; kind++) {
        Error error;
        Datum datum;
        if (data_load(phrase("/proc/self/fd/%d", file).text, kind, &datum, &error)) datum_release(datum);
    }
    close(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (size && bytes[0] == '<') return -1; /* text has a target of its own */
    read_as_model(bytes, size);
    read_as_data(bytes, size);
    return 0;
}
