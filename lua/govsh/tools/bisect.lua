-- The first step, pass and application in the history after which a check fails.

local compare = require "govsh.compare"
local criterion = require "govsh.tools.criterion"
local errors = require "govsh.base.errors"
local history = require "govsh.history"
local message = require "govsh.base.message"

local bisect = {}

---@class govsh.Bisection
---@field found boolean
---@field good string Where the search began.
---@field checks integer
---@field reason? string
---@field step? string
---@field command? string
---@field pass? string
---@field pass_label? string
---@field application? integer
---@field applications? integer
---@field candidates? integer
---@field rule? string
---@field place? string
---@field model? Model Just after the application.

---@alias govsh.Moment {model: Model, version: Version, number?: integer}

---The first of some moments to fail, given that the last does and that the one before them all does not.
---@param moments govsh.Moment[]
---@param fails fun(moment: govsh.Moment): boolean
---@return integer
local function first_failing(moments, fails)
    local good, bad = 0, #moments
    while bad - good > 1 do
        local middle = (good + bad) // 2
        if fails(moments[middle]) then bad = middle else good = middle end
    end
    return bad
end

---@param versions Version[]
---@param fails fun(moment: govsh.Moment): boolean
---@return Version
local function first_version(versions, fails)
    local moments = {}
    for i, version in ipairs(versions) do moments[i] = { model = version.model, version = version } end
    return versions[first_failing(moments, fails)]
end

---A long step keeps the model after only some applications. The step's own check can tell those between apart.
---@param applications Application[]
---@param from govsh.Moment
---@param to govsh.Moment
---@return integer?
local function by_changed_region(applications, from, to)
    local replaced = require("govsh.guard").check(from.model, to.model).replaced
    for number = from.number + 1, replaced and to.number or 0 do
        if applications[number].place == replaced then return number end
    end
end

---@param version Version
---@param fails fun(moment: govsh.Moment): boolean
---@param verifies boolean The check is `verify`.
---@param result govsh.Bisection
local function find_application(version, fails, verifies, result)
    local applications, moments = version.applications, {}
    if #applications == 0 then return end
    for number, application in ipairs(applications) do
        local model = number == #applications and version.model or application.model
        moments[#moments + 1] = model and { model = model, version = version, number = number }
    end
    local at = first_failing(moments, fails)
    local from = moments[at - 1] or { model = version.parent.model, number = 0 }
    local to = moments[at]
    local number = to.number - from.number == 1 and to.number or verifies and by_changed_region(applications, from, to)
    local application = applications[number or to.number]
    result.application = number or to.number
    result.applications = #applications
    result.candidates = number and 1 or to.number - from.number
    result.rule = application.rule
    result.place = application.place
    result.model = to.model
end

---@param good Version
---@return Version[] steps Those after it, up to the current one.
local function steps_since(good)
    local way = history.way_to()
    for i, version in ipairs(way) do
        if version == good then return table.move(way, i + 1, #way, 1, {}) end
    end
    return errors.raise("%s is not on the way to %s; `log` shows the versions that are", good.name, way[#way].name)
end

---@param good Version
---@param options govsh.CompareOptions|{runtime?: string}
---@return fun(moment: govsh.Moment): string?, (string|false)? check Says why it fails, or else why it cannot tell.
local function by_verify(good, options)
    local first = compare.side(good)
    local elsewhere = options.runtime and require("govsh.runtime.agreement").verify or nil
    return function(moment)
        local second = { model = moment.model, name = "", version = moment.version }
        local result = require("govsh.compare.sampled").verify(first, second, options, elsewhere)
        return result.verdict == "different" and result.reason or nil, result.verdict == "undecided" and result.reason
    end
end

---@param good Version
---@param options {check?: function|string, run?: string|string[], runtime?: string}|govsh.CompareOptions
---@return govsh.Bisection
function bisect.run(good, options)
    local steps, own = steps_since(good), criterion.of(options)
    local result = { found = false, good = good.name, checks = 0 }
    local check = by_verify(good, options)
    if own then check = function(moment) return own(moment.model) end end
    local function fails(moment)
        result.checks = result.checks + 1
        message.progress("check %d, at %s", result.checks, moment.version.name)
        local reason, doubt = check(moment)
        result.reason = reason or result.reason
        result.undecided = result.checks == 1 and doubt or nil
        return reason ~= nil
    end
    if #steps == 0 then errors.raise("there is no step after %s to look through", good.name) end
    if not fails { model = steps[#steps].model, version = steps[#steps] } then return result end
    if own and fails { model = good.model, version = good } then
        errors.raise("the check already fails at %s: %s", good.name, result.reason)
    end
    result.found = true
    local version = first_version(steps, fails)
    result.step = version.name
    result.command = version.label
    result.model = version.model
    local last_pass = version.passes[#version.passes]
    if last_pass and (#version.applications == 0 or fails { model = last_pass.model, version = last_pass }) then
        version = first_version(version.passes, fails)
        result.pass = version.name
        result.pass_label = version.label
        result.model = version.model
    end
    find_application(version, fails, not (own or options.runtime), result)
    return result
end

return bisect
