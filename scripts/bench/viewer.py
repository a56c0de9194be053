"""Times the viewer in Chromium, up to the frame that shows the result."""

import os
import sys
import time
from pathlib import Path

from measure import HERE

sys.path.append(str(HERE.parents[1] / "tests/lib"))
from browser import Browser, Shell

PAINTED = """
const [clicked, done] = arguments, start = performance.now(), world = document.getElementById("world");
const isThere = () => clicked ? !clicked.isConnected : world.childElementCount > 0;
const wait = () => requestAnimationFrame(() => isThere() ? setTimeout(() => done(performance.now() - start)) : wait());
if (clicked) clicked.dispatchEvent(new MouseEvent("click", { bubbles: true }));
wait();
"""
LARGEST_FOLDED = """[...document.querySelectorAll(".folded")]
    .sort((a, b) => parseInt(b.textContent.replace(/,/g, "")) - parseInt(a.textContent.replace(/,/g, "")))[0]"""


def piper() -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"))


def first_view_and_unfolding(browser: Browser, model: Path) -> tuple[float, float | None]:
    """Seconds from the start of govsh to the overview, and from a click on its largest folded box to the inside."""
    browser.driver.get("about:blank")
    start = time.perf_counter()
    with Shell(os.environ["GOVSH"], model) as shell:
        browser.driver.get(shell.url)
        browser.driver.execute_async_script(PAINTED, None)
        first_view = time.perf_counter() - start
        browser.settle()
        box = browser.value(LARGEST_FOLDED)
        return first_view, box and browser.driver.execute_async_script(PAINTED, box) / 1000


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
        start = time.perf_counter()
        size = shell.type(f"report '{path}'")["bytes"]
        writing = time.perf_counter() - start
    with Browser() as browser:
        start = time.perf_counter()
        browser.driver.get(path.as_uri())
        browser.driver.execute_async_script(PAINTED, None)
        return writing, time.perf_counter() - start, size
