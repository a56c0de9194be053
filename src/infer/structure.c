#include "infer/structure.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/interrupt.h"

void survey_fault(Survey *survey, NodeId node, ValueId value, const char *format, ...) {
    Error error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    fail(&error, "%s", error.message); /* which keeps it on one line */
    va_end(arguments);
    if (node) fail_at(&error, "%s", node_text(survey->model, model_node(survey->model, node)).text);
    vec_push(survey->faults, (Fault){node, value, false, name_of(error.message), .structural = true});
}

void survey_free(Survey *survey) {
    map_free(&survey->indexed);
    map_free(&survey->scopes);
    map_free(&survey->visits);
}

Phrase graph_text(const Model *model, const Graph *graph) {
    const Node *owner = model_node(model, graph->owner);
    if (graph->role == GRAPH_FUNCTION)
        return phrase("the function %s.%s", name_or_empty(graph->domain), name_or_empty(graph->name));
    if (!owner) return phrase("the graph");
    return phrase("the subgraph \"%s\" of %s", name_or_empty(graph->name), node_text(model, owner).text);
}

/* ---- Names ---- */

static bool is_defined(const Value *value) {
    return value->producer || value->weight || value->is_input;
}

static Phrase definition_text(const Model *model, const Value *value) {
    if (value->producer) return node_text(model, model_node(model, value->producer));
    return phrase(value->is_input ? "an input" : "an initializer");
}

static uint64_t scope_key(GraphId graph, Name name) {
    return (uint64_t)graph << 32 | name_index(name);
}

static const Value *first_named(Survey *survey, GraphId graph, Name name) {
    if (map_add(&survey->indexed, (uintptr_t)name)) {
        EACH_KEY (id, model_values_named(survey->model, name)) {
            const Value *value = model_value(survey->model, (ValueId)id);
            uint64_t *first = map_slot(&survey->scopes, scope_key(value->graph, name));
            if (!*first && is_defined(value)) *first = id;
        }
    }
    return model_value(survey->model, (ValueId)map_get(&survey->scopes, scope_key(graph, name)));
}

/* An outer value that exists by the time this one's subgraph runs, under the same name. */
static const Value *hidden_value(Survey *survey, const Value *value) {
    const Model *model = survey->model;
    for (const Node *owner = model_node(model, model_graph(model, value->graph)->owner); owner;
         owner = model_node(model, model_graph(model, owner->graph)->owner)) {
        const Value *outer = first_named(survey, owner->graph, value->name);
        if (outer && (!outer->producer || model_node(model, outer->producer)->place < owner->place)) return outer;
    }
    return NULL;
}

static void warn_of_twin(Survey *survey, const Value *value) {
    survey_fault(survey, 0, value->id, "the initializer \"%s\" is there twice, which ONNX forbids and onnxruntime runs",
                 value->name);
    vec_last(survey->faults).unchecked = vec_last(survey->faults).tolerated = true;
}

static void survey_name(Survey *survey, const Value *value) {
    const Model *model = survey->model;
    if (!name_size(value->name)) {
        survey_fault(survey, value->producer, value->id, "%s has no name",
                     value->producer ? "an output" : definition_text(model, value).text);
        return;
    }
    if (keyset_count(model_values_named(model, value->name)) == 1) return;
    const Value *other = first_named(survey, value->graph, value->name);
    if (other == value) other = value->producer ? hidden_value(survey, value) : NULL;
    if (other && other->weight && value->weight)
        warn_of_twin(survey, value);
    else if (other)
        survey_fault(survey, 0, value->id, "\"%s\" is assigned twice, by %s and by %s; rename one of them", value->name,
                     definition_text(model, other).text, definition_text(model, value).text);
}

void survey_value(Survey *survey, const Value *value) {
    if (!is_defined(value)) return;
    survey_name(survey, value);
    if (value->producer && (value->weight || value->is_input))
        survey_fault(survey, value->producer, value->id, "assigns \"%s\", which is already %s",
                     name_or_empty(value->name), value->is_input ? "an input" : "an initializer");
}

/* ---- Nodes and graphs ---- */

/* NULL if the value can be read in that graph. */
static const char *reading_problem(const Model *model, ValueId id, GraphId graph) {
    const Value *value = model_value(model, id);
    if (!value || !is_defined(value)) return "which no node, input or initializer defines";
    return graph_encloses(model, value->graph, graph) ? NULL : "which is defined in a graph that it cannot see";
}

static const char *name_of_value(const Model *model, ValueId id) {
    const Value *value = model_value(model, id);
    return value ? name_or_empty(value->name) : "";
}

void survey_node(Survey *survey, const Node *node) {
    const Model *model = survey->model;
    for (uint32_t port = 0; port < node->input_count; port++) {
        ValueId input = node->inputs[port];
        const char *problem = input ? reading_problem(model, input, node->graph) : NULL;
        if (problem)
            survey_fault(survey, node->id, input, "input %u reads \"%s\", %s", port, name_of_value(model, input),
                         problem);
    }
    for (uint32_t port = 0; port < node->output_count; port++) {
        const Value *output = model_value(model, node->outputs[port]);
        if (output && (output->producer != node->id || output->port != port))
            survey_fault(survey, node->id, output->id, "output %u assigns \"%s\", which %s assigns too", port,
                         name_or_empty(output->name), definition_text(model, output).text);
    }
    for (const Attr *attr = node->attrs; attr < node->attrs + node->attr_count; attr++)
        if (attr->reference && graph_root(model, node->graph)->role != GRAPH_FUNCTION)
            survey_fault(survey, node->id, 0, "the attribute %s refers to @%s, but the node is in no function",
                         name_or_empty(attr->name), attr->reference);
}

void check_node_names(const Model *model, Faults *faults) {
    Survey survey = {model, faults};
    EACH_NODE (id, model) {
        const Node *node = model_node(model, id);
        if (name_size(node->name) && !map_add(&survey.scopes, scope_key(node->graph, node->name)))
            survey_fault(&survey, id, 0, "an earlier node of %s has the same name; rename one of them",
                         graph_text(model, model_graph(model, node->graph)).text);
    }
    survey_free(&survey);
}

static void survey_ports(Survey *survey, const Graph *graph, const Port *ports, size_t count, bool outputs) {
    const Model *model = survey->model;
    Map listed = {0};
    for (size_t i = 0; i < count; i++) {
        ValueId value = ports[i].value;
        const char *problem = reading_problem(model, value, graph->id);
        if (!problem && !map_add(&listed, value) && !(outputs && graph->role != GRAPH_FUNCTION))
            problem = "which is listed twice";
        if (!problem && outputs && model_value(model, value)->graph != graph->id)
            problem = "which belongs to an outer graph; pass it through an Identity";
        if (!problem && graph->role == GRAPH_MAIN && !outputs && !ports[i].type) problem = "which declares no type";
        if (problem)
            survey_fault(survey, 0, value, "%s %zu of %s is \"%s\", %s", outputs ? "output" : "input", i,
                         graph_text(model, graph).text, name_of_value(model, value), problem);
    }
    map_free(&listed);
}

void survey_graph(Survey *survey, const Graph *graph) {
    survey_ports(survey, graph, graph->inputs.items, graph->inputs.count, false);
    survey_ports(survey, graph, graph->outputs.items, graph->outputs.count, true);
    if (graph->role != GRAPH_FUNCTION) return;
    Node call = {.op = graph->name, .domain = graph->domain, .overload = graph->overload};
    if (node_callee(survey->model, &call) != graph->id)
        survey_fault(survey, 0, 0, "%s is defined twice", graph_text(survey->model, graph).text);
}

/* ---- Cycles, among nodes and among functions ---- */

typedef struct {
    void (*list_next)(const Model *model, uint32_t id, Ids *next);
    /* path[0] to path[count - 1] each lead to the one after, and the last back to the first. */
    void (*report)(Survey *survey, const uint32_t *path, size_t count);
} Relation;

/* Depth first with a stack of its own, on which 0 says to step back. `visits` holds each id's place on the path. */
static void search_cycles(Survey *survey, const Relation *relation, Map *visits, uint32_t start) {
    const uint64_t done = UINT64_MAX;
    Ids stack = {0}, path = {0};
    for (vec_push(&stack, start); stack.count && !interrupted();) {
        uint32_t id = vec_pop(&stack);
        uint64_t place = id ? map_get(visits, id) : 0;
        if (!id && path.count) {
            map_put(visits, vec_pop(&path), done);
        } else if (!place) {
            vec_push(&path, id);
            map_put(visits, id, path.count);
            vec_push(&stack, 0);
            relation->list_next(survey->model, id, &stack);
        } else if (place <= path.count) {
            relation->report(survey, path.items + place - 1, path.count - place + 1);
            map_put(visits, id, done);
        }
    }
    vec_free(&stack);
    vec_free(&path);
}

static void list_producers(const Model *model, NodeId id, Ids *next) {
    const Node *node = model_node(model, id);
    size_t kept = next->count, first = kept;
    node_reads(model, node, next);
    for (size_t i = first; i < next->count; i++) {
        const Value *value = model_value(model, next->items[i]);
        if (value && value->producer && value->graph == node->graph) next->items[kept++] = value->producer;
    }
    next->count = kept;
}

static void report_cycle(Survey *survey, const NodeId *path, size_t count) {
    enum { SHOWN = 4 };
    Text text = {0};
    for (size_t i = 1; i < MIN(count, SHOWN); i++)
        text_format(&text, "%s, which reads from ", node_text(survey->model, model_node(survey->model, path[i])).text);
    if (count > SHOWN) text_format(&text, "%zu more in turn, and the last from ", count - SHOWN);
    survey_fault(survey, path[0], 0, "is on a cycle: it reads from %s%s", text_string(&text),
                 count > 1 ? "it" : "itself");
    text_free(&text);
}

void survey_cycles(Survey *survey, NodeId node) {
    if (!map_has(&survey->visits, node))
        search_cycles(survey, &(Relation){list_producers, report_cycle}, &survey->visits, node);
}

static void list_callees(const Model *model, GraphId graph, Ids *next) {
    EACH_KEY (member, (const KeySet *)table_get(&model->members, graph)) {
        const Node *node = model_node(model, (NodeId)member);
        GraphId callee = node_callee(model, node);
        if (callee) vec_push(next, callee);
        for (const Attr *attr = node->attrs; attr < node->attrs + node->attr_count; attr++)
            for (size_t i = 0; attr_holds_graphs(attr) && i < attr->count; i++)
                list_callees(model, attr->graphs[i], next);
    }
}

static void report_recursion(Survey *survey, const GraphId *path, size_t count) {
    const Model *model = survey->model;
    survey_fault(survey, 0, 0, "%s calls itself%s%s, which ONNX forbids",
                 graph_text(model, model_graph(model, path[0])).text, count > 1 ? " through " : "",
                 count > 1 ? graph_text(model, model_graph(model, path[1])).text : "");
}

void survey_recursion(Survey *survey) {
    Map visits = {0};
    EACH_GRAPH (graph, survey->model)
        if (model_graph(survey->model, graph)->role == GRAPH_FUNCTION)
            search_cycles(survey, &(Relation){list_callees, report_recursion}, &visits, graph);
    map_free(&visits);
}
