/* The widened run, which also follows what overflow and undefined results reach. */
#include <math.h>

#include "compare/gap.h"
#include "compare/run.h"

enum { TAINTED = 1, UNDERFLOWED = 2, JUST_UNDERFLOWED = 4, BADLY_CAST = 8 };

typedef struct {
    Watch watch;
    unsigned hazards;
    Map marks;       /* by value */
    Map casts;       /* the nodes that cast what is out of range */
    unsigned nested; /* marks from inside the node that is running */
} HazardTracker;

static Contents contents_of(const Datum *data, size_t count) {
    Contents all = {0};
    for (size_t i = 0; i < count; i++) {
        Contents one = datum_contents(data[i]);
        all.nan |= one.nan, all.infinite |= one.infinite, all.zero |= one.zero;
        all.largest = MAX(all.largest, one.largest);
    }
    return all;
}

static bool overflows_integers(const EvalStep *step, unsigned traits) {
    const Tensor *out = step->outputs[0].tensor;
    if (!out || (out->dtype != DT_INT32 && out->dtype != DT_INT64) || step->node->input_count != 2) return false;
    if (!(traits & (OP_ADDS | OP_MULTIPLIES))) return false;
    double a = datum_contents(step->inputs[0]).largest, b = datum_contents(step->inputs[1]).largest;
    return (traits & OP_MULTIPLIES ? a * b : a + b) > dtype_traits(out->dtype)->highest;
}

/* No quantizer gives such a scale, and what is divided by it is NaN or infinite by a rounding. */
static bool is_fed_zero_scale(const Model *model, const EvalStep *step) {
    for (size_t port = 0; port < step->node->input_count; port++) {
        const Value *value = model_value(model, step->node->inputs[port]);
        if (value && value->is_input && node_port_role(model, step->node, port) == PORT_SCALE &&
            datum_contents(step->inputs[port]).zero)
            return true;
    }
    return false;
}

static bool is_undefined(const Model *model, const EvalStep *step, unsigned traits) {
    if (step->undefined || is_fed_zero_scale(model, step) || overflows_integers(step, traits)) return true;
    return traits & OP_ORDERS && contents_of(step->inputs, step->node->input_count).nan;
}

static bool attends_to_non_finite(const Model *model, const EvalStep *step, unsigned traits) {
    if (!(traits & OP_SOFTMAX) || step->node->input_count < 2) return false;
    for (size_t port = 0; port < step->node->input_count; port++) {
        if (node_port_role(model, step->node, port) != PORT_DATA) continue;
        Contents contents = datum_contents(step->inputs[port]);
        if (contents.nan || contents.infinite) return true;
    }
    return false;
}

static bool underflows(const EvalStep *step, unsigned traits, Contents out) {
    return out.zero && traits & OP_UNDERFLOWS && !datum_contents(step->inputs[0]).infinite;
}

static unsigned float_marks(const Model *model, const EvalStep *step, Contents out, unsigned hazards,
                            unsigned inherited) {
    const Node *node = step->node;
    unsigned traits = node_traits(model, node);
    if (inherited & JUST_UNDERFLOWED && traits & OP_COMPARES) return TAINTED;
    if (!out.nan && !out.infinite) return 0;
    Contents in = contents_of(step->inputs, node->input_count);
    if (in.nan) return 0;
    if (in.infinite) return out.nan && hazards & HAZARD_INFINITY && !(traits & OP_HAS_DOMAIN) ? TAINTED : 0;
    /* At a pole, an infinity is the exact answer, unless the zero was itself an underflow. */
    if (traits & OP_HAS_POLE && (in.zero || !node_input_in_role(model, node, PORT_EXPONENT)))
        return inherited & UNDERFLOWED ? TAINTED : 0;
    bool makes_numbers = node->input_count && !(traits & (OP_CASTS | OP_EXACT));
    return out.infinite && makes_numbers ? TAINTED : 0;
}

/* A mask absorbs a score in the model's own type, in any runtime. That it does not in double is no noise. */
static void absorb_into_masks(const EvalStep *step) {
    Tensor *sum = step->outputs[0].tensor;
    if (!sum || sum->dtype != DT_DOUBLE || !sum->stands_for) return;
    for (double *real = sum->data; real < (double *)sum->data + sum->count; real++)
        if (*real <= ABSORBING && *real >= dtype_traits(sum->stands_for)->lowest)
            *real = dtype_round(sum->stands_for, *real);
}

static void keep_saturated(const EvalStep *step, unsigned traits) {
    Tensor *result = step->outputs[0].tensor;
    if (!result || result->dtype != DT_DOUBLE || !result->stands_for) return;
    for (double *real = result->data; real < (double *)result->data + result->count; real++) {
        double rounded = dtype_round(result->stands_for, *real);
        if (rounded == 0 || (fabs(rounded) == 1 && traits & OP_SATURATES)) *real = rounded;
    }
}

static bool mark_step(void *context, const EvalStep *step, Error *error) {
    (void)error;
    HazardTracker *tracker = context;
    const Model *model = tracker->watch.task->model;
    const Node *node = step->node;
    unsigned inherited = 0;
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i]) inherited |= (unsigned)map_get(&tracker->marks, node->inputs[i]);
    unsigned marks = inherited & ~JUST_UNDERFLOWED;
    if (node_has_subgraphs(node) || node_callee(model, node)) {
        marks |= tracker->nested;
    } else if (!(marks & TAINTED) && node->output_count) {
        unsigned traits = node_traits(model, node);
        if (tracker->hazards & HAZARD_UNDEFINED && is_undefined(model, step, traits)) {
            bool casts = !step->depth && traits & OP_CASTS;
            marks |= casts ? BADLY_CAST : TAINTED;
            if (casts) map_add(&tracker->casts, node->id);
        }
        if (tracker->hazards & HAZARD_ATTENTION && attends_to_non_finite(model, step, traits)) marks |= TAINTED;
        if (traits & OP_ADDS && node->input_count == 2) absorb_into_masks(step);
        bool ties = traits & (OP_SATURATES | OP_UNDERFLOWS) && node_gives_ties(model, node);
        if (ties) keep_saturated(step, traits);
        Contents out = contents_of(step->outputs, node->output_count);
        if (underflows(step, traits, out)) marks |= ties ? UNDERFLOWED : UNDERFLOWED | JUST_UNDERFLOWED;
        marks |= float_marks(model, step, out, tracker->hazards, inherited);
    }
    tracker->nested = step->depth ? tracker->nested | marks : 0;
    for (size_t i = 0; marks && i < node->output_count; i++)
        if (node->outputs[i]) map_put(&tracker->marks, node->outputs[i], marks);
    return true;
}

static void follow_bad_casts(const HazardTracker *tracker, bool *tainted) {
    static const int64_t substitutes[] = {1, -100, 100};
    const Task *task = tracker->watch.task;
    Run first = run_substituted(task, &tracker->casts, 0);
    for (size_t s = 0; s < COUNT_OF(substitutes); s++) {
        Run other = first.results ? run_substituted(task, &tracker->casts, substitutes[s]) : (Run){0};
        for (size_t i = 0; i < task->count; i++)
            if (map_get(&tracker->marks, task->wanted[i]) & BADLY_CAST)
                tainted[i] |= !other.results || gap_between(first.results[i], other.results[i], false).kind;
        run_free(&other);
    }
    run_free(&first);
}

Run run_widened(const Task *task, unsigned hazards, bool *tainted) {
    HazardTracker tracker = {{task}, hazards};
    run_watched(&tracker.watch, true, mark_step);
    for (size_t i = 0; i < task->count; i++) tainted[i] |= (map_get(&tracker.marks, task->wanted[i]) & TAINTED) != 0;
    if (tracker.casts.count) follow_bad_casts(&tracker, tainted);
    map_free(&tracker.casts);
    map_free(&tracker.marks);
    return tracker.watch.run;
}
