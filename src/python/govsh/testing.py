"""For pytest and other test runners."""

from __future__ import annotations

from typing import Any

from ._commands import VerifyResult
from ._methods import Model
from ._shell import open

__all__ = ["assert_same"]

ONLY_FOR_VERIFY = ("trials", "save")


def assert_same(a: Model, b: Model, **options: Any) -> VerifyResult:
    """Raises AssertionError unless model `b` gives the results of `a`, and names the first node that differs.

    It also fails where govsh cannot decide. The options are those of `verify`, such as `rtol`, `inputs` or `runtime`,
    and its result is returned.
    """
    __tracebackhide__ = True
    with open(b) as shell:
        verdict = shell.verify(a, **options)
        if verdict.ok:
            return verdict
        report = str(verdict).partition("\n")[2]
        if verdict.verdict != "different":
            raise AssertionError(f"govsh could not decide whether the models are the same\n{report}")
        place = verdict.place
        if verdict.counterexample:
            first = shell.diverge(a, **{key: value for key, value in options.items() if key not in ONLY_FOR_VERIFY})
            if first.verdict == "different" and first.place:
                place, report = first.place, str(first).partition("\n")[2]
    raise AssertionError(f"the models differ{f', first at {place}' if place else ''}\n{report}")
