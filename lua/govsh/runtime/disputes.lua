-- Nodes on which onnxruntime is known to depart from ONNX. Another spelling of one follows ONNX there too, so its
-- results in onnxruntime change.

local entries = require "govsh.ops"
local format = require "govsh.base.format"
local message = require "govsh.base.message"

local disputes = {}

---@param node? Node
---@return string? what
local function dispute_of(node)
    local disputed = node and not node.callee and not node.unfamiliar and entries.of(format.operator(node)).disputed
    return disputed and disputed(node --[[@as Node]]) or nil
end

---Warns once for each operator, of the first node that was disputed and no longer is.
---@param before Model
---@param after Model A later version.
function disputes.warn(before, after)
    for _, op in ipairs(format.keys(before:op_counts())) do
        for _, node in ipairs(entries.of(op).disputed and before:nodes_of(op) or {}) do
            local what, result = dispute_of(node), node.outputs[1] and after:value(node.outputs[1])
            if what and not dispute_of(result and result.producer or nil) then
                message.warn('onnxruntime departed from ONNX at %s "%s", and no longer will: it %s',
                    op, node.label, what)
                break
            end
        end
    end
end

return disputes
