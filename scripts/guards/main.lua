-- Deletes the guards of the optimizer's rules one at a time, and reports each deletion that `test` does not notice.
--
--   build/govsh scripts/guards/main.lua [NAME]...      with names of families and their helpers, only those files
--
-- docs/contributing.md says what counts as a guard, and what to do about one that is reported.

package.path = arg[0]:gsub("[^/]*$", "?.lua;") .. package.path
local format = require "govsh.base.format"
local lists = require "govsh.base.lists"
local loosened = require "patterns"
local source = require "source"
local system = require "govsh.base.system"

local MOST_STEPS = 2e7
local LIMITS = { MOST = true, LONGEST = true, LARGEST = true, DEEPEST = true }

---@class Trial A model on which a rule was tested with all its guards.
---@field rule Rule
---@field sample Sample
---@field after? Model

local deleted, emptied, reached, decisive, caches = nil, nil, {}, {}, {}

---Sets a local variable of the function that has called `GUARD`.
local function empty_variable(name)
    local slot
    for index = 1, math.huge do
        local found = debug.getlocal(3, index)
        if not found then break end
        slot = found == name and index or slot
    end
    if slot then debug.setlocal(3, slot, nil) end
end

local function guard_of(file)
    return function(index, value, ...)
        local condition = file.conditions[index]
        condition.gives_booleans = condition.gives_booleans or type(value) == "boolean"
        condition.gives_true = condition.gives_true or value == true
        reached[condition] = true
        if condition == emptied then
            empty_variable(condition.text)
            return true
        end
        if (not value) ~= condition.neutral then return value, ... end
        decisive[condition] = true
        if condition == deleted then return condition.neutral, ... end
        return value, ...
    end
end

local function forget()
    reached, decisive = {}, {}
    for _, cache in ipairs(caches) do
        for key in pairs(cache) do cache[key] = nil end
    end
end

local function install(files)
    local function add_caches(...) table.move({ ... }, 1, select("#", ...), #caches + 1, caches) end
    for module, file in pairs(files) do
        local chunk = assert(load(source.instrumented(file), "@" .. file.path))
        package.loaded[module] = nil
        package.preload[module] = function() return chunk(guard_of(file), add_caches) end
    end
end

---Tests a rule as it is, and gives each condition the trials in which it made a difference.
---@return Trial[]
local function run_intact(rule)
    local trials = {}
    local points = require("govsh.tools.test").rule(rule, { observe = function(sample, after)
        local trial = { rule = rule, sample = sample, after = after }
        table.insert(trials, trial)
        for condition in pairs(decisive) do
            condition.trials = condition.trials or {}
            table.insert(condition.trials, trial)
        end
        for condition in pairs(after and not sample.change and reached or {}) do
            condition.passes = condition.passes or {}
            table.insert(condition.passes, trial)
        end
        forget()
    end })
    for _, point in ipairs(points) do
        if not point.ok then error(("%s fails with every guard in place: %s"):format(point.place, point.problem), 0) end
    end
    return trials
end

local function judge(rule, sample)
    forget()
    debug.sethook(function() error "it does not end" end, "", MOST_STEPS)
    local problem, after = sample:judge(rule)
    debug.sethook()
    return problem, after
end

local function text_of(model) return model and require("govsh.core.onnx").text(model) end

---@param trials Trial[]
---@param rule? Rule In place of each trial's own.
---@return Trial[]? moved Those on which the rule now does something else; absent if a test fails.
local function run_without(trials, rule)
    local moved = {}
    for _, is_variation in ipairs { false, true } do
        for _, trial in ipairs(trials) do
            if (trial.sample.change ~= nil) == is_variation then
                local problem, after = judge(rule or trial.rule, trial.sample)
                if problem then return nil end
                if after and text_of(after) ~= text_of(trial.after) then table.insert(moved, trial) end
            end
        end
    end
    return moved
end

---@param trials Trial[]
---@param holds fun(trial: Trial): any
local function all(trials, holds) return trials[1] and #lists.filter(trials, holds) == #trials end

local function has_other_readers(trial) return trial.sample.kind == "shared" or trial.sample.kind == "subgraph" end

---@return string outcome
---@return string? hint For one that survives.
local function outcome_of(trials, moved)
    if not moved then return "noticed" end
    if all(moved, has_other_readers) then return "sharing" end
    if all(moved, function(trial) return trial.after end) then return "spelling" end
    if not trials[1] then return "survives", "no test comes to it, or none fails it" end
    local trial = moved[1] or trials[1]
    local effect = not moved[1] and "makes no difference to" or trial.after and "builds otherwise on" or "fires on"
    return "survives", ("without it, %s %s %s"):format(trial.rule.name, effect, trial.sample:label())
end

---- Marks ----

---The comments that start with "Profit:" or "Implied:", each with the lines that continue it.
local function marks_in(file)
    local marks, last = {}, nil
    for _, comment in ipairs(file.comments) do
        local kind = comment.contents:match "^ (%a+):"
        if kind == "Profit" or kind == "Implied" then
            last = { kind = kind:lower(), text = "", line = comment.line - 1, file = file }
            table.insert(marks, last)
        end
        if last and comment.line == last.line + 1 then
            last.text, last.line = last.text .. comment.contents, comment.line
        end
    end
    for index = #marks, 1, -1 do
        local following = marks[index + 1]
        local is_stacked = following and not file.lines[marks[index].line + 1]:find "^%s*[^%s-]"
        marks[index].target = is_stacked and following.target or marks[index].line + 1
    end
    return marks
end

---A mark stands above a statement or a line of it, and quotes a part of each condition that it is about.
local function mark_for(marks, text, lines)
    for _, mark in ipairs(marks) do
        for quoted in (lists.position(lines, mark.target) and mark.text or ""):gmatch "`(.-)`" do
            if text:find(quoted, 1, true) then
                mark.is_used = true
                return mark.kind
            end
        end
    end
end

---- The report ----

local OUTCOMES = {
    { "noticed", "deletions fail a test" },
    { "sharing", "let the rule fire where a value has other readers, with the same results" },
    { "spelling", "let it build other nodes in the same places, with the same results" },
    { "attribute", "let it fire with other values of an attribute, with the same results" },
    { "repeated", "are of a :const, an opset or an exclusive that the rule's code or the builder asks for again" },
    { "presence", "are of a test for a value, without which the rule stops or is right" },
    { "limit", "are of a named limit on size or depth" },
    { "profit", "are marked as guards on profit" },
    { "implied", "are marked as implied" },
    { "survives", "survive" },
}

local counts = {}

local function short_path(file) return "lua/" .. file.module:gsub("%.", "/") .. ".lua" end

local function record(file, lines, text, outcome, hint)
    outcome = outcome == "survives" and mark_for(file.marks, text, lines) or outcome
    counts[outcome] = (counts[outcome] or 0) + 1
    if outcome == "survives" then print(("%s:%d: %s\n    %s"):format(short_path(file), lines[1], text, hint)) end
end

---Whether it only asks if a variable has a value, and the rule gives no wrong result when it goes on without one.
local function only_asks_presence(condition)
    if condition.node.tag ~= "Id" or not condition.neutral or condition.gives_true then return false end
    local is_harmless = condition.passes ~= nil
    emptied = condition
    for _, trial in ipairs(condition.passes or {}) do
        local problem, after = judge(trial.rule, trial.sample)
        is_harmless = is_harmless and not (problem and after)
    end
    emptied = nil
    return is_harmless
end

local function names_limit(condition)
    for name in condition.text:gmatch "%u[%u_]+" do
        if LIMITS[name:match "^%u+"] then return true end
    end
end

local function delete_conditions(file)
    table.sort(file.conditions_in_order, function(a, b) return a.node.offset < b.node.offset end)
    for _, condition in ipairs(file.conditions_in_order) do
        if (condition.gives_booleans or not condition.may_be_value) and not condition.runs_on_loading then
            deleted = condition
            local trials = condition.trials or {}
            local moved = run_without(trials)
            local outcome, hint = outcome_of(trials, moved)
            deleted = nil
            if moved and not moved[1] and only_asks_presence(condition) then outcome = "presence" end
            if outcome == "survives" and names_limit(condition) then outcome = "limit" end
            record(file, { condition.line, condition.statement.line },
                ("%s, taken as %s"):format(condition.text, condition.neutral), outcome, hint)
        end
    end
end

local function with(rule, fields)
    local copy = {}
    for key, value in pairs(rule) do copy[key] = value end
    for key, value in pairs(fields) do copy[key] = value or nil end
    return copy
end

---The near misses, and the variations of the instances that one pattern matches, where the rule did not fire.
local function refused_near(trials, alone)
    local is_own = {}
    for _, trial in ipairs(trials) do
        local sample = trial.sample
        if not sample.change then is_own[sample.written] = not sample.written.fires or sample:rewritten(alone) end
    end
    return lists.filter(trials, function(trial) return is_own[trial.sample.written] and not trial.after end)
end

local function line_of(file, rule)
    local at = file.text:find(('name = "%s"'):format(rule.name), 1, true)
    return select(2, file.text:sub(1, at):gsub("\n", "")) + 1
end

local function delete_from_patterns(file, rule, trials)
    for _, text in ipairs(type(rule.from) == "table" and rule.from or { rule.from }) do
        local near = refused_near(trials, with(rule, { from = text }))
        for _, loose in ipairs(loosened(text)) do
            local mutant = with(rule, { from = loose.text })
            if pcall(require("govsh.rewrite.rule").check, mutant) then
                local moved = run_without(near, mutant)
                local outcome, hint = outcome_of(near, moved)
                if loose.condition == ":const" and moved and not moved[1] then outcome = "repeated" end
                local is_varied = moved and all(moved, function(trial) return trial.sample.kind == "attribute" end)
                if loose.condition:find "^default attributes" and is_varied then outcome = "attribute" end
                record(file, { line_of(file, rule) }, ("%s in %s"):format(loose.condition, text), outcome, hint)
            end
        end
    end
end

local function delete_fields(file, rule, trials)
    local refused = lists.filter(trials, function(trial) return not trial.after end)
    for _, field in ipairs { "exclusive", "opset" } do
        local near = lists.filter(refused, function(trial)
            return field == "exclusive" and (trial.sample.kind or "shared") == "shared"
                or field == "opset" and trial.sample.model.opset < (rule.opset or 0)
        end)
        if rule[field] then
            local moved = run_without(near, with(rule, { [field] = false }))
            local outcome, hint = outcome_of(near, moved)
            if moved and not moved[1] and (near[1] or field == "opset") then outcome = "repeated" end
            record(file, { line_of(file, rule) }, field, outcome, hint)
        end
    end
end

---@param module string
local function is_chosen(module)
    return not arg[1] or lists.position(arg, module:match "[^.]*$")
end

local function main()
    local families = lists.filter(system.modules "govsh.rules", function(module)
        return module ~= "govsh.rules.lowerings" and is_chosen(module)
    end)
    local files = source.files(families)
    install(files)
    for _, file in pairs(files) do
        file.lines, file.conditions_in_order = {}, lists.copy(file.conditions)
        for line in file.text:gmatch "([^\n]*)\n" do table.insert(file.lines, line) end
        file.marks = marks_in(file)
    end
    local rulebook = require "govsh.rewrite.rulebook"
    rulebook.all()
    for condition in pairs(reached) do condition.runs_on_loading = true end
    for _, module in ipairs(families) do
        for _, rule in ipairs(rulebook.family(module:match "[^.]*$")) do
            if rule.from then
                local trials = run_intact(rule)
                delete_from_patterns(files[module], rule, trials)
                delete_fields(files[module], rule, trials)
                forget()
            end
        end
    end
    for _, module in ipairs(lists.filter(format.keys(files), is_chosen)) do
        delete_conditions(files[module])
        for _, mark in ipairs(files[module].marks) do
            if not mark.is_used then record(mark.file, { mark.line }, "a mark", "survives", "no guard needs it") end
        end
    end
    for _, outcome in ipairs(OUTCOMES) do print(("%5d  %s"):format(counts[outcome[1]] or 0, outcome[2])) end
    os.exit(counts.survives and 1 or 0)
end

main()
