"""The methods against the table of commands, and what they take, return and raise."""

import inspect
import json
import keyword
import math
import os
import pickle
import pydoc
import signal
import typing
import warnings
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import tap
from package import model, raised

import govsh
import govsh._transfer

BERT = tap.EXAMPLES / "bert.onnx"
SMALL = model("g (float[n] x) => (float[n] y) { [first] a = Neg(x) [second] b = Neg(a) [last] y = Abs(b) }")
X = np.array([1, -2, 3], np.float32)


def spelled(name):
    return name + "_" * keyword.iskeyword(name)


def in_runtime(proto, **inputs):
    given = str(proto) if isinstance(proto, Path) else proto.SerializeToString()
    return onnxruntime.InferenceSession(given).run(None, inputs)


@tap.test
def every_command_is_a_method_with_its_parameters_types_and_help():
    table = json.loads(tap.govsh("--json", "-c", "commands").stdout)["commands"]
    generated = govsh.Shell.__base__
    assert {name for name in vars(generated) if name[0] != "_"} == {spelled(entry["name"]) for entry in table}
    assert not {name for name in vars(govsh.Shell) if name[0] != "_"} & set(vars(generated))
    for entry in table:
        method = getattr(govsh.Shell, spelled(entry["name"]))
        hints = typing.get_type_hints(method)
        _, *parameters = inspect.signature(method).parameters.values()
        rows = entry["args"] + entry["options"]
        assert len(parameters) == len(rows) + ("keys" in entry), entry["name"]
        words = " ".join(method.__doc__.split())
        for parameter, row in zip(parameters, rows):
            assert parameter.name.removesuffix("_argument") == spelled(row["name"]) and parameter.name in hints
            assert (parameter.kind == parameter.KEYWORD_ONLY) == any(row is option for option in entry["options"])
            assert all(repr(choice) in str(hints[parameter.name]) for choice in row.get("choices", []))
            assert row["help"].split()[0] in words
        assert words.startswith(entry["summary"])
        fields = {field["name"] for field in entry["returns"]}
        assert set(hints["return"].__annotations__) == set(map(spelled, fields))
        assert not fields & set(dir(govsh.Result)), entry["name"]
    assert "against" in pydoc.render_doc(govsh.Shell.draw)


@tap.test
def a_command_from_a_users_file_is_a_method():
    path = tap.folder() / "mine.lua"
    path.write_text("""return { commands = { { name = "twice", summary = "", help = "", example = "",
        args = { { name = "t", type = "any", help = "" } },
        run = function(t) return { doubled = gov.apply("Add", { t, t }) } end } } }""")
    with govsh.Shell() as shell:
        raised(AttributeError, getattr, shell, "twice")
        shell.use(path)
        assert shell.twice(X).doubled.tolist() == [2, -4, 6]


@tap.test
def models_go_in_and_out_as_paths_bytes_and_protos():
    path = tap.folder() / os.fsdecode(b"caf\xc3\xa9 '\"; x.onnx")
    onnx.save(SMALL, path)
    for given in path, str(path), SMALL.SerializeToString(), SMALL:
        with govsh.open(given) as shell:
            step = shell.rewrite("Neg(Neg(x)) => x")
            assert (step.count, step.version, step.forced, shell.version) == (1, "@1", None, "@1")
            assert shell.verify(SMALL) and shell.diff(SMALL).nodes_before == 3
            assert [node.op_type for node in shell.to_onnx().graph.node] == ["Abs"]
            assert onnx.load_from_string(shell.to_bytes("@0")).graph == SMALL.graph
            assert in_runtime(shell.to_onnx(step), x=X)[0].tolist() == [1, 2, 3]


@tap.test
def a_model_too_large_for_one_message_goes_with_external_data_and_is_left_as_it_was():
    # GOVSH_LARGE=1 passes the real limit, with about 10 GB of memory.
    transfer, count = govsh._transfer, 560_000_000 if os.environ.get("GOVSH_LARGE") else 1000
    limit, transfer.LARGEST_MESSAGE = transfer.LARGEST_MESSAGE, min(transfer.LARGEST_MESSAGE, count * 4)
    proto = model("g (int64[1] i) => (int32[1] y) { y = Gather(w, i) }")
    weight = proto.graph.initializer.add(name="w", data_type=onnx.TensorProto.INT32, dims=[count])
    weight.raw_data = np.arange(count, dtype=np.int32).tobytes()
    with govsh.open(proto) as shell:
        transfer.LARGEST_MESSAGE = limit
        assert Path(shell.info().path + ".data").stat().st_size == count * 4
        assert weight.HasField("raw_data") and not weight.external_data
        assert shell.eval(inputs={"i": [count - 1]})["y"].tolist() == [count - 1]
        assert shell.to_onnx().graph.initializer[0].raw_data == weight.raw_data
        shell.set(verify=False)
        shell.weight("w", np.arange(count, 0, -1, dtype=np.int32), force=True)
        assert shell.eval("w")["w"][[0, -1]].tolist() == [count, 1]


@tap.test
def eval_agrees_with_onnxruntime():
    ids = np.arange(14).reshape(2, 7)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids % 2}
    expected = in_runtime(BERT, **inputs)
    with govsh.open(BERT) as shell:
        for runtime in None, "onnxruntime":
            found = shell.eval(inputs=inputs, runtime=runtime)
            assert list(dict(found)) == ["last_hidden_state", "pooler_output"]
            np.testing.assert_allclose(found["last_hidden_state"], expected[0], atol=1e-5)
            np.testing.assert_allclose(found[1], expected[1], atol=1e-5)


@tap.test
def arrays_of_every_kind_come_back_as_they_went():
    grid = np.arange(6).reshape(2, 3)
    cases = {
        "float": [grid.astype("f4").T, grid.astype(">f4"), grid.astype("f4")[:, ::2], np.zeros((0, 3), "f4")],
        "double": [np.array([[math.nan, -math.inf]]), [[math.nan, math.inf]]],
        "uint64": [np.array([[2**64 - 1]], "u8")],
        "bool": [grid > 2],
        "float16": [grid.astype("f2")],
        "bfloat16": [grid.astype(ml_dtypes.bfloat16)],
        "float8e4m3fn": [grid.astype(ml_dtypes.float8_e4m3fn)],
        "int4": [grid.astype(ml_dtypes.int4)],
        "string": [np.array([["é", ""]]), np.array([["é", "a\nb"]], object)],
    }
    with govsh.Shell() as shell:
        for dtype, arrays in cases.items():
            shell.open(model(f"g ({dtype}[a, b] x) => ({dtype}[a, b] y) {{ y = Identity(x) }}"))
            for array in arrays:
                found = shell.eval(inputs={"x": array})["y"]
                assert found.shape == np.shape(array), dtype
                np.testing.assert_array_equal(found, np.asarray(array).astype(found.dtype), dtype)


@tap.test
def a_large_array_is_no_ones_but_its_holders():
    array = np.arange(govsh._transfer.MAPPED_BYTES // 4, dtype="f4")
    with govsh.open(model("g (float[n] x) => (float[n] y) { y = Neg(x) }")) as shell:
        shell.input("x", array)
        first = shell.eval()["y"]
        first += 1
        assert np.array_equal(shell.eval()["y"], -array) and np.array_equal(shell.eval("x")["x"], array)
        shell.save(saved := tap.folder() / "m.onnx")
        assert sorted(os.listdir(shell._client.place.folder)) == ["govsh-steps", Path(shell.info().path).name]
    assert np.array_equal(first, 1 - array)
    (plain := saved.with_name("plain")).touch()
    assert saved.stat().st_mode == plain.stat().st_mode


@tap.test
def samples_may_be_dicts_of_arrays():
    with govsh.open(model("g (float[3] file) => (float[3] y) { y = Abs(file) }")) as shell:
        assert shell.input(samples=({"file": X * n} for n in range(1, 4))).samples.count == 3
        assert "sample 1" in str(raised(govsh.Error, shell.input, samples=[{"file": X}, X]))
        assert shell.verify().ok


@tap.test
def sequences_optionals_and_maps_are_as_in_onnxruntime():
    proto = model("""g (seq(float[3]) s, float[1, 2] p)
        => (seq(float[3]) t, seq(float[3]) e, optional(float[1, 2]) o, seq(map(int64, float[])) m) {
        t = Identity(s) e = SequenceEmpty<dtype = 1>() o = Optional(p)
        m = ai.onnx.ml.ZipMap<classlabels_int64s = [4, 9]>(p) }""")
    with govsh.open(proto) as shell:
        found = shell.eval(inputs={"s": [X, -X], "p": np.array([[0.25, 0.75]], "f4")})
    assert [item.tolist() for item in found["t"]] == [X.tolist(), (-X).tolist()]
    assert (found["e"], found["o"].tolist(), found["m"]) == ([], [[0.25, 0.75]], [{4: 0.25, 9: 0.75}])


@tap.test
def infinities_are_numbers_and_names_are_text():
    with govsh.open(model("g (float[1] Infinity) => (float[1] NaN) { NaN = Exp(Infinity) }")) as shell:
        (value,) = shell.eval(inputs={"Infinity": [math.inf]}).values
        assert (value.name, value.elements) == ("NaN", [math.inf])


@tap.test
def results_stand_for_versions_and_selections():
    with govsh.open(SMALL) as shell:
        assert shell.nodes(shell.match("Neg(Neg(x))")).count == 2
        assert shell.nodes(selection=shell.nodes("op:Abs")).nodes[0].name == "last"
        assert shell.nodes(shell.match("Erf(x)")).count == 0
        step = shell.pass_("dead", "merge")
        assert shell.checkout(step).version == step.version
        assert shell.run("info; 6 * 7").values == [42]


@tap.test
def a_refusal_has_its_counterexample_and_the_shell_lives_on():
    with govsh.open(SMALL) as shell:
        refusal = pickle.loads(pickle.dumps(raised(govsh.Refused, shell.rewrite, "Abs(x) => Relu(x)")))
        assert refusal.verdict == "different" and "Abs(x) => Relu(x)" in str(refusal) and shell.version == "@0"
        shell.rewrite("Abs(x) => Relu(x)", force=True)
        inputs = refusal.counterexample.inputs
        assert in_runtime(SMALL, **inputs)[0].tolist() != in_runtime(shell.to_onnx(), **inputs)[0].tolist()
        assert (
            not pickle.loads(pickle.dumps(shell.verify())) and shell.verify(inputs={"x": -X * X}).verdict == "different"
        )
        assert shell.prove("Relu(x) => x").counterexample.inputs[0].value.max() < 0


@tap.test
def a_counterexample_of_any_type_can_be_given_back():
    bodies = [
        "(bfloat16[n] x) => (bfloat16[n] y) { y = Abs(x) }",
        "(float8e4m3fn[n] x) => (float[n] y) { a = Cast<to = 1>(x) y = Abs(a) }",
        "(int4[n] x) => (float[n] y) { a = Cast<to = 1>(x) y = Abs(a) }",
        "(seq(float[2]) x) => (float[m] y) { a = ConcatFromSequence<axis = 0>(x) y = Abs(a) }",
        "(optional(float[4]) x) => (float[4] y) { a = OptionalGetElement(x) y = Abs(a) }",
    ]
    with govsh.Shell() as shell:
        for body in bodies:
            shell.open(model(f"g {body}"))
            inputs = raised(govsh.Refused, shell.rewrite, "Abs(x) => Relu(x)").counterexample.inputs
            assert shell.eval(inputs=inputs)["y"].tolist() == np.abs(inputs["x"]).ravel().tolist(), body
            shell.rewrite("Abs(x) => Relu(x)", force=True)
            assert shell.verify(inputs=inputs).verdict == "different", body


@tap.test
def every_command_takes_inputs_alike_and_none_is_changed_on_the_way():
    def identity(declared):
        return model(f"g ({declared} x) => ({declared} y) {{ y = Identity(x) }}")

    taken = [
        ("float[n]", np.array([0.5, -math.inf]), [0.5, -math.inf]),
        ("bfloat16[n]", np.array([1.5, math.nan], "f4"), [1.5, math.nan]),
        ("bfloat16[n]", np.ones(1, ml_dtypes.bfloat16), [1]),
        ("uint64", np.uint64(2**64 - 1), 2**64 - 1),
        ("seq(float[2])", [[1, 2], np.array([3, 4], "f4")], [[1, 2], [3, 4]]),
        ("seq(float[2])", [], []),
        ("optional(float[2])", None, None),
    ]
    refused = [
        ("float[n]", {"x": None}, "optional"),
        ("float[n]", [X], "by name"),
        ("bfloat16[n]", {"x": np.array([1.001], "f4")}, "bfloat16"),
        ("int32[n]", {"x": np.array([2**40])}, "out of range"),
        ("uint64[n]", {"x": [2**64 - 1]}, "exactly"),
        ("int64[n]", {"x": [2**63]}, "2^63"),
        ("string[n]", {"x": np.array(["a\0"], object)}, "NUL"),
    ]
    with govsh.Shell() as shell:
        for declared, given, expected in taken:
            shell.open(identity(declared))
            np.testing.assert_array_equal(shell.eval(inputs={"x": given})["y"], expected, declared)
            assert shell.verify(inputs={"x": given}).verdict != "different"
            shell.input(inputs={"x": given})
            np.testing.assert_array_equal(shell.eval()["y"], expected, declared)
        for declared, inputs, expected in refused:
            shell.open(identity(declared))
            for command in shell.eval, shell.verify, shell.input:
                assert expected in str(raised(govsh.Error, command, inputs=inputs)), (declared, command)
        assert "no input 'y'" in str(raised(govsh.Error, shell.verify, inputs={"y": X}))
        assert "inputs={" in str(raised(govsh.Error, shell.eval, {"x": X}))
        assert "no samples" in str(raised(govsh.Error, shell.verify, samples=iter([])))
        proto = model("""g (map(int64, float[]) x) => (float[1, 3] y) {
            y = ai.onnx.ml.DictVectorizer<int64_vocabulary = [10, 9, 2]>(x) }""")
        shell.open(proto)
        assert shell.eval(inputs={"x": {9: 0.5, 10: 2}})["y"].tolist() == [[2, 0.5, 0]]


@tap.test
def what_nodes_and_match_found_is_like_a_list():
    with govsh.open(SMALL) as shell:
        found = shell.nodes("op:Neg")
        assert [node.name for node in found] == ["first", "second"] and len(found) == 2 and found[-1].name == "second"
        assert dict(found)["count"] == 2 and shell.match("Neg(x)") and not shell.match("Erf(x)")
        assert shell.info() and len(shell.eval()) == 1


@tap.test
def a_check_answers_as_in_python_and_keeps_its_defaults():
    with govsh.open(SMALL) as shell:
        shell.rewrite("Abs(x) => Relu(x)", force=True)
        for no in 0, [], np.array(False), (0.0, "why"):

            def check(path, no=no):
                return onnx.load(path).graph.node[-1].op_type == "Abs" or no

            assert shell.bisect(check=check, inputs={"x": X}).step == "@1", no
        raised(ValueError, shell.bisect, check=lambda _: X > 0)
        assert shell.search("Neg(Neg(x)) => x", cost=lambda _: np.array(4.0), moves=1).before == 4


@tap.test
def bytes_that_refer_to_external_data_say_what_to_give():
    proto = model("g (float[3] x) => (float[3] y) { y = Add(x, w) }")
    proto.graph.initializer.append(onnx.numpy_helper.from_array(X, "w"))
    onnx.save(proto, path := tap.folder() / "m.onnx", save_as_external_data=True, size_threshold=0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with govsh.open(path.read_bytes()) as shell:
            assert "give the model's path" in str(raised(govsh.Error, shell.eval))
    assert "give the model's path" in str(caught[0].message)


@tap.test
def a_path_need_not_be_utf8_nor_the_current_folder_exist():
    path, before = tap.folder() / os.fsdecode(b"caf\xe9.onnx"), os.getcwd()
    path.write_bytes(SMALL.SerializeToString())
    os.chdir(gone := tap.folder())
    gone.rmdir()
    try:
        with govsh.open(path) as shell:
            shell.optimize()
            assert "Abs" in shell.draw(path.with_suffix(".svg"))._repr_svg_()
            os.kill(shell.pid, signal.SIGKILL)
            raised(govsh.Died, shell.info)
            assert not hasattr(shell, "optimise") and shell.recover().version == "@1"
    finally:
        os.chdir(before)


@tap.test
def a_wrong_argument_names_the_choices_and_changes_nothing():
    with govsh.open(SMALL) as shell:
        cases = [
            ("float16", lambda: shell.convert("half")),
            ("did you mean 'skip'", lambda: shell.optimize(skpi=["gemm"])),
            ("RULE is missing", shell.rewrite),
            ("whole number", lambda: shell.opset("new")),
            ("given twice", lambda: shell.opset(20, n=21)),
            ("takes text, numbers", lambda: shell.rewrite(object())),
            ("takes no model", lambda: shell.save(b"x.onnx")),
            ("only strings", lambda: shell.eval(inputs={"x": np.array([None])})),
            ("did you mean 'optimize'", lambda: shell.call("optimise")),
            ("no/such.onnx", lambda: govsh.open("no/such.onnx")),
            ("None", lambda: govsh.open(None)),
            ("damaged", lambda: shell.open(b"\xff\xff\xff")),
        ]
        for expected, call in cases:
            problem = raised(govsh.Error, call)
            assert expected in str(problem) and type(problem) is govsh.Error, problem
        assert shell.version == "@0" and shell.eval(inputs={"x": X})["y"].tolist() == [1, 2, 3]
        assert "verdict" in str(raised(AttributeError, getattr, shell.verify(), "verdikt"))
    assert "closed" in str(raised(govsh.Error, shell.info))


UNKNOWN = model("g (float[3] x) => (float[3] y, float[3] z) { a = Neg(x) y = my.Thing(a) z = Abs(x) }")
UNKNOWN.opset_import.add(domain="my", version=1)


@tap.test
def what_is_unchecked_warns_and_what_is_not_computed_raises():
    with govsh.open(UNKNOWN) as shell, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert raised(govsh.Error, shell.eval, inputs={"x": X}).result["z"].tolist() == [1, 2, 3]
        assert shell.rewrite("my.Thing(x) => x").verdict == "undecided"
    assert [(warning.category, warning.filename) for warning in caught] == [(govsh.Warning, __file__)]


@tap.test
def relative_paths_follow_pythons_folder():
    before = os.getcwd()
    with govsh.open(SMALL) as shell:
        os.chdir(tap.folder())
        try:
            shell.save("here.onnx")
            assert os.path.exists("here.onnx") and shell.verify("here.onnx")
            assert shell.draw("here.svg")._repr_svg_() == Path("here.svg").read_text()
        finally:
            os.chdir(before)


@tap.test
def bisect_reduce_and_search_take_python_functions():
    def lacks_relu(path):
        return all(node.op_type != "Relu" for node in onnx.load(path).graph.node), "it has a Relu"

    def stays_positive(path, inputs):
        return np.all(in_runtime(path, **inputs)[0] > 0)

    with govsh.open(SMALL) as shell:
        found = shell.search("Neg(Neg(x)) => x", cost=lambda path: np.float32(len(onnx.load(path).graph.node)), moves=5)
        assert (found.before, found.after) == (3, 1), found
        shell.rewrite("Abs(x) => Relu(x)", force=True)
        shell.rewrite("Relu(x) => Relu(Relu(x))")
        culprit = shell.bisect(check=lacks_relu)
        assert (culprit.step, culprit.reason) == ("@2", "it has a Relu")
        assert shell.reduce(tap.folder(), check=stays_positive, inputs={"x": X}).nodes == 1
        raised(ZeroDivisionError, shell.bisect, check=lambda _: 1 / 0)
        assert "open another" in str(raised(govsh.Error, shell.bisect, check=lambda _: shell.info()))
        assert shell.info().nodes == 2


@tap.test
def a_models_text_stays_text_in_a_notebook():
    proto = model("g (float[1] x) => (float[1] y) { y = Neg(x) }")
    proto.graph.node[0].name = "<script>&"
    with govsh.open(proto) as shell:
        for shown in shell.nodes()._repr_html_(), shell.nodes().nodes._repr_html_(), shell.draw()._repr_svg_():
            assert "&lt;script&gt;&amp;" in shown and "<script" not in shown


@tap.test
def assert_same_names_the_first_node_that_differs_and_passes_nothing_undecided():
    same = model("g (float[n] x) => (float[n] y) { y = Abs(x) }")
    other = model("g (float[n] x) => (float[n] y) { [first] a = Neg(x) [wrong] b = Relu(a) [last] y = Abs(b) }")
    renamed = model("g (float[n] x) => (float[n] z) { z = Abs(x) }")
    assert_same = govsh.testing.assert_same
    assert assert_same(SMALL, same, inputs={"x": X}).ok
    assert 'first at Relu "wrong"' in str(raised(AssertionError, assert_same, SMALL, other, trials=5))
    assert "differ" in str(raised(AssertionError, assert_same, UNKNOWN, renamed))
    changed = model("g (float[3] x) => (float[3] y, float[3] z) { y = my.Other(x) z = Abs(x) }")
    changed.opset_import.add(domain="my", version=1)
    assert "could not decide" in str(raised(AssertionError, assert_same, UNKNOWN, changed))


tap.done()
