"""`port`, against the same mapping in NumPy around the original in onnxruntime."""

import itertools

import numpy as np
import onnx
import onnxruntime as ort
import tap

RESNET = tap.EXAMPLES / "resnet.onnx"
rng = np.random.default_rng(0)


def written(graph, opset=17):
    path = tap.folder() / "model.onnx"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> g {graph}'), path)
    return path


def changed(model, lines):
    path = tap.folder() / "changed.onnx"
    tap.govsh(model, "-c", f"{lines}; verify; save '{path}'")
    onnx.checker.check_model(path, full_check=True)
    return path


def run(path, x):
    session = ort.InferenceSession(path)
    return session.run(None, {session.get_inputs()[0].name: x})[0]


def refused(model, line, words, status=2):
    assert words in tap.govsh(model, "-c", line, status=status).stderr


@tap.test
def bytes_in_NHWC_feed_a_float_NCHW_model():
    image = rng.integers(0, 256, (2, 32, 40, 3), np.uint8)
    path = changed(RESNET, "port input type=uint8 layout=NHWC scale=1/58,1/57,0.02 offset=-2,-1,0.5; optimize")
    normalized = (image * [1 / 58, 1 / 57, 0.02] + [-2, -1, 0.5]).astype(np.float32).transpose(0, 3, 1, 2)
    np.testing.assert_allclose(run(path, image), run(RESNET, normalized), rtol=1e-3, atol=1e-4, strict=True)


def an_output_is_rounded_and_saturated(opset):
    model = written("(float[1,3,2,4] x) => (float[1,3,2,4] y) { y = Neg(x) }", opset)
    x = rng.uniform(-2, 1, (1, 3, 2, 4)).astype(np.float32)
    wanted = np.clip(np.rint(-x * 255 + 1), 0, 255).astype(np.uint8).transpose(0, 2, 3, 1)
    for layout in ("NHWC", "nchw:nhwc", "0,2,3,1"):
        path = changed(model, f"port y type=uint8 layout={layout} scale=255 offset=1")
        np.testing.assert_array_equal(run(path, x), wanted, strict=True)


tap.case("an output is rounded and saturated", an_output_is_rounded_and_saturated, 17)
tap.case("the same in an opset without Round", an_output_is_rounded_and_saturated, 9)
tap.case("the same where Max does not broadcast", an_output_is_rounded_and_saturated, 7)


@tap.test
def an_integer_is_held_to_the_range_of_another_type():
    for own, other in itertools.permutations(("int32", "uint32", "int64", "uint64"), 2):
        limits, held = np.iinfo(own), np.iinfo(other)
        x = [limits.min, limits.min // 3, 0, 7, limits.max // 3, limits.max]
        path = changed(written(f"({own}[N] x) => ({own}[N] y) {{ y = Identity(x) }}"), f"port y type={other}")
        assert run(path, np.array(x, own)).tolist() == [min(max(n, held.min), held.max) for n in x], (own, other)


@tap.test
def a_channels_last_model_takes_NCHW_and_a_symbolic_batch():
    model = written("(float[1,5,6,3] x) => (float[1,90] y) <int64[2] t = {1, 90}> { y = Reshape(x, t) }")
    x = rng.standard_normal((2, 3, 5, 6)).astype(np.float16)
    path = changed(model, "port x type=float16 layout=NCHW shape=[N,_,_,_]")
    np.testing.assert_array_equal(run(path, x), x.transpose(0, 2, 3, 1).reshape(2, 90).astype(np.float32), strict=True)


@tap.test
def every_pair_of_types_passes_the_check():
    types = ("bool", "uint8", "int8", "int32", "int64", "float16", "bfloat16", "float", "double")
    for own in types:
        model = written(f"({own}[2] x) => ({own}[2] y) {{ y = Identity(x) }}")
        choices = itertools.product("xy", types, ("", "scale=3"))
        steps = (f"port {name} type={other} {more}; checkout @0" for name, other, more in choices)
        assert "undecided" not in tap.govsh(model, "-c", "; ".join(steps)).stdout


@tap.test
def verify_finds_a_fault_on_either_side_of_the_step():
    model = written("(float[2] x) => (float[2] y) { y = Sin(x) }")
    fault = "rewrite 'Sin(a) => Cos(a)' force=true"
    for lines in (f"{fault}; port x scale=2", f"port x scale=2; {fault}"):
        tap.govsh(model, "-c", f"{lines}; verify", status=1)


@tap.test
def it_is_recorded_and_undone():
    folder = tap.folder()
    lines = f"input batch=1; port input type=uint8 scale=1/255; record {folder}/r.lua; save {folder}/a.onnx; undo"
    tap.govsh(RESNET, "-c", f"{lines}; save {folder}/undone.onnx")
    tap.govsh(RESNET, folder / "r.lua", folder / "b.onnx")
    assert onnx.load(folder / "a.onnx") == onnx.load(folder / "b.onnx")
    assert onnx.load(folder / "undone.onnx") == onnx.load(RESNET)


@tap.test
def a_declared_shape_is_corrected():
    stale = written("(float[N,3] x) => (float[1,7] y) { y = Neg(x) }")
    for line in ("port y", "port y shape=[N,3]"):
        assert onnx.printer.to_text(onnx.load(changed(stale, line)).graph).count("float[N,3]") == 2
    refused(stale, "port y shape=[1,3]", 'Neg "y" gives "y" the shape [N,3]', status=1)
    wrong = written("(float[1,5] x) => (float[1,1] y) <float[2,1] w = {1, 2}> { y = MatMul(x, w) }")
    tap.govsh(wrong, "-c", "port x shape=[1,2]; check")
    refused(wrong, "port x shape=[1,3]", "MatMul", status=1)


@tap.test
def bad_requests_name_their_cause():
    refused(RESNET, "port inptu type=uint8", "did you mean 'input'")
    refused(RESNET, "port input type=byte", "no element type")
    refused(RESNET, "port input layout=HWC", "each of the 4 axes")
    refused(RESNET, "port input layout=0,1,1,2", "each of the 4 axes")
    refused(RESNET, "port input layout=NCHW", "looks like NCHW already")
    refused(RESNET, "port input scale=1,2", "no axis of that size")
    refused(RESNET, "port input scale=0", "would lose the data")
    refused(RESNET, "port input scale=1/0", "no finite number")


tap.done()
