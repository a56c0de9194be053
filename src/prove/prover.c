#include "prove/prover.h"

#include "base/interrupt.h"
#include "infer/infer.h"
#include "prove/engine.h"

enum { NODES_PER_QUESTION = 30000, MOST_PAIRINGS = 4, STEP_SEARCH_NODES = 64 };

Prover *prover_new(Correspondence correspondence) {
    Prover *prover = NEW(Prover);
    prover->given = correspondence;
    return prover;
}

void prover_forget(Prover *prover) {
    map_free(&prover->equals);
    map_free(&prover->rounded);
    assumptions_free(&prover->assumptions);
}

void prover_free(Prover *prover) {
    if (prover) prover_forget(prover);
    free(prover);
}

/* ---- The same operator on equal inputs ---- */

static bool has_attrs_of(const OpSchema *schema, const Node *node, const Node *other) {
    for (const Attr *attr = other->attrs; attr < other->attrs + other->attr_count; attr++) {
        const Attr *own = node_attr(node, attr->name);
        if (attr_is_annotation(attr) || (own && attr_holds_graphs(attr) && !attr->reference)) continue;
        if (!own && schema) own = schema_attr(schema, attr->name);
        if (!own || (!own->items && !node_attr(node, attr->name)) || own->reference != attr->reference) return false;
        if (!attr_same_value(own, attr)) return false;
    }
    return true;
}

bool same_operation(const Model *const *models, const Node *before, const Node *after) {
    if (before->op != after->op || before->domain != after->domain || before->overload != after->overload) return false;
    bool calls = node_callee(models[SIDE_BEFORE], before);
    const OpSchema *schema = calls ? NULL : node_schema(models[SIDE_BEFORE], before);
    if (calls != !!node_callee(models[SIDE_AFTER], after)) return false;
    if (!calls && (!schema || schema != node_schema(models[SIDE_AFTER], after))) return false;
    const SchemaPort *last = schema && schema->outputs.count ? &vec_last(&schema->outputs) : NULL;
    if (last && last->arity >= PORT_ONE_OR_MORE && before->output_count != after->output_count) return false;
    for (size_t port = 0; port < MAX(before->output_count, after->output_count); port++)
        if (!node_output(before, port) != !node_output(after, port)) return false;
    return has_attrs_of(schema, before, after) && has_attrs_of(schema, after, before);
}

static bool inputs_equal(Prover *prover, Operand a, Operand b, bool constants) {
    const Node *x = operand_node(prover, a), *y = operand_node(prover, b);
    for (size_t port = 0; port < MAX(x->input_count, y->input_count); port++) {
        Operand first = operand_on(operand_side(a), node_input(x, port));
        Operand second = operand_on(operand_side(b), node_input(y, port));
        if (!first != !second) return false;
        bool stored = first && value_is_constant(operand_model(prover, a), (ValueId)first);
        if (first && stored == constants && !operands_equal(prover, first, second)) return false;
    }
    return true;
}

static bool are_congruent(Prover *prover, Operand a, Operand b) {
    const Model *models[] = {operand_model(prover, a), operand_model(prover, b)};
    const Node *x = operand_node(prover, a), *y = operand_node(prover, b);
    if (!x || !y || operand_value(prover, a)->port != operand_value(prover, b)->port) return false;
    if (node_callee(models[0], x) || node_has_subgraphs(x) || node_has_trait(models[0], x, OP_RANDOM)) return false;
    /* Constants come first, since they tell one layer from the next at once. */
    return same_operation(models, x, y) && inputs_equal(prover, a, b, true) && inputs_equal(prover, a, b, false);
}

/* ---- Equal elements ---- */

static bool same_type(Prover *prover, Operand a, Operand b) {
    const Type *x = operand_fact(prover, a).type, *y = operand_fact(prover, b).type;
    for (int axis = 0; axis < x->rank; axis++)
        if (!assumptions_give(prover, (Need){NEED_EQUAL, x->dims[axis], y->dims[axis]})) return false;
    return true;
}

static bool may_have_one_type(Prover *prover, Operand a, Operand b) {
    const Type *x = operand_fact(prover, a).type, *y = operand_fact(prover, b).type;
    if (x->kind != TYPE_TENSOR || y->kind != TYPE_TENSOR || !x->dtype || x->dtype != y->dtype) return false;
    if (x->rank == RANK_UNKNOWN || x->rank != y->rank) return false;
    for (int axis = 0; axis < x->rank; axis++)
        if (size_surely_differ(x->dims[axis], y->dims[axis])) return false;
    return true;
}

static bool same_contents(Prover *prover, Operand a, Operand b) {
    const Size *x = operand_sizes(prover, a), *y = x ? operand_sizes(prover, b) : NULL;
    for (int64_t i = y ? followed_count(operand_fact(prover, a).type) : 0; i-- > 0;)
        if (!assumptions_give(prover, (Need){NEED_EQUAL, x[i], y[i]})) return false;
    if (y || !operand_is_constant(prover, a) || !operand_is_constant(prover, b)) return y != NULL;
    const Tensor *first = operand_constant(prover, a), *second = operand_constant(prover, b);
    return first && second && tensor_identical(first, second);
}

/* Whether any two of the nodes without terms, one from each side, turn out to be one. */
static bool pair_ends(Prover *prover, const Cut *cut) {
    bool paired = false;
    for (size_t i = 0; i < cut->ends[0].count; i++) {
        for (size_t j = 0; j < cut->ends[1].count; j++) {
            Operand a = cut->ends[0].items[i], b = cut->ends[1].items[j];
            paired |= operand_node(prover, a)->op == operand_node(prover, b)->op && operands_equal(prover, a, b);
        }
    }
    return paired;
}

static Cut paired_cut(Prover *prover, Operand a, Operand b, CutDepth depth) {
    Cut cut = cut_between(prover, a, b, depth);
    for (int round = 0; round < MOST_PAIRINGS && pair_ends(prover, &cut); round++) {
        cut_free(&cut);
        cut = cut_between(prover, a, b, depth);
    }
    return cut;
}

/* Whether a change of rounding in a value can become a step, as it does before a Floor or a cast to an integer. */
static bool feeds_step(const Prover *prover, Operand operand) {
    const Model *model = operand_model(prover, operand);
    Ids values = {0};
    bool found = false;
    vec_push(&values, (ValueId)operand);
    for (size_t i = 0; i < values.count && i < STEP_SEARCH_NODES && !found; i++) {
        EACH_USE (use, model, values.items[i]) {
            const Node *user = model_node(model, use.node);
            unsigned traits = user ? node_traits(model, user) : 0;
            if (!traits || traits & OP_SHAPE_ONLY || !node_output(user, 0)) continue;
            found |=
                traits & OP_STEPS || (traits & OP_CASTS && !dtype_is_float(infer_type(model, user->outputs[0])->dtype));
            if (traits & (OP_ELEMENTWISE | OP_MOVES_ELEMENTS)) vec_push(&values, user->outputs[0]);
        }
    }
    vec_free(&values);
    return found;
}

static Proof compare_terms(Prover *prover, const Cut *cut, Operand a, Operand b) {
    if (!cut->reorders && elements_equal(prover, cut, a, b, false)) return PROOF_EXACT;
    if (!dtype_is_float(operand_fact(prover, a).type->dtype) || feeds_step(prover, b)) return PROOF_NONE;
    return elements_equal(prover, cut, a, b, true) ? PROOF_OVER_REALS : PROOF_NONE;
}

static bool is_comparable(Prover *prover, Operand a, Operand b) {
    return same_type(prover, a, b) && operand_runs(prover, a);
}

static Proof compare_elements(Prover *prover, Operand a, Operand b) {
    if (!may_have_one_type(prover, a, b)) return PROOF_NONE;
    if (same_contents(prover, a, b) && operand_runs(prover, a)) return PROOF_EXACT;
    Proof proof = PROOF_NONE;
    for (CutDepth depth = CUT_NEAREST; depth < CUT_NOWHERE && !proof && prover->budget > 0; depth++) {
        Cut cut = paired_cut(prover, a, b, depth);
        bool comparable = is_comparable(prover, a, b) || (assume_model_runs(prover) && is_comparable(prover, a, b));
        if (comparable) proof = compare_terms(prover, &cut, a, b);
        cut_free(&cut);
        if (!comparable) break;
    }
    return proof;
}

/* ---- Either ---- */

static bool is_later(const Prover *prover, Operand a, Operand b) {
    const Node *x = operand_node(prover, a), *y = operand_node(prover, b);
    if (operand_side(a) != operand_side(b)) return operand_side(a) == SIDE_AFTER;
    return x && (!y || x->place > y->place);
}

static void note_equal(Prover *prover, Operand later, Operand earlier) {
    if (later == operand_on(SIDE_AFTER, prover->root) || !operand_node(prover, later)) return;
    const Type *x = operand_fact(prover, later).type, *y = operand_fact(prover, earlier).type;
    for (int axis = 0; operand_side(later) == SIDE_BEFORE && x->rank == y->rank && axis < x->rank; axis++)
        assume(prover, (Need){NEED_EQUAL, x->dims[axis], y->dims[axis]});
    map_put(&prover->equals, later, earlier);
    if (prover->inexact) map_add(&prover->rounded, later);
}

static bool share_weight(const Prover *prover, Operand a, Operand b) {
    const Weight *weight = value_weight(operand_model(prover, a), (ValueId)a);
    return weight && weight == value_weight(operand_model(prover, b), (ValueId)b);
}

bool operands_equal(Prover *prover, Operand a, Operand b) {
    a = operand_of(prover, operand_side(a), (ValueId)a);
    b = operand_of(prover, operand_side(b), (ValueId)b);
    if (a == b || share_weight(prover, a, b)) return true;
    Operand later = is_later(prover, b, a) ? b : a, earlier = later == a ? b : a;
    if (--prover->budget < 0 || prover->depth >= MAX_PROOF_DEPTH / 2 || interrupted()) return false;
    /* It stays listed while it is in question, which ends any circle. */
    uint64_t question = hash_mix(hash_mix(later) + earlier) | 1;
    if (operand_side(earlier) == SIDE_AFTER || !map_add(&prover->unequal, question)) return false;
    prover->depth++;
    Proof proof = are_congruent(prover, later, earlier) ? PROOF_EXACT : compare_elements(prover, later, earlier);
    prover->depth--;
    prover->inexact |= proof == PROOF_OVER_REALS;
    if (proof) map_remove(&prover->unequal, question);
    if (proof) note_equal(prover, later, earlier);
    return proof != PROOF_NONE;
}

Proof prover_equal(Prover *prover, ValueId before, ValueId after) {
    const Model *model = prover->given.models[SIDE_BEFORE];
    bool is_claim = prover->given.partner(prover->given.context, after) == before;
    prover->root = is_claim && model_value(prover->given.models[SIDE_AFTER], after)->producer ? after : 0;
    prover->budget = NODES_PER_QUESTION;
    prover->inexact = false;
    bool equal = operands_equal(prover, operand_on(SIDE_AFTER, after), operand_on(SIDE_BEFORE, before));
    operands_forget(prover);
    /* What a node of a subgraph needs holds only while that subgraph runs. */
    if (model_value(model, before)->graph != model->main) prover_forget(prover);
    return !equal ? PROOF_NONE : prover->inexact ? PROOF_OVER_REALS : PROOF_EXACT;
}
