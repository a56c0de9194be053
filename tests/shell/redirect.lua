local system = require "govsh.base.system"
local tap = require "tap"

local MODEL = tap.model_file "g (float[2] x) => (float[2] y) { cat = Neg(x) b = Neg(cat) y = Softmax(b) }"

local function run(lines, ...)
    return tap.govsh { MODEL, "-c", lines, ... }
end

tap.test("| joins selections, unless a program follows that is no name in the model", function()
    tap.contains(run("nodes b | cat").stdout, "2 nodes")
    tap.equal(run("nodes b |cat").stdout, run("nodes b").stdout)
    tap.equal(run("nodes b | op:Softmax | tail -1 | tr a-z A-Z; 6 * 7").stdout, "2 NODES\n42\n")
    tap.equal(run("match 'Neg(x)' of=b | cat | head -1").stdout, "2 matches\n")
    tap.contains(run("nodes b | bb_").stderr, "no node or value is named 'bb_'")
end)

tap.test("a mistyped program stops the command before it runs, and a failing one is an error", function()
    tap.contains(run("optimize | no_such_program").stderr, "no program 'no_such_program'")
    tap.equal(run("info | false; info").status, 2)
    tap.contains(run("!exit 7").stderr, "`exit 7` ended with status 7")
    tap.contains(run("info |").stderr, "needs a program")
end)

tap.test("> and >> write plain text, or JSON, and keep the command's status", function()
    local path = tap.path "é out.txt"
    tap.equal(run(("set color=on; nodes b > '%s'; nodes y >>'%s'"):format(path, path)).status, 0)
    tap.equal(tap.read(path), run("nodes b; nodes y").stdout)
    run(("nodes b > '%s'"):format(path), "--json")
    tap.contains(tap.read(path), '{"command":"nodes","count":1,')
    tap.equal(run(("attr y axis=0 force=true; remove b force=true; verify > '%s'"):format(path)).status, 1)
end)

tap.test("a command that fails leaves the file as it was", function()
    local path = tap.write("kept.txt", "kept")
    tap.equal(run("nodes nothing > " .. path).status, 2)
    tap.equal(tap.read(path), "kept")
    tap.contains(run(("info > %s more"):format(path)).stderr, "needs one file")
end)

tap.test("> does not replace the open model", function()
    local before = tap.read(MODEL)
    for _, arrows in ipairs { ">", ">>" } do tap.equal(run(("info %s '%s'"):format(arrows, MODEL)).status, 2) end
    tap.equal(tap.read(MODEL), before)
end)

tap.test("a quoted or a pattern's > is no redirection, and the step's label has none", function()
    tap.contains(run("match Softmax<axis=-1 >(x)").stdout, "1 match")
    tap.contains(run("nodes '>b'").stderr, "no node or value is named '>b'")
    local path = tap.path "step.txt"
    local ran = run(("rewrite Neg(Neg(x)) => x > %s; log().versions[2].label"):format(path))
    tap.equal(ran.stdout:match "[^\n]*", "rewrite Neg(Neg(x)) => x")
    tap.ok(system.stat(path))
end)

tap.test("_ is the last result, in Lua and as a selection", function()
    tap.equal(run("6 * 7\nx = 1\n_ + 1").stdout, "42\n43\n")
    tap.equal(run("match 'Neg(Neg(x))' > /dev/null; nodes _").stdout, run("nodes op:Neg").stdout)
    tap.equal(run("_").status, 0)
end)

tap.test("--help describes a command, and does not run it", function()
    local help = run("help optimize").stdout
    tap.equal(run("optimize skip=x --help; log().current").stdout, help .. "@0\n")
    tap.equal(tap.govsh({ "optimize", "--help" }).stdout, help)
    tap.contains(run("nodes '--help'").stderr, "no node or value")
end)

tap.done()
