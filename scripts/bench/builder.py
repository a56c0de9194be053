"""Writes a graph node by node, with seeded weights, in the manner of PyTorch's TorchScript exporter."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Builder:
    def __init__(self, opset):
        self.model = onnx.ModelProto(ir_version=8, opset_import=[helper.make_opsetid("", opset)])
        self.graph = self.model.graph
        self.graph.name = "main"
        self.random = np.random.default_rng(0)

    def __call__(self, op, *inputs, outputs=1, **attributes):
        """Adds a node. An input is a value's name, or else numbers, which become a Constant node."""
        inputs = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        name = f"/{op}_{len(self.graph.node)}"
        names = [f"{name}_output_{port}" for port in range(outputs)]
        node = self.graph.node.add(op_type=op, name=name, input=inputs, output=names)
        node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        return names if outputs > 1 else names[0]

    def constant(self, numbers):
        array = np.asarray(numbers)
        return self("Constant", value=numpy_helper.from_array(array.astype("f") if array.dtype.kind == "f" else array))

    def initializer(self, array):
        self.graph.initializer.append(numpy_helper.from_array(array, f"weight_{len(self.graph.initializer)}"))
        return self.graph.initializer[-1].name

    def weight(self, *shape, spread=0.02, mean=0.0):
        return self.initializer(self.random.standard_normal(shape, "f") * np.float32(spread) + np.float32(mean))

    def input(self, name, shape, dtype=onnx.TensorProto.FLOAT):
        self.graph.input.append(helper.make_tensor_value_info(name, dtype, shape))
        return name

    def output(self, value, shape, dtype=onnx.TensorProto.FLOAT):
        self.graph.output.append(helper.make_tensor_value_info(value, dtype, shape))
        return self.model
