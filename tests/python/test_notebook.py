"""Runs the example notebook in a kernel, and the Python in the README and the manual."""

import os
import re
import shutil
import subprocess
import sys
import urllib.request
from xml.etree import ElementTree

import nbclient
import nbformat
import package  # noqa: F401
import tap
from traitlets.config import Config


def examples():
    """A folder of them, which also stands in for the top of a checkout."""
    folder = shutil.copytree(tap.EXAMPLES, tap.folder() / "examples")
    (folder / "share").mkdir()
    (folder / "share/examples").symlink_to("..")
    return folder


def words_in(svg):
    return " ".join(ElementTree.fromstring(svg).itertext())


@tap.test
def the_notebook_shows_its_results_tables_pictures_and_viewer():
    folder, shown = examples(), {}
    os.environ.update(IPYTHONDIR=str(tap.folder()), JUPYTER_DATA_DIR=str(tap.folder()))
    notebook = nbformat.read(folder / "notebook.ipynb", as_version=4)

    slow = """shell.run("for _ = 1, 2 do require('govsh.base.message').progress 'busy' os.execute 'sleep 0.6' end")"""
    notebook.cells.append(nbformat.v4.new_code_cell(slow))

    def note(cell, **_):
        data = shown[cell.source.splitlines()[-1]] = cell.outputs[-1].get("data") or cell.outputs[-1]
        # The viewer ends with the kernel.
        if frame := re.search(r'<iframe src="(http://127\.0\.0\.1:[^"]+)"', data.get("text/html", "")):
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(frame[1], timeout=60) as page:
                shown["viewer"] = page.read().decode()

    resources = {"metadata": {"path": folder}}
    config = Config({"KernelManager": {"transport": "ipc", "ip": str(folder / "kernel")}})
    nbclient.NotebookClient(notebook, timeout=300, resources=resources, config=config, on_cell_executed=note).execute()
    assert "468" in shown["shell.info()"]["text/html"]
    assert shown['shell.nodes("op:Softmax").nodes']["text/html"].count("<tr>") == 1 + 4
    assert "Softmax" in words_in(shown["shell.draw()"]["image/svg+xml"]) and "text/html" not in shown["shell.draw()"]
    change = words_in(shown['shell.draw(against="@1")']["image/svg+xml"])
    assert "Erf" in change and "Gelu" in change
    assert shown["np.allclose(before, after, atol=1e-5)"]["text/plain"] == "True"
    assert shown[slow] == {"text/plain": ""}, "progress is shown, and then erased"
    assert 'id="world"' in shown["viewer"]


def runs(page):
    blocks = re.findall(r"^```python\n(.*?)^```", (tap.ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    assert blocks
    ran = subprocess.run([sys.executable, "-c", "\n".join(blocks)], cwd=examples(), capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


for page in "README.md", "docs/python.md":
    tap.case(f"the Python in {page} runs", runs, page)

tap.done()
