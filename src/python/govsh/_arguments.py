"""From the arguments of a method to those of a request."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ._errors import Error
from ._methods import Entry
from ._results import Result, unspelled
from ._transfer import Parcel, is_model

MAY_BE_PATH = {"version", "tensors", "list"}


def named_by(result: Result, kind: str | None) -> Any:
    """An earlier result stands for the version that it made, or for the nodes that it found."""
    fields = result.to_dict()
    if kind == "version" and "version" in fields:
        return fields["version"]
    if kind == "selection" and "matches" in fields:
        return [name for match in fields["matches"] for name in match.nodes]
    if kind == "selection" and isinstance(fields.get("nodes"), list):
        return [node.get("name") or next(filter(None, node.outputs)) for node in fields["nodes"]]
    return result


def from_here(value: Any, kind: str | None) -> Any:
    """govsh stays in the folder where it started, so after a chdir a relative path is spelled out."""
    is_path = isinstance(value, os.PathLike)
    if isinstance(value, str) and value and not value.startswith("@"):
        is_path = kind == "file" or (kind in MAY_BE_PATH and os.path.exists(value))
    return os.path.join(os.getcwd(), value) if is_path else value


def as_check(function: Callable[..., Any]) -> Callable[..., Any]:
    """Its answer counts as in Python. To Lua a 0, an empty list and any array would be true."""

    @functools.wraps(function, updated=())
    def check(*arguments: Any) -> tuple[bool, str | None]:
        returned = function(*arguments)
        answer, *reasons = returned if isinstance(returned, tuple) and returned else [returned]
        if isinstance(answer, Result):
            reasons.append(answer.to_dict().get("summary"))
        return bool(answer), str(reasons[0]) if reasons and reasons[0] is not None else None

    return check


def as_cost(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function, updated=())
    def cost(*arguments: Any) -> Any:
        returned = function(*arguments)
        return returned.item() if getattr(returned, "shape", None) == () else returned

    return cost


def as_inputs(given: Mapping[str, Any] | Result) -> dict[str, Any]:
    """None is an empty optional. As null it would be left out, and govsh would make that input up."""
    return {name: {"kind": "optional"} if item is None else item for name, item in dict(given).items()}


def by_position(
    name: str, entry: Entry, args: Sequence[Any], keywords: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """Arguments may be given by name, unless the command takes any name as an option."""
    values, options = list(args), {}
    for written, value in keywords.items():
        key = unspelled(written)
        if key not in entry.args or key in entry.options or entry.keys:
            options[key] = value
            continue
        index = list(entry.args).index(key)
        if index < len(args):
            raise Error(f"{name}: {key} is given twice")
        values += [None] * (index + 1 - len(values))
        values[index] = value
    return values, options


def request_for(
    name: str, entry: Entry, args: Sequence[Any], keywords: Mapping[str, Any], parcel: Parcel, has_moved: bool
) -> dict[str, Any]:
    def pack(value: Any, kind: str | None, label: str) -> Any:
        # The bytes would become a file, whose path the command would take for the name to write to, or for text.
        if is_model(value) and kind != "version" and name != "open":
            raise Error(f"{name}: {label} takes no model and no bytes")
        if kind == "selection" and isinstance(value, Mapping) and "inputs" in entry.options:
            raise Error(f"{name}: {label} is a selection; give the arrays as inputs={{...}}")
        if label == "inputs" and isinstance(value, (Mapping, Result)):
            return parcel.pack(as_inputs(value))
        if label in ("check", "cost") and callable(value):
            return parcel.pack(as_check(value) if label == "check" else as_cost(value))
        if label == "samples" and isinstance(value, Iterable) and not isinstance(value, str):
            return parcel.pack_samples([value] if isinstance(value, Mapping) else value)
        value = named_by(value, kind) if isinstance(value, Result) else value
        return parcel.pack(from_here(value, kind) if has_moved else value)

    values, options = by_position(name, entry, args, keywords)
    parameters = list(entry.args.items()) or [("an argument", "any")]
    packed = []
    for index, value in enumerate(values):
        label, kind = parameters[min(index, len(parameters) - 1)]
        packed.append(pack(value, kind, label))
    named = {key: pack(value, entry.options.get(key, entry.keys), key) for key, value in options.items()}
    return {"command": name, "args": packed, "options": named}
