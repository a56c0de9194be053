/* Numbers, weights, and expressions of them, each with the interval in which it lies. */
#include <math.h>
#include <string.h>

#include "base/interrupt.h"
#include "ir/size_form.h"
#include "symbolic/store.h"
#include "tensor/extent.h"

enum { CHUNK = 1024 };
/* The sources of reads that are constants lie apart from any that a caller names. */
#define TABLE_SOURCES ((uint64_t)1 << 63)

Term constant_number(Terms *terms, double real) {
    int64_t bits = 0;
    memcpy(&bits, &real, sizeof bits);
    return term_intern(terms, (TermRecord){TERM_NUMBER, .count = 1, .low = real, .high = real}, &bits);
}

Term term_of_real(Terms *terms, DType dtype, double real) {
    if (dtype_is_float(dtype)) return constant_number(terms, dtype_round(dtype, real));
    return fabs(real) <= 0x1p53 ? index_of_size(terms, (Size)real) : 0;
}

bool term_is_real(Terms *terms, Term term, double *real) {
    TermRecord record = term_record(terms, term);
    *real = record.low;
    return record.kind == TERM_NUMBER || (record.kind > TERM_WEIGHT && record.low == record.high);
}

bool term_is_integer(Terms *terms, Term term, int64_t *integer) {
    if (term_kind(terms, term) != TERM_INDEX || term_record(terms, term).count != 1) return false;
    *integer = term_word(terms, term, 0);
    return size_is_const(*integer);
}

static bool find_interval(TermRecord *result, TermRecord a, TermRecord b) {
    double corners[] = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
    switch (result->kind) {
    case TERM_CONSTANT_PLUS: result->low = a.low + b.low, result->high = a.high + b.high; return true;
    case TERM_CONSTANT_ROOT: result->low = sqrt(a.low), result->high = sqrt(a.high); return true;
    case TERM_CONSTANT_RECIPROCAL: result->low = 1 / a.high, result->high = 1 / a.low; return a.low > 0 || a.high < 0;
    default:
        result->low = fmin(fmin(corners[0], corners[1]), fmin(corners[2], corners[3]));
        result->high = fmax(fmax(corners[0], corners[1]), fmax(corners[2], corners[3]));
        return true;
    }
}

Term constant_combine(Terms *terms, TermKind kind, Term a, Term b) {
    bool binary = kind == TERM_CONSTANT_PLUS || kind == TERM_CONSTANT_TIMES;
    if (!a || (binary && !b)) return 0;
    TermRecord x = term_record(terms, a), y = term_record(terms, b);
    TermRecord record = {kind, .count = binary ? 2 : 1, .free = x.free | y.free};
    double highest = dtype_traits(DT_FLOAT)->highest;
    if (!find_interval(&record, x, y) || !(record.low >= -highest && record.high <= highest)) return 0;
    return term_intern(terms, record, (int64_t[]){binary ? MIN(a, b) : a, MAX(a, b)});
}

/* ---- Weights ---- */

static bool counts_by(const Tensor *tensor, double first, int64_t step) {
    double reals[CHUNK];
    for (size_t start = 0; start < tensor->count; start += CHUNK) {
        size_t count = MIN(CHUNK, tensor->count - start);
        dtype_load_reals(tensor->dtype, (char *)tensor->data + start * dtype_size(tensor->dtype), reals, count);
        for (size_t i = 0; i < count; i++)
            if (reals[i] != first + (double)(start + i) * (double)step) return false;
    }
    return true;
}

static WeightTable survey(const Tensor *tensor) {
    size_t size = dtype_size(tensor->dtype);
    double first[2] = {0};
    dtype_load_reals(tensor->dtype, tensor->data, first, MIN(tensor->count, 2));
    Extent extent = tensor_extent(tensor);
    WeightTable table = {tensor_retain(tensor), extent.low, extent.high, extent.finite && !interrupted()};
    table.uniform =
        !tensor->count || memcmp(tensor->data, (char *)tensor->data + size, (tensor->count - 1) * size) == 0;
    table.counts = dtype_is_integer(tensor->dtype) && fabs(first[1] - first[0]) < INT32_MAX;
    table.step = table.counts ? (int64_t)(first[1] - first[0]) : 0;
    table.counts = table.counts && counts_by(tensor, first[0], table.step);
    table.ordinary &= dtype_is_float(tensor->dtype) || (table.low > -0x1p53 && table.high < 0x1p53);
    return table;
}

static bool same_elements(const Tensor *a, const Tensor *b) {
    return a->dtype == b->dtype && a->count == b->count &&
           (a->data == b->data || !a->count || memcmp(a->data, b->data, tensor_bytes(a)) == 0);
}

static size_t table_of(Terms *terms, const Tensor *tensor) {
    uint64_t known = map_get(&terms->table_places, (uintptr_t)tensor);
    if (known) return known - 1;
    size_t place = 0;
    while (place < terms->tables.count && !same_elements(terms->tables.items[place].tensor, tensor)) place++;
    if (place == terms->tables.count) vec_push(&terms->tables, survey(tensor));
    map_put(&terms->table_places, (uintptr_t)tensor, place + 1);
    return place;
}

static Term element_at(Terms *terms, const Tensor *tensor, int64_t place) {
    const char *element = (char *)tensor->data + place * (int64_t)dtype_size(tensor->dtype);
    double real = 0;
    int64_t integer = 0;
    if (dtype_is_float(tensor->dtype)) {
        dtype_load_reals(tensor->dtype, element, &real, 1);
        return constant_number(terms, real);
    }
    dtype_load_ints(tensor->dtype, element, &integer, 1);
    return index_of_size(terms, size_of(integer));
}

/* Whether going through every value of its variables stays inside the tensor. */
static bool stays_inside(const Terms *terms, const Index *place, int64_t count) {
    Size least = place->offset, most = place->offset;
    for (int i = 0; i < place->count; i++) {
        Size step = place->parts[i].step,
             bound = size_traits(terms->variables.items[place->parts[i].variable].bound).range.most;
        if (!size_is_const(step) || bound > count) return false;
        Size *end = step > 0 ? &most : &least;
        *end = size_add(*end, size_mul(step, MAX(bound - 1, 0)));
    }
    return size_is_const(least) && size_is_const(most) && least >= 0 && most < count;
}

/* A mask may be all true or all false in the part that one case reads. */
static bool is_even_stretch(const Terms *terms, const Tensor *mask, const Index *place) {
    Size length = place->count == 1 ? terms->variables.items[place->parts[0].variable].bound : 0;
    if (mask->dtype != DT_BOOL || !size_is_const(length) || length < 1) return false;
    const char *first = (const char *)mask->data + place->offset;
    for (Size i = 1; i < length; i++)
        if (first[i * place->parts[0].step] != *first) return false;
    return true;
}

Term term_of_constant(Terms *terms, const Tensor *tensor, Term place) {
    Index index;
    if (!index_unpack(terms, place, &index)) return 0;
    bool inside = stays_inside(terms, &index, (int64_t)tensor->count);
    if (inside && (!index.count || is_even_stretch(terms, tensor, &index)))
        return element_at(terms, tensor, index.offset);
    size_t number = table_of(terms, tensor);
    WeightTable table = terms->tables.items[number];
    if (table.uniform && tensor->count) return element_at(terms, tensor, 0);
    if (table.counts && table.ordinary && tensor->count)
        return index_plus(terms, element_at(terms, tensor, 0), place, table.step);
    if (!inside || !table.ordinary) return term_read(terms, TABLE_SOURCES | number, place);
    TermRecord record = {TERM_WEIGHT, 0, 2, term_record(terms, place).free, .low = table.low, .high = table.high};
    return term_intern(terms, record, (int64_t[]){(int64_t)number, place});
}
