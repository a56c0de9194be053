-- Runs one set of rules: takes each match that the worklist offers, and builds its replacement.

local admission = require "govsh.rewrite.admission"
local builder = require "govsh.graph.builder"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local kind_of = require("govsh.core.model").kind
local lists = require "govsh.base.lists"
local message = require "govsh.base.message"
local replacement = require "govsh.graph.builder.replacement"
local rule = require "govsh.rewrite.rule"
local search = require "govsh.core.search"
local tally = require "govsh.rewrite.tally"

local batch = {}

-- When the budget runs out, the rules of this many last applications are named.
local RECENT = 100

---@type table<DriverOptions, userdata> A pipeline runs its rules again and again with the same options.
local declines = setmetatable({}, { __mode = "k" })

---Raises again what a rule or a pass raised, saying which it was and where.
---@param entry Rule|Pass
---@param place? string
---@param raised any
function batch.blame(entry, place, raised)
    if type(raised) ~= "string" or not (entry.name or place) then error(raised, 0) end
    local source = entry.line and not raised:find(entry.file, 1, true) and (" (%s:%d)"):format(entry.file, entry.line)
    error(("%s\nin the %s %s%s%s"):format(raised, entry.from and "rule" or "pass", rule.label(entry), source or "",
        place and (', at "%s"'):format(place) or ""), 0)
end

---A handler for xpcall, which puts the user's line in front while it is still on the stack.
---@param raised any
---@return any
function batch.locate(raised)
    return type(raised) == "string" and (errors.user_place(raised) or "") .. raised or raised
end

---What a rule's function returned, as a list of replacements; or true; or nil and why not.
local function read_answer(b, m, first, ...)
    if first == true then return true end
    if select("#", ...) == 0 and kind_of(first) == "value" then return { first } end
    local rest = { ... }
    if first == nil or first == false and (#rest == 0 or type(rest[1]) == "string") then
        return nil, rest[1] or "the rule's `to` returns nothing"
    end
    ---@type (Value|false)[]
    local values = type(first) == "table" and #rest == 0 and lists.copy(first) or { first, ... }
    for index, value in ipairs(values) do
        if value and kind_of(value) ~= "value" then
            if kind_of(value) == "node" then error("`to` returns a node, but must return values: its `outputs`", 0) end
            values[index] = b:const(value, m.outputs[index] or nil)
        end
    end
    -- A node may have more outputs than the pattern names.
    local producer = values[1] and values[1].producer
    while #values > #m.outputs and values[#values] and producer and values[#values].producer == producer
        and values[#values].port > 1 or #values > #m.outputs and values[#values] == false do
        values[#values] = nil
    end
    return values
end

local function replace(found, probe, m, b)
    local values, reason
    if type(probe.to) == "function" then
        values, reason = read_answer(b, m, probe.to(m, b))
    else
        values = replacement(b, probe.to, m)
        if #values ~= #m.outputs then
            reason = ("the match has %s, not %d"):format(format.plural(#m.outputs, "result"), #values)
            values = nil
        end
    end
    if values then return found:commit(values ~= true and values or nil) end
    found:undo()
    return false, reason
end

---Applies a rule to the match that the search has just offered.
---@param found Search
---@param probe RuleProbe
---@param m Match
---@param b Builder
---@return boolean applied
---@return string? reason
---@return integer? opset The one at which it would have been.
function batch.apply(found, probe, m, b)
    local entry, root = probe.rule, m.root
    b.near = root
    b.graph = root.graph
    b.match = m
    builder.activate(b)
    if entry.opset and b.opset < entry.opset then
        return false, ("the rule needs opset %d, but the model has %d"):format(entry.opset, b.opset), entry.opset
    end
    found:begin(probe.label)
    local ok, applied, reason = xpcall(replace, batch.locate, found, probe, m, b)
    if ok then return applied, reason end
    found:undo()
    if not builder.is_declined(applied) then batch.blame(entry, root.label, applied) end
    ---@cast applied +Declined, -boolean
    return false, applied.message, applied.opset
end

local function newest_opset(draft)
    local newest = draft.opset or 0
    for _, graph in ipairs(draft.functions) do newest = math.max(newest, graph.opsets[""] or 0) end
    return newest
end

local function compiled_probes(run, entry)
    local ok, problem = pcall(rule.check, entry, run.draft)
    if not ok then batch.blame(entry, nil, problem) end
    return rule.probes(entry)
end

local function list_probes(run, rules)
    local probes = {}
    local listed = {}
    local opset = newest_opset(run.draft)
    for _, entry in ipairs(rules) do
        if not listed[entry] and (run.options.hints or (entry.opset or 0) <= opset) then
            listed[entry] = true
            local own = rule.dormant_probes(entry) or compiled_probes(run, entry)
            table.move(own, 1, #own, #probes + 1, probes)
        end
    end
    return probes
end

local function refuse_endless(run, recent)
    local names = {}
    for _, entry in pairs(recent) do names[rule.label(entry)] = true end
    names = format.keys(names)
    errors.raise("no fixed point after %s, which is the budget: %s.\nRun %s with once=true, or raise budget=.",
        format.plural(run.budget, "application"),
        #names == 1 and ("the rule %s keeps firing"):format(names[1])
        or ("the rules %s undo each other"):format(format.list(names)), #names == 1 and "it" or "them")
end

local function note_costs(run, found, probes, hits)
    for index, cost in ipairs(found:costs()) do
        local entry = probes[index].rule
        local is_first = index == 1 or probes[index - 1].rule ~= entry
        tally.add(run, entry, is_first and hits[entry] or 0, cost.seconds)
        if cost.exhausted_at then tally.exhausted(run, entry, cost.exhausted_at) end
    end
end

---@alias Applier fun(found: Search, probe: RuleProbe, m: Match, b: Builder): boolean, string?, integer?

---@return string? place Where it was applied, if it was.
local function offer(run, found, probe, m, b, apply)
    local entry, root, choose = probe.rule, m.root, run.options.choose
    if tally.is_left_out(run, entry, root) or choose and not choose(m, entry) then return nil end
    local place = root.label
    local applied, _, opset = apply(found, probe, m, b)
    if opset then tally.newer(run, entry, root, opset) end
    return applied and place or nil
end

---@param run DriverRun
---@param rules Rule[]
---@param apply? Applier In place of batch.apply.
---@return table<Rule, integer> hits
function batch.run(run, rules, apply)
    local options = run.options
    local probes = list_probes(run, rules)
    local b = builder.new(run.draft)
    local hits, recent = {}, {}
    if #probes == 0 then return hits end
    if options.admits then apply = admission.applier(run, apply or batch.apply) end
    local is_plain = not (options.choose or options.once or options.hints or run.report.left_out[1])
    declines[options] = declines[options] or search.declines()
    local found <close> = search.start(run.draft, probes, {
        declines = is_plain and declines[options] or nil, only_asks = options.only_asks,
        once = options.once, backward = options.backward, within = options.within, avoid = options.avoid,
        templates = not (apply or options.choose or run.report.left_out[1]),
    })
    while run.applied ~= options.limit do
        local index, m, place = found:next()
        if not index then break end
        local probe = probes[index]
        if probe.needs then
            probes[index] = compiled_probes(run, probe.rule)[probe.place]
            found:wake()
        end
        if m then place = offer(run, found, probe, m, b, apply or batch.apply) end
        if place then
            run.applied = run.applied + 1
            hits[probe.rule] = (hits[probe.rule] or 0) + 1
            recent[run.applied % RECENT] = probe.rule
            if run.step then run.step:note_application(probe.label, place) end
            if run.applied > run.budget then refuse_endless(run, recent) end
            if run.applied % 256 == 0 then message.stage("%s", format.plural(run.applied, "rewrite")) end
        end
    end
    note_costs(run, found, probes, hits)
    return hits
end

return batch
