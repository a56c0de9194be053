/* How far back two operands are written out: until both read the same values. */
#include "prove/engine.h"

enum { MOST_OPENED = 400, FIRST = 1, SECOND = 2, BOTH = 3 };

typedef struct {
    Prover *prover;
    Map readers; /* from operands to the roots that read them */
    Map passed;  /* to those of them that have been passed on to its inputs */
    Operands pending;
} Walk;

/* Such an operand is a term by itself. */
static bool is_known(Prover *prover, Operand operand) {
    return operand_sizes(prover, operand) || operand_constant(prover, operand);
}

static void add_readers(Walk *walk, Operand operand, uint64_t readers) {
    if (!operand || (map_get(&walk->readers, operand) & readers) == readers) return;
    *map_slot(&walk->readers, operand) |= readers;
    vec_push(&walk->pending, operand);
}

/* New values come first, and then the latest, so that all its readers are mostly known by the time that one is met. */
static uint64_t urgency(const Prover *prover, Operand operand) {
    const Node *node = operand_node(prover, operand);
    return operand_side(operand) == SIDE_AFTER ? UINT64_MAX : node ? (uint64_t)node->place << 32 | node->id : 0;
}

static Operand take_next(Walk *walk) {
    Operand *pending = walk->pending.items;
    size_t best = 0;
    for (size_t i = 1; i < walk->pending.count; i++)
        if (urgency(walk->prover, pending[i]) > urgency(walk->prover, pending[best])) best = i;
    Operand operand = pending[best];
    pending[best] = vec_pop(&walk->pending);
    return operand;
}

static bool stops_at(Prover *prover, Operand operand, CutDepth depth) {
    const Node *node = operand_node(prover, operand);
    if (depth != CUT_PAST_INDICES || !node) return depth == CUT_NEAREST;
    return dtype_is_float(operand_fact(prover, operand).type->dtype) &&
           !node_has_trait(operand_model(prover, operand), node, OP_MOVES_ELEMENTS | OP_CASTS);
}

static void open_operand(Walk *walk, Cut *cut, Operand operand, const Operation *operation) {
    const Node *node = operation->node;
    uint64_t readers = map_get(&walk->readers, operand);
    map_add(&cut->opened, operand);
    map_put(&walk->passed, operand, readers);
    assume_runs(walk->prover, operation);
    cut->reorders |= !(operation->traits & (OP_MOVES_ELEMENTS | OP_ELEMENTWISE)) &&
                     operation->call->def->op_class != CLASS_SHAPE &&
                     dtype_is_float(operation->call->out[0].type.dtype);
    for (size_t port = 0; port < node->input_count; port++)
        if (node_port_role(walk->prover->given.models[operation->side], node, port) != PORT_LIKE)
            add_readers(walk, operand_of(walk->prover, operation->side, node->inputs[port]), readers);
}

static void list_ends(const Walk *walk, Cut *cut, const Operands *closed) {
    for (size_t i = 0; i < closed->count; i++) {
        uint64_t readers = map_get(&walk->readers, closed->items[i]);
        if (readers != BOTH) vec_push(&cut->ends[readers == SECOND], closed->items[i]);
    }
}

Cut cut_between(Prover *prover, Operand first, Operand second, CutDepth depth) {
    Walk walk = {prover};
    Cut cut = {0};
    Operands closed = {0};
    add_readers(&walk, first, FIRST);
    add_readers(&walk, second, SECOND);
    while (walk.pending.count && cut.opened.count < MOST_OPENED && walk.pending.count < MOST_OPENED) {
        Operand operand = take_next(&walk);
        uint64_t readers = map_get(&walk.readers, operand);
        if (readers == BOTH && stops_at(prover, operand, depth)) {
            map_remove(&cut.opened, operand);
        } else if (map_get(&walk.passed, operand) != readers && !is_known(prover, operand)) {
            const Operation *operation = operand_operation(prover, operand);
            if (operation && operation->has_terms)
                open_operand(&walk, &cut, operand, operation);
            else if (operation)
                vec_push(&closed, operand);
        }
        prover->budget--;
    }
    list_ends(&walk, &cut, &closed);
    vec_free(&closed);
    vec_free(&walk.pending);
    map_free(&walk.readers);
    map_free(&walk.passed);
    return cut;
}

void cut_free(Cut *cut) {
    map_free(&cut->opened);
    vec_free(&cut->ends[0]);
    vec_free(&cut->ends[1]);
}
