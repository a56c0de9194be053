-- TAP for tests in Lua. Each `tap.test` is one test point, which fails if its function raises.
-- A file ends with `tap.done()`. Tests run from the top of the repository.

local system = require "govsh.base.system"

local tap = {}

local count, failures, folder, written = 0, 0, nil, 0

local function describe(value, depth)
    if type(value) == "string" then return ("%q"):format(value) end
    if type(value) ~= "table" or (depth or 0) > 4 then return tostring(value) end
    local parts = {}
    for index, item in ipairs(value) do
        parts[index] = describe(item, (depth or 0) + 1)
    end
    local listed = #parts
    for key, item in pairs(value) do
        if math.type(key) ~= "integer" or key < 1 or key > listed then
            parts[#parts + 1] = tostring(key) .. " = " .. describe(item, (depth or 0) + 1)
        end
    end
    return "{ " .. table.concat(parts, ", ") .. " }"
end

local function check(passed, got, want, note)
    if passed then return end
    error(("%sgot %s, expected %s"):format(note and note .. ": " or "", describe(got), want), 3)
end

local function alike(got, want, leaves_alike)
    if type(got) ~= "table" or type(want) ~= "table" then return leaves_alike(got, want) end
    for key in pairs(got) do
        if want[key] == nil then return false end
    end
    for key, item in pairs(want) do
        if not alike(got[key], item, leaves_alike) then return false end
    end
    return true
end

local function identical(got, want)
    return got == want or (got ~= got and want ~= want)
end

function tap.test(name, body)
    count = count + 1
    local passed, problem = xpcall(body, function(raised) return debug.traceback(tostring(raised), 2) end)
    print(("%s %d - %s"):format(passed and "ok" or "not ok", count, (name:gsub("[#\n]", " "))))
    io.stdout:flush()
    if passed then return end
    failures = failures + 1
    local trace = problem:gsub("\n%s*%[C%]: in function 'xpcall'.*", "")
    io.stderr:write("# ", name, "\n#   ", trace:gsub("\n", "\n#   "), "\n")
end

function tap.skip(name, reason)
    count = count + 1
    print(("ok %d - %s # SKIP %s"):format(count, name, reason))
end

function tap.ok(value, note)
    check(value, value, "a true value", note)
    return value
end

function tap.equal(got, want, note)
    check(got == want, got, describe(want), note)
end

-- Tables are compared by their contents, and NaN is NaN.
function tap.same(got, want, note)
    check(alike(got, want, identical), got, describe(want), note)
end

-- Numbers, or tables of them, within `tolerance` (1e-6) times the larger of 1 and what is wanted.
function tap.close(got, want, tolerance, note)
    local function near(a, b)
        if identical(a, b) then return true end
        if type(a) ~= "number" or type(b) ~= "number" or math.abs(b) == math.huge then return false end
        return math.abs(a - b) <= (tolerance or 1e-6) * math.max(1, math.abs(b))
    end
    check(alike(got, want, near), got, "about " .. describe(want), note)
end

-- `part` is plain text, not a pattern.
function tap.contains(text, part, note)
    check(tostring(text):find(part, 1, true), text, "it to contain " .. describe(part), note)
end

-- Returns what was raised, whose message must contain the plain text `part`.
function tap.raises(body, part, note)
    local passed, raised = pcall(body)
    check(not passed, "no error", "an error with " .. describe(part), note)
    check(tostring(raised):find(part, 1, true), tostring(raised), "an error with " .. describe(part), note)
    return raised
end

-- A path in a folder that `tap.done` removes; without a name, the folder.
function tap.path(name)
    folder = folder or system.run({ "mktemp", "-d" }).stdout:gsub("\n", "")
    return name and folder .. "/" .. name or folder
end

function tap.write(name, bytes)
    local path = tap.path(name)
    assert(system.make_folder(path:match "^(.*)/"))
    system.write_file(path, bytes)
    return path
end

tap.read = system.read_file

-- Calls `inspect(path, text, found)` on each file below a folder whose name matches the pattern, and returns `found`.
function tap.scan(top, pattern, inspect, found)
    for _, name in ipairs(system.names(top)) do
        local path = top .. "/" .. name
        if system.stat(path) == "folder" then
            tap.scan(path, pattern, inspect, found)
        elseif name:find(pattern) then
            inspect(path, tap.read(path), found)
        end
    end
    return found
end

-- Writes a model in ONNX's text syntax to a file. A text that starts with its graph gets IR 10 and `opset` (21).
function tap.model_file(text, opset)
    if not text:find "^%s*<" then text = ('<ir_version: 10, opset_import: ["" : %d]>\n%s'):format(opset or 21, text) end
    written = written + 1
    return tap.write(("model%d.onnxtxt"):format(written), text)
end

-- Opens such a text as the current model.
function tap.open(text, opset)
    return require("govsh").open(tap.model_file(text, opset))
end

-- The operators of the current model in their order, without Constants.
function tap.operators()
    local ops = {}
    for _, node in ipairs(require("govsh.history").model().nodes) do
        ops[#ops + 1] = node.op ~= "Constant" and node.op or nil
    end
    return table.concat(ops, " ")
end

-- Runs govsh as a process: tap.govsh { "m.onnx", "-c", "info", input = "", folder = ".", env = { NO_COLOR = "1" } }.
-- Returns { status, stdout, stderr }.
function tap.govsh(request)
    local argv = { "env" }
    for name, value in pairs(request.env or {}) do
        argv[#argv + 1] = name .. "=" .. value
    end
    argv[#argv + 1] = system.program "govsh"
    table.move(request, 1, #request, #argv + 1, argv)
    return system.run(argv, { input = request.input, folder = request.folder, timeout = request.timeout or 120 })
end

function tap.done()
    print("1.." .. count)
    if folder then system.run { "rm", "-rf", folder } end
    os.exit(failures == 0, true)
end

return tap
