"""Times the viewer in Chromium, up to the frame that shows the result."""

import contextlib
import os
import sys
import time
from pathlib import Path

from measure import HERE

sys.path.append(str(HERE.parents[1] / "tests/lib"))
from browser import Browser, Shell

PAINTED = """
const [clicked, done] = arguments, world = document.getElementById("world");
const isThere = () => clicked ? !clicked.isConnected : world.childElementCount > 0;
const wait = () => requestAnimationFrame(() => isThere() ? setTimeout(done) : wait());
if (clicked) clicked.dispatchEvent(new MouseEvent("click", { bubbles: true }));
wait();
"""
LARGEST_FOLDED = """[...document.querySelectorAll(".folded")]
    .sort((a, b) => parseInt(b.textContent.replace(/,/g, "")) - parseInt(a.textContent.replace(/,/g, "")))[0]"""


def processor_seconds(process: int) -> float:
    """Of all that descend from a process, living or ended."""
    total = 0.0
    for listing in Path(f"/proc/{process}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in listing.read_text().split():
                ticks = Path(f"/proc/{child}/stat").read_text().rsplit(")", 1)[1].split()[11:15]
                total += sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + processor_seconds(int(child))
    return total


def clock() -> float:
    return processor_seconds(os.getpid()) if "GOVSH_BENCHMARK_CPU" in os.environ else time.perf_counter()


def first_view_and_unfolding(browser: Browser, model: Path) -> tuple[float, float | None]:
    """Seconds from the start of govsh to the overview, and from a click on its largest folded box to the inside."""
    browser.driver.get("about:blank")
    start = clock()
    with Shell(os.environ["GOVSH"], model) as shell:
        browser.driver.get(shell.url)
        browser.driver.execute_async_script(PAINTED, None)
        first_view = clock() - start
        browser.settle()
        box = browser.value(LARGEST_FOLDED)
        if not box:
            return first_view, None
        start = clock()
        browser.driver.execute_async_script(PAINTED, box)
        return first_view, clock() - start


def fastest(models: list[Path], rounds: int) -> list[tuple[float, float | None]]:
    with Browser() as browser:
        times = [[first_view_and_unfolding(browser, model) for _ in range(rounds)] for model in models]
    return [
        (min(first for first, _ in runs), min((click for _, click in runs if click), default=None)) for runs in times
    ]


def long_report(model: Path, folder: Path) -> tuple[float, float, int]:
    """Seconds to write a report of a thousand versions, seconds to open it, and its bytes."""
    path = folder / "report.html"
    with Shell(os.environ["GOVSH"], model, view=False) as shell:
        shell.type("set verify=off")
        for rule in ["Erf(x) => Erf(Neg(Neg(x)))", "Neg(Neg(x)) => x"] * 500:
            shell.type(f"rewrite '{rule}' limit=1")
        start = clock()
        size = shell.type(f"report '{path}'")["bytes"]
        writing = clock() - start
    with Browser() as browser:
        start = clock()
        browser.driver.get(path.as_uri())
        browser.driver.execute_async_script(PAINTED, None)
        return writing, clock() - start, size
