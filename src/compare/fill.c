#include "compare/fill.h"

#include <ctype.h>

enum { LARGEST_COUNT = 4096, LONGEST_SIGNAL = 1 << 20 };
enum { SECONDS_A_WEEK = 604800 };
#define WIDE_RANGE 1e6
#define CLOSE 1e-4 /* the relative spread of values that are close together */

static const char *const style_texts[STYLE_COUNT] = {"ordinary values",
                                                     "positive values",
                                                     "widely spread values",
                                                     "small values",
                                                     "tied values",
                                                     "zeros",
                                                     "negative values",
                                                     "values around the graph's constants",
                                                     "some NaNs",
                                                     "tiny values",
                                                     "large values",
                                                     "some infinities",
                                                     "mixed magnitudes",
                                                     "large positive values",
                                                     "values close together, far from zero",
                                                     "nearly equal inputs"};

const char *style_text(Style style) {
    return style == STYLE_AIMED ? "aimed values" : style_texts[style];
}

bool style_is_ordinary(Style style) {
    return style == STYLE_PLAIN || style == STYLE_POSITIVE || style == STYLE_NEGATIVE;
}

static int64_t between(Random *random, int64_t low, int64_t high) {
    uint64_t span = (uint64_t)high - (uint64_t)low + 1;
    return (int64_t)((uint64_t)low + (span ? random_below(random, span) : random_bits(random)));
}

static bool one_in(Random *random, uint64_t count) {
    return random_below(random, count) == 0;
}

/* Nearly normal, and several times quicker. */
static double bell(Random *random) {
    uint64_t bits = random_bits(random), mask = (1 << 21) - 1;
    return (double)((bits & mask) + (bits >> 21 & mask) + (bits >> 42 & mask)) * (2 / 2097151.37) - 3;
}

static double near_constant(Filler *filler, DType dtype) {
    const Question *question = filler->question;
    Random *random = &filler->random;
    size_t pick = random_below(random, question->constants.count + MIN(question->integers.count, 2) + 1);
    double constant = 1;
    if (pick < question->constants.count)
        constant = question->constants.items[pick];
    else if (pick > question->constants.count)
        constant = (double)(question->integers.items[random_below(random, question->integers.count)] % 1000000);
    switch (random_below(random, 12)) {
    case 0: return constant * (1 + 2 * rounding_unit(dtype));
    case 1: return constant * (1 - 2 * rounding_unit(dtype));
    case 2: return constant * (1 + bell(random) / 100);
    case 3: return constant + bell(random) / 4;
    case 4: return constant * bell(random);
    case 5: return constant * (double)between(random, -9, 9) / 2;
    case 6: return sqrt(fabs(constant)) * bell(random);
    case 7: return -constant;
    default: return constant;
    }
}

/* A scale for tied values that makes them multiples of a whole number that the graph names, or halves of a power of
 * two that it does, on which a quantizer's rounding ties; or else 1. */
static double draw_multiple(Filler *filler) {
    const Question *question = filler->question;
    size_t count = question->constants.count, first = count ? random_below(&filler->random, count) : 0;
    for (size_t i = 0; i < count && filler->round; i++) {
        double constant = fabs(question->constants.items[(first + i) % count]);
        if (constant > 2 && constant <= LARGEST_COUNT && constant == floor(constant)) return 2 * constant;
        if (constant < 0.5 && constant * LARGEST_COUNT >= 1 && frexp(constant, &(int){0}) == 0.5) return constant;
    }
    return 1;
}

/* The largest that is plausible first, then one below 1 as in a flat image, and then any. */
static double draw_centre(Filler *filler, bool narrow) {
    double largest = narrow ? 60 : 900, draw = random_unit(&filler->shared);
    if (filler->round < 2) return filler->round ? draw : largest * (1 - draw / 4);
    return (one_in(&filler->shared, 2) ? 1 : -1) * largest * pow(16, -draw);
}

/* One for the whole tensor, so that sums and variances are small or large too. */
static double draw_scale(Filler *filler, DType dtype) {
    double spread = random_unit(&filler->random);
    bool narrow = dtype_traits(dtype)->highest < 1e30;
    switch (filler->style) {
    case STYLE_WIDE: return 8 * pow(16, spread);
    case STYLE_TIES: return spread < 0.75 ? draw_multiple(filler) : 1;
    case STYLE_SMALL: return 1e-3 * pow(10, spread);
    case STYLE_TINY: return narrow ? 1e-4 : 1e-5 * pow(1e-9, spread * spread);
    case STYLE_LARGE: return narrow ? 1e3 : 1e5 * pow(1e7, spread * spread);
    case STYLE_LARGE_POSITIVE:
        /* Plausible still, and past where an exponential overflows. */
        if (!filler->round) return narrow ? 20 : 100;
        return 50 * pow(narrow ? 10 : 1e4, spread * spread);
    case STYLE_CLUSTERED: return draw_centre(filler, narrow);
    default: return 1;
    }
}

static bool is_model_input(const Filler *filler) {
    Side side = filler->leaf->of[SIDE_BEFORE] ? SIDE_BEFORE : SIDE_AFTER;
    return model_value(filler->question->models[side], filler->leaf->of[side])->is_input;
}

/* Data has no -0 to speak of, but a negation or a product makes one. */
static double draw_tied(Filler *filler, double scale) {
    double real = scale * (double)between(&filler->random, -5, 5) / 2;
    return real == 0 && filler->round && !is_model_input(filler) && one_in(&filler->random, 2) ? -0.0 : real;
}

/* In every other round it is the very same. */
static double close_to(Filler *filler, double real) {
    return filler->round % 2 ? real : real * (1 + CLOSE * bell(&filler->random));
}

static double draw_real(Filler *filler, DType dtype, double scale) {
    Random *random = &filler->random;
    switch (filler->style) {
    case STYLE_POSITIVE: return filler->ones ? 1 : 1 - random_unit(random);
    case STYLE_NEGATIVE: return -0.01 - 2 * fabs(bell(random));
    case STYLE_TIES: return draw_tied(filler, scale);
    case STYLE_ZEROS: return 0;
    case STYLE_CONSTANTS: return near_constant(filler, dtype);
    case STYLE_MIXED: return one_in(random, 6) ? 0 : ldexp(bell(random), (int)between(random, -14, 14));
    case STYLE_LARGE_POSITIVE: return scale * fabs(bell(random));
    case STYLE_CLUSTERED: return close_to(filler, scale);
    case STYLE_ALIKE: return close_to(filler, bell(&filler->shared));
    default: return scale * bell(random);
    }
}

static void sprinkle_non_finite(Filler *filler, Tensor *tensor) {
    Random *random = &filler->random;
    bool alone = filler->question->leaves.count == 1;
    if (!tensor->count || dtype_traits(tensor->dtype)->bits < 16 || (!alone && one_in(random, 6))) return;
    int64_t many = (int64_t)MIN(tensor->count, 64),
            count = one_in(random, 2) ? many : between(random, 1, MIN(2, (many + 3) / 4));
    for (; count > 0; count--) {
        double infinity = one_in(random, 2) ? INFINITY : -INFINITY;
        tensor_set_real(tensor, random_below(random, tensor->count), filler->style == STYLE_NAN ? NAN : infinity);
    }
}

/* As an additive mask does. The last row is hidden throughout, as under padding. */
static void hide_positions(Filler *filler, Tensor *tensor) {
    size_t last_row = tensor->count - (tensor->rank ? (size_t)tensor->dims[tensor->rank - 1] : 0);
    for (size_t i = 0; i < tensor->count; i++) {
        bool hidden = i >= last_row || one_in(&filler->random, 4);
        tensor_set_real(tensor, i, hidden ? dtype_traits(tensor->dtype)->lowest : 0);
    }
}

/* A narrow range says what the data is like, so ordinary draws spread over it. A wide one, as inference gives, only
 * rules values out. */
static double within_range(Filler *filler, double real) {
    const Leaf *leaf = filler->leaf;
    double span = leaf->high - leaf->low;
    bool wide = span > WIDE_RANGE, inside = real >= leaf->low && real <= leaf->high;
    if (filler->style == STYLE_TIES && !wide && one_in(&filler->random, 2))
        return one_in(&filler->random, 2) ? leaf->low : leaf->high;
    if (inside && (wide || !style_is_ordinary(filler->style))) return real;
    if (wide && fabs(real) <= span) return real < leaf->low ? leaf->low + fabs(real) : leaf->high - fabs(real);
    return leaf->low + span * random_unit(&filler->random);
}

static void fill_reals(Filler *filler, Tensor *tensor) {
    const Leaf *leaf = filler->leaf;
    double scale = draw_scale(filler, tensor->dtype), highest = dtype_traits(tensor->dtype)->highest, reals[256];
    for (size_t start = 0; start < tensor->count; start += COUNT_OF(reals)) {
        size_t count = MIN(tensor->count - start, COUNT_OF(reals));
        for (size_t i = 0; i < count; i++) {
            double real = draw_real(filler, tensor->dtype, scale);
            if (filler->around) {
                double given = tensor_real(filler->around, start + i);
                real = given == 0 ? real / 8 : given * (0.5 + random_unit(&filler->random));
            }
            if (leaf->ranged) real = within_range(filler, real);
            reals[i] = MAX(-highest, MIN(highest, real));
        }
        dtype_store_reals(tensor->dtype, (char *)tensor->data + start * dtype_size(tensor->dtype), reals, count);
    }
    if (!leaf->ranged && (filler->style == STYLE_NAN || filler->style == STYLE_INFINITE))
        sprinkle_non_finite(filler, tensor);
    if (!leaf->ranged && leaf->additive && filler->style == STYLE_NEGATIVE && filler->round % 2)
        hide_positions(filler, tensor);
}

/* Where narrower types, and the integers that floats hold exactly, come to an end. */
static int64_t near_edge(Random *random, int bits) {
    static const int edges[] = {7, 8, 11, 15, 16, 24, 31, 32, 53, 60};
    size_t count = 1;
    while (count < COUNT_OF(edges) && edges[count] < bits) count++;
    int64_t integer = ((int64_t)1 << edges[random_below(random, count)]) + between(random, -2, 3);
    return one_in(random, 3) ? -integer : integer;
}

/* At it or beside it, without wrapping around. */
static int64_t near_integer(Random *random, int64_t integer) {
    return integer + between(random, integer > INT64_MIN ? -1 : 0, integer < INT64_MAX);
}

static int64_t draw_free_integer(Filler *filler, const DTypeTraits *traits) {
    const Question *question = filler->question;
    Random *random = &filler->random;
    if (filler->narrowing) return between(random, 1, filler->narrowing == NARROWING_SOME ? 9 : 4 - filler->narrowing);
    switch (filler->style) {
    case STYLE_POSITIVE: return between(random, 1, 9);
    case STYLE_NEGATIVE: return between(random, -9, -1);
    case STYLE_ZEROS: return 0;
    case STYLE_SMALL:
    case STYLE_TIES: return between(random, -2, 2);
    case STYLE_WIDE: return between(random, -300, 300);
    case STYLE_LARGE_POSITIVE: return between(random, 0, 70000);
    case STYLE_CLUSTERED:
        return traits->bits < 32 ? (int64_t)traits->highest - between(random, 0, 9)
                                 : SECONDS_NOW + between(random, 0, SECONDS_A_WEEK);
    case STYLE_ALIKE: return between(&filler->shared, -9, 9);
    case STYLE_LARGE:
    case STYLE_MIXED: return near_edge(random, traits->bits);
    case STYLE_CONSTANTS:
        if (!question->integers.count) return between(random, -1, 1);
        return near_integer(random, question->integers.items[random_below(random, question->integers.count)]);
    default: return traits->bits <= 8 ? between(random, -128, 127) : between(random, -9, 9);
    }
}

static int64_t draw_index(Filler *filler) {
    Random *random = &filler->random;
    int64_t bound = filler->bound > 0 ? filler->bound : 2;
    if (filler->narrowing == NARROWING_MOST || filler->style == STYLE_ZEROS) return 0;
    if (filler->narrowing) return between(random, 0, filler->narrowing == NARROWING_SOME ? (bound - 1) / 2 : bound > 1);
    if (filler->style == STYLE_TIES) return one_in(random, 3) ? bound - 1 : between(random, 0, bound > 1);
    bool from_end = !filler->leaf->shifted && (filler->style == STYLE_WIDE || filler->style == STYLE_MIXED);
    if (from_end && one_in(random, 4)) return -1;
    return between(random, from_end ? -bound : 0, bound - 1);
}

static bool is_large(Style style) {
    return style == STYLE_LARGE_POSITIVE || style == STYLE_LARGE || style == STYLE_CLUSTERED;
}

static int64_t draw_count(Filler *filler) {
    Random *random = &filler->random;
    if (filler->narrowing == NARROWING_MOST) return one_in(random, 3) ? 0 : 1;
    if (filler->narrowing) return between(random, 1, 4 - filler->narrowing);
    if (filler->style == STYLE_ZEROS) return 0;
    if (is_large(filler->style) && !filler->leaf->sure)
        return between(random, 1, is_model_input(filler) ? LONGEST_SIGNAL : LARGEST_COUNT);
    if (filler->style == STYLE_WIDE || filler->style == STYLE_MIXED) return between(random, -4, 12);
    if (filler->style == STYLE_CONSTANTS && filler->question->integers.count) {
        int64_t named = filler->question->integers.items[random_below(random, filler->question->integers.count)];
        if (named > 0 && named <= LARGEST_COUNT) return named + between(random, -1, 1);
    }
    return between(random, 1, 5);
}

/* A role is a guess, from a name or from later uses that a change to the graph may be about. So unless it is sure, some
 * trials go against it. If the graph rejects them, they are narrowed. */
static Role role_in_force(const Filler *filler) {
    Style style = filler->style;
    bool large = is_large(style) && filler->leaf->role != ROLE_COUNT;
    bool shows_all = style == STYLE_SMALL && filler->leaf->role == ROLE_MASK && is_model_input(filler);
    bool defies = large || style == STYLE_NEGATIVE || (style == STYLE_SMALL && !shows_all);
    return !filler->leaf->sure && defies && !filler->narrowing ? ROLE_FREE : filler->leaf->role;
}

static int64_t draw_by_role(Filler *filler, Role role, const DTypeTraits *traits) {
    if (role == ROLE_INDEX) return draw_index(filler);
    if (role != ROLE_FREE) return draw_count(filler);
    int64_t integer = draw_free_integer(filler, traits);
    /* The lowest signed integer has no negative, so it is kept for the narrow types, which hold quantized data. */
    if (integer == INT64_MIN || (traits->bits >= 32 && fabs((double)integer) > traits->highest)) return integer / 4;
    return traits->kind == KIND_UNSIGNED && traits->bits > 8 ? llabs(integer) : integer;
}

static int64_t draw_integer(Filler *filler, Role role, const DTypeTraits *traits) {
    const Leaf *leaf = filler->leaf;
    if (!leaf->ranged) return draw_by_role(filler, role, traits);
    int64_t low = (int64_t)ceil(MAX(leaf->low, -0x1p62)), high = (int64_t)floor(MIN(leaf->high, 0x1p62));
    bool wide = leaf->high - leaf->low > WIDE_RANGE;
    if (!wide && style_is_ordinary(filler->style)) return between(&filler->random, low, MAX(low, high));
    int64_t integer = draw_by_role(filler, role, traits);
    if (integer >= low && integer <= high) return integer;
    if (!wide) return between(&filler->random, low, MAX(low, high));
    return integer < low ? low + between(&filler->random, 0, 9) : high - between(&filler->random, 0, 9);
}

/* Each row keeps at least one position and, where it can, hides one: all ones would not tell a mask from none. */
static void fill_mask(Filler *filler, Tensor *tensor) {
    Random *random = &filler->random;
    int64_t length = tensor->rank ? tensor->dims[tensor->rank - 1] : 1;
    for (size_t row = 0; row < tensor->count; row += (size_t)length) {
        int64_t kept = between(random, (length + 1) / 2, MAX(length - 1, 1));
        for (int64_t i = 0; i < length; i++) {
            bool on = i < kept;
            if (filler->style == STYLE_WIDE || filler->style == STYLE_MIXED) on = i == kept - 1 || one_in(random, 2);
            if (filler->style == STYLE_TIES) on = i >= length - kept;
            if (filler->style == STYLE_SMALL || filler->narrowing >= NARROWING_MUCH || filler->unmasked) on = true;
            if (filler->style == STYLE_ZEROS && !filler->narrowing) on = false;
            tensor_set_int(tensor, row + (size_t)i, on);
        }
    }
}

/* Text that the graph names is also tried as it would start a sentence. */
static Name named_text(Filler *filler, Name text) {
    const char *letters = name_or_empty(text);
    bool capital = islower((unsigned char)*letters) && filler->style > STYLE_ZEROS && one_in(&filler->random, 3);
    return capital ? name_format("%c%s", toupper((unsigned char)*letters), letters + 1) : text;
}

static void fill_strings(Filler *filler, Tensor *tensor) {
    static const char *const words[] = {"1", "123456789", "0", "-2.5", "a", "The  cat", "the", "", "caf\xc3\xa9"};
    const Question *question = filler->question;
    for (size_t i = 0; i < tensor->count; i++) {
        size_t own = filler->narrowing ? 3 : COUNT_OF(words);
        size_t pick = random_below(&filler->random, own + (filler->narrowing > 1 ? 0 : question->strings.count));
        ((Name *)tensor->data)[i] =
            pick < own ? name_of(words[pick]) : named_text(filler, question->strings.items[pick - own]);
    }
}

static void fill_booleans(Filler *filler, Tensor *tensor) {
    for (size_t i = 0; i < tensor->count; i++) {
        bool on = filler->style == STYLE_SMALL || (filler->style != STYLE_ZEROS && one_in(&filler->random, 2));
        tensor_set_int(tensor, i, on);
    }
}

static void fill_in_style(Filler *filler, Tensor *tensor) {
    const DTypeTraits *traits = dtype_traits(tensor->dtype);
    const Leaf *leaf = filler->leaf;
    Role role = role_in_force(filler);
    bool masks = role == ROLE_MASK && (traits->kind != KIND_FLOAT || filler->style <= STYLE_ZEROS);
    if (traits->kind == KIND_STRING) {
        fill_strings(filler, tensor);
    } else if (traits->kind == KIND_COMPLEX) {
        Tensor parts = *tensor;
        parts.dtype = tensor->dtype == DT_COMPLEX64 ? DT_FLOAT : DT_DOUBLE, parts.count *= 2;
        filler->around = NULL;
        fill_reals(filler, &parts);
    } else if (masks && !leaf->ranged && tensor->count) {
        fill_mask(filler, tensor);
    } else if (traits->kind == KIND_FLOAT) {
        fill_reals(filler, tensor);
    } else if (traits->kind == KIND_BOOL && !leaf->ranged) {
        fill_booleans(filler, tensor);
    } else {
        for (size_t i = 0; i < tensor->count; i++) tensor_set_int(tensor, i, draw_integer(filler, role, traits));
        if (leaf->role != ROLE_SHAPE || leaf->ranged || !tensor->count) return;
        for (size_t i = 0; filler->narrowing >= NARROWING_MUCH && i < tensor->count; i++) tensor_set_int(tensor, i, 1);
        tensor_set_int(tensor, random_below(&filler->random, tensor->count), -1);
    }
}

void fill_tensor(Filler *filler, Tensor *tensor) {
    fill_in_style(filler, tensor);
    if (filler->leaf->limited) confine_tensor(filler, tensor);
}
