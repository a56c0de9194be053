#include "onnx/infos.h"

static int by_place(const void *a, const void *b) {
    uint64_t left = ((const InfoEntry *)a)->place, right = ((const InfoEntry *)b)->place;
    return (left > right) - (left < right);
}

InfoIndex infos_index(const Model *model) {
    InfoIndex index = {0};
    vec_reserve(&index, 1);
    EACH_VALUE (id, model) {
        const Value *value = model_value(model, id);
        if (value->info_place) vec_push(&index, (InfoEntry){(uint64_t)value->graph << 32 | value->info_place, id});
    }
    qsort(index.items, index.count, sizeof *index.items, by_place);
    return index;
}

static size_t count_before(const InfoIndex *index, uint64_t graph) {
    size_t low = 0, high = index->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (index->items[middle].place >> 32 < graph)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const InfoEntry *infos_of(const InfoIndex *index, GraphId graph, size_t *count) {
    size_t first = count_before(index, graph);
    *count = count_before(index, (uint64_t)graph + 1) - first;
    return *count ? index->items + first : NULL;
}
