"""Shows how far a command has come."""

from __future__ import annotations

import sys
import threading
from typing import Any

from ._results import Record

WIDEST = 79


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class Progress:
    """One line, in a notebook's cell or on a terminal, which is gone afterwards."""

    def __init__(self) -> None:
        self.is_shown = False
        self.display: Any = None

    def show(self, event: Record) -> None:
        if threading.current_thread() is threading.main_thread():
            count = f": {event.done:,} of {event.total:,}" if event.get("total") else ""
            self.write(f"{event.text}{count}"[:WIDEST])

    def erase(self) -> None:
        if self.is_shown:
            self.write("")

    def write(self, text: str) -> None:
        self.is_shown = bool(text)
        if self.display:
            self.display.update({"text/plain": text}, raw=True)
        elif in_notebook():
            self.display = sys.modules["IPython"].display.display({"text/plain": text}, raw=True, display_id=True)
        elif sys.stderr is not None and sys.stderr.isatty():
            print(f"\r{text}\033[K", end="", file=sys.stderr, flush=True)
