-- Random graphs of the operators through which row norms and ties pass, run on inputs at the ends of their ranges.
-- GOVSH_GRAPHS sets how many there are.
local graphs = require "graphs"
local ranges = require "ranges"
local tap = require "tap"
local tensor = require "govsh.core.tensor"

local COUNT = tonumber(os.getenv "GOVSH_GRAPHS") or 300

-- $a and $b are earlier values, $k a scalar, $w a matrix, $x an axis and $1 to $4 new names. The last is the result.
local MOTIFS = {
    "$1 = Add($a, $b)", "$1 = Sub($a, $b)", "$1 = Mul($a, $b)", "$1 = Div($a, $b)", "$1 = Mul($a, $a)",
    "$1 = Add($a, $k)", "$1 = Mul($a, $k)", "$1 = Div($k, $a)", "$1 = Div($a, $k)", "$1 = Max($a, $k)",
    "$1 = Clip($a, $k)", "$1 = Abs($a)", "$1 = Sqrt($a)", "$1 = Reciprocal($a)", "$1 = Exp($a)", "$1 = Log($a)",
    "$1 = Relu($a)", "$1 = Floor($a)", "$1 = Transpose($a)", "$1 = Identity($a)", "$1 = Softmax<axis=$x>($a)",
    "$1 = Reshape($a, square)", "$1 = Pow($a, $k)", "$1 = MatMul($a, $w)", "$1 = MatMul($a, $b)",
    "$1 = Gemm<transA=1>($a, $w)", "$1 = Gemm<transB=1>($a, $w, $k)", "$1 = LayerNormalization<axis=$x>($a, gain)",
    "$1 = Less($a, $b)  $2 = Where($1, $a, $k)", "$1 = IsNaN($a)  $2 = Where($1, $k, $a)",
    "$1 = Softmax<axis=$x>($a)  $2 = MatMul($1, $b)", "$1 = ReduceSum($a, axis$x)  $2 = Expand($1, square)",
    "$1 = ReduceL2($a, axis$x)  $2 = Max($1, $k)  $3 = Expand($2, square)  $4 = Div($a, $3)",
    "$1 = Mul($a, $a)  $2 = ReduceMean($1, axis$x)  $3 = Add($2, $k)  $4 = Sqrt($3)  $5 = Div($a, $4)",
    "$1 = ReduceSumSquare($a, axis$x)  $2 = Add($1, $k)  $3 = Sqrt($2)  $4 = Reciprocal($3)  $5 = Mul($a, $4)",
    "$1 = Pow($a, two)  $2 = ReduceSum($1, axis$x)  $3 = Sqrt($2)  $4 = Div($a, $3)",
    "$1 = Abs($a)  $2 = Add($1, $k)  $3 = Div($a, $2)",
}
local SCALARS = { 0, 1, -1, 2, 0.5, -3, 1e-12, 1e-5, 1e-3, 300 }
local SCALES = { 1, 1, 1, 1e-2, 1e-4, 1e-22, 30, 1e4, 1e19 }

local function pick(list)
    return list[math.random(#list)]
end

local function matrix(dtype)
    local scale, shape, elements = pick(SCALES), math.random(5), {}
    for i = 1, 16 do
        local spike = i % 5 == 1 and 1 or 0
        local choices = { math.random() * 2 - 1, math.random(), 1, spike, math.random(0, 1) * 2 - 1 }
        elements[i] = scale * choices[shape]
    end
    return tensor.new(elements, dtype, { 4, 4 })
end

local function random_model(dtype)
    local values, lines = { "x", "y" }, {}
    for step = 1, math.random(2, 7) do
        local words = {
            a = math.random(3) > 1 and values[#values] or pick(values), b = pick(values), w = "w",
            k = "k" .. math.random(#SCALARS), x = math.random(0, 1),
        }
        local last = nil
        lines[step] = pick(MOTIFS):gsub("%$(%w)", function(word)
            if words[word] then return words[word] end
            last = math.max(last or 0, tonumber(word))
            return ("v%d_%s"):format(step, word)
        end)
        table.insert(values, ("v%d_%d"):format(step, last))
    end
    local inputs = { ("T[4,4] x, T[4,4] y, T[4,4] w, T[4] gain, T two") }
    for i = 1, #SCALARS do
        table.insert(inputs, "T k" .. i)
    end
    local body = table.concat(lines, "\n") .. ("\nout = Identity(%s)"):format(values[#values])
    local draft = graphs.model(body, {
        inputs = table.concat(inputs, ", "):gsub("T", dtype), outputs = dtype .. "[4,4] out",
        weights = "int64[2] square = {4, 4}, int64[1] axis0 = {0}, int64[1] axis1 = {1}",
    }):fork()
    draft:replace(draft:value "w", draft:add_constant(matrix(dtype), "weight"))
    return draft, body
end

tap.test("no value of a random graph leaves its range", function()
    local found = {}
    for seed = 1, COUNT do
        math.randomseed(seed)
        local dtype = pick { "float", "float", "float16", "double" }
        local model, body = random_model(dtype)
        local feeds = { x = matrix(dtype), y = matrix(dtype), gain = tensor.new({ 1, -2, 0.5, 2 }, dtype) }
        feeds.two = tensor.new(2, dtype)
        for i, scalar in ipairs(SCALARS) do
            feeds["k" .. i] = tensor.new(scalar, dtype)
        end
        local faults, failure = ranges.faults(model, ranges.around(model, feeds), feeds)
        local fault = failure or faults[1]
        if fault and #found < 5 then table.insert(found, ("seed %d, %s: %s\n%s"):format(seed, dtype, fault, body)) end
    end
    tap.ok(#found == 0, table.concat(found, "\n"))
end)

tap.done()
