"""A model's text stays text in every format, as judged by an XML parser and by Graphviz's own reader."""

import re
import subprocess
import xml.etree.ElementTree as ET

import onnx
import tap
from onnx import TensorProto, helper

SVG = "{http://www.w3.org/2000/svg}"
PLAIN = ['say "hi"', "<b>bold</b>", "a\\Nb\\n\\", "&amp; &#65; &x", "]]> -->", "{a|b}", "é 名前", "it's 100%s"]
ESCAPED = {b"bell\x07\x1b[2J": "bell\\x07\\x1b[2J", b"bad\xff\xc3": "bad\\xff\\xc3", b"nul\x00end": "nul\\x00end"}
OTHERS = [b"x" * 10000, "\u0301".encode() * 5000, "\uffff\ufffe".encode(), b"\n", b" ", b"/" * 3000, b"a/" * 3000]


def model_named(name, alpha):
    """The name is that of an input, a size, a node, an operator, a domain, an attribute and its value."""
    mark = "@" * len(name)
    nodes = [helper.make_node(mark, [mark], ["t"], name=mark, domain=mark, **{mark: mark, "alpha": alpha})]
    nodes.append(helper.make_node("Relu", ["t"], ["y"]))
    ports = [[helper.make_tensor_value_info(port, TensorProto.FLOAT, [mark])] for port in (mark, "y")]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(mark, 1)]
    path = tap.folder() / "m.onnx"
    data = helper.make_model(helper.make_graph(nodes, "g", *ports), opset_imports=opsets).SerializeToString()
    # Protobuf's own setters refuse broken UTF-8. A field's length stays as it was.
    header = onnx.OperatorSetIdProto(domain=mark).SerializeToString()[1 : -len(name)]
    path.write_bytes(data.replace(header + mark.encode(), header + name))
    return path


def stays_text(name, shown, formats):
    old, new = model_named(name, 1), model_named(name, 2)
    lines = [f"draw m.{kind}" for kind in formats] + [f"draw c.svg against={old}", f"diff {old}"]
    ran = tap.govsh(new, "-c", "; ".join(lines), cwd=new.parent)
    assert not re.search(r"[\x00-\x09\x0b-\x1f\ufffd]", ran.stdout) and "alpha: 1 → 2" in ran.stdout
    assert ran.stderr == ""
    for file in ["m.svg", "c.svg"]:
        root = ET.parse(new.parent / file).getroot()
        assert float(root.get("width").removesuffix("pt")) < 2000
        tags = {element.tag.removeprefix(SVG) for element in root.iter()}
        assert tags <= {"svg", "g", "title", "text", "path", "polygon", "polyline"}
        assert not shown or shown in [text.text for text in root.iter(f"{SVG}text")]
        assert not shown or any(f"in: {shown} " in title.text for title in root.iter(f"{SVG}title"))
    for kind, start in {"png": b"\x89PNG", "pdf": b"%PDF", "dot": b"digraph"}.items():
        assert kind not in formats or (new.parent / f"m.{kind}").read_bytes().startswith(start)
    if "dot" in formats:
        again = ET.fromstring(subprocess.check_output(["dot", "-Knop2", "-Tsvg", new.parent / "m.dot"]))
        assert not shown or shown in [text.text for text in again.iter(f"{SVG}text")]


for text in [" ".join(PLAIN[:3]), " ".join(PLAIN[3:6]), " ".join(PLAIN[6:])]:
    tap.case(f"{text!a} is drawn as written", stays_text, text.encode(), text, ["svg", "dot"])
for name, text in ESCAPED.items():
    tap.case(f"{name!a} is drawn with escapes", stays_text, name, text, ["svg", "dot"])
for name in OTHERS:
    tap.case(f"{name[:6]!a} of {len(name)} bytes leaves a small picture", stays_text, name, None, ["svg"])
everything = " ".join(PLAIN).encode() + b"".join([*ESCAPED, *OTHERS[:3]])
tap.case("all at once, as PNG and PDF too", stays_text, everything, None, ["svg", "png", "pdf", "dot"])
tap.done()
