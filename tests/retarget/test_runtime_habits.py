"""Where onnxruntime's kernels have habits of their own, `lower` and `opset` keep its results, refuse, or warn."""

import numpy as np
import tap
from respelling import changed, normal, run, saved, stays_the_same

ML = '"" : 21, "ai.onnx.ml" : 3'
LOWEST = np.finfo(np.float32).min
HEADS = {name: normal(1, 1, 2, 2) for name in "qkv"}


def attention(mask):
    heads = ", ".join(f"float[1,1,2,2] {name}" for name in HEADS)
    return f"g ({heads}, {mask} m) => (float[1,1,2,2] y) {{ y = Attention(q, k, v, m) }}"


def stays_exactly(text, imports, line, **feeds):
    path = saved(text, imports)
    report, result = changed(path, line)
    assert report["changed"]
    np.testing.assert_array_equal(run(result, **feeds)[0], run(path, **feeds)[0], strict=True)


def stumps(labels, votes, threshold=0.0, dtype="float"):
    """A tree for each pair of classes: the one it votes for below the threshold, and the one above."""
    trees = range(len(votes))
    lists = {
        "nodes_treeids": np.repeat(trees, 3),
        "nodes_nodeids": np.tile([0, 1, 2], len(votes)),
        "nodes_featureids": np.repeat(trees, 3),
        "nodes_values": np.tile([threshold, 0.0, 0.0], len(votes)),
        "nodes_truenodeids": np.tile([1, 0, 0], len(votes)),
        "nodes_falsenodeids": np.tile([2, 0, 0], len(votes)),
        "class_treeids": np.repeat(trees, 2),
        "class_nodeids": np.tile([1, 2], len(votes)),
        "class_ids": np.ravel(votes),
        "class_weights": np.full(2 * len(votes), 1 / len(votes)),
        "classlabels_int64s": np.arange(labels),
    }
    modes = ", ".join(['"BRANCH_LEQ", "LEAF", "LEAF"'] * len(votes))
    attributes = ", ".join(f"{name} = {items.tolist()}" for name, items in lists.items())
    return f"""g ({dtype}[n,{len(votes)}] x) => (int64[n] label, float[n,{labels}] y) {{
        label, y = ai.onnx.ml.TreeEnsembleClassifier <{attributes}, nodes_modes = [{modes}]> (x) }}"""


@tap.test
def a_lowered_running_sum_of_integers_is_exact():
    for dtype, large in ("int64", 2**53), ("int32", 2**31 - 2):
        for attributes in "", "<exclusive = 1, reverse = 1>":
            text = f"g ({dtype}[n,2] x) => ({dtype}[n,2] y) <int64 a = {{0}}> {{ y = CumSum {attributes} (x, a) }}"
            stays_exactly(text, 17, "lower CumSum", x=np.array([[1, 2], [large, 5], [1, -3], [1, 0]], dtype))


@tap.test
def a_lowered_mean_takes_an_empty_batch_and_an_empty_axis():
    for dtype, axis in ("int32", 1), ("float", 0):
        text = f"g ({dtype}[n,3] x) => ({dtype}[?,?] y) {{ y = ReduceMean <axes = [{axis}]> (x) }}"
        stays_exactly(text, 13, "lower ReduceMean", x=np.zeros((0, 3), dtype.replace("float", "float32")))


@tap.test
def a_mean_of_timestamps_does_not_overflow():
    path = saved("g (int64[8] x) => (int64[1] y) { y = ReduceMean(x) }", 18)
    times, result = np.full(8, 1_700_000_000 * 10**9), path.with_name("y.npy")
    np.savez(path.with_name("x.npz"), x=times)
    printed = tap.govsh(path, "-c", f"lower ReduceMean; eval inputs='{path.with_name('x.npz')}' save='{result}'").stdout
    assert "may overflow" in printed
    np.testing.assert_array_equal(np.load(result), run(path, x=times)[0])


@tap.test
def classes_with_equal_votes_still_tie():
    votes = np.random.default_rng(1).permuted(np.tile([0, 1, 2], (100, 1)), axis=1)[:, :2]
    stays_exactly(stumps(3, votes), ML, "lower ai.onnx.ml", x=normal(2000, 100))


@tap.test
def a_tree_reads_an_integer_as_a_float():
    text = stumps(3, [(0, 2)], threshold=2.0**24, dtype="int64")
    stays_exactly(text, ML, "lower ai.onnx.ml", x=2**24 + np.arange(4)[:, None])


@tap.test
def two_classes_that_both_get_votes_are_not_lowered():
    assert "left: 1" in tap.govsh(saved(stumps(2, [(0, 1)]), ML), "-c", "lower ai.onnx.ml").stdout


@tap.test
def an_attention_at_an_older_opset_takes_the_same_masks():
    stays_the_same(attention("bool[1,1,1,2]"), 25, "opset 23", {**HEADS, "m": np.array([[[[True, False]]]])})
    stays_the_same(attention("float[2,2]"), 25, "opset 24", {**HEADS, "m": np.float32([[LOWEST] * 2, [0, LOWEST]])})


@tap.test
def an_attention_at_an_older_opset_takes_a_short_mask_and_any_scale():
    stays_the_same(attention("float[2,1]"), 25, "opset 24", {**HEADS, "m": normal(2, 1)})
    stays_the_same(attention("bool[2,1]"), 25, "opset 23", {**HEADS, "m": np.ones((2, 1), bool)})
    unscaled = attention("float[2,2]").replace("Attention", "Attention <scale = 0.0>")
    stays_the_same(unscaled, 25, "opset 24", {**HEADS, "m": normal(2, 2)})


@tap.test
def the_unused_keys_of_a_cache_may_hold_anything():
    text = attention("int64[1]").replace("v, m)", "v, , , , m)")
    keys = np.float32([[[[1, 2], [np.nan, 3e38]]]])
    for line in "opset 25", "opset 23", "lower Attention":
        stays_the_same(text, 24, line, {**HEADS, "k": keys, "m": np.array([1])})


@tap.test
def a_resize_that_keeps_every_length_is_neither_lowered_nor_folded():
    text = """g (float[1] z) => (float[1,4] y) <float[1,4] x = {0, 1, 2, 3}, float[2] s = {1, 1.2}> {
        r = Resize <mode = "linear"> (x, , s)  y = Add(r, z) }"""
    path, z = saved(text, 13), np.zeros(1, np.float32)
    for line in "lower Resize", "optimize":
        np.testing.assert_array_equal(run(changed(path, line)[1], z=z)[0], run(path, z=z)[0])


@tap.test
def valid_padding_keeps_its_last_window():
    text = """g (float[1,1,5] x) => (float[1,1,?] y) {
        y = MaxPool <kernel_shape = [2], strides = [2], auto_pad = "VALID", ceil_mode = 1> (x) }"""
    stays_the_same(text, 19, "lower auto_pad", {"x": normal(1, 1, 5)})


@tap.test
def a_float16_normalization_loads_at_each_opset():
    text = "g (float16[1,2,1,2] x) => (float16[1,2,1,2] y) { y = MeanVarianceNormalization <axes = [1, 3]> (x) }"
    for opset in 13, 18:
        stays_exactly(text, 23, f"opset {opset}", x=np.arange(4, dtype=np.float16).reshape(1, 2, 1, 2))


@tap.test
def float16_scales_for_each_channel_go_down_to_opset_10():
    text = """g (int8[2,2] x, float16[2] s) => (float16[2,2] y) { y = DequantizeLinear(x, s) }"""
    stays_exactly(text, 21, "opset 10", x=np.int8([[1, -7], [90, 3]]), s=np.float16([0.1, 0.03]))


@tap.test
def a_lowered_clip_still_stops_an_infinity():
    text = "g (float[2] x) => (float[2] y) <float low = {0}> { y = Clip(x, low) }"
    stays_exactly(text, 13, "lower Clip", x=np.float32([np.inf, -1]))


@tap.test
def a_clip_of_any_float_still_stops_an_infinity_at_opset_10():
    for dtype in np.float16, np.float64:
        name = {np.float16: "float16", np.float64: "double"}[dtype]
        text = f"g ({name}[2] x) => ({name}[2] y) <{name} low = {{0}}> {{ y = Clip(x, low) }}"
        stays_exactly(text, 13, "opset 10", x=np.array([np.inf, -1], dtype))


def warns_where_the_results_change(text, opset, line, feeds):
    path = saved(text, opset)
    result = path.with_name("changed.onnx")
    assert "departed from ONNX" in tap.govsh(path, "-c", f"{line}; save '{result}'").stderr
    assert not np.array_equal(run(result, **feeds)[-1], run(path, **feeds)[-1]), "onnxruntime no longer departs"


DEPARTURES = {
    "a row of lowest floats": (attention("float[2,2]"), 23, "opset 17", {**HEADS, "m": np.full((2, 2), LOWEST)}),
    "a negative index before opset 11": (
        "g (int64[1] x) => (float[1,3] y) <int64 d = {3}, float[2] v = {0, 1}> { y = OneHot(x, d, v) }",
        9,
        "opset 11",
        {"x": np.array([-1])},
    ),
    "the mask of an old Dropout": (
        "g (float[2] x) => (float[2] y, bool[2] kept) { y, kept = Dropout(x) }",
        10,
        "opset 13",
        {"x": normal(2)},
    ),
    "a dilated pool with SAME": (
        """g (float[1,1,6] x) => (float[1,1,?] y) {
            y = MaxPool <kernel_shape = [2], dilations = [2], auto_pad = "SAME_UPPER"> (x) }""",
        19,
        "lower auto_pad",
        {"x": normal(1, 1, 6)},
    ),
}
for name, case in DEPARTURES.items():
    tap.case(f"warns of {name}", warns_where_the_results_change, *case)


@tap.test
def no_warning_where_onnxruntime_follows_onnx():
    assert not tap.govsh(saved(attention("bool[2,2]"), 23), "-c", "opset 17").stderr
    assert not tap.govsh(saved(attention("float[2,2]"), 23), "-c", "opset 24").stderr


tap.done()
