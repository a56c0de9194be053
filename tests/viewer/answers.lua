-- What the page is told: no node is lost, each can be reached, and a report keeps to itself.

local gov = require "govsh"
local dkjson = require "dkjson"
local history = require "govsh.history"
local questions = require "govsh.views.viewer.questions"
local tap = require "tap"

gov.set { verify = "off" }

local function ask(name, options)
    return questions.table[name].run(options or {})
end

local function homes_of(picture)
    local homes = {}
    for run in picture.homes:gmatch "[^,]+" do
        local home, length = run:match "^(%-?%d+)%*?(%d*)$"
        for _ = 1, tonumber(length) or 1 do
            homes[#homes + 1] = picture.panels[1].parts[tonumber(home) + 1] or false
        end
    end
    return homes
end

local TWO_LOOPS = [[g (int64 n, float[3] x) => (float[3] z) {
    y = Loop<body = first (int64 i, bool go, float[3] h) => (bool more, float[3] b) {
        a = Cos(h)  b = Neg(a)  more = Identity(go) }>(n, "", x)
    z = Loop<body = second (int64 j, bool on, float[3] k) => (bool again, float[3] d) {
        c = Sin(k)  d = Abs(c)  again = Identity(on) }>(n, "", y)
}]]

tap.test("every node is in some box, and every part has a position", function()
    for _, name in ipairs { "bert", "resnet" } do
        gov.open("share/examples/" .. name .. ".onnx")
        local picture = ask "picture"
        local homes, lost = homes_of(picture), {}
        for _, node in ipairs(history.model().nodes) do
            lost[#lost + 1] = not homes[node.id] and node.label or nil
        end
        tap.same(lost, {})
        tap.equal(#dkjson.decode(picture.positions)[1], #picture.panels[1].parts + 1)
    end
end)

tap.test("any node gets a box of its own when it is asked for", function()
    gov.open "share/examples/bert.onnx"
    local nodes = history.model().nodes
    for index = 1, #nodes, tonumber(os.getenv "GOVSH_EVERY") or 31 do
        local id = nodes[index].id
        tap.equal(homes_of(ask("picture", { reveal = { id } }))[id].node, id, nodes[index].label)
    end
end)

tap.test("two loops fold one at a time", function()
    tap.open(TWO_LOOPS)
    local homes = homes_of(ask("picture", { closed = { "Loop~2/body" } }))
    local model = history.model()
    tap.equal(homes[model:value "a".producer.id].title, "Cos")
    tap.equal(homes[model:value "c".producer.id].form, "folded")
end)

tap.test("a report names the files of its steps without their folders, and nodes in full", function()
    local other = tap.write("it's a path.onnxtxt", '<ir_version: 10, opset_import: ["" : 21]>\n' .. TWO_LOOPS)
    gov.open(other)
    local folder = other:match "^(.*)/"
    history.step({ label = ("pass %s/gone.lua of=/encoder/layer.0/Add"):format(folder) }, function(draft)
        draft:because(folder .. "/mine.lua:3")
        draft:change_node(draft:value "a".producer, { op = "Tanh" })
    end)
    local html = tap.read(gov.report(tap.path "report.html").file)
    tap.ok(not html:find(folder, 1, true))
    tap.contains(html, "pass gone.lua of=/encoder/layer.0/Add")
end)

tap.test("a version keeps its name once an earlier one is forgotten", function()
    tap.open "g (float[3] x) => (float[3] y) { y = Cos(x) }"
    gov.rewrite "Cos(x) => Tan(x)"
    gov.undo()
    gov.rewrite "Cos(x) => Sin(x)"
    gov.rewrite "Sin(x) => Abs(x)"
    gov.forget "@1"
    tap.equal(ask("model", { version = "@2" }).operators[1].op, "Sin")
    tap.equal(ask("model", { version = "@3" }).operators[1].op, "Abs")
    tap.raises(function() ask("model", { version = "@1" }) end, "no version @1")
    local listed = tap.read(gov.report(tap.path "forgotten.html").file):match "versions\t{}\t([^\n]*)"
    local rows = dkjson.decode(listed).versions
    tap.same({ #rows, rows[2].version, rows[3].version }, { 3, "@2", "@3" })
end)

tap.test("a report has no path from metadata that a step changed, nor from a folder with spaces", function()
    local folder = tap.path "top secret"
    gov.open(tap.write("noted.onnxtxt", ([[<ir_version: 10, opset_import: ["" : 21], doc_string: "%s/doc.py",
        metadata_props: ["source": "%s/train.py"]> g (float[3] x) => (float[3] y) { y = Cos(x) }]])
        :format(folder, folder)))
    gov.metadata { source = folder .. "/runs/gone.py", doc = "none" }
    local html = tap.read(gov.report(tap.path "noted.html").file)
    tap.equal(html:match "secret/[%w/.]*", nil)
    tap.contains(html, "metadata source")
    tap.contains(html, "gone.py")
end)

tap.test("the inputs of the last run outlast a new name, and give way to a new size", function()
    local function negated()
        gov.eval { inputs = { x = { 1, 2, 3 } }, version = "@0" }
        local answer = ask("elements", { values = { history.model():value "y".id } })
        return answer.values[1], answer.is_made_up
    end
    tap.open "g (float[n] x) => (float[n] y) { y = Neg(x) }"
    gov.rename("x", "first")
    local summary, is_made_up = negated()
    tap.same({ summary.first, is_made_up }, { "{-1, -2, -3}", false })
    tap.contains(ask("numbers", { color = "memory" }).summary, "12 B")
    gov.dim { n = 5 }
    summary, is_made_up = negated()
    tap.same({ summary.type, is_made_up }, { "float[5]", true })
end)

tap.test("a value in a loop is told as evaluated often, and not as a sequence", function()
    tap.open(TWO_LOOPS)
    gov.eval { inputs = { n = 4, x = { 0, 0, 0 } } }
    local summary = ask("elements", { values = { history.model():value "a".id } }).values[1]
    tap.same({ summary.type, summary.count, summary.max }, { "float, all 4 evaluations together,", 12, 1.0 })
end)

tap.test("a long list in a box is cut between its items", function()
    tap.open [[g (float[first_long_name, second_long_name, third_long_name] x) => (float[] y, float[] z) {
        y = odd.Scale<factors = [0.38125, 0.35125, 0.31625, 0.32625, 0.28125, 0.30625]>(x)
        s = Shape(x)  c = Cos(x)  z = Expand(c, s) }]]
    local homes = homes_of(ask "picture")
    local function lines(name) return homes[history.model():value(name).producer.id].lines end
    tap.equal(lines "y"[2].text, "factors=[0.38125,0.35125,0.31625,0.32625,…]")
    tap.equal(lines "z"[1].text, "shape = [first_long_name,…,third_long_name]")
end)

tap.test("a pass is listed while it is checked out, and once a step follows from it", function()
    local function tree()
        local names = {}
        for index, row in ipairs(ask "versions".versions) do
            names[index] = (row.parent or "") .. row.version
        end
        return names
    end
    tap.open "g (float[3] x) => (float[3] y) { a = Cos(x)  b = Cos(x)  unused = Sin(x)  y = Add(a, b) }"
    gov.pass("merge", "dead")
    tap.same(tree(), { "@0", "@0@1" })
    gov.checkout "@1.1"
    tap.same(tree(), { "@0", "@0@1", "@0@1.1" })
    tap.equal(ask("model", { version = "@1.1" }).nodes, history.model().node_count)
    tap.equal(gov.report(tap.path "pass.html").versions, 3)
    gov.rewrite "Cos(x) => Tan(x)"
    tap.same(tree(), { "@0", "@0@1", "@0@1.1", "@1.1@2" })
    tap.equal(gov.report(tap.path "pass.html", { branch = "@2" }).versions, 3)
end)

tap.test("a question that lacks an option, or has one of the wrong type, is refused by name", function()
    tap.open(TWO_LOOPS)
    local function refusal(name, options)
        local call = { args = { n = 0 }, options = options }
        return select(2, pcall(require("govsh.command").invoke, questions.table[name], call))
    end
    tap.equal(refusal("node", {}), "node needs `node`")
    tap.equal(refusal("search", {}), "search needs `text`")
    tap.equal(refusal("elements", { values = { {} } }), "values is a table, but must be a whole number")
    tap.equal(refusal("picture", { reveal = true }), "reveal is a boolean, but must be a whole number")
end)

tap.done()
