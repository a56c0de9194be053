/* Constant folding. A node whose result would inflate the file is put off: it stays, but a later node that shrinks the
 * result again may still be folded, and takes it along. */
#include "base/interrupt.h"
#include "eval/eval.h"
#include "infer/infer.h"
#include "ops/schema.h"
#include "ops/traits.h"
#include "rewrite/cleanup.h"

enum {
    MOST_DEFERRED_NODES = 32,        /* behind one value, since each fold runs them again */
    MOST_DEFERRED_BYTES = 256 << 20, /* in one of their results */
    MOST_SHARERS = 64,               /* users among which a constant's bytes are still shared out */
    MOST_ITERATIONS = 100000,        /* of a Loop, which may never end */
    NODE_BYTES = 256,                /* about what a node and its names take in a file */
    FULL_SIZED_FOLDS = 3,            /* whose growth all folds together may have */
    LEAST_QUANTIZED_ELEMENTS = 64,   /* fewer are a table or a flag, not a weight */
};

typedef struct {
    Model *draft;
    size_t growth, hits;
    Map purity;
    Map deferred_nodes; /* by value: how many nodes lie between it and the constants */
    Map deferred_bytes; /* by value: the bytes of the constants that would go with it */
    Ids reads;          /* of the node at hand */
    Error *error;
} Folder;

static bool is_known(const Folder *folder, ValueId value) {
    return value_is_constant(folder->draft, value) || map_has(&folder->deferred_nodes, value);
}

static bool reads_only_known(const Folder *folder, const ValueId *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (values[i] && !is_known(folder, values[i])) return false;
    return true;
}

static size_t stored_bytes(const Folder *folder, ValueId value) {
    const Weight *weight = value_weight(folder->draft, value);
    return weight ? weight_bytes(weight) : map_get(&folder->deferred_bytes, value);
}

/* One user's share of a constant, which leaves the file only once all of its users are folded. */
static size_t freed_share(const Folder *folder, ValueId value) {
    size_t uses = value_use_count(model_value(folder->draft, value));
    if (uses > MOST_SHARERS) return 0;
    EACH_USE (use, folder->draft, value) {
        const Node *user = model_node(folder->draft, use.node);
        if (!user || !reads_only_known(folder, user->inputs, user->input_count)) return 0;
    }
    return stored_bytes(folder, value) / MAX(uses, 1);
}

static size_t freed_bytes(const Folder *folder) {
    size_t bytes = 0;
    for (size_t i = 0; i < folder->reads.count; i++) bytes += freed_share(folder, folder->reads.items[i]);
    return bytes;
}

static bool is_wanted(const Model *model, ValueId value) {
    return value && model_value(model, value)->uses;
}

/* As far as inference knows: a result whose size depends on the data counts as nothing. */
static double expected_bytes(const Model *model, const Node *node) {
    double total = 0;
    for (size_t port = 0; port < node->output_count; port++) {
        if (!is_wanted(model, node->outputs[port])) continue;
        const Type *type = infer_type(model, node->outputs[port]);
        if (!type_is_concrete(type) || !type->dtype) continue;
        double bytes = dtype_traits(type->dtype)->bits / 8.0;
        for (int axis = 0; axis < type->rank; axis++) bytes *= (double)type->dims[axis];
        total += bytes;
    }
    return total;
}

static bool undoes_quantization(const Model *model, const Node *node) {
    unsigned traits = node_traits(model, node);
    if (traits & OP_DEQUANTIZES) return true;
    const Weight *stored = traits & OP_CASTS ? value_weight(model, node_input(node, 0)) : NULL;
    if (!stored || stored->type->dtype == DT_BOOL || weight_count(stored) < LEAST_QUANTIZED_ELEMENTS) return false;
    DType to = infer_type(model, node_output(node, 0))->dtype;
    return dtype_traits(stored->type->dtype)->bits <= 8 && dtype_traits(to)->bits > 8;
}

/* Its meaning depends on the caller of the function that it is in. */
static bool refers_to_caller(const Model *model, const Node *node) {
    for (size_t i = 0; i < node->attr_count; i++)
        if (node->attrs[i].reference) return true;
    return node_has_subgraphs(node) && graph_root(model, node->graph)->role == GRAPH_FUNCTION;
}

static size_t deferred_depth(const Folder *folder) {
    size_t nodes = 0;
    for (size_t i = 0; i < folder->reads.count; i++) nodes += map_get(&folder->deferred_nodes, folder->reads.items[i]);
    return nodes;
}

static void defer(Folder *folder, const Node *node, double bytes) {
    size_t nodes = deferred_depth(folder) + 1, freed = freed_bytes(folder);
    if (nodes > MOST_DEFERRED_NODES || bytes > MOST_DEFERRED_BYTES) return;
    for (size_t port = 0; port < node->output_count; port++) {
        if (!node->outputs[port]) continue;
        map_put(&folder->deferred_nodes, node->outputs[port], nodes);
        map_put(&folder->deferred_bytes, node->outputs[port], freed / node->output_count);
    }
}

static void replace_by_weights(Folder *folder, NodeId node, const ValueId *olds, Weight *const *weights, size_t count) {
    Model *draft = folder->draft;
    GraphId graph = model_node(draft, node)->graph;
    EditMark mark = edit_mark(draft);
    ValueId *constants = NEW_ARRAY(ValueId, count);
    edit_because(draft, NAME("fold"), &node, 1);
    for (size_t i = 0; i < count; i++) constants[i] = edit_add_constant(draft, graph, "folded", weights[i]);
    folder->hits += edit_replace_all(draft, olds, constants, count, mark);
    free(constants);
}

/* Takes over the caller's reference. */
static void replace_by_tensor(Folder *folder, const Node *node, Tensor *tensor) {
    Weight *weight = weight_of_tensor(tensor);
    replace_by_weights(folder, node->id, &(ValueId){node->outputs[0]}, &weight, 1);
    weight_release(weight);
}

/* A sparse constant stays a node, because a sparse initializer has another type. */
static void store_constant(Folder *folder, const Node *node) {
    const Model *model = folder->draft;
    ValueId value = node_output(node, 0);
    if (model->header.ir_version < 4 || model_graph(model, node->graph)->role == GRAPH_FUNCTION) return;
    if (!value_is_constant(model, value) || node_attr(node, "sparse_value")) return;
    Weight *weight = (Weight *)value_weight(model, value);
    Tensor *tensor = weight ? NULL : value_constant(model, value, NULL);
    if (weight) replace_by_weights(folder, node->id, &value, &weight, 1);
    if (tensor) replace_by_tensor(folder, node, tensor);
}

/* What inference has worked out from sizes alone, such as the Shape of a tensor whose sizes are numbers. */
static Tensor *followed_numbers(const Model *model, const Node *node) {
    const Size *elements = node->output_count == 1 && node->outputs[0] ? infer_elements(model, node->outputs[0]) : NULL;
    if (!elements || node_is_unfamiliar(model, node, NULL)) return NULL;
    const Type *type = infer_type(model, node->outputs[0]);
    size_t count = (size_t)type_element_count(type);
    for (size_t i = 0; i < count; i++)
        if (!size_is_const(elements[i])) return NULL;
    Tensor *tensor = tensor_new(type->dtype, type->rank, type->dims, NULL);
    for (size_t i = 0; tensor && i < count; i++) tensor_set_int(tensor, i, elements[i]);
    return tensor;
}

/* Runtimes differ on what ONNX leaves open, so that is theirs to compute. */
static bool refuse_undefined(void *context, const EvalStep *step, Error *error) {
    (void)context;
    return !step->undefined || fail(error, "%s", step->undefined);
}

static void replace_by_results(Folder *folder, const Node *node, Ids wanted, const Datum *results) {
    VEC(Weight *) weights = {0};
    size_t bytes = 0;
    for (size_t i = 0; i < wanted.count && results[i].kind == DATUM_TENSOR; i++) {
        vec_push(&weights, weight_to_keep(tensor_retain(results[i].tensor), eval_memory()));
        bytes += weight_bytes(vec_last(&weights));
    }
    if (weights.count == wanted.count && (bytes <= folder->growth || bytes <= folder->growth + freed_bytes(folder)))
        replace_by_weights(folder, node->id, wanted.items, weights.items, wanted.count);
    else
        defer(folder, node, (double)bytes);
    for (size_t i = 0; i < weights.count; i++) weight_release(weights.items[i]);
    vec_free(&weights);
}

/* A node that fails is left for the run to report, since it may lie in a branch that is never taken. */
static bool is_fatal(const Folder *folder, const Node *node, const Error *failure) {
    bool is_plain = !deferred_depth(folder) && !node_has_subgraphs(node) && !node_callee(folder->draft, node);
    return failure->kind == ERROR_INTERRUPTED || failure->kind == ERROR_SYSTEM ||
           (failure->kind == ERROR_LIMIT && is_plain);
}

static bool run_and_replace(Folder *folder, const Node *node) {
    Ids wanted = {0};
    for (size_t port = 0; port < node->output_count; port++)
        if (is_wanted(folder->draft, node->outputs[port])) vec_push(&wanted, node->outputs[port]);
    if (!wanted.count) return true;
    Datum *results = NEW_ARRAY(Datum, wanted.count);
    EvalOptions options = {.max_iterations = MOST_ITERATIONS, .observe = refuse_undefined};
    Error failure = {0};
    bool ran = eval_values(folder->draft, NULL, 0, wanted.items, wanted.count, &options, results, NULL, &failure);
    bool fatal = !ran && is_fatal(folder, node, &failure);
    if (fatal) fail_as(folder->error, failure.kind, "cannot fold %s", failure.message);
    if (ran) replace_by_results(folder, node, wanted, results);
    for (size_t i = 0; ran && i < wanted.count; i++) datum_release(results[i]);
    free(results);
    vec_free(&wanted);
    return !fatal;
}

static bool fold_node(Folder *folder, const Node *node) {
    const Model *model = folder->draft;
    if (node_is(node, "Constant")) {
        if (!node_is_unfamiliar(model, node, NULL)) store_constant(folder, node);
        return true;
    }
    folder->reads.count = 0;
    node_reads(model, node, &folder->reads);
    if (!reads_only_known(folder, folder->reads.items, folder->reads.count)) {
        Tensor *numbers = followed_numbers(model, node);
        if (numbers) replace_by_tensor(folder, node, numbers);
        return true;
    }
    if (node_is_unfamiliar(model, node, NULL)) return true;
    if (!node_is_pure(model, node, &folder->purity) || refers_to_caller(model, node)) return true;
    if (undoes_quantization(model, node) || value_is_constant(model, node_output(node, 0))) return true;
    double bytes = expected_bytes(model, node);
    if (bytes <= (double)folder->growth || bytes <= (double)(folder->growth + freed_bytes(folder)))
        return run_and_replace(folder, node);
    defer(folder, node, bytes);
    return true;
}

/* Many folds that each add a little would inflate the file too. Allowing all of them or none, and not as many as fit,
 * makes a second run decide as the first did. */
static void limit_total_growth(Folder *folder, Ids nodes) {
    double total = 0;
    for (size_t i = 0; i < nodes.count; i++) {
        const Node *node = model_node(folder->draft, nodes.items[i]);
        folder->reads.count = 0;
        node_reads(folder->draft, node, &folder->reads);
        if (!folder->reads.count || !reads_only_known(folder, folder->reads.items, folder->reads.count)) continue;
        if (undoes_quantization(folder->draft, node)) continue;
        double added = expected_bytes(folder->draft, node) - (double)freed_bytes(folder);
        if (added > NODE_BYTES && added <= (double)folder->growth) total += added;
    }
    if (total > (double)folder->growth * FULL_SIZED_FOLDS) folder->growth = NODE_BYTES;
}

bool fold_constants(Model *draft, size_t growth, size_t *hits, Error *error) {
    Folder folder = {.draft = draft, .growth = growth, .error = error};
    Ids nodes = model_nodes(draft);
    limit_total_growth(&folder, nodes);
    bool ok = true;
    for (size_t i = 0; ok && i < nodes.count; i++) {
        const Node *node = model_node(draft, nodes.items[i]);
        ok = keep_going(error) && (!node || fold_node(&folder, node));
    }
    *hits += folder.hits;
    vec_free(&nodes);
    vec_free(&folder.reads);
    map_free(&folder.purity);
    map_free(&folder.deferred_nodes);
    map_free(&folder.deferred_bytes);
    return ok;
}
