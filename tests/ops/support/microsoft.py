"""Recipes for com.microsoft."""

import numpy as np
from onnx import TensorProto, helper

from .arithmetic import gemm
from .draw import recipe
from .layers import convolution, levels, quantized, window

MS = "com.microsoft"


@recipe("FusedConv", MS)
def fused_convolution(d):
    convolution(d, np.float32)
    given = {"Relu": None, "Tanh": None, "Sigmoid": None, "LeakyRelu": [0.2], "Clip": [-0.5, 1.0]}
    name, parameters = d.choice([*given.items(), ("HardSigmoid", [0.3, 0.4])])
    d.set(activation=name, activation_params=parameters)


@recipe("FusedGemm", MS)
def fused_gemm(d):
    gemm(d, np.float32)
    d.set(activation=d.choice(["Relu", "Tanh", "Sigmoid", "Softplus", "Softsign", "LeakyRelu", "Elu", "HardSigmoid"]))
    d.set(activation_alpha=0.3, activation_beta=0.4)


@recipe("FusedMatMul", MS)
def fused_matmul(d):
    batch, (m, k, n) = d.shape(0, 2, False), d.shape(3, 3, False)
    d.flags("transA transB" + " transBatchA transBatchB" * bool(batch))
    d.maybe(alpha=0.3)
    for side, matrix in ("A", [m, k]), ("B", [k, n]):
        rows, columns = matrix[::-1] if d.get(f"trans{side}") else matrix
        d.data([rows, *batch, columns] if d.get(f"transBatch{side}") else [*batch, rows, columns])


@recipe("Gelu BiasGelu FastGelu QuickGelu", MS)
def gelu(d):
    shape = d.shape(1, empty=False)
    d.data(shape)
    d.data(shape[-1:], chance={"BiasGelu": 1, "FastGelu": 0.5}.get(d.op, 0))
    if d.op == "QuickGelu":
        d.maybe(alpha=1.0)


@recipe("SkipLayerNormalization SkipSimplifiedLayerNormalization", MS)
def skip(d):
    shape, dtype = [*d.ints(2, 1, 3), d.randint(3, 20)], d.choice([np.float32, np.float16])
    d.set(epsilon=d.choice([1e-12, 0.1]))
    d.data(shape, dtype)
    d.data(d.choice([shape, shape[1:], [1, *shape[1:]]]), dtype)
    for chance in [1, 0.5] + [0.5] * (d.op == "SkipLayerNormalization"):
        d.data(shape[-1:], dtype, chance=chance)
    d.outputs = [True, False, False, d.chance()]


@recipe("EmbedLayerNormalization", MS)
def embed(d):
    tokens, hidden = d.ints(2, 1, 4), d.randint(3, 9)
    d.set(epsilon=d.choice([1e-12, 0.1]))
    d.data(tokens, np.int32, 0, 6)
    segmented = d.data(tokens, np.int32, 0, 1, chance=0.5)
    for shape, chance in ([7, hidden], 1), ([5, hidden], 1), ([2, hidden], segmented), ([hidden], 1), ([hidden], 1):
        d.data(shape, chance=chance)
    d.feed(np.sort(d.array(tokens, np.int32, 0, 1))[:, ::-1].copy() if d.chance() else None)
    d.data(d.choice([tokens, [1, tokens[1]]]), np.int32, 0, 4, chance=0.5)
    d.outputs = [True, True, d.chance()]


def key_mask(d, batch, queries, keys, ends_and_starts):
    """Each query keeps its first key: behind a mask of -10000, float loses the digits of all its scores."""
    flags, ends = d.array(d.choice([[batch, keys], [batch, queries, keys]]), np.int32, 0, 1), d.ints(batch, 1, keys)
    flags[..., 0] = 1
    starts = [d.randrange(end) for end in ends] * (ends_and_starts and not d.get("unidirectional") and d.chance())
    d.feed(d.choice([None, flags, np.array(ends + starts, np.int32)]))


@recipe("Attention QAttention", MS)
def projecting_attention(d):
    (batch, length, width, heads, depth), past = d.ints(5, 1, 4), d.randint(1, 3) * d.chance()
    d.set(num_heads=heads)
    d.maybe(scale=0.3, unidirectional=1, mask_filter_value=-3.0)
    sizes = [heads * depth] * 3
    if d.op == "Attention" and not past and d.chance():
        sizes[2] += heads
        d.set(qkv_hidden_sizes=sizes)
    for shape in [batch, length, width], [width, sum(sizes)]:
        d.feed(d.array(shape, low=-1, high=1) if d.op == "Attention" else levels(d, shape, np.uint8))
    d.data([sum(sizes)], low=-1, high=1)
    each = d.choice([[], [sum(sizes)]])
    for shape in ([], each) if d.op == "QAttention" else ():
        d.data(shape, low=0.002, high=0.005)
    key_mask(d, batch, length, past + length, True)
    for shape in ([], each) if d.op == "QAttention" else ():
        d.data(shape, np.uint8, 0, 255, chance=0.7)
    d.data([2, batch, heads, past, depth], chance=bool(past))
    d.data([d.choice([1, batch]), heads, length, past + length], chance=0.5 * (d.op == "Attention" and not past))
    d.outputs = [True, bool(past)]


@recipe("MultiHeadAttention", MS)
def multi_head(d):
    (batch, queries, keys, heads, depth), past, cached = d.ints(5, 1, 4), d.randint(1, 3) * d.chance(), d.chance(0.2)
    d.set(num_heads=heads)
    d.maybe(scale=0.3, unidirectional=1, mask_filter_value=-3.0)
    keys, past = queries if past or d.get("unidirectional") else keys, 0 if cached else past
    d.data([batch, queries, heads * depth])
    for _ in range(2):
        d.data([batch, heads, keys, depth] if cached else [batch, keys, heads * depth])
    d.data([3 * heads * depth], chance=0.5)
    key_mask(d, batch, queries, past + keys, False)
    d.data([d.choice([1, batch]), d.choice([1, heads]), queries, past + keys], chance=0.5)
    for _ in range(2):
        d.data([batch, heads, past, depth], chance=bool(past))
    d.outputs = [True, past, past]


def quantize_cache(d, shape):
    bits, kind = d.choice([4, 8]), d.choice(["PER_TENSOR", "PER_CHANNEL"])
    d.set(kv_cache_bit_width=bits, k_quant_type=kind, v_quant_type=kind)
    d.inputs[3:5] = [levels(d, [*shape[:3], shape[3] * bits // 8], np.int8 if bits == 8 else np.uint8) for _ in "kv"]
    for _ in "kv":
        d.feed(d.array([1] if kind == "PER_TENSOR" else [1, shape[1], 1, shape[3]], low=1, high=2) / 2 ** (bits - 1))


def pad_queries(d, shape):
    """The results of padded rows are unspecified, so here every row counts. test_attention.py has padded ones."""
    d.feed(None, None, None, None, np.full(shape[:1], d.inputs[0].shape[1], np.int32))


def keep_a_window(d, shape):
    """The rows of the cache past the latest keys are unspecified, so it is kept full."""
    room = min(shape[2], int(d.inputs[5].min()) + 1)
    d.set(sliding_window_cache=1, local_window_size=room)
    d.inputs[3:5] = [d.array([*shape[:2], room, shape[3]]) for _ in "kv"]


@recipe("GroupQueryAttention", MS)
def group_query(d):
    (shared, group, length), past, depth = d.ints(3, 1, 3), d.randint(1, 4) * d.chance(0.7), d.choice([16, 32])
    batch, heads, total = 1 if past and length > 1 else d.randint(1, 3), shared * group, past + length
    d.set(num_heads=heads, kv_num_heads=shared)
    d.maybe(scale=0.1, softcap=2.0, local_window_size=d.randint(1, 3), do_rotary=1, rotary_interleaved=1)
    d.maybe(smooth_softmax=d.randint(0, 1))
    for count in d.choice([[heads, shared, shared], [heads + 2 * shared, 0, 0]]):
        d.data([batch, length, count * depth], low=-1, high=1, chance=bool(count))
    room = past + d.choice([0, 0, 6])
    for _ in range(2):
        d.data([batch, shared, room, depth], low=-1, high=1)
    d.data([batch], np.int32, 1 if past and length == 1 else total - 1, total - 1)
    d.constant(total, np.int32)
    for _ in range(2):
        d.data([20, 8], low=-1, high=1, chance=d.get("do_rotary"))
    d.data([batch, length], np.int64, 0, 9, chance=0.5 * d.get("do_rotary"))
    d.data([d.choice([1, batch]), d.choice([1, heads]), length, total], chance=0.3)
    d.data([heads], chance=0.3)
    d.outputs = [True] * 3
    if past:
        d.choice([lambda *_: None, quantize_cache, pad_queries, keep_a_window])(d, [batch, shared, room, depth])


@recipe("RotaryEmbedding", MS)
def rotary(d):
    (batch, heads, length, pairs), spare = d.ints(4, 1, 3), 2 * d.chance()
    d.flags("interleaved")
    if spare:
        d.set(rotary_embedding_dim=2 * pairs, num_heads=heads)
    d.data(d.choice([[batch, length, heads * (2 * pairs + spare)], [batch, heads, length, 2 * pairs + spare]]))
    d.data(d.choice([[1], [batch, length]]), np.int64, 0, 5)
    d.feed(d.array([9, pairs]), d.array([9, pairs]))


@recipe("GatherBlockQuantized", MS)
def gather_blocks(d):
    kind = d.choice(["UINT8", "UINT8", "INT4", "UINT4", "FLOAT8E4M3FN"])
    dtype, shape = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, kind)), d.ints(d.randint(2, 3), 1, 4)
    is_packed, of_floats = kind == "UINT8", "FLOAT" in kind
    bits = d.choice([2, 4, 8]) if is_packed else 4
    axis, along = (0, -1) if is_packed else (d.axis(len(shape)), d.axis(len(shape)))
    block, per_byte = d.choice([16, 32, 0 if of_floats else 16]), 8 // bits if is_packed else 1
    d.set(bits=bits, block_size=block, gather_axis=axis, quantize_axis=along)
    shape[along] = d.choice([3, 16, 40])
    blocks = [1 if of_floats and d.chance(0.3) else size for size in shape]
    blocks[along] = -(-shape[along] * per_byte // block) if block else 1
    low, high = {"UINT8": (0, 255), "UINT4": (0, 15)}.get(kind, (-8, 7))
    d.constants |= {0, 2, 3} if not of_floats and d.chance() else {0, 2}
    d.feed(d.array(shape, np.int16, low, high).astype(dtype))
    d.data(d.shape(0, 2), d.choice([np.int32, np.int64]), -shape[axis] - 1, shape[axis])
    d.data(blocks, d.choice([np.float32, np.float16]))
    if 3 in d.constants:
        d.feed(d.array([*blocks[:-1], -(-blocks[-1] // per_byte)], np.int16, low, high).astype(dtype))


@recipe("MatMulNBits", MS)
def n_bits(d):
    k, n, bits, block = d.choice([7, 16, 40, 64, 600]), d.choice([1, 3, 70]), d.choice([2, 4, 4, 8]), d.choice([16, 32])
    blocks = -(-k // block)
    d.set(K=k, N=n, bits=bits, block_size=block)
    d.data([*d.shape(1, 2, False), k], low=-1, high=1)
    d.constant(levels(d, [n, blocks, block * bits // 8], np.uint8), np.uint8)
    d.constant(d.array([n, blocks]) / 2**bits, np.float32)
    packed, plain = levels(d, [n, -(-blocks * bits // 8)], np.uint8), d.array([n, blocks])
    d.feed(d.choice([None, packed] + [plain] * (bits == 4)), None)
    d.data([n], chance=0.5)


def requantized(d):
    """Gives a type. onnxruntime computes these in fixed point or by table, so it may land on the next level."""
    d.atol = 1
    return d.choice([np.uint8, np.int8])


@recipe("QLinearAdd QLinearMul QLinearWhere", MS)
def quantized_binary(d):
    shape, dtype = d.shape(1, empty=False), requantized(d)
    if d.op == "QLinearWhere":
        d.data(shape, np.bool_)
        d.constants = {2, 3, 5, 6, 7, 8}  # onnxruntime may crash unless the scales and zero points are constants
    for each in d.narrowed(shape), d.narrowed(shape), None:
        quantized(d, each, dtype, 0.2 if each is None else 0.05)


@recipe("QLinearLeakyRelu QLinearSigmoid QLinearSoftmax", MS)
def quantized_unary(d):
    shape, dtype = d.ints(d.randint(2, 4), 2, 5), requantized(d)
    quantized(d, shape, dtype)
    if d.op == "QLinearSoftmax":
        d.set(axis=d.axis(len(shape)), opset=d.choice([11, 13]))
        return d.feed(np.float32(d.choice([1 / 256, 1 / 255, 0.03]))[...], np.array(np.iinfo(dtype).min, dtype))
    d.set(alpha=0.2 if d.op == "QLinearLeakyRelu" else None)
    quantized(d, None, dtype, 0.02)


@recipe("QLinearConcat", MS)
def quantized_concat(d):
    shape, dtype = d.shape(1, empty=False), requantized(d)
    d.set(axis=d.axis(len(shape)))
    quantized(d, None, dtype)
    for _ in range(d.randint(2, 3)):
        shape[d.get("axis")] = d.randint(1, 3)
        quantized(d, shape, dtype)


@recipe("QLinearAveragePool QLinearGlobalAveragePool", MS)
def quantized_pool(d):
    sizes, dtype = d.ints(2, 1, 5), requantized(d)
    if d.op == "QLinearAveragePool":
        kernel, sizes = window(d)
        d.attributes.pop("dilations", None)
        d.set(kernel_shape=kernel)
        d.flags("count_include_pad")
    d.flags("channels_last")
    quantized(d, [2, *sizes, 3] if d.get("channels_last") else [2, 3, *sizes], dtype)
    quantized(d, None, dtype)


@recipe("QGemm", MS)
def quantized_gemm(d):
    m, k, n = d.shape(3, 3, False)
    d.flags("transA transB")
    d.maybe(alpha=0.5)
    quantized(d, [k, m] if d.get("transA") else [m, k], np.uint8)
    quantized(d, [n, k] if d.get("transB") else [k, n], np.uint8, each=d.choice([[], [n]]))
    d.data(d.narrowed([m, n]), np.int32, -999, 999, chance=0.5)
    if d.chance():
        quantized(d, None, np.uint8, 0.5)


@recipe("MatMulIntegerToFloat DynamicQuantizeMatMul", MS)
def quantized_to_float(d):
    (m, k, n), dynamic = d.shape(3, 3, False), d.op == "DynamicQuantizeMatMul"
    d.feed(d.array([2, m, k]) if dynamic else levels(d, [2, m, k], np.uint8), levels(d, [k, n], np.uint8))
    shapes = [[]] * (not dynamic) + [d.choice([[], [n]])]
    d.feed(*(d.array(shape, low=0.01, high=0.02) for shape in shapes))
    d.feed(*(levels(d, shape, np.uint8) for shape in shapes))
    d.data([n], chance=0.5)


@recipe("DynamicQuantizeLSTM", MS)
def quantized_lstm(d):
    steps, batch, width, hidden = d.ints(4, 1, 4)
    d.set(hidden_size=hidden, direction=d.choice(["forward", "reverse", "bidirectional"]))
    ways = 1 + (d.get("direction") == "bidirectional")
    d.feed(d.array([steps, batch, width]), *(levels(d, [ways, n, 4 * hidden], np.uint8) for n in (width, hidden)))
    for shape in [ways, 8 * hidden], None, [ways, batch, hidden], [ways, batch, hidden], [ways, 3 * hidden]:
        d.data(shape, low=-1, high=1, chance=0.5 * bool(shape))
    for _ in range(2):
        quantized(d, None, np.uint8, 0.005, each=d.choice([[ways], [ways, 4 * hidden]]))
    d.outputs = [True] * 3
