-- The scene of a pattern, or of the two sides of a rule.

local core = require "govsh.core.picture"
local errors = require "govsh.base.errors"
local history = require "govsh.history"
local patterns = require "govsh.pattern"
local rulebook = require "govsh.rewrite.rulebook"
local scenes = require "govsh.views.picture.scene"
local words = require "govsh.views.picture.words"

local rule = {}

local INFIX = { ["+"] = "Add", ["-"] = "Sub", ["*"] = "Mul", ["/"] = "Div" }

---@param term Term
---@return string
local function variable_text(term)
    return term.name .. (term.optional and "?" or "") .. (term.many and "..." or "")
end

---@param term Term
---@return string[]
local function attribute_lines(term)
    local lines = {}
    for index, attribute in ipairs(term.attrs or {}) do
        lines[index] = attribute.name .. "=" .. (attribute.variable or words.data(attribute.value, true))
    end
    lines[#lines + 1] = term.rest and term.rest ~= term.operator and "other attributes: " .. term.rest or nil
    if term.optional then lines[#lines + 1] = "may be missing" end
    if term.many then lines[#lines + 1] = "one for each" end
    return lines
end

---@param term Term
---@return SceneExpression
local function operator_box(term)
    if term.kind == "region" then
        return { title = term.class .. " region", form = "folded", lines = attribute_lines(term), inputs = {} }
    end
    local name = term.operator or term.copied
    if name then
        local ops = term.operator and not term.class and ": " .. table.concat(term.ops, " | ") or ""
        local title = term.class and name .. ": any " .. term.class or name .. ops
        return { title = title, kind = term.class, lines = attribute_lines(term), inputs = {} }
    end
    local ops = term.ops or { INFIX[term.infix] }
    local domain, op = ops[1]:match "^(.-)%.?([^.]*)$"
    return { title = table.concat(ops, " | "), kind = core.operator_kind(domain, op), lines = attribute_lines(term),
        inputs = {} }
end

---@param pattern Pattern
---@param heading? string
---@return Diagram
local function diagram_of(pattern, heading)
    local defined, named = {}, {}
    local function variable_box(term)
        if defined[term.name] then return defined[term.name] end
        local box = term.name ~= "_" and named[term.name] or { title = variable_text(term), form = "port" }
        named[term.name] = box
        box.type = box.type or term.text:match ":%s*(.*)"
        return box
    end
    local function box_of(term)
        if term.kind == "variable" then return variable_box(term) end
        if not term.inputs then return { title = term.text, form = "stub" } end
        local box = operator_box(term)
        for port, input in ipairs(term.inputs) do
            box.inputs[port] = box_of(input)
        end
        local operator = term.kind == "op" and require("govsh.core.ops").describe(box.title)
        box.numbered = #box.inputs > 1 and term.kind == "op" and not (operator and operator.traits.commutative)
        return box
    end
    local roots = {}
    for _, definition in ipairs(pattern.definitions) do
        local box = box_of(definition.term)
        for _, name in ipairs(definition.names) do
            defined[name.name] = { title = variable_text(name), form = "stub", inputs = { box } }
        end
    end
    for index, result in ipairs(pattern.results) do
        local title = #pattern.results > 1 and "result " .. index or "result"
        roots[index] = { title = title, form = "port", inputs = { box_of(result) } }
    end
    return scenes.of_expressions(roots, heading)
end

---@param entry Rule
---@param from_text string
---@return Card
local function card_of(entry, from_text)
    local options = { classes = entry.classes, model = history.is_open() and history.model() or nil }
    local from, to = patterns.parse(from_text, options)
    if type(entry.to) == "string" then to = patterns.parse_replacement(entry.to --[[@as string]], from, options) end
    local diagrams = { diagram_of(from, (to or entry.to) and "from" or nil), to and diagram_of(to, "to") }
    if not to and entry.to then
        diagrams[2] = scenes.of_expressions({ { title = "built by a Lua function", form = "folded" } }, "to")
    end
    return { diagrams = diagrams, caption = from.guard and { "if " .. from.guard.text }, framed = #diagrams > 1 }
end

---@param text string A pattern, a rule, or the name of a rule.
---@return Rule
local function entry_for(text)
    if not text:find "^[%a_][%w_]*$" then return { from = text } end
    local entry = rulebook.get(text) or rulebook.refuse(text) --[[@as Rule]]
    if not entry.from then errors.raise("%s is a pass written in Lua, and has no pattern to draw", text) end
    return entry
end

---@param what string|Rule
---@param title? string
---@return Scene
function rule.scene(what, title)
    local entry = type(what) == "string" and entry_for(what) or what --[[@as Rule]]
    local texts = type(entry.from) == "table" and entry.from or { entry.from }
    ---@cast texts string[]
    local scene = { title = title or entry.name, subtitle = entry.help, cards = {}, notes = {} }
    for index, from in ipairs(texts) do
        scene.cards[index] = card_of(entry, from)
        scene.subtitle = scene.subtitle or from .. (type(entry.to) == "string" and " => " .. entry.to or "")
    end
    scene.notes[1] = entry.where and "It fires only where a further condition, in Lua, holds."
    scene.notes[#scene.notes + 1] = entry.opset and ("It needs opset %d."):format(entry.opset)
    return scene
end

return rule
