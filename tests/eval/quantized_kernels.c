// The specialised kernels of quantized operators against the generic ones. Integers must have the same bits.
#include "eval/kernel_cases.h"

static bool is(const Case *c, const char *op) {
    return strcmp(c->op, op) == 0;
}

static void from_microsoft(Case *c) {
    c->domain = "com.microsoft";
    c->opset = 1;
}

static DType some_byte(void) {
    return between(0, 1) ? DT_INT8 : DT_UINT8;
}

static Tensor *levels(DType dtype, int rank, const int64_t *dims, bool extremes) {
    Tensor *tensor = tensor_new(dtype, rank, dims, NULL);
    fill_levels(tensor, extremes);
    return tensor;
}

// Half of them are powers of two, which make ties.
static Tensor *scales(DType dtype, int rank, const int64_t *dims, double usual) {
    Tensor *tensor = tensor_new(dtype, rank, dims, NULL);
    for (size_t i = 0; i < tensor->count; i++)
        tensor_set_real(tensor, i, between(0, 1) ? ldexp(1, ilogb(usual)) : usual * (0.5 + random_unit(&generator)));
    return tensor;
}

static void add(Case *c, Tensor *tensor) {
    c->inputs[c->input_count++] = tensor;
}

static Tensor *maybe(Tensor *tensor) {
    if (between(0, 3)) return tensor;
    tensor_release(tensor);
    return NULL;
}

// ---- Quantizing and back ----

// The shape of the scales: for the whole tensor, along an axis, or in blocks.
static Type add_granularity(Case *c, const Tensor *x) {
    int kind = (int)between(0, 3), axis = (int)between(0, x->rank - 1);
    if (kind == 0) return type_tensor(c->dtype, 0, NULL);
    add_int(c, "axis", axis);
    if (kind == 1) return type_tensor(c->dtype, 1, &x->dims[axis]);
    Type shape = type_of_tensor(x);
    int64_t block = between(0, 1) ? 32 : between(1, 9);
    shape.dims[axis] = (x->dims[axis] + block - 1) / block;
    add_int(c, "block_size", block);
    return shape;
}

static DType some_integer(void) {
    return (DType[]){DT_INT8, DT_UINT8, DT_INT4, DT_UINT4, DT_INT2, DT_UINT2, DT_INT16, DT_UINT16}[between(0, 7)];
}

static void quantize(Case *c) {
    c->opset = 25;
    add_any_input(c, 1);
    Tensor *x = c->inputs[0];
    for (size_t i = 0; i < x->count; i += 3) tensor_set_real(x, i, (double)between(-400, 400) / 64);
    Type shape = add_granularity(c, x);
    DType dtype = some_integer();
    add(c, scales(between(0, 3) ? c->dtype : DT_FLOAT, shape.rank, shape.dims, 4 / dtype_traits(dtype)->highest));
    add(c, maybe(levels(dtype, shape.rank, shape.dims, false)));
    add_int(c, "output_dtype", dtype);
    if (!between(0, 3)) add_int(c, "precision", DT_FLOAT);
}

static void dequantize(Case *c) {
    c->opset = 25;
    Tensor *like = (Tensor *)add_any_input(c, 1);
    const Tensor *x = c->inputs[0] = levels(some_integer(), like->rank, like->dims, false);
    tensor_release(like);
    Type shape = add_granularity(c, x);
    add(c, scales(c->dtype, shape.rank, shape.dims, 0.1));
    add(c, maybe(levels(x->dtype, shape.rank, shape.dims, false)));
    if (!between(0, 3)) add_int(c, "output_dtype", between(0, 1) ? DT_FLOAT : DT_FLOAT16);
}

static void quantize_dynamically(Case *c) {
    add_any_input(c, 0);
    Tensor *x = c->inputs[0];
    int64_t kind = between(0, 7);
    double factor = kind == 0   ? 0
                    : kind == 1 ? 1e-45
                    : kind == 2 ? 5e37
                                : 1,
           shift = kind == 3   ? 7
                   : kind == 4 ? -7
                               : 0;
    for (size_t i = 0; i < x->count; i++) tensor_set_real(x, i, tensor_real(x, i) * factor + shift);
    c->output_count = 3;
}

// ---- Products ----

typedef struct {
    Tensor *data, *scale, *zero_point;
} Operand;

// With one scale and zero point, or one for each position along `axis`: as a vector, or for each of the batches too.
static Operand operand(const Case *c, int rank, const int64_t *dims, int axis, int depth_axis) {
    Tensor *data = levels(some_byte(), rank, dims, c->special);
    Type shape = type_of_tensor(data);
    int64_t kind = axis < 0 ? 0 : between(0, depth_axis < 0 ? 1 : 2);
    if (kind == 2)
        shape.dims[depth_axis] = 1;
    else
        shape = type_tensor(data->dtype, (int)kind, &dims[MAX(axis, 0)]);
    return (Operand){data, scales(c->dtype, shape.rank, shape.dims, 0.02),
                     levels(data->dtype, shape.rank, shape.dims, c->special)};
}

static void add_operand(Case *c, Operand x) {
    add(c, x.data);
    add(c, x.scale);
    add(c, x.zero_point);
}

static void add_unscaled(Case *c, Operand a, Operand b) {
    add(c, a.data);
    add(c, b.data);
    add(c, maybe(a.zero_point));
    add(c, maybe(b.zero_point));
    tensor_release(a.scale);
    tensor_release(b.scale);
}

static void add_output_scale(Case *c, int64_t terms) {
    add(c, scales(c->dtype, 0, NULL, 0.04 * sqrt((double)terms)));
    add(c, levels(some_byte(), 0, NULL, false));
}

static Tensor *sum_bias(int rank, const int64_t *dims) {
    Tensor *bias = tensor_new(DT_INT32, rank, dims, NULL);
    for (size_t i = 0; i < bias->count; i++) tensor_set_int(bias, i, between(0, 9) ? between(-9999, 9999) : INT32_MAX);
    return maybe(bias);
}

typedef struct {
    int64_t m, n, k;
} Sizes;

static Sizes some_sizes(const Case *c) {
    if (c->large) return (Sizes){between(1, 2) * between(1, 100), between(130, 300), between(60, 130)};
    if (between(0, 2)) return (Sizes){between(1, 14), between(1, 80), between(1, 150)};
    return (Sizes){between(1, 7), between(1, 35), between(500, 2200)};
}

static void product(Case *c) {
    Sizes size = some_sizes(c);
    int a_rank = (int)between(2, 3), b_rank = (int)between(2, 3);
    Operand a = operand(c, a_rank, (int64_t[]){between(1, 2), size.m, size.k} + 3 - a_rank, a_rank - 2, a_rank - 1);
    Operand b = operand(c, b_rank, (int64_t[]){between(1, 2), size.k, size.n} + 3 - b_rank, b_rank - 1, b_rank - 2);
    if (is(c, "MatMulInteger")) {
        add_unscaled(c, a, b);
    } else if (is(c, "QLinearMatMul")) {
        add_operand(c, a);
        add_operand(c, b);
        add_output_scale(c, size.k);
    } else {
        from_microsoft(c);
        Tensor *inputs[] = {a.data, b.data, a.scale, b.scale, maybe(a.zero_point), maybe(b.zero_point)};
        for (size_t port = 0; port < COUNT_OF(inputs); port++) add(c, inputs[port]);
        if (between(0, 1)) add_input(c, 1, &size.n, 1);
    }
}

// Vectors; and sums so long that they wrap.
static void long_product(Case *c) {
    int64_t k = c->large ? 70000 : between(1, 300);
    int a_rank = (int)between(1, 2), b_rank = (int)between(1, 2);
    c->special = c->large;
    add_unscaled(c, operand(c, a_rank, (int64_t[]){2, k} + 2 - a_rank, -1, -1),
                 operand(c, b_rank, (int64_t[]){k, 3}, -1, -1));
}

static void gemm(Case *c) {
    from_microsoft(c);
    Sizes size = some_sizes(c);
    int turn_a = (int)between(0, 1), turn_b = (int)between(0, 1);
    add_operand(c, operand(c, 2, (int64_t[]){turn_a ? size.k : size.m, turn_a ? size.m : size.k}, -1, -1));
    add_operand(c, operand(c, 2, (int64_t[]){turn_b ? size.n : size.k, turn_b ? size.k : size.n}, !turn_b, -1));
    add(c, sum_bias(2, (int64_t[]){between(0, 1) ? size.m : 1, between(0, 1) ? size.n : 1}));
    if (between(0, 2)) add_output_scale(c, size.k);
    add_int(c, "transA", turn_a);
    add_int(c, "transB", turn_b);
    c->attrs[c->attr_count++] = attr_new(NAME("alpha"), ATTR_FLOAT, &(float){between(0, 1) ? 1 : 0.3F}, 1);
}

static void dynamic_product(Case *c) {
    from_microsoft(c);
    Sizes size = some_sizes(c);
    add_input(c, 3, (int64_t[]){2, size.m, size.k}, 1);
    add_operand(c, operand(c, 2, (int64_t[]){size.k, size.n}, 1, -1));
    if (between(0, 1)) add_input(c, 1, &size.n, 1);
}

static void convolution(Case *c) {
    bool depthwise = between(0, 2) == 0;
    int64_t group = depthwise ? (c->large ? 100 : 3) : between(1, 2), most = c->large ? 70 : 9;
    int64_t dims[5] = {group * (depthwise ? 1 : between(1, most)), depthwise ? 1 : between(1, most)};
    int rank = 2 + add_window(c, group * dims[1], dims + 2);
    Tensor *like = c->inputs[--c->input_count];
    Operand x = operand(c, rank, like->dims, -1, -1), weight = operand(c, rank, dims, 0, -1);
    tensor_release(like);
    add_int(c, "group", group);
    if (is(c, "ConvInteger")) {
        add_unscaled(c, x, weight);
        return;
    }
    add_operand(c, x);
    add_operand(c, weight);
    add_output_scale(c, dims_product(dims, 1, rank));
    add(c, sum_bias(1, dims));
}

static void n_bits(Case *c) {
    from_microsoft(c);
    Sizes size = some_sizes(c);
    int64_t bits = 2 << between(0, 2), block = 16 << between(0, 5), blocks = (size.k + block - 1) / block;
    add_input(c, 2, (int64_t[]){size.m, size.k}, 1);
    add(c, levels(DT_UINT8, 3, (int64_t[]){size.n, blocks, block * bits / 8}, false));
    add(c, scales(c->dtype, 2, (int64_t[]){size.n, blocks}, 0.2 / (1 << bits)));
    if (between(0, 2))
        add(c, maybe(levels(DT_UINT8, 2, (int64_t[]){size.n, (blocks * bits + 7) / 8}, false)));
    else
        add(c, scales(c->dtype, 2, (int64_t[]){size.n, blocks}, 1 << (bits - 1)));
    add(c, NULL);
    if (between(0, 1)) add_input(c, 1, &size.n, 1);
    add_int(c, "K", size.k);
    add_int(c, "N", size.n);
    add_int(c, "bits", bits);
    add_int(c, "block_size", block);
}

// ---- Elementwise ----

static void add_quantized(Case *c, DType dtype, const Type *shape) {
    if (shape) add(c, levels(dtype, shape->rank, shape->dims, false));
    add(c, scales(DT_FLOAT, 0, NULL, shape ? 0.05 : 0.1));
    if (c->special && !between(0, 3)) tensor_set_real(c->inputs[c->input_count - 1], 0, between(0, 1) ? 0 : INFINITY);
    add(c, maybe(levels(dtype, 0, NULL, false)));
}

static void elementwise(Case *c) {
    from_microsoft(c);
    Type whole = type_of_tensor(add_any_input(c, 0)), part = whole;
    tensor_release(c->inputs[--c->input_count]);
    for (int axis = 0; axis < part.rank; axis++) part.dims[axis] = between(0, 2) ? part.dims[axis] : 1;
    DType dtype = some_byte();
    bool binary = is(c, "QLinearAdd") || is(c, "QLinearMul"), part_first = binary && between(0, 1);
    add_quantized(c, dtype, part_first ? &part : &whole);
    if (binary) add_quantized(c, dtype, part_first ? &whole : &part);
    add_quantized(c, dtype, NULL);
}

static void softmax(Case *c) {
    elementwise(c);
    if (c->inputs[0]->rank == 0) c->inputs[0]->dims[c->inputs[0]->rank++] = 1;
    if (!c->inputs[4]) c->inputs[4] = levels(c->inputs[0]->dtype, 0, NULL, false);
    tensor_set_real(c->inputs[3], 0, 1.0 / 256);
    add_int(c, "opset", 13);
}

static const Family of_any_float[] = {
    {quantize, 0, 0, {"QuantizeLinear"}},
    {dequantize, 0, 0, {"DequantizeLinear"}},
    {product, 0, 0, {"QLinearMatMul"}},
    {n_bits, 40, 1, {"MatMulNBits"}},
};

static const Family of_float[] = {
    {quantize_dynamically, 0, 0, {"DynamicQuantizeLinear"}},
    {product, 0, 0, {"MatMulInteger", "MatMulIntegerToFloat"}},
    {long_product, 0, 0, {"MatMulInteger"}},
    {elementwise, 0, 0, {"QLinearAdd", "QLinearMul", "QLinearSigmoid", "QLinearLeakyRelu"}},
    {softmax, 0, 0, {"QLinearSoftmax"}},
    {gemm, 0, 0, {"QGemm"}},
    {dynamic_product, 2, 1, {"DynamicQuantizeMatMul"}},
    {convolution, 0, 0, {"ConvInteger", "QLinearConv"}},
};

static const Family of_float16[] = {{product, 1, 0, {"MatMulIntegerToFloat"}}};

int main(void) {
    test_families(of_float, COUNT_OF(of_float), DT_FLOAT, 48);
    test_families(of_float16, COUNT_OF(of_float16), DT_FLOAT16, 24);
    test_families(of_any_float, COUNT_OF(of_any_float), DT_FLOAT, 60);
    test_families(of_any_float, COUNT_OF(of_any_float), DT_FLOAT16, 24);
    test_families(of_any_float, COUNT_OF(of_any_float), DT_BFLOAT16, 24);
    return tap_done();
}
