/* Names, numbers, types and tensors in the text syntax. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "onnx/elements.h"
#include "onnx/export.h"
#include "onnx/parse.h"
#include "onnx/print.h"
#include "onnx/types.h"

/* ---- Names, numbers and types ---- */

void print_string(Printer *printer, Name string) {
    put(printer, "\"");
    for (size_t i = 0; i < name_size(string); i++) {
        /* The syntax has no escape for a line break, so only a file gets the real one. */
        if (string[i] == '\n' && !printer->options->portable) {
            put(printer, "\\n");
            continue;
        }
        if (string[i] == '"' || string[i] == '\\' || string[i] == '\r') put(printer, "\\");
        fputc_unlocked(string[i], printer->out);
    }
    put(printer, "\"");
}

bool stands_bare(Name name) {
    Lexer lexer = lexer_start(name_or_empty(name), name_size(name), NULL);
    return is_identifier(name, name_size(name)) && !starts_type(name) && lex_peek_number(&lexer) == NUMBER_NONE;
}

void print_name(Printer *printer, Name name) {
    (stands_bare(name) ? put : print_string)(printer, name);
}

/* With the fewest digits that read back as the same number of this type. */
void print_real(Printer *printer, double real, DType dtype) {
    char digits[40];
    int precision = dtype == DT_DOUBLE ? 15 : dtype == DT_FLOAT ? 6 : 3;
    do snprintf(digits, sizeof digits, "%.*g", precision, real);
    while (precision++ < 17 && isfinite(real) &&
           (dtype == DT_FLOAT ? strtof(digits, NULL) : dtype_round(dtype, strtod(digits, NULL))) != real);
    put(printer, digits);
    if (!strpbrk(digits, ".en")) put(printer, ".0");
}

static void print_size(Printer *printer, Size size) {
    Name symbol = size_symbol_name(size);
    if (size_is_const(size)) {
        fprintf(printer->out, "%" PRId64, size);
    } else if (symbol || size_is_named(size)) {
        print_name(printer, size_spelling(size));
    } else {
        put(printer, "?");
    }
}

static void print_dtype(Printer *printer, DType dtype) {
    put(printer, dtype == DT_UNDEFINED ? "undefined" : dtype_name(dtype));
}

static void print_tensor_type(Printer *printer, const Type *type) {
    print_dtype(printer, type->dtype);
    if (!type->rank) return;
    put(printer, "[");
    for (int i = 0; i < type->rank; i++) {
        if (i) put(printer, ",");
        print_size(printer, type->dims[i]);
    }
    put(printer, "]");
}

void print_type(Printer *printer, const Type *type) {
    static const char *const OPENINGS[] = {
        [TYPE_UNKNOWN] = "?",          [TYPE_TENSOR] = "",  [TYPE_SEQUENCE] = "seq(",
        [TYPE_OPTIONAL] = "optional(", [TYPE_MAP] = "map(", [TYPE_SPARSE] = "sparse_tensor(",
    };
    TypeKind kind = type ? type->kind : TYPE_UNKNOWN;
    put(printer, OPENINGS[kind]);
    if (kind == TYPE_MAP) {
        print_dtype(printer, type->dtype);
        put(printer, ", ");
    }
    if (kind == TYPE_UNKNOWN) return;
    if (kind == TYPE_TENSOR || kind == TYPE_SPARSE)
        print_tensor_type(printer, type);
    else
        print_type(printer, type->element);
    if (kind != TYPE_TENSOR) put(printer, ")");
}

/* ---- Tensors ---- */

static void print_element(Printer *printer, const Tensor *tensor, size_t index) {
    if (tensor->dtype == DT_STRING)
        print_string(printer, ((const Name *)tensor->data)[index]);
    else if (dtype_is_float(tensor->dtype))
        print_real(printer, tensor_real(tensor, index), tensor->dtype);
    else
        fprintf(printer->out, tensor->dtype == DT_UINT64 ? "%" PRIu64 : "%" PRId64, tensor_int(tensor, index));
}

/* The elements as the numbers that are listed: parts of complex numbers, and for ONNX bits and packed bytes. */
static Tensor *as_listed(Printer *printer, const Tensor *tensor) {
    const DTypeTraits *traits = dtype_traits(tensor->dtype);
    bool complex = traits->kind == KIND_COMPLEX;
    bool as_bits = listing_field(tensor->dtype) == INT32_DATA && (traits->kind == KIND_FLOAT || traits->bits < 8);
    if (!complex && !(as_bits && (printer->options->portable || traits->bits < 8))) return tensor_retain(tensor);
    DType listed = complex ? (traits->size == 8 ? DT_FLOAT : DT_DOUBLE) : traits->size == 2 ? DT_UINT16 : DT_UINT8;
    int64_t count = (int64_t)listing_size(tensor->dtype, tensor->count);
    Tensor *raw = listing_encode(tensor, printer->error);
    Tensor *view = raw ? tensor_over(raw->buffer, raw->data, listed, 1, &count, printer->error) : NULL;
    tensor_release(raw);
    return view;
}

void print_elements(Printer *printer, const Weight *weight) {
    bool abridged = printer->options->elements != SIZE_MAX;
    if (weight_count(weight) > printer->options->elements || (abridged && weight_problem(weight))) {
        put(printer, "{...}");
        return;
    }
    Tensor *tensor = going(printer) ? weight_load(weight, printer->error) : NULL;
    Tensor *listed = tensor ? as_listed(printer, tensor) : NULL;
    printer->failed = !listed;
    put(printer, "{");
    for (size_t i = 0; listed && i < listed->count && going(printer); i++) {
        comma_after_first(printer, i);
        print_element(printer, listed, i);
    }
    put(printer, "}");
    tensor_release(listed);
    tensor_release(tensor);
}
