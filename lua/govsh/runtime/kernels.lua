-- Which nodes onnxruntime can run on the CPU, by a table, so that no runtime need be installed.
--
-- cpu_kernels.lua has, for each operator, its kernels from each opset on at which they change. Kernels are separated by
-- "|". In one, "i1: float double" gives the element types of the first input, and "o1:" those of the first output.
-- `refused` has the calls that a kernel turns down once it runs: by the first input's type, and perhaps an attribute.

local crashes = require "govsh.runtime.crashes"
local format = require "govsh.base.format"
local ops = require "govsh.core.ops"
local settings = require "govsh.base.settings"

local kernels = {}

local NONE = {}
local SIDES = { i = "inputs", o = "outputs" }

---@alias KernelPort {side: "inputs"|"outputs", port: integer, types: table<string, true>}
---@alias Retyping fun(side: "inputs"|"outputs", port: integer): string? Another element type for a port.

local function facts()
    return (require "govsh.runtime.cpu_kernels")
end

---@param text string
---@return KernelPort[]
local function parse_kernel(text)
    local ports = {}
    for word in text:gmatch "%S+" do
        local side, port = word:match "^([io])(%d+):$"
        if side then table.insert(ports, { side = SIDES[side], port = tonumber(port), types = {} }) end
        for dtype in (ports[1] and not side and (facts().groups[word] or word) or ""):gmatch "%S+" do
            ports[#ports].types[dtype] = true
        end
    end
    return ports
end

---@type table<string, KernelPort[][]>
local parsed = {}

---@param op string
---@param opset integer
---@return KernelPort[][]
local function kernels_of(op, opset)
    local rows, since = facts().operators[op] or NONE, 0
    for first in pairs(rows) do
        if first <= opset then since = math.max(since, first) end
    end
    local text = rows[since] or ""
    if not parsed[text] then
        parsed[text] = {}
        for kernel in text:gmatch "[^|]+" do table.insert(parsed[text], parse_kernel(kernel)) end
    end
    return parsed[text]
end

---@param node Node
---@param side "inputs"|"outputs"
---@param port integer
---@param retyping? Retyping
---@return string? dtype Absent where there is no tensor of a known type.
local function dtype_at(node, side, port, retyping)
    local value = node[side][port]
    if not value or not retyping then return value and value.dtype or nil end
    return value.type.kind == "tensor" and (retyping(side, port) or value.dtype) or nil
end

---@param kernel KernelPort[]
---@param node Node
---@param retyping? Retyping
---@param widened? boolean With float in the place of float16.
local function serves(kernel, node, retyping, widened)
    for _, wanted in ipairs(kernel) do
        local dtype = dtype_at(node, wanted.side, wanted.port, retyping)
        if widened and dtype == "float16" then dtype = "float" end
        if dtype and next(wanted.types) and not wanted.types[dtype] then return false end
    end
    return true
end

---onnxruntime casts around a node that reads float16 and has a kernel only for float.
---@param node Node
---@param retyping? Retyping
local function reads_half(node, retyping)
    for port in ipairs(node.inputs) do
        if dtype_at(node, "inputs", port, retyping) == "float16" then return true end
    end
    return false
end

---@param node Node
---@param retyping? Retyping
local function is_refused(node, retyping)
    for _, call in ipairs(facts().refused[format.operator(node)] or NONE) do
        local applies = not call.attribute or node.attrs[call.attribute] == call.value
        local dtype = applies and dtype_at(node, "inputs", 1, retyping)
        if dtype and call.types:find("%f[%w]" .. dtype .. "%f[%W]") then return true end
    end
    return false
end

---An operator that govsh does not know may come from a library of the user's, so nothing is said of it.
---@param node Node
---@param changed? {opset?: integer, retyping?: Retyping} Asks about the node as it would be after this change.
---@return boolean
function kernels.has(node, changed)
    local op, retyping = format.operator(node), changed and changed.retyping
    if node.callee or op == "Constant" or not (facts().operators[op] or ops.describe(op)) then return true end
    local opset = node.domain == "" and changed and changed.opset or node.graph.opsets[node.domain] or 1
    if is_refused(node, retyping) or node.domain == "" and opset > facts().newest_opset then return false end
    for _, kernel in ipairs(kernels_of(op, opset)) do
        if serves(kernel, node, retyping) then return true end
        if reads_half(node, retyping) and serves(kernel, node, retyping, true) then return true end
    end
    return false
end

---@param node Node
---@return boolean is_safe Whether a change may make it, in a model that has to load.
function kernels.admits(node)
    return kernels.has(node) and not crashes.involve(node)
end

---@param nodes Node[]
---@param opset? integer Of the default domain, in place of their own.
---@return Node[] lacking Those that have no kernel.
function kernels.lacking(nodes, opset)
    local lacking, changed = {}, { opset = opset }
    for _, node in ipairs(nodes) do
        if not kernels.has(node, changed) then table.insert(lacking, node) end
    end
    return lacking
end

---Whether onnxruntime loads the model, and the user wants that to stay so.
---@param model Model
---@return boolean
function kernels.must_load(model)
    return settings.get "loadable" and #kernels.lacking(model.nodes) == 0
end

---@param before Model
---@param after Model A later version.
---@return Node[] lost The nodes that the change left without a kernel or made crash, where the model had to load.
function kernels.lost(before, after)
    local changes = after:changes(before)
    local touched = require("govsh.base.lists").joined(changes.added, changes.changed)
    local lost = kernels.lacking(before.opset == after.opset and touched or after.nodes)
    for _, node in ipairs(touched) do
        if crashes.involve(node) and kernels.has(node) then
            local old = before:node(node)
            if not (old and crashes.involve(old)) then table.insert(lost, node) end
        end
    end
    return lost[1] and kernels.must_load(before) and lost or {}
end

---@return string runtime Such as "onnxruntime 1.32".
function kernels.runtime()
    return "onnxruntime " .. facts().release:match "^%d+%.%d+"
end

return kernels
