"""Each form of `quantize`, held against what onnxruntime computes from the saved file."""

import json

import numpy as np
import onnx
import onnxruntime as ort
import tap
from onnx import numpy_helper

LEVELS = ort.GraphOptimizationLevel
HEADER = '<ir_version: 8, opset_import: ["" : {}]> '


def normal(rng, *shape):
    return (rng.normal(size=shape) / np.sqrt(np.prod(shape) / max(shape))).astype(np.float32)


class Case:
    """A model in ONNX's text syntax, with random weights of these shapes, and samples from `draw`."""

    def __init__(self, text, shapes, draw, opset=12, count=16, dtype=np.float32):
        rng = np.random.default_rng(0)
        self.model = onnx.parser.parse_model(HEADER.format(opset) + text)
        for name, shape in shapes.items():
            weight = shape if isinstance(shape, np.ndarray) else normal(rng, *shape).astype(dtype)
            self.model.graph.initializer.append(numpy_helper.from_array(weight, name))
        self.folder = tap.folder()
        self.path = self.folder / "model.onnx"
        onnx.save(self.model, self.path)
        (self.folder / "samples").mkdir()
        self.samples = {f"{index}.npz": draw(rng) for index in range(count)}
        self.unseen = [draw(rng) for _ in range(count)]
        for name, feeds in self.samples.items():
            np.savez(self.folder / "samples" / name, **feeds)

    def quantize(self, options, before=""):
        lines = f"{before}quantize {options} samples=samples; save out.onnx"
        printed = tap.govsh("--json", "model.onnx", "-c", lines, cwd=self.folder).stdout.splitlines()
        result = onnx.load(self.folder / "out.onnx")
        onnx.checker.check_model(result, full_check=True)
        return json.loads(printed[-2]), result

    def snr(self, result, inputs, level=LEVELS.ORT_ENABLE_ALL):
        wanted, got = run(self.model, inputs, LEVELS.ORT_DISABLE_ALL), run(result, inputs, level)
        return min(10 * np.log10((w**2).sum() / max(((w - g) ** 2).sum(), 1e-300)) for w, g in zip(wanted, got))

    def holds(self, options, snr, operators=(), count=None):
        """The reported ratio is onnxruntime's, and other inputs keep the budget with and without its optimizer."""
        report, result = self.quantize(f"{options} snr={snr}")
        measured = self.snr(result, [self.samples[name] for name in report["judged_on"]])
        assert abs(measured - report["snr"]) < 0.3, (measured, report["snr"])
        for level in LEVELS.ORT_ENABLE_ALL, LEVELS.ORT_DISABLE_ALL:
            assert self.snr(result, self.unseen, level) > snr - 1
        assert set(operators) <= {node.op_type for node in result.graph.node}
        assert "target" in options or {node.domain for node in result.graph.node} == {""}
        assert count in (None, report["count"]), report["layers"]
        return report, result


def run(model, inputs, level):
    options = ort.SessionOptions()
    options.graph_optimization_level, options.intra_op_num_threads, options.log_severity_level = level, 1, 3
    session = ort.InferenceSession(model.SerializeToString(), options)
    results = [session.run(None, feeds) for feeds in inputs]
    return [np.concatenate([part.ravel() for part in parts]).astype(np.float64) for parts in zip(*results)]


def floats(*shape, dtype=np.float32):
    return lambda rng: {"x": rng.normal(size=shape).astype(dtype)}


TEXT = Case(
    """g (int64[b, n] ids) => (float[b, n, 40] y) {
        rows = Gather(table, ids)  a = MatMul(rows, up)  biased = Add(a, bias)
        h = Relu(biased)  y = MatMul(h, down) }""",
    {"table": (200, 192), "up": (192, 300), "bias": (300,), "down": (300, 40)},
    lambda rng: {"ids": rng.integers(-200, 200, (2, rng.integers(5, 12)))},
)
GEMMS = Case(
    "g (float[n, 96] x) => (float[n, 48] y) { h = Gemm<transB = 1>(x, a, c)  t = Tanh(h)  k = Gemm(t, b)"
    "  y = Gemm<alpha = 0.5>(k, d) }",
    {"a": (160, 96), "c": (160,), "b": (160, 64), "d": (64, 48)},
    floats(12, 96),
)
IMAGES = Case(
    """g (float[1, 16, h, w] x) => (float[1, 24, ?, ?] y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, first, bias)  r = Relu(a)
        middle = Conv<pads = [1, 1, 1, 1]>(r, second)  c = Clip(middle, low, high)
        d = Conv<group = 64, strides = [2, 2]>(c, third)  y = Conv(d, last) }""",
    {
        "first": (64, 16, 3, 3), "bias": (64,), "second": (64, 64, 3, 3), "third": (64, 1, 5, 5),
        "last": (24, 64, 1, 1), "low": np.array(0, np.float32), "high": np.array(6, np.float32),
    },
    floats(1, 16, 10, 11),
)  # fmt: skip

for name, case, options, snr, operators, count in [
    ("products", TEXT, "activations=dynamic", 25, ["DynamicQuantizeLinear", "MatMulInteger"], 3),
    ("products", TEXT, "activations=static", 25, ["QuantizeLinear"], 3),
    ("products", TEXT, "int8 block=0", 25, ["DequantizeLinear"], 3),
    ("products", TEXT, "int8 block=32", 25, ["DequantizeLinear"], 3),
    ("products", TEXT, "int4 block=64", 10, ["DequantizeLinear", "Floor"], 3),
    ("products", TEXT, "int4 block=0", 10, ["DequantizeLinear", "Floor"], 3),
    ("products", TEXT, "int4 target=onnxruntime", 10, ["MatMulNBits"], 3),
    ("products", TEXT, "int8 block=128 target=onnxruntime", 25, ["MatMulNBits"], 3),
    ("products", TEXT, "saturate=false", 55, ["Cast"], 3),
    ("Gemms", GEMMS, "activations=dynamic", 25, ["MatMulInteger"], 3),
    ("Gemms", GEMMS, "activations=static", 25, ["QuantizeLinear"], 3),
    ("Gemms", GEMMS, "int8 block=0", 25, ["DequantizeLinear"], 3),
    ("Gemms", GEMMS, "int4", 10, ["DequantizeLinear"], 3),
    ("Gemms", GEMMS, "", 55, ["Cast"], 3),
    ("convolutions", IMAGES, "activations=static", 20, ["QuantizeLinear"], 4),
    ("convolutions", IMAGES, "activations=static keep=middle", 20, ["QuantizeLinear"], 3),
    ("convolutions", IMAGES, "activations=dynamic", 20, ["ConvInteger"], 4),
    ("convolutions", IMAGES, "int8 block=0", 25, ["DequantizeLinear"], 4),
    ("convolutions", IMAGES, "int4 block=32", 10, ["DequantizeLinear"], 4),
    ("convolutions", IMAGES, "int4 target=onnxruntime", 10, ["Floor"], 4),
    ("convolutions", IMAGES, "target=onnxruntime", 33, [], None),
]:
    tap.case(f"{name}: {options} snr={snr}", case.holds, options, snr, operators, count)


@tap.test
def size_falls_as_the_budget_loosens():
    for target in "", "target=onnxruntime":
        sizes = [TEXT.holds(target, snr)[1].ByteSize() for snr in (75, 50, 20)]
        assert sizes[0] > sizes[1] > sizes[2] and sizes[1] < 0.4 * TEXT.model.ByteSize(), sizes


@tap.test
def the_opset_rises_only_as_far_as_needed():
    for options, opset in ("activations=dynamic", 12), ("int8 block=0", 13), ("int4", 21):
        assert TEXT.quantize(f"{options} snr=10")[1].opset_import[0].version == opset


@tap.test
def outliers_move_into_the_weights():
    loud = np.where(np.arange(128) % 32 == 0, 60, 1).astype(np.float32)
    weight = normal(np.random.default_rng(1), 128, 64) / loud[:, None]
    case = Case("g (float[n, 128] x) => (float[n, 64] y) { y = MatMul(x, w) }", {"w": weight},
                lambda rng: {"x": floats(16, 128)(rng)["x"] * loud})  # fmt: skip
    assert case.holds("activations=dynamic", 30)[0]["layers"][0]["smoothed"]
    assert not GEMMS.quantize("activations=dynamic snr=20")[0]["layers"][0]["smoothed"]


@tap.test
def a_bias_makes_up_for_the_mean_error():
    case = Case("g (float[n, 128] x) => (float[n, 64] y) { y = MatMul(x, w) }", {"w": (128, 64)},
                lambda rng: {"x": floats(16, 128)(rng)["x"] + 5})  # fmt: skip
    # Four bits alone give about 20 dB, and the mean is 14 dB above the rest.
    assert case.holds("int4 block=32", 30)[0]["layers"][0]["form"] == "int4 weights, blocks of 32"
    assert not GEMMS.quantize("int4 snr=10")[0]["layers"][0]["corrected"]


@tap.test
def clipping_beats_the_whole_range():
    weight = np.random.default_rng(1).laplace(size=(1024, 32)).astype(np.float32)
    case = Case("g (float[n, 1024] x) => (float[n, 32] y) { y = MatMul(x, w) }", {"w": weight}, floats(8, 1024))
    step = np.ptp(weight, axis=0) / 15
    unclipped = 10 * np.log10((weight**2).sum() / ((np.round(weight / step) * step - weight) ** 2).sum())
    assert case.holds("int4 block=0", 10)[0]["snr"] > unclipped + 1


@tap.test
def shared_and_tied_weights_are_stored_once():
    case = Case(
        """g (int64[n] ids) => (float[n, 300] y) { e = Gather(table, ids)  a = MatMul(e, w)  t = Tanh(a)
            b = MatMul(t, w)  head = Transpose(table)  y = MatMul(b, head) }""",
        {"table": (300, 128), "w": (128, 128)},
        lambda rng: {"ids": rng.integers(0, 300, 10)},
    )
    for options in "", "activations=static", "int8 block=32", "target=onnxruntime":
        assert case.holds(options, 25, count=2)[1].ByteSize() < 0.35 * case.model.ByteSize()


@tap.test
def layers_in_branches_and_other_weights():
    case = Case(
        """g (float[4, 1, 64] x, bool c) => (float[4, 1, 1, 32] y) {
            h = If(c) <then_branch = t () => (float[4, 1, 64] p) { p = MatMul(x, taken) },
                       else_branch = e () => (float[4, 1, 64] q) { q = MatMul(x, never) }>
            y = GRU<hidden_size = 32>(h, w, r) }""",
        {"taken": (64, 64), "never": (64, 64), "w": (1, 96, 64), "r": (1, 96, 32)},
        lambda rng: {**floats(4, 1, 64)(rng), "c": np.array(True)},
    )
    report, _ = case.holds("int8", 20, count=3)
    assert [layer.get("reason") for layer in report["layers"]].count("the inputs do not reach it") == 1


@tap.test
def weights_on_the_left_in_an_einsum_and_in_other_tables():
    def ids(rng):
        return {"x": rng.integers(0, 40, 30)}

    for signature, call, shape, draw in [
        ("(float[64, n] x) => (float[48, n] y)", "Gemm(w, x)", (48, 64), floats(64, 9)),
        ("(float[64] x) => (float[4, 32] y)", 'Einsum<equation = "c,chd->hd">(x, w)', (64, 4, 32), floats(64)),
        ("(int64[n] x) => (float[64, n] y)", "Gather<axis = 1>(w, x)", (64, 40), ids),
        ("(int64[n] x) => (float[n, 2, 64] y)", "Gather(w, x)", (40, 2, 64), ids),
    ]:
        case = Case(f"g {signature} {{ y = {call} }}", {"w": shape}, draw)
        assert case.holds("", 30, count=1)[1].ByteSize() < 0.4 * case.model.ByteSize()


@tap.test
def weights_that_are_stored_in_float16():
    case = Case(
        """g (float[n, 256] x) => (float[n, 256] y) { p = Cast<to = 1>(a)  q = Cast<to = 1>(a)  r = Cast<to = 1>(b)
            h = MatMul(x, p)  t = Tanh(h)  k = MatMul(t, q)  y = MatMul(k, r) }""",
        {"a": (256, 256), "b": (256, 256)},
        floats(8, 256),
        dtype=np.float16,
    )
    for options in "", "optimize=false", "target=onnxruntime":
        assert case.holds(options, 25, count=2)[1].ByteSize() < 0.6 * case.model.ByteSize()
        report, result = case.holds(f"{options} keep=y", 25, count=1)
        assert result.ByteSize() < 0.8 * case.model.ByteSize() and report["layers"][1]["bytes"] == 256 * 256 * 2


@tap.test
def stored_weights_of_branches_and_other_layers():
    case = Case(
        """g (float[8, 256] x, bool c) => (float[256, 256] y) {
            h = If(c) <then_branch = t () => (float[8, 256] p) { a = Cast<to = 1>(taken)  p = MatMul(x, a) },
                       else_branch = e () => (float[8, 256] q) { b = Cast<to = 1>(never)  q = MatMul(x, b) }>
            l = Cast<to = 1>(left)  y = Gemm<transA = 1>(l, h) }""",
        {"taken": (256, 256), "never": (256, 256), "left": (8, 256)},
        lambda rng: {**floats(8, 256)(rng), "c": np.array(True)},
        dtype=np.float16,
    )
    weights = case.holds("int8", 25, count=2)[1].graph.initializer
    assert [weight.name for weight in weights if weight.data_type == onnx.TensorProto.FLOAT16] == ["never"]


@tap.test
def a_range_from_few_elements_leaves_room_for_other_inputs():
    case = Case("g (float[64] x) => (float[48] y) { y = MatMul(x, w) }", {"w": (64, 48)}, floats(64), count=4)
    rng = np.random.default_rng(1)
    case.unseen = [floats(64)(rng) for _ in range(300)]
    report, result = case.quantize("activations=static snr=20")
    assert case.snr(result, case.unseen) > report["snr"] - 1.5


@tap.test
def a_share_is_what_reaches_the_output():
    case = Case(
        "g (float[n, 64] x) => (float[n, 64] y) { p = MatMul(x, a)  q = MatMul(x, b)  r = Mul(q, k)  y = Add(p, r) }",
        {"a": (64, 64), "b": (64, 64), "k": np.array(3, np.float32)},
        floats(16, 64),
    )
    shares = [layer["share"] for layer in case.holds("int4 block=32", 5)[0]["layers"]]
    assert np.allclose(shares, [0.1, 0.9], atol=0.02), shares


@tap.test
def a_normalization_goes_into_its_convolution_first():
    case = Case(
        "g (float[1, 32, 8, 8] x) => (float[1, 64, 6, 6] y) { c = Conv(x, w)  y = BatchNormalization(c, g, b, m, v) }",
        {"w": (64, 32, 3, 3), "g": (64,), "b": (64,), "m": (64,), "v": np.full(64, 2, np.float32)},
        floats(1, 32, 8, 8),
    )
    for options, is_left in ("", False), ("optimize=false", True):
        result = case.holds(f"activations=static {options}", 20, count=1)[1]
        assert any(node.op_type == "BatchNormalization" for node in result.graph.node) == is_left


@tap.test
def empty_inputs_still_run():
    empty = [{"ids": np.zeros((2, 0), np.int64)}]
    for options in "activations=dynamic", "int4", "int4 target=onnxruntime":
        assert run(TEXT.quantize(f"{options} snr=10")[1], empty, LEVELS.ORT_ENABLE_ALL)[0].size == 0


@tap.test
def weights_that_lose_nothing():
    weight = np.random.default_rng(1).integers(-3, 4, (64, 64)).astype(np.float32)
    case = Case("g (float[n, 64] x) => (float[n, 64] y) { y = MatMul(x, w) }", {"w": weight}, floats(8, 64))
    report, result = case.quantize("snr=200")
    assert report["layers"][0]["form"] == "float16 weights" and case.snr(result, case.unseen) > 120


@tap.test
def a_model_in_float16():
    case = Case("g (float16[n, 128] x) => (float16[n, 64] y) { y = MatMul(x, w) }", {"w": (128, 64)},
                floats(8, 128, dtype=np.float16), dtype=np.float16)  # fmt: skip
    assert case.holds("", 30, count=1)[1].ByteSize() < 0.65 * case.model.ByteSize()


@tap.test
def the_same_input_gives_the_same_bytes():
    results = {IMAGES.quantize("snr=25", f"set threads={threads}; ")[1].SerializeToString() for threads in (1, 2, 3)}
    assert len(results) == 1


@tap.test
def no_product_can_saturate_unless_that_is_allowed():
    def largest(options):
        weights = map(numpy_helper.to_array, TEXT.quantize(options)[1].graph.initializer)
        return max(np.abs(weight.astype(int)).max() for weight in weights if weight.dtype == np.int8)

    assert 2 * 255 * largest("activations=dynamic snr=20") < 2**15
    assert largest("activations=dynamic snr=20 saturate=true") == 127


tap.done()
