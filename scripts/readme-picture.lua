-- Draws the README's before-and-after picture. From the top of the repository:
--
--     scripts/run scripts/readme-picture.lua [FILE]

local gov = require "govsh"

gov.open "share/examples/bert.onnx"
gov.opset(23)
gov.optimize()

gov.look.cards = 2
gov.draw(arg[1] or "docs/before-after.svg", { against = "@-1", title = "bert.onnx: what optimize changed" })
