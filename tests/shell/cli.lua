local dkjson = require "dkjson"
local system = require "govsh.base.system"
local tap = require "tap"

local BERT = "share/examples/bert.onnx"

local function prints(request, stdout)
    local ran = tap.govsh(request)
    tap.same({ ran.stdout, ran.stderr, ran.status }, { stdout, "", 0 })
end

local function fails(request, status, part)
    local ran = tap.govsh(request)
    tap.contains(ran.stderr, part)
    tap.equal(ran.status, status)
    return ran
end

tap.test("options stand before or after the model, and actions run in their order", function()
    prints({ "-e", "print(1)", BERT, "-c", "info().nodes", "-e", "print(gov.info().opset)" }, "1\n468\n14\n")
    prints({ "-e", "x = 5", "-i", input = "x + 1" }, "6\n")
    prints({ "--version" }, "govsh " .. gov.version .. "\n")
end)

tap.test("--help and the shells' completion know every option", function()
    local texts = { tap.govsh { "--help" }.stdout, tap.read "scripts/completion/govsh.bash" }
    texts[3] = tap.read "scripts/completion/_govsh"
    for _, row in ipairs(require("govsh.cli.options").FLAGS) do
        for _, text in ipairs(texts) do
            tap.ok(text:find("[ *)'\"]" .. row.flag:gsub("%-", "%%-") .. "%f[%W]"), row.flag)
        end
    end
end)

tap.test("wrong usage is status 2, with the nearest right word", function()
    fails({ "--jsno" }, 2, "did you mean '--json'")
    fails({ "-c" }, 2, "-c needs LINES")
    fails({ BERT, BERT }, 2, "second model; to compare")
    fails({ BERT, "optimize" }, 2, "govsh MODEL -c 'optimize'")
    fails({ "absent.onnx" }, 2, "absent.onnx")
    fails({ "absent.lua" }, 2, "absent.lua")
    fails({ "-c", "info" }, 2, "no model is open")
    fails({ BERT, "-c", "top cuont=3" }, 2, "did you mean 'count'")
    fails({ BERT, "-c", "top by=wieghts" }, 2, "did you mean 'weights'")
    fails({ BERT, "-c", "show elements=-1" }, 2, "at least 0")
    fails({ BERT, "-c", "info extra" }, 2, "one argument too many")
    fails({ BERT, "-c", "nodes 'op:Add" }, 2, "quote is not closed")
    fails({ "-c", "set\u{a0}seed=1" }, 2, "no-break space")
    fails({ "-c", "set sede=1" }, 2, "did you mean 'seed'")
end)

tap.test("the first failure ends the run, and names its line", function()
    local ran = fails({ input = "print(1)\n\nif true then\nend\nerror 'no'\nprint(2)\n" }, 2, "standard input, line 5")
    tap.equal(ran.stdout, "1\n")
    fails({ input = "for i = 1, 2 do\n" }, 2, "'end' expected")
end)

tap.test("a check that says no is status 1 as a command, and only a verdict from Lua", function()
    local faulty = tap.model_file "g (float[1] x) => (float[1] y) { y = Add(x, lost) }"
    tap.equal(tap.govsh { faulty, "-c", "check" }.status, 1)
    prints({ faulty, "-e", "print(check().ok)" }, "false\n")
end)

tap.test("a refused change is status 1 unless it is caught", function()
    local relu = tap.model_file "g (float[4] x) => (float[4] y) { y = Relu(x) }"
    tap.equal(tap.govsh { relu, "-e", "rewrite 'Relu(x) => Abs(x)'" }.status, 1)
    prints({ relu, "-e", "print((pcall(rewrite, 'Relu(x) => Abs(x)')), info().version)" }, "false\t@0\n")
end)

tap.test("a line is a command unless ( { or = follows the name, and is judged afresh after ;", function()
    prints({ "-c", "set seed=1; print(set().settings.seed); print(2)\nset { seed = 3 }.settings.seed" }, "1\n2\n3\n")
    prints({ "-c", "top = 4\nprint(top)\n# a comment\n#'abc'\n1 +\n2" }, "4\n3\n3\n")
end)

tap.test("the selection of an option goes on past | & and -", function()
    local ran = tap.govsh { BERT, "-c", "match Erf(x) of=op:Erf - *layer.0* - *layer.1* limit=1" }
    tap.contains(ran.stdout, "2 matches")
end)

tap.test("piped lines may have CRLF and a byte-order mark", function()
    prints({ input = "\239\187\191set seed=4\r\nif true then\r\nprint(set().settings.seed)\r\nend\r\n" }, "4\n")
    prints({ input = "# a comment\rprint(5)\r" }, "5\n")
end)

tap.test("a script with a pasted no-break space or colour code says so", function()
    for text, cause in pairs { ["local\u{a0}a = 1"] = "no-break space", ["\27[1mprint(1)"] = "colour code" } do
        system.write_file(tap.path "pasted.lua", "-- a script\n" .. text)
        local said = system.run({ system.program "govsh", tap.path "pasted.lua" }).stderr
        tap.ok(said:find(cause, 1, true), said)
    end
end)

tap.test("a statement may be a thousand lines long", function()
    prints({ input = "t = {\n" .. ("1,\n"):rep(1000) .. "}\n#t\n" }, "1000\n")
end)

tap.test("a table whose one key is n stays an object in JSON", function()
    local encode = require("govsh.base.json").encode
    tap.equal(encode { n = 3 }, '{"n":3}')
    tap.equal(encode { sizes = { n = 1 << 53 } }, '{"sizes":{"n":9007199254740992}}')
end)

tap.test("--json gives one object for each command, and for a failure", function()
    local ran = fails({ "--json", BERT, "-c", "nodes op:Tanh; 0 / 0, 0.1\nshow nothing" }, 2, "nothing")
    local objects = {}
    for line in ran.stdout:gmatch "[^\n]+" do
        objects[#objects + 1] = dkjson.decode(line)
    end
    tap.same({ #objects, objects[1].command, objects[1].count, objects[1].nodes[1].op }, { 3, "nodes", 1, "Tanh" })
    tap.same(objects[2].values, { "NaN", 0.1 })
    tap.same({ objects[3].command, objects[3].status }, { "show", 2 })
end)

tap.test("a #! script gets its arguments, and the modules beside it", function()
    tap.write("my tools/helper.lua", "return 'helped'")
    local script = tap.write("my tools/count",
        "#!/usr/bin/env govsh\ngov.open(arg[1])\nprint(#gov.nodes(), require 'helper', nodes, select(2, ...))")
    system.run { "chmod", "+x", script }
    local path = "PATH=" .. system.program("govsh"):match "^(.*)/" .. ":" .. os.getenv "PATH"
    tap.equal(system.run { "env", path, script, BERT, "--json", "a b" }.stdout, "468\thelped\tnil\t--json\ta b\n")
end)

tap.test("an error in a script gives its file and line, also from inside a command", function()
    fails({ tap.write("bad.lua", "\n\nlocal x = = 1") }, 2, "bad.lua:3:")
    fails({ BERT, tap.write("call.lua", "#!/usr/bin/env govsh\ngov.nodes 'op:Sofmax'\n") }, 2, "call.lua:2: no op")
    fails({ tap.write("typo.lua", "gov.optimise()") }, 2, "did you mean 'optimize'")
end)

tap.test("a result that cannot be written is an error", function()
    for _, action in ipairs { "-c info", "-e 'print(1)'", "-e 'io.write(1)'" } do
        local ran = system.run { "sh", "-c", '"$0" "$1" ' .. action .. " >/dev/full", system.program "govsh", BERT }
        tap.same({ ran.status, ran.stderr:match "standard output" }, { 2, "standard output" }, action)
    end
end)

tap.test("no name hides one of Lua's own", function()
    tap.raises(function() require("govsh.command").define { name = "select", run = print } end, "a name in Lua")
    for name in pairs(require("govsh.command").exports) do
        tap.equal(rawget(_G, name), nil, name)
    end
end)

tap.done()
