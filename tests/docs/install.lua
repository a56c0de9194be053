-- The installed tree, after it has been moved.
local command = require "govsh.command"
local system = require "govsh.base.system"
local tap = require "tap"

local prefix = tap.path "moved é $here"

local function succeeds(argv, folder)
    local ran = system.run(argv, { folder = folder })
    tap.same({ ran.status, ran.stderr }, { 0, "" })
    return ran.stdout
end

tap.test("it installs", function()
    succeeds { "cmake", "--install", os.getenv "GOVSH_BUILD", "--prefix", tap.path "first" }
    assert(os.rename(tap.path "first", prefix))
end)

tap.test("through a link, govsh uses its own tree to optimize, verify and draw", function()
    succeeds { "ln", "-s", prefix .. "/bin/govsh", tap.path "link" }
    local session = "optimize; verify; draw d.svg against=@0; debug.getinfo(gov.info).source"
    local printed = succeeds({ "./link", prefix .. "/share/govsh/examples/resnet.onnx", "-c", session }, tap.path())
    tap.contains(printed, prefix .. "/share/govsh/lua/govsh/init.lua")
    tap.contains(tap.read(tap.path "d.svg"), "BatchNormalization")
end)

local function manual(page)
    return succeeds { "groff", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=200n", prefix .. "/share/man/" .. page }
end

tap.test("the man pages format without a warning, and cover every command", function()
    local program, api = manual "man1/govsh.1", manual "man3/govsh-lua.3"
    for name, entry in pairs(command.table) do
        tap.contains(program, entry.summary:match "^[%w ]*")
        tap.contains(api, "gov." .. name .. "(")
    end
    tap.contains(api, "producer")
    tap.contains(manual "man7/govsh-patterns.7", require("govsh.rewrite.rulebook").all()[1].name)
end)

tap.test("the annotations declare every command", function()
    local declared = assert(loadfile(prefix .. "/share/govsh/annotations/gov.lua", "t", {}))()
    for name in pairs(command.table) do
        tap.equal(type(declared[name]), "function", name)
    end
end)

tap.done()
