"""What commands return, and how that shows itself in a notebook."""

from __future__ import annotations

import html
import keyword
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, SupportsIndex

SHOWN_ROWS, SHOWN_LINES, VIEWER_PIXELS = 50, 500, 640
TEXT_STYLE = "font-family:monospace;line-height:1.3;white-space:pre;overflow:auto;max-height:36em"


def spelled(name: str) -> str:
    """A name as Python can write it: `pass` is `pass_`."""
    return f"{name}_" if keyword.iskeyword(name) else name


def unspelled(name: str) -> str:
    return name[:-1] if name.endswith("_") and keyword.iskeyword(name[:-1]) else name


class Record(dict[str, Any]):
    """A JSON object: a dict whose keys are attributes too."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        try:
            return self[unspelled(name)]
        except KeyError:
            raise AttributeError(f"no field {name!r}; there are {', '.join(self)}") from None

    def __dir__(self) -> Iterable[str]:
        return [*super().__dir__(), *map(spelled, self)]


def cell_text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(cell_text, value))
    if isinstance(value, dict):
        return ", ".join(f"{key}: {cell_text(item)}" for key, item in value.items())
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def html_row(tag: str, values: Iterable[Any]) -> str:
    cells = (f'<{tag} style="text-align:left">{html.escape(cell_text(value))}</{tag}>' for value in values)
    return f"<tr>{''.join(cells)}</tr>"


class Table(list[Record]):
    """A list of records, which a notebook shows as a table and `pandas.DataFrame` takes."""

    def _repr_html_(self) -> str:
        rows = self[:SHOWN_ROWS]
        columns = sorted({key for row in rows for key in row}, key=lambda key: (key not in ("name", "op"), key))
        body = "".join(html_row("td", map(row.get, columns)) for row in rows)
        more = f"<p>and {len(self) - len(rows):,} more</p>" if len(self) > len(rows) else ""
        return f"<table><thead>{html_row('th', columns)}</thead><tbody>{body}</tbody></table>{more}"


class Result:
    """What a command returned.

    The fields that its help lists are attributes, and None where absent. `str` gives what the prompt would print. The
    result of a check is true only if the check said yes. That of `eval` is also indexed by the names of its values.
    Those of `nodes` and `match` are like lists of what they found.
    """

    _tables: ClassVar[tuple[str, ...]] = ()
    _declared: ClassVar[tuple[str, ...]] = ()

    def __init__(self, fields: dict[str, Any], text: str, arrays: dict[str, Any] | None = None) -> None:
        self._fields = {name: Table(item) if name in self._tables else item for name, item in fields.items()}
        self._text = text.rstrip("\n")
        self._arrays = arrays or {}
        self._picture: bytes | None = None

    def to_dict(self) -> dict[str, Any]:
        """The fields."""
        return dict(self._fields)

    def keys(self) -> list[str]:
        """The names of the computed values if there are any, and otherwise of the fields."""
        return list(self._arrays or self._fields)

    def _found(self) -> Table | None:
        """The rows of a result that is a selection."""
        rows = self._fields.get("matches", self._fields.get("nodes"))
        return rows if isinstance(rows, Table) and "count" in self._declared else None

    def __iter__(self) -> Iterator[Any]:
        found = self._found()
        return iter(self.keys() if found is None else found)

    def __len__(self) -> int:
        found = self._found()
        return len(self.keys() if found is None else found)

    def __getitem__(self, key: str | SupportsIndex) -> Any:
        if not isinstance(key, str):
            return (self._found() or list(self._arrays.values()))[key]
        source = self._arrays or self._fields
        if key not in source:
            raise KeyError(f"no {key!r}; there are {', '.join(source)}")
        return source[key]

    def _field(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._fields and name not in self._declared:
            raise AttributeError(f"no field {name!r}; there are {', '.join(self._declared or self._fields)}")
        return self._fields.get(name)

    # A type checker that saw this would pass any misspelt field.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            return self._field(unspelled(name))

    def __dir__(self) -> Iterable[str]:
        return [*super().__dir__(), *map(spelled, {*self._declared, *self._fields})]

    def __bool__(self) -> bool:
        return bool(self._fields.get("ok", self._found() != []))

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        lines = self._text.split("\n")
        more = [f"... and {len(lines) - SHOWN_LINES:,} more lines, which print() shows"]
        return "\n".join(lines if len(lines) <= SHOWN_LINES else lines[:SHOWN_LINES] + more)

    def _picture_as(self, wanted: str) -> bytes | None:
        return self._picture if self._fields.get("format") == wanted else None

    def _repr_svg_(self) -> str | None:
        picture = self._picture_as("svg")
        return picture.decode() if picture else None

    def _repr_png_(self) -> bytes | None:
        return self._picture_as("png")

    def _repr_html_(self) -> str | None:
        if self._picture:
            return None
        if "url" in self._declared:
            url = html.escape(self["url"])
            frame = f'<iframe src="{url}" style="width:100%;height:{VIEWER_PIXELS}px;border:0"></iframe>'
            return f'{frame}<a href="{url}" target="_blank" rel="noreferrer">Open in a tab</a>'
        return f'<pre style="{TEXT_STYLE}">{html.escape(repr(self))}</pre>'


if TYPE_CHECKING:

    class AnyResult(Result):
        """Of a command that a type checker does not know."""

        def __getattr__(self, name: str) -> Any: ...

else:
    AnyResult = Result
