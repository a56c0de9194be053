/* Narrow elements to and from the 32-bit lanes of a vector, at any alignment. Like the file that includes it, this is
 * read once for each width. */
#include "tensor/vector_math.h"

#if VECTOR_BYTES > 16
#include <immintrin.h>
#endif

#define LANES ((int64_t)(VECTOR_BYTES / sizeof(float)))
#define Words FOR_TARGET(Words)
#define Shorts FOR_TARGET(Shorts)
#define Bytes FOR_TARGET(Bytes)
#define Reals FOR_TARGET(Reals)
#define SELECT(condition, yes, no) ((Words)PICK(condition, (Floats)(yes), (Floats)(no)))

/* All of these have LANES elements. */
typedef uint32_t Words __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
typedef uint16_t Shorts __attribute__((vector_size(VECTOR_BYTES / 2), aligned(1), may_alias));
typedef uint8_t Bytes __attribute__((vector_size(VECTOR_BYTES / 4), aligned(1), may_alias));
typedef double Reals __attribute__((vector_size(VECTOR_BYTES * 2), aligned(1), may_alias));

/* The loads extend with zeros, and the stores keep the low bits. GCC does not find these instructions by itself. */

INLINE Words FOR_TARGET(load_bytes)(const void *from) {
#if VECTOR_BYTES == 64
    return (Words)_mm512_cvtepu8_epi32(_mm_loadu_si128(from));
#elif VECTOR_BYTES == 32
    return (Words)_mm256_cvtepu8_epi32(_mm_loadl_epi64(from));
#else
    return __builtin_convertvector(__builtin_convertvector(*(const Bytes *)from, Shorts), Words);
#endif
}

INLINE Words FOR_TARGET(load_shorts)(const void *from) {
#if VECTOR_BYTES == 64
    return (Words)_mm512_cvtepu16_epi32(_mm256_loadu_si256(from));
#elif VECTOR_BYTES == 32
    return (Words)_mm256_cvtepu16_epi32(_mm_loadu_si128(from));
#else
    return __builtin_convertvector(*(const Shorts *)from, Words);
#endif
}

INLINE void FOR_TARGET(store_shorts)(void *to, Words words) {
    *(Shorts *)to = __builtin_convertvector(words, Shorts);
}

INLINE void FOR_TARGET(store_bytes)(void *to, Words words) {
#if VECTOR_BYTES == 64
    _mm_storeu_si128(to, _mm512_cvtepi32_epi8((__m512i)words));
#else
    *(Bytes *)to = __builtin_convertvector(__builtin_convertvector(words, Shorts), Bytes);
#endif
}

INLINE Floats FOR_TARGET(floats_of)(Bits integers) {
    return __builtin_convertvector(integers, Floats);
}

INLINE Bits FOR_TARGET(is_nan)(Floats x) {
    return x != x; // NOLINT(misc-redundant-expression)
}
