#include "compare/aim/formulas.h"

enum { MOST_FORMULAS = 16, MOST_NODES = 64 };

typedef struct {
    Size of[MOST_FORMULAS][2]; /* by Side */
    size_t count;
} Formulas;

static void add_formula(Formulas *formulas, Size before, Size after) {
    if (before == SIZE_UNKNOWN || after == SIZE_UNKNOWN || formulas->count == MOST_FORMULAS) return;
    formulas->of[formulas->count][SIDE_BEFORE] = before;
    formulas->of[formulas->count++][SIDE_AFTER] = after;
}

/* Where a known difference is to be made up for, the nodes that would do so are unchanged. */
static bool is_in_question(const Aims *aims, const NodeChange *change) {
    return change->change || aims->question->amends;
}

/* Its partner, or else the node of the second side that has as many of its operator before it. */
static const Node *counterpart(const Aims *aims, const NodeChange *change) {
    if (change->partner) return change->partner;
    size_t rank = 0;
    for (const NodeChange *own = aims->changes.of[SIDE_BEFORE].items; own < change; own++)
        rank += is_in_question(aims, own) && own->node->op == change->node->op;
    EACH_IN (other, aims->changes.of[SIDE_AFTER])
        if (is_in_question(aims, other) && other->node->op == change->node->op && !rank--) return other->node;
    return NULL;
}

static void add_ports(Aim *aim, const Node *before, const Node *after) {
    if (node_output(before, 0) && node_output(after, 0))
        vec_push(&aim->pairs, (Pair){{before->outputs[0], after->outputs[0]}});
    for (size_t port = 0; port < MIN(before->input_count, after->input_count); port++)
        if (before->inputs[port] && after->inputs[port])
            vec_push(&aim->pairs, (Pair){{before->inputs[port], after->inputs[port]}});
}

/* A mean or a pooling hides the length of a slice from the results, so changed nodes count too. */
static void add_size_aim(Aims *aims, AimKind kind) {
    Aim *aim = aims_add(aims, kind, NEED_WANTED, SIDE_BEFORE, NULL, "sizes at which two formulas differ");
    size_t nodes = 0;
    aim->rounds = 2;
    EACH_IN (pair, aims->question->pairs) vec_push(&aim->pairs, *pair);
    EACH_IN (change, aims->changes.of[SIDE_BEFORE]) {
        const Node *other = is_in_question(aims, change) && nodes++ < MOST_NODES ? counterpart(aims, change) : NULL;
        if (other) add_ports(aim, change->node, other);
    }
}

void aim_at_formulas(Aims *aims) {
    if (question_has_free_sizes(aims->question)) add_size_aim(aims, AIM_FORMULAS);
    add_size_aim(aims, AIM_SWEEP);
}

/* Two that differ at the usual sizes have been tried there already. */
static void add_if_unlike(const Sizer *sizer, Formulas *formulas, Size before, Size after) {
    if (before != after && sizer_value(sizer, before) == sizer_value(sizer, after))
        add_formula(formulas, before, after);
}

/* Of the values' shapes, and of those values that are sizes themselves. */
static Formulas unlike_formulas(const Steering *steering) {
    const Question *question = question_of(steering);
    const Sizer *sizer = &steering->trials->sizer;
    Formulas formulas = {0};
    EACH_IN (pair, steering->aim->pairs) {
        const Type *types[2];
        const Size *elements[2];
        for (int side = 0; side < 2; side++) {
            types[side] = infer_type(question->models[side], pair->of[side]);
            elements[side] = infer_elements(question->models[side], pair->of[side]);
        }
        for (int axis = 0; types[0]->rank == types[1]->rank && axis < types[0]->rank; axis++)
            add_if_unlike(sizer, &formulas, types[0]->dims[axis], types[1]->dims[axis]);
        Size count = elements[0] && elements[1] ? MIN(type_element_count(types[0]), type_element_count(types[1])) : 0;
        for (Size i = 0; i < count; i++) add_if_unlike(sizer, &formulas, elements[0][i], elements[1][i]);
    }
    return formulas;
}

static bool some_differ(const Sizer *sizer, const Formulas *formulas) {
    for (size_t i = 0; i < formulas->count; i++) {
        Size before = sizer_value(sizer, formulas->of[i][SIDE_BEFORE]);
        Size after = sizer_value(sizer, formulas->of[i][SIDE_AFTER]);
        if (size_is_const(before) && size_is_const(after) && before != after) return true;
    }
    return false;
}

static bool none_is_empty(const Sizer *sizer, const Formulas *formulas) {
    for (size_t i = 0; i < formulas->count; i++) {
        Size length = sizer_value(sizer, formulas->of[i][SIDE_BEFORE]);
        if (size_is_const(length) && length < 1) return false;
    }
    return true;
}

/* The first of `from`, `from + step` and so on that passes the test as the symbol's value; or -1. */
static int64_t first_value(Steering *steering, Symbol *symbol, int64_t from, int64_t step, const Formulas *formulas,
                           bool (*test)(const Sizer *, const Formulas *)) {
    int64_t usual = symbol->value, found = -1;
    for (int64_t value = from; found < 0 && value <= from + LONGEST_PLAIN_SIZE; value += step) {
        symbol->value = value;
        if (test(&steering->trials->sizer, formulas)) found = value;
    }
    symbol->value = usual;
    return found;
}

/* The search starts from sizes that the model takes. It may need multiples of something, so the second round keeps
 * those. */
bool steer_to_formulas(Steering *steering) {
    Formulas formulas = unlike_formulas(steering);
    for (size_t i = 0; formulas.count && i < steering->trials->sizer.symbols.count; i++) {
        Symbol *symbol = symbol_at(steering, i);
        int64_t step = steering->number == steering->aim->first ? 1 : MAX(symbol->value, 1);
        if (symbol_is_free(symbol))
            symbol->aimed = first_value(steering, symbol, symbol->value, step, &formulas, some_differ);
        if (symbol->aimed >= 0) return steering_refill(steering);
    }
    return false;
}

/* Operators that shrink an axis treat a result of length 1 apart, and plain trials have ones only in their inputs. */
bool steer_to_shortest(Steering *steering) {
    const Question *question = question_of(steering);
    const Type *type = question->pairs.count
                           ? infer_type(question->models[SIDE_BEFORE], question->wanted[SIDE_BEFORE].items[0])
                           : NULL;
    bool above_one = false;
    for (int axis = 0; type && axis < type->rank; axis++) {
        Formulas length = {0};
        if (!size_is_const(type->dims[axis])) add_formula(&length, type->dims[axis], 1);
        for (size_t i = 0; length.count && i < steering->trials->sizer.symbols.count; i++) {
            Symbol *symbol = symbol_at(steering, i);
            if (!symbol_is_free(symbol) || size_replace(type->dims[axis], symbol->key, 1) == type->dims[axis]) continue;
            int64_t least = first_value(steering, symbol, 1, 1, &length, none_is_empty);
            if (least > 1) symbol->aimed = MAX(symbol->aimed, least);
            above_one |= least > 1;
        }
    }
    return above_one && steering_refill(steering);
}
