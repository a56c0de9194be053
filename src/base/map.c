#include "base/map.h"

#include "base/memory.h"

static size_t home_of(const Map *map, uint64_t key) {
    return hash_mix(key) & (map->capacity - 1);
}

/* The entry that has the key, or the empty one where it would go. */
static MapEntry *probe(const Map *map, uint64_t key) {
    size_t at = home_of(map, key);
    while (map->entries[at].key && map->entries[at].key != key) at = (at + 1) & (map->capacity - 1);
    return &map->entries[at];
}

static void grow(Map *map) {
    Map grown = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 16};
    grown.entries = NEW_ARRAY(MapEntry, grown.capacity);
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].key) *probe(&grown, map->entries[i].key) = map->entries[i];
    free(map->entries);
    *map = grown;
}

uint64_t map_get(const Map *map, uint64_t key) {
    return map->count && key ? probe(map, key)->value : 0;
}

bool map_has(const Map *map, uint64_t key) {
    return map->count && probe(map, key)->key;
}

uint64_t *map_slot(Map *map, uint64_t key) {
    if (3 * (map->count + 1) > 2 * map->capacity) grow(map);
    MapEntry *entry = probe(map, key);
    map->count += !entry->key;
    entry->key = key;
    return &entry->value;
}

void map_put(Map *map, uint64_t key, uint64_t value) {
    *map_slot(map, key) = value;
}

bool map_add(Map *map, uint64_t key) {
    size_t before = map->count;
    map_slot(map, key);
    return map->count > before;
}

void map_remove(Map *map, uint64_t key) {
    if (!map_has(map, key)) return;
    size_t mask = map->capacity - 1, hole = (size_t)(probe(map, key) - map->entries);
    /* Later entries of the run move back where the hole would hide them from a probe. */
    for (size_t at = (hole + 1) & mask; map->entries[at].key; at = (at + 1) & mask) {
        if (((at - home_of(map, map->entries[at].key)) & mask) < ((at - hole) & mask)) continue;
        map->entries[hole] = map->entries[at];
        hole = at;
    }
    map->entries[hole] = (MapEntry){0};
    map->count--;
}

void map_free(Map *map) {
    free(map->entries);
    *map = (Map){0};
}
