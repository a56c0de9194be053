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
    if not most or #words <= most then return table.concat(words, ", ") end
    return ("%s and %s more"):format(table.concat(words, ", ", 1, most), format.count(#words - most))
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

---Text as users save it, without a byte-order mark or carriage returns.
---@param text string
---@return string
function format.clean(text)
    return (text:gsub("^\239\187\191", ""):gsub("\r\n?", "\n"))
end

return format
