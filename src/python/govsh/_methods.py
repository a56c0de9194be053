"""What the methods that the build writes into _commands.py stand on."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar, cast

from numpy.typing import ArrayLike

from ._errors import Error
from ._results import Result, unspelled

if TYPE_CHECKING:
    from onnx import ModelProto
else:

    class ModelProto:
        """Stands for onnx's in annotations, since that package is optional."""


File: TypeAlias = str | os.PathLike[str]
Model: TypeAlias = File | bytes | ModelProto
Version: TypeAlias = Model | Result
Selection: TypeAlias = str | Sequence[str] | Result
Inputs: TypeAlias = File | Mapping[str, Any] | Result
Samples: TypeAlias = File | Iterable[Mapping[str, Any]]
Tensors: TypeAlias = File | ArrayLike | Mapping[str, Any] | Result

Method = TypeVar("Method", bound=Callable[..., Any])


class Entry(NamedTuple):
    """What a client needs of a row in the table of commands. Parameters have their types by name."""

    args: dict[str, str]
    options: dict[str, str]
    keys: str | None
    changes: bool
    result: type[Result] = Result

    @staticmethod
    def of(described: Mapping[str, Any]) -> Entry:
        args, options = ({item["name"]: item["type"] for item in described[kind]} for kind in ("args", "options"))
        return Entry(args, options, described.get("keys", {}).get("type"), described["changes"])


def command(declared: Method) -> Method:
    """Gives a declaration its body. govsh checks the arguments, since it can name the choices."""

    @functools.wraps(declared)
    def method(self: Any, /, *args: Any, **options: Any) -> Any:
        try:
            return self.call(unspelled(declared.__name__), *args, **options)
        except Error as error:
            # The frames of this package would only push the user's own out of sight.
            __tracebackhide__ = True
            raise error.with_traceback(None) from None

    return cast(Method, method)
