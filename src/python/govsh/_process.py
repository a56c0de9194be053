"""A running `govsh --serve`, its lines of JSON, and its end."""

from __future__ import annotations

import contextlib
import json
import os
import secrets
import select
import shutil
import signal
import subprocess
import tempfile
import time
import weakref
from pathlib import Path
from typing import Any

from ._errors import Error
from ._program import environment, program
from ._results import Record

PROTOCOL = 1
SECONDS_TO_END = 3
CHUNK_BYTES = 1 << 16


def read_object(fields: dict[str, Any]) -> Any:
    return float(fields["$number"]) if "$number" in fields else Record(fields)


ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
NUMBERS_DECODER = json.JSONDecoder(object_hook=read_object)
# It calls no Python for each object.
PLAIN_DECODER = json.JSONDecoder(object_hook=Record)


def current_folder() -> str:
    """Empty if it has been removed, which matters only to relative paths."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        return ""


class Process:
    """Reading or writing raises EOFError once it has ended."""

    def __init__(self, folder: Path) -> None:
        try:
            # In a session of its own it gets no Ctrl-C but from Python, and its helpers can be ended with it.
            self.child = subprocess.Popen(
                [program(), "--serve", "--scratch", folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
                env=environment(),
                start_new_session=True,
            )
        except OSError as problem:
            raise Error(f"govsh could not be started: {problem}") from None
        assert self.child.stdin and self.child.stdout
        self.requests, self.replies = self.child.stdin, self.child.stdout
        self.cwd = current_folder()
        self.unread = bytearray()
        self.arrivals = select.poll()
        self.arrivals.register(self.replies, select.POLLIN)
        RUNNING.add(self)

    def send(self, message: dict[str, Any]) -> None:
        # A path that is not UTF-8 goes as its bytes.
        self.write(ENCODER.encode(message).encode(errors="surrogateescape") + b"\n")

    def interrupt(self) -> None:
        """The first line break ends a request that Ctrl-C has cut short."""
        self.write(b'\n{"interrupt":true}\n')

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[os.write(self.requests.fileno(), rest) :]
        except (BrokenPipeError, ValueError):
            raise EOFError from None

    def read_line(self) -> bytearray:
        searched = 0
        while (end := self.unread.find(b"\n", searched)) < 0:
            searched = len(self.unread)
            # The viewer's copies of govsh hold the pipe open too, so its end alone would not tell.
            while not self.arrivals.poll(200):
                if self.has_ended():
                    raise EOFError
            chunk = b"" if self.replies.closed else os.read(self.replies.fileno(), CHUNK_BYTES)
            if not chunk:
                raise EOFError
            self.unread += chunk
        line = self.unread[:end]
        del self.unread[: end + 1]
        return line

    def receive(self) -> Record:
        line = self.read_line().decode()
        message: Record = (NUMBERS_DECODER if '"$number"' in line else PLAIN_DECODER).decode(line)
        return message

    def has_ended(self) -> bool:
        """It is not reaped here, so the number of its group stays taken."""
        try:
            return os.waitid(os.P_PID, self.child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
        except ChildProcessError:
            return True

    def hang_up(self) -> None:
        self.requests.close()
        self.replies.close()

    def end(self) -> int:
        """Ends it and whatever it has started. Returns its status, or less than 0 for a signal."""
        self.hang_up()
        if self.child.returncode is None:
            deadline = time.monotonic() + SECONDS_TO_END
            while not self.has_ended() and time.monotonic() < deadline:
                time.sleep(0.001)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.child.pid, signal.SIGKILL)
        return self.child.wait()


RUNNING: weakref.WeakSet[Process] = weakref.WeakSet()


def disown_all() -> None:
    """govsh ends when its pipes close, so a fork of Python must not hold them open."""
    for process in RUNNING:
        process.hang_up()
        process.child.returncode = 0


os.register_at_fork(after_in_child=disown_all)


class Workplace:
    """A scratch folder and the process in it. govsh makes the folder, and removes it even if Python is killed."""

    def __init__(self) -> None:
        self.owner = os.getpid()
        self.folder = Path(tempfile.gettempdir(), f"govsh-{secrets.token_hex(8)}")
        self.process = Process(self.folder)

    def await_ready(self) -> None:
        try:
            protocol = self.process.receive().get("protocol")
        except EOFError:
            raise Error(f"govsh could not start: it {ending(self.process.end())}") from None
        if protocol != PROTOCOL:
            raise Error(f"{program()} speaks protocol {protocol}, not {PROTOCOL}; install govsh again")

    def restart(self) -> None:
        self.process = Process(self.folder)
        self.await_ready()

    def remove(self) -> None:
        if os.getpid() == self.owner:
            self.process.end()
            shutil.rmtree(self.folder, ignore_errors=True)


def ending(status: int) -> str:
    if status >= 0:
        return f"ended with status {status}"
    hint = ", as when memory runs out" if -status == signal.SIGKILL else ""
    return f"was ended by signal {-status} ({signal.strsignal(-status)}{hint})"
