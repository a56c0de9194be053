local command = require "govsh.command"
local tap = require "tap"

local function block(page, heading)
    for _, item in ipairs(page.blocks) do
        if item.heading == heading then return item end
    end
end

tap.test("the overview lists every command and topic", function()
    local text = gov.help().text
    for _, map in ipairs { command.table, command.topics } do
        for name in pairs(map) do
            tap.contains(text, "  " .. name .. " ")
            tap.ok(#gov.help(name).text > 40, name)
        end
    end
end)

tap.test("every operator has a summary, and an example that runs", function()
    gov.open "share/examples/bert.onnx"
    local ops = require "govsh.core.ops"
    for _, name in ipairs(ops.names()) do
        tap.ok(ops.describe(name).summary:find "%.$", name .. " has a sentence")
        local selection, pattern = block(gov.help(name), "Example").code:match "^nodes (.*)\nmatch '(.*)'$"
        tap.equal(gov.match(pattern).count, #gov.nodes(selection), pattern)
    end
end)

tap.test("an operator is described at the opset of the open model", function()
    tap.open("g (float[1] x) => (float[1] y) { y = Relu(x) }", 9)
    tap.equal(#block(gov.help "Clip", "Inputs").rows, 1)
    tap.open("g (float[1] x) => (float[1] y) { y = Relu(x) }", 13)
    tap.equal(#block(gov.help "Clip", "Inputs").rows, 3)
end)

tap.test("every pass and rule says what it does, and has an example", function()
    for _, entry in ipairs(require("govsh.rewrite.rulebook").all()) do
        tap.ok(entry.help, entry.name .. " has help")
        tap.contains(gov.help(entry.name).text, "pass " .. entry.name)
    end
end)

tap.test("a near miss is suggested", function()
    tap.raises(function() gov.help "conv" end, "did you mean 'Conv'")
    tap.raises(function() gov.help "selectoins" end, "did you mean 'selections'")
end)

tap.done()
