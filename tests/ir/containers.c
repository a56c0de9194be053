/* The shared containers against plain arrays, with old copies kept to show that a change never reaches them. */
#include "base/map.h"
#include "base/memory.h"
#include "ir/keyset.h"
#include "ir/table.h"
#include "tap.h"

enum { KEYS = 3000, COPIES = 20, CHANGES = 2000, SPREAD = 977 };

static uint32_t draw_key(uint64_t *counter) {
    return 1 + (uint32_t)(hash_mix(++*counter) % (KEYS - 1));
}

/* The set grows for the first half of the copies, and shrinks for the second. */
static bool draw_presence(uint64_t *counter, int copy) {
    return (hash_mix(++*counter) % 4 != 0) == (copy < COPIES / 2);
}

static bool set_agrees(const KeySet *set, const bool *present) {
    uint64_t last = 0;
    size_t count = 0;
    for (uint64_t key = 1; key < KEYS; key++) {
        if (!present[key]) continue;
        if (keyset_next(set, last) != key << 32) return false;
        last = key << 32;
        count++;
    }
    return !keyset_next(set, last) && keyset_last(set) == last && keyset_count(set) == count;
}

static void test_keyset(void) {
    static bool present[COPIES][KEYS];
    KeySet *sets[COPIES] = {0};
    uint64_t counter = 0;
    for (int copy = 1; copy < COPIES; copy++) {
        sets[copy] = keyset_share(sets[copy - 1]);
        memcpy(present[copy], present[copy - 1], sizeof present[0]);
        for (int i = 0; i < CHANGES; i++) {
            uint64_t key = draw_key(&counter);
            present[copy][key] = draw_presence(&counter, copy);
            (present[copy][key] ? keyset_add : keyset_remove)(&sets[copy], key << 32);
        }
    }
    bool agrees = true;
    for (int copy = 0; copy < COPIES; copy++) {
        agrees = agrees && set_agrees(sets[copy], present[copy]);
        keyset_release(sets[copy]);
    }
    OK(agrees, "every copy of a set keeps its own keys, in order");
}

static long live_records;

static void destroy_record(void *record) {
    live_records--;
    free(record);
}

static void *new_record(void) {
    live_records++;
    return mem_copy(&(uint32_t){1}, sizeof(uint32_t));
}

static void count_visit(void *count, uint32_t id) {
    *(uint64_t *)count += id;
}

static bool table_agrees(const Table *table, void *const *records, const Table *before, void *const *records_before) {
    uint32_t last = 0;
    uint64_t differing = 0, visited = 0;
    for (uint32_t key = 1; key < KEYS; key++) {
        differing += records[key] != records_before[key] ? key * SPREAD : 0;
        if (table_get(table, key * SPREAD) != records[key]) return false;
        if (records[key] && (last = table_next(table, last)) != key * SPREAD) return false;
    }
    table_compare(table, before, count_visit, &visited);
    return !table_next(table, last) && visited == differing;
}

static void test_table(void) {
    static void *records[COPIES][KEYS];
    Table tables[COPIES] = {{.destroy = destroy_record}};
    uint64_t counter = 0;
    for (int copy = 1; copy < COPIES; copy++) {
        tables[copy] = table_share(&tables[copy - 1]);
        memcpy((void *)records[copy], (void *)records[copy - 1], sizeof records[0]);
        for (int i = 0; i < CHANGES; i++) {
            uint32_t key = draw_key(&counter);
            records[copy][key] = draw_presence(&counter, copy) ? new_record() : NULL;
            table_set(&tables[copy], key * SPREAD, records[copy][key]);
        }
    }
    bool agrees = true;
    for (int copy = 1; copy < COPIES; copy++)
        agrees = agrees && table_agrees(&tables[copy], records[copy], &tables[copy - 1], records[copy - 1]);
    OK(agrees, "every copy of a table keeps its own records, and comparing finds exactly those that differ");
    for (int copy = 0; copy < COPIES; copy++) table_clear(&tables[copy]);
    EQUAL_INT(live_records, 0, "each record is destroyed once");
}

static void test_map(void) {
    static uint64_t values[KEYS];
    Map map = {0};
    uint64_t counter = 0;
    for (int i = 0; i < COPIES * CHANGES; i++) {
        uint32_t key = draw_key(&counter);
        values[key] = draw_presence(&counter, i / CHANGES) ? counter : 0;
        values[key] ? map_put(&map, key, counter) : map_remove(&map, key);
    }
    bool agrees = true;
    for (uint32_t key = 1; key < KEYS; key++)
        agrees = agrees && map_get(&map, key) == values[key] && map_has(&map, key) == (values[key] != 0);
    OK(agrees, "a map finds what was put last, also past removed keys");
    map_free(&map);
}

int main(void) {
    test_keyset();
    test_table();
    test_map();
    return tap_done();
}
