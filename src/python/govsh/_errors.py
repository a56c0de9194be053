"""What govsh raises and warns of."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._results import AnyResult, Record


class Error(Exception):
    """A command failed. The shell lives on, and its model is as it was."""

    __module__ = "govsh"
    result: AnyResult | Any = None
    """What the command found all the same, such as the values that `eval` could compute."""


class Refused(Error):
    """A change failed its check. The fields of `result`, such as `verdict` and `place`, are attributes."""

    __module__ = "govsh"

    @property
    def counterexample(self) -> Record | Any:
        """The `inputs` as arrays, the `value` that differs, and its `expected` and `found` element."""
        return self.result.to_dict().get("counterexample") if self.result is not None else None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or self.result is None:
            raise AttributeError(name)
        return getattr(self.result, name)


class Died(Error):
    """The shell's process has ended unasked. `Shell.recover` starts another, and replays the steps."""

    __module__ = "govsh"


class Warning(UserWarning):
    """What govsh would print as a warning, such as that a change could not be checked."""

    __module__ = "govsh"
