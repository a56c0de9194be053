-- The check of every step, at a cost that follows what changed.

local compare = require "govsh.compare"
local core = require "govsh.core.compare"
local errors = require "govsh.base.errors"
local message = require "govsh.base.message"
local sampled = require "govsh.compare.sampled"
local verdict = require "govsh.compare.verdict"

local guard = {}

---@param before Model
---@param after Model A later version of the same lineage.
---@param options? {rtol?: number, atol?: number, snr?: number, samples?: govsh.Samples, relation?: govsh.Relation}
---@return Verdict
function guard.check(before, after, options)
    local function check(own)
        local plan = compare.plan(before, after, own)
        if #plan.differences > 0 then return verdict.of_differences(plan.differences) end
        return verdict.of_answer(core.step(before, after, plan))
    end
    local given = (options or {}) --[[@as govsh.CompareOptions]]
    return sampled.check { before = before, after = after, options = given, check = check, trusts_proof = true }
end

---A rule that only removes a node leaves none that could name it.
---@param label string
---@param version Version
---@return string?
local function rule_that_removed(label, version)
    for _, part in ipairs { version, table.unpack(version.passes) } do
        for _, application in ipairs(part.applications) do
            if application.place == label then return application.rule end
        end
    end
end

---Raises the error that is status 1.
---@param result Verdict
---@param version? Version The step that is refused.
function guard.refuse(result, version)
    result.rule = result.replaced and version and rule_that_removed(result.replaced, version) or result.rule
    local lines = verdict.details(result)
    lines[1] = "refused, since " .. (result.reason or result.summary)
    local looser = result.error and ", and rtol= or atol= accept an approximation" or ""
    lines[#lines + 1] = "nothing was changed; force=true keeps the change" .. looser
    errors.refuse(tostring(require("govsh.base.format").lines(lines)), verdict.plain(result), result)
end

---@param result Verdict
function guard.warn(result)
    message.warn("the change%s was not checked: %s", result.place and " at " .. result.place or "",
        result.reason or result.summary)
end

return guard
