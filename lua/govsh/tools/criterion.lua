-- The check that `bisect` and `reduce` put to a model, where it is not `verify`: a Lua function or a program.

local errors = require "govsh.base.errors"
local onnx = require "govsh.core.onnx"
local system = require "govsh.base.system"
local tensor_files = require "govsh.tensor.files"
local words = require "govsh.base.words"

local criterion = {}

---Says why a model fails, or nothing if it passes.
---@alias govsh.Criterion fun(model: Model, data?: table<string, Datum>): string?

---Writes a model, and beside it its inputs in ONNX's test-data layout.
---@param folder string
---@param model Model
---@param data? table<string, Datum>
---@return string path Of the model.
function criterion.write_case(folder, model, data)
    local made, problem = system.make_folder(folder)
    if not made then errors.raise("cannot make the folder %s: %s", folder, problem) end
    local path, entries = folder .. "/model.onnx", {}
    onnx.save(model, path)
    for _, input in ipairs(data and model.inputs or {}) do
        local datum = data and data[input.name]
        entries[#entries + 1] = datum and { name = input.name, datum = datum, type = input.declared }
    end
    if data then tensor_files.write_inputs(folder .. "/test_data_set_0/", entries) end
    return path
end

---@param line string
---@return string[]
local function split_program(line)
    local list, rest = words.split(line)
    if not rest or rest <= #line or #list == 0 then
        errors.raise("run is '%s', but must be one program with its arguments; for more, use sh -c", line)
    end
    local argv = {}
    for i, word in ipairs(list) do argv[i] = word.text end
    return argv
end

---@param program string|string[]
---@return govsh.Criterion
local function of_program(program)
    local argv = type(program) == "string" and split_program(program) or program --[[@as string[] ]]
    return function(model, data)
        local scratch <close> = system.scratch_folder()
        local call = table.move(argv, 1, #argv, 1, {})
        call[#call + 1] = criterion.write_case(scratch.path, model, data)
        local done = system.run(call)
        if done.status == 0 then return nil end
        local said = (done.stderr:find "%S" and done.stderr or done.stdout):match "([^\n]*%S)%s*$"
        return ("%s ended with %s%s"):format(argv[1], done.signal or ("status " .. done.status),
            said and ": " .. said or "")
    end
end

---@param check function|string At the prompt, an expression such as a function's name.
---@return govsh.Criterion
local function of_function(check)
    local chunk, problem = load("return " .. tostring(type(check) == "string" and check), "=check", "t")
    local call = type(check) == "function" and check or (chunk or errors.raise("%s", problem))()
    if type(call) ~= "function" then
        errors.raise("check is '%s', but must be a Lua function, or the name of one", tostring(check))
    end
    return function(model, data)
        local passed, why = call(model, data)
        if type(passed) == "table" and passed.ok ~= nil then passed, why = passed.ok, passed.summary end
        return not passed and (type(why) == "string" and why or "the check said no") or nil
    end
end

---@param options {check?: function|string, run?: string|string[], against?: any}
---@return govsh.Criterion? criterion Absent where the check is `verify`.
function criterion.of(options)
    if options.check and options.run then errors.raise "give check= or run=, not both" end
    return options.check and of_function(options.check) or options.run and of_program(options.run) or nil
end

return criterion
