/* The calls of functions that one run has worked out. Without them, n functions that each call the one before twice
 * would take 2^n steps. */
#include "infer/engine.h"
#include "ir/fingerprint.h"

/* What else decides how a body is gone through, and what is reported of it. */
typedef struct {
    const Faults *faults;
    const SizeDemands *demands;
    bool unreached, as_checker;
} Manner;

typedef struct {
    const Graph *function;
    Manner manner;
    Attr *attrs;
    size_t attr_count, input_count, output_count;
    Fact facts[]; /* the inputs, then the outputs */
} KnownCall;

static Manner manner_of(const Inference *inference) {
    return (Manner){inference->faults, inference->demands, inference->unreached, inference->as_checker};
}

static bool same_manner(Manner a, Manner b) {
    return a.faults == b.faults && a.demands == b.demands && a.unreached == b.unreached && a.as_checker == b.as_checker;
}

static uint64_t key_of(const Inference *inference, const FunctionCall *call) {
    uint64_t hash = hash_combine(hash_combine(call->function->id, call->output_count), inference->unreached);
    for (size_t i = 0; i < call->attrs.count; i++)
        hash = hash_combine(hash, fingerprint_attr(&call->attrs.items[i], WEIGHTS_BY_CONTENTS));
    for (size_t i = 0; i < call->input_count; i++) {
        const Fact *fact = call->inputs[i];
        if (fact) hash = hash_pointer(hash_pointer(hash, fact->type), fact->elements);
        hash = hash_combine(hash, fact && fact->constant ? tensor_hash(fact->constant) : 0);
    }
    return hash | 1;
}

static bool has_arguments(const KnownCall *known, const FunctionCall *call) {
    if (known->function != call->function || known->attr_count != call->attrs.count ||
        known->input_count != call->input_count || known->output_count != call->output_count)
        return false;
    for (size_t i = 0; i < known->attr_count; i++) {
        const Attr *a = &known->attrs[i], *b = &call->attrs.items[i];
        if (a->name != b->name || a->reference != b->reference || !attr_same_value(a, b)) return false;
    }
    for (size_t i = 0; i < known->input_count; i++)
        if (!facts_equal(&known->facts[i], call->inputs[i] ? call->inputs[i] : &(Fact){0})) return false;
    return true;
}

bool recall_call(Inference *inference, const FunctionCall *call) {
    const KnownCall *known = inference->frame ? map_get_pointer(&inference->calls, key_of(inference, call)) : NULL;
    if (!known || !same_manner(known->manner, manner_of(inference)) || !has_arguments(known, call)) return false;
    for (size_t i = 0; i < call->output_count; i++) call->outputs[i] = fact_share(&known->facts[call->input_count + i]);
    return true;
}

static void free_call(KnownCall *known) {
    if (!known) return;
    for (size_t i = 0; i < known->input_count + known->output_count; i++) fact_clear(&known->facts[i]);
    free(known->attrs);
    free(known);
}

/* Only calls inside functions multiply. */
void remember_call(Inference *inference, const FunctionCall *call) {
    if (!inference->frame) return;
    KnownCall *known = mem_alloc(1, sizeof *known + (call->input_count + call->output_count) * sizeof(Fact));
    *known = (KnownCall){
        call->function,    manner_of(inference), mem_copy(call->attrs.items, call->attrs.count * sizeof(Attr)),
        call->attrs.count, call->input_count,    call->output_count};
    for (size_t i = 0; i < call->input_count; i++)
        if (call->inputs[i]) known->facts[i] = fact_share(call->inputs[i]);
    for (size_t i = 0; i < call->output_count; i++) known->facts[call->input_count + i] = fact_share(&call->outputs[i]);
    uint64_t key = key_of(inference, call);
    free_call(map_get_pointer(&inference->calls, key));
    map_put_pointer(&inference->calls, key, known);
}

void forget_calls(Inference *inference) {
    Map *calls = &inference->calls;
    for (size_t i = 0; i < calls->capacity; i++)
        if (calls->entries[i].key) free_call(map_get_pointer(calls, calls->entries[i].key));
    map_free(calls);
}
