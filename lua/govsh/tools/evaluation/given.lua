-- What the user gives for inputs: tensors, files, literals, ranges and the sizes of dimensions.

local core = require "govsh.core.eval"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local glob = require "govsh.base.glob"
local lists = require "govsh.base.lists"
local suggest = require "govsh.base.suggest"
local symbolic = require "govsh.core.size"
local tensors = require "govsh.core.tensor"

local given = {}

local NON_FINITE = { nan = 0 / 0, inf = math.huge, ["-inf"] = -math.huge }

---A number, a boolean, or nested lists in JSON's syntax; nil for any other word.
local function literal(word)
    local scalar = tonumber(word) or NON_FINITE[word]
    if scalar or word == "true" or word == "false" then return scalar or word == "true" end
    if not word:find "^%s*%[" then return nil end
    local list, after = require("dkjson").decode(word)
    if not list or word:find("%S", after) then errors.raise("'%s' is not a list such as [[1,2],[3,4]]", word) end
    return list
end

---The shape that a single number fills.
local function shape_to_fill(input, sizes)
    local shape = {}
    for axis, size in ipairs(input.shape or {}) do
        shape[axis] = sizes[symbolic.label(size)] or symbolic.substitute(size, sizes)
        if not math.type(shape[axis]) then
            errors.raise("one number cannot fill \"%s\", which is %s; fix the size first, as in `input %s=8`",
                input.name, tostring(input.type), size)
        end
    end
    return shape
end

local function refuse_inexact(input, elements)
    for _, item in ipairs(type(elements) == "table" and elements or {}) do
        refuse_inexact(input, item)
    end
    local traits = type(elements) == "number" and input.dtype and tensors.dtype(input.dtype)
    if not traits or traits.kind == "float" or traits.kind == "string" then return end
    if elements % 1 == 0 and elements >= traits.lowest and elements <= traits.highest then return end
    errors.raise("\"%s\" holds %s, and %s is none", input.name, input.dtype, elements)
end

---@param input Value
---@param what any A datum; numbers, or lists of them; a word that spells those; or the path of a tensor.
---@param sizes? table<string, integer> By default those that `input` has fixed.
---@return Datum
function given.datum(input, what, sizes)
    if type(what) == "string" then
        local spelled = literal(what)
        local wanted = { name = input.name, type = input.type }
        if spelled == nil then return require("govsh.tensor.files").read(what, wanted) end
        what = spelled
    end
    if type(what) == "userdata" or type(what) == "table" and (what.kind or type(what[1]) == "userdata") then
        return what
    end
    refuse_inexact(input, what)
    if type(what) == "table" then return errors.plainly(tensors.new, what, input.dtype) end
    local shape = shape_to_fill(input, sizes or require("govsh.compare.inputs").sizes())
    return errors.plainly(tensors.new, what, input.dtype, shape)
end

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
        if input ~= true then changes[name] = { data = given.datum(input, what, sizes) } end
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
