"""The page of `view` and of `report` in Chromium, used with the mouse and the keys."""

import os
import sys
import xml.etree.ElementTree as ElementTree

import numpy as np
import onnx
import onnxruntime
import tap
from browser import Browser, Shell
from selenium.webdriver import Keys

if os.environ.get("GOVSH_SANITIZED"):
    print("1..0 # SKIP the page is the same, and test_server.py covers the C")
    sys.exit()

BERT = tap.EXAMPLES / "bert.onnx"
HOSTILE = '</script></title></svg><script>window.ran = 1</script><img src=x onerror="window.ran = 2">\'&lt;{STYLE}%1'
GELU = "x * (Erf(x / ~1.4142) + 1) * 0.5"
LOOPS = """<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
g (int64 n, float[3] x) => (float[3] y) {
    s = local.Twice(x)
    y = Loop<body = step (int64 i, bool go, float[3] h) => (bool more, float[3] next) {
        a = Cos(h)  next = Sub(a, h)  more = Identity(go)
    }>(n, "", s)
}
<domain: "local", opset_import: ["" : 18]> Twice (p) => (q) { r = Tanh(p)  q = Add(r, r) }"""

bert = onnx.load(BERT)
downloads = tap.folder()
browser = Browser(downloads)
shell = Shell(tap.GOVSH, BERT)


def nodes(op):
    return [node for node in bert.graph.node if node.op_type == op]


def titles(selector=".box"):
    return browser.texts(f"{selector} > text:first-of-type")


def test(body):
    """Also requires that the console stays empty."""

    def checked():
        body()
        assert browser.complaints() == []

    tap.case(body.__name__.replace("_", " "), checked)


def typed(line, selector, text):
    """Types a line at the prompt, and waits until the page shows what follows from it."""
    result = shell.type(line)
    browser.until(lambda: text in browser.text(selector))
    browser.settle()
    return result


def selected_place():
    return browser.place(browser.find(".selected"))


@test
def a_click_unfolds_a_box_in_its_place_and_another_folds_it():
    browser.open(shell.url)
    overview = titles()
    assert "Erf" not in overview and any("×4" in title for title in browser.texts(".fold"))
    browser.click(".folded", "act_fn")
    assert "Erf" in titles()
    frame = browser.value("document.querySelector('.frame[data-key$=\"act_fn\"]').getBoundingClientRect().toJSON()")
    middle = browser.place(browser.find("#stage"))
    assert abs(frame["x"] + frame["width"] / 2 - middle[0]) < 5 and abs(frame["y"] - middle[1]) < 50
    browser.click(".fold", "act_fn")
    assert titles() == overview


@test
def search_takes_a_name_a_selection_or_a_pattern():
    last = nodes("Softmax")[-1].name
    for text, count in [
        ("softmax", "4 nodes"),
        ("op:Erf | op:Sqrt", f"{4 + len(nodes('Sqrt'))} nodes"),
        (last, "1 node"),
    ]:
        browser.search(text)
        assert browser.text("#list-title") == count
    assert browser.text("#name") == last and titles(".box:has(.selected)") == ["Softmax"]
    browser.search(GELU)
    assert browser.text("#list-title") == "4 matches"
    browser.search("Sofmax(x)")
    assert "did you mean 'Softmax'" in browser.text("#list")


@test
def keys_and_links_follow_a_value():
    erf = nodes("Erf")[2]
    (producer,) = (node for node in bert.graph.node if erf.input[0] in node.output)
    (user,) = (node for node in bert.graph.node if erf.output[0] in node.input)
    browser.search(erf.name)
    browser.press(Keys.UP)
    assert browser.text("#name") == producer.name
    browser.press(Keys.DOWN, Keys.DOWN)
    assert browser.text("#name") == user.name
    browser.click("#panel .links button", "Erf")
    assert browser.text("#name") == erf.name


@test
def the_panel_has_weights_and_the_values_of_the_last_run():
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in bert.graph.initializer}
    product = next(node for node in nodes("MatMul") if node.input[1] in weights)
    weight = weights[product.input[1]]
    browser.search(product.name)
    ends = [float(text) for text in browser.texts(".ends span")]
    assert np.allclose(ends, [weight.min(), weight.max()], rtol=0.01)
    assert sum(int(hint.split()[0].replace(",", "")) for hint in browser.texts(".histogram title")) == weight.size

    feeds = {port.name: np.ones((1, 3), np.int64) for port in bert.graph.input}
    tapped = onnx.load(BERT)
    tapped.graph.output.add(name=product.output[0])
    (expected,) = onnxruntime.InferenceSession(tapped.SerializeToString()).run(product.output, feeds)
    np.savez(downloads / "inputs.npz", **feeds)
    typed(f"eval inputs={downloads / 'inputs.npz'}", "#panel", "on the inputs of the last run")
    ends = [float(text) for text in browser.texts(".ends span")[-2:]]
    assert np.allclose(ends, [expected.min(), expected.max()], rtol=0.01)


@test
def a_step_and_an_undo_appear_and_the_view_keeps_its_place():
    browser.search(nodes("Softmax")[0].name)
    place, old_titles = selected_place(), titles()
    typed("rewrite 'Pow(x, 2) => x * x'", "#history [aria-current=true]", "@1")
    assert "proved" in browser.text("#history [aria-current=true]") and "+" in browser.text(".badge")
    assert np.allclose(selected_place(), place, atol=3)
    typed("undo", "#history [aria-current=true]", "@0")
    assert titles() == old_titles and "+" not in browser.text(".badge")


@test
def the_graph_keeps_its_place_and_selection_while_changes_are_shown():
    name = nodes("Softmax")[1].name
    browser.search(name)
    place = selected_place()
    browser.press("d")
    assert "Softmax" not in titles()
    browser.press("d")
    assert browser.text("#name") == name and np.allclose(selected_place(), place, atol=3)
    browser.click("#history .row", "@0")


@test
def a_match_and_a_selection_at_the_prompt_are_marked():
    typed(f"match '{GELU}'", "#list-title", "4 matches")
    assert "Erf" in titles(".box:has(.found)")
    name = nodes("Sqrt")[3].name
    typed(f"show {name}", "#name", name)


@test
def any_two_versions_are_compared_a_change_to_a_key():
    typed("rewrite 'Sqrt(x) => Sqrt(Abs(x))' limit=2", "#history [aria-current=true]", "@2")
    browser.press("d")
    assert "+ Abs" in titles() and "1 of 2" in browser.text("#instance")
    browser.press(".")
    assert "2 of 2" in browser.text("#instance")
    assert "Step @2" in browser.text("#panel")
    browser.choose("#before", "@1")
    assert "Step @2" not in browser.text("#panel"), "its verdict is not about this pair"
    seen = set(titles())
    for _ in browser.texts("#list .row")[1:]:
        browser.press("n")
        seen.update(titles())
    assert {"+ Abs", "+ Pow", "− Mul"} <= seen, seen


@test
def the_panel_names_the_step_and_the_rule_that_made_a_node():
    browser.search("op:Abs")
    assert "@2 rewrite 'Sqrt(x) => Sqrt(Abs(x))'" in browser.text("#panel")


@test
def each_number_colours_the_graph_and_a_planted_error_is_found():
    typed("rewrite 'Erf(x) => Tanh(x)' of=*layer.2* force=true", "#history [aria-current=true]", "forced")
    for color, unit in [("time", "s"), ("arithmetic", "FLOP"), ("memory", "B"), ("range", "."), ("error", "0")]:
        browser.choose("#color", color)
        assert unit in browser.text(".badge"), color
    browser.click("#legend button", "★")
    assert "layer.2" in browser.text("#name") and titles(".box:has(.selected)") == ["Tanh"]


@test
def what_is_shown_is_saved_as_svg_and_png():
    def saved(ending):
        browser.click(f"#save-{ending}")
        return browser.until(lambda: next(downloads.glob(f"*.{ending}"), None))

    picture = ElementTree.parse(saved("svg")).getroot()
    assert set(titles()) <= set(picture.itertext())
    png = saved("png").read_bytes()
    assert png.startswith(b"\x89PNG") and int.from_bytes(png[16:20], "big") >= float(picture.get("width"))
    browser.choose("#color", "")


@test
def a_forgotten_version_leaves_the_page():
    browser.click("#history .row", "@1")
    typed("forget @1", "#history [aria-current=true]", "@3")
    assert "@1" not in browser.text("#history")
    browser.search("op:Tanh & *layer.2*")
    assert browser.text("#list-title") == "1 node"


@test
def a_body_and_a_function_open_and_close():
    (downloads / "loops.onnxtxt").write_text(LOOPS)
    shell.type("checkout @0")
    typed(f"open {downloads / 'loops.onnxtxt'}", "#title", "loops")
    assert sorted(browser.texts(".arrow .label")) == ["1", "1", "2"], "the trip count, and both inputs of Sub"
    browser.click(".fold", "Loop: body")
    assert "Cos" not in titles()
    browser.press(Keys.ENTER)
    assert "Cos" in titles()
    browser.click(".box", "Twice")
    browser.click("#enter")
    assert titles(".node") == ["Tanh", "Add"]
    browser.press(Keys.BACKSPACE)
    assert "Loop" in titles()


def hostile_model():
    model, folder = onnx.load(BERT), tap.folder() / "private folder"
    erf = next(node for node in model.graph.node if node.op_type == "Erf")
    erf.name, erf.doc_string = HOSTILE, f"{folder}/train.py {HOSTILE}"
    model.producer_name = HOSTILE
    model.graph.node.add(op_type=HOSTILE, domain="odd", input=[model.graph.output[0].name], output=[HOSTILE + "!"])
    model.graph.node[-1].attribute.append(onnx.helper.make_attribute(HOSTILE, HOSTILE))
    model.graph.output.add(name=HOSTILE + "!", type=model.graph.output[0].type)
    model.opset_import.add(domain="odd", version=1)
    folder.mkdir()
    onnx.save(model, folder / "<b>.onnx")
    return folder / "<b>.onnx"


def names_stay_text():
    assert HOSTILE in browser.text("#panel") and browser.text("#title") == "<b>.onnx"
    browser.search("<script>")
    assert browser.text("#name") == HOSTILE
    browser.press("n")
    assert browser.text("#panel h3").endswith(HOSTILE)
    assert browser.value("document.querySelector('.attributes td + td').clientWidth") > 100, "its name left no room"
    assert browser.value("[typeof window.ran, document.scripts.length, document.images.length]") == ["undefined", 4, 0]


hostile = hostile_model()


@test
def hostile_names_stay_text_and_what_is_copied_selects_the_node():
    typed(f"open '{hostile}'", "#title", "<b>")
    names_stay_text()
    browser.driver.set_permissions("clipboard-read", "granted")
    browser.press("p", "c")
    copied = browser.value("navigator.clipboard.readText()")
    assert [node["name"] for node in shell.type(f"nodes {copied}")["nodes"]] == [HOSTILE]


@test
def a_report_is_the_same_page_without_govsh_or_paths():
    rules = hostile.parent / "rules.lua"
    rules.write_text('return { { name = "square", from = "Pow(x, 2) => x * x" } }')
    for line in [f"use '{rules}'", "rewrite 'Sqrt(x) => Sqrt(Abs(x))'", "undo", "rewrite square"]:
        assert "error" not in shell.type(line), line
    whole, branch = downloads / "whole.html", downloads / "branch.html"
    assert shell.type(f"report {whole}")["versions"] == 3
    assert shell.type(f"report {branch} branch=@1")["versions"] == 2
    for private in ["private folder", str(hostile.parents[1]), str(tap.ROOT)]:
        assert private not in whole.read_text()
    assert '"@2"' in whole.read_text() and '"@2"' not in branch.read_text()

    browser.open(whole.as_uri())
    assert browser.value("document.querySelector('.box text').getBoundingClientRect().height") >= 11
    browser.click(".folded", "act_fn")
    assert "Erf" in titles()
    browser.press(Keys.ESCAPE)
    names_stay_text()
    for unknown in [GELU, "op:Erf | op:Sqrt", "nowhere.softmax", "op:Soft"]:
        browser.search(unknown)
        assert browser.text("#list-title") == "Not found" and "by name or operator" in browser.text("#list"), unknown
    browser.search("op:Soft*")
    assert browser.text("#list-title") == "4 nodes"
    browser.click("#history .row", "@1")
    browser.press("d")
    assert "+ Abs" in titles()
    assert browser.value("performance.getEntriesByType('resource').length") == 0


@test
def a_long_history_scrolls_to_any_version():
    (downloads / "small.onnxtxt").write_text(LOOPS)
    steps = "for i = 1, 150 do gov.rewrite(i % 2 == 1 and 'Cos(x) => Sin(x)' or 'Sin(x) => Cos(x)') end"
    tap.govsh(downloads / "small.onnxtxt", "-c", "set verify=off", "-e", steps, "-c", f"report {downloads}/long.html")
    browser.open((downloads / "long.html").as_uri())
    browser.until(lambda: browser.value("document.getElementById('history').scrollTop") > 0)
    assert "@150" in browser.text("#history [aria-current=true]")
    browser.value("document.getElementById('history').scrollTop = 0")
    browser.until(lambda: "@3 " in browser.text("#history"))
    browser.click("#history .row", "@3 ")
    assert {"− Cos", "+ Sin"} <= set(titles())


@tap.test
def the_page_says_when_govsh_has_ended():
    browser.open(shell.url)
    shell.__exit__()
    browser.until(lambda: "ended" in browser.text("#status"))
    assert titles() and browser.complaints(), "a failed request would not have been noticed"


browser.__exit__()
tap.done()
