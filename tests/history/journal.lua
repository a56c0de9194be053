-- Steps taken at the prompt come back after a kill, a hang-up or a change to their file.
local Terminal = require "terminal"
local system = require "govsh.base.system"
local tap = require "tap"

local GOVSH, BERT = system.program "govsh", tap.read "share/examples/bert.onnx"
local STEPS = "rename input_ids ids; dim batch=2; rewrite 'Sqrt(x) => Pow(x, 0.5)'"
local OFFER = "This model has 3 unsaved steps"

local function new_folder(name)
    assert(system.make_folder(tap.path(name)))
    system.write_file(tap.path(name .. "/m.onnx"), BERT)
    return tap.path(name)
end

local function start(folder, from)
    local env = { "XDG_STATE_HOME=" .. folder .. "/state" }
    local model = from and folder .. "/m.onnx" or "m.onnx"
    return Terminal.start { GOVSH, model, folder = from or folder, env = env }:ends_in ">"
end

local function send(shell, signal)
    shell:type(('os.execute "kill -%s $PPID"\n'):format(signal)):shows "[status 1"
end

local function kept(folder)
    return system.names(folder .. "/state/govsh/steps")
end

for _, signal in ipairs { "KILL", "HUP" } do
    tap.test("three steps come back after SIG" .. signal, function()
        local folder = new_folder(signal)
        local first <close> = start(folder)
        first:type(STEPS .. "\n"):ends_in "\n@3>"
        send(first, signal)
        local steps = folder .. "/state/govsh/steps/"
        local modes = system.run { "stat", "--format=%a", steps, steps .. kept(folder)[1] }
        tap.equal(modes.stdout, "700\n600\n")
        local second <close> = start(folder):shows(OFFER)
        second:type "recover\n":shows "replayed 3 steps":ends_in "\n@3>":type "save back.onnx\n":shows "saved back.onnx"
        second:ends_in "\n@3>"
        system.run({ GOVSH, "m.onnx", "-c", STEPS .. "; save typed.onnx" }, { folder = folder })
        tap.ok(tap.read(folder .. "/back.onnx") == tap.read(folder .. "/typed.onnx"))
        tap.same(kept(folder), {})
    end)
end

tap.test("branches, tags and files come back, from another folder and through a second crash", function()
    local folder = new_folder "tree"
    system.write_file(folder .. "/rules.lua", 'return { { name = "root", from = "Sqrt(x)", to = "Pow(x, 0.5)" } }')
    local first <close> = start(folder)
    first:type "use rules.lua; pass root; tag rooted; undo; rename input_ids a; rename a b; undo\n":ends_in "\n@2>"
    send(first, "KILL")
    for _ = 1, 2 do
        local shell <close> = start(folder, "/"):shows(OFFER)
        shell:type "recover\n":ends_in "\n@2>":type "checkout @rooted\n":ends_in "pass root\n@1>"
        shell:type "checkout @2\n":ends_in "\n@2>"
        send(shell, "KILL")
        tap.equal(#kept(folder), 1)
    end
end)

tap.test("they are offered when a file that was changed is opened again", function()
    local folder = new_folder "changed"
    local shell <close> = start(folder)
    shell:type(STEPS .. "\n"):ends_in "\n@3>"
    system.run({ GOVSH, "m.onnx", "-c", "metadata note=new; save new.onnx" }, { folder = folder })
    system.run({ "cp", "new.onnx", "m.onnx" }, { folder = folder })
    shell:type "save out.onnx\n":shows "by another program":type "open m.onnx\n":shows(OFFER)
    shell:type "recover; metadata\n":shows "replayed 3 steps":ends_in "new\n@3>"
end)

tap.test("after a save over the source, only the later steps are kept", function()
    local folder = new_folder "saved"
    local first <close> = start(folder)
    first:type "rename input_ids a; save m.onnx; rename a b\n":ends_in "\n@2>"
    send(first, "KILL")
    local second <close> = start(folder):shows "has 1 unsaved step "
    second:type "recover\n":ends_in "rename a b\n@1>"
end)

tap.test("a running shell's steps are not offered, and those that are given up are forgotten", function()
    local folder = new_folder "two"
    local first <close> = start(folder)
    first:type(STEPS .. "\n"):ends_in "\n@3>"
    local second <close> = start(folder)
    second:type "recover\n":shows "no unsaved steps"
    first:press "C-d":ends_in "leaves\n@3>":press "C-d":ends_in "[status 0]"
    tap.same(kept(folder), {})
    second:type "rename input_ids a; open m.onnx; recover discard=true\n":ends_in "forgot 1 step\n@0>"
    tap.same(kept(folder), {})
end)

tap.test("a step that cannot be kept says so", function()
    local shell <close> = start(new_folder "function")
    shell:type 'step({}, function(draft) draft:set_header { doc = "new" } end)\n':shows "only `save` will keep it"
end)

tap.done()
