-- The tree of versions. Every change to the open model is one step, which is kept whole or not at all.

---@class Verdict What govsh.guard says of a change.
---@field verdict "identical"|"same"|"approximate"|"different"|"undecided"|"unchecked"
---@field ok boolean
---@field summary string One phrase for the log, such as "same results (6 trials)".

---@class Application One firing of a rule.
---@field rule string
---@field place? string
---@field hits? integer Of a pass, which does all its work in one application.
---@field model? Model The draft just after it. Past a limit, only some applications keep theirs.

---@class Version
---@field name string "@3", or "@3.2" for a pass inside a step.
---@field label string The command or the pass that made it.
---@field model Model
---@field parent? Version The version before; for a pass, the pass before or else the step's parent.
---@field children Version[]
---@field passes Version[]
---@field step? Version Of a pass: the step that it is in.
---@field applications Application[] Those made outside any pass, or for a pass its own.
---@field counts {removed: integer, added: integer, changed: integer, empty?: boolean}
---@field verdict? Verdict
---@field forced? boolean It failed its check and was kept.
---@field call? table The command call that made it, for `record`.
---@field relation? table How its interface follows from its parent's, for govsh.guard.

---@class StepOptions
---@field label? string By default the running command.
---@field force? boolean
---@field rtol? number
---@field atol? number
---@field snr? number
---@field samples? govsh.Samples
---@field relation? table Renames, pins and cuts; the body may also set `step.relation`.
---@field check? fun(before: Model, after: Model, options: StepOptions): Verdict In place of govsh.guard.check.

local calls = require "govsh.base.calls"
local inputs = require "govsh.compare.inputs"
local lists = require "govsh.base.lists"
local message = require "govsh.base.message"
local settings = require "govsh.base.settings"
local state = require "govsh.base.state"
local system = require "govsh.base.system"
local training = require "govsh.graph.training"
local versions = require "govsh.graph.versions"

local history = {}

-- A snapshot costs a few kilobytes, so a long step keeps only some, spread evenly.
-- On a large model it keeps fewer, since there they would take a sixth of the time.
local MAX_SNAPSHOTS, FEW_SNAPSHOTS, LARGE_MODEL = 1024, 128, 20000

history.is_open = versions.is_open
history.version = versions.current
history.model = versions.model
history.way_to = versions.way_to
history.find = versions.find
history.resolve = versions.resolve

---@type fun(version: Version)[] Called whenever another version becomes the current one.
history.listeners = {}

---@param version Version
local function move_to(version)
    local redo_targets = state.opened.redo_targets
    state.opened.current = version
    local child = version
    while child.parent and redo_targets[child.parent] ~= child do
        redo_targets[child.parent] = child
        child = child.parent --[[@as Version]]
    end
    for _, listener in ipairs(history.listeners) do listener(version) end
end

---@param label string
---@param parent? Version
---@return Version
local function new_version(label, parent)
    local counts = { removed = 0, added = 0, changed = 0 }
    return { label = label, parent = parent, children = {}, passes = {}, applications = {}, counts = counts }
end

---Forgets all versions and starts again from a model, as @0.
---@param model Model
---@param path? string
function history.start(model, path)
    if state.step then error("a model cannot be opened in the middle of a step", 0) end
    local root = new_version(path and "open " .. path or "new", nil)
    root.name = "@0"
    root.model = model:snapshot()
    state.opened = {
        versions = { root }, current = root, tags = {}, redo_targets = {}, path = path, saved = root, on_disk = root,
    }
    state.opened.file = path and system.stat(path) == "file" and system.realpath(path) or nil
    inputs.clear()
    move_to(root)
end

---@return Version[] steps In the order in which they were made, @0 first.
function history.versions()
    history.version()
    return state.opened.versions
end

---@return table<string, Version>
function history.tags()
    return state.opened and state.opened.tags or {}
end

---@return string? path The file that @0 came from.
function history.path()
    return state.opened and state.opened.path
end

---@param version Version
---@param path string
function history.mark_saved(version, path)
    local opened = assert(state.opened)
    if version == opened.current then opened.saved = version end
    local file = system.realpath(path)
    if opened.file and (file == opened.file or file == system.realpath(assert(opened.path))) then
        opened.file, opened.on_disk = file, version
    end
end

---@return boolean
function history.has_unsaved_changes()
    local opened = state.opened
    return opened ~= nil and opened.current ~= opened.saved and opened.current ~= opened.versions[1]
end

---@param version Version
function history.checkout(version)
    if state.step then error("the version cannot be changed in the middle of a step", 0) end
    move_to(version)
end

---@param version Version
---@return Version? target The step after it that was visited last.
function history.redo_target(version)
    return state.opened.redo_targets[version]
end

---@param name string
---@param version Version
function history.tag(name, version)
    state.opened.tags[name] = version
end

---@return table<Version, true> set The step, all that follow from it, and their passes.
local function branch_from(version)
    local branch = {}
    for _, step in ipairs(state.opened.versions) do
        branch[step] = step == version or branch[step.parent] or nil
        for _, pass in ipairs(step.passes) do branch[pass] = branch[step] end
    end
    return branch
end

---Drops a step and all that follow from it, which frees what only they hold. Their numbers are not used again.
---@param version Version
---@return string[] names
function history.forget(version)
    local opened, dropped, names = assert(state.opened), branch_from(version), {}
    if state.step then error("a version cannot be dropped in the middle of a step", 0) end
    if version.step then error(("%s is a pass, and only a whole step can be dropped"):format(version.name), 0) end
    if dropped[opened.current] then
        error(("the current version follows from %s; `checkout` another first"):format(version.name), 0)
    end
    for _, step in ipairs(opened.versions) do names[#names + 1] = dropped[step] and step.name or nil end
    local function is_kept(other) return not dropped[other] end
    opened.versions = lists.filter(opened.versions, is_kept)
    opened.forgotten = (opened.forgotten or 0) + #names
    version.parent.children = lists.filter(version.parent.children, is_kept)
    for _, map in ipairs { opened.tags, opened.redo_targets } do
        for key, target in pairs(map) do map[key] = is_kept(target) and target or nil end
    end
    for gone in pairs(dropped) do
        if gone ~= opened.on_disk then gone.model, gone.applications = nil, {} end
    end
    return names
end

---@class Step A change in the making.
---@field model Model The draft.
---@field before Model
---@field options StepOptions
---@field checked boolean False under `set verify=off`.
---@field relation? table
---@field package version Version
---@field package target Version Where applications are now noted: the step, or the pass that is running.
---@field package stride integer
---@field package applied integer
---@field package kept Application[]
local Step = {}
Step.__index = Step

---Notes that a rule has just fired, so that `bisect` can come back to this point.
---@param rule string
---@param place? string
---@param hits? integer
function Step:note_application(rule, place, hits)
    local application = { rule = rule, place = place, hits = hits }
    table.insert(self.target.applications, application)
    self.applied = self.applied + 1
    if self.applied % self.stride ~= 0 then return end
    application.model = self.model:snapshot()
    table.insert(self.kept, application)
    if #self.kept < (self.before.node_count < LARGE_MODEL and MAX_SNAPSHOTS or FEW_SNAPSHOTS) then return end
    local kept = {}
    for i, earlier in ipairs(self.kept) do
        if i % 2 == 0 then kept[#kept + 1] = earlier else earlier.model = nil end
    end
    self.kept, self.stride = kept, self.stride * 2
end

---@class Savepoint
---@field model Model The draft as it was.
---@field package applications integer
---@field package passes integer

---@return Savepoint
function Step:savepoint()
    local applications, passes = #self.target.applications, #self.version.passes
    return { model = self.model:snapshot(), applications = applications, passes = passes }
end

---Takes the draft back to a savepoint of the same pass, and forgets the passes and applications since.
---@param savepoint Savepoint
function Step:restore(savepoint)
    self.model:restore(savepoint.model)
    local applications = self.target.applications
    for i = #applications, savepoint.applications + 1, -1 do
        if self.kept[#self.kept] == applications[i] then self.kept[#self.kept] = nil end
        applications[i] = nil
    end
    for i = #self.version.passes, savepoint.passes + 1, -1 do self.version.passes[i] = nil end
end

---Runs `body` as a pass, which becomes a version of its own if it changes anything.
---@generic T
---@param label string
---@param body fun(): T
---@return T
function Step:pass(label, body)
    message.stage("%s, %d nodes", label, self.model.node_count)
    if self.target ~= self.version then return body() end
    local passes, before = self.version.passes, self.model:snapshot()
    local pass = new_version(label, passes[#passes] or self.version.parent)
    self.target = pass
    local _ <close> = setmetatable({}, { __close = function() self.target = self.version end })
    local result = body()
    local counts = self.model:change_counts(before)
    if not counts.empty then
        pass.model = self.model:snapshot()
        pass.counts = counts
        passes[#passes + 1] = pass
    end
    return result
end

---@param step Step
---@return Verdict
local function judge(step)
    if not step.checked then return { verdict = "unchecked", ok = true, summary = "unchecked" } end
    local options = setmetatable({ relation = step.relation }, { __index = step.options })
    local guard = require "govsh.guard"
    message.stage "checking the step"
    local verdict = (options.check or guard.check)(step.before, step.version.model, options)
    if verdict.verdict == "different" and not options.force then guard.refuse(verdict, step.version) end
    if verdict.verdict == "undecided" then guard.warn(verdict) end
    return verdict
end

---@param version Version
local function commit(version)
    version.name = "@" .. #state.opened.versions + (state.opened.forgotten or 0)
    for i, pass in ipairs(version.passes) do pass.name, pass.step = version.name .. "." .. i, version end
    table.insert(state.opened.versions, version)
    table.insert(version.parent.children, version)
    move_to(version)
end

---@param options StepOptions
---@return Step
local function begin_step(options)
    local parent = history.version()
    local call = calls.outermost()
    local version = new_version(options.label or call and call.line or "edit", parent)
    version.call = call
    local step = {
        model = parent.model:fork(), before = parent.model, options = options, relation = options.relation,
        checked = settings.get "verify" ~= "off",
        version = version, target = version, stride = 1, applied = 0, kept = {},
    }
    step.model:because(call and call.name or "edit")
    return setmetatable(step, Step)
end

---A command that is to keep the results must keep what training needs too. One that changes the interface
---does as it is told, and `save` says if the training information no longer fits.
---@param step Step
---@param body fun(draft: Model, step: Step): any
local function run_body(step, body)
    local call = calls.innermost()
    if step.relation or not (call and call.entry.changes) then return body(step.model, step) end
    return training.protect(step.model, function() return body(step.model, step) end)
end

---Runs `body` on a draft, checks the result against the current version, and makes it the next one. An error, Ctrl-C or
---a failed check leaves everything as it was. Inside another step, `body` is a pass of that step.
---@generic T
---@param options StepOptions
---@param body fun(draft: Model, step: Step): T
---@return Version? version Absent if nothing changed, and inside another step.
---@return T result
function history.step(options, body)
    local outer = state.step
    if outer then return nil, outer:pass(options.label or "edit", function() return body(outer.model, outer) end) end
    local step = begin_step(options)
    local version = step.version
    local result
    do
        state.step = step
        local _ <close> = setmetatable({}, {
            __close = function()
                state.step = nil
                step.model:freeze()
            end,
        })
        result = run_body(step, body)
    end
    version.counts = step.model:change_counts(step.before)
    if version.counts.empty then return nil, result end
    version.model = step.model:snapshot()
    version.relation = step.relation
    version.verdict = judge(step)
    version.forced = version.verdict.verdict == "different" or nil
    commit(version)
    return version, result
end

---@return Step? step The one in the making.
function history.running_step()
    return state.step
end

---@class StepReport The JSON fields that every changing command gives.
---@field changed boolean
---@field version string The current version afterwards.
---@field removed integer
---@field added integer
---@field modified integer
---@field verdict? string
---@field proved? boolean
---@field summary? string
---@field forced? boolean
---@field fidelity? govsh.Fidelity
---@field sample_count? integer

---@param version? Version What history.step returned.
---@param fields? table A command's own fields, to which these are added.
---@return StepReport
function history.report(version, fields)
    local report = fields or {}
    local counts = version and version.counts or {}
    local verdict = version and version.verdict or {}
    report.changed = version ~= nil
    report.version = history.version().name
    report.removed = counts.removed or 0
    report.added = counts.added or 0
    report.modified = counts.changed or 0
    report.summary = verdict.summary
    report.verdict = verdict.verdict
    report.proved = verdict.verdict and verdict.proved == true
    report.fidelity = verdict.fidelity
    report.sample_count = verdict.sample_count
    report.forced = version and version.forced
    return report
end

---@param report StepReport
---@param what? string Such as "4 rewrites".
---@return string line Such as "@2  4 rewrites, -20 +4 nodes, same results (6 trials)".
function history.describe(report, what)
    local parts = { what }
    if not report.changed then return table.concat({ what or "nothing to do", "no change" }, ", ") end
    if report.removed + report.added + report.modified > 0 then
        local modified = report.modified > 0 and " ~" .. report.modified or ""
        parts[#parts + 1] = ("-%d +%d%s nodes"):format(report.removed, report.added, modified)
    end
    parts[#parts + 1] = report.summary .. (report.forced and " (forced)" or "")
    return report.version .. "  " .. table.concat(parts, ", ")
end

return history
