"""`qdq`, `qlinear` and `dequantize` on what onnxruntime's own quantizer writes, judged by onnxruntime."""

import collections
import json
import logging

import numpy as np
import onnx
import runtime
import tap
from onnx import numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

logging.disable(logging.WARNING)
rng = np.random.default_rng(0)
BYTES = {"uint8": QuantType.QUInt8, "int8": QuantType.QInt8}


def normal(*shape):
    return rng.normal(size=shape).astype(np.float32)


def built(text, opset=17, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1]> g {text}')
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(array), name) for name, array in weights.items())
    for index, node in enumerate(model.graph.node):
        node.name = f"node{index}"
    return model


def network(opset=17):
    """The Relu and the Clip both bite, and the quantizer drops both."""
    text = """(float[n,3,6,6] x) => (float[n,4] y) <float low = {0}, float high = {1}, int64[3] rows = {0, 8, 4}> {
        a = Conv <pads = [1,1,1,1]> (x, first, bias) b = Relu(a)
        c = Conv <group = 2> (b, second) d = Clip(c, low, high)
        e = Sigmoid(a) f = Mul(d, e) g = Add(f, b) h = LeakyRelu <alpha = 0.2> (a)
        i = Concat <axis = 1> (g, h) j = MaxPool <kernel_shape = [2,2], strides = [2,2]> (i)
        k = AveragePool <kernel_shape = [2,2]> (j) l = Reshape(k, rows) m = MatMul(l, third)
        o = GlobalAveragePool(m) p = Flatten(o) y = Gemm <transB = 1> (p, fourth, last) }"""
    shapes = {"first": (4, 3, 3, 3), "bias": (4,), "second": (4, 2, 1, 1), "third": (4, 5), "fourth": (4, 8)}
    shapes["last"] = (4,)
    return built(text, opset, **{name: normal(*shape) / 2 for name, shape in shapes.items()})


IMAGES = {"x": normal(8, 3, 6, 6)}


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.left = [feeds]

    def get_next(self):
        return self.left.pop() if self.left else None


def quantized_by(quantizer, model, *arguments, **options):
    folder = tap.folder()
    onnx.save(model, folder / "float.onnx")
    quantizer(folder / "float.onnx", folder / "codes.onnx", *arguments, **options)
    return onnx.load(folder / "codes.onnx")


def static(model, form, dtype="uint8", per_channel=False, feeds=IMAGES):
    """With 7 bits to a weight, no processor saturates."""
    options = {"quant_format": form, "activation_type": BYTES[dtype], "per_channel": per_channel, "reduce_range": True}
    return quantized_by(quantization.quantize_static, model, Calibration(feeds), **options)


def changed(model, command):
    folder = tap.folder()
    onnx.save(model, folder / "in.onnx")
    printed = tap.govsh("--json", "in.onnx", "-c", f"{command}; save out.onnx", cwd=folder).stdout
    after = onnx.load(folder / "out.onnx")
    onnx.checker.check_model(after, full_check=True)
    return after, json.loads(printed.splitlines()[0])


def operators(model):
    return collections.Counter(node.op_type for node in model.graph.node)


def result(model, feeds):
    return runtime.session(model).run(None, feeds)[0].astype(np.float64)


def require_decibels(least, reference, model, feeds=IMAGES):
    want, got = result(reference, feeds), result(model, feeds)
    assert want.shape == got.shape and np.sum((want - got) ** 2) <= np.sum(want**2) / 10 ** (least / 10), (want, got)


def require_floats(model):
    assert not [
        node.op_type for node in model.graph.node if node.domain or "Q" in node.op_type or "Int" in node.op_type
    ]
    assert {weight.data_type for weight in model.graph.initializer} <= {onnx.TensorProto.FLOAT, onnx.TensorProto.INT64}


def goes_across(dtype, per_channel):
    fused = static(network(), QuantFormat.QOperator, dtype, per_channel)
    apart, report = changed(fused, "qdq")
    assert report["verdict"] in ("same", "identical") and report["left"] == []
    assert not any(node.domain for node in apart.graph.node)
    makers = {node.output[0]: node.op_type for node in apart.graph.node}
    for node in apart.graph.node:
        assert "Linear" in node.op_type or makers[node.input[0]] == "DequantizeLinear", node.op_type
    require_decibels(40, fused, apart)
    again, _ = changed(apart, "qlinear target=onnxruntime")
    assert {op: n for op, n in operators(fused).items() if op.startswith(("QL", "QG"))}.items() <= operators(
        again
    ).items()
    require_decibels(100, fused, again)


def fuses(dtype, per_channel):
    apart = static(network(), QuantFormat.QDQ, dtype, per_channel)
    fused, report = changed(apart, "qlinear")
    assert (operators(fused)["QLinearConv"], operators(fused)["QLinearMatMul"]) == (2, 1)
    assert not any(node.domain for node in fused.graph.node) and report["verdict"] in ("same", "identical")
    assert {row["reason"] for row in report["left"]} == {"that takes target=onnxruntime"}
    require_decibels(40, apart, fused)


def goes_back(form, opset, per_channel):
    original = network(opset)
    floats, report = changed(static(original, form, per_channel=per_channel), "dequantize")
    require_floats(floats)
    assert report["left"] == []
    require_decibels(28, original, floats)


for dtype, per_channel in ("uint8", True), ("int8", False):
    tap.case(f"QLinear of {dtype} to QDQ and back", goes_across, dtype, per_channel)
    tap.case(f"QDQ of {dtype} to the standard's QLinear operators", fuses, dtype, per_channel)
tap.case("QDQ to floats", goes_back, QuantFormat.QDQ, 17, True)
tap.case("QLinear to floats, before DequantizeLinear has an axis", goes_back, QuantFormat.QOperator, 12, True)


@tap.test
def the_runtimes_own_quantizers_are_fused_too():
    options = {"reduce_range": True, "extra_options": {"UseQDQContribOps": True}}
    apart = quantized_by(quantization.quantize_static, network(), Calibration(IMAGES), **options)
    assert {node.domain for node in apart.graph.node if "Linear" in node.op_type} == {"com.microsoft"}
    fused, _ = changed(apart, "qlinear")
    assert (operators(fused)["QLinearConv"], operators(fused)["QLinearMatMul"]) == (2, 1)
    require_decibels(40, apart, fused)


@tap.test
def wide_codes_are_named_as_the_reason():
    options = {"activation_type": QuantType.QUInt16, "extra_options": {"UseQDQContribOps": True}}
    apart = quantized_by(quantization.quantize_static, network(), Calibration(IMAGES), **options)
    _, report = changed(apart, "qlinear")
    assert "QLinearMatMul does not make uint16 of uint16, int8" in [row["reason"] for row in report["left"]]


@tap.test
def channels_need_opset_13_in_qdq():
    _, report = changed(static(network(12), QuantFormat.QOperator, per_channel=True), "qdq")
    assert all("opset 13" in row["reason"] for row in report["left"]) and len(report["left"]) == 3


@tap.test
def dynamic_products_go_back():
    original = network()
    for per_channel in False, True:
        codes = quantized_by(quantization.quantize_dynamic, original, per_channel=per_channel, reduce_range=True)
        assert operators(codes)["ConvInteger"] == operators(codes)["MatMulInteger"] == 2
        floats, _ = changed(codes, "dequantize")
        require_floats(floats)
        require_decibels(28, original, floats)


@tap.test
def a_table_and_an_lstm_go_back():
    text = """(int64[5,2] ids) => (float[5,2,2,3] y) {
        rows = Gather(table, ids) y = LSTM <hidden_size = 3, direction = "bidirectional"> (rows, w, r) }"""
    original = built(text, table=normal(9, 4), w=normal(2, 12, 4), r=normal(2, 12, 3))
    for per_channel in False, True:
        codes = quantized_by(quantization.quantize_dynamic, original, per_channel=per_channel)
        floats, _ = changed(codes, "dequantize")
        assert "DynamicQuantizeLSTM" in operators(codes) and operators(floats) == {"Gather": 1, "LSTM": 1}
        require_decibels(30, original, floats, {"ids": rng.integers(0, 9, (5, 2))})


def blocks_go_back(bits):
    text = f"""(int64[3] ids) => (float[3,5] y) {{
        x = com.microsoft.GatherBlockQuantized <block_size = 16, bits = 4> (table, ids, table_scales)
        y = com.microsoft.MatMulNBits <K = 32, N = 5, block_size = 16, bits = {bits}> (x, codes, scales, zeros) }}"""
    shapes = {"table": (7, 16), "codes": (5, 2, 2 * bits), "zeros": (5, max(1, bits // 4))}
    levels = {name: rng.integers(0, 256, shape, np.uint8) for name, shape in shapes.items()}
    codes = built(text, 21, table_scales=normal(7, 2), scales=normal(5, 2), **levels)
    floats, _ = changed(codes, "dequantize")
    assert operators(floats) == {"Gather": 1, "MatMul": 1} and [o.domain for o in floats.opset_import] == [""]
    require_decibels(100, codes, floats, {"ids": np.array([6, 0, -2])})


for bits in 2, 4, 8:
    tap.case(f"blocks of {bits} bits go back exactly", blocks_go_back, bits)


def one_product(bias=""):
    text = f"""(uint8[1,64,1] x) => (uint8[1,2,1] y) <float s = {{0.01}}, float t = {{2}}, uint8 z = {{128}}> {{
        a = DequantizeLinear(x, s) b = DequantizeLinear(w, s) c = Conv(a, b{bias}) y = QuantizeLinear(c, t, z) }}"""
    return built(
        text, w=np.repeat(np.array([127, -100], np.int8), 64).reshape(2, 64, 1), bias=np.float32([3, -7.00003])
    )


LARGEST = {"x": np.full((1, 64, 1), 255, np.uint8)}


@tap.test
def weights_that_could_saturate_become_unsigned():
    for command, dtype in ("qlinear saturate=true", np.int8), ("qlinear", np.uint8):
        fused, _ = changed(one_product(), command)
        (weight,) = (w for w in fused.graph.initializer if w.name == fused.graph.node[0].input[3])
        assert numpy_helper.to_array(weight).dtype == dtype
    assert result(fused, LARGEST).tolist() == result(one_product(), LARGEST).tolist() == [[[232], [46]]]


@tap.test
def a_float_bias_is_rounded():
    model = one_product(", bias")
    fused, _ = changed(model, "qlinear")
    assert operators(fused) == {"QLinearConv": 1} and result(fused, LARGEST).tolist() == result(model, LARGEST).tolist()


@tap.test
def a_clip_goes_only_if_the_codes_saturate_anyway():
    text = """(float[4] x, float given) => (uint8[4] y) <float s = {0.01}, uint8 z = {0}, float low = {0},
        float wide = {2.55}, float narrow = {2.54}> { a = Clip(x, %s) y = QuantizeLinear(a, s, z) }"""
    feeds = {"x": np.float32([-1, 1, 2.546, 9]), "given": np.array(2, np.float32)}
    for bounds, clips in ("low, wide", 0), ("low, narrow", 1), ("s, wide", 1), ("low, given", 1):
        after, _ = changed(built(text % bounds), "qlinear")
        assert operators(after)["Clip"] == clips
        assert result(after, feeds).tolist() == result(built(text % bounds), feeds).tolist()


@tap.test
def what_quantize_writes_goes_back():
    text = "(int64[n,2] ids) => (float[n,2,64] y) { rows = Gather(table, ids) y = MatMul(rows, w) }"
    original, feeds = built(text, table=normal(200, 64), w=normal(64, 64)), {"ids": rng.integers(0, 200, (3, 2))}
    for options in "int8 activations=float", "int4 block=16":
        codes, report = changed(original, f"quantize {options} snr=10")
        floats, _ = changed(codes, "dequantize")
        assert report["count"] == 2
        require_floats(floats)
        require_decibels(100, codes, floats, feeds)


@tap.test
def codes_at_the_interface_stay():
    floats, report = changed(one_product(), "dequantize")
    assert operators(floats) == {"DequantizeLinear": 1, "Conv": 1, "QuantizeLinear": 1}
    assert {row["reason"] for row in report["left"]} == {"the model takes or gives codes"}


@tap.test
def limits_stay_unless_they_are_unwanted_or_cut_nothing():
    text = """(float[3] x) => (float[3] y) <float s = {0.01}, float t = {0.02}> {
        a = QuantizeLinear(x, s) b = DequantizeLinear(a, s) c = QuantizeLinear(b, t) y = DequantizeLinear(c, t) }"""
    feeds = {"x": np.float32([-1, 0.123, 9])}
    for command, op, last in ("dequantize", "Clip", 2.55), ("dequantize clip=false", "Relu", 9):
        floats, _ = changed(built(text), command)
        assert operators(floats) == {op: 1}
        np.testing.assert_allclose(result(floats, feeds), [0, 0.123, last], rtol=1e-6)


@tap.test
def a_pair_that_rescales_is_no_rounding():
    text = """(float[3] x) => (float[3] y) <float s = {0.01}, float t = {0.02}> {
        a = QuantizeLinear(x, s) y = DequantizeLinear(a, t) }"""
    assert not changed(built(text), "dequantize")[1]["changed"]


tap.done()
