-- A recorded script gives the model that was recorded, whatever names its versions had.
local system = require "govsh.base.system"
local tap = require "tap"

local MODEL = [[<ir_version: 10, opset_import: ["" : 21]>
g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { a = Identity(x) v = Neg(w) b = Mul(a, v) y = Tanh(b) }]]
local TWO_STEPS = [[
return { commands = { { name = "twice", run = function() gov.rename("a", "p"); gov.rename("b", "q") end } } }]]
local SESSIONS = {
    ["an undone branch"] = "rename x in; undo; extract outputs=b; join @1",
    ["a tag that moves later"] = "rename x in; tag t; undo; extract outputs=b; join @t; tag t; rename a c",
    ["a version counted back"] = "rename x in; undo; rename b h; extract outputs=h; join @-1; join @",
    ["a pass of another branch"] = "optimize; checkout @0; extract outputs=b; join @1.1",
    ["a pass to go on from"] = "rename x in; undo; optimize; checkout @2.1; rename y out",
    ["a model as the argument"] = 'rename x in; undo; extract outputs=b; join(model "@1")',
    ["an input of an undone branch"] = "rename x in; input in=[1,2]; undo; rename y out",
    ["the first of one command's steps"] = "use two.lua; twice; undo; rename y out; join @2",
}

local function govsh(...)
    local ran = system.run({ system.program "govsh", ... }, { folder = tap.path "" })
    tap.equal(ran.status, 0, ran.stderr)
    return ran
end

system.write_file(tap.path "m.onnxtxt", MODEL)
system.write_file(tap.path "two.lua", TWO_STEPS)

for _, name in ipairs(require("govsh.base.format").keys(SESSIONS)) do
    tap.test("with " .. name, function()
        govsh("m.onnxtxt", "-c", SESSIONS[name] .. "\nsave typed.onnx; record steps.lua")
        govsh("steps.lua", "replayed.onnx")
        local script = tap.read(tap.path "steps.lua")
        tap.ok(tap.read(tap.path "replayed.onnx") == tap.read(tap.path "typed.onnx"), script)
        tap.equal(script:gsub('require "govsh"', ""):find "require", nil, script)
    end)
end

tap.test("a save over the source is pointed out", function()
    govsh("m.onnxtxt", "-c", "save own.onnx")
    tap.ok(govsh("own.onnx", "-c", "rename x in; save own.onnx; record steps.lua").stderr:find "now holds @1")
end)

tap.test("so is one over a model that was joined", function()
    govsh("m.onnxtxt", "-c", "save back.onnx")
    tap.equal(govsh("m.onnxtxt", "-c", "join back.onnx; record steps.lua").stderr, "")
    tap.contains(govsh("m.onnxtxt", "-c", "join back.onnx; save back.onnx; record steps.lua").stderr,
        "back.onnx, which has changed since @1 read it")
end)

tap.done()
