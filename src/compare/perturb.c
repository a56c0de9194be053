/* The perturbed run. One widened run shows the roundings that happened to occur, which on a few elements may by luck be
 * none. This shows those that could occur, had the same arithmetic been done in another order. */
#include <math.h>
#include <string.h>

#include "base/random.h"
#include "compare/gap.h"
#include "compare/run.h"
#include "infer/infer.h"
#include "ir/edit.h"
#include "ops/ml/forest.h"

enum { SMALL_CONSTANT = 1 << 16, GENTLE_SAMPLES = 8, MOST_MASK_NUMBERS = 4 };

typedef struct {
    const Task *task;
    unsigned number;
    Trace trace;
    Map readers; /* how many reads of each value are still to come */
    Error error;
} Perturber;

typedef enum {
    MOVE_ALL,
    MOVE_ALL_BUT_SHORT,
    MOVE_EQUALS_ALIKE,
} Motion;

/* Sizes, counts and simple fractions, on which arithmetic is exact. */
static bool is_short(double real) {
    int exponent = 0;
    double fraction = ldexp(frexp(real, &exponent), 8);
    return fraction == floor(fraction) || (fabs(real) < 1 << 20 && real == floor(real));
}

static bool all_short(const Feeds *feeds) {
    for (size_t f = 0; f < feeds->count; f++) {
        const Tensor *tensor = feeds->items[f].datum.tensor;
        if (!tensor || !dtype_is_float(tensor->dtype)) continue;
        for (Block block = {tensor}; block_next(&block);)
            for (size_t i = 0; i < block.count; i++)
                if (!is_short(block.reals[i])) return false;
    }
    return true;
}

/* A mask's very low number absorbs what is added to it, in any order. Unlike data, it comes again and again. */
static bool is_masked(const Tensor *tensor) {
    double seen[MOST_MASK_NUMBERS];
    size_t distinct = 0, repeats = 0;
    for (Block block = {tensor}; block_next(&block);)
        for (size_t i = 0; i < block.count; i++) {
            size_t at = 0;
            if (!(block.reals[i] <= ABSORBING)) continue;
            while (at < distinct && seen[at] != block.reals[i]) at++;
            if (at == MOST_MASK_NUMBERS) return false;
            seen[at] = block.reals[i];
            *(at < distinct ? &repeats : &distinct) += 1;
        }
    return repeats > distinct;
}

static double draw_for(Random random, double real) {
    uint64_t bits = 0;
    memcpy(&bits, &real, sizeof bits);
    return random_unit(&(Random){hash_mix(random_bits(&random) + bits)});
}

/* A new reference. What is no float tensor stays as it is. */
static Datum perturbed(Perturber *perturber, Datum datum, uint64_t key, Motion motion) {
    const Tensor *tensor = datum.tensor;
    if (!tensor || !dtype_is_float(tensor->dtype) || dtype_traits(tensor->dtype)->bits < 16) return datum_retain(datum);
    Tensor *copy = tensor_new(tensor->dtype, tensor->rank, tensor->dims, NULL);
    if (!copy) return datum_retain(datum);
    size_t size = dtype_size(tensor->dtype);
    double units = size == 2 ? 2 : perturber->number < GENTLE_SAMPLES ? 4 : 16;
    double reach = (perturber->number % 2 ? -units : units) * rounding_unit(tensor->dtype);
    double sentinel = MIN(1e30, dtype_traits(tensor->dtype)->highest / 2),
           least = is_masked(tensor) ? ABSORBING : -sentinel;
    Random random = {hash_mix(key) + perturber->number / 2 + hash_mix(perturber->task->seed + 1)};
    for (Block block = {tensor}; block_next(&block);) {
        for (size_t i = 0; i < block.count; i++) {
            double real = block.reals[i],
                   draw = (motion == MOVE_EQUALS_ALIKE ? draw_for(random, real) : random_unit(&random)) - 0.5;
            double moved = real + real * reach * (draw + copysign(0.5, draw));
            if (real > least && real < sentinel && !(motion == MOVE_ALL_BUT_SHORT && is_short(real)))
                block.reals[i] = moved;
        }
        dtype_store_reals(copy->dtype, (char *)copy->data + block.start * size, block.reals, block.count);
    }
    return datum_of_tensor(copy);
}

static bool rounds(const Model *model, const Node *node, const OpSchema *schema) {
    if (!schema) return true;
    if (node_has_trait(model, node, OP_EXACT | OP_SHAPE_ONLY | OP_CASTS | OP_RANDOM)) return false;
    if (schema->def->op_class == CLASS_LAYOUT || schema->def->op_class == CLASS_SHAPE) return false;
    if (schema->def->op_class == CLASS_QUANTIZATION || node_has_subgraphs(node)) return true;
    DType dtype = node_output(node, 0) ? infer_type(model, node->outputs[0])->dtype : DT_UNDEFINED;
    return !dtype || dtype_is_float(dtype);
}

/* New references to what the node reads, its small constants included. */
static Feeds inputs_of(const Perturber *perturber, const Node *node, bool with_constants) {
    const Model *model = perturber->task->model;
    Feeds feeds = {0};
    Map seen = {0};
    trace_reads(&perturber->trace, model, node, &feeds);
    for (size_t i = 0; i < feeds.count; i++) datum_retain(feeds.items[i].datum);
    for (size_t i = 0; with_constants && i < node->input_count; i++) {
        ValueId input = node->inputs[i];
        if (!input || !value_is_constant(model, input) || map_has(&perturber->trace.places, input)) continue;
        const Weight *weight = value_weight(model, input);
        if (!map_add(&seen, input) || (weight && weight_count(weight) > SMALL_CONSTANT)) continue;
        Tensor *tensor = value_constant(model, input, NULL);
        if (tensor) vec_push(&feeds, (Feed){input, datum_of_tensor(tensor)});
    }
    map_free(&seen);
    return feeds;
}

static bool decides_sizes(const Model *model, const Node *node, ValueId value) {
    for (size_t port = 0; port < node->input_count; port++) {
        PortRole role = node->inputs[port] == value ? node_port_role(model, node, port) : PORT_DATA;
        if (role == PORT_GEOMETRY || role == PORT_COUNT) return true;
    }
    return false;
}

/* A cast rounds on purpose. But below float16's normal numbers it keeps next to no digits, and an operator that is
 * defined with such a cast inside may as well be computed without. */
static void perturb_subnormals(Perturber *perturber, const Node *node) {
    const Tensor *in = trace_get(&perturber->trace, node_input(node, 0)).tensor;
    const Tensor *out = trace_get(&perturber->trace, node_output(node, 0)).tensor;
    if (!in || !out || out->dtype != DT_FLOAT16 || in->count != out->count) return;
    Tensor *copy = tensor_copy(out, NULL);
    for (size_t i = 0; copy && i < copy->count; i++) {
        double exact = tensor_real(in, i), real = tensor_real(out, i);
        if (fabs(real) < 0x1p-14 && exact != real) tensor_set_real(copy, i, real + copysign(0x1p-24, exact - real));
    }
    if (copy) trace_set(&perturber->trace, node->outputs[0], datum_of_tensor(copy));
}

/* A classic model holds its weights in an attribute. They are terms too, and the only ones that show how much of its
 * sum cancels where the inputs hardly matter. */
static bool run_with_moved_coefficients(Perturber *perturber, const Node *node, const Feeds *feeds) {
    const Attr *given = node_attr(node, "coefficients");
    Task task = *perturber->task;
    Tensor *list = given && given->kind == ATTR_FLOATS && given->count ? constant_of_attr(given, NULL) : NULL;
    if (!list) return trace_run(&perturber->trace, &task, node, feeds, &perturber->error);
    Datum moved = perturbed(perturber, datum_of_tensor(list), (uint64_t)node->id << 32, MOVE_ALL);
    Attr attr = *given;
    attr.floats = moved.tensor->data;
    Model *draft = model_fork(task.model);
    edit_set_attr(draft, node->id, attr);
    task.model = draft;
    bool ran = trace_run(&perturber->trace, &task, model_node(draft, node->id), feeds, &perturber->error);
    model_release(draft);
    datum_release(moved);
    tensor_release(list);
    return ran;
}

static bool perturb_node(Perturber *perturber, const Node *node) {
    const Model *model = perturber->task->model;
    const OpSchema *schema = node_callee(model, node) ? NULL : node_schema(model, node);
    bool rounding = rounds(model, node, schema);
    Feeds feeds = inputs_of(perturber, node, rounding);
    bool short_inputs = rounding && all_short(&feeds);
    /* Rounding inside a sum acts like a change of its terms. Coordinates and scales are no terms. */
    bool inside = rounding && !short_inputs && !(schema && schema->def->op_class == CLASS_ELEMENTWISE);
    /* A decision tree compares its inputs just as they are, and so a scaler takes its offsets off them. */
    inside &= !node_has_forest(model, node) && !node_attr(node, "offset");
    for (size_t i = 0; inside && i < feeds.count; i++) {
        Feed *feed = &feeds.items[i];
        if (decides_sizes(model, node, feed->value)) continue;
        Datum moved = perturbed(perturber, feed->datum, (uint64_t)node->id << 32 | feed->value, MOVE_ALL);
        datum_release(feed->datum);
        feed->datum = moved;
    }
    bool ran = run_with_moved_coefficients(perturber, node, &feeds);
    bool is_exact_on_short = node_has_trait(model, node, OP_ARITHMETIC) || node_has_subgraphs(node) || !schema;
    Motion motion = short_inputs && is_exact_on_short          ? MOVE_ALL_BUT_SHORT
                    : rounding && node_gives_ties(model, node) ? MOVE_EQUALS_ALIKE
                                                               : MOVE_ALL;
    for (size_t i = 0; ran && rounding && i < node->output_count; i++) {
        ValueId output = node->outputs[i];
        if (!output) continue;
        trace_set(&perturber->trace, output,
                  perturbed(perturber, trace_get(&perturber->trace, output), output, motion));
    }
    if (ran && node_has_trait(model, node, OP_CASTS)) perturb_subnormals(perturber, node);
    feeds_free(&feeds);
    return ran;
}

static void count_reads(Perturber *perturber, NodeId node, int change) {
    Ids reads = {0};
    node_reads(perturber->task->model, model_node(perturber->task->model, node), &reads);
    for (size_t i = 0; i < reads.count; i++) {
        uint64_t *readers = map_slot(&perturber->readers, reads.items[i]);
        *readers += (uint64_t)change;
        if (!*readers && map_has(&perturber->trace.places, reads.items[i]))
            trace_set(&perturber->trace, reads.items[i], (Datum){0});
    }
    vec_free(&reads);
}

Run run_perturbed(const Task *task, unsigned number) {
    Perturber perturber = {task, number};
    Ids nodes = trace_start(&perturber.trace, task);
    for (size_t i = 0; i < task->count; i++) map_put(&perturber.readers, task->wanted[i], 1);
    for (size_t i = 0; i < nodes.count; i++) count_reads(&perturber, nodes.items[i], 1);
    for (const Feed *feed = task->feeds; task->rounded_feeds && feed < task->feeds + task->feed_count; feed++)
        trace_set(&perturber.trace, feed->value, perturbed(&perturber, feed->datum, feed->value, MOVE_ALL));
    bool ran = true;
    for (size_t i = 0; ran && i < nodes.count; i++) {
        ran = perturb_node(&perturber, model_node(task->model, nodes.items[i]));
        count_reads(&perturber, nodes.items[i], -1);
    }
    Run run = ran ? trace_finish(&perturber.trace, task) : (Run){.error = perturber.error};
    vec_free(&nodes);
    map_free(&perturber.readers);
    trace_free(&perturber.trace);
    return run;
}
