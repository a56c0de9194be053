-- A call of a function is worked out once for each set of arguments.
local gov = require "govsh"
local history = require "govsh.history"
local tap = require "tap"

local HEADER = '<ir_version: 10, opset_import: ["" : 21, "l" : 1]>\n'
local FUNCTION = '<domain: "l", opset_import: ["" : 21, "l" : 1]>\n'

tap.test("functions that each call the one before twice are followed to the end", function()
    local parts = { HEADER .. "g (float[N,4] x) => (float[?,?] y) { y = l.f30 (x) }", "f0 (x) => (y) { y = Relu (x) }" }
    for i = 1, 30 do
        table.insert(parts, ("f%d (x) => (y) { h = l.f%d (x) y = l.f%d (h) }"):format(i, i - 1, i - 1))
    end
    tap.open(table.concat(parts, "\n" .. FUNCTION))
    tap.same(history.model():value("y").shape, { "N", 4 })
    tap.same(gov.check().faults, {})
end)

tap.test("calls that differ in an attribute, a type or a constant are told apart", function()
    tap.open(table.concat({
        HEADER .. [[g (float[2,3] x, float[5,3] z) => (float[?,?] a, float[?,?] b, float[?,?] c, float[?,?] d,
            float[?,?] e) { a, b, c, d, e = l.outer (x, z) }]],
        [[outer (x, z) => (a, b, c, d, e) {
            a = l.twice <axis = 0> (x)
            b = l.twice <axis = 1> (x)
            c = l.twice <axis = 1> (z)
            row = Constant <value_ints = [1, 6]> ()
            column = Constant <value_ints = [6, 1]> ()
            d = l.view (x, row)
            e = l.view (x, column) }]],
        "twice <axis> (x) => (y) { y = Concat <axis: int = @axis> (x, x) }",
        "view (x, s) => (y) { y = Reshape (x, s) }",
    }, "\n" .. FUNCTION))
    for name, shape in pairs { a = { 4, 3 }, b = { 2, 6 }, c = { 5, 6 }, d = { 1, 6 }, e = { 6, 1 } } do
        tap.same(history.model():value(name).shape, shape, name)
    end
end)

tap.done()
