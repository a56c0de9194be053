-- Diagrams as the page draws them: plain data, with sizes worked out here and positions from Graphviz. Graphviz gets
-- none of the text, which spares it the loading of fonts and most of its time.

local display = require "govsh.core.display"
local graphviz = require "govsh.views.picture.graphviz"
local look = require "govsh.views.picture.look"
local markup = require "govsh.views.picture.markup"

local layout = {}

-- In pixels, as page/shapes.js sets the text: titles in a bold sans-serif, and lines in a monospace.
local TITLE = { usual = 7.5, wide = 2.4, narrow = -3.2, height = 30 }
local LINE = { character = 6.35, height = 14 }
local PADDING, BAR_HEIGHT, FRAME_HEAD, STUB_HEIGHT = 26, 10, 14, 20

-- Past this many boxes, dot stops polishing positions, which takes far longer than all else.
local POLISHED_BOXES = 150

---@param title string
---@return number
local function title_width(title)
    local wide = select(2, title:gsub("[A-Zmw]", ""))
    local narrow = select(2, title:gsub("[ijlt./ ]", ""))
    return display.width(title) * TITLE.usual + wide * TITLE.wide + narrow * TITLE.narrow
end

---A box keeps its key from one picture to the next, and from one version to the next.
---@param box Box
---@return string?
local function key_of(box)
    return box.node and "node " .. box.node.id or box.address and "group " .. box.address
        or box.value and (box.is_sink and "sink " or "source ") .. box.value.id or nil
end

---@param box Box
---@return {text: string, mark?: string}[]
local function lines_of(box)
    local lines = {}
    for index, line in ipairs(box.lines or {}) do
        lines[index] = { text = markup.printable(line.text or line, look.line_width), mark = line.mark }
    end
    lines[#lines + 1] = box.type and { text = markup.printable(box.type, look.line_width), mark = "type" }
    return lines
end

---@param box Box
---@param with_tooltip? boolean
---@return table part
local function box_part(box, with_tooltip)
    local title = (look.marks[box.mark] or { sign = "" }).sign .. markup.printable(box.title, look.line_width)
    local lines, width = lines_of(box), title_width(title) + (box.address and 18 or 0)
    for _, line in ipairs(lines) do
        width = math.max(width, display.width(line.text) * LINE.character)
    end
    local height = TITLE.height + (#lines > 0 and #lines * LINE.height + 2 or 0) + (box.mix and BAR_HEIGHT or 0)
    local is_stub = box.form == "stub"
    return {
        form = box.form or "node", key = key_of(box), title = title, lines = lines, kind = box.kind, mix = box.mix,
        mark = box.mark, width = math.ceil(is_stub and width + 12 or math.max(width + PADDING, 76)),
        height = is_stub and STUB_HEIGHT or height, address = box.address, count = box.group and #box.group.members,
        node = box.node and box.node.id, value = box.value and box.value.id,
        callee = box.node and box.node.callee and box.node.callee.id, far_end = box.far_end and key_of(box.far_end),
        tooltip = (with_tooltip or is_stub) and box.tooltip or nil,
    }
end

---@class PanelWriter
---@field sheet string[]
---@field parts table[] In the order of the sheet, which is that of the positions.
---@field index_of table<Box|Frame, integer> The place in `parts`, from 0.
---@field name string
---@field tooltips? boolean
local Writer = {}
Writer.__index = Writer

function Writer:say(...)
    table.move({ ... }, 1, select("#", ...), #self.sheet + 1, self.sheet)
end

function Writer:add(subject, part)
    self.index_of[subject] = #self.parts
    table.insert(self.parts, part)
end

---@param box Box
function Writer:box(box)
    local part = box_part(box, self.tooltips)
    self:add(box, part)
    self:say("node", self.name .. self.index_of[box], "set", "shape", "box", "set", "fixedsize", "true", "set", "label",
        "", "set", "width", ("%.3f"):format(part.width / 72), "set", "height", ("%.3f"):format(part.height / 72))
end

---@param contents table<Frame|Diagram, (Box|Frame)[]>
---@param holder Frame|Diagram
function Writer:fill(contents, holder)
    for _, item in ipairs(contents[holder]) do
        if contents[item] then
            local title = markup.printable(item.title, look.line_width)
            self:add(item, {
                form = "frame", title = title, strong = item.strong, address = item.address,
                key = item.address and "group " .. item.address, count = item.group and #item.group.members,
            })
            local head = markup.swatch("none", math.ceil(title_width(title)) + 16, FRAME_HEAD)
            self:say("cluster", "set", "margin", "12", "html", "label", markup.table { head })
            self:fill(contents, item --[[@as Frame]])
            self:say "end"
        else
            self:box(item --[[@as Box]])
        end
    end
end

---@param diagram Diagram
function Writer:panel(diagram)
    self:say("panel", "set", "ranksep", "0.42", "set", "nodesep", "0.32")
    if #diagram.boxes > POLISHED_BOXES then self:say("set", "nslimit", "0.5", "set", "mclimit", "0.3") end
    self:fill(graphviz.nest(diagram), diagram)
    for _, arrow in ipairs(diagram.arrows) do
        local from, to = self.index_of[arrow.from], self.index_of[arrow.to]
        table.insert(self.parts, { form = "arrow", from = from, to = to, label = arrow.label, mark = arrow.mark })
        self:say("edge", self.name .. from, self.name .. to, "set", "arrowsize", "0.6")
    end
    self:say "end"
end

---@param diagrams Diagram[]
---@param tooltips? boolean
---@return {panels: table[], positions: string} picture The positions are JSON, as src/draw/sheet.h describes.
---@return table<Box|Frame, integer> index_of Each one's place among the parts of its panel, from 0.
function layout.of(diagrams, tooltips)
    local sheet, panels, index_of, count = {}, {}, {}, 0
    for index, diagram in ipairs(diagrams) do
        local fields = { sheet = sheet, parts = {}, index_of = index_of, name = index .. "n", tooltips = tooltips }
        setmetatable(fields, Writer):panel(diagram)
        panels[index] = { heading = diagram.heading, parts = fields.parts }
        count = count + #diagram.boxes
    end
    return { panels = panels, positions = graphviz.run("positions", sheet, count) }, index_of
end

return layout
