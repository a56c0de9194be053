"""Seeded random graphs that compute with their own sizes, in the ways that exporters do.

A size is a list of factors, each a number or the name of a scalar that the graph can compute.
"""

import math
import random
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper, numpy_helper

NAMES = ("a", "b", "c")
END = 2**63 - 1


@dataclass
class Tensor:
    name: str
    dims: list


def is_fixed(dim):
    return all(isinstance(factor, int) for factor in dim)


class Graph:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.opset = self.rng.choice([11, 13, 14, 18, 21])
        self.nodes, self.constants = [], []
        self.inputs = [Tensor("x", [["a"], ["b"], [2, 3]]), Tensor("y", [["a"], [2], ["c"], [2]])]
        self.tensors = list(self.inputs)

    def node(self, op, *inputs, **attributes):
        inputs = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def constant(self, elements):
        array = elements if isinstance(elements, np.ndarray) else np.array(elements, np.int64)
        self.constants.append(numpy_helper.from_array(array, f"k{len(self.constants)}"))
        return self.constants[-1].name

    def with_axes(self, op, x, axes):
        return self.node(op, x, axes) if self.opset >= 13 else self.node(op, x, axes=axes)

    def scalar(self, dim):
        """A size, read from a tensor that has it or multiplied together."""
        places = [(t, axis) for t in self.tensors for axis, own in enumerate(t.dims) if own == dim]
        if places and (len(dim) == 1 or self.rng.random() < 0.5):
            tensor, axis = self.rng.choice(places)
            return self.node(
                "Gather", self.node("Shape", tensor.name), self.rng.choice([axis, axis - len(tensor.dims)])
            )
        if is_fixed(dim):
            return self.constant(math.prod(dim))
        return self.node("Mul", self.scalar(dim[:1]), self.scalar(dim[1:]))

    def vector(self, items):
        parts = [[item] if isinstance(item, int) else self.with_axes("Unsqueeze", item, [0]) for item in items]
        return self.node("Concat", *parts, axis=0)

    def sizes(self, dims):
        return self.vector([self.scalar(dim) for dim in dims])

    def formula(self, depth):
        if depth == 0:
            return self.scalar(self.rng.choice([["a"], ["b"], ["c"], [2], self.rng.choice(self.tensors[-1].dims)]))
        op = self.rng.choice(["Add", "Sub", "Mul", "Div", "Mod", *(["Min", "Max"] if self.opset >= 12 else [])])
        by_number = op in ("Div", "Mod") or self.rng.random() < 0.3
        return self.node(op, self.formula(depth - 1), self.rng.choice([2, 3]) if by_number else self.formula(0))

    def amount(self):
        """A small number that follows from the sizes, and is not negative."""
        formula = self.formula(self.rng.randint(1, 3))
        return (
            self.node("Mod", formula, 5) if self.rng.random() < 0.5 else self.node("Abs", self.node("Div", formula, 4))
        )

    def resized(self, name, x, axis):
        return Tensor(name, [[name] if index == axis else dim for index, dim in enumerate(x.dims)])

    def reshape(self, x):
        dims = [[]]
        for factor in (factor for dim in x.dims for factor in dim):
            while len(dims) < 5 and self.rng.random() < (0.6 if dims[-1] else 0.1):
                dims.append([])
            dims[-1].append(factor)
        allowzero = self.opset >= 14 and self.rng.random() < 0.5
        items = [self.scalar(dim) for dim in dims]
        for axis, dim in enumerate(dims):
            if not allowzero and x.dims[axis : axis + 1] == [dim] and self.rng.random() < 0.3:
                items[axis] = 0
        if self.rng.random() < 0.4:
            items[self.rng.randrange(len(dims))] = -1
        attributes = {"allowzero": 1} if allowzero else {}
        return Tensor(self.node("Reshape", x.name, self.vector(items), **attributes), dims)

    def flatten(self, x):
        axis = self.rng.randint(0, len(x.dims))
        dims = [[factor for dim in part for factor in dim] for part in (x.dims[:axis], x.dims[axis:])]
        return Tensor(self.node("Flatten", x.name, axis=axis), dims)

    def unsqueeze(self, x):
        axis = self.rng.randint(0, len(x.dims))
        written = self.rng.choice([axis, axis - len(x.dims) - 1])
        return Tensor(self.with_axes("Unsqueeze", x.name, [written]), [*x.dims[:axis], [], *x.dims[axis:]])

    def squeeze(self, x):
        if [] not in x.dims or len(x.dims) == 1:
            return self.unsqueeze(x)
        axis = x.dims.index([])
        return Tensor(self.with_axes("Squeeze", x.name, [axis]), x.dims[:axis] + x.dims[axis + 1 :])

    def transpose(self, x):
        perm = list(range(len(x.dims)))
        first = self.rng.randrange(len(perm))
        perm[first:] = self.rng.sample(perm[first:], len(perm) - first)
        return Tensor(self.node("Transpose", x.name, perm=perm), [x.dims[axis] for axis in perm])

    def negate(self, x):
        return Tensor(self.node("Neg", x.name), x.dims)

    def expand(self, x):
        dims = [dim or self.rng.choice([[], [2], ["a"], ["b"]]) for dim in x.dims]
        kept = [self.rng.choice([dim, []]) if own else dim for own, dim in zip(x.dims, dims)]
        return Tensor(self.node("Expand", x.name, self.sizes(kept)), dims)

    def add_filled(self, x):
        dims = [self.rng.choice([dim or ["c"], []]) for dim in x.dims]
        value = numpy_helper.from_array(np.array([self.rng.choice([0, 2])], np.float32))
        total = self.node("Add", x.name, self.node("ConstantOfShape", self.sizes(dims), value=value))
        return Tensor(total, [own or dim for own, dim in zip(x.dims, dims)])

    def counter(self, dim, ones_after):
        counter = self.node("Range", 0, self.scalar(dim), 1)
        return self.with_axes("Unsqueeze", counter, list(range(1, ones_after + 1))) if ones_after else counter

    def mask(self, x):
        axis = self.rng.randrange(len(x.dims))
        counter = self.counter(x.dims[axis], len(x.dims) - axis - 1)
        limit = self.rng.choice([-1, 0, 1, self.scalar(x.dims[axis]), self.node("Sub", self.scalar(x.dims[axis]), 1)])
        condition = self.node(self.rng.choice(["Less", "Greater", "Equal"]), counter, limit)
        if self.rng.random() < 0.5:
            condition = self.node("Expand", condition, self.node("Shape", x.name))
        return Tensor(self.node("Where", condition, x.name, np.array(7, np.float32)), x.dims)

    def gather_all(self, x):
        """x[i, j] for all i and j, or with the two swapped."""
        x = self.flatten(x)
        swapped = self.rng.random() < 0.3
        rows, columns = self.counter(x.dims[0], 0 if swapped else 1), self.counter(x.dims[1], 1 if swapped else 0)
        dims = x.dims[::-1] if swapped else x.dims
        flat = self.node("Add", self.node("Mul", rows, self.scalar(x.dims[1])), columns)
        if self.rng.random() < 0.5:
            return Tensor(self.node("Gather", self.node("Reshape", x.name, [-1]), flat), dims)
        return Tensor(self.node("GatherND", x.name, self.coordinates([rows, columns], flat)), dims)

    def coordinates(self, parts, like):
        whole = [self.node("Expand", part, self.node("Shape", like)) for part in parts]
        return self.node("Concat", *(self.with_axes("Unsqueeze", part, [-1]) for part in whole), axis=-1)

    def overwrite_column(self, x):
        x = self.flatten(x)
        column = self.node("Neg", self.node("Slice", x.name, [0], [1], [1]))
        indices = self.coordinates([self.counter(x.dims[0], 1), self.constant([self.rng.choice([0, 1, -1])])], column)
        return Tensor(self.node("ScatterND", x.name, indices, column), x.dims)

    def slice(self, x):
        axis = self.rng.randrange(len(x.dims))
        length = self.scalar(x.dims[axis])
        bounds = [0, 1, -1, END, length, self.node("Sub", length, self.rng.choice([1, 2])), self.amount()]
        start, end = self.rng.choice([0, self.rng.choice(bounds)]), self.rng.choice(bounds[1:])
        step = 1 if end == END else self.rng.choice([1, 1, 1, 2, -1])
        return self.resized(
            self.node("Slice", x.name, self.vector([start]), self.vector([end]), [axis], [step]), x, axis
        )

    def pad(self, x):
        axis, pads = self.rng.randrange(len(x.dims)), [0] * (2 * len(x.dims))
        pads[axis], pads[axis + len(x.dims)] = self.rng.choice([0, self.amount()]), self.amount()
        return self.resized(self.node("Pad", x.name, self.vector(pads)), x, axis)

    def scale(self, x):
        return Tensor(self.node("Mul", x.name, self.node("Cast", self.formula(3), to=TensorProto.FLOAT)), x.dims)

    def model(self):
        views = [self.reshape, self.reshape, self.reshape, self.flatten, self.unsqueeze, self.squeeze, self.transpose]
        others = [self.negate, self.expand, self.add_filled, self.mask, self.gather_all, self.overwrite_column]
        steps = [*views, *views, *others, self.slice, self.slice, self.pad, self.scale]
        for _ in range(self.rng.randint(2, 9)):
            x = self.tensors[-1] if self.rng.random() < 0.8 else self.rng.choice(self.tensors)
            self.tensors.append(self.rng.choice(steps if len(x.dims) < 6 else [self.flatten])(x))
        outputs = {t.name: t for t in (self.tensors[-1], self.rng.choice([self.tensors[-1], *self.tensors[2:]]))}
        graph = helper.make_graph(
            self.nodes,
            "sizes",
            [declare(t, [math.prod(dim) if is_fixed(dim) else dim[0] for dim in t.dims]) for t in self.inputs],
            [declare(t, [None] * len(t.dims)) for t in outputs.values()],
            self.constants,
        )
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", self.opset)])


def declare(tensor, shape):
    return helper.make_tensor_value_info(tensor.name, TensorProto.FLOAT, shape)


def feeds(a, b, c):
    shapes = {"x": (a, b, 6), "y": (a, 2, c, 2)}
    return {name: np.arange(1, math.prod(shape) + 1, dtype=np.float32).reshape(shape) for name, shape in shapes.items()}
