#include "compare/gap.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "ir/fingerprint.h"

enum { MERE_ROUNDINGS = 4 };
#define MASKING (-1e30)

bool block_next(Block *block) {
    const Tensor *tensor = block->tensor;
    block->start += block->count;
    block->count = MIN(tensor->count - block->start, COUNT_OF(block->reals));
    if (!block->count) return false;
    const char *elements = (const char *)tensor->data + block->start * dtype_size(tensor->dtype);
    dtype_load_reals(tensor->dtype, elements, block->reals, block->count);
    return true;
}

double rounding_unit(DType dtype) {
    return dtype_is_float(dtype) ? ldexp(1, -dtype_traits(dtype)->precision) : 0;
}

/* Below this a type loses precision, or kernels flush to zero, so errors are no longer relative. */
static double underflow_level(DType dtype) {
    if (dtype == DT_DOUBLE) return 1e-290;
    if (dtype == DT_FLOAT || dtype == DT_BFLOAT16) return 1e-30;
    return dtype == DT_FLOAT16 ? 0x1p-13 : 0x1p-6;
}

/* The lower quartile of the magnitudes other than 0, up to a power of two. A mean would follow a mask's -1e38. */
static double typical_magnitude(const Tensor *tensor) {
    enum { SAMPLES = 64 };
    int exponents[SAMPLES], count = 0;
    for (size_t i = 0; i < MIN(tensor->count, SAMPLES); i++) {
        double real = tensor_real(tensor, tensor->count <= SAMPLES ? i : hash_mix(i + 1) % tensor->count);
        if (real == 0 || !isfinite(real)) continue;
        int exponent = ilogb(real), at = count++;
        for (; at > 0 && exponents[at - 1] > exponent; at--) exponents[at] = exponents[at - 1];
        exponents[at] = exponent;
    }
    return count ? ldexp(1, exponents[count / 4]) : 0;
}

static void quote(Gap *gap, size_t at, double expected, double found, double severity) {
    gap->at = at;
    gap->expected = expected;
    gap->found = found;
    gap->severity = severity;
}

static void note_error(Gap *gap, size_t at, double expected, double found, double error, double weighed) {
    gap->differing++;
    gap->lost_zeros += expected == 0;
    gap->mean += weighed;
    gap->absolute = MAX(gap->absolute, error);
    gap->worst = MAX(gap->worst, weighed);
    double severity = weighed > MERE_ROUNDINGS * gap->unit ? error : -1 / error;
    if (gap->differing == 1 || severity > gap->severity) quote(gap, at, expected, found, severity);
}

/* A number that is lost says more than one that is gained. */
static void note_non_finite(Gap *gap, size_t at, double expected, double found) {
    bool first_lost = isfinite(expected) && !gap->non_finite[1];
    gap->differing++;
    gap->non_finite[0] += isfinite(found) != 0;
    gap->non_finite[1] += isfinite(expected) != 0;
    if (first_lost || gap->kind < GAP_NON_FINITE) quote(gap, at, expected, found, INFINITY);
    gap->kind = MAX(gap->kind, GAP_NON_FINITE);
}

static void measure_floats(const Tensor *expected, const Tensor *found, DType coarser, Gap *gap) {
    double least = underflow_level(coarser);
    if (gap->typical == 0) gap->typical = typical_magnitude(expected) + least;
    double typical = gap->typical;
    gap->unit = MAX(gap->unit, rounding_unit(coarser));
    gap->largest = MAX(gap->largest, least);
    Block a = {expected}, b = {found};
    while (block_next(&a) && block_next(&b)) {
        for (size_t i = 0; i < a.count; i++) {
            double x = a.reals[i], y = b.reals[i], size = fabs(x);
            if (size > gap->largest && isfinite(x)) gap->largest = size;
            if (x == y || (isnan(x) && isnan(y))) continue;
            if (isfinite(x) && isfinite(y))
                note_error(gap, a.start + i, x, y, fabs(x - y), fabs(x - y) / (MAX(size, fabs(y)) + typical));
            else
                note_non_finite(gap, a.start + i, x, y);
        }
    }
}

static void measure_exact(const Tensor *expected, const Tensor *found, Gap *gap) {
    size_t size = dtype_size(expected->dtype);
    for (size_t i = 0; i < expected->count; i++) {
        double x = tensor_real(expected, i), y = tensor_real(found, i), error = MAX(1, fabs(x - y));
        gap->largest = MAX(gap->largest, MAX(1, fabs(x)));
        bool equal = expected->dtype == found->dtype
                         ? memcmp((char *)expected->data + i * size, (char *)found->data + i * size, size) == 0
                         : tensor_int(expected, i) == tensor_int(found, i);
        if (!equal) note_error(gap, i, x, y, error, error);
    }
}

static DType meant_type(const Tensor *tensor) {
    return tensor->stands_for ? tensor->stands_for : tensor->dtype;
}

static Tensor complex_parts(const Tensor *tensor) {
    Tensor parts = *tensor;
    parts.dtype = tensor->dtype == DT_COMPLEX64 ? DT_FLOAT : DT_DOUBLE;
    parts.count *= 2;
    return parts;
}

static void measure_tensors(const Tensor *a, const Tensor *b, bool any_width, Gap *gap) {
    bool floats = dtype_is_float(a->dtype) && dtype_is_float(b->dtype);
    bool integers = dtype_is_integer(a->dtype) && dtype_is_integer(b->dtype);
    if (a->dtype != b->dtype && !((floats || integers) && any_width)) {
        gap->kind = GAP_TYPE;
        return;
    }
    if (!tensor_same_shape(a, b)) {
        gap->kind = MAX(gap->kind, GAP_SHAPE);
        return;
    }
    gap->count += a->count;
    if (tensor_identical(a, b)) return;
    gap->kind = MAX(gap->kind, GAP_NUMBERS);
    if (floats) {
        DType x = meant_type(a), y = meant_type(b);
        measure_floats(a, b, rounding_unit(x) > rounding_unit(y) ? x : y, gap);
    } else if (dtype_traits(a->dtype)->kind == KIND_COMPLEX) {
        Tensor x = complex_parts(a), y = complex_parts(b);
        measure_floats(&x, &y, x.dtype, gap);
    } else {
        measure_exact(a, b, gap);
    }
}

static void measure(Datum a, Datum b, bool any_width, Gap *gap) {
    if (a.kind != b.kind)
        gap->kind = GAP_TYPE;
    else if (a.tensor)
        measure_tensors(a.tensor, b.tensor, any_width, gap);
    else if (a.list && a.list->count != b.list->count)
        gap->kind = MAX(gap->kind, GAP_SHAPE);
    else
        for (size_t i = 0; a.list && i < a.list->count; i++)
            measure(a.list->items[i], b.list->items[i], any_width, gap);
}

static Gap completed(Gap gap, Datum expected, Datum found, bool any_width) {
    measure(expected, found, any_width, &gap);
    gap.mean /= (double)MAX(gap.count, 1);
    return gap;
}

Gap gap_between(Datum expected, Datum found, bool any_width) {
    return completed((Gap){0}, expected, found, any_width);
}

Gap gap_weighed_like(const Gap *other, Datum expected, Datum found) {
    return completed((Gap){.typical = other->typical}, expected, found, true);
}

double gap_relative(const Gap *gap) {
    if (gap->kind > GAP_NUMBERS) return INFINITY;
    return gap->absolute > 0 ? gap->absolute / MAX(gap->largest, gap->absolute / 1e6) : 0;
}

void gap_cover(Gap *noise, const Gap *sample) {
    noise->kind = MAX(noise->kind, sample->kind);
    noise->absolute = MAX(noise->absolute, sample->absolute);
    noise->worst = MAX(noise->worst, sample->worst);
    noise->mean = MAX(noise->mean, sample->mean);
    noise->largest = MAX(noise->largest, sample->largest);
}

bool gap_within(const Gap *gap, const Gap *noise, double factor, double units) {
    double slack = units * gap->unit;
    return gap->kind <= GAP_NUMBERS && gap->worst <= factor * noise->worst + slack &&
           gap->mean <= factor * noise->mean + slack &&
           gap->absolute <= factor * noise->absolute + 2 * slack * gap->largest;
}

static void count_elements(Datum datum, Contents *contents) {
    for (size_t i = 0; datum.list && i < datum.list->count; i++) count_elements(datum.list->items[i], contents);
    if (!datum.tensor) return;
    for (Block block = {datum.tensor}; block_next(&block);) {
        for (size_t i = 0; i < block.count; i++) {
            double size = fabs(block.reals[i]);
            contents->nan |= isnan(size);
            contents->infinite |= isinf(size) != 0;
            contents->zero |= size == 0;
            contents->finite |= isfinite(size);
            if (size > contents->largest && isfinite(size)) contents->largest = size;
            if (size > contents->largest_unmasked && isfinite(size) && block.reals[i] > MASKING)
                contents->largest_unmasked = size;
        }
    }
}

Contents datum_contents(Datum datum) {
    Contents contents = {0};
    count_elements(datum, &contents);
    return contents;
}

static uint64_t tensor_digest(const Tensor *tensor) {
    if (!tensor->count) return 0;
    double first = tensor_real(tensor, 0);
    bool uniform = tensor->dtype != DT_STRING && dtype_traits(tensor->dtype)->kind != KIND_COMPLEX;
    for (Block block = {tensor}; uniform && block_next(&block);)
        for (size_t i = 0; i < block.count; i++) uniform &= block.reals[i] == first;
    if (!uniform) return tensor_hash(tensor);
    uint64_t bits = 0;
    if (first != 0) memcpy(&bits, &first, sizeof bits);
    return hash_mix(bits);
}

uint64_t datum_digest(Datum datum) {
    uint64_t digest = datum.tensor ? tensor_digest(datum.tensor) : datum.kind;
    for (size_t i = 0; datum.list && i < datum.list->count; i++)
        digest = hash_combine(digest, datum_digest(datum.list->items[i]));
    return digest | 1;
}
