/* Putting one value in the place of another, and clearing away what that leaves dead. */
#include "ir/records.h"

typedef VEC(Use) Uses;

EditMark edit_mark(const Model *draft) {
    return (EditMark){draft->lineage->last_node, draft->lineage->last_value};
}

static void move_uses(Model *draft, Uses *uses, ValueId to) {
    for (size_t i = 0; i < uses->count; i++) rewire_input(draft, uses->items[i].node, uses->items[i].port, to);
    vec_free(uses);
}

/* The inputs that read the value, of nodes with ids above `after` and up to `last`. */
static Uses uses_by_nodes(const Model *model, ValueId value, NodeId after, NodeId last) {
    Uses uses = {0};
    for (Use use = value_next_use(model, value, key_of(after, UINT32_MAX)); use.node && use.node <= last;
         use = value_next_use(model, value, use.key))
        vec_push(&uses, use);
    return uses;
}

static void define_as(Model *draft, ValueId id, const Value *definition) {
    Value *value = writable_value(draft, id);
    value->producer = definition->producer;
    value->port = definition->port;
    if (definition->producer) writable_node(draft, definition->producer)->outputs[definition->port] = id;
    edit_set_weight(draft, id, definition->weight);
}

static ValueId trade_definitions(Model *draft, ValueId old, ValueId replacement, EditMark mark) {
    Value was_old = *model_value(draft, old), was_replacement = *model_value(draft, replacement);
    Uses of_replacement = uses_by_nodes(draft, replacement, 0, UINT32_MAX);
    Uses of_old = uses_by_nodes(draft, old, mark.last_node, UINT32_MAX);
    weight_retain(was_old.weight);
    define_as(draft, old, &was_replacement);
    define_as(draft, replacement, &was_old);
    weight_release(was_old.weight);
    move_uses(draft, &of_replacement, old);
    move_uses(draft, &of_old, replacement);
    return replacement;
}

static bool can_trade(const Value *old, const Value *replacement, EditMark mark) {
    if (old->is_input || replacement->is_input || value_is_output(replacement) || old->graph != replacement->graph)
        return false;
    return replacement->id > mark.last_value || (value_is_output(old) && replacement->producer);
}

/* An output keeps its name, so where the replacement has one of its own to keep, an Identity joins the two. */
static ValueId copy_to_output(Model *draft, ValueId old, ValueId replacement, EditMark mark) {
    const Value *output = model_value(draft, old);
    const Node *producer = model_node(draft, output->producer);
    if (output->is_input || (node_is(producer, "Identity") && node_input(producer, 0) == replacement)) return 0;
    Node spec = {.graph = output->graph, .place = producer ? producer->place : 0, .op = NAME("Identity")};
    ValueId copy = edit_add_value(draft, spec.graph, fresh_value_name(draft, output->name));
    spec.inputs = &replacement;
    spec.outputs = &copy;
    spec.input_count = spec.output_count = 1;
    edit_add_node(draft, &spec);
    return trade_definitions(draft, old, copy, mark);
}

ValueId edit_replace(Model *draft, ValueId old, ValueId replacement, EditMark mark) {
    if (old == replacement || (model_value(draft, old)->is_held && !model_value(draft, old)->uses)) return 0;
    if (can_trade(model_value(draft, old), model_value(draft, replacement), mark))
        return trade_definitions(draft, old, replacement, mark);
    Uses uses = uses_by_nodes(draft, old, 0, mark.last_node);
    bool moved = uses.count > 0;
    move_uses(draft, &uses, replacement);
    if (!value_is_output(model_value(draft, old))) return old;
    ValueId holder = copy_to_output(draft, old, replacement, mark);
    return holder || !moved ? holder : old;
}

static void exchange_ids(ValueId *ids, size_t count, ValueId a, ValueId b) {
    for (size_t i = 0; i < count; i++) ids[i] = ids[i] == a ? b : ids[i] == b ? a : ids[i];
}

bool edit_replace_all(Model *draft, const ValueId *olds, const ValueId *replacements, size_t count, EditMark mark) {
    ValueId *pending = mem_copy(replacements, count * sizeof *pending);
    bool changed = false;
    Ids unwanted = {0};
    for (size_t i = 0; i < count; i++) {
        if (!olds[i] || !pending[i]) continue;
        ValueId replacement = pending[i], holder = edit_replace(draft, olds[i], replacement, mark);
        /* After a trade each id has the other's definition, which later replacements must follow. */
        if (holder == replacement) exchange_ids(pending + i + 1, count - i - 1, olds[i], holder);
        changed |= holder != 0;
        vec_push(&unwanted, holder);
        vec_push(&unwanted, holder == replacement ? olds[i] : replacement);
    }
    for (size_t i = 0; i < unwanted.count; i++) edit_prune(draft, unwanted.items[i]);
    vec_free(&unwanted);
    free(pending);
    return changed;
}

static bool has_used_output(const Model *model, const Node *node) {
    for (size_t port = node->output_count; port-- > 0;)
        if (node->outputs[port] && model_value(model, node->outputs[port])->uses) return true;
    return false;
}

void edit_hold(Model *draft, ValueId value) {
    writable_value(draft, value)->is_held = true;
}

void edit_prune(Model *draft, ValueId value) {
    Ids suspects = {0};
    for (vec_push(&suspects, value); suspects.count;) {
        const Value *suspect = model_value(draft, vec_pop(&suspects));
        if (!suspect || suspect->uses || suspect->is_input || suspect->is_held) continue;
        const Node *producer = model_node(draft, suspect->producer);
        if (!producer) {
            edit_remove_value(draft, suspect->id);
        } else if (!has_used_output(draft, producer)) {
            node_reads(draft, producer, &suspects);
            edit_remove_node(draft, producer->id);
        }
    }
    vec_free(&suspects);
}
