-- What pictures show, judged by their scenes, and what `draw` does when things go wrong.

local gov = require "govsh"
local history = require "govsh.history"
local picture = require "govsh.views.picture"
local scenes = require "govsh.views.picture.scene"
local system = require "govsh.base.system"
local tap = require "tap"

gov.set { verify = "off" }

local SMALL = [[g (float[n,2] x) => (float[n,2] y) <float[2,2] w = {1.25, 2.125, 3.0625, 4.03125}, float k = {0.5}> {
    a = MatMul(x, w)  b = Mul(a, k)  c = Neg(b)  d = Neg(c)  e = Softmax<axis = 0>(d)  y = Relu(e)
}]]

local function boxes_of(options)
    local found = {}
    scenes.each_box(picture.scene(options), function(box) found[#found + 1] = box end)
    return found
end

local function titles(boxes)
    local list = {}
    for index, box in ipairs(boxes) do
        list[index] = (box.mark and box.mark .. " " or "") .. box.title
    end
    table.sort(list)
    return list
end

local function box_named(options, title)
    for _, box in ipairs(boxes_of(options)) do
        if box.title == title then return box end
    end
    error("no box " .. title)
end

local function svg_of(options)
    return tap.read(gov.draw(tap.path "picture.svg", options or {}).file)
end

local function stack(count, layer)
    local lines = {}
    for index = 1, count do
        lines[index] = layer(index):gsub("IN", "v" .. index - 1):gsub("OUT", "v" .. index):gsub("#", index)
    end
    return ("g (float[2] v0) => (float[2] v%d) { %s }"):format(count, table.concat(lines, "\n"))
end

local function negations_to_abs()
    history.step({}, function(draft)
        draft:because("to_abs", {})
        draft:replace(draft:value "d", draft:add_node { op = "Abs", inputs = { draft:value "b" } }.outputs[1])
    end)
end

tap.test("a box has its weights, small constants, telling attributes and type", function()
    tap.open(SMALL)
    tap.same(box_named({}, "MatMul").lines, { "B [2,2]" })
    tap.same(box_named({}, "Mul").lines, { "x × 0.5" })
    tap.same(box_named({}, "Softmax").lines, { "axis=0" })
    tap.equal(box_named({}, "x").type, "float[n,2]")
end)

tap.test("each format is written, and the theme and the look are followed", function()
    for extension, start in pairs { svg = "<?xml", png = "\137PNG", pdf = "%PDF", dot = "digraph" } do
        tap.equal(tap.read(gov.draw(tap.path("p." .. extension)).file):sub(1, #start), start)
    end
    tap.contains(svg_of { theme = "dark" }, gov.look.themes.dark.paper)
    gov.look.themes.light.kinds.linear = "#123456"
    tap.contains(svg_of(), "#123456")
    tap.equal(svg_of(), svg_of())
end)

tap.test("a part is drawn with its border", function()
    tap.same(titles(boxes_of { of = "c | d" }), { "Neg", "Neg", "b", "d" })
    tap.same(box_named({ of = "c | d" }, "d").lines, { "to Softmax" })
end)

tap.test("a block that repeats is drawn once with its count, and an odd one apart", function()
    local layer = "a# = Sin(IN)  b# = Elu<alpha = %d.0>(a#)  OUT = Add(b#, IN)"
    tap.open(stack(100, function() return layer:format(2) end))
    tap.same(titles(boxes_of {}), { "Add", "Elu", "Sin", "v0", "v100" })
    tap.equal(box_named({}, "Sin").frame.title, "block  ×100")
    tap.open(stack(100, function(index) return layer:format(index == 40 and 3 or 2) end))
    tap.contains(svg_of(), "alpha=3")
end)

tap.test("repeats are found in any sequence of numbers, zeros too", function()
    tap.same(require("govsh.views.picture.repeats").find { 0, 0, 0, 0, 7, 1, 2, 1, 2, 1, 2 },
        { { first = 1, last = 4, period = 1 }, { first = 6, last = 11, period = 2 } })
end)

tap.test("an arrow from far above becomes two stubs", function()
    tap.open(stack(18, function(index) return index == 18 and "OUT = Add(IN, v1)" or "OUT = Sin(IN)" end))
    tap.same({ table.unpack(titles(boxes_of {}), 1, 3) }, { "A", "A", "Add" })
end)

tap.test("subgraphs are frames", function()
    tap.open [[g (float[2] x, bool c) => (float[2] y) {
        y = If(c) <then_branch = t () => (float[2] a) { a = Sin(x) },
            else_branch = e () => (float[2] b) { b = Cos(x) }> }]]
    tap.same({ box_named({}, "Sin").frame.title, box_named({}, "Cos").frame.title },
        { "If: then_branch", "If: else_branch" })
end)

tap.test("every folded box opens as its tooltip says", function()
    for _, name in ipairs { "bert", "resnet" } do
        gov.open("share/examples/" .. name .. ".onnx")
        local folded = 0
        local scene = require("govsh.views.picture.overview").scene(history.model(), { boxes = 30 })
        scenes.each_box(scene, function(box)
            if box.form ~= "folded" then return end
            local count, shown = tonumber(box.tooltip[1]:match "%d+"), 0
            for _, inner in ipairs(boxes_of { inside = box.tooltip[2]:match "=(.*)", boxes = 500 }) do
                shown = shown + (inner.node and 1 or 0)
            end
            tap.equal(shown, count, box.tooltip[2])
            folded = folded + 1
        end)
        tap.ok(folded > 0)
    end
    tap.raises(function() svg_of { inside = "nowhere" } end, "the model has no part 'nowhere'")
end)

tap.test("a highlight is unfolded, in whichever copy it lies", function()
    gov.open "share/examples/bert.onnx"
    local last = table.remove(history.model():nodes_of "Erf")
    local marked = {}
    for _, box in ipairs(boxes_of { highlight = last }) do
        marked[#marked + 1] = box.mark and box.node
    end
    tap.same(marked, { last })
    tap.contains(svg_of { highlight = last }, "★ Erf")
end)

tap.test("before and after: side by side, overlaid, and marked by more than colour", function()
    tap.open(SMALL)
    negations_to_abs()
    local card = picture.scene { against = "@0" }.cards[1]
    tap.equal(card.heading, "to_abs")
    tap.same(titles(card.diagrams[1].boxes), { "context Mul", "context Softmax", "removed Neg", "removed Neg" })
    tap.same(titles(card.diagrams[2].boxes), { "added Abs", "context Mul", "context Softmax" })
    tap.same(titles(boxes_of { against = "@0", overlay = true }),
        { "added Abs", "context Mul", "context Softmax", "removed Neg", "removed Neg" })
    local svg = svg_of { against = "@0" }
    for _, part in ipairs { "− Neg", "+ Abs", "− removed", "+ added", "stroke-dasharray" } do
        tap.contains(svg, part)
    end
    tap.contains(svg_of { against = "@1" }, "no differences")
end)

tap.test("a changed attribute is shown on both sides, between files too", function()
    local file = tap.model_file(SMALL)
    tap.open((SMALL:gsub("axis = 0", "axis = 1")))
    local svg = svg_of { against = file }
    for _, part in ipairs { "Δ Softmax", "axis=0", "axis=1" } do
        tap.contains(svg, part)
    end
end)

tap.test("numbers: bytes, time and range", function()
    tap.open(SMALL)
    local inputs = { x = { { 8, 0 }, { 0, 0 }, { 0, 0 } } }
    tap.equal(box_named({ color = "weights" }, "MatMul").figure, "16 B  80.0%")
    tap.equal(box_named({ color = "memory", inputs = inputs }, "Relu").figure, "24 B  16.7%")
    tap.equal(box_named({ color = "range", inputs = inputs }, "MatMul").figure, "17")
    tap.ok(box_named({ color = "time", inputs = inputs }, "MatMul").heat > 0)
    tap.open "g (float[1] x) => (float[1] y) { a = Neg(x)  b = Sqrt(a)  y = Abs(b) }"
    tap.same(titles(boxes_of { color = "range", inputs = { x = { 4 } } }),
        { "Abs", "Neg", "highlighted Sqrt", "x", "y" })
end)

tap.test("a range that allows NaN is coloured by its numbers", function()
    tap.open "g (float[1] x) => (float[1] y) { a = Exp(x)  y = Sin(a) }"
    local unbounded, bounded = box_named({ color = "range" }, "Exp"), box_named({ color = "range" }, "Sin")
    tap.contains(bounded.figure, "NaN")
    tap.ok(bounded.heat < unbounded.heat)
end)

tap.test("an error is seen where it arises", function()
    tap.open(SMALL)
    history.step({}, function(draft) draft:set_attr(draft:value "e".producer, "axis", 1) end)
    tap.equal(box_named({ color = "error" }, "Softmax").mark, "highlighted")
    tap.equal(box_named({ color = "error" }, "Mul").heat, 0)
    local heir = box_named({ color = "error", against = "@0" }, "Relu")
    tap.equal(heir.heat, 0)
    tap.ok(heir.figure:find "^0 %(0%.%d+ in all%)$", heir.figure)
    tap.contains(svg_of { color = "error", against = "@-1" }, "against @0")
    tap.open "g (float[1] x) => (float[1] y) { y = Relu(x) }"
    history.step({ force = true }, function(draft) draft:change_node(draft.nodes[1], { op = "Abs" }) end)
    tap.equal(box_named({ color = "error", inputs = { x = { 4 } } }, "Abs").heat, 0)
    tap.equal(box_named({ color = "error", inputs = { x = { -4 } } }, "Abs").heat, 1)
end)

tap.test("errors of a few per cent get colours that tell them apart", function()
    tap.open [[g (float[8] x) => (float[8] y) <float a = {2}, float b = {2}, float far = {2.1}, float near = {2.02}> {
        m = Mul(x, a)  y = Div(m, b) }]]
    history.step({ force = true }, function(draft)
        draft:set_input(draft:value "m".producer, 2, draft:value "far")
        draft:set_input(draft:value "y".producer, 2, draft:value "near")
    end)
    tap.close(box_named({ color = "error" }, "Mul").heat, 1, 1e-9)
    tap.close(box_named({ color = "error" }, "Div").heat, 0.53, 0.01)
end)

tap.test("a weight that only changed its type shows both types, and an output its new source", function()
    tap.open(SMALL)
    gov.convert("float16", { measure = false })
    local svg = svg_of { against = "@0" }
    for _, text in ipairs { "B float[2,2]", "B float16[2,2]", "from Relu → Cast" } do tap.contains(svg, text) end
end)

tap.test("a match is highlighted, and a pattern or a rule is drawn by itself", function()
    tap.open(SMALL)
    tap.same({ table.unpack(titles(boxes_of { match = "Neg(Neg(v))" }), 5, 6) },
        { "highlighted Neg", "highlighted Neg" })
    tap.same(titles(boxes_of { rule = "x * Sigmoid(x)" }), { "Mul", "Sigmoid", "result", "x" })
    local guarded = picture.scene { rule = "f:elementwise(x) if rank(x) > 1 => f(Abs(x))" }.cards[1]
    tap.same(guarded.caption, { "if rank(x) > 1" })
    tap.same(titles(guarded.diagrams[1].boxes), { "f: any elementwise", "result", "x" })
    local sides = picture.scene { rule = "Sub(a, Neg(b)) => a + b" }.cards[1].diagrams
    tap.same({ titles(sides[1].boxes), titles(sides[2].boxes) },
        { { "Neg", "Sub", "a", "b", "result" }, { "Add", "a", "b", "result" } })
    for _, entry in ipairs(require("govsh.rewrite.rulebook").all()) do
        tap.ok(not entry.from or #boxes_of { rule = entry.name } > 2, entry.name)
    end
    tap.raises(function() svg_of { rule = "fold" } end, "has no pattern to draw")
    tap.raises(function() svg_of { match = "Erf(x)" } end, "matches nothing")
end)

tap.test("the redraw setting follows steps and undo, and its failure loses no step", function()
    tap.open(SMALL)
    gov.set { redraw = tap.path "live.svg" }
    negations_to_abs()
    tap.contains(tap.read(tap.path "live.svg"), "+ Abs")
    gov.undo()
    tap.contains(tap.read(tap.path "live.svg"), "MatMul")
    gov.set { redraw = "" }
    local ran = tap.govsh { tap.model_file(SMALL), "-c",
        "set redraw=/nowhere/live.svg; rewrite 'Neg(Neg(x)) => x'; log" }
    tap.same({ ran.status, ran.stdout:find "%* @1" ~= nil }, { 0, true })
    tap.contains(ran.stderr, "live.svg was not drawn again")
end)

tap.test("an empty graph, a cycle and a dangling input are drawn", function()
    tap.open "g (float[2] x) => (float[2] x) {}"
    tap.contains(svg_of(), ">x<")
    tap.open "g (float[2] x) => (float[2] y) { a = Add(y, missing)  y = Neg(a) }"
    tap.contains(svg_of(), ">missing<")
end)

tap.test("mistakes are named, and leave the old file", function()
    tap.open(SMALL)
    local old = tap.write("old.svg", "as it was")
    for message, options in pairs {
        ["no theme 'sepia'"] = { theme = "sepia" }, ["no nodes to draw"] = { of = "op:Conv" },
        ["inside= cannot be used with against="] = { against = "@0", inside = "a" },
        ["overlay= needs against="] = { overlay = true },
    } do
        tap.raises(function() gov.draw(old, options) end, message)
    end
    tap.raises(function() gov.draw "model.onnx" end, "end it in .svg, .png, .pdf or .dot")
    tap.raises(function() gov.report "model.onnx" end, "must end in .html")
    tap.raises(function() gov.draw "/nowhere/p.svg" end, "cannot write /nowhere/p.svg")
    tap.raises(function() require("govsh.base.settings").with({ layout_time = 0.001 }, gov.draw, old) end,
        "draw a part, as in of=")
    tap.equal(tap.read(old), "as it was")
end)

local function labels_into(options, title)
    local found = {}
    for _, card in ipairs(picture.scene(options).cards) do
        for _, diagram in ipairs(card.diagrams) do
            for _, arrow in ipairs(diagram.arrows) do
                local text = ("%s%s: %s"):format(arrow.mark and arrow.mark .. " " or "", arrow.from.title, arrow.label)
                found[#found + 1] = arrow.to.title == title and text or nil
            end
        end
    end
    table.sort(found)
    return found
end

tap.test("arrows say which input and which output they are, wherever that matters", function()
    tap.open [[g (float[4] x) => (float[4] y, float[4] z, float[4] q, float[2] r) {
        a = Cos(x)  b = Sin(x)  y = Sub(b, a)  z = Add(a, b)  q = Mul(a, a)
        low, high = Split<num_outputs = 2>(x)  r = Div(high, low)
    }]]
    tap.same(labels_into({}, "Sub"), { "Cos: 2", "Sin: 1" })
    tap.same(labels_into({}, "Add"), { "Cos: nil", "Sin: nil" })
    tap.same(labels_into({}, "Mul"), { "Cos: 1,2" })
    tap.same(labels_into({}, "Div"), { "Split: out 2 → 1, out 1 → 2" })
    history.step({}, function(draft)
        draft:change_node(draft:value "y".producer, { inputs = { draft:value "a", draft:value "b" } })
    end)
    tap.same(labels_into({ against = "@0", overlay = true }, "Sub"),
        { "added Cos: 1", "added Sin: 2", "removed Cos: 2", "removed Sin: 1" })
end)

tap.test("blocks that differ in the order of operands are no copies", function()
    tap.open(stack(40, function(index)
        return "a# = Cos(IN)  OUT = " .. (index <= 20 and "Sub(a#, IN)" or "Sub(IN, a#)")
    end))
    tap.same(labels_into({}, "Sub"), { "Cos: 1", "Cos: 2", "Sub: 1", "v0: 2" })
end)

tap.test("all of a body's nodes are in one frame, and no others", function()
    tap.open [[g (int64 n, float[3] x) => (float[3] y) { e = Exp(x)
        y = Loop<body = step (int64 i, bool go, float[3] h) => (bool more, float[3] next) {
            a = Cos(h)  b = Relu(a)  c = Tanh(b)  next = Add(c, e)  more = Identity(go)
        }>(n, "", x) }]]
    gov.rewrite "Relu(x) => Abs(x)"
    local frames = {}
    for _, box in ipairs(boxes_of { against = "@0", overlay = true, context = 3 }) do
        frames[box.title] = box.frame or false
    end
    tap.equal(frames.Abs.title, "Loop: body")
    for _, op in ipairs { "Cos", "Relu", "Tanh", "Add" } do
        tap.ok(frames[op] == frames.Abs)
    end
    tap.equal(frames.Exp, false)
end)

tap.test("a node that only went elsewhere is drawn as moved, and one that also changed is not", function()
    local text = "g (float[2,2] x) => (float[2,2] y) { a = Softmax<axis = 0>(x)  y = Relu(a) }"
    for axis, mark in pairs { [0] = "moved", [1] = "added" } do
        tap.open(text)
        gov.rewrite(("Relu(Softmax<axis=0>(x)) => Softmax<axis=%d>(Abs(x))"):format(axis))
        tap.contains(table.concat(titles(boxes_of { against = "@0" }), "; "), mark .. " Softmax")
    end
end)

tap.test("a change fits a pull request, width= is kept to, and a bare picture has only its graph", function()
    local function pixels_across(options)
        return (string.unpack(">I4", tap.read(gov.draw(tap.path "wide.png", options).file), 17))
    end
    gov.open "share/examples/bert.onnx"
    gov.optimize()
    tap.ok(pixels_across { against = "@0" } <= 1600)
    tap.ok(pixels_across { width = 500 } <= 500)
    local function has_words(svg) return svg:find "opset" ~= nil or svg:find "elementwise" ~= nil end
    tap.ok(has_words(svg_of()) and not has_words(svg_of { bare = true }))
end)

tap.test("every operator has a colour of its kind", function()
    local operators = require "govsh.core.ops"
    for _, name in ipairs(operators.names()) do
        local class = operators.describe(name).class
        tap.ok(class ~= "other" and gov.look.themes.light.kinds[class] and gov.look.themes.dark.kinds[class], name)
    end
end)

tap.test("a crash of the layout program is an error, and a report goes on without its picture", function()
    tap.open(SMALL)
    local program, stand_in = system.program, tap.write("crash", "#!/bin/sh\nkill -SEGV $$\n")
    system.run { "chmod", "+x", stand_in }
    system.program = function() return stand_in end
    local warn, warnings = require("govsh.base.message").warn, 0
    require("govsh.base.message").warn = function() warnings = warnings + 1 end
    local drawn, problem = pcall(svg_of)
    gov.report(tap.path "r.html")
    system.program, require("govsh.base.message").warn = program, warn
    tap.ok(not drawn and warnings == 1)
    tap.contains(problem, "Graphviz failed (Segmentation fault)")
    tap.contains(tap.read(tap.path "r.html"), '"op":"Softmax"')
    tap.contains(svg_of(), "MatMul")
end)

tap.done()
