-- Edits of what a model takes, gives and says about itself.

local branches = require "govsh.tools.surgery.branches"
local errors = require "govsh.base.errors"
local lists = require "govsh.base.lists"
local ports = require "govsh.tools.surgery.ports"
local suggest = require "govsh.base.suggest"
local surgery = require "govsh.tools.surgery"

local interface = {}

---@param model Model
---@param listed any[]
---@param options {add?: any[], drop?: any[]}
---@return Value[]
local function wanted_outputs(model, listed, options)
    local dropped, outputs = {}, {}
    for _, what in ipairs(options.drop or {}) do
        local is_glob = type(what) == "string" and what:find "[*?]"
        local values = is_glob and surgery.values(model, { what }) or { surgery.port(model, what, "output") }
        for _, value in ipairs(values) do dropped[value] = true end
    end
    local wanted = #listed > 0 and lists.copy(listed) or model.outputs
    table.move(options.add or {}, 1, #(options.add or {}), #wanted + 1, wanted)
    for _, value in ipairs(surgery.values(model, wanted)) do
        if not dropped[value] then table.insert(outputs, branches.lift(model, value)) end
    end
    return #outputs > 0 and outputs or errors.raise "a model needs at least one output"
end

---@param listed any[]
---@param options {add?: any[], drop?: any[]}
---@return StepReport
function interface.outputs(listed, options)
    return surgery.step(options, { ports = true }, function(draft)
        local former, declared, described = draft.outputs, {}, {}
        for i, value in ipairs(wanted_outputs(draft, listed, options)) do
            declared[i] = { value = value, type = not value.is_output and ports.type_of(value) or nil }
        end
        draft:set_outputs(draft.graph, declared)
        for _, value in ipairs(former) do
            if value.exists then draft:prune(value) end
        end
        for i, value in ipairs(draft.outputs) do
            described[i] = { name = value.name, type = tostring(value.declared or value.type) }
        end
        return { outputs = described }
    end)
end

---@param input Value
---@param given any
---@return Tensor
local function constant_for(input, given)
    local fixed = require("govsh.compare.inputs").spec(input)
    local datum = given ~= nil and require("govsh.compare.data").datum(input, given)
        or fixed and fixed.data or input.weight
    if not datum then errors.raise('"%s" has no default; give it a value, or a file that holds one', input.name) end
    if type(datum) ~= "userdata" then errors.raise('"%s" is no tensor, and so cannot be a constant', input.name) end
    local tensor = datum --[[@as Tensor]]
    require("govsh.core.eval").check_feeds(input.model, { [input] = tensor })
    return tensor
end

---@param name? string|Value
---@param given? any
---@param options table
---@return StepReport
function interface.freeze(name, given, options)
    return surgery.step(options, { ports = true }, function(draft)
        local chosen = name and surgery.port(draft, name, "input")
        local kept = {}
        local frozen = {}
        local constant = chosen and constant_for(chosen, given)
        for _, input in ipairs(draft.inputs) do
            if input == chosen or not chosen and input.weight then frozen[#frozen + 1] = input end
        end
        if #frozen == 0 then return { count = 0, names = {} } end
        surgery.allow_unlisted_constants(draft)
        local is_frozen = surgery.set_of(frozen)
        for _, input in ipairs(draft.inputs) do kept[#kept + 1] = not is_frozen[input] and input or nil end
        if chosen then draft:set_weight(chosen, constant) end
        draft:set_inputs(draft.graph, kept)
        return { count = #frozen, names = surgery.names(frozen) }
    end)
end

---@param model Model
---@param what any A selection.
---@return Value[]
local function constants_in(model, what)
    local values, constants = surgery.values(model, { what }), {}
    for _, value in ipairs(values) do
        constants[#constants + 1] = value.is_constant and surgery.in_main_graph(value) or nil
    end
    if #constants > 0 then return constants end
    if #values ~= 1 then errors.raise "the selection has no constants" end
    return errors.raise('"%s" is no constant, but %s', values[1].name,
        values[1].producer and "an output of " .. tostring(values[1].producer) or "an input already")
end

---@param what any A selection.
---@param options {default: boolean}
---@return StepReport
function interface.thaw(what, options)
    return surgery.step(options, { ports = true }, function(draft)
        local constants = constants_in(draft, what)
        surgery.allow_unlisted_constants(draft)
        local inputs = draft.inputs --[[@as any[] ]]
        for _, value in ipairs(constants) do
            local tensor = assert(value.const)
            if value.use_count == 0 then errors.raise('nothing reads "%s"', value.name) end
            if value.producer then draft:remove_node(value.producer) end
            draft:set_weight(value, options.default and tensor or nil)
            inputs[#inputs + 1] = { value = value, type = { dtype = tensor.dtype, shape = tensor.shape } }
        end
        draft:set_inputs(draft.graph, inputs)
        return { count = #constants, names = surgery.names(constants) }
    end)
end

local HEADER_FIELDS = { "ir_version", "producer_name", "producer_version", "domain", "model_version", "doc" }
local STEP_OPTIONS = { force = true, rtol = true, atol = true, drop = true }

---@param model Model
---@param dropped string[]
---@param fields table
local function drop_metadata(model, dropped, fields)
    for _, key in ipairs(dropped) do
        if fields.metadata[key] then
            fields.metadata[key] = nil
        elseif surgery.set_of(HEADER_FIELDS)[key] and key ~= "ir_version" then
            fields[key] = key == "model_version" and 0 or false
        else
            errors.raise("the model has no metadata '%s'%s", key, suggest.hint(key, model.metadata))
        end
    end
end

---@param key? string
---@param text? string
---@param options table
---@return StepReport
function interface.metadata(key, text, options)
    if key and not text then errors.raise("metadata: '%s' needs a text; `metadata drop=KEY` removes a key", key) end
    return surgery.step(options, nil, function(draft)
        local fields, is_header = { metadata = draft.metadata }, surgery.set_of(HEADER_FIELDS)
        for name, given in pairs(options) do
            if not STEP_OPTIONS[name] then (is_header[name] and fields or fields.metadata)[name] = given end
        end
        if key then fields.metadata[key] = text end
        drop_metadata(draft, options.drop or {}, fields)
        draft:set_header(fields)
        local header = {}
        for _, name in ipairs(HEADER_FIELDS) do header[name] = draft[name] end
        return { header = header, metadata = draft.metadata }
    end)
end

return interface
