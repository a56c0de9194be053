"""What JSON cannot hold, to and from govsh: arrays and models go through files, and functions are called back."""

from __future__ import annotations

import copy
import inspect
import itertools
import math
import os
import re
import shutil
import sys
import zipfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ._errors import Error
from ._results import Record, Result

if TYPE_CHECKING:
    import onnx

LARGEST_MESSAGE = 2**31 - 1
# Neither side copies an array of this size out of its file. Each such costs a file descriptor while it lives.
MAPPED_BYTES = 32 << 20
DEEPEST = 30
NUMBER_WORDS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
# ml_dtypes' names, without their underscores, are ONNX's but for these.
ONNX_TYPES = {"float4e2m1fn": "float4e2m1", "float8e8m0fnu": "float8e8m0"}

numbers = itertools.count(1)


def is_model(value: object) -> bool:
    onnx = sys.modules.get("onnx")
    return isinstance(value, (bytes, bytearray, memoryview)) or (
        onnx is not None and isinstance(value, onnx.ModelProto)
    )


def write_proto(model: onnx.ModelProto, path: Path) -> None:
    import onnx
    from google.protobuf.message import EncodeError

    try:
        data = model.SerializeToString()
    except (EncodeError, ValueError):
        data = None
    if data is not None and len(data) <= LARGEST_MESSAGE:
        path.write_bytes(data)
        return
    del data
    # onnx takes the weights out of the model that it is given.
    location = f"{path.name}.data"
    onnx.save(copy.deepcopy(model), path, save_as_external_data=True, location=location, convert_attribute=True)


def storable(array: np.ndarray[Any, Any]) -> tuple[np.ndarray[Any, Any], str | None]:
    """The array as a .npy file can hold it, and the type that govsh is to cast that back to."""
    if array.dtype.type.__module__.startswith("ml_dtypes"):
        name = array.dtype.name.replace("_", "")
        return array.astype(np.int8 if "int" in name else np.float32), ONNX_TYPES.get(name, name)
    if array.dtype.kind not in "OT":
        return array, None
    items = array.ravel().tolist()
    if not all(isinstance(item, (str, bytes)) for item in items):
        raise Error("an array of objects must hold only strings")
    strings = [item.encode() if isinstance(item, str) else item for item in items]
    if any(string.endswith(b"\0") for string in strings):
        raise Error("a string that ends in NUL would lose that in a NumPy file; give a .pb file")
    return np.array(strings, bytes).reshape(array.shape), None


def write_archive(arrays: Mapping[str, Any] | Result, path: Path) -> None:
    """numpy.savez would take an input called `file` for its own argument."""
    with zipfile.ZipFile(path, "w") as archive:
        for name in arrays:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, storable(np.asarray(arrays[name]))[0], allow_pickle=False)


class Parcel:
    """The files and functions that go with one request."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tensors: list[Path] = []
        self.lasting: list[Path] = []
        """What govsh may go on reading after the request."""
        self.functions: dict[int, Callable[..., Any]] = {}

    def pack(self, value: Any, depth: int = 0) -> Any:
        """A Python value as the protocol spells it."""
        if depth > DEEPEST:
            raise Error(f"a value may be at most {DEEPEST} deep")
        if value is None or isinstance(value, (str, int)):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else {"$number": NUMBER_WORDS[str(value)]}
        if isinstance(value, np.uint64) and value > np.uint64(2**63 - 1):
            return self.pack_array(np.asarray(value))
        if isinstance(value, np.generic):
            return self.pack(value.item(), depth + 1)
        if isinstance(value, os.PathLike):
            return os.fsdecode(value)
        if is_model(value):
            return self.pack_model(value)
        if isinstance(value, (Mapping, Result)):
            return {str(key): self.pack(item, depth + 1) for key, item in dict(value).items()}
        if hasattr(value, "__array__"):
            return self.pack_array(np.asarray(value))
        if callable(value):
            self.functions[number := next(numbers)] = value
            return {"$function": number}
        if isinstance(value, (list, tuple, set, frozenset, range)):
            return [self.pack(item, depth + 1) for item in value]
        raise Error(
            f"a {type(value).__name__} cannot be given to govsh, which takes text, numbers, paths, lists, dicts, "
            "arrays, models and functions"
        )

    def pack_array(self, given: np.ndarray[Any, Any]) -> dict[str, Any]:
        array, dtype = storable(given)
        self.tensors.append(path := self.folder / f"array-{next(numbers)}.npy")
        np.save(path, array, allow_pickle=False)
        packed = {"$tensor": str(path), "mapped": array.nbytes >= MAPPED_BYTES}
        return {**packed, "dtype": dtype} if dtype else packed

    def pack_model(self, model: Any) -> str:
        self.lasting.append(path := self.folder / f"model-{next(numbers)}.onnx")
        if isinstance(model, (bytes, bytearray, memoryview)):
            path.write_bytes(model)
        else:
            write_proto(model, path)
        return str(path)

    def pack_samples(self, samples: Iterable[Any]) -> str:
        self.lasting.append(folder := self.folder / f"samples-{next(numbers)}")
        folder.mkdir()
        for index, sample in enumerate(samples):
            if not isinstance(sample, (Mapping, Result)):
                raise Error(f"sample {index} is a {type(sample).__name__}, but must be a dict of arrays by name")
            try:
                write_archive(sample, folder / f"{index:06}.npz")
            except ValueError as problem:
                raise Error(f"sample {index} must hold only arrays: {problem}") from None
        if not any(folder.iterdir()):
            raise Error("there are no samples; a generator gives its items only once")
        return str(folder)

    def call_back(self, event: Record) -> list[Any]:
        """Calls a function with as many of the arguments as it takes, as Lua would."""
        function, arguments = self.functions[event.function], unpack(event.args)
        returned = function(*arguments[: arguments_taken(function)])
        return [self.pack(item) for item in (returned if isinstance(returned, tuple) else [returned])]


def remove_files(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
        path.with_name(f"{path.name}.data").unlink(missing_ok=True)


def arguments_taken(function: Callable[..., Any]) -> int:
    """A later parameter with a default is the function's own, as in `lambda path, op=op:`, unless it is `inputs`."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        return 1
    if any(parameter.kind == parameter.VAR_POSITIONAL for parameter in parameters):
        return sys.maxsize
    return sum(
        index == 0 or parameter.default is parameter.empty or parameter.name == "inputs"
        for index, parameter in enumerate(parameters)
        if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
    )


def load(path: str) -> np.ndarray[Any, Any]:
    """The array is the caller's to change, and outlasts the file."""
    return np.asarray(np.load(path, mmap_mode="c" if os.path.getsize(path) >= MAPPED_BYTES else None))


def unpack(value: Any) -> Any:
    """The arguments of a callback."""
    if isinstance(value, list):
        return [unpack(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "$tensor" in value:
        return load(value["$tensor"])
    if "$model" in value:
        return Path(value["$model"])
    if value.get("kind") in ("sequence", "optional", "map"):
        return container(value["kind"], unpack(value.get("items", [])))
    return Record({key: unpack(item) for key, item in value.items()})


def container(kind: str, items: list[Any]) -> Any:
    """A value that is no tensor, as onnxruntime's Python gives it."""
    if kind == "optional":
        return items[0] if items else None
    return dict(zip(items[0].tolist(), items[1].tolist())) if kind == "map" else items


Arrays = dict[tuple[str | int, ...], "np.ndarray[Any, Any]"]


def take_arrays(tensors: list[Record]) -> Arrays:
    """Reads and removes the files of a reply. Returns each array by the keys that lead to it."""
    paths = {tensor["$tensor"] for tensor in tensors}
    try:
        loaded = {path: load(path) for path in paths}
    finally:
        for path in paths:
            os.unlink(path)
    return {tuple(tensor["at"]): loaded[tensor["$tensor"]] for tensor in tensors}


def computed_values(fields: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    """What `eval` computed, by name. Its JSON describes each value, and the arrays are taken out of `arrays`."""

    def assemble(described: Record, at: tuple[str | int, ...]) -> Any:
        if described["kind"] == "tensor":
            return arrays.pop(at)
        items = [assemble(item, (*at, index)) for index, item in enumerate(described["items"])]
        return container(described["kind"], items)

    computed = {item.name: item for item in fields["values"] if "kind" in item}
    values = {name: assemble(item, ("values", name)) for name, item in computed.items()}
    arrays.clear()
    return values


def place_arrays(fields: dict[str, Any], arrays: Arrays) -> None:
    """Puts each array in the place of its description."""
    counterexample = fields.get("counterexample")
    inputs: Any = counterexample.get("inputs") if isinstance(counterexample, dict) else None
    described = dict(inputs) if isinstance(inputs, dict) else {}
    for at, array in arrays.items():
        # As in JSON, what is no object is the field `value`, and a list beside named fields is `items`.
        *way, last = ("value",) if not at else ("items", *at) if isinstance(at[0], int) else at
        holder: Any = fields
        for key in way:
            if not is_holder(found := item_of(holder, key)):
                holder[key] = found = Record()
            holder = found
        holder[last] = array
    for name, text in described.items():
        if found := re.match(r"a (sequence|optional|map) of", str(text)):
            inputs[name] = container(found[1], as_lists(inputs[name]))


def as_lists(placed: Any) -> Any:
    """A counterexample's JSON has only words for a sequence, so its arrays were placed by their positions."""
    if isinstance(placed, dict):
        return [as_lists(placed[index]) for index in sorted(placed)]
    return [] if isinstance(placed, str) else placed


def item_of(holder: Any, key: str | int) -> Any:
    return holder.get(key) if isinstance(holder, dict) else holder[key]


def is_holder(value: Any) -> bool:
    return isinstance(value, (dict, list))
