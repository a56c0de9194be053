-- Runs govsh-prove, and remembers which queries have no solution.

local system = require "govsh.base.system"
local undecided = require "govsh.tools.prove.undecided"

local solver = {}

-- A turn of the solver counts processor time, so on a busy machine it may overrun, and is then killed.
local GRACE_SECONDS = 0.5
-- Starting the program is not counted, lest many easy cases use up the time on a busy machine.
local START_SECONDS = 0.15

---@type table<string, true>
local unsatisfiable = {}

local function run(queries, seconds)
    local input = table.concat(queries, "\0") .. "\0"
    local started, result = pcall(system.run, { system.program "govsh-prove", ("%.3f"):format(seconds) },
        { input = input, timeout = seconds + GRACE_SECONDS, progress = "solving, seconds" })
    if not started then error(result, 0) end
    if result.status ~= 0 and not result.timed_out then
        undecided.raise("the solver failed: %s", result.signal or result.stderr:match "[^\n]*")
    end
    return result.stdout
end

local function read_solution(line)
    local solution = {}
    for name, digits in line:gmatch "(%w+)=([-%d.]+)" do solution[name] = tonumber(digits) end
    return solution
end

---Gives up unless each query is shown to have no solution, or one to have some.
---@param queries string[]
---@param budget {seconds: number} What is left of the solver's time, which this uses up.
---@return integer? index Of a query that has a solution.
---@return table<string, number>? solution
function solver.first_solution(queries, budget)
    local fresh, index_of = {}, {}
    for index, query in ipairs(queries) do
        if not unsatisfiable[query] and not index_of[query] then
            fresh[#fresh + 1] = query
            index_of[query] = index
        end
    end
    if #fresh == 0 then return nil end
    local start, answered = system.clock(), 0
    local answers = budget.seconds > 0.01 and run(fresh, budget.seconds) or ""
    budget.seconds = budget.seconds - math.max(system.clock() - start - START_SECONDS, 0)
    for line in answers:gmatch "([^\n]*)\n" do
        local query = fresh[answered + 1]
        if line:find "^sat" then return index_of[query], read_solution(line) end
        if line ~= "unsat" then break end
        unsatisfiable[query] = true
        answered = answered + 1
    end
    if answered == #fresh then return nil end
    local has_time = budget.seconds > START_SECONDS + 0.01
    return undecided.raise(has_time and "the solver gave up" or "the solver ran out of time")
end

return solver
