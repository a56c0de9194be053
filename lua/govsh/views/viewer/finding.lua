-- The nodes that the page lists and marks: those of a search, and those that were last named at the prompt.

local details = require "govsh.views.viewer.details"
local errors = require "govsh.base.errors"
local selection = require "govsh.selection"

local finding = {}

local MOST_ROWS = 200

---@class Found
---@field count integer Of matches, or else of nodes.
---@field noun string What is counted.
---@field rows table[] The way to each of the first.
---@field nodes string The ids of all nodes, with commas.

---@param nodes Node[]
---@param roots? Node[] Of matches.
---@return Found
local function found(nodes, roots)
    local ids, rows, leading = {}, {}, roots or nodes
    for index, node in ipairs(nodes) do
        ids[index] = node.id
    end
    for index = 1, math.min(#leading, MOST_ROWS) do
        rows[index] = details.link(leading[index])
    end
    return { count = #leading, noun = roots and "match" or "node", rows = rows, nodes = table.concat(ids, ",") }
end

---@param model Model
---@param matches Match[]
---@return Found
function finding.of_matches(model, matches)
    local roots = {}
    for index, match in ipairs(matches) do
        roots[index] = match.root
    end
    return found(selection.resolve(model, matches).nodes, roots)
end

---@param model Model
---@param what any
---@return Found
function finding.of_selection(model, what)
    return found(selection.resolve(model, what).nodes)
end

---Nodes of that operator; or failing those, any with the text in its name, its operator or a value's name that only it
---stands for. Case does not matter.
---@param model Model
---@param text string
---@return Node[]
local function named(model, text)
    local wanted, of_operator, others = text:lower(), {}, {}
    local function has_text(name) return name:lower():find(wanted, 1, true) ~= nil end
    local by_value = {}
    for _, values in ipairs { model.inputs, model.graph.initializers } do
        for _, value in ipairs(values) do
            for _, user in ipairs(has_text(value.name) and value.users or {}) do
                by_value[user] = true
            end
        end
    end
    local exact = model:node(text) or model:value(text) and model:value(text).producer
    for _, node in ipairs(model.nodes) do
        local output = node.outputs[1]
        if node.op:lower() == wanted then
            of_operator[#of_operator + 1] = node
        elseif node == exact then
            table.insert(others, 1, node)
        elseif by_value[node] or has_text(node.name) or has_text(node.op) or output and has_text(output.name) then
            others[#others + 1] = node
        end
    end
    if #of_operator > 0 and not exact then return of_operator end
    return table.move(of_operator, 1, #of_operator, #others + 1, others)
end

---The text is a part of a name if any has it, and otherwise a selection, and otherwise a pattern.
---@param model Model
---@param text string
---@return Found
function finding.search(model, text)
    local nodes = named(model, text)
    if #nodes > 0 or text:find "^[%w_./]*$" then return found(nodes) end
    local is_selection, selected = pcall(finding.of_selection, model, text)
    if is_selection then return selected end
    local pattern = require("govsh.rewrite.rulebook").rule_of { from = text }
    local is_pattern, matches = pcall(require("govsh.rewrite.matching").find, model, pattern)
    if is_pattern then return finding.of_matches(model, matches) end
    local was_meant_as_pattern = text:find "%u%w*[(<]" and not text:find "op:"
    return errors.raise("%s", errors.message(was_meant_as_pattern and matches or selected))
end

return finding
