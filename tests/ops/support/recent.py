"""Recipes for what opsets 27 to 29 brought."""

import numpy as np
from onnx import TensorProto

from .draw import recipe

# The elements and bytes of a block, and where its scales of 16 bits lie.
GGUF = {
    "q4_0": (32, 18, [0]), "q4_1": (32, 20, [0, 2]), "q5_0": (32, 22, [0]), "q5_1": (32, 24, [0, 2]),
    "q8_0": (32, 34, [0]), "q8_1": (32, 36, [0]), "q2_k": (256, 84, [80, 82]), "q3_k": (256, 110, [108]),
    "q4_k": (256, 144, [0, 2]), "q5_k": (256, 176, [0, 2]), "q6_k": (256, 210, [208]), "q8_k": (256, 292, [2]),
    "iq4_nl": (32, 18, [0]), "iq4_xs": (256, 136, [0]), "tq1_0": (256, 54, [52]), "tq2_0": (256, 66, [64]),
    "mxfp4": (32, 17, []), "nvfp4": (64, 36, []), "q1_0": (128, 18, [0]), "q2_0": (64, 18, [0]),
}  # fmt: skip


@recipe("Expm1 Log1p")
def near_zero(d):
    d.feed(d.extreme(d.shape(), d.dtype()))


@recipe("LogCumSumExp")
def log_running(d):
    shape = d.shape(1)
    d.maybe(axis=d.axis(len(shape)))
    d.feed(d.extreme(shape, d.dtype()))


@recipe("SwiGLU GeGLU")
def gated(d):
    shape, dtype = d.shape(), d.dtype()
    d.maybe(alpha=1.7, approximate="tanh")
    d.feed(d.array(shape, dtype), d.array(shape, dtype))


@recipe("GroupedMatMul")
def experts(d):
    (rows, inner, columns, selected), groups, dtype = d.shape(4, 4), d.randint(1, 4), d.dtype()
    d.flags("transB")
    d.data([rows, inner], dtype)
    d.data([groups, columns, inner] if d.get("transB") else [groups, inner, columns], dtype)
    d.data([rows, selected], d.dtype(2), 0, groups - 1)
    d.data([groups, columns], dtype, chance=0.5)


@recipe("Pack Unpack")
def packing(d):
    shape, word_bits, bits = d.shape(1, 3), d.choice([8, 32]), d.randint(1, 8)
    radix, group = d.choice([(2**bits, 1), (3, 5), (3, 39), (7, 2), (255, 7)])
    d.set(**{"bits": bits} if group == 1 else {"radix": radix, "group_size": group})
    d.maybe(axis=d.axis(len(shape)))
    if d.op == "Pack":
        d.set(output_type=TensorProto.UINT32 if word_bits == 32 else None)
        return d.data(shape, np.uint8, 0, radix - 1)
    axis, width = d.get("axis", -1), (radix**group - 1).bit_length()
    count = shape.pop(axis)
    groups = -(-count // group)
    numbers = d.numbers.integers(radix**group, size=[*shape, groups, 1])
    stream = (numbers >> np.arange(width) & 1).reshape([*shape, groups * width])
    words = -(-groups * width // word_bits)
    stream = np.pad(stream, [(0, 0)] * len(shape) + [(0, words * word_bits - groups * width)])
    packed = (stream.reshape([*shape, words, word_bits]) << np.arange(word_bits)).sum(-1)
    d.feed(np.ascontiguousarray(np.moveaxis(packed, -1, axis), f"uint{word_bits}"))
    d.constant(count)


@recipe("DequantizePacked")
def gguf(d, name=None):
    name, rows, blocks = name or d.choice(list(GGUF)), d.randint(1, 2), d.randint(1, 2)
    elements, size, scales = GGUF[name]
    data = d.array([rows * blocks, size], np.uint8, 0, 255)
    for place in scales:
        data[:, place + 1] &= 0xBF
    d.set(format=f"gguf:{name}", shape=[rows, blocks * elements])
    d.maybe(output_dtype=TensorProto.DOUBLE)
    d.constant(data.ravel(), np.uint8)


@recipe("CausalConvWithState")
def causal(d):
    batch, channels, length, taps = d.ints(4, 1, 4)
    d.maybe(activation=d.choice(["silu", "swish"]), dilation=d.randint(1, 3))
    d.feed(d.array([batch, channels, length]), d.array([channels, 1, taps]))
    d.data([channels], chance=0.5)
    d.data([batch, channels, (taps - 1) * d.get("dilation", 1)], chance=0.5)
    d.outputs = [True, True]


@recipe("LinearAttention")
def linear_attention(d):
    batch, length, shared, group, depth, value_depth = d.ints(6, 1, 3)
    rule = d.choice(["linear", "gated", "delta", "gated_delta"])
    d.maybe(v_num_heads=shared * group, scale=0.3)
    queries, values = (shared, shared * group) if d.get("v_num_heads") else (shared * group, shared)
    d.set(q_num_heads=queries, kv_num_heads=shared, update_rule=rule)
    for width in queries * depth, shared * depth, values * value_depth:
        d.data([batch, length, width], low=-1, high=1)
    d.data([batch, values, depth, value_depth], chance=0.5)
    d.data([batch, length, values * d.choice([1, depth])], high=0, chance="gated" in rule)
    d.data([batch, length, d.choice([1, values])], low=0, high=1, chance="delta" in rule)
    d.outputs = [True, True, d.opset >= 29 and d.chance()]
