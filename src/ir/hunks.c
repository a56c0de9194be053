/* A hunk ends at the values that both models have. So two rewrites that touch stay two hunks, and all that served only
 * to compute one such value, before and after, is one. What several hunks shared, such as a mask, is a hunk of its own.
 */
#include "ir/hunks.h"

#include "base/interrupt.h"
#include "ir/fingerprint.h"

typedef struct {
    const ModelPair *pair;
    Hunks found;
    Map entry_of[2]; /* by side and node */
    Ids leader;      /* by entry, for union-find; the first is unused */
} Sorter;

static NodeId node_on(const Sorter *sorter, const HunkEntry *entry, Side side) {
    if (entry->mark == MARK_REMOVED) return side == SIDE_BEFORE ? entry->node : 0;
    return side == SIDE_AFTER ? entry->node : partner_node(sorter->pair, SIDE_AFTER, entry->node);
}

static uint32_t entry_at(const Sorter *sorter, Side side, NodeId node) {
    return node ? (uint32_t)map_get(&sorter->entry_of[side], node) : 0;
}

static void add_entry(Sorter *sorter, Mark mark, NodeId node) {
    HunkEntry entry = {mark, node};
    vec_push(&sorter->found.entries, entry);
    uint32_t position = (uint32_t)sorter->found.entries.count;
    vec_push(&sorter->leader, position);
    for (Side side = SIDE_BEFORE; side <= SIDE_AFTER; side++)
        if (node_on(sorter, &entry, side)) map_put(&sorter->entry_of[side], node_on(sorter, &entry, side), position);
}

static bool has_new_elements(const ModelPair *pair, ValueId later) {
    const Value *before = model_value(pair->models[SIDE_BEFORE], partner_value(pair, SIDE_AFTER, later));
    const Value *after = model_value(pair->models[SIDE_AFTER], later);
    return before->weight && after->weight;
}

static void add_entries(Sorter *sorter, const Changes *changes) {
    const Ids *lists[] = {[MARK_REMOVED] = &changes->removed, &changes->added, &changes->changed};
    for (Mark mark = MARK_REMOVED; mark <= MARK_CHANGED; mark++)
        for (size_t i = 0; i < lists[mark]->count; i++) add_entry(sorter, mark, lists[mark]->items[i]);
    for (size_t i = 0; i < changes->weights.count; i++) {
        if (!has_new_elements(sorter->pair, changes->weights.items[i])) continue;
        EACH_USE (use, sorter->pair->models[SIDE_AFTER], changes->weights.items[i])
            if (use.node && !entry_at(sorter, SIDE_AFTER, use.node)) add_entry(sorter, MARK_REWEIGHTED, use.node);
    }
}

/* ---- Joining ---- */

static uint32_t leader_of(Sorter *sorter, uint32_t entry) {
    uint32_t *leader = sorter->leader.items;
    while (leader[entry] != entry) entry = leader[entry] = leader[leader[entry]];
    return entry;
}

static void join(Sorter *sorter, uint32_t a, uint32_t b) {
    if (!a || !b) return;
    a = leader_of(sorter, a);
    b = leader_of(sorter, b);
    sorter->leader.items[MAX(a, b)] = MIN(a, b);
}

static const Node *node_of(const Sorter *sorter, uint32_t entry, Side side) {
    return model_node(sorter->pair->models[side], node_on(sorter, &sorter->found.entries.items[entry - 1], side));
}

/* With whatever gives its outputs on the other side, and with the owner of a subgraph that only one side has. */
static void join_counterparts(Sorter *sorter, uint32_t entry, Side side, const Node *node) {
    const ModelPair *pair = sorter->pair;
    for (uint32_t port = 0; port < node->output_count; port++) {
        const Value *twin = model_value(pair->models[!side], partner_value(pair, side, node->outputs[port]));
        if (twin) join(sorter, entry, entry_at(sorter, !side, twin->producer));
    }
    if (!partner_graph(pair, side, node->graph))
        join(sorter, entry, entry_at(sorter, side, model_graph(pair->models[side], node->graph)->owner));
}

/* The entry that gives an input which the other side lacks, or 0. */
static uint32_t inner_giver(const Sorter *sorter, Side side, ValueId input) {
    if (!input || partner_value(sorter->pair, side, input)) return 0;
    return entry_at(sorter, side, model_value(sorter->pair->models[side], input)->producer);
}

static void join_sole_reader(Sorter *sorter, uint32_t entry, Side side, const Node *node) {
    uint32_t sole = 0;
    for (uint32_t port = 0; port < node->output_count; port++) {
        if (!inner_giver(sorter, side, node->outputs[port])) continue;
        EACH_USE (use, sorter->pair->models[side], node->outputs[port]) {
            uint32_t reader = leader_of(sorter, entry_at(sorter, side, use.node));
            if (reader && sole && reader != sole) return;
            sole = reader ? reader : sole;
        }
    }
    join(sorter, entry, sole);
}

/* Readers are settled before what they read. */
static void join_side(Sorter *sorter, Side side) {
    uint32_t count = (uint32_t)sorter->found.entries.count, *unsettled_readers = NEW_ARRAY(uint32_t, (size_t)count + 1);
    Ids ready = {0};
    for (uint32_t entry = 1; entry <= count; entry++) {
        const Node *node = node_of(sorter, entry, side);
        if (node) join_counterparts(sorter, entry, side, node);
        for (uint32_t port = 0; node && port < node->input_count; port++)
            unsettled_readers[inner_giver(sorter, side, node->inputs[port])]++;
    }
    for (uint32_t entry = 1; entry <= count; entry++)
        if (!unsettled_readers[entry] && node_of(sorter, entry, side)) vec_push(&ready, entry);
    while (ready.count && !interrupted()) {
        uint32_t entry = vec_pop(&ready);
        const Node *node = node_of(sorter, entry, side);
        join_sole_reader(sorter, entry, side, node);
        for (uint32_t port = 0; port < node->input_count; port++) {
            uint32_t giver = inner_giver(sorter, side, node->inputs[port]);
            if (giver && !--unsettled_readers[giver]) vec_push(&ready, giver);
        }
    }
    vec_free(&ready);
    free(unsettled_readers);
}

/* ---- Likeness. Sums, because the order of entries and attributes says nothing. ---- */

typedef struct {
    uint64_t loose, exact;
    uint64_t constants; /* Constant nodes are shared too freely to count, unless the hunk has nothing else */
    bool touches_nodes;
} Likeness;

static uint64_t hash_wiring(Sorter *sorter, uint32_t entry, Side side, const Node *node) {
    const Model *model = sorter->pair->models[side];
    uint64_t hash = 0;
    for (uint32_t port = 0; port < node->input_count; port++) {
        const Value *value = model_value(model, node->inputs[port]);
        uint32_t giver = value && !value_is_constant(model, value->id) ? entry_at(sorter, side, value->producer) : 0;
        if (giver && leader_of(sorter, giver) == leader_of(sorter, entry))
            hash += hash_combine(port, fingerprint_operator(model_node(model, value->producer)));
    }
    return hash;
}

static uint64_t hash_changed_attrs(const ModelPair *pair, Side side, const Node *node, const Node *twin) {
    uint64_t hash = 0;
    for (const Attr *attr = node->attrs; attr < node->attrs + node->attr_count; attr++) {
        const Attr *other = node_attr(twin, name_or_empty(attr->name));
        if (!other ||
            !(side == SIDE_BEFORE ? attrs_correspond(pair, attr, other) : attrs_correspond(pair, other, attr)))
            hash += fingerprint_attr(attr, WEIGHTS_BY_CONTENTS);
    }
    return hash;
}

/* One number, or a few integers, is a setting like an attribute, and no trained weight. */
static uint64_t hash_setting(const Model *model, ValueId value) {
    const Weight *weight = stored_weight(model, value);
    bool is_setting = weight && weight_count(weight) <= (dtype_is_integer(weight->type->dtype) ? MAX_RANK : 1);
    return is_setting ? weight_hash(weight) : 0;
}

static uint64_t hash_changed_inputs(const ModelPair *pair, const Node *before, const Node *after) {
    uint64_t hash = 0;
    for (size_t port = 0; port < MAX(before->input_count, after->input_count); port++) {
        ValueId old = node_input(before, port), now = node_input(after, port);
        uint64_t was = hash_setting(pair->models[SIDE_BEFORE], old), is = hash_setting(pair->models[SIDE_AFTER], now);
        if (was != is || !reads_same(pair, old, now)) hash += hash_combine(hash_combine(port, was), is);
    }
    return hash;
}

static uint64_t hash_details(const Model *model, const Node *node) {
    uint64_t hash = fingerprint_node(model, node, WEIGHTS_BY_TYPE);
    for (uint32_t port = 0; port < node->input_count; port++)
        hash = hash_combine(hash, hash_setting(model, node->inputs[port]));
    return node_is(node, "Constant") ? hash_combine(hash, hash_setting(model, node_output(node, 0))) : hash;
}

static void add_likeness(Sorter *sorter, uint32_t position, Likeness *likeness) {
    const HunkEntry *entry = &sorter->found.entries.items[position - 1];
    const ModelPair *pair = sorter->pair;
    likeness->touches_nodes |= entry->mark != MARK_REWEIGHTED;
    for (Side side = SIDE_BEFORE; side <= SIDE_AFTER; side++) {
        const Node *node = model_node(pair->models[side], node_on(sorter, entry, side));
        const Node *twin = model_node(pair->models[!side], node_on(sorter, entry, !side));
        if (!node) continue;
        uint64_t hash = hash_combine(fingerprint_operator(node), entry->mark * 2U + side);
        hash = hash_combine(hash, hash_wiring(sorter, position, side, node));
        if (twin) hash = hash_combine(hash, hash_changed_attrs(pair, side, node, twin));
        if (twin && side == SIDE_AFTER) hash = hash_combine(hash, hash_changed_inputs(pair, twin, node));
        if (side == SIDE_AFTER && node->origin && !pair->pairing) hash = hash_pointer(hash, node->origin->rule);
        *(!twin && node_is(node, "Constant") ? &likeness->constants : &likeness->loose) += hash;
        likeness->exact += hash_combine(hash, hash_details(pair->models[side], node));
    }
}

/* ---- Listing ---- */

static void list_hunks(Sorter *sorter) {
    Hunks *found = &sorter->found;
    uint32_t *hunk_of = NEW_ARRAY(uint32_t, found->entries.count + 1);
    for (uint32_t entry = 1; entry <= found->entries.count; entry++) {
        if (leader_of(sorter, entry) != entry) continue;
        vec_push(&found->hunks, (Hunk){0});
        hunk_of[entry] = (uint32_t)found->hunks.count;
    }
    for (uint32_t entry = (uint32_t)found->entries.count; entry; entry--) {
        Hunk *hunk = &found->hunks.items[hunk_of[leader_of(sorter, entry)] - 1];
        found->entries.items[entry - 1].next = hunk->first_entry;
        hunk->first_entry = entry;
        hunk->size++;
    }
    free(hunk_of);
}

typedef struct {
    uint32_t last_hunk;
    uint64_t exact;
} GroupTail;

static void list_groups(Sorter *sorter) {
    Hunks *found = &sorter->found;
    GroupTail *tails = NEW_ARRAY(GroupTail, found->hunks.count + 1);
    Map group_of = {0};
    for (uint32_t hunk = 1; hunk <= found->hunks.count && !interrupted(); hunk++) {
        Likeness likeness = {0};
        for (uint32_t at = found->hunks.items[hunk - 1].first_entry; at; at = found->entries.items[at - 1].next)
            add_likeness(sorter, at, &likeness);
        uint64_t *slot = map_slot(&group_of, (likeness.loose ? likeness.loose : likeness.constants) | 1);
        if (!*slot) {
            vec_push(&found->groups, (HunkGroup){hunk, .exact = true, .only_weights = !likeness.touches_nodes});
            *slot = found->groups.count;
            tails[*slot].exact = likeness.exact;
        } else {
            found->hunks.items[tails[*slot].last_hunk - 1].next = hunk;
        }
        tails[*slot].last_hunk = hunk;
        found->groups.items[*slot - 1].count++;
        found->groups.items[*slot - 1].exact &= tails[*slot].exact == likeness.exact;
    }
    map_free(&group_of);
    free(tails);
}

Hunks hunks_of(const ModelPair *pair, const Difference *difference) {
    Sorter sorter = {pair};
    vec_push(&sorter.leader, 0);
    add_entries(&sorter, &difference->changes);
    join_side(&sorter, SIDE_AFTER);
    join_side(&sorter, SIDE_BEFORE);
    list_hunks(&sorter);
    list_groups(&sorter);
    map_free(&sorter.entry_of[SIDE_BEFORE]);
    map_free(&sorter.entry_of[SIDE_AFTER]);
    vec_free(&sorter.leader);
    return sorter.found;
}

void hunks_free(Hunks *hunks) {
    vec_free(&hunks->entries);
    vec_free(&hunks->hunks);
    vec_free(&hunks->groups);
}
