-- `search` reaches the least arithmetic on seeded chains of matrices and sums of them. The least is worked out here,
-- from the lengths alone. GOVSH_CASES=100 is a longer run.
local gov = require "govsh"
local lists = require "govsh.base.lists"
local Rng = require "govsh.tools.prove.rng"
local tap = require "tap"

local CASES = tonumber(os.getenv "GOVSH_CASES") or 4
local LENGTHS = { 1, 2, 3, 5, 8, 13, 21, 34, 55 }

-- A chain is a list of { name, rows, columns }.
local function least_for_chain(chain)
    local known = {}
    local function least(first, last)
        local key = first * 100 + last
        if first == last or known[key] then return known[key] or 0 end
        for cut = first, last - 1 do
            local own = 2 * chain[first][2] * chain[cut][3] * chain[last][3]
            known[key] = math.min(known[key] or math.huge, own + least(first, cut) + least(cut + 1, last))
        end
        return known[key]
    end
    return least(1, #chain)
end

-- Of prefix * middle * suffix summed over the middles: the least over how much of the ends is taken out of the sum, and
-- over how much of what is left is computed once for all terms.
local function least_for_sum(prefix, middles, suffix)
    local least = math.huge
    local function once(run)
        return { run[1] and { "shared", run[1][2], run[#run][3] } }, run[1] and least_for_chain(run) or 0
    end
    for taken = 0, #prefix do
        for left = 0, #suffix do
            for shares = 0, 3 do
                local before, after, cost = lists.part(prefix, taken + 1), lists.part(suffix, 1, left), 0
                local first, second = 0, 0
                if shares & 1 > 0 then before, first = once(before) end
                if shares & 2 > 0 then after, second = once(after) end
                local sum
                for index, middle in ipairs(middles) do
                    local term = lists.joined(before, middle, after)
                    sum = { "sum", term[1][2], term[#term][3] }
                    cost = cost + least_for_chain(term) + (index > 1 and sum[2] * sum[3] or 0)
                end
                local outer = lists.joined(lists.part(prefix, 1, taken), { sum }, lists.part(suffix, left + 1))
                least = math.min(least, cost + first + second + least_for_chain(outer))
            end
        end
    end
    return least
end

local function draw_chain(rng, name, count, rows, columns)
    local chain = {}
    for index = 1, count do
        chain[index] = { name .. index, rows, index == count and columns or rng:pick(LENGTHS) }
        rows = chain[index][3]
    end
    return chain
end

local opened = 0

-- Opens the sum of the terms, each in a grouping of its own.
local function open(rng, terms)
    local inputs, seen, nodes = {}, {}, {}
    local function node(op, a, b)
        table.insert(nodes, ("v%d = %s(%s, %s)"):format(#nodes + 1, op, a, b))
        return "v" .. #nodes
    end
    local function product(chain, first, last)
        local cut = first < last and rng:between(first, last - 1)
        return cut and node("MatMul", product(chain, first, cut), product(chain, cut + 1, last)) or chain[first][1]
    end
    local sum
    for _, chain in ipairs(terms) do
        for _, matrix in ipairs(chain) do
            local input = ("float[%d,%d] %s"):format(matrix[2], matrix[3], matrix[1])
            if not seen[matrix] then table.insert(inputs, input) end
            seen[matrix] = true
        end
        sum = sum and node("Add", sum, product(chain, 1, #chain)) or product(chain, 1, #chain)
    end
    local text = '<ir_version: 10, opset_import: ["" : 21]> g (%s) => (float[?,?] %s) { %s }'
    opened = opened + 1
    gov.open(tap.write(opened .. ".onnxtxt", text:format(table.concat(inputs, ", "), sum, table.concat(nodes, " "))))
end

-- The budget is in moves, which a busy machine does not change.
local function check(least)
    local step = gov.search { moves = 600 }
    tap.ok(gov.top().total.arithmetic <= least, ("%d, but %d is possible"):format(step.after, least))
    tap.ok(not step.changed or step.verdict == "same", step.summary)
end

for seed = 1, CASES do
    tap.test("chain " .. seed, function()
        local rng = Rng.new(seed)
        local chain = draw_chain(rng, "m", 10 - seed // 2 % 7, rng:pick(LENGTHS), rng:pick(LENGTHS))
        open(rng, { chain })
        check(least_for_chain(chain))
    end)
    tap.test("sum " .. seed, function()
        local rng, middles, terms = Rng.new(seed), {}, {}
        local rows, columns = rng:pick(LENGTHS), rng:pick(LENGTHS)
        local prefix = draw_chain(rng, "p", rng:between(seed % 2, 3), rng:pick(LENGTHS), rows)
        local suffix = draw_chain(rng, "s", rng:between(1 - seed % 2, 3), columns, rng:pick(LENGTHS))
        for index = 1, rng:between(2, 4) do
            middles[index] = draw_chain(rng, ("t%d_"):format(index), rng:between(1, 4), rows, columns)
            terms[index] = lists.joined(prefix, middles[index], suffix)
        end
        open(rng, terms)
        check(least_for_sum(prefix, middles, suffix))
    end)
end

tap.done()
