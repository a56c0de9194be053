-- The real prompt, through a pseudo-terminal.
local Terminal = require "terminal"
local system = require "govsh.base.system"
local tap = require "tap"

local GOVSH, BERT = system.program "govsh", system.realpath "share/examples/bert.onnx"

local function start(request, home)
    request.env = request.env or {}
    for _, name in ipairs { "XDG_STATE_HOME", "XDG_CONFIG_HOME" } do
        table.insert(request.env, name .. "=" .. tap.path(home or "home"))
    end
    table.insert(request, 1, GOVSH)
    return Terminal.start(request):ends_in ">"
end

tap.test("Tab completes a command, an operator, a name, an option and a Lua field", function()
    local shell <close> = start { BERT }
    shell:type "nod\top:Softm\t":ends_in "@0> nodes op:Softmax":type "\n":ends_in "4 nodes\n@0>"
    shell:type "show /mo\tpoo\ta\tTanh":ends_in "show /model/pooler/activation/Tanh":press "C-u"
    shell:type "top cou\t3 by=w\t":ends_in "top count=3 by=weights":press "C-u"
    shell:type "n = nodes()[1]\n":ends_in "\n@0>":type "n.sub\t":ends_in "n.subgraphs":press "C-u"
    shell:type "match 'Relu(LeakyR\t<al\t":ends_in "match 'Relu(LeakyRelu<alpha="
end)

tap.test("a program on the line has the terminal, and Ctrl-C ends only that", function()
    local shell <close> = start { BERT }
    shell:type '!echo $((6 * 7)); read word; echo "$word$word"\n':shows "42":type "ab\n":ends_in "abab\n@0>"
    shell:type "!echo $((7 * 7)); sleep 60\n":shows "49":press "C-c":ends_in "interrupted\n@0>"
    shell:type "nodes op:Tanh | wc -l\n":ends_in "\n2\n@0>"
end)

tap.test("history outlives the shell, keeps a block whole, and can be searched", function()
    do
        local shell <close> = start({}, "history")
        shell:type "for i = 1, 2 do\n":ends_in ".....>":type "print(i * 111)\nend\n":ends_in "222\ngovsh>"
        shell:type "6 * 7\n":ends_in "42\ngovsh>":press "C-d":ends_in "[status 0]"
    end
    tap.contains(tap.read(tap.path "history/govsh/history"), "6 * 7")
    local shell <close> = start({}, "history")
    shell:press "Up":ends_in "govsh> 6 * 7":press("Up", "Enter"):ends_in "111\n222\ngovsh>"
    shell:press "C-r":type "* 7":shows "reverse-i-search":type "\n":ends_in "42\ngovsh>"
end)

tap.test("a pasted block mixes commands and Lua, and its tabs complete nothing", function()
    local shell <close> = start { BERT }
    shell:paste "nodes op:Tanh\nfunction twice(x)\n\treturn 2 * x\nend\n# a comment\ntwice(21)\n":shows "twice(21)"
    shell:type "\n":ends_in "1 node\n42\n@0>"
end)

tap.test("Ctrl-C drops a line, and stops a Lua loop however it holds on", function()
    local shell <close> = start { BERT }
    shell:type "if true then\n":ends_in "..>":press "C-c":ends_in "\n@0>"
    for index, loop in ipairs {
        "while true do end",
        "while true do pcall(function() while true do end end) end",
        "coroutine.wrap(function() while true do end end)()",
        "while true do pcall(nodes) end",
        "io.read()",
    } do
        shell:type(("print(%d * 1000) %s\n"):format(index, loop)):ends_in(index .. "000")
        shell:press "C-c":ends_in "interrupted\n@0>"
    end
    shell:type "#nodes()\n":ends_in "468\n@0>"
end)

tap.test("Ctrl-C stops a long evaluation, and the shell goes on", function()
    local shell <close> = start { tap.model_file [[
        g (float[1] x) => (float[1] y) <int64 n = {4000000000000}, bool go = {1}> {
            y = Loop<body = step (int64 i, bool c, float[1] a) => (bool d, float[1] b) {
                d = Identity(c)
                b = Sin(a)
            }>(n, go, x)
        }]] }
    shell:type "print(6 * 7) eval()\n":shows "42"
    system.run { "sleep", "0.2" }
    shell:press "C-c":ends_in "interrupted\n@0>":type "#nodes()\n":ends_in "3\n@0>"
end)

tap.test("after an error the versions are as they were, and unsaved changes are not dropped at once", function()
    local shell <close> = start { BERT }
    shell:type "infer\n":ends_in "@1>":type "open absent.onnx\n":shows "No such file":ends_in "\n@1>"
    shell:type "nodse\n":ends_in "did you mean 'nodes'?\n@1>"
    shell:type("open " .. BERT:gsub("bert", "resnet") .. "\n"):ends_in "nothing was opened\n@1>"
    shell:type "1\n":ends_in "1\n@1>"
    shell:press "C-d":ends_in "leaves\n@1>":press "C-d":ends_in "[status 0]"
end)

tap.test("tables fit the terminal, and long output goes to the pager", function()
    local shell <close> = start { BERT, columns = 50, rows = 12, env = { "PAGER=wc -l" } }
    shell:type "nodes op:Softmax\n":ends_in "4 nodes\n@0>"
    tap.equal(select(2, shell:screen():gsub("\nSoftmax [^\n]*…[^\n]*%]%f[\n]", "")), 4, shell:screen())
    shell:type "nodes\n":ends_in "469\n@0>"
end)

tap.test("colour honours NO_COLOR", function()
    for setting, coloured in pairs { ["NO_COLOR="] = true, ["NO_COLOR=1"] = false } do
        local shell <close> = start { BERT, env = { setting } }
        shell:type "nodes op:Tanh\n":ends_in "1 node\n@0>"
        tap.equal(shell:screen(true):find "\27" ~= nil, coloured, setting)
    end
end)

tap.test("the start-up file is the user's, never the current folder's", function()
    tap.write("own/govsh/init.lua", "answer = 42 set { seed = 7 } error 'on purpose'")
    for _, name in ipairs { "init.lua", "govsh/init.lua", ".config/govsh/init.lua", "dkjson.lua" } do
        tap.write("here/" .. name, "answer = 0")
    end
    do
        local shell <close> = start({ folder = tap.path "here" }, "own")
        shell:shows "init.lua:1: on purpose":type "answer + set().settings.seed\n":ends_in "49\ngovsh>"
    end
    local shell <close> = Terminal.start { GOVSH, folder = tap.path "here", env = { "XDG_CONFIG_HOME=.", "HOME=." } }
    shell:ends_in "govsh>":type "print(answer, require('dkjson').encode(5))\n":ends_in "nil     5\ngovsh>"
end)

tap.test("print shows an escape sequence in a name as text", function()
    local shell <close> = start { tap.model_file 'g (float[1] x) => (float[1] y) { ["a\27[2Jb"] y = Relu(x) }' }
    shell:type "print(nodes()[1].name)\n":ends_in "a\\x1b[2Jb\n@0>"
end)

local function completes_command_line(shell)
    shell:type "govsh --js\tshare/examples/be\t-c optimi\t":ends_in "govsh --json share/examples/bert.onnx -c optimize"
end

local PATH = "PATH=" .. GOVSH:match "^(.*)/" .. ":" .. os.getenv "PATH"

tap.test("bash completes the command line", function()
    local shell <close> = Terminal.start { "bash", "--norc", env = { PATH, "PS1=>", "HISTFILE=" } }
    completes_command_line(shell:ends_in ">":type "source scripts/completion/govsh.bash\n":ends_in "\n>")
end)

tap.test("zsh completes the command line", function()
    local shell <close> = Terminal.start { "zsh", "-f", env = { PATH, "PS1=>" } }
    shell:ends_in ">":type "fpath+=($PWD/scripts/completion); autoload compinit; compinit -u -D\n":ends_in "\n>"
    completes_command_line(shell)
end)

tap.done()
