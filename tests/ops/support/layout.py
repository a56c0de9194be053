"""Recipes for the operators that move elements."""

import math

import numpy as np
from onnx import numpy_helper

from .draw import recipe


def any_data(d, least=0, most=4, empty=True):
    shape = d.shape(least, most, empty)
    d.data(shape, d.dtype(), -99, 99)
    return shape


def indices_below(d, shape, size, dtype=np.int64):
    return d.array(shape, dtype, -size if d.opset >= 11 else 0, size - 1)


@recipe("Shape Size NonZero")
def measure(d):
    d.data(d.shape(d.op == "NonZero"), d.dtype(), -1, 1)
    d.maybe(start=d.randint(-5, 5), end=d.randint(-5, 5))


@recipe("Reshape")
def reshape(d):
    shape = any_data(d)
    target = d.sample(shape, len(shape)) + [1] * d.randint(0, 1)
    if len(target) > 1 and d.chance():
        target[:2] = [target[0] * target[1]]
    d.flags("allowzero")
    if not d.get("allowzero"):
        target = [0 if [size] == shape[i : i + 1] and d.chance() else size for i, size in enumerate(target)]
    if target and math.prod(shape) and d.chance():
        target[d.randrange(len(target))] = -1
    d.constant(target)


@recipe("Flatten")
def flatten(d):
    rank = len(any_data(d, 1))
    d.maybe(axis=rank if d.chance(0.2) else d.axis(rank))


@recipe("Squeeze")
def squeeze(d):
    shape = any_data(d)
    axes = [d.signed(axis, len(shape)) for axis, size in enumerate(shape) if size == 1 and d.chance(0.7)]
    d.setting("axes", d.sample(axes, len(axes)) or None)


@recipe("Unsqueeze")
def unsqueeze(d):
    added = d.randint(1, 3)
    rank = len(any_data(d)) + added
    d.setting("axes", [d.signed(axis, rank) for axis in d.sample(range(rank), added)])


@recipe("Transpose")
def transpose(d):
    rank = len(any_data(d, 1, 5))
    d.set(perm=d.sample(range(rank), rank) if d.chance(0.8) else None)


@recipe("Expand")
def expand(d):
    shape = d.shape()
    d.data(d.narrowed(shape), d.dtype())
    d.constant(d.narrowed(shape))


@recipe("Tile")
def tile(d):
    d.constant(d.ints(len(any_data(d, 1)), d.chance(0.8), 3))


@recipe("Concat")
def concat(d):
    shape, dtype = d.shape(1), d.dtype()
    d.set(axis=d.axis(len(shape)))
    for _ in range(d.randint(1, 4)):
        shape[d.get("axis")] = d.randint(0, 4)
        d.data(shape, dtype)


@recipe("Split")
def split(d):
    shape, count, even = d.shape(1), d.randint(1, 4), d.chance(0.4)
    d.maybe(axis=d.axis(len(shape)))
    parts = [d.randint(1, 3)] * count if even else d.ints(count, 0, 3)
    shape[d.get("axis")] = sum(parts) - (even and d.opset >= 18 and parts[0] > 1 and d.chance())
    d.data(shape, d.dtype())
    d.setting("split", None if even else parts)
    d.set(num_outputs=count if even else None)
    d.outputs = [True] * count


@recipe("Slice")
def slicing(d):
    rank = len(any_data(d, 1))
    axes = d.axes(rank)
    d.setting("starts", [d.choice([d.randint(-8, 8), 0, -1, 2**63 - 1, -(2**63)]) for _ in axes])
    d.setting("ends", [d.choice([d.randint(-8, 8), d.randint(-8, 8), 2**62, -(2**63)]) for _ in axes])
    d.setting("axes", axes if d.chance(0.8) else None)
    if d.opset >= 10 and d.chance():
        d.constant([d.choice([1, 1, 2, 3, -1, -2]) for _ in axes])


@recipe("Pad")
def pad(d):
    d.maybe(mode=d.choice(["constant", "reflect", "edge"] + ["wrap"] * (d.opset >= 19)))
    mode = d.get("mode", "constant")
    shape = any_data(d, 1, empty=mode == "constant")
    listed = d.axes(len(shape)) if d.opset >= 18 and d.chance() else None
    sizes = [shape[axis] for axis in listed or range(len(shape))] * 2
    cut = mode == "constant" and d.chance(0.3)
    most = [min(size - 1, 3) if mode == "reflect" else 3 for size in sizes]
    d.setting("pads", [d.randint(-(size // 2) * cut, limit) for size, limit in zip(sizes, most)])
    d.maybe(value=d.uniform(-3, 3))
    if d.opset >= 11:
        d.data([], d.inputs[0].dtype, chance=0.5)
        d.constant(listed)


@recipe("Gather")
def gather(d):
    shape = d.shape(1, empty=False)
    d.data(shape, d.dtype(kinds="fiub"), -99, 99)  # onnxruntime gathers only the first string of each slice
    d.maybe(axis=d.axis(len(shape)))
    d.feed(indices_below(d, d.shape(0, 2), shape[d.get("axis")], d.dtype(1)))


@recipe("GatherElements")
def gather_elements(d):
    shape = any_data(d, 1, empty=False)
    d.maybe(axis=d.axis(len(shape)))
    picked = [d.randint(1, size) for size in shape]
    picked[d.get("axis")] = d.randint(0, 5)
    d.feed(indices_below(d, picked, shape[d.get("axis")], d.dtype(1)))


@recipe("GatherND")
def gather_nd(d):
    shape = any_data(d, 1, empty=False)
    d.maybe(batch_dims=d.randrange(len(shape)))
    first = d.get("batch_dims")
    outer, indexed = shape[:first] + d.shape(0, 2), shape[first : d.randint(first + 1, len(shape))]
    d.feed(np.stack([indices_below(d, outer, size) for size in indexed], -1))


@recipe("Scatter ScatterElements ScatterND")
def scatter(d):
    d.maybe(
        reduction=d.choice(["none", "add", "mul"] + ["max", "min"] * (d.opset >= 18) + ["mean"] * 3 * (d.opset >= 29))
    )
    shape, dtype = d.shape(1, empty=False), d.dtype(kinds="fiu")
    d.data(shape, dtype)
    if d.op == "ScatterND":
        indexed = shape[: d.randint(1, len(shape))]
        flat = d.sample(range(math.prod(indexed)), d.randint(1, min(math.prod(indexed), 4)))
        d.feed((np.stack(np.unravel_index(flat, indexed), -1) - np.array(indexed) * d.chance()).astype(d.dtype(1)))
        d.data([len(flat), *shape[len(indexed) :]], dtype)
        return
    d.maybe(axis=d.axis(len(shape)))
    order = d.numbers.random(shape).argsort(d.get("axis")) // (1 if d.get("reduction", "none") == "none" else 2)
    indices = order[tuple(slice(d.randint(1, size)) for size in shape)]
    d.feed(indices.astype(d.dtype(1)), d.array(indices.shape, dtype))


@recipe("TensorScatter")
def cache(d):
    (batch, heads, recent), room = d.ints(3, 1, 3), d.randint(3, 6)
    d.maybe(mode="circular")
    d.feed(d.array([batch, heads, room, 2]), d.array([batch, heads, recent, 2]))
    d.data([batch], np.int64, 0, 9 if d.get("mode") else room - recent, chance=0.7)


@recipe("ConstantOfShape")
def filled(d):
    d.constant(d.shape())
    d.maybe(value=numpy_helper.from_array(d.array([1], d.choice([np.float16, np.int64, np.bool_, np.float64]))))


@recipe("Range")
def counting(d):
    dtype = d.dtype()
    for number in d.randint(-9, 9), d.randint(-9, 9), d.choice([1, 1, 2, 3, -1, -2, 1.5]):
        d.constant(number, dtype)


@recipe("OneHot")
def one_hot(d):
    shape, depth = d.shape(1, 3), d.randint(1, 5)
    d.feed(d.array(shape, np.int64, -depth - 1 if d.opset >= 11 else 0, depth + 1))
    d.constant(depth)
    d.data([2], d.choice([np.float32, np.int64]))
    d.maybe(axis=d.axis(len(shape) + 1))


@recipe("EyeLike")
def eye(d):
    any_data(d, 2, 2)
    d.maybe(k=d.randint(-3, 3), dtype=d.choice([1, 7, 11]))


@recipe("Trilu")
def triangle(d):
    any_data(d, 2)
    d.flags("upper")
    d.constant(d.randint(-5, 5) if d.chance() else None)


@recipe("Compress")
def compress(d):
    shape = any_data(d, 1, empty=False)
    d.maybe(axis=d.axis(len(shape)))
    d.data([d.randint(1, shape[d.get("axis")])], np.bool_)


@recipe("Unique")
def unique(d):
    shape = d.shape(1, 3, empty=False)
    d.feed(d.array(shape, d.dtype(), 0, 2, whole=True))
    d.maybe(axis=d.axis(len(shape)))
    d.flags("sorted")
    d.outputs = [True, d.chance(), d.chance(), d.chance()]


@recipe("DepthToSpace SpaceToDepth")
def blocks(d):
    block, (n, c, h, w) = d.randint(1, 3), d.ints(4, 1, 3)
    d.set(blocksize=block)
    d.maybe(mode=d.choice(["DCR", "CRD"]))
    d.data([n, c * block**2, h, w] if d.op == "DepthToSpace" else [n, c, h * block, w * block], d.dtype())


@recipe("ReverseSequence")
def reverse(d):
    shape, time = any_data(d, 2, empty=False), d.randint(0, 1)
    d.set(time_axis=time, batch_axis=1 - time)
    d.data([shape[1 - time]], np.int64, 0, shape[time])


@recipe("CenterCropPad")
def centre(d):
    rank = len(any_data(d, 1, empty=False))
    d.maybe(axes=d.axes(rank))
    d.constant(d.ints(len(d.get("axes", range(rank))), 1, 8))
