#include "compare/unseen.h"

#include <math.h>

#include "compare/aim/differing.h"
#include "compare/aim/numbers.h"
#include "infer/infer.h"
#include "ops/schema.h"

/* Up to this, the few roundings of an offset stay below 1e-3. */
#define LARGEST_OFFSET 4096
#define LEAST_SWAMPING 0x1p-14
#define FAINTEST_RESULT 1e-20
enum { SWAMPING_FACTOR = 8 };

/* A region that has agreed in trials. */
typedef struct {
    Examiner *examiner;
    const Question *question;
    unsigned findings;
} Suspect;

/* Each of these gives the reason for a doubt, or NULL. */
typedef Name Doubt(const Suspect *suspect);

/* A linear formula errs by less than its results there, and an expanded square by far more. */
static bool is_swamped(const Gap *gap) {
    return gap->kind == GAP_NUMBERS && gap->absolute > LEAST_SWAMPING && gap->largest > FAINTEST_RESULT &&
           gap->absolute > SWAMPING_FACTOR * gap->largest && gap->unit < 1e-6;
}

unsigned findings_of(const Judgement *judgement, const Trial *trial) {
    const Gap *gap = &judgement->gap;
    if (judgement->outcome == OUTCOME_IDENTICAL) return 0;
    bool is_extreme = trial->style == STYLE_LARGE || trial->style == STYLE_TINY || trial->style == STYLE_NAN ||
                      trial->style == STYLE_INFINITE;
    bool rounds = !is_extreme && judgement->outcome <= OUTCOME_TOLERATED && gap->absolute > 0;
    return FOUND_UNLIKE | (rounds ? FOUND_ROUNDING : 0) | (gap->lost_zeros ? FOUND_LOST_ZERO : 0) |
           (trial->plausible && is_swamped(gap) ? FOUND_SWAMPED : 0);
}

static size_t count_nodes(const Question *question, Side side, bool (*test)(const Model *, const Node *)) {
    size_t count = 0;
    EACH_IN (id, question->contents[side])
        count += test(question->models[side], model_node(question->models[side], *id));
    return count;
}

static const Node *first_fragile(Examiner *examiner, const Question *question,
                                 bool (*test)(Fragility *, const Node *)) {
    EACH_IN (id, question->contents[SIDE_BEFORE]) {
        const Node *node = model_node(question->models[SIDE_BEFORE], *id);
        if (test(examiner_fragility(examiner), node)) return node;
    }
    return NULL;
}

/* ---- Narrower types ---- */

static bool computes_in_double(const Model *model, const Node *node) {
    if (!node->input_count || !node_output(node, 0) || node_has_trait(model, node, OP_EXACT | OP_CASTS)) return false;
    return infer_type(model, node->outputs[0])->dtype == DT_DOUBLE && !value_is_stored(model, node->outputs[0]);
}

/* A model computes in double for data on which float is not enough, such as a phase after an hour. */
static Name doubt_width(const Suspect *suspect) {
    const Question *question = suspect->question;
    if (!suspect->findings || !count_nodes(question, SIDE_BEFORE, computes_in_double) ||
        count_nodes(question, SIDE_AFTER, computes_in_double))
        return NULL;
    return name_of("what the original computes in double is now computed in a narrower type; accept that with rtol=");
}

/* The type in which the node sums along a free axis, or NULL. */
static const DTypeTraits *type_of_sum(const Model *model, const Node *node) {
    unsigned traits = node_traits(model, node);
    if (!(traits & (OP_ARITHMETIC | OP_MATMUL)) || traits & OP_ELEMENTWISE || !node_input(node, 0)) return NULL;
    if (size_is_const(type_element_count(infer_type(model, node->inputs[0])))) return NULL;
    return dtype_traits(value_dtype_or_float(model, node_output(node, 0)));
}

/* Up to where a type gives the sums that the original's does. An integer's must be exact. */
static double capacity_for(const DTypeTraits *type, const DTypeTraits *original) {
    return type->kind == KIND_FLOAT && original->kind != KIND_FLOAT ? ldexp(1, type->precision) : type->highest;
}

static size_t count_sums(const Question *question, Side side, const DTypeTraits *type) {
    size_t count = 0;
    EACH_IN (id, question->contents[side])
        count += type_of_sum(question->models[side], model_node(question->models[side], *id)) == type;
    return count;
}

/* The first of the original's sums that can pass that type by the number of its terms. Terms that may be large
 * themselves are left to trials. */
static const Node *sum_beyond(const Suspect *suspect, const DTypeTraits *type) {
    const Model *model = suspect->question->models[SIDE_BEFORE];
    EACH_IN (id, suspect->question->contents[SIDE_BEFORE]) {
        const Node *node = model_node(model, *id);
        const DTypeTraits *own = type_of_sum(model, node);
        if (!own || (own->kind == KIND_FLOAT && type->kind == KIND_FLOAT)) continue;
        if (count_sums(suspect->question, SIDE_AFTER, own) >= count_sums(suspect->question, SIDE_BEFORE, own)) continue;
        double capacity = capacity_for(type, own);
        if (capacity >= own->highest) continue;
        Ranges *ranges = kinship_ranges(&suspect->examiner->kinship);
        double term = range_magnitude(ranges_of(ranges, node->inputs[0]));
        double sum = range_magnitude(ranges_of(ranges, node->outputs[0]));
        if (term <= capacity && term * (LONGEST_SIZE - 2) > capacity && sum > capacity) return node;
    }
    return NULL;
}

/* Pixels and samples are small, so no trial's terms overflow. Those of a whole image or recording do together. */
static Name doubt_sums(const Suspect *suspect) {
    const Question *question = suspect->question;
    const Model *model = question->models[SIDE_AFTER];
    EACH_IN (id, question->contents[SIDE_AFTER]) {
        const DTypeTraits *type = type_of_sum(model, model_node(model, *id));
        if (!type || count_sums(question, SIDE_AFTER, type) <= count_sums(question, SIDE_BEFORE, type)) continue;
        if (sum_beyond(suspect, type))
            return name_format("%s now sums in a type that a long axis can pass; fix the sizes with `dim`, or give a "
                               "range with `input`",
                               node_text(model, model_node(model, *id)).text);
    }
    return NULL;
}

/* ---- Last digits ---- */

/* What the side's sines and powers read, from before its elements are only moved, as when a table is halved. */
static Ids magnified_values(const Question *question, Side side) {
    const Model *model = question->models[side];
    Ids pending = {0}, found = {0};
    Map seen = {0};
    EACH_IN (id, question->contents[side])
        if (node_magnifies(model, model_node(model, *id))) vec_push(&pending, model_node(model, *id)->inputs[0]);
    while (pending.count) {
        ValueId value = vec_pop(&pending);
        if (!value || !map_add(&seen, value)) continue;
        const Node *node = model_node(model, model_value(model, value)->producer);
        bool moves = node && node->input_count && node_has_trait(model, node, OP_MOVES_ELEMENTS);
        for (size_t port = 0; moves && port < node->input_count; port++)
            if (node_port_role(model, node, port) == PORT_DATA) vec_push(&pending, node->inputs[port]);
        if (!moves) vec_push(&found, value);
    }
    vec_free(&pending);
    map_free(&seen);
    return found;
}

static bool magnifies_new_value(Examiner *examiner, const Question *question) {
    Ids old = magnified_values(question, SIDE_BEFORE), now = magnified_values(question, SIDE_AFTER);
    bool is_old = true;
    while (now.count && is_old) {
        ValueId value = vec_pop(&now);
        is_old = false;
        EACH_IN (other, old) is_old = is_old || examine_by_proof(examiner, &(Pair){{*other, value}}, 1);
    }
    vec_free(&old);
    vec_free(&now);
    return !is_old;
}

static ValueId changed_phase(Examiner *examiner, const Question *question) {
    EACH_IN (pair, question->pairs)
        if (value_is_phase(examiner_fragility(examiner), pair->of[SIDE_BEFORE])) return pair->of[SIDE_BEFORE];
    const Node *reader = first_fragile(examiner, question, node_reads_phase);
    return reader && magnifies_new_value(examiner, question) ? reader->inputs[0] : 0;
}

static bool rounds_in_its_own_way(const Model *model, const Node *node) {
    return node_output(node, 0) && value_is_stored(model, node->outputs[0]) && !node_rounds_alike(model, node);
}

/* Whoever folds a table of frequencies makes a choice that was open before. */
static bool folds_table(const Question *question) {
    return count_nodes(question, SIDE_AFTER, rounds_in_its_own_way) <
           count_nodes(question, SIDE_BEFORE, rounds_in_its_own_way);
}

static Name doubt_phases(const Suspect *suspect) {
    const Question *question = suspect->question;
    ValueId phase = suspect->findings & FOUND_ROUNDING ? changed_phase(suspect->examiner, question) : 0;
    if (!phase || folds_table(question)) return NULL;
    return name_format("\"%s\" is rounded otherwise, which a sine or a power magnifies at far positions; give a range "
                       "with `input`, or accept that with rtol=",
                       name_or_empty(model_value(question->models[SIDE_BEFORE], phase)->name));
}

static Name doubt_zeros(const Suspect *suspect) {
    const Question *question = suspect->question;
    bool shows = false;
    if (!(suspect->findings & FOUND_LOST_ZERO)) return NULL;
    EACH_IN (pair, question->pairs)
        shows |= value_is_sensitive(examiner_fragility(suspect->examiner), pair->of[SIDE_BEFORE], SENSITIVE_FLAT);
    const Node *node = shows ? first_fragile(suspect->examiner, question, node_centres_data) : NULL;
    if (!node) return NULL;
    return name_format("where %s gives 0, a rounding error is now left, which a norm or a pole after it magnifies",
                       node_text(question->models[SIDE_BEFORE], node).text);
}

static Name doubt_swamping(const Suspect *suspect) {
    if (!(suspect->findings & FOUND_SWAMPED)) return NULL;
    return name_of("near what the original takes off its input, rounding errors now dwarf the results; give a range "
                   "with `input`");
}

/* ---- What runtimes do in their own way ---- */

static bool normalizes(const Model *model, const Node *node) {
    const OpSchema *schema = node_callee(model, node) ? NULL : node_schema(model, node);
    return schema && schema->def->op_class == CLASS_NORMALIZATION;
}

/* What the results are where all that the region is fed is 0. */
static double largest_offset(const Question *question) {
    Ranges *ranges = ranges_new(question->models[SIDE_BEFORE], (RangeOptions){0});
    double offset = 0;
    EACH_IN (leaf, question->leaves)
        if (leaf->of[SIDE_BEFORE] && !leaf->elements) ranges_assume(ranges, leaf->of[SIDE_BEFORE], range_between(0, 0));
    EACH_IN (pair, question->pairs) offset = fmax(offset, range_magnitude(ranges_of(ranges, pair->of[SIDE_BEFORE])));
    ranges_free(ranges);
    return offset;
}

static bool adds(const Model *model, const Node *node) {
    return node_has_trait(model, node, OP_ADDS);
}

static bool has_layer(const Model *model, const Node *node) {
    return !node_has_trait(model, node, OP_ELEMENTWISE | OP_MOVES_ELEMENTS) && node->input_count &&
           !normalizes(model, node);
}

/* ONNX has a BatchNormalization take its mean off first. Runtimes scale first, which loses a coordinate's digits. */
static Name doubt_offsets(const Suspect *suspect) {
    const Question *question = suspect->question;
    if (!count_nodes(question, SIDE_AFTER, normalizes) || count_nodes(question, SIDE_BEFORE, has_layer) ||
        count_nodes(question, SIDE_AFTER, adds) >= count_nodes(question, SIDE_BEFORE, adds) ||
        largest_offset(question) <= LARGEST_OFFSET)
        return NULL;
    return name_of(
        "a large offset is now taken off inside a normalization, where runtimes scale first and lose digits");
}

/* What selects without naming a number, as Relu does, has its bound at 0. */
static Numbers bounds_of(const Model *model, const Node *node) {
    Numbers bounds = named_numbers(model, node);
    if (!bounds.count) numbers_add(&bounds, 0);
    return bounds;
}

/* A tighter bound, as where two clamps are joined, guards as well. */
static bool keeps_bound(const Question *question, double bound) {
    const Model *model = question->models[SIDE_AFTER];
    EACH_IN (id, question->contents[SIDE_AFTER]) {
        const Node *node = model_node(model, *id);
        Numbers bounds = node_clamps(model, node) ? bounds_of(model, node) : (Numbers){0};
        for (size_t i = 0; i < bounds.count; i++)
            if (fabs(bounds.items[i] - bound) < 0.5) return true;
    }
    return false;
}

static Name doubt_guards(const Suspect *suspect) {
    const Question *question = suspect->question;
    const Model *model = question->models[SIDE_BEFORE];
    EACH_IN (id, question->contents[SIDE_BEFORE]) {
        const Node *node = model_node(model, *id);
        Numbers bounds =
            node_guards_domain(examiner_fragility(suspect->examiner), node) ? bounds_of(model, node) : (Numbers){0};
        for (size_t i = 0; i < bounds.count; i++)
            if (!keeps_bound(question, bounds.items[i]))
                return name_format("%s is gone, and a runtime's function before it can pass its limits by a rounding",
                                   node_text(model, node).text);
    }
    return NULL;
}

static bool leaves_order_open(const Model *model, const Node *node) {
    return node_has_trait(model, node, OP_UNORDERED);
}

static Name doubt_order(const Suspect *suspect) {
    const Question *question = suspect->question;
    if (count_nodes(question, SIDE_AFTER, leaves_order_open) <= count_nodes(question, SIDE_BEFORE, leaves_order_open))
        return NULL;
    return name_of("a result that was sorted may now come in any order, and in onnxruntime does");
}

void judge_unseen(Examiner *examiner, const Region *region, Answer *answer) {
    static Doubt *const doubts[] = {doubt_width,   doubt_sums,     doubt_phases, doubt_zeros,
                                    doubt_offsets, doubt_swamping, doubt_guards, doubt_order};
    for (size_t i = 0; i < COUNT_OF(doubts) && answer->verdict < VERDICT_UNDECIDED; i++) {
        Name reason = doubts[i](&(Suspect){examiner, &region->question, answer->findings});
        if (!reason) continue;
        answer->unused = true;
        answer_conclude(answer, VERDICT_UNDECIDED, "%s", reason);
    }
}
