#include "tensor/npy.h"

#include <inttypes.h>
#include <string.h>
#include <utf8proc.h>

#include "base/memory.h"
#include "base/replace.h"
#include "tensor/source.h"
#include "tensor/walk.h"

#define MAGIC "\x93NUMPY"
enum { MAGIC_SIZE = 6, LENGTH_AT = 8, ALIGNMENT = 64, LONGEST_HEADER = 1 << 16, CODE_POINT_SIZE = 4 };

/* NumPy's letter for each kind of element. */
static const char LETTERS[] = {[KIND_FLOAT] = 'f', [KIND_SIGNED] = 'i',  [KIND_UNSIGNED] = 'u',
                               [KIND_BOOL] = 'b',  [KIND_COMPLEX] = 'c', [KIND_STRING] = 'U'};

static bool numpy_has(DType dtype) {
    return dtype > DT_UNDEFINED && dtype < DT_BFLOAT16;
}

bool npy_has_magic(const void *bytes, size_t size) {
    return size >= MAGIC_SIZE && memcmp(bytes, MAGIC, MAGIC_SIZE) == 0;
}

/* ---- The header, which is a Python dictionary ---- */

typedef struct {
    DType dtype;
    char letter;
    size_t width; /* of one element in the file */
    bool swapped, fortran;
    int rank;
    int64_t dims[MAX_RANK];
} Header;

static const char *skip_blanks(const char *at) {
    return at + strspn(at, " \t\n");
}

/* What follows the key's colon, or "". */
static const char *entry(const char *text, const char *key) {
    const char *at = strstr(text, key);
    at = at ? at + strlen(key) : "";
    at = skip_blanks(at + strspn(at, "'\""));
    return *at == ':' ? skip_blanks(at + 1) : "";
}

static DType dtype_lettered(char letter, size_t width) {
    if (letter == 'U' || letter == 'S') return DT_STRING;
    for (DType dtype = DT_FLOAT; numpy_has(dtype); dtype++)
        if (LETTERS[dtype_traits(dtype)->kind] == letter && dtype_size(dtype) == width) return dtype;
    return DT_UNDEFINED;
}

static bool read_descr(const char *at, Header *header, Error *error) {
    if (*at == '[') return fail(error, "its elements are records; save each field as an array of its own");
    if (*at != '\'' && *at != '"') return fail(error, "its header has no element type");
    const char *descr = ++at;
    header->swapped = *at == '>';
    at += strspn(at, "<>|=");
    header->letter = *at;
    if (*at == 'O') return fail(error, "it holds pickled Python objects; save strings with .astype(str)");
    size_t number = *at ? strtoul(at + 1, NULL, 10) : 0;
    header->width = header->letter == 'U' ? number * CODE_POINT_SIZE : number;
    header->dtype = number && number <= INT32_MAX ? dtype_lettered(header->letter, number) : DT_UNDEFINED;
    return header->dtype || fail(error, "ONNX has no element type like '%.*s'", (int)strcspn(descr, "'\""), descr);
}

static bool read_shape(const char *at, Header *header, Error *error) {
    if (*at != '(') return fail(error, "its header has no shape");
    for (at = skip_blanks(at + 1); *at != ')'; header->rank++) {
        if (header->rank == MAX_RANK) return fail_as(error, ERROR_LIMIT, "its rank is past the limit of %d", MAX_RANK);
        char *end;
        header->dims[header->rank] = strtoll(at, &end, 10);
        if (end == at) return fail(error, "the shape in its header is no list of numbers");
        at = end + strspn(end, "L, \t\n"); /* Python 2 wrote long integers as 3L */
    }
    return true;
}

static bool read_header(const uint8_t *bytes, size_t size, Header *header, size_t *end, Error *error) {
    if (!npy_has_magic(bytes, size)) return fail(error, size ? "it does not start as a .npy file does" : "it is empty");
    int version = size > MAGIC_SIZE ? bytes[MAGIC_SIZE] : 1;
    if (version < 1 || version > 3) return fail(error, "it has version %d of the format, not 1, 2 or 3", version);
    size_t start = LENGTH_AT + (version == 1 ? 2 : 4), length = 0;
    if (size >= start) memcpy(&length, bytes + LENGTH_AT, start - LENGTH_AT);
    *end = start + length;
    if (size < *end) return fail(error, "it is cut short in its header");
    if (length > LONGEST_HEADER) return fail_as(error, ERROR_LIMIT, "its header is past the limit of 64 KiB");
    Text text = {0};
    text_add_bytes(&text, bytes + start, length);
    const char *dictionary = text_string(&text);
    header->fortran = *entry(dictionary, "fortran_order") == 'T';
    bool ok =
        read_descr(entry(dictionary, "descr"), header, error) && read_shape(entry(dictionary, "shape"), header, error);
    text_free(&text);
    return ok;
}

/* ---- Reading ---- */

static void reverse_each(uint8_t *bytes, size_t size, size_t width) {
    for (uint8_t *word = bytes; word < bytes + size; word += width)
        for (uint8_t *low = word, *high = word + width - 1; low < high; low++, high--) {
            uint8_t byte = *low;
            *low = *high;
            *high = byte;
        }
}

static void read_numbers(Tensor *tensor, const Header *header, const uint8_t *elements) {
    uint8_t *data = memcpy(tensor->data, elements, tensor_bytes(tensor));
    if (header->swapped) reverse_each(data, tensor_bytes(tensor), header->width / (header->letter == 'c' ? 2 : 1));
    for (size_t i = 0; tensor->dtype == DT_BOOL && i < tensor->count; i++) data[i] = data[i] != 0;
}

static bool add_code_points(Text *text, const Header *header, const uint8_t *element) {
    for (size_t at = 0; at < header->width; at += CODE_POINT_SIZE) {
        int32_t code;
        uint8_t encoded[4];
        memcpy(&code, element + at, sizeof code);
        if (header->swapped) reverse_each((uint8_t *)&code, sizeof code, sizeof code);
        if (!utf8proc_codepoint_valid(code)) return false;
        text_add_bytes(text, encoded, (size_t)utf8proc_encode_char(code, encoded));
    }
    return true;
}

/* Each is padded with zeros to the same width. */
static bool read_strings(Tensor *tensor, const Header *header, const uint8_t *element, Error *error) {
    Text text = {0};
    size_t done = 0;
    for (; done < tensor->count; done++, element += header->width) {
        text.size = 0;
        if (header->letter == 'S')
            text_add_bytes(&text, element, header->width);
        else if (!add_code_points(&text, header, element))
            break;
        while (text.size && !text.bytes[text.size - 1]) text.size--;
        ((Name *)tensor->data)[done] = name_of_bytes(text.bytes, text.size);
    }
    text_free(&text);
    return done == tensor->count || fail(error, "its string %zu is not Unicode", done + 1);
}

static Tensor *from_column_major(const Tensor *columns, Error *error) {
    Tensor *rows = tensor_new(columns->dtype, columns->rank, columns->dims, error);
    if (!rows) return NULL;
    Strides to = {0}, from = {0};
    dims_strides(rows->rank, rows->dims, to.of);
    for (int axis = 0; axis < rows->rank; axis++) from.of[axis] = dims_product(rows->dims, 0, axis);
    strided_copy(rows->data, to, columns->data, from, rows->rank, rows->dims, dtype_size(rows->dtype));
    return rows;
}

Tensor *npy_decode(const void *bytes, size_t size, Error *error) {
    Header header = {0};
    size_t start = 0, count = 0;
    if (!read_header(bytes, size, &header, &start, error) || !dims_count(header.rank, header.dims, &count, error))
        return NULL;
    if (count > (size - start) / MAX(header.width, 1)) {
        fail(error, "it is cut short: the shape %s needs %.0f bytes, and only %zu follow",
             dims_text(header.rank, header.dims).text, (double)count * (double)header.width, size - start);
        return NULL;
    }
    Tensor *tensor = tensor_new(header.dtype, header.rank, header.dims, error);
    if (!tensor || !count) return tensor;
    const uint8_t *elements = (const uint8_t *)bytes + start;
    if (header.dtype != DT_STRING) read_numbers(tensor, &header, elements);
    bool ok = header.dtype != DT_STRING || read_strings(tensor, &header, elements, error);
    Tensor *result = !ok ? NULL : header.fortran ? from_column_major(tensor, error) : tensor_retain(tensor);
    tensor_release(tensor);
    return result;
}

/* The elements where they lie, if they are as a tensor holds them, and otherwise a copy. */
static Tensor *view_of(Source *source, Error *error) {
    Header header = {0};
    size_t start = 0, count = 0;
    if (!read_header(source->bytes, source->size, &header, &start, error) ||
        !dims_count(header.rank, header.dims, &count, error))
        return NULL;
    bool is_native = !header.swapped && !header.fortran && header.dtype != DT_STRING && header.dtype != DT_BOOL;
    if (!is_native || start % ALIGNMENT || count > (source->size - start) / header.width)
        return npy_decode(source->bytes, source->size, error);
    return tensor_over(&source->buffer, source->bytes + start, header.dtype, header.rank, header.dims, error);
}

Tensor *npy_load(const char *path, bool in_place, Error *error) {
    Source *source = source_open(path, error);
    if (!source) return NULL;
    Tensor *tensor = in_place ? view_of(source, error) : npy_decode(source->bytes, source->size, error);
    if (!tensor) fail_at(error, "%s", path);
    if (!source_intact(source, error)) {
        tensor_release(tensor);
        tensor = NULL;
    }
    source_release(source);
    return tensor;
}

/* ---- Writing ---- */

/* Gives how many code points the string has, or less than 0 if it is not UTF-8. */
static int64_t to_code_points(Name string, int32_t *codes, int64_t room) {
    return utf8proc_decompose((const uint8_t *)string, (utf8proc_ssize_t)name_size(string), codes, room, 0);
}

/* One row for each string. */
static Tensor *code_points(const Tensor *strings, Error *error) {
    const Name *names = strings->data;
    int64_t dims[] = {(int64_t)strings->count, 1};
    for (size_t i = 0; i < strings->count; i++) {
        int64_t length = to_code_points(names[i], NULL, 0);
        if (length < 0) return fail(error, "its string %zu is not UTF-8; save it as .pb", i + 1), NULL;
        if (length && !names[i][name_size(names[i]) - 1])
            return fail(error, "its string %zu ends in NUL, which NumPy drops; save it as .pb", i + 1), NULL;
        dims[1] = MAX(dims[1], length);
    }
    Tensor *rows = tensor_zeros(DT_INT32, 2, dims, error);
    for (int64_t i = 0; rows && i < dims[0]; i++)
        to_code_points(names[i], (int32_t *)rows->data + i * dims[1], dims[1]);
    return rows;
}

static void write_header(Text *header, const Tensor *tensor, size_t number) {
    text_add_bytes(header, MAGIC "\1\0\0\0", LENGTH_AT + 2);
    text_format(header, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                dtype_size(tensor->dtype) == 1 ? '|' : '<', LETTERS[dtype_traits(tensor->dtype)->kind], number);
    for (int axis = 0; axis < tensor->rank; axis++)
        text_format(header, "%s%" PRId64, axis ? ", " : "", tensor->dims[axis]);
    text_add(header, tensor->rank == 1 ? ",), }" : "), }");
    text_format(header, "%*s\n", (int)(ALIGNMENT - 1 - header->size % ALIGNMENT), "");
    uint16_t length = (uint16_t)(header->size - LENGTH_AT - sizeof length);
    memcpy(header->bytes + LENGTH_AT, &length, sizeof length);
}

bool npy_encode(const Tensor *tensor, Npy *npy, Error *error) {
    *npy = (Npy){0};
    if (!numpy_has(tensor->dtype))
        return fail(error, "NumPy has no %s; save it as .pb, or into a folder", dtype_name(tensor->dtype));
    bool strings = tensor->dtype == DT_STRING;
    npy->body = strings ? code_points(tensor, error) : tensor_retain(tensor);
    if (npy->body) write_header(&npy->header, tensor, strings ? (size_t)npy->body->dims[1] : dtype_size(tensor->dtype));
    return npy->body;
}

void npy_free(Npy *npy) {
    text_free(&npy->header);
    tensor_release(npy->body);
}

bool npy_write(const Tensor *tensor, Replacement *file, Error *error) {
    Npy npy;
    bool ok = (npy_encode(tensor, &npy, error) || fail_at(error, "cannot write %s", file->path)) &&
              replace_write(file, npy.header.bytes, npy.header.size, error) &&
              replace_write(file, npy.body->data, tensor_bytes(npy.body), error);
    npy_free(&npy);
    return ok;
}
