-- What scripts and commands of a user's own need beside the commands.

local arguments = require "govsh.base.arguments"
local errors = require "govsh.base.errors"
local history = require "govsh.history"
local kind_of = require("govsh.core.model").kind

local VERSION = { type = "version" }
local SELECTION = { type = "selection" }
local LABEL = { label = { type = "string" }, force = { type = "boolean" } }
local TOLERANCES = { rtol = { type = "number", min = 0 }, atol = { type = "number", min = 0 } }

---Other keys are ignored, so that a command can hand on all of its options.
---@param caller string
---@param given any
---@param ... table<string, govsh.Parameter>
---@return table options
local function read_options(caller, given, ...)
    if type(given or {}) ~= "table" then
        errors.raise("%s: the options are a %s, but must be a table", caller, type(given))
    end
    local options = {}
    for _, parameters in ipairs { ... } do
        for name, parameter in pairs(parameters) do
            if given and given[name] ~= nil then
                options[name] = arguments.read(parameter, given[name], caller .. ": " .. name)
            end
        end
    end
    return options
end

---@param caller string
---@param what any
---@return string|Model
local function read_version(caller, what)
    if type(what) ~= "string" and kind_of(what) ~= "model" then
        local expected = arguments.types.version.expected
        errors.raise("%s: got a %s, but needs %s", caller, kind_of(what) or type(what), expected)
    end
    return arguments.read(VERSION, what, caller)
end

local function model(version)
    if version == nil then return history.model() end
    return (history.resolve(read_version("model", version)))
end

local function resolve(what, version)
    return require("govsh.selection").resolve(model(version), arguments.read(SELECTION, what, "resolve: SELECTION"))
end

local function step(options, body)
    if type(body) ~= "function" then errors.raise "step: needs a table of options, and a function of the draft" end
    local version, result = history.step(read_options("step", options, LABEL, TOLERANCES), function(draft)
        return body(draft)
    end)
    return history.report(version), result
end

local function check_step(before, after, options)
    local compare = require "govsh.compare"
    local first = compare.side(read_version("check_step", before))
    local second = compare.side(read_version("check_step", after))
    if not first.model:related(second.model) then
        errors.raise "check_step: the two must be versions of one model; `verify` compares any two"
    end
    options = read_options("check_step", options, TOLERANCES)
    options.relation = compare.relation(first, second)
    return require("govsh.guard").check(first.model, second.model, options)
end

local function inner_errors(before, after)
    return require("govsh.compare").errors(read_version("errors", before), read_version("errors", after))
end

local function display(...)
    require("govsh.shell.printer").values(...)
end

---@return govsh.Export
local function export(usage, member, summary)
    return { usage = usage, summary = summary, load = function() return member end }
end

---@type govsh.CommandFile
return {
    exports = {
        is_open = export("is_open()", history.is_open, "Whether a model is open."),
        model = export("model(version?)", model,
            "The Model of a version or a file. By default the current one; inside a step, the draft."),
        new = export("new()", require("govsh.core.model").new, "An empty draft, apart from the open model."),
        resolve = export("resolve(selection, version?)", resolve, "The `nodes` and the `values` of a selection."),
        step = export("step({ label = ?, force = ?, rtol = ?, atol = ? }, body)", step,
            "Calls `body` with a draft, checks its change and makes that a version. Returns the fields that every "
            .. "changing command gives, and what `body` returned."),
        check_step = export("check_step(before, after, { rtol = ?, atol = ? })", check_step,
            "The verdict on two versions of one model, from what changed between them, as for a step."),
        errors = export("errors(before, after)", inner_errors,
            "For each inner value that two versions or files share: its `value`, the `other`, its relative `error`, "
            .. "and the part of that which its own node `made`."),
        display = export("display(data)", display, "Prints what a command returned, or any value, as the prompt does."),
    },
}
