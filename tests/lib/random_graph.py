"""Builds a model node by node, and runs it as it grows so that every shape is known at each set of sizes."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

SIZES = [{"n": 2, "m": 5}, {"n": 3, "m": 4}, {"n": 1, "m": 1}]
MOST_ELEMENTS = 20000
# The opset from which each of these is an input, and at which port.
MOVED = {
    ("Squeeze", "axes"): (13, 1),
    ("Unsqueeze", "axes"): (13, 1),
    ("Split", "split"): (13, 1),
    ("ReduceSum", "axes"): (13, 1),
    ("ReduceMean", "axes"): (18, 1),
    ("ReduceMax", "axes"): (18, 1),
}


class Misfit(Exception):
    """What was being built does not suit its input."""


def require(condition):
    if not condition:
        raise Misfit


@dataclass(eq=False)
class Value:
    graph: "Graph"
    name: str
    arrays: list

    @property
    def rank(self):
        return self.arrays[0].ndim

    @property
    def dtype(self):
        return self.arrays[0].dtype

    @property
    def shape(self):
        """None where the size varies."""
        return [a if a == b == c else None for a, b, c in zip(*(array.shape for array in self.arrays), strict=True)]

    def length(self, axis):
        require(-self.rank <= axis < self.rank and self.shape[axis])
        return self.shape[axis]

    def __getattr__(self, op):
        """x.Relu(), x.Add(1.0), x.Transpose(perm=[1, 0])"""
        return lambda *others, **attrs: self.graph.node(op, self, *others, **attrs)


def declare(value, dims):
    return helper.make_tensor_value_info(value.name, helper.np_dtype_to_tensor_dtype(value.dtype), dims)


class Graph:
    def __init__(self, seed, opset):
        self.rng, self.opset = np.random.default_rng(seed), opset
        self.nodes, self.initializers, self.inputs, self.count = [], [], [], 0

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def chance(self, probability):
        return self.rng.random() < probability

    def value(self, arrays):
        self.count += 1
        return Value(self, f"v{self.count}", [np.asarray(array) for array in arrays])

    def input(self, dims, dtype=np.float32):
        shapes = [[sizes.get(dim, dim) for dim in dims] for sizes in SIZES]
        value = self.value([(self.rng.normal(size=shape) * 2).astype(dtype) for shape in shapes])
        self.inputs.append((value, dims))
        return value

    def const(self, elements, dtype=None):
        array = np.asarray(elements, dtype)
        value = self.value([array] * len(SIZES))
        tensor = numpy_helper.from_array(array, value.name)
        if self.chance(0.2):
            self.nodes.append(helper.make_node("Constant", [], [value.name], value=tensor))
        else:
            self.initializers.append(tensor)
        return value

    def weight(self, *shape, positive=False):
        elements = self.rng.uniform(0.5, 2, shape) if positive else self.rng.normal(size=shape) * 0.5
        return self.const(elements, np.float32)

    def operand(self, given, first):
        """A list is int64, and a number has the type of the first input."""
        if given is None or isinstance(given, Value):
            return given
        return self.const(given, np.int64 if isinstance(given, list) else first.dtype)

    def node(self, op, *inputs, outputs=1, **attrs):
        inputs, attrs = list(inputs), {name: value for name, value in attrs.items() if value is not None}
        for name in list(attrs):
            since, port = MOVED.get((op, name), (99, 0))
            if self.opset >= since:
                inputs[port:] = [list(attrs.pop(name))]
        like = next(given for given in reversed(inputs) if isinstance(given, Value)) if op == "Where" else None
        like = like or next((given for given in inputs if isinstance(given, Value)), None)
        inputs = [self.operand(given, like) for given in inputs]
        names = [f"v{self.count + 1 + i}" for i in range(outputs)]
        node = helper.make_node(op, [given.name if given else "" for given in inputs], names, **attrs)
        results = [self.value(arrays) for arrays in zip(*self.run(node, inputs), strict=True)]
        for result in results:
            require(all(a.ndim == result.rank <= 6 and a.size <= MOST_ELEMENTS for a in result.arrays))
        self.nodes.append(node)
        return results[0] if outputs == 1 else results

    def run(self, node, inputs):
        present = {given.name: given for given in inputs if given}
        ports = [[helper.make_empty_tensor_value_info(name) for name in names] for names in (present, node.output)]
        try:
            evaluator = ReferenceEvaluator(helper.make_graph([node], "one", *ports), opsets={"": self.opset})
            with np.errstate(all="ignore"):
                feeds = [{name: given.arrays[i] for name, given in present.items()} for i in range(len(SIZES))]
                return [evaluator.run(None, feed) for feed in feeds]
        except Exception as error:
            raise Misfit from error

    def subgraph(self, inputs, build):
        """The nodes that `build` adds, as a graph of their own; and the values that it returns."""
        first = len(self.nodes)
        outputs = [value.Identity() for value in build()]
        ports = [[declare(value, [None] * value.rank) for value in values] for values in (inputs, outputs)]
        body = helper.make_graph(self.nodes[first:], f"body{self.count}", *ports)
        del self.nodes[first:]
        return body, outputs

    def unevaluated(self, op, inputs, like, **attrs):
        """A node whose result is only known to have the shape of `like`."""
        result = self.value(like.arrays)
        self.nodes.append(helper.make_node(op, [given.name for given in inputs], [result.name], **attrs))
        return result

    def model(self, outputs):
        inputs = [declare(value, dims) for value, dims in self.inputs]
        outputs = [declare(value, [None] * value.rank) for value in outputs]
        graph = helper.make_graph(self.nodes, "random", inputs, outputs, self.initializers)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=11)
        onnx.checker.check_model(model, full_check=True)
        return model

    def feeds(self):
        return [{value.name: value.arrays[i] for value, _ in self.inputs} for i in range(len(SIZES))]
