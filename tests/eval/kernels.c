// The specialised kernels against the generic ones, at every vector width that this processor has, and for equal bits
// on any number of threads. GOVSH_KERNEL_CASES sets how many seeded cases each operator gets.
#include "tap.h"

#include "base/parallel.h"
#include "ops/call.h"
#include "tensor/simd.h"

typedef struct {
    const char *op;
    int64_t opset;
    Tensor *inputs[5];
    Attr attrs[8];
    size_t input_count, attr_count;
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

// ---- Cases ----

static void unary(Case *c) {
    add_any_input(c, 0);
    if (strcmp(c->op, "Gelu") == 0 && between(0, 1))
        c->attrs[c->attr_count++] = attr_of_string(NAME("approximate"), NAME("tanh"));
}

static void clip(Case *c) {
    add_any_input(c, 0);
    for (int64_t bounds = between(0, 2); bounds > 0; bounds--) add_input(c, 0, NULL, 3);
}

static void power(Case *c) {
    add_any_input(c, 0);
    c->inputs[c->input_count++] = tensor_of_reals(DT_FLOAT, 0, &(double){(double)between(2, 3)}, 1, NULL);
}

static void binary(Case *c) {
    const Tensor *first = add_any_input(c, 0);
    int64_t dims[MAX_RANK];
    int skipped = (int)between(0, first->rank);
    for (int axis = 0; axis < first->rank; axis++)
        dims[axis] = first->dims[axis] == 1 ? between(1, 3) : between(0, 2) ? first->dims[axis] : 1;
    Tensor *second = add_input(c, first->rank - skipped, dims + skipped, 6);
    if (between(0, 1)) c->inputs[1] = c->inputs[0], c->inputs[0] = second;
}

static void softmax(Case *c) {
    c->opset = between(0, 1) ? 11 : 13;
    add_int(c, "axis", between(-add_any_input(c, 1)->rank, -1));
}

static void reduction(Case *c) {
    c->opset = 12;
    int64_t axes[] = {-1, -2, -3};
    int rank = add_any_input(c, 1)->rank, count = (int)between(1, MIN(rank, 2));
    add_ints(c, "axes", axes + (count < rank && between(0, 3) == 0), count);
}

static void global_pool(Case *c) {
    add_any_input(c, 3);
}

static void layer_norm(Case *c) {
    const Tensor *x = add_any_input(c, 1);
    int axis = (int)between(MAX(x->rank - 2, 0), x->rank - 1), from = (int)between(MAX(axis - 1, 0), x->rank - 1);
    add_int(c, "axis", axis);
    for (int64_t i = c->op[0] == 'L' ? between(1, 2) : 1; i > 0; i--) add_input(c, x->rank - from, x->dims + from, 1);
}

static void channel_norm(Case *c) {
    int64_t channels = add_any_input(c, 3)->dims[1];
    for (int i = 0; i < (c->op[0] == 'B' ? 4 : 2); i++) add_input(c, 1, &channels, 1);
    for (int64_t i = 0; c->op[0] == 'B' && i < channels; i++)
        tensor_set_real(c->inputs[4], (size_t)i, 1 + random_unit(&generator));
    if (c->op[0] == 'G') add_int(c, "num_groups", channels % 2 ? 1 : 2);
}

static void transpose(Case *c) {
    int64_t perm[MAX_RANK] = {0};
    int rank = add_any_input(c, 1)->rank;
    for (int axis = 0; axis < rank; axis++) {
        int64_t other = between(0, axis);
        perm[axis] = perm[other];
        perm[other] = axis;
    }
    add_ints(c, "perm", perm, rank);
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

static void pool(Case *c) {
    add_window(c, c->large ? 100 : between(1, 3), (int64_t[3]){0});
    add_int(c, "ceil_mode", between(0, 1));
    if (c->op[0] == 'A') add_int(c, "count_include_pad", between(0, 1));
}

static void convolution(Case *c) {
    bool depthwise = between(0, 2) == 0;
    int64_t group = depthwise ? (c->large ? 100 : 3) : between(1, 2), most = c->large ? 40 : 8;
    int64_t dims[5] = {group * (depthwise ? 1 : between(1, most)), depthwise ? 1 : between(1, most)};
    if (between(0, 3) == 0) c->dtype = DT_DOUBLE;
    add_input(c, 2 + add_window(c, group * dims[1], dims + 2), dims, 0.3);
    if (between(0, 1)) add_input(c, 1, dims, 1);
    add_int(c, "group", group);
}

static void product(Case *c) {
    int64_t m = between(1, c->large ? 210 : 14), n = between(1, c->large ? 210 : 70),
            k = between(1, 5) * between(1, 110);
    c->dtype = (DType[]){DT_FLOAT, DT_FLOAT, DT_DOUBLE, DT_INT64}[between(0, 3)];
    double spread = c->dtype == DT_INT64 ? 1e12 : 0.3;
    if (c->op[0] == 'M') {
        add_input(c, 3, (int64_t[]){2, m, k}, spread);
        add_input(c, 3, (int64_t[]){between(1, 2), k, n}, spread);
        return;
    }
    int64_t turn_a = between(0, 1), turn_b = between(0, 1);
    add_input(c, 2, (int64_t[]){turn_a ? k : m, turn_a ? m : k}, spread);
    add_input(c, 2, (int64_t[]){turn_b ? n : k, turn_b ? k : n}, spread);
    if (between(0, 2)) add_input(c, 2, (int64_t[]){between(0, 1) ? m : 1, between(0, 1) ? n : 1}, spread);
    add_int(c, "transA", turn_a);
    add_int(c, "transB", turn_b);
}

// ---- Running and comparing ----

// A copy that the kernel may overwrite; or one that lies unaligned and read-only, as a weight in a file does.
static Tensor *given_as(const Tensor *tensor, bool unaligned) {
    if (!unaligned) return tensor_copy(tensor, NULL);
    Tensor *bytes = tensor_new(DT_UINT8, 1, &(int64_t){(int64_t)tensor_bytes(tensor) + 1}, NULL);
    memcpy((char *)bytes->data + 1, tensor->data, tensor_bytes(tensor));
    bytes->buffer->writable = false;
    Tensor *view = tensor_over(bytes->buffer, (char *)bytes->data + 1, tensor->dtype, tensor->rank, tensor->dims, NULL);
    tensor_release(bytes);
    return view;
}

static Tensor *run(const Case *c, SimdLevel level, int threads) {
    Error error;
    simd_set_level(level);
    parallel_set_threads(threads);
    OpCall *call = call_new(op_schema(NAME(""), name_of(c->op), c->opset), c->opset, c->input_count, 1, &error);
    call->attrs = c->attrs;
    call->attr_count = c->attr_count;
    for (size_t port = 0; port < c->input_count; port++)
        call_give(call, port, datum_of_tensor(given_as(c->inputs[port], between(0, 1))));
    Tensor *result = call_run(call, 0) ? tensor_retain(op_out(call, 0)) : NULL;
    if (!result) fprintf(stderr, "# %s\n", error.message);
    call_free(call);
    return result;
}

static bool agrees(const Case *c, const Tensor *got, const Tensor *want, double last_places) {
    if (!got || !want || got->dtype != want->dtype || !tensor_same_shape(got, want)) return false;
    if (c->dtype == DT_INT64) return tensor_identical(got, want);
    double unit = last_places * (c->dtype == DT_FLOAT ? 0x1p-23 : 0x1p-52);
    for (size_t i = 0; i < want->count; i++) {
        double real = tensor_real(want, i), allowed = isfinite(real) ? unit * (fabs(real) + c->floor + 0x1p-126) : 0;
        if (!tap_close(tensor_real(got, i), real, allowed)) return false;
    }
    return true;
}

static bool case_passes(const Case *c, double last_places) {
    Tensor *want = run(c, SIMD_GENERIC, 1);
    bool ok = true;
    for (SimdLevel level = SIMD_PORTABLE; ok && level <= simd_best(); level++) {
        Tensor *alone = run(c, level, 1), *shared = run(c, level, (int)between(2, 7));
        ok = agrees(c, alone, want, last_places) && shared &&
             (c->special ? agrees(c, shared, alone, 0) : tensor_identical(shared, alone));
        if (!ok)
            fprintf(stderr, "# at level %d, on %s\n", level, dims_text(c->inputs[0]->rank, c->inputs[0]->dims).text);
        tensor_release(alone);
        tensor_release(shared);
    }
    tensor_release(want);
    return ok;
}

static const struct {
    void (*make)(Case *);
    double last_places, floor;
    const char *ops[8];
} families[] = {
    {unary, 0, 0, {"Neg", "Abs", "Reciprocal", "Sqrt", "Relu", "LeakyRelu"}},
    {unary, 3, 0, {"Exp", "Erf", "Tanh", "Sigmoid"}},
    {unary, 3, 1, {"HardSigmoid", "HardSwish", "Gelu"}},
    {clip, 0, 0, {"Clip"}},
    {power, 1, 0, {"Pow"}},
    {binary, 0, 0, {"Add", "Sum", "Sub", "Mul", "Div", "Max", "Min"}},
    {softmax, 8, 1e-30, {"Softmax"}},
    {reduction, 1, 1e-3, {"ReduceSum", "ReduceMean", "ReduceMax"}},
    {global_pool, 1, 1e-3, {"GlobalAveragePool", "GlobalMaxPool"}},
    {layer_norm, 100, 1, {"LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"}},
    {channel_norm, 100, 1, {"InstanceNormalization", "GroupNormalization", "BatchNormalization"}},
    {transpose, 0, 0, {"Transpose"}},
    {pool, 0, 0, {"MaxPool"}},
    {pool, 4, 1, {"AveragePool"}},
    {convolution, 40, 1, {"Conv"}},
    {product, 40, 1, {"MatMul", "Gemm"}},
};

int main(void) {
    const char *wanted = getenv("GOVSH_KERNEL_CASES");
    long cases = wanted ? strtol(wanted, NULL, 10) : getenv("GOVSH_SANITIZED") ? 12 : 48;
    for (size_t f = 0; f < COUNT_OF(families); f++)
        for (const char *const *op = families[f].ops; *op; op++) {
            bool ok = true;
            for (long seed = 0; ok && seed < cases; seed++) {
                generator.state = hash_mix(name_size(name_of(*op)) + (uint64_t)(**op << 8) + ((uint64_t)seed << 16));
                Case c = {*op,
                          23,
                          .dtype = DT_FLOAT,
                          .special = seed % 3 == 1,
                          .large = seed % 12 == 0,
                          .floor = families[f].floor};
                families[f].make(&c);
                if (!(ok = case_passes(&c, families[f].last_places))) fprintf(stderr, "# in case %ld\n", seed);
                for (size_t port = 0; port < c.input_count; port++) tensor_release(c.inputs[port]);
            }
            OK(ok, "%s", *op);
        }
    return tap_done();
}
