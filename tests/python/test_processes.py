"""Ctrl-C, threads, forks and deaths: the shell lives on, and nothing outlives Python."""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import tap
from package import model, raised

import govsh

SMALL = model("g (float[3] x) => (float[3] y) <float[3] w = {1, 2, 3}> { a = Neg(x) b = Neg(a) y = Mul(b, w) }")
ONES = {"x": np.ones(3, "f4")}
ENDLESS = "print('begun') while true do end"
DEAF = "os.execute 'echo begun >/proc/%d/fd/1; sleep 100'"


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def in_session(session):
    """The processes that are running in it."""
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, _, number = path.read_text().rsplit(")", 1)[1].split()[:4]
            found += [path] * (int(number) == session and state != "Z")
    return found


class OnOutput:
    def __init__(self, action):
        self.action = action

    def write(self, text):
        if text:
            self.action()


@tap.test
def ctrl_c_stops_the_command_and_keeps_the_shell():
    def press(*_):
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(30)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    with govsh.open(SMALL) as shell:
        shell.rewrite("Neg(Neg(x)) => x")
        with contextlib.redirect_stdout(OnOutput(lambda: threading.Timer(0.05, os.kill, [os.getpid(), 2]).start())):
            raised(KeyboardInterrupt, shell.run, ENDLESS)
        raised(KeyboardInterrupt, shell.bisect, check=press)
        with contextlib.redirect_stdout(OnOutput(lambda: threading.Thread(target=shell.interrupt).start())):
            assert str(raised(govsh.Error, shell.run, ENDLESS)) == "interrupted"
        assert shell.version == "@1" and shell.eval(inputs=ONES)["y"].tolist() == [1, 2, 3]


@tap.test
def no_reply_goes_to_the_wrong_call_wherever_ctrl_c_strikes():
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    with govsh.open(SMALL) as shell, warnings.catch_warnings():
        warnings.simplefilter("ignore", ResourceWarning)
        for round_ in range(60):
            # NumPy makes a TypeError of one that strikes while it looks at a file.
            with contextlib.suppress(KeyboardInterrupt, TypeError):
                signal.setitimer(signal.ITIMER_REAL, 1e-5 + round_ * 3e-5)
                shell.eval(inputs=ONES)
                signal.setitimer(signal.ITIMER_REAL, 0)
            assert shell.eval(inputs={"x": [round_] * 3})["y"][0] == round_


def scaled(factor):
    with govsh.open(SMALL) as shell:
        shell.weight("w", np.full(3, factor, "f4"), force=True)
        return shell.eval(inputs=ONES)


@tap.test
def shells_work_side_by_side_in_threads_and_processes():
    with govsh.open(SMALL) as shared, multiprocessing.get_context("fork").Pool(2) as pool:
        assert [result["y"][0] for result in pool.map(scaled, range(4))] == [0, 1, 2, 3]
        with ThreadPoolExecutor(4) as threads:
            assert [result["y"][0] for result in threads.map(scaled, range(4))] == [0, 1, 2, 3]
            assert list(threads.map(lambda n: shared.eval(inputs={"x": [n] * 3})["y"][0], range(20))) == [*range(20)]
        # The pool's workers were forked with its pipes open.
        shared.close()
        assert shared._client.place.process.child.returncode == 0


@tap.test
def a_fork_can_neither_use_nor_end_its_parents_shell():
    with govsh.open(SMALL) as shell:
        if not (child := os.fork()):
            is_told = "each process" in str(raised(govsh.Error, shell.info))
            shell.close()
            os._exit(not is_told)
        assert os.waitpid(child, 0)[1] == 0 and shell.to_onnx().graph == SMALL.graph


@tap.test
def after_a_death_the_next_call_says_so_and_recover_brings_the_steps_back():
    with govsh.open(SMALL) as shell:
        shell.rewrite("Neg(Neg(x)) => x")
        shell.weight("w", np.array([4, 5, 6], "f4"), force=True)
        shell.join(model("g (float[3] y) => (float[3] z) { z = Neg(y) }"))
        shell.tag("joined")
        before = shell.to_onnx()
        shell.view(browser=False)
        for _ in range(2):
            session = shell.pid
            os.kill(session, signal.SIGKILL)
            for call in shell.info, shell.to_bytes:
                message = str(raised(govsh.Died, call))
                assert "signal 9" in message and "shell.recover()" in message and "@3" in message
            wait_for(lambda session=session: not in_session(session))
            assert shell.recover().steps == 3 and shell.to_onnx("@joined") == before
        assert shell.eval(inputs=ONES)["z"].tolist() == [-4, -5, -6]


@tap.test
def recover_repeats_no_step_that_the_file_holds_and_warns_of_one_that_it_lacks():
    path = tap.folder() / "m.onnx"
    onnx.save(SMALL, path)
    with govsh.open(path) as shell, warnings.catch_warnings(record=True) as caught:
        shell.rewrite("Mul(x, w) => Mul(Mul(x, w), w)", force=True)
        shell.save(path)
        shell.rename("y", "z")
        shell.run("gov.step({ force = true }, function(draft) draft:rename(draft:value 'z', 'lost') end)")
        os.kill(shell.pid, signal.SIGKILL)
        raised(govsh.Died, shell.info)
        assert shell.recover().steps == 1 and shell.eval(inputs=ONES)["z"].tolist() == [1, 4, 9]
    assert ["@3" in str(warning.message) for warning in caught] == [True]


def nothing_is_left_after(ending):
    folder = tap.folder()
    script = f"""
import govsh, os, sys
shell = govsh.open(open({str(tap.EXAMPLES / "resnet.onnx")!r}, "rb").read())
shell.draw(of="op:Gemm"), shell.view(browser=False), shell.rewrite("Relu(x) => Relu(Relu(x))", limit=1)
print(shell.pid)
{ending}
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-uc", script], env={**os.environ, "TMPDIR": str(folder)}, **pipes
    ) as python:
        session = int(python.stdout.readline())
        if python.stdout.readline():
            assert in_session(session) and any(folder.iterdir())
            python.kill()
        assert python.stderr.read() == ""
    wait_for(lambda: not in_session(session))
    assert not any(folder.iterdir())


for name, ending in {
    "Python ends": "",
    "Python leaves at once": "os._exit(0)",
    "Python is killed in a command": f"shell.run({ENDLESS!r})",
    "Python is killed while a program runs": """shell.run("print('begun')\\n!sleep 100")""",
    "Python is killed in work that hears no interrupt": f"shell.run({DEAF!r} % os.getpid())",
    "govsh is killed": "os.kill(shell.pid, 9)",
}.items():
    tap.case(f"nothing is left after {name}", nothing_is_left_after, ending)


@tap.test
def a_scratch_folder_must_be_new():
    folder = tap.folder()
    (folder / "mine").write_text("kept")
    assert "there already" in tap.govsh("--serve", "--scratch", folder, status=2).stderr
    assert (folder / "mine").read_text() == "kept"


@tap.test
def the_command_finds_this_pythons_onnxruntime():
    line = [sys.executable, "-m", "govsh", tap.EXAMPLES / "resnet.onnx", "-c", "check runtime=onnxruntime"]
    subprocess.run(line, env={"PYTHONPATH": os.environ["PYTHONPATH"]}, check=True, stdout=subprocess.DEVNULL)


tap.done()
