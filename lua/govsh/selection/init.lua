-- What a selection stands for in a model. `help selections` describes the language.

local Subset = require "govsh.core.subset"
local errors = require "govsh.base.errors"
local kind_of = require("govsh.core.model").kind
local survey = require "govsh.core.survey"
local suggest = require "govsh.base.suggest"
local syntax = require "govsh.selection.syntax"

local selection = {}

local DEEPEST_LIST = 16

---Raises the error for a name that the model lacks, with the nearest that it has.
---@param model Model
---@param name string
function selection.missing(model, name)
    local is_operator = model:op_counts()[name] ~= nil
    local hint = is_operator and ("; for the operator, try 'op:%s'"):format(name)
        or name:find "%S[|&]" and "; | and & need a space on each side"
        or suggest.hint(name, survey.names(model), "; `nodes` lists them")
    errors.raise("no node or value is named '%s'%s", name, hint)
end

-- An operator that exists but is not used selects nothing; any other word that matches nothing is a mistake.
local function add_word(subset, model, word)
    local op = word:match "^op:(.*)"
    if op then
        local operators = require "govsh.core.ops"
        if subset:add_operator(op) > 0 or op:find "[*?]" or operators.describe(op) then return end
        errors.raise("no operator '%s'%s", op, suggest.hint(op, model:op_counts(), suggest.hint(op, operators.names())))
    elseif not word:find "[*?]" then
        selection.missing(model, word)
    elseif subset:add_named(word) == 0 then
        local loose = "*" .. word:match "^%**(.-)%**$" .. "*"
        local hint = subset:add_named(loose) > 0 and ("did you mean '%s'?"):format(loose) or "`nodes` lists them"
        errors.raise("no node or value has a name like '%s'; %s", word, hint)
    end
end

local function add_exact(subset, model, name)
    local node, value = model:node(name), model:value(name)
    if node then subset:add(node) end
    if value then subset:add(value) end
end

---@return govsh.Subset
local function evaluate(model, term)
    if term.text then
        local subset = Subset.new(model);
        (term.kind == "exact" and add_exact or add_word)(subset, model, term.text)
        return subset
    end
    local first = evaluate(model, term[1])
    if term.kind == "chain" then
        for index = 2, #term do
            first:combine(term.operators[index], evaluate(model, term[index]))
        end
        return first
    elseif term.kind == "between" then
        return first:walk("down"):combine("&", evaluate(model, term[2]):walk "up")
    elseif term.kind == "around" then
        return first:walk("up", term.steps or 1):combine("|", first:walk("down", term.steps or 1))
    end
    return first:walk(term.kind, term.steps)
end

local function add(subset, model, what, depth)
    local kind = kind_of(what)
    if kind == "node" or kind == "value" then
        subset:add(what)
    elseif type(what) == "string" then
        local term = syntax.parse(what, function(name)
            return name ~= "" and (model:node(name) or model:value(name))
        end)
        if term.kind == "exact" then return add_exact(subset, model, term.text) end
        subset:combine("|", evaluate(model, term))
    elseif (type(what) == "table" or kind == "graph" or kind == "model") and depth < DEEPEST_LIST then
        local resolved = type(what) == "table" and rawget(what, "values")
        local items = resolved or what.nodes or what.matches or what
        if type(items) ~= "table" or items[1] == nil and next(items) ~= nil then
            errors.raise("a table with the field '%s' is no selection; options come last, after the arguments",
                tostring((next(what))))
        end
        for _, item in ipairs(items) do
            add(subset, model, item, depth + 1)
        end
    else
        errors.raise("a selection is text, a node, a value, a match or a list of those, not a %s", kind or type(what))
    end
end

---@class govsh.Selection
---@field nodes Node[] in the model's order; a value selects its producer
---@field values Value[] those that were named, and the outputs of the nodes that were

---@param model Model
---@param what string|Node|Value|Match|table a list may mix them
---@return govsh.Selection
function selection.resolve(model, what)
    local value = kind_of(what) == "value" and model:value(what --[[@as Value]])
        or type(what) == "string" and not model:node(what) and model:value(what)
    -- A script that asks for one value after another must not pay for the whole model each time.
    if value then return { nodes = { value.producer }, values = { value } } end
    local subset = Subset.new(model)
    add(subset, model, what, 0)
    local nodes, values = subset:members(model)
    return { nodes = nodes, values = values }
end

return selection
