#include "ops/size_rule.h"

Size size_negate(Size a) {
    return size_sub(0, a);
}

Size size_abs(Size a) {
    return size_max(a, size_negate(a));
}

Size size_is_less(Size a, Size b) {
    if (size_surely_at_most(b, a)) return 0;
    return size_min(size_max(size_sub(b, a), 0), 1);
}

Size size_differs(Size a, Size b) {
    return size_surely_differ(a, b) ? 1 : size_min(size_abs(size_sub(a, b)), 1);
}

Size size_is_equal(Size a, Size b) {
    return size_sub(1, size_differs(a, b));
}

Size size_is_greater(Size a, Size b) {
    return size_is_less(b, a);
}

Size size_is_at_most(Size a, Size b) {
    return size_sub(1, size_is_less(b, a));
}

Size size_is_at_least(Size a, Size b) {
    return size_is_at_most(b, a);
}

Size size_and(Size a, Size b) {
    return a == 0 || b == 0 ? 0 : size_min(a, b);
}

Size size_or(Size a, Size b) {
    return a == 1 || b == 1 ? 1 : size_max(a, b);
}

Size size_trunc_mod(Size a, Size b) {
    return size_sub(a, size_mul(b, size_trunc_div(a, b)));
}

Size size_power(Size a, Size b) {
    Size result = b >= 0 && b <= 4 ? 1 : SIZE_UNKNOWN;
    for (Size i = 0; result != SIZE_UNKNOWN && i < b; i++) result = size_mul(result, a);
    return result;
}

Size size_not(Size a) {
    return size_sub(1, a);
}

Size size_rectify(Size a) {
    return size_max(a, 0);
}
