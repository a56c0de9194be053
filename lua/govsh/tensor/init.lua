-- Gives tensors the methods and operators that are written in Lua. Their code is loaded when one is first used.

local core = require "govsh.core.tensor"

local OPERATORS = {
    "add", "sub", "mul", "div", "idiv", "mod", "pow", "unm", "band", "bor", "bnot", "len", "eq", "lt", "le",
}
local ELEMENTS_IN_A_LINE = 8

for _, name in ipairs(OPERATORS) do
    local event = "__" .. name
    core.metatable[event] = function(...) return require("govsh.tensor.arithmetic").operators[event](...) end
end

function core.metatable.__tostring(tensor)
    local text = require "govsh.tensor.text"
    return text.type(tensor) .. " " .. text.first_elements(tensor, ELEMENTS_IN_A_LINE)
end

function core.methods.text(tensor)
    local text = require "govsh.tensor.text"
    return text.type(tensor) .. "\n" .. text.elements(tensor)
end

function core.methods.save(tensor, path)
    require("govsh.tensor.files").write(path, tensor)
end

setmetatable(core.methods, {
    __index = function(_, name)
        return require("govsh.tensor.indexing").methods[name] or require("govsh.tensor.arithmetic").methods[name]
    end,
})

return core
