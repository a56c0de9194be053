#include "onnx/foreign.h"

#include <ctype.h>
#include <string.h>

#include "onnx/wire.h"

enum { LOOKED_AT = 1024 };

#define EXPORT_FIRST "; export it to ONNX first"
#define SIGNATURE(offset, bytes, kind)                                                                                 \
    { offset, bytes, sizeof(bytes) - 1, kind }

static const struct {
    size_t offset;
    const char *bytes;
    size_t size;
    const char *kind;
} SIGNATURES[] = {
    SIGNATURE(0, "version https://git-lfs", "a Git LFS pointer; fetch the real file with `git lfs pull`"),
    SIGNATURE(0, "/annex/objects/", "a git-annex pointer; fetch the real file with `git annex get`"),
    SIGNATURE(4, "ORTM", "a model in onnxruntime's ORT format; use the .onnx file that it was made from"),
    SIGNATURE(4, "TFL3", "a TensorFlow Lite model" EXPORT_FIRST),
    SIGNATURE(8, "{\"", "a safetensors file, which holds weights and no graph; export the model to ONNX first"),
    SIGNATURE(0, "GGUF", "a GGUF model" EXPORT_FIRST),
    SIGNATURE(0, "\x89HDF", "an HDF5 file, such as Keras saves" EXPORT_FIRST),
    SIGNATURE(0, "\x80\x02", "a Python pickle, such as a PyTorch checkpoint" EXPORT_FIRST),
    SIGNATURE(0, "\x80\x04\x95", "a Python pickle, such as a PyTorch checkpoint" EXPORT_FIRST),
    SIGNATURE(0, "\x80\x05\x95", "a Python pickle, such as a PyTorch checkpoint" EXPORT_FIRST),
    SIGNATURE(0, "\x93NUMPY", "a NumPy array"),
    SIGNATURE(0, "\x1f\x8b", "compressed with gzip; unpack it first"),
    SIGNATURE(257, "ustar", "a tar archive; unpack it first"),
    SIGNATURE(0, "\xff\xfe", "text in UTF-16; save it as UTF-8"),
    SIGNATURE(0, "\xfe\xff", "text in UTF-16; save it as UTF-8"),
    SIGNATURE(0, "ir_version:", "a model in protobuf's text format; convert it with onnx.load and onnx.save"),
};

static bool mentions(const Source *source, const char *text) {
    return memmem(source->bytes, MIN(source->size, LOOKED_AT), text, strlen(text));
}

static const char *zip_kind(const Source *source) {
    if (mentions(source, "data.pkl") || mentions(source, "/data/")) return "a PyTorch checkpoint" EXPORT_FIRST;
    return mentions(source, ".npy") ? "a NumPy archive" : "a zip archive; unpack it first";
}

static const char *text_kind(const Source *source) {
    char start[LOOKED_AT + 1] = {0};
    for (size_t i = 0; i < MIN(source->size, LOOKED_AT); i++) {
        uint8_t byte = source->bytes[i];
        if (byte < ' ' && !isspace(byte)) return NULL;
        start[i] = (char)byte;
    }
    if (strcasestr(start, "<html") || strcasestr(start, "<!doctype html"))
        return "an HTML page; download the file itself, not the page that shows it";
    return start[strspn(start, " \t\r\n")] == '{' ? "JSON" : NULL;
}

bool seems_a_tensor(const Source *source) {
    Bytes rest = {source->size, (uint8_t *)source->bytes};
    bool typed = false;
    for (WireField field; rest.len;) {
        if (!wire_next(&rest, &field) || field.number > 16) return false;
        typed |= field.number == 2 && field.type == PROTOBUF_C_WIRE_TYPE_VARINT;
    }
    return typed;
}

const char *foreign_kind(const Source *source) {
    if (!source->size) return "empty";
    for (size_t i = 0; i < COUNT_OF(SIGNATURES); i++)
        if (source->size >= SIGNATURES[i].offset + SIGNATURES[i].size &&
            memcmp(source->bytes + SIGNATURES[i].offset, SIGNATURES[i].bytes, SIGNATURES[i].size) == 0)
            return SIGNATURES[i].kind;
    if (source->size >= 4 && memcmp(source->bytes, "PK\3\4", 4) == 0) return zip_kind(source);
    return text_kind(source);
}
