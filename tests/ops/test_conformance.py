"""ONNX's own node cases, from the installed onnx package. docs/operators.md explains each exception."""

import json
import re

import ml_dtypes
import node_cases
import onnx
import tap
from support import batch, oracle

SUITE = node_cases.folder()
UNSUPPORTED = re.compile(r"test_image_decoder_.*")
OTHER_RANDOM_STREAM = re.compile(r"test_bernoulli.*")
# Each kind, with the relative and absolute error that its reason accounts for.
ROUNDED_OTHERWISE = {
    r"test_dft_inverse(_opset19)?": (1e-3, 3e-7),
    r"test_attention_4d_causal_fp16_expanded": (2e-3, 0),
    r"test_logsoftmax_small_log_probability_float16_.*_expanded.*": (1e-3, 2**-11),
    r"test_logsoftmax_small_log_probability_float32_.*_expanded.*": (1e-3, 2**-24),
    r"test_logsoftmax_small_log_probability_float64_.*_expanded.*": (1e-3, 2**-53),
}
OUT_OF_RANGE = re.compile(r"test_cast(like)?_FLOAT(16)?_to_U?INT[24](_expanded)?")
COUNTS_BEYOND_PADDING = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"

cases = sorted(path.parent for path in SUITE.glob("*/model.onnx"))
results = dict(zip(cases, batch.evaluate([(case / "model.onnx", case / "test_data_set_0") for case in cases])))


def outputs_of(case):
    assert not results[case].error, results[case].error
    model = onnx.ModelProto.FromString((case / "model.onnx").read_bytes())
    for index, output in enumerate(model.graph.output):
        yield [batch.read(folder, index, output.type) for folder in (results[case].folder, case / "test_data_set_0")]


def gives_expected_outputs(case, tolerances=None):
    own = json.loads((case / "data.json").read_text())
    for got, want in outputs_of(case):
        rtol = 2**-6 if str(getattr(want, "dtype", "")) == "bfloat16" else own["rtol"]
        batch.require_close(got, want, *(tolerances or (rtol, own["atol"])))


def gives_expected_types(case):
    for got, want in outputs_of(case):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)


def input_of(case):
    return onnx.numpy_helper.to_array(onnx.load_tensor(case / "test_data_set_0/input_0.pb"))


def casts_what_is_in_range(case):
    ((got, want),) = outputs_of(case)
    limits, x = ml_dtypes.iinfo(want.dtype), input_of(case)
    fits = (x >= limits.min) & (x <= limits.max)
    assert fits.any() and got.shape == want.shape
    batch.require_close(got[fits], want[fits], 0, 0)


def agrees_with_onnxruntime(case):
    ((got, _),) = outputs_of(case)
    batch.require_close(got, oracle.run(onnx.load(case / "model.onnx"), {"x": input_of(case)})[0], 1e-3, 1e-6)


def is_refused(case):
    assert "cannot evaluate" in results[case].error


@tap.test
def the_whole_suite_is_there():
    assert len(cases) == 2228


for case in cases:
    if UNSUPPORTED.fullmatch(case.name):
        tap.case(f"{case.name} is refused", is_refused, case)
    elif OTHER_RANDOM_STREAM.fullmatch(case.name):
        tap.case(f"{case.name}, but for the draws", gives_expected_types, case)
    elif kinds := [kind for kind in ROUNDED_OTHERWISE if re.fullmatch(kind, case.name)]:
        tap.case(f"{case.name}, but for a rounding", gives_expected_outputs, case, ROUNDED_OTHERWISE[kinds[0]])
    elif OUT_OF_RANGE.fullmatch(case.name):
        tap.case(f"{case.name}, where it is defined", casts_what_is_in_range, case)
    elif case.name == COUNTS_BEYOND_PADDING:
        tap.case(f"{case.name}, as onnxruntime has it", agrees_with_onnxruntime, case)
    else:
        tap.case(case.name, gives_expected_outputs, case)
tap.done()
