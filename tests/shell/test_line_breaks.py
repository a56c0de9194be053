"""A line break or an escape in a model's text never starts a line of its own, in results or in messages."""

import onnx
import tap

FORGED = "\n@1  forged\x1b[2J\r"
TEXT = """<ir_version: 10, opset_import: ["" : 21, "d~" : 1], producer_name: "p~", doc_string: "doc~",
           metadata_props: ["k~" : "v~"]>
"g~" (float["N~", 2] "x~") => (float["N~", 2] "y~", string[1] "s~") <float[2] "w~" = {1, 2}, string[1] "t~" = {"text~"}>
{ ["add~"] "a~" = Add("x~", "w~") ["relu~"] "y~" = Relu("a~") ["copy~"] "s~" = Identity("t~") MORE }"""
FAULTS = {
    "a sound model": "",
    "an unknown operator": '["odd~"] "o~" = Odd<mode = "m~">("a~")',
    "a faulty model": '["bad~"] "b~" = Add("missing~", "t~") ["pad~"] "p~" = Pad<mode = "m~">("a~")',
}
LINES = [
    *["info", "nodes", "show", "show op:Add", "metadata", "check", "infer", "top", "eval", "eval op:Add", "profile"],
    *["optimize", "opset 13", "opset 7", "convert float16", "lower Add", "input", "input nothing=1", "dim nothing=1"],
    *["match 'Relu(x)'", "why 'Relu(Mul(x, y))' op:Relu", "nodes relu", "remove op:Add", "extract op:Relu"],
    *[
        "rewrite 'Relu(x) => Abs(x)'",
        "rewrite 'Relu(x) => Add(x, Shape(x))'",
        "rename op:Add x",
        "reconnect op:Add 0 op:Relu",
    ],
    *["rewrite 'Relu(x) => Abs(x)' force=true", "diff", "log", "log of=op:Abs", "verify", "diverge @0", "bisect"],
    *["reduce small", "join @0", "save out.onnxtxt", "outline op:Add", "attr op:Add a=1", "weight op:Add 1"],
    *["dim x*=[_,5]", "dim x*=[_,M]", "port nothing", "gov.port(model().outputs[1], {shape = '[3]'})"],
    *["nodes()[1]", "nodes()[1].name", "model().doc", "model().inputs", "model().inputs[1].type", "eval().values"],
]


def never_forges(more):
    model = onnx.parser.parse_model(TEXT.replace("MORE", more).replace("~", FORGED))
    for node in model.graph.node:
        node.doc_string = FORGED
        if node.op_type == "Odd":
            node.op_type, node.domain = "Odd" + FORGED, "d" + FORGED
    folder = tap.folder()
    onnx.save(model, folder / "m.onnx")
    code = "".join(f'require("govsh.shell.lines").run [=[{line} ]=]\n' for line in LINES)
    ran = tap.govsh(
        "m.onnx", "-e", code, cwd=folder, capture_output=False, stdout=-1, stderr=-2, errors=None, input=b""
    )
    lines = ran.stdout.decode().split("\n")
    assert sum("forged" in line for line in lines) > 20
    forged = [lines[i - 1] + line for i, line in enumerate(lines) if line.strip().startswith("@1  forged")]
    assert not forged and b"\x1b" not in ran.stdout and b"\r" not in ran.stdout, "\n".join(forged)


for name, fault in FAULTS.items():
    tap.case(name, never_forges, fault)

tap.done()
