"""Takes the README's picture of the viewer, with the tests' Python. From the top of the repository:

PYTHONPATH=tests/lib build/venv/bin/python -B scripts/readme-viewer.py
"""

from browser import Browser, Shell

with Browser() as browser, Shell("build/govsh", "share/examples/bert.onnx") as shell:
    for line in ["opset 20", "rewrite 'Pow(x, 2) => x * x'", "undo", "optimize"]:
        shell.type(line)
    browser.open(shell.url)
    browser.search("op:MatMul & *layer.0/attention*")
    browser.value("document.getElementById('stage').dispatchEvent(new WheelEvent('wheel', { deltaY: 385 }))")
    browser.driver.save_screenshot("docs/viewer.png")
