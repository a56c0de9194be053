-- A rule for each operator whose entry in lua/govsh/ops has a lowering.

local auto_pad = require "govsh.rules.support.auto_pad"
local entries = require "govsh.ops"
local format = require "govsh.base.format"
local lowering = require "govsh.rewrite.lowering"
local ops = require "govsh.core.ops"

local FAMILY_OF_DOMAIN = { ["com.microsoft"] = "microsoft", ["ai.onnx.ml"] = "ml" }
local FAMILY_OF_CLASS = {
    elementwise = "functions", linear = "products", reduction = "reductions", normalization = "reductions",
    pool = "reductions",
}

---@param op string
---@param entry OperatorEntry
---@param domain? string
local function family_of(op, entry, domain)
    if entry.module:find "attention" then return "attention" end
    return FAMILY_OF_DOMAIN[domain] or FAMILY_OF_CLASS[ops.describe(op, nil, true).class] or "layout"
end

---@param op string
---@param entry OperatorEntry
---@return Rule
local function rule_of(op, entry)
    local domain, name = op:match "^(.*)%.(.*)$"
    local subject = domain == "com.microsoft" and "onnxruntime's " .. name or name or op
    local rule = lowering(op, ("Lowers %s%s."):format(subject, entry.into and " to " .. entry.into or ""), entry.lower)
    rule.family = "lower_" .. family_of(op, entry, domain)
    rule.file = package.searchpath(entry.module, package.path)
    rule.instances = entry.instances
    rule.defines = domain and not entry.meaning and op or nil
    return rule
end

---@type Rule[]
local rules = { auto_pad }
local all = entries.all()
for _, op in ipairs(format.keys(all)) do
    if all[op].lower then table.insert(rules, rule_of(op, all[op])) end
end
table.sort(rules, function(a, b) return a.family < b.family or a.family == b.family and a.name < b.name end)
return rules
