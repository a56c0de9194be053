-- A checked `rewrite` never accepts what trials of the whole models refute.
-- GOVSH_MODELS lists the model files to try, and GOVSH_SITES the number of places for each rewrite.

local gov = require "govsh"
local onnx = require "govsh.core.onnx"
local tap = require "tap"

local SITES = tonumber(os.getenv "GOVSH_SITES") or 1
local MODELS = os.getenv "GOVSH_MODELS" or "share/examples/bert.onnx"

local REWRITES = {
    "Add(a, b) => a", "Add(a, b) => b", "Add(a, b) => Sub(a, b)", "Sub(a, b) => a", "Sub(a, b) => Sub(b, a)",
    "Mul(a, b) => a", "Mul(a, b) => b", "Div(a, b) => a", "Div(a, b) => Mul(a, b)", "Pow(a, b) => Abs(a)",
    "And(a, b) => a", "And(a, b) => b", "And(a, b) => Or(a, b)", "Not(a) => a", "Neg(a) => a", "Abs(a) => a",
    "Where(c, a, b) => Where(c, b, a)", "Where(c, a, b) => b", "Where(c, a, b) => a", "Equal(a, b) => Less(a, b)",
    "Less(a, b) => LessOrEqual(a, b)", "LessOrEqual(a, b) => Less(a, b)", "Greater(a, b) => GreaterOrEqual(a, b)",
    "GreaterOrEqual(a, b) => Greater(a, b)", "Min(a, b) => a", "Max(a, b) => a", "Relu(a) => a", "Relu(a) => Abs(a)",
    "Clip(a, low, high) => Relu(a)", "Sigmoid(a) => HardSigmoid(a)", "Erf(a) => Tanh(a)", "Sqrt(a) => a",
    "Floor(a) => Ceil(a)", "Ceil(a) => Floor(a)", "Sin(a) => Cos(a)", "Softmax<_...>(a) => Sigmoid(a)",
    "Transpose<_...>(a) => a", "Expand(a, shape) => a", "Slice(a, rest...) => a", "Pad<_...>(a, rest...) => a",
    "Concat<axis=k>(a, b) => Concat<axis=k>(b, a)", "Range(a, b, c) => Range(a + c, b + c, c)",
    "Mul(a, b) => Mul(a, b) * 1.001", "Add(a:float, b) => Min(a + b, 20)", "MatMul(a, b) => MatMul(Relu(a), b)",
}

-- A copy of its own shares no ids with the original, and `trials=` runs it whatever is proved.
local function refutation(path)
    local copy = tap.path "copy.onnx"
    onnx.save(gov.model(), copy)
    local result = gov.verify(path, copy, { trials = 28 })
    return result.verdict == "different" and result.reason or nil
end

local tried, accepted, undecided = 0, 0, 0
for path in MODELS:gmatch "%S+" do
    tap.test(path, function()
        gov.open(path)
        for _, rewrite in ipairs(REWRITES) do
            local found, matches = pcall(gov.match, rewrite:match "^(.-) =>")
            for site = 1, found and math.min(SITES, matches.count) or 0 do
                local only = 1 + (site - 1) * matches.count // SITES
                local ok, step = pcall(gov.rewrite, rewrite, { only = only })
                tried = tried + 1
                if ok and step.verdict == "undecided" then undecided = undecided + 1 end
                if ok and (step.verdict == "identical" or step.verdict == "same") then
                    accepted = accepted + 1
                    tap.equal(refutation(path), nil, ("%s only=%d: %s"):format(rewrite, only, step.summary))
                end
                gov.checkout "@0"
            end
        end
    end)
end

print(("# %d tried, %d accepted, %d undecided"):format(tried, accepted, undecided))
tap.test("most of the rewrites are refused", function() tap.ok(tried >= 20 and accepted + undecided < tried / 2) end)

tap.done()
