"""Real exports, pinned to a batch of 1 and optimized, are made dynamic again and run in onnxruntime at a batch of 3."""

import numpy as np
import onnx
import onnxruntime as ort
import tap


def frees_the_batch(name, others):
    original, path, rng = tap.EXAMPLES / name, tap.folder() / name, np.random.default_rng(0)
    feeds, shapes = {}, []
    for port in onnx.load(original).graph.input:
        dims = [3, *(dim.dim_value or others[dim.dim_param] for dim in port.type.tensor_type.shape.dim[1:])]
        is_image = port.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
        feeds[port.name] = rng.standard_normal(dims, np.float32) if is_image else rng.integers(0, 2, dims)
        shapes.append(f"{port.name}=[batch{',_' * (len(dims) - 1)}]")
    pins = " ".join(f"{dim}={size}" for dim, size in others.items())
    tap.govsh(original, "-c", f"set verify=off; dim batch=1 {pins}; optimize; save '{path}'")
    tap.govsh(path, "-c", f"dim {' '.join(shapes)}; save '{path}'")
    onnx.checker.check_model(path, full_check=True)
    wanted, got = (ort.InferenceSession(model).run(None, feeds) for model in (original, path))
    for result, expected in zip(got, wanted, strict=True):
        np.testing.assert_allclose(result, expected, rtol=1e-3, atol=1e-4, strict=True)


tap.case("ResNet", frees_the_batch, "resnet.onnx", {"height": 32, "width": 32})
tap.case("BERT", frees_the_batch, "bert.onnx", {"sequence": 7})
tap.done()
