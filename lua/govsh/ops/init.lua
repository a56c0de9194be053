-- What Lua knows about each operator: one entry, in the file that has the same path here as its definition has in
-- src/ops. A file returns its entries by operator, with the domain in front unless that is the default one.
-- lua/meta/entries.lua describes an entry. No file is read until an entry is asked for.

local system = require "govsh.base.system"

local entries = {}

-- Operators are defined from this opset of the default domain on. Of earlier ones, only the way up is known.
entries.OLDEST_OPSET = 7

local NONE = {}

---@type table<string, OperatorEntry>?
local by_operator

---@param all table<string, OperatorEntry>
---@param module string
local function add_family(all, module)
    for op, entry in pairs(require(module)) do
        if all[op] then error(("%s has an entry in %s and in %s"):format(op, all[op].module, module), 0) end
        all[op] = entry
        entry.module = module
    end
end

---The folder `support` has no entries, but what several families share.
---@return string[]
local function family_modules()
    local modules = {}
    for _, name in ipairs(system.names(require("govsh.core.host").data_folder .. "/lua/govsh/ops")) do
        local stem = name:match "^([%w_]+)%.lua$"
        if stem and stem ~= "init" then
            table.insert(modules, "govsh.ops." .. stem)
        elseif not stem and name ~= "support" then
            local inner = system.modules("govsh.ops." .. name)
            table.move(inner, 1, #inner, #modules + 1, modules)
        end
    end
    return modules
end

---@return table<string, OperatorEntry>
function entries.all()
    if not by_operator then
        local all = {}
        for _, module in ipairs(family_modules()) do add_family(all, module) end
        by_operator = all
    end
    return by_operator
end

---@param op string Such as "Conv" or "com.microsoft.Gelu".
---@return OperatorEntry entry An empty one if the operator has none.
function entries.of(op)
    return entries.all()[op] or NONE
end

---@param op string
---@param opset? integer Of the default domain.
---@return string? domain The one whose runtime has put the operator into the default domain, which lacks it there.
function entries.foreign_domain(op, opset)
    local foreign = entries.of(op).foreign
    return foreign and (opset or 0) < (foreign.before or math.huge) and foreign.domain or nil
end

return entries
