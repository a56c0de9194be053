-- What the user fixes with `input`: data, ranges and the sizes of dimensions.

local core = require "govsh.core.eval"
local data = require "govsh.compare.data"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local glob = require "govsh.base.glob"
local lists = require "govsh.base.lists"
local suggest = require "govsh.base.suggest"
local symbolic = require "govsh.core.size"

local given = {}

---@param model Model
---@return table<string, any> names Each input, and `true` for each label that their sizes have.
function given.names(model)
    local names = {}
    for _, input in ipairs(model.inputs) do
        for _, size in ipairs(input.shape or {}) do
            for _, symbol in ipairs(symbolic.symbols(size)) do
                local label = symbolic.label(symbol)
                if label then names[label] = names[label] or true end
            end
        end
        names[input.name] = input
    end
    return names
end

---A glob stands for the inputs that it matches, or else for the dimensions.
---@param key string
---@param names table<string, any>
---@return string[]
local function matching(key, names)
    local all = glob.select(key, names)
    local inputs = lists.filter(all, function(name) return names[name] ~= true end)
    if all[1] then return inputs[1] and inputs or all end
    return errors.raise("the model has no input or dimension %s'%s'%s", glob.has_wildcards(key) and "like " or "", key,
        suggest.hint(key, names, "; it has " .. format.list(format.keys(names), 8)))
end

---What is given under a name of its own goes before what a glob gives.
---@param values table<string, any>
---@param names table<string, any>
---@return table<string, any>
local function spelled_out(values, names)
    local by_name = {}
    for _, key in ipairs(format.keys(values)) do
        for _, name in ipairs(matching(key, names)) do
            if name == key or values[name] == nil then by_name[name] = values[key] end
        end
    end
    return by_name
end

---What a request asks for each name: a size, or a spec as govsh.inputs takes it.
local function read_request(model, request)
    local names, changes = given.names(model), {}
    local values = spelled_out(request.values, names)
    local sizes = require("govsh.compare.inputs").sizes()
    for name, what in pairs(values) do
        if names[name] == true then
            sizes[name] = require("govsh.base.arguments").read({ type = "integer", min = 0 }, what, name)
            changes[name] = sizes[name]
        end
    end
    for name, what in pairs(values) do
        local input = names[name]
        if input ~= true then changes[name] = { data = data.datum(input, what, sizes) } end
    end
    local range = request.range
    local named = request.name and matching(request.name, names) or {}
    if range and type(names[named[1]]) ~= "userdata" then errors.raise "input: range= needs the name of an input" end
    if range and (#range ~= 2 or range[1] > range[2]) then errors.raise "input: range= is LOW,HIGH, as in 0,255" end
    for _, name in ipairs(named) do
        if range then changes[name] = { low = range[1], high = range[2] } end
        if request.clear then changes[name] = changes[name] or false end
    end
    return changes, names
end

---Makes all of these changes to what is fixed, or none.
---@param model Model
---@param request { values: table<string, any>, name?: string, range?: number[], clear?: boolean }
function given.fix(model, request)
    local inputs = require "govsh.compare.inputs"
    local clears_all = request.clear and not request.name
    local changes, names = read_request(model, request)
    local feeds = {}
    for _, input in ipairs(model.inputs) do
        local spec = changes[input.name]
        if spec == nil and not clears_all then spec = inputs.spec(input) end
        feeds[input] = spec and spec.data or nil
    end
    core.check_feeds(model, feeds)
    if clears_all then inputs.clear() end
    for name, change in pairs(changes) do
        local input = names[name]
        if input == true then inputs.fix_size(name, change or nil) else inputs.fix(input, change or nil) end
    end
end

return given
