/* Pack and Unpack. Along an axis, each group of codes is one number in some radix, and those numbers lie end to end in
 * a stream of bits, the least significant first. */
#include <inttypes.h>

#include "ops/range_rule.h"
#include "ops/wide.h"

typedef struct {
    int axis;
    int64_t radix, group;
    int64_t span;         /* radix to the power of group */
    int width, word_bits; /* of a group's number, and of a word; word_bits is 0 while the type is not known */
} Packing;

static bool take_radix(OpCall *call, Packing *packing) {
    bool by_bits = op_attr(call, "bits"), has_radix = op_attr(call, "radix"), has_group = op_attr(call, "group_size");
    if (by_bits ? has_radix || has_group : !has_radix || !has_group)
        return op_fail(call, "needs either the attribute bits, or both radix and group_size");
    int64_t bits = op_int(call, "bits", 1);
    if (bits < 1 || bits > 8) return op_fail(call, "attribute bits is %" PRId64 ", but must be from 1 to 8", bits);
    packing->radix = op_int(call, "radix", 1 << bits);
    if (packing->radix < 2 || packing->radix > 256)
        return op_fail(call, "attribute radix is %" PRId64 ", but must be from 2 to 256", packing->radix);
    if (!op_int_from(call, "group_size", 1, 1, &packing->group)) return false;
    packing->span = 1;
    for (int64_t i = 0; i < packing->group; i++)
        if (__builtin_mul_overflow(packing->span, packing->radix, &packing->span))
            return op_fail(call, "radix to the power of group_size must fit in an int64");
    packing->width = 64 - __builtin_clzll((uint64_t)packing->span - 1);
    return true;
}

static bool take_packing(OpCall *call, DType word) {
    Packing *packing = call->params;
    packing->word_bits = dtype_traits(word)->bits;
    return take_radix(call, packing) && op_copy_shape(call, 0, 0) &&
           (op_rank(call, 0) == RANK_UNKNOWN ||
            op_axis(call, op_int(call, "axis", -1), op_rank(call, 0), &packing->axis));
}

static Size words_for(const Packing *packing, Size codes) {
    if (!packing->word_bits) return SIZE_UNKNOWN;
    return size_ceil_div(size_mul(size_ceil_div(codes, packing->group), packing->width), packing->word_bits);
}

static bool shape_pack(OpCall *call) {
    const Packing *packing = call->params;
    Type *y = &call->out[0].type;
    if (!op_dtype_from(call, 0, "output_type", DT_UINT8) || !take_packing(call, y->dtype)) return false;
    if (y->rank != RANK_UNKNOWN) y->dims[packing->axis] = words_for(packing, y->dims[packing->axis]);
    return true;
}

static bool shape_unpack(OpCall *call) {
    const Packing *packing = call->params;
    Type *y = &call->out[0].type;
    Size count;
    if (!take_packing(call, op_dtype(call, 0)) || !op_expect_rank(call, 1, 0, 0) ||
        !op_size_from(call, 1, 0, 0, &count))
        return false;
    if (y->rank == RANK_UNKNOWN) return true;
    y->dims[packing->axis] = count;
    return op_expect_dim(call, 0, packing->axis, words_for(packing, count));
}

/* One group: its first code and how many it has, and the lane's first word. Both lie `step` apart. */
typedef struct {
    int64_t *codes, count, *words, step, first_bit;
} Group;

static bool pack_group(OpCall *call, const Group *group) {
    const Packing *packing = call->params;
    int64_t number = 0;
    for (int64_t i = group->count; i-- > 0;) {
        int64_t code = group->codes[i * group->step];
        if (!op_check_index(call, 0, code, packing->radix, "codes")) return false;
        number = number * packing->radix + code;
    }
    for (int64_t bit = group->first_bit; number; bit++, number >>= 1)
        group->words[bit / packing->word_bits * group->step] |= (number & 1) << bit % packing->word_bits;
    return true;
}

static bool unpack_group(OpCall *call, const Group *group) {
    const Packing *packing = call->params;
    int64_t number = 0;
    for (int64_t bit = group->first_bit + packing->width; bit-- > group->first_bit;)
        number = number << 1 | (group->words[bit / packing->word_bits * group->step] >> bit % packing->word_bits & 1);
    if (!op_check_index(call, 0, number, packing->span, "groups of codes")) return false;
    for (int64_t i = 0; i < group->count; i++, number /= packing->radix)
        group->codes[i * group->step] = number % packing->radix;
    return true;
}

static bool visit_groups(OpCall *call, const Tensor *codes, const Tensor *words,
                         bool (*visit)(OpCall *, const Group *)) {
    const Packing *packing = call->params;
    Lanes from = lanes_along(codes, packing->axis, packing->axis + 1);
    Lanes to = lanes_along(words, packing->axis, packing->axis + 1);
    for (int64_t lane = 0; from.length && lane < from.count && keep_going(call->error); lane++) {
        for (int64_t first = 0; first < from.length; first += packing->group) {
            Group group = {(int64_t *)codes->data + lane_start(from, lane) + first * from.inner,
                           MIN(packing->group, from.length - first), (int64_t *)words->data + lane_start(to, lane),
                           from.inner, first / packing->group * packing->width};
            if (!visit(call, &group)) return false;
        }
    }
    return keep_going(call->error);
}

static bool run_pack(OpCall *call) {
    const Tensor *codes = op_in_as(call, 0, DT_INT64);
    Tensor *y = op_out(call, 0), *words = op_temporary(call, DT_INT64, y->rank, y->dims);
    return codes && words && visit_groups(call, codes, words, pack_group) && op_store(call, 0, words);
}

static bool run_unpack(OpCall *call) {
    const Tensor *words = op_in_as(call, 0, DT_INT64);
    Tensor *y = op_out(call, 0), *codes = op_temporary(call, DT_INT64, y->rank, y->dims);
    return codes && words && visit_groups(call, codes, words, unpack_group) && op_store(call, 0, codes);
}

static void range_codes(RangeCall *rule) {
    range_out(rule, 0, range_whole(0, (double)((const Packing *)rule->call->params)->radix - 1));
}

static const OpDef ops[] = {
    {"Pack", "Small codes packed into words along an axis, by bits or as digits of groups.",
     "versions 29; in X:uint8; out Y:TStorage; attr axis:int=-1, bits?:int, group_size?:int, output_type:int=2, "
     "radix?:int; TStorage = uint32, uint8;",
     CLASS_QUANTIZATION, 0, shape_pack, run_pack, sizeof(Packing)},
    {"Unpack", "The first `count` codes that Pack has put into words.",
     "versions 29; in X:TStorage, count:int64; out Y:uint8; attr axis:int=-1, bits?:int, group_size?:int, radix?:int;"
     "TStorage = uint32, uint8; role count:count;",
     CLASS_QUANTIZATION, 0, shape_unpack, run_unpack, sizeof(Packing), .range = range_codes},
};
OP_FAMILY(pack, "", ops);
