-- The conditions in the text of a pattern, and that text without each.

local ops = require "govsh.core.ops"
local pattern = require "govsh.pattern"

---@class Loosened
---@field condition string What is gone.
---@field text string

local function replaced(text, first, stop, new) return text:sub(1, first - 1) .. new .. text:sub(stop) end

local function without_constraints(text, offer)
    for first, constraint, stop in text:gmatch "%w():(%a+)()" do
        offer(":" .. constraint, replaced(text, first, stop, text:sub(stop, stop) == "[" and ":" or ""))
    end
    for first, dtype, dims, stop in text:gmatch "():(%w*)(%b[])()" do
        offer(":" .. dims, replaced(text, first, stop, dtype == "" and "" or ":" .. dtype))
    end
end

local function has_unnamed_attributes(term)
    for _, op in ipairs(term.ops) do
        if #(ops.describe(op) or { attributes = {} }).attributes > #term.attrs then return true end
    end
    return false
end

local function without_attributes(text, term, offer)
    for _, attr in ipairs(term.attrs) do
        if not attr.variable then
            offer(attr.text, replaced(text, attr.at, attr.at + #attr.text, attr.name .. "=_"))
        end
    end
    if term.infix or term.rest or not has_unnamed_attributes(term) then return end
    local stop = term.attrs[1] and text:find(">", term.at, true) or text:find("(", term.at + 1, true)
    offer("default attributes on " .. table.concat(term.ops, "|"),
        replaced(text, stop, stop, term.attrs[1] and ", _..." or "<_...>"))
end

---A variable that stands twice says that two things are the same.
local function without_repeats(text, uses, defined, offer)
    for name, places in pairs(uses) do
        for index = defined[name] and #places > 1 and 1 or 2, #places do
            local at = places[index]
            offer(("%s the same at column %d"):format(name, at), replaced(text, at, at + #name, "another"))
        end
    end
end

---@param text string
---@return Loosened[]
return function(text)
    local found, uses, defined, parsed = {}, {}, {}, pattern.parse(text)
    local function offer(condition, loose) table.insert(found, { condition = condition, text = loose }) end
    local function use(name, at)
        if not name or name == "_" then return end
        uses[name] = uses[name] or {}
        table.insert(uses[name], at)
    end
    local function visit(term)
        use(term.name, term.at)
        for _, attr in ipairs(term.attrs or {}) do use(attr.variable, attr.at + #attr.text - #(attr.variable or "")) end
        if term.kind == "op" then without_attributes(text, term, offer) end
        if term.kind == "number" or term.kind == "list" then
            local loose = replaced(text, term.at, term.at + #term.text, "_:const")
            offer(("%s at column %d"):format(term.text, term.at), loose)
        end
    end
    for _, definition in ipairs(parsed.definitions) do
        pattern.walk(definition.term, visit)
        for _, name in ipairs(definition.names) do defined[name.name] = true end
    end
    for _, result in ipairs(parsed.results) do
        if not defined[result.name] then pattern.walk(result, visit) end
    end
    without_constraints(text, offer)
    without_repeats(text, uses, defined, offer)
    table.sort(found, function(a, b) return a.text < b.text end)
    return found
end
