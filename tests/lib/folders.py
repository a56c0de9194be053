"""Small models on the disk, alone or with external data, and what onnx and onnxruntime make of them."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

SIDE = 20
X = np.linspace(-1, 1, SIDE, dtype="f4")[None]


def weights(seed):
    return np.random.default_rng(seed).standard_normal((2, SIDE, SIDE)).astype("f4")


def expected(seed):
    first, second = weights(seed)
    return X @ first @ second


def write_model(path, seed=0, data=None):
    """x @ w0 @ w1. `data` names the file for the weights."""
    port = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, SIDE]) for name in "xy"]
    nodes = [helper.make_node("MatMul", ["x", "w0"], ["h"]), helper.make_node("MatMul", ["h", "w1"], ["y"])]
    tensors = [numpy_helper.from_array(array, f"w{i}") for i, array in enumerate(weights(seed))]
    graph = helper.make_graph(nodes, "g", port[:1], port[1:], tensors)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, format="protobuf", save_as_external_data=bool(data), location=data)
    for made in [path, path.parent / data] if data else [path]:
        made.chmod(0o644)
    return path


def run(path, feeds=None):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(str(path), options)
    return session.run(None, feeds or {session.get_inputs()[0].name: X})[0]


def seed_of(path, by_onnx=True):
    """Which of the models it is, by its results. onnx refuses data that is a link, as in a cache."""
    if by_onnx:
        onnx.load(path, format="protobuf")
    result = run(path)
    seeds = [seed for seed in range(3) if np.allclose(result, expected(seed), atol=1e-4)]
    assert seeds, f"{path} gives the results of no model"
    return seeds[0]


def hugging_face_cache(folder, data="model.onnx.data"):
    """Two snapshots, `a` and `b`, that link to the same blobs. Without `data` the weights are inside."""
    write_model(folder / "blobs/model.onnx", data=data)
    for name, blob in {"model.onnx": "0a", data: "1b"}.items():
        for snapshot in "ab" if name else "":
            (folder / "snapshots" / snapshot).mkdir(parents=True, exist_ok=True)
            (folder / "snapshots" / snapshot / name).symlink_to(f"../../blobs/{blob}")
        if name:
            (folder / "blobs" / name).rename(folder / "blobs" / blob)


def contents(folder):
    """The bytes of each file below it, and where each link leads."""
    paths = [path for path in folder.rglob("*") if path.is_symlink() or path.is_file()]
    return {str(p.relative_to(folder)): str(p.readlink()) if p.is_symlink() else p.read_bytes() for p in paths}
