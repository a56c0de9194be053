/* Fourier transforms, window functions and mel filters. */
#include <inttypes.h>

#include "ops/math/fourier.h"
#include "ops/range_rule.h"
#include "ops/wide.h"

/* ---- DFT and STFT. The last axis holds a real part, and perhaps an imaginary one. ---- */

typedef struct {
    int axis;
    Size length, step;
    bool inverse, onesided;
} Transform;

static bool check_parts(OpCall *call) {
    Size parts = op_dim(call, 0, -1);
    return !size_is_const(parts) || parts == 1 || parts == 2 ||
           op_fail_input(call, 0, "has size %" PRId64 " on its last axis, but must have 1 (real) or 2 (complex)",
                         parts);
}

static Size bins_of(const Transform *transform) {
    bool half = transform->onesided && !transform->inverse;
    return half ? size_add(size_floor_div(transform->length, 2), 1) : transform->length;
}

static bool shape_dft(OpCall *call) {
    Transform *transform = call->params;
    *transform = (Transform){.inverse = op_int(call, "inverse", 0), .onesided = op_int(call, "onesided", 0)};
    if (!op_expect_rank(call, 0, 2, MAX_RANK) || !check_parts(call) || !op_expect_count(call, 2, 1)) return false;
    Type y = *call->in[0].type;
    OpInts axis = op_ints(call, 2, "axis");
    if (y.rank == RANK_UNKNOWN || !axis.all_const) return op_set_shape(call, 0, y.rank, NULL);
    if (!op_axis(call, axis.present ? axis.items[0] : -2, y.rank, &transform->axis)) return false;
    if (transform->axis == y.rank - 1) return op_fail(call, "the axis is the last, which holds the parts of a number");
    bool to_real = transform->inverse && transform->onesided;
    Size given = y.dims[transform->axis];
    if (!op_size_from(call, 1, to_real ? size_mul(2, size_sub(given, 1)) : given, 1, &transform->length)) return false;
    if (size_surely_at_most(transform->length, 0)) return op_fail_input(call, 0, "is too short to transform");
    y.dims[transform->axis] = bins_of(transform);
    y.dims[y.rank - 1] = to_real ? 1 : 2;
    return op_set_shape(call, 0, y.rank, y.dims);
}

static double complex load_number(const Tensor *x, bool is_complex, int64_t at) {
    const double *parts = x->data;
    return is_complex ? CMPLX(parts[at], parts[at + 1]) : CMPLX(parts[at], 0);
}

static void store_number(Tensor *y, int64_t at, double complex number) {
    double *parts = y->data;
    parts[at] = creal(number);
    if (y->dims[y->rank - 1] == 2) parts[at + 1] = cimag(number);
}

/* The inverse is the conjugate of the transform of the conjugate. Half a spectrum is mirrored to a whole one. */
static void load_lane(const Transform *transform, const Tensor *x, Lanes from, int64_t start, double complex *numbers) {
    for (int64_t i = 0; i < transform->length; i++) {
        bool mirrored = transform->inverse && transform->onesided && i > transform->length / 2;
        int64_t source = mirrored ? transform->length - i : i;
        numbers[i] = source < from.length ? load_number(x, x->dims[x->rank - 1] == 2, start + source * from.inner) : 0;
        if (transform->inverse && !mirrored) numbers[i] = conj(numbers[i]);
    }
}

static bool run_dft(OpCall *call) {
    const Transform *transform = call->params;
    const Tensor *x = op_in(call, 0);
    Tensor *y = op_out(call, 0);
    Lanes from = lanes_along(x, transform->axis, transform->axis + 1),
          to = lanes_along(y, transform->axis, transform->axis + 1);
    int64_t x_parts = x->dims[x->rank - 1], y_parts = y->dims[y->rank - 1];
    Fourier fourier;
    if (!fourier_plan(call, transform->length, &fourier)) return false;
    for (int64_t lane = 0; lane < to.count / y_parts && keep_going(call->error); lane++) {
        load_lane(transform, x, from, lane_start(from, lane * x_parts), fourier.numbers);
        fourier_run(&fourier);
        for (int64_t i = 0, start = lane_start(to, lane * y_parts); i < to.length; i++)
            store_number(y, start + i * to.inner,
                         transform->inverse ? conj(fourier.numbers[i]) / (double)transform->length
                                            : fourier.numbers[i]);
    }
    return keep_going(call->error);
}

static bool shape_stft(OpCall *call) {
    Transform *transform = call->params;
    transform->onesided = op_int(call, "onesided", 1);
    Size samples = op_dim(call, 0, 1);
    bool is_bare = op_rank(call, 0) == 2;
    if (is_bare) op_tolerate(call, "its signal lacks the last axis, for the parts of a number");
    if (!(is_bare || (op_expect_rank(call, 0, 3, 3) && check_parts(call))) ||
        !op_size_from(call, 1, 0, 1, &transform->step) ||
        !op_size_from(call, 3, op_has(call, 2) ? op_dim(call, 2, 0) : samples, 1, &transform->length) ||
        !op_expect_shape(call, 2, SIZES(transform->length)))
        return false;
    if (transform->length == 0 || size_surely_at_most(size_add(samples, 1), transform->length))
        return op_fail_input(call, 0, "has %s samples, which hold no frame of %s", size_text(samples).text,
                             size_text(transform->length).text);
    Size frames = size_add(size_floor_div(size_sub(samples, transform->length), transform->step), 1);
    return op_set_shape(call, 0, SIZES(op_dim(call, 0, 0), frames, bins_of(transform), 2));
}

static bool run_stft(OpCall *call) {
    const Transform *transform = call->params;
    const Tensor *x = op_in(call, 0);
    Tensor *y = op_out(call, 0);
    int64_t parts = x->rank == 3 ? x->dims[2] : 1;
    Fourier fourier;
    if (!fourier_plan(call, transform->length, &fourier)) return false;
    for (int64_t frame = 0; frame < y->dims[0] * y->dims[1] && keep_going(call->error); frame++) {
        int64_t start = frame / y->dims[1] * x->dims[1] + frame % y->dims[1] * transform->step;
        for (int64_t i = 0; i < transform->length; i++)
            fourier.numbers[i] =
                load_number(x, parts == 2, (start + i) * parts) * (op_has(call, 2) ? in_reals(call, 2)[i] : 1);
        fourier_run(&fourier);
        for (int64_t i = 0; i < y->dims[2]; i++) store_number(y, (frame * y->dims[2] + i) * 2, fourier.numbers[i]);
    }
    return keep_going(call->error);
}

/* ---- Windows. The definition's data holds the weights of 1, -cos(t) and cos(2 t). ---- */

static bool shape_window(OpCall *call) {
    Size size;
    return op_size_from(call, 0, 0, 0, &size) && op_dtype_from(call, 0, "output_datatype", DT_FLOAT) &&
           op_set_shape(call, 0, SIZES(size));
}

static bool run_window(OpCall *call) {
    const double *weights = call->def->data;
    double alpha = op_float(call, "alpha", weights[0]), beta = op_float(call, "beta", weights[1]);
    Tensor *y = op_out(call, 0);
    double period = (double)y->count - !op_int(call, "periodic", 1);
    for (size_t i = 0; i < y->count; i++) {
        double angle = 2 * M_PI * (double)i / period;
        tensor_set_real(y, i, alpha - beta * cos(angle) + weights[2] * cos(2 * angle));
    }
    return true;
}

/* ---- Mel filters ---- */

enum { FILTERS, DFT_LENGTH, SAMPLE_RATE, LOWEST, HIGHEST };

static bool shape_mel(OpCall *call) {
    Size filters, length, rate;
    return op_size_from(call, FILTERS, 0, 0, &filters) && op_size_from(call, DFT_LENGTH, 0, 1, &length) &&
           op_size_from(call, SAMPLE_RATE, 0, 1, &rate) && op_expect_count(call, LOWEST, 1) &&
           op_expect_count(call, HIGHEST, 1) && op_dtype_from(call, 0, "output_datatype", DT_FLOAT) &&
           op_set_shape(call, 0, SIZES(size_add(size_floor_div(length, 2), 1), filters));
}

static double bin_of(const OpCall *call, double hertz) {
    return floor((in_scalar(call, DFT_LENGTH, 0) + 1) * hertz / in_scalar(call, SAMPLE_RATE, 1));
}

/* The corners of the triangles are evenly spaced in mels. */
static double corner_bin(const OpCall *call, int64_t corner) {
    double low = 2595 * log10(1 + in_scalar(call, LOWEST, 0) / 700),
           high = 2595 * log10(1 + in_scalar(call, HIGHEST, 0) / 700);
    double mel = low + (high - low) / (in_scalar(call, FILTERS, 0) + 2) * (double)corner;
    return bin_of(call, 700 * (pow(10, mel / 2595) - 1));
}

static bool run_mel(OpCall *call) {
    Tensor *y = op_out(call, 0);
    for (size_t port = LOWEST; port <= HIGHEST; port++) {
        double hertz = in_scalar(call, port, 0);
        if (!(hertz >= 0 && bin_of(call, hertz) < (double)y->dims[0]))
            return op_fail_input(call, port, "is %g, but must lie from 0 to half the sample rate", hertz);
    }
    for (int64_t filter = 0; filter < y->dims[1]; filter++) {
        double left = corner_bin(call, filter), peak = corner_bin(call, filter + 1),
               right = corner_bin(call, filter + 2);
        for (int64_t row = 0; row < y->dims[0]; row++) {
            double bin = (double)row,
                   slope = bin < peak ? (bin - left) / (peak - left) : (right - bin) / (right - peak);
            tensor_set_real(y, (size_t)(row * y->dims[1] + filter),
                            bin == peak                 ? 1
                            : bin > left && bin < right ? slope
                                                        : 0);
        }
    }
    return true;
}

/* ---- Ranges ---- */

static void range_window(RangeCall *rule) {
    double middle = op_float(rule->call, "alpha", 0.5), swing = fabs(op_float(rule->call, "beta", 0.5));
    if (!isfinite(middle + swing)) return;
    Range y = range_loosened(range_between(middle - swing, middle + swing), range_slack(range_dtype_out(rule, 0)),
                             fabs(middle) + swing);
    /* A symmetric window of one sample divides by zero. */
    y.nan = !op_int(rule->call, "periodic", 1) && range_holds(range_in(rule, 0), 1);
    range_out(rule, 0, y);
}

#define WINDOW(versions, attributes, ...)                                                                              \
    "versions " versions "; in size:T1; out output:T2; attr output_datatype:int=1, periodic:int=1" attributes          \
    "; T1 = int32, int64; T2 = floats, integers, bfloat16; role size:count;",                                          \
        CLASS_SIGNAL, OP_IN_DOUBLE, shape_window, run_window, 0, (const double[3]) {                                   \
        __VA_ARGS__                                                                                                    \
    }

static const OpDef ops[] = {
    {"DFT", "The discrete Fourier transform along an axis, or its inverse.",
     "versions 17 20; in input:T1, dft_length?:T2, axis?:int64@20; out output:T1; attr axis:int=1@17-19, "
     "inverse:int=0, onesided:int=0; T1 = floats, bfloat16; T2 = int32, int64;"
     "role dft_length:count, axis:axes;",
     CLASS_SIGNAL, OP_IN_DOUBLE, shape_dft, run_dft, sizeof(Transform)},
    {"STFT", "The discrete Fourier transform of each frame of a signal, under a window.",
     "versions 17; in signal:T1, frame_step:T2, window?:T1, frame_length?:T2; out output:T1; attr onesided:int=1; T1 "
     "= floats, bfloat16; T2 = int32, int64;"
     "role frame_step:count, frame_length:count;",
     CLASS_SIGNAL, OP_IN_DOUBLE, shape_stft, run_stft, sizeof(Transform)},
    {"HannWindow", "A raised cosine that falls to zero at its ends.", WINDOW("17", "", 0.5, 0.5),
     .range = range_window},
    {"HammingWindow", "A raised cosine that stays a little above zero.",
     WINDOW("17 29", ", alpha:float=0.54@29, beta:float=0.46@29", 25.0 / 46, 21.0 / 46), .range = range_window},
    {"BlackmanWindow", "A window made of three cosines.", WINDOW("17", "", 0.42, 0.5, 0.08), .range = range_window},
    {"MelWeightMatrix", "The triangular filters that turn a spectrum into bands of the mel scale.",
     "versions 17; in num_mel_bins:T1, dft_length:T1, sample_rate:T1, lower_edge_hertz:T2, upper_edge_hertz:T2; out "
     "output:T3; attr output_datatype:int=1; T1 = int32, int64; T2 = floats, bfloat16; T3 = floats, integers, "
     "bfloat16;"
     "role num_mel_bins:count, dft_length:count, sample_rate:count, lower_edge_hertz:geometry, "
     "upper_edge_hertz:geometry;",
     CLASS_SIGNAL, OP_IN_DOUBLE, shape_mel, run_mel},
};
OP_FAMILY(signal, "", ops);
