#include "ir/float_size.h"

#include "ir/origin.h"

enum { AXIS_BITS = 40, IMAGE_SIDE_BITS = 23, MOST_CHANNELS = 4 };

static bool has_channels(const Type *type, int axis) {
    return axis >= 0 && axis < type->rank && type->dims[axis] >= 1 && type->dims[axis] <= MOST_CHANNELS;
}

/* The first of two open axes that stand beside a few channels, as in NCHW, NHWC and CHW; otherwise -1. */
static int image_height_axis(const Type *type) {
    if (!type || type->kind != TYPE_TENSOR || type->rank < 3 || type->rank > 4) return -1;
    bool channels_first = has_channels(type, type->rank - 3);
    if (!channels_first && (type->rank < 4 || !has_channels(type, 3))) return -1;
    int height = type->rank - (channels_first ? 2 : 3);
    return size_is_const(type->dims[height]) || size_is_const(type->dims[height + 1]) ? -1 : height;
}

static bool is_image_side(const Model *model, Size leaf) {
    const Graph *graph = model_graph(model, model->main);
    uint64_t key = 0;
    bool opaque = size_opaque_key(leaf, &key);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const Port *port = &graph->inputs.items[i];
        int height = image_height_axis(port->type);
        for (int axis = height; height >= 0 && axis < height + 2; axis++)
            if (opaque ? key == axis_key(port->value, axis) : port->type->dims[axis] == leaf) return true;
    }
    return false;
}

static Size bounded(void *model, Size leaf) {
    int bits = model && is_image_side(model, leaf) ? IMAGE_SIDE_BITS : AXIS_BITS;
    return size_min(leaf, ((Size)1 << bits) - 1);
}

/* Just below 2^precision, a quotient that falls short of a whole number could still be rounded up to it. */
bool size_fits_float(const Model *model, Size size, int precision) {
    Size limit = ((Size)1 << precision) - 2, within = size_map_leaves(size, bounded, (void *)model);
    return size_surely_at_most(within, limit) && size_surely_at_most(-limit, within);
}
