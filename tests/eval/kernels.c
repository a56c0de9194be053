// The specialised kernels of floats against the generic ones, in 32 bits and in both kinds of 16.
#include "eval/kernel_cases.h"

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
    c->opset = c->dtype != DT_BFLOAT16 && between(0, 1) ? 11 : 13;
    add_int(c, "axis", between(-add_any_input(c, 1)->rank, -1));
}

static void reduction(Case *c) {
    c->opset = c->dtype == DT_BFLOAT16 ? 13 : 12;
    int64_t axes[] = {-1, -2, -3};
    int rank = add_any_input(c, 1)->rank, count = (int)between(1, MIN(rank, 2));
    const int64_t *chosen = axes + (count < rank && between(0, 3) == 0);
    if (c->opset == 13 && strcmp(c->op, "ReduceSum") == 0)
        c->inputs[c->input_count++] = tensor_of_ints(DT_INT64, 1, chosen, (size_t)count, NULL);
    else
        add_ints(c, "axes", chosen, count);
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
    if (c->dtype == DT_BFLOAT16) c->dtype = between(0, 1) ? DT_INT8 : DT_INT64;
    int64_t perm[MAX_RANK] = {0};
    int rank = add_any_input(c, 1)->rank;
    for (int axis = 0; axis < rank; axis++) {
        int64_t other = between(0, axis);
        perm[axis] = perm[other];
        perm[other] = axis;
    }
    add_ints(c, "perm", perm, rank);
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
    if (c->dtype == DT_FLOAT && between(0, 3) == 0) c->dtype = DT_DOUBLE;
    add_input(c, 2 + add_window(c, group * dims[1], dims + 2), dims, 0.3);
    if (between(0, 1)) add_input(c, 1, dims, 1);
    add_int(c, "group", group);
}

static void product(Case *c) {
    int64_t m = between(1, c->large ? 210 : 14), n = between(1, c->large ? 210 : 70),
            k = between(1, 5) * between(1, 110);
    if (c->dtype == DT_FLOAT) c->dtype = (DType[]){DT_FLOAT, DT_FLOAT, DT_DOUBLE, DT_INT64}[between(0, 3)];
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

static void cast(Case *c) {
    static const DType from[] = {DT_FLOAT, DT_DOUBLE, DT_FLOAT16, DT_BFLOAT16, DT_INT4, DT_UINT4,
                                 DT_INT8,  DT_UINT8,  DT_INT16,   DT_UINT16,   DT_INT32};
    add_int(c, "to", c->dtype == DT_FLOAT && between(0, 1) ? DT_DOUBLE : c->dtype);
    c->dtype = from[between(0, COUNT_OF(from) - 1)];
    add_any_input(c, 0);
    if (dtype_is_integer(c->dtype)) fill_levels(c->inputs[0], false);
}

static const Family families[] = {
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
    {cast, 0, 0, {"Cast"}},
    {pool, 0, 0, {"MaxPool"}},
    {pool, 4, 1, {"AveragePool"}},
    {convolution, 40, 1, {"Conv"}},
    {product, 40, 1, {"MatMul", "Gemm"}},
};

int main(void) {
    test_families(families, COUNT_OF(families), DT_FLOAT, 48);
    test_families(families, COUNT_OF(families), DT_FLOAT16, 12);
    test_families(families, COUNT_OF(families), DT_BFLOAT16, 12);
    return tap_done();
}
