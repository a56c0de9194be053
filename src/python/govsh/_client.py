"""One request and its reply, with the events, callbacks and interrupts between them."""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ._errors import Died, Error
from ._events import Progress
from ._process import Workplace, ending
from ._results import Record
from ._transfer import Parcel, remove_files

Outcome = TypeVar("Outcome")


@dataclass
class Exchange:
    parcel: Parcel
    progress: Progress = field(default_factory=Progress)
    warnings: list[str] = field(default_factory=list)
    results: list[Record] = field(default_factory=list)
    raised: Exception | None = None
    """By a callback."""


class Client:
    def __init__(self) -> None:
        self.place = Workplace()
        self.close = weakref.finalize(self, self.place.remove)
        self.lock = threading.RLock()
        self.is_called_back = False
        self.is_in_step = True
        """Every request that was sent has had its reply."""
        self.ids = itertools.count(1)
        self.version: str | None = None
        self.death: str | None = None
        try:
            self.place.await_ready()
        except BaseException:
            self.close()
            raise

    def take_turn(self, work: Callable[[Exchange], Outcome]) -> Outcome:
        """Waits for other threads' requests. Unlike a context manager, Ctrl-C cannot leave it half entered."""
        if os.getpid() != self.place.owner:
            raise Error("this shell belongs to the process that opened it; open one in each process")
        with self.lock:
            if self.is_called_back:
                raise Error("this shell is waiting for the function that called it; open another in there")
            self.check_alive()
            exchange = Exchange(Parcel(self.place.folder))
            try:
                return work(exchange)
            finally:
                self.is_called_back = False
                exchange.progress.erase()
                remove_files(exchange.parcel.tensors)

    def check_alive(self) -> None:
        if not self.close.alive:
            raise Error("this shell is closed")
        if self.death:
            raise self.died()

    def died(self) -> Died:
        steps = f", opens the model and replays the steps to {self.version}" if self.version else ""
        return Died(f"govsh {self.death}. shell.recover() starts it again{steps}.")

    def request(self, request: dict[str, Any], exchange: Exchange) -> Record:
        try:
            try:
                return self.converse(request, exchange)
            finally:
                self.catch_up()
        except EOFError:
            self.death = ending(self.place.process.end())
            raise (self.died() if self.close.alive else Error("this shell was closed")) from None

    def converse(self, request: dict[str, Any], exchange: Exchange) -> Record:
        self.catch_up()
        process = self.place.process
        self.is_in_step = False
        process.send({**request, "text": True, "numbers": True, "folder": str(self.place.folder)})
        while "event" in (message := process.receive()):
            self.hear(message, exchange)
        self.is_in_step = True
        self.version = message.get("version")
        return message

    def catch_up(self) -> None:
        """Ctrl-C can strike anywhere. This stops the command, and passes over all up to a new request's reply."""
        if self.is_in_step:
            return
        process, mark = self.place.process, next(self.ids)
        process.interrupt()
        process.send({"id": mark, "line": ""})
        message = Record()
        while message.get("id") != mark:
            with contextlib.suppress(ValueError):
                message = process.receive()
                for tensor in message.get("tensors", []):
                    with contextlib.suppress(FileNotFoundError):
                        os.unlink(tensor["$tensor"])
        self.version = message.get("version")
        self.is_in_step = True

    def hear(self, event: Record, exchange: Exchange) -> None:
        if event.event == "progress":
            exchange.progress.show(event)
            return
        exchange.progress.erase()
        if event.event in ("call", "question"):
            self.place.process.send(self.answer(event, exchange))
        elif event.event == "result":
            exchange.results.append(event)
        elif event.event == "warning":
            exchange.warnings.append(event.text)
        elif event.event == "note":
            print(event.text.rstrip("\n"), file=sys.stderr)
        elif event.event == "output":
            print(event.text, end="")

    def answer(self, event: Record, exchange: Exchange) -> dict[str, Any]:
        self.is_called_back = True
        if exchange.raised is None:
            try:
                if event.event == "question":
                    return {"return": [input(event.text)]}
                if event.function not in exchange.parcel.functions:
                    return {"raise": "a Python function can be called only during the command that was given it"}
                return {"return": exchange.parcel.call_back(event)}
            except Exception as problem:
                exchange.raised = problem
        return {"raise": repr(exchange.raised)}

    def interrupt(self) -> None:
        with contextlib.suppress(EOFError):
            self.place.process.interrupt()

    def revive(self) -> bool:
        """Starts another process if this one has ended, and says whether."""
        with self.lock:
            if not self.close.alive or not (self.death or self.place.process.has_ended()):
                return False
            self.place.process.end()
            self.place.restart()
            self.death, self.is_in_step = None, True
            return True
