-- Numbers and lists in words, the same way in every command.

local format = {}

local function scaled(amount, step, units)
    local unit = 1
    while math.abs(amount) >= 999.5 and units[unit + 1] do
        amount, unit = amount / step, unit + 1
    end
    local digits = (unit == 1 or math.abs(amount) >= 9.95) and 0 or 1
    return ("%." .. digits .. "f%s"):format(amount, units[unit])
end

---"248 KiB"
---@param count number
---@return string
function format.bytes(count)
    return scaled(count, 1024, { " B", " KiB", " MiB", " GiB", " TiB", " PiB" })
end

---"4.1 G", or with a unit "4.1 GFLOP"
---@param amount number
---@param unit? string
---@return string
function format.si(amount, unit)
    return (scaled(amount, 1000, { " ", " k", " M", " G", " T", " P" }) .. (unit or "")):match "^(.-) ?$"
end

---"12 ms"
---@param seconds number
---@return string
function format.seconds(seconds)
    return scaled(seconds * 1e6, 1000, { " µs", " ms", " s" })
end

---"1,234"
---@param count integer
---@return string
function format.count(count)
    local backwards = ("%d"):format(count):reverse():gsub("%d%d%d", "%0,")
    return (backwards:reverse():gsub("^(%-?),", "%1"))
end

---"1 node", "1,234 nodes"
---@param count integer
---@param singular string
---@param plural? string where it is not the singular with an s
---@return string
function format.plural(count, singular, plural)
    return format.count(count) .. " " .. (count == 1 and singular or plural or singular .. "s")
end

---"12.5%"
---@param part number
---@param whole number
---@return string
function format.percent(part, whole)
    return ("%.1f%%"):format(whole > 0 and 100 * part / whole or 0)
end

---"a, b, c and 9 more"
---@param words string[]
---@param most? integer
---@return string
function format.list(words, most)
    local shown = math.min(#words, most or #words)
    local text = format.one_line(table.concat(words, ", ", 1, shown))
    return shown == #words and text or ("%s and %s more"):format(text, format.count(#words - shown))
end

---@param node Node
---@return string operator With its domain in front, unless that is the default one.
function format.operator(node)
    return node.domain == "" and node.op or node.domain .. "." .. node.op
end

---The keys of a table, sorted.
---@generic K
---@param map table<K, any>
---@return K[]
function format.keys(map)
    local keys = {}
    for key in pairs(map) do
        keys[#keys + 1] = key
    end
    table.sort(keys)
    return keys
end

local Block = { __tostring = function(block) return block.text end }

---Marks text of govsh's own whose line breaks format.message is to keep.
---@param text string
---@return table block
function format.block(text)
    return setmetatable({ text = text }, Block)
end

---@param text string
---@return string
function format.one_line(text)
    return (text:gsub("\n", "\\n"))
end

---As string.format, but a line break in an argument, which may be a model's text, is shown and starts no line.
---@param pattern string Without arguments it is no format.
---@param ... any
---@return string
function format.message(pattern, ...)
    local given = table.pack(...)
    if given.n == 0 then return pattern end
    for index = 1, given.n do
        if type(given[index]) == "string" then given[index] = format.one_line(given[index]) end
    end
    return pattern:format(table.unpack(given, 1, given.n))
end

---Indented lines for a message, each of which stays one line.
---@param lines string[]
---@return table block
function format.lines(lines)
    local escaped = {}
    for index, line in ipairs(lines) do escaped[index] = format.one_line(line) end
    return format.block(table.concat(escaped, "\n  "))
end

---Text as users save it, without a byte-order mark or carriage returns.
---@param text string
---@return string
function format.clean(text)
    return (text:gsub("^\239\187\191", ""):gsub("\r\n?", "\n"))
end

return format
