/* Lists the faults of a model, or of what changed in it. */
#include "base/interrupt.h"
#include "infer/declared.h"
#include "infer/engine.h"
#include "infer/structure.h"
#include "ir/changes.h"
#include "onnx/onnx.h"

bool types_contradict_in_kind(const Type *a, const Type *b) {
    if (!a || !b || !a->kind || !b->kind) return false;
    if (a->kind != b->kind) return a->kind != TYPE_SPARSE && b->kind != TYPE_SPARSE;
    return (a->dtype && b->dtype && a->dtype != b->dtype) || types_contradict_in_kind(a->element, b->element);
}

bool types_contradict(const Type *a, const Type *b) {
    if (types_contradict_in_kind(a, b)) return true;
    if (!a || !b || !a->kind || a->kind != b->kind) return false;
    if (a->rank == RANK_UNKNOWN || b->rank == RANK_UNKNOWN) return types_contradict(a->element, b->element);
    for (int axis = 0; a->rank == b->rank && axis < a->rank; axis++)
        if (a->dims[axis] >= 0 && b->dims[axis] >= 0 && a->dims[axis] != b->dims[axis]) return true;
    return a->rank != b->rank;
}

static void check_output(Inference *inference, Survey *survey, const Port *port) {
    const Value *value = model_value(survey->model, port->value);
    const Type *inferred = demand_fact(inference, port->value)->type;
    if (value && types_contradict_in_kind(port->type, inferred))
        survey_fault(survey, value->producer, value->id, "the output \"%s\" is declared as %s, but is %s",
                     name_or_empty(value->name), type_text(port->type).text, type_text(inferred).text);
}

static void check_weight(Survey *survey, NodeId node, const Value *value, const Weight *weight) {
    Name problem = weight_problem(weight);
    if (!problem) return;
    survey_fault(survey, node, value ? value->id : 0, "%s", problem);
    vec_last(survey->faults).unchecked = weight_has_newer_type(weight);
}

static void check_value(Survey *survey, const Value *value) {
    survey_value(survey, value);
    if (!value->weight) return;
    check_weight(survey, 0, value, value->weight);
    const Port *port = value_input_port(survey->model, value);
    if (port && types_contradict(port->type, value->weight->type))
        survey_fault(survey, 0, value->id, "the input \"%s\" is declared as %s, but its initializer is %s",
                     name_or_empty(value->name), type_text(port->type).text, type_text(value->weight->type).text);
}

static void check_node(Survey *survey, const Node *node) {
    survey_node(survey, node);
    survey_cycles(survey, node->id);
    for (const Attr *attr = node->attrs; attr < node->attrs + node->attr_count; attr++)
        for (size_t i = 0; attr_holds_weights(attr) && i < attr->count; i++)
            check_weight(survey, node->id, NULL, attr->weights[i]);
}

static bool check_graphs(const Model *model, Faults *faults, Error *error) {
    Survey survey = {model, faults};
    EACH_GRAPH (graph, model) survey_graph(&survey, model_graph(model, graph));
    survey_recursion(&survey);
    EACH_VALUE (value, model) check_value(&survey, model_value(model, value));
    EACH_NODE (node, model)
        if (!interrupted()) check_node(&survey, model_node(model, node));

    Inference inference = inference_begin(model);
    inference.faults = faults;
    EACH_GRAPH (graph, model)
        if (model_graph(model, graph)->role == GRAPH_FUNCTION) run_nodes_in_order(&inference, graph);
    run_nodes_in_order(&inference, model->main);
    const Graph *main = model_graph(model, model->main);
    for (size_t i = 0; i < main->outputs.count; i++) check_output(&inference, &survey, &main->outputs.items[i]);
    inference_end(&inference);
    survey_free(&survey);
    return keep_going(error);
}

/* These faults are neither a node's nor structural, since what the model computes is clear all the same. */
static void check_declarations(const Model *model, Faults *faults) {
    if (model->header.ir_version <= 0)
        vec_push(faults, (Fault){.message = NAME("the model states no IR version; a change of opset gives it one")});
    EACH_IN (opset, model_graph(model, model->main)->opsets) {
        if (!opset->assumed) continue;
        Name message = name_format(
            "the file imports no opset of the domain \"%s\", which ONNX forbids and onnxruntime runs; `save` adds one",
            opset->domain);
        vec_push(faults, (Fault){.message = message, .unchecked = true, .tolerated = true});
    }
    list_mistyped_declarations(model, faults);
}

bool check_model(const Model *model, Faults *faults, Error *error) {
    if (check_graphs(model, faults, error)) check_declarations(model, faults);
    return keep_going(error);
}

/* ---- Only what changed ---- */

typedef struct {
    Inference earlier, later;
    Survey survey;
    Ids pending; /* nodes */
    Map listed, graphs;
} Recheck;

static void list_node(Recheck *recheck, NodeId node) {
    if (node && map_add(&recheck->listed, node)) vec_push(&recheck->pending, node);
}

static void recheck_uses(Recheck *recheck, ValueId value) {
    const Model *model = recheck->survey.model;
    EACH_USE (use, model, value) {
        const Graph *graph = model_graph(model, use.graph);
        list_node(recheck, graph ? graph->owner : use.node);
        if (graph && graph->id == model->main)
            check_output(&recheck->later, &recheck->survey, &graph->outputs.items[use.port]);
    }
}

static void recheck_value(Recheck *recheck, ValueId id) {
    const Value *value = model_value(recheck->survey.model, id);
    if (!value) return;
    check_value(&recheck->survey, value);
    if (!facts_equal(demand_fact(&recheck->earlier, id), demand_fact(&recheck->later, id))) recheck_uses(recheck, id);
}

static void recheck_node(Recheck *recheck, const Node *node) {
    Inference *inference = &recheck->later;
    const Model *model = inference->model;
    check_node(&recheck->survey, node);
    if (node->graph == model->main) {
        Ids reads = {0};
        for (node_reads(model, node, &reads); reads.count;) demand_fact(inference, vec_pop(&reads));
        vec_free(&reads);
        inference->faults = recheck->survey.faults;
        inference->in_order = true;
        run_node(inference, node);
        inference->in_order = false;
        inference->faults = NULL;
    }
    list_node(recheck, model_graph(model, node->graph)->owner);
    for (size_t port = 0; port < node->output_count; port++) recheck_value(recheck, node->outputs[port]);
}

/* What a removed node or initializer defined may still be read. */
static void recheck_undefined(Recheck *recheck, ValueId id) {
    const Model *model = recheck->survey.model;
    const Value *value = model_value(model, id);
    if (!value || value->producer || value->weight) return;
    EACH_USE (use, model, id) {
        list_node(recheck, use.node);
        if (use.graph && map_add(&recheck->graphs, use.graph))
            survey_graph(&recheck->survey, model_graph(model, use.graph));
    }
}

static void recheck_namesakes(Recheck *recheck, ValueId id, ValueId except) {
    const Model *model = recheck->survey.model;
    if (!model_value(model, id)) return;
    EACH_KEY (namesake, model_values_named(model, model_value(model, id)->name))
        if (namesake != except) survey_value(&recheck->survey, model_value(model, (ValueId)namesake));
}

static bool any_in_function(const Model *model, const Ids *nodes) {
    for (size_t i = 0; i < nodes->count; i++)
        if (graph_root(model, model_node(model, nodes->items[i])->graph)->role == GRAPH_FUNCTION) return true;
    return false;
}

static void check_listed_changes(const Model *before, const Model *model, const Changes *changes, Faults *faults) {
    Recheck recheck = {inference_begin(before), inference_begin(model), {model, faults}};
    for (size_t i = 0; i < changes->added.count; i++) list_node(&recheck, changes->added.items[i]);
    for (size_t i = 0; i < changes->changed.count; i++) list_node(&recheck, changes->changed.items[i]);
    for (size_t i = 0; i < changes->removed.count + changes->changed.count; i++) {
        size_t removed = changes->removed.count;
        const Node *node =
            model_node(before, i < removed ? changes->removed.items[i] : changes->changed.items[i - removed]);
        for (size_t port = 0; port < node->output_count; port++) recheck_undefined(&recheck, node->outputs[port]);
    }
    for (size_t i = 0; i < changes->weights.count; i++) {
        recheck_value(&recheck, changes->weights.items[i]);
        recheck_undefined(&recheck, changes->weights.items[i]);
        recheck_namesakes(&recheck, changes->weights.items[i], changes->weights.items[i]);
    }
    for (size_t i = 0; i < changes->renamed.count; i++) recheck_namesakes(&recheck, changes->renamed.items[i], 0);
    for (size_t i = 0; i < recheck.pending.count && !interrupted(); i++)
        recheck_node(&recheck, model_node(model, recheck.pending.items[i]));
    inference_end(&recheck.earlier);
    inference_end(&recheck.later);
    survey_free(&recheck.survey);
    vec_free(&recheck.pending);
    map_free(&recheck.listed);
    map_free(&recheck.graphs);
}

static bool check_reach(const Model *before, const Model *model, Faults *faults, Error *error) {
    Changes changes = model_changes(before, model);
    bool reaches_all = changes.graphs.count || before->header.ir_version != model->header.ir_version ||
                       any_in_function(model, &changes.added) || any_in_function(model, &changes.changed);
    if (reaches_all)
        check_graphs(model, faults, error);
    else
        check_listed_changes(before, model, &changes, faults);
    changes_free(&changes);
    return keep_going(error);
}

static uint64_t fault_key(const Fault *fault) {
    if (!fault->node && !fault->value) return (uintptr_t)fault->message;
    return hash_mix((uint64_t)fault->node << 32 | fault->value) | 1;
}

static uint64_t operator_key(const Node *node) {
    return hash_mix((uintptr_t)node->op ^ hash_mix((uintptr_t)node->domain)) | 1;
}

/* A node or value that was at fault already is not the change's doing. Outlining and inlining give a node a new id, so
 * neither is a new node of an operator whose faulty node is gone, or lay in a function. */
bool check_changes(const Model *before, const Model *model, Faults *faults, Error *error) {
    Faults found = {0}, earlier = {0};
    bool ok = check_reach(before, model, &found, error), any_fault = false;
    for (size_t i = 0; i < found.count; i++) any_fault |= !found.items[i].unchecked;
    if (ok && any_fault) ok = check_graphs(before, &earlier, error);
    Map known = {0};
    for (size_t i = 0; i < earlier.count; i++) {
        if (earlier.items[i].unchecked) continue;
        map_add(&known, fault_key(&earlier.items[i]));
        const Node *node = model_node(before, earlier.items[i].node);
        if (node && (!model_node(model, node->id) || graph_root(before, node->graph)->role == GRAPH_FUNCTION))
            map_add(&known, operator_key(node));
    }
    for (size_t i = 0; i < found.count; i++) {
        const Node *node = model_node(model, found.items[i].node);
        bool moved = node && !model_node(before, node->id) && map_has(&known, operator_key(node));
        if (!moved && !map_has(&known, fault_key(&found.items[i]))) vec_push(faults, found.items[i]);
    }
    map_free(&known);
    vec_free(&found);
    vec_free(&earlier);
    return ok;
}
