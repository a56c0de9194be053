/* Normalization by means and variances. */
#include "ops/nn/normalization.h"
#include "ops/element.h"

#include "ops/math/binary.h"
#include "ops/range_rule.h"
#include "ops/tuned/tuned.h"
#include "ops/wide.h"

Moments standardize(const double *x, double *y, int64_t count, double epsilon, bool centred) {
    double sum = 0, squares = 0;
    for (int64_t i = 0; centred && i < count; i++) sum += x[i];
    double mean = centred ? sum / (double)count : 0;
    for (int64_t i = 0; i < count; i++) squares += (x[i] - mean) * (x[i] - mean);
    double inverse = 1 / sqrt(squares / (double)count + epsilon);
    for (int64_t i = 0; i < count; i++) y[i] = (x[i] - mean) * inverse;
    return (Moments){mean, inverse};
}

/* ---- Over the last axes ---- */

/* The ports of its statistics, or 0 for one that it does not have. It is centred if it has a mean. */
typedef struct {
    size_t mean, inverse_deviation;
} LayerOutputs;

static bool shape_statistic(OpCall *call, size_t port, int axis) {
    if (!port) return true;
    if (!op_dtype_from(call, port, "stash_type", DT_FLOAT)) return false;
    Type statistic = *call->in[0].type;
    for (int i = axis; i < statistic.rank; i++) statistic.dims[i] = 1;
    return statistic.rank == RANK_UNKNOWN || op_set_shape(call, port, statistic.rank, statistic.dims);
}

static bool shape_layer(OpCall *call) {
    const LayerOutputs *outputs = call->def->data;
    const Type *x = call->in[0].type;
    int *axis = call->params;
    if (x->rank != RANK_UNKNOWN && !op_axis(call, op_int(call, "axis", -1), x->rank, axis)) return false;
    return op_expect_fits(call, 1, x->rank, x->dims) && op_expect_fits(call, 2, x->rank, x->dims) &&
           shape_statistic(call, outputs->mean, *axis) && shape_statistic(call, outputs->inverse_deviation, *axis) &&
           op_copy_shape(call, 0, 0);
}

static bool run_layer(OpCall *call) {
    const LayerOutputs *outputs = call->def->data;
    const Tensor *x = op_in(call, 0);
    Tensor *y = op_out(call, 0);
    Lanes rows = lanes_along(x, *(int *)call->params, x->rank);
    double epsilon = op_float(call, "epsilon", 0);
    double *means = outputs->mean ? out_reals(call, outputs->mean) : NULL;
    double *inverses = outputs->inverse_deviation ? out_reals(call, outputs->inverse_deviation) : NULL;
    for (int64_t row = 0; (x->count || means || inverses) && row < rows.count; row++) {
        int64_t at = row * rows.length;
        Moments moments =
            standardize(in_reals(call, 0) + at, out_reals(call, 0) + at, rows.length, epsilon, outputs->mean);
        if (means) means[row] = moments.mean;
        if (inverses) inverses[row] = moments.inverse_deviation;
    }
    binary_apply(&binary_multiply, DT_DOUBLE, y, y, op_in(call, 1), y);
    if (op_has(call, 2)) binary_apply(&binary_add, DT_DOUBLE, y, y, op_in(call, 2), y);
    return true;
}

/* ---- Over groups of channels ---- */

static bool shape_instance(OpCall *call) {
    Size channels = op_dim(call, 0, 1);
    return op_expect_rank(call, 0, 2, MAX_RANK) && op_expect_shape(call, 1, SIZES(channels)) &&
           op_expect_shape(call, 2, SIZES(channels)) && op_shape_like_input(call);
}

/* Before opset 21 there is a scale and a bias for each group, not for each channel. */
static bool shape_group(OpCall *call) {
    int64_t groups;
    if (!op_int_from(call, "num_groups", 0, 1, &groups) || !op_expect_rank(call, 0, 2, MAX_RANK)) return false;
    Size channels = op_dim(call, 0, 1), scales = call->opset < 21 ? groups : channels;
    if (size_is_const(channels) && channels % groups)
        return op_fail_input(call, 0, "has %s channels, which do not divide into %s groups", size_text(channels).text,
                             size_text(groups).text);
    return op_expect_shape(call, 1, SIZES(scales)) && op_expect_shape(call, 2, SIZES(scales)) &&
           op_shape_like_input(call);
}

static bool run_groups(OpCall *call) {
    const Tensor *x = op_in(call, 0);
    if (!x->count) return true;
    int64_t count = (int64_t)x->count, sample = count / x->dims[0], scales = op_in(call, 1)->dims[0];
    int64_t group = sample / op_int(call, "num_groups", x->dims[1]), span = sample / scales;
    double *y = out_reals(call, 0), epsilon = op_float(call, "epsilon", 0);
    for (int64_t at = 0; at < count; at += group) standardize(in_reals(call, 0) + at, y + at, group, epsilon, true);
    for (int64_t at = 0; at < count; at += span) {
        double scale = in_reals(call, 1)[at / span % scales], bias = in_reals(call, 2)[at / span % scales];
        for (int64_t i = at; i < at + span; i++) y[i] = y[i] * scale + bias;
    }
    return true;
}

/* ---- Over the batch ---- */

/* Before opset 14, asking for the statistics is what selects training. */
static bool is_training(const OpCall *call) {
    bool has_statistics = false;
    for (size_t port = 1; port < call->output_count; port++) has_statistics |= call->out[port].present;
    return call->opset < 14 ? has_statistics : op_int(call, "training_mode", 0);
}

static bool shape_batch(OpCall *call) {
    const Type *x = call->in[0].type;
    if (!op_expect_rank(call, 0, 1, MAX_RANK)) return false;
    if (!is_training(call) && (call->out[1].present || call->out[2].present))
        return op_fail(call, "has outputs for the running mean and variance, which need training_mode=1");
    Size channels = x->rank == 1 ? 1 : op_dim(call, 0, 1);
    bool by_channel = op_int(call, "spatial", 1) || x->rank == 1;
    for (size_t port = 1; port <= 4; port++) {
        if (by_channel && !op_expect_shape(call, port, SIZES(channels))) return false;
        if (!by_channel && x->rank > 1 && !op_expect_shape(call, port, x->rank - 1, x->dims + 1)) return false;
        if (!op_copy_shape(call, port, 3)) return false;
    }
    return op_shape_like_input(call);
}

/* The mean of x - centre, or of its square, over one channel of [outer, length, inner]. */
static double channel_mean(const double *x, Lanes layout, int64_t channel, double centre, bool squared) {
    double sum = 0;
    for (int64_t sample = 0; sample < layout.outer; sample++) {
        const double *plane = x + (sample * layout.length + channel) * layout.inner;
        for (int64_t i = 0; i < layout.inner; i++) sum += (plane[i] - centre) * (squared ? plane[i] - centre : 1);
    }
    return sum / (double)layout.count;
}

static void record_statistic(OpCall *call, size_t port, int64_t channel, double current) {
    double momentum = op_float(call, "momentum", 0), before = in_reals(call, port + 2)[channel];
    if (op_out(call, port)) out_reals(call, port)[channel] = before * momentum + current * (1 - momentum);
    if (op_out(call, port + 2)) out_reals(call, port + 2)[channel] = current;
}

static bool run_batch(OpCall *call) {
    const Tensor *input = op_in(call, 0);
    Lanes layout = lanes_along(input, 1, op_int(call, "spatial", 1) ? MIN(2, input->rank) : input->rank);
    const double *x = input->data;
    double *y = out_reals(call, 0), epsilon = op_float(call, "epsilon", 0);
    bool training = is_training(call);
    if (!input->count) layout.outer = 0;
    for (int64_t channel = 0; channel < layout.length; channel++) {
        double mean = in_reals(call, 3)[channel], variance = in_reals(call, 4)[channel];
        if (training) {
            mean = channel_mean(x, layout, channel, 0, false);
            variance = channel_mean(x, layout, channel, mean, true);
            record_statistic(call, 1, channel, mean);
            record_statistic(call, 2, channel, variance);
        }
        double scale = in_reals(call, 1)[channel] / sqrt(variance + epsilon), bias = in_reals(call, 2)[channel];
        for (int64_t sample = 0; sample < layout.outer; sample++) {
            int64_t at = (sample * layout.length + channel) * layout.inner;
            for (int64_t i = at; i < at + layout.inner; i++) y[i] = (x[i] - mean) * scale + bias;
        }
    }
    return true;
}

/* ---- Over neighbouring channels ---- */

static bool shape_lrn(OpCall *call) {
    if (op_int(call, "size", 1) % 2 == 0) op_unloadable(call, "its size is even");
    if (op_float(call, "alpha", 1) <= 0) op_unloadable(call, "its alpha is not positive");
    if (op_float(call, "beta", 1) <= 0) op_unloadable(call, "its beta is not positive");
    return op_int_from(call, "size", 0, 1, call->params) && op_expect_rank(call, 0, 2, MAX_RANK) &&
           op_shape_like_input(call);
}

static bool run_lrn(OpCall *call) {
    int64_t size = *(int64_t *)call->params;
    double alpha = op_float(call, "alpha", 0) / (double)size, beta = op_float(call, "beta", 0);
    double bias = op_float(call, "bias", 0);
    Lanes lanes = lanes_along(op_in(call, 0), 1, 2);
    for (int64_t lane = 0; lanes.length && lane < lanes.count && keep_going(call->error); lane++) {
        const double *x = in_reals(call, 0) + lane_start(lanes, lane);
        double *y = out_reals(call, 0) + lane_start(lanes, lane);
        for (int64_t channel = 0; channel < lanes.length; channel++) {
            double sum = 0;
            for (int64_t i = MAX(channel - (size - 1) / 2, 0); i <= MIN(channel + size / 2, lanes.length - 1); i++)
                sum += x[i * lanes.inner] * x[i * lanes.inner];
            y[channel * lanes.inner] = x[channel * lanes.inner] / pow(bias + alpha * sum, beta);
        }
    }
    return keep_going(call->error);
}

/* ---- Ranges ---- */

static void range_layer(RangeCall *rule) {
    const LayerOutputs *outputs = rule->call->def->data;
    Range x = range_in(rule, 0), count = range_of_dims(rule, 0, *(int *)rule->call->params, op_rank(rule->call, 0));
    range_normalize(rule, x, count, 1, 2, true);
    if (outputs->mean) range_out(rule, outputs->mean, range_mean(x, count, range_dtype_in(rule, 0)));
}

static void range_groups(RangeCall *rule) {
    Range count = range_of_dims(rule, 0, 2, op_rank(rule->call, 0));
    if (op_attr(rule->call, "num_groups")) {
        Range channels = range_of_dim(rule, 0, 1);
        count = range_multiply(count, range_whole(0, channels.high / (double)op_int(rule->call, "num_groups", 1)));
    }
    range_normalize(rule, range_in(rule, 0), count, 1, 2, false);
}

static Range range_of_channel(Range x, const Range *parameters, double epsilon, DType dtype) {
    enum { SCALE, BIAS, MEAN, VARIANCE };
    Range deviation =
        range_sqrt(range_loosened(range_add(parameters[VARIANCE], range_point(epsilon)), range_slack(dtype), 0));
    Range gain = range_stored(range_divide(parameters[SCALE], deviation), range_accumulator(dtype));
    /* Runtimes fold the mean into the bias. */
    Range shift = range_add_loosely(parameters[BIAS],
                                    range_multiply(range_multiply(parameters[MEAN], gain), range_point(-1)), dtype);
    Range y = range_add_loosely(range_stored(range_multiply(x, gain), range_accumulator(dtype)), shift, dtype);
    return range_is_finite(gain) ? y : range_of_dtype(dtype);
}

/* A channel with a small variance mostly has a small scale too, so stored parameters are taken a channel at a time. */
static void range_batch(RangeCall *rule) {
    OpCall *call = rule->call;
    if (is_training(call)) return;
    const Tensor *stored[4];
    Range parameters[4], x = range_in(rule, 0), y = range_nothing();
    size_t channels = 1;
    for (size_t i = 0; i < 4; i++) {
        const Weight *weight = range_weight_in(rule, i + 1);
        stored[i] = weight ? op_keep(call, weight_load(weight, NULL)) : NULL;
        parameters[i] = range_in(rule, i + 1);
        if (stored[i]) channels = MAX(channels, stored[i]->count);
    }
    if (range_covers(x, range_of_dtype(range_dtype_in(rule, 0)))) return;
    for (size_t channel = 0; channel < channels; channel++) {
        for (size_t i = 0; i < 4; i++)
            if (stored[i] && stored[i]->count == channels) parameters[i] = range_point(tensor_real(stored[i], channel));
        y = range_union(y, range_of_channel(x, parameters, op_float(call, "epsilon", 0), range_dtype_in(rule, 0)));
    }
    range_out(rule, 0, y);
}

static void range_lrn(RangeCall *rule) {
    double alpha = op_float(rule->call, "alpha", 0), beta = op_float(rule->call, "beta", 0),
           bias = op_float(rule->call, "bias", 0);
    Range x = range_in(rule, 0);
    /* A runtime may keep a running sum of the squares, which cancels badly where they are large. */
    if (!(alpha >= 0 && beta >= 0 && bias > 0) || !range_is_finite(x) ||
        alpha * pow(range_magnitude(x), 2) > 1e3 * bias)
        return;
    range_out(rule, 0,
              range_loosened(range_multiply(x, range_between(0, pow(bias * 0.99, -beta))),
                             range_slack(range_dtype_in(rule, 0)), 0));
}

#define LAYER(...)                                                                                                     \
    CLASS_NORMALIZATION, OP_IN_DOUBLE, shape_layer, run_layer, sizeof(int), &(const LayerOutputs) {                    \
        __VA_ARGS__                                                                                                    \
    }

/* ---- For proofs ---- */

static Term batch_element(const Element *element) {
    Terms *terms = element->terms;
    DType dtype = element_dtype(element, 0);
    Term of[5] = {element->input(element, 0, element->at)};
    for (size_t port = 1; port < COUNT_OF(of); port++) of[port] = element->input(element, port, element->at + 1);
    Term epsilon = term_of_real(terms, DT_FLOAT, op_float(element->call, "epsilon", 0));
    Term deviation = term_square_root(terms, dtype, term_add(terms, dtype, of[4], epsilon));
    Term factor = term_divide(terms, dtype, of[1], deviation);
    Term shift = term_subtract(terms, dtype, of[2], term_multiply(terms, dtype, of[3], factor));
    return term_add(terms, dtype, term_multiply(terms, dtype, of[0], factor), shift);
}

static bool batch_needs(OpCall *call, Needs *needs) {
    if (is_training(call) || !op_int(call, "spatial", 1) || op_rank(call, 0) < 2) return false;
    for (size_t port = 1; port <= 4; port++) need(needs, NEED_EQUAL, op_dim(call, port, 0), op_dim(call, 0, 1));
    return dtype_traits(call->in[0].type->dtype)->bits >= 32;
}

/* The mean over the row of `at` of what `summand` gives. */
static Term row_mean(const Element *element, Position at, Term (*summand)(const Element *, Position)) {
    bool row[MAX_RANK] = {0};
    for (int axis = *(int *)element->call->params; axis < op_rank(element->call, 0); axis++) row[axis] = true;
    Size count = element_open_sums(element, row, &at);
    Term total = element_close_sums(element, row, summand(element, at));
    return term_divide(element->terms, element_dtype(element, 0), total,
                       term_of_real(element->terms, DT_DOUBLE, (double)count));
}

static Term input_at(const Element *element, Position at) {
    return element->input(element, 0, at.on);
}

static Term centred_at(const Element *element, Position at) {
    if (!((const LayerOutputs *)element->call->def->data)->mean) return input_at(element, at);
    return term_subtract(element->terms, element_dtype(element, 0), input_at(element, at),
                         row_mean(element, at, input_at));
}

static Term square_at(const Element *element, Position at) {
    Term centred = centred_at(element, at);
    return term_multiply(element->terms, element_dtype(element, 0), centred, centred);
}

static Term layer_element(const Element *element) {
    Terms *terms = element->terms;
    DType dtype = element_dtype(element, 0);
    if (element->port) return 0;
    Position at = element_position(element);
    Term epsilon = term_of_real(terms, DT_FLOAT, op_float(element->call, "epsilon", 0));
    Term deviation = term_square_root(terms, dtype, term_add(terms, dtype, row_mean(element, at, square_at), epsilon));
    Term y = term_multiply(terms, dtype, term_divide(terms, dtype, centred_at(element, at), deviation),
                           element_operand(element, 1));
    return op_has(element->call, 2) ? term_add(terms, dtype, y, element_operand(element, 2)) : y;
}

/* Runtimes compute it in float unless told otherwise, which would cost a double its digits. */
static bool layer_needs(OpCall *call, Needs *needs) {
    for (int axis = *(int *)call->params; axis < op_rank(call, 0); axis++)
        if (!size_is_const(op_dim(call, 0, axis))) return false;
    for (size_t port = 1; port < call->input_count; port++) {
        if (op_has(call, port) && call->in[port].type->dtype != DT_FLOAT) return false;
        for (int back = 1; op_has(call, port) && back <= op_rank(call, port); back++)
            need(needs, NEED_FITS, op_dim(call, port, -back), op_dim(call, 0, -back));
    }
    return call->in[0].type->dtype == DT_FLOAT && op_int(call, "stash_type", DT_FLOAT) == DT_FLOAT;
}

static const OpDef ops[] = {
    {"LayerNormalization", "Standardizes over the axes from `axis` on, then scales and shifts.",
     "versions 17; in X:T, Scale:T, B?:T; out Y:T, Mean?:U, InvStdDev?:U; attr axis:int=-1, epsilon:float=1e-05, "
     "stash_type:int=1; T = floats, bfloat16; U = bfloat16, float;"
     "is spare_outputs; role Scale:weight, B:bias;",
     LAYER(1, 2), .range = range_layer, .tuned = &tuned_layer_norm,
     .element = ELEMENT_RULE(layer_element, layer_needs)},
    {"RMSNormalization", "Divides by the root mean square over the axes from `axis` on, then scales.",
     "versions 23; in X:T, scale:V; out Y:V; attr axis:int=-1, epsilon:float=1e-05, stash_type:int=1; T = floats, "
     "bfloat16; V = floats, bfloat16;"
     "role scale:weight;",
     LAYER(0, 0), .range = range_layer, .tuned = &tuned_rms_norm, .element = ELEMENT_RULE(layer_element, layer_needs)},
    {"SimplifiedLayerNormalization", "onnxruntime's name for RMSNormalization, which it writes in the default domain.",
     "versions 1; in X:T, scale:V; out Y:V, inv_std_var?:U; attr axis:int=-1, epsilon:float=1e-5, stash_type:int=1;"
     "T = floats, bfloat16; V = floats, bfloat16; U = float, double;"
     "role scale:weight;",
     LAYER(0, 1), .range = range_layer, .tuned = &tuned_rms_norm},
    {"InstanceNormalization", "Standardizes each channel of each sample, then scales and shifts.",
     "versions 6 22; in input:T, scale:T, B:T; out output:T; attr epsilon:float=1e-05; T = floats, bfloat16@22;"
     "role scale:weight, B:bias;",
     CLASS_NORMALIZATION, OP_IN_DOUBLE, shape_instance, run_groups, .range = range_groups, .tuned = &tuned_group_norm},
    {"GroupNormalization", "Standardizes each group of channels of each sample, then scales and shifts.",
     "versions 18 21; in X:T, scale:T, bias:T; out Y:T; attr epsilon:float=1e-05, num_groups:int, "
     "stash_type:int=1@21; T = floats, bfloat16;"
     "role scale:weight, bias:bias;",
     CLASS_NORMALIZATION, OP_IN_DOUBLE, shape_group, run_groups, .range = range_groups, .tuned = &tuned_group_norm},
    {"BatchNormalization", "Standardizes each channel by a given mean and variance, or in training by the batch's.",
     "versions 7 9 14 15; in X:T, scale:T@7-14, scale:T1@15, B:T@7-14, B:T1@15, mean:T@7-13, input_mean:U@14-14, "
     "input_mean:T2@15, var:T@7-13, input_var:U@14-14, input_var:T2@15; out Y:T, mean?:T@7-13, "
     "running_mean?:U@14-14, running_mean?:T2@15, var?:T@7-13, running_var?:U@14-14, running_var?:T2@15, "
     "saved_mean?:T@7-13, saved_var?:T@7-13; attr epsilon:float=1e-05, momentum:float=0.9, spatial:int=1@7-8, "
     "training_mode:int=0@14; T = floats, bfloat16@14; U = floats, bfloat16; T1 = floats, bfloat16; T2 = floats, "
     "bfloat16;"
     "role scale:weight, B:bias;",
     CLASS_NORMALIZATION, OP_IN_DOUBLE, shape_batch, run_batch, .element = ELEMENT_RULE(batch_element, batch_needs),
     .range = range_batch, .tuned = &tuned_batch_norm},
    {"LRN", "Divides by a power of the sum of squares over neighbouring channels.",
     "versions 1 13; in X:T; out Y:T; attr alpha:float=1e-04, beta:float=0.75, bias:float=1, size:int; T = floats, "
     "bfloat16@13;",
     CLASS_NORMALIZATION, OP_IN_DOUBLE, shape_lrn, run_lrn, sizeof(int64_t), .range = range_lrn},
};
OP_FAMILY(normalization, "", ops);
