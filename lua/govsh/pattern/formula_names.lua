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

---A name that is no variable may be an element type, and becomes its number.
---@param text string
---@param top SizeFormula
---@param kinds? table<string, string> Of the variables. Without it, any name is taken to be bound.
---@param is_matched? boolean It is a list on the left side, where `_` may stand.
function names.check(text, top, kinds, is_matched)
    local blanks = {}
    for _, item in ipairs(is_matched and top.kind == "items" and top.items or {}) do blanks[item] = item.name == "_" end
    formula.walk(top, function(node)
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
