-- `diff` between versions, and between small files whose difference is known.

local gov = require "govsh"
local history = require "govsh.history"
local onnx = require "govsh.core.onnx"
local output = require "govsh.base.output"
local system = require "govsh.base.system"
local tap = require "tap"

gov.set { verify = "off" }

local LAYERS = [[g (float[n,2] x) => (float[n,2] y) <float[2] w = {1, 2}> {
    a = Neg(x)  b = Neg(a)  c = Mul(b, w)  d = Neg(c)  e = Neg(d)  f = Softmax<axis = 0>(e)  y = Relu(f)
}]]

local function text_of(data)
    local out = output.new()
    require("govsh.views.diff.show").write(data, out)
    return out:result()
end

local function lines_of(hunk)
    local lines = {}
    for index, line in ipairs(hunk.lines) do
        lines[index] = line.mark .. " " .. line.text
    end
    return lines
end

local function edit(body)
    return history.step({}, body)
end

local function replace_negations(draft, step)
    for _, name in ipairs { "b", "e" } do
        local old = draft:value(name)
        draft:because("double_neg", { old.producer })
        local source = old.producer.inputs[1].producer.inputs[1]
        draft:replace(old, draft:add_node { op = "Identity", inputs = { source }, near = old.producer }.outputs[1])
        step:note_application "double_neg"
    end
end

local function between(before, after)
    return gov.diff(tap.model_file(before), tap.model_file(after))
end

tap.test("a repeated change is one hunk with its count, its rule and its neighbours", function()
    tap.open(LAYERS)
    edit(replace_negations)
    local data = gov.diff()
    tap.same({ data.before, data.after, data.removed, data.added, data.changed }, { "@0", "@1", 4, 2, 0 })
    tap.same(data.operators, {
        { op = "Neg", removed = 4, added = 0, before = 4, after = 0 },
        { op = "Identity", removed = 0, added = 2, before = 0, after = 2 },
    })
    tap.equal(#data.hunks, 1)
    tap.same(lines_of(data.hunks[1]),
        { "removed a = Neg(x)", "removed b = Neg(a)", "added b = Identity(x)", "context c = Mul(b, [1,2])" })
    tap.contains(text_of(data), "@@ double_neg  ×2\n- a = Neg(x)")
    tap.equal(#gov.diff { all = true }.hunks, 2)
    tap.same({ gov.diff("@1", "@0").removed, gov.diff("@1", "@0").added }, { 2, 4 })
end)

tap.test("a rule that only removes is named from the history", function()
    tap.open "g (float[2] x) => (float[2] y) { a = Abs(x)  b = Sin(x)  y = Relu(x) }"
    edit(function(draft, step)
        for _, case in ipairs { { "a", "first_rule" }, { "b", "second_rule" } } do
            draft:prune(draft:value(case[1]))
            step:note_application(case[2])
        end
    end)
    local hunks = gov.diff().hunks
    tap.same({ hunks[1].rules, hunks[2].rules }, { { "first_rule" }, { "second_rule" } })
end)

tap.test("different changes of an attribute are never taken for one", function()
    local model = "g (float[2] x) => (float[2] y) { a = Elu<alpha = %s>(x)  b = Sin(a)  y = Elu<alpha = %s>(b) }"
    local hunks = between(model:format("1.0", "1.0"), model:format("2.0", "1.0000001")).hunks
    tap.same({ hunks[1].lines[2].text, hunks[2].lines[3].text }, { "alpha: 1 → 2", "alpha: 1 → 1.0000001" })
    tap.equal(between(model:format("1.0", "1.0"), model:format("2.0", "2.0")).hunks[1].count, 2)
end)

tap.test("nor are different changes of a small constant", function()
    local model = "g (float[2] x) => (float[2] y) <float j = {%s}, float k = {%s}> "
        .. "{ a = Mul(x, j)  b = Sin(a)  y = Mul(b, k) }"
    local change = require("govsh.views.diff.change").between(tap.model_file(model:format(2, 2)),
        tap.model_file(model:format(3, 4)))
    tap.equal(#change:groups(), 2)
end)

tap.test("what several hunks shared does not tie them together", function()
    tap.open "g (float[2] x) => (float[2] y) { m = Abs(x)  a = Add(x, m)  b = Sin(a)  c = Add(b, m)  y = Sin(c) }"
    gov.rewrite "Add(v, Abs(w)) => Neg(v)"
    local hunks = gov.diff().hunks
    tap.same({ #hunks, hunks[1].count, hunks[2].lines[1].text }, { 2, 2, "m = Abs(x)" })
end)

tap.test("weights: the size of a change, another shape, and one bit", function()
    local model = "g (float[2] x) => (float[2] y) <%s> { y = Mul(x, w) }"
    local function weight(after) return between(model:format "float[2] w = {0, 4}", model:format(after)).weights[1] end
    local moved = weight "float[2] w = {3, 4}"
    tap.same({ moved.differing, moved.largest, moved.relative }, { 1, 3, 0.75 })
    tap.same(weight "float[1] w = {4}", { name = "w", before = "float[2]", after = "float[1]", elements = 1 })
    tap.equal(weight "float[2] w = {-0.0, 4}".differing, 0)
    tap.equal(weight "float[2] w = {0, 4}", nil)
end)

tap.test("whatever may bear on results is structural", function()
    local base = "g (float[2] x, float[2] z) => (float[2] p, float[2] q) <float k = {2}> "
        .. "{ p = Sub(x, z)  q = Mul(x, k) }"
    for _, case in ipairs {
        { "Sub(x, z)", "Sub(z, x)" }, { "Sub", "Add" }, { "{2}", "{3}" }, { "float[2] z", "float[1] z" },
        { "float[2] z", "float[2] z, float k" }, { "float[2] p, float[2] q", "float[2] q, float[2] p" },
        { "float[2] x, float[2] z", "float[2] z, float[2] x" }, { ", float[2] q", "" },
        { "p = Sub(x, z)  q =", "q = Sub(x, z)  p =" }, { "g (", '<ir_version: 10, opset_import: ["" : 20]> g (' },
    } do
        local first, last = base:find(case[1], 1, true)
        local data = between(base, base:sub(1, first - 1) .. case[2] .. base:sub(last + 1))
        tap.ok(data.structural and not data.identical, case[2])
    end
    tap.ok(between(base, base).identical)
    tap.contains(text_of(between(base, base)), "no differences")
end)

tap.test("a renamed input and metadata are shown, but are not structural", function()
    tap.open(LAYERS)
    edit(function(draft)
        draft:rename(draft.inputs[1], "pixels")
        draft:set_header { metadata = { author = "someone" } }
    end)
    local data = gov.diff()
    tap.ok(not data.structural and not data.identical)
    tap.contains(text_of(data):gsub(" +", " "), "~ input name x → pixels\n+ metadata author someone")
    tap.contains(text_of(data), "no structural change; 1 value renamed")
end)

tap.test("changes inside subgraphs and functions are found", function()
    local model = [[<ir_version: 10, opset_import: ["" : 21, "my" : 1]>
        g (float[2] x, bool c) => (float[2] y) {
            y = If(c) <then_branch = t () => (float[2] a) { a = %s(x) },
                else_branch = e () => (float[2] b) { b = my.F(x) }>
        }
        <domain: "my", opset_import: ["" : 21]> F (p) => (q) { q = %s(p) }]]
    for _, after in ipairs { model:format("Cos", "Sin"), model:format("Sin", "Cos") } do
        local data = between(model:format("Sin", "Sin"), after)
        tap.same({ data.removed, data.added, data.changed, #data.hunks }, { 1, 1, 0, 1 })
    end
end)

tap.test("a version and its saved file do not differ", function()
    tap.open(LAYERS)
    edit(replace_negations)
    gov.save(tap.path "saved.onnx")
    tap.ok(gov.diff(tap.path "saved.onnx").identical)
end)

tap.test("a small change to a long chain makes few handles, and a long hunk is cut", function()
    local draft = onnx.parse('<ir_version: 10, opset_import: ["" : 21]> g (float[2] x) => () {}'):fork()
    local last = draft.inputs[1]
    for _ = 1, 20000 do
        last = draft:add_node { op = "Neg", inputs = { last } }.outputs[1]
    end
    history.start(draft)
    edit(function(model) model:change_node(model:node(10000), { op = "Abs" }) end)
    collectgarbage()
    collectgarbage "stop"
    local before = collectgarbage "count"
    tap.equal(gov.diff().changed, 1)
    tap.ok(collectgarbage "count" - before < 100, "kilobytes")
    collectgarbage "restart"
    edit(function(model) model:prune(model:value(last)) end)
    tap.contains(text_of(gov.diff()), "- … and 19,970 more")
end)

tap.test("mistakes are named", function()
    tap.open(LAYERS)
    tap.raises(gov.diff, "nothing has been changed yet")
    tap.raises(function() gov.diff "@7" end, "there is no version @7")
    tap.raises(function() gov.diff "missing.onnx" end, "missing.onnx")
end)

tap.test("it serves as git's diff driver, also for new files and odd names", function()
    local name, root = "it's a model.onnx", system.realpath "."
    local function git(...)
        local ran = system.run({ "git", "-c", "user.name=t", "-c", "user.email=t@example.org", "-c",
            ("diff.onnx.command='%s' '%s/share/examples/git-diff.lua'"):format(system.program "govsh", root), ... },
            { folder = tap.path "repository" })
        tap.equal(ran.status, 0, ran.stderr)
        return ran.stdout
    end
    tap.write("repository/.gitattributes", "*.onnx diff=onnx\n")
    git "init"
    tap.open(LAYERS)
    gov.save(tap.path("repository/" .. name))
    git("add", ".")
    tap.contains(git("diff", "--cached"), "+ y = Relu(f)")
    git("commit", "-m", "First")
    edit(function(draft) draft:set_attr(draft:value "f".producer, "axis", 1) end)
    gov.save(tap.path("repository/" .. name))
    tap.contains(git "diff", "+++ b/" .. name)
    tap.contains(git "diff", "axis: 0 → 1")
end)

tap.done()
