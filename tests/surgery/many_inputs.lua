-- Globs over inputs, and the folding of repeated ones.
local gov = require "govsh"
local look = require "surgery"
local tap = require "tap"

local function open()
    local inputs, names = { 'float[B,"past + 1"] mask' }, {}
    for index = 0, 3 do
        names[index + 1] = ('"past.%d.%s"'):format(index // 2, index % 2 == 0 and "key" or "value")
        table.insert(inputs, "float[B,past] " .. names[index + 1])
    end
    local text = "g (%s) => (float[B,past] y) { y = Sum(%s) }"
    tap.open(text:format(table.concat(inputs, ", "), table.concat(names, ", ")))
end

tap.test("dim takes a glob, and a label that is only a hint", function()
    open()
    look.typed "dim past.*=[2,_] past.1.key=[_,3]"
    tap.equal(tostring(gov.model():value("past.0.value").declared), "float[2,3]")
    tap.equal(math.type(gov.model():value("mask").shape[2]), nil)
    look.typed "dim 'past + 1'=9"
    tap.equal(tostring(gov.model():value("mask").declared), "float[2,9]")
    look.refused("dim cache.*=[1,1]", "like 'cache.*'")
    look.refused("dim past.*=[1,_] past.0.key=[2,_]", "cannot be both")
end)

tap.test("input takes a glob, and a name goes before it", function()
    open()
    look.typed "input B=1 past=1 past.*=1 past.1.key=5"
    tap.same(gov.eval()[1]:list(), { 8 })
    look.typed "input '*.key' range=2,2"
    tap.same(gov.eval()[1]:list(), { 6 })
    tap.equal(look.typed("input past.* clear=true").inputs[3].source, "made up")
    look.refused("input cache.* 0", "like 'cache.*'")
end)

tap.test("rename takes a glob", function()
    open()
    tap.equal(look.typed("rename past.* cache.*").count, 4)
end)

tap.test("info folds repeated inputs into one line, and its data keeps each", function()
    open()
    local file = tap.path "many.onnx"
    gov.save(file)
    local shown = tap.govsh { file, "-c", "info" }.stdout
    tap.ok(shown:find "past%.%* +float%[B,past%] +4 inputs\n" and not shown:find "past%.1", shown)
    tap.equal(#gov.info().inputs, 5)
end)

tap.done()
