-- The opset of a way through a rule: any, until an operator's form or a comparison depends on it.

local entries = require "govsh.ops"
local forms = require "govsh.graph.builder.forms"
local numbers = require "govsh.tools.prove.abstract.numbers"
local operations = require "govsh.tools.prove.abstract.operations"
local ops = require "govsh.core.ops"

local opsets = {}

---@type table<string, govsh.OperatorDescription>
local described = {}

---@param op string
---@param opset Whole Which this narrows to those that have the same form.
---@return Form? form Absent if the operator does not exist there.
function opsets.form(op, opset)
    local known = described[op] or ops.describe(op)
    if not known or known.domain ~= "" and (known.versions[2] or not entries.of(op).meaning) then
        return operations.refuse("the operator " .. op)
    end
    described[op] = known
    if known.domain ~= "" then return forms.at(op, known.versions[1]) end
    for _, version in ipairs(known.versions) do numbers.is_below(opset, version) end
    if known.removed then numbers.is_below(opset, known.removed) end
    return forms.at(op, opset.low)
end

---@param form Form
---@param name string
---@return integer? port At which the newest opset takes as an input what this form has as an attribute.
function opsets.later_port(form, name)
    local newest = forms.at(form.name, form.versions[#form.versions])
    local port = newest and newest.port[name]
    return port and port > #form.inputs and port or nil
end

return opsets
