-- One way through a rule: an answer to each question that has several, and the facts that those answers give. All ways
-- are gone through by running again from the start, with the last answer that can be changed changed.

local undecided = require "govsh.tools.prove.undecided"

local path = {}

local MOST_PATHS, MOST_QUESTIONS = 20000, 200
local END = {}

---@class PathFacts
---@field truths Scalar[] Each is 1 at every position.
---@field covers {[1]: AbstractValue, [2]: AbstractValue?}[] The first broadcasts to the second, or is a scalar.
---@field ranks {[1]: AbstractValue, [2]: AbstractValue}[] The first has no more axes than the second.
---@field lists {[1]: any, [2]: any}[] Two lists of axes that are equal.
---@field uniform table<Atom, true> The symbols that are the same at every position.

---@type PathFacts
path.facts = nil

local trail, asked, last_id = {}, 0, 0

---@param count integer
---@return integer answer From 1 to that.
function path.choose(count)
    if count <= 1 then return count == 1 and 1 or path.stop() end
    asked = asked + 1
    if asked > MOST_QUESTIONS then undecided.raise "the rule asks too many questions" end
    trail[asked] = trail[asked] or { answer = 1, count = count }
    return trail[asked].answer
end

---@return boolean
function path.either() return path.choose(2) == 1 end

---@generic T
---@param items T[]
---@return T
function path.pick(items) return items[path.choose(#items)] end

---A question that has the same answer each time that it is asked.
---@param owner table
---@param field string Where the answer is kept.
---@return boolean
function path.settle(owner, field)
    if owner[field] == nil then owner[field] = path.either() end
    return owner[field]
end

---Ends a way on which there is no such model, or the rule does not fire.
---@return any never
function path.stop() error(END) end

---@return string name One that nothing else has on this way.
function path.fresh_name()
    last_id = last_id + 1
    return "#" .. last_id
end

local function advance()
    while trail[1] and trail[#trail].answer == trail[#trail].count do trail[#trail] = nil end
    if trail[1] then trail[#trail].answer = trail[#trail].answer + 1 end
    return trail[1] ~= nil
end

---Runs the body once for each way.
---@param body function
function path.explore(body)
    trail = {}
    for _ = 1, MOST_PATHS do
        asked, last_id = 0, 0
        path.facts = { truths = {}, covers = {}, ranks = {}, lists = {}, uniform = {} }
        local ok, raised = pcall(body)
        if not ok and raised ~= END then error(raised, 0) end
        if not advance() then return end
    end
    undecided.raise "there are too many ways through the rule"
end

return path
