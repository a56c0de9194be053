/* What an operator does to the symbolic sizes that inference follows through small tensors. Bools are the sizes 0 and
 * 1, and floats are exact fractions. Casts and operators that move elements need no rule. */
#pragma once

#include "ir/size.h"

typedef Size (*SizeCombine)(Size, Size);

typedef enum {
    SIZES_MAPPED,  /* by `map`, which scales as its operand does */
    SIZES_ROUNDED, /* `combine` divides the numerator by the denominator */
    SIZES_CLIPPED, /* between the PORT_BOUND inputs 1 and 2 */
    SIZES_REDUCED, /* all elements, by `combine` */
    /* The inputs, by `combine`. How the result scales when both operands do brings fractions down to integers. */
    SIZES_SCALE_ALIKE,
    SIZES_SCALE_NOT,
    SIZES_SCALE_TWICE,
    SIZES_WHOLE_ONLY,
    SIZES_DIVIDED, /* the same for integers; floats become fractions */
} SizeForm;

typedef struct SizeRule {
    SizeForm form;
    SizeCombine combine;
    Size (*map)(Size);
} SizeRule;

#define ON_SIZES(...) (&(const SizeRule){__VA_ARGS__})

Size size_negate(Size a);
Size size_abs(Size a);
Size size_is_less(Size a, Size b);
Size size_differs(Size a, Size b);
Size size_is_equal(Size a, Size b);
Size size_is_greater(Size a, Size b);
Size size_is_at_most(Size a, Size b);
Size size_is_at_least(Size a, Size b);
Size size_and(Size a, Size b);
Size size_or(Size a, Size b);
Size size_trunc_mod(Size a, Size b);
Size size_power(Size a, Size b);
Size size_not(Size a);
Size size_rectify(Size a);
