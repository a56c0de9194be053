-- Makes two models agree on what their operators mean, so that one can take the other's nodes.

local core = require "govsh.core.surgery"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local lists = require "govsh.base.lists"
local new_model = require("govsh.core.model").new
local onnx = require "govsh.core.onnx"
local opset = require "govsh.tools.opset"
local surgery = require "govsh.tools.surgery"

local OLDEST_OPSET = require("govsh.ops").OLDEST_OPSET

local imports = {}

---- Opsets ----

---@param model Model
---@param domain string
---@return boolean uses Whether the domain's version says what any node means.
local function uses(model, domain)
    return lists.filter(model.nodes, function(node) return node.domain == domain and not node.callee end)[1] ~= nil
end

---@param models Model[] Drafts, which stay as they are if it fails.
---@param domain string
---@param version integer
---@param reports table<Model, OpsetReport> Gets that of each model which is converted.
---@return string? problem
local function move_all(models, domain, version, reports)
    local starts, found = {}, {}
    for i, model in ipairs(models) do
        starts[i] = model:snapshot()
        local problem
        if model.opsets[domain] ~= version then found[model], problem = opset.convert(model, domain, version) end
        if problem then
            for each, start in ipairs(starts) do models[each]:restore(start) end
            return ("%s %s"):format(i == 1 and "this model" or "the other", problem)
        end
    end
    for model, report in pairs(found) do reports[model] = report end
end

---The versions to try, best first. One that converts nothing is best, and then the way up, which seldom lowers a node.
---@param draft Model
---@param other Model
---@param domain string
---@return integer[]
local function candidates(draft, other, domain)
    local own, theirs = draft.opsets[domain], other.opsets[domain]
    if not uses(other, domain) then return { own } end
    if not uses(draft, domain) then return { theirs } end
    local oldest = domain == "" and OLDEST_OPSET or 1
    local high, low = math.max(own, theirs, oldest), math.max(math.min(own, theirs), oldest)
    -- Past the newest opset, nobody can say what a node would mean.
    return high > (opset.newest(domain) or high) and { low } or { high, low }
end

---@param draft Model
---@param other Model
---@param domain string
---@param reports table<Model, OpsetReport>
local function agree_on(draft, other, domain, reports)
    local first
    for _, version in ipairs(candidates(draft, other, domain)) do
        local problem = move_all({ draft, other }, domain, version, reports)
        if not problem then return end
        first = first or problem
    end
    errors.raise("this model has opset %d%s and the other has %d, and %s", draft.opsets[domain],
        domain == "" and "" or " of " .. domain, other.opsets[domain], format.block(first))
end

---Converts either draft where they import a domain at different versions, and gives the first all imports of the other.
---@param draft Model
---@param other Model A draft too.
---@return table<string, integer> common The versions of those domains.
---@return table<Model, OpsetReport> reports Of each draft's last conversion.
function imports.share_opsets(draft, other)
    local common = {}
    local reports = {}
    local domains = format.keys(other.opsets)
    -- The default domain comes last, since converting another may make nodes of it.
    for _, domain in ipairs(lists.joined(lists.filter(domains, function(name) return name ~= "" end), { "" })) do
        local own, theirs = draft.opsets[domain], other.opsets[domain]
        if own and theirs and own ~= theirs then
            agree_on(draft, other, domain, reports)
            common[domain] = draft.opsets[domain]
        end
    end
    for _, domain in ipairs(format.keys(other.opsets)) do draft:set_opset(domain, other.opsets[domain]) end
    if other.ir_version >= 4 or #other.graph.initializers > 0 then surgery.allow_unlisted_constants(draft) end
    draft:set_header { ir_version = math.max(draft.ir_version, other.ir_version) }
    return common, reports
end

---- Functions ----

---@param callable Graph|Node A function, or a node.
---@param name string Its name, or its operator.
local function key_of(callable, name)
    return ("%s.%s:%s"):format(callable.domain, name, callable.overload or "")
end

---@param definition Graph
---@return string text All of it: its defaults and its imports too.
local function text_of(definition)
    local alone = new_model()
    core.copy_function(alone, definition.model, definition)
    return onnx.text(alone, { elements = math.maxinteger })
end

---@param model Model
---@return table<string, Graph|true> meanings Its functions, and `true` for each other operator that it calls.
local function callables_of(model)
    local meanings = {}
    for _, node in ipairs(model.nodes) do meanings[key_of(node, node.op)] = true end
    for _, definition in ipairs(model.functions) do meanings[key_of(definition, definition.name)] = definition end
    return meanings
end

---@param model Model A draft.
---@param definition Graph
---@param ... table<string, any> Keys that are taken.
local function rename_function(model, definition, ...)
    local function is_taken(name, ...)
        return lists.filter({ ... }, function(taken) return taken[key_of(definition, name)] end)[1]
    end
    local number = 2
    while is_taken(definition.name .. "_" .. number, ...) do number = number + 1 end
    local name = definition.name .. "_" .. number
    for _, node in ipairs(model.nodes) do
        if node.callee == definition then model:change_node(node, { op = name }) end
    end
    core.copy_function(model, model, definition, name)
    model:remove_graph(definition)
end

---Numbers each of the model's functions whose name means something else beside it. Its callers then differ in turn.
---@param model Model A draft.
---@param beside table<string, Graph|true>
---@param differs fun(definition: Graph, namesake: Graph|true): boolean
local function keep_apart(model, beside, differs)
    repeat
        local clashing = lists.filter(model.functions, function(definition)
            local namesake = beside[key_of(definition, definition.name)]
            return namesake and differs(definition, namesake)
        end)
        for _, definition in ipairs(clashing) do rename_function(model, definition, beside, callables_of(model)) end
    until #clashing == 0
end

---Gives the first draft the other's functions. Those that are the same in both are shared.
---@param draft Model
---@param other Model A draft too, whose calls follow.
function imports.share_functions(draft, other)
    keep_apart(draft, callables_of(other), function(_, namesake) return namesake == true end)
    local own = callables_of(draft)
    keep_apart(other, own, function(definition, namesake)
        return namesake == true or text_of(namesake) ~= text_of(definition)
    end)
    for _, definition in ipairs(other.functions) do
        if not own[key_of(definition, definition.name)] then core.copy_function(draft, other, definition) end
    end
end

return imports
