-- Looking at the open model, for the tests of surgery.

local gov = require "govsh"
local history = require "govsh.history"
local tap = require "tap"

local look = { model = history.model }

-- "x:float[N,3] y:int64"
function look.ports(side)
    local words = {}
    for i, value in ipairs(history.model()[side]) do words[i] = value.name .. ":" .. tostring(value.declared) end
    return table.concat(words, " ")
end

function look.ops()
    local words = {}
    for i, node in ipairs(history.model().nodes) do words[i] = node.op end
    return table.concat(words, " ")
end

-- The elements of the first output, of a model that must be well-formed.
function look.result(inputs)
    for _, fault in ipairs(require("govsh.core.infer").check(history.model())) do
        tap.ok(fault.unchecked, fault.message)
    end
    return gov.eval(nil, { inputs = inputs })[1]:list()
end

-- Runs a line as typed.
function look.typed(line)
    local words = require("govsh.base.words").split(line)
    local entry = require("govsh.command").table[words[1].text]
    return require("govsh.command").invoke(entry, require("govsh.shell.prompt_form").call(entry, words))
end

-- The line must fail with these words, and leave the model as it was.
function look.refused(line, part)
    local before = history.version()
    local raised = tap.raises(function() look.typed(line) end, part, line)
    tap.ok(history.version() == before, "the version stays")
    return raised
end

return look
