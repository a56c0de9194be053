"""The experiments in share/examples, judged by onnx's checker and by onnxruntime."""

from collections import Counter

import numpy as np
import onnx
import onnxruntime
import tap

BERT = tap.EXAMPLES / "bert.onnx"
IDS = np.random.default_rng(0).integers(0, 50, (2, 7))
FEEDS = {"input_ids": IDS, "attention_mask": (IDS % 4 > 0).astype(np.int64), "token_type_ids": IDS % 2}


def results(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, FEEDS)


ORIGINAL = onnx.load(BERT)
EXPECTED = results(ORIGINAL)


def operators(model):
    return Counter(node.op_type for node in model.graph.node)


def experiment(name):
    """Runs the command line that the file's own comment gives, and checks the result from outside."""
    script, saved = tap.EXAMPLES / f"{name}.lua", tap.folder() / "result.onnx"
    lines = script.read_text().split('-c "')[1].split('"')[0]
    ran = tap.govsh(BERT, "-l", script, "-c", f"{lines}; save '{saved}'", cwd=saved.parent)
    assert "unchecked" not in ran.stdout, ran.stdout
    model = onnx.load(saved)
    onnx.checker.check_model(model, full_check=True)
    for got, expected in zip(results(model), EXPECTED, strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-5)
    return model


@tap.test
def gelu_is_fused_and_its_domain_imported():
    model = experiment("fuse_gelu")
    assert [node.domain for node in model.graph.node if node.op_type in ("Gelu", "Erf")] == ["com.microsoft"] * 4
    assert ("com.microsoft", 1) in [(opset.domain, opset.version) for opset in model.opset_import]


@tap.test
def three_projections_become_one():
    counts = operators(experiment("merge_projections"))
    assert (counts["MatMul"], counts["Split"]) == (operators(ORIGINAL)["MatMul"] - 8, 4), counts


@tap.test
def elementwise_regions_become_functions():
    model = experiment("outline_regions")
    assert "Erf" not in operators(model)
    assert sum(any(node.op_type == "Erf" for node in function.node) for function in model.functions) == 4
    assert all(len(function.node) > 1 for function in model.functions)


@tap.test
def placement_passes_to_the_new_nodes():
    model = experiment("keep_placement")
    assert "Softmax" not in operators(model)
    placed = [node for node in model.graph.node if node.op_type in ("Exp", "ReduceMax", "ReduceSum")]
    devices = [onnx.helper.get_node_attr_value(node, "__device") for node in placed]
    assert devices == [0, 0, 0, 1, 1, 1] * 2, devices


@tap.test
def two_pipelines_agree_and_the_fused_one_is_smaller():
    tidy, fused, verdict = tap.govsh(BERT, tap.EXAMPLES / "two_pipelines.lua").stdout.splitlines()
    assert int(fused.split()[2]) < int(tidy.split()[2]) < len(ORIGINAL.graph.node)
    assert "same results" in verdict or "identical" in verdict, verdict


tap.done()
