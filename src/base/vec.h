/* Growable arrays: `VEC(int) stack = {0}; vec_push(&stack, 1); vec_free(&stack);` */
#pragma once

#include "base/memory.h"

#define VEC(Type)                                                                                                      \
    struct {                                                                                                           \
        Type *items;                                                                                                   \
        size_t count, capacity;                                                                                        \
    }

#define vec_reserve(vec, wanted)                                                                                       \
    ((wanted) > (vec)->capacity                                                                                        \
         ? (void)((vec)->capacity = MAX(2 * (size_t)(wanted), 8),                                                      \
                  (vec)->items = mem_resize((void *)(vec)->items, (vec)->capacity, sizeof(__typeof__(*(vec)->items)))) \
         : (void)0)
#define vec_push(vec, ...)                                                                                             \
    (vec_reserve(vec, (vec)->count + 1), (vec)->items[(vec)->count] = (__VA_ARGS__), (void)(vec)->count++)
#define vec_pop(vec) ((vec)->items[--(vec)->count])
#define vec_last(vec) ((vec)->items[(vec)->count - 1])
#define vec_free(vec) (free((void *)(vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->capacity = 0))

/* Over anything with `items` and `count`. An empty one has no items, and C11 forbids adding even 0 to NULL. */
#define EACH_IN(item, span)                                                                                            \
    for (__typeof__(&*(span).items) item = (span).items; (span).count && (item) < (span).items + (span).count; (item)++)
