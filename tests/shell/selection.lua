local selection = require "govsh.selection"
local history = require "govsh.history"
local tap = require "tap"

tap.open [[
g (float[2] x, bool c) => (float[2] z) <float[2] w = {1, 2}> {
    ["/a/Relu"] a = Relu(x)
    ["/a/Neg"] b = Neg(a)
    ["op:Neg"] d = Mul(a, w)
    ["f(x, y) - 1"] e = Add(b, d)
    ["/a/*"] f = Abs(x)
    [branch] y = If<then_branch = t () => (float[2] p) { [inner] p = Exp(e) },
        else_branch = u () => (float[2] q) { [other] q = Sin(f) }>(c)
    [last] z = Tanh(y)
}]]

local function chosen(what, field)
    local names = {}
    for index, item in ipairs(selection.resolve(history.model(), what)[field or "nodes"]) do
        names[index] = field and item.name or item.outputs[1].name
    end
    return table.concat(names, " ")
end

for _, case in ipairs {
    { "/a/Relu", "a" }, { "b", "b" }, { "x", "" }, { "/a/???", "b" }, { "*/*", "a b f" }, { "op:A*", "e f" },
    { "op:Conv", "" }, { "op:Exp", "p" },
    -- An exact name wins.
    { "op:Neg", "d" }, { "/a/*", "f" }, { "f(x, y) - 1", "e" }, { "up(f(x, y) - 1, 1) - b", "d e" },
    { '"f(x, y) - 1" | a', "a e" },
    { "up(op:Add, 0)", "e" }, { "up(op:Add, 1)", "b d e" }, { "up(op:Add)", "a b d e" }, { "up(e, 1)", "e" },
    { "down(x, 1)", "a f" }, { "down(/a/Neg)", "b e y z" }, { "down(w, 2)", "d e" }, { "around(/a/Neg)", "a b e" },
    { "up(branch, 1)", "e f y" }, { "down(inner)", "y p z" },
    { "between(/a/Relu, op:Add)", "a b d e" }, { "between(a, e)", "b d e" }, { "between(/a/Neg, op:Mul)", "" },
    { "a | b & d", "a" }, { "(a | b) & b", "b" }, { "*/* - a | a", "a b f" }, { "*/* - (a | b)", "f" },
} do
    tap.test(case[1], function() tap.equal(chosen(case[1]), case[2]) end)
end

tap.test("a node stands for its outputs, and inputs and weights are values", function()
    tap.equal(chosen("/a/Relu | x", "values"), "x a")
    tap.equal(chosen("up(op:Mul, 0) | w", "values"), "w d")
end)

tap.test("in Lua: nodes, values, matches and lists of them", function()
    local model = history.model()
    tap.equal(chosen { model:node "last", model:value "b", { "op:Relu" } }, "a b z")
    tap.equal(chosen(gov.nodes "op:A*"), "e f")
    tap.equal(chosen(gov.match "Neg(Relu(x))"), "a b")
    tap.equal(#gov.nodes(gov.match "Neg(Relu(x))"), 2)
    tap.equal(#gov.nodes(gov.match "Sqrt(x)"), 0)
    tap.equal(#gov.nodes(gov.nodes "op:Conv"), 0)
    tap.equal(#gov.nodes {}, 0)
end)

for _, case in ipairs {
    { "lsat", "did you mean 'last'" }, { "Relu", "try 'op:Relu'" }, { "op:Rleu", "did you mean 'Relu'" },
    { "elu*", "did you mean '*elu*'" },
    { "a|b", "need a space" }, { "/b/*", "a name like" }, { "upp(a)", "did you mean 'up'" }, { "up(a", "expected ')'" },
    { "up(a, b)", "number of steps" }, { "between(a)", "second selection" }, { "a | ", "expected a name" },
    { "", "expected a name" }, { ("("):rep(100000) .. "a", "nests more than" }, { true, "not a boolean" },
} do
    tap.test("refused: " .. case[2], function() tap.raises(function() chosen(case[1]) end, case[2]) end)
end

tap.done()
