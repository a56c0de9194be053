/* The places of the largest and smallest elements along an axis. */
#include <inttypes.h>
#include <string.h>

#include "ops/range_rule.h"
#include "ops/wide.h"

typedef struct {
    int axis;
} RankingParams;

/* An unsigned number that orders as the element does. NaN is above all, and the two zeros are one. */
static uint64_t sort_key(DType declared, const Tensor *x, int64_t index) {
    const uint64_t top = (uint64_t)1 << 63;
    if (x->dtype != DT_DOUBLE) return ((const uint64_t *)x->data)[index] ^ (declared == DT_UINT64 ? 0 : top);
    union {
        double real;
        uint64_t bits;
    } element = {((const double *)x->data)[index] + 0.0};
    if (isnan(element.real)) return UINT64_MAX;
    return element.bits & top ? ~element.bits : element.bits | top;
}

static bool shape_arg(OpCall *call) {
    int rank = op_rank(call, 0), *axis = &((RankingParams *)call->params)->axis, kept = 0;
    if (rank == RANK_UNKNOWN) return true;
    if (!op_axis(call, op_int(call, "axis", 0), rank, axis)) return false;
    Size dims[MAX_RANK];
    for (int i = 0; i < rank; i++)
        if (i != *axis || op_int(call, "keepdims", 1)) dims[kept++] = i == *axis ? 1 : op_dim(call, 0, i);
    return op_set_shape(call, 0, kept, dims);
}

static bool run_arg(OpCall *call) {
    const Tensor *x = op_in(call, 0);
    int axis = ((RankingParams *)call->params)->axis;
    Lanes lanes = lanes_along(x, axis, axis + 1);
    if (lanes.count && !lanes.length) return op_fail_input(call, 0, "has no element along axis %d to choose", axis);
    bool largest = *(const bool *)call->def->data, last = op_int(call, "select_last_index", 0);
    DType dtype = op_dtype(call, 0);
    for (int64_t lane = 0; lane < lanes.count; lane++) {
        int64_t start = lane_start(lanes, lane), place = 0;
        uint64_t best = 0;
        for (int64_t i = 0; i < lanes.length; i++) {
            uint64_t key = sort_key(dtype, x, start + i * lanes.inner);
            bool is_nan = x->dtype == DT_DOUBLE && key == UINT64_MAX;
            if (!largest && !is_nan) key = ~key;
            if (key > best || (key == best && last)) best = key, place = i;
        }
        out_ints(call, 0)[lane] = place;
    }
    return true;
}

static bool shape_top_k(OpCall *call) {
    int rank = op_rank(call, 0), *axis = &((RankingParams *)call->params)->axis;
    if (!op_expect_count(call, 1, 1)) return false;
    if (rank == RANK_UNKNOWN) return true;
    if (!op_axis(call, op_int(call, "axis", -1), rank, axis)) return false;
    OpInts given = op_ints(call, 1, "k");
    Size k = given.count == 1 ? given.items[0] : SIZE_UNKNOWN, length = op_dim(call, 0, *axis);
    if (call->evaluating && !size_is_const(k)) k = -1;
    if (size_is_const(k) && (k < 0 || (size_is_const(length) && k > length)))
        return op_fail(call, "k is %" PRId64 ", but must be from 0 to %s, the size of axis %d", k,
                       size_text(length).text, *axis);
    Type result = *call->in[0].type;
    result.dims[*axis] = k;
    return op_set_shape(call, 0, rank, result.dims) && op_set_shape(call, 1, rank, result.dims);
}

typedef struct {
    uint64_t key;
    int64_t place;
} Ranked;

static int by_key_then_place(const void *left, const void *right) {
    const Ranked *a = left, *b = right;
    if (a->key != b->key) return a->key < b->key ? -1 : 1;
    return (a->place > b->place) - (a->place < b->place);
}

static bool run_top_k(OpCall *call) {
    const Tensor *x = op_in(call, 0);
    int axis = ((RankingParams *)call->params)->axis;
    Lanes from = lanes_along(x, axis, axis + 1), to = from;
    to.length = call->out[0].type.dims[axis];
    if (!x->count || !to.length) return true;
    uint64_t flip = op_int(call, "largest", 1) ? UINT64_MAX : 0;
    Ranked *ranked = op_scratch(call, (size_t)from.length, sizeof *ranked);
    uint64_t *values = op_out(call, 0) ? op_out(call, 0)->data : NULL;
    int64_t *places = out_ints(call, 1);
    if (!ranked) return false;
    for (int64_t lane = 0; lane < from.count && keep_going(call->error); lane++) {
        int64_t source = lane_start(from, lane), target = lane_start(to, lane);
        for (int64_t i = 0; i < from.length; i++)
            ranked[i] = (Ranked){sort_key(op_dtype(call, 0), x, source + i * from.inner) ^ flip, i};
        qsort(ranked, (size_t)from.length, sizeof *ranked, by_key_then_place);
        for (int64_t i = 0; i < to.length; i++, target += to.inner) {
            if (values) memcpy(&values[target], (const uint64_t *)x->data + source + ranked[i].place * from.inner, 8);
            if (places) places[target] = ranked[i].place;
        }
    }
    return keep_going(call->error);
}

/* ---- Ranges ---- */

static Range range_of_places(RangeCall *rule) {
    return range_whole(0, range_of_dim(rule, 0, ((RankingParams *)rule->call->params)->axis).high - 1);
}

static void range_arg(RangeCall *rule) {
    range_out(rule, 0, range_of_places(rule));
}

static void range_top_k(RangeCall *rule) {
    range_out_kept(rule, 0, range_in(rule, 0));
    range_out(rule, 1, range_of_places(rule));
}

#define ARG(largest)                                                                                                   \
    CLASS_REDUCTION, OP_WIDE, shape_arg, run_arg, sizeof(RankingParams), &(const bool) {                               \
        largest                                                                                                        \
    }

static const OpDef ops[] = {
    {"ArgMax", "The place of the largest element along an axis.",
     "versions 1 11 12 13; in data:T; out reduced:int64; attr axis:int=0, keepdims:int=1, "
     "select_last_index:int=0@12; T = floats, integers, bfloat16@13;"
     "is compares, orders;",
     ARG(true), .range = range_arg},
    {"ArgMin", "The place of the smallest element along an axis.",
     "versions 1 11 12 13; in data:T; out reduced:int64; attr axis:int=0, keepdims:int=1, "
     "select_last_index:int=0@12; T = floats, integers, bfloat16@13;"
     "is compares, orders;",
     ARG(false), .range = range_arg},
    {"TopK", "The k largest or smallest elements along an axis, in order, and their places.",
     "versions 1 10 11 24; in X:T, K:int64@10; out Values:T, Indices:I; attr axis:int=-1, k:int@1-9, "
     "largest:int=1@11, sorted:int=1@11; T = floats, integers@11, bfloat16@24; I = int64;"
     "is exact, compares, orders; is unordered if sorted=0; role K:count;",
     CLASS_SEARCH, OP_WIDE, shape_top_k, run_top_k, sizeof(RankingParams), .range = range_top_k},
};
OP_FAMILY(ranking, "", ops);
