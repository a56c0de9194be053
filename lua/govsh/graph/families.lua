-- Inputs or outputs that repeat, as a decoder's cache does for each layer.

local families = {}

-- Fewer read as well on lines of their own.
local SMALLEST = 4

---@class PortLine
---@field name string Of a family, a glob that matches its members.
---@field type string
---@field has_default? boolean
---@field count? integer Of a family: its members.

---@param members PortLine[]
---@param stem string
---@return string
local function glob_of(members, stem)
    local ending = members[1].name:match "%D*$"
    for _, member in ipairs(members) do
        if member.name:match "%D*$" ~= ending then ending = "" end
    end
    return stem .. "*" .. ending
end

---Ports that have one type, and names that agree up to their first number, become one line, in the place of the first.
---@param ports PortLine[]
---@return PortLine[]
function families.fold(ports)
    local by_key, keys, lines = {}, {}, {}
    for index, port in ipairs(ports) do
        local stem = port.name:match "^(%D*)%d"
        keys[index] = stem and ("%s\0%s\0%s"):format(stem, port.type, port.has_default) or index
        by_key[keys[index]] = by_key[keys[index]] or { stem = stem }
        table.insert(by_key[keys[index]], port)
    end
    for index, port in ipairs(ports) do
        local members = by_key[keys[index]]
        if #members < SMALLEST then
            table.insert(lines, port)
        elseif members[1] == port then
            local name = glob_of(members, members.stem)
            table.insert(lines, { name = name, type = port.type, has_default = port.has_default, count = #members })
        end
    end
    return lines
end

return families
