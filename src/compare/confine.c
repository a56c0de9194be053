/* Brings made-up elements into the range that an inner value really has. */
#include "compare/fill.h"
#include "tensor/extent.h"

/* Past this, a range says too little to draw from. */
#define WIDEST_SPREAD 0x1p20

static double draw_within(Random *random, Range range) {
    double width = range.high - range.low;
    return range.whole ? range.low + floor((width + 1) * random_unit(random)) : range.low + width * random_unit(random);
}

/* As in a mask, which hides fewer positions than it shows. */
static double draw_end(Random *random, Range range) {
    bool hides_by_low = fabs(range.low) > fabs(range.high) || range.low == 0;
    return (random_below(random, 4) == 0) == hides_by_low ? range.low : range.high;
}

static double confined(Random *random, Range range, double real) {
    if (range_holds(range, real)) return real;
    if (!range_has_numbers(range)) return range.nan ? NAN : range.plus_infinity ? INFINITY : -INFINITY;
    if (range.ends_only) return draw_end(random, range);
    real = !isfinite(real) ? 0 : range.whole ? round(real) : real;
    if (range_holds(range, real) || range_holds(range, -real)) return range_holds(range, real) ? real : -real;
    if (range.high - range.low <= WIDEST_SPREAD) return draw_within(random, range);
    return real < range.low ? fmin(range.low + fabs(real), range.high) : fmax(range.high - fabs(real), range.low);
}

static bool holds_all(Range range, const Tensor *tensor) {
    if (range.whole || range.ends_only) return false;
    Extent extent = tensor_extent(tensor);
    return extent.finite && range.low <= extent.low && extent.high <= range.high;
}

void confine_tensor(Filler *filler, Tensor *tensor) {
    Range range = filler->leaf->limits;
    Random *random = &filler->random;
    bool spreads = !filler->narrowing && (filler->style == STYLE_WIDE || filler->style == STYLE_MIXED) &&
                   range_has_numbers(range) && !range.ends_only && range.high - range.low <= WIDEST_SPREAD;
    /* A mask of 0 and minus infinity has one number, and is mostly that. */
    bool masks = range.minus_infinity && range.low == range.high && filler->style != STYLE_ZEROS;
    if (!spreads && !masks && holds_all(range, tensor)) return;
    for (size_t i = 0; i < tensor->count; i++) {
        double real = tensor_real(tensor, i);
        double kept = spreads && random_below(random, 2) ? draw_within(random, range) : confined(random, range, real);
        if (masks && random_below(random, 4) == 0) kept = -INFINITY;
        if (kept != real) tensor_set_real(tensor, i, kept);
    }
}
