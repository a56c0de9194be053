-- Putting another model after the open one.

local core = require "govsh.core.surgery"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"
local imports = require "govsh.tools.surgery.imports"
local infer = require "govsh.core.infer"
local lists = require "govsh.base.lists"
local message = require "govsh.base.message"
local onnx = require "govsh.core.onnx"
local opset = require "govsh.tools.opset"
local ports = require "govsh.tools.surgery.ports"
local size = require "govsh.core.size"
local surgery = require "govsh.tools.surgery"

local join = {}

---@alias Link {from: Value, to: Value} A value of the open model, and the input of the other that it feeds.

---@param model Model
---@return Value[]
local function required_inputs(model)
    local required = {}
    for _, input in ipairs(model.inputs) do required[#required + 1] = not input.weight and input or nil end
    return required
end

---@param draft Model
---@param other Model
---@return Link[]
local function links_by_name(draft, other)
    local links = {}
    for _, input in ipairs(required_inputs(other)) do
        local value = draft:value(input.name)
        if value and value.is_output and value.graph.role == "main" then
            links[#links + 1] = { from = value, to = input }
        end
    end
    return links
end

---@param draft Model
---@param other Model
---@param options {from?: any[], to?: any[]}
---@return Link[]
local function find_links(draft, other, options)
    local links = not (options.from or options.to) and links_by_name(draft, other) or {}
    if #links > 0 then return links end
    local from, to = options.from or draft.outputs, options.to or required_inputs(other)
    if #from ~= #to or #from > 1 and not (options.from or options.to) then
        errors.raise("say which outputs (%s) feed which inputs (%s), as in from=A,B to=C,D",
            format.list(surgery.names(draft.outputs), 8), format.list(surgery.names(required_inputs(other)), 8))
    end
    for i, what in ipairs(from) do
        local value = surgery.in_main_graph(surgery.value(draft, what))
        links[i] = { from = value, to = surgery.port(other, to[i], "input") }
    end
    return links
end

---An input that both models have under one name stays one input.
---@param draft Model
---@param other Model
---@param links Link[]
---@return Link[]
local function with_shared_inputs(draft, other, links)
    local all, linked = lists.copy(links), {}
    for _, link in ipairs(links) do
        if linked[link.to] then errors.raise('the input "%s" is fed twice', link.to.name) end
        linked[link.to] = true
    end
    for _, input in ipairs(required_inputs(other)) do
        local namesake = not linked[input] and draft:value(input.name)
        if namesake and namesake.is_input and namesake.graph.role == "main" then
            all[#all + 1] = { from = namesake, to = input }
        end
    end
    return all
end

---The sizes that the links give to the other model's dimensions.
---@param links Link[]
---@return table<string, Size>
local function match_sizes(links)
    local sizes = {}
    for _, link in ipairs(links) do
        local given, wanted = link.from.type, link.to.type
        if infer.contradict(given, wanted) then
            errors.raise('"%s" is %s, but the input "%s" of the other model is %s', link.from.name, tostring(given),
                link.to.name, tostring(wanted))
        end
        for axis, name in ipairs(given.shape and wanted.shape or {}) do
            local is_named = not tostring(given.shape[axis]):find "^%?"
            if ports.is_name(name) and is_named then sizes[name] = sizes[name] or given.shape[axis] end
        end
    end
    return sizes
end

---The other model with its sizes as the joined one is to call them. A name means nothing outside its model, so one that
---both have, and that no link equates, is numbered.
---@param draft Model
---@param other Model
---@param links Link[] They are moved to the result.
---@return Model
local function with_sizes_apart(draft, other, links)
    local sizes, own, theirs = match_sizes(links), core.declared_sizes(draft), core.declared_sizes(other)
    for _, name in ipairs(format.keys(theirs)) do
        if own[name] and not sizes[name] and not size.is_hint(name) then
            local number = 2
            while own[name .. "_" .. number] or theirs[name .. "_" .. number] do number = number + 1 end
            sizes[name] = name .. "_" .. number
        end
    end
    local renamed = other:fork()
    core.substitute_sizes(renamed, sizes)
    for _, link in ipairs(links) do link.to = assert(renamed:value(link.to.id)) end
    return renamed
end

---Copies the other model's graph, and returns the copy of each of its values.
---@param draft Model
---@param other Model
---@param links Link[]
---@param prefix string
---@return table<Value, Value>
local function copy_graph(draft, other, links, prefix)
    local copies = {}
    for _, link in ipairs(links) do copies[link.to] = link.from end
    for _, values in ipairs { other.inputs, other.graph.initializers } do
        for _, value in ipairs(values) do
            if not copies[value] then
                copies[value] = draft:add_value(prefix .. value.name)
                draft:set_weight(copies[value], value.weight)
            end
        end
    end
    for value, copy in pairs(draft:copy_nodes(other.graph.nodes, { prefix = prefix, values = copies })) do
        copies[value] = copy
    end
    return copies
end

---@param own Value[]
---@param leave_out table<Value, true>
---@param theirs Value[]
---@param declare fun(value: Value): PortSpec?
---@return (Value|PortSpec)[]
local function merged_ports(own, leave_out, theirs, declare)
    local merged, listed = {}, {}
    for _, value in ipairs(own) do
        if not leave_out[value] then merged[#merged + 1], listed[value] = value, true end
    end
    for _, value in ipairs(theirs) do
        local port = declare(value)
        if port and not listed[port.value] then merged[#merged + 1], listed[port.value] = port, true end
    end
    return merged
end

---An input or an output of the other model takes its name back from a value that is only an inner one.
---@param draft Model
---@param copy Value
---@param name string
local function reclaim_name(draft, copy, name)
    local holder = draft:value(name)
    if pcall(draft.rename, draft, copy, name) or not holder then return end
    if holder.graph.role ~= "main" or holder.is_input or holder.is_output then return end
    local spare = copy.name
    draft:rename(copy, "\0")
    draft:rename(holder, spare)
    draft:rename(copy, name)
end

---@param draft Model
---@param other Model
---@param options {from?: any[], to?: any[], prefix?: string, keep?: boolean}
---@return table
local function append(draft, other, options)
    local links, consumed, fed, described = find_links(draft, other, options), {}, {}, {}
    for i, link in ipairs(links) do
        consumed[link.from], described[i] = not options.keep or nil, { from = link.from.name, to = link.to.name }
    end
    links = with_shared_inputs(draft, other, links)
    other = with_sizes_apart(draft, other, links)
    for _, link in ipairs(links) do fed[link.to] = true end
    imports.share_functions(draft, other)
    local copies = copy_graph(draft, other, links, options.prefix or "")
    local function declare(value) return { value = copies[value], type = value.declared } end
    local function declare_input(value) return not fed[value] and not value.is_constant and declare(value) or nil end
    draft:set_inputs(draft.graph, merged_ports(draft.inputs, {}, other.inputs, declare_input))
    draft:set_outputs(draft.graph, merged_ports(draft.outputs, consumed, other.outputs, declare))
    for value, copy in pairs(copies) do
        local is_port = not fed[value] and (copy.is_input or copy.is_output)
        if is_port then reclaim_name(draft, copy, (options.prefix or "") .. value.name) end
    end
    infer.mend(draft)
    return { links = described, inputs = surgery.names(draft.inputs), outputs = surgery.names(draft.outputs) }
end

---@param what string|Version|Model
---@param options table
---@return StepReport
function join.run(what, options)
    local other = history.resolve(what)
    local converted, own_report, other_report = other:fork(), nil, nil
    -- The earlier version has nothing to compare the new part with, so the verdict says how far it reaches.
    function options.check(before, after, settings)
        local theirs = other_report and opset.check(other_report, other, converted:snapshot(), settings)
        local verdict = opset.check(own_report, before, after, settings)
        if theirs and not theirs.ok and verdict.verdict ~= "different" then return theirs end
        if verdict.verdict == "identical" or verdict.verdict == "same" then
            verdict.summary = verdict.summary .. " up to the join"
        end
        return verdict
    end
    return surgery.step(options, { ports = true }, function(draft)
        local opsets, reports = imports.share_opsets(draft, converted)
        own_report = reports[draft]
        other_report = reports[converted]
        local fields = append(draft, converted, options)
        fields.opsets = opsets
        if onnx.has_references(other) then
            message.warn "the other model's training information and annotations of values are left behind"
        end
        return fields
    end)
end

return join
