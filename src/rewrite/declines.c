#include "rewrite/declines.h"

#include <string.h>

#include "infer/fact.h"
#include "ir/fingerprint.h"

enum { MOST_READS = 192, MOST_USES_LISTED = 8, MOST_PORTS = 256, SEEN_SLOTS = 1024 };

/* An id, and in the lowest bits the table that it is of. */
typedef uint32_t Read;
typedef enum { READ_NODE, READ_VALUE, READ_FACT, READ_GRAPH, READ_FUNCTIONS, READ_IRRELEVANT, READ_UNBOUNDED } ReadKind;
enum { KIND_BITS = 3 };

typedef struct Decline {
    struct Decline *next;
    const Pattern *pattern;
    uint64_t digest;
    uint32_t count, room;
    Read reads[];
} Decline;

/* ---- Watching ---- */

static struct {
    const Model *model; /* NULL if nothing is watched, or the attempt has read too much */
    Read reads[MOST_READS];
    uint32_t count;
    uint8_t places[SEEN_SLOTS]; /* where a read with this hash may be already */
} watch;

static ReadKind kind_of(const Model *model, const Table *table) {
    if (table == &model->nodes) return READ_NODE;
    if (table == &model->values) return READ_VALUE;
    if (table == &model->graphs) return READ_GRAPH;
    if (table == &model->function_names) return READ_FUNCTIONS;
    if (table == &model->facts) return READ_FACT;
    /* They only choose the names of what is built. */
    return table == &model->value_names || table == &model->node_names ? READ_IRRELEVANT : READ_UNBOUNDED;
}

static void note_read(const Table *table, uint32_t id) {
    ReadKind kind = kind_of(watch.model, table);
    Read read = id << KIND_BITS | kind;
    uint8_t *place = &watch.places[read % SEEN_SLOTS];
    if (!id || kind == READ_IRRELEVANT || (*place < watch.count && watch.reads[*place] == read)) return;
    if (kind == READ_UNBOUNDED || read >> KIND_BITS != id || watch.count == MOST_READS) {
        declines_unwatch();
        return;
    }
    *place = (uint8_t)watch.count;
    watch.reads[watch.count++] = read;
}

void declines_watch(const Model *model) {
    watch.model = model;
    watch.count = 0;
    table_observer = note_read;
}

void declines_unwatch(void) {
    watch.model = NULL;
    table_observer = NULL;
}

/* ---- Digests. Records are changed in place and copied at will, so only their contents tell. ---- */

static uint64_t digest_ids(uint64_t hash, const uint32_t *ids, size_t count) {
    for (size_t i = 0; i < count; i++) hash = hash_combine(hash, ids[i]);
    return hash_combine(hash, count);
}

/* Each edit of a node stamps it with an origin, but several edits may share one. */
static uint64_t digest_node(const Node *node) {
    uint64_t hash = hash_pointer(hash_pointer(hash_pointer(node->graph, node->origin), node->op), node->domain);
    for (const Attr *attr = node->attrs; attr < node->attrs + node->attr_count; attr++)
        hash = hash_pointer(hash_pointer(hash, attr->name), attr->items);
    return digest_ids(digest_ids(hash, node->inputs, node->input_count), node->outputs, node->output_count);
}

/* Of many uses the count will do, since whoever goes through them reads their nodes too. */
static uint64_t digest_value(const Value *value) {
    uint64_t uses[MOST_USES_LISTED], count = value_use_count(value);
    uint32_t fields[] = {value->graph, value->producer, value->port, value->is_input | value->is_held << 1};
    uint64_t hash = digest_ids(hash_pointer(count, value->weight), fields, COUNT_OF(fields));
    if (count > MOST_USES_LISTED) return hash_combine(hash, keyset_last(value->uses));
    keyset_list(value->uses, uses);
    for (size_t i = 0; i < count; i++) hash = hash_combine(hash, uses[i]);
    return hash;
}

static uint64_t digest_fact(Fact fact) {
    return hash_pointer(hash_pointer((uint64_t)fact.denominator, fact.type), fact.elements);
}

static uint64_t digest_graph(const Graph *graph) {
    uint32_t fields[] = {graph->parent, graph->owner, (uint32_t)graph->inputs.count, (uint32_t)graph->outputs.count};
    uint64_t hash = digest_ids(0, fields, COUNT_OF(fields));
    EACH_IN (opset, graph->opsets) hash = hash_combine(hash_pointer(hash, opset->domain), (uint64_t)opset->version);
    return hash;
}

static uint64_t digest_read(const Model *model, Read read) {
    uint32_t id = read >> KIND_BITS;
    const void *record;
    switch ((ReadKind)(read % (1 << KIND_BITS))) {
    case READ_NODE: return (record = model_node(model, id)) ? digest_node(record) : 0;
    case READ_VALUE: return (record = model_value(model, id)) ? digest_value(record) : 0;
    case READ_FACT: return model_value(model, id) ? digest_fact(infer_fact(model, id)) : 0;
    case READ_GRAPH: return (record = model_graph(model, id)) ? digest_graph(record) : 0;
    default: return keyset_count(table_get(&model->function_names, id));
    }
}

static uint64_t digest_reads(const Model *model, const Read *reads, size_t count) {
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) hash = hash_combine(hash, digest_read(model, reads[i]));
    return hash;
}

/* ---- The list ---- */

static Decline *find(const Declines *declines, const Pattern *pattern, NodeId root) {
    Decline *decline = root < declines->by_root.count ? declines->by_root.items[root] : NULL;
    while (decline && decline->pattern != pattern) decline = decline->next;
    return decline;
}

bool declines_hold(const Declines *declines, const Model *model, const Pattern *pattern, NodeId root) {
    const Decline *decline = find(declines, pattern, root);
    return decline && decline->digest == digest_reads(model, decline->reads, decline->count);
}

/* Each of its many neighbours would go through all its ports for a digest. */
static bool has_read_wide_node(const Model *model) {
    for (size_t i = 0; i < watch.count; i++) {
        bool is_node = watch.reads[i] % (1 << KIND_BITS) == READ_NODE;
        const Node *node = is_node ? model_node(model, watch.reads[i] >> KIND_BITS) : NULL;
        if (node && node->input_count + node->output_count > MOST_PORTS) return true;
    }
    return false;
}

void declines_add(Declines *declines, const Pattern *pattern, NodeId root) {
    const Model *model = watch.model;
    declines_unwatch();
    if (!model || has_read_wide_node(model)) return;
    Decline *decline = find(declines, pattern, root);
    if (!decline || decline->room < watch.count) {
        while (declines->by_root.count <= root) vec_push(&declines->by_root, NULL);
        decline = arena_alloc(&declines->arena, sizeof *decline + watch.count * sizeof(Read));
        *decline = (Decline){declines->by_root.items[root], pattern, .room = watch.count};
        declines->by_root.items[root] = decline;
    }
    decline->count = watch.count;
    memcpy(decline->reads, watch.reads, watch.count * sizeof(Read));
    decline->digest = digest_reads(model, decline->reads, decline->count);
}

void declines_free(Declines *declines) {
    vec_free(&declines->by_root);
    arena_free(&declines->arena);
}
