-- Finds the word that a user probably meant.

local display = require "govsh.core.display"

local suggest = {}

local MOST_SLIPS = 4

---@param word string
---@param candidates string[]|table<string, any> a list of words, or a table with them as its keys
---@return string? nearest nil where none is near
function suggest.nearest(word, candidates)
    local allowed = math.min(MOST_SLIPS, (#word + 4) // 5)
    local nearest, longer
    for key, item in pairs(candidates) do
        local candidate = type(key) == "string" and key or item
        local distance = display.distance(word, candidate, allowed)
        if distance < allowed or (distance == allowed and (not nearest or candidate < nearest)) then
            nearest, allowed = candidate, distance
        elseif not nearest and #word > 2 and candidate:find(word, 1, true) then
            if not longer or #candidate < #longer or (#candidate == #longer and candidate < longer) then
                longer = candidate
            end
        end
    end
    return nearest or longer
end

---"; did you mean 'x'?" to end a message with, or else `otherwise`, or else "".
---@param word string
---@param candidates string[]|table<string, any>
---@param otherwise? string
---@return string
function suggest.hint(word, candidates, otherwise)
    local nearest = suggest.nearest(word, candidates)
    return nearest and ("; did you mean '%s'?"):format(nearest) or otherwise or ""
end

return suggest
