-- For `draw color=quantization`: each layer's share of the error, and what `quantize` gave it.

local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"
local ops = require "govsh.core.ops"

local shares = {}

local FORMS_NAMED = 2

---@class Version
---@field layers? LayerRow[] Of a step that quantized.

---@param options {version?: any}
---@return LayerRow[]
local function rows_for(options)
    local _, _, version = history.resolve(options.version or history.version())
    while version and not version.layers do version = version.parent end
    if version then return version.layers end
    return errors.raise "color=quantization needs a version that `quantize` made; color=error compares any two models"
end

---Scaling and a bias may follow a product. A table ends in whatever dequantizes its rows.
---@param value? Value
---@return Node?
local function main_node(value)
    local last = value and value.producer
    local node = last
    while node and node:role(2) ~= "index" do
        if (ops.describe(format.operator(node)) or {}).class == "linear" then return node end
        node = node.inputs[1] and node.inputs[1].producer or nil
    end
    return last
end

---@param model Model
---@param options {version?: any}
---@return table<integer, number> amounts
---@return nil summary
---@return nil culprit
---@return fun(ids: integer[]): string describe
function shares.measure(model, options)
    local amounts, given = {}, {}
    for _, row in ipairs(rows_for(options)) do
        local node = main_node(model:value(row.value))
        if node then amounts[node.id], given[node.id] = (amounts[node.id] or 0) + row.share, row.form end
    end
    local function describe(ids)
        local share, forms = 0, {}
        for _, id in ipairs(ids) do share, forms[given[id]] = share + amounts[id], true end
        local names = format.keys(forms)
        local text = #names <= FORMS_NAMED and table.concat(names, "; ") or format.plural(#names, "form")
        return ("%s  %s"):format(format.percent(share, 1), text)
    end
    return amounts, nil, nil, describe
end

---@param share number
---@return string
function shares.spell(share)
    return format.percent(share, 1)
end

return shares
