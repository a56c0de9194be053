-- Text from outside: the user's locale, and what a model's names hold.
local Terminal = require "terminal"
local display = require "govsh.core.display"
local system = require "govsh.base.system"
local tap = require "tap"

tap.test("a decimal-comma locale changes nothing, at the prompt either", function()
    local env = { LOCPATH = tap.path(), LC_ALL = "de_DE" }
    tap.equal(system.run { "localedef", "-i", "de_DE", "-f", "ISO-8859-1", tap.path "de_DE" }.status, 0)
    local in_locale = { "LOCPATH=" .. env.LOCPATH, "LC_ALL=de_DE" }
    tap.equal(system.run { "env", in_locale[1], in_locale[2], "locale", "decimal_point" }.stdout, ",\n")

    local model = tap.model_file "g (float[1] x) => (float[1] y) <float w = {0.25}> { y = Mul(x, w) }"
    local session = "rewrite 'x * 0.25 => x / 4.0' rtol=0.5; show; top; draw d.svg; io.open('d.svg'):read 'a'"
    local plain = tap.govsh { model, "-c", session, folder = tap.path() }
    tap.contains(plain.stdout, "Div(")
    tap.same(tap.govsh { model, "-c", session, folder = tap.path(), env = env }, plain)

    local shell <close> = Terminal.start { system.program "govsh", model, env = in_locale }
    shell:ends_in "@0>":type "show w; match('x * 0.25').count / 2\n":shows "starts with 0.25":ends_in "0.5\n@0>"
end)

tap.test("on a narrow terminal lines break between words, but never above a caret", function()
    local model = tap.model_file "g (float[1] x) => (float[1] y) { y = Relu(x) }"
    local shell <close> = Terminal.start { system.program "govsh", model, columns = 40 }
    shell:ends_in "@0>":type "undo\n":shows "error: there is nothing to undo: this is\n    the model as it was opened\n"
    shell:type "match 'Relu(first) + Relu(second) + Relu(third) +'\n"
        :shows "\n    Relu(first) + Relu(second) + Relu(th\n"
end)

local EVIL = "\27]0;title\7\27[2J\u{9b}1m\u{202e}\r\n$(touch pwned)]]'--"

tap.test("no command lets a model's text reach the terminal, or run", function()
    local text = [[
        <ir_version: 10, opset_import: ["" : 21, "dEVIL" : 1], producer_name: "EVIL",
            metadata_props: ["kEVIL" : "EVIL"]>
        "gEVIL" (float["nEVIL"] "xEVIL", string[1] s) => (float["nEVIL"] "yEVIL", string[1] t)
            <string[1] "wEVIL" = {"EVIL"}> {
            ["aEVIL"] "pEVIL" = Relu("xEVIL")
            ["bEVIL"] "yEVIL" = Relu("pEVIL")
            t = StringConcat(s, "wEVIL")
        }]]
    local model = tap.model_file((text:gsub("EVIL", function() return EVIL end)))
    local session = {
        "info", "nodes", "show", "show w*", "top", "eval", "stats *", "profile", "input", "match Relu(x)",
        "why 'Relu(Neg(x))'", "nodes()[1], info().metadata", "rewrite 'Relu(Relu(x)) => Relu(x)'",
        "rename(info().outputs[1].name, 'y')", "diff @0", "log", "verify", "record replay.lua",
        "error(info().producer)",
    }
    for _, flag in ipairs { "--json", "--" } do
        local ran = tap.govsh { "-c", table.concat(session, "\n"), flag, model, folder = tap.path() }
        tap.contains(ran.stderr, "error: lua:1: \\x1b]0;title")
        for _, printed in ipairs { ran.stdout, ran.stderr, tap.read(tap.path "replay.lua") } do
            tap.equal(display.escape(printed, true), printed)
        end
    end
    local replayed = tap.govsh { model, "replay.lua", folder = tap.path() }
    tap.same({ replayed.status, (system.stat(tap.path "pwned")) }, { 0 }, replayed.stderr)
end)

tap.test("controls and broken UTF-8 are spelled out, and letters are kept", function()
    tap.equal(display.escape "é\27\n\u{202e}\255日", "é\\x1b\\n\\u{202e}\\xff日")
    tap.same({ display.width "e\u{301}日", display.clip("abcdefghij", 6) }, { 3, "ab…hij" })
end)

tap.done()
