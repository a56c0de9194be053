-- The checker and the outline know an operator by its traits, so that a new one needs no change there.
local ops = require "govsh.core.ops"
local system = require "govsh.base.system"
local tap = require "tap"

local MAY_BE_NAMED = { Constant = true, Identity = true }

local is_barred = {}
for _, name in ipairs(ops.names()) do
    local op = assert(ops.describe(name))
    is_barred[op.op] = op.class ~= "control" and not MAY_BE_NAMED[op.op]
end

local function named_in(path, text, faults)
    for literal in text:gsub("/%*.-%*/", ""):gsub("\\.", ""):gsub("'\"'", ""):gmatch '"(.-)"' do
        for word in literal:gmatch "%w+" do
            if is_barred[word] then table.insert(faults, path .. " names " .. word) end
        end
    end
    return faults
end

tap.test("a name is found in a string, and not in a comment", function()
    local text = '/* "Relu" */ node_is(node, "If"); among("Exp Sigmoid");'
    tap.same(named_in("x.c", text, {}), { "x.c names Exp", "x.c names Sigmoid" })
end)

tap.test("src/compare and src/scene name only Constant, Identity and control flow", function()
    tap.ok(system.stat "src/compare")
    tap.same(tap.scan("src/compare", "%.[ch]$", named_in, {}), {})
    tap.same(tap.scan("src/scene", "%.[ch]$", named_in, {}), {})
end)

tap.done()
