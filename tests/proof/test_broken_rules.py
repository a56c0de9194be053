"""No application of an optimizer rule is proved once its right side is broken, unless onnxruntime finds no fault in it
either, as after trading the operands of an Add.

GOVSH_SEED sets the seed, and GOVSH_WAYS the number of ways in which each instance is broken.
"""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import tap
from runtime import agree, attempt

WAYS = os.environ.get("GOVSH_WAYS", "1" if os.environ.get("GOVSH_SANITIZED") else "4")


def check(row):
    for stem in map(Path, row["proved"]):
        before, after = (onnx.load(f"{stem}.{side}.onnx") for side in "ab")
        feeds = [dict(np.load(path)) for path in sorted(stem.parent.glob(f"{stem.name}.*.npz"))]
        for wanted, got in zip(attempt(before, feeds), attempt(after, feeds), strict=True):
            rtol = 2e-2 if wanted and any(output.dtype == np.float16 for output in wanted) else 1e-4
            assert wanted is None or agree(wanted, got, rtol), "\n".join(map(onnx.printer.to_text, [before, after]))


said = tap.govsh(
    tap.ROOT / "tests/lib/break_rules.lua", tap.folder(), os.environ.get("GOVSH_SEED", 0), WAYS, timeout=3600
)
rows = [json.loads(line) for line in said.stdout.splitlines()]
for row in rows:
    tap.case(row["rule"], check, row)
totals = {key: sum(row[key] for row in rows) for key in ("sound", "sound_proved", "broken")}
print("#", totals, "proved though changed:", sum(len(row["proved"]) for row in rows))


@tap.test
def most_applications_are_proved_until_they_are_broken():
    assert totals["sound_proved"] > totals["sound"] / 2
    assert totals["broken"] > totals["sound"] / 2


tap.done()
