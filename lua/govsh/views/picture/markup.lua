-- Text and boxes as Graphviz wants them. This is the one place where a model's text is made safe for a picture.

local display = require "govsh.core.display"
local look = require "govsh.views.picture.look"

local markup = {}

local TOOLTIP_WIDTH = 200

-- Graphviz expands \N and its like even in HTML labels, so a backslash is doubled.
local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;", ["]"] = "&#93;", ["\\"] = "\\\\" }

---Valid in XML, on one line, and no wider than `width`.
---@param text string
---@param width integer
---@return string
function markup.printable(text, width)
    local escaped = display.escape(text):gsub("\239\191[\190\191]", "\239\191\189")
    local clipped = display.clip(escaped, width)
    -- Combining marks have no width, so the length needs a bound of its own.
    return clipped:sub(1, (utf8.offset(clipped, 2 * width + 1) or 0) - 1)
end

---Lines of text for an element or an attribute of SVG.
---@param lines string[]
---@param most? integer
---@return string
function markup.xml_lines(lines, most)
    local safe = {}
    for index = 1, math.min(#lines, most or #lines) do
        safe[index] = markup.printable(lines[index], TOOLTIP_WIDTH):gsub('[&<>"]', ENTITIES)
    end
    return table.concat(safe, "&#10;")
end

---@class TextStyle
---@field size number
---@field color string
---@field bold? boolean
---@field align? "left"|"right"
---@field width? integer In characters.

---One cell of a table.
---@param text string
---@param style TextStyle
---@return string
function markup.cell(text, style)
    local safe = markup.printable(text, style.width or look.line_width):gsub('[&<>"%]\\]', ENTITIES)
    if not safe:find "%S" then safe = "&#160;" end
    return ('<td align="%s"><font point-size="%s" color="%s">%s</font></td>'):format(
        style.align or "center", style.size, style.color, style.bold and "<b>" .. safe .. "</b>" or safe)
end

---@param rows string[] The cells of each row.
---@param attributes? string
---@return string
function markup.table(rows, attributes)
    return ('<table border="0" %s><tr>%s</tr></table>'):format(
        attributes or 'cellspacing="0" cellpadding="0"', table.concat(rows, "</tr><tr>"))
end

---A cell of plain colour.
---@param color string
---@param width integer
---@param height integer
---@return string
function markup.swatch(color, width, height)
    return ('<td bgcolor="%s" width="%d" height="%d" fixedsize="true"></td>'):format(color, width, height)
end

---@param color string
---@return number ... Red, green and blue.
local function channels(color)
    local red, green, blue = tostring(color):match "^#(%x%x)(%x%x)(%x%x)$"
    if not red then error(("the look has the colour '%s', but colours must be written as #rrggbb"):format(color), 0) end
    return tonumber(red, 16), tonumber(green, 16), tonumber(blue, 16)
end

---@param from string
---@param to string
---@param share number Of `to`.
---@return string
function markup.blend(from, to, share)
    local a, b = { channels(from) }, { channels(to) }
    for i = 1, 3 do
        a[i] = math.floor(a[i] + (b[i] - a[i]) * share + 0.5)
    end
    return ("#%02x%02x%02x"):format(a[1], a[2], a[3])
end

---@param theme Theme
---@param heat number From 0 to 1.
---@return string
function markup.heat_color(theme, heat)
    local position = heat * (#theme.heat - 1)
    local lower = math.min(math.floor(position), #theme.heat - 2)
    return markup.blend(theme.heat[lower + 1], theme.heat[lower + 2], position - lower)
end

---@class Paint
---@field fill string
---@field border string
---@field ink string
---@field faint string

---@param box Box
---@param theme Theme
---@return Paint
function markup.paint(box, theme)
    local paint = { fill = theme.paper, border = theme.arrow, ink = theme.ink, faint = theme.faint }
    local marked, kind = theme.marks[box.mark], theme.kinds[box.kind]
    if box.heat then
        paint.fill = markup.heat_color(theme, box.heat)
        local red, green, blue = channels(paint.fill)
        paint.ink = 0.3 * red + 0.59 * green + 0.11 * blue > 135 and "#111111" or "#ffffff"
        paint.faint = paint.ink
    elseif box.mark == "context" then
        paint.border, paint.ink = theme.rule, theme.faint
    elseif marked or kind then
        paint.fill = markup.blend(theme.paper, marked or kind, theme.tint * (marked and 0.7 or 1))
        paint.border = kind
    end
    paint.border = marked or paint.border
    return paint
end

-- A bar that shows what kinds of operator a folded box holds.
local function mix_bar(mix, theme)
    local WIDTH, HEIGHT = 84, 5
    local total, cells = 0, {}
    for _, count in pairs(mix) do
        total = total + count
    end
    local width = 0
    for _, entry in ipairs(look.kinds) do
        local share = mix[entry[1]] and math.max(2, WIDTH * mix[entry[1]] // total)
        cells[#cells + 1] = share and markup.swatch(theme.kinds[entry[1]], share, HEIGHT)
        width = width + (share or 0)
    end
    local size = ('cellspacing="0" cellpadding="0" fixedsize="true" width="%d" height="%d"'):format(width, HEIGHT)
    return ('<td cellpadding="2">%s</td>'):format(markup.table({ table.concat(cells) }, size))
end

---@param line string|Line
---@param style TextStyle
---@param theme Theme
---@return string cell
function markup.line(line, style, theme)
    if type(line) == "string" then return markup.cell(line, style) end
    local color = theme.marks[line.mark]
    return markup.cell(line.text, setmetatable({ color = color, bold = color and true }, { __index = style }))
end

---@param box Box
---@param paint Paint
---@param theme Theme
---@return string
function markup.label(box, paint, theme)
    local mark, is_stub = look.marks[box.mark], box.form == "stub"
    local title = { size = is_stub and look.sizes.detail or look.sizes.box, color = paint.ink }
    title.bold = box.mark ~= "context" and box.form ~= "border"
    -- Graphviz sets text a little high in its cell.
    local rows = { '<td height="2"></td>', markup.cell((mark and mark.sign or "") .. box.title, title) }
    if box.mix and next(box.mix) and not (box.heat or theme.marks[box.mark]) then rows[3] = mix_bar(box.mix, theme) end
    for _, line in ipairs(box.lines or {}) do
        rows[#rows + 1] = markup.line(line, { size = look.sizes.detail, color = paint.ink }, theme)
    end
    rows[#rows + 1] = box.type and markup.cell(box.type, { size = look.sizes.detail, color = paint.faint })
    rows[#rows + 1] = box.figure
        and markup.cell(box.figure, { size = look.sizes.box - 1, color = paint.ink, bold = true })
    return markup.table(rows)
end

return markup
