#include "compare/aim/edits.h"

#include <math.h>

#include "compare/aim/numbers.h"
#include "infer/infer.h"
#include "ops/ml/forest.h"
#include "ops/schema.h"

/* A shorter list of integers is a shape, or pads, which can be written in several ways. */
enum { SHORTEST_LIST = 17, LEAST_KEPT_SHARE = 4 };
#define LEAST_EDIT 1e-4
/* From there on, one number in a mask does what another does. */
#define MASKING 1e9

typedef struct {
    size_t lists;  /* those that differ */
    size_t edited; /* those of them in which some entries were changed, and a good share kept */
} Edits;

typedef struct {
    size_t count, kept;
    double largest, largest_change;
} Tally;

static void tally_entry(Tally *tally, double before, double after) {
    bool kept = before == after || (isnan(before) && isnan(after)) || MAX(before, after) <= -MASKING;
    tally->count++;
    tally->kept += kept;
    if (fabs(before) < MASKING) tally->largest = MAX(tally->largest, fabs(before));
    if (!kept)
        tally->largest_change = isnan(before - after) ? INFINITY : MAX(tally->largest_change, fabs(before - after));
}

static void note_list(Edits *edits, Tally tally, bool floats) {
    edits->lists += tally.kept < tally.count;
    edits->edited += tally.largest_change > (floats ? LEAST_EDIT * tally.largest : 0) &&
                     tally.kept * LEAST_KEPT_SHARE >= tally.count && (floats || tally.count >= SHORTEST_LIST);
}

static void compare_weights(Edits *edits, const Tensor *before, const Tensor *after) {
    if (!before || !after || before->dtype != after->dtype || !tensor_same_shape(before, after)) {
        edits->lists += before || after;
        return;
    }
    Tally tally = {0};
    for (Block a = {before}, b = {after}; block_next(&a) && block_next(&b);)
        for (size_t i = 0; i < a.count; i++) tally_entry(&tally, a.reals[i], b.reals[i]);
    note_list(edits, tally, dtype_is_float(before->dtype));
}

static void compare_attrs(Edits *edits, const Attr *before, const Attr *after) {
    if (after && attr_same_value(before, after)) return;
    bool alike = after && before->kind == after->kind && before->count == after->count;
    Tally tally = {.count = !alike};
    for (size_t i = 0; alike && i < before->count; i++) {
        if (before->kind == ATTR_FLOATS)
            tally_entry(&tally, before->floats[i], after->floats[i]);
        else if (before->kind == ATTR_INTS)
            tally_entry(&tally, (double)before->ints[i], (double)after->ints[i]);
        else
            tally_entry(&tally, 0, before->kind != ATTR_STRINGS || before->strings[i] != after->strings[i]);
    }
    note_list(edits, tally, before->kind == ATTR_FLOATS);
}

/* Aims reach the rows of a table, keys, leaves and thresholds, or find that nothing can. */
static bool is_aimed_at(const Model *model, const Node *node) {
    return node_has_forest(model, node) || node_input_in_role(model, node, PORT_KEY) ||
           (node_has_trait(model, node, OP_ELEMENTWISE) && node_has_trait(model, node, OP_EXACT | OP_STEPS));
}

static bool is_edit(const Model *const *models, const Node *before, const Node *after) {
    Edits edits = {0};
    for (size_t i = 0; i < before->attr_count; i++)
        compare_attrs(&edits, &before->attrs[i], node_attr(after, before->attrs[i].name));
    for (size_t port = 0; port < before->input_count; port++) {
        if (port == node_table_port(models[SIDE_BEFORE], before)) continue;
        Tensor *own = stored_tensor(models[SIDE_BEFORE], before->inputs[port]);
        Tensor *other = stored_tensor(models[SIDE_AFTER], node_input(after, port));
        compare_weights(&edits, own, other);
        tensor_release(own);
        tensor_release(other);
    }
    return edits.lists == 1 && edits.edited == 1;
}

/* As the most boxes that are kept. Whether so many are ever found depends on the data, which no aim leads to. */
static bool limits_a_search(const Model *const *models, const Node *before, const Node *after) {
    ValueId own = node_input_in_role(models[SIDE_BEFORE], before, PORT_COUNT);
    if (!own || !node_has_trait(models[SIDE_BEFORE], before, OP_STEPS)) return false;
    Numbers counts = {0};
    numbers_add_stored(&counts, models[SIDE_BEFORE], own);
    numbers_add_stored(&counts, models[SIDE_AFTER], node_input_in_role(models[SIDE_AFTER], after, PORT_COUNT));
    return counts.count > 1;
}

/* Such as the clip of an LSTM. What acts on every element would have shown, so it acts only on rare ones. */
static bool has_other_float(const OpSchema *schema, const Node *node, const Node *other) {
    for (const Attr *attr = node->attrs; attr && attr < node->attrs + node->attr_count; attr++) {
        const Attr *given = node_attr(other, attr->name);
        if (!given) given = schema_attr(schema, attr->name);
        if (attr->kind == ATTR_FLOAT && given && !attr_same_value(attr, given)) return true;
    }
    return false;
}

static const OpSchema *schema_of(const Model *model, const Node *node) {
    return node && !node_callee(model, node) ? node_schema(model, node) : NULL;
}

/* Made-up text matches next to none of a vocabulary or a pattern, so any change to an operator on it may go unseen. */
static bool works_on_text(const Model *model, const Node *node) {
    const OpSchema *schema = schema_of(model, node);
    if (!schema || is_aimed_at(model, node) || node_has_trait(model, node, OP_MOVES_ELEMENTS | OP_CASTS)) return false;
    bool reads_text = node_input(node, 0) && infer_type(model, node->inputs[0])->dtype == DT_STRING;
    return schema->def->op_class == CLASS_TEXT ||
           (reads_text && schema->def->op_class == CLASS_ELEMENTWISE && node->attr_count);
}

static const Node *changed_text_node(const Question *question, const NodeChanges *changes, Side side) {
    EACH_IN (change, changes->of[side])
        if (change->change >= CHANGE_ALTERED && works_on_text(question->models[side], change->node))
            return change->node;
    return NULL;
}

const Node *question_edited_node(const Question *question, const NodeChanges *changes, Side *side) {
    for (int each = SIDE_AFTER; each >= SIDE_BEFORE; each--) {
        const Node *text = changed_text_node(question, changes, *side = each);
        if (text) return text;
    }
    *side = SIDE_AFTER;
    const Model *model = question->models[SIDE_BEFORE];
    NodeChange change = question_only_change(question);
    const OpSchema *schema = schema_of(model, change.node);
    if (!schema || is_aimed_at(model, change.node)) return NULL;
    bool edited = limits_a_search(question->models, change.node, change.partner) ||
                  has_other_float(schema, change.node, change.partner) ||
                  has_other_float(schema, change.partner, change.node) ||
                  is_edit(question->models, change.node, change.partner);
    return edited ? change.partner : NULL;
}
