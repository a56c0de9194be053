local gov = require "govsh"
local tap = require "tap"

local MODEL = "g (float[3] x) => (float[3] y) { a = Neg(x) b = Neg(a) y = LeakyRelu<alpha = 0.5>(b) }"

local function set_slope(alpha)
    return function(draft)
        draft:set_attr(draft:value("y").producer, "alpha", alpha)
        return "done"
    end
end

tap.test("nothing is open at first", function()
    tap.equal(gov.is_open(), false)
    tap.raises(gov.model, "no model is open")
    tap.equal(gov.new().node_count, 0)
end)

tap.test("model and resolve take a version or a file", function()
    tap.open(MODEL)
    gov.rewrite "Neg(Neg(x)) => x"
    tap.equal(gov.model().node_count, 1)
    tap.equal(gov.model("@0").node_count, 3)
    tap.equal(gov.model(tap.model_file(MODEL)).node_count, 3)
    tap.equal(#gov.resolve("op:Neg").nodes, 0)
    tap.equal(gov.resolve("op:Neg", "@0").values[2].name, "b")
    tap.raises(function() gov.model {} end, "needs a version")
    tap.raises(function() gov.resolve() end, "must be a selection")
end)

tap.test("a step is checked, and a refused one changes nothing", function()
    tap.open(MODEL)
    tap.raises(function() gov.step({}, set_slope(0.25)) end, "refused")
    tap.raises(function() gov.step({ rtol = "loose" }, set_slope(0.25)) end, "must be a number")
    tap.equal(gov.log().current, "@0")
    local report, result = gov.step({ label = "steeper", force = true }, set_slope(0.25))
    tap.same({ report.version, report.verdict, report.modified, result }, { "@1", "different", 1, "done" })
    tap.equal(gov.log().versions[2].label, "steeper")
    tap.equal(gov.step({}, function() end).changed, false)
end)

tap.test("a step's check cannot be replaced through its options", function()
    tap.open(MODEL)
    local options = { check = function() return { verdict = "same", ok = true, summary = "" } end }
    tap.raises(function() gov.step(options, set_slope(0.25)) end, "refused")
end)

tap.test("check_step and errors compare versions", function()
    tap.open(MODEL)
    gov.rewrite "Neg(Neg(x)) => x"
    gov.step({ force = true }, set_slope(0.25))
    tap.ok(gov.check_step("@0", "@1").ok)
    tap.equal(gov.check_step("@1", gov.model()).verdict, "different")
    tap.raises(function() gov.check_step("@0", tap.model_file(MODEL)) end, "`verify` compares any two")
    gov.input { x = { -4, 1, 2 } }
    local rows = gov.errors("@0", "@2")
    tap.same({ rows[#rows].value.name, rows[#rows].error }, { "y", 0.5 })
end)

tap.test("fixed inputs last until another model is opened", function()
    tap.open(MODEL)
    gov.input { x = { -4, 1, 2 } }
    gov.checkout "@0"
    tap.same(gov.eval("y").values.y:list(), { -2, 1, 2 })
    tap.open(MODEL)
    tap.ok(gov.eval("y").values.y:list()[1] ~= -2)
end)

tap.test("odd arguments are refused in plain words", function()
    tap.open(MODEL)
    local function refusal(...) return select(2, pcall(...)) end
    tap.equal(refusal(gov.input, "x", "[[1],[2,3]]"), "the lists are not nested evenly")
    tap.equal(refusal(gov.input, "x", { 1, "a", 2 }), "a float tensor cannot hold a string")
    tap.equal(refusal(gov.outline, "a", { name = "" }), "the function's name is empty")
    tap.contains(refusal(gov.freeze, { "x" }, 1), "NAME is a table, but must be the name of a node or a value")
end)

tap.done()
