"""runtime=onnxruntime, against the real library and against one that is made to misbehave."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import tap
from onnx import numpy_helper

LIBRARY = os.environ["GOVSH_ONNXRUNTIME"]
BERT = tap.ROOT / "share/examples/bert.onnx"
THERE = "runtime=onnxruntime"

# The real library, but for its function Run, the tenth.
WRAPPER = """
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
typedef struct { void **(*functions)(unsigned); const char *(*release)(void); } Entrance;
static void *table[200];
static void run(void) { ACTION; }
static const char *release(void) { return "1.2.3"; }
static void **functions(unsigned version) {
    Entrance *(*real)(void) = dlsym(dlopen(REAL, RTLD_NOW), "OrtGetApiBase");
    memcpy(table, real()->functions(version), sizeof table);
    table[9] = run;
    return IS_OLD ? NULL : table;
}
Entrance *ENTRANCE(void) { static Entrance entrance = {functions, release}; return &entrance; }
"""

# The runtime's optimizer joins two steps of quantization that have different scales.
REQUANTIZED = """g (float[n,4] x) => (float[n,4] y)
    <float fine = {0.125}, float coarse = {1}, uint8 zero = {128}> {
    a = Neg (x)  b = Add (a, a)  c = QuantizeLinear (b, fine, zero)  d = DequantizeLinear (c, fine, zero)
    e = QuantizeLinear (d, coarse, zero)  [last] f = DequantizeLinear (e, coarse, zero)
    h = Sin (f)  y = Mul (h, x) }"""
NO_KERNEL = "g (double[1,1,2] x) => (double[1,1,2] y) { a = Neg (x)  b = Tan (a)  y = Abs (b) }"


def write(text, opset=18, name="in.onnx"):
    path = tap.folder() / name
    imports = f'"" : {opset}, "ai.onnx.ml" : 1, "com.microsoft" : 1'
    onnx.save(onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> {text}"), path)
    return path


def ask(path, line, status=0):
    return json.loads(tap.govsh("--json", path, "-c", line, status=status).stdout.splitlines()[-1])


def complaint(path, line, **options):
    return tap.govsh(path, "-c", line, status=2, **options).stderr


def wrapped(action="", is_old=0, entrance="OrtGetApiBase"):
    path = tap.folder() / "lib fake.so"
    defined = [f'-DREAL="{LIBRARY}"', f"-DACTION={action}", f"-DIS_OLD={is_old}", f"-DENTRANCE={entrance}"]
    subprocess.run(["cc", "-shared", "-fPIC", "-o", path, *defined, "-xc", "-"], input=WRAPPER, text=True, check=True)
    return f"set onnxruntime='{path}'"


@tap.test
def eval_gives_the_bits_that_the_python_package_does():
    folder = tap.folder()
    feeds = {name: np.array([[1, 0, 1]]) for name in ("input_ids", "attention_mask", "token_type_ids")}
    np.savez(folder / "in.npz", **feeds)
    ask(BERT, f"eval {THERE} inputs='{folder}/in.npz' save='{folder}/out.npz'")
    wanted = onnxruntime.InferenceSession(BERT).run(["last_hidden_state"], feeds)[0]
    assert np.array_equal(np.load(folder / "out.npz")["last_hidden_state"], wanted)
    assert len(ask(BERT, f"eval op:Softmax {THERE}")["values"]) == 4


def agrees(text):
    assert ask(write(text, 20), f"diverge {THERE}")["ok"]


for name, text in {
    "strings": "g (string[2] a, string[2] b) => (string[2] y) { y = StringConcat (a, b) }",
    "a sequence": "g (float[4] x) => (seq(float[1]) y) { y = SplitToSequence (x) }",
    "maps": "g (float[1,2] x) => (seq(map(int64, float)) y) { y = ai.onnx.ml.ZipMap <classlabels_int64s=[3,4]> (x) }",
    "an optional": "g (float[2] x) => (optional(float[2]) y) { y = Optional (x) }",
    "a Dropout that draws nothing": "g (float[2] x) => (float[2] y) { y = Dropout (x) }",
    "the tail of a Sigmoid": "g (float[1] x) => (float[1] y) { y = Sigmoid (x) }",
}.items():
    tap.case(f"it agrees on {name}", agrees, text)


@tap.test
def verify_measures_samples_in_the_runtime():
    path, folder = write("g (float[n] x) => (float[n] y) { y = Tanh (x) }"), tap.folder() / "samples"
    folder.mkdir()
    data = np.random.default_rng(0).standard_normal((2, 500)).astype(np.float32)
    for index, x in enumerate(data):
        np.savez(folder / f"{index}.npz", x=x)
    lines = f"rewrite 'Tanh(x) => Softsign(x)' force=true; verify {THERE} samples='{folder}'"
    snr = 10 * np.log10(np.sum(np.tanh(data) ** 2) / np.sum((np.tanh(data) - data / (1 + abs(data))) ** 2))
    found = ask(path, f"{lines} snr={snr - 1}")
    assert (found["verdict"], found["sample_count"]) == ("approximate", 2), found
    assert abs(found["fidelity"]["snr"] - snr) < 0.01
    assert ask(path, f"{lines} snr={snr + 1}", 1)["verdict"] == "different"


@tap.test
def diverge_names_the_node_and_the_optimizer():
    path = write(REQUANTIZED)
    found = ask(path, f"diverge {THERE}", 1)
    assert (found["place"], found["value"], found["optimizer"]) == ('DequantizeLinear "last"', "f", "basic"), found
    assert ask(path, f"diverge {THERE} optimizer=off")["ok"]


@tap.test
def reduce_writes_a_report_that_fails_in_the_python_package():
    folder = tap.folder() / "report"
    assert ask(write(REQUANTIZED), f"reduce '{folder}' {THERE}")["nodes"] == 4
    given, wanted = (onnx.load_tensor(folder / f"test_data_set_0/{side}_0.pb") for side in ("input", "output"))
    got = onnxruntime.InferenceSession(folder / "model.onnx").run(None, {given.name: numpy_helper.to_array(given)})
    assert not np.allclose(got[0], numpy_helper.to_array(wanted))
    assert "nothing to reduce" in complaint(BERT, f"reduce '{folder}2' {THERE}")


@tap.test
def verify_and_bisect_see_what_only_the_runtime_shows():
    path = write(REQUANTIZED.replace("e = QuantizeLinear (d,", "i = Sin (d)  e = QuantizeLinear (i,"))
    assert ask(path, f"optimize; verify {THERE}")["ok"]
    assert ask(path, f"rewrite 'Neg(x) => x' force=true; verify {THERE}", 1)["value"] == "y"
    path = write("g (float[2] x) => (float[2] y) { a = Neg (x)  y = Tan (a) }")
    assert ask(path, f"port x scale=2; verify {THERE}", 3)["verdict"] == "undecided"
    steps = "set loadable=false; rename a b; convert double; rename x z"
    assert ask(path, f"{steps}; verify")["ok"]
    found = ask(path, f"{steps}; bisect {THERE}")
    assert found["step"] == "@2" and "Tan" in found["reason"], found


@tap.test
def operators_that_govsh_lacks_are_compared_there():
    text = "g (float[2,2] x) => (float[2,2] y) { a = Abs (x)  y = com.microsoft.MurmurHash3 (a) }"
    path = write(text.replace("float[2,2] y", "uint32[2,2] y"))
    assert ask(path, f"verify '{path}' {THERE}")["verdict"] == "identical"
    assert ask(path, f"diverge {THERE}", 3)["verdict"] == "undecided"


@tap.test
def random_outputs_are_undecided():
    assert (
        "random"
        in ask(write("g (float[2] x) => (float[2] y) { y = RandomNormalLike (x) }"), f"diverge {THERE}", 3)["reason"]
    )


@tap.test
def a_refusal_has_the_runtimes_words_and_the_node():
    path = write(NO_KERNEL)
    for said in ask(path, f"diverge {THERE}", 1)["reason"], complaint(path, f"eval {THERE}"), complaint(path, "bench"):
        assert 'Tan "b"' in said and "Could not find an implementation" in said, said
    assert ask(path, f"reduce '{tap.folder()}/report' {THERE}")["nodes"] == 1
    assert ask(path, "check")["ok"] and ask(BERT, f"check {THERE}")["ok"]
    assert [fault["node"] for fault in ask(path, f"check {THERE}", 1)["faults"]] == ["b"]
    path = write("g (float[2] x, int64[1] i) => (float[1] y) { y = Gather (x, i) }")
    assert 'to run the model at Gather "y"' in complaint(path, f"input i 5; eval {THERE}")


@tap.test
def a_crash_and_a_hang_are_findings():
    path = write("g (float[2] x) => (float[2] y) { y = Neg (x) }")
    assert "crashes running" in ask(path, f"{wrapped('abort()')}; diverge {THERE}", 1)["reason"]
    assert "hangs running" in complaint(path, f"{wrapped('pause()')} runtime_time=1; eval {THERE}")


@tap.test
def an_interrupt_ends_a_hang():
    sign = tap.folder() / "running"
    line = wrapped(f'symlink("x", "{sign}"); pause()') + f"; eval {THERE}"
    with subprocess.Popen([os.environ["GOVSH"], BERT, "-c", line], stderr=subprocess.PIPE) as shell:
        while shell.poll() is None and not sign.is_symlink():
            time.sleep(0.02)
        shell.send_signal(signal.SIGINT)
        assert shell.wait(30) in (130, -signal.SIGINT)


@tap.test
def the_runtime_stores_no_telemetry():
    home = tap.folder()
    tap.govsh(BERT, "-c", f"eval {THERE}", env={"HOME": str(home), "GOVSH_ONNXRUNTIME": LIBRARY})
    assert not list(home.iterdir())


@tap.test
def a_wrong_library_gets_a_clear_error():
    for setting, part in [
        ("set onnxruntime=/no/such.so", "No such file"),
        (f"set onnxruntime='{BERT}'", "cannot be loaded"),
        (wrapped(entrance="other"), "is not onnxruntime"),
        (wrapped(is_old=1), "1.2.3, which is too old"),
    ]:
        assert part in complaint(BERT, f"{setting}; eval {THERE}"), part


@tap.test
def the_library_is_found_through_python3_or_asked_for():
    bare = {key: value for key, value in os.environ.items() if key != "GOVSH_ONNXRUNTIME"}
    tap.govsh(BERT, "-c", f"eval {THERE}", env={**bare, "PATH": f"{Path(sys.executable).parent}:{bare['PATH']}"})
    if subprocess.run("ldconfig -p | grep -q libonnxruntime", shell=True).returncode:
        assert "pip install onnxruntime" in complaint(BERT, f"eval {THERE}", env={**bare, "PATH": str(tap.folder())})


@tap.test
def profile_charges_a_fusion_to_its_convolution():
    path = write("""g (float[1,16,8,8] x) => (float[1,16,8,8] y) <int64[4] s = {16,16,3,3}> {
        w = ConstantOfShape (s)  [conv] c = Conv <pads = [1,1,1,1]> (x, w)  r = Relu (c)  [sine] y = Sin (r) }""")
    nodes = {node["name"]: node for node in ask(path, f"profile {THERE}")["nodes"]}
    assert set(nodes) == {"conv", "sine"} and "Conv" in nodes["conv"]["op"], nodes
    assert nodes["conv"]["arithmetic"] >= 2 * 16 * 16 * 9 * 64
    names = {node.name for node in onnx.load(BERT).graph.node}
    assert {node["name"] for node in ask(BERT, f"profile {THERE}")["nodes"]} <= names


@tap.test
def bench_gives_both_sides_on_shared_inputs():
    report = ask(BERT, "rename input_ids ids; bench seconds=0")
    assert [side["name"] for side in report["sides"]] == ["@0", "@1"] and report["rounds"] == 12
    assert report["interval"][0] <= report["ratio"] <= report["interval"][1]
    assert report["sizes"] == {"batch": 1, "sequence": 64}
    assert all(side["peak_bytes"] > 1 << 20 and side["load"]["median"] > 0 for side in report["sides"])
    assert "ratio" not in ask(BERT, "bench seconds=0")


tap.done()
