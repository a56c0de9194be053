"""Two small graphs with the same ports, and govsh's verdict on them as two files."""

import json

import onnx
import tap

SCRIPT = """
for _, stem in ipairs(arg) do
    local verdict = gov.verify(stem .. ".a.onnx", stem .. ".b.onnx")
    print(require("govsh.base.json").encode { verdict = verdict.verdict, proved = verdict.proved or false })
end
"""


def model(ports, body):
    """Its output is `y`. The body may start with constants in angle brackets."""
    constants, nodes = body.split(">", 1) if body.startswith("<") else ("", body)
    text = f"g ({ports}) => (float y) {constants and constants + '>'} {{ {nodes} }}"
    built = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21, "ai.onnx.ml" : 3]> {text}')
    built.graph.output[0].ClearField("type")
    built.graph.output[0].type.CopyFrom(onnx.shape_inference.infer_shapes(built).graph.output[0].type)
    built.graph.output[0].type.tensor_type.ClearField("shape")
    return built


def verdicts(pairs):
    folder = tap.folder()
    for number, models in enumerate(pairs):
        for side, built in zip("ab", models, strict=True):
            onnx.save(built, folder / f"{number}.{side}.onnx")
    (folder / "all.lua").write_text(SCRIPT)
    printed = tap.govsh(folder / "all.lua", *(folder / str(number) for number in range(len(pairs)))).stdout
    return [json.loads(line) for line in printed.splitlines()]
