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

---@class Agreement Sums over the places where two results are both finite.
---@field signal number Of the squares of what was expected.
---@field energy number Of the squares of what was found.
---@field product number Of their products.
---@field noise number Of the squares of their differences.
---@field largest number The largest magnitude that was expected.
---@field worst number The largest difference.
---@field count integer
---@field equal integer
---@field lost integer Elements that no number compares: a NaN or an infinity on one side, or another shape.
---@field rows integer Along the last axis, if it has two elements or more.
---@field agreeing integer The rows whose largest element is at the same place.

---@class govsh.core.statistics
local statistics = {}

---@param datum Datum A list counts as all its elements together.
---@param bins? integer At most 64.
---@return Statistics
function statistics.of(datum, bins) end

---@param datum Datum
---@return number largest Of its finite elements, or 0.
function statistics.magnitude(datum) end

---@param part Datum
---@param bins integer
---@param whole {min: number, max: number, mean: number, finite: integer} Of all the parts together.
---@return integer[] histogram
---@return number variance The part's share of it.
function statistics.spread(part, bins, whole) end

---@param expected Datum
---@param found Datum Of any element type.
---@param sums? Agreement Those of earlier results, which are added to.
---@return Agreement sums
function statistics.agreement(expected, found, sums) end

return statistics
