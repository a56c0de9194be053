"""Pieces of graphs that the optimizer's rules look for, each with variants that a rule must leave alone."""

import math

import numpy as np
from onnx import TensorProto
from random_graph import require

MOTIFS = []
FAR = 2**63 - 1


def motif(build):
    MOTIFS.append(build)
    return build


def either_order(g, op, x, y):
    return g.node(op, x, y) if g.chance(0.6) else g.node(op, y, x)


def any_axis(g, x):
    require(x.rank > 0)
    return int(g.rng.integers(-x.rank, x.rank))


def any_perm(g, x):
    require(x.rank > 0)
    return [int(axis) for axis in g.rng.permutation(x.rank)]


def broadcasting_shape(g, x):
    """A scalar, one axis, several, or now and then something wider than x."""
    shape = [size if size and g.chance(0.4) else 1 for size in x.shape][g.pick(0, 0, 1, x.rank) :]
    return [2, *[1] * x.rank] if g.chance(0.05) else shape


def arithmetic(g, x):
    op = g.pick("Add", "Mul", "Mul", "Sub", "Div")
    constant = g.weight(*broadcasting_shape(g, x), positive=op == "Div")
    return x.Div(constant) if op == "Div" else either_order(g, op, x, constant)


def per_channel(g, x):
    shape = [x.length(1), *[1] * (x.rank - 2)]
    op = g.pick("Add", "Mul", "Sub", "Div")
    constant = g.weight(*shape, positive=op == "Div")
    return x.Div(constant) if op == "Div" else either_order(g, op, x, constant)


def batchnorm(g, x):
    n = x.length(1)
    return x.BatchNormalization(g.weight(n), g.weight(n), g.weight(n), g.weight(n, positive=True), epsilon=0.01)


@motif
def constants(g, x):
    return arithmetic(g, arithmetic(g, x))


@motif
def neutral(g, x):
    constant = g.const(np.full(broadcasting_shape(g, x), g.pick(0, 1, 1e-3)), np.float32)
    y = either_order(g, g.pick("Add", "Sub", "Mul"), x, constant)
    return g.pick(y.Identity, y.Dropout, y.Sum, y.Neg().Neg, y.Abs().Relu, lambda: y.Max(y), lambda: y.Pow(1.0))()


@motif
def signs(g, x):
    y = x.Sigmoid().Add(0.5)
    return g.pick(
        lambda: either_order(g, "Mul", x, y.Reciprocal()),
        lambda: either_order(g, "Mul", x, g.node("Div", g.pick(1.0, 2.0), y)),
        lambda: either_order(g, g.pick("Add", "Sub"), x, y.Neg()),
    )()


@motif
def logic(g, x):
    y = x.Cast(to=TensorProto.INT32) if g.chance(0.5) else x
    a, b = either_order(g, g.pick("Less", "Greater"), y, 1), g.node(g.pick("Equal", "Greater"), y, 1)
    condition = g.pick(a.Not, a.Not().Not, lambda: a.Or(b), lambda: a.Not().And(b.Not()), lambda: a.Not().Or(b.Not()))()
    return condition.Where(x, g.pick(x, x.Neg(), 0.0))


@motif
def casts(g, x):
    y = x.Clip(-100.0, 100.0)
    for _ in range(3):
        y = y.Cast(to=g.pick(TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64, TensorProto.INT8, 9))
    return y.Cast(to=TensorProto.FLOAT)


@motif
def bounds(g, x):
    for _ in range(g.pick(2, 3)):
        low, high = sorted(float(bound) for bound in g.rng.normal(size=2))
        x = g.pick(x.Relu(), x.Clip(low, high), x.Clip(None, high), x.Clip(low), x.Max(low), x.Min(high))
    return x


@motif
def transposes(g, x):
    perm = any_perm(g, x)
    y = x.Transpose(perm=g.pick(perm, perm, None))
    for _ in range(g.pick(0, 1, 2)):
        y = g.pick(
            y.Tanh,
            lambda y=y: arithmetic(g, y),
            lambda y=y: y.Softmax(axis=any_axis(g, y)),
            lambda y=y: y.Add(x.Tanh().Transpose(perm=perm)),
            lambda y=y: y.Concat(x.Relu().Transpose(perm=perm), axis=any_axis(g, y)),
        )()
    if g.chance(0.2):
        return g.node(g.pick("ReduceSum", "ReduceMean"), y, axes=[any_axis(g, y)], keepdims=g.pick(0, 0, 1))
    return y.Transpose(perm=g.pick([int(axis) for axis in np.argsort(perm)], any_perm(g, y), None))


@motif
def convolution(g, x):
    require(x.rank in (3, 4))
    channels, spatial = x.length(1), x.rank - 2
    groups, kernel = g.pick(1, 1, channels, 2 if channels % 2 == 0 else 1), [g.pick(1, 2, 3)] * spatial
    if g.chance(0.3):
        x = g.pick(per_channel, arithmetic)(g, x)
    if g.chance(0.5):
        sides = [[0, g.pick(0, 0, 0, 1), *(g.pick(0, 1, 2) for _ in kernel)] for _ in range(2)]
        x = x.Pad(sides[0] + sides[1], g.pick(None, 0.0, 0.0, 1.0), mode=g.pick("constant", "constant", "edge"))
    pads = {"pads": [g.pick(0, k - 1) for k in kernel * 2]} if g.chance(0.8) else {"auto_pad": "SAME_UPPER"}
    if g.chance(0.15):
        return x.AveragePool(kernel_shape=kernel, count_include_pad=g.pick(0, 1), **pads)
    bias = g.pick(None, g.weight(2 * groups))
    if g.chance(0.25):
        y = x.ConvTranspose(g.weight(channels, 2, *kernel), bias, group=groups)
    else:
        y = x.Conv(g.weight(2 * groups, channels // groups, *kernel), bias, group=groups, **pads)
    for _ in range(g.pick(0, 1, 2)):
        y = g.pick(batchnorm, per_channel, arithmetic)(g, y)
    return y


@motif
def normalized_batch(g, x):
    return g.pick(per_channel, arithmetic)(g, batchnorm(g, x))


def linear(g, x, columns, biased=True):
    y = x.MatMul(g.weight(x.length(-1), columns))
    return either_order(g, "Add", y, g.weight(columns)) if biased else y


@motif
def products(g, x):
    x = arithmetic(g, x) if g.chance(0.3) else x
    y = linear(g, x, g.pick(1, 4), g.chance(0.6))
    return arithmetic(g, y.Transpose(perm=any_perm(g, y)) if g.chance(0.4) else y)


@motif
def gemm(g, x):
    x, flipped = x.Flatten(axis=g.pick(1, x.rank - 1)), g.pick(0, 1)
    w = g.weight(*[x.length(1), 3][:: -1 if flipped else 1])
    addend = g.pick(None, g.weight(3), g.weight(), g.weight(1, 3))
    turned = g.pick(0, 0, 1)
    x = x.Transpose(perm=[1, 0]) if turned else x
    y = x.Gemm(w, addend, transA=turned, transB=flipped, alpha=g.pick(1.0, 0.5), beta=g.pick(1.0, 2.0))
    return g.pick(batchnorm, arithmetic, lambda g, y: y.Transpose().MatMul(y.Tanh()))(g, y)


def any_slice(g, x, axis):
    step = g.pick(1, 1, 1, 2, -1)
    start, stop = (g.pick(-1, 2), g.pick(-FAR, 0)) if step < 0 else (g.pick(0, 0, 1, -2), g.pick(FAR, 2, 3, -1))
    return x.Slice([start], [stop], [axis], [step])


@motif
def slices(g, x):
    axis = any_axis(g, x)
    y = any_slice(g, any_slice(g, x, axis), g.pick(axis, any_axis(g, x)))
    return y.Concat(x, axis=axis) if g.chance(0.3) else y


@motif
def parts(g, x):
    axis = any_axis(g, x)
    length = x.length(axis)
    require(length > 1)
    cut = int(g.rng.integers(1, length))
    if g.chance(0.5):
        a, b = x.Split(split=[cut, length - cut], axis=axis, outputs=2)
    else:
        a, b = x.Slice([0], [cut], [axis]), x.Slice([g.pick(cut, cut - length, cut - 1)], [FAR], [axis])
    a, b = g.pick((a, b), (b, a), (a.Tanh(), b), (a.Concat(b, axis=axis), a))
    y = a.Concat(b, axis=axis)
    first = a.length(axis)
    return g.pick(y, y, y.Slice([0], [first], [axis]), y.Split(split=[first, b.length(axis)], axis=axis, outputs=2)[1])


@motif
def gathers(g, x):
    axis = any_axis(g, x)
    index, other = g.pick(0, -1), g.pick(axis, axis, 0)
    if g.chance(0.5):
        return x.Gather([index], axis=axis).Squeeze(axes=[other])
    return x.Gather(g.const(index, np.int64), axis=axis).Unsqueeze(axes=[other])


def size_of(g, x, axis):
    return x.Shape().Gather(g.const(axis, np.int64)).Unsqueeze(axes=[0])


def sizes(g, *items):
    return g.node("Concat", *(g.const([item]) if isinstance(item, int) else item for item in items), axis=0)


@motif
def views(g, x):
    for _ in range(g.pick(1, 2, 3)):
        x = g.pick(
            lambda x=x: x.Unsqueeze(axes=[any_axis(g, x)]),
            lambda x=x: x.Squeeze(axes=[any_axis(g, x)]),
            lambda x=x: x.Flatten(axis=any_axis(g, x)),
            lambda x=x: x.Reshape(g.pick([0, -1], [-1], [0, 0, -1], [-1, x.length(-1)])),
            lambda x=x: x.Reshape(sizes(g, size_of(g, x, any_axis(g, x)), g.pick(1, size_of(g, x, 0)), -1)),
            lambda x=x: x.Reshape(x.Shape()),
            lambda x=x: x.Transpose(perm=any_perm(g, x)),
        )()
    return x


@motif
def broadcasts(g, x):
    filler = g.pick(
        lambda: g.weight(*broadcasting_shape(g, x)).Expand(x.Shape()),
        lambda: x.Shape().ConstantOfShape(),
        lambda: x.ReduceMax(axes=[any_axis(g, x)]).Expand(x.Shape()),
        lambda: g.node("Range", 0, x.Shape().Gather(g.const(-1, np.int64)), 1).Cast(to=TensorProto.FLOAT),
    )()
    return either_order(g, g.pick("Add", "Mul"), g.pick(x, x.ReduceMean(axes=[0])), filler)


@motif
def shuffle(g, x):
    channels = x.length(1)
    require(x.rank == 4 and channels % 2 == 0)
    grouped = x.Reshape(sizes(g, size_of(g, x, 0), 2, channels // 2, size_of(g, x, 2), size_of(g, x, 3)))
    return grouped.Transpose(perm=g.pick([0, 2, 1, 3, 4], [0, 2, 1, 3, 4], [0, 1, 3, 2, 4])).Reshape(x.Shape())


@motif
def normalization(g, x):
    axes = g.pick([-1], [-1], [x.rank - 2, x.rank - 1], [any_axis(g, x)])
    d = x.Sub(x.ReduceMean(axes=g.pick(axes, axes, axes, [0]))) if g.chance(0.6) else x
    variance = g.pick(d.Mul(d), d.Pow(2.0)).ReduceMean(axes=axes).Add(g.pick(1e-2, 0.5))
    y = g.pick(d.Div(variance.Sqrt()), d.Mul(variance.Sqrt().Reciprocal()), d.Mul(variance.Pow(-0.5)))
    shape = g.pick([x.length(axis) for axis in axes], broadcasting_shape(g, x))
    for op in g.pick([], ["Mul"], ["Mul", "Add"], ["Add", "Mul"]):
        y = either_order(g, op, y, g.weight(*shape))
    return y


@motif
def grouped_normalization(g, x):
    require(x.rank > 2 and x.length(1) % 2 == 0)
    gain = g.const([1, g.pick(1, 1, 2)], np.float32)
    y = x.Reshape([0, 2, -1]).InstanceNormalization(gain, g.const([0, 0], np.float32), epsilon=0.1)
    return per_channel(g, per_channel(g, y.Reshape(x.Shape())))


@motif
def activations(g, x):
    half, axes = g.pick(0.5, 0.5, 0.5, 0.4), [any_axis(g, x)]
    return g.pick(
        lambda: x.Mul(x.Div(g.pick(math.sqrt(2), 1.5)).Erf().Add(1.0)).Mul(half),
        lambda: x.Mul(half).Mul(x.Add(x.Pow(3.0).Mul(0.044715)).Mul(math.sqrt(2 / math.pi)).Tanh().Add(1.0)),
        lambda: x.Mul(x.Add(3.0).Clip(0.0, g.pick(6.0, 5.0))).Div(6.0),
        lambda: x.Add(3.0).Clip(0.0, 6.0).Div(6.0),
        lambda: x.Mul(x.HardSigmoid(alpha=g.pick(1 / 6, 0.2))),
        lambda: x.Mul(x.Softplus().Tanh()),
        lambda: x.Div(x.Abs().Add(1.0)),
        lambda: x.Neg().Exp().Add(1.0).Reciprocal(),
        lambda: x.Max(x.Mul(g.pick(0.1, 2.0, -1.0))),
        lambda: (e := x.Sub(x.ReduceMax(axes=axes)).Exp()).Div(e.ReduceSum(axes=g.pick(axes, [0]))),
        lambda: x.Mul(x).ReduceSum(axes=axes, keepdims=g.pick(0, 1)).Sqrt(),
        lambda: x.Abs().ReduceSum(axes=axes),
    )()


@motif
def quantized(g, x):
    x = x.Relu() if g.chance(0.5) else x
    scale, zero = g.const(0.25, np.float32), g.const(g.pick(0, 0, 7), g.pick(np.int8, np.uint8))
    y = x.QuantizeLinear(scale, zero).DequantizeLinear(scale, zero)
    y = g.pick(y, y.Flatten(), y.Transpose(perm=any_perm(g, y)))
    scale = g.pick(scale, scale, g.const(0.3, np.float32))
    return y.QuantizeLinear(scale, zero).DequantizeLinear(scale, zero)


def heads_of(g, x, count):
    return linear(g, x, count * 4, g.chance(0.8)).Reshape([0, 0, count, 4]).Transpose(perm=[0, 2, 1, 3])


def rotated(g, x, angles):
    low, high = x.Slice([0], [2], [3]), x.Slice([2], [FAR], [3])
    if g.chance(0.3):
        cos, sin = angles.Cos(), angles.Sin()
        return low.Mul(cos).Sub(high.Mul(sin)).Concat(high.Mul(cos).Add(low.Mul(sin)), axis=-1)
    both = angles.Concat(g.pick(angles, angles, angles.Neg()), axis=-1)
    return x.Mul(both.Cos()).Add(high.Neg().Concat(low, axis=-1).Mul(both.Sin()))


def repeated(g, x):
    return x.Unsqueeze(axes=[2]).Expand([1, 1, 2, 1, 1]).Reshape([0, 4, -1, 4])


def projections(g, x):
    if g.chance(0.25):
        packed = linear(g, x, 48).Reshape([0, 0, 3, 4, 4]).Transpose(perm=[2, 0, 3, 1, 4])
        if g.chance(0.5):
            return [packed.Gather(g.const(i, np.int64)) for i in range(3)]
        return [part.Squeeze(axes=[0]) for part in packed.Split(split=[1, 1, 1], outputs=3)]
    shared = g.pick(4, 4, 2, 1)
    q, k, v = heads_of(g, x, 4), heads_of(g, x, shared), heads_of(g, x, shared)
    if g.chance(0.4):
        angles = linear(g, g.pick(x, x.ReduceMean(axes=[0])), 2).Unsqueeze(axes=[1])
        q, k = rotated(g, q, angles), rotated(g, k, angles)
    if g.chance(0.3):
        k, v = (heads_of(g, x.Tanh(), shared).Tanh().Concat(new, axis=2) for new in (k, v))
    return [q, *(repeated(g, each) if shared == 2 else each for each in (k, v))]


@motif
def attention(g, x):
    require(x.rank == 3)
    q, k, v = projections(g, x)
    keys = k.Transpose(perm=[0, 1, 3, 2])
    scores = q.Mul(0.6).MatMul(keys.Mul(0.6)) if g.chance(0.3) else q.MatMul(keys).Div(g.pick(3.0, 3.0, -2.0))
    scores = scores.Div(5.0).Tanh().Mul(5.0) if g.chance(0.15) else scores
    is_open = keys.ReduceMean(axes=g.pick([1, 2], [2])).Greater(0.0)
    low = g.pick(-math.inf, float(np.finfo(np.float32).min), -2.0)
    scores = g.pick(scores, scores.Add(is_open.Where(g.const(0, np.float32), low)), is_open.Where(scores, low))
    p = scores.Softmax(axis=g.pick(-1, -1, 3, 2))
    p = p.IsNaN().Where(0.0, p) if low == -math.inf else p
    return p.MatMul(v).Transpose(perm=[0, 2, 1, 3]).Reshape([0, 0, -1])


def like_input(g, x):
    """Any motif that keeps the shape."""
    y = g.pick(*MOTIFS)(g, x)
    require([array.shape for array in y.arrays] == [array.shape for array in x.arrays] and y.dtype == x.dtype)
    return y


@motif
def branches(g, x):
    # The sum of normalized rows is zero but for rounding, so zero would be no fair threshold.
    by_data, by_size = x.ReduceSum(keepdims=0).Greater(0.37), size_of(g, x, any_axis(g, x)).Greater([2])
    condition = g.pick(by_data, by_size, g.const(g.chance(0.5)))
    then_branch, (y,) = g.subgraph([], lambda: [like_input(g, x)])
    else_branch, _ = g.subgraph([], lambda: [g.pick(x, x.Tanh())])
    return g.unevaluated("If", [condition], y, then_branch=then_branch, else_branch=else_branch)


@motif
def loop(g, x):
    index, go, state = g.value([np.int64(0)] * 3), g.value([True] * 3), g.value(x.arrays)
    body, (_, y) = g.subgraph([index, go, state], lambda: [go, like_input(g, state).Add(like_input(g, x)).Tanh()])
    return g.unevaluated("Loop", [g.const(g.pick(0, 1, 2), np.int64), g.const(True), x], y, body=body)
