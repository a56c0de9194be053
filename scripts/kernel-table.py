#!/usr/bin/env python3
"""Print lua/govsh/runtime/cpu_kernels.lua: what the installed onnxruntime can run on the CPU.

    scripts/kernel-table.py > lua/govsh/runtime/cpu_kernels.lua

Kernels come from onnxruntime's registry. What it runs without one, by expanding a function, and what a kernel refuses
once it runs, are in no registry, so they are found by trying a model of one node.
"""

import textwrap
from collections import defaultdict
from itertools import groupby
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper
from onnxruntime.capi import _pybind_state as registry

OLDEST_OPSET = 7
OPEN_ENDED = 2**31 - 1
DOMAINS = ["", "ai.onnx.ml", "com.microsoft"]
# Whether an expansion takes bfloat16 turns on more than one call can show, so none is counted on.
TRIED_TYPES = ["bool", "double", "float", "float16", "int8", "int32", "int64", "uint8"]
GROUPS = {
    "integers": {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "floats": {"bfloat16", "double", "float", "float16"},
    "float8s": {"float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz"},
}
# Kernels that are registered for types which they refuse when they run: the operands' shapes, where i holds indices,
# and the attributes. Those without any are tried with each reduction.
CALLS = {
    "ScatterElements": ({"x": [2], "i": [1], "u": [1]}, ""),
    "ScatterND": ({"x": [2], "i": [1, 1], "u": [1]}, ""),
    "GRU": ({"x": [1, 1, 1], "w": [1, 3, 1], "r": [1, 3, 1]}, "hidden_size = 1"),
    "LSTM": ({"x": [1, 1, 1], "w": [1, 4, 1], "r": [1, 4, 1]}, "hidden_size = 1"),
}
REDUCTIONS = ["add", "mul", "max", "min"]

Kernel = dict[str, frozenset[str]]  # from a port, such as i1 or o2, to its element types


def element_types(texts: list[str]) -> frozenset[str]:
    return frozenset(text[len("tensor(") : -1] for text in texts if text.startswith("tensor("))


def type_number(name: str) -> int:
    return onnx.TensorProto.DataType.Value(name.upper())


def ports_of(schema: Any, constraints: dict[str, list[str]]) -> Kernel:
    """Each constraint under the first port that has its type variable."""
    kernel: Kernel = {}
    named = set()
    for side, ports in ("i", schema.inputs), ("o", schema.outputs):
        for number, port in enumerate(ports, 1):
            key = port.typeStr if port.typeStr in constraints else port.name
            if key in constraints and key not in named:
                named.add(key)
                kernel[f"{side}{number}"] = element_types(constraints[key])
    return kernel


def serves(versions: tuple[int, int], since: int) -> bool:
    """A kernel with an open end serves only the version that it was written for."""
    first, last = versions
    return first == since or (first < since <= last != OPEN_ENDED)


def merged(kernels: list[Kernel]) -> list[Kernel]:
    """Joins kernels that differ at one port only."""
    result: list[Kernel] = []
    for kernel in sorted(kernels, key=kernel_text):
        for other in result:
            apart = [port for port in kernel if other.get(port) != kernel[port]]
            if other.keys() == kernel.keys() and len(apart) <= 1:
                other.update({port: other[port] | kernel[port] for port in apart})
                break
        else:
            result.append(dict(kernel))
    return result


def kernel_text(kernel: Kernel) -> str:
    words = []
    for port, types in kernel.items():
        groups = [name for name, members in GROUPS.items() if members <= types]
        rest = types.difference(*(GROUPS[name] for name in groups))
        words += [f"{port}:", *groups, *sorted(rest)]
    return " ".join(words) or "any"


def session(node: onnx.NodeProto, inputs: list[onnx.ValueInfoProto], opset: int) -> ort.InferenceSession | None:
    graph = helper.make_graph([node], "trial", inputs, [onnx.ValueInfoProto(name=name) for name in node.output])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return ort.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    except Exception:  # each kind of refusal is a class of its own
        return None


def newest_opset() -> int:
    node, inputs = helper.make_node("Neg", ["x"], ["y"]), [helper.make_tensor_value_info("x", 1, [1])]
    opset = OLDEST_OPSET
    while session(node, inputs, opset + 1):
        opset += 1
    return opset


def expansion(schema: Any, opset: int, dtype: str, with_optional: bool) -> Kernel | None:
    """The types of a plain call that loads, with this one at the first input and wherever else it is allowed."""
    inputs, kernel = [], {"i1": frozenset([dtype])}
    for number, port in enumerate(schema.inputs, 1):
        allowed = element_types(list(port.types))
        if (port.option == port.option.Optional and not with_optional) or not allowed:
            break
        if not inputs and dtype not in allowed:
            return None
        chosen = dtype if dtype in allowed else "int64" if "int64" in allowed else min(allowed)
        if chosen != dtype:
            kernel[f"i{number}"] = frozenset([chosen])
        inputs.append((port.name, type_number(chosen)))
    required = {name: 1 for name, about in schema.attributes.items() if about.required and about.type.name == "INT"}
    outputs = [f"result{number}" for number in range(max(schema.min_output, 1))]
    node = helper.make_node(schema.name, [name for name, _ in inputs], outputs, **required)
    # Some functions can be expanded only for known shapes.
    trials = ([helper.make_tensor_value_info(*port, shape) for port in inputs] for shape in (None, [1, 1, 1]))
    return kernel if inputs and any(session(node, ports, opset) for ports in trials) else None


def expansions(schema: Any, opset: int, dtypes: list[str]) -> list[Kernel]:
    """Optional inputs bring further nodes, which may lack a type. They are tried where that call suits float."""
    has_full_call = expansion(schema, opset, "float", True)
    sound = [dtype for dtype in dtypes if not has_full_call or expansion(schema, opset, dtype, True)]
    return [kernel for dtype in sound if (kernel := expansion(schema, opset, dtype, False))]


def is_function(op: str, opset: int) -> bool:
    if not onnx.defs.has(op, opset):
        return False
    schema = onnx.defs.get_schema(op, opset)
    return schema.has_function or schema.has_context_dependent_function


def kernels_at(schema: Any, opset: int, registered: list[Any]) -> list[Kernel]:
    kernels = [
        ports_of(schema, k.type_constraints) for k in registered if serves(k.version_range, schema.since_version)
    ]
    if not schema.domain and is_function(schema.name, opset):
        lacking = [dtype for dtype in TRIED_TYPES if not any(dtype in kernel.get("i1", ()) for kernel in kernels)]
        kernels += expansions(schema, opset, lacking)
    return merged(kernels)


def rows_of(schemas: list[Any], registered: list[Any], newest: int) -> list[tuple[int, str]]:
    """The kernels from each opset on at which they change."""
    schemas = sorted(schemas, key=lambda schema: schema.since_version)
    opsets = [schema.since_version for schema in schemas]
    if not schemas[0].domain:
        opsets = list(range(max(opsets[0], OLDEST_OPSET), newest + 1))
    texts = []
    for opset in opsets:
        schema = [schema for schema in schemas if schema.since_version <= opset][-1]
        texts.append((opset, " | ".join(map(kernel_text, kernels_at(schema, opset, registered)))))
    return [next(run) for _, run in groupby(texts, key=lambda row: row[1])]


def runs(op: str, attribute: str, dtype: str) -> bool:
    """The operands are cast inside the model, since NumPy lacks some of the types."""
    shapes, fixed = CALLS[op]
    feeds = {name: np.zeros(shape, np.int64 if name == "i" else np.float32) for name, shape in shapes.items()}
    ports = ", ".join(f"{'int64' if name == 'i' else 'float'}{shape} {name}0" for name, shape in shapes.items())
    casts = " ".join(f"{name} = Cast<to = {7 if name == 'i' else type_number(dtype)}>({name}0)" for name in shapes)
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 18]> trial ({ports}) => (y) {{
        {casts}  c = {op}<{attribute or fixed}>({", ".join(shapes)})  y = Cast<to = 1>(c) }}""")
    try:
        runner = ort.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
        runner.run(None, {f"{name}0": array for name, array in feeds.items()})
    except Exception:
        return False
    return True


def print_field(key: str, text: str, indent: int) -> None:
    lines = textwrap.wrap(text, 90) or [""]
    print(" " * indent + f'{key} = "' + (" \\z\n" + " " * (indent + 4)).join(lines) + '",')


def print_operator(name: str, rows: list[tuple[int, str]]) -> None:
    key = f'["{name}"]' if "." in name else name
    line = f"        {key} = {{ " + ", ".join(f'[{opset}] = "{text}"' for opset, text in rows) + " },"
    if len(line) <= 120:
        print(line)
        return
    print(f"        {key} = {{")
    for opset, text in rows:
        print_field(f"[{opset}]", text, 12)
    print("        },")


def print_refusals() -> None:
    print("    refused = {")
    for op, (_, fixed) in CALLS.items():
        assert runs(op, "" if fixed else 'reduction = "add"', "float"), op
        print(f"        {op} = {{")
        for reduction in [""] if fixed else REDUCTIONS:
            attribute = reduction and f'reduction = "{reduction}"'
            if types := " ".join(dtype for dtype in sorted(GROUPS["floats"]) if not runs(op, attribute, dtype)):
                condition = reduction and f'attribute = "reduction", value = "{reduction}", '
                print(f'            {{ {condition}types = "{types}" }},')
        print("        },")
    print("    },")


def main() -> None:
    ort.set_default_logger_severity(4)
    newest = newest_opset()
    schemas, registered = defaultdict(list), defaultdict(list)
    for schema in registry.get_all_operator_schema():
        schemas[schema.domain, schema.name].append(schema)
    for kernel in registry.get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider":
            registered[kernel.domain, kernel.op_name].append(kernel)
    print("-- Made by scripts/kernel-table.py. govsh.runtime.kernels reads it, and describes it.\n\nreturn {")
    print(f'    release = "{ort.__version__}",\n    newest_opset = {newest},\n    groups = {{')
    for name, members in GROUPS.items():
        print_field(name, " ".join(sorted(members)), 8)
    print("    },\n    operators = {")
    for domain, op in sorted(key for key in schemas if key[0] in DOMAINS and key[1] != "Constant"):
        rows = rows_of(schemas[domain, op], registered[domain, op], newest)
        if any(text for _, text in rows):
            print_operator(f"{domain}.{op}" if domain else op, rows)
    print("    },")
    print_refusals()
    print("}")


if __name__ == "__main__":
    main()
