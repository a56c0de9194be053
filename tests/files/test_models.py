"""Models that onnx writes come back from govsh with every field, as binary and as text."""

import os
import subprocess

import numpy as np
import onnx
import tap
from onnx import TensorProto, helper, numpy_helper

NUMBERS = sorted(set(TensorProto.DataType.values()) - {TensorProto.UNDEFINED, TensorProto.STRING})

SYNTAX = r"""
<ir_version: 10, opset_import: ["" : 21, "my.ops" : 1], producer_name: "a \"quoted\" \\ name", model_version: 3,
 domain: "d", doc_string: "two
lines", metadata_props: ["k" : "v", "é" : ""]>
main (float[N, "N + 1", ?] x, bool c, seq(float[]) s, optional(seq(int8[2])) o, map(int64, float) m, float[] "a/b:0")
    => (float[N] y, z)
<float[2] w = {-1.5e-7, inf}, string[2] t = {"a", ""}, int64 i = {-9223372036854775807}, double[1] d = {0.1},
 uint64[1] u = {18446744073709551615}, bool[2] b = {1, 0}, float16[1] h = {15360}, float[0] e = {}, float[N] inner>
{
    # a comment
    ["named node"] inner, "", last = my.ops.F:second<alpha = 0.25, names = ["a", "b"], none: ints = []>(x, "", w)
    y = If<then_branch = yes () => (float[N] r) { r = Neg(inner) },
           else_branch = no () => (float[N] q) <float k = {2}> { q = Mul(inner, k) }>(c)
    z = Constant<value = int32[2, 1] {1, -2}>()
    none = Optional<type = float[3]>()
}
<domain: "my.ops", opset_import: ["" : 21], overload: "second", doc_string: "about F">
F <names, none, alpha: float = 1.0> (a, b, c) => (p, q, r) {
    p = LeakyRelu<alpha: float = @alpha>(a)
    q, r = Split<num_outputs = 2>(c)
}
"""


def saved(model, lines="", ending=".onnx", options=""):
    """The path of what govsh saves of a model, or of a file."""
    folder = tap.folder()
    if isinstance(model, onnx.ModelProto):
        (folder / "in.onnx").write_bytes(model.SerializeToString())
        model = folder / "in.onnx"
    tap.govsh(model, "-c", f"{lines}\nsave '{folder}/out{ending}' {options}")
    return folder / f"out{ending}"


def holding(*initializers, **more):
    outputs = [onnx.ValueInfoProto(name=tensor.name) for tensor in initializers]
    return helper.make_model(helper.make_graph([], "g", [], outputs, initializers, **more))


def arrays(model):
    return {
        t.name: (a.dtype, a.shape, a.tobytes()) for t in model.graph.initializer for a in [numpy_helper.to_array(t)]
    }


def messages(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for item in [value] if hasattr(value, "ListFields") else value:
                yield from messages(item)


def with_everything():
    model = onnx.parser.parse_model(SYNTAX)
    values, indices = numpy_helper.from_array(np.float32([1, 2]), "sparse"), numpy_helper.from_array(np.int64([1, 4]))
    sparse = helper.make_sparse_tensor(values, indices, [2, 3])
    model.graph.sparse_initializer.append(sparse)
    model.graph.node.append(helper.make_node("Constant", [], ["also_sparse"], sparse_value=sparse, domain="ai.onnx"))
    model.graph.initializer.append(numpy_helper.from_array(np.arange(3000, dtype="f4"), "large\0one"))
    model.graph.value_info.append(helper.make_tensor_value_info("of_nothing", TensorProto.FLOAT, [-1]))
    model.graph.input[0].type.denotation = "IMAGE"
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    model.graph.quantization_annotation.add(tensor_name="w").quant_parameter_tensor_names.add(key="k", value="v")
    model.training_info.add().update_binding.add(key="w", value="w2")
    model.configuration.add(name="two", num_devices=2)
    model.graph.node[0].device_configurations.add(configuration_id="two")
    for message in list(messages(model)):
        if hasattr(message, "doc_string"):
            message.doc_string = "SECRET note"
        if hasattr(message, "metadata_props"):
            message.metadata_props.add(key="key", value="SECRET value")
    return model


@tap.test
def examples_save_byte_for_byte():
    for path in tap.EXAMPLES.glob("*.onnx"):
        assert saved(path).read_bytes() == path.read_bytes(), path


@tap.test
def every_field_is_kept_also_those_of_the_future():
    model = with_everything()
    for message in list(messages(model)):
        message.MergeFromString(b"\xfa\x06\x03new")  # field 111
    assert onnx.load(saved(model)) == model
    edited = onnx.load(saved(model, "rename w other; rename other w; rename x other; rename other x"))
    assert edited == model


@tap.test
def strip_leaves_no_note():
    path = saved(with_everything(), options="strip=true")
    assert b"SECRET" not in path.read_bytes()
    bare = with_everything()
    for message in list(messages(bare)):
        for field in {"doc_string", "metadata_props"} & set(message.DESCRIPTOR.fields_by_name):
            message.ClearField(field)
    assert onnx.load(path) == bare


@tap.test
def text_reads_as_onnx_reads_it_however_it_was_saved():
    printable = onnx.parser.parse_model(SYNTAX.replace("float16[1]", "int16[1]"))  # onnx prints no float16
    forms = [SYNTAX, "\ufeff" + SYNTAX, onnx.printer.to_text(printable)]
    for form in forms:
        path = tap.folder() / "un modèle.onnxtxt"
        path.write_bytes(form.encode())
        assert onnx.load(saved(path)) == onnx.parser.parse_model(form.lstrip("\ufeff"))


@tap.test
def text_with_crlf_gives_the_same_model():
    path = tap.folder() / "m.onnxtxt"
    path.write_bytes(SYNTAX.replace("\n", "\r\n").encode())
    assert onnx.load(saved(path)) == onnx.parser.parse_model(SYNTAX)


@tap.test
def onnx_reads_the_text_that_govsh_writes():
    model = onnx.parser.parse_model(SYNTAX)
    text = saved(model, ending=".onnxtxt")
    assert onnx.parser.parse_model(text.read_text()) == model
    assert onnx.load(saved(text)) == model


@tap.test
def line_ends_inside_strings_survive_text():
    model = holding(helper.make_tensor("t", TensorProto.STRING, [3], [b"a\r\nb", b"\n", b"\r"]))
    assert onnx.load(saved(saved(model, ending=".onnxtxt"))).graph.initializer == model.graph.initializer


@tap.test
def every_element_type_survives_text_and_external_data():
    random, tensors = np.random.default_rng(0), []
    for number in NUMBERS:
        dtype = helper.tensor_dtype_to_np_dtype(number)
        numbers = random.integers(0, 2, 4099) if "int" in dtype.name or "bool" in dtype.name else random.random(4099)
        tensors.append(numpy_helper.from_array(numbers.astype(dtype), f"t{number}"))
    model = holding(*tensors)
    assert arrays(onnx.load(saved(saved(model, ending=".onnxtxt")))) == arrays(model)
    assert arrays(onnx.load(saved(model, options="weights=outside"))) == arrays(model)


@tap.test
def sparse_weights_read_as_dense():
    values = numpy_helper.from_array(np.float32([1, 2]), "s")
    for indices in [1, 5], [[0, 1], [1, 2]]:
        sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])
        text = saved(holding(sparse_initializer=[sparse]), ending=".onnxtxt", options="force=true")
        dense = onnx.load(saved(text)).graph.initializer[0]
        assert numpy_helper.to_array(dense).tolist() == [[0, 1, 0], [0, 0, 2]]


@tap.test
def weights_go_outside_stay_there_and_come_back():
    model = onnx.load(tap.EXAMPLES / "bert.onnx")
    outside = saved(model, options="weights=outside")
    onnx.checker.check_model(outside)
    for tensor in onnx.load(outside, load_external_data=False).graph.initializer:
        assert len(tensor.raw_data) < 1024
    again = saved(outside)
    assert again.stat().st_size == outside.stat().st_size
    assert arrays(onnx.load(again)) == arrays(model)
    assert onnx.load(saved(outside, options="weights=inside"), load_external_data=False) == model


@tap.test
def a_file_for_each_weight():
    model, path = onnx.load(tap.EXAMPLES / "bert.onnx"), tap.folder() / "m.onnx"
    wanted = arrays(model)
    onnx.save(model, path, save_as_external_data=True, all_tensors_to_one_file=False, size_threshold=0)
    assert arrays(onnx.load(saved(path))) == wanted


@tap.test
def saving_over_the_open_file_keeps_earlier_versions_whole():
    model = onnx.load(tap.EXAMPLES / "resnet.onnx")
    for place in "inside", "outside":
        path = saved(model, options=f"weights={place}")
        lines = "extract op:Relu; save out.onnx; save out.onnx; undo; save old.onnx"
        tap.govsh(path, "-c", lines, cwd=path.parent)
        onnx.checker.check_model(path)
        assert arrays(onnx.load(path.parent / "old.onnx")) == arrays(model)
        assert not list(path.parent.glob("*.tmp*"))


@tap.test
def nodes_out_of_order_are_sorted():
    model = onnx.load(tap.EXAMPLES / "resnet.onnx")
    model.graph.node.reverse()
    onnx.checker.check_model(saved(model, "check"), full_check=True)


@tap.test
def a_decimal_comma_changes_nothing():
    folder = tap.folder()
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", folder / "de"], check=True)
    (folder / "m.onnxtxt").write_text(SYNTAX)
    code = 'assert(os.setlocale "de"); assert(("%.1f"):format(0.5) == "0,5"); open "m.onnxtxt"; save "out.onnxtxt"'
    tap.govsh("-e", code, cwd=folder, env=os.environ | {"LOCPATH": str(folder), "LC_ALL": "de"})
    assert onnx.parser.parse_model((folder / "out.onnxtxt").read_text()) == onnx.parser.parse_model(SYNTAX)


tap.done()
