/* The loops of extent.c, for one vector width. Element i goes into chain i % CHAINS, whatever the width. */

TARGET static void FOR_TARGET(widen)(const char *restrict floats, size_t count, double *restrict reals) {
    typedef float Unaligned __attribute__((aligned(1), may_alias));
    for (size_t at = 0; at < count; at += CHAINS) {
        /* The processor's own prefetching stops at the end of each page. */
        __builtin_prefetch(floats + (at + 2 * (size_t)RUN) * sizeof(float));
        for (size_t i = 0; i < CHAINS; i++) reals[at + i] = ((const Unaligned *)floats)[at + i];
    }
}

TARGET static void FOR_TARGET(bound)(const double *restrict reals, size_t count, Bounds *restrict bounds) {
    for (size_t at = 0; at < count; at += CHAINS)
        for (size_t i = 0; i < CHAINS; i++) {
            double x = reals[at + i];
            bounds->low[i] = x < bounds->low[i] ? x : bounds->low[i];
            bounds->high[i] = x > bounds->high[i] ? x : bounds->high[i];
            bounds->poison[i] += x * 0;
        }
}

TARGET static void FOR_TARGET(add)(const double *restrict reals, size_t count, Chains *restrict row,
                                   Chains *restrict columns) {
    for (size_t at = 0; at < count; at += CHAINS, columns++)
        for (size_t i = 0; i < CHAINS; i++) {
            double x = reals[at + i];
            row->values[i] += x;
            row->magnitudes[i] += fabs(x);
            row->squares[i] += x * x;
            columns->values[i] += x;
            columns->magnitudes[i] += fabs(x);
            columns->squares[i] += x * x;
        }
}

static const Loops FOR_TARGET(loops) = {FOR_TARGET(widen), FOR_TARGET(bound), FOR_TARGET(add)};
