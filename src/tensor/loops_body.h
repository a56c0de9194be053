/* The functions of a FloatLoops. loops.c includes this once for each vector width. */
#include "tensor/vector_math.h"

#define LANES ((int64_t)(VECTOR_BYTES / sizeof(float)))
#define AT(pointer) (*(Floats *)(pointer))

/* The end of a run goes through the same instructions as the rest. */
INLINE Floats FOR_TARGET(load_few)(const LooseFloat *x, int64_t step, int64_t count) {
    Floats few = ALL(1);
    for (int64_t i = 0; i < count; i++) few[i] = x[i * step];
    return few;
}

INLINE void FOR_TARGET(store_few)(float *y, Floats few, int64_t count) {
    memcpy(y, &few, (size_t)count * sizeof *y);
}

/* ---- Maps. A formula has the vector `x` and the parameters `p0` to `p2`. ---- */

#define MAP(name, formula)                                                                                             \
    TARGET static void FOR_TARGET(name)(const LooseFloat *from, float *y, int64_t count, const float *p) {             \
        __attribute__((unused)) Floats p0 = ALL(p[0]), p1 = ALL(p[1]), p2 = ALL(p[2]);                                 \
        for (; count >= LANES; count -= LANES, from += LANES, y += LANES) {                                            \
            Floats x = AT(from);                                                                                       \
            AT(y) = formula;                                                                                           \
        }                                                                                                              \
        if (!count) return;                                                                                            \
        Floats x = FOR_TARGET(load_few)(from, 1, count);                                                               \
        FOR_TARGET(store_few)(y, formula, count);                                                                      \
    }

MAP(map_negate, -x)
MAP(map_abs, FOR_TARGET(abs)(x))
MAP(map_square, (x * x))
MAP(map_cube, (x * x * x))
MAP(map_reciprocal, 1 / x)
MAP(map_sqrt, FOR_TARGET(sqrt)(x))
MAP(map_exp, FOR_TARGET(exp)(x))
MAP(map_erf, FOR_TARGET(erf)(x))
MAP(map_tanh, FOR_TARGET(tanh)(x))
MAP(map_sigmoid, FOR_TARGET(sigmoid)(x))
MAP(map_relu, PICK(x < 0, ALL(0), x))
MAP(map_leaky_relu, PICK(x < 0, (p0 * x), x))
MAP(map_clip, FOR_TARGET(min)(FOR_TARGET(max)(x, p0), p1))
MAP(map_hard_sigmoid, FOR_TARGET(clamp)((p0 * x) + p1, 0, 1))
MAP(map_hard_swish, (x * FOR_TARGET(clamp)((x + 3) / 6, 0, 1)))
MAP(map_gelu, (0.5F * x * (1 + FOR_TARGET(erf)(x * (float)M_SQRT1_2))))
/* (1 + tanh u) / 2 is the sigmoid of 2u, and this factor is 2 * sqrt(2 / pi). */
MAP(map_gelu_by_tanh, (x * FOR_TARGET(sigmoid)(1.59576912F * (x + 0.044715F * x * x * x))))
MAP(map_affine, ((x - p0) * p1) + p2)
MAP(map_exp_below, FOR_TARGET(exp)(x - p0))

/* ---- Zips. A formula has the vectors `a` and `b`. ---- */

#define ZIP_LOOP(formula, first, second)                                                                               \
    for (; i + LANES <= count; i += LANES) {                                                                           \
        Floats a = first, b = second;                                                                                  \
        AT(y + i) = formula;                                                                                           \
    }

#define ZIP(name, formula)                                                                                             \
    TARGET static void FOR_TARGET(name)(FloatRun left, FloatRun right, float *y, int64_t count) {                      \
        int64_t i = 0;                                                                                                 \
        Floats one = ALL(left.step ? *right.data : *left.data);                                                        \
        if (left.step && right.step) ZIP_LOOP(formula, AT(left.data + i), AT(right.data + i))                          \
        if (left.step && !right.step) ZIP_LOOP(formula, AT(left.data + i), one)                                        \
        if (!left.step && right.step) ZIP_LOOP(formula, one, AT(right.data + i))                                       \
        for (; i < count; i += LANES) {                                                                                \
            int64_t few = MIN(LANES, count - i);                                                                       \
            Floats a = FOR_TARGET(load_few)(left.data + i * left.step, left.step, few);                                \
            Floats b = FOR_TARGET(load_few)(right.data + i * right.step, right.step, few);                             \
            FOR_TARGET(store_few)(y + i, formula, few);                                                                \
        }                                                                                                              \
    }

ZIP(zip_add, a + b)
ZIP(zip_subtract, a - b)
ZIP(zip_multiply, (a * b))
ZIP(zip_divide, a / b)
ZIP(zip_max, FOR_TARGET(max)(a, b))
ZIP(zip_min, FOR_TARGET(min)(a, b))

/* ---- Reductions ---- */

#define Doubles FOR_TARGET(Doubles)
#define Half FOR_TARGET(Half)
typedef double Doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef float Half __attribute__((vector_size(VECTOR_BYTES / 2), aligned(1), may_alias));

INLINE double FOR_TARGET(add_up)(const LooseFloat *x, int64_t count, double centre, bool squared) {
    enum { CHAINS = 4 };
    Doubles sums[CHAINS] = {{0}};
    for (; count >= CHAINS * LANES / 2; count -= CHAINS * LANES / 2)
        UNROLLED for (int chain = 0; chain < CHAINS; chain++, x += LANES / 2) {
            Doubles terms;
            UNROLLED for (int lane = 0; lane < LANES / 2; lane++) terms[lane] = (*(const Half *)x)[lane];
            sums[chain] += squared ? (terms - centre) * (terms - centre) : terms;
        }
    Doubles all = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    double total = 0;
    for (int lane = 0; lane < LANES / 2; lane++) total += all[lane];
    for (int64_t i = 0; i < count; i++) total += squared ? (x[i] - centre) * (x[i] - centre) : x[i];
    return total;
}

TARGET static double FOR_TARGET(sum)(const LooseFloat *x, int64_t count) {
    return FOR_TARGET(add_up)(x, count, 0, false);
}

TARGET static double FOR_TARGET(squares)(const LooseFloat *x, int64_t count, double centre) {
    return FOR_TARGET(add_up)(x, count, centre, true);
}

TARGET static float FOR_TARGET(largest)(const LooseFloat *x, int64_t count) {
    Floats lanes = ALL(-INFINITY);
    for (; count >= LANES; count -= LANES, x += LANES) lanes = FOR_TARGET(max)(lanes, AT(x));
    float largest = -INFINITY;
    for (int64_t i = 0; i < LANES + count; i++) {
        float next = i < LANES ? lanes[i] : x[i - LANES];
        if (next > largest || isnan(next)) largest = next;
    }
    return largest;
}

/* ---- Stencils ---- */

INLINE Floats FOR_TARGET(over_taps)(const Stencil *stencil, const float *from) {
    Floats result = ALL(stencil->start);
    if (stencil->weights)
        for (int64_t tap = 0; tap < stencil->taps; tap++)
            result = MULTIPLY_ADD(float, ALL(stencil->weights[tap]), AT(from + stencil->offsets[tap]), result);
    else
        for (int64_t tap = 0; tap < stencil->taps; tap++)
            result = FOR_TARGET(max)(result, AT(from + stencil->offsets[tap]));
    return result;
}

/* The last vector of a row spills into the rows after it, which are written later. */
TARGET static void FOR_TARGET(stencil)(const Stencil *given, float *y) {
    Stencil stencil = *given;
    const float *end = y + stencil.rows * stencil.columns;
    for (int64_t row = 0; row < stencil.rows; row++, y += stencil.columns)
        for (int64_t column = 0; column < stencil.columns; column += LANES) {
            Floats result = FOR_TARGET(over_taps)(&stencil, stencil.plane + row * stencil.plane_step + column);
            if (end - (y + column) >= LANES)
                AT(y + column) = result;
            else
                FOR_TARGET(store_few)(y + column, result, end - (y + column));
        }
}

static const FloatLoops FOR_TARGET(loops) = {
    .map = {[MAP_NEGATE] = FOR_TARGET(map_negate),
            [MAP_ABS] = FOR_TARGET(map_abs),
            [MAP_SQUARE] = FOR_TARGET(map_square),
            [MAP_CUBE] = FOR_TARGET(map_cube),
            [MAP_RECIPROCAL] = FOR_TARGET(map_reciprocal),
            [MAP_SQRT] = FOR_TARGET(map_sqrt),
            [MAP_EXP] = FOR_TARGET(map_exp),
            [MAP_ERF] = FOR_TARGET(map_erf),
            [MAP_TANH] = FOR_TARGET(map_tanh),
            [MAP_SIGMOID] = FOR_TARGET(map_sigmoid),
            [MAP_RELU] = FOR_TARGET(map_relu),
            [MAP_LEAKY_RELU] = FOR_TARGET(map_leaky_relu),
            [MAP_CLIP] = FOR_TARGET(map_clip),
            [MAP_HARD_SIGMOID] = FOR_TARGET(map_hard_sigmoid),
            [MAP_HARD_SWISH] = FOR_TARGET(map_hard_swish),
            [MAP_GELU] = FOR_TARGET(map_gelu),
            [MAP_GELU_BY_TANH] = FOR_TARGET(map_gelu_by_tanh),
            [MAP_AFFINE] = FOR_TARGET(map_affine),
            [MAP_EXP_BELOW] = FOR_TARGET(map_exp_below)},
    .zip = {[ZIP_ADD] = FOR_TARGET(zip_add),
            [ZIP_SUBTRACT] = FOR_TARGET(zip_subtract),
            [ZIP_MULTIPLY] = FOR_TARGET(zip_multiply),
            [ZIP_DIVIDE] = FOR_TARGET(zip_divide),
            [ZIP_MAX] = FOR_TARGET(zip_max),
            [ZIP_MIN] = FOR_TARGET(zip_min)},
    .sum = FOR_TARGET(sum),
    .squares = FOR_TARGET(squares),
    .largest = FOR_TARGET(largest),
    .stencil = FOR_TARGET(stencil),
};
