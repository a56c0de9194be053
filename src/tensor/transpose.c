#include "tensor/transpose.h"

#include <string.h>

#include "base/memory.h"

enum { QUAD = 4, TILE = 16 };

typedef uint32_t Quad __attribute__((vector_size(16), aligned(1), may_alias));

static inline void turn_quad(char *to, int64_t to_bytes, const char *from, int64_t from_bytes) {
    Quad a = *(const Quad *)from, b = *(const Quad *)(from + from_bytes);
    Quad c = *(const Quad *)(from + 2 * from_bytes), d = *(const Quad *)(from + 3 * from_bytes);
    Quad ab_low = __builtin_shufflevector(a, b, 0, 4, 1, 5), ab_high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
    Quad cd_low = __builtin_shufflevector(c, d, 0, 4, 1, 5), cd_high = __builtin_shufflevector(c, d, 2, 6, 3, 7);
    *(Quad *)to = __builtin_shufflevector(ab_low, cd_low, 0, 1, 4, 5);
    *(Quad *)(to + to_bytes) = __builtin_shufflevector(ab_low, cd_low, 2, 3, 6, 7);
    *(Quad *)(to + 2 * to_bytes) = __builtin_shufflevector(ab_high, cd_high, 0, 1, 4, 5);
    *(Quad *)(to + 3 * to_bytes) = __builtin_shufflevector(ab_high, cd_high, 2, 3, 6, 7);
}

/* `size` is a constant wherever this is inlined. */
__attribute__((always_inline)) static inline void turn_band(char *to, int64_t to_bytes, const char *from,
                                                            int64_t from_bytes, int64_t rows, int64_t columns,
                                                            int64_t size) {
    int64_t whole = size == sizeof(uint32_t) && rows % QUAD == 0 ? columns / QUAD * QUAD : 0;
    for (int64_t j = 0; j < whole; j += QUAD)
        for (int64_t i = 0; i < rows; i += QUAD)
            turn_quad(to + j * to_bytes + i * size, to_bytes, from + i * from_bytes + j * size, from_bytes);
    for (int64_t j = whole; j < columns; j++)
        for (int64_t i = 0; i < rows; i++)
            memcpy(to + j * to_bytes + i * size, from + i * from_bytes + j * size, (size_t)size);
}

void transpose_matrix(void *to, int64_t to_step, const void *from, int64_t from_step, int64_t rows, int64_t columns,
                      size_t size) {
    int64_t bytes = (int64_t)size;
    for (int64_t i = 0; i < rows; i += TILE) {
        char *band = (char *)to + i * bytes;
        const char *source = (const char *)from + i * from_step * bytes;
        int64_t band_rows = MIN(TILE, rows - i);
        switch (size) {
        case 1: turn_band(band, to_step, source, from_step, band_rows, columns, 1); break;
        case 2: turn_band(band, to_step * 2, source, from_step * 2, band_rows, columns, 2); break;
        case 4: turn_band(band, to_step * 4, source, from_step * 4, band_rows, columns, 4); break;
        default: turn_band(band, to_step * 8, source, from_step * 8, band_rows, columns, 8);
        }
    }
}
