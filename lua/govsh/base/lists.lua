-- Helpers for plain lists. None changes the lists that it is given.

local lists = {}

---@generic T
---@param list T[]
---@return T[]
function lists.copy(list)
    return table.move(list, 1, #list, 1, {})
end

---@generic T
---@param list T[]
---@param first integer From 1.
---@param last? integer By default the end.
---@return T[]
function lists.part(list, first, last)
    return table.move(list, first, last or #list, 1, {})
end

---@param ... any[]
---@return any[] all One list after the other.
function lists.joined(...)
    local all = {}
    for _, list in ipairs { ... } do table.move(list, 1, #list, #all + 1, all) end
    return all
end

---@generic T
---@param list T[]
---@param keeps fun(item: T): any
---@return T[]
function lists.filter(list, keeps)
    local kept = {}
    for _, item in ipairs(list) do
        if keeps(item) then kept[#kept + 1] = item end
    end
    return kept
end

---@param count integer
---@param element any
---@return any[]
function lists.repeated(count, element)
    local list = {}
    for i = 1, count do list[i] = element end
    return list
end

---@param first integer
---@param stop integer
---@return integer[] numbers From `first` up to but not including `stop`.
function lists.range(first, stop)
    local numbers = {}
    for number = first, stop - 1 do numbers[#numbers + 1] = number end
    return numbers
end

---@param a? any[]|false
---@param b? any[]|false
---@return boolean is_same False if either is absent.
function lists.same(a, b)
    if not a or not b or #a ~= #b then return false end
    for i, item in ipairs(a) do
        if item ~= b[i] then return false end
    end
    return true
end

---@param list any[]
---@param wanted any
---@return integer? position From 0, as axes count.
function lists.position(list, wanted)
    for i, item in ipairs(list) do
        if item == wanted then return i - 1 end
    end
end

return lists
