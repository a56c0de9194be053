/* The Mersenne Twister of Matsumoto and Nishimura (MT19937), which NumPy's RandomState draws from. */
#pragma once

#include <stdint.h>

enum { TWISTER_WORDS = 624, TWISTER_SHIFT = 397 };

typedef struct {
    uint32_t words[TWISTER_WORDS];
    int at;
} Twister;

static inline void twister_seed(Twister *twister, uint32_t seed) {
    twister->at = 0;
    for (uint32_t i = 0; i < TWISTER_WORDS; seed = 1812433253U * (seed ^ seed >> 30) + ++i) twister->words[i] = seed;
}

static inline uint32_t twister_bits(Twister *twister) {
    uint32_t *words = twister->words;
    int at = twister->at, next = twister->at = (at + 1) % TWISTER_WORDS;
    uint32_t joined = (words[at] & 0x80000000U) | (words[next] & 0x7fffffffU);
    uint32_t bits = words[at] = words[(at + TWISTER_SHIFT) % TWISTER_WORDS] ^ joined >> 1 ^ (joined & 1) * 0x9908b0dfU;
    bits ^= bits >> 11;
    bits ^= bits << 7 & 0x9d2c5680U;
    bits ^= bits << 15 & 0xefc60000U;
    return bits ^ bits >> 18;
}

/* In [0, 1), from 53 bits. */
static inline double twister_unit(Twister *twister) {
    double high = twister_bits(twister) >> 5;
    return high * 0x1p-27 + (twister_bits(twister) >> 6) * 0x1p-53;
}
