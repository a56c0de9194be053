"""A save is killed at its system calls, and they are made to fail. Every model then gives its old or its new results.

Each save gets every call that changes a file, which gives all the states that a kill can leave. The save over a model
and its own data also gets a sample of the calls that only look. GOVSH_EVERY_CALL=1 gives every call to every save, in
some minutes. Under the sanitizers all is a sample.
"""

import collections
import os
import re
import shutil
import signal
import subprocess

import tap
from folders import contents, hugging_face_cache, seed_of, write_model

OLD, NEW = 0, 1
NEW_MODEL = write_model(tap.folder() / "new.onnx", NEW)
EVERY_CALL = "GOVSH_EVERY_CALL" in os.environ
STRIDE = 7 if os.environ.get("GOVSH_SANITIZED") else 1
CHANGES_A_FILE = re.compile(r"write|rename|unlink|link|copy_file_range|sendfile|.*O_CREAT")
CANNOT_FAIL = {"rt_sigprocmask", "rt_sigaction", "getpid", "umask", "brk", "mmap", "munmap", "madvise", "exit_group"}
# The leak checker needs ptrace for itself.
ENVIRONMENT = os.environ | {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}


def inside(folder):
    write_model(folder / "model.onnx")


def outside(folder):
    write_model(folder / "model.onnx", data="model.onnx.data")


def shared_data(folder):
    outside(folder)
    shutil.copy(folder / "model.onnx", folder / "backup.onnx")


def link_beside(folder):
    write_model(folder / "v3.onnx", data="v3.onnx.data")
    (folder / "model.onnx").symlink_to("v3.onnx")


def link_away(folder):
    write_model(folder / "store/v3.onnx")
    (folder / "model.onnx").symlink_to("store/v3.onnx")


def shards(folder):
    tap.govsh(write_model(folder / "model.onnx"), "-c", "save model.onnx shard=2K", cwd=folder)


# How the folder is made, the target, the options, and the models that may become the new one.
SAVES = {
    "own data": (outside, "model.onnx", "weights=outside", {"model.onnx"}),
    "inside": (inside, "model.onnx", "", {"model.onnx"}),
    "inside to outside": (inside, "model.onnx", "weights=outside", {"model.onnx"}),
    "outside to inside": (outside, "model.onnx", "weights=inside", {"model.onnx"}),
    "data shared with a copy": (shared_data, "model.onnx", "weights=outside", {"model.onnx"}),
    "a link beside its target": (link_beside, "model.onnx", "weights=outside", {"model.onnx", "v3.onnx"}),
    "a link to another folder": (link_away, "model.onnx", "weights=outside", {"model.onnx"}),
    "a cache": (hugging_face_cache, "snapshots/a/model.onnx", "weights=outside", {"snapshots/a/model.onnx"}),
    "shards": (shards, "model.onnx", "shard=2K", {"model.onnx"}),
}


class Save:
    def __init__(self, name):
        make, self.target, self.options, self.changing = SAVES[name]
        self.first, self.judged = tap.folder(), {}
        make(self.first)

    def run(self, *strace):
        folder = tap.folder() / "copy"
        shutil.copytree(self.first, folder, symlinks=True)
        self.trace = folder.parent / "trace"
        # Looking for a file that is not there marks the start in the trace.
        lines = ["-e", 'io.open "START"', "-c", f"save {self.target} {self.options}"]
        command = ["strace", "-o", self.trace, *strace, tap.GOVSH, NEW_MODEL, *lines]
        ran = subprocess.run(
            command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, timeout=60, check=False
        )
        return folder, ran

    def calls(self, looks=0):
        """Each as its name, and which call of that name it is. Of those that change nothing, one in `looks`."""
        _, ran = self.run()
        assert ran.returncode == 0, ran.stderr
        counts, calls, started = collections.Counter(), [], False
        for line in self.trace.read_text().splitlines()[:-1]:
            name = line.partition("(")[0]
            counts[name] += 1
            if started and (CHANGES_A_FILE.match(line) or (looks and counts[name] % looks == 0)):
                calls.append((name, counts[name]))
            started |= '"START"' in line
        return calls[::STRIDE]

    def inject(self, call, what):
        return self.run("-e", f"trace={call[0]}", "-e", f"inject={call[0]}:{what}:when={call[1]}")

    def outcome(self, folder):
        """Which model the target is. The others must be the old one, unless they are the target by another name."""
        state = frozenset(item for item in contents(folder).items() if not item[0].endswith(".tmp"))
        if state not in self.judged:
            for name, held in state:
                if name.endswith(".onnx"):
                    in_cache = name.startswith("snapshots") and isinstance(held, str)
                    seed = seed_of(folder / name, by_onnx=not in_cache)
                    assert seed == OLD or (seed == NEW and name in self.changing), name
            self.judged[state] = seed_of(folder / self.target, by_onnx=False)
        return self.judged[state]


def drafts(folder):
    return list(folder.rglob("*.tmp"))


def survives(name):
    save, outcomes = Save(name), set()
    calls = save.calls(1 if EVERY_CALL else 8 if name == "own data" else 0)
    for call in calls:
        folder, ran = save.inject(call, "signal=KILL")
        if ran.returncode == -signal.SIGKILL:
            outcomes.add(save.outcome(folder))
        if call[0] in CANNOT_FAIL:
            continue
        folder, ran = save.inject(call, "error=ENOSPC" if CHANGES_A_FILE.match(call[0]) else "error=EIO")
        assert ran.returncode in (0, 2) and not drafts(folder), (call, ran.stderr)
        was_saved = ran.returncode == 0 or "standard output" in ran.stderr
        assert save.outcome(folder) == (NEW if was_saved else OLD), (call, ran.stderr)
        assert was_saved or contents(folder) == contents(save.first), (call, ran.stderr)
    print(f"# {name}: {len(calls)} calls")
    assert outcomes == {OLD, NEW} or (STRIDE > 1 and outcomes), outcomes


for scenario in SAVES:
    tap.case(f"a kill or a failure at any call: {scenario}", survives, scenario)


@tap.test
def terminating_and_hanging_up_leave_the_pair_and_nothing_else():
    save = Save("own data")
    for turn, call in enumerate(save.calls()):
        number = [signal.SIGTERM, signal.SIGHUP][turn % 2]
        folder, ran = save.inject(call, f"signal={number.name}")
        assert ran.returncode == -number, call
        assert sorted(os.listdir(folder)) == ["model.onnx", "model.onnx.data"], call
        save.outcome(folder)


@tap.test
def it_needs_no_links_and_no_copying_by_the_file_system():
    save = Save("own data")
    folder, ran = save.run(
        "-e", "inject=/link$|linkat$|copy_file_range:error=EPERM".replace("/link$|linkat$", "/^(sym)?link")
    )
    assert ran.returncode == 0 and save.outcome(folder) == NEW, ran.stderr
    assert sorted(os.listdir(folder)) == ["model.onnx", "model.onnx.data"]


tap.done()
