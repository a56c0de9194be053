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

tap.test("the Lua reference defines each type that it mentions, and names nothing internal", function()
    local types = require "govsh.shell.types"
    local pages = { lua = gov.help("lua").text }
    for name, page in pairs(types.public()) do
        pages[name] = gov.help(name).text
        tap.contains(pages.lua, name)
        for _, other in ipairs(types.mentioned(page)) do
            tap.ok(types.public()[other] and not other:find "%.", ("%s mentions %s"):format(name, other))
        end
    end
    for name in pairs(command.exports) do pages["gov." .. name] = gov.help(name).text end
    for name, text in pairs(pages) do
        tap.equal(text:match "govsh%.%a+" or text:match "lua/%a+" or text:match "src/%a+", nil, name)
    end
    tap.contains(pages.Node, "inputs: (Value|false)[]")
    tap.contains(pages.Builder, ":const(")
    tap.contains(pages["gov.size"], ".same_shape(")
end)

tap.test("a topic shows its sections of the manual", function()
    local text = gov.help("patterns").text
    tap.contains(text, "(Relu|Sigmoid)(x)\n    Alternatives.")
    tap.equal(text:match "```" or text:match "|%-%-%-" or text:match "%]%(%a+%.md", nil)
end)

tap.test("the examples need no module but govsh", function()
    local system = require "govsh.base.system"
    for _, folder in ipairs { "share/examples", "man", "docs" } do
        for _, name in ipairs(system.names(folder)) do
            local is_text = name:find "%.lua$" or name:find "%.md$" or name:find "%.%d$"
            local text = is_text and tap.read(folder .. "/" .. name) or ""
            tap.equal(text:match "require[ (]*[\"']govsh%.[%w.]*", nil, name)
        end
    end
end)

tap.test("a near miss is suggested", function()
    tap.raises(function() gov.help "conv" end, "did you mean 'Conv'")
    tap.raises(function() gov.help "selectoins" end, "did you mean 'selections'")
end)

tap.done()
