-- What the benchmark times inside govsh: `govsh inside.lua JOB MODEL ARGUMENT...`. The last word printed is the figure.

local gov = require "govsh"
local system = require "govsh.core.system"

local clock = os.getenv "GOVSH_BENCHMARK_CPU" and os.clock or system.clock

local function seconds(body, ...)
    local start = clock()
    body(...)
    return clock() - start
end

local function own_bytes()
    collectgarbage()
    local file <close> = assert(io.open "/proc/self/status")
    return 1024 * tonumber(file:read("a"):match "RssAnon:%s*(%d+)")
end

local jobs = {}

function jobs.eval(path, inputs, threads, runs)
    gov.set { threads = threads, cache = 0 }
    gov.open(path)
    gov.input { inputs = inputs }
    local shortest = math.huge
    for _ = 1, tonumber(runs) do
        shortest = math.min(shortest, seconds(gov.eval))
    end
    return shortest
end

function jobs.scale(path, command, saved)
    gov.set { verify = "off" }
    if command == "open" then return seconds(gov.open, path) end
    gov.open(path)
    if command == "diff" then assert(gov.rewrite("(Tanh|Erf)(x) => Sigmoid(x)").count > 0) end
    local argument = ({ match = "(Add|Mul)(x, y)", diff = "@0", save = saved })[command]
    return seconds(gov[command], argument)
end

---Each step swaps the operands of one Add.
local function take_steps(count)
    local history = require "govsh.history"
    local sums = history.model():nodes_of "Add"
    for step = 1, tonumber(count) do
        assert(history.step({}, function(draft)
            local node = assert(draft:node(sums[step % #sums + 1]))
            draft:change_node(node, { inputs = { node.inputs[2], node.inputs[1] } })
        end))
    end
end

function jobs.steps(path, count)
    gov.open(path)
    local before = own_bytes()
    take_steps(count)
    return own_bytes() - before
end

function jobs.undo(path, count)
    gov.set { verify = "off" }
    gov.open(path)
    take_steps(count)
    return seconds(function()
        for _ = 1, tonumber(count) do gov.undo() end
    end)
end

---A product of two 512-square matrices, as "algebra" or as "MatMul". The algebra is built and compiled each time.
function jobs.product(form)
    local A, shortest = gov.algebra, math.huge
    local matrix = A.lambda({ "i[512]", "j[512]" }, function(i, j) return (i - j):sin() end):tensor()
    local function in_algebra()
        return A.of(matrix, "i", "k"):join(A.of(matrix, "k", "j"), A.mul):reduce("sum", "k"):tensor()
    end
    local function as_operator() return gov.apply("MatMul", { matrix, matrix }) end
    assert(in_algebra():close(as_operator()))
    for _ = 1, 50 do
        shortest = math.min(shortest, seconds(form == "algebra" and in_algebra or as_operator))
    end
    return shortest
end

print(jobs[...](select(2, ...)))
