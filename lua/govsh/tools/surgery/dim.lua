-- Pinning the sizes of inputs, and making them symbolic again.

local core = require "govsh.core.surgery"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"
local infer = require "govsh.core.infer"
local ports = require "govsh.tools.surgery.ports"
local size = require "govsh.core.size"
local suggest = require "govsh.base.suggest"
local surgery = require "govsh.tools.surgery"

local dim = {}

local KEEP = "_"

---@class SizePlan
---@field named table<string, Size> What each name becomes.
---@field shapes table<Value, Size[]> What inputs are to be, with KEEP where an axis stays.
---@field freed {input: Value, axis: integer, name: string}[] The axes that are numbers now, and change.

---@param key string
---@param given any
---@return Size
local function read_size(key, given)
    local number = tonumber(given)
    local word = type(given) == "string" and given:match "^%s*(.-)%s*$" or ""
    if number and (not math.tointeger(number) or number < 0) or not number and not word:find "^[^?%[]" then
        errors.raise("dim: %s is '%s', but a size is a whole number from 0 up, or a name such as batch", key, given)
    end
    return number and math.tointeger(number) or size.parse(word)
end

---Reads `[1,3,h,w]`, the same without brackets, `1x3x224x224`, or a Lua list.
---@param input Value
---@param given any
---@return Size[]
local function read_shape(input, given)
    local items = type(given) == "table" and given or {}
    if type(given) ~= "table" then
        local text = tostring(given):gsub("^%s*%[(.*)%]%s*$", "%1")
        if text:find "^[%dx]+$" and text:find "^%d" then text = text:gsub("x", ",") end
        text = text:gsub("%b()", function(group) return (group:gsub(",", "\0")) end)
        for item in text:gmatch "[^,]+" do items[#items + 1] = item:gsub("\0", ",") end
    end
    if input.type.element then errors.raise('"%s" is %s, which has no shape', input.name, tostring(input.type)) end
    if #items ~= (input.rank or #items) then
        errors.raise('"%s" is %s, and so needs %s, not %d; `_` keeps one', input.name, tostring(input.type),
            format.plural(input.rank, "size"), #items)
    end
    local shape = {}
    for axis, item in ipairs(items) do shape[axis] = read_size(input.name, item) end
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

---A name stands for the same size in every input, so pinning it in one pins it in all.
---@param plan SizePlan
---@param input Value
---@param shape Size[]
local function plan_shape(plan, input, shape)
    plan.shapes[input] = shape
    for axis, old in ipairs(input.shape or {}) do
        local new = shape[axis]
        if new ~= KEEP and ports.is_name(old) then
            assign(plan, old --[[@as string]], new)
        elseif new ~= KEEP and new ~= old and math.type(old) then
            local name = ports.is_name(new) and new or ("was_%d_becomes_%s"):format(old, tostring(new):gsub("%W", "_"))
            table.insert(plan.freed, { input = input, axis = axis, name = name })
            if name ~= new then assign(plan, name --[[@as string]], new) end
        end
    end
end

---@param model Model
---@param request table<string, any>
---@return SizePlan
local function make_plan(model, request)
    local plan, inputs = { named = {}, shapes = {}, freed = {} }, {}
    local known, of_outputs = ports.dimensions(model.inputs), ports.dimensions(model.outputs)
    for _, input in ipairs(model.inputs) do inputs[input.name] = input end
    for _, key in ipairs(format.keys(request)) do
        local given, name = request[key], size.parse(key)
        local is_shape = type(given) == "table" or tostring(given):find "^%s*%["
        if known[name] and not (inputs[key] and is_shape) then
            assign(plan, name --[[@as string]], read_size(key, given))
        elseif inputs[key] then
            plan_shape(plan, inputs[key], read_shape(inputs[key], given))
        elseif of_outputs[name] then
            errors.raise("dim: only outputs have the size '%s', and theirs follow from the inputs'", key)
        else
            local hint = suggest.hint(key, known, suggest.hint(key, inputs, "; `dim` lists them"))
            errors.raise("the model has no dimension or input '%s'%s", key, hint)
        end
    end
    return plan
end

---Sets the axes that no name stood for: those without one, and expressions.
---@param draft Model
---@param plan SizePlan
local function declare_shapes(draft, plan)
    local declared = {}
    for i, input in ipairs(draft.inputs) do
        local wanted, shape = plan.shapes[input], input.shape or {}
        for axis, new in ipairs(wanted or {}) do
            local now = shape[axis] or "?"
            if new ~= KEEP and math.type(now) and now ~= (plan.named[new] or new) then
                errors.raise('dim: the other sizes make axis %d of "%s" %d, not %s', axis - 1, input.name, now, new)
            end
            shape[axis] = (new == KEEP or math.type(now)) and now or new
        end
        declared[i] = { value = input, type = wanted and { dtype = input.dtype, shape = shape } }
    end
    draft:set_inputs(draft.graph, declared)
end

---@param draft Model
---@param before Model
local function refuse_contradictions(draft, before)
    for _, fault in ipairs(infer.check(draft, before)) do
        if not fault.unchecked then errors.refuse("refused: the graph contradicts those sizes: " .. fault.message) end
    end
end

---@param model Model
---@return table[]
local function describe_inputs(model)
    local list = {}
    for i, input in ipairs(require("govsh.compare.inputs").of(model)) do
        list[i] = { name = input.name, type = tostring(input.type) }
    end
    return list
end

---Where one number becomes another, no input suits both versions. The model that takes either stands between them.
---@param bridge? Model
---@param before Model
---@param after Model
---@param options StepOptions
---@return Verdict
local function check_by_way_of(bridge, before, after, options)
    local guard = require "govsh.guard"
    local verdict = guard.check(before, bridge or after, options)
    local second = bridge and verdict.ok and guard.check(bridge, after, options)
    return second and not second.ok and second or verdict
end

---@param request table<string, any>
---@return StepReport
function dim.run(request)
    local bridge
    local function check(before, after, options) return check_by_way_of(bridge, before, after, options) end
    return surgery.step({ check = check }, { sizes = true }, function(draft)
        local plan, before = make_plan(draft, request), draft:snapshot()
        local mended = #plan.freed > 0 and require("govsh.tools.sizes.unpin").unpin(draft, plan.freed).mended or 0
        bridge = #plan.freed > 0 and next(plan.named) and draft:snapshot() or nil
        if next(request) then
            core.substitute_sizes(draft, plan.named)
            declare_shapes(draft, plan)
            surgery.mend_types(draft, true)
            refuse_contradictions(draft, before)
        end
        return { inputs = describe_inputs(draft), mended = mended }
    end)
end

---@param data table
---@param out govsh.Output
function dim.show(data, out)
    local mended = data.mended > 0 and format.plural(data.mended, "constant") .. " mended" or nil
    if data.changed then out:line(history.describe(data, mended)) end
    local rows = {}
    for i, input in ipairs(data.inputs) do rows[i] = { input.name, input.type } end
    out:table(rows)
end

return dim
