"""Recipes for convolutions, pools, normalizations, resampling, recurrence, attention and quantization."""

import numpy as np

from .arithmetic import product_shapes
from .draw import recipe


def window(d, rank=None):
    """Sets the attributes of a sliding window, and gives its kernel and an input that is large enough."""
    rank = rank or d.choice([1, 2, 2, 2, 3])
    kernel = d.ints(rank, 1, 3)
    d.maybe(strides=d.ints(rank, 1, 3))
    if d.chance(0.25):
        d.set(auto_pad=d.choice(["VALID", "SAME_UPPER", "SAME_LOWER"]))
    else:
        d.maybe(dilations=d.ints(rank, 1, 2), pads=[d.randrange(size) for size in kernel * 2])
    return kernel, [(size - 1) * gap + d.randint(1, 6) for size, gap in zip(kernel, d.get("dilations", [1] * rank))]


def positions(d, sizes, kernel):
    """How often a window fits along each of two axes."""
    padded = sizes + np.reshape(d.get("pads"), (2, 2)).sum(0)
    return (padded - (np.array(kernel) - 1) * d.get("dilations") - 1) // d.get("strides") + 1


def convolution_shapes(d):
    kernel, sizes = window(d)
    d.maybe(group=d.randint(1, 3), kernel_shape=kernel)
    group, channels, maps = d.get("group", 1), d.choice([1, 1, 2, 5]), d.choice([1, 1, 2, 9])
    return [d.choice([1, 1, 2, 2, 3, 0]), group * channels, *sizes], [group * maps, channels, *kernel]


@recipe("Conv")
def convolution(d, dtype=None):
    (x, weight), dtype = convolution_shapes(d), dtype or d.dtype()
    d.data(x, dtype, -1, 1)
    d.data(weight, dtype, -1, 1)
    d.data(weight[:1], dtype, chance=0.5)


@recipe("ConvTranspose")
def transposed(d):
    (x, weight), dtype = convolution_shapes(d), d.dtype()
    strides = d.get("strides", [1] * (len(x) - 2))
    if "SAME" in d.get("auto_pad", ""):  # onnxruntime falls short of input * stride where the kernel is the smaller
        d.set(strides=list(map(min, strides, weight[2:])))
    else:
        d.maybe(output_padding=[d.randrange(stride) for stride in strides])
    d.data([x[0], weight[0], *x[2:]], dtype, -1, 1)
    d.data(weight, dtype, -1, 1)
    d.data([x[1]], dtype, chance=0.5)


@recipe("DeformConv")
def deformable(d):
    kernel, groups, batch = d.ints(2, 1, 3), d.randint(1, 2), d.randint(1, 2)
    d.set(strides=d.ints(2, 1, 2), dilations=d.ints(2, 1, 2), pads=d.ints(4, 0, 1), offset_group=groups)
    d.maybe(group=2, kernel_shape=kernel)
    sizes, taps = d.ints(2, 5, 8), groups * kernel[0] * kernel[1]
    outputs = positions(d, sizes, kernel)
    d.data([batch, 4, *sizes])
    d.data([6, 4 // d.get("group", 1), *kernel], low=-1, high=1)
    d.data([batch, 2 * taps, *outputs])
    d.data([6], chance=0.5)
    d.data([batch, taps, *outputs], low=0, high=1, chance=0.5)


@recipe("MaxPool AveragePool LpPool")
def pool(d):
    kernel, sizes = window(d)
    d.set(kernel_shape=kernel)
    if "SAME" in d.get("auto_pad", ""):  # onnxruntime pads by a negative amount where the kernel is the smaller
        d.set(strides=list(map(min, d.get("strides", kernel), kernel)))
    d.flags("count_include_pad storage_order" + " ceil_mode" * (not d.get("auto_pad")))
    d.maybe(p=d.randint(1, 3))
    d.data([d.randint(1, 2), d.randint(1, 3), *sizes], d.dtype(), -9, 9)
    d.outputs = [True, d.op == "MaxPool" and d.opset >= 8 and d.chance()]


@recipe("MaxUnpool")
def unpool(d):
    kernel, sizes = d.ints(2, 1, 3), d.ints(2, 1, 3)
    d.set(kernel_shape=kernel, strides=kernel)
    d.data([2, 2, *sizes])
    count = 4 * sizes[0] * sizes[1]
    shape = [2, 2, *(size * taps + d.randint(0, 2) for size, taps in zip(sizes, kernel))] if d.chance() else None
    room = np.prod(shape) if shape else count * kernel[0] * kernel[1]
    d.feed(np.reshape(d.sample(range(room), count), [2, 2, *sizes]))
    d.constant(shape)


@recipe("Col2Im")
def columns(d):
    block, image = d.ints(2, 1, 3), d.ints(2, 5, 7)
    d.set(strides=d.ints(2, 1, 2), dilations=d.ints(2, 1, 2), pads=d.ints(4, 0, 1))
    d.data([2, 2 * block[0] * block[1], positions(d, image, block).prod()])
    d.constant(image)
    d.constant(block)


@recipe("GlobalAveragePool GlobalMaxPool GlobalLpPool")
def global_pool(d):
    d.maybe(p=d.randint(1, 3))
    d.data(d.shape(3, 5, empty=False), d.dtype())


@recipe("BatchNormalization InstanceNormalization GroupNormalization")
def by_channel(d):
    shape, dtype, groups = d.shape(3, empty=False), d.dtype(), d.randint(1, 3)
    shape[1:3] = shape[1] * groups, shape[2] + 2
    d.set(num_groups=groups)
    d.maybe(epsilon=0.1, momentum=0.7, training_mode=1)
    d.data(shape, dtype)
    for _ in range(4 if d.op == "BatchNormalization" else 2):
        d.data([shape[1]], dtype, 0.5, 2)
    d.outputs = [True] * (3 if d.get("training_mode") else 1)


@recipe("LayerNormalization RMSNormalization")
def by_layer(d):
    shape, dtype = [*d.shape(0, 3), d.randint(3, 40)], d.dtype()
    d.maybe(axis=d.axis(len(shape)), epsilon=0.1)
    d.data(shape, dtype)
    d.data(shape[d.get("axis", -1) :], dtype)
    if d.op == "LayerNormalization":
        d.data(shape[d.get("axis", -1) :], dtype, chance=0.5)
        d.outputs = [True, d.chance(), d.chance()]


@recipe("MeanVarianceNormalization")
def mean_variance(d):
    d.maybe(axes=sorted(d.sample(range(4), 3)), epsilon=0.1)
    d.data(d.ints(4, 2, 4))


@recipe("LRN")
def local_response(d):
    d.set(size=d.choice([1, 3, 5]))
    d.maybe(alpha=0.3, beta=0.6, bias=2.0)
    d.data(d.shape(4, empty=False))


@recipe("Dropout")
def dropout(d):
    d.data(d.shape(), d.dtype())
    d.maybe(ratio=0.3)
    d.outputs = [True, d.opset >= 12 and d.chance()]


@recipe("Resize Upsample")
def resize(d):
    shape = [*d.ints(2, 1, 2), *d.ints(2, 2, 8)]
    d.maybe(mode=d.choice(["nearest", "linear"] + ["cubic"] * (d.opset >= 11)))
    d.data(shape, d.dtype(kinds="fiu") if d.get("mode", "nearest") == "nearest" else np.float32)
    scales = [1.0, 1.0, *d.choices([1.0, 1.5, 2.0, 3.0, 1.7] + [0.5, 0.75] * (d.op == "Resize"), k=2)]
    if d.opset < 11:
        return d.set(scales=scales) if d.has("scales") else d.constant(scales, np.float32)
    mappings = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"]
    d.maybe(coordinate_transformation_mode=d.choice(mappings + ["half_pixel_symmetric"] * (d.opset >= 19)))
    d.maybe(nearest_mode=d.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]))
    d.maybe(cubic_coeff_a=-0.5, extrapolation_value=9.0, axes=[2, 3])
    if d.get("mode", "nearest") != "nearest":
        d.flags("antialias" + " exclude_outside" * (d.get("mode") == "cubic"))
    first, absent = 2 if d.get("axes") else 0, [] if d.opset < 13 else None
    cropped = d.get("coordinate_transformation_mode") == "tf_crop_and_resize"
    roi = [0, 0, *d.reals(2, -0.2, 0.4)][first:] + [1, 1, *d.reals(2, 0.6, 1.2)][first:]
    d.constant(roi if cropped else absent, np.float32)
    by_scale = d.chance() and not cropped
    d.constant(scales[first:] if by_scale else absent, np.float32)
    # onnxruntime does not crop an axis that keeps its length.
    sizes = [d.choice([new for new in range(1, 12) if new != old or not cropped]) for old in shape[2:]]
    d.constant(None if by_scale else [*shape[:2], *sizes][first:])
    if first and not by_scale and not cropped:
        d.maybe(keep_aspect_ratio_policy=d.choice(["not_larger", "not_smaller"]))


@recipe("GridSample")
def grid(d):
    rank = d.randint(2, 2 + (d.opset >= 20))
    modes = ["nearest", "bilinear", "bicubic"] if d.opset < 20 else ["nearest", "linear"] + ["cubic"] * (rank == 2)
    d.maybe(mode=d.choice(modes), padding_mode=d.choice(["zeros", "border", "reflection"]))
    d.flags("align_corners")
    d.data([2, 2, *d.ints(rank, 2, 5)])
    d.data([2, *d.ints(rank, 1, 4), rank], low=-1.6, high=1.6)


@recipe("RoiAlign")
def regions(d):
    d.maybe(output_height=d.randint(1, 3), output_width=d.randint(1, 3), sampling_ratio=d.randint(0, 2))
    d.maybe(spatial_scale=0.5, mode=d.choice(["avg", "max"]), coordinate_transformation_mode="output_half_pixel")
    count = d.randint(0, 3)
    d.data([2, 2, 6, 7])
    d.feed(np.sort(d.array([count, 2, 2], low=-2, high=9), 1).reshape(count, 4), d.array([count], np.int64, 0, 1))


@recipe("MaxRoiPool")
def pooled_regions(d):
    d.set(pooled_shape=d.ints(2, 1, 3))
    d.maybe(spatial_scale=0.5)
    d.data([2, 2, 6, 7])
    corners = np.sort(d.array([3, 2, 2], low=-2, high=9), 1).reshape(3, 4)
    d.feed(np.hstack([d.array([3, 1], low=0, high=1, whole=True), corners]))


@recipe("AffineGrid")
def affine(d):
    rank, batch = d.randint(2, 3), d.randint(1, 2)
    d.flags("align_corners")
    d.data([batch, rank, rank + 1])
    d.constant([batch, 3, *d.ints(rank, 2, 4)])


@recipe("NonMaxSuppression")
def suppression(d):
    batch, boxes = d.randint(1, 2), d.randint(0, 9)
    d.flags("center_point_box")
    d.data([batch, boxes, 4], low=0.5)
    d.data([batch, d.randint(1, 3), boxes])
    d.constant([d.randint(0, 5)])
    d.data([1], low=0, high=0.6, chance=0.8)
    d.data([1], chance=0.5)


@recipe("RNN GRU LSTM")
def recurrent(d):
    gates, activations = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}[d.op]
    steps, batch, width, hidden = d.ints(4, 1, 4)
    d.set(hidden_size=hidden)
    d.maybe(direction=d.choice(["forward", "reverse", "bidirectional"]), clip=0.8)
    d.flags("linear_before_reset input_forget")
    ways = 1 + (d.get("direction") == "bidirectional")
    d.maybe(activations=d.choices(["Tanh", "Sigmoid", "Softsign"], k=ways * activations))
    for shape in [steps, batch, width], [ways, gates * hidden, width], [ways, gates * hidden, hidden]:
        d.data(shape, low=-1, high=1)
    d.data([ways, 2 * gates * hidden], low=-1, high=1, chance=0.5)
    d.data([batch], np.int32, 1, steps, chance=0.5)
    for shape in [[ways, batch, hidden]] + [[ways, batch, hidden], [ways, 3 * hidden]] * (d.op == "LSTM"):
        d.data(shape, low=-1, high=1, chance=0.5)
    d.outputs = [d.chance(), True, d.op == "LSTM"]


@recipe("Attention")
def attention(d):
    (batch, shared, group, queries, keys, depth, value_depth), packed = d.ints(7, 1, 3), d.chance()
    for heads, length, size in (shared * group, queries, depth), (shared, keys, depth), (shared, keys, value_depth):
        d.data([batch, length, heads * size] if packed else [batch, heads, length, size])
    if packed:
        d.set(q_num_heads=shared * group, kv_num_heads=shared)
    d.maybe(scale=0.3, softcap=2.0, qk_matmul_output_mode=d.randint(1, 3))
    d.flags("is_causal")
    past = d.randint(1, 3) * d.chance()
    mask = d.array([*d.narrowed([batch, shared * group]), queries, past + keys], d.choice([np.float32, np.bool_]))
    if mask.dtype != np.bool_ and d.chance():
        mask[..., -1, :] = -np.inf
    d.maybe(left_window_size=d.randint(0, 2), right_window_size=None if d.get("is_causal") else d.randint(0, 2))
    d.feed(mask if d.chance() else None)
    for size in (depth, value_depth) if past else ():
        d.data([batch, shared, past, size])
    if d.opset >= 24 and not past and d.chance():
        d.feed(None, None, d.array([batch], np.int64, 0, keys))
    d.outputs = [True, past, past, d.get("qk_matmul_output_mode") in (1, 3)]


@recipe("RotaryEmbedding")
def rotary(d):
    batch, heads, length, pairs = d.ints(4, 1, 3)
    d.flags("interleaved")
    d.maybe(rotary_embedding_dim=2 * pairs)
    depth = 2 * pairs + 2 * bool(d.get("rotary_embedding_dim"))
    d.maybe(num_heads=heads)
    d.data([batch, length, heads * depth] if d.get("num_heads") else [batch, heads, length, depth])
    table = [9, pairs] if d.chance() else [batch, length, pairs]
    d.feed(d.array(table), d.array(table), d.array([batch, length], np.int64, 0, 8) if len(table) == 2 else None)


@recipe("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def loss(d):
    shape = d.shape(2, empty=False)
    d.maybe(reduction=d.choice(["none", "sum", "mean"]), ignore_index=1)
    d.data(shape)
    d.data([shape[0], *shape[2:]], np.int64, 0, shape[1] - 1)
    d.data([shape[1]], low=0.1, chance=0.5)
    d.outputs = [True, d.op == "SoftmaxCrossEntropyLoss" and d.chance()]


def levels(d, shape, dtype):
    return d.array(shape, dtype, np.iinfo(dtype).min, np.iinfo(dtype).max)


def quantized(d, shape, dtype, scale=0.05, each=()):
    """Adds a tensor (unless `shape` is None), its scale and its zero point."""
    d.feed(*([] if shape is None else [levels(d, shape, dtype)]))
    d.constant(d.array(each, low=scale / 2, high=scale), np.float32)
    d.constant(np.full(each, levels(d, [], dtype)), dtype)


@recipe("QuantizeLinear DequantizeLinear")
def quantize(d):
    shape, dtype, each = d.shape(2, empty=False), d.dtype(2, "iu"), []
    if d.has("axis") and d.chance():
        d.maybe(axis=d.axis(len(shape)), block_size=d.randint(2, 3))
        axis, block = d.get("axis", 1) % len(shape), d.get("block_size")
        each = [-(-size // block) if i == axis else size for i, size in enumerate(shape)] if block else [shape[axis]]
    d.feed(d.array(shape, low=-50, high=50, whole=d.chance()) if d.op == "QuantizeLinear" else levels(d, shape, dtype))
    d.feed(np.full(each, 2, np.float32) if d.chance(0.3) else d.array(each, low=0.1, high=1))
    d.feed(levels(d, each, dtype) if dtype != np.int32 and d.chance(0.8) else None)


@recipe("DynamicQuantizeLinear")
def quantize_dynamically(d):
    d.data(d.shape(empty=False), low=d.choice([-3, 0, 1]))
    d.outputs = [True] * 3


@recipe("MatMulInteger ConvInteger QLinearMatMul QLinearConv")
def integer_product(d):
    """Both factors have one type, since onnxruntime's uint8 by int8 products saturate on some processors."""
    (a, b), dtype = convolution_shapes(d) if "Conv" in d.op else product_shapes(d, False), np.uint8
    if "Integer" in d.op:
        return d.feed(*(levels(d, shape, dtype) for shape in (a, b, [], [])[: d.randint(2, 4)]))
    quantized(d, a, dtype)
    quantized(d, b, dtype, each=b[:1] if "Conv" in d.op and d.chance() else [])
    quantized(d, None, dtype, 0.5)
    if "Conv" in d.op:
        d.data(b[:1], np.int32, -999, 999, chance=0.5)
