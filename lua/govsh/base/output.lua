-- What a command's `show` writes to. All text is escaped on its way out, so a model cannot control the terminal.

local display = require "govsh.core.display"
local settings = require "govsh.base.settings"
local system = require "govsh.core.system"

local output = {}

local STYLES = {
    bold = 1, dim = 2, red = 31, green = 32, yellow = 33, blue = 34, magenta = 35, cyan = 36,
}
local GAP = "  "
local HANGING = "    "
local NARROWEST_COLUMN = 10
local WIDEST_PADDING = 100
local PROSE_WIDTH = 100

-- Painted text carries this mark in place of the escape character. A model cannot guess it.
local MARK = ("%016x"):format(math.random(0))
local PAINT = MARK .. "%[%d+m"

---@class govsh.Output
---@field columns? integer the terminal's width; nil where the output goes to a file or a pipe
---@field colour boolean
---@field lines string[]
local Output = {}
Output.__index = Output

---@param stream? "stdout"|"stderr" where it will go; without one it is plain text of any width
---@return govsh.Output
function output.new(stream)
    local columns = stream and system.terminal(stream)
    local wanted = settings.get "color"
    local able = columns ~= nil and (os.getenv "NO_COLOR" or "") == "" and os.getenv "TERM" ~= "dumb"
    local colour = stream ~= nil and (wanted == "on" or (wanted == "auto" and able))
    return setmetatable({ columns = columns, colour = colour, lines = {} }, Output)
end

---Text in a style, to use in any line or cell.
---@param style "bold"|"dim"|"red"|"green"|"yellow"|"blue"|"magenta"|"cyan"
---@param text any
---@return string
function Output:paint(style, text)
    local code = STYLES[style] or error(("no style '%s'"):format(style), 2)
    return self.colour and ("%s[%dm%s%s[0m"):format(MARK, code, tostring(text), MARK) or tostring(text)
end

function Output:add(escaped)
    self.lines[#self.lines + 1] = self.colour and escaped:gsub(MARK, "\27") or escaped
end

local function width(text)
    return display.width(text:find(MARK, 1, true) and text:gsub(PAINT, "") or text)
end

---One line, which goes on indented where the terminal would cut a word. With arguments, `text` is a format. A newline
---in it is shown as `\n`.
---@param text? any
---@param ... any
function Output:line(text, ...)
    text = display.escape(select("#", ...) > 0 and text:format(...) or tostring(text or ""))
    if not self.columns or width(text) <= self.columns then return self:add(text) end
    local line, indent = "", text:match "^ *" .. HANGING
    for gap, word in text:gmatch "( *)([^ ]+)" do
        if line ~= "" and width(line) + #gap + width(word) > self.columns then
            self:add(line)
            line, gap = "", indent
        end
        line = line .. gap .. word
    end
    self:add(line)
end

---One line that is never broken, since it may be copied.
---@param text string
function Output:verbatim(text)
    self:add(display.escape(text))
end

---Several lines, kept as they are.
---@param text string
---@param indent? integer
function Output:text(text, indent)
    for line in (text:gsub("\n$", "") .. "\n"):gmatch "([^\n]*)\n" do
        self:verbatim(line ~= "" and (" "):rep(indent or 0) .. line:gsub("\t", "    ") or "")
    end
end

local function fill(text, columns)
    local lines, line = {}, nil
    for word in text:gmatch "%S+" do
        if line and width(line) + 1 + width(word) > columns then
            lines[#lines + 1] = line
            line = nil
        end
        line = line and line .. " " .. word or word
    end
    lines[#lines + 1] = line
    return lines
end

---Paragraphs, filled to the terminal. One whose first line is indented is kept as it is.
---@param text string
---@param indent? integer
function Output:prose(text, indent)
    local columns = math.min(self.columns or PROSE_WIDTH, PROSE_WIDTH) - (indent or 0)
    local first = true
    for paragraph in (text:gsub("^\n+", ""):gsub("%s+$", "") .. "\n\n"):gmatch "(.-)\n\n+" do
        if not first then self:line() end
        self:text(paragraph:find "^%s" and paragraph or table.concat(fill(paragraph, columns), "\n"), indent)
        first = false
    end
end

-- Takes from the widest column until the table fits.
local function shrink(widths, room, only)
    local excess = #GAP * (#widths - 1) - room
    for _, columns in ipairs(widths) do
        excess = excess + columns
    end
    for _ = 1, excess do
        local widest = only or 1
        for column = 2, only and 0 or #widths do
            if widths[column] >= widths[widest] then widest = column end
        end
        if widths[widest] <= NARROWEST_COLUMN then break end
        widths[widest] = widths[widest] - 1
    end
end

local function measure(rows, widest)
    local cells, widths = {}, {}
    for index, row in ipairs(rows) do
        cells[index] = {}
        for column, cell in ipairs(row) do
            local text = display.escape(tostring(cell))
            cells[index][column] = text
            widths[column] = math.max(widths[column] or 0, math.min(width(text), widest))
        end
    end
    return cells, widths
end

function Output:row(cells, widths, layout)
    local indent = (" "):rep(layout.indent or 0)
    local more = {}
    for column, text in ipairs(cells) do
        if self.columns and width(text) > widths[column] then
            if layout.wrap and column == #widths then
                more = fill(text, widths[column])
                text = table.remove(more, 1)
            else
                text = display.clip(text:gsub(PAINT, ""), widths[column])
            end
        end
        local padding = (" "):rep(widths[column] - width(text))
        local right = layout.align and layout.align:sub(column, column) == "r"
        cells[column] = right and padding .. text or column < #cells and text .. padding or text
    end
    self:add((indent .. table.concat(cells, GAP)):match "^.*%S" or "")
    for _, text in ipairs(more) do
        self:add(indent .. (" "):rep(width(table.concat(cells, GAP, 1, #cells - 1)) + #GAP) .. text)
    end
end

---@class govsh.TableLayout
---@field header? string[]
---@field align? string a letter for each column: "l" or "r"
---@field indent? integer
---@field clip? integer the column to clip before any other
---@field wrap? boolean the last column is prose, to be wrapped and not clipped

---Rows in columns. On a terminal, the widest columns are clipped until the table fits.
---@param rows any[][]
---@param layout? govsh.TableLayout
function Output:table(rows, layout)
    layout = layout or {}
    if layout.header then
        local header = {}
        for column, title in ipairs(layout.header) do
            header[column] = title ~= "" and self:paint("dim", title) or ""
        end
        rows = table.move(rows, 1, #rows, 2, { header })
    end
    local cells, widths = measure(rows, self.columns or WIDEST_PADDING)
    if self.columns and #widths > 0 then
        local room = self.columns - (layout.indent or 0)
        if layout.clip then shrink(widths, room, layout.clip) end
        shrink(widths, room, layout.wrap and #widths)
    end
    for _, row in ipairs(cells) do
        self:row(row, widths, layout)
    end
end

---All that was written.
---@return string
function Output:result()
    return #self.lines > 0 and table.concat(self.lines, "\n") .. "\n" or ""
end

return output
