// Holds the specialised kernels against the generic ones: with every set of instructions that this processor has, and
// for equal bits on any number of threads. GOVSH_KERNEL_CASES sets how many seeded cases each operator gets.
#pragma once

#include "tap.h"

#include "base/parallel.h"
#include "ops/call.h"
#include "tensor/simd.h"

typedef struct {
    const char *domain, *op;
    int64_t opset;
    Tensor *inputs[9];
    Attr attrs[8];
    size_t input_count, attr_count, output_count;
    DType dtype;
    bool special, large; // with NaN, infinities and extremes; large enough for threads to share
    double floor;        // errors count relative to the result plus this, where terms can cancel
} Case;

static Random generator;

static int64_t between(int64_t least, int64_t most) {
    return least + (int64_t)random_below(&generator, (uint64_t)(most - least + 1));
}

static Tensor *add_input(Case *c, int rank, const int64_t *dims, double spread) {
    static const double specials[] = {NAN, INFINITY, -INFINITY, 0, -0.0, 88.5, -88.5, -103, 200, -200, 1e-30};
    Tensor *tensor = c->inputs[c->input_count++] = tensor_new(c->dtype, rank, dims, NULL);
    for (size_t i = 0; i < tensor->count; i++) {
        bool special = c->special && between(0, 40) == 0;
        double real = special ? specials[between(0, c->floor ? 4 : COUNT_OF(specials) - 1)]
                              : spread * (2 * random_unit(&generator) - 1);
        tensor_set_real(tensor, i, real);
    }
    return tensor;
}

// Any values of an integer type; or only its two extremes, with which sums saturate or overflow soonest.
static void fill_levels(Tensor *tensor, bool extremes) {
    int64_t lowest = (int64_t)dtype_traits(tensor->dtype)->lowest,
            highest = (int64_t)dtype_traits(tensor->dtype)->highest;
    for (size_t i = 0; i < tensor->count; i++)
        tensor_set_int(tensor, i, !extremes ? between(lowest, highest) : between(0, 3) ? highest : lowest);
}

static void add_int(Case *c, const char *name, int64_t integer) {
    c->attrs[c->attr_count++] = attr_of_int(name_of(name), integer);
}

static void add_ints(Case *c, const char *name, const int64_t *ints, int count) {
    c->attrs[c->attr_count++] = attr_new(name_of(name), ATTR_INTS, ints, (size_t)count);
}

static const Tensor *add_any_input(Case *c, int least_rank) {
    int64_t dims[4];
    int rank = (int)between(c->large ? MAX(least_rank, 2) : least_rank, c->large ? 3 : 4);
    for (int axis = 0; axis < rank; axis++) dims[axis] = between(1, axis == rank - 1 ? 70 : 5);
    if (c->large) dims[rank - 2] += 100, dims[rank - 1] += 600;
    return add_input(c, rank, dims, 6);
}

static int add_window(Case *c, int64_t channels, int64_t *kernel) {
    int axes = c->large ? 2 : (int)between(1, 3);
    int64_t dims[5] = {between(1, 2), channels}, strides[3], dilations[3], pads[6];
    for (int axis = 0; axis < axes; axis++) {
        kernel[axis] = between(1, 3 + (axes == 1));
        strides[axis] = between(0, 1) ? 1 : between(1, 3);
        dilations[axis] = between(0, 2) ? 1 : 2;
        pads[axis] = between(0, kernel[axis] - 1), pads[axes + axis] = between(0, kernel[axis] - 1);
        dims[axis + 2] =
            (kernel[axis] - 1) * dilations[axis] + between(1, axis == axes - 1 ? 20 : 4) + (c->large ? 16 : 0);
    }
    add_input(c, axes + 2, dims, 1);
    add_ints(c, "kernel_shape", kernel, axes);
    add_ints(c, "strides", strides, axes);
    add_ints(c, "dilations", dilations, axes);
    add_ints(c, "pads", pads, 2 * axes);
    return axes;
}

// ---- Running and comparing ----

// A copy that the kernel may overwrite; or one that lies unaligned and read-only, as a weight in a file does.
static Tensor *given_as(const Tensor *tensor, bool unaligned) {
    if (!tensor) return NULL;
    if (!unaligned) return tensor_copy(tensor, NULL);
    Tensor *bytes = tensor_new(DT_UINT8, 1, &(int64_t){(int64_t)tensor_bytes(tensor) + 1}, NULL);
    memcpy((char *)bytes->data + 1, tensor->data, tensor_bytes(tensor));
    bytes->buffer->writable = false;
    Tensor *view = tensor_over(bytes->buffer, (char *)bytes->data + 1, tensor->dtype, tensor->rank, tensor->dims, NULL);
    tensor_release(bytes);
    return view;
}

typedef struct {
    Tensor *outputs[3];
    bool undefined;
} Result;

static Result run(const Case *c, SimdLevel level, int threads) {
    Error error;
    simd_set_level(level);
    parallel_set_threads(threads);
    const OpSchema *schema = op_schema(name_of(c->domain), name_of(c->op), c->opset);
    OpCall *call = call_new(schema, c->opset, c->input_count, c->output_count, &error);
    call->attrs = c->attrs;
    call->attr_count = c->attr_count;
    for (size_t port = 0; port < c->input_count; port++)
        call_give(call, port, datum_of_tensor(given_as(c->inputs[port], between(0, 1))));
    bool ok = call_run(call, 0);
    if (!ok) fprintf(stderr, "# %s\n", error.message);
    Result result = {.undefined = call->undefined};
    for (size_t port = 0; ok && port < c->output_count; port++)
        result.outputs[port] = tensor_retain(op_out(call, port));
    call_free(call);
    return result;
}

static void release(Result result) {
    for (size_t port = 0; port < COUNT_OF(result.outputs); port++) tensor_release(result.outputs[port]);
}

// 16-bit floats are computed in float, and where that is not exact they may then round the other way.
static double allowed_error(const Case *c, DType dtype, double real, double last_places) {
    if (!isfinite(real) || last_places == 0) return 0;
    double error = last_places * (dtype == DT_DOUBLE ? 0x1p-52 : 0x1p-23) * (fabs(real) + c->floor + 0x1p-126);
    if (dtype == DT_FLOAT16) error += 0x1p-10 * fmax(fabs(real), 0x1p-14);
    if (dtype == DT_BFLOAT16) error += 0x1p-7 * fmax(fabs(real), 0x1p-126);
    return error;
}

static bool tensors_agree(const Case *c, const Tensor *got, const Tensor *want, double last_places) {
    if (!got || !want || got->dtype != want->dtype || !tensor_same_shape(got, want)) return false;
    if (tensor_identical(got, want)) return true;
    for (size_t i = 0; dtype_is_float(want->dtype) && i < want->count; i++) {
        double real = tensor_real(want, i);
        if (!tap_close(tensor_real(got, i), real, allowed_error(c, want->dtype, real, last_places))) return false;
    }
    return dtype_is_float(want->dtype);
}

static bool agrees(const Case *c, Result got, Result want, double last_places) {
    for (size_t port = 0; port < c->output_count; port++)
        if (!tensors_agree(c, got.outputs[port], want.outputs[port], last_places)) return false;
    return got.undefined == want.undefined;
}

static bool case_passes(const Case *c, double last_places) {
    Result want = run(c, SIMD_GENERIC, 1);
    bool ok = true;
    for (SimdLevel level = SIMD_PORTABLE; ok && level < SIMD_LEVELS; level++) {
        if (!simd_has(level)) continue;
        Result alone = run(c, level, 1), shared = run(c, level, (int)between(2, 7));
        ok = agrees(c, alone, want, last_places) && agrees(c, shared, alone, 0) &&
             (c->special || tensor_identical(shared.outputs[0], alone.outputs[0]));
        if (!ok)
            fprintf(stderr, "# at level %d, on %s\n", level, dims_text(c->inputs[0]->rank, c->inputs[0]->dims).text);
        release(alone);
        release(shared);
    }
    release(want);
    return ok;
}

typedef struct {
    void (*make)(Case *);
    double last_places, floor;
    const char *ops[8];
} Family;

static bool seed_passes(const Family *family, const char *op, DType dtype, long seed) {
    generator.state = hash_mix(strlen(op) + (uint64_t)(*op << 8) + ((uint64_t)seed << 16) + ((uint64_t)dtype << 48));
    Case c = {"",
              op,
              23,
              .output_count = 1,
              .dtype = dtype,
              .special = seed % 3 == 1,
              .large = seed % 12 == 0,
              .floor = family->floor};
    family->make(&c);
    bool ok = case_passes(&c, family->last_places);
    if (!ok) fprintf(stderr, "# in case %ld\n", seed);
    for (size_t port = 0; port < c.input_count; port++) tensor_release(c.inputs[port]);
    return ok;
}

static void test_families(const Family *families, size_t count, DType dtype, long usual_cases) {
    const char *wanted = getenv("GOVSH_KERNEL_CASES");
    long cases = wanted ? strtol(wanted, NULL, 10) : getenv("GOVSH_SANITIZED") ? usual_cases / 4 : usual_cases;
    for (size_t f = 0; f < count; f++)
        for (const char *const *op = families[f].ops; *op; op++) {
            bool ok = true;
            for (long seed = 0; ok && seed < cases; seed++) ok = seed_passes(&families[f], *op, dtype, seed);
            OK(ok, "%s, with %s", *op, dtype_name(dtype));
        }
}
