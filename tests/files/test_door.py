"""What a write may replace, where external data goes, and who may read the result."""

import json
import os
import shutil
import stat
import subprocess

import onnx
import tap
from folders import contents, hugging_face_cache, seed_of, write_model

os.umask(0o022)
OTHER = write_model(tap.folder() / "other.onnx", 1)


def save_other(folder, target, options="weights=outside", status=0):
    return tap.govsh(OTHER, "-c", f"save {target} {options}", cwd=folder, status=status)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@tap.test
def data_that_another_model_needs_is_left_alone():
    for name in "backup.onnx", "model.onnx.bak", "renamed":
        for make in shutil.copy, os.link, os.rename:
            folder = tap.folder()
            make(write_model(folder / "model.onnx", data="model.onnx.data"), folder / name)
            assert "model.onnx.2.data" in save_other(folder, "model.onnx").stdout
            assert (seed_of(folder / name), seed_of(folder / "model.onnx")) == (0, 1)


@tap.test
def a_numbered_file_that_no_model_names_is_kept():
    for has_backup in False, True:
        folder = tap.folder()
        write_model(folder / "model.onnx", data="model.onnx.data")
        if has_backup:
            shutil.copy(folder / "model.onnx", folder / "backup.onnx")
        (folder / "model.onnx.2.data").write_bytes(b"earlier weights")
        save_other(folder, "model.onnx")
        assert (folder / "model.onnx.2.data").read_bytes() == b"earlier weights"
        assert seed_of(folder / "model.onnx") == 1


@tap.test
def a_model_in_a_folder_above_counts_too():
    folder = tap.folder()
    (folder / "sub").mkdir()
    write_model(folder / "top.onnx", data="sub/model.onnx.data")
    save_other(folder, "sub/model.onnx")
    assert (seed_of(folder / "top.onnx"), seed_of(folder / "sub/model.onnx")) == (0, 1)


@tap.test
def a_model_whose_data_is_missing_does_not_get_another_s():
    folder = tap.folder()
    write_model(folder / "backup.onnx", data="model.onnx.data")
    (folder / "model.onnx.data").unlink()
    save_other(folder, "model.onnx")
    assert not (folder / "model.onnx.data").exists()


@tap.test
def saving_again_and_again_leaves_no_old_data_of_its_own():
    folder = tap.folder()
    shutil.copy(write_model(folder / "model.onnx", data="model.onnx.data"), folder / "backup.onnx")
    for _ in range(3):
        save_other(folder, "model.onnx")
    assert sorted(contents(folder)) == ["backup.onnx", "model.onnx", "model.onnx.2.data", "model.onnx.data"]
    (folder / "backup.onnx").unlink()
    save_other(folder, "model.onnx")
    assert sorted(contents(folder)) == ["model.onnx", "model.onnx.data"]
    assert seed_of(folder / "model.onnx") == 1


@tap.test
def data_that_did_not_change_is_not_written_again():
    folder = tap.folder()
    save_other(folder, "model.onnx")
    before = (folder / "model.onnx.data").stat()
    tap.govsh("model.onnx", "-c", "rename x input; save model.onnx", cwd=folder)
    assert (folder / "model.onnx.data").stat().st_ino == before.st_ino
    assert seed_of(folder / "model.onnx") == 1


@tap.test
def the_blobs_of_a_cache_never_change():
    for data, options in ("model.onnx.data", "weights=outside"), ("model.onnx.data", ""), (None, ""):
        folder = tap.folder()
        hugging_face_cache(folder, data)
        blobs = contents(folder / "blobs")
        assert "was a link" in save_other(folder, "snapshots/a/model.onnx", options).stderr
        assert "blob" in save_other(folder, "blobs/0a", options, status=2).stderr
        assert contents(folder / "blobs") == blobs
        assert seed_of(folder / "snapshots/a/model.onnx") == 1
        assert seed_of(folder / "snapshots/b/model.onnx", by_onnx=False) == 0


@tap.test
def a_link_is_written_through_where_the_model_stays_whole_by_both_names():
    for target, options in ("v3.onnx", "weights=outside"), ("store/v3.onnx", ""):
        folder = tap.folder()
        (folder / "latest.onnx").symlink_to(write_model(folder / target).relative_to(folder))
        save_other(folder, "latest.onnx", options)
        assert (folder / "latest.onnx").is_symlink()
        assert seed_of(folder / "latest.onnx") == seed_of(folder / target) == 1


@tap.test
def only_a_version_of_the_open_model_replaces_it():
    folder = tap.folder()
    write_model(folder / "model.onnx", data="weights.bin")
    write_model(folder / "second.onnx")
    before = contents(folder)
    for lines, part in [
        (f"save model.onnx version={OTHER}", "is the open model"),
        ("save weights.bin", "holds the weights of"),
        ("record ./model.onnx", "is the open model"),
        ("record second.onnx", "is a model"),
        ("rewrite 'MatMul(a, b) => MatMul(Neg(a), b)' once=true force=true; reduce .", "is the open model"),
    ]:
        assert part in tap.govsh("model.onnx", "-c", lines, cwd=folder, status=2).stderr, lines
        assert contents(folder) == before


EVERY_KIND = "save out.onnx weights=outside; save out.onnxtxt; record out.lua; draw out.dot; eval save=out.npz"


@tap.test
def what_comes_from_a_private_file_is_private():
    for private, given in ("model.onnx", 0o600), ("weights", 0o600), ("model.onnx", 0o640), ("model.onnx", 0o644):
        folder = tap.folder()
        write_model(folder / "model.onnx", data="weights")
        (folder / private).chmod(given)
        (folder / "out.lua").touch(0o644)
        tap.govsh("model.onnx", "-c", EVERY_KIND, cwd=folder)
        assert [mode(path) for path in folder.glob("out*")] == [given] * 6


@tap.test
def private_inputs_and_joined_models_count_and_one_that_was_compared_with_does_not():
    folder = tap.folder()
    write_model(folder / "private.onnx", 1).chmod(0o600)
    tap.govsh(OTHER, "-c", "eval x save=x.npy", cwd=folder)
    (folder / "x.npy").chmod(0o600)
    lines = "verify private.onnx; eval inputs=x.npy save=y.npy; save alone.onnx; join private.onnx; save both.onnx"
    tap.govsh(OTHER, "-c", lines, cwd=folder)
    assert [mode(folder / name) for name in ("y.npy", "alone.onnx", "both.onnx")] == [0o600, 0o644, 0o600]


@tap.test
def a_private_file_stays_so_and_its_new_data_too():
    folder = tap.folder()
    write_model(folder / "model.onnx").chmod(0o640)
    if os.getuid() == 0:
        os.chown(folder / "model.onnx", 1234, 4321)
    before = (folder / "model.onnx").stat()
    save_other(folder, "model.onnx")
    assert [(mode(path), path.stat().st_gid) for path in folder.iterdir()] == [(0o640, before.st_gid)] * 2
    assert (folder / "model.onnx").stat().st_uid == before.st_uid


@tap.test
def a_pipe_gets_the_model_alone():
    path = write_model(tap.folder() / "model.onnx", data="weights")
    for flags in ["-c", "rename x input; save /dev/stdout; info"], ["--json", "-c", "save /dev/fd/1"]:
        piped = tap.folder() / "piped.onnx"
        piped.write_bytes(tap.govsh(path, *flags, errors=None, input=b"").stdout)
        assert seed_of(piped) == 0
    late = tap.govsh(path, input="info\nsave /dev/stdout\n", status=2)
    assert "printed already" in late.stderr


@tap.test
def a_reader_that_leaves_does_not_end_the_shell():
    folder = tap.folder()
    os.mkfifo(folder / "pipe")
    with subprocess.Popen(["head", "-c1", "pipe"], cwd=folder, stdout=subprocess.DEVNULL):
        ran = tap.govsh(tap.EXAMPLES / "bert.onnx", "-e", 'print(pcall(save, "pipe"))', cwd=folder)
    assert "Broken pipe" in ran.stdout


@tap.test
def shards_keep_to_their_size_and_old_ones_go():
    folder, original = tap.folder(), onnx.load(tap.EXAMPLES / "bert.onnx")
    wanted = {tensor.name: tensor.raw_data for tensor in original.graph.initializer}
    for size in 20 << 10, 64 << 10:
        ran = tap.govsh(tap.EXAMPLES / "bert.onnx", "--json", "-c", f"save m.onnx shard={size}", cwd=folder)
        files = json.loads(ran.stdout)["data_files"]
        assert len(files) > 1 and sorted(contents(folder)) == sorted(["m.onnx", *files])
        largest = max(map(len, wanted.values()))
        assert all((folder / name).stat().st_size <= max(size, largest) for name in files)
        onnx.checker.check_model(folder / "m.onnx")
        assert {tensor.name: tensor.raw_data for tensor in onnx.load(folder / "m.onnx").graph.initializer} == wanted
    assert "cannot go with" in save_other(folder, "m.onnx", "shard=1M weights=inside", status=2).stderr


tap.done()
