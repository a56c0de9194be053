/* Interned bytes. Equal contents have equal pointers and live until exit, so names, lists of numbers and types are
 * copied, compared and hashed as pointers and need no owner. Only the main thread may intern. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Ends in NUL, but may hold more NULs and need not be UTF-8. NULL stands for a field that is absent. */
typedef const char *Name;

Name name_of(const char *text);
Name name_of_bytes(const void *bytes, size_t size);
Name name_format(const char *format, ...) PRINTF_LIKE(1);
/* NULL if these bytes were never interned. */
Name name_find(const void *bytes, size_t size);

/* What lies in front of a Name's bytes. */
typedef struct {
    size_t size;
    uint32_t index, hash;
    char bytes[];
} Interned;

static inline const Interned *interned_of(Name name) {
    return (const Interned *)(const void *)(name - offsetof(Interned, bytes));
}

/* 0 for NULL. */
static inline size_t name_size(Name name) {
    return name ? interned_of(name)->size : 0;
}

/* A small number, above 0, that no other Name has; and the way back. */
static inline uint32_t name_index(Name name) {
    return name ? interned_of(name)->index : 0;
}

Name name_at(uint32_t index);

/* The same for an array or a struct without padding. The result is aligned to 8 bytes. */
static inline const void *intern(const void *bytes, size_t size) {
    return name_of_bytes(bytes, size);
}

static inline const char *name_or_empty(Name name) {
    return name ? name : "";
}

/* A literal as a Name, interned once for each place that it is written. */
#define NAME(literal)                                                                                                  \
    __extension__({                                                                                                    \
        static Name interned_;                                                                                         \
        interned_ ? interned_ : (interned_ = name_of(literal));                                                        \
    })
