#include "infer/declared.h"

#include "infer/engine.h"
#include "ir/edit.h"
#include "ir/label.h"
#include "ir/origin.h"
#include "onnx/types.h"

/* ---- What can be declared ---- */

static bool checker_may_differ(const Model *model) {
    EACH_NODE (node, model) {
        const Attr *ceil_mode = node_attr(model_node(model, node), "ceil_mode");
        if (ceil_mode && (ceil_mode->reference || (ceil_mode->kind == ATTR_INT && ceil_mode->ints[0]))) return true;
    }
    return false;
}

static Model *infer_as_checker(const Model *model) {
    Model *fork = model_fork(model);
    Inference inference = inference_begin(fork);
    inference.as_checker = true;
    run_nodes_in_order(&inference, fork->main);
    inference_end(&inference);
    return fork;
}

Declarer declarer_start(const Model *model) {
    Declarer declarer = {model, checker_may_differ(model) ? infer_as_checker(model) : NULL};
    const Graph *graph = model_graph(model, model->main);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const Type *type = infer_type(model, graph->inputs.items[i].value);
        for (int axis = 0; axis < type->rank; axis++)
            if (size_hint(type->dims[axis])) ++*map_slot(&declarer.labels, (uintptr_t)size_hint(type->dims[axis]));
    }
    return declarer;
}

void declarer_end(Declarer *declarer) {
    if (declarer->checker) model_release(declarer->checker);
    map_free(&declarer->labels);
}

/* Runtimes take two axes with the same text to be equal, and share buffers on that ground. */
static Size declarable_size(const Declarer *declarer, Size size) {
    Name hint = size_hint(size);
    if (hint && !label_is_placeholder(hint) && map_get(&declarer->labels, (uintptr_t)hint) == 1)
        return size_symbol(hint);
    if (!size_is_named(size)) return SIZE_UNKNOWN;
    bool like_label =
        declarer->labels.count && !size_is_const(size) && map_has(&declarer->labels, (uintptr_t)size_spelling(size));
    return like_label ? SIZE_UNKNOWN : size;
}

static bool numbers_differ(Size a, Size b) {
    return a >= 0 && b >= 0 && a != b;
}

static bool is_disputed(const Type *disputer, const Type *type, int axis) {
    return disputer && disputer->rank == type->rank && numbers_differ(disputer->dims[axis], type->dims[axis]);
}

static const Type *declarable(const Declarer *declarer, const Type *inferred, const Type *disputer) {
    Type type = *inferred;
    if (type.element) type.element = declarable(declarer, type.element, disputer ? disputer->element : NULL);
    if (type.kind == TYPE_TENSOR ? !type.dtype : !type.element) return NULL;
    for (int axis = 0; axis < type.rank; axis++)
        type.dims[axis] =
            is_disputed(disputer, inferred, axis) ? SIZE_UNKNOWN : declarable_size(declarer, type.dims[axis]);
    return type_intern(&type);
}

static const Type *checkers_type(const Declarer *declarer, ValueId value) {
    return declarer->checker ? infer_type(declarer->checker, value) : NULL;
}

const Type *declarable_type(const Declarer *declarer, ValueId value) {
    return declarable(declarer, infer_type(declarer->model, value), checkers_type(declarer, value));
}

/* ---- What is stale ---- */

static Size sample_size(void *context, Size leaf) {
    enum { MULTIPLE_OF_MUCH = 53760 };
    const Model *model = context;
    const Value *origin = model_value(model, opaque_origin(leaf));
    bool of_input = size_symbol_name(leaf) || (origin && origin->is_input && origin->graph == model->main);
    return of_input ? MULTIPLE_OF_MUCH : SIZE_UNKNOWN;
}

/* As where an input's batch was made symbolic by hand, and the output's was left at 1. */
static bool is_wrongly_fixed(const Model *model, Size declared, Size inferred) {
    return !size_is_const(inferred) && numbers_differ(declared, size_map_leaves(inferred, sample_size, (void *)model));
}

static bool output_is_stale(const Model *model, const Type *declared, const Type *inferred) {
    if (!declared || types_contradict_in_kind(declared, inferred)) return false;
    for (int axis = 0; declared->rank == inferred->rank && axis < declared->rank; axis++)
        if (is_wrongly_fixed(model, declared->dims[axis], inferred->dims[axis])) return true;
    return types_contradict(declared, inferred);
}

static void warn(Faults *warnings, const Value *value, const char *what, const Type *declared, const Type *inferred) {
    Name message = name_format("%s \"%s\" is declared as %s, but is %s", what, name_or_empty(value->name),
                               type_text(declared).text, type_text(inferred).text);
    vec_push(warnings, (Fault){value->producer, value->id, false, message});
}

/* onnxruntime goes by value_info only for what a node computes and no output declares. */
static bool info_is_mistyped(const Model *model, const Value *value) {
    return value->info_type && value->producer && !value_output_port(model, value) &&
           graph_root(model, value->graph)->role == GRAPH_MAIN &&
           types_contradict_in_kind(value->info_type, infer_type(model, value->id));
}

static void blame(Faults *faults, const Model *model, ValueId id, const char *what, const Type *declared) {
    warn(faults, model_value(model, id), what, declared, infer_type(model, id));
    vec_last(faults).node = 0;
}

static void list_mistyped_ports(const Model *model, const Port *ports, size_t count, const char *what, Faults *faults) {
    for (const Port *port = ports; port < ports + count; port++)
        if (model_value(model, port->value) && types_contradict_in_kind(port->type, infer_type(model, port->value)))
            blame(faults, model, port->value, what, port->type);
}

void list_mistyped_declarations(const Model *model, Faults *faults) {
    EACH_VALUE (id, model)
        if (info_is_mistyped(model, model_value(model, id)))
            blame(faults, model, id, "in value_info,", model_value(model, id)->info_type);
    EACH_GRAPH (id, model) {
        const Graph *graph = model_graph(model, id);
        if (graph->role != GRAPH_SUB || graph_root(model, id)->role != GRAPH_MAIN) continue;
        list_mistyped_ports(model, graph->inputs.items, graph->inputs.count, "a subgraph's input", faults);
        list_mistyped_ports(model, graph->outputs.items, graph->outputs.count, "a subgraph's output", faults);
    }
}

void list_stale_declarations(const Model *model, Faults *warnings) {
    const Graph *graph = model_graph(model, model->main);
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const Port *port = &graph->outputs.items[i];
        const Type *inferred = infer_type(model, port->value);
        if (output_is_stale(model, port->type, inferred))
            warn(warnings, model_value(model, port->value), "the output", port->type, inferred);
    }
    EACH_VALUE (id, model) {
        const Value *value = model_value(model, id);
        if (value->info_type && types_contradict(value->info_type, infer_type(model, id)) &&
            !info_is_mistyped(model, value))
            warn(warnings, value, "in value_info,", value->info_type, infer_type(model, id));
    }
}

/* ---- Mending ---- */

typedef struct {
    Model *draft;
    Declarer declarer;
    unsigned mode;
    size_t count;
} Mending;

/* The axes that hold keep their names. */
static const Type *mended_axes(const Mending *mending, Port port, const Type *right, unsigned mode) {
    const Type *inferred = infer_type(mending->draft, port.value);
    const Type *disputer = checkers_type(&mending->declarer, port.value);
    Type type = *port.type;
    type.dtype = right->dtype;
    for (int axis = 0; axis < type.rank; axis++) {
        Size declared = type.dims[axis], found = inferred->dims[axis];
        if (numbers_differ(declared, found) || is_disputed(disputer, port.type, axis) ||
            (mode & MEND_FIXED_SIZES && is_wrongly_fixed(mending->draft, declared, found)) ||
            (mode & MEND_SHARPEN && size_is_const(right->dims[axis])))
            type.dims[axis] = right->dims[axis];
    }
    return type_intern(&type);
}

static const Type *mended_type(const Mending *mending, Port port, unsigned mode) {
    const Type *right = declarable_type(&mending->declarer, port.value), *declared = port.type;
    if (!right) return declared;
    /* onnx's checker wants the type of a subgraph's output in one place. */
    if (!declared || !declared->kind) return model_value(mending->draft, port.value)->info_type ? right : declared;
    if (types_contradict_in_kind(declared, right) && !(mode & MEND_ELEMENT_TYPES)) return declared;
    if (declared->kind == TYPE_TENSOR && right->kind == TYPE_TENSOR && declared->rank == right->rank)
        return mended_axes(mending, port, right, mode);
    return types_contradict(declared, infer_type(mending->draft, port.value)) ? right : declared;
}

typedef void (*SetPorts)(Model *draft, GraphId graph, const Port *ports, size_t count);

static void mend_ports(Mending *mending, GraphId graph, const Port *ports, size_t count, SetPorts set_ports) {
    unsigned mode = graph == mending->draft->main ? mending->mode : mending->mode & MEND_ELEMENT_TYPES;
    Port *mended = mem_copy(ports, count * sizeof *ports);
    size_t changed = 0;
    for (size_t i = 0; i < count; i++) {
        if (ports[i].value) mended[i].type = mended_type(mending, ports[i], mode);
        changed += mended[i].type != ports[i].type;
    }
    if (changed) set_ports(mending->draft, graph, mended, count);
    mending->count += changed;
    free(mended);
}

static void drop_stale_info(Mending *mending, ValueId value) {
    const Type *claimed = model_value(mending->draft, value)->info_type;
    if (!claimed) return;
    if (!types_contradict(claimed, infer_type(mending->draft, value)) &&
        !types_contradict(claimed, checkers_type(&mending->declarer, value)))
        return;
    edit_set_info(mending->draft, value, NULL, NULL);
    mending->count++;
}

size_t mend_declarations(Model *draft, unsigned mode) {
    Mending mending = {draft, declarer_start(draft), mode};
    EACH_VALUE (value, draft) drop_stale_info(&mending, value);
    EACH_GRAPH (id, draft) {
        const Graph *graph = model_graph(draft, id);
        if (graph_root(draft, id)->role == GRAPH_FUNCTION) continue;
        if (graph->role == GRAPH_SUB)
            mend_ports(&mending, id, graph->inputs.items, graph->inputs.count, edit_set_inputs);
        graph = model_graph(draft, id);
        mend_ports(&mending, id, graph->outputs.items, graph->outputs.count, edit_set_outputs);
    }
    declarer_end(&mending.declarer);
    return mending.count;
}
