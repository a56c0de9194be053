"""Times the Python package, over the program that is being measured. The times are always elapsed ones."""

import os
import sys
import timeit
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from measure import HERE

sys.path.append(str(HERE.parent / "python"))
from stage import stage

CALLS, ELEMENTS = 200, 25_000_000
LUA_LOOP = """(function() local clock = require("govsh.core.system").clock local start = clock() \
for _ = 1, {count} do gov.{call} end return clock() - start end)()"""
LARGE = """<ir_version: 10, opset_import: ["": 21]>
g (float[n] x) => (int64[1] length, float[n] same) { length = Shape(x) same = Identity(x) }"""


def shell(folder: Path) -> Any:
    stage(Path(os.environ["GOVSH"]), folder)
    sys.path.insert(0, str(folder))
    import govsh

    return govsh.Shell()


def small_calls(shell: Any, rounds: int) -> Iterator[tuple[str, float, float]]:
    """Each call, with its mean seconds from Python and from Lua."""
    shell.open(HERE.parents[1] / "share/examples/bert.onnx")
    for call in "info()", 'nodes("op:Tanh")', 'match("Erf(x)")':
        ours = min(timeit.repeat(f"shell.{call}", globals={"shell": shell}, number=CALLS, repeat=rounds))
        in_lua = min(shell.run(LUA_LOOP.format(count=CALLS, call=call)).values[0] for _ in range(rounds))
        yield call, ours / CALLS, in_lua / CALLS


def large_array(shell: Any, rounds: int) -> Iterator[tuple[str, float]]:
    array = np.random.default_rng(0).random(ELEMENTS, np.float32)
    shell.open(onnx.parser.parse_model(LARGE))
    yield "to `eval`", min(timeit.repeat(lambda: shell.eval("length", inputs={"x": array}), number=1, repeat=rounds))
    shell.input("x", array)
    assert np.array_equal(shell.eval("same")["same"], array)
    yield "from `eval`", min(timeit.repeat(lambda: shell.eval("same"), number=1, repeat=rounds))
