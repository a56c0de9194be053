-- Every built-in rule holds, or is listed in docs/proving.md with the reason. GOVSH_CASES=48 is a longer run.

local prove = require "govsh.tools.prove"
local rulebook = require "govsh.rewrite.rulebook"
local tap = require "tap"

local CASES = tonumber(os.getenv "GOVSH_CASES") or os.getenv "GOVSH_SANITIZED" and 2 or 6

local listed = {}
for names in tap.read "docs/proving.md":match "\n## The built%-in rules\n(.*)":gmatch "\n| (`[^|]*)|" do
    for name in names:gmatch "`([%w_]+)`" do listed[name] = true end
end

local count, holding, proved = 0, 0, 0
for _, rule in ipairs(rulebook.all()) do
    if rule.from and not rule.defines then
        count = count + 1
        tap.test(rule.name .. (listed[rule.name] and " is listed, and not refuted" or " holds"), function()
            local proof = prove.rule(rule,
                listed[rule.name] and { cases = 2, seconds = 0.1 } or { cases = CASES, seconds = 30 })
            tap.ok(proof.ok or listed[rule.name] and proof.verdict == "undecided",
                ("%s: %s; %s"):format(proof.verdict, proof.reason, proof.case or (proof.counterexample or {}).case))
            holding = holding + (proof.ok and not listed[rule.name] and 1 or 0)
            proved = proved + (proof.verdict == "proved" and 1 or 0)
        end)
    end
end

tap.test(("at least 80%% hold, and a third are proved: %d and %d of %d"):format(holding, proved, count), function()
    tap.ok(holding >= 0.8 * count)
    tap.ok(proved >= count / 3)
    for name in pairs(listed) do tap.ok(rulebook.get(name), name .. " exists") end
end)

tap.test("a fused operator means what its lowering builds, which is held against a meaning of its own", function()
    tap.equal(prove.rule(rulebook.get "lower_ml_category_mapper").verdict, "undecided")
    local from = "com.microsoft.BiasGelu(x:[2,3], b:[3])"
    tap.equal(prove.rule { from = from, to = "com.microsoft.Gelu(b + x)" }.ok, true)
    tap.equal(prove.rule { from = from, to = "com.microsoft.Gelu(x) + b" }.verdict, "refuted")
end)

-- The rule as its file would make it after an edit.
local function broken(name, old, new)
    local original = rulebook.get(name)
    local source = tap.read(original.file)
    local first, last = source:find(old, 1, true)
    tap.ok(first, "the text to break is there")
    local edited = assert(load(source:sub(1, first - 1) .. new .. source:sub(last + 1)))()
    if original.lowers then
        local rule = require "govsh.rewrite.lowering"(original.lowers, "", edited[original.lowers].lower)
        rule.instances = original.instances
        return rule
    end
    for _, rule in ipairs(edited) do
        rule.file = original.file
        if rule.name == name then return rule end
    end
end

for _, edit in ipairs {
    { "join_differences", "x + (a - b)", "x + (b - a)" },
    { "two_transposes", "compose(first, second))", "compose(second, first))" },
    { "add_zero", '"Sub(x, 0)" }, where = keeps_shape', '"Sub(x, 0)" }, where = function() return true end' },
    { "join_quotients", "if not graph.is_float(m.x) then", "if false then" },
    { "two_casts", "where = first_cast_is_exact,", "" },
    { "gelu", 'to = "Gelu(x)"', [[to = 'Gelu<approximate="tanh">(x)']] },
    { "batchnorm_into_conv", "{ groups, 1, -1, 1 }", "{ 1, groups, -1, 1 }" },
    { "pad_into_pool", "count_include_pad = 1", "count_include_pad = 0" },
    { "shuffle_as_gather", "i % groups * members + i // groups", "i % members * groups + i // members" },
    { "attention_cache", "k[2], v[2], m.mask or false, k[1], v[1]", "k[2], v[2], m.mask or false, v[1], k[1]" },
    { "rotary_by_halves", "m.cos, m.sin) end", "m.sin, m.cos) end" },
    { "lower_attention", "past_k and formulas.length(b, past_k, 2)", "nil" },
    { "lower_ms_bias_gelu", "gelu(b, x + bias)", "gelu(b, x) + bias" },
    { "lower_ms_fused_mat_mul", "product * attrs.alpha", "product / attrs.alpha" },
    { "lower_softmax", "lane_axes(attrs.axis, x.rank, b.opset)", "{ attrs.axis }" },
    { "lower_hard_sigmoid", "b.Relu(alpha * x + beta), nil, 1)", "b.Relu(alpha * x + beta), nil, 1e6)" },
} do
    tap.test(("%s is refuted once it is broken"):format(edit[1]), function()
        local proof = prove.rule(broken(table.unpack(edit)), { cases = 48, seconds = 30 })
        tap.equal(proof.verdict, "refuted", proof.reason)
    end)
end

tap.done()
