/* Transposing a matrix, in tiles that stay in the cache and are turned in vector registers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* to[j * to_step + i] = from[i * from_step + j] for each row i and column j of `from`, at any alignment. Steps count
 * elements, which have 1, 2, 4 or 8 bytes. */
void transpose_matrix(void *to, int64_t to_step, const void *from, int64_t from_step, int64_t rows, int64_t columns,
                      size_t size);
