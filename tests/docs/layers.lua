-- Holds the folders of src to their one-way order, and each library to the folder that may use it.
local system = require "govsh.base.system"
local tap = require "tap"

local ORDER = {
    "base", "tensor", "ir", "onnx", "symbolic", "ops", "infer", "eval", "prove", "compare", "rewrite", "scene", "bind",
    "shell", "draw", "view", "runtime",
}
local HOMES = {
    ["^lua[-.l]"] = "src/bind/", ["^lauxlib"] = "src/bind/", ["^readline/"] = "src/shell/",
    ["^microhttpd"] = "src/view/",
    ["^z3"] = "src/prove/solver/", ["^graphviz/"] = "src/draw/", ["^cgraph"] = "src/draw/", ["^gvc"] = "src/draw/",
}

local place = {}
for index, folder in ipairs(ORDER) do
    place[folder] = index
end

local function faults_in(path, text, faults)
    local own = place[path:match "^src/([^/]+)/"]
    if not own then table.insert(faults, path .. " is in no folder of the order") end
    for header in text:gmatch '#%s*include%s*["<]([^">]+)' do
        local misplaced = header:find "%.%./" or own and (place[header:match "^[^/]+"] or 0) > own
        for pattern, home in pairs(HOMES) do
            misplaced = misplaced or header:find(pattern) and path:sub(1, #home) ~= home
        end
        if misplaced then table.insert(faults, path .. " includes " .. header) end
    end
    return faults
end

tap.test("an include against the order is found", function()
    local text = '#include "base/vec.h"\n#include "eval/eval.h"\n#include <lua.h>\n#include "../ops/op.h"\n'
    tap.equal(#faults_in("src/ir/x.c", text, {}), 3)
    tap.equal(#faults_in("src/new/x.c", "", {}), 1)
end)

tap.test("each folder includes only those before it", function()
    tap.ok(system.stat "src/base")
    tap.same(tap.scan("src", "%.[ch]$", faults_in, {}), {})
end)

tap.done()
