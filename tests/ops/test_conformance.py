"""ONNX's own node cases, from the installed onnx package. docs/operators.md explains each exception."""

import json
import re
from pathlib import Path

import onnx
import tap
from support import batch

SUITE = Path(onnx.__file__).parent / "backend/test/data/node"
UNSUPPORTED = re.compile(r"test_image_decoder_.*")
OTHER_RANDOM_STREAM = re.compile(r"test_bernoulli.*")
NOISE_EXPECTED = re.compile(r"test_dft_inverse(_opset19)?")

cases = sorted(path.parent for path in SUITE.glob("*/model.onnx"))
results = dict(zip(cases, batch.evaluate([(case / "model.onnx", case / "test_data_set_0") for case in cases])))


def outputs_of(case):
    assert not results[case].error, results[case].error
    model = onnx.ModelProto.FromString((case / "model.onnx").read_bytes())
    for index, output in enumerate(model.graph.output):
        yield [batch.read(folder, index, output.type) for folder in (results[case].folder, case / "test_data_set_0")]


def gives_expected_outputs(case, atol=1e-7):
    own = json.loads((case / "data.json").read_text()) if (case / "data.json").exists() else {}
    for got, want in outputs_of(case):
        rtol = 2**-6 if str(getattr(want, "dtype", "")) == "bfloat16" else own.get("rtol", 1e-3)
        batch.require_close(got, want, rtol, own.get("atol", atol))


def gives_expected_types(case):
    for got, want in outputs_of(case):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)


def is_refused(case):
    assert "cannot evaluate" in results[case].error


@tap.test
def the_whole_suite_is_there():
    assert len(cases) == 1765


for case in cases:
    if UNSUPPORTED.fullmatch(case.name):
        tap.case(f"{case.name} is refused", is_refused, case)
    elif OTHER_RANDOM_STREAM.fullmatch(case.name):
        tap.case(f"{case.name}, but for the draws", gives_expected_types, case)
    elif NOISE_EXPECTED.fullmatch(case.name):
        tap.case(f"{case.name}, but for 2e-7 where 0 is exact", gives_expected_outputs, case, 3e-7)
    else:
        tap.case(case.name, gives_expected_outputs, case)
tap.done()
