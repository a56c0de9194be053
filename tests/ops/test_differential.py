"""Random single nodes, run by govsh and by the oracle. What govsh infers is held against what it computes, too.

GOVSH_CASES is the number of cases for each operator, GOVSH_FIRST_CASE the seed of the first, and GOVSH_OPERATORS a
regular expression for their names. A failure names its case as OPERATOR:SEED.
"""

import faulthandler
from dataclasses import dataclass

import numpy as np
import onnx
import tap
from onnx import helper
from support import batch, oracle
from support.draw import RECIPES, Draw

faulthandler.enable()


@dataclass
class Case:
    draw: Draw
    model: onnx.ModelProto
    sizes: dict
    expected: list | None


def expected_outputs(model, feeds):
    """None where onnxruntime refuses the case, and nothing where it has no kernel for the types."""
    try:
        return oracle.run(model, feeds)
    except Exception as refusal:
        return [] if "Could not find an implementation" in str(refusal) else None


def new_case(name, seed):
    draw = Draw(name, seed)
    RECIPES[name](draw)
    model = draw.model()
    expected = expected_outputs(model, draw.feeds())
    return Case(draw, model, draw.blur(model), expected)


def check_inferred(inferred, got, sizes):
    name = onnx.TensorProto.DataType.Name(helper.np_dtype_to_tensor_dtype(got.dtype)).lower()
    assert inferred["dtype"] == name, f"inferred {inferred}, but computed {name}"
    if "shape" not in inferred:
        return
    functions = {"min": min, "max": max, "broadcast": lambda *all: np.broadcast_shapes(*all)[0]}
    shape = [None if "?" in str(size) else eval(str(size), functions, sizes) for size in inferred["shape"]]
    agrees = len(shape) == got.ndim and all(size in (None, real) for size, real in zip(shape, got.shape))
    assert agrees, f"inferred {inferred['shape']}, which is {shape}, but computed {got.shape}"


def tolerance(draw, want):
    """Sums lose digits to their largest terms, so the absolute part grows with the largest result."""
    if want.dtype.kind != "f":
        return 0, draw.atol
    halves = want.dtype == np.float16 or any(x is not None and x.dtype == np.float16 for x in draw.inputs)
    relative, size = 4e-3 if halves else 2e-5, np.abs(want[np.isfinite(want)]).max(initial=1)
    return relative, max(draw.atol, relative * min(float(size), 30))


def check(case, result):
    assert not result.error or case.expected is None, result.error
    for index, inferred in enumerate([] if result.error else result.types):
        got = batch.read(result.folder, index)
        check_inferred(inferred, got, case.sizes)
        if case.expected:
            batch.require_close(got, case.expected[index], *tolerance(case.draw, case.expected[index]))


def agree(pairs):
    faults = []
    for case, result in pairs:
        try:
            check(case, result)
        except AssertionError as fault:
            faults.append(f"{case.draw.label}: {fault}; with {case.draw}")
    assert not faults, "\n".join([f"{len(faults)} differ", *faults[:5]])
    assert any(case.expected for case, _ in pairs), "the oracle ran none of the cases"


batches, seeds = batch.campaign(RECIPES, 5)
compared = []
for names in batches:
    cases = [new_case(name, seed) for name in names for seed in seeds]
    jobs = [batch.job_of(case.model, case.draw.feeds(), case.draw.number) for case in cases]
    pairs = list(zip(cases, batch.evaluate(jobs)))
    for index, name in enumerate(names):
        tap.case(name, agree, pairs[index * len(seeds) : (index + 1) * len(seeds)])
    compared += [bool(case.expected) for case in cases]
print(f"# the oracle ran {sum(compared)} of {len(compared)} cases of {len(compared) // len(seeds)} operators")
tap.done()
