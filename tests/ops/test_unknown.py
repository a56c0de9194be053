"""A node from a later release of ONNX is kept as it is by every command, is unchecked, and is no fault."""

import json

import numpy as np
import onnx
import tap
from onnx import helper, numpy_helper

CEILING = onnx.defs.onnx_opset_version()
# Each node invites a rule, a fold, a merge or a lowering.
TEMPTING = """
g (float[2,4] x) => (float[2,4] y) <float[4,4] w = {1,0,0,0, 0,1,0,0, 0,0,1,0, 0,0,0,1}> {
    one = Constant <value = float {1}> ()
    again = Constant <value = float {1}> ()
    yes = Constant <value = bool {1}> ()
    two = Add(one, again)
    same = Identity(x)
    a = Mul(same, one)
    b = Transpose <perm = [1, 0]> (a)
    c = Transpose <perm = [1, 0]> (b)
    d = Relu(c)
    twin = Relu(c)
    e = Relu(d)
    f = MatMul(e, w)
    h = Add(f, two)
    i = Cast <to = 1> (h)
    j = Softmax(i)
    k = If(yes) <then_branch = t () => (float[2,4] u) { u = Neg(j) },
        else_branch = o () => (float[2,4] v) { v = Abs(j) }>
    size = Shape(x)
    l = Reshape(k, size)
    m = Dropout(l)
    y = Max(m, twin)
}"""
COMMANDS = ["optimize", "fold", "lower Softmax", "opset 17", f"opset {CEILING}", "convert float16", "infer", "inline"]
COMMANDS += ['rewrite "Relu(Relu(x)) => Relu(x)"', "dim x=[n,4]"]


def parsed(text, opset=21, imports=""):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}{imports}]> {text}')


def with_new_attribute(model, chosen):
    for node in filter(chosen, model.graph.node):
        node.attribute.append(helper.make_attribute("from_the_future", 1))
    return model


def shell(model, line, **options):
    folder = tap.folder()
    onnx.save(model, folder / "in.onnx")
    return tap.govsh("--json", "in.onnx", "-c", line, cwd=folder, **options), folder


def call_of(node):
    """A command may declare other types in a subgraph."""
    return node.op_type, [list(item.g.node) if item.HasField("g") else item for item in node.attribute]


def is_kept_by(model, unknown, command):
    """A command may refuse. Its result has each unknown node, at the same opset, and is not said to be proved."""
    ran, folder = shell(model, f"{command}; save out.onnx", status=None)
    assert ran.returncode in (0, 1, 2, 3) and ".lua:" not in ran.stderr + ran.stdout, ran.stderr
    if not (folder / "out.onnx").exists():
        return
    after = onnx.load(folder / "out.onnx")
    assert after.opset_import[0].version == model.opset_import[0].version
    nodes = {node.output[0]: node for node in after.graph.node}
    for node in filter(unknown, model.graph.node):
        kept = nodes.get(node.output[0])
        assert kept and call_of(kept) == call_of(node), node.output[0]


def is_unchecked(model, count, reason):
    report = json.loads(shell(model, "check")[0].stdout)
    assert (report["faults"], len(report["unchecked"])) == ([], count), report
    assert reason in report["unchecked"][-1]["message"], report
    ran, _ = shell(model, "eval", status=None)
    assert ran.returncode != 0, ran.stdout


def is_marked(node):
    return any(attribute.name == "from_the_future" for attribute in node.attribute)


LATER = parsed(TEMPTING, CEILING + 1)
ALL_NEW = with_new_attribute(parsed(TEMPTING), lambda node: True)
for command in COMMANDS:
    tap.case(f"{command} keeps the nodes of a later opset", is_kept_by, LATER, lambda node: True, command)
    tap.case(f"{command} keeps nodes with a new attribute", is_kept_by, ALL_NEW, is_marked, command)
for name in "one two same a c e twin f i k size l m".split():
    model = with_new_attribute(parsed(TEMPTING), lambda node, name=name: node.output[0] == name)
    tap.case(f"optimize keeps {name} among known nodes", is_kept_by, model, is_marked, "optimize")
tap.case("a later opset is unchecked", is_unchecked, LATER, 22, f"knows up to {CEILING}")
tap.case("a new attribute is unchecked", is_unchecked, ALL_NEW, 20, "from_the_future")


@tap.test
def the_known_model_is_optimized():
    _, folder = shell(parsed(TEMPTING), "optimize; save out.onnx")
    assert len(onnx.load(folder / "out.onnx").graph.node) < 8


@tap.test
def a_model_is_not_the_same_at_a_later_opset():
    for first, second in (CEILING, CEILING + 1), (CEILING + 1, CEILING + 2):
        other = tap.folder() / "other.onnx"
        onnx.save(parsed(TEMPTING, second), other)
        ran, _ = shell(parsed(TEMPTING, first), f"verify '{other}'", status=3)
        assert json.loads(ran.stdout)["verdict"] == "undecided"


RELABEL = """
local draft = gov.model():fork()
draft:set_opset("%s", %d)
print(gov.check_step(gov.model(), draft:snapshot()).verdict)
"""


@tap.test
def a_step_that_changes_the_opset_of_an_unknown_node_is_undecided():
    for call, opset, domain, later in [
        ("Identity", CEILING + 1, "", CEILING + 2),
        ("Relu <from_the_future = 1>", 21, "", 22),
        ("my.Op", 21, "my", 2),
    ]:
        path = tap.folder() / "in.onnx"
        onnx.save(parsed(f"g (float[2] x) => (float[2] y) {{ y = {call}(x) }}", opset, ', "my" : 1'), path)
        assert tap.govsh(path, "-e", RELABEL % (domain, later)).stdout.strip() == "undecided", call


@tap.test
def a_new_element_type_is_kept_and_unchecked():
    model = parsed("g (float[2] x) => (float[2] y) { a = Cast <to = 99> (x) b = Add(a, w) y = Cast <to = 1> (b) }")
    weight = numpy_helper.from_array(np.array([1, 2], np.uint8), "w")
    weight.data_type = 99
    model.graph.initializer.append(weight)
    is_unchecked(model, 3, "element type")
    for command in "optimize", "convert float16", "opset 23":
        is_kept_by(model, lambda node: node.output[0] != "y", command)
    _, folder = shell(model, "optimize; save out.onnx")
    assert list(onnx.load(folder / "out.onnx").graph.initializer) == [weight]


@tap.test
def a_further_input_of_a_runtimes_operator_is_unchecked():
    text = "g (float[2] x) => (float[2] y) { y = com.microsoft.Gelu(x, x) }"
    is_unchecked(parsed(text, 21, ', "com.microsoft" : 1'), 1, "only 1 inputs")


CHOOSING = [
    'Pad <mode = "%s"> (x, none)',
    'Gelu <approximate = "%s"> (x)',
    'AveragePool <kernel_shape = [1], auto_pad = "%s"> (x)',
    'Resize <nearest_mode = "%s"> (x, "", ones)',
    'ai.onnx.ml.Normalizer <norm = "%s"> (x)',
    'com.microsoft.FusedConv <activation = "%s"> (x, w)',
    'RNN <hidden_size = 1, activations = ["%s"]> (x, w, w)',
]


def choosing(call, opset=21):
    weights = "<int64[6] none = {0,0,0,0,0,0}, float[3] ones = {1,1,1}, float[1,1,1] w = {1}>"
    text = f"g (float[1,1,1] x) => (float[] y) {weights} {{ y = {call} }}"
    return parsed(text, opset, ', "com.microsoft" : 1, "ai.onnx.ml" : 3')


def a_new_choice_is_unknown(call):
    model = choosing(call % "novel")
    is_unchecked(model, 1, '"novel"')
    (node,) = model.graph.node
    for command in "optimize", f"lower {node.domain or node.op_type}", "convert float16":
        is_kept_by(model, lambda node: True, command)
    if not node.domain:
        is_kept_by(model, lambda node: True, "opset 23")


for call in CHOOSING:
    tap.case(f"a new choice of {call.split()[0]} is unknown", a_new_choice_is_unknown, call)


@tap.test
def a_choice_that_no_later_release_would_add_is_a_fault():
    for word, opset in ("wrap", 18), ("Edge", 21), ("", 21):
        report = json.loads(shell(choosing(CHOOSING[0] % word, opset), "check", status=1)[0].stdout)
        assert "must be one of: constant reflect edge" in report["faults"][0]["message"]


@tap.test
def an_attribute_of_another_opset_is_a_fault():
    model = parsed("g (float[2] x) => (float[1] y) { y = ReduceSum <axes = [0]> (x) }")
    assert "last allowed in opset 12" in json.loads(shell(model, "check", status=1)[0].stdout)["faults"][0]["message"]


tap.done()
