-- Holds each entry of the command table to what it says of itself. GOVSH_EXAMPLES names one command to run alone.
local command = require "govsh.command"
local dkjson = require "dkjson"
local examples = require "examples"
local format = require "govsh.base.format"
local tap = require "tap"

local function run_example(entry, flags)
    local block = { language = "govsh", lines = { entry.example }, flags = flags }
    block.status, block.model = entry.example_status, entry.example_model
    return examples.run(block, examples.folder())
end

local function check_described(entry)
    for _, field in ipairs { "group", "summary", "help", "example", "returns" } do
        tap.ok(entry[field], field)
    end
    for _, list in ipairs { entry.args, entry.options, entry.returns } do
        for _, item in ipairs(list) do
            tap.ok(item.help, "the help of " .. item.name)
        end
    end
    tap.ok(entry.example:find("%f[%w]" .. entry.name .. "%f[%W]"), "the example uses the command")
end

local function check_fields(object)
    local listed = { command = true, error = true, status = true }
    for _, field in ipairs(command.table[object.command].returns) do
        listed[field.name] = true
    end
    for key in pairs(object.error and {} or object) do
        tap.ok(listed[key], ("`returns` of %s lists the JSON field %s"):format(object.command, key))
    end
end

local function check_json(entry)
    for line in run_example(entry, "--json 2>/dev/null"):gmatch "[^\n]+" do
        local object = tap.ok(dkjson.decode(line), line)
        if command.table[object.command] then check_fields(object) end
    end
end

for _, name in ipairs(os.getenv "GOVSH_EXAMPLES" and { os.getenv "GOVSH_EXAMPLES" } or format.keys(command.table)) do
    local entry = command.table[name]
    tap.test(name .. " is described, and its example runs", function()
        check_described(entry)
        run_example(entry)
    end)
    -- The JSON is made in Lua, so the sanitizers would see nothing new.
    if not os.getenv "GOVSH_SANITIZED" then
        tap.test(name .. " prints the JSON that it documents", function() check_json(entry) end)
    end
end

tap.done()
