local tap = require "tap"
local system = require "govsh.base.system"

tap.test("a child gets its words as they are, and its input", function()
    local ran = system.run({ "sh", "-c", 'cat; printf %s "$1" >&2; exit 7', "sh", "a b; $(c)" }, { input = "x\0y" })
    tap.same(ran, { stdout = "x\0y", stderr = "a b; $(c)", status = 7, timed_out = false })
end)

tap.test("input and output may be larger than a pipe", function()
    local large = ("0123456789"):rep(100000)
    tap.ok(system.run({ "cat" }, { input = large }).stdout == large)
end)

tap.test("a child is killed when its time is up", function()
    local ran = system.run({ "sleep", "60" }, { timeout = 0.02 })
    tap.same({ ran.timed_out, ran.signal, ran.status }, { true, "Killed", 137 })
end)

tap.test("a missing program is named", function()
    tap.raises(function() system.run { tap.path "absent" } end, "absent: No such file")
end)

tap.test("folders are made, written to and listed", function()
    tap.write("a/b c/é.txt", "one")
    tap.write("a/b c/d.txt", "two")
    tap.same(system.names(tap.path "a/b c"), { "d.txt", "é.txt" })
    local kind, bytes = system.stat(tap.path "a/b c/d.txt")
    tap.same({ kind, bytes }, { "file", 3 })
    tap.raises(function() system.write_file(tap.path "none/f", "") end, "none/f: No such file")
    tap.raises(function() system.read_file(tap.path "a") end, "Is a directory")
end)

tap.test("no module is loaded from the current folder", function()
    tap.equal((package.path .. ";" .. package.cpath):find ";%./", nil)
end)

tap.done()
