"""Pairs of models that onnxruntime tells apart on a given input, which govsh must do without.

A number after # is a constant: #f a float, #d a double, #i an int64, #h a float16, with a list in brackets.
"""

import re

import numpy as np
import onnx
import pairs
import tap
from runtime import agree, attempt

TYPES = {"f": "float", "d": "double", "i": "int64", "h": "float16"}


def either(ports, body, first, second, **given):
    return ports, body.replace("%", first), body.replace("%", second), given


def two(ports, first, second, **given):
    return ports, first, second, given


def model(ports, body):
    constants = {}

    def named(found):
        kind, numbers = found[1], found[2].strip("[]")
        shape = f"[{numbers.count(',') + 1}]" if found[2].startswith("[") else ""
        numbers = np.float16(numbers).view(np.uint16) if kind == "h" else numbers
        return constants.setdefault(f"{TYPES[kind]}{shape} @ = {{{numbers}}}", f"k{len(constants)}")

    nodes = re.sub(r"#([fdih])(\[[^\]]*\]|[-\w.]+)", named, body)
    declared = ", ".join(text.replace("@", name) for text, name in constants.items())
    return pairs.model(ports, f"<{declared}> {nodes}" if declared else nodes)


def check(models, given, allowed, answer):
    kinds = {port.name: port.type.tensor_type.elem_type for port in models[0].graph.input}
    feeds = {
        name: np.asarray(data, onnx.helper.tensor_dtype_to_np_dtype(kinds[name])) if kinds[name] else data
        for name, data in given.items()
    }
    (wanted,), (got,) = (attempt(each, [feeds]) for each in models)
    assert wanted is not None, "onnxruntime does not run the first"
    assert not agree(wanted, got, 1e-3), "the case is mislabelled"
    assert answer["verdict"] in allowed, answer


def run(table, allowed):
    cases = [(name, [model(ports, body) for body in bodies], given) for name, (ports, *bodies, given) in table.items()]
    for (name, *case), answer in zip(cases, pairs.verdicts([case[1] for case in cases]), strict=True):
        tap.case(name, check, *case, allowed, answer)
