-- The way to a version, as a Lua script.

local calls = require "govsh.base.calls"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"

local record = {}

-- These make no step, but decide what later steps do.
local PREPARATIONS = { use = true, input = true, set = true }
local DEEPEST_TABLE = 16

---@type govsh.Call[]
local preparations = {}
---@type table<govsh.Call, integer> How many preparations came before a call.
local prepared = setmetatable({}, { __mode = "k" })

calls.observe(function(call)
    prepared[call] = #preparations
    if call.name == "open" then
        local kept = {}
        for _, earlier in ipairs(preparations) do kept[#kept + 1] = earlier.name ~= "input" and earlier or nil end
        preparations = kept
    elseif PREPARATIONS[call.name] and (call.args.n > 0 or next(call.options)) then
        preparations[#preparations + 1] = call
    end
end)

---A name may hold anything, so all but printable text is escaped.
---@param text string
local function quote(text)
    local is_printable = require("govsh.core.display").escape(text) == text
    local unsafe = is_printable and '["\\]' or '[%c"\\\127-\255]'
    return '"' .. text:gsub(unsafe, function(byte)
        return (byte == '"' or byte == "\\") and "\\" .. byte or ("\\%03d"):format(byte:byte())
    end) .. '"'
end

local function number_text(number)
    local short = ("%.15g"):format(number):gsub(",", ".")
    local is_exact = math.type(number) == "float" and tonumber(short) == number and short:find "[.e]"
    return is_exact and short or ("%q"):format(number)
end

local source_of

local function fields_of(value, keys, model, depth)
    local parts = {}
    for index = 1, #value do parts[index] = source_of(value[index], model, depth + 1) end
    for _, key in ipairs(keys) do
        local is_name = key:find "^[%a_][%w_]*$" and load("local " .. key)
        parts[#parts + 1] = ("%s = %s"):format(is_name and key or "[" .. quote(key) .. "]",
            source_of(value[key], model, depth + 1))
    end
    return #parts == 0 and "{}" or "{ " .. table.concat(parts, ", ") .. " }"
end

local function table_source(value, model, depth)
    if depth > DEEPEST_TABLE then errors.raise "a table that is nested too deeply" end
    local named = {}
    for key in pairs(value) do named[key] = type(key) == "string" or nil end
    return fields_of(value, format.keys(named), model, depth)
end

---Ids depend on what other branches did, so parts of a model are written by name.
local function handle_source(handle, model)
    local kind = require("govsh.core.model").kind(handle)
    if kind == "tensor" then
        return ('require("govsh.core.tensor").new(%s, %s, %s)'):format(source_of(handle:list(), model, 0),
            quote(handle.dtype), source_of(handle.shape, model, 0))
    end
    if kind == "model" then return "model()" end
    local value = kind == "value" and model:value(handle.id)
    local node = kind == "node" and model:node(handle.id)
    if value then return ("model():value(%s)"):format(quote(value.name)) end
    if not node then return errors.raise("a %s that was not in the model", kind or "handle") end
    if model:node(node.name) == node then return ("model():node(%s)"):format(quote(node.name)) end
    for _, output in ipairs(node.outputs) do
        if output then return ("model():value(%s).producer"):format(quote(output.name)) end
    end
    errors.raise "a node that has no name"
end

---@param value any
---@param model Model The version that the call was made on.
---@param depth integer
---@return string
function source_of(value, model, depth)
    if type(value) == "string" then return quote(value) end
    if type(value) == "number" then return number_text(value) end
    if type(value) == "table" then return table_source(value, model, depth) end
    if type(value) == "userdata" then return handle_source(value, model) end
    if type(value) == "boolean" or value == nil then return tostring(value) end
    return errors.raise "a Lua function"
end

---@param call govsh.Call
---@param model Model
local function call_source(call, model)
    local parts = {}
    for index = 1, call.args.n do parts[index] = source_of(call.args[index], model, 0) end
    parts[#parts + 1] = next(call.options) and source_of(call.options, model, 0) or nil
    return ("gov.%s(%s)"):format(call.name, table.concat(parts, ", "))
end

---@param step Version
---@param call? govsh.Call
local function line_for(step, call)
    local ok, line = false, "a Lua function"
    if call then ok, line = pcall(call_source, call, step.parent.model) end
    if ok then return line end
    errors.raise("cannot record %s (%s): it was made with %s.\nPut the rule or pass in a file, `use` that, and run it "
        .. "with `pass NAME`.", step.name, step.label, errors.message(line))
end

---@return string[] lines
---@return integer steps
local function step_lines()
    local way = history.way_to()
    local lines = {}
    local steps = 0
    local done = 0
    local last = nil
    for i = 2, #way do
        local version = way[i]
        local step = way[i].step or way[i]
        if not last or not step.call or step.call ~= last.call then
            for index = done + 1, prepared[step.call] or done do
                lines[#lines + 1] = line_for(step, preparations[index])
                done = index
            end
            lines[#lines + 1] = line_for(step, step.call)
        end
        if step ~= last then steps, last = steps + 1, step end
        if version.step and (not way[i + 1] or way[i + 1].step ~= step) then
            lines[#lines + 1] = ('gov.checkout(gov.log().current .. "%s")'):format(version.name:match "%.%d+$")
        end
    end
    return lines, steps
end

---@param file string
---@return {file: string, steps: integer}
function record.write(file)
    local lines, steps = step_lines()
    local body = table.concat(lines, "\n")
    local script = {
        "#!/usr/bin/env govsh",
        "-- govsh [MODEL] SCRIPT.lua [RESULT.onnx]",
        'local history = require "govsh.history"',
    }
    if body:find "model%(%)" then script[#script + 1] = "local model = history.model" end
    script[#script + 1] = history.path() and ("if not history.is_open() then gov.open(%s) end"):format(
        quote(history.path() --[[@as string]]))
    script[#script + 1] = "\n" .. body .. "\n\nif arg and arg[1] then gov.save(arg[1]) end\n"
    require("govsh.base.system").write_file(file, table.concat(script, "\n"))
    return { file = file, steps = steps }
end

return record
