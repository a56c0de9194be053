"""Files that are foreign, damaged, past a limit, or changed by others; and saves that fail."""

import io
import json
import os
import pickle
import resource
import subprocess
import zipfile

import numpy as np
import onnx
import tap
from onnx import TensorProto, helper, numpy_helper

BERT = (tap.EXAMPLES / "bert.onnx").read_bytes()
HEADER = '<ir_version: 10, opset_import: ["" : 21, "l" : 1]>\n'
SANITIZED = "GOVSH_SANITIZED" in os.environ


def within_limits():
    """One second, and 2 GB of address space, of which the sanitizers reserve far more."""
    if not SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (1, 1))


def refuses(content, part, lines="info", status=2):
    path = tap.folder() / ("m.onnxtxt" if isinstance(content, str) else "m.onnx")
    path.write_bytes((HEADER + content).encode() if isinstance(content, str) else content)
    ran = tap.govsh(path, "-c", lines, status=status, preexec_fn=within_limits)
    assert part in ran.stderr + ran.stdout, ran.stderr + ran.stdout


def checkpoint():
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({}, 2))
    return out.getvalue()


def safetensors():
    header = json.dumps({"w": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}).encode()
    return len(header).to_bytes(8, "little") + header + bytes(4)


def field(number, payload):
    size, head = len(payload), bytearray([number << 3 | 2])
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes(head) + bytes([size]) + payload


def nested_graphs(depth):
    graph = b""
    for _ in range(depth):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    return field(7, graph)


def nested_types(depth):
    declared = b""
    for _ in range(depth):
        declared = field(4, field(1, declared))
    return field(7, field(11, field(1, b"x") + field(2, declared)))


def holding(**tensor):
    graph = helper.make_graph([helper.make_node("Neg", ["w"], ["y"])], "g", [], [onnx.ValueInfoProto(name="y")])
    graph.initializer.add(name="w", data_type=TensorProto.FLOAT, **tensor)
    return helper.make_model(graph).SerializeToString()


def vast_sparse():
    values, indices = numpy_helper.from_array(np.float32([1]), "w"), numpy_helper.from_array(np.int64([0]))
    model = onnx.ModelProto.FromString(holding())
    model.graph.ClearField("initializer")
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2**40]))
    return model.SerializeToString()


CASES = {
    "an empty file": (b"", "it is empty"),
    "a cut file": (BERT[:100000], "cut short"),
    "a file cut in its header": (BERT[:2], "cut short"),
    "a Git LFS pointer": (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "Git LFS pointer"),
    "an HTML page": (b"<!DOCTYPE html>\n<html lang=en>", "HTML page"),
    "an HTML page after blank lines": (b"\n\n\n<html>", "HTML page"),
    "a PyTorch checkpoint": (checkpoint(), "PyTorch checkpoint"),
    "an older PyTorch checkpoint": (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "PyTorch checkpoint"),
    "a safetensors file": (safetensors(), "safetensors"),
    "an ORT file": (b"\x14\0\0\0ORTM" + bytes(40), "ORT format"),
    "a tensor": (numpy_helper.from_array(np.zeros(3)).SerializeToString(), "a single tensor"),
    "text in UTF-16": (HEADER.encode("utf-16"), "UTF-16"),
    "nested graphs": (nested_graphs(3000), "nest more than 64"),
    "nested types": (nested_types(3000), "nest more than 64"),
    "nested graphs as text": ("g () => () {" + "y = If<b = g () => () {" * 3000, "nest more than 64"),
    "nested types as text": ("g (" + "seq(" * 100000, "nest more than 64"),
    "a tensor with a second, damaged list": (
        field(7, field(5, b"\x10\x01" + field(4, bytes(4)) + field(8, b"w") + field(10, bytes(5)))),
        "malformed TensorProto",
    ),
    "a rank of 17": (holding(dims=[1] * 17), "limit of 16"),
    "a rank of 17 as text": ("g (float[" + "1," * 16 + "1] x) => () {}", "limit of 16"),
    "too many elements": (holding(dims=[2**40, 2**40]), "limit of 2^48"),
    "a negative size": (holding(dims=[-1]), "negative size"),
    "a size without its elements": (holding(dims=[2**40]), 'tensor "w"', "eval"),
    "a size without its elements as text": ("g () => () <float[1000000000000] w = {1}> {}", "line 2"),
    "a vast sparse tensor": (vast_sparse(), "limit of 2 GiB", "eval"),
    "a mistake in a text": ("g (float x) => (float y) {\n  y = Relu(x\n}", "line 4, column 1: expected"),
    "an element past 64 bits": ("g () => () <int32[2] w = {43362693719331517171889, 1}> {}", "out of range"),
    "a cycle": ("g () => (float a) { a = Neg(b)  b = Neg(a) }", "cycle", "check", 1),
    "a name assigned twice": ("g (float x) => (float y) { y = Neg(x)  y = Abs(x) }", "twice", "check", 1),
    "a dangling input": ("g () => (float y) { y = Neg(ghost) }", "ghost", "check", 1),
    "a function that calls itself": (
        'g (float x) => (float y) { y = l.F(x) } <domain: "l", opset_import: ["l" : 1]> F (a) => (b) { b = l.F(a) }',
        "calls itself",
        "check",
        1,
    ),
}
for name, row in CASES.items():
    tap.case(name, refuses, *row)


@tap.test
def a_missing_file_and_a_folder():
    assert "No such file" in tap.govsh("missing.onnx", status=2).stderr
    assert "model.onnx" in tap.govsh("-c", f"open {tap.folder()}", status=2).stderr


@tap.test
def a_failed_open_keeps_the_model_and_its_history():
    code = 'rename("input_ids", "ids"); assert(not pcall(open, "README.md")); undo(); print(info().nodes > 0)'
    assert tap.govsh(tap.EXAMPLES / "bert.onnx", "-e", code, cwd=tap.ROOT).stdout == "true\n"


# ---- External data ----


def external(folder, location, **entries):
    entries = [{"key": key, "value": str(value)} for key, value in {"location": location, **entries}.items()]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "m.onnx").write_bytes(holding(dims=[2], data_location=TensorProto.EXTERNAL, external_data=entries))
    return folder / "m.onnx"


@tap.test
def faulty_external_data_is_named_and_the_graph_still_shows():
    folder = tap.folder()
    inner = folder / "inner"
    inner.mkdir()
    for path in folder / "other", inner / "data":
        path.write_bytes(bytes(8))
    (inner / "link").symlink_to(folder / "other")
    for location, entries, part in [
        ("missing", {}, "No such file"),
        ("data", {"offset": 4}, "too short"),
        ("data", {"length": 4}, "needs 8 bytes"),
        ("data", {"offset": -4}, "not a number of bytes"),
        ("../other", {}, "outside the model's folder"),
        (folder / "other", {}, "outside the model's folder"),
        ("link", {}, "outside the model's folder"),
    ]:
        path = external(inner, location, **entries)
        assert "Neg" in tap.govsh(path, "-c", "info; nodes; show").stdout
        for lines in "eval", f"save {folder}/out.onnx", f"save {folder}/out.onnxtxt":
            said = tap.govsh(path, "-c", lines, status=2).stderr.splitlines()[-1]
            assert 'tensor "w"' in said and part in said, said
    assert not list(folder.glob("out*"))


@tap.test
def without_its_data_a_model_is_not_searched_for_inputs_that_run():
    folder = tap.folder()
    tap.govsh(tap.EXAMPLES / "bert.onnx", "-c", "save m.onnx weights=outside", cwd=folder)
    (folder / "m.onnx.data").unlink()
    for lines, status in ("eval", 2), ("check", 1):
        ran = tap.govsh("m.onnx", "-c", lines, cwd=folder, status=status, preexec_fn=within_limits)
        assert "m.onnx.data" in ran.stderr.split("\n", 1)[1] + ran.stdout


@tap.test
def the_links_of_a_hugging_face_cache_work():
    cache = tap.folder()
    external(cache / "blobs", "m.onnx_data").rename(cache / "blobs/aa")
    (cache / "blobs/bb").write_bytes(np.float32([3, 4]).tobytes())
    snapshot = cache / "snapshots/0/onnx"
    snapshot.mkdir(parents=True)
    (snapshot / "m.onnx").symlink_to("../../../blobs/aa")
    (snapshot / "m.onnx_data").symlink_to("../../../blobs/bb")
    assert tap.govsh(snapshot / "m.onnx", "-e", "print(eval().values.y:item(2))").stdout == "-4.0\n"


# ---- Saves that fail ----


def saved_pair():
    folder = tap.folder()
    tap.govsh(tap.EXAMPLES / "resnet.onnx", "-c", "save m.onnx weights=outside", cwd=folder)
    return folder, onnx.load(folder / "m.onnx")


def overwrite(folder, wrapper=(), place="outside", **options):
    command = [*wrapper, tap.GOVSH, tap.EXAMPLES / "bert.onnx", "-c", f"save m.onnx weights={place}"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False, timeout=60, **options)


@tap.test
def a_full_disk_leaves_the_old_files():
    folder, old = saved_pair()
    for place, room in ("inside", 100000), ("outside", 1000), ("outside", 100000):

        def fill_disk(room=room):
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

        ran = overwrite(folder, place=place, preexec_fn=fill_disk)
        assert ran.returncode == 2 and "cannot write m.onnx" in ran.stderr, ran.stderr
        assert onnx.load(folder / "m.onnx") == old
        assert sorted(os.listdir(folder)) == ["m.onnx", "m.onnx.data"]


@tap.test
def a_read_only_folder_leaves_the_old_files():
    folder, old = saved_pair()
    folder.chmod(0o555)
    ran = overwrite(folder, ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else [])
    folder.chmod(0o755)
    assert ran.returncode == 2 and "Permission denied" in ran.stderr, ran.stderr
    assert onnx.load(folder / "m.onnx") == old


# ---- The open file, changed by another program ----

CUT = 'io.open("m.onnx", "wb"):close()'
CHANGE = 'local file = io.open("m.onnx", "r+b"); file:seek("set", 200000); file:write "1234"; file:close()'
LAST_WEIGHT = 'local weights = require("govsh.history").model().graph.initializers; local w = weights[#weights].weight'


def meddled(code, status):
    folder = tap.folder()
    (folder / "m.onnx").write_bytes(BERT)
    os.utime(folder / "m.onnx", (0, 0))
    ran = tap.govsh("m.onnx", "-e", code, cwd=folder, status=status)
    return folder, ran.stderr


@tap.test
def a_file_that_was_cut_or_changed_gives_a_message():
    for meddling in CUT, CHANGE:
        for before, after in [
            ("", "eval()"),
            ("eval()", "eval()"),
            ("", 'save "out.onnx"'),
            ("", 'pcall(info); save "out.onnx"'),
            ("eval()", "pcall(info); eval()"),
            (LAST_WEIGHT, "w:list()"),
        ]:
            folder, said = meddled(f"{before} {meddling}; {after}", 2)
            assert "by another program" in said, (after, said)
            assert not (folder / "out.onnx").exists()


@tap.test
def new_bytes_under_the_old_time_stamp_are_a_change():
    _, said = meddled(f'{CHANGE}; os.execute "touch -d @0 m.onnx"; save "out.onnx"', 2)
    assert "by another program" in said


@tap.test
def a_new_time_stamp_on_the_same_bytes_is_no_change():
    for line in "touch m.onnx", "touch -m -d tomorrow m.onnx", "cp m.onnx copy; cat copy >m.onnx", "chmod 600 m.onnx":
        folder, _ = meddled(f'eval(); os.execute "{line}"; eval(); os.execute "{line}"; save "out.onnx"', 0)
        assert (folder / "out.onnx").read_bytes() == BERT


@tap.test
def a_large_file_is_hashed_in_the_background():
    folder = tap.folder()
    (folder / "m.onnx").write_bytes(holding(dims=[5 << 20], raw_data=bytes(20 << 20)))
    wait = 'repeat until #require("govsh.base.system").names "/proc/self/task" == 1'
    for meddling, status in ('os.execute "touch -d tomorrow m.onnx"', 0), (CHANGE, 2):
        tap.govsh("m.onnx", "-e", f'{wait}; {meddling}; save "out.onnx"', cwd=folder, status=status)


@tap.test
def a_file_that_was_replaced_or_removed_does_no_harm():
    folder, _ = meddled('os.remove "m.onnx"; io.open("m.onnx", "wb"):close(); save "out.onnx"', 0)
    assert (folder / "out.onnx").read_bytes() == BERT


@tap.test
def a_file_that_was_only_compared_with_may_change():
    meddled(f'open "{tap.EXAMPLES}/bert.onnx"; require("govsh.history").resolve "m.onnx"; {CUT}; info()', 0)


@tap.test
def a_changed_file_can_be_opened_again():
    meddled(f'eval(); {CHANGE}; open "m.onnx"; eval()', 0)


tap.done()
