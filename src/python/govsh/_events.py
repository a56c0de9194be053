"""Shows what govsh says while a command runs."""

from __future__ import annotations

import sys
import threading

from ._results import Record


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class Progress:
    """One line on standard error, where a user is watching."""

    def __init__(self) -> None:
        self.width = 0

    def show(self, event: Record) -> None:
        is_watched = in_notebook() or (sys.stderr is not None and sys.stderr.isatty())
        if is_watched and threading.current_thread() is threading.main_thread():
            count = f" {event.done:,} of {event.total:,}" if event.get("total") else ""
            self.write(f"{event.text}{count}"[:79])

    def erase(self) -> None:
        if self.width:
            self.write("")

    def write(self, text: str) -> None:
        print(f"\r{text:{self.width}}", end="" if text else "\r", file=sys.stderr, flush=True)
        self.width = len(text)
