-- Which targets of Reshape survive a size of 0. There a -1 has nothing to go by, and without allowzero a computed 0
-- copies the input's size instead. A new target is sound if it works wherever the Reshapes that it replaces did, which
-- is decided by trying each set of sizes that could be 0 together.

local size = require "govsh.core.size"

local zeros = {}

local MOST_FACTORS = 8

---@class Reshaping
---@field from Size[] The input's shape.
---@field to Size[] The output's shape.
---@field target Size[] With its 0 and -1.
---@field allowzero? boolean

---@type table<Size, string[][]>
local conditions = {}

---A size is 0 exactly when each of these lists has a factor that is 0.
---@param expression Size
---@return string[][]
local function condition_of(expression)
    -- Profit: `expression == 0` has no terms, so the loop would give the same.
    if expression == 0 then return {} end
    -- Profit: `size.at_most(1, expression)` only leaves out cases that cannot arise.
    if size.at_most(1, expression) then return { {} } end
    local lists = {}
    for index, term in ipairs(size.terms(expression) or { { coefficient = -1 } }) do
        -- Profit: to take `term.coefficient < 0` always would only try more cases.
        if term.coefficient < 0 then return { { tostring(expression) } } end
        lists[index] = {}
        for _, factor in ipairs(term) do
            -- Implied: a factor that fails `size.at_most(0, factor)` comes with a negative term, or stands alone.
            if not size.at_most(0, factor) then return { { tostring(expression) } } end
            -- Profit: `size.at_most(1, factor)` only leaves out cases that cannot arise.
            if not size.at_most(1, factor) then table.insert(lists[index], factor) end
        end
    end
    return lists
end

local function condition(expression)
    conditions[expression] = conditions[expression] or condition_of(expression)
    return conditions[expression]
end

local function is_zero(expression, vanished)
    for _, factors in ipairs(condition(expression)) do
        local any = false
        for _, factor in ipairs(factors) do
            any = any or vanished[factor]
        end
        if not any then return false end
    end
    return true
end

local function works(reshaping, vanished)
    local open, empty = false, false
    for axis, item in ipairs(reshaping.target) do
        if item == -1 then
            open = true
        -- Implied: only a target that is kept as it was fails `item ~= "?"`, and both sides of the question have it.
        elseif item ~= "?" and is_zero(reshaping.to[axis], vanished) then
            local copied = reshaping.from[axis]
            if not reshaping.allowzero and not (copied and is_zero(copied, vanished)) then return false end
            empty = true
        end
    end
    return not (open and empty)
end

local function add_factors(shape, factors, nonzero)
    for _, expression in ipairs(shape) do
        for _, list in ipairs(condition(expression)) do
            for _, factor in ipairs(list) do
                -- Profit: `factors[factor]` and `nonzero[factor]` only leave out cases that are tried already, or
                -- cannot arise.
                if not factors[factor] and not nonzero[factor] then
                    factors[#factors + 1] = factor
                    factors[factor] = true
                end
            end
        end
    end
end

local function all_work(reshapings, vanished)
    for _, reshaping in ipairs(reshapings) do
        if not works(reshaping, vanished) then return false end
    end
    return true
end

---@param new Reshaping
---@param olds Reshaping[]
---@param nonzero? table<string, boolean> Factors that are known not to be 0.
---@return boolean sound Whether `new` works at all sizes at which each of `olds` does.
function zeros.sound(new, olds, nonzero)
    local factors = {}
    add_factors(new.to, factors, nonzero or {})
    add_factors(new.from, factors, nonzero or {})
    for _, old in ipairs(olds) do
        add_factors(old.to, factors, nonzero or {})
        add_factors(old.from, factors, nonzero or {})
    end
    if #factors > MOST_FACTORS then return false end
    local vanished = {}
    for choice = 0, (1 << #factors) - 1 do
        for index, factor in ipairs(factors) do
            vanished[factor] = choice >> (index - 1) & 1 == 1
        end
        if not works(new, vanished) and all_work(olds, vanished) then return false end
    end
    return true
end

---Adds to `nonzero` the factors without which the Reshape's -1 has nothing to go by.
---@param reshaping Reshaping
---@param nonzero table<string, boolean>
function zeros.note_required(reshaping, nonzero)
    local open, factors = false, {}
    for axis, item in ipairs(reshaping.target) do
        local lists = condition(reshaping.to[axis])
        open = open or item == -1
        if item ~= -1 and item ~= "?" and #lists == 1 then table.move(lists[1], 1, #lists[1], #factors + 1, factors) end
    end
    for _, factor in ipairs(open and factors or {}) do
        nonzero[factor] = true
    end
end

return zeros
