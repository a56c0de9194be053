-- Checks the formulas of a pattern against its variables.

local fault = require "govsh.pattern.fault"
local format = require "govsh.base.format"
local formula = require "govsh.pattern.formula"
local suggest = require "govsh.base.suggest"
local tensor = require "govsh.core.tensor"

local names = {}

local TRUTHS = { ["<"] = true, ["<="] = true, [">"] = true, [">="] = true, ["=="] = true, ["!="] = true, ["in"] = true }
local CONNECTIVES = { ["and"] = true, ["or"] = true, ["not"] = true }

local function check_call(text, node)
    local known = formula.FUNCTIONS[node.called]
    if not known then
        fault.raise(text, node.at, "there is no function '%s'%s", node.called, suggest.hint(node.called,
            formula.FUNCTIONS, "; there are " .. format.list(format.keys(formula.FUNCTIONS), math.maxinteger)))
    elseif #node.items < known[1] or #node.items > known[2] then
        fault.raise(text, node.at, "%s takes %s%s", node.called, known[2] > known[1] and "at least " or "",
            format.plural(known[1], "operand"))
    end
end

local function check_name(text, node, kinds)
    local kind = kinds[node.name]
    local dtype = not kind and tensor.dtype(node.name)
    if dtype then
        node.kind, node.value, node.name = "number", dtype.number, nil
    elseif not kind then
        fault.raise(text, node.at, "'%s' is not in the left side, so nothing gives it a value%s", node.name,
            #node.name > 2 and suggest.hint(node.name, kinds) or "")
    elseif kind == "attributes" or kind == "operator" then
        fault.raise(text, node.at, "'%s' is no number; name one attribute, as in <axis=a>", node.name)
    end
end

---A type is a number, so one in quotes would never be equal to it.
local function read_types(text, comparison)
    local has_type = false
    for _, operand in ipairs(comparison.items) do has_type = has_type or operand.called == "type" end
    for _, operand in ipairs(has_type and comparison.items or {}) do
        for _, item in ipairs(operand.kind == "items" and operand.items or { operand }) do
            if item.kind == "text" then
                local dtype = tensor.dtype(item.value)
                if not dtype then return fault.raise(text, item.at, "%s is no element type", item.text) end
                item.kind, item.value = "number", dtype.number
            end
        end
    end
end

---A name that is no variable may be an element type, and becomes its number.
---@param text string
---@param top SizeFormula
---@param kinds? table<string, string> Of the variables. Without it, any name is taken to be bound.
---@param is_matched? boolean It is a list on the left side, where `_` may stand.
function names.check(text, top, kinds, is_matched)
    local blanks = {}
    for _, item in ipairs(is_matched and top.kind == "items" and top.items or {}) do blanks[item] = item.name == "_" end
    formula.walk(top, function(node)
        if TRUTHS[node.called] then read_types(text, node) end
        if node.called and not (formula.OPERATORS[node.called] or CONNECTIVES[node.called]) then
            check_call(text, node)
        elseif node.name and kinds and not blanks[node] then
            check_name(text, node, kinds)
        end
    end)
end

---@param text string
---@param guard SizeFormula
function names.check_guard(text, guard)
    if CONNECTIVES[guard.called] then
        for _, operand in ipairs(guard.items) do names.check_guard(text, operand) end
    elseif not TRUTHS[guard.called] then
        fault.raise(text, guard.at, "a condition must compare, as in %s != 0", guard.text)
    end
end

return names
