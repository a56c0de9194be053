/* A hash map from 64-bit keys (ids, Names, hashes) to 64-bit values. Starts as {0}. The key 0 is not allowed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t key, value;
} MapEntry;

/* To walk it, look at each of `capacity` entries and skip those with key 0. The order is arbitrary. */
typedef struct {
    MapEntry *entries;
    size_t count, capacity;
} Map;

/* 0 for a key that is not there. */
uint64_t map_get(const Map *map, uint64_t key);
bool map_has(const Map *map, uint64_t key);
void map_put(Map *map, uint64_t key, uint64_t value);
/* Where the key's value is kept, added as 0 if new. Valid until the map next changes. */
uint64_t *map_slot(Map *map, uint64_t key);
/* For use as a set: true if the key was new. */
bool map_add(Map *map, uint64_t key);
void map_remove(Map *map, uint64_t key);
void map_free(Map *map);

static inline void *map_get_pointer(const Map *map, uint64_t key) {
    return (void *)(uintptr_t)map_get(map, key);
}

static inline void map_put_pointer(Map *map, uint64_t key, const void *pointer) {
    map_put(map, key, (uintptr_t)pointer);
}

/* Scrambles the bits one to one; chain it as hash_mix(hash ^ next) to combine numbers. */
static inline uint64_t hash_mix(uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}
