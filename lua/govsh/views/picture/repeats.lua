-- Finds stretches of a sequence that repeat back to back, such as the layers of a model that has lost its names.

local repeats = {}

---@class Run
---@field first integer
---@field last integer It may end partway through a copy.
---@field period integer

-- The comparisons allowed for each element, so that no sequence takes quadratic time.
local EFFORT = 20

---@param hash integer
---@param item integer
---@return integer
function repeats.combine(hash, item)
    hash = (hash ~ (hash >> 29)) * 0x5851f42d4c957f2d + item
    return hash ~ (hash >> 32)
end

---A period is guessed from the distance to the last like element, or like stretch of four, and then checked.
---@param keys integer[]
---@return Run[]
local function candidates(keys)
    local runs = {}
    local singles = {}
    local fours = {}
    local checked = {}
    local effort = EFFORT * #keys
    local function try(at, period)
        if (checked[period] or 0) >= at or effort < 0 then return end
        local first, last = at, at - 1
        while keys[last + 1] and keys[last + 1] == keys[last + 1 - period] do last = last + 1 end
        while first - period > 1 and keys[first - 1] == keys[first - 1 - period] do first = first - 1 end
        checked[period] = last
        effort = effort - (last - first)
        if last - first + 1 >= period then
            runs[#runs + 1] = { first = first - period, last = last, period = period }
        end
    end
    local function meet(last_seen, key, at)
        if last_seen[key] then try(at, at - last_seen[key]) end
        last_seen[key] = at
    end
    for at, key in ipairs(keys) do
        meet(singles, key, at)
        if at > 3 then meet(fours, ((keys[at - 3] * 31 + keys[at - 2]) * 31 + keys[at - 1]) * 31 + key, at) end
    end
    return runs
end

---Runs that do not overlap, in order. Where two would, the longer stays whole.
---@param keys integer[]
---@return Run[]
function repeats.find(keys)
    local runs = candidates(keys)
    local taken = {}
    local kept = {}
    table.sort(runs, function(a, b)
        if a.last - a.first ~= b.last - b.first then return a.last - a.first > b.last - b.first end
        if a.period ~= b.period then return a.period < b.period end
        return a.first < b.first
    end)
    for _, run in ipairs(runs) do
        -- What was taken is at least as long, so it can only cover an end of this run.
        while run.first <= run.last and taken[run.first] do run.first = taken[run.first].last + 1 end
        while run.first <= run.last and taken[run.last] do run.last = taken[run.last].first - 1 end
        local free = run.last - run.first + 1 >= 2 * run.period
        for at = run.first, free and run.last or 0 do
            free = free and not taken[at]
        end
        for at = run.first, free and run.last or 0 do
            taken[at] = run
        end
        kept[#kept + 1] = free and run or nil
    end
    table.sort(kept, function(a, b) return a.first < b.first end)
    return kept
end

return repeats
