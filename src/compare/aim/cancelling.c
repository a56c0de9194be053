/* Data lies near what the model takes off it, however large that is. The original then keeps every digit, and a side
 * that rounds first loses them. */
#include <math.h>

#include "compare/aim/numbers.h"
#include "compare/aim/site.h"
#include "compare/aim/solve.h"
#include "infer/infer.h"
#include "ops/schema.h"
#include "tensor/extent.h"

/* Around a smaller centre, the next floats are too near to show anything. */
enum { LARGE_CENTRE = 16 };
/* A few elements may round well by luck, so several trials draw them from so many neighbouring floats. */
enum { ROUNDS = 5, NEIGHBOURS = 8 };

/* ---- Finding the aims ---- */

static void make_cancelling(Aim *aim, size_t rounds) {
    aim->kind = AIM_CANCELLING;
    aim->plausible = true;
    aim->rounds = rounds;
}

static void aim_at_shifts(const Site *site, double sign) {
    Aims *aims = site->aims;
    Numbers shifts = named_numbers(aims->question->models[site->side], site->node);
    for (size_t i = 0; i < shifts.count; i++) {
        size_t place = aims->list.count;
        aim_at_value(site, NEED_WANTED, sign * shifts.items[i]);
        if (place < aims->list.count)
            make_cancelling(&aims->list.items[place], fabs(shifts.items[i]) > LARGE_CENTRE ? ROUNDS : 1);
    }
}

/* Takes over the tensor, which may be NULL. */
static void aim_at_centres(const Site *site, Tensor *centres, double sign) {
    Extent extent = centres && dtype_is_float(centres->dtype) ? tensor_extent(centres) : (Extent){0};
    Tensor *copy = extent.finite ? tensor_copy(centres, NULL) : NULL;
    tensor_release(centres);
    if (!copy) return;
    for (size_t i = 0; i < copy->count; i++) tensor_set_real(copy, i, sign * tensor_real(copy, i));
    Aim *aim = aims_add(site->aims, AIM_CANCELLING, NEED_WANTED, site->side, site->node, "values near the offsets");
    aim->keys = copy;
    make_cancelling(aim, fmax(-extent.low, extent.high) > LARGE_CENTRE ? ROUNDS : 1);
}

static void aim_at_sum(const Site *site) {
    const Model *model = site->aims->question->models[site->side];
    ValueId other = site->node->inputs[!site->port];
    double sign = node_has_trait(model, site->node, OP_COMMUTATIVE) ? -1 : 1;
    aim_at_shifts(site, sign);
    if (!value_is_stored(model, other)) {
        if (value_is_plain(model, other))
            make_cancelling(aims_add(site->aims, AIM_CANCELLING, NEED_WANTED, site->side, site->node,
                                     "huge and nearly equal operands"),
                            ROUNDS);
    } else if (type_element_count(infer_type(model, other)) > 1) {
        aim_at_centres(site, stored_tensor(model, other), sign);
    }
}

void aim_at_cancellation(Aims *aims, Side side, const NodeChange *change) {
    const Model *model = aims->question->models[side];
    const Node *node = change->node;
    /* Near a change, a difference may have got other operands, or give the small numbers on which the sides part. */
    bool is_near_change = aims->question->local || aims->question->hint;
    bool is_affected = change->change || (is_near_change && !node_has_trait(model, node, OP_COMMUTATIVE));
    size_t port = is_affected && side == SIDE_BEFORE ? first_live_port(model, node) : SIZE_MAX;
    if (port == SIZE_MAX || !dtype_is_float(input_dtype(model, node, port))) return;
    bool is_sum = node->input_count == 2 && node_has_trait(model, node, OP_ADDS);
    const Attr *offsets = node_attr(node, "offset");
    if ((!is_sum && !offsets) || !value_is_plain(model, node->inputs[port])) return;
    Site site = {aims, side, node, port, input_dtype(model, node, port)};
    if (is_sum)
        aim_at_sum(&site);
    else if (offsets->kind == ATTR_FLOATS && offsets->count)
        aim_at_centres(&site, constant_of_attr(offsets, NULL), 1);
}

/* ---- Meeting them ---- */

/* How many elements in a row share a centre, if the centres lie along the tensor's last axes or its channels; or 0. */
static size_t run_of_centre(const Tensor *tensor, size_t centres) {
    size_t trailing = 1;
    for (int axis = tensor->rank; axis > 0 && trailing < centres; axis--) trailing *= (size_t)tensor->dims[axis - 1];
    if (trailing == centres || (row_length(tensor) > 1 && centres % row_length(tensor) == 0 && tensor->rank < 4))
        return 1;
    return tensor->rank > 2 && (size_t)tensor->dims[1] == centres ? tensor->count / centres / (size_t)tensor->dims[0]
                                                                  : 0;
}

static double centre_at(const Aim *aim, const Tensor *tensor, size_t index, size_t run) {
    if (aim->goals.count) return tensor_real(tensor, index);
    return aim->keys ? tensor_real(aim->keys, index / run % aim->keys->count) : SECONDS_NOW;
}

/* A leaf whose range rules the centres out stays as it is. */
static void plant_neighbours(Steering *steering, size_t place, Random *random) {
    const Aim *aim = steering->aim;
    const Tensor *old = steering_movable(steering, place);
    if (!old || !dtype_is_float(old->dtype) || dtype_size(old->dtype) < sizeof(float)) return;
    size_t run = run_of_centre(old, aim->keys ? aim->keys->count : 1);
    Tensor *tensor = run ? tensor_copy(old, NULL) : NULL;
    double low = 0, high = 0;
    bool admitted = tensor != NULL;
    leaf_bounds(&question_of(steering)->leaves.items[place], old->dtype, &low, &high);
    for (size_t i = 0; admitted && i < old->count; i++) {
        double centre = centre_at(aim, old, i, run);
        admitted = centre >= low && centre <= high;
        tensor_set_real(tensor, i,
                        fmin(high, centre + fabs(centre) * NEIGHBOURS * rounding_unit(DT_FLOAT) * random_unit(random)));
    }
    if (admitted)
        steering_set_leaf(steering, place, datum_of_tensor(tensor));
    else
        tensor_release(tensor);
    steering->planted |= admitted;
}

bool steer_to_cancellation(Steering *steering) {
    const Aim *aim = steering->aim;
    if (aim->goals.count && !solve_goal(steering, aim->goals.items[0])) return false;
    if (aim->goals.count && steering->number == aim->first) return true;
    Ids sources = value_sources(question_of(steering), aim->side, aim->node->outputs[0]);
    Random random = {steering->trial->tasks[0].seed};
    EACH_IN (source, sources) plant_neighbours(steering, *source, &random);
    vec_free(&sources);
    return steering->planted;
}
