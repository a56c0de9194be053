"""`diff` between files, on copies that onnx has renamed, shuffled and edited.

GOVSH_MODELS may name a folder of further models, and GOVSH_ROUNDS the number of shuffles of each.
"""

import json
import os
import random
from pathlib import Path

import numpy as np
import onnx
import tap
from onnx import numpy_helper

ROUNDS = int(os.environ.get("GOVSH_ROUNDS", "2"))
MORE = sorted(Path(os.environ["GOVSH_MODELS"]).rglob("*.onnx")) if "GOVSH_MODELS" in os.environ else []

BRANCHES = """<ir_version: 8, opset_import: ["" : 17]>
g (float[2] x, bool c) => (float[2] y) {
    a = LeakyRelu<alpha = 0.5>(x)
    b = LeakyRelu<alpha = 0.5>(x)
    first = If(c) <then_branch = t () => (float[2] p) { p = Softmax<axis = 0>(a) },
                   else_branch = e () => (float[2] q) { q = Softmax<axis = 0>(b) }>
    second = If(c) <then_branch = t () => (float[2] r) { r = Softmax<axis = 0>(a) },
                    else_branch = e () => (float[2] s) { s = Softmax<axis = 0>(b) }>
    y = Sub(first, second)
}"""


def subgraphs(node):
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def all_nodes(graph):
    for node in graph.node:
        yield node
        for inner in subgraphs(node):
            yield from all_nodes(inner)


def rename(graph, names, rng):
    def fresh(name):
        return name and names.setdefault(name, f"v{rng.getrandbits(60):x}")

    for item in [*graph.input, *graph.output, *graph.initializer, *graph.value_info]:
        item.name = fresh(item.name)
    for node in graph.node:
        node.name = f"n{rng.getrandbits(60):x}"
        node.input[:] = map(fresh, list(node.input))
        node.output[:] = map(fresh, list(node.output))
        for inner in subgraphs(node):
            rename(inner, names, rng)


def reads(node):
    return {*node.input, *(name for graph in subgraphs(node) for inner in all_nodes(graph) for name in inner.input)}


def shuffle(graph, rng):
    """Lists the nodes in a random order in which they can run, and the weights in any."""
    nodes = [onnx.NodeProto.FromString(node.SerializeToString()) for node in graph.node]
    maker = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    depth = []
    for node in nodes:
        depth.append(max((depth[maker[name]] for name in reads(node) if name in maker), default=0) + rng.uniform(1, 9))
    weights = [onnx.TensorProto.FromString(weight.SerializeToString()) for weight in graph.initializer]
    del graph.node[:], graph.initializer[:]
    graph.node.extend(nodes[index] for index in sorted(range(len(nodes)), key=depth.__getitem__))
    graph.initializer.extend(rng.sample(weights, len(weights)))


def disguised(path, seed):
    model, rng = onnx.load(path), random.Random(seed)
    rename(model.graph, {}, rng)
    shuffle(model.graph, rng)
    return model


def diff(path, model):
    other = tap.folder() / "other.onnx"
    onnx.save(model, other)
    return json.loads(tap.govsh("--json", "-c", f"diff '{path}' '{other}'").stdout)


def names_and_order_are_no_change(path):
    for seed in range(ROUNDS):
        found = diff(path, disguised(path, seed))
        assert not found["structural"] and not found["identical"], found["hunks"][:3]
        assert (found["removed"], found["added"], found["changed"], found["hunks"]) == (0, 0, 0, [])
        assert found["renamed_nodes"] == len(list(all_nodes(onnx.load(path).graph)))


def one_attribute_is_found_exactly(path):
    for seed in range(ROUNDS):
        model = disguised(path, seed)
        kinds = (onnx.AttributeProto.INT, onnx.AttributeProto.FLOAT, onnx.AttributeProto.INTS)
        choices = [(node, a) for node in all_nodes(model.graph) for a in node.attribute if a.type in kinds]
        node, attribute = random.Random(seed).choice(choices)
        if attribute.type == onnx.AttributeProto.INTS:
            attribute.ints.append(7)
        elif attribute.type == onnx.AttributeProto.INT:
            attribute.i += 1
        else:
            attribute.f += 1
        found = diff(path, model)
        assert (found["removed"], found["added"], found["changed"], found["weights_changed"]) == (0, 0, 1, 0), found
        (hunk,) = found["hunks"]
        assert [line["node"] for line in hunk["lines"] if line["mark"] == "changed"] == [node.name]
        assert [line["text"].split(":")[0] for line in hunk["lines"] if line["mark"] == "detail"] == [attribute.name]


branches = tap.folder() / "branches.onnx"
onnx.save(onnx.parser.parse_model(BRANCHES), branches)
for path in [tap.EXAMPLES / "bert.onnx", tap.EXAMPLES / "resnet.onnx", branches, *MORE]:
    name = "/".join(path.parts[-2:]) if path in MORE else path.name
    tap.case(f"{name}: other names and order are no structural change", names_and_order_are_no_change, path)
    tap.case(f"{name}: one attribute changed as well is found exactly", one_attribute_is_found_exactly, path)


@tap.test
def a_changed_weight_is_measured_as_numpy_does():
    path = tap.EXAMPLES / "resnet.onnx"
    model = disguised(path, 0)
    weight = max(model.graph.initializer, key=lambda tensor: np.prod(tensor.dims))
    before = numpy_helper.to_array(weight)
    after = before.copy()
    after.flat[::3] *= 1.25
    weight.CopyFrom(numpy_helper.from_array(after, weight.name))
    found = diff(path, model)
    (entry,) = found["weights"]
    gap = after.astype(np.float64) - before
    assert found["structural"] and not found["hunks"]
    assert (entry["name"], entry["differing"], entry["largest"]) == (weight.name, np.count_nonzero(gap), abs(gap).max())
    assert np.isclose(entry["relative"], np.linalg.norm(gap) / np.linalg.norm(before.astype(np.float64)))


@tap.test
def swapped_operands_are_a_change():
    model = disguised(branches, 0)
    node = model.graph.node[-2]
    inner = subgraphs(node)
    inner[0].node[0].input[0], inner[1].node[0].input[0] = inner[1].node[0].input[0], inner[0].node[0].input[0]
    assert diff(branches, model)["structural"]


tap.done()
