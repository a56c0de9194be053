"""`outputs` and `extract` reach values in the branches of an If, judged by onnx's checker and onnxruntime."""

import numpy as np
import onnx
import onnxruntime
import tap

TEXT = """<ir_version: 8, opset_import: ["" : %d]>
g (float[2,3] x, bool c, bool d) => (float[2,3] y) {
    a = Neg (x)
    chosen = If (c) <
        then_branch = outer () => (float[2,3] p) <float w = {3}> {
            [scale] scaled = Mul (a, w)
            p = If (d) <then_branch = t () => (float[2,3] r) { deep = Exp (scaled)  r = Neg (deep) },
                        else_branch = e () => (float[2,3] s) { s = Abs (scaled) }> },
        else_branch = other () => (float[2,3] q) { [rectify] rectified = Relu (a)  q = Sqrt (rectified) }>
    y = Add (chosen, x)
}"""
X = np.array([[1, -2, 0.5], [-1, 0, 2]], np.float32)
NOTHING = np.zeros((0, 0), np.float32)
onnxruntime.set_default_logger_severity(4)


def after(line, opset=17, text=TEXT):
    """A function that runs the model as the line leaves it, and the names of its inputs."""
    folder = tap.folder()
    onnx.save(onnx.parser.parse_model(text % opset), folder / "in.onnx")
    tap.govsh(folder / "in.onnx", "-c", f"{line}; save '{folder}/out.onnx'")
    onnx.checker.check_model(folder / "out.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "out.onnx")

    def run(**feeds):
        results = session.run(None, {name: np.array(value) for name, value in feeds.items()})
        return {output.name: result for output, result in zip(session.get_outputs(), results, strict=True)}

    return run, sorted(port.name for port in session.get_inputs())


def require(got, **want):
    assert list(got) == list(want)
    for name, wanted in want.items():
        np.testing.assert_allclose(got[name], wanted, rtol=1e-5, strict=True)


@tap.test
def an_added_output_is_empty_where_its_branch_is_not_taken():
    run, _ = after("outputs add=deep,rectified")
    require(run(x=X, c=True, d=True), y=X - np.exp(-3 * X), deep=np.exp(-3 * X), rectified=NOTHING)
    require(run(x=X, c=True, d=False), y=X + abs(3 * X), deep=NOTHING, rectified=NOTHING)
    require(run(x=X, c=False, d=True), y=X + np.sqrt((-X).clip(0)), deep=NOTHING, rectified=(-X).clip(0))


@tap.test
def before_opset_11_both_branches_give_one_shape():
    run, _ = after("outputs scaled", opset=10)
    require(run(x=X, c=True, d=True), scaled=-3 * X)
    require(run(x=X, c=False, d=True), scaled=0 * X)


SEQUENCES = """<ir_version: 8, opset_import: ["" : %d]>
g (float[2,3] x, bool c) => (float[?,3] y) {
    chosen = If (c) <
        then_branch = t () => (seq(float[2,3]) pair) { a = Neg (x)  pair = SequenceConstruct (a, x) },
        else_branch = e () => (seq(float[2,3]) single) { single = SequenceConstruct (x) }>
    y = ConcatFromSequence <axis = 0> (chosen)
}"""


@tap.test
def a_sequence_leaves_a_branch_before_identity_takes_one():
    for opset in 13, 14:
        run, _ = after("outputs add=pair", opset, SEQUENCES)
        require(run(x=X, c=True), y=np.concatenate([-X, X]), pair=np.array([-X, X]))
        assert run(x=X, c=False)["pair"] == []
        require(after("extract inputs=a,x", opset, SEQUENCES)[0](a=2 * X, x=X), y=np.concatenate([2 * X, X]))


@tap.test
def a_type_that_the_if_cannot_give_is_refused_for_that_reason():
    path = tap.folder() / "in.onnxtxt"
    cases = ("SequenceConstruct (a)", 11, 13), ("Cast <to = 16> (a)", 13, 16), ("Optional (a)", 15, 16)
    for node, opset, needed in cases:
        path.write_text((TEXT % opset).replace("q = Sqrt", f"odd = {node}  q = Sqrt"))
        assert f"only from opset {needed}" in tap.govsh(path, "-c", "outputs add=odd", status=2).stderr


@tap.test
def a_cut_through_a_branch_takes_that_branch():
    run, inputs = after("extract outputs=deep")
    assert inputs == ["x"]
    require(run(x=X), deep=np.exp(-3 * X))
    require(after("extract inputs=scaled outputs=r")[0](scaled=X), r=-np.exp(X))
    require(after("extract inputs=rectified,x")[0](rectified=abs(X), x=X), y=np.sqrt(abs(X)) + X)
    require(after("extract scale")[0](a=X), scaled=3 * X)


@tap.test
def outputs_that_need_both_branches_keep_the_if():
    require(after("extract outputs=scaled,rectified")[0](x=X, c=True, d=True), scaled=-3 * X, rectified=NOTHING)
    require(after("extract outputs=y,scaled")[0](x=X, c=False, d=True), y=X + np.sqrt((-X).clip(0)), scaled=NOTHING)


@tap.test
def a_selection_that_reaches_out_of_a_branch_has_the_whole_if():
    assert after("extract 'scale | rectify'")[1] == ["a", "c", "d"]


@tap.test
def inputs_in_both_branches_are_refused():
    path = tap.folder() / "in.onnxtxt"
    path.write_text(TEXT % 17)
    assert "both branches" in tap.govsh(path, "-c", "extract inputs=scaled,rectified", status=2).stderr


@tap.test
def the_values_at_a_cut_in_a_branch_are_saved():
    folder = tap.folder()
    run, _ = after(f"extract inputs=scaled outputs=r save='{folder}'")
    given, wanted = (onnx.numpy_helper.to_array(onnx.load_tensor(folder / f"{to}put_0.pb")) for to in ("in", "out"))
    require(run(scaled=given), r=wanted)


tap.done()
