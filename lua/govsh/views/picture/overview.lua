-- The scene of one model, or of a part of it.

local columns = require "govsh.views.picture.columns"
local errors = require "govsh.base.errors"
local fold = require "govsh.views.picture.fold"
local format = require "govsh.base.format"
local look = require "govsh.views.picture.look"
local quoting = require "govsh.base.words"

local overview = {}

local MOST_FUNCTIONS, COLUMN_POINTS = 6, 320

---@class OverviewRequest
---@field title? string
---@field nodes? Node[] Only these.
---@field highlighted? Node[]
---@field inside? string
---@field boxes? integer
---@field details? boolean
---@field width? number In points.
---@field numbers? Numbers

---@param request OverviewRequest
---@return FoldOptions
local function fold_options(request)
    local options = { boxes = request.boxes or look.boxes, inside = request.inside }
    local is_small_part = request.nodes and #request.nodes <= options.boxes
    options.details = (request.details or request.details == nil and is_small_part) and "show" or "inline"
    options.distinction = request.numbers and request.numbers.distinction
    options.marks = request.highlighted and {}
    for _, node in ipairs(request.highlighted or {}) do
        options.marks[node.id] = "highlighted"
    end
    return options
end

---What was left out, and how to see it.
---@param foldings Folding[]
---@return string[]
function overview.notes(foldings)
    local counts, example, notes = {}, foldings[1].example, {}
    for _, folding in ipairs(foldings) do
        for key, count in pairs(folding.counts) do
            counts[key] = (counts[key] or 0) + count
        end
    end
    if counts.repeats > 0 then
        notes[1] = "A block marked ×N is drawn once and stands for N copies, each with its own weights."
    end
    if counts.folded > 0 then
        notes[#notes + 1] = ("%s folded; open %sall with boxes=%d."):format(
            format.plural(counts.folded, "box is", "boxes are"),
            example and ("one with inside=%s, or "):format(quoting.quote(example)) or "", #foldings[1].skeleton.role)
    end
    if counts.arrows > 0 then
        notes[#notes + 1] = ("%s between folded boxes left out, where a way through others remains."):format(
            format.plural(counts.arrows, "arrow"))
    end
    local hidden = { counts.shape > 0 and format.count(counts.shape) .. " that compute shapes" or nil }
    hidden[#hidden + 1] = counts.constant > 0 and format.count(counts.constant) .. " that read only constants" or nil
    if #hidden > 0 then
        notes[#notes + 1] = ("Nodes written into the boxes that read them: %s; details=true draws them."):format(
            table.concat(hidden, ", "))
    end
    return notes
end

---The local functions that the picture's nodes call, and that those call in turn.
---@param foldings Folding[] It grows as they are drawn.
---@return fun(): Graph?
local function callees(foldings)
    local seen = {}
    return coroutine.wrap(function()
        for _, folding in ipairs(foldings) do
            for _, box in ipairs(folding.diagram.boxes) do
                local callee = box.node and box.node.callee
                if callee and not seen[callee] then
                    seen[callee] = true
                    coroutine.yield(callee)
                end
            end
        end
    end)
end

---@param model Model
---@param request OverviewRequest
---@return string
local function subtitle(model, request)
    local parts = { format.plural(model.node_count, "node") }
    if request.nodes then parts[1] = format.count(#request.nodes) .. " of " .. parts[1] end
    if request.inside then parts[1] = "inside " .. request.inside end
    parts[#parts + 1] = request.highlighted and not request.numbers
        and format.count(#request.highlighted) .. " highlighted" or nil
    parts[#parts + 1] = model.opset and "opset " .. model.opset
    parts[#parts + 1] = request.numbers and request.numbers.summary
    return table.concat(parts, "  ·  ")
end

---@param model Model
---@param request OverviewRequest
---@return Scene
function overview.scene(model, request)
    if request.nodes and #request.nodes == 0 then errors.raise "the selection has no nodes to draw" end
    local options = fold_options(request)
    local foldings = { fold.diagram(model, request.nodes or model.graph, options) }
    local headings = {}
    options.inside, options.boxes = nil, options.boxes // 2
    for callee in callees(foldings) do
        if #foldings > MOST_FUNCTIONS or request.numbers then break end
        foldings[#foldings + 1] = fold.diagram(model, callee, options)
        headings[#foldings] = "function " .. callee.name
    end
    local scene = {
        title = request.title, subtitle = subtitle(model, request), cards = {}, notes = overview.notes(foldings),
    }
    if request.numbers then scene.scale = request.numbers.paint(foldings[1]) end
    local room = request.width and request.width // COLUMN_POINTS or math.huge
    for index, folding in ipairs(foldings) do
        scene.cards[index] = {
            heading = headings[index], framed = index > 1, diagrams = columns.split(folding.diagram, room),
        }
    end
    return scene
end

return overview
