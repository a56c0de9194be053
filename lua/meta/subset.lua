---@meta govsh.core.subset

---A set of nodes and values, on which govsh.selection works. Its model must not be edited meanwhile.
---@class govsh.Subset
local Subset = {}

---@param model Model
---@return govsh.Subset empty
function Subset.new(model) end

---@param member Node|Value
function Subset:add(member) end

---@param glob string
---@return integer found
function Subset:add_named(glob) end

---@param glob string
---@return integer found
function Subset:add_operator(glob) end

---Changes this subset, and uses `other` up.
---@param operation "|"|"&"|"-"
---@param other govsh.Subset
---@return govsh.Subset self
function Subset:combine(operation, other) end

---@param direction "up"|"down"
---@param steps? integer all the way, where absent
---@return govsh.Subset
function Subset:walk(direction, steps) end

---@param model Model the one that it was made on
---@return Node[] nodes
---@return Value[] values
function Subset:members(model) end

return Subset
