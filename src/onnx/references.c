#include "onnx/references.h"

#include <string.h>

#include "ir/edit.h"
#include "onnx/import.h"
#include "onnx/onnx.h"
#include "onnx/traverse.h"

enum { TRAINING = 0, DEVICES_FIELD = 26 };

static uint64_t reference_key(GraphId graph, Name name) {
    return (uint64_t)graph << 32 | name_index(name);
}

const Value *visible_value(const Model *model, GraphId graph, Name name) {
    EACH_KEY (id, model_values_named(model, name)) {
        const Value *value = model_value(model, (ValueId)id);
        if (graph_encloses(model, value->graph, graph)) return value;
    }
    return NULL;
}

static const References *references_in(const Model *model) {
    return graph_rest(model_graph(model, model->main)).references;
}

static bool has_function(const Model *model, Name name) {
    return table_get(&model->function_names, name_index(name)) != NULL;
}

/* ---- Binding ---- */

typedef struct {
    Model *model;
    GraphId graph;
    Map seen;
    VEC(Reference) items;
    VEC(Name) functions;
} Binder;

static void bind_part(void *context, Part part, Bytes payload) {
    Binder *binder = context;
    Model *model = binder->model;
    if (part == PART_OPERATOR && has_function(model, name_in(payload))) vec_push(&binder->functions, name_in(payload));
    if (part != PART_VALUE_NAME || !payload.len) return;
    Name name = name_in(payload);
    if (!map_add(&binder->seen, reference_key(binder->graph, name))) return;
    const Value *value = visible_value(model, binder->graph == TRAINING ? model->main : binder->graph, name);
    Reference reference = {name, binder->graph};
    if (value) {
        reference.value = value->id;
        reference.weight_type = value->weight ? value->weight->type : NULL;
        reference.use_count = value_use_count(value);
    }
    vec_push(&binder->items, reference);
}

static void bind_message(Binder *binder, GraphId graph, Part kind, Name rest) {
    binder->graph = graph;
    if (rest) traverse(kind, bytes_of(rest), bind_part, binder);
}

static void hold_weights(Binder *binder) {
    for (size_t i = 0; i < binder->items.count; i++) {
        const Value *value = model_value(binder->model, binder->items.items[i].value);
        if (value && (value->weight || value_is_constant(binder->model, value->id)))
            edit_hold(binder->model, value->id);
    }
}

static void keep(Binder *binder) {
    Model *model = binder->model;
    References references = {.count = binder->items.count, .training_function_count = binder->functions.count};
    references.items = intern(binder->items.items, references.count * sizeof(Reference));
    if (binder->functions.count)
        references.training_functions = intern((void *)binder->functions.items, binder->functions.count * sizeof(Name));
    references.opset = graph_opset(model, model->main, NAME(""));
    Graph spec = *model_graph(model, model->main);
    GraphRest rest = graph_rest(&spec);
    rest.references = intern(&references, sizeof references);
    Notes notes = spec.notes ? *spec.notes : (Notes){0};
    notes.rest = intern(&rest, sizeof rest);
    spec.notes = notes_intern(notes);
    edit_describe_graph(model, model->main, &spec);
}

void references_bind(Model *model) {
    Binder binder = {model};
    Name header = model->header.notes ? model->header.notes->rest : NULL;
    bind_message(&binder, TRAINING, PART_MODEL, header);
    EACH_GRAPH (id, model) {
        const Graph *graph = model_graph(model, id);
        if (graph->role != GRAPH_FUNCTION) bind_message(&binder, id, PART_GRAPH, graph_rest(graph).fields);
    }
    hold_weights(&binder);
    if (wire_field(bytes_of(header), DEVICES_FIELD).data) {
        EACH_NODE (id, model) {
            const Node *node = model_node(model, id);
            bind_message(&binder, node->graph, PART_NODE, node->notes ? node->notes->rest : NULL);
        }
    }
    if (binder.items.count) keep(&binder);
    map_free(&binder.seen);
    vec_free(&binder.items);
    vec_free(&binder.functions);
}

bool onnx_has_references(const Model *model) {
    return references_in(model) != NULL;
}

void onnx_training_values(const Model *model, Ids *values) {
    const References *references = references_in(model);
    for (size_t i = 0; references && i < references->count; i++) {
        const Reference *reference = &references->items[i];
        if (reference->graph == TRAINING && model_value(model, reference->value)) vec_push(values, reference->value);
    }
}

/* ---- Spelling ---- */

typedef struct {
    Speller *speller;
    GraphId graph;
    const Node *node; /* whose ports are meant, if any */
    bool dangles;
} Spelling;

static const Reference *reference_to(Speller *speller, GraphId graph, Name name) {
    const References *references = references_in(speller->model);
    if (references && !speller->by_name.count) {
        EACH_IN (item, *references) map_put_pointer(&speller->by_name, reference_key(item->graph, item->name), item);
    }
    return map_get_pointer(&speller->by_name, reference_key(graph, name));
}

static bool has_port(const Node *node, ValueId value) {
    for (size_t port = 0; port < MAX(node->input_count, node->output_count); port++)
        if (node_input(node, port) == value || node_output(node, port) == value) return true;
    return false;
}

/* A graph or a node that was copied has no references, and goes by the names alone. */
static Name spell_annotated(void *context, Name name) {
    Spelling *spelling = context;
    const Model *model = spelling->speller->model;
    const Reference *reference = reference_to(spelling->speller, spelling->graph, name);
    if (reference && !reference->value) return name;
    const Value *value = reference ? model_value(model, reference->value) : visible_value(model, spelling->graph, name);
    bool fits = value && graph_encloses(model, value->graph, spelling->graph) &&
                (!spelling->node || has_port(spelling->node, value->id));
    spelling->dangles |= !fits;
    return fits ? value->name : name;
}

/* Its own values share a scope with the main graph's, and give way to those. */
static Name spell_trained(void *context, Name name) {
    Speller *speller = ((Spelling *)context)->speller;
    const Reference *reference = reference_to(speller, TRAINING, name);
    if (reference && reference->value) return model_value(speller->model, reference->value)->name;
    Name spelled = name;
    for (int number = 1; visible_value(speller->model, speller->model->main, spelled) ||
                         (spelled != name && reference_to(speller, TRAINING, spelled));
         number++)
        spelled = name_format("%s_training_%d", name, number);
    return spelled;
}

static void spell_list(Spelling spelling, Part kind, Bytes *list, size_t *count) {
    Speller *speller = spelling.speller;
    Rewriting rewriting = {kind == PART_TRAINING ? spell_trained : spell_annotated, &spelling, speller->strip};
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        Text text = {0};
        spelling.dangles = false;
        traverse_rewrite(kind, list[i], &rewriting, &text);
        Bytes spelled = {text.size, arena_alloc(speller->arena, text.size)};
        memcpy(spelled.data, text_string(&text), text.size);
        if (!spelling.dangles) list[kept++] = spelled;
        text_free(&text);
    }
    speller->dropped += *count - kept;
    *count = kept;
}

void spell_graph(Speller *speller, GraphId graph, GraphProto *proto) {
    spell_list((Spelling){speller, graph}, PART_QUANTIZATION, proto->quantization_annotation,
               &proto->n_quantization_annotation);
}

void spell_node(Speller *speller, const Node *node, NodeProto *proto) {
    spell_list((Spelling){speller, node->graph, node}, PART_NODE_DEVICES, proto->device_configurations,
               &proto->n_device_configurations);
}

static bool check_trained(const Model *model, const Reference *reference, Error *error) {
    if (reference->graph != TRAINING || !reference->value) return true;
    const Value *value = model_value(model, reference->value);
    if (!value || value->graph != model->main) return fail(error, "it needs \"%s\", which is gone", reference->name);
    if (reference->weight_type && (!value->weight || value->weight->type != reference->weight_type))
        return fail(error, "it needs \"%s\" as the weight that it was", value->name);
    if (reference->weight_type && reference->use_count && !value->uses)
        return fail(error, "it trains \"%s\", which the graph no longer reads", value->name);
    return true;
}

static bool check_training(const Model *model, Error *error) {
    const References *references = references_in(model);
    if (!references) return true;
    if (references->opset != graph_opset(model, model->main, NAME("")))
        return fail(error, "it is written for opset %d", (int)references->opset);
    for (size_t i = 0; i < references->training_function_count; i++)
        if (!has_function(model, references->training_functions[i]))
            return fail(error, "it calls the function %s, which is gone", references->training_functions[i]);
    for (size_t i = 0; i < references->count; i++)
        if (!check_trained(model, &references->items[i], error)) return false;
    return true;
}

static void note_external(void *found, Part part, Bytes payload) {
    (void)payload;
    *(bool *)found |= part == PART_EXTERNAL_ENTRY;
}

bool spell_training(Speller *speller, ModelProto *proto, Error *error) {
    if (!proto->n_training_info) return true;
    bool external = false;
    for (size_t i = 0; i < proto->n_training_info; i++)
        traverse(PART_TRAINING, proto->training_info[i], note_external, &external);
    if (external) return fail(error, "it has external data of its own, which govsh does not move");
    if (!check_training(speller->model, error)) return false;
    spell_list((Spelling){speller}, PART_TRAINING, proto->training_info, &proto->n_training_info);
    return true;
}

void speller_free(Speller *speller) {
    map_free(&speller->by_name);
}
