"""Inputs as people save them."""

import zipfile

import numpy as np
import tap

TEXT = """<ir_version: 10, opset_import: ["" : 21]>
g (float[2] input_1, int64[2] mask) => (float[2] y) { m = Cast<to=1>(mask) y = Sub(input_1, m) }"""
ARRAYS = {"input_1": np.float32([5, 7]), "mask": np.int64([1, 2])}
APPLE_DOUBLE = b"\0\5\26\7\0\2\0\0Mac OS X"


def evaluate(folder, given, status=0):
    (folder / "m.onnxtxt").write_text(TEXT)
    said = tap.govsh("m.onnxtxt", "-c", f"{given} save=y.npy", cwd=folder, status=status).stderr
    assert status or np.load(folder / "y.npy").tolist() == [4, 5]
    return said


def folder_of(arrays):
    folder = tap.folder()
    (folder / "in").mkdir()
    for name, array in arrays.items():
        np.save(folder / "in" / name, array)
    return folder


@tap.test
def a_name_that_looks_like_a_position_is_a_name_unless_the_files_count_from_zero():
    assert evaluate(folder_of(ARRAYS), "eval inputs=in") == ""
    assert evaluate(folder_of({f"input_{i}": array for i, array in enumerate(ARRAYS.values())}), "eval inputs=in") == ""


@tap.test
def every_other_file_is_named_as_unused():
    folder = folder_of(ARRAYS | {"labels": [1]})
    for name in "._mask.npy", "notes.txt":
        (folder / "in" / name).write_bytes(APPLE_DOUBLE)
    assert evaluate(folder, "eval inputs=in") == "unused in in: ._mask.npy, labels.npy, notes.txt\n"


@tap.test
def a_misspelled_name_is_a_warning_that_names_both():
    folder = folder_of({"input_1": ARRAYS["input_1"], "masks": ARRAYS["mask"]})
    (folder / "m.onnxtxt").write_text(TEXT)
    said = tap.govsh("m.onnxtxt", "-c", "eval inputs=in", cwd=folder).stderr
    assert "warning: unused in in: masks.npy; it has nothing for mask" in said


@tap.test
def other_members_of_an_archive_may_be_of_any_kind():
    folder = tap.folder()
    np.savez(folder / "in.npz", about=np.array({"pickled": 1}), **ARRAYS)
    with zipfile.ZipFile(folder / "in.npz", "a") as archive:
        archive.writestr("__MACOSX/._mask.npy", APPLE_DOUBLE)
        archive.writestr("README", "text")
    assert evaluate(folder, "eval inputs=in.npz") == "unused in in.npz: about\n"


@tap.test
def float64_and_int32_are_taken():
    folder = folder_of({"input_1": np.float64([5, 7]), "mask": np.int32([1, 2])})
    evaluate(folder, "eval inputs=in")
    evaluate(folder, "input input_1=in/input_1.npy mask=in/mask.npy; eval")
    tap.govsh("m.onnxtxt", "-c", "verify inputs=in", cwd=folder)


@tap.test
def but_not_where_a_value_is_out_of_range_or_of_another_kind():
    for name, array, part in [
        ("input_1", np.float64([5, -1e39]), "out of range for float"),
        ("mask", np.uint64([1, 2**63]), "out of range for int64"),
        ("mask", np.float64([1.5, 2]), "int64"),
    ]:
        assert part in evaluate(folder_of(ARRAYS | {name: array}), "eval inputs=in", status=2)


tap.done()
