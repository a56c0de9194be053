-- What spares the optimizer work changes nothing: dormant rules, and the declines that it remembers.
local driver = require "govsh.rewrite.driver"
local encode = require "govsh.pattern.encode"
local history = require "govsh.history"
local needs_of = require "govsh.pattern.needs"
local pattern = require "govsh.pattern"
local rulebook = require "govsh.rewrite.rulebook"
local tap = require "tap"

---The landmarks that the matcher itself goes by, each as "A|B".
local function landmarks(side, entry)
    local found = {}
    for _, landmark in ipairs(encode(side.from, { classes = entry.classes }).landmarks) do
        local ops = {}
        for index, name in ipairs(landmark.ops) do ops[index] = name.op end
        found[table.concat(ops, "|")] = true
    end
    return found
end

tap.test("what a glance says that a built-in rule needs, it needs", function()
    local glanced = 0
    for _, entry in ipairs(rulebook.all()) do
        local texts = type(entry.from) == "table" and entry.from or { entry.from }
        for _, text in ipairs(texts) do
            local needs = needs_of(text)
            local sides = needs and pattern.parse_all(text, { classes = entry.classes })
            if needs then tap.equal(#sides, 1, entry.name) end
            for _, need in ipairs(needs or {}) do
                tap.ok(landmarks(sides[1], entry)[table.concat(need, "|")], entry.name .. ": " .. need[1])
                glanced = glanced + 1
            end
        end
    end
    tap.ok(glanced > 200)
end)

tap.test("the rules that optimize does not load have no stage", function()
    local loaded = {}
    for _, entry in ipairs(rulebook.all(true)) do loaded[entry] = true end
    for _, entry in ipairs(rulebook.all()) do tap.ok(loaded[entry] or not entry.stage, entry.name) end
end)

tap.test("a rule wakes when another makes its operator", function()
    tap.open "g (float[4] x) => (float[4] y) { y = Relu (x) }"
    local rules = { { builtin = true, from = "Abs(x) => Neg(x)" }, { builtin = true, from = "Relu(x) => Abs(x)" } }
    local draft = history.model():fork()
    tap.equal(driver.run(draft, rules).count, 2)
    tap.equal(draft.nodes[1].op, "Neg")
end)

local MODEL = [[g (float[4] x, float[5] z) => (float[4] y, float[5] w) <float c = {2}> {
    a = LeakyRelu <alpha = 0.5> (x)
    b = Mul (a, c)
    d = Neg (b)
    y = Tanh (d)
    w = Abs (z) }]]

---How often a rule that reads something at the Tanh is asked again after an edit.
local function asked_again(read, edit)
    tap.open(MODEL)
    local draft, options, asked = history.model():fork(), {}, 0
    local rule = { builtin = true, from = "Tanh(d)", to = function(m)
        asked = asked + 1
        read(m.d.producer.inputs[1], m.model)
    end }
    driver.run(draft, { rule }, options)
    edit(draft)
    driver.run(draft, { rule }, options)
    return asked - 1
end

local function edit_elsewhere(draft)
    draft:change_node(draft:value("w").producer, { op = "Relu" })
end

tap.test("a rule is not asked again while what it read stays", function()
    tap.equal(asked_again(function(b) return b.shape, b.producer.inputs[1].users end, edit_elsewhere), 0)
end)

tap.test("it is asked again after a change to anything that it read", function()
    local function leaky(draft) return draft:value("a").producer end
    for what, case in pairs {
        attribute = { function(b) return b.producer.inputs[1].producer.attrs end,
            function(draft) draft:set_attr(leaky(draft), "alpha", 0.25) end },
        uses = { function(b) return b.use_count end,
            function(draft) draft:set_input(draft:value("w").producer, 1, draft:value "b") end },
        ["shape from far away"] = { function(b) return b.shape end,
            function(draft) draft:set_input(leaky(draft), 1, draft:value "z") end },
        weight = { function(b) return b.producer.inputs[2].const end,
            function(draft) draft:set_weight(draft:value "c", require("govsh.core.tensor").new(3, "float")) end },
        opset = { function(_, model) return model.opset end, function(draft) draft:set_opset("", 22) end },
        ["all nodes of a kind"] = { function(_, model) return model:nodes_of "Relu" end, edit_elsewhere },
        ["all nodes"] = { function(_, model) return model.graph.nodes end, edit_elsewhere },
    } do
        tap.equal(asked_again(case[1], case[2]), 1, what)
    end
end)

tap.done()
