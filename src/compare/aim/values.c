/* Aims at the numbers on which plain operators do something apart: overflow a cast, or carry in a quotient. */
#include <math.h>

#include "compare/aim/numbers.h"
#include "compare/aim/site.h"
#include "infer/infer.h"
#include "prove/steps.h"
#include "tensor/extent.h"

/* Plain trials pass a number up to this. */
enum { FEW = 4 };
/* Beyond it, either way, an exponential is no float but 0 or infinity. */
enum { LAST_EXPONENT = 105 };

static bool other_side_holds(const Aims *aims, Side side, DType dtype) {
    EACH_IN (other, aims->changes.of[!side])
        if (node_output(other->node, 0) &&
            infer_type(aims->question->models[!side], other->node->outputs[0])->dtype == dtype)
            return true;
    return false;
}

/* An integer, and above all a size, is small in most trials, and a narrow type holds it then. */
void aim_at_narrowing(Aims *aims, Side side, const NodeChange *change) {
    const Model *model = aims->question->models[side];
    const Node *node = change->node;
    if (!change->change || !node_has_trait(model, node, OP_CASTS) || !node_input(node, 0) || !node_output(node, 0))
        return;
    Site site = {aims, side, node, 0, input_dtype(model, node, 0)};
    DType to = infer_type(model, node->outputs[0])->dtype;
    if (!dtype_is_integer(site.dtype) || value_is_decided(model, node->inputs[0])) return;
    double lost = 1 + (dtype_is_float(to) ? ldexp(1, dtype_traits(to)->precision) : dtype_traits(to)->highest);
    /* Plain trials take data that far, and no size. One that fits 32 bits may still have a square that does not. */
    bool is_size = infer_elements(model, node->inputs[0]) != NULL;
    if (is_size && lost > LONGEST_SIZE && dtype_size(to) == 4) lost = LONGEST_NAMED + 1;
    if (lost <= 2 || lost > (is_size ? LONGEST_SIZE : LONGEST_NAMED)) return;
    aim_at_value(&site, NEED_WANTED, lost);
    /* A count cannot be steered to one number. Eight times as far, the float has a gap of 16. */
    if (dtype_is_float(to) && lost <= LONGEST_NAMED)
        aim_at_interval(&site, NEED_WANTED, 8 * lost - 7, 8 * lost + 7, "a value that the narrow type rounds");
    if (lost <= LONGEST_NAMED && !other_side_holds(aims, side, to))
        aim_at_interval(&site, NEED_REQUIRED, lost, INFINITY, phrase("a value from %.0f on", lost).text);
}

/* A quotient of integers is 0 until the dividend reaches the divisor, as a count of frames is for a short signal. Until
 * then a remainder is the dividend. */
void aim_at_divisor(Aims *aims, Side side, const NodeChange *change) {
    const Model *model = aims->question->models[side];
    const Node *node = change->node;
    if (change->change < CHANGE_ALTERED || node->input_count != 2) return;
    bool wraps = (node_traits(model, node) & (OP_STEPS | OP_COMPARES | OP_ELEMENTWISE)) == (OP_STEPS | OP_ELEMENTWISE);
    if (!wraps && !port_sensitivity(model, node, 1)) return;
    Site site = {aims, side, node, 0, input_dtype(model, node, 0)};
    Numbers divisors = {0};
    if (dtype_is_integer(site.dtype) && !value_is_decided(model, node->inputs[0]))
        numbers_add_stored(&divisors, model, node->inputs[1]);
    for (size_t i = 0; i < divisors.count; i++) {
        double divisor = fabs(divisors.items[i]);
        if (divisor <= FEW) continue;
        aim_at_value(&site, NEED_WANTED, divisor);
        if (change->same_place ||
            (change->change == CHANGE_ALONE && !is_named_by_other_side(aims, side, divisors.items[i])))
            aim_at_interval(&site, NEED_REQUIRED, divisor, INFINITY, phrase("a value from %.0f on", divisor).text);
    }
}

/* By how much the logarithm of the result grows with the exponent, at most; 0 if that is not known. */
static double growth_of_power(const Model *model, const Node *node) {
    Tensor *bases = value_is_stored(model, node->inputs[0]) ? stored_tensor(model, node->inputs[0]) : NULL;
    Extent extent = bases ? tensor_extent(bases) : (Extent){0};
    tensor_release(bases);
    return extent.low > 0 && extent.finite ? fmax(fabs(log(extent.low)), fabs(log(extent.high))) : 0;
}

/* A new exponential of positions leaves the range of float at some length, as where exp(i - j) is split in two. */
void aim_at_exponents(Aims *aims, Side side, const NodeChange *change) {
    const Model *model = aims->question->models[side];
    const Node *node = change->node;
    bool is_exp = (node_traits(model, node) & (OP_UNDERFLOWS | OP_SATURATES | OP_ELEMENTWISE)) ==
                  (OP_UNDERFLOWS | OP_ELEMENTWISE);
    if (side == SIDE_BEFORE || change->change != CHANGE_ALONE) return;
    if (!is_exp && (!node_input(node, 1) || node_port_role(model, node, 1) != PORT_EXPONENT)) return;
    Site site = {aims, side, node, !is_exp, input_dtype(model, node, !is_exp)};
    double growth = !is_float_by_position(&site) ? 0 : is_exp ? 1 : growth_of_power(model, node);
    if (growth == 0) return;
    aim_at_interval(&site, NEED_REQUIRED, LAST_EXPONENT / growth, INFINITY, "a huge exponent");
    aim_at_interval(&site, NEED_REQUIRED, -INFINITY, -LAST_EXPONENT / growth, "a hugely negative exponent");
}

/* An attribute may name an element that is treated apart: the label that a loss ignores, or a missing feature. */
void aim_at_sentinels(Aims *aims, Side side, const NodeChange *change) {
    const Model *model = aims->question->models[side];
    const Node *node = change->node;
    bool replaces = (node_traits(model, node) & (OP_EXACT | OP_STEPS | OP_ELEMENTWISE)) == (OP_EXACT | OP_STEPS);
    for (size_t port = 0; change->change >= CHANGE_ALTERED && port < node->input_count; port++) {
        PortUse use = node_port_use(model, node, port);
        if (!node->inputs[port] || (use.role != PORT_INDEX && (!replaces || port))) continue;
        Site site = {aims, side, node, port, input_dtype(model, node, port)};
        for (const Attr *attr = node->attrs; attr && attr < node->attrs + node->attr_count; attr++) {
            if (attr->kind != (dtype_is_float(site.dtype) ? ATTR_FLOAT : ATTR_INT) || !attr->count) continue;
            double real = attr->kind == ATTR_INT ? (double)attr->ints[0] : attr->floats[0];
            if (fabs(real) > FEW) aim_at_value(&site, NEED_WANTED, real);
        }
    }
}
