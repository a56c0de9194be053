-- No broken rule is proved for all shapes. The arguments are asked directly, since the sampled models would refute most
-- of these first. GOVSH_MUTANTS=2000 is a longer run, and GOVSH_SEED another.
local general = require "govsh.tools.prove.general"
local graph = require "govsh.graph.queries"
local lowering = require "govsh.rewrite.lowering"
local prove = require "govsh.tools.prove"
local rulebook = require "govsh.rewrite.rulebook"
local size = require "govsh.core.size"
local tap = require "tap"

local MUTANTS = tonumber(os.getenv "GOVSH_MUTANTS") or os.getenv "GOVSH_SANITIZED" and 4 or 20
math.randomseed(math.tointeger(tonumber(os.getenv "GOVSH_SEED")) or 1)

local function is_proved(rule) return general(rule, 10) ~= nil end

---- Faults that show only in rare models ----

local calls = 0
local RARE = {
    ["at rank 5 or more"] = function(x) return (x.rank or 0) >= 5 end,
    ["at rank 11"] = function(x) return x.shape and #x.shape == 11 end,
    ["at length 0"] = function(x) return graph.length(x, 0) == 0 end,
    ["past length 2^40"] = function(x) return (graph.length(x, -1) or 0) > 1 << 40 end,
    ["at a symbolic size"] = function(x) return x.shape and type(x.shape[1]) == "string" end,
    ["at any length of 77"] = function(x)
        for _, length in ipairs(x.shape or {}) do
            if length == 77 then return true end
        end
    end,
    ["where the rank is unknown"] = function(x) return x.rank == nil end,
    ["where the type is unknown"] = function(x) return not x.dtype end,
    ["on int64"] = function(x) return x.dtype == "int64" end,
    ["on a large constant"] = function(x) return (graph.scalar(x) or 0) > 1e15 end,
    ["on a constant of 99 elements"] = function(x) return x.const and x.const.count == 99 end,
    ["for one name"] = function(x) return x.name == "logits" end,
    ["with many users"] = function(x) return x.use_count > 100 end,
    ["after a Conv"] = function(x) return graph.made_by(x, "Conv") end,
    ["by a table of ranks"] = function(x) return ({ [6] = true })[x.rank or 0] end,
    ["by the text of the rank"] = function(x) return ("%s"):format(x.rank) == "9" end,
    ["by a list that may be empty"] = function(x) return #{ x.shape } == 0 or next { x.rank } == nil end,
    ["behind pcall"] = function(x) return select(2, pcall(function() return x.rank == 8 end)) == true end,
    ["the millionth time"] = function()
        calls = calls + 1
        return calls == 1000000
    end,
}

local function never() return false end

local BREAKS = {
    ["a right side"] = function(is_rare)
        return { from = "Neg(Neg(x))", to = function(m) return is_rare(m.x) and -m.x or m.x end }
    end,
    ["a guard on shapes"] = function(is_rare)
        return { from = "x * 1", to = "x", where = function(m)
            return is_rare(m.x) or size.same_shape(m.x.shape, m.outputs[1].shape)
        end }
    end,
    ["a guard on types"] = function(is_rare)
        return { from = "(x * a) / b", to = "x * (a / b)", where = function(m)
            return is_rare(m.x) or graph.is_float(m.x)
        end }
    end,
    ["a guard that changes the match"] = function(is_rare)
        return { from = "Max(x:[s...], y:[s...] + x - y)", to = function(m) return m.x end, where = function(m)
            if is_rare(m.x) then m.x = m.y end
            return true
        end }
    end,
    ["a lowering"] = function(is_rare)
        return lowering("Neg", "", function(b, _, x) return is_rare(x) and b.Abs(x) or b.Neg(x) end)
    end,
}

for what, broken in pairs(BREAKS) do
    tap.test("wrong only in rare models: " .. what, function()
        tap.ok(is_proved(broken(never)), "without the fault it is proved")
        for when, is_rare in pairs(RARE) do tap.ok(not is_proved(broken(is_rare)), when) end
    end)
end

local function leaky(is_rare)
    return lowering("LeakyRelu", "", function(b, attrs, x)
        return is_rare(attrs.alpha, b.opset) and x or b.Where(b.Less(x, 0), attrs.alpha * x, x)
    end)
end

tap.test("a fault at one value of an attribute, or at one opset", function()
    tap.ok(is_proved(leaky(function(alpha) return alpha == 1 end)), "a slope of 1 changes nothing")
    for place, is_rare in ipairs {
        function(alpha) return alpha == 12345.5 end, function(alpha) return alpha > 1e30 end,
        function(alpha) return alpha >= 1 and alpha < 1.001 end, function(alpha) return math.floor(alpha) == 1 end,
        function(alpha) return alpha ~= 0 and alpha + 1e30 == 1e30 end, function(_, opset) return opset == 20 end,
    } do
        tap.ok(not is_proved(leaky(is_rare)), place)
    end
end)

tap.test("a guard that looks at one operand, where the matcher takes either order or any grouping", function()
    local function second_fits(m) return graph.covers(m.x.shape, m.root.inputs[2]) end
    tap.ok(is_proved { from = "Sub(x, 0)", to = "x", where = second_fits })
    tap.ok(not is_proved { from = "Add(x, 0)", to = "x", where = second_fits })
    tap.ok(not is_proved { from = "x + y + z", to = function(m) return m.x + m.y + m.root.inputs[2] end })
end)

tap.test("a node that may stay has attributes and inputs that the pattern does not name", function()
    local function with_addend(m, b)
        return b:copy(m.y.producer, { inputs = { m.x, m.w, m.c }, attrs = { beta = false } })
    end
    local function fits(m) return not m.own and graph.is_float(m.y) and graph.covers(m.y.shape, m.c) end
    tap.ok(is_proved { from = "y = Gemm(x, w, own?); Add(y, c)", where = fits, to = with_addend })
    tap.ok(not is_proved { from = "y = Gemm(x, w); Add(y, c)", where = fits, to = with_addend })
end)

---- Random edits to the built-in rules ----

local NAMES = {}
for name in ([[
    gelu scaled_gelu hard_sigmoid times_hard_sigmoid hard_swish softsign sigmoid leaky_relu softmax euclidean_norm
    sum_of_magnitudes join_differences join_quotients join_divisors times_reciprocal not_less less_or_equal join_minima
    factor_product distribute_product group_vector scale_operand scale_result add_zero times_one same_where idempotent
    gemm addend_into_gemm one_factor unshifted_softmax noop_view lower_celu lower_clip lower_cosh lower_elu lower_ge_glu
    lower_hard_sigmoid lower_leaky_relu lower_log1p lower_prelu lower_swi_glu lower_swish lower_thresholded_relu
    lower_softmax lower_log_softmax lower_lp_normalization lower_reduce_l2 lower_mean_variance_normalization
]]):gmatch "%S+" do
    table.insert(NAMES, name)
end

local EDITS = {
    { " %+ ", " - " }, { " %- ", " + " }, { " %* ", " / " }, { " / ", " * " }, { " %* ", " + " }, { " == ", " ~= " },
    { " ~= ", " == " }, { " < ", " > " }, { " > ", " >= " }, { " <= ", " > " }, { "not ", "" }, { " and ", " or " },
    { " or ", " and " }, { "Less", "Greater" }, { "Greater", "Less" }, { "Max", "Min" }, { "Sum", "Mean" },
    { "%f[%w.]1%f[^%w.]", "2" }, { "%f[%w.]0%f[^%w.]", "1" }, { "%f[%w]x%f[%W]", "y" }, { "%f[%w]a%f[%W]", "b" },
    { "Abs", "Relu" }, { "Neg", "Abs" }, { "graph%.covers%b()", "true" }, { "graph%.covers_constants%b()", "true" },
    { "graph%.is_float%b()", "true" }, { "lists%.same%b()", "true" }, { "size%.same_shape%b()", "true" },
    { ":%[[^%]]*%]", "" }, { "{ axes = [%w.]+ }", "{}" }, { ", keepdims = [%w.]+", "" }, { "where = [%w_]+,", "" },
}

---The lines of the rule's entry, and of the functions in its file that it uses.
local function lines_of(rule, lines)
    local chosen, pending, seen = {}, { rule.lowers and rule.lowerings[rule.to] or rule.to, rule.where }, {}
    for number, line in ipairs(lines) do
        local is_inside = chosen[#chosen] == number - 1 and not line:find "name = " and line:find "^        "
        if is_inside or line:find(('name = "%s"'):format(rule.name), 1, true) then table.insert(chosen, number) end
    end
    while next(pending) do
        local place, body = next(pending)
        local info = type(body) == "function" and not seen[body] and debug.getinfo(body, "Su")
        pending[place], seen[body] = nil, true
        if info and info.source == "@" .. rule.file then
            for number = info.linedefined, info.lastlinedefined do table.insert(chosen, number) end
            for index = 1, info.nups do pending[{}] = select(2, debug.getupvalue(body, index)) end
        end
    end
    table.sort(chosen)
    return chosen
end

local function rule_in(source, original)
    local entries = assert(load(source))()
    local rule = original.lowers and lowering(original.lowers, "", entries[original.lowers].lower)
    for _, entry in ipairs(entries) do rule = entry.name == original.name and entry or rule end
    rule.file, rule.instances = original.file, original.instances
    require("govsh.rewrite.rule").check(rule)
    return rule
end

local function mutant()
    local original, lines = rulebook.get(NAMES[math.random(#NAMES)]), {}
    for line in tap.read(original.file):gmatch "([^\n]*)\n" do table.insert(lines, line) end
    local chosen = lines_of(original, lines)
    for _ = 1, 100 do
        local number, edit = chosen[math.random(#chosen)], EDITS[math.random(#EDITS)]
        local first, last = lines[number]:find(edit[1], math.random(#lines[number] + 1))
        if first and not lines[number]:find "^%s*%-%-" and not lines[number]:find "help = " then
            lines[number] = lines[number]:sub(1, first - 1) .. edit[2] .. lines[number]:sub(last + 1)
            local ok, rule = pcall(rule_in, table.concat(lines, "\n"), original)
            return ok and rule or nil, ("%s: %s"):format(original.name, lines[number])
        end
    end
end

local function check_unrefuted(rule, label)
    -- An edit may also keep the rule from firing on its instances, which is an error.
    local ok, proof = pcall(prove.rule, rule, { cases = 24, seconds = 2, hint = false })
    tap.ok(not ok or proof.verdict ~= "refuted", label)
    if os.getenv "GOVSH_MUTANTS" then print("# proved: " .. label:gsub("%s+", " ")) end
end

tap.test("an edited rule that is still proved is not refuted by the interpreter", function()
    local count, proved = 0, 0
    while count < MUTANTS do
        local rule, edit = mutant()
        count = count + (rule and 1 or 0)
        if rule and is_proved(rule) then
            proved = proved + 1
            check_unrefuted(rule, edit)
        end
    end
    tap.ok(proved < 0.6 * count or count < 20, "most edits break the rule")
    print(("# %d of %d edited rules are still proved"):format(proved, count))
end)

---- Laws that hold of some operators and not of others ----

local OUTER = {
    "ReduceSum<axes=a>(%s)", "ReduceSum<axes=a, keepdims=0>(%s)", "ReduceMean<axes=a>(%s)", "ReduceMax<axes=a>(%s)",
    "ReduceMin(%s)", "ReduceL1<axes=a>(%s)", "ReduceSumSquare(%s)", "ReduceLogSumExp<axes=a>(%s)",
    "Softmax<axis=i>(%s)", "LogSoftmax(%s)", "MatMul(%s, w)", "MatMul(w, %s)", "Gemm<transA=t>(%s, w)",
    "Relu(%s)", "Neg(%s)",
}
local INNER = { "Add(%s, %s)", "Sub(%s, %s)", "Mul(%s, %s)", "Div(%s, %s)", "Max(%s, %s)" }
local OPERANDS = {
    { "y", "y" }, { "y:[]", "y" }, { "y:[s...]", "y" }, { "x", "x" }, { "2:[]", "2" },
    { "ReduceSum<axes=a>(x)", "ReduceSum<axes=a>(x)" }, { "ReduceMax<axes=a>(x)", "ReduceMax<axes=a>(x)" },
    { "ReduceSum<axes=a, keepdims=0>(x)", "ReduceSum<axes=a, keepdims=0>(x)" },
}

local function any(list) return list[math.random(#list)] end

tap.test("a law that is proved is not refuted by the interpreter", function()
    local proved = 0
    for _ = 1, 4 * MUTANTS do
        local outer, inner, y = any(OUTER), any(INNER), any(OPERANDS)
        local moved = outer:format "x"
        local text = outer:format(inner:format(any { "x:float[s...]", "x:int32[s...]" }, y[1])) .. " => "
            .. any { moved, inner:format(moved, y[2]), inner:format(moved, outer:format(y[2])) }
        if is_proved { from = text } then
            proved = proved + 1
            check_unrefuted({ from = text }, text)
        end
    end
    tap.ok(proved > 0 or MUTANTS < 20)
end)

tap.done()
