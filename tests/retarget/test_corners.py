"""Commands keep onnxruntime's results at the corners of operators: empty and stretched axes, gaps, early opsets."""

import numpy as np
import onnx
import runtime
import tap

rng = np.random.default_rng(0)


def normal(*shape):
    return rng.normal(size=shape).astype(np.float32)


def model_file(opset, graph):
    imports = f'"" : {opset}, "com.microsoft" : 1, "ai.onnx.ml" : 3'
    path = tap.folder() / "model.onnx"
    onnx.save(onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> g {graph}"), path)
    return path


def changed(path, command):
    tap.govsh(path, "-c", f"{command}; save {path.with_name('out.onnx')}")
    model = onnx.load(path.with_name("out.onnx"))
    onnx.checker.check_model(model, full_check=True)
    return model


def lowers(op, opset, graph, *feeds):
    path = model_file(opset, graph)
    after = changed(path, f"lower {op}")
    assert op.split(".")[-1] not in [node.op_type for node in after.graph.node]
    for feed in feeds:
        wanted = runtime.session(onnx.load(path)).run(None, feed)
        assert runtime.agree(wanted, runtime.session(after).run(None, feed), 1e-5), feed


@tap.test
def einsum_stretches_a_label_that_it_sums_over():
    graph = '(float[2,j] a, float[k,2] b) => (float[2,2] y) { y = Einsum <equation = "ij,jk->ik"> (a, b) }'
    lowers("Einsum", 13, graph, *({"a": normal(2, j), "b": normal(k, 2)} for j, k in [(3, 3), (1, 3), (3, 1), (0, 1)]))


@tap.test
def running_sums_keep_a_nan_to_their_own_side():
    x = normal(2, 5, 3)
    x[0, 2] = np.nan
    for length in 5, "n":
        for flags in "exclusive = 0", "exclusive = 1", "reverse = 1", "exclusive = 1, reverse = 1":
            graph = f"(float[2,{length},3] x) => (float[2,{length},3] y) <int64 a = {{-2}}>"
            lowers("CumSum", 14, f"{graph} {{ y = CumSum <{flags}> (x, a) }}", {"x": x})


@tap.test
def any_constant_power():
    edges = np.array([0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 1.01, -0.99, 0.7, -3.4028235e38], np.float32)
    for exponent in 0, 0.3, -2.2, 10, 11, -11, 9.5, 0.5, -0.5, 1.5, -2.5:
        graph = f"(float[1] x) => (float[1] y) <float e = {{{exponent}}}> {{ y = Pow(x, e) }}"
        lowers("Pow", 15, graph, *({"x": x} for x in edges[:, None]))


@tap.test
def the_root_of_a_positive_number_needs_no_guard():
    graph = """(float[3] x) => (float[3] y) <float e = {-0.5}, float one = {1}> {
        square = Mul(x, x) sum = Add(square, one) y = Pow(sum, e) }"""
    after = changed(model_file(15, graph), "lower Pow")
    assert [node.op_type for node in after.graph.node] == ["Mul", "Add", "Sqrt", "Div"]


@tap.test
def a_target_without_max_gets_a_bare_root_as_an_approximation():
    path = model_file(15, "(float[3] x) => (float[3] y) <float e = {0.5}> { y = Pow(x, e) }")
    assert [node.op_type for node in changed(path, "lower target=Sqrt,Mul rtol=1e-6").graph.node] == ["Sqrt"]
    after = changed(path, "lower target=Sqrt,Mul,Add,Sub,Relu rtol=1e-6")
    np.testing.assert_allclose(runtime.session(after).run(None, {"x": np.float32([0, 1e-8, 4])})[0], [0, 1e-4, 2], 1e-6)


@tap.test
def many_support_vectors_cancel():
    """As after training on classes that overlap: most weights are at their bound, and the kernel is wide."""
    count, vectors = 400, normal(400, 2)
    weights = [50.0] * count + [-50.0] * count
    vectors = np.concatenate([vectors, vectors + normal(count, 2) / 100]).ravel().tolist()
    graph = f"""(float[n,2] x) => (int64[n] label, float[n,2] y) {{ label, y = ai.onnx.ml.SVMClassifier <
        classlabels_ints = [0, 1], coefficients = {weights}, support_vectors = {vectors}, rho = [1.0],
        vectors_per_class = [{count}, {count}], kernel_type = "RBF", kernel_params = [0.001, 0.0, 3.0]> (x) }}"""
    path, feed = model_file(17, graph), {"x": normal(20, 2)}
    after = changed(path, "lower ai.onnx.ml")
    assert not any(node.domain for node in after.graph.node)
    wanted, found = (runtime.session(model).run(None, feed)[1] for model in (onnx.load(path), after))
    np.testing.assert_allclose(found, wanted, rtol=0, atol=3e-4)


@tap.test
def nearest_enlarging_of_any_length():
    for mapping, rounding in ("asymmetric", "floor"), ("half_pixel", "round_prefer_floor"):
        graph = f"""(float[1,1,h,w] x) => (float[1,1,?,?] y) <float[4] s = {{1, 1, 2, 3}}> {{
            y = Resize <coordinate_transformation_mode = "{mapping}", nearest_mode = "{rounding}"> (x, "", s) }}"""
        lowers("Resize", 13, graph, {"x": normal(1, 1, 1, 7)}, {"x": normal(1, 1, 50, 101)})


@tap.test
def strings_are_looked_up():
    graph = """(string[n] x) => (int64[n] y) { y = ai.onnx.ml.LabelEncoder
        <keys_strings = ["a", "b"], values_int64s = [7, 9], default_int64 = 3> (x) }"""
    lowers("ai.onnx.ml.LabelEncoder", 19, graph, {"x": np.array(["b", "", "A", "a"], np.object_)})


@tap.test
def a_diagonal_is_not_stretched():
    graph = '(float[1,3] a) => (float[?] y) { y = Einsum <equation = "ii->i"> (a) }'
    tap.govsh(model_file(13, graph), "-c", "check", status=1)


@tap.test
def blocks_of_an_empty_image():
    graph = "(float[n,8,h,w] x) => (float[n,2,?,?] y) { y = DepthToSpace <blocksize = 2> (x) }"
    for opset in 13, 14:
        lowers("DepthToSpace", opset, graph, {"x": normal(2, 8, 3, 1)}, {"x": normal(2, 8, 0, 3)})


@tap.test
def causal_attention_counts_from_the_past_whatever_the_number_of_queries():
    graph = """(float[1,n,2] q, float[1,2,2] k, float[1,2,2] v, float[1,1,1,2] old) => (float[1,n,2] y) {
        y, keys, values = com.microsoft.MultiHeadAttention <num_heads = 1, unidirectional = 1>
            (q, k, v, "", "", "", old, old) }"""
    others = {"k": normal(1, 2, 2), "v": normal(1, 2, 2), "old": normal(1, 1, 1, 2)}
    lowers("com.microsoft.MultiHeadAttention", 17, graph, *({"q": normal(1, n, 2), **others} for n in (1, 2, 3, 5)))


@tap.test
def attention_with_shared_heads_of_open_number():
    graph = "(float[1,h,2,4] q, float[1,g,3,4] k, float[1,g,3,4] v) => (float[1,h,2,4] y) { y = Attention (q, k, v) }"
    feeds = [{"q": normal(1, 6, 2, 4), "k": normal(1, g, 3, 4), "v": normal(1, g, 3, 4)} for g in (1, 2, 6)]
    lowers("Attention", 23, graph, *feeds)


@tap.test
def the_largest_feature_passes_over_a_missing_one():
    graph = '(float[n,3] x) => (float[n,3] y) { y = ai.onnx.ml.Normalizer <norm = "MAX"> (x) }'
    lowers("ai.onnx.ml.Normalizer", 13, graph, {"x": np.float32([[2, np.nan, 1], [np.nan, -1, -2], [0, 0, 0]])})


@tap.test
def variadic_operators_broadcast_from_opset_8():
    for op in "Max", "Min", "Sum", "Mean":
        graph = f"(float[2,3] x, float[1,3] z) => (float[2,3] y) {{ y = {op} (x, z) }}"
        for opset in 7, 8:
            path = model_file(opset, graph)
            runs = runtime.attempt(onnx.load(path), [{"x": normal(2, 3), "z": normal(1, 3)}])[0] is not None
            tap.govsh(path, "-c", "check", status=0 if runs else 1)
    relu = model_file(7, "(float[3] x) => (float[3] y) { y = Relu (x) }")
    assert "opset 8" in tap.govsh(relu, "-c", "rewrite 'Relu(x) => Max(x, 0)'", status=1).stderr


@tap.test
def a_range_of_halves_goes_down():
    path = model_file(27, "(float16 a, float16 b, float16 c) => (float16[?] y) { y = Range (a, b, c) }")
    feed = {name: np.array(value, np.float16) for name, value in zip("abc", (2040, 2060, 0.5), strict=True)}
    got = runtime.session(changed(path, "opset 21")).run(None, feed)
    assert runtime.agree([np.arange(2040, 2060, 0.5).astype(np.float16)], got, 0)


@tap.test
def what_is_newer_than_govsh_is_left_for_that_reason():
    path = model_file(99, "(float[3] x) => (float[3] y) { y = Softmax (x) }")
    assert "since opset 99 is newer" in tap.govsh(path, "-c", "lower Softmax").stdout


@tap.test
def a_value_of_open_size_leaves_an_early_if():
    graph = """(bool c, float[n,3] x) => (float[n,3] y) { y = If (c) <
        then_branch = t () => (float[n,3] a) { inner = Neg (x)  a = Relu (inner) },
        else_branch = e () => (float[n,3] b) { b = Abs (x) }> }"""
    x = normal(2, 3)
    for opset in 7, 10, 11:
        session = runtime.session(changed(model_file(opset, graph), "outputs add=inner"))
        np.testing.assert_array_equal(session.run(None, {"c": np.array(True), "x": x})[1], -x)
        assert session.run(None, {"c": np.array(False), "x": x})[1].size == 0


tap.done()
