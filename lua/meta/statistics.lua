---@meta govsh.core.statistics

---@class Statistics
---@field count integer
---@field zeros integer
---@field nan integer
---@field infinite integer
---@field min? number This and what follows are about the finite elements, and absent if there is none.
---@field max? number
---@field mean? number
---@field std? number Only with bins.
---@field histogram? integer[] Bins of equal widths, from `min` to `max`.

---@class govsh.core.statistics
local statistics = {}

---@param datum Datum A list counts as all its elements together.
---@param bins? integer At most 64.
---@return Statistics
function statistics.of(datum, bins) end

return statistics
