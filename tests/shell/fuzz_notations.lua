-- Feeds mutated text to the small notations: those in the arguments of commands, the algebra's dimensions, the
-- signatures of users' operators, and the files of a rule's tests.
local command = require "govsh.command"
local dimensions = require "govsh.algebra.dimensions"
local fuzzing = require "fuzzing"
local gov = require "govsh"
local instances = require "govsh.rewrite.instances"
local operators = require "govsh.rewrite.operators"
local tap = require "tap"

local pick, survives = fuzzing.pick, fuzzing.survives

local PIECES = {
    "(", ")", "<", ">", "[", "]", "{", "}", ",", ";", "=", "?", ":", "|", "-", "+", "*", "/", "//", "%", "%1", "\\",
    '"', ".", "...", "_", "@", " ", "\n", "\0", "\255", "é", "0", "-1", "1.5", "e999", "99999999999999999999", "nan",
    "$",
}

local function mutated(text, donors)
    local choice = math.random(8)
    if choice == 1 then return pick(PIECES) .. (math.random(2) == 1 and pick(PIECES) or "") end
    return fuzzing.mutate(text, choice == 2 and text or pick(donors), PIECES)
end

local MODEL = tap.model_file [[g (float[n,3,4,4] x, int64[n,m] ids) => (float[n,3,4,4] y, int64[n,m] z)
    <float[3,1,1] w = {1,2,3}> { [scale] a = Mul(x, w) [soft] b = Softmax<axis=1>(a)
    [pool] c = MaxPool<kernel_shape=[1,1]>(b) [cast] y = Cast<to=1>(c) z = Neg(ids) }]]

-- Only the values are mutated, and none of them is a file to write or a program to run.
local CALLS = {
    { "dim", n = "2", m = "n + 1" }, { "dim", x = "[k,3,_,4]" }, { "dim", ["i*"] = "[2,max(p, 1) // 2]" },
    { "input", n = "2", m = "3" }, { "input", "ids", range = "0,9" }, { "input", "ids", "[[1,2],[3,4]]" },
    { "port", "x", type = "uint8", layout = "NHWC", scale = "1/255", offset = "0.5,-1,2e-1" },
    { "port", "y", layout = "0,2,3,1" }, { "port", "y", layout = "NCHW:NHWC" }, { "port", "z", shape = "[n,?]" },
    { "attr", "op:Softmax", axis = "-1" }, { "attr", "pool", pads = "0,0,0,0", auto_pad = "NOTSET" },
    { "attr", "cast", to = "float16" }, { "attr", "pool", drop = "strides,pads" },
    { "insert", "Clip(_, 0, 6)", after = "soft" }, { "insert", "LeakyRelu<alpha=0.1>", after = "a | b" },
    { "insert", "<int64 zero = {0}> ids = Max(ids, zero)" }, { "weight", "w", "0.5" }, { "weight", "w", "{1,2,3}" },
    { "freeze", "ids", "1" }, { "rename", "s*", "t_*" }, { "rename", "([a-c])+", "v\\1", regex = "true" },
    { "outputs", add = "op:Softmax,a", drop = "z" }, { "extract", inputs = "a", outputs = "c" },
    { "reconnect", "a", "x", at = "soft", port = "0" }, { "outline", "scale | soft", name = "F", domain = "my.ops" },
    { "metadata", "key", "text", model_version = "3" }, { "opset", "18" },
    { "lower", "Softmax,Gelu", target = "Exp,Div" },
    { "optimize", skip = "fold,siblings" }, { "pass", "fold", "dead", budget = "3" }, { "tag", "before" },
    { "diff", "@0", "@0" }, { "checkout", "@0" }, { "undo", "1" }, { "top", "up(y)", by = "memory", count = "2" },
    { "show", "w", elements = "2" }, { "range", "y" }, { "help", "Softmax" },
}

local VALUES = {}
for _, call in ipairs(CALLS) do
    for key, value in pairs(call) do VALUES[#VALUES + 1] = key ~= 1 and value or nil end
end
table.sort(VALUES)

local function with_one_value_mutated(call)
    local keys, args, options = {}, { n = #call - 1 }, {}
    for key in pairs(call) do keys[#keys + 1] = key ~= 1 and key or nil end
    table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
    local chosen = pick(keys)
    local text = mutated(call[chosen], VALUES)
    for _, key in ipairs(keys) do
        local value = key == chosen and text or call[key]
        if type(key) == "string" then options[key] = value else args[key - 1] = value end
    end
    return { args = args, options = options }, ("%s %s=%s"):format(call[1], chosen, text)
end

local accepted = 0
gov.set { verify = "off", memory = "64MiB" }
-- Takes the notes and warnings.
require("govsh.base.state").client = { send = function() end }

fuzzing.test("arguments", "any argument of a command is taken or refused", 600, function()
    local seed = pick(CALLS)
    local call, text = with_one_value_mutated(seed)
    gov.open(MODEL)
    accepted = accepted + (survives(text, command.invoke, command.table[seed[1]], call) and 1 or 0)
end, function(count) tap.ok(accepted > count / 20) end)

local DIMENSIONS = { "row", "row[3]", "i[n + 1]", "class{cat, dog}", "k[2 * min(n, 4)]" }

fuzzing.test("dimensions", "a dimension that is read has a name, and no negative size", 1000, function()
    local text = mutated(pick(DIMENSIONS), DIMENSIONS)
    local read = survives(text, dimensions.parse, text)
    if read then tap.ok(#read.name > 0 and not (type(read.size) == "number" and read.size < 0), text) end
end)

local CLAUSES = {
    "x[..., width]", "size?", "y[n, width]", "elementwise", "exact", "moves_elements if mode=\"none\"",
    "orders unless size", "index(x,axis)", "shape", "axis", "none", "mode",
}
local defined = 0

fuzzing.test("signatures", "any signature of a user's operator is taken or refused", 500, function()
    local texts = table.move(CLAUSES, 1, #CLAUSES, 1, {})
    local at = math.random(#texts)
    texts[at] = mutated(texts[at], CLAUSES)
    defined = defined + 1
    survives(texts[at], operators.define, { {
        domain = "fuzz", name = "Op" .. defined % 50, inputs = { texts[1], texts[2] }, outputs = { texts[3] },
        traits = { texts[4], texts[5], texts[math.random(6, 7)] }, roles = { size = texts[math.random(8, 9)] },
        attributes = { [texts[10]] = 1, [texts[12]] = texts[11] }, kernel = function(_, x) return x end,
    } }, "mine")
end)

local RULE_TESTS = [[
# A comment.
T = {float|double}[2,3]
twice:
    + ($T x) => y { a = Neg(x) y = Neg(a) } => Identity
    ~ ($T x) => y { y = {Relu|Abs}(x)
        z = Neg(y) } # Another.
    - (int8[1] x) => y { y = Neg(x) }
]]

fuzzing.test("rule-tests", "any file of a rule's tests is read or refused", 200, function()
    local text = mutated(mutated(RULE_TESTS, { RULE_TESTS }), { RULE_TESTS })
    local path = tap.write("rules.tests", text)
    local passed, problem = pcall(instances.beside, path:gsub("tests$", "lua"))
    tap.ok(passed or not problem:find "%.lua:%d+: ", ("%q: %s"):format(text, problem))
end)

tap.done()
