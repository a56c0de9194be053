/* Making a call, and inferring its outputs. Running it is in run.c. */
#include <string.h>

#include "ops/scratch.h"

static void *carve(char **next, size_t size) {
    void *part = *next;
    *next += size;
    return part;
}

/* One block holds it all, and only what is read gets cleared: this runs once for each node of every evaluation. */
OpCall *call_new(const OpSchema *schema, int64_t opset, size_t input_count, size_t output_count, Error *error) {
    size_t inputs = MAX(MAX(input_count, schema->most_inputs), 1);
    size_t outputs = MAX(MAX(output_count, schema->most_outputs), 1);
    size_t params_size = schema->def->params_size;
    char *next = mem_resize(NULL, 1,
                            sizeof(OpCall) + sizeof(OpScratch) + inputs * (sizeof(OpInput) + sizeof(Type)) +
                                outputs * sizeof(OpOutput) + params_size);
    OpCall *call = carve(&next, sizeof *call);
    *call = (OpCall){.def = schema->def,
                     .schema = schema,
                     .opset = opset,
                     .input_count = input_count,
                     .output_count = output_count,
                     .error = error};
    call->scratch = carve(&next, sizeof(OpScratch));
    *call->scratch = (OpScratch){.input_room = inputs, .output_room = outputs};
    call->scratch->given_types = carve(&next, inputs * sizeof(Type));
    call->in = memset(carve(&next, inputs * sizeof(OpInput)), 0, inputs * sizeof(OpInput));
    call->out = carve(&next, outputs * sizeof(OpOutput));
    call->params = memset(next, 0, params_size);
    for (size_t port = 0; port < outputs; port++) {
        OpOutput *out = &call->out[port];
        out->present = port < output_count;
        out->type = type_unknown();
        out->followed = false;
        out->datum = (Datum){0};
    }
    return call;
}

OpCall *call_for_node(const Model *model, const Node *node, Error *error) {
    const OpSchema *schema = node_schema(model, node);
    if (!schema) {
        node_explain_missing(model, node, error);
        return NULL;
    }
    OpCall *call = call_new(schema, node_opset(model, node), node->input_count, node->output_count, error);
    call->model = model;
    call->attrs = node->attrs;
    call->attr_count = node->attr_count;
    for (size_t port = 0; port < node->output_count; port++) call->out[port].present = node->outputs[port] != 0;
    return call;
}

void call_free(OpCall *call) {
    if (!call) return;
    OpScratch *scratch = call->scratch;
    for (size_t port = 0; port < scratch->input_room; port++) datum_release(call->in[port].datum);
    for (size_t port = 0; port < scratch->output_room; port++) datum_release(call->out[port].datum);
    for (size_t i = 0; i < scratch->blocks.count; i++) free(scratch->blocks.items[i]);
    for (size_t i = 0; i < scratch->tensors.count; i++) tensor_release(scratch->tensors.items[i]);
    vec_free(&scratch->blocks);
    vec_free(&scratch->tensors);
    free(call);
}

/* The type that a datum of a widened run has in the model. */
static Type declared_type(Datum datum) {
    Type type = type_of_datum(datum);
    if (datum.tensor && datum.tensor->stands_for) type.dtype = datum.tensor->stands_for;
    if (!datum.list || !datum.list->count) return type;
    Type item = declared_type(datum.list->items[datum.kind == DATUM_MAP]);
    if (datum.kind != DATUM_OPTIONAL) item.rank = type.element->rank;
    return item.kind == TYPE_TENSOR && item.dtype == type.element->dtype ? type
                                                                         : type_holding(type.kind, type.dtype, &item);
}

void call_give(OpCall *call, size_t port, Datum datum) {
    OpInput *input = &call->in[port];
    Type *type = &call->scratch->given_types[port];
    datum_release(input->datum);
    input->datum = datum;
    input->type = datum.kind ? type : NULL;
    if (datum.kind) *type = declared_type(datum);
}

Datum call_take(OpCall *call, size_t port) {
    Datum datum = call->out[port].datum;
    call->out[port].datum = (Datum){0};
    return datum;
}

/* ---- Inference ---- */

static bool allows_only_tensors(const TypeVariable *variable) {
    for (TypeForm form = FORM_SEQUENCE; form < FORM_COUNT; form++)
        if (variable->dtypes[form]) return false;
    return true;
}

static void start_output(OpCall *call, size_t index, const Type *const *bound) {
    const SchemaPort *port = schema_output(call->schema, index);
    Type *type = &call->out[index].type;
    *type = type_unknown();
    if (!port) return;
    const TypeVariable *variable = &call->schema->variables.items[port->variable];
    const Type *source = port->mixed ? NULL : bound[port->variable];
    if (!source && !allows_only_tensors(variable)) return;
    uint32_t dtypes = variable->dtypes[FORM_TENSOR];
    type->kind = TYPE_TENSOR;
    if (source && source->dtype)
        type->dtype = source->dtype;
    else if (__builtin_popcount(dtypes) == 1)
        type->dtype = (DType)__builtin_ctz(dtypes);
}

/* A shape rule may take an output's type from an attribute, as Cast does, which only the signature can refuse. */
static bool check_output_type(OpCall *call, size_t index, DType started_as) {
    const Type *type = &call->out[index].type;
    const SchemaPort *port = schema_output(call->schema, index);
    if (!port || !call->out[index].present || type->dtype == started_as) return true;
    if (variable_allows(&call->schema->variables.items[port->variable], type)) return true;
    return op_fail(call, "output %zu (%s) would be %s, which %s cannot give at opset %lld", index, port->name,
                   type_text(type).text, call->schema->name, (long long)call->opset);
}

bool call_shape(OpCall *call) {
    const Type *bound[MAX_TYPE_VARIABLES];
    memset((void *)bound, 0, call->schema->variables.count * sizeof *bound);
    for (size_t index = 0; index < call->input_count; index++) {
        const Type *type = call->in[index].type;
        const SchemaPort *port = type && type->kind == TYPE_TENSOR ? schema_input(call->schema, index) : NULL;
        if (port && !port->mixed && (!bound[port->variable] || !bound[port->variable]->dtype))
            bound[port->variable] = type;
    }
    for (size_t index = 0; index < call->scratch->output_room; index++) start_output(call, index, bound);
    for (size_t i = 0; i < call->attr_count; i++)
        if (call->attrs[i].reference) return true;
    DType started_as = call->out[0].type.dtype;
    return (!call->def->shape || call->def->shape(call)) && check_output_type(call, 0, started_as);
}

bool call_infer(OpCall *call) {
    return call_check(call, NULL, NULL) && call_shape(call);
}

/* ---- Arithmetic ---- */

static double element_count(const Type *type) {
    if (type->kind != TYPE_TENSOR) return type->kind ? 0 : NAN;
    if (!type_is_concrete(type)) return NAN;
    double count = 1;
    for (int axis = 0; axis < type->rank; axis++) count *= (double)type->dims[axis];
    return count;
}

double call_arithmetic(const OpCall *call) {
    const OpDef *def = call->def;
    bool only_moves = def->op_class == CLASS_LAYOUT || def->op_class == CLASS_SHAPE || def->op_class == CLASS_CONTROL;
    if (only_moves && !def->arithmetic) return 0;
    double largest = 0;
    for (size_t port = 0; port < call->input_count + call->output_count; port++) {
        const OpOutput *out = port < call->input_count ? NULL : &call->out[port - call->input_count];
        if (out ? !out->present : !op_has(call, port)) continue;
        double count = out && out->datum.tensor ? (double)out->datum.tensor->count
                                                : element_count(out ? &out->type : call->in[port].type);
        if (isnan(count)) return NAN;
        largest = MAX(largest, count);
    }
    return def->arithmetic ? def->arithmetic(call) : largest;
}
