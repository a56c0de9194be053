-- Regions: how far they grow, that they are convex, and turning one into a function.
local gov = require "govsh"
local graphs = require "graphs"
local tap = require "tap"

local names = graphs.names

local function regions(model, rule)
    local found = {}
    for index, m in ipairs(graphs.matches(model, rule)) do found[index] = names(m.regions[1]) end
    return table.concat(found, " | ")
end

local SQUARE = "float[3,3] x, float[3,3] y"
local OUTLINE = {
    name = "outline_regions",
    from = "region<elementwise>(xs...)",
    to = function(m, b) return b:outline(m.regions[1]) ~= nil end,
}

tap.test("a region is all that is connected and of its class", function()
    local model = graphs.model("a = Relu(x) b = Tanh(a) c = Add(a, y) t = Transpose(b) out = Neg(t)",
        { inputs = SQUARE, outputs = "float[3,3] out, float[3,3] c" })
    tap.equal(regions(model, "region<elementwise>(xs...)"), "a b c | out")
    tap.equal(regions(model, "region<layout>(xs...)"), "t")
    tap.equal(regions(model, "region<reduction>(xs...)"), "")
    local m = graphs.matches(model, "region<elementwise>(xs...)")[1]
    tap.same({ names(m.xs), names(m.outputs) }, { "x y", "b c" })
    tap.equal(regions(model, "p, q = region<elementwise>(_...)"), "a b c")
    tap.equal(regions(model, "p, q, r = region<elementwise>(_...)"), "")
    tap.equal(regions(model, "p, q = region<elementwise>(_...); Transpose(p)"), "a b c")
    tap.equal(regions(model, "p, q = region<elementwise>(_...); Transpose(q)"), "")
end)

tap.test("no path leaves a region and comes back", function()
    local model = graphs.model("a = Relu(x) s = Softmax(a) b = Add(a, s) out = Neg(b)")
    tap.equal(regions(model, "region<elementwise>(xs...)"), "a | b out")
    local captured = graphs.model([[
        a = Relu(x)
        i = If(c) <then_branch = yes () => (float[3] t) { t = Softmax(a) },
                   else_branch = no () => (float[3] e) { e = Softmax(x) }>
        out = Add(a, i)]], { inputs = "float[3] x, bool c", outputs = "float[3] out" })
    tap.equal(regions(captured, "region<elementwise>(xs...)"), "a | out")
end)

tap.test("its inputs match in any order, and none is left over", function()
    local model = graphs.model("m = MatMul(x, y) t = Transpose(y) a = Add(t, m) b = Mul(a, two) out = Softmax(b)",
        { inputs = SQUARE, weights = "float two = {2}" })
    for pattern, count in pairs {
        ["region<elementwise>(MatMul(_, v), Transpose(v), 2)"] = 1,
        ["region<elementwise>(2, Transpose(v), MatMul(v, _))"] = 0,
        ["region<elementwise>(MatMul(_, _), Transpose(_))"] = 0,
        ["region<elementwise>(MatMul(_, _), Transpose(_), _:const...)"] = 1,
        ["region<elementwise>(MatMul(_, _), _:const...)"] = 0,
        ["region<elementwise>(a, b, c, d)"] = 0,
        ["region<elementwise>(a, b, c, d?)"] = 1,
        ["Softmax(region<elementwise>(rest..., MatMul(_, _)))"] = 1,
        ["Softmax(region<elementwise>(Add(_, _), 2))"] = 1,
    } do
        tap.equal(#graphs.matches(model, pattern), count, pattern)
    end
end)

tap.test("inside a pattern it ends in one value, and holds nothing that others use", function()
    local model = graphs.model("a = Relu(x) b = Tanh(a) c = Exp(b) d = Add(b, c) out = Softmax(d)",
        { outputs = "float[2,3] out, float[2,3] a" })
    tap.equal(regions(model, "Softmax(region<elementwise>(v))"), "b c d")
end)

tap.test("an optional region matches its input where it is missing", function()
    local model = graphs.model("m = MatMul(x, y) a = Softmax(m) n = MatMul(a, y) r = Relu(n) out = Softmax(r)",
        { inputs = SQUARE })
    tap.equal(regions(model, "Softmax(region?<elementwise>(MatMul(_, _)))"), " | r")
    tap.equal(regions(model, "Softmax(region<elementwise>(MatMul(_, _)))"), "r")
    tap.equal(regions(model, "Softmax(region?<elementwise>(Transpose(_)))"), "")
end)

tap.test("a class may be a function", function()
    local model = graphs.model "a = Sin(x) b = Cos(a) c = Relu(b) out = Sin(c)"
    local classes = { waves = function(node) return node.op == "Sin" or node.op == "Cos" end }
    tap.equal(regions(model, { from = "region<waves>(v)", classes = classes }), "a b | out")
    tap.raises(function()
        regions(model, { from = "region<odd>(v)", classes = { odd = function() error "broken class" end } })
    end, "broken class")
end)

tap.test("a rule replaces a region's results by position", function()
    local model = graphs.model("a = Transpose(x) b = Transpose(a) out = Relu(b)")
    tap.equal(graphs.results(graphs.rewrite(model, "region<layout>(v) => v")), "Relu(x)")
    local forked = graphs.model("a = Relu(x) b = Neg(a) out = Abs(a)", { outputs = "float[2,3] b, float[2,3] out" })
    tap.equal(select(2, graphs.rewrite(forked, "region<elementwise>(v) => v")).count, 0)
    tap.equal(graphs.why(forked, "region<elementwise>(v) => v"), "the match has 2 results, not 1")
    tap.equal(graphs.results(graphs.rewrite(forked, "region<elementwise>(v) => Sin(v), Cos(v)")), "Sin(x); Cos(x)")
end)

tap.test("outlining refuses nodes that a path leaves and comes back to", function()
    local draft = graphs.model("a = Relu(x) s = Softmax(a) out = Add(a, s)"):fork()
    local nodes = { draft:value("out").producer, draft:value("a").producer }
    local outline = require "govsh.graph.outline"
    tap.raises(function() outline.nodes(draft, nodes) end, "follows from these nodes and also feeds")
end)

local function random_model()
    local values, lines = { "x", "y" }, {}
    for index = 1, 14 do
        local op = ({ "Add(%s, %s)", "Max(%s, %s)", "Tanh(%s)", "Softmax(%s)" })[math.random(4)]
        lines[index] = ("v%d = " .. op):format(index, values[math.random(#values)], values[math.random(#values)])
        values[#values + 1] = "v" .. index
    end
    lines[#lines + 1] = ("out = Concat<axis=0>(%s)"):format(table.concat(values, ", "))
    return graphs.model(table.concat(lines, "\n"), { inputs = SQUARE }), table.concat(lines, "\n")
end

local function is_convex(model, inside)
    local after = {}
    for _, node in ipairs(model.nodes) do
        for _, input in ipairs(node.inputs) do
            if inside[node] and after[input.producer] then return false end
            after[node] = after[node] or not inside[node] and (inside[input.producer] or after[input.producer])
        end
    end
    return true
end

tap.test("in random graphs, regions are convex and disjoint, and no free neighbour could join", function()
    math.randomseed(4)
    for _ = 1, 150 do
        local model, text = random_model()
        local taken = {}
        for _, m in ipairs(graphs.matches(model, "region<elementwise>(_...)")) do
            local inside = {}
            for _, node in ipairs(m.nodes) do
                tap.equal(taken[node], nil, text)
                inside[node], taken[node] = true, true
            end
            tap.ok(is_convex(model, inside), text)
            for _, node in ipairs(model.nodes) do
                local touches = false
                for _, input in ipairs(node.inputs) do touches = touches or inside[input.producer] end
                for _, user in ipairs(node.outputs[1].users) do touches = touches or inside[user] end
                if touches and not taken[node] and node.op ~= "Softmax" and node.op ~= "Concat" then
                    tap.ok(not is_convex(model, setmetatable({ [node] = true }, { __index = inside })), text)
                end
            end
        end
    end
end)

-- Outlining one region can join two others by a path that was not there, so each is grown in the graph as it then is.
tap.test("outlining every region of random graphs keeps them valid and their results identical", function()
    math.randomseed(5)
    for _ = 1, 60 do
        local model, text = random_model()
        local outlined = graphs.rewrite(model, OUTLINE, {})
        tap.equal(#require("govsh.core.infer").check(outlined), 0, text)
        for _, node in ipairs(outlined.graph.nodes) do
            tap.ok(node.callee or node.op == "Softmax" or node.op == "Concat")
        end
        local feeds = { x = gov.tensor { { 1.0, -2, 3 }, { 0, 1, 2 }, { 4, 0, -1 } } }
        feeds.y = feeds.x
        local evaluate = require("govsh.core.eval").values
        tap.ok(evaluate(model, feeds, model.outputs)[1]:identical(evaluate(outlined, feeds, outlined.outputs)[1]))
        tap.equal(select(2, graphs.rewrite(outlined, OUTLINE, {})).count, 0)
    end
end)

tap.done()
