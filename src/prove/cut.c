/* How far back two operands are written out: until both read the same values. */
#include "prove/engine.h"

enum { MOST_OPENED = 400, FIRST = 1, SECOND = 2, BOTH = 3 };

typedef struct {
    Operand operand;
    uint64_t urgency;
} Pending;

typedef struct {
    Prover *prover;
    Map readers; /* from operands to the roots that read them */
    Map passed;  /* to those of them that have been passed on to its inputs */
    VEC(Pending) pending;
    Operands magnifiers;
} Walk;

/* Such an operand is a term by itself. */
static bool is_known(Prover *prover, Operand operand) {
    return operand_sizes(prover, operand) || operand_constant(prover, operand);
}

/* New values come first, and then the latest, so that all its readers are mostly known by the time that one is met. */
static uint64_t urgency(Prover *prover, Operand operand) {
    const Node *node = operand_node(prover, operand);
    uint64_t is_new = operand_scope(operand) != SIDE_BEFORE;
    return node ? is_new << 63 | (uint64_t)node->place << 31 | node->id : 0;
}

static void add_readers(Walk *walk, Operand operand, uint64_t readers) {
    if (!operand || (map_get(&walk->readers, operand) & readers) == readers) return;
    *map_slot(&walk->readers, operand) |= readers;
    vec_push(&walk->pending, (Pending){operand, urgency(walk->prover, operand)});
}

static Operand take_next(Walk *walk) {
    Pending *pending = walk->pending.items;
    size_t best = 0;
    for (size_t i = 1; i < walk->pending.count; i++)
        if (pending[i].urgency > pending[best].urgency) best = i;
    Operand operand = pending[best].operand;
    pending[best] = vec_pop(&walk->pending);
    return operand;
}

/* The terms must see that a divisor is one, and so is not tiny. */
static bool is_root(const Model *model, const Node *node) {
    return node->input_count == 1 && node_has_trait(model, node, OP_ARITHMETIC) &&
           node_has_trait(model, node, OP_HAS_DOMAIN);
}

static bool stops_at(Prover *prover, Operand operand, CutDepth depth) {
    const Node *node = operand_node(prover, operand);
    if (node && is_root(operand_model(prover, operand), node)) return false;
    if (depth == CUT_NEAREST || depth == CUT_NOWHERE || !node) return depth == CUT_NEAREST;
    return dtype_is_float(operand_fact(prover, operand).type->dtype) &&
           !node_has_trait(operand_model(prover, operand), node, OP_MOVES_ELEMENTS | OP_CASTS);
}

static bool reorders(const Operation *operation) {
    return !(operation->traits & (OP_MOVES_ELEMENTS | OP_ELEMENTWISE)) &&
           operation->call->def->op_class != CLASS_SHAPE && dtype_is_float(operation->call->out[0].type.dtype);
}

static void note_fragility(Walk *walk, Cut *cut, Operand operand, const Node *node) {
    Fragility *fragility = walk->prover->given.fragility;
    if (node_reads_phase(fragility, node)) vec_push(&walk->magnifiers, operand);
    cut->centres |= node_centres_data(fragility, node);
    cut->guards |= cut->depth == CUT_WITH_RANGES && node_guards_domain(fragility, node);
}

static void open_operand(Walk *walk, Cut *cut, Operand operand, const Operation *operation, Operand inside) {
    const Node *node = operation->node;
    uint64_t readers = map_get(&walk->readers, operand);
    map_add(&cut->opened, operand);
    map_put(&walk->passed, operand, readers);
    add_readers(walk, inside, readers);
    if (inside) return;
    assume_runs(walk->prover, operation);
    cut->reorders |= reorders(operation);
    const OpCall *call = operation->call;
    cut->steps |=
        op_has(call, 0) && node_steps(operation->model, node, call->in[0].type->dtype, call->out[0].type.dtype);
    if (operand_side(operand) == SIDE_BEFORE) note_fragility(walk, cut, operand, node);
    for (size_t port = 0; port < node->input_count; port++)
        if (node_port_role(operation->model, node, port) != PORT_LIKE)
            add_readers(walk, operand_of(walk->prover, operation->scope, node->inputs[port]), readers);
}

static void list_ends(const Walk *walk, Cut *cut, const Operands *closed) {
    for (size_t i = 0; i < closed->count; i++) {
        uint64_t readers = map_get(&walk->readers, closed->items[i]);
        if (readers != BOTH) vec_push(&cut->ends[readers == SECOND], closed->items[i]);
    }
}

static Cut walk_back(Prover *prover, Operand first, Operand second, CutDepth depth, Map *stops, bool *overshot) {
    Walk walk = {prover};
    Cut cut = {depth};
    Operands closed = {0};
    add_readers(&walk, first, FIRST);
    add_readers(&walk, second, SECOND);
    while (walk.pending.count && cut.opened.count < MOST_OPENED && walk.pending.count < MOST_OPENED) {
        Operand operand = take_next(&walk);
        uint64_t readers = map_get(&walk.readers, operand);
        if (map_has(stops, operand) || (readers == BOTH && stops_at(prover, operand, depth))) {
            *overshot |= map_has(&cut.opened, operand);
            map_remove(&cut.opened, operand);
            map_add(stops, operand);
        } else if (map_get(&walk.passed, operand) != readers && !is_known(prover, operand)) {
            const Operation *operation = operand_operation(prover, operand);
            Operand inside = operand_inside_call(prover, operand);
            if (operation && (inside || operation->has_terms)) open_operand(&walk, &cut, operand, operation, inside);
            if (operation && !inside && (!operation->has_terms || reorders(operation))) vec_push(&closed, operand);
        }
        prover->budget--;
    }
    list_ends(&walk, &cut, &closed);
    EACH_IN (magnifier, walk.magnifiers) cut.magnifies |= map_get(&walk.readers, *magnifier) != BOTH;
    vec_free(&walk.magnifiers);
    vec_free(&closed);
    vec_free(&walk.pending);
    map_free(&walk.readers);
    map_free(&walk.passed);
    return cut;
}

/* The order of the walk is only a guess. If it went past a value that both read, it is made again, knowing that. */
Cut cut_between(Prover *prover, Operand first, Operand second, CutDepth depth) {
    Map stops = {0};
    bool overshot = false;
    Cut cut = walk_back(prover, first, second, depth, &stops, &overshot);
    if (overshot) {
        cut_free(&cut);
        cut = walk_back(prover, first, second, depth, &stops, &overshot);
    }
    map_free(&stops);
    return cut;
}

void cut_free(Cut *cut) {
    map_free(&cut->opened);
    vec_free(&cut->ends[0]);
    vec_free(&cut->ends[1]);
}
