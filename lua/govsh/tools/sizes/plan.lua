-- What a call of `dim` asks for, and the part of it that only changes declarations.

local core = require "govsh.core.surgery"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local glob = require "govsh.base.glob"
local lists = require "govsh.base.lists"
local ports = require "govsh.tools.surgery.ports"
local size = require "govsh.core.size"
local suggest = require "govsh.base.suggest"

local plans = {}

plans.KEEP = "_"

local KEEP = plans.KEEP

---@class SizePlan
---@field named table<string, Size> What each name becomes.
---@field shapes table<string, Size[]> What inputs are to be, by name, with KEEP where an axis stays.
---@field freed {input: Value, axis: integer, old: integer, target: Size}[] The axes that are numbers now, and change.

---@param key string
---@param given any
---@return Size
local function read_size(key, given)
    local number = tonumber(given)
    local word = type(given) == "string" and given:match "^%s*(.-)%s*$" or ""
    if number and (not math.tointeger(number) or number < 0) or not number and not word:find "^[^?%[]" then
        errors.raise("%s is '%s', but a size is a whole number from 0 up, or a name such as batch", key, given)
    end
    return number and math.tointeger(number) or size.parse(word)
end

---Reads `[1,3,h,w]`, the same without brackets, `1x3x224x224`, or a Lua list.
---@param name string Of the value, for messages.
---@param given any
---@param open? boolean A size may be `?`.
---@return Size[]
function plans.read_shape(name, given, open)
    local items = type(given) == "table" and given or {}
    if type(given) ~= "table" then
        local text = tostring(given):gsub("^%s*%[(.*)%]%s*$", "%1")
        if text:find "^[%dx]+$" and text:find "^%d" then text = text:gsub("x", ",") end
        text = text:gsub("%b()", function(group) return (group:gsub(",", "\0")) end)
        for item in text:gmatch "[^,]+" do items[#items + 1] = item:gsub("\0", ",") end
    end
    local shape = {}
    for axis, item in ipairs(items) do shape[axis] = open and item == "?" and item or read_size(name, item) end
    return shape
end

---@param plan SizePlan
---@param name string
---@param wanted Size
local function assign(plan, name, wanted)
    if (plan.named[name] or wanted) ~= wanted then
        errors.raise("dim: '%s' cannot be both %s and %s", name, plan.named[name], wanted)
    end
    plan.named[name] = wanted
end

---Several keys may name one input, each with some of its axes.
---@param plan SizePlan
---@param input Value
---@param given any
local function add_shape(plan, input, given)
    if input.type.element then errors.raise('"%s" is %s, which has no shape', input.name, tostring(input.type)) end
    local shape = plans.read_shape(input.name, given)
    if #shape ~= (input.rank or #shape) then
        errors.raise('"%s" is %s, and so needs %s, not %d; `_` keeps one', input.name, tostring(input.type),
            format.plural(input.rank, "size"), #shape)
    end
    for axis, earlier in ipairs(plan.shapes[input.name] or {}) do
        if shape[axis] == KEEP then shape[axis] = earlier end
        if earlier ~= KEEP and earlier ~= shape[axis] then
            errors.raise('dim: axis %d of "%s" cannot be both %s and %s', axis - 1, input.name, earlier, shape[axis])
        end
    end
    plan.shapes[input.name] = shape
end

---Whether it is a name that stands for one size wherever it is, and not a label that is only a hint.
---@param length Size
---@return boolean
function plans.is_name(length)
    return type(length) == "string" and size.label(length) == length
end

---A name stands for the same size in every input, so pinning it in one pins it in all.
---@param plan SizePlan
---@param input Value
local function sort_axes(plan, input)
    local shape = plan.shapes[input.name]
    for axis, old in ipairs(shape and input.shape or {}) do
        local new = shape[axis]
        if new ~= KEEP and plans.is_name(old) then
            assign(plan, old --[[@as string]], new)
        elseif new ~= KEEP and new ~= old and math.type(old) then
            table.insert(plan.freed, { input = input, axis = axis, old = old, target = new })
        end
    end
end

---A label that is only a hint is another size on each axis that bears it.
---@param plan SizePlan
---@param inputs table<string, Value>
---@param label string
---@param length Size
---@param wanted Size
local function add_size(plan, inputs, label, length, wanted)
    if plans.is_name(length) or not size.label(length) then return assign(plan, length --[[@as string]], wanted) end
    for _, input in pairs(inputs) do
        local shape = {}
        for axis, own in ipairs(input.shape or {}) do shape[axis] = size.label(own) == label and wanted or KEEP end
        if lists.position(shape, wanted) then add_shape(plan, input, shape) end
    end
end

---@param values Value[]
---@return table<string, Size> sizes Their names, labels and whole expressions, as a user would type each.
local function sizes_in(values)
    local sizes = {}
    for length in pairs(ports.dimensions(values)) do
        local parsed = size.parse(length)
        sizes[size.label(parsed) or length] = parsed
    end
    return sizes
end

---@param model Model
---@param plan SizePlan
---@param key string
---@param given any
---@param names {inputs: table<string, Value>, sizes: table<string, Size>}
local function add_key(model, plan, key, given, names)
    local inputs, sizes = glob.select(key, names.inputs), glob.select(key, names.sizes)
    local expression = tostring(size.parse(key))
    if not sizes[1] and names.sizes[expression] then sizes = { expression } end
    local is_shape = type(given) == "table" or tostring(given):find "^%s*%[" or tostring(given):find "^%d+[,x]"
    if inputs[1] and (is_shape or not sizes[1]) then
        for _, each in ipairs(inputs) do add_shape(plan, names.inputs[each], given) end
    elseif sizes[1] then
        for _, each in ipairs(sizes) do add_size(plan, names.inputs, each, names.sizes[each], read_size(key, given)) end
    elseif sizes_in(model.outputs)[key] then
        errors.raise("dim: only outputs have the size '%s', and theirs follow from the inputs'", key)
    else
        local hint = suggest.hint(key, names.sizes, suggest.hint(key, names.inputs, "; `dim` lists them"))
        local like = glob.has_wildcards(key) and "like " or ""
        errors.raise("the model has no dimension or input %s'%s'%s", like, key, hint)
    end
end

---@param model Model
---@param request table<string, any>
---@return SizePlan
function plans.read(model, request)
    local plan = { named = {}, shapes = {}, freed = {} }
    local inputs = require("govsh.compare.inputs").of(model)
    local names = { inputs = {}, sizes = sizes_in(inputs) }
    for _, input in ipairs(inputs) do names.inputs[input.name] = input end
    for _, key in ipairs(format.keys(request)) do add_key(model, plan, key, request[key], names) end
    for _, input in ipairs(inputs) do sort_axes(plan, input) end
    return plan
end

---Sets the sizes that are no numbers yet. Those that are must have been freed.
---@param draft Model
---@param plan SizePlan
function plans.declare(draft, plan)
    core.substitute_sizes(draft, plan.named)
    local declared = {}
    for i, input in ipairs(draft.inputs) do
        local wanted = plan.shapes[input.name]
        local shape = input.declared and input.declared.shape or {}
        for axis, new in ipairs(wanted or {}) do
            local now = shape[axis] or "?"
            local is_number = math.type(now) and now >= 0
            if new ~= KEEP and is_number and now ~= (plan.named[new] or new) then
                errors.raise('dim: the other sizes make axis %d of "%s" %d, not %s', axis - 1, input.name, now, new)
            end
            shape[axis] = (new == KEEP or is_number) and now or new
        end
        declared[i] = { value = input, type = wanted and { dtype = input.dtype, shape = shape } }
    end
    draft:set_inputs(draft.graph, declared)
end

---What an axis of an input is to be.
---@param plan SizePlan
---@param input Value
---@param axis integer
---@return Size
function plans.wanted(plan, input, axis)
    local given = (plan.shapes[input.name] or {})[axis]
    local now = input.shape[axis]
    if given and given ~= KEEP then return given end
    local declared = input.declared and input.declared.shape and input.declared.shape[axis] or now
    local wanted = plan.named[declared] or size.substitute(now, plan.named)
    return tostring(wanted):find '[?"]' and KEEP or wanted
end

return plans
