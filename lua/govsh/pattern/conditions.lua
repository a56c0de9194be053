-- What a match must still pass once the matcher has bound it: its lists with variables, its formulas and its guard.

local formula = require "govsh.pattern.formula"
local lists = require "govsh.base.lists"

---@class FormulaCheck A place on the left side that holds a formula. The matcher binds what is there to `hidden`.
---@field hidden string
---@field kind "value"|"values"|"attribute"
---@field formula SizeFormula
---@field optional? boolean

local function fits(wanted, actual, m)
    if wanted.approximate and type(actual) == "number" then
        return math.abs(actual - wanted.value) <= math.max(wanted.tolerance, math.abs(wanted.value) * 2 ^ -24)
    end
    local value = formula.value(wanted, m)
    if type(actual) == "string" and value == actual then return actual ~= "?" end
    return value ~= nil and (type(value) == "table") == (type(actual) == "table") and formula.apply("==", value, actual)
end

---@return {[1]: SizeFormula, [2]: any}[]? pairs Each item with what it stands for. Absent if the lengths disagree.
local function paired(items, list)
    local spare, result, taken = #list - #items + 1, {}, 0
    for index, item in ipairs(items) do
        if item.many and spare < 0 then return nil end
        local count = item.many and spare or 1
        result[index] = { item, item.many and lists.part(list, taken + 1, taken + count) or list[taken + 1] }
        taken = taken + count
    end
    return taken == #list and result or nil
end

---Binds the variables that stand in the list for the first time, and notes the other items for later.
local function bind(check, found, m, pending)
    local actual, reason = formula.contents(found)
    if actual == nil then return false, reason or ("%s has nothing to match"):format(check.formula.text) end
    if check.formula.kind ~= "items" then
        table.insert(pending, { check.formula, actual })
        return true
    end
    local items = type(actual) == "table" and paired(check.formula.items, actual)
    if not items then return false, ("there is no list as long as %s"):format(check.formula.text) end
    for _, pair in ipairs(items) do
        local name = pair[1].name or ""
        if pair[1].binds and m[name] == nil then
            m[name] = pair[2]
        elseif name ~= "_" then
            table.insert(pending, pair)
        end
    end
    return true
end

local function shown(actual)
    return type(actual) == "table" and "[" .. table.concat(actual, ", ") .. "]" or tostring(actual)
end

local function passes_checks(checks, m)
    local pending = {}
    for _, check in ipairs(checks) do
        local found = m[check.hidden]
        m[check.hidden] = nil
        for _, each in ipairs(check.kind == "values" and found or { found or not check.optional and {} or nil }) do
            local ok, reason = bind(check, found and each, m, pending)
            if not ok then return false, reason end
        end
    end
    for _, pair in ipairs(pending) do
        local wanted, actual = pair[1], pair[2]
        if not fits(wanted, actual, m) then return false, ("found %s, not %s"):format(shown(actual), wanted.text) end
    end
    return true
end

---@param from Pattern
---@param where? fun(m: Match): any, string?
---@return (fun(m: Match): any, string?)? where The rule's own, after the pattern's conditions.
return function(from, where)
    if not (from.checks[1] or from.guard) then return where end
    return function(m)
        local ok, reason = passes_checks(from.checks, m)
        if not ok then return false, reason end
        if from.guard then ok, reason = formula.value(from.guard, m) end
        if ok ~= true then
            return false, ("`if %s` %s"):format(from.guard.text, reason and "is not known: " .. reason or "is false")
        end
        if where then return where(m) end
        return true
    end
end
