"""Look into ONNX models and change them safely.

    with govsh.open("model.onnx") as shell:
        shell.optimize()
        shell.save("small.onnx")

Each command of govsh is a method of `Shell`, and `shell.help()` lists them.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from ._errors import Died, Error, Refused, Warning

if TYPE_CHECKING:
    from . import testing
    from ._commands import __version__
    from ._results import Record, Result, Table
    from ._shell import Shell, open

__all__ = [
    "Died",
    "Error",
    "Record",
    "Refused",
    "Result",
    "Shell",
    "Table",
    "Warning",
    "__version__",
    "open",
    "testing",
]

# The `govsh` command starts through this package, and must not wait for NumPy.
_HOMES = {
    "__version__": "_commands",
    "Record": "_results",
    "Result": "_results",
    "Table": "_results",
    "Shell": "_shell",
    "open": "_shell",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "testing":
            return importlib.import_module(".testing", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module 'govsh' has no attribute {name!r}")
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
