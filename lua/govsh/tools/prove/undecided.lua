-- The error by which any part of the prover gives up on an instance.

local undecided = {}

local Undecided = { __tostring = function(self) return self.reason end }

---@param reason string A format.
---@param ... any
---@return any never
function undecided.raise(reason, ...)
    error(setmetatable({ reason = reason:format(...) }, Undecided))
end

---@param body function
---@param ... any
---@return any result What `body` returns, or nil if it gave up.
---@return string? reason
function undecided.catch(body, ...)
    local ok, result = pcall(body, ...)
    if ok then return result end
    if getmetatable(result) ~= Undecided then error(result, 0) end
    return nil, result.reason
end

return undecided
