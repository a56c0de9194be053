/* Every runtime rounds plain arithmetic alike, and so it does the few operations in which exporters compute sizes. A
 * step that follows only those falls the same way everywhere, even where its input lies exactly on it, as in
 * floor(h * (800 / h)). Counted as noise, it would excuse a change that moves it, and all that comes after. */
#include <math.h>

#include "compare/aim/differing.h"
#include "compare/gap.h"
#include "compare/run.h"
#include "infer/infer.h"
#include "prove/steps.h"

typedef enum { FROM_CONSTANTS = 1, FROM_SIZES, FROM_PLAIN_ARITHMETIC, FROM_NOISE } Source;

/* How many nodes above the edge of a region are looked at. */
enum { EDGE_DEPTH = 8 };

typedef struct {
    const Model *model;
    bool rounded_inputs;
    Map sources; /* by node */
} Survey;

static bool may_round_otherwise(const Model *model, const Node *node) {
    unsigned traits = node_traits(model, node);
    if (traits & OP_RANDOM) return true;
    if (node_has_subgraphs(node) || node_callee(model, node) || traits & (OP_EXACT | OP_CASTS | OP_COMPARES))
        return false;
    /* Runtimes keep 16-bit floats wider from one node to the next. */
    if (traits & OP_ARITHMETIC && traits & OP_ELEMENTWISE)
        return rounding_unit(value_dtype_or_float(model, node_output(node, 0))) > rounding_unit(DT_FLOAT);
    for (size_t port = 0; !(traits & OP_SHAPE_ONLY) && port < node->input_count; port++)
        if (dtype_is_float(value_dtype_or_float(model, node->inputs[port]))) return true;
    return false;
}

static bool makes_steps(const Model *model, const Node *node) {
    return node_steps(model, node, value_dtype_or_float(model, node_input(node, 0)),
                      value_dtype_or_float(model, node_output(node, 0)));
}

static bool any_part(const Model *model, const Node *node, bool (*test)(const Model *, const Node *)) {
    Map seen = {0};
    Ids parts = {0};
    bool found = false;
    node_contents(model, node->id, &seen, &parts);
    EACH_IN (part, parts) found = found || test(model, model_node(model, *part));
    vec_free(&parts);
    map_free(&seen);
    return found;
}

static bool is_small(const Model *model, ValueId value) {
    Size count = value ? type_element_count(infer_type(model, value)) : 0;
    return size_is_const(count) && count <= MAX_RANK;
}

static Source node_source(Survey *survey, const Node *node, int depth);

static Source value_source(Survey *survey, ValueId id, int depth) {
    const Model *model = survey->model;
    const Value *value = model_value(model, id);
    if (value_is_constant(model, id)) return FROM_CONSTANTS;
    if (infer_elements(model, id)) return FROM_SIZES;
    if (value->producer) return node_source(survey, model_node(model, value->producer), depth);
    return value->graph == model->main && !survey->rounded_inputs ? FROM_PLAIN_ARITHMETIC : FROM_NOISE;
}

static Source node_source(Survey *survey, const Node *node, int depth) {
    const Model *model = survey->model;
    Source source = (Source)map_get(&survey->sources, node->id);
    if (source || !depth) return source ? source : FROM_NOISE;
    if (node_has_trait(model, node, OP_SHAPE_ONLY)) return FROM_SIZES;
    Ids reads = {0};
    node_reads(model, node, &reads);
    source = FROM_CONSTANTS;
    while (reads.count && source != FROM_NOISE) {
        Source read = value_source(survey, vec_pop(&reads), depth - 1);
        source = MAX(source, read);
    }
    vec_free(&reads);
    bool on_sizes = source <= FROM_SIZES && is_small(model, node_output(node, 0)) && !node_has_subgraphs(node) &&
                    !node_has_trait(model, node, OP_RANDOM);
    if (!on_sizes && source != FROM_NOISE && any_part(model, node, may_round_otherwise)) source = FROM_NOISE;
    map_put(&survey->sources, node->id, source);
    return source;
}

/* What is summed to give this value, with only arithmetic on constants since; or 0. */
static ValueId terms_behind(const Model *model, ValueId value) {
    for (int depth = 0; depth < EDGE_DEPTH; depth++) {
        const Node *node = model_node(model, model_value(model, value)->producer);
        if (node && node_has_simple_weights(model, node)) return node->inputs[value_is_stored(model, node->inputs[0])];
        if (!node || !node_has_trait(model, node, OP_ARITHMETIC) || !node_input(node, 0)) break;
        if (!node_has_trait(model, node, OP_ELEMENTWISE)) return node->inputs[0];
        size_t live = value_is_constant(model, node->inputs[0]);
        if (node->input_count != 2 || !value_is_constant(model, node->inputs[!live])) break;
        value = node->inputs[live];
    }
    return 0;
}

bool value_is_plain(const Model *model, ValueId value) {
    Survey survey = {model};
    ValueId terms = terms_behind(model, value);
    Source source = value_source(&survey, terms ? terms : value, 2 * EDGE_DEPTH);
    map_free(&survey.sources);
    return source != FROM_NOISE;
}

/* Such as the scales of a Resize, where the step is inside the operator that reads it. */
static bool decides_geometry(const Model *model, ValueId value) {
    EACH_USE (use, model, value) {
        PortRole role = use.node ? node_port_role(model, model_node(model, use.node), use.port) : PORT_DATA;
        if (role == PORT_GEOMETRY || role == PORT_COUNT)
            return is_small(model, value) && dtype_is_float(value_dtype_or_float(model, value));
    }
    return false;
}

static Ids certain_steps(const Task *task) {
    const Model *model = task->model;
    Survey survey = {model, task->rounded_feeds};
    Map fed = {0};
    Ids steps = {0};
    for (size_t i = 0; i < task->feed_count; i++) map_add(&fed, task->feeds[i].value);
    Cone cone = cone_of(model, task->wanted, task->count, stop_at_keys, &fed);
    EACH_IN (id, cone.nodes) {
        const Node *node = model_node(model, *id);
        Source source = node_source(&survey, node, EDGE_DEPTH);
        if (source == FROM_CONSTANTS || source == FROM_NOISE) continue;
        bool is_step = any_part(model, node, makes_steps);
        for (const ValueId *output = node->outputs; output < node->outputs + node->output_count; output++)
            if (*output && !map_has(&fed, *output) && (is_step || decides_geometry(model, *output)))
                vec_push(&steps, *output);
    }
    cone_free(&cone);
    map_free(&fed);
    map_free(&survey.sources);
    return steps;
}

/* What a step only passes on, as TopK does its values, keeps the noise that it came with. */
static bool is_whole(const Tensor *tensor) {
    if (!tensor || !dtype_is_float(tensor->dtype)) return tensor != NULL;
    for (Block block = {tensor}; block_next(&block);)
        for (size_t i = 0; i < block.count; i++)
            if (block.reals[i] > floor(block.reals[i])) return false;
    return true;
}

Task task_with_certain_steps(const Task *task, Feeds *feeds) {
    Ids steps = certain_steps(task);
    Task certain = *task;
    Watch watch = {&certain};
    certain.wanted = steps.items;
    certain.count = steps.count;
    bool *undefined = NEW_ARRAY(bool, steps.count + 1);
    if (steps.count) {
        Run widened = run_widened(&certain, HAZARD_UNDEFINED, undefined);
        run_free(&widened);
        run_watched(&watch, false, NULL);
    }
    for (size_t i = 0; i < task->feed_count; i++)
        vec_push(feeds, (Feed){task->feeds[i].value, datum_retain(task->feeds[i].datum)});
    for (size_t i = 0; watch.run.results && i < steps.count; i++)
        if (!undefined[i] && (is_whole(watch.run.results[i].tensor) || decides_geometry(task->model, steps.items[i])))
            vec_push(feeds, (Feed){steps.items[i], datum_retain(watch.run.results[i])});
    run_free(&watch.run);
    vec_free(&steps);
    free(undefined);
    certain = *task;
    certain.feeds = feeds->items;
    certain.feed_count = feeds->count;
    return certain;
}
