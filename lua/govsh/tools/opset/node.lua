-- Takes one node to another opset, through the changes in its operator's entry.

local entries = require "govsh.ops"
local format = require "govsh.base.format"
local forms = require "govsh.graph.builder.forms"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"

local NEGATIVE_AXES_SINCE = 11

---@class OpsetMove
---@field b Builder Of the draft, which imports the target already.
---@field domain string
---@field target integer
---@field folds table<string, boolean> Operators whose result or else whose inputs become constants, where they can.
---@field fault_of fun(node: Node): string? What was wrong with a node of the model before.

---@param call OpsetCall
local function count_axes_from_front(call)
    local entry = entries.of(call.op)
    local rank = (entry.axes_of_result and call.node.outputs[1] or call.node.inputs[1] or {}).rank
    local function from_front(axis)
        return axis >= 0 and axis
            or axis + (rank or forms.decline "an axis counts from the end, and the rank is not known")
    end
    local port = (forms.of(call.node) or { port = {} }).port.axes
    local axes = call.attrs.axes or port and call.inputs[port] and call.inputs[port].const
        and call.inputs[port].const:list()
    for i, axis in ipairs(axes or {}) do axes[i] = from_front(axis) end
    if axes and port then call.inputs[port] = false end
    call.attrs.axes = axes or nil
    if call.attrs.axis and not entry.negative_axis then call.attrs.axis = from_front(call.attrs.axis) end
end

---Whether the other opset takes the node just as it is written.
---@param call OpsetCall
---@param node Node
---@param form? Form
local function fits(call, node, form)
    if not form or call.op ~= format.operator(node) or not lists.same(call.inputs, node.inputs) then return false end
    if #call.inputs > #form.inputs and not form.repeats then return false end
    for port, declared in ipairs(form.inputs) do
        if declared.arity == "required" and not call.inputs[port] then return false end
    end
    for _, attrs in ipairs { call.attrs, node.attrs } do
        for name in pairs(attrs) do
            local old, new = rawget(node.attrs, name), call.attrs[name]
            local is_same = old == new and math.type(old) == math.type(new)
                or type(old) == "table" and type(new) == "table" and lists.same(old, new)
            if not is_same or not (form.attribute[name] or name:find "^__") then return false end
        end
    end
    return not (form.attribute.num_outputs and not call.inputs[2] and not call.attrs.num_outputs)
end

---@param move OpsetMove
---@param old Node
local function refuse_unless_editable(move, old)
    local fault = move.fault_of(old)
    if fault then forms.decline("already as it stands, " .. fault) end
    for name, spec in pairs(old.attr_specs) do
        if spec.reference then forms.decline(("its %s comes from the function's caller"):format(name)) end
    end
end

---A file may import any number as its opset, so the versions are not counted through.
---@param op string
---@param from integer
---@param to integer
---@return integer? version The first at which the operator changes on that way.
local function next_change(op, from, to)
    local nearest, nearer = nil, from < to and math.min or math.max
    for version in pairs(entries.of(op).changes or {}) do
        if version > math.min(from, to) and version <= math.max(from, to) then
            nearest = nearer(nearest or version, version)
        end
    end
    return nearest
end

---@param move OpsetMove
---@param call OpsetCall
---@param source integer
---@return function[] wraps The innermost first.
local function apply_changes(move, call, source)
    local is_up, wraps = move.target > source, {}
    local version = next_change(call.op, source, move.target)
    while version and not call.results do
        local edit = entries.of(call.op).changes[version][is_up and "up" or "down"]
        if edit then
            refuse_unless_editable(move, call.node)
            edit(call, move.b)
        end
        if call.wrap then table.insert(wraps, 1, call.wrap) end
        call.wrap = nil
        version = next_change(call.op, is_up and version or version - 1, move.target)
    end
    if move.domain == "" and move.target < NEGATIVE_AXES_SINCE and source >= NEGATIVE_AXES_SINCE
        and not call.results then
        if call.attrs.axis or call.attrs.axes then refuse_unless_editable(move, call.node) end
        count_axes_from_front(call)
    end
    return wraps
end

---@param b Builder
---@param node Node In the draft.
---@param call OpsetCall
---@param wraps function[]
local function rebuild(b, node, call, wraps)
    if node.subgraphs[1] and not call.results then forms.decline "it has a subgraph, and another form at that opset" end
    local olds, count = node.outputs, call.outputs or #node.outputs
    ---@type any[]
    local results = call.results or { b:make(call.op, call.inputs, call.attrs, count) }
    local made = not call.results and results[1].producer
    for port, old in ipairs(olds) do results[port] = old and results[port] or false end
    for _, wrap in ipairs(wraps) do
        for port, wrapped in pairs { wrap(table.unpack(results)) } do results[port] = wrapped end
    end
    local kept = { name = node.name ~= "" and node.name or nil, doc = node.doc }
    b.model:replace(olds, results)
    if not (made and made.exists) then return end
    kept.outputs = made.outputs
    for port = 1, count do kept.outputs[port] = olds[port] and kept.outputs[port] end
    b.model:change_node(made, kept)
end

---@param b Builder
---@param old? Value|false In the model before.
---@return Value? constant In the draft, if the value is small and follows from constants and known sizes.
local function folded(b, old)
    local elements = old and not old.is_constant and old.type.kind == "tensor" and b:fold(old)
    return elements and elements.bytes <= graph.FOLD_GROWTH and b:const(elements) or nil
end

---@param b Builder
---@param node Node
---@param old Node
---@param folds? boolean
---@return OpsetCall
local function call_of(b, node, old, folds)
    local call = { op = format.operator(node), node = old, inputs = lists.copy(node.inputs), attrs = {} }
    for name, value in pairs(node.attrs) do call.attrs[name] = value end
    local result = folds and #old.outputs == 1 and folded(b, old.outputs[1])
    call.results = result and { result } or nil
    local earlier = old.inputs
    for port = 2, folds and not result and #call.inputs or 0 do
        call.inputs[port] = folded(b, earlier[port]) or call.inputs[port]
    end
    return call
end

---Declines if there is no way.
---@param move OpsetMove
---@param old Node In the model before.
---@return boolean rebuilt
return function(move, old)
    local b, op, source = move.b, format.operator(old), old.graph.opsets[move.domain] or 1
    local node, before, after = b.model:node(old), forms.at(op, source), forms.at(op, move.target)
    local is_early = entries.foreign_domain(op, source) and not before
    local is_legacy = move.domain == "" and source < entries.OLDEST_OPSET and forms.at(op, entries.OLDEST_OPSET)
    if not node or is_early then return false end
    if old.unfamiliar and source ~= move.target then forms.decline(old.unfamiliar) end
    if not (before or is_legacy) then forms.decline "govsh does not know what it means" end
    if before and after and after.since == before.since and not next_change(op, source, move.target) then
        return false
    end
    b.near = node
    b.model:because("opset", { node })
    local call = call_of(b, node, old, move.folds[op])
    -- The first opsets' operators took this hint, which says nothing about results.
    if not before then call.attrs.consumed_inputs = nil end
    local wraps = apply_changes(move, call, source)
    if not wraps[1] and not call.results and not call.outputs and fits(call, node, after) then return false end
    refuse_unless_editable(move, old)
    rebuild(b, node, call, wraps)
    return true
end
