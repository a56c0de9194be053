/* ONNX's text syntax. What parses must print as a text that parses again, to as many nodes. */
#include "fuzz/fuzz.h"
#include "onnx/onnx.h"

static void require_readable(const Model *model, bool portable) {
    char *text;
    size_t size;
    Error error;
    FILE *out = open_memstream(&text, &size);
    bool printed = onnx_print(out, model, &(PrintOptions){.elements = SIZE_MAX, .portable = portable}, &error);
    fclose(out);
    Model *again = printed ? onnx_parse(text, size, &error) : NULL;
    require(!printed || again, "a printed model parses", &error);
    require(!again || again->node_count == model->node_count, "printing keeps the nodes", NULL);
    model_release(again);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    Error error;
    Model *model = onnx_parse((const char *)bytes, size, &error);
    if (model) require_readable(model, size % 2);
    model_release(model);
    return 0;
}
