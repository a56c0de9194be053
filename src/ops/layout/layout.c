#include "ops/layout/layout.h"

#include "ops/window.h"

bool layout_axes(OpCall *call, OpInts list, int rank, int64_t otherwise, Axes *axes) {
    int64_t count = list.present ? list.count : otherwise;
    *axes = (Axes){.count = -1};
    if (rank == RANK_UNKNOWN || count < 0) return true;
    if (count > rank) return op_fail(call, "%" PRId64 " axes are named, but there are only %d", count, rank);
    if (!list.all_const) return true;
    for (int i = 0; i < count; i++) {
        if (!op_axis(call, list.present ? list.items[i] : i, rank, &axes->of[i])) return false;
        if (axes->has[axes->of[i]])
            return op_fail(call, "%s names axis %d twice", layout_list_text(list).text, axes->of[i]);
        axes->has[axes->of[i]] = true;
    }
    axes->count = (int)count;
    return true;
}

Phrase layout_list_text(OpInts list) {
    Text text = {0};
    text_add(&text, "[");
    for (int64_t i = 0; i < MIN(list.count, (int64_t)sizeof(Phrase)); i++) {
        if (i) text_add(&text, ",");
        size_print(&text, list.items[i]);
    }
    text_add(&text, "]");
    return phrase_take(&text);
}

bool layout_sizes(OpCall *call, size_t port, OpInts *sizes) {
    *sizes = op_ints(call, port, NULL);
    if (sizes->count > MAX_RANK) return op_set_shape(call, 0, sizes->count, NULL);
    return op_expect_rank(call, port, 1, 1);
}

bool layout_index(OpCall *call, size_t port, int64_t *index, int64_t size, int axis) {
    if (*index < -size || *index >= size)
        return op_fail_input(call, port, "holds %" PRId64 ", which is out of range: axis %d has size %" PRId64, *index,
                             axis, size);
    if (*index < 0) *index += size;
    return true;
}

int64_t *layout_indices(OpCall *call, size_t port) {
    const Tensor *tensor = op_in(call, port);
    int64_t *indices = op_scratch(call, tensor->count, sizeof *indices);
    if (indices) dtype_load_ints(tensor->dtype, tensor->data, indices, tensor->count);
    return indices;
}

void layout_fill(Tensor *tensor, int64_t start, int64_t count, const Tensor *value) {
    size_t size = dtype_size(tensor->dtype), total = (size_t)count * size;
    char *to = layout_at(tensor, start);
    if (!total) return;
    if (!value && tensor->dtype != DT_STRING) {
        memset(to, 0, total);
        return;
    }
    memcpy(to, value ? value->data : (const void *)&(Name){NAME("")}, size);
    for (size_t done = size; done < total; done *= 2) memcpy(to + done, to, MIN(done, total - done));
}

/* A stretch of a row that is copied, or filled, at once. */
typedef struct {
    int64_t from, length;
} Run;

static size_t find_runs(const int64_t *map, int64_t size, Run *runs) {
    size_t count = 0;
    for (int64_t i = 0; i < size; i++) {
        bool continues = i && (map[i] < 0 ? map[i - 1] < 0 : map[i - 1] >= 0 && map[i] == map[i - 1] + 1);
        if (!continues) runs[count++] = (Run){map[i], 0};
        runs[count - 1].length++;
    }
    return count;
}

bool layout_remap(OpCall *call, int64_t (*source)(const OpCall *call, int axis, int64_t position), const Tensor *fill) {
    const Tensor *x = op_in(call, 0);
    Tensor *y = op_out(call, 0);
    int64_t *maps[MAX_RANK];
    int last = -1; /* the axes after this one are copied whole */
    for (int axis = 0; axis < y->rank; axis++) {
        if (!(maps[axis] = op_scratch(call, (size_t)y->dims[axis], sizeof(int64_t)))) return false;
        for (int64_t i = 0; i < y->dims[axis]; i++) {
            maps[axis][i] = source(call, axis, i);
            if (maps[axis][i] != i || x->dims[axis] != y->dims[axis]) last = axis;
        }
    }
    if (last < 0) return memcpy(y->data, x->data, tensor_bytes(y)) != NULL;

    Run *runs = op_scratch(call, (size_t)y->dims[last], sizeof *runs);
    if (!runs) return false;
    size_t run_count = find_runs(maps[last], y->dims[last], runs);
    Strides strides = layout_strides(x);
    int64_t index[MAX_RANK] = {0}, at = 0, block = dims_product(y->dims, last + 1, y->rank);
    do {
        int64_t row = 0;
        for (int axis = 0; axis < last && row >= 0; axis++)
            row = maps[axis][index[axis]] < 0 ? -1 : row + maps[axis][index[axis]] * strides.of[axis];
        for (const Run *run = runs; run < runs + run_count; at += run++->length * block) {
            if (row < 0 || run->from < 0)
                layout_fill(y, at, run->length * block, fill);
            else
                layout_copy(layout_at(y, at), layout_at(x, row + run->from * block),
                            (size_t)(run->length * block) * dtype_size(y->dtype));
        }
    } while (index_next(last, y->dims, index));
    return true;
}
