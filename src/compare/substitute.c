/* A graph may cast what is out of range and then throw those elements away, as T5 does with the logarithm of 0. To
 * tell that from a result that rests on them, they are given other values. */
#include <math.h>

#include "compare/run.h"

static bool is_out_of_range(double real, DType dtype) {
    return !(trunc(real) >= dtype_traits(dtype)->lowest && trunc(real) <= dtype_traits(dtype)->highest);
}

static bool substitute_cast(Trace *trace, const Node *node, int64_t substitute, Error *error) {
    const Tensor *out = trace_get(trace, node_output(node, 0)).tensor;

    const Tensor *in = trace_get(trace, node_input(node, 0)).tensor;
    if (!in || !out || !dtype_is_integer(out->dtype)) return fail(error, "cannot tell which elements are undefined");
    Tensor *copy = tensor_copy(out, error);
    for (size_t i = 0; copy && dtype_is_float(in->dtype) && i < copy->count; i++)
        if (is_out_of_range(tensor_real(in, i), out->dtype)) tensor_set_int(copy, i, substitute);
    trace_set(trace, node->outputs[0], datum_of_tensor(copy));
    return copy != NULL;
}

Run run_substituted(const Task *task, const Map *casts, int64_t substitute) {
    Trace trace = {0};
    Ids nodes = trace_start(&trace, task);
    Run run = {0};
    bool ran = true;
    for (size_t i = 0; ran && i < nodes.count; i++) {
        const Node *node = model_node(task->model, nodes.items[i]);
        ran = trace_step(&trace, task, node, &run.error) &&
              (!map_has(casts, node->id) || substitute_cast(&trace, node, substitute, &run.error));
    }
    if (ran) run = trace_finish(&trace, task);
    vec_free(&nodes);
    trace_free(&trace);
    return run;
}
