"""The shell: the commands, and what only Python needs beside them."""

from __future__ import annotations

import functools
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from ._arguments import request_for
from ._client import Client, Exchange
from ._commands import ENTRIES, Commands
from ._errors import Error, Refused, Warning
from ._methods import Entry, Model, Version
from ._process import current_folder
from ._results import AnyResult, Record, Result, unspelled
from ._transfer import computed_values, place_arrays, remove_files, take_arrays

if TYPE_CHECKING:
    import onnx

REFUSED, FAILED = 1, 2
UNKNOWN = Entry({}, {}, None, False)


class Shell(Commands):
    """A govsh process with its model and history. Each command is a method.

    It ends with `close`, with its `with` block, or with Python. Shells are independent of each other, and threads that
    share one take turns.
    """

    def __init__(self, model: Model | None = None) -> None:
        self._client = Client()
        self._entries = dict(ENTRIES)
        self._opened: str | None = None
        self._files: list[Path] = []
        try:
            if model is not None:
                self.call("open", model)
        except BaseException:
            self.close()
            raise

    @property
    def version(self) -> str | Any:
        """The current version, such as "@2"; None without a model."""
        return self._client.version

    @property
    def pid(self) -> int:
        """The id of its process."""
        return self._client.place.process.child.pid

    def call(self, name: str, /, *args: Any, **options: Any) -> AnyResult:
        """Runs the command of this name."""
        return cast(AnyResult, self._call(name, args, options))

    def _call(self, name: str, args: tuple[Any, ...], options: dict[str, Any]) -> Result:
        if name == "recover" and self._client.revive():
            return self._replay(options)
        if name in ("quit", "exit"):
            self.close()
            return Result({}, "")
        entry = self._entries.get(name) or self._learn_commands().get(name, UNKNOWN)

        def work(exchange: Exchange) -> Result:
            try:
                has_moved = current_folder() not in ("", self._client.place.process.cwd)
                request = request_for(name, entry, args, options, exchange.parcel, has_moved)
                reply = self._client.request(request, exchange)
                return self._conclude(name, reply, exchange)
            finally:
                self._keep_or_remove(exchange.parcel.lasting, entry.changes or name in ("open", "input"))

        return self._client.take_turn(work)

    def run(self, lines: str) -> AnyResult | None:
        """Runs commands or Lua as typed at the prompt. Returns the last result, in which tensors are only described."""

        def work(exchange: Exchange) -> Result | None:
            reply = self._client.request({"line": lines}, exchange)
            results = [self._result(event.command, event) for event in exchange.results]
            self._raise_failure(reply, exchange)
            if reply.status == FAILED and results:
                raise failure(Error, str(results[-1]), results[-1])
            return results[-1] if results else None

        return cast(AnyResult | None, self._client.take_turn(work))

    def to_bytes(self, version: Version | None = None) -> bytes:
        """The model as the bytes of an ONNX file, which can hold at most 2 GiB."""
        with self._saved(version, "inside") as path:
            return path.read_bytes()

    def to_onnx(self, version: Version | None = None) -> onnx.ModelProto:
        """The model as an `onnx.ModelProto` with its weights, of any size."""
        try:
            import onnx
        except ImportError:
            raise Error("to_onnx needs the onnx package: `pip install onnx`, or use to_bytes or save") from None
        with self._saved(version, "auto") as path:
            return onnx.load(path)

    def interrupt(self) -> None:
        """Stops the command that another thread is waiting for, which raises `Error` there."""
        self._client.interrupt()

    def close(self) -> None:
        """Ends the process, and removes its temporary files. What was not saved is gone."""
        self._client.close()

    def __enter__(self) -> Shell:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        if not self._client.close.alive:
            return "<govsh.Shell, closed>"
        return f"<govsh.Shell {self._opened} at {self.version}>" if self._opened else "<govsh.Shell with no model>"

    def __reduce__(self) -> Any:
        raise TypeError("a govsh.Shell cannot be copied or sent to another process; open one there")

    def _added_command(self, name: str) -> Callable[..., Result]:
        """The commands that `use` has added."""
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            is_known = unspelled(name) in self._entries or unspelled(name) in self._learn_commands()
        except Error as problem:
            raise AttributeError(f"{name!r} is no built-in command, and {problem}", name=name, obj=self) from None
        if not is_known:
            raise AttributeError(f"govsh has no command {name!r}; shell.help() lists them", name=name, obj=self)
        return functools.partial(self.call, unspelled(name))

    # A type checker that saw this would pass any misspelt command.
    if not TYPE_CHECKING:
        __getattr__ = _added_command

    def _learn_commands(self) -> dict[str, Entry]:
        for described in self.call("commands").commands:
            self._entries.setdefault(described.name, Entry.of(described))
        return self._entries

    def _conclude(self, name: str, reply: Record, exchange: Exchange) -> Result:
        if "result" not in reply:
            self._raise_failure(reply, exchange)
        result = self._result(name, reply)
        if name == "open":
            remove_files(self._files)
            self._files.clear()
        self._raise_failure(reply, exchange)
        if reply.status == FAILED:
            raise failure(Error, self._explained(result.to_dict().get("error") or str(result)), result)
        return result

    def _result(self, name: str, message: Record) -> Result:
        fields, arrays = message.result, take_arrays(message.get("tensors", []))
        values = computed_values(fields, arrays) if name == "eval" and "tensors" in message else None
        place_arrays(fields, arrays)
        result = self._entries.get(name, UNKNOWN).result(fields, message.get("text", ""), values)
        started_in = self._client.place.process.cwd
        if name == "open":
            self._opened = on_disk(os.path.join(started_in, result["path"]))
        elif name == "draw" and fields.get("format") in ("svg", "png"):
            path = Path(on_disk(os.path.join(started_in, result["file"])))
            result._picture = path.read_bytes() if path.is_file() else None
        return result

    def _raise_failure(self, reply: Record, exchange: Exchange) -> None:
        """Warnings wait for the reply, since a filter may make errors of them."""
        problem: Exception | None = exchange.raised
        if "error" in reply:
            fields = reply.error.get("data") or {}
            place_arrays(fields, take_arrays(reply.get("tensors", [])))
            result = ENTRIES["verify"].result(fields, reply.error.message) if fields else None
            kind = Refused if reply.status == REFUSED else Error
            problem = problem or failure(kind, self._explained(reply.error.message), result)
        for text in exchange.warnings:
            warnings.warn(self._explained(text), Warning, stacklevel=callers_level())
        if problem:
            raise problem

    def _explained(self, text: str) -> str:
        """The name of the private folder would tell the user nothing."""
        if f"external data {self._client.place.folder}" not in text:
            return text
        return f"{text}\nBytes and a ModelProto do not say where their external data is: give the model's path."

    def _keep_or_remove(self, paths: list[Path], is_remembered: bool) -> None:
        """What was opened, or went into a step, is read for as long as the versions last."""
        if is_remembered:
            self._files += paths
        else:
            remove_files(paths)

    @contextmanager
    def _saved(self, version: Version | None, weights: str) -> Iterator[Path]:
        self._client.check_alive()
        with tempfile.TemporaryDirectory(dir=self._client.place.folder) as folder:
            path = Path(folder, "model.onnx")
            self.call("save", path, version=version, weights=weights)
            yield path

    def _replay(self, options: dict[str, Any]) -> Result:
        last, files, self._files = self.version, self._files, []
        if self._opened:
            self.call("open", self._opened)
        self._files = files
        result = ENTRIES["recover"].result(
            {"steps": 0, "discarded": False, "version": self.version}, "no steps to replay"
        )
        if any(self._client.place.folder.glob("govsh-steps/*.lua")) and self._opened:
            result = self.call("recover", **options)
        if self.version != last and not options.get("discard"):
            text = f"the shell was at {last} and is now at {self.version}; shell.log() shows which steps are back"
            warnings.warn(text, Warning, stacklevel=callers_level())
        return result


def failure(kind: type[Error], message: str, result: Result | None) -> Error:
    error = kind(message)
    error.result = result
    return error


def on_disk(path: str) -> str:
    r"""JSON spells each byte of a path that is not UTF-8 as \xNN."""
    if os.path.exists(path):
        return path
    return re.sub(r"\\x([89a-f][0-9a-f])", lambda found: os.fsdecode(bytes.fromhex(found[1])), path)


def callers_level() -> int:
    """The `stacklevel` of the first frame outside this package, for the function that asks."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    return level


def open(model: Model) -> Shell:
    """Starts a shell on a model: a path, the bytes of an ONNX file, or an `onnx.ModelProto`."""
    if model is None:
        raise Error("open: the model is None, but must be a path, bytes or an onnx.ModelProto")
    return Shell(model)
