"""Each lowering, on edge values, gives in onnxruntime what the operator itself gives there, and passes its check."""

import json
import sys

import numpy as np
import onnx
import onnxruntime
import tap

sys.path.append(str(tap.ROOT / "tests/ops"))
from support.draw import RECIPES

onnxruntime.set_default_logger_severity(4)
MAGNITUDES = [
    0,
    1e-30,
    1e-8,
    3e-4,
    0.1,
    0.5,
    0.999,
    1,
    1.001,
    2.9,
    3,
    3.1,
    9,
    17,
    50,
    87,
    89,
    104,
    1e4,
    1e10,
    1e25,
    np.inf,
]
EDGES = np.array([*MAGNITUDES, *(-magnitude for magnitude in MAGNITUDES), np.nan], np.float32)
rng = np.random.default_rng(0)


def softplus(x):
    return np.logaddexp(x, 0)


# NumPy's results in double, which onnxruntime's own approximations of these are further from than the lowerings are.
EXACT = {
    **{name: getattr(np, name.lower().replace("a", "arc", name[0] == "A")) for name in
       "Sinh Cosh Tanh Tan Asinh Acosh Atanh Asin Acos".split()},
    "Softplus": softplus,
    "Sigmoid": lambda x: np.exp(-softplus(-x)),
    "Elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "Celu <alpha = 2.0>": lambda x: np.where(x > 0, x, 2 * np.expm1(x / 2)),
    "Selu <alpha = 2.0, gamma = 3.0>": lambda x: 3 * np.where(x > 0, x, 2 * np.expm1(x)),
    "Reciprocal": np.reciprocal,
    "Softsign": lambda x: x / (1 + abs(x)),
}  # fmt: skip
UNARY = [
    *"Gelu Mish HardSwish HardSigmoid LeakyRelu ThresholdedRelu IsInf".split(),
    'Gelu <approximate = "tanh">',
    "Shrink <lambd = 1.0, bias = 0.5>",
    "IsInf <detect_negative = 0>",
    *(f"com.microsoft.{name}" for name in ("Gelu", "FastGelu", "QuickGelu")),
]


def normal(*shape):
    return rng.normal(size=shape).astype(np.float32)


def ints(*elements, dtype=np.int32):
    return np.array(elements, dtype)


def codes(*shape):
    return rng.integers(0, 128, shape).astype(np.uint8)


# Rows that are constant, huge, far apart, far from zero, and partly masked.
ROWS = np.array([[0, 0, 0, 0], [3, 3, 3, 3], [1e4, -1e4, 0, 1], [100, 101, 99, 100], [-90, -200, -95, -91]], np.float32)
MASKED = np.array([[0, -np.inf, 1, 2], [-np.inf] * 4, [500, 499, -np.inf, 0]], np.float32)
IMAGE, GAINS = np.stack([ROWS[:4], ROWS[1:]]).reshape(2, 4, 2, 2), [normal(4), normal(4)]
Q, HEADS = normal(2, 3, 8), normal(2, 2, 3, 4)
SCALE, ZERO = np.float32(0.05), np.uint8(100)
TABLES = [normal(6, 2), normal(6, 2)]
MS = "com.microsoft."

CASES = [
    *(
        (f"{op} <axes = [1], keepdims = 0>", 17, [ROWS])
        for op in ("ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceMean")
    ),
    ("ReduceLogSum", 18, [abs(ROWS), None]),
    ("ReduceLogSumExp <axes = [1], keepdims = 0>", 17, [MASKED]),
    ("ReduceLogSumExp <axes = [1]>", 17, [ROWS]),
    *((f"{op} <axis = 1>", opset, [IMAGE]) for op in ("Softmax", "LogSoftmax") for opset in (11, 13)),
    ("LogSoftmax", 13, [MASKED[::2]]),
    *((op, 13, [EDGES, EDGES[::-1], normal(1)]) for op in ("Sum", "Mean")),
    *((op, 16, [EDGES[:, None], EDGES]) for op in ("GreaterOrEqual", "LessOrEqual")),
    *((op, opset, [EDGES[:, None], EDGES, normal(1)]) for op in ("Min", "Max") for opset in (9, 13)),
    ("Neg", 13, [EDGES]),
    *((f"Flatten <axis = {axis}>", 13, [IMAGE]) for axis in (0, -1, 4)),
    ("Flatten <axis = 2>", 13, [normal(2, 0, 3)]),
    ("Squeeze", 11, [normal(1, 3, 1)]),
    ("Unsqueeze <axes = [-1, 0]>", 11, [ROWS]),
    ("PRelu", 16, [EDGES, normal(1)]),
    ("Clip", 13, [EDGES[:-1], np.float32(2), np.float32(1)]),
    ("Clip", 13, [EDGES[np.isfinite(EDGES)], np.float32(0)]),
    ("Swish <alpha = 2.0>", 24, [EDGES]),
    ("CastLike", 15, [ROWS, ints(1)]),
    ("ConstantOfShape <value = int32[1] {7}>", 13, [ints(2, 0, 3, dtype=np.int64)]),
    ("Trilu <upper = 0>", 14, [MASKED, np.int64(-1)]),
    *((op, 13, [IMAGE]) for op in ("GlobalAveragePool", "GlobalMaxPool", "SpaceToDepth <blocksize = 2>")),
    *((f'DepthToSpace <blocksize = 2, mode = "{mode}">', 13, [normal(1, 8, 2, 3)]) for mode in ("DCR", "CRD")),
    ("BatchNormalization", 15, [IMAGE, *GAINS, normal(4), ints(0, 1, 2, 900, dtype=np.float32)]),
    ("InstanceNormalization", 13, [IMAGE, *GAINS]),
    ("GroupNormalization <num_groups = 2>", 21, [IMAGE, *GAINS]),
    ("LayerNormalization", 17, [ROWS, *GAINS]),
    ("LayerNormalization", 17, [ROWS.astype(np.float16), GAINS[0].astype(np.float16)]),
    ("RMSNormalization", 23, [ROWS, GAINS[0]]),
    ("SimplifiedLayerNormalization", 13, [ROWS, GAINS[0]]),
    ("LpNormalization <p = 2>", 13, [ROWS]),
    ("MeanVarianceNormalization <axes = [0, 2, 3]>", 13, [normal(2, 3, 2, 2)]),
    ("Gemm <transA = 1, alpha = 2.0, beta = 0.5>", 13, [ROWS, normal(5, 3), normal(3)]),
    ("Gemm <transB = 1>", 13, [normal(0, 4), ROWS]),
    ('Einsum <equation = "bhqd, bhkd -> bhqk">', 13, [HEADS, HEADS]),
    ('Einsum <equation = "abc,cdb,de->ea">', 13, [normal(2, 3, 4), normal(4, 5, 3), normal(5, 1)]),
    ('Einsum <equation = "...ij,...j">', 13, [HEADS, normal(2, 1, 4)]),
    ('Einsum <equation = "iji,k->kj">', 13, [normal(3, 2, 3), normal(4)]),
    ('Conv <auto_pad = "SAME_LOWER", strides = [2, 3]>', 13, [normal(1, 2, 6, 7), normal(1, 2, 3, 4)]),
    ('ConvTranspose <auto_pad = "SAME_UPPER", strides = [2]>', 13, [normal(1, 2, 5), normal(2, 1, 3)]),
    ('MaxPool <auto_pad = "SAME_UPPER", kernel_shape = [2, 2]>', 13, [-abs(IMAGE)]),
    ("Attention <is_causal = 1, softcap = 2.0>", 23, [HEADS * 30, HEADS[:, :1], HEADS[:, 1:]]),
    ("Attention <q_num_heads = 4, kv_num_heads = 2>", 23, [Q, Q[..., :4], Q[..., 4:], np.tri(3, dtype=bool)]),
    ("RotaryEmbedding <interleaved = 1>", 23, [HEADS, *TABLES, ints([0, 5, 2], [1, 1, 1], dtype=np.int64)]),
    (MS + "RotaryEmbedding", 13, [Q, ints(2, dtype=np.int64), *TABLES]),
    (
        MS + 'FusedConv <activation = "Clip", activation_params = [0.0, 6.0]>',
        13,
        [IMAGE, normal(3, 4, 1, 1), normal(3)],
    ),
    (MS + 'FusedGemm <activation = "LeakyRelu", activation_alpha = 0.2>', 13, [ROWS, normal(4, 2), normal(2)]),
    (MS + "FusedMatMul <alpha = 0.5, transB = 1>", 13, [HEADS, HEADS]),
    (MS + "FusedMatMul <transBatchA = 1, transBatchB = 1, transA = 1>", 13, [Q, Q]),
    (MS + "BiasGelu", 13, [ROWS, GAINS[0]]),
    (MS + "SkipLayerNormalization", 13, [ROWS[None], ROWS[None], *GAINS, normal(4)]),
    (MS + "SkipSimplifiedLayerNormalization", 17, [ROWS[None], ROWS[None], GAINS[0]]),
    (MS + "EmbedLayerNormalization", 17, [ints([0, 4, 2]), ints([0, 1, 1]), ROWS, normal(3, 4), normal(2, 4), *GAINS]),
    (MS + "Attention <num_heads = 2>", 13, [Q, normal(8, 24), normal(24), ints([1, 1, 0], [1, 0, 0])]),
    (MS + "Attention <num_heads = 2, unidirectional = 1>", 13, [Q, normal(8, 24), normal(24), ints(3, 2)]),
    (MS + "MultiHeadAttention <num_heads = 2>", 13, [Q, Q[:, :2], Q[:, 1:], normal(24), ints([1, 0], [1, 1])]),
    (MS + "MatMulIntegerToFloat", 13, [codes(2, 4), codes(4, 3), SCALE, abs(normal(3)), ZERO, ZERO, normal(3)]),
    (MS + "DynamicQuantizeMatMul", 13, [ROWS, codes(4, 3), SCALE, ZERO]),
    (MS + "MatMulNBits <K = 20, N = 2, block_size = 16>", 13, [normal(3, 20), codes(2, 2, 8), normal(4), codes(2, 1)]),
    *((MS + op, 13, [codes(9), SCALE, ZERO] * 2 + [SCALE * 1.7, ZERO]) for op in ("QLinearAdd", "QLinearMul")),
    *(
        (MS + op, 13, [codes(1, 2, 3, 3), SCALE, ZERO, SCALE / 7, ZERO])
        for op in (
            "QLinearSigmoid",
            "QLinearLeakyRelu",
            "QLinearGlobalAveragePool",
            "QLinearAveragePool <kernel_shape = [2, 2]>",
        )
    ),
    (MS + "QLinearConcat <axis = 0>", 13, [SCALE, ZERO, codes(2), SCALE * 3, ZERO, codes(3), SCALE, ZERO]),
]


def model_of(call, opset, arrays):
    feeds = {f"x{i}": np.array(array, order="C") for i, array in enumerate(arrays) if array is not None}
    node = onnx.parser.parse_node(f"{'y, lengths' if 'EmbedLayer' in call else 'y'} = {call} ({', '.join(feeds)})")
    inputs = [
        onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in feeds.items()
    ]
    imports = [onnx.helper.make_opsetid("", opset), onnx.helper.make_opsetid("com.microsoft", 1)]
    graph = onnx.helper.make_graph([node], "one", inputs, [onnx.helper.make_empty_tensor_value_info("y")])
    return onnx.helper.make_model(graph, opset_imports=imports, ir_version=11), feeds


def run(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)[0]


def lowered(call, model):
    name, folder = "auto_pad" if "auto_pad" in call else call.split()[0], tap.folder()
    onnx.save(model, folder / "in.onnx")
    printed = tap.govsh("--json", folder / "in.onnx", "-c", f"lower {name}; save '{folder}/out.onnx'").stdout
    report = json.loads(printed.splitlines()[0])
    assert (report["count"], report["left"]) == (1, []), report
    covered.add(name)
    return onnx.load(folder / "out.onnx")


def agrees_with_runtime(call, opset, arrays):
    model, feeds = model_of(call, opset, arrays)
    want, got = run(model, feeds), run(lowered(call, model), feeds)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    tolerance = {"float16": 2e-3, "uint8": 1}.get(want.dtype.name, 2e-5)
    np.testing.assert_allclose(got * 1.0, want * 1.0, rtol=0 if tolerance == 1 else 10 * tolerance, atol=tolerance)


def agrees_with_numpy(call, function):
    """To a few roundings of each element, however small it is."""
    model, feeds = model_of(call, 20, [EDGES])
    with np.errstate(all="ignore"):
        want = function(EDGES.astype(np.float64)).astype(np.float32)
    np.testing.assert_allclose(run(lowered(call, model), feeds), want, rtol=2e-6, atol=1e-37)


covered = set()
for call, function in EXACT.items():
    tap.case(call, agrees_with_numpy, call, function)
for call, opset, arrays in [*((call, 20, [EDGES[np.isfinite(EDGES) | ("Inf" in call)]]) for call in UNARY), *CASES]:
    tap.case(call, agrees_with_runtime, call, opset, arrays)


@tap.test
def every_lowering_has_a_case():
    """Here, or a recipe for test_random_nodes.py."""
    listed = tap.govsh("-e", 'for op in pairs(require "govsh.tools.lower".rules()) do print(op) end').stdout
    assert set(listed.split()) - covered - set(RECIPES) == set(), set(listed.split()) - covered - set(RECIPES)


tap.done()
