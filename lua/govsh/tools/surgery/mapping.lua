-- How the tensors that a caller gives or gets differ from the model's own: in element type, layout and scaling.

local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local lists = require "govsh.base.lists"
local ops = require "govsh.core.ops"
local tensor = require "govsh.core.tensor"

local mapping = {}

-- No image has more, so an axis that has more holds no colours.
local MOST_COLOURS = 4

---@class Mapping In the direction that the data flows, each element becomes element * scale + offset.
---@field is_input boolean
---@field from string The element type that flows in.
---@field to string
---@field perm? integer[] From 0: for each of the caller's axes, the model's.
---@field scale? Tensor Of doubles, to be broadcast in the model's layout.
---@field offset? Tensor

---@param perm integer[]
---@return integer[]
function mapping.inverse(perm)
    local inverse = {}
    for index, axis in ipairs(perm) do inverse[axis + 1] = index - 1 end
    return inverse
end

---With one layout given, the model's is taken to have the channels at the other end.
---@param port Value
---@param shape Size[]
---@param wanted string
---@return string
local function own_layout(port, shape, wanted)
    local batch, middle = wanted:match "^(N?)C(.+)$"
    local own = middle and batch .. middle .. "C"
    if not own then
        batch, middle = wanted:match "^(N?)(.+)C$"
        own = middle and batch .. "C" .. middle
    end
    if not own or own == wanted then
        errors.raise("port: give the model's own layout too, as in layout=NCHW:%s", wanted)
    end
    local function holds_colours(layout)
        local length = shape[layout:find "C"]
        return math.type(length) and length <= MOST_COLOURS
    end
    if holds_colours(wanted) and not holds_colours(own) then
        errors.raise('"%s" is %s, which looks like %s already; layout=%s:%s says that it is not', port.name,
            port.declared or port.type, wanted, own, wanted)
    end
    return own
end

---@param port Value
---@param shape Size[]
---@param text string "NHWC", "NCHW:NHWC" or "0,2,3,1".
---@return integer[] perm
---@return integer? channel The model's axis of channels, from 1.
local function read_layout(port, shape, text)
    local own, wanted = text:upper():match "^(%a+):(%a+)$"
    local perm, seen = {}, {}
    wanted = wanted or text:upper():match "^%a+$"
    if wanted and #wanted == #shape then
        own = own or own_layout(port, shape, wanted)
        for letter in wanted:gmatch "." do perm[#perm + 1] = (own:find(letter) or 0) - 1 end
    elseif text:find "^%[?[%d, ]+%]?$" then
        for number in text:gmatch "%d+" do perm[#perm + 1] = math.tointeger(number) or -1 end
    end
    for _, axis in ipairs(perm) do seen[axis] = axis >= 0 and axis < #shape or nil end
    if #perm ~= #shape or #format.keys(seen) ~= #shape or own and #own ~= #shape then
        errors.raise("port: layout=%s does not name each of the %d axes of \"%s\" once; try NHWC or 0,2,3,1",
            text, #shape, port.name)
    end
    return perm, own and own:find "C"
end

---@param option string
---@param given any A number, or a fraction such as "1/255".
---@return number
local function read_number(option, given)
    local above, below = tostring(given):match "^([^/]+)/([^/]+)$"
    local number = tonumber(given) or tonumber(above or "") and tonumber(below) and tonumber(above) / tonumber(below)
    if not number or math.abs(number) == math.huge or number ~= number then
        return errors.raise("port: %s has '%s', which is no finite number or fraction such as 1/255", option, given)
    end
    return number
end

---@return integer axis
local function channel_axis(port, shape, count, option)
    local fitting = lists.filter(lists.range(1, #shape + 1), function(axis) return shape[axis] == count end)
    if #fitting == 1 then return fitting[1] end
    local problem = fitting[1] and "several such axes; layout=NCHW:NCHW tells which" or "no axis of that size"
    return errors.raise('port: %s has %d numbers, but "%s" is %s, with %s', option, count, port.name,
        port.declared or port.type, problem)
end

---@param port Value
---@param shape? Size[]
---@param option string
---@param given? any[]
---@param channel? integer
---@return Tensor?
local function read_factors(port, shape, option, given, channel)
    if not given then return nil end
    local numbers = {}
    for index, item in ipairs(given) do
        numbers[index] = read_number(option, type(item) == "string" and item:gsub("[][]", "") or item)
    end
    if #numbers == 1 then return tensor.new(numbers[1], "double") end
    shape = shape or {}
    channel = channel or channel_axis(port, shape, #numbers, option)
    if shape[channel] ~= #numbers then
        errors.raise('port: %s has %d numbers, but "%s" has %s channels', option, #numbers, port.name, shape[channel])
    end
    return tensor.new(numbers, "double", lists.joined({ #numbers }, lists.repeated(#shape - channel, 1)))
end

---@param dtype any
---@return DTypeTraits
local function numeric(dtype)
    local traits = tensor.dtype(({ float32 = "float", float64 = "double", half = "float16" })[dtype] or dtype)
    if not traits then errors.raise("port: '%s' is no element type; try uint8, int32, float16 or float", dtype) end
    ---@cast traits -nil
    if traits.kind == "string" or traits.kind == "complex" then errors.raise("port: %s cannot be converted", dtype) end
    return traits
end

---@param port Value
---@param type Type The port's.
---@param options {type?: string, layout?: string, scale?: any[], offset?: any[]}
---@return Mapping? mapping Absent if it would change nothing.
function mapping.read(port, type, options)
    if not (options.type or options.layout or options.scale or options.offset) then return nil end
    if type.kind ~= "tensor" or not type.dtype then
        errors.raise('"%s" is %s, and no tensor of a known type', port.name, type)
    end
    if options.layout and not type.shape then
        errors.raise('the rank of "%s" is not known; give it a shape= first', port.name)
    end
    local own = numeric(type.dtype).name
    local other = numeric(options.type or type.dtype).name
    local map = { is_input = port.is_input, from = port.is_input and other or own, to = port.is_input and own or other }
    local channel
    if options.layout then map.perm, channel = read_layout(port, type.shape, options.layout) end
    if lists.same(map.perm, lists.range(0, #(map.perm or {}))) then map.perm = nil end
    map.scale = read_factors(port, type.shape, "scale", options.scale, channel)
    map.offset = read_factors(port, type.shape, "offset", options.offset, channel)
    if map.scale and map.scale:eq(0):any() then errors.raise "port: a scale of 0 would lose the data" end
    if map.scale and map.scale:uniform() == 1 then map.scale = nil end
    if map.offset and map.offset:uniform() == 0 then map.offset = nil end
    return (own ~= other or map.perm or map.scale or map.offset) and map or nil
end

---@param traits DTypeTraits
local function is_integer(traits)
    return traits.kind == "signed" or traits.kind == "unsigned"
end

---Whether the result is held to the range of an integer type.
---@param map Mapping
local function saturates(map)
    local from, to = numeric(map.from), numeric(map.to)
    local narrows = from.lowest < to.lowest or from.highest > to.highest
    return is_integer(to) and (from.kind == "float" or map.scale or map.offset or narrows)
end

---@param map Mapping
---@return string dtype In which the arithmetic is done.
local function working_type(map)
    for _, traits in ipairs { numeric(map.from), numeric(map.to) } do
        if traits.name == "double" or is_integer(traits) and traits.bits >= 32 then return "double" end
    end
    return "float"
end

---The bounds of an integer type, within which a double converts.
---@param traits DTypeTraits
---@return number low
---@return number high
local function bounds(traits)
    local high = 2.0 ^ (traits.bits - (traits.kind == "signed" and 1 or 0))
    return traits.kind == "signed" and -high or 0.0, math.min(high - 1, high * (1 - 2.0 ^ -53))
end

---Max and Min broadcast only from opset 8. Before, Clip has its bounds as floats, which hold no wide integer.
---@param b Builder
---@param x Value
---@param dtype string
---@param to DTypeTraits
---@return Value
local function held_to_range(b, x, dtype, to)
    local low, high = bounds(to)
    if b.opset >= 8 then return (b.Min(b.Max(x, b:const(low, dtype)), b:const(high, dtype))) end
    if dtype ~= "float" then errors.raise("port: holding values to %s needs opset 8; `opset 8` brings it", to.name) end
    return (b.Clip(x, { min = low, max = high }))
end

---Between int64 and uint64, whose values a double does not hold.
---@param map Mapping
---@return boolean
local function changes_sign_alone(map)
    local from, to = numeric(map.from), numeric(map.to)
    return is_integer(from) and is_integer(to) and from.bits == 64 and to.bits == 64 and not (map.scale or map.offset)
end

---@param map Mapping
---@param b Builder
---@param x Value
---@return Value
function mapping.build(map, b, x)
    if map.perm and map.is_input then x = b.Transpose(x, { perm = mapping.inverse(map.perm) }) end
    local dtype = map.from
    local clips_floats = saturates(map) and not changes_sign_alone(map)
    if map.scale or map.offset or clips_floats then
        dtype = working_type(map)
        if dtype ~= map.from then x = b.Cast(x, { to = dtype }) end
    end
    if map.scale then x = b.Mul(x, b:const(map.scale, dtype)) end
    if map.offset then x = b.Add(x, b:const(map.offset, dtype)) end
    if clips_floats then
        x = b:has "Round" and b.Round(x) or b.Floor(b.Add(x, b:const(0.5, dtype)))
        x = held_to_range(b, x, dtype, numeric(map.to))
    elseif saturates(map) then
        x = dtype == "int64" and b.Max(x, b:const(0, dtype)) or b.Min(x, b:const(math.maxinteger, dtype))
    end
    if dtype ~= map.to then x = b.Cast(x, { to = map.to }) end
    if map.perm and not map.is_input then x = b.Transpose(x, { perm = map.perm }) end
    return x
end

local function transposed(x, perm)
    return ops.apply("Transpose", { x }, { attrs = { perm = perm } })
end

---What the mapping means, in double precision and without the nodes that `build` makes.
---@param map Mapping
---@param x Tensor
---@return Tensor exact
---@return Tensor slack How far from it each element may be, by rounding.
function mapping.apply(map, x)
    local to = numeric(map.to)
    x = x:cast "double"
    if map.perm and map.is_input then x = transposed(x, mapping.inverse(map.perm)) end
    local product = map.scale and x * map.scale or x
    local exact = map.offset and product + map.offset or product
    local slack = (product:abs() + exact:abs()) * 2.0 ^ (working_type(map) == "float" and -22 or -51)
    if saturates(map) then
        local low, high = bounds(to)
        exact = ops.apply("Clip", { exact, tensor.new(low, "double"), tensor.new(high, "double") })
        slack = slack + 0.5
    elseif not is_integer(to) then
        -- A neighbour of the exact result may round to the next number of a narrow type.
        slack = slack + ((exact + slack):cast(map.to):cast "double" - (exact - slack):cast(map.to):cast "double"):abs()
        exact = exact:cast(map.to):cast "double"
    end
    if map.perm and not map.is_input then return transposed(exact, map.perm), transposed(slack, map.perm) end
    return exact, slack
end

---Data for the mapping: from 0 to 1, and across the types at both ends, so that rounding and saturation show.
---@param map Mapping
---@param shape integer[]
---@return Tensor[]
function mapping.trial_data(map, shape)
    local from, data = numeric(map.from), {}
    for seed, reach in ipairs { 1, 300, 30000 } do
        local low = math.max(from.lowest, seed == 1 and 0 or -reach)
        local high = math.min(from.highest, reach)
        if is_integer(numeric(map.to)) and not saturates(map) then low = math.max(low, numeric(map.to).lowest) end
        high = high + (is_integer(from) and 0.99 or 0.0)
        local attrs = { shape = shape[1] and shape or { 1 }, low = low + 0.0, high = high }
        local drawn = ops.apply("RandomUniform", {}, { attrs = attrs, seed = seed }):reshape(shape)
        data[seed] = from.kind == "bool" and drawn:gt(0.5) or drawn:cast(map.from)
    end
    return data
end

return mapping
