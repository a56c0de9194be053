-- GGUF's block formats.

local formulas = require "govsh.graph.formulas"
local ops = require "govsh.core.ops"

local function lower(b, attrs, x)
    local bytes, own = formulas.constant(x, "its input"), formulas.pick(attrs, "format output_dtype shape")
    local ok, elements = pcall(ops.apply, "DequantizePacked", { bytes }, { attrs = own })
    if not ok then return nil, tostring(elements) end
    return b:const(elements)
end

---@type table<string, OperatorEntry>
return {
    DequantizePacked = { into = "a constant", lower = lower },
}
