-- The graphs that a search has yet to look at, the cheapest first.

---@class SearchQueue
---@field [integer] SearchState A binary heap.
---@field is_cut? boolean Some were dropped.
local Queue = {}
Queue.__index = Queue

-- Each holds a snapshot of a few kilobytes, so past this many the dearer half goes.
local MOST_WAITING = 1 << 15

local function comes_first(a, b)
    if a.price.amount ~= b.price.amount then return a.price.amount < b.price.amount end
    if a.price.nodes ~= b.price.nodes then return a.price.nodes < b.price.nodes end
    return a.order < b.order
end

---@return SearchQueue
function Queue.new() return setmetatable({}, Queue) end

---@param state SearchState
function Queue:push(state)
    if #self == MOST_WAITING then
        table.sort(self, comes_first)
        for index = MOST_WAITING, MOST_WAITING // 2, -1 do self[index] = nil end
        self.is_cut = true
    end
    local place = #self + 1
    while place > 1 and comes_first(state, self[place // 2]) do
        self[place] = self[place // 2]
        place = place // 2
    end
    self[place] = state
end

---@return SearchState?
function Queue:pop()
    local first = self[1]
    local last, place = table.remove(self), 1
    while self[2 * place] do
        local child = 2 * place
        if self[child + 1] and comes_first(self[child + 1], self[child]) then child = child + 1 end
        if not comes_first(self[child], last) then break end
        self[place] = self[child]
        place = child
    end
    if self[1] then self[place] = last end
    return first
end

return Queue
