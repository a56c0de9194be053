/* Seeded random numbers, the same on every machine: `Random random = {seed};` */
#pragma once

#include <math.h>

#include "base/map.h"

typedef struct {
    uint64_t state;
} Random;

static inline uint64_t random_bits(Random *random) {
    return hash_mix(random->state += 0x9e3779b97f4a7c15U);
}

/* In [0, 1). */
static inline double random_unit(Random *random) {
    return (double)(random_bits(random) >> 11) * 0x1p-53;
}

/* In [0, bound), for a bound above 0. */
static inline uint64_t random_below(Random *random, uint64_t bound) {
    return random_bits(random) % bound;
}

static inline double random_normal(Random *random) {
    double radius = sqrt(-2 * log(1 - random_unit(random)));
    return radius * cos(2 * M_PI * random_unit(random));
}
