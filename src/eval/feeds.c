/* Holds what a caller gives against what the model declares. */
#include <inttypes.h>

#include "base/map.h"
#include "eval/eval.h"
#include "eval/plan.h"
#include "ir/label.h"

typedef struct {
    Map sizes;  /* from dimension names to their sizes */
    Map givers; /* and to the name of the input that first had each */
    Name input;
    bool widened;
    bool names_known; /* all inputs have been seen once, so expressions can be worked out */
    Phrase reason;
} Fit;

static Size given_size(void *context, Size leaf) {
    const Fit *fit = context;
    uintptr_t key = (uintptr_t)size_symbol_name(leaf);
    return key && map_has(&fit->sizes, key) ? (Size)map_get(&fit->sizes, key) : SIZE_UNKNOWN;
}

static bool expression_fits(Fit *fit, Size declared, int64_t size) {
    Size wanted = fit->names_known ? size_map_leaves(declared, given_size, fit) : SIZE_UNKNOWN;
    if (!size_is_const(wanted) || wanted == size) return true;
    fit->reason = phrase(", and %s is %" PRId64, size_text(declared).text, wanted);
    return false;
}

static bool size_fits(Fit *fit, Size declared, int64_t size) {
    if (size_is_const(declared)) return declared == size;
    Name symbol = size_symbol_name(declared);
    if (!symbol) return expression_fits(fit, declared, size);
    uintptr_t key = (uintptr_t)symbol;
    if (!map_has(&fit->sizes, key)) {
        map_put(&fit->sizes, key, (uint64_t)size);
        map_put_pointer(&fit->givers, key, fit->input);
    }
    int64_t earlier = (int64_t)map_get(&fit->sizes, key);
    if (earlier == size) return true;
    fit->reason =
        phrase(", and %s is %" PRId64 " in \"%s\"", symbol, earlier, (Name)map_get_pointer(&fit->givers, key));
    return false;
}

static bool dtype_fits(const Fit *fit, DType declared, DType dtype) {
    return !declared || declared == dtype || (fit->widened && dtype == DT_DOUBLE && dtype_is_float(declared));
}

static bool tensor_fits(Fit *fit, const Type *declared, const Tensor *tensor, bool in_sequence) {
    if (!dtype_fits(fit, declared->dtype, tensor->dtype)) return false;
    /* Runtimes do not hold the items of a sequence to a shape. */
    if (declared->rank == RANK_UNKNOWN || in_sequence) return true;
    bool fits = declared->rank == tensor->rank;
    for (int axis = 0; fits && axis < tensor->rank; axis++)
        fits = type_axis_is_hint(declared, axis) || size_fits(fit, declared->dims[axis], tensor->dims[axis]);
    return fits;
}

static bool datum_fits(Fit *fit, const Type *declared, Datum datum, bool in_sequence) {
    if (!declared || declared->kind == TYPE_UNKNOWN) return true;
    if (declared->kind == TYPE_TENSOR || declared->kind == TYPE_SPARSE)
        return datum.tensor && tensor_fits(fit, declared, datum.tensor, in_sequence);
    if (declared->kind == TYPE_MAP)
        return datum.kind == DATUM_MAP && dtype_fits(fit, declared->dtype, datum.list->items[0].tensor->dtype) &&
               datum_fits(fit, declared->element, datum.list->items[1], true);
    if (datum.kind != (declared->kind == TYPE_SEQUENCE ? DATUM_SEQUENCE : DATUM_OPTIONAL)) return false;
    for (size_t i = 0; i < datum.list->count; i++)
        if (!datum_fits(fit, declared->element, datum.list->items[i], in_sequence || datum.kind == DATUM_SEQUENCE))
            return false;
    return true;
}

static bool feeds_fit(Fit *fit, const Model *model, const Feed *feeds, size_t count, Error *error) {
    for (size_t i = 0; i < count; i++) {
        const Value *value = model_value(model, feeds[i].value);
        const Port *port = value->is_input && value->graph == model->main ? value_input_port(model, value) : NULL;
        fit->input = name_or_empty(value->name);
        if (!port || !feeds[i].datum.kind || datum_fits(fit, port->type, feeds[i].datum, false)) continue;
        Type given = type_of_datum(feeds[i].datum);
        return fail(error, "the input \"%s\" was given %s, but is declared %s%s", fit->input, type_text(&given).text,
                    type_text(port->type).text, fit->reason.text);
    }
    return true;
}

bool eval_check_feeds(const Model *model, const Feed *feeds, size_t count, bool widened, Error *error) {
    Fit fit = {.widened = widened};
    bool ok = feeds_fit(&fit, model, feeds, count, error);
    fit.names_known = true;
    ok = ok && feeds_fit(&fit, model, feeds, count, error);
    map_free(&fit.sizes);
    map_free(&fit.givers);
    return ok;
}

bool eval_missing_inputs(const Model *model, const Feed *feeds, size_t feed_count, const ValueId *wanted,
                         size_t wanted_count, Ids *inputs, Error *error) {
    Map fed = {0};
    for (size_t i = 0; i < feed_count; i++) map_add(&fed, feeds[i].value);
    Plan plan;
    bool ok = plan_compile(&plan, model, 0, &fed, wanted, wanted_count, error);
    const Graph *graph = model_graph(model, model->main);
    for (size_t i = 0; ok && i < graph->inputs.count; i++) {
        uint64_t slot = map_get(&plan.slot_of_value, graph->inputs.items[i].value);
        if (plan.slots.items[slot].source == SLOT_MISSING) vec_push(inputs, graph->inputs.items[i].value);
    }
    plan_free(&plan);
    map_free(&fed);
    return ok;
}
