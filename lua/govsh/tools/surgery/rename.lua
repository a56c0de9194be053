-- Renaming values, nodes and dimensions, one or by pattern.

local core = require "govsh.core.surgery"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local glob = require "govsh.base.glob"
local kind_of = require("govsh.core.model").kind
local ports = require "govsh.tools.surgery.ports"
local suggest = require "govsh.base.suggest"
local size = require "govsh.core.size"
local surgery = require "govsh.tools.surgery"
local words = require "govsh.base.words"

local rename = {}

---@class Renaming
---@field part Value|Node|nil Absent for a dimension.
---@field kind "value"|"node"|"dim"
---@field old string
---@field new string

---@alias NewName fun(name: string): string?

---Each wildcard of `new` stands for what the same wildcard of `old` matched, in order.
---@param old string
---@param new string
---@return NewName
local function by_glob(old, new)
    local used, expression, groups = 0, glob.expression(old)
    local replacement = new:gsub("[*?$]", function(symbol)
        if symbol == "$" then return "$$" end
        used = used + 1
        return "${" .. used .. "}"
    end)
    if used > groups then errors.raise("'%s' has more wildcards than '%s'", new, old) end
    return require("govsh.core.regex").substitution(expression, replacement)
end

---@param model Model
---@return (Value|Node|false)[][] lists Of all values and nodes; a value may be in two.
local function all_parts(model)
    local lists = {}
    for _, graph in ipairs(model.graphs) do
        local nodes = graph.nodes
        table.move({ graph.inputs, graph.initializers, nodes }, 1, 3, #lists + 1, lists)
        for _, node in ipairs(nodes) do lists[#lists + 1] = node.outputs end
    end
    return lists
end

---A function's names are its own, so they count only where nothing else has the name.
---@param model Model
---@param name string
---@return (Value|Node|false)[][]
local function exact_parts(model, name)
    local value = model:value(name) or false
    local node = model:node(name) or false
    local in_main = { value and value.graph.role == "main" and value, node and node.graph.role == "main" and node }
    return (in_main[1] or in_main[2]) and { in_main } or all_parts(model)
end

---@param lists (Value|Node|false)[][]
---@param new_name NewName
---@param only? string
---@return Renaming[]
local function match_parts(lists, new_name, only)
    local renamings, seen = {}, {}
    for _, list in ipairs(lists) do
        for _, part in ipairs(list) do
            local kind = part and not seen[part] and kind_of(part)
            local old = part and part.name or ""
            local new = kind and (only or kind) == kind and old ~= "" and new_name(old)
            if part and new then
                renamings[#renamings + 1] = { part = part, kind = kind, old = old, new = new }
                seen[part] = true
            end
        end
    end
    return renamings
end

---@param model Model
---@return table<string, true>
local function dimensions(model)
    local inputs, outputs = model.inputs, model.outputs
    return ports.dimensions(table.move(outputs, 1, #outputs, #inputs + 1, inputs))
end

---@param model Model
---@param new_name NewName
---@return Renaming[]
local function match_dimensions(model, new_name)
    local renamings = {}
    for _, name in ipairs(format.keys(dimensions(model))) do
        local label = ports.is_name(name) and size.label(name)
        local new = label and new_name(label)
        if new then renamings[#renamings + 1] = { kind = "dim", old = label, new = new } end
    end
    return renamings
end

---@param model Model
---@param old string
---@param options {regex?: boolean, kind?: string}
local function refuse_unknown(model, old, options)
    local what = ({ value = "value", node = "node", dim = "dimension" })[options.kind] or "value, node or dimension"
    if options.regex or glob.has_wildcards(old) then errors.raise("no %s has a name like '%s'", what, old) end
    local hint = suggest.hint(old, require("govsh.core.survey").names(model), suggest.hint(old, dimensions(model)))
    errors.raise("no %s is named '%s'%s", what, old, hint)
end

---@param model Model
---@param old string|Value|Node
---@param new string
---@param options {regex?: boolean, kind?: string}
---@return Renaming[]
local function find(model, old, new, options)
    if type(old) ~= "string" then
        local part = kind_of(old) == "node" and model:node(old --[[@as Node]]) or surgery.value(model, old)
        return { { part = part, kind = kind_of(part), old = part.name, new = new } }
    end
    local is_exact = not glob.has_wildcards(old) or model:value(old) or model:node(old)
        or dimensions(model)[size.symbol(old)]
    local new_name = options.regex and require("govsh.core.regex").substitution(old, new)
        or is_exact and function(name) return name == old and new or nil end or by_glob(old, new)
    local parts = is_exact and not options.regex and exact_parts(model, old) or all_parts(model)
    local renamings = match_parts(parts, new_name, options.kind)
    if #renamings == 0 and (options.kind or "dim") == "dim" then renamings = match_dimensions(model, new_name) end
    if #renamings == 0 then refuse_unknown(model, old, options) end
    return renamings
end

---@param value Value
---@return string
local function role_of(value)
    if value.producer then return "an output of " .. tostring(value.producer) end
    return value.is_input and "an input" or "a constant"
end

---@param draft Model
---@param renaming Renaming
---@param taken table<string, Renaming> By kind, graph and new name.
local function give_name(draft, renaming, taken)
    local part, new = renaming.part --[[@as any]], renaming.new
    local key = ("%s %d %s"):format(renaming.kind, part.graph.id, new)
    if taken[key] then errors.raise('"%s" and "%s" would both be named "%s"', taken[key].old, renaming.old, new) end
    taken[key] = renaming
    if renaming.kind == "value" then
        if pcall(draft.rename, draft, part, new) then return end
        errors.raise('cannot rename "%s": "%s" is already %s', renaming.old, new, role_of(assert(draft:value(new))))
    end
    local other = draft:node(new)
    if other and other.graph == part.graph then
        errors.raise('cannot rename the node "%s": there is already %s', renaming.old, tostring(other))
    end
    draft:change_node(part, { name = new })
end

---All give up their old names first, so that one may take another's.
---@param draft Model
---@param renamings Renaming[]
local function rename_parts(draft, renamings)
    for i, renaming in ipairs(renamings) do
        local part = renaming.part --[[@as any]]
        if renaming.kind == "value" then draft:rename(part, "\0" .. i) else draft:change_node(part, { name = "" }) end
    end
    local taken = {}
    for _, renaming in ipairs(renamings) do give_name(draft, renaming, taken) end
end

---@param model Model
---@return integer
local function count_distinct_sizes(model)
    local seen = {}
    for _, input in ipairs(model.inputs) do
        for _, dimension in ipairs(input.shape or {}) do seen[tostring(dimension)] = true end
    end
    return #format.keys(seen)
end

---@param draft Model
---@param renamings Renaming[]
local function rename_dimensions(draft, renamings)
    local taken = dimensions(draft)
    local sizes = {}
    local distinct = count_distinct_sizes(draft)
    for _, renaming in ipairs(renamings) do taken[size.symbol(renaming.old)] = nil end
    for _, renaming in ipairs(renamings) do
        local new, stated = size.parse(renaming.new), ("`dim %s=%s`"):format(words.quote(renaming.old), renaming.new)
        if not ports.is_name(new) then errors.raise("'%s' is a size and no name; try %s", renaming.new, stated) end
        if taken[new] then
            errors.raise("another dimension is already named '%s'; %s makes the two equal", renaming.new, stated)
        end
        sizes[size.symbol(renaming.old)] = new
        taken[new] = true
    end
    core.substitute_sizes(draft, sizes)
    if count_distinct_sizes(draft) < distinct then
        errors.raise("axes labelled '%s' need not be equal, and one name would say that they are; `dim` states that, "
            .. "or names each, as in `dim INPUT=[a,b]`", renamings[1].old)
    end
end

---@param old string|Value|Node
---@param new string
---@param options table
---@return StepReport
function rename.run(old, new, options)
    return surgery.step(options, { names = true }, function(draft, step)
        local renamings, renamed = find(draft, old, new, options), {}
        for _, renaming in ipairs(renamings) do
            if renaming.new == "" then errors.raise('"%s" would be left without a name', renaming.old) end
            if renaming.new ~= renaming.old then
                renamed[#renamed + 1] = { kind = renaming.kind, old = renaming.old, new = renaming.new }
            end
        end
        if renamings[1].kind == "dim" then
            step.relation = { sizes = true }
            rename_dimensions(draft, renamings)
        else
            rename_parts(draft, renamings)
        end
        return { count = #renamed, renamed = renamed }
    end)
end

return rename
