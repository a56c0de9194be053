-- What each layer was given, and its share of the error.

local forms = require "govsh.tools.quantize.forms"

local report = {}

---@class LayerRow
---@field name string
---@field op string
---@field form string Or "float".
---@field smoothed boolean
---@field corrected boolean Its bias makes up for its mean error.
---@field reason? string Why it stays as it is.
---@field bytes_before integer
---@field bytes integer
---@field share number Of the noise of all layers, from 0 to 1.
---@field value integer The id of a value that it makes.

---@param layer Layer
---@param recipe? Recipe
---@return LayerRow
local function row_of(layer, recipe)
    local form, is_smoothed = recipe and recipe.form, recipe ~= nil and recipe.smoothing ~= nil
    local site = layer.sites[1]
    local output = site.node.outputs[1] or layer.weight
    return {
        name = layer.name, op = layer.op, form = form and forms.name(form) or layer.weight.dtype, reason = layer.reason,
        smoothed = is_smoothed, corrected = recipe ~= nil and recipe.correction ~= nil, share = 0.0,
        bytes_before = forms.bytes(layer), bytes = math.floor(forms.bytes(layer, form, is_smoothed)),
        value = form and site.result or output.id,
    }
end

---@param found Layer[]
---@param planning Planning
---@param choice Choice
---@return LayerRow[] rows In running order.
function report.rows(found, planning, choice)
    local chosen, rows, total = {}, {}, 0
    for index, layer in ipairs(planning.layers) do
        chosen[layer] = planning.candidates[index][choice[index]]
        total = total + chosen[layer].noise
    end
    for index, layer in ipairs(found) do
        local noise = chosen[layer] and chosen[layer].noise or 0
        rows[index] = row_of(layer, chosen[layer] and chosen[layer].recipe)
        rows[index].share = noise > 0 and noise / total or 0.0
    end
    return rows
end

return report
