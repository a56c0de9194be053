-- Turns a scene into the sheet that govsh-draw takes (see src/draw/sheet.h), and runs that program.

local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local look = require "govsh.views.picture.look"
local markup = require "govsh.views.picture.markup"
local scenes = require "govsh.views.picture.scene"
local settings = require "govsh.base.settings"
local system = require "govsh.base.system"

local graphviz = {}

local PAGE_LINE_WIDTH, MARGIN, BARE_MARGIN, TOOLTIP_LINES = 100, 14, 3, 30

-- Past this many boxes, dot stops polishing positions, which takes far longer than all else.
local POLISHED_BOXES = 300

---@class Sheet
---@field words string[]
---@field theme Theme
---@field boxes Box[]
---@field room? number The points across that rows and flows must keep within.
---@field bare? boolean
---@field nodes integer How many so far, to name the next.
local Sheet = {}
Sheet.__index = Sheet

function Sheet:add(...)
    table.move({ ... }, 1, select("#", ...), #self.words + 1, self.words)
end

---@param attributes table<string, string|number|nil>
function Sheet:set(attributes)
    for _, key in ipairs(format.keys(attributes)) do
        self:add(key == "label" and attributes.label ~= "" and "html" or "set", key, tostring(attributes[key]))
    end
end

---@param word "row"|"column"|"flow"|"panel"|"cluster"
---@param attributes table<string, string|number|nil>
---@param fill fun()
function Sheet:within(word, attributes, fill)
    self:add(word)
    -- A cluster starts with the attributes of the one around it.
    self:set { label = "", color = "none", style = "solid", inset = 0, align = "center", room = self.room }
    self:set(attributes)
    fill()
    self:add "end"
end

---@return string name
function Sheet:node(attributes)
    self.nodes = self.nodes + 1
    self:add("node", "n" .. self.nodes)
    attributes.fontname = look.font
    self:set(attributes)
    return "n" .. self.nodes
end

---@param label string Markup, to stand by itself.
---@param align? "left"
function Sheet:text(label, align)
    self:within("panel", { align = align }, function() self:node { shape = "plain", label = label } end)
end

-- ---- Diagrams ----

local FORMS = {
    node = { shape = "box", style = "rounded,filled", margin = "0.11,0.04", width = 0.9, height = 0.32 },
    folded = { shape = "box3d", style = "filled", margin = "0.15,0.08", width = 1.2, height = 0.4 },
    port = { shape = "box", style = "filled", margin = "0.1,0.04", width = 0.4, height = 0.3 },
    border = { shape = "box", style = "filled,dotted", margin = "0.1,0.04", width = 0.4, height = 0.3 },
    stub = { shape = "box", style = "rounded,filled", margin = "0.07,0.02", width = 0.24, height = 0.24 },
}

---@param box Box
---@return string name
function Sheet:box(box)
    local paint = markup.paint(box, self.theme)
    local form = FORMS[box.form or "node"]
    local mark = look.marks[box.mark] or {}
    table.insert(self.boxes, box)
    return self:node {
        id = "box" .. #self.boxes, shape = form.shape, margin = form.margin, width = form.width, height = form.height,
        style = mark.style and form.style .. "," .. mark.style or form.style,
        color = paint.border, fillcolor = paint.fill, penwidth = mark.width or 1,
        peripheries = box.mark == "changed" and box.form ~= "folded" and 2 or 1,
        label = markup.label(box, paint, self.theme),
    }
end

---@param arrow Arrow
---@param names table<Box, string>
function Sheet:arrow(arrow, names)
    local mark = look.marks[arrow.mark] or {}
    local color = self.theme.marks[arrow.mark] or self.theme.arrow
    self:add("edge", names[arrow.from], names[arrow.to])
    self:set {
        color = color, style = mark.style or "solid", penwidth = arrow.mark == "added" and 1.8 or 1, arrowsize = 0.6,
        fontname = look.font,
        label = arrow.label and markup.table { markup.cell(" " .. arrow.label,
            { size = look.sizes.detail - 1, color = color }) },
    }
end

---@param frame Frame
---@return table attributes
function Sheet:frame_attributes(frame)
    local theme = self.theme
    local style = { size = frame.strong and look.sizes.box or look.sizes.detail + 0.5, bold = frame.strong }
    style.color = frame.strong and theme.ink or theme.faint
    return {
        label = markup.table { markup.cell(frame.title, style) }, labeljust = "l", fontname = look.font, margin = 9,
        style = "rounded,filled", fillcolor = theme.frame, color = frame.strong and theme.arrow or theme.rule,
        penwidth = frame.strong and 1.4 or 0.8,
    }
end

---The boxes and frames directly in each frame, and in the diagram itself.
---@param diagram Diagram
---@return table<Frame|Diagram, (Box|Frame)[]>
function graphviz.nest(diagram)
    local contents = { [diagram] = {} }
    local function enter(frame, item)
        if frame and not contents[frame] then
            contents[frame] = {}
            enter(frame.parent, frame)
        end
        table.insert(contents[frame or diagram], item)
    end
    for _, box in ipairs(diagram.boxes) do
        enter(box.frame, box)
    end
    return contents
end

---@param diagram Diagram
function Sheet:diagram(diagram)
    local contents, names = graphviz.nest(diagram), {}
    local function fill(holder)
        for _, item in ipairs(contents[holder]) do
            if contents[item] then
                self:within("cluster", self:frame_attributes(item --[[@as Frame]]), function() fill(item) end)
            else
                names[item] = self:box(item --[[@as Box]])
            end
        end
    end
    local layout = { ranksep = 0.24, nodesep = 0.22, nslimit = #diagram.boxes > POLISHED_BOXES and 0 or nil }
    self:within("panel", layout, function()
        fill(diagram)
        for _, arrow in ipairs(diagram.arrows) do
            self:arrow(arrow, names)
        end
    end)
end

-- ---- The page ----

---@param heading? string
---@param caption? string[]
---@param size number
function Sheet:heading(heading, caption, size)
    local style = { size = size, color = self.theme.ink, bold = true, align = "left", width = PAGE_LINE_WIDTH }
    local rows = { heading and markup.cell(heading, style) }
    style.size = math.max(size * 0.7, look.sizes.detail)
    style.color = self.theme.faint
    style.bold = false
    style.width = PAGE_LINE_WIDTH + 30
    for _, line in ipairs(caption or {}) do
        rows[#rows + 1] = markup.cell(line, style)
    end
    if #rows > 0 then self:text(markup.table(rows, 'cellspacing="0" cellpadding="1"'), "left") end
end

---Rows of figures, which have more than two cells, are set in several columns.
---@param rows (string|Line)[][]
function Sheet:rows(rows)
    local MOST_LINES, lines = 5, {}
    local height = #rows[1] > 2 and math.ceil(#rows / math.ceil(#rows / MOST_LINES)) or #rows
    for i, row in ipairs(rows) do
        local cells, at = {}, (i - 1) % height + 1
        for column, line in ipairs(row) do
            local style = {
                size = look.sizes.detail + 1, color = self.theme.ink, align = column == 1 and "left" or "right",
            }
            cells[column] = markup.line(line, style, self.theme)
        end
        lines[at] = (lines[at] and lines[at] .. '<td width="36"></td>' or "")
            .. table.concat(cells, '<td width="12"></td>')
    end
    self:text(markup.table(lines, 'cellspacing="0" cellpadding="1"'), "left")
end

---@param card Card
function Sheet:card(card)
    local attributes = { gap = 8 }
    if card.framed and not self.bare then
        attributes = { gap = 8, inset = 12, color = self.theme.rule, style = "rounded", penwidth = 0.8 }
    end
    self:within("column", attributes, function()
        if not self.bare then self:heading(card.heading, card.caption, look.sizes.heading) end
        if card.rows and #card.rows > 0 then self:rows(card.rows) end
        if not card.diagrams then return end
        self:within("row", { gap = 26 }, function()
            for _, diagram in ipairs(card.diagrams) do
                self:within("column", { gap = 6 }, function()
                    local style = { size = look.sizes.detail + 1, color = self.theme.faint, bold = true }
                    if diagram.heading then self:text(markup.table { markup.cell(diagram.heading, style) }) end
                    if #diagram.boxes > 0 then self:diagram(diagram) end
                end)
            end
        end)
    end)
end

---@param arrangement "row"|"flow"
---@param cards Card[]
function Sheet:cards(arrangement, cards)
    if #cards == 0 then return end
    self:within(arrangement, { gap = 14 }, function()
        for _, card in ipairs(cards) do
            self:card(card)
        end
    end)
end

local MARK_ORDER = { "removed", "added", "changed", "moved", "highlighted", "context" }

---@param scene Scene
---@return table<string, true> marks
---@return table<string, true> kinds Those whose colour shows.
local function legend_entries(scene)
    local marks, kinds = {}, {}
    scenes.each_box(scene, function(box)
        if box.mark then marks[box.mark] = true end
        if box.mark or box.heat then return end
        if box.kind then kinds[box.kind] = true end
        for kind in pairs(box.mix or {}) do
            kinds[kind] = true
        end
    end)
    return marks, kinds
end

---@param scene Scene
function Sheet:legend(scene)
    local marks, kinds = legend_entries(scene)
    local samples = {}
    local cells = {}
    local style = { size = look.sizes.detail, color = self.theme.faint }
    for _, mark in ipairs(MARK_ORDER) do
        if marks[mark] then samples[#samples + 1] = { title = mark, mark = mark, form = "stub" } end
    end
    if #samples > 0 then
        self:within("row", { align = "left" }, function() self:diagram { boxes = samples, arrows = {} } end)
    end
    local function entry(color, text)
        cells[#cells + 1] = markup.swatch(color, 11, 11) .. markup.cell(text, style) .. '<td width="4"></td>'
    end
    cells[1] = scene.scale and markup.cell(scene.scale.title .. ":", style)
    for i, label in ipairs(scene.scale and scene.scale.labels or {}) do
        entry(markup.heat_color(self.theme, (i - 1) / math.max(1, #scene.scale.labels - 1)), label)
    end
    for _, kind in ipairs(look.kinds) do
        if kinds[kind[1]] then entry(self.theme.kinds[kind[1]], kind[2]) end
    end
    if #cells > 0 then self:text(markup.table({ table.concat(cells) }, 'cellspacing="3" cellpadding="0"'), "left") end
end

---@param scene Scene
function Sheet:page(scene)
    if self.bare then return self:cards("flow", #scene.cards > 0 and scene.cards or scene.tables or {}) end
    self:heading(scene.title, { scene.subtitle }, look.sizes.title)
    self:cards("row", scene.tables or {})
    self:cards("flow", scene.cards)
    self:within("column", { gap = 6 }, function()
        self:legend(scene)
        local rows = {}
        local style = { size = look.sizes.detail, color = self.theme.faint, align = "left" }
        style.width = PAGE_LINE_WIDTH + 30
        for i, note in ipairs(scene.notes or {}) do
            rows[i] = markup.cell(note, style)
        end
        if #rows > 0 then self:text(markup.table(rows, 'cellspacing="0" cellpadding="1"'), "left") end
    end)
end

---@param name? string By default the setting.
---@return Theme
function graphviz.theme(name)
    name = name or settings.get "theme"
    return look.themes[name]
        or errors.raise("there is no theme '%s'; the themes are %s", name, format.list(format.keys(look.themes)))
end

---Tooltips do not go through Graphviz, whose versions unescape them differently. Its own titles and ids are dropped.
---@param svg string
---@param boxes Box[]
---@return string
local function with_tooltips(svg, boxes)
    svg = svg:gsub("<title>[^<]*</title>\n?", ""):gsub("<!%-%-.-%-%->\n?", ""):gsub("<!DOCTYPE[^>]*>\n?", "")
    return (svg:gsub('<g id="(%a+)(%d+)"([^>]*)>', function(kind, number, rest)
        local box = kind == "box" and boxes[tonumber(number)]
        local title = box and box.tooltip and "<title>" .. markup.xml_lines(box.tooltip, TOOLTIP_LINES) .. "</title>"
            or ""
        return "<g" .. rest .. ">" .. title
    end))
end

---Runs govsh-draw.
---@param output string The format that it is to write.
---@param sheet string[]
---@param box_count integer
---@return string
function graphviz.run(output, sheet, box_count)
    local limit = settings.get "layout_time"
    local ran = system.run({ system.program "govsh-draw", output },
        { input = table.concat(sheet, "\0") .. "\0", timeout = limit })
    local advice = "draw a part, as in of='around(NAME, 3)', or ask for fewer with boxes="
    if ran.timed_out then
        errors.raise("the layout of %s was stopped after %g s; %s, or `set layout_time=%g`",
            format.plural(box_count, "box", "boxes"), limit, advice, limit * 10)
    elseif ran.status ~= 0 then
        errors.raise("Graphviz failed (%s); %s", ran.signal or ran.stderr:match "([^\n]*)\n*$", advice)
    end
    return ran.stdout
end

---@class RenderOptions
---@field theme? string
---@field width? number The picture is scaled down to at most so many points.
---@field height? number
---@field dpi? number
---@field bare? boolean Only the diagrams.

---@param scene Scene
---@param file_format "svg"|"png"|"pdf"|"dot"
---@param options RenderOptions
---@return string picture
function graphviz.render(scene, file_format, options)
    local sheet = setmetatable({ words = {}, boxes = {}, nodes = 0, theme = graphviz.theme(options.theme) }, Sheet)
    sheet.bare = options.bare
    sheet.room = scene.width and scene.width - 2 * MARGIN
    sheet:set {
        bgcolor = sheet.theme.paper, pad = (options.bare and BARE_MARGIN or MARGIN) / 72, gap = 14, splines = "true",
        dpi = file_format == "png" and (options.dpi or look.dpi) or nil,
        size = options.width and ("%.2f,%.2f"):format(options.width / 72 - 0.02, options.height / 72 - 0.02),
    }
    sheet:page(scene)
    local picture = graphviz.run(file_format, sheet.words, sheet.nodes)
    return file_format == "svg" and with_tooltips(picture, sheet.boxes) or picture
end

return graphviz
