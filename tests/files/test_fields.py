"""Fields outside the graph follow its changes, and weights stay where runtimes can read them."""

import numpy as np
import onnx
import tap
from folders import run
from onnx import helper, numpy_helper

GRAPH = """<ir_version: 11, opset_import: ["" : 21, "ai.onnx.preview.training" : 1]>
g (float[1,2] x) => (float[1,2] y) <float[2,2] w = {1, 2, 3, 4}, float[2] b = {1, 1}, float rate = {0.5},
                                    float scale = {0.5}, float[2] other = {1, 1}>
{ t = Transpose(w) m = MatMul(x, t) same = Identity(m) n = Add(same, b) p = Mul(n, other) y = Tanh(p) }"""
ALGORITHM = """train () => (float[2,2] new_w, float[1,2] seen) {
    loss = ReduceSum(y)
    slope = ai.onnx.preview.training.Gradient<xs = ["w"], zs = ["x"], y = "loss">(w, x)
    step = Mul(slope, rate) new_w = Sub(w, step) seen = Neg(same) }"""
X = {"x": np.float32([[0.1, -0.2]])}


def trained():
    model = onnx.parser.parse_model(GRAPH)
    info = model.training_info.add(algorithm=onnx.parser.parse_graph(ALGORITHM))
    info.update_binding.add(key="w", value="new_w")
    return model


def annotated():
    model = onnx.parser.parse_model(GRAPH)
    for name in "m", "same":
        note = model.graph.quantization_annotation.add(tensor_name=name)
        note.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="scale")
    return model


def attempt(model, lines, status=0, name="out.onnx", options=""):
    folder = tap.folder()
    (folder / "in.onnx").write_bytes(model.SerializeToString())
    ran = tap.govsh("in.onnx", "-c", f"{lines}\nsave {name} {options}", cwd=folder, status=status)
    return folder / name, ran.stderr


def after(model, lines):
    return onnx.load(attempt(model, lines)[0])


def names(items):
    return [item.name for item in items]


@tap.test
def training_follows_renames():
    info = after(trained(), "rename w weight; rename x input; rename y out").training_info[0]
    wanted = ALGORITHM.replace("(w,", "(weight,").replace('"w"', '"weight"').replace("(y)", "(out)")
    assert info.algorithm == onnx.parser.parse_graph(wanted.replace('"x"', '"input"').replace(" x)", " input)"))
    assert (info.update_binding[0].key, info.update_binding[0].value) == ("weight", "new_w")


@tap.test
def its_own_names_give_way():
    info = after(trained(), "rename m new_w").training_info[0]
    own = info.update_binding[0].value
    assert own != "new_w" and info.algorithm.output[0].name == own == info.algorithm.node[3].output[0]


def with_weight_trained(model):
    """The results after training has changed the weight, and the value that training reads."""
    weight = next(tensor for tensor in model.graph.initializer if tensor.name == "w")
    weight.CopyFrom(numpy_helper.from_array(-np.eye(2, dtype="f4"), "w"))
    model.ClearField("training_info")
    model.graph.node.append(helper.make_node("Sum", ["y", "same", "rate"], ["both"]))
    model.graph.output[0].name = "both"
    path = tap.folder() / "m.onnx"
    onnx.save(model, path)
    return run(path, X)


@tap.test
def optimize_keeps_trained_weights_trainable_and_what_training_reads():
    for lines in "optimize", "pass fold; pass dead":
        model = after(trained(), lines)
        assert model.training_info == trained().training_info
        assert (names(model.graph.input), names(model.graph.output)) == (["x"], ["y"])
        assert "scale" not in names(model.graph.initializer)
        np.testing.assert_allclose(with_weight_trained(model), with_weight_trained(trained()), rtol=1e-5)


@tap.test
def training_that_no_longer_fits_is_refused_or_left_out_by_force():
    for lines, part in ("extract outputs=m", "which is gone"), ("opset 22", "written for opset 21"):
        path, said = attempt(trained(), lines, status=2)
        assert part in said and not path.exists(), said
        path, said = attempt(trained(), lines, options="force=true")
        assert "without its training information" in said and not onnx.load(path).training_info


def annotations(model):
    return {a.tensor_name: a.quant_parameter_tensor_names[0].value for a in model.graph.quantization_annotation}


@tap.test
def annotations_follow_renames_and_keep_their_parameters():
    assert annotations(after(annotated(), "rename m product; rename scale s")) == {"product": "s", "same": "s"}
    model = after(annotated(), "pass merge; pass dead")
    assert "scale" in names(model.graph.initializer) and "rate" not in names(model.graph.initializer)


@tap.test
def an_annotation_goes_with_its_value_and_that_is_said():
    path, said = attempt(annotated(), "rewrite 'Identity(x) => x'")
    assert annotations(onnx.load(path)) == {"m": "scale"} and "left out 1 annotation" in said


@tap.test
def join_keeps_this_model_s_annotations_and_says_that_it_leaves_the_other_s():
    path, said = attempt(annotated(), "join in.onnx")
    assert annotations(onnx.load(path)) == annotations(annotated()) and "left behind" in said


@tap.test
def sharding_follows_renames():
    model = onnx.parser.parse_model(GRAPH)
    model.configuration.add(name="two", num_devices=2)
    model.graph.node[1].device_configurations.add(configuration_id="two").sharding_spec.add(tensor_name="t")
    assert after(model, "rename t u").graph.node[1].device_configurations[0].sharding_spec[0].tensor_name == "u"


@tap.test
def text_refuses_what_it_cannot_hold():
    noted, denoted, later = (onnx.parser.parse_model(GRAPH) for _ in range(3))
    noted.graph.initializer[0].doc_string = "a note"
    denoted.graph.input[0].type.denotation = "IMAGE"
    later.graph.node[0].MergeFromString(b"\xfa\x06\x03new")
    cases = {"training": trained(), "quantization": annotated(), "notes": noted, "denotations": denoted, "later": later}
    for part, model in cases.items():
        path, said = attempt(model, "", status=2, name="out.onnxtxt")
        assert part in said and not path.exists(), said
        assert part in attempt(model, "", name="out.onnxtxt", options="force=true")[1]
    assert attempt(noted, "", name="out.onnxtxt", options="strip=true")[1] == ""


@tap.test
def in_ir_3_no_input_is_added_and_the_model_stays_valid():
    model = onnx.parser.parse_model("""<ir_version: 3, opset_import: ["" : 8]>
        g (float[2,2] x, float[2,2] w) => (float[1,4] y) <float[2,2] w = {1, 2, 3, 4}> {
        t = Transpose(w) m = MatMul(x, t) f = Flatten<axis=0>(m)
        u = Unsqueeze<axes=[0]>(f) y = Squeeze<axes=[1]>(u) }""")
    path, _ = attempt(model, "optimize")
    onnx.checker.check_model(path, full_check=True)
    saved, x = onnx.load(path), np.float32([[1, 2], [3, 5]])
    assert (saved.ir_version, names(saved.graph.input)) == (3, ["x", "w"])
    assert "Reshape" in [node.op_type for node in saved.graph.node]
    np.testing.assert_allclose(run(path, {"x": x}), (x @ np.float32([[1, 3], [2, 4]])).reshape(1, 4))
    assert "no change" in tap.govsh(path, "-c", "optimize").stdout


COUNT = 300
LIST = "{" + ", ".join(["1"] * COUNT) + "}"
HEAD = '<ir_version: 10, opset_import: ["" : 21, "ai.onnx.ml" : 4, "local" : 1]>'
SIGNATURE = f"{HEAD} g (float[{COUNT}] x) => (float[?] y)"
FUNCTION = SIGNATURE + ' { y = local.F(x) } <domain: "local", opset_import: ["" : 21]> F'
BRANCH = f"b () => (float[{COUNT}] r) <float[{COUNT}] w = {LIST}> {{ r = Add(a, w) }}"
READ_IN_PLACE = {
    "the sizes of a Split": f"{SIGNATURE} <int64[{COUNT}] sizes = {LIST}>"
    f" {{ y, {', '.join(f'p{i}' for i in range(1, COUNT))} = Split(x, sizes) }}",
    "an attribute": f"{SIGNATURE} {{ y = ai.onnx.ml.LabelEncoder<keys_tensor = float[{COUNT}] {LIST},"
    f" values_tensor = float[{COUNT}] {LIST}, default_tensor = float[1] {{0}}>(x) }}",
    "a Constant": f"{SIGNATURE} {{ w = Constant<value = float[{COUNT}] {LIST}>() y = Add(x, w) }}",
    "a function's Constant": f"{FUNCTION} (a) => (c) {{ w = Constant<value = float[{COUNT}] {LIST}>() c = Add(a, w) }}",
    "a function's default": f"{FUNCTION} <v: tensor = float[{COUNT}] {LIST}> (a) => (c)"
    " { w = Constant<value: tensor = @v>() c = Add(a, w) }",
    "an initializer in a function": f"{FUNCTION} (a) => (c)"
    f" {{ yes = Constant<value = bool {{1}}>() c = If<then_branch = {BRANCH}, else_branch = {BRANCH}>(yes) }}",
}


def stays_readable(model):
    path, _ = attempt(model, "", options="weights=outside")
    feeds = {"x": np.ones(COUNT, "f4")}
    onnx.checker.check_model(path, full_check=True)
    wanted = run(path.with_name("in.onnx"), feeds)
    np.testing.assert_array_equal(run(path, feeds), wanted)
    loaded = tap.folder() / "loaded.onnx"
    loaded.write_bytes(onnx.load(path).SerializeToString())
    np.testing.assert_array_equal(run(loaded, feeds), wanted)


for what, text in READ_IN_PLACE.items():
    tap.case(f"with weights outside, {what} is still read", stays_readable, onnx.parser.parse_model(text))

tap.done()
