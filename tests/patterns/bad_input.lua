-- What a wrong pattern, rule or file of rules is told.
local gov = require "govsh"
local graphs = require "graphs"
local history = require "govsh.history"
local tap = require "tap"

local MODEL = graphs.model "out = Relu(x)"

-- In each case a backquote marks where the caret must point.
local function refuses(title, cases)
    tap.test(title, function()
        for marked, part in pairs(cases) do
            local text, at = marked:gsub("`", ""), marked:find "`"
            local message = tap.raises(function() graphs.matches(MODEL, text) end, part, text)
            tap.equal(message:match "\n.*", ("\n    %s\n    %s^"):format(text, (" "):rep(at - 1)))
        end
    end)
end

refuses("another language's habit is told what to write", {
    ["Relu(x) if rank(x) > 1 `&& rank(x) < 4"] = "write `and`",
    ["Relu(x) if rank(x) > 4 `|| rank(x) < 2"] = "write `or`",
    ["Relu(x) if `!(rank(x) > 4)"] = "write `not`",
    ["Relu(x) if rank(x) `~= 4"] = "write !=",
    ["Relu(x) `where rank(x) == 4"] = "follows `if`",
    ["Relu(x) if x`.rank == 4"] = "write rank(x)",
    ["x `^ 2"] = "write Pow(x, y)",
    ["x *`* 2"] = "write Pow(x, y)",
    ["Relu(x:[n,k`*2])"] = "compare it after `if`",
    ['Relu(x) if type(x) == `"real"'] = "is no element type",
})

tap.test("a type in quotes is that type", function()
    tap.equal(#graphs.matches(MODEL, 'Relu(x) if type(x) == "float"'), 1)
    tap.equal(#graphs.matches(MODEL, 'Relu(x) if type(x) in ["double", "float"]'), 1)
    tap.equal(#graphs.matches(MODEL, 'Relu(x) if type(x) != "float"'), 0)
end)

refuses("a syntax error shows a caret", {
    ["`"] = "expected a pattern, found the end",
    ["Relu(x`"] = "expected ',' or ')'",
    ["Relu(x,`)"] = "expected an input",
    ["Relu(x)`)"] = "found ')'",
    ["x * `* y"] = "expected an operand",
    ["Relu(x) => `"] = "expected a pattern",
    ["Relu(x) `-> x"] = "write =>",
    ["Softmax<axis`>(x)"] = "expected '='",
    ["Softmax<axis=1`(x)"] = "expected ',' or '>'",
    ['Gelu<approximate="tanh>(x)`'] = "a closing quote",
    ["(Relu|`)(x)"] = "expected an operator",
    ["x / ~`sqr(2)"] = "a formula knows",
    ["x / `~sqrt(-1)"] = "gives no number",
    ["Relu(x:[2,`-1])"] = "expected a size",
    ["`Relu(x)?"] = "as in Cast?(x)",
    ["x `× y"] = "found '×'",
})

refuses("an unknown name suggests the nearest", {
    ["`Rleu(x)"] = "did you mean 'Relu'",
    ["Neg(`relu(x))"] = "did you mean 'Relu'",
    ["Relu(x) => `Sigmod(x)"] = "did you mean 'Sigmoid'",
    ["Relu(x) => `com.microsoft.Gleu(x)"] = "did you mean 'com.microsoft.Gelu'",
    ["Softmax<`axsi=1>(x)"] = "did you mean 'axis'",
    ["Relu(x:`flaot)"] = "did you mean 'float'",
    ["`region<elementwize>(x)"] = "did you mean 'elementwise'",
    ["`Softmax"] = "Softmax(_...)",
})

refuses("a pattern that can mean nothing is refused", {
    ["`Relu(x, y)"] = "at most 1 input",
    ["`MatMul(x)"] = "at least 2 inputs",
    ["Concat(x, `x...)"] = "a list of values here, but for a value elsewhere",
    ["Softmax<axis=x>(`x)"] = "for an attribute elsewhere",
    ["Softmax<axis=1, `axis=2>(x)"] = "named twice",
    ["Relu(`root)"] = "a field of every match",
    ["`s = Relu(s)"] = "used before it is defined",
    ["Relu(x), `Neg(y)"] = "shares no value",
    ["Concat(Concat(`xs...)...)"] = "inside another",
    ["region<layout>(a..., `b...)"] = "only one",
    ["Relu(x:[a...,`b...])"] = "only one",
    ["`_, _ = Split(x)"] = "no result",
})

refuses("a right side must be something that can be built", {
    ["Relu(x) => Neg(`y)"] = "'y' is not in the left side",
    ["Relu(x) => Softmax<`axis=a>(x)"] = "'a' is not in the left side",
    ["Concat(xs...) => Relu(`xs)"] = "a list of values",
    ["Relu(x) => Sum(`Neg(x)...)"] = "nothing in this is a list",
    ["Relu(x) => `(Abs|Neg)(x)"] = "which one operator",
    ["Relu(x) => `x:const"] = "constraints belong on the left",
    ["Relu(x) => `x, x"] = "has 1 result, but the right side has 2",
})

tap.test("text past the limits is refused, and text just within them works", function()
    tap.raises(function() graphs.matches(MODEL, ("Relu("):rep(33) .. "x" .. (")"):rep(33)) end, "at most 32 deep")
    tap.raises(function() graphs.matches(MODEL, ("x - "):rep(100000) .. "x") end, "at most 4096 bytes")
    tap.raises(function() graphs.matches(MODEL, ("x * "):rep(16) .. "x") end, "at most 16 operands")
    for _, text in ipairs {
        ("Relu(a + -"):rep(32) .. "x" .. (")"):rep(32), ("x-"):rep(2000) .. "x",
        "x / ~" .. ("(1+"):rep(32) .. "1" .. (")"):rep(32),
        "Concat(" .. ("x,"):rep(2000) .. "x)",
    } do
        tap.equal(#graphs.matches(MODEL, text), 0)
    end
end)

tap.test("a pattern may span lines, with any line ends", function()
    tap.equal(#graphs.matches(MODEL, "\239\187\191s = Relu(\r\n\tx\r\n);\r\ns;\r\n"), 1)
    local message = tap.raises(function() graphs.matches(MODEL, "s = Relu(x);\r\n  Nge(s)") end, "Neg")
    tap.contains(message, "\n    Nge(s)\n    ^")
end)

tap.test("a search that would explode stops at its budget", function()
    local lines = { "v0 = Relu(x)" }
    for index = 1, 14 do
        lines[#lines + 1] = ("r%d = Relu(x) v%d = Add(v%d, r%d)"):format(index, index, index - 1, index)
    end
    tap.open(graphs.text(table.concat(lines, "\n") .. " out = Neg(v14)"))
    local pattern = "Neg(" .. ("Relu(_) + "):rep(14) .. "1)"
    tap.raises(function() gov.match(pattern) end, 'the search at "out" ran past its budget of 2,000,000 steps')
    tap.raises(function() gov.rewrite(pattern .. " => 0") end, "budget")
end)

tap.test("a file of rules is checked as it loads, with file and line", function()
    for source, part in pairs {
        ['return {\n{ name = "ok", from = "Abs(x)", to = "x" },\n{ name = "a", from = "Rleu(x)", to = "x" } }'] =
            "bad.lua:3: a: bad pattern: there is no operator 'Rleu'",
        ['return {\n\n\n{ name = "a", from = "Relu(x)", to = "y" } }'] = "bad.lua:4: a: bad pattern: 'y' is not",
        ['return {\n{ name = "a", from = "Relu(x)" } }'] = "bad.lua:2: a: 'Relu(x)' is only a pattern",
        ['return {\n{ from = "Relu(x)", to = "x" } }'] = "bad.lua:2: item 1: a rule or a pass needs a `name`",
        ['return {\n{ name = "a", run = print },\n{ name = "a", run = print } }'] =
            "bad.lua:3: a: line 2 has this name",
        ['return { { name = "a", from = "Relu(x)", to = "x", where = true } }'] = "`where` is a boolean",
        ['return { { name = "a", from = "Relu(x)", to = "x", wehre = print } }'] = "did you mean 'where'",
        ["return {\n{ name = } }"] = "bad.lua:2:",
        ["local rules = {}"] = "must end with a list of rules and passes",
    } do
        tap.raises(function() gov.use(tap.write("bad.lua", source)) end, part)
    end
    tap.raises(function() gov.pass "ok" end, "there is no rule or pass 'ok'")
    tap.raises(function() gov.use(tap.path "missing.lua") end, "cannot read")
    tap.raises(function() gov.pass "fodl" end, "did you mean 'fold'")
end)

tap.test("an error in `where`, or a wrong answer from `to`, names the rule and changes nothing", function()
    tap.open(graphs.text "out = Relu(x)")
    for part, fields in pairs {
        ["no such field"] = { where = function() error "no such field" end, to = "v" },
        ["gave 2 values for the 1 result"] = { to = function(m) return m.v, m.v end },
        ["returns a node"] = { to = function(m) return m.root end },
        ["must return true"] = { to = function(m, b)
            b.model:set_outputs(b.graph, {})
            b.model:remove_node(m.root)
            return m.v
        end },
    } do
        fields.name, fields.from = "shaky", "Relu(v)"
        tap.contains(tap.raises(function() gov.rewrite(fields) end, part), "in the rule shaky")
        tap.equal(#history.versions(), 1)
    end
end)

tap.test("Ctrl-C in the middle of a rule leaves the model as it was", function()
    local stuck = tap.write("stuck.lua", [[
        local count = 0
        return { name = "stuck", from = "Erf(x)", to = function(m, b)
            count = count + 1
            local tanh = b.Tanh(m.x)
            if count == 3 then io.stderr:write "spinning\n" while true do end end
            return tanh
        end }]])
    local shell <close> = require("terminal").start {
        require("govsh.base.system").program "govsh", "share/examples/bert.onnx", "-l", stuck,
    }
    shell:ends_in "@0>":type "pass stuck\n":shows "spinning":press "C-c":ends_in "interrupted\n@0>"
    shell:type '#nodes "op:Erf" * 100 + #nodes "op:Tanh"\n':ends_in "401\n@0>"
end)

tap.test("the quote of a long pattern fits 80 columns, with the caret under the fault", function()
    local sum = ("Relu(x) + "):rep(12)
    local message = tap.raises(function() graphs.matches(MODEL, sum .. "Nge(x) + " .. sum .. "x") end, "Neg")
    local quote, caret = message:match "\n([^\n]*)\n( *^)$"
    tap.same({ #quote <= 80, quote:sub(#caret, #caret + 2) }, { true, "Nge" })
end)

tap.done()
