#include "eval/reuse.h"

#include "ir/fingerprint.h"
#include "tensor/heap.h"
#include "tensor/simd.h"

/* A kept result cannot be overwritten or recycled, which costs about as much for each byte as this much arithmetic
 * divided by 50. */
static const double WORK_FOR_A_BYTE = 4000;
/* In units of arithmetic, and in bytes. */
static const double WORK_OF_A_NODE = 20000;
enum { ENTRY_OVERHEAD = 512 };

typedef struct {
    Datum datum;
    size_t bytes;
    uint64_t last_use; /* the number of an evaluation */
} Entry;

static struct {
    Map entries; /* from keys to Entries */
    /* From weights to numbers that are never given twice. Each is retained, so that its address stays its own. */
    Map weights;
    uint64_t last_weight, evaluation;
    size_t bytes, budget;
    bool full; /* of what this evaluation has used */
} store = {.budget = (size_t)256 << 20};

/* ---- The store ---- */

static void drop_entries(uint64_t used_before) {
    Map kept = {0};
    for (size_t i = 0; i < store.entries.capacity; i++) {
        uint64_t key = store.entries.entries[i].key;
        Entry *entry = key ? map_get_pointer(&store.entries, key) : NULL;
        if (entry && entry->last_use >= used_before) {
            map_put_pointer(&kept, key, entry);
        } else if (entry) {
            store.bytes -= entry->bytes;
            datum_release(entry->datum);
            free(entry);
        }
    }
    map_free(&store.entries);
    store.entries = kept;
}

static void drop_weights(bool all) {
    Map kept = {0};
    for (size_t i = 0; i < store.weights.capacity; i++) {
        MapEntry entry = store.weights.entries[i];
        const Weight *weight = (const Weight *)(uintptr_t)entry.key; // NOLINT(performance-no-int-to-ptr)
        if (weight && !all && weight->refs > 1)
            map_put(&kept, entry.key, entry.value);
        else
            weight_release(weight);
    }
    map_free(&store.weights);
    store.weights = kept;
}

void eval_set_reuse_budget(size_t bytes) {
    store.budget = bytes;
    if (store.bytes <= bytes) return;
    drop_entries(UINT64_MAX);
    drop_weights(true);
}

size_t eval_reuse_bytes(void) {
    return store.bytes;
}

/* What the last evaluation used goes after what earlier ones did. */
static bool make_room(size_t bytes) {
    for (int age = 1; age >= 0 && !store.full && store.bytes + bytes > store.budget; age--) {
        drop_entries(store.evaluation - (uint64_t)age);
        store.full = age == 0;
    }
    return store.bytes + bytes <= store.budget;
}

static bool keep(uint64_t key, Datum datum, size_t bytes) {
    if (map_has(&store.entries, key)) return true;
    if (bytes > store.budget || !make_room(bytes)) return false;
    map_put_pointer(&store.entries, key,
                    mem_copy(&(Entry){datum_retain(datum), bytes, store.evaluation}, sizeof(Entry)));
    store.bytes += bytes;
    /* It has a budget of its own, so it does not count against the evaluation's limit. */
    size_t limit = heap_set_limit(0);
    heap_set_limit(limit + MIN(bytes, SIZE_MAX - limit));
    return true;
}

/* ---- Keys ---- */

typedef struct {
    const Evaluation *evaluation;
    Map graphs; /* their keys so far */
} Keying;

static uint64_t weight_key(const Weight *weight) {
    uint64_t *number = map_slot(&store.weights, (uintptr_t)weight);
    if (!*number) {
        *number = ++store.last_weight;
        weight_retain(weight);
    }
    return hash_combine(SLOT_WEIGHT, *number);
}

static uint64_t datum_key(Datum datum) {
    if (datum.tensor) return hash_combine(tensor_hash(datum.tensor), datum.tensor->stands_for);
    uint64_t key = hash_combine(datum.kind, datum.list ? datum.list->dtype : 0);
    for (size_t i = 0; datum.list && i < datum.list->count; i++)
        key = hash_combine(key, datum_key(datum.list->items[i]));
    return key;
}

static uint64_t graph_key(Keying *keying, GraphId id, int depth);

static uint64_t attrs_key(Keying *keying, uint64_t key, const Attr *attrs, size_t count, int depth) {
    for (const Attr *attr = attrs; count && attr < attrs + count; attr++) {
        key = hash_combine(hash_pointer(hash_pointer(key, attr->name), attr->reference), attr->kind);
        if (!attr_holds_weights(attr) && !attr_holds_graphs(attr)) key = hash_pointer(key, attr->items);
        for (size_t i = 0; attr_holds_weights(attr) && i < attr->count; i++)
            key = hash_combine(key, weight_key(attr->weights[i]));
        for (size_t i = 0; attr_holds_graphs(attr) && i < attr->count; i++)
            key = hash_combine(key, graph_key(keying, attr->graphs[i], depth + 1));
    }
    return key;
}

/* All of a node but what it reads. Its id keys its random stream, or those of the nodes inside it. */
static uint64_t node_key(Keying *keying, const Node *node, int depth) {
    const Model *model = keying->evaluation->model;
    GraphId callee = node_callee(model, node);
    uint64_t key = hash_pointer(hash_pointer(node->id, node->op), node->domain);
    key = hash_combine(key, callee ? graph_key(keying, callee, depth + 1)
                                   : (uint64_t)graph_opset(model, node->graph, node->domain));
    for (size_t port = 0; port < node->output_count; port++) key = hash_combine(key, node->outputs[port] != 0);
    return attrs_key(keying, hash_combine(key, node->input_count), node->attrs, node->attr_count, depth);
}

/* Inside a subgraph or a function, a value is known by its id, and by what it is fed or has stored. */
static uint64_t inner_value_key(const Keying *keying, uint64_t key, ValueId id) {
    const Value *value = model_value(keying->evaluation->model, id);
    const Feed *feed = value ? map_get_pointer(&keying->evaluation->fed, id) : NULL;
    key = hash_combine(key, id);
    if (feed) return hash_combine(key, datum_key(feed->datum));
    return value && value->weight ? hash_combine(key, weight_key(value->weight)) : key;
}

static uint64_t ports_key(const Keying *keying, uint64_t key, const Port *ports, size_t count) {
    for (size_t i = 0; i < count; i++) key = hash_pointer(inner_value_key(keying, key, ports[i].value), ports[i].type);
    return hash_combine(key, count);
}

static uint64_t graph_key(Keying *keying, GraphId id, int depth) {
    if (depth > MAX_NESTING || !map_add(&keying->graphs, id)) return map_get(&keying->graphs, id);
    const Model *model = keying->evaluation->model;
    const Graph *graph = model_graph(model, id);
    uint64_t key = attrs_key(keying, graph->role, graph->parameters.items, graph->parameters.count, depth);
    key = ports_key(keying, ports_key(keying, key, graph->inputs.items, graph->inputs.count), graph->outputs.items,
                    graph->outputs.count);
    Ids nodes = graph_nodes(model, id);
    for (size_t i = 0; i < nodes.count; i++) {
        const Node *node = model_node(model, nodes.items[i]);
        key = hash_combine(key, node_key(keying, node, depth));
        for (size_t port = 0; port < node->input_count; port++) key = inner_value_key(keying, key, node->inputs[port]);
        for (size_t port = 0; port < node->output_count; port++) key = hash_combine(key, node->outputs[port]);
    }
    vec_free(&nodes);
    map_put(&keying->graphs, id, key);
    return key;
}

static void compute_keys(Reuse *reuse) {
    const Frame *frame = reuse->frame;
    const Plan *plan = frame->plan;
    const EvalOptions *options = frame->evaluation->options;
    Keying keying = {frame->evaluation};
    uint64_t manner = hash_combine(hash_combine(options->seed, options->widened), simd_level());
    manner = hash_combine(hash_combine(manner, options->max_iterations), operator_generation());
    for (size_t index = 1; index < plan->slots.count; index++) {
        const Slot *slot = &plan->slots.items[index];
        if (slot->source == SLOT_FED) reuse->keys[index] = datum_key(frame->cells[index].datum);
        if (slot->source == SLOT_WEIGHT) reuse->keys[index] = weight_key(slot->value->weight);
        if (slot->source == SLOT_MISSING) reuse->keys[index] = SLOT_MISSING;
    }
    for (size_t i = 0; i < plan->instructions.count; i++) {
        const Instruction *instruction = &plan->instructions.items[i];
        const uint32_t *reads = plan_reads(plan, instruction), *writes = plan_writes(plan, instruction);
        uint64_t key = hash_combine(manner, node_key(&keying, instruction->node, 0));
        for (size_t k = 0; k < instruction->read_count; k++) key = hash_combine(key, reuse->keys[reads[k]]);
        for (size_t port = 0; port < instruction->node->output_count; port++)
            if (writes[port]) reuse->keys[writes[port]] = hash_combine(key, port) | 1;
    }
    map_free(&keying.graphs);
}

/* ---- One evaluation ---- */

/* True if some output that is needed is not at hand. Results that are not needed this time count as used too, since the
 * next edit may fall just after one of them. */
static bool look_up_outputs(Reuse *reuse, const Instruction *instruction) {
    const uint32_t *writes = plan_writes(reuse->frame->plan, instruction);
    bool lacking = false;
    for (size_t port = 0; port < instruction->node->output_count; port++) {
        if (!writes[port]) continue;
        Cell *cell = &reuse->frame->cells[writes[port]];
        Entry *entry = map_get_pointer(&store.entries, reuse->keys[writes[port]]);
        if (entry) entry->last_use = store.evaluation;
        if (entry && cell->remaining) cell->datum = datum_retain(entry->datum);
        lacking = lacking || (!entry && cell->remaining);
    }
    return lacking;
}

void reuse_open(Reuse *reuse, Frame *frame) {
    const Plan *plan = frame->plan;
    *reuse = (Reuse){frame, NEW_ARRAY(uint64_t, plan->slots.count), NEW_ARRAY(double, plan->slots.count),
                     NEW_ARRAY(bool, plan->instructions.count + 1)};
    store.evaluation++;
    store.full = false;
    drop_weights(false);
    compute_keys(reuse);
    for (size_t i = plan->instructions.count; i-- > 0;) {
        const Instruction *instruction = &plan->instructions.items[i];
        const uint32_t *reads = plan_reads(plan, instruction);
        reuse->needed[i] = look_up_outputs(reuse, instruction);
        for (size_t k = 0; !reuse->needed[i] && k < instruction->read_count; k++)
            if (reads[k]) frame->cells[reads[k]].remaining--;
    }
}

void reuse_offer(Reuse *reuse, const Instruction *instruction, double arithmetic) {
    const Plan *plan = reuse->frame->plan;
    const uint32_t *reads = plan_reads(plan, instruction), *writes = plan_writes(plan, instruction);
    double before = 0;
    for (size_t k = 0; k < instruction->read_count; k++) before = MAX(before, reuse->work[reads[k]]);
    /* What ran inside a subgraph or a function was not counted, and may be any amount. */
    bool is_opaque =
        instruction->callee || instruction->read_count > instruction->node->input_count || isnan(arithmetic);
    double work = is_opaque ? INFINITY : before + arithmetic + WORK_OF_A_NODE;
    for (size_t port = 0; port < instruction->node->output_count; port++) {
        Datum datum = reuse->frame->cells[writes[port]].datum;
        size_t bytes = datum_bytes(datum) + ENTRY_OVERHEAD * (1 + (datum.list ? datum.list->count : 0));
        bool kept =
            datum.kind && work >= WORK_FOR_A_BYTE * (double)bytes && keep(reuse->keys[writes[port]], datum, bytes);
        if (datum.kind && !kept) reuse->work[writes[port]] = work;
    }
}

void reuse_close(Reuse *reuse) {
    free(reuse->keys);
    free(reuse->work);
    free(reuse->needed);
}
