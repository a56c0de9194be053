"""The report in headless Chromium, driven over its debugging pipe."""

import json
import os
import select
import shutil
import subprocess

import onnx
import tap

SCRIPT_TAG = '</title></svg><script>window.ran = 1</script><img src=x onerror="window.ran = 2">'
STEPS = """
local history = require "govsh.history"
gov.set { verify = "off" }
history.step({ label = arg[2] }, function(draft, step)
    for _, node in ipairs(draft:nodes_of "Erf") do
        draft:because(arg[2], { node })
        draft:change_node(node, { op = "Tanh" })
        step:note_application(arg[2])
    end
end)
history.step({ label = "second" }, function(draft) draft:set_attr(draft:nodes_of("Softmax")[1], "axis", 2) end)
gov.report(arg[1])
"""


class Browser:
    def __init__(self):
        (commands, self.to_browser), (self.from_browser, replies) = os.pipe(), os.pipe()
        flags = "--headless --no-sandbox --disable-gpu --remote-debugging-pipe --disable-background-networking"
        flags += " --window-size=1400,900 '--host-resolver-rules=MAP * ~NOTFOUND'"
        line = f'exec chromium {flags} --user-data-dir="$1" about:blank 3<&0 4>&1 </dev/null >/dev/null 2>&1'
        self.process = subprocess.Popen(["sh", "-c", line, "sh", tap.folder()], stdin=commands, stdout=replies)
        os.close(commands)
        os.close(replies)
        self.pending, self.events, self.calls, self.session = b"", [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ["Page", "Runtime", "Log", "Network"]:
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.pending:
            assert select.select([self.from_browser], [], [], 90)[0], "Chromium does not answer"
            more = os.read(self.from_browser, 1 << 20)
            assert more, "Chromium has ended"
            self.pending += more
        message, self.pending = self.pending.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params, **self.session}
        os.write(self.to_browser, json.dumps(request).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.calls:
            pass
        return reply["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def value(self, expression):
        """Of an expression, once the events so far have been handled."""
        settled = f"new Promise(done => requestAnimationFrame(() => setTimeout(done))).then(() => {expression})"
        return self.call("Runtime.evaluate", expression=settled, awaitPromise=True, returnByValue=True)["result"][
            "value"
        ]

    def mouse(self, kind, x, y, **more):
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **more)

    def centre(self, selector):
        bounds = self.value(f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")
        return bounds["x"] + bounds["width"] / 2, bounds["y"] + bounds["height"] / 2

    def click(self, selector):
        place = self.centre(selector)
        for kind in ["mousePressed", "mouseReleased"]:
            self.mouse(kind, *place, button="left", clickCount=1)

    def search(self, text):
        self.click("#search")
        self.value("(document.getElementById('search').select(), 0)")
        self.call("Input.insertText", text=text)

    def close(self):
        os.close(self.to_browser)
        self.process.wait(60)


def write_report():
    folder, model = tap.folder(), onnx.load(tap.EXAMPLES / "bert.onnx")
    erf = next(node for node in model.graph.node if node.op_type == "Erf")
    erf.name = SCRIPT_TAG
    onnx.save(model, folder / "<b>.onnx")
    (folder / "steps.lua").write_text(STEPS)
    tap.govsh(folder / "<b>.onnx", folder / "steps.lua", folder / "report.html", SCRIPT_TAG)
    return folder / "report.html", model


assert shutil.which("chromium"), "this test needs chromium"
report, bert = write_report()
browser = Browser()
browser.open(report)
SHOWN = "[...document.querySelectorAll('section')].filter(step => step.offsetHeight)"
PICTURE = "section:not([hidden]) figure:not([hidden]) svg"


def view():
    return [float(n) for n in browser.value(f"document.querySelector('{PICTURE}').getAttribute('viewBox')").split()]


@tap.test
def steps_switch():
    assert browser.value(f"{SHOWN}.map(step => step.id)") == ["step2"]
    assert "axis: -1 → 2" in browser.value(f"{SHOWN}[0].innerText")
    browser.click("nav a[href='#step1']")
    assert browser.value(f"{SHOWN}.map(step => step.id)") == ["step1"]
    text = browser.value(f"{SHOWN}[0].innerText")
    hits = sum(node.op_type == "Erf" for node in bert.graph.node)
    assert "operator: Erf → Tanh" in text and "unchecked" in text and f"{SCRIPT_TAG} ×{hits}" in text


@tap.test
def the_picture_zooms_and_pans():
    (x, y), whole = browser.centre(PICTURE), view()
    browser.mouse("mouseWheel", x, y, deltaX=0, deltaY=-300)
    zoomed = view()
    assert zoomed[2] < whole[2] * 0.8
    browser.mouse("mousePressed", x, y, button="left", clickCount=1)
    browser.mouse("mouseMoved", x + 80, y, button="left", buttons=1)
    browser.mouse("mouseReleased", x + 80, y, button="left")
    assert view()[0] < zoomed[0] and abs(view()[2] - zoomed[2]) < 0.01
    browser.click("section:not([hidden]) .tools button:last-child")
    assert view() == whole


@tap.test
def search_finds_a_node_even_in_a_folded_box():
    name = [node.name for node in bert.graph.node if node.op_type == "Sqrt"][-1]
    browser.search(name)
    assert browser.value("document.getElementById('found').textContent").endswith(name)
    assert name in browser.value(f"document.querySelector('{PICTURE} .found').dataset.names").split("\n")
    found, middle = browser.centre(f"{PICTURE} .found"), browser.centre(PICTURE)
    assert abs(found[0] - middle[0]) < 5 and abs(found[1] - middle[1]) < 5
    browser.search("no such node")
    assert browser.value("document.querySelectorAll('.found').length") == 0


@tap.test
def a_node_named_as_a_script_tag_runs_nothing():
    browser.search("<script>")
    assert browser.value("document.getElementById('found').textContent").endswith(SCRIPT_TAG)
    assert browser.value("[typeof window.ran, document.scripts.length, document.images.length]") == ["undefined", 1, 0]
    assert browser.value("document.querySelector('h1').textContent") == "<b>.onnx"


@tap.test
def there_is_no_console_error_and_no_request():
    for method in ["Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"]:
        assert browser.seen(method) == []
    assert [sent["request"]["url"] for sent in browser.seen("Network.requestWillBeSent")] == [report.as_uri()]
    browser.value("(console.error('on purpose'), 0)")
    assert browser.seen("Runtime.consoleAPICalled"), "an error would not have been noticed"


browser.close()
tap.done()
