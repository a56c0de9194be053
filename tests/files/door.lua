-- Each command that writes a file goes through the one door, and the sources hold no other way.
local command = require "govsh.command"
local system = require "govsh.base.system"
local tap = require "tap"

-- For each parameter that names a file to write: the ending that it wants, and lines that write to FILE. Where that
-- is a folder, `inside` is a file that it gets.
local BREAK = "rewrite 'Relu(x) => Abs(x)' force=true; "
local WRITERS = {
    ["save file"] = { ".onnx", "save FILE" },
    ["record file"] = { ".lua", "record FILE" },
    ["draw file"] = { ".dot", "draw FILE" },
    ["report file"] = { ".html", "report FILE" },
    ["cost csv"] = { ".csv", "cost csv=FILE" },
    ["eval save"] = { { ".npy", ".npz", ".pb" }, "eval save=FILE" },
    ["verify save"] = { ".npz", BREAK .. "verify save=FILE" },
    ["extract save"] = { "", "extract inputs=h save=FILE", inside = "output_0.pb" },
    ["reduce folder"] = { "", BREAK .. "reduce FILE", inside = "test_data_set_0/input_0.pb" },
}
-- The parameters that only read, by command and name or by name alone.
local READERS = { ["open file"] = true, ["use file"] = true, inputs = true, samples = true, redraw = true }

local MODEL = [[<ir_version: 10, opset_import: ["" : 21]>
g (float[4] x) => (float[4] y) <float[4] w = ["location": "weights"]> { h = Add(x, w) y = Relu(h) }]]
local WEIGHTS = string.pack("<ffff", 1, -2, 3, -4)

tap.test("each parameter that names a file is known to read it, or is tried below", function()
    local unknown = {}
    for name, entry in pairs(command.table) do
        for _, parameters in ipairs { entry.args, entry.options } do
            for _, parameter in ipairs(parameters) do
                local key = name .. " " .. parameter.name
                local is_known = WRITERS[key] or READERS[key] or READERS[parameter.name]
                if parameter.type == "file" and not is_known then table.insert(unknown, key) end
            end
        end
    end
    tap.same(unknown, {})
end)

-- The door alone keeps a file as private as the model, and knows a link to the model's data for what it is.
local function try_writer(key, ending, writer)
    local folder = tap.path((key .. ending):gsub(" ", "-") .. "")
    local target = "out" .. ending .. (writer.inside and "/" .. writer.inside or "")
    local function run(...) return system.run({ ... }, { folder = folder }) end
    local lines = writer[2]:gsub("FILE", "out" .. ending)
    local function write() return run(system.program "govsh", "m.onnxtxt", "-c", lines) end
    assert(system.make_folder(folder))
    system.write_file(folder .. "/weights", WEIGHTS)
    system.write_file(folder .. "/m.onnxtxt", MODEL)
    run("chmod", "600", "m.onnxtxt")
    local said = write().stderr
    tap.equal(run("stat", "--format=%a", target).stdout, "600\n", said)
    run("ln", "--symbolic", "--force", folder .. "/weights", target)
    said = write().stderr
    tap.ok(said:find "holds the weights of", said)
    tap.equal(tap.read(folder .. "/weights"), WEIGHTS)
end

for _, key in ipairs(require("govsh.base.format").keys(WRITERS)) do
    local endings = WRITERS[key][1]
    for _, ending in ipairs(type(endings) == "table" and endings or { endings }) do
        tap.test(("%s%s uses the door"):format(key, ending), function() try_writer(key, ending, WRITERS[key]) end)
    end
end

-- Each way to write, and the only files that may use it. Readline keeps its own history, scratch files are ours,
-- and a shell command is the user's.
local WAYS = {
    ['io%.open%b()'] = { unless = '"rb?"%)$' },
    ['io%.open%s*["\']'] = {},
    ["io%.output"] = {}, ["io%.popen"] = {}, ["os%.rename"] = {}, ["os%.tmpname"] = {},
    ["os%.execute"] = { "lua/govsh/shell/redirect.lua" },
    ["os%.remove"] = { "lua/govsh/base/system.lua", "lua/govsh/shell/transfer.lua" },
    ["%f[%w_]replace_begin[%w_]*%("] = { "src/base/replace.c", "src/onnx/door.c" },
    ["%f[%w_]draft_create%("] = { "src/base/drafts.c", "src/base/replace.c" },
    ["%f[%w_]rename%("] = { "src/base/drafts.c", "src/onnx/traverse.c", only = "%.c$" },
    ["%f[%w_]unlink%("] = { "src/base/drafts.c", "src/onnx/door.c" },
    ["O_CREAT"] = { "src/base/drafts.c", "src/shell/editor.c" },
    ["O_WRONLY"] = { "src/base/drafts.c", "src/onnx/door.c", "src/shell/editor.c" },
    ["%f[%w_]fopen%b()"] = { unless = '"r[be]*"%)$' },
    ["%f[%w_]freopen%b()"] = { unless = '"r[be]*", ' },
    ["O_TMPFILE"] = { "src/tensor/spill.c" },
    ["O_TRUNC"] = {}, ["%f[%w_]creat%("] = {}, ["ZIP_TRUNCATE"] = {},
    ["RenderFilename"] = {},
}

local function ways_round(path, text, found)
    for pattern, way in pairs(WAYS) do
        local allowed = way.only and not path:find(way.only)
        for _, home in ipairs(way) do allowed = allowed or home == path end
        for use in text:gmatch(pattern) do
            local only_reads = way.unless and use:find(way.unless)
            if not allowed and not only_reads then table.insert(found, path .. ": " .. use) end
        end
    end
    return found
end

tap.test("a way round the door is found", function()
    tap.equal(#ways_round("lua/govsh/x.lua", 'io.open(path, "w") io.open(path, "rb") os.remove(path)', {}), 2)
    tap.equal(#ways_round("src/x.c", 'fopen(path, "wb"); rename(a, b); edit_rename(a);', {}), 2)
end)

tap.test("the sources hold none", function()
    tap.same(tap.scan("src", "%.c$", ways_round, {}), {})
    tap.same(tap.scan("lua/govsh", "%.lua$", ways_round, {}), {})
end)

tap.done()
