/* Aims at the numbers that a node names: its thresholds and bounds. */
#include <math.h>

#include "compare/aim/numbers.h"
#include "compare/aim/site.h"
#include "infer/infer.h"
#include "ops/schema.h"
#include "prove/steps.h"

enum { BESIDE_ROUNDINGS = 8 };
#define BESIDE 1e-4
#define CLOSE_BESIDE 3e-6

/* Beside it, but further than rounding reaches. */
static void aim_beside(const Site *site, double real, double share, Need need) {
    double step = MAX(fabs(real), 1e-2) * MAX(share, BESIDE_ROUNDINGS * rounding_unit(site->dtype));
    double near = dtype_is_float(site->dtype) ? step : 1, far = dtype_is_float(site->dtype) ? 8 * step : 1;
    aim_at_interval(site, need, real + near, real + far, phrase("a value just above %.7g", real).text);
    aim_at_interval(site, need, real - far, real - near, phrase("a value just below %.7g", real).text);
}

static void aim_either_side(const Site *site, double real, Need need) {
    aim_at_interval(site, need, next_number(site->dtype, real, 1), INFINITY, phrase("a value above %.7g", real).text);
    aim_at_interval(site, need, -INFINITY, next_number(site->dtype, real, -1), phrase("a value below %.7g", real).text);
}

static double nearest_lacking(const Numbers *others, const Numbers *own, double real) {
    double nearest = NAN;
    for (size_t i = 0; i < others->count; i++)
        if (!numbers_have(own, others->items[i]) && !(fabs(nearest - real) < fabs(others->items[i] - real)))
            nearest = others->items[i];
    return nearest;
}

static void aim_between(const Site *site, double real, double other, Need need) {
    double low = MIN(real, other), high = MAX(real, other);
    bool floats = dtype_is_float(site->dtype);
    bool telling =
        !floats || high - low > 2 * BESIDE_ROUNDINGS * rounding_unit(site->dtype) * MAX(fabs(low), fabs(high));
    if (!floats) aim_at_value(site, need, real);
    double margin = floats ? (high - low) / 4 : 1;
    aim_at_interval(site, telling && floats ? need : NEED_WANTED, low + margin, high - margin,
                    phrase("a value between %.7g and %.7g", low, high).text);
}

/* A fused operator may hold a bound in any form. A plain product or a sum holds none. */
static bool may_clamp(const Model *model, const Node *node) {
    const OpSchema *schema = node_callee(model, node) ? NULL : node_schema(model, node);
    bool is_product = schema && schema->def->op_class == CLASS_LINEAR && !name_size(node->domain) &&
                      dtype_is_float(value_dtype_or_float(model, node_output(node, 0)));
    return !is_product && !node_has_trait(model, node, OP_EXACT | OP_ARITHMETIC);
}

/* A bound or a comparison that is gone, and whose number no new node has taken over. */
static bool is_dropped(const Site *site, const NodeChange *change, double real) {
    const Aims *aims = site->aims;
    unsigned traits = node_traits(aims->question->models[site->side], site->node);
    if (change->change != CHANGE_ALONE || (traits & (OP_STEPS | OP_COMPARES)) == OP_STEPS) return false;
    EACH_IN (other, aims->changes.of[!site->side]) {
        if (other->change != CHANGE_ALONE) continue;
        Numbers numbers = named_numbers(aims->question->models[!site->side], other->node);
        if (numbers_have(&numbers, real) || may_clamp(aims->question->models[!site->side], other->node)) return false;
    }
    return is_far_position(site, real) || site_depends_on_elements(site) || is_float_by_position(site);
}

static void aim_at_changed_numbers(const Site *site, const NodeChange *change) {
    const Model *const *models = site->aims->question->models;
    Numbers own = named_numbers(models[site->side], site->node);
    Numbers others = change->partner ? named_numbers(models[!site->side], change->partner) : (Numbers){0};
    bool compares = node_has_trait(models[site->side], site->node, OP_COMPARES);
    /* What selects without naming a number, as Relu does, has its kink at 0. */
    if (!own.count && (site->node->input_count == 1 || node_has_trait(models[site->side], site->node, OP_STEPS)))
        numbers_add(&own, 0);
    for (size_t i = 0; i < own.count; i++) {
        double real = own.items[i], other = numbers_have(&others, real) ? NAN : nearest_lacking(&others, &own, real);
        bool dropped = is_dropped(site, change, real), exact = compares && !dtype_is_float(site->dtype);
        if (dropped && is_far_position(site, real)) {
            aim_well_past(site, NEED_REQUIRED, real);
            continue;
        }
        if (change->same_place && fabs(real) < fabs(other) && is_far_position(site, real))
            aim_well_past(site, NEED_REQUIRED, real);
        if (!isnan(other)) aim_between(site, real, other, change->same_place ? NEED_REQUIRED : NEED_WANTED);
        aim_at_value(site, dropped && exact ? NEED_REQUIRED : NEED_WANTED, real);
        if (dropped && !exact) aim_either_side(site, real, NEED_REQUIRED);
        aim_beside(site, real, BESIDE, NEED_COVERAGE);
        /* Where the data was scaled along with the threshold, no gap between the two numbers says where they part. */
        if (compares && !isnan(other) && dtype_is_float(site->dtype)) aim_beside(site, real, CLOSE_BESIDE, NEED_WANTED);
    }
}

static void aim_at_fractions(const Site *site) {
    static const double fractions[][2] = {{0.55, 0.95}, {0.05, 0.45}, {0.5, 0.5}, {0, 0}};
    for (size_t i = 0; i < COUNT_OF(fractions); i++) {
        Goal goal = {GOAL_FRACTION, site->node, site->port, fractions[i][0], fractions[i][1]};
        Aim *aim = aims_add(site->aims, AIM_GOALS, i < 2 ? NEED_WANTED : NEED_COVERAGE, site->side, site->node,
                            "a fraction near %g at the input", goal_target(&goal));
        vec_push(&aim->goals, goal);
    }
}

/* A position over 8192 rounds down to 0 at every length that plain trials have. */
static void aim_at_rounding(const Site *site, const NodeChange *change) {
    aim_at_fractions(site);
    if (change->change == CHANGE_ALONE && is_float_by_position(site))
        aim_at_interval(site, NEED_REQUIRED, next_number(site->dtype, 1, 1), INFINITY, "a value above 1");
}

/* What differs elsewhere may show only on one side of a comparison that both have. */
static void cover_comparison(const Site *site) {
    Numbers own = named_numbers(site->aims->question->models[site->side], site->node);
    for (size_t i = 0; i < own.count; i++) {
        if (!dtype_is_float(site->dtype)) aim_at_value(site, NEED_COVERAGE, own.items[i]);
        if (is_far_position(site, own.items[i])) aim_well_past(site, NEED_COVERAGE, own.items[i]);
        aim_either_side(site, own.items[i], NEED_COVERAGE);
    }
}

void aim_at_thresholds(Aims *aims, Side side, const NodeChange *change) {
    const Model *model = aims->question->models[side];
    const Node *node = change->node;
    unsigned traits = node_traits(model, node);
    bool casts =
        traits & OP_CASTS && node_output(node, 0) && dtype_is_integer(infer_type(model, node->outputs[0])->dtype);
    bool selects = traits & (OP_EXACT | OP_STEPS) && !(traits & (OP_MOVES_ELEMENTS | OP_CASTS));
    if (!(traits & OP_ELEMENTWISE) || (!selects && !casts) || (!change->change && !(traits & OP_COMPARES))) return;
    size_t port = first_live_port(model, node);
    if (port == SIZE_MAX || value_is_decided(model, node_output(node, 0)) ||
        node_input_in_role(model, node, PORT_CONDITION))
        return;
    Site site = {aims, side, node, port, input_dtype(model, node, port)};
    if (!dtype_is_float(site.dtype) && !dtype_is_integer(site.dtype)) return;
    if (!change->change) {
        cover_comparison(&site);
        return;
    }
    if (selects) aim_at_changed_numbers(&site, change);
    if (dtype_is_float(site.dtype) && (casts || (traits & OP_STEPS && !(traits & OP_COMPARES))))
        aim_at_rounding(&site, change);
    if (!(traits & OP_COMPARES) || port || !node_input(node, 1) || value_is_stored(model, node->inputs[1])) return;
    Aim *tie = aims_add(aims, AIM_GOALS, NEED_COVERAGE, side, node, "a tie between the inputs");
    vec_push(&tie->goals, (Goal){GOAL_DIFFERENCE, node});
}
