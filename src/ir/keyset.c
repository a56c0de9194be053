#include "ir/keyset.h"

#include "base/map.h"
#include "base/memory.h"

/* A treap whose priorities are hashes of the keys, so that its depth is logarithmic in whatever order keys come. */
struct KeySet {
    uint32_t refs, count;
    uint64_t key;
    KeySet *less, *more;
};

size_t keyset_count(const KeySet *set) {
    return set ? set->count : 0;
}

KeySet *keyset_share(KeySet *set) {
    if (set) set->refs++;
    return set;
}

void keyset_destroy(void *set) {
    keyset_release(((KeySet *)set)->less);
    keyset_release(((KeySet *)set)->more);
    free(set);
}

void keyset_release(KeySet *set) {
    if (set && --set->refs == 0) keyset_destroy(set);
}

/* Makes the node at `link` one that may be changed, and returns it. */
static KeySet *own(KeySet **link) {
    KeySet *set = *link;
    if (set->refs == 1) return set;
    set->refs--;
    KeySet copy = {1, set->count, set->key, keyset_share(set->less), keyset_share(set->more)};
    return *link = mem_copy(&copy, sizeof copy);
}

static KeySet *recounted(KeySet *set) {
    set->count = (uint32_t)(1 + keyset_count(set->less) + keyset_count(set->more));
    return set;
}

static void split(KeySet *set, uint64_t key, KeySet **less, KeySet **more) {
    if (!set) {
        *less = *more = NULL;
    } else if (own(&set)->key < key) {
        split(set->more, key, &set->more, more);
        *less = recounted(set);
    } else {
        split(set->less, key, less, &set->less);
        *more = recounted(set);
    }
}

static KeySet *join(KeySet *less, KeySet *more) {
    if (!less || !more) return less ? less : more;
    if (hash_mix(less->key) > hash_mix(more->key)) {
        own(&less);
        less->more = join(less->more, more);
        return recounted(less);
    }
    own(&more);
    more->less = join(less, more->less);
    return recounted(more);
}

static bool has(const KeySet *set, uint64_t key) {
    while (set && set->key != key) set = key < set->key ? set->less : set->more;
    return set;
}

void keyset_add(KeySet **set, uint64_t key) {
    if (has(*set, key)) return;
    for (uint64_t priority = hash_mix(key); *set && hash_mix((*set)->key) > priority;) {
        KeySet *above = own(set);
        above->count++;
        set = key < above->key ? &above->less : &above->more;
    }
    KeySet added = {.refs = 1, .key = key};
    split(*set, key, &added.less, &added.more);
    *set = mem_copy(recounted(&added), sizeof added);
}

void keyset_remove(KeySet **set, uint64_t key) {
    if (!has(*set, key)) return;
    KeySet *at = own(set);
    for (; at->key != key; at = own(set)) {
        at->count--;
        set = key < at->key ? &at->less : &at->more;
    }
    *set = join(at->less, at->more);
    free(at);
}

uint64_t keyset_next(const KeySet *set, uint64_t key) {
    uint64_t next = 0;
    for (; set; set = set->key > key ? set->less : set->more)
        if (set->key > key) next = set->key;
    return next;
}

uint64_t keyset_last(const KeySet *set) {
    while (set && set->more) set = set->more;
    return set ? set->key : 0;
}

void keyset_list(const KeySet *set, uint64_t *keys) {
    for (; set; set = set->more) {
        keyset_list(set->less, keys);
        keys += keyset_count(set->less);
        *keys++ = set->key;
    }
}
