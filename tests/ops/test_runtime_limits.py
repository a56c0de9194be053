"""What onnxruntime refuses is a fault, and what it runs is evaluated as there, whatever ONNX says of it."""

import json

import numpy as np
import onnx
import tap
from support import batch, oracle, recent
from support.draw import Draw

rng = np.random.default_rng(0)


def parsed(text):
    imports = '"" : 20, "com.microsoft" : 1, "ai.onnx.ml" : 3'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> {text}")


def shell(model, line, status=0):
    folder = tap.folder()
    onnx.save(model, folder / "in.onnx")
    printed = tap.govsh("--json", "in.onnx", "-c", line, cwd=folder, status=status).stdout
    return json.loads(printed.splitlines()[0]), folder / "out.onnx"


def evaluated(model, feeds):
    (result,) = batch.evaluate([batch.job_of(model, feeds)])
    assert not result.error, result.error
    return [batch.read(result.folder, index) for index in range(len(model.graph.output))]


def is_refused_by_both(text, words):
    model = parsed(text)
    assert words in shell(model, "check", status=1)[0]["faults"][0]["message"]
    try:
        oracle.run(model, {"x": np.ones(2, np.float32)})
    except Exception:
        return
    raise AssertionError("onnxruntime runs it")


PORTS = "g (float[2] x) => (float[2] y)"
BRANCHES = "then_branch = t () => (float[2] a) {}, else_branch = e () => (float[2] v) { v = Neg(x) }"
REFUSED = {
    "same name": PORTS + "{ [n] a = Relu(x) [n] y = Neg(a) }",
    "outer graph": PORTS + f"<bool c = {{1}}> {{ a = Relu(x) y = If(c) <{BRANCHES}> }}",
    "needs fmod=1": PORTS + "{ y = Mod(x, x) }",
}
for words, text in REFUSED.items():
    tap.case(f"check finds: {words}", is_refused_by_both, text, words)


@tap.test
def an_stft_of_a_bare_signal_runs_with_a_warning():
    model = parsed("""g (float[2,20] x) => (float[2,4,5,2] y) <int64 step = {4}, int64 length = {8}> {
        same = Identity(x) y = STFT(same, step, "", length) }""")
    feeds = {"x": rng.standard_normal((2, 20), np.float32)}
    report, _ = shell(model, "check")
    assert (report["faults"], report["unchecked"]) == ([], []) and "ONNX forbids" in report["warnings"][0]["message"]
    batch.require_close(evaluated(model, feeds)[0], oracle.run(model, feeds)[0], 1e-4, 1e-4)
    assert [node.op_type for node in onnx.load(shell(model, "optimize; save out.onnx")[1]).graph.node] == ["STFT"]


@tap.test
def a_slope_that_is_larger_than_its_input_runs_with_a_warning():
    model = parsed("""g (float[2,1] x, float[2,1,3] s) => (float[] y, int64[3] size) {
        y = PRelu(x, s) size = Shape(y) }""")
    feeds = {"x": np.array([[-2], [3]], np.float32), "s": rng.standard_normal((2, 1, 3), np.float32)}
    report, _ = shell(model, "check")
    assert report["faults"] == [] and "ONNX forbids" in report["warnings"][0]["message"]
    lowered = onnx.load(shell(model, "lower PRelu; optimize; save out.onnx")[1])
    for results in evaluated(model, feeds), oracle.run(lowered, feeds):
        for got, want in zip(results, oracle.run(model, feeds), strict=True):
            batch.require_close(got, want, 0, 0)


def keeps_what_onnxruntime_gives(op, model, feeds, rtol=1e-6):
    lowered = onnx.load(shell(model, f"lower {op}; save out.onnx")[1])
    assert not any(node.domain for node in lowered.graph.node)
    (want,) = oracle.run(model, feeds)
    for (got,) in evaluated(model, feeds), oracle.run(lowered, feeds):
        np.testing.assert_allclose(got, want, rtol=rtol, atol=1e-44)


@tap.test
def a_normalizer_overflows_and_vanishes_as_there():
    rows = [[1e25, 1, 1], [1e-30, 0, -1e-30], [3e38, 3e38, 1], [1e-22, -2e-22, 0], [1e-25, 1, 0], [0, 0, 0]]
    rows += [[0, -1, -2], [3, -4, 0]]
    rows += [[np.nan, 1, 2], [np.inf, 1, 2], [-np.inf] * 3, [np.nan] * 3, [1e300, 1, 1], [1e-300, 0, 0]]
    for norm in "MAX", "L1", "L2":
        for name, dtype in ("float", np.float32), ("double", np.float64):
            model = parsed(f'g ({name}[n,3] x) => (float[n,3] y) {{ y = ai.onnx.ml.Normalizer <norm = "{norm}"> (x) }}')
            with np.errstate(over="ignore"):
                keeps_what_onnxruntime_gives("ai.onnx.ml", model, {"x": np.array(rows, dtype)})


@tap.test
def probit_is_approximated_as_there():
    call = 'ai.onnx.ml.LinearRegressor <coefficients = [1.0], intercepts = [0.0], post_transform = "PROBIT">'
    model = parsed(f"g (float[n,1] x) => (float[n,1] y) {{ y = {call} (x) }}")
    shares = np.array([-1, 0, 2**-10, 0.125, 0.25, 0.5, 0.875, 1 - 2**-10, 1, 2], np.float32)
    keeps_what_onnxruntime_gives("ai.onnx.ml", model, {"x": shares[:, None]}, 1e-5)


@tap.test
def two_classes_without_support_vectors_are_labelled_as_there():
    steps = np.arange(-2, 2.1, 0.25, dtype=np.float32)
    feeds = {"x": np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)}
    for weight in 1.0, -1.0:
        for rho in [0.25], [0.25, 1.0]:
            call = f"""ai.onnx.ml.SVMClassifier <classlabels_ints = [4, 7], rho = {rho},
                coefficients = [1.0, 0.0, 0.0, {weight}], kernel_params = [0.0, 0.0, 0.0]>"""
            model = parsed(f"g (float[n,2] x) => (int64[n] y) {{ y, scores = {call} (x) }}")
            keeps_what_onnxruntime_gives("ai.onnx.ml", model, feeds)


@tap.test
def a_target_without_a_vote_is_as_there():
    for aggregate in "SUM", "AVERAGE", "MIN", "MAX":
        for bases in [1.0], [1.0, 2.0]:
            model = parsed(f"""g (float[2,1] x) => (float[2,?] y) {{ y = ai.onnx.ml.TreeEnsembleRegressor <
                n_targets = {len(bases)}, base_values = {bases}, aggregate_function = "{aggregate}",
                nodes_treeids = [0,0,0], nodes_nodeids = [0,1,2], nodes_featureids = [0,0,0],
                nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_values = [0.5,0.0,0.0],
                nodes_truenodeids = [1,0,0], nodes_falsenodeids = [2,0,0],
                target_treeids = [0], target_nodeids = [1], target_ids = [0], target_weights = [3.0]> (x) }}""")
            keeps_what_onnxruntime_gives("ai.onnx.ml", model, {"x": np.array([[0], [1]], np.float32)})


@tap.test
def a_faulty_node_stops_only_its_own_region():
    model = parsed("""g (float[2,3] x) => (float[2,3] y, float[2,3] z) <float one = {1}> {
        a = Mul(x, one) b = Transpose <perm = [0, 5]> (a) y = Transpose <perm = [1, 0]> (b)
        c = Relu(x) z = Relu(c) }""")
    report, path = shell(model, "optimize; save out.onnx")
    assert sorted(node.op_type for node in onnx.load(path).graph.node) == ["Relu", "Transpose", "Transpose"], report


@tap.test
def its_own_quantizers_take_axis_1():
    model = parsed("""g (float[2,3] x) => (float[2,3] y) <float[3] s = {0.1, 0.2, 0.3}, int8[3] z = {1, 2, 3}> {
        q = com.microsoft.QuantizeLinear(x, s, z) y = com.microsoft.DequantizeLinear(q, s, z) }""")
    feeds = {"x": rng.standard_normal((2, 3), np.float32)}
    batch.require_close(evaluated(model, feeds)[0], oracle.run(model, feeds)[0], 1e-6, 0)


@tap.test
def its_average_pool_divides_by_the_whole_kernel():
    model = parsed("""g (uint8[1,1,5] x) => (uint8[1,1,3] y) <float s = {1}, uint8 z = {0}> {
        y = com.microsoft.QLinearAveragePool <kernel_shape = [2], strides = [2], ceil_mode = 1, count_include_pad = 1>
            (x, s, z, s, z) }""")
    feeds = {"x": np.array([[[2, 4, 6, 8, 100]]], np.uint8)}
    assert evaluated(model, feeds)[0].tolist() == oracle.run(model, feeds)[0].tolist() == [[[3, 7, 50]]]


def grouped(totals, counts, room, **attributes):
    """Two sequences with three queries each, of which `counts` are no padding."""
    d = Draw("com.microsoft.GroupQueryAttention", 0)
    d.set(num_heads=2, kv_num_heads=1, do_rotary=1, **attributes)
    d.feed(*(d.array([2, 3, width]) for width in (32, 16, 16)), d.array([2, 1, room, 16]), d.array([2, 1, room, 16]))
    d.feed(np.array(totals, np.int32) - 1, np.array(max(totals), np.int32), d.array([20, 8]), d.array([20, 8]))
    d.feed(*[None] * 7, np.array(counts, np.int32))
    d.outputs = [True] * 3
    return d


def agrees_where_specified(d, cached, results):
    want = oracle.run(d.model(), d.feeds())
    for sequence, count in enumerate(d.inputs[-1]):
        for got, expected, rows in zip(results, want, [count, cached[sequence], cached[sequence]], strict=True):
            batch.require_close(got[sequence, ..., :rows, :], expected[sequence, ..., :rows, :], 1e-4, 1e-4)


@tap.test
def padded_queries_are_evaluated_and_lowered():
    for totals, counts in ([5, 3], [2, 0]), ([3, 2], [3, 1]):
        d = grouped(totals, counts, 8)
        agrees_where_specified(d, totals, evaluated(d.model(), d.feeds()))
        _, path = shell(d.model(), "lower com.microsoft.GroupQueryAttention; save out.onnx")
        assert not any(node.domain for node in onnx.load(path).graph.node)
        agrees_where_specified(d, totals, oracle.run(onnx.load(path), d.feeds()))


@tap.test
def a_cache_with_slack_drops_several_keys_at_once():
    d = grouped([7, 10], [3, 2], 5, sliding_window_cache=1, local_window_size=3)
    agrees_where_specified(d, [4, 4], evaluated(d.model(), d.feeds()))
    lowered = onnx.load(shell(d.model(), "lower com.microsoft.GroupQueryAttention; save out.onnx")[1])
    assert not any(node.domain for node in lowered.graph.node)
    agrees_where_specified(d, [4, 4], oracle.run(lowered, d.feeds()))


@tap.test
def normalized_heads_are_evaluated_as_they_are_lowered():
    """onnxruntime has them only on GPUs."""
    d = grouped([5, 4], [3, 3], 8, k_norm_epsilon=0.5)
    d.inputs[14:16] = d.array([16]), d.array([16])
    lowered = onnx.load(shell(d.model(), "lower com.microsoft.GroupQueryAttention; save out.onnx")[1])
    for got, want in zip(evaluated(d.model(), d.feeds()), oracle.run(lowered, d.feeds()), strict=True):
        batch.require_close(got, want, 1e-4, 1e-4)


@tap.test
def every_gguf_format_without_a_codebook_is_exact():
    draws = [Draw("DequantizePacked", seed) for seed in range(len(recent.GGUF))]
    for d, name in zip(draws, recent.GGUF):
        recent.gguf(d, name)
    for d, result in zip(draws, batch.evaluate([batch.job_of(d.model(), d.feeds()) for d in draws])):
        batch.require_close(batch.read(result.folder, 0), oracle.run(d.model(), d.feeds())[0], 0, 0)


tap.done()
