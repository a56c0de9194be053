#!/usr/bin/env python3
"""Print the signature of each named operator as C string literals, in the notation of src/ops/op.h.

    scripts/signature.py Conv Relu ai.onnx.ml.Scaler com.microsoft.FusedConv

The facts come from onnx.defs, and for operators that it lacks from onnxruntime's schemas.
"""

import re
import sys
import textwrap
from collections import defaultdict
from itertools import groupby

import numpy as np
import onnx

OLDEST_OPSET = 7
FLOATS = ["float16", "float", "double"]
SIGNED = ["int8", "int16", "int32", "int64"]
UNSIGNED = ["uint8", "uint16", "uint32", "uint64"]
GROUPS = {
    "basic": [*FLOATS, *SIGNED, *UNSIGNED, "bool", "string", "complex64", "complex128"],
    "floats": FLOATS,
    "integers": SIGNED + UNSIGNED,
    "signed": SIGNED,
    "unsigned": UNSIGNED,
    "float6s": ["float6e2m3", "float6e3m2"],
    "float8s": ["float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz"],
}


def history(domain, name):
    """The operator's schemas from the oldest that govsh covers, and the opset that removed it, if one did."""
    found = [s for s in onnx.defs.get_all_schemas_with_history() if (s.domain, s.name) == (domain, name)]
    if not found:
        from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

        found = [s for s in get_all_operator_schema() if (s.domain, s.name) == (domain, name)]
    if not found:
        sys.exit(f"no operator {name} in domain '{domain}'")
    found.sort(key=lambda schema: schema.since_version)
    while domain == "" and len(found) > 1 and found[1].since_version <= OLDEST_OPSET:
        del found[0]
    removed = found.pop().since_version if found[-1].deprecated and len(found) > 1 else None
    return found, removed


def plain_type(text):
    return re.sub(r"(?<!_)tensor\((\w+)\)", r"\1", text).replace(" ", "")


def ports(schema, side):
    for position, port in enumerate(getattr(schema, side)):
        from_onnx = hasattr(port, "type_str")
        mark = {"Single": "", "Optional": "?", "Variadic": "+"}[port.option.name]
        if mark == "+":
            mark = "*" if from_onnx and port.min_arity == 0 else "+"
            mark += "" if (port.is_homogeneous if from_onnx else port.isHomogeneous) else "~"
        name = re.sub(r"\W+", "_", port.name).strip("_")
        yield position, f"{name}{mark}:{plain_type(port.type_str if from_onnx else port.typeStr)}"


def literal(value):
    if isinstance(value, list):
        return f"[{','.join(map(literal, value))}]"
    if isinstance(value, bytes):
        return f'"{value.decode()}"'
    return str(np.float32(value)).removesuffix(".0").replace("e+", "e") if isinstance(value, float) else str(value)


def attributes(schema):
    for name, attribute in schema.attributes.items():
        default = onnx.AttributeProto.FromString(attribute._default_value)
        kind = onnx.AttributeProto.AttributeType.Name(int(attribute.type)).lower()
        if default.type:
            yield name, f"{name}:{kind}={literal(onnx.helper.get_attribute_value(default))}"
        else:
            yield name, f"{name}{'' if attribute.required else '?'}:{kind}"


def spans(schemas, items_of):
    """Each (key, text) that `items_of` gives for some schemas, with its "@N-M", by key and then by age."""
    versions = [schema.since_version for schema in schemas]
    held = [set(items_of(schema)) for schema in schemas]
    found = []
    for key, text in set().union(*held):
        for holds, run in groupby(range(len(held)), lambda i, item=(key, text): item in held[i]):
            indices = list(run)
            if holds:
                first, after = indices[0], indices[-1] + 1
                start = f"@{versions[first]}"
                span = f"{start}-{versions[after] - 1}" if after < len(held) else start if first else ""
                found.append((key, first, text, span))
    return [(text, span) for _, _, text, span in sorted(found)]


def grouped(types):
    """The same types, with each whole group under its name."""
    by_wrapper = defaultdict(list)
    for text in types:
        before, element, after = re.fullmatch(r"(.*?)(\w+)(\)*)", text).groups()
        by_wrapper[before, after].append(element)
    for (before, after), elements in sorted(by_wrapper.items()):
        names = []
        for group, members in GROUPS.items():
            if set(members) <= set(elements):
                names.append(group)
                elements[:] = [element for element in elements if element not in members]
        yield from (before + name + after for name in names + elements)


def constraints(schemas):
    allowed = [{c.type_param_str: c.allowed_type_strs for c in schema.type_constraints} for schema in schemas]
    for variable in dict.fromkeys(name for version in allowed for name in version):
        types = {s.since_version: a[variable] for s, a in zip(schemas, allowed) if variable in a}
        having = [schema for schema in schemas if schema.since_version in types]
        by_span = defaultdict(list)
        for text, span in spans(having, lambda s, types=types: ((0, plain_type(t)) for t in types[s.since_version])):
            if not text.startswith("sparse"):
                by_span[span].append(text)
        yield f"{variable} = " + ", ".join(name + span for span, texts in by_span.items() for name in grouped(texts))


def signature(domain, name):
    schemas, removed = history(domain, name)
    clauses = ["versions " + " ".join(str(schema.since_version) for schema in schemas)]
    clauses += [f"removed {removed}"] if removed else []
    lists = {"in": lambda s: ports(s, "inputs"), "out": lambda s: ports(s, "outputs"), "attr": attributes}
    for word, items_of in lists.items():
        items = [text + span for text, span in spans(schemas, items_of)]
        clauses += [f"{word} {', '.join(items)}"] if items else []
    return " ".join(f"{clause};" for clause in [*clauses, *constraints(schemas)])


def main():
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    for word in sys.argv[1:]:
        domain, _, name = word.rpartition(".")
        text = signature(domain, name).replace('"', r"\"")
        lines = textwrap.wrap(text, 110, break_long_words=False, break_on_hyphens=False)
        print(f"/* {word} */", '"' + ' "\n"'.join(lines) + '"', sep="\n")


if __name__ == "__main__":
    main()
