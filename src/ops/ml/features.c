/* Preparing numeric features, which lie along the last axis. */
#include <float.h>
#include <inttypes.h>

#include "ops/ml/lists.h"
#include "ops/range_rule.h"

/* A list with one item for all features, or one for each. */
static const Tensor *per_feature(OpCall *call, const char *names) {
    const Tensor *list = list_needed(call, names);
    Size features = op_rank(call, 0) == 0 ? 1 : op_dim(call, 0, -1);
    return !list || list->count == 1 || !size_is_const(features) ? list : list_sized(call, names, features, false);
}

static bool shape_scaler(OpCall *call) {
    const Tensor **lists = call->params;
    lists[0] = per_feature(call, "offset");
    lists[1] = lists[0] ? per_feature(call, "scale") : NULL;
    return lists[1] && op_copy_shape(call, 0, 0);
}

/* The difference is rounded as in float, since a tree that follows may have a threshold on the very result. */
static bool run_scaler(OpCall *call) {
    const Tensor *const *lists = call->params, *x = op_in(call, 0);
    bool in_float = op_dtype(call, 0) != DT_DOUBLE && !x->stands_for;
    for (size_t i = 0; i < x->count; i++) {
        double centred = tensor_real(x, i) - tensor_real(lists[0], i % lists[0]->count);
        tensor_set_real(op_out(call, 0), i,
                        (in_float ? (float)centred : centred) * tensor_real(lists[1], i % lists[1]->count));
    }
    return true;
}

static bool shape_imputer(OpCall *call) {
    const Tensor **values = call->params;
    DType dtype = op_dtype(call, 0);
    if (dtype) *values = per_feature(call, dtype_is_float(dtype) ? "imputed_value_floats" : "imputed_value_int64s");
    return (!dtype || *values) && op_shape_like_input(call);
}

static bool run_imputer(OpCall *call) {
    const Tensor *values = *(const Tensor **)call->params, *x = op_in(call, 0);
    const Tensor *replaced =
        list_needed(call, dtype_is_float(x->dtype) ? "replaced_value_float" : "replaced_value_int64");
    for (size_t i = 0; replaced && i < x->count; i++) {
        bool missing = element_key(x, i) == element_key(replaced, 0);
        element_copy(op_out(call, 0), i, missing ? values : x, missing ? i % values->count : i);
    }
    return replaced;
}

static bool run_binarizer(OpCall *call) {
    double threshold = op_float(call, "threshold", 0);
    for (size_t i = 0; i < op_in(call, 0)->count; i++)
        tensor_set_int(op_out(call, 0), i, tensor_real(op_in(call, 0), i) > threshold);
    return true;
}

typedef enum { NORM_MAX, NORM_L1, NORM_L2 } Norm;

static bool shape_normalizer(OpCall *call) {
    return op_choice(call, "norm", call->params) && op_expect_rank(call, 0, 1, 2) && op_copy_shape(call, 0, 0);
}

static double rounded(double real, bool in_float) {
    return in_float ? (float)real : real;
}

/* For L2 it is the square of the norm. */
static double row_norm(int kind, const double *x, size_t count, bool in_float) {
    double norm = kind == NORM_MAX ? -FLT_MAX : 0;
    for (size_t i = 0; i < count; i++)
        norm =
            kind == NORM_MAX ? fmax(norm, x[i]) : norm + rounded(kind == NORM_L1 ? fabs(x[i]) : x[i] * x[i], in_float);
    return rounded(norm, in_float);
}

/* onnxruntime works in float whatever the input, and takes L2 as the root of each square's share. So a square that
 * overflows gives NaN, and a row whose squares all vanish stays as it is. */
static bool run_normalizer(OpCall *call) {
    int kind = *(int *)call->params;
    const Tensor *x = op_in(call, 0);
    bool in_float = !x->stands_for;
    size_t features = (size_t)op_dim(call, 0, -1);
    for (size_t start = 0; start < x->count; start += features) {
        double *row = out_reals(call, 0) + start;
        for (size_t i = 0; i < features; i++) row[i] = rounded(tensor_real(x, start + i), in_float);
        double norm = row_norm(kind, row, features, in_float);
        for (size_t i = 0; norm != 0 && i < features; i++)
            row[i] =
                kind == NORM_L2 ? copysign(sqrt(rounded(row[i] * row[i], in_float) / norm), row[i]) : row[i] / norm;
    }
    return true;
}

/* A vector counts as one row. */
static bool shape_extractor(OpCall *call) {
    Type y = *call->in[0].type;
    if (y.rank == RANK_UNKNOWN) return true;
    if (!op_expect_rank(call, 0, 1, MAX_RANK)) return false;
    if (y.rank == 1) y = type_tensor(y.dtype, SIZES(1, 1));
    y.dims[y.rank - 1] = op_count(call, 1);
    return op_set_shape(call, 0, y.rank, y.dims);
}

static bool run_extractor(OpCall *call) {
    size_t picked = op_in(call, 1)->count;
    int64_t features = op_dim(call, 0, -1);
    for (size_t i = 0; i < op_out(call, 0)->count; i++) {
        int64_t feature = in_ints(call, 1)[i % picked];
        if (!op_check_index(call, 1, feature, features, "features")) return false;
        element_copy(op_out(call, 0), i, op_in(call, 0), i / picked * (size_t)features + (size_t)feature);
    }
    return true;
}

static Size rows_of(const OpCall *call, size_t port) {
    return op_rank(call, port) == 1 ? 1 : op_dim(call, port, 0);
}

static bool shape_vectorizer(OpCall *call) {
    const Tensor *widths = list_sized(call, "inputdimensions", (int64_t)call->input_count, false);
    Size total = 0;
    for (size_t port = 0; widths && port < call->input_count; port++) {
        int64_t width = tensor_int(widths, port);
        if (width < 0) return op_fail(call, "attribute inputdimensions holds %" PRId64 ", which is no size", width);
        if (!op_expect_rank(call, port, 1, MAX_RANK)) return false;
        if (size_surely_differ(rows_of(call, port), rows_of(call, 0)))
            return op_fail_input(call, port, "has %s rows, but input 0 has %s", size_text(rows_of(call, port)).text,
                                 size_text(rows_of(call, 0)).text);
        total = size_add(total, width);
    }
    return widths && op_set_shape(call, 0, SIZES(rows_of(call, 0), total));
}

/* Each input is cut or padded to its stated width. */
static bool run_vectorizer(OpCall *call) {
    const int64_t *widths = op_attr(call, "inputdimensions")->ints;
    size_t rows = (size_t)rows_of(call, 0);
    double *y = out_reals(call, 0);
    for (size_t row = 0; row < rows; row++) {
        for (size_t port = 0; port < call->input_count; port++) {
            size_t given = op_in(call, port)->count / rows;
            for (size_t i = 0; i < (size_t)widths[port]; i++)
                *y++ = i < given ? tensor_real(op_in(call, port), row * given + i) : 0;
        }
    }
    return true;
}

#define NUMBERS "T = double, float, int32, int64;"

static const OpDef ops[] = {
    {"Scaler", "(x - offset) * scale for each feature.",
     "versions 1; in X:T; out Y:float; attr offset?:floats, scale?:floats;" NUMBERS, CLASS_NORMALIZATION, OP_IN_DOUBLE,
     shape_scaler, run_scaler, 2 * sizeof(Tensor *)},
    {"Imputer", "Replaces the value that marks a missing feature.",
     "versions 1; in X:T; out Y:T; attr imputed_value_floats?:floats, imputed_value_int64s?:ints, "
     "replaced_value_float:float=0, replaced_value_int64:int=0;" NUMBERS "is exact, steps;",
     CLASS_ENCODING, OP_ANY_FLOAT, shape_imputer, run_imputer, sizeof(Tensor *)},
    {"Binarizer", "1 above the threshold, otherwise 0.",
     "versions 1; in X:T; out Y:T; attr threshold:float=0;" NUMBERS "is elementwise, exact, compares;",
     CLASS_ELEMENTWISE, OP_ANY_FLOAT, op_shape_like_input, run_binarizer, .range = range_of_flags},
    {"Normalizer", "Each row over its largest element, or over its L1 or L2 norm.",
     "versions 1; in X:T; out Y:float; attr norm:string(MAX L1 L2)=\"MAX\";" NUMBERS "is divides_by_norm;",
     CLASS_NORMALIZATION, OP_IN_DOUBLE, shape_normalizer, run_normalizer, sizeof(int)},
    {"ArrayFeatureExtractor", "Picks features by their positions on the last axis.",
     "versions 1; in X:T, Y:int64; out Z:T; T = double, float, int32, int64, string;"
     "is moves_elements; role Y:index(X,-1);",
     CLASS_LAYOUT, OP_ANY_FLOAT, shape_extractor, run_extractor},
    {"FeatureVectorizer", "The features of all its inputs side by side, as floats.",
     "versions 1; in X+:T; out Y:float; attr inputdimensions?:ints;" NUMBERS, CLASS_ENCODING, OP_IN_DOUBLE,
     shape_vectorizer, run_vectorizer},
};
OP_FAMILY(ml_features, "ai.onnx.ml", ops);
