"""Running govsh and the peers as processes, and what each took."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
MIB = 1 << 20


@dataclass
class Cost:
    seconds: float
    peak: int  # resident bytes, the pages of mapped files included
    own_peak: int  # those that are no file's, where that was watched
    output: str

    def __str__(self):
        return f"{duration(self.seconds)}, {self.peak / MIB:,.0f} MiB"


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.{int(seconds < 0.02)}f} ms"


def own_bytes(parent):
    """Of the process that `time` has started."""
    with suppress(OSError, IndexError):
        child = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()[0]
        return 1024 * int(Path(f"/proc/{child}/status").read_text().split("RssAnon:")[1].split()[0])
    return 0


def clock():
    if "GOVSH_BENCHMARK_CPU" not in os.environ:
        return time.perf_counter()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(*command, watch=False):
    """A child's peak starts at its parent's size, so the small `time` program stands between."""
    with tempfile.NamedTemporaryFile("r") as report, tempfile.TemporaryFile("w+") as output:
        start, own_peak = clock(), 0
        timed = ["time", "-f", "%M", "-o", report.name, *map(str, command)]
        process = subprocess.Popen(timed, stdin=subprocess.DEVNULL, stdout=output)
        while watch and process.poll() is None:
            own_peak = max(own_peak, own_bytes(process.pid))
            time.sleep(0.002)
        if process.wait():
            sys.exit(f"benchmark: this failed: {' '.join(map(str, command))}")
        seconds = clock() - start
        output.seek(0)
        return Cost(seconds, 1024 * int(report.read()), own_peak, output.read())


def own_time(cost):
    """In place of the whole process's time, the one that it printed last."""
    cost.seconds = float(cost.output.split()[-1])
    return cost


def govsh(*arguments, **options):
    return run(os.environ["GOVSH"], *arguments, **options)


def peer(job, *arguments):
    return own_time(run(sys.executable, "-B", HERE / "peers.py", job, *arguments))


def best(rounds, *contestants):
    """Each one's fastest round. They take turns, so that a slow spell of the machine falls on all."""
    costs = [[contestant() for contestant in contestants] for _ in range(rounds)]
    return [min(column, key=lambda cost: cost.seconds) for column in zip(*costs)]


class Models:
    """Each is made when it is first asked for."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def __getitem__(self, name):
        path = self.folder / f"{name}.onnx"
        if not path.exists():
            print(f"benchmark: making {path}", file=sys.stderr)
            run(sys.executable, "-B", HERE / "models.py", self.folder, name)
        return path

    def remove(self, name):
        for path in self.folder.glob(f"{name}.*"):
            path.unlink()
