-- Draws the README's before-and-after picture. From the top of the repository:
--
--     scripts/run scripts/readme-picture.lua [FILE]

local gov = require "govsh"

gov.open "share/examples/bert.onnx"

-- The fused operators need a newer opset, in which ReduceMean takes its axes as an input.
require("govsh.history").step({ label = "opset 23" }, function(draft)
    draft:set_opset("", 23)
    for _, node in ipairs(draft:nodes_of "ReduceMean") do
        draft:set_input(node, 2, draft:add_constant(gov.tensor(node.attrs.axes), "axes"))
        draft:set_attr(node, "axes", nil)
    end
end)
gov.optimize()

gov.look.cards = 2
gov.draw(arg[1] or "docs/before-after.svg", { against = "@-1", title = "bert.onnx: what optimize changed" })
