/* Symbolic integers: the sizes of dimensions, and the elements of the small tensors that compute them.
 *
 * A Size is either a plain number or, within a narrow band of huge negative numbers, the handle of an interned
 * expression in normal form. So concrete dims are Sizes as they stand, and the same code serves shapes known and not.
 * C's operators apply only once size_is_const has said yes. Named sizes are taken to be at least 0. */
#pragma once

#include <stdint.h>

#include "base/name.h"
#include "base/text.h"

typedef int64_t Size;

/* Nothing is known, not even that it equals itself. It spreads through all arithmetic. */
#define SIZE_UNKNOWN (INT64_MIN + ((int64_t)1 << 40))

static inline bool size_is_const(Size size) {
    return (uint64_t)size - (uint64_t)SIZE_UNKNOWN > UINT32_MAX;
}

/* A number from a model or its data. One that lies in the band of handles becomes unknown. */
static inline Size size_of(int64_t number) {
    return size_is_const(number) ? number : SIZE_UNKNOWN;
}

/* The label of a dimension, taken whole whatever it holds. ir/label.h says which labels name a size. */
Size size_symbol(Name name);
/* The name of a bare symbol, otherwise NULL. */
Name size_symbol_name(Size size);
/* A size without a name that equals only itself, such as the count that one NonZero finds. It prints as "?". */
Size size_opaque(uint64_t key);
/* An expression if the text is one, otherwise a symbol of that name. */
Size size_parse(Name text);
void size_print(Text *out, Size size);
Phrase size_text(Size size);
/* Whether it is made of numbers and named symbols alone, and so can be saved. */
bool size_is_named(Size size);

Size size_add(Size a, Size b);
Size size_sub(Size a, Size b);
Size size_mul(Size a, Size b);
Size size_floor_div(Size a, Size b);
Size size_ceil_div(Size a, Size b);
/* With the sign of `b`. */
Size size_mod(Size a, Size b);
Size size_min(Size a, Size b);
Size size_max(Size a, Size b);
/* Rounds toward zero, as Div does. */
Size size_trunc_div(Size a, Size b);
/* The q with a == q * b for every value of the symbols, or SIZE_UNKNOWN. */
Size size_exact_div(Size a, Size b);
/* What two dimensions broadcast to, given that they can. It is not their maximum, since 0 and 1 give 0. */
Size size_broadcast(Size a, Size b);
/* Of two sizes that must be equal for a node to run, the one that says more, or says it more simply. */
Size size_simpler(Size a, Size b);

/* Each is true only if it holds for every value of the symbols, so two opposites can both be false. */
bool size_surely_equal(Size a, Size b);
bool size_surely_differ(Size a, Size b);
bool size_surely_at_most(Size a, Size b);

/* Replaces each symbol and each opaque size by what `replace` gives for it. */
Size size_map_leaves(Size size, Size (*replace)(void *context, Size leaf), void *context);
Size size_replace(Size size, Size leaf, Size replacement);
/* The key of a bare opaque size. */
bool size_opaque_key(Size size, uint64_t *key);
