"""On a model with a damaged node, no command ends in a Lua error or blames its own step for the fault.

The node stands in the main graph or in a function, beside sound nodes that each command has work on. It takes the
variables that tests/ops/test_differential.py describes.
"""

import os
import sys

import onnx
import tap
from onnx import helper

sys.path.append(str(tap.ROOT / "tests/ops"))
from support import batch
from support.damage import damage
from support.draw import RECIPES, Draw

SCRIPT = """
-- Seeking inputs for a model that cannot run is slow, so only the part of the check that finds new faults is made.
gov.set { verify = "off", memory = 1 << 20 }
local lowerable = require "govsh.base.format".keys(require "govsh.tools.lower".rules())
local COMMANDS = {
    { "opset", 7 }, { "opset", 11 }, { "opset", 13 }, { "opset", 23 }, { "lower", lowerable }, { "optimize" },
    { "convert", "float16" }, { "convert", "int32" }, { "infer" }, { "inline" }, { "outline", "damaged" },
    { "extract", "damaged" }, { "freeze" }, { "info" }, { "top" }, { "check" },
}
for path in io.lines() do
    for _, command in ipairs(COMMANDS) do
        gov.open(path)
        local before = gov.model()
        local ok, raised = pcall(gov[command[1]], command[2], command[1] == "convert" and { measure = false } or nil)
        local blamed = not ok and tostring(raised):find "%.lua:%d" and tostring(raised)
        for _, fault in ipairs(require "govsh.core.infer".check(gov.model(), before)) do
            blamed = blamed or not fault.unchecked and fault.message
        end
        if blamed then print(("%s\\t%s: %s"):format(path, command[1], blamed:gsub("%s+", " "))) end
    end
end
"""


def in_function(model):
    """The node's attributes then come from the caller."""
    node = model.graph.node[0]
    inner = onnx.NodeProto(op_type=node.op_type, domain=node.domain, input=node.input, output=node.output)
    inner.attribute.extend(helper.make_attribute_ref(item.name, item.type) for item in node.attribute)
    for item in inner.attribute:
        item.ref_attr_name = item.name
    ports = [[name for name in names if name] for names in (node.input, node.output)]
    names = [item.name for item in node.attribute]
    model.functions.append(helper.make_function("local", "F", *ports, [inner], model.opset_import, names))
    call = helper.make_node("F", *ports, domain="local")
    call.attribute.extend(node.attribute)
    node.CopyFrom(call)
    model.opset_import.append(helper.make_opsetid("local", 1))


def damaged_model(name, seed):
    draw = Draw(name, seed)
    RECIPES[name](draw)
    for _ in range(draw.randint(0, 2) if draw.inputs else 0):
        damage(draw)
    model = draw.model()
    draw.blur(model)
    if draw.chance(0.25):
        in_function(model)
    model.graph.node[0].name = "damaged"
    model.graph.node.extend(onnx.parser.parse_node(text) for text in ("m = Neg (z)", "n = Neg (m)", "w = Softmax (n)"))
    for port, ports in ("z", model.graph.input), ("w", model.graph.output):
        ports.append(helper.make_tensor_value_info(port, onnx.TensorProto.FLOAT, [2, 3]))
    path = tap.folder() / f"{draw.label}.onnx"
    onnx.save(model, path)
    return path


def no_command_is_at_fault(names):
    paths = "".join(f"{damaged_model(name, seed)}\n" for name in names for seed in seeds)
    faults = tap.govsh(script, input=paths, timeout=900).stdout.splitlines()
    assert not faults, "\n".join(fault.split("/", 4)[-1][:300] for fault in faults)


script = tap.folder() / "all.lua"
script.write_text(SCRIPT)
stride = 1 if "GOVSH_CASES" in os.environ else 16 if os.environ.get("GOVSH_SANITIZED") else 4
batches, seeds = batch.campaign(list(RECIPES)[::stride], 1)
for names in batches:
    tap.case(f"{len(names)} operators", no_command_is_at_fault, names)
tap.done()
