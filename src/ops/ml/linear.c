/* Linear models and support vector machines: each row of features is held against a list of vectors. */
#include <inttypes.h>

#include "ops/ml/scores.h"

typedef enum { KERNEL_LINEAR, KERNEL_POLY, KERNEL_RBF, KERNEL_SIGMOID } Kernel;

typedef struct {
    Scoring scoring;
    int kernel;
    int64_t vector_count;
    const float *vectors, *kernel_params;                      /* gamma, coef0 and degree */
    const float *coefficients, *intercepts, *slopes, *offsets; /* the last two turn a margin into a probability */
} Machine;

/* Leaves NULL for an optional list that is absent. */
static bool take_floats(OpCall *call, const char *name, int64_t count, bool optional, const float **floats) {
    const Tensor *list = list_sized(call, name, count, optional);
    *floats = list && list->count ? list->data : NULL;
    return list;
}

static bool take_vectors(OpCall *call, const char *name, int64_t count) {
    Machine *machine = call->params;
    const Tensor *vectors = list_needed(call, name);
    if (!vectors) return false;
    if ((int64_t)vectors->count % count)
        return op_fail(call, "attribute %s has %zu items, which do not make %" PRId64 " vectors", name, vectors->count,
                       count);
    machine->vector_count = count;
    machine->vectors = vectors->data;
    return op_expect_dim(call, 0, -1, (int64_t)vectors->count / count);
}

static bool take_support_vectors(OpCall *call, int64_t count) {
    static const float no_params[3];
    Machine *machine = call->params;
    if (!take_floats(call, "kernel_params", 3, true, &machine->kernel_params)) return false;
    if (!machine->kernel_params) machine->kernel_params = no_params;
    return op_choice(call, "kernel_type", &machine->kernel) && take_vectors(call, "support_vectors", count);
}

static double likeness(const Machine *machine, const double *x, int64_t vector) {
    int64_t features = machine->scoring.features;
    const float *v = machine->vectors + vector * features, *params = machine->kernel_params;
    double sum = 0;
    for (int64_t i = 0; i < features; i++)
        sum += machine->kernel == KERNEL_RBF ? (x[i] - v[i]) * (x[i] - v[i]) : x[i] * v[i];
    switch (machine->kernel) {
    case KERNEL_POLY: return pow(params[0] * sum + params[1], params[2]);
    case KERNEL_RBF: return exp(-params[0] * sum);
    case KERNEL_SIGMOID: return tanh(params[0] * sum + params[1]);
    default: return sum;
    }
}

/* The definition's data turns a row's likeness to each vector into its results. */
typedef struct {
    void (*decide)(OpCall *call, int64_t row, const double *likenesses);
} Decision;

static bool run_machine(OpCall *call) {
    const Machine *machine = call->params;
    const Tensor *x = op_in_as(call, 0, DT_DOUBLE);
    double *likenesses = op_scratch(call, (size_t)machine->vector_count, sizeof *likenesses);
    for (int64_t row = 0; x && likenesses && row < machine->scoring.rows && keep_going(call->error); row++) {
        for (int64_t i = 0; i < machine->vector_count; i++)
            likenesses[i] = likeness(machine, (const double *)x->data + row * machine->scoring.features, i);
        ((const Decision *)call->def->data)->decide(call, row, likenesses);
    }
    return x && likenesses && keep_going(call->error);
}

/* ---- Linear models ---- */

static bool shape_linear_regressor(OpCall *call) {
    int64_t targets;
    return scoring_start(call, NULL) && op_int_from(call, "targets", 1, 1, &targets) &&
           take_vectors(call, "coefficients", targets) &&
           take_floats(call, "intercepts", targets, true, &((Machine *)call->params)->intercepts) &&
           scoring_finish(call, targets);
}

static bool shape_linear_classifier(OpCall *call) {
    Machine *machine = call->params;
    if (!scoring_start(call, "classlabels_strings classlabels_ints")) return false;
    const Attr *intercepts = op_attr(call, "intercepts");
    int64_t classes = (int64_t)machine->scoring.labels->count;
    int64_t vectors = classes == 2 && intercepts && intercepts->count == 1 ? 1 : classes;
    return take_vectors(call, "coefficients", vectors) &&
           take_floats(call, "intercepts", vectors, true, &machine->intercepts) && scoring_finish(call, classes);
}

static void decide_linear(OpCall *call, int64_t row, const double *likenesses) {
    const Machine *machine = call->params;
    const Scoring *scoring = &machine->scoring;
    double *scores = scores_row(call, row);
    for (int64_t i = 0; i < machine->vector_count; i++)
        scores[i] = likenesses[i] + (machine->intercepts ? machine->intercepts[i] : 0);
    if (scoring->labels)
        scores_label(call, row, machine->vector_count == 1 ? scores[0] > 0 : scores_best(scores, scoring->columns));
    if (machine->vector_count < scoring->columns)
        scores_of_two(scoring->transform, true, scores);
    else
        scores_transform(scoring->transform, scores, scoring->columns);
}

/* ---- SVMRegressor ---- */

static bool shape_svm_regressor(OpCall *call) {
    static const float one = 1;
    Machine *machine = call->params;
    int64_t count;
    machine->coefficients = &one;
    if (!scoring_start(call, NULL) || !op_int_from(call, "n_supports", 0, 0, &count)) return false;
    bool taken = count ? take_support_vectors(call, count) &&
                             take_floats(call, "coefficients", count, false, &machine->coefficients)
                       : take_vectors(call, "coefficients", 1);
    return taken && take_floats(call, "rho", 1, false, &machine->intercepts) && scoring_finish(call, 1);
}

static void decide_regression(OpCall *call, int64_t row, const double *likenesses) {
    const Machine *machine = call->params;
    double sum = machine->intercepts[0];
    for (int64_t i = 0; i < machine->vector_count; i++) sum += machine->coefficients[i] * likenesses[i];
    *scores_row(call, row) = !op_int(call, "one_class", 0) ? sum : sum > 0 ? 1 : -1;
}

/* ---- SVMClassifier: a contest between each pair of classes ---- */

typedef struct {
    Machine machine;
    int64_t classes, *starts; /* of each class's vectors, and their end; NULL without support vectors */
    double decisive;          /* a best score from this on gives the second class; NaN if none does */
    double *votes, *wins;     /* for each class; and for each pair, the probability that the first wins */
} Contests;

static bool take_classes(OpCall *call, Contests *c) {
    const Tensor *counts = list_sized(call, "vectors_per_class", c->classes, false);
    c->starts = op_scratch(call, (size_t)c->classes + 1, sizeof *c->starts);
    if (!counts || !c->starts) return false;
    for (int64_t i = 0; i < c->classes; i++) {
        int64_t count = tensor_int(counts, (size_t)i);
        if (count < 0 || count > INT32_MAX - c->starts[i])
            return op_fail(call, "attribute vectors_per_class holds %" PRId64 ", which is no count", count);
        c->starts[i + 1] = c->starts[i] + count;
    }
    return (c->classes > 1 && c->starts[c->classes]) || op_fail(call, "needs two classes and a support vector");
}

/* Without support vectors, onnxruntime reads the better of two scores as if it were the second class's alone: as a
 * probability if no coefficient is negative, and otherwise as a margin. */
static double decisive_score(OpCall *call, int64_t classes) {
    const Attr *coefficients = op_attr(call, "coefficients");
    if (classes != 2 || !coefficients) return NAN;
    for (size_t i = 0; i < coefficients->count; i++)
        if (coefficients->floats[i] < 0) return nextafter(0, 1);
    return 0.5;
}

static bool shape_svm_classifier(OpCall *call) {
    Contests *c = call->params;
    Machine *machine = &c->machine;
    if (!scoring_start(call, "classlabels_strings classlabels_ints")) return false;
    c->classes = (int64_t)machine->scoring.labels->count;
    const Attr *counts = op_attr(call, "vectors_per_class");
    if (!counts || !counts->count) {
        const Tensor *intercepts = list_needed(call, "rho");
        machine->intercepts = intercepts ? intercepts->data : NULL;
        c->decisive = decisive_score(call, c->classes);
        return intercepts && take_vectors(call, "coefficients", c->classes) && scoring_finish(call, c->classes);
    }
    int64_t pairs = c->classes * (c->classes - 1) / 2;
    if (!take_classes(call, c) || !take_support_vectors(call, c->starts[c->classes]) ||
        !take_floats(call, "coefficients", (c->classes - 1) * machine->vector_count, false, &machine->coefficients) ||
        !take_floats(call, "rho", pairs, false, &machine->intercepts) ||
        !take_floats(call, "prob_a", pairs, true, &machine->slopes) ||
        !take_floats(call, "prob_b", machine->slopes ? pairs : 0, false, &machine->offsets))
        return false;
    c->votes = op_scratch(call, (size_t)(c->classes * (c->classes + 1)), sizeof *c->votes);
    c->wins = c->votes ? c->votes + c->classes : NULL;
    return c->votes && scoring_finish(call, machine->slopes ? c->classes : MAX(pairs, 2));
}

/* What the vectors of one class add to its margin against another. */
static double support(const Contests *c, const double *likenesses, int64_t class, int64_t other) {
    const float *coefficients = c->machine.coefficients + (other - (other > class)) * c->machine.vector_count;
    double sum = 0;
    for (int64_t i = c->starts[class]; i < c->starts[class + 1]; i++) sum += coefficients[i] * likenesses[i];
    return sum;
}

/* Row `i` of Q p, where p' Q p measures how badly the probabilities p explain the contests. */
static double misfit_slope(const Contests *c, const double *p, int64_t i, double *curvature) {
    double slope = *curvature = 0;
    for (int64_t j = 0; j < c->classes; j++) {
        double won = c->wins[i * c->classes + j], lost = c->wins[j * c->classes + i];
        slope += lost * (lost * p[i] - won * p[j]);
        *curvature += lost * lost;
    }
    return slope;
}

static double misfit(const Contests *c, const double *p) {
    double total = 0, curvature;
    for (int64_t i = 0; i < c->classes; i++) total += p[i] * misfit_slope(c, p, i, &curvature);
    return total;
}

/* The second method of Wu, Lin and Weng (2004). It stops as early as LIBSVM does, which shows in the third digit. */
static void couple_probabilities(const Contests *c, double *p) {
    enum { MAX_ROUNDS = 100 };
    double curvature;
    for (int64_t i = 0; i < c->classes; i++) p[i] = 1 / (double)c->classes;
    for (int round = 0; round < MAX_ROUNDS && !interrupted(); round++) {
        double level = misfit(c, p), worst = 0;
        for (int64_t i = 0; i < c->classes; i++) worst = fmax(worst, fabs(misfit_slope(c, p, i, &curvature) - level));
        if (worst < 0.005 / (double)c->classes) return;
        for (int64_t i = 0; i < c->classes; i++) {
            double slope = misfit_slope(c, p, i, &curvature), change = (misfit(c, p) - slope) / curvature;
            p[i] += change;
            for (int64_t j = 0; j < c->classes; j++) p[j] /= 1 + change;
        }
    }
}

static void hold_contests(const Contests *c, const double *likenesses, double *margins) {
    const Machine *machine = &c->machine;
    for (int64_t i = 0; i < c->classes; i++) c->votes[i] = 0;
    for (int64_t i = 0, pair = 0; i < c->classes; i++) {
        for (int64_t j = i + 1; j < c->classes; j++, pair++) {
            double margin = support(c, likenesses, i, j) + support(c, likenesses, j, i) + machine->intercepts[pair];
            c->votes[margin > 0 ? i : j]++;
            if (!machine->slopes) {
                margins[pair] = margin;
                continue;
            }
            double won =
                real_clamp(sigmoid(-(margin * machine->slopes[pair] + machine->offsets[pair])), 1e-7, 1 - 1e-7);
            c->wins[i * c->classes + j] = won;
            c->wins[j * c->classes + i] = 1 - won;
        }
    }
}

static void decide_class(OpCall *call, int64_t row, const double *likenesses) {
    const Contests *c = call->params;
    const Scoring *scoring = &c->machine.scoring;
    double *scores = scores_row(call, row);
    if (c->starts) hold_contests(c, likenesses, scores);
    for (int64_t i = 0; !c->starts && i < c->classes; i++) scores[i] = likenesses[i] + c->machine.intercepts[0];
    int64_t best = scores_best(c->starts ? c->votes : scores, c->classes);
    scores_label(call, row, !c->starts && scores[best] >= c->decisive ? 1 : best);
    if (c->machine.slopes) couple_probabilities(c, scores);
    if (c->starts && !c->machine.slopes && c->classes == 2)
        scores_of_two(scoring->transform, scoring->transform != POST_NONE, scores);
    else
        scores_transform(scoring->transform, scores, scoring->columns);
}

#define MACHINE(shape, Params, decide)                                                                                 \
    CLASS_LINEAR, OP_IN_DOUBLE, shape, run_machine, sizeof(Params), (const Decision[]) {                               \
        { decide }                                                                                                     \
    }

static const OpDef ops[] = {
    {"LinearRegressor", "A weighted sum of the features for each target.",
     "versions 1; in X:T; out Y:float; attr coefficients?:floats, intercepts?:floats, " TRANSFORM_ATTRIBUTE
     ", targets:int=1; T = double, float, int32, int64;",
     MACHINE(shape_linear_regressor, Machine, decide_linear)},
    {"LinearClassifier", "A weighted sum of the features for each class, and the label of the largest.",
     "versions 1; in X:T1; out Y:T2, Z:float; attr classlabels_ints?:ints, classlabels_strings?:strings, "
     "coefficients:floats, intercepts?:floats, multi_class:int=0, " TRANSFORM_ATTRIBUTE "; T1 = double, "
     "float, int32, int64; T2 = int64, string;"
     "is steps;",
     MACHINE(shape_linear_classifier, Machine, decide_linear)},
    {"SVMRegressor", "A weighted sum of a row's likeness to each support vector, or with one_class its sign.",
     "versions 1; in X:T; out Y:float; attr coefficients?:floats, kernel_params?:floats, "
     "kernel_type:string(LINEAR POLY RBF SIGMOID)=\"LINEAR\", n_supports:int=0, one_class:int=0, " TRANSFORM_ATTRIBUTE
     ", rho?:floats, "
     "support_vectors?:floats; T = double, float, int32, int64;",
     MACHINE(shape_svm_regressor, Machine, decide_regression)},
    {"SVMClassifier", "The class that wins most contests between two, and the margins or the probabilities.",
     "versions 1; in X:T1; out Y:T2, Z:float; attr classlabels_ints?:ints, classlabels_strings?:strings, "
     "coefficients?:floats, kernel_params?:floats, kernel_type:string(LINEAR POLY RBF SIGMOID)=\"LINEAR\", "
     "" TRANSFORM_ATTRIBUTE ", "
     "prob_a?:floats, prob_b?:floats, rho?:floats, support_vectors?:floats, vectors_per_class?:ints; T1 = double, "
     "float, int32, int64; T2 = int64, string;"
     "is steps;",
     MACHINE(shape_svm_classifier, Contests, decide_class)},
};
OP_FAMILY(ml_linear, "ai.onnx.ml", ops);
