-- What differs between two models outside their nodes: ports, opsets, functions and the header.

local format = require "govsh.base.format"
local words = require "govsh.views.picture.words"

local interface = {}

---@class InterfaceEntry
---@field what string Such as "input", "opset" or "metadata".
---@field name? string
---@field graph? string Absent for the main graph.
---@field before? string|integer Absent for what was added.
---@field after? string|integer Absent for what was removed.
---@field cosmetic? boolean It bears on no result.

local HEADER = { "ir_version", "producer_name", "producer_version", "domain", "model_version", "doc" }

---@param graph Graph
---@return string?
local function graph_name(graph)
    return graph.role == "function" and graph.domain .. "." .. graph.name or graph.role == "subgraph" and graph.name
        or nil
end

local function compare_maps(add, what, before, after, cosmetic)
    local keys = {}
    for _, map in ipairs { before, after } do
        for key in pairs(map) do
            keys[key] = true
        end
    end
    for _, key in ipairs(format.keys(keys)) do
        local name = key ~= "" and key or nil
        if before[key] ~= after[key] then
            add { what = what, name = name, before = before[key], after = after[key], cosmetic = cosmetic }
        end
    end
end

local function type_text(value)
    return tostring(value.declared or "?")
end

local function source_text(value)
    return value.producer and value.producer.op or value.is_input and "an input" or "a weight"
end

---Ports are the same if their values are partners, or else if their names agree.
---@param change Change
---@param add fun(entry: InterfaceEntry)
---@param what "input"|"output"
---@param before Value[]
---@param after Value[]
local function compare_ports(change, add, what, before, after)
    local place_of = {}
    local named = {}
    local matched = {}
    local last_place = 0
    local moved = false
    for place, value in ipairs(after) do
        place_of[value.id] = place_of[value.id] or place
        named[value.name] = place
    end
    for _, old in ipairs(before) do
        local partner = change.comparison:later(old)
        local place = partner and place_of[partner.id] or named[old.name]
        local new = place and after[place]
        if new then
            matched[new.id] = true
            moved = moved or place < last_place
            last_place = place
        end
        if new and new.name ~= old.name then
            add { what = what .. " name", before = old.name, after = new.name, cosmetic = true }
        end
        if new and not (partner and partner.id == new.id) and what == "output" then
            local was, is = source_text(old), source_text(new)
            add { what = what, name = new.name, before = "from " .. was, after = was == is and "another" or is }
        end
        if not new or type_text(old) ~= type_text(new) then
            add { what = what, name = (new or old).name, before = type_text(old), after = new and type_text(new) }
        end
    end
    for _, new in ipairs(after) do
        if not matched[new.id] then add { what = what, name = new.name, after = type_text(new) } end
    end
    if moved then add { what = what .. "s", before = "one order", after = "another" } end
end

local function parameter_texts(graph)
    local texts = {}
    for name, spec in pairs(graph.parameters or {}) do
        texts[name] = spec.value == nil and "no default" or words.data(spec.value, true)
    end
    return texts
end

---@param change Change
---@param entries InterfaceEntry[]
---@param before Graph
---@param after Graph
local function compare_graphs(change, entries, before, after)
    local function add(entry)
        entry.graph = graph_name(after)
        entries[#entries + 1] = entry
    end
    if after.role ~= "subgraph" then compare_maps(add, "opset", before.opsets, after.opsets) end
    compare_ports(change, add, "input", before.inputs, after.inputs)
    compare_ports(change, add, "output", before.outputs, after.outputs)
    compare_maps(add, "parameter", parameter_texts(before), parameter_texts(after))
    if graph_name(before) ~= graph_name(after) then
        add {
            what = "name", before = graph_name(before), after = graph_name(after), cosmetic = after.role ~= "function",
        }
    end
end

local function function_entry(graph, side)
    return { what = "function", name = graph_name(graph), [side] = format.plural(graph.node_count, "node") }
end

---@param change Change
---@return InterfaceEntry[]
function interface.compare(change)
    local before = change.before.model
    local after = change.after.model
    local summary = change.summary
    local entries = {}
    local function add(entry) entries[#entries + 1] = entry end
    local main_is_listed = false
    for _, graph in ipairs(summary.graphs) do
        local earlier = change.comparison:earlier(graph)
        main_is_listed = main_is_listed or graph.role == "main"
        if earlier then compare_graphs(change, entries, earlier, graph) end
        if not earlier and graph.role == "function" then add(function_entry(graph, "after")) end
    end
    if not main_is_listed and summary.renamed_values.count > 0 then
        compare_graphs(change, entries, before.graph, after.graph)
    end
    for _, graph in ipairs(summary.graphs_removed) do
        if graph.role == "function" then add(function_entry(graph, "before")) end
    end
    for _, field in ipairs(HEADER) do
        if (before[field] or "") ~= (after[field] or "") then
            add { what = field, before = before[field], after = after[field], cosmetic = field ~= "ir_version" or nil }
        end
    end
    compare_maps(add, "metadata", before.metadata, after.metadata, true)
    return entries
end

---@param entry InterfaceEntry
---@return "removed"|"added"|"changed" mark
---@return string subject
---@return string how
function interface.describe(entry)
    local subject = entry.what .. (entry.name and " " .. entry.name or "")
        .. (entry.graph and " of " .. entry.graph or "")
    if not entry.before then return "added", subject, tostring(entry.after) end
    if not entry.after then return "removed", subject, tostring(entry.before) end
    return "changed", subject, ("%s → %s"):format(entry.before, entry.after)
end

return interface
