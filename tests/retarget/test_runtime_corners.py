"""At the edges of classic models, attention and quantized operators, the kernel and each respelling give what
onnxruntime gives. Where onnxruntime departs from ONNX, the node stays."""

import itertools

import numpy as np
import onnx
import tap
from onnx import helper
from respelling import changed, normal, require_close, rng, run

ML, MS = "ai.onnx.ml", "com.microsoft"


def one_node(op, inputs, results, opsets, constants=(), shapes=None, **attributes):
    """The path of a model, and its feeds. `results` has the type and rank of each output."""
    named = {f"x{port}": x for port, x in enumerate(inputs) if x is not None}
    feeds = {name: x for name, x in named.items() if int(name[1:]) not in constants}
    domain, _, op = op.rpartition(".")

    def declared(name, dtype, shape):
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)

    outputs = [declared(f"y{port}", dtype, [None] * rank) for port, (dtype, rank) in enumerate(results)]
    ports = ["" if x is None else f"x{port}" for port, x in enumerate(inputs)]
    graph = helper.make_graph(
        [helper.make_node(op, ports, [y.name for y in outputs], domain=domain, **attributes)],
        "g",
        [declared(name, x.dtype, (shapes or {}).get(name, x.shape)) for name, x in feeds.items()],
        outputs,
        [onnx.numpy_helper.from_array(x, name) for name, x in named.items() if name not in feeds],
    )
    imports = [helper.make_opsetid(*item) for item in opsets.items()]
    path = tap.folder() / "model.onnx"
    onnx.save(helper.make_model(graph, opset_imports=imports, ir_version=10), path)
    return path, feeds


def evaluates_alike(path, feeds):
    given, found = path.with_name("x.npz"), path.with_name("y.npz")
    np.savez(given, **{name: x.astype(str) if x.dtype == object else x for name, x in feeds.items()})
    tap.govsh(path, "-c", f"eval inputs='{given}' save='{found}'")
    wanted = run(path, **feeds)
    require_close([np.load(found)[f"y{port}"] for port in range(len(wanted))], wanted)


def keeps(model, *lines):
    path, feeds = model
    evaluates_alike(path, feeds)
    for line in lines:
        report, result = changed(path, line)
        assert report["changed"], line
        require_close(run(result, **feeds), run(path, **feeds))


def declines(model, reason, *lines):
    for line in lines:
        ran = tap.govsh(model[0], "-c", line, status=None)
        assert reason in " ".join((ran.stdout + ran.stderr).split()), ran
        assert "@1" not in ran.stdout


def two_classes(side, weights, base, transform="NONE"):
    """One tree with three leaves, of which the last is silent if there are only two weights."""
    return one_node(
        f"{ML}.TreeEnsembleClassifier",
        [np.float32([[-1], [1], [5]])],
        [(np.int64, 1), (np.float32, 2)],
        {"": 21, ML: 3},
        nodes_treeids=[0] * 5,
        nodes_nodeids=range(5),
        nodes_featureids=[0] * 5,
        nodes_values=[0.0, 0.0, 2.0, 0.0, 0.0],
        nodes_modes=["BRANCH_LEQ", "LEAF", "BRANCH_LEQ", "LEAF", "LEAF"],
        nodes_truenodeids=[1, 0, 3, 0, 0],
        nodes_falsenodeids=[2, 0, 4, 0, 0],
        class_treeids=[0] * len(weights),
        class_nodeids=[1, 3, 4][: len(weights)],
        class_ids=[side] * len(weights),
        class_weights=weights,
        classlabels_int64s=[5, 7],
        base_values=base,
        post_transform=transform,
    )


@tap.test
def a_base_value_of_two_classes_counts_only_with_a_vote():
    for weights, base in itertools.product(([0.25, 0.75], [-0.5, 0.75, 0.1]), ([0.6], [0.6, -2.0])):
        keeps(two_classes(0, weights, base), f"lower {ML}")
    keeps(two_classes(1, [-0.5, 0.75, 0.1], [0.6], "LOGISTIC"), f"opset 5 domain={ML}")


@tap.test
def votes_that_onnxruntime_drops_are_not_lowered():
    model = two_classes(1, [-0.5, 0.75, 0.1], [0.125, -0.5])
    assert len(np.unique(run(model[0], **model[1])[1], axis=0)) == 1, "onnxruntime no longer departs"
    declines(model, "drops the votes", f"lower {ML}", f"opset 5 domain={ML}")


def encoder(opset, keys, values):
    x, opsets = np.float32([np.nan, 0, 1, 7]), {"": 21, ML: opset}
    return one_node(f"{ML}.LabelEncoder", [x], [(np.int64, 1)], opsets, keys_floats=keys, values_int64s=values)


@tap.test
def a_nan_key_matches_only_from_opset_4():
    keeps(encoder(4, [np.nan, 1.0], [5, 6]), f"lower {ML}", f"opset 2 domain={ML}")
    declines(encoder(2, [np.nan, 1.0], [5, 6]), "a key is NaN", f"lower {ML}", f"opset 4 domain={ML}")


@tap.test
def a_repeated_key_keeps_its_value():
    x, classes = np.array(["a", "b", "z"], object), ["a", "b", "a"]
    first = one_node(f"{ML}.LabelEncoder", [x], [(np.int64, 1)], {"": 21, ML: 1}, classes_strings=classes)
    for line in f"lower {ML}", f"opset 2 domain={ML}", f"opset 5 domain={ML}":
        require_close(run(changed(first[0], line)[1], **first[1]), run(first[0], **first[1]))
    keeps(encoder(2, [1.0, 0.0, 1.0], [5, 6, 7]), f"lower {ML}", f"opset 4 domain={ML}")
    keeps(encoder(4, [1.0, 0.0, 1.0], [5, 6, 5]), f"lower {ML}", f"opset 2 domain={ML}")
    declines(encoder(4, [1.0, 0.0, 1.0], [5, 6, 7]), "two values", f"lower {ML}", f"opset 2 domain={ML}")


@tap.test
def an_infinity_stays_within_its_contests():
    for kernel in "LINEAR", "POLY":
        model = one_node(
            f"{ML}.SVMClassifier",
            [np.float32([[np.inf, 1], [1, -np.inf], [0.5, 2]])],
            [(np.int64, 1), (np.float32, 2)],
            {"": 21, ML: 1},
            classlabels_ints=[5, 2, 9],
            vectors_per_class=[1, 2, 1],
            support_vectors=[1.0, 2.0, 0.5, 1.0, 3.0, 0.25, 0.0, -1.0],
            coefficients=rng.uniform(0.5, 1, 8).tolist(),
            rho=[0.5, -1.0, 0.25],
            kernel_type=kernel,
            kernel_params=[0.5, 1.0, 3.0],
        )
        keeps(model, f"lower {ML}")


def attention(opset, queries, keys, past=None, **more):
    old = [None, normal(1, 1, past, 2), normal(1, 1, past, 2)] if past else []
    inputs = [normal(1, 1, queries, 2), normal(1, 1, keys, 2), normal(1, 1, keys, 2), *old]
    return one_node("Attention", inputs, [(np.float32, 4)] * (3 if past else 1), {"": opset}, **more)


@tap.test
def a_lone_causal_query_with_several_new_keys():
    declines(attention(23, 1, 2, past=1, is_causal=1), "lone query", "lower Attention", "opset 18", "opset 25")
    keeps(attention(25, 1, 2, past=1, is_causal=1), "opset 23")
    keeps(attention(23, 2, 3, past=1, is_causal=1), "opset 25")
    keeps(attention(23, 1, 2, is_causal=1), "opset 25")


@tap.test
def a_causal_query_that_may_be_alone_is_warned_of():
    for keys, warns in ("m", True), ("n", False):
        shapes = {"x0": [1, 1, "n", 2], "x1": [1, 1, keys, 2], "x2": [1, 1, keys, 2]}
        path, _ = attention(24, 1, 1, past=1, is_causal=1, shapes=shapes)
        assert ("lone query" in tap.govsh(path, "-c", "opset 25").stderr) == warns


@tap.test
def a_negative_softcap_counts_only_from_opset_25():
    keeps(attention(25, 2, 3, softcap=-1.0), "lower Attention", "opset 23")
    declines(attention(23, 2, 3, softcap=-1.0), "softcap is negative", "lower Attention", "opset 18", "opset 25")


def padded_prompt(**attributes):
    tokens = [normal(2, 5, 16) for _ in "qkv"] + [normal(2, 1, 8, 16) for _ in "kv"]
    inputs, results = [*tokens, np.int32([4, 1]), np.array(5, np.int32)], [(np.float32, rank) for rank in (3, 4, 4)]
    opsets = {"": 21, MS: 1}
    return one_node(
        f"{MS}.GroupQueryAttention", inputs, results, opsets, [6], num_heads=1, kv_num_heads=1, **attributes
    )


@tap.test
def a_group_query_ignores_a_negative_softcap():
    keeps(padded_prompt(softcap=-1.0), f"lower {MS}")


@tap.test
def the_window_of_a_query_in_the_padding():
    for window, more in itertools.product((0, 2), ({}, {"softcap": 2.0}, {"smooth_softmax": 1})):
        keeps(padded_prompt(local_window_size=window, **more), f"lower {MS}")


@tap.test
def a_mask_of_ends_and_starts():
    for mask in [4, 3, 1, 0], [4, 2, 0, 0, 0, 0, 0, 0]:
        inputs = [normal(2, 4, 4), normal(4, 12), normal(12), np.int32(mask)]
        keeps(
            one_node(f"{MS}.Attention", inputs, [(np.float32, 3)], {"": 21, MS: 1}, [1, 2], num_heads=2), f"lower {MS}"
        )


@tap.test
def a_quantized_softmax_counts_whole_steps():
    for dtype, scale in itertools.product((np.uint8, np.int8), (1 / 256, 1 / 255, 0.3)):
        low = np.iinfo(dtype).min
        x = (low + np.array([[100, 0, 0, 0], [3, 3, 3, 3], [4, 1, 0, 2]])).astype(dtype)
        inputs = [x, np.array(0.5, np.float32), np.array(0, dtype), np.array(scale, np.float32), np.array(low, dtype)]
        model = one_node(f"{MS}.QLinearSoftmax", inputs, [(dtype, 2)], {"": 21, MS: 1}, [1, 2, 3, 4], opset=13)
        keeps(model, f"lower {MS}", "qdq")


@tap.test
def a_quantized_gemm_wraps_its_bias():
    code, one, zero = np.uint8([[5]]), np.array(1, np.float32), np.array(0, np.uint8)
    inputs = [code, one, zero, code, one, zero, np.int32([2**31 - 1])]
    keeps(one_node(f"{MS}.QGemm", inputs, [(np.float32, 2)], {"": 21, MS: 1}, [1, 2, 4, 5]), f"lower {MS}")


tap.done()
