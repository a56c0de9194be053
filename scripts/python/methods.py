"""Writes the package's _commands.py from govsh's table of commands.

python methods.py GOVSH FILE
"""

import json
import keyword
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

Row = dict[str, Any]

WIDTH = 100

ARGUMENT_TYPES = {
    "string": "str",
    "integer": "int",
    "number": "float",
    "boolean": "bool",
    "bytes": "int | str",
    "list": "File | Sequence[Any]",
    "tensors": "Tensors",
    "pass": "str",
    "operator": "str",
    "name": "str",
    "version": "Version",
    "selection": "Selection",
    "pattern": "str",
}
# Where govsh takes only a file, the package writes one.
FILE_TYPES = {"samples": "Samples"}
# A command or a field may be called `list` or `float`, and would hide that name in its class.
FIELD_TYPES = {
    "string": "_str",
    "integer": "_int",
    "number": "_float",
    "boolean": "_bool",
    "object": "Record",
    "object[]": "Table",
}

HEAD = '''"""The commands as methods. The build writes this file from govsh's table of commands."""

from __future__ import annotations

from builtins import bool as _bool
from builtins import float as _float
from builtins import int as _int
from builtins import list as _list
from builtins import str as _str
from collections.abc import Sequence
from typing import Any, Literal

from ._methods import Entry, File, Inputs, Model, Samples, Selection, Tensors, Version, command
from ._results import Record, Result, Table

__version__ = {version!r}
'''


def spelled(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) else name


def result_name(entry: Row) -> str:
    return entry["name"].title().replace("_", "") + "Result"


def docstring(text: str, indent: int) -> str:
    text = text.strip().replace("\\", "\\\\").replace('"""', r"\"\"\"")
    end = "\n" if "\n" in text else " " if text.endswith('"') else ""
    return textwrap.indent(f'"""{text}{end}"""', " " * indent)


def field_type(name: str) -> str:
    if name not in FIELD_TYPES and name.endswith("[]"):
        return f"_list[{field_type(name[:-2])}]"
    return FIELD_TYPES.get(name, "Any")


def result_class(entry: Row) -> str:
    fields = entry["returns"]
    lines = [f"class {result_name(entry)}(Result):", docstring(f"What `{entry['name']}` returns.", 4), ""]
    lines.append(f"    _declared = {tuple(field['name'] for field in fields)!r}")
    lines.append(f"    _tables = {tuple(field['name'] for field in fields if field['type'] == 'object[]')!r}")
    for field in fields:
        lines += [f"    {spelled(field['name'])}: {field_type(field['type'])}", docstring(field["help"], 4)]
    return "\n".join(lines)


def annotation(entry: Row, parameter: Row) -> str:
    if parameter["type"] == "choice":
        switch = " | bool" if {"on", "off"} <= set(parameter["choices"]) else ""
        return f"Literal{parameter['choices']!r}{switch}"
    if parameter["type"] == "file":
        return "Model" if entry["name"] == "open" else FILE_TYPES.get(parameter["name"], "File")
    if parameter["name"] == "inputs" and parameter["type"] == "tensors":
        return "Inputs"
    return ARGUMENT_TYPES.get(parameter["type"], "Any")


def optional(entry: Row, parameter: Row) -> str:
    name, kind = spelled(parameter["name"]), annotation(entry, parameter)
    default = parameter.get("default")
    return f"{name}: {kind} | None = {default if isinstance(default, (bool, int, float, str)) else None!r}"


def parameters(entry: Row) -> list[str]:
    option_names = {option["name"] for option in entry["options"]}
    listed, repeats = ["self"], []
    for argument in entry["args"]:
        if argument["name"] in option_names:
            argument = {**argument, "name": f"{argument['name']}_argument"}
        name, kind = spelled(argument["name"]), annotation(entry, argument)
        if argument.get("many"):
            repeats = [f"*{name}: {kind} | Sequence[{kind}]"]
        else:
            may_lack = argument.get("optional") or "=" in listed[-1]
            listed.append(optional(entry, argument) if may_lack else f"{name}: {kind}")
    listed += ["/"] * ("keys" in entry) + (repeats or ["*"] * bool(entry["options"]))
    listed += [optional(entry, option) for option in entry["options"]]
    return listed + ([f"**named: {annotation(entry, entry['keys'])}"] if "keys" in entry else [])


def described(title: str, items: list[tuple[str, Row]]) -> list[str]:
    lines = (f"{spelled(name)}: {item['help']}" for name, item in items)
    filled = [textwrap.fill(line, WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8) for line in lines]
    return ["\n".join([f"{title}:", *filled])] if items else []


def method(entry: Row) -> str:
    given = [(item["name"], item) for item in entry["args"] + entry["options"]]
    given += [("**named", entry["keys"])] if "keys" in entry else []
    parts = [entry["summary"], entry["help"].strip("\n"), *described("Args", given)]
    parts += described("Returns", [(field["name"], field) for field in entry["returns"]])
    parts.append("At the prompt:\n" + textwrap.indent(entry["example"], " " * 4))
    listed = "".join(f"        {parameter},\n" for parameter in parameters(entry))
    head = f"    @command\n    def {spelled(entry['name'])}(\n{listed}    ) -> {result_name(entry)}:"
    return "\n".join([head, docstring("\n\n".join(parts), 8), "        raise NotImplementedError"])


def table_row(entry: Row) -> str:
    args, options = ({item["name"]: item["type"] for item in entry[kind]} for kind in ("args", "options"))
    keys = entry.get("keys", {}).get("type")
    return f"    {entry['name']!r}: Entry({args!r}, {options!r}, {keys!r}, {entry['changes']}, {result_name(entry)}),"


def module(govsh: Path) -> str:
    served = subprocess.run([govsh, "--serve"], input=b'{"command":"commands"}', stdout=subprocess.PIPE, check=True)
    ready, *_, reply = map(json.loads, served.stdout.splitlines())
    entries = reply["result"]["commands"]
    methods = "class Commands:\n" + "\n\n".join(map(method, entries))
    table = "\n".join(["ENTRIES = {", *map(table_row, entries), "}\n"])
    return "\n\n\n".join([HEAD.format(version=ready["govsh"]).rstrip(), *map(result_class, entries), methods, table])


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(module(Path(sys.argv[1])), encoding="utf-8")
