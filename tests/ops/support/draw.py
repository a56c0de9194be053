"""Random models of one node. A recipe says what an operator's attributes and inputs may be."""

import random
from collections import defaultdict

import numpy as np
import onnx
from onnx import helper, numpy_helper

RECIPES = {}
NEWEST = {"": 29, "ai.onnx.ml": 5, "com.microsoft": 1}
TYPES = {"float": np.float32, "double": np.float64, "float16": np.float16, "bool": np.bool_, "string": np.object_}
TYPES |= {f"{sign}int{bits}": np.dtype(f"{sign}int{bits}").type for sign in ("", "u") for bits in (8, 16, 32, 64)}
WORDS = ["", "a", "A", "b", "the", "The", "é", "É", "a b", " a  b ", "a,b,,c", "日本"]

SCHEMAS = defaultdict(list)
for _schema in onnx.defs.get_all_schemas_with_history():
    SCHEMAS[_schema.domain, _schema.name].append(_schema)


def recipe(names, domain=""):
    def register(function):
        RECIPES.update({f"{domain}.{name}".lstrip("."): function for name in names.split()})
        return function

    return register


class Draw(random.Random):
    """One case. Tolerances are those of float, unless a recipe has a reason to set `atol`."""

    def __init__(self, name, seed):
        super().__init__(f"{name} {seed}")
        self.label, self.number = f"{name}:{seed}", seed
        self.numbers = np.random.default_rng(self.getrandbits(64))
        self.domain, _, self.op = name.rpartition(".")
        versions = [s for s in SCHEMAS[self.domain, self.op] if not s.deprecated]
        oldest = 1 if self.domain else 7
        opsets = sorted({max(s.since_version, oldest) for s in versions if s.since_version <= NEWEST[self.domain]})
        self.opset = self.choice(opsets or [1])
        versions = [s for s in versions if s.since_version <= self.opset]
        self.schema = max(versions, key=lambda s: s.since_version, default=None)
        self.inputs, self.constants, self.attributes = [], set(), {}
        self.outputs, self.atol = [True], 0

    def __str__(self):
        inputs = [
            x if x is None else f"{x.dtype}{list(x.shape)}{x.tolist() if x.size < 9 else ''}" for x in self.inputs
        ]
        attributes = sorted(self.attributes.items(), key=lambda item: len(str(item)))
        return " ".join(f"opset {self.opset}, {dict(attributes)}, {inputs}".split())

    # ---- Choices ----

    def chance(self, probability=0.5):
        return self.random() < probability

    def dtype(self, port=0, kinds="fiubO"):
        """One of the types that the port allows, and float more often than the others: always in case 0."""
        name = self.schema.inputs[port].type_str
        allowed = next((c.allowed_type_strs for c in self.schema.type_constraints if c.type_param_str == name), [name])
        types = [t for text, t in TYPES.items() if f"tensor({text})" in allowed and np.dtype(t).kind in kinds]
        return np.float32 if np.float32 in types and (self.number == 0 or self.chance(0.4)) else self.choice(types)

    def shape(self, least=0, most=4, empty=True):
        sizes = [1, 1, 2, 2, 3, 3, 4, 5, 7] + [0, 0] * (empty and self.chance(0.2))
        shape = [self.choice(sizes) for _ in range(self.randint(least, most))]
        if shape and self.chance(0.1):
            shape[-1] = self.choice([16, 33, 70])
        return shape

    def narrowed(self, shape):
        """A shape that broadcasts to this one."""
        return [1 if self.chance(0.3) else size for size in shape[self.randint(0, len(shape)) * self.chance() :]]

    def signed(self, axis, rank):
        return axis - rank if (self.opset >= 11 or self.domain) and self.chance(0.4) else axis

    def axis(self, rank):
        return self.signed(self.randrange(rank), rank)

    def axes(self, rank, least=1):
        return [self.signed(axis, rank) for axis in self.sample(range(rank), self.randint(least, rank))]

    def ints(self, count, low, high):
        return [self.randint(low, high) for _ in range(count)]

    def reals(self, count, low=-1, high=1):
        return [self.uniform(low, high) for _ in range(count)]

    def array(self, shape, dtype=np.float32, low=-3, high=3, whole=False):
        kind = np.dtype(dtype).kind
        if kind == "O":
            return np.array(self.choices(WORDS, k=int(np.prod(shape))), dtype).reshape(shape)
        if kind == "f" and not whole:
            return np.asarray(self.numbers.uniform(low, high, shape), dtype)
        low, high = (0, 1) if kind == "b" else (max(low, 0) if kind == "u" else low, high)
        return np.asarray(self.numbers.integers(low, high, shape, endpoint=True)).astype(dtype)

    def extreme(self, shape, dtype):
        """With zeros, infinities and NaN among floats, or integers from the whole range."""
        if np.dtype(dtype).kind in "iu" and self.chance():
            limits = np.iinfo(dtype)
            return np.asarray(self.numbers.integers(limits.min, limits.max, shape, dtype, endpoint=True))
        array = self.array(shape, dtype, whole=self.chance(0.3))
        if np.dtype(dtype).kind == "f" and self.chance():
            special = self.numbers.choice([0, -0.0, 0.5, -1.5, 2.5, 1, -1, 20, -20, np.inf, -np.inf, np.nan], shape)
            array = np.where(self.numbers.random(shape) < 0.3, special, array).astype(dtype)
        return array

    # ---- The node ----

    def feed(self, *arrays):
        """Adds inputs; None for one that is absent."""
        self.inputs += arrays

    def data(self, shape, dtype=np.float32, low=-3, high=3, chance=1):
        self.feed(self.array(shape, dtype, low, high) if self.chance(chance) else None)
        return self.inputs[-1] is not None

    def constant(self, values, dtype=np.int64):
        """Adds an input that is mostly an initializer, which a shape rule can read."""
        if values is not None and self.chance(0.8):
            self.constants.add(len(self.inputs))
        self.feed(None if values is None else np.asarray(values, dtype))

    def has(self, attribute):
        return self.schema is None or attribute in self.schema.attributes

    def set(self, **attributes):
        """Sets those that the operator has at this opset."""
        self.attributes |= {name: value for name, value in attributes.items() if self.has(name) and value is not None}

    def maybe(self, **attributes):
        self.set(**{name: value for name, value in attributes.items() if self.chance()})

    def flags(self, names):
        self.maybe(**{name: self.randint(0, 1) for name in names.split()})

    def get(self, attribute, default=0):
        return self.attributes.get(attribute, default)

    def setting(self, name, values):
        """Integers that were an attribute before they became an input."""
        if self.has(name):
            self.set(**{name: values})
        else:
            self.constant(values)

    # ---- The model ----

    def feeds(self):
        return {f"x{i}": x for i, x in enumerate(self.inputs) if x is not None and i not in self.constants}

    def model(self):
        inputs = ["" if x is None else f"x{i}" for i, x in enumerate(self.inputs)]
        outputs = [f"y{i}" if present else "" for i, present in enumerate(self.outputs)]
        for names in inputs, outputs:
            while names and not names[-1]:
                names.pop()
        node = helper.make_node(self.op, inputs, outputs, domain=self.domain)
        for name, value in self.attributes.items():
            kind = onnx.AttributeProto.INTS if isinstance(value, list) and not value else None
            node.attribute.append(helper.make_attribute(name, value, attr_type=kind))
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.feeds().items()
        ]
        constants = [numpy_helper.from_array(self.inputs[i], f"x{i}") for i in sorted(self.constants)]
        results = [onnx.ValueInfoProto(name=name) for name in outputs if name]
        opsets = [helper.make_opsetid(*pair) for pair in {"": 21, self.domain: self.opset}.items()]
        graph = helper.make_graph([node], "case", declared, results, constants)
        return helper.make_model(graph, opset_imports=opsets, ir_version=11)

    def blur(self, model):
        """Forgets some ranks and makes names of some sizes. Gives the size for each name."""
        sizes, named = {}, self.choice([0, 0.3, 1])
        for port in model.graph.input:
            for axis, dim in enumerate(port.type.tensor_type.shape.dim):
                if self.chance(named):
                    sizes[f"{port.name}_{axis}"], dim.dim_param = dim.dim_value, f"{port.name}_{axis}"
            if self.chance(0.03):
                port.type.tensor_type.ClearField("shape")
        return sizes
