#include "base/name.h"

#include <stdarg.h>
#include <string.h>
#include <xxhash.h>

#include "base/text.h"
#include "base/vec.h"

/* The hash stands beside the index so that a probe reads no string that it does not want. */
typedef struct {
    uint32_t index, hash;
} Slot;

static Arena arena;
static VEC(Interned *) by_index;
static Slot *slots;
static size_t slot_count;

static bool holds(Slot slot, const void *bytes, size_t size, uint32_t hash) {
    if (slot.hash != hash) return false;
    const Interned *interned = by_index.items[slot.index - 1];
    return interned->size == size && (!size || memcmp(interned->bytes, bytes, size) == 0);
}

static Slot *probe(const void *bytes, size_t size, uint32_t hash) {
    size_t at = hash & (slot_count - 1);
    while (slots[at].index && !holds(slots[at], bytes, size, hash)) at = (at + 1) & (slot_count - 1);
    return &slots[at];
}

static void grow(void) {
    size_t count = slot_count ? 2 * slot_count : 4096;
    Slot *grown = NEW_ARRAY(Slot, count);
    for (size_t i = 0; i < slot_count; i++) {
        if (!slots[i].index) continue;
        size_t at = slots[i].hash & (count - 1);
        while (grown[at].index) at = (at + 1) & (count - 1);
        grown[at] = slots[i];
    }
    free(slots);
    slots = grown;
    slot_count = count;
}

Name name_of_bytes(const void *bytes, size_t size) {
    if (2 * by_index.count >= slot_count) grow();
    uint32_t hash = (uint32_t)XXH3_64bits(bytes, size);
    Slot *slot = probe(bytes, size, hash);
    if (slot->index) return name_at(slot->index);
    Interned *interned = arena_alloc(&arena, sizeof *interned + size + 1);
    vec_push(&by_index, interned);
    *interned = (Interned){size, (uint32_t)by_index.count, hash};
    if (size) memcpy(interned->bytes, bytes, size);
    *slot = (Slot){interned->index, hash};
    return interned->bytes;
}

Name name_of(const char *text) {
    return text ? name_of_bytes(text, strlen(text)) : NULL;
}

Name name_format(const char *format, ...) {
    Text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&text, format, arguments);
    va_end(arguments);
    Name name = name_of_bytes(text.bytes, text.size);
    text_free(&text);
    return name;
}

Name name_find(const void *bytes, size_t size) {
    return slot_count ? name_at(probe(bytes, size, (uint32_t)XXH3_64bits(bytes, size))->index) : NULL;
}

Name name_at(uint32_t index) {
    return index ? by_index.items[index - 1]->bytes : NULL;
}
