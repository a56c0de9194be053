-- What Lua knows about each operator: one entry, in the file that has the same path here as its definition has in
-- src/ops. A file returns its entries by operator, with the domain in front unless that is the default one.
-- lua/meta/entries.lua describes an entry. A file is read when one of its entries is asked for.

local ops = require "govsh.core.ops"
local system = require "govsh.base.system"

local entries = {}

-- Operators are defined from this opset of the default domain on. Of earlier ones, only the way up is known.
entries.OLDEST_OPSET = 7

local NONE = {}

---@type table<string, OperatorEntry>
local by_operator = {}
---@type table<string, true>
local read_modules = {}
local has_read_all = false

---@param op string
---@return string? module Where its entry would be.
local function module_of(op)
    local path = (ops.file(op) or ""):match ".*src/(ops/.*)%.c$"
    return path and "govsh." .. path:gsub("/", ".")
end

---@param module string
local function add_family(module)
    if read_modules[module] then return end
    for op, entry in pairs(package.searchpath(module, package.path) and require(module) or NONE) do
        if module_of(op) ~= module then error(("%s is not defined beside its entry in %s"):format(op, module), 0) end
        by_operator[op] = entry
        entry.module = module
    end
    read_modules[module] = true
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
    for _, module in ipairs(has_read_all and NONE or family_modules()) do add_family(module) end
    has_read_all = true
    return by_operator
end

---@param op string Such as "Conv" or "com.microsoft.Gelu".
---@return OperatorEntry entry An empty one if the operator has none.
function entries.of(op)
    local module = not by_operator[op] and not has_read_all and module_of(op)
    if module then add_family(module) end
    return by_operator[op] or NONE
end

---@param op string
---@param opset? integer Of the default domain.
---@return string? domain The one whose runtime has put the operator into the default domain, which lacks it there.
function entries.foreign_domain(op, opset)
    local foreign = entries.of(op).foreign
    return foreign and (opset or 0) < (foreign.before or math.huge) and foreign.domain or nil
end

return entries
