-- Tables as CSV, by RFC 4180.

local errors = require "govsh.base.errors"
local format = require "govsh.base.format"

local csv = {}

local function number_text(number)
    if number ~= number then return "" end
    local short = ("%.15g"):format(number)
    return tostring(math.tointeger(number) or tonumber(short) == number and short or ("%.17g"):format(number))
end

---A spreadsheet would run text that starts like a formula, so that gets a quote mark in front.
local function cell(value)
    if type(value) == "number" then return number_text(value) end
    if type(value) == "table" and not getmetatable(value) then errors.raise "a cell of CSV cannot be a table" end
    local text = value == nil and "" or tostring(value)
    if text:find "^[=+%-@\t\r]" and not text:find "^@[%w_.]*$" then text = "'" .. text end
    return text:find '[",\r\n]' and '"' .. text:gsub('"', '""') .. '"' or text
end

local function line(columns, item_of)
    local cells = {}
    for index, column in ipairs(columns) do cells[index] = cell(item_of(column)) end
    return table.concat(cells, ",") .. "\r\n"
end

local function plain_fields(rows)
    local names = {}
    for _, row in ipairs(rows) do
        for name, value in pairs(row) do
            if type(name) ~= "string" then errors.raise "a row of a CSV table has its cells by the columns' names" end
            names[name] = names[name] or type(value) ~= "table" or nil
        end
    end
    return format.keys(names)
end

---@param rows table<string, any>[]
---@param columns? string[] By default every field that holds no table, sorted by name.
---@return string
function csv.text(rows, columns)
    if type(rows) ~= "table" or next(rows) ~= nil and type(rows[1]) ~= "table" then
        errors.raise 'a CSV table is a list of rows, such as { { model = "a", nodes = 3 } }'
    end
    columns = columns or plain_fields(rows)
    if type(columns) ~= "table" or next(columns) ~= nil and type(columns[1]) ~= "string" then
        errors.raise 'the columns of a CSV table are a list of names, such as { "model", "nodes" }'
    end
    local lines = { line(columns, function(column) return column end) }
    for index, row in ipairs(rows) do lines[index + 1] = line(columns, function(column) return row[column] end) end
    return table.concat(lines)
end

return csv
