/* Exporters compute sizes in floats, and the result often lies exactly on a step, as floor(h * (800 / h)) does. Every
 * runtime rounds these few operations alike. Counted as noise, they would change every later shape, and so excuse
 * anything. */
#include "compare/run.h"
#include "infer/infer.h"

enum { FROM_CONSTANTS = 1, FROM_SIZES, FROM_DATA };

static uint64_t origin_of_inputs(const Model *model, const Node *node, const Map *origins) {
    uint64_t origin = FROM_CONSTANTS;
    for (size_t port = 0; port < node->input_count; port++) {
        ValueId value = node->inputs[port];
        if (!value || value_is_constant(model, value)) continue;
        uint64_t known = map_get(origins, value);
        origin = MAX(origin, known ? known : infer_elements(model, value) ? FROM_SIZES : FROM_DATA);
    }
    return origin;
}

static bool is_small(const Model *model, ValueId value) {
    Size count = type_element_count(infer_type(model, value));
    return size_is_const(count) && count <= MAX_RANK;
}

static Ids size_steps(const Task *task) {
    const Model *model = task->model;
    Map fed = {0}, origins = {0};
    Ids steps = {0};
    for (size_t i = 0; i < task->feed_count; i++) map_add(&fed, task->feeds[i].value);
    Cone cone = cone_of(model, task->wanted, task->count, stop_at_keys, &fed);
    for (size_t i = 0; i < cone.nodes.count; i++) {
        const Node *node = model_node(model, cone.nodes.items[i]);
        unsigned traits = node_traits(model, node);
        ValueId output = node_output(node, 0);
        if (!output || !is_small(model, output) || node_has_subgraphs(node) || traits & OP_RANDOM) continue;
        uint64_t origin = traits & OP_SHAPE_ONLY ? FROM_SIZES : origin_of_inputs(model, node, &origins);
        map_put(&origins, output, origin);
        bool floats = node_input(node, 0) && dtype_is_float(infer_type(model, node->inputs[0])->dtype);
        bool decides = traits & (OP_STEPS | OP_CASTS);
        EACH_USE (use, model, output)
            decides |= use.node && node_port_role(model, model_node(model, use.node), use.port) == PORT_GEOMETRY;
        if (origin == FROM_SIZES && floats && decides && node->output_count == 1) vec_push(&steps, output);
    }
    cone_free(&cone);
    map_free(&fed);
    map_free(&origins);
    return steps;
}

Task task_with_exact_sizes(const Task *task, Feeds *feeds) {
    Ids steps = size_steps(task);
    Task exact = *task;
    Watch watch = {&exact};
    exact.wanted = steps.items;
    exact.count = steps.count;
    if (steps.count) run_watched(&watch, false, NULL);
    for (size_t i = 0; i < task->feed_count; i++)
        vec_push(feeds, (Feed){task->feeds[i].value, datum_retain(task->feeds[i].datum)});
    for (size_t i = 0; watch.run.results && i < steps.count; i++)
        vec_push(feeds, (Feed){steps.items[i], datum_retain(watch.run.results[i])});
    run_free(&watch.run);
    vec_free(&steps);
    exact = *task;
    exact.feeds = feeds->items;
    exact.feed_count = feeds->count;
    return exact;
}
