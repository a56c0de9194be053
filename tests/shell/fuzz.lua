-- Feeds random text to the parsers of words, lines, options and selections, and to completion.
local completion = require "govsh.shell.completion"
local fuzzing = require "fuzzing"
local history = require "govsh.history"
local lines = require "govsh.shell.lines"
local options = require "govsh.cli.options"
local selection = require "govsh.selection"
local system = require "govsh.base.system"
local tap = require "tap"
local words = require "govsh.base.words"

local pick, survives = fuzzing.pick, fuzzing.survives

local function jumble(pieces, most)
    local parts = {}
    for index = 1, math.random(0, most) do
        parts[index] = pick(pieces)
    end
    return table.concat(parts)
end

local function texts_of(line)
    local list, rest = words.split(line)
    for index, word in ipairs(list) do
        list[index] = word.text
    end
    return rest and list
end

local PIECES = {
    " ", " ", " ", "'", '"', "\\", ";", "\n", "\t", "\r", "(", ")", "=", "#", ",", "|", " | ", " & ", " - ", "*", "?",
    "[", "]", "{", "<", ".", ":", "/", "@", "~/", "\0", "\1", "\255", "é", "0", "1", "99999999999999999999", "v1", "%",
    "n3", "op:", "Add", "up(", "down(", "around(", "between(", "nodes ", "top ", "set ", "match ", "extract ", "by=",
    "v2", "inputs=", "gov.", "end", "if x then", "--",
}

fuzzing.test("quoting", "a quoted text is read back as one word, and no option", 2000, function()
    local text = jumble(PIECES, 8)
    local list = words.split(words.quote(text))
    tap.same({ #list, list[1].text, list[1].equals }, { 1, text })
end)

fuzzing.test("words", "words are split as sh splits them", 3, function()
    local script, expected = {}, {}
    while #script < 300 do
        local line = jumble({ "a", "é", " ", " ", "\t", "'", '"', "\\", "=", "#", "\\\n", "\\;", "\\$" }, 12)
        local list, rest = words.split(line .. " \n")
        local expands = line:find "\\\\[;$]" or line:find "#.*\n"
        if rest == #line + 3 and not expands then
            script[#script + 1] = "printf '<%s>' " .. line .. " \necho"
            expected[#expected + 1] = "<" .. table.concat(#list > 0 and texts_of(line .. " \n") or {}, "><") .. ">\n"
        end
    end
    tap.equal(system.run({ "sh" }, { input = table.concat(script, "\n") }).stdout, table.concat(expected))
end)

fuzzing.test("options", "any command line is read or refused", 1000, function()
    local argv = {}
    for index = 1, math.random(0, 6) do
        argv[index] = pick { "-c", "-e", "-l", "-i", "--", "-", "--json", "a.lua", "m.onnx", "-" .. jumble(PIECES, 3) }
    end
    survives(table.concat(argv, " "), options.parse, argv, function(word) return word == "a.lua" end)
end)

-- Node nK is vK = Add(vI, vJ) for earlier I and J, and v0 is the input.
local NODES, reads, text = 12, {}, "g (float[1] v0) => (float[1] v12) {"
math.randomseed(7)
for node = 1, NODES do
    reads[node] = { math.random(0, node - 1), math.random(0, node - 1) }
    text = text .. ("\n[n%d] v%d = Add(v%d, v%d)"):format(node, node, table.unpack(reads[node]))
end
tap.open(text .. "}")

fuzzing.test("lines", "any line is parsed, and completed", 2000, function()
    local line = jumble(PIECES, 12)
    survives(line, lines.is_unfinished, line)
    survives(line, completion.complete, line, math.random(#line + 1))
end)

fuzzing.test("selections", "any selection is resolved or refused", 3000, function()
    local what = jumble(PIECES, 10)
    survives(what, selection.resolve, history.model(), what)
end)

-- Sets of nodes are bit masks here.
local function spread(mask, downward, steps)
    for _ = 1, steps do
        local before = mask
        for node = 1, NODES do
            local sources = ((1 << reads[node][1]) | (1 << reads[node][2])) & ~1
            if downward and before & sources ~= 0 then mask = mask | 1 << node end
            if not downward and before >> node & 1 == 1 then mask = mask | sources end
        end
    end
    return mask
end

local function random_selection(depth)
    local node, steps = math.random(NODES), math.random(0, 3)
    if depth == 0 then return "n" .. node, 1 << node end
    local a, in_a = random_selection(math.random(0, depth - 1))
    local b, in_b = random_selection(math.random(0, depth - 1))
    return table.unpack(pick {
        { ("(%s | %s)"):format(a, b), in_a | in_b },
        { ("(%s & %s)"):format(a, b), in_a & in_b },
        { ("(%s - %s)"):format(a, b), in_a & ~in_b },
        { ("up(%s, %d)"):format(a, steps), spread(in_a, false, steps) },
        { ("down(%s)"):format(a), spread(in_a, true, NODES) },
        { ("around(%s,%d)"):format(a, steps), spread(in_a, false, steps) | spread(in_a, true, steps) },
        { ("between(%s, %s)"):format(a, b), spread(in_a, true, NODES) & spread(in_b, false, NODES) },
    })
end

fuzzing.test("selected-nodes", "a selection holds the nodes that its definition says", 500, function()
    local what, expected = random_selection(4)
    local mask = 0
    for _, node in ipairs(selection.resolve(history.model(), what).nodes) do
        mask = mask | 1 << tonumber(node.name:sub(2))
    end
    tap.equal(mask, expected, what)
end)

tap.done()
