-- Results that are kept between evaluations: they serve what an edit did not touch, and never what it did.

local core = require "govsh.core.eval"
local gov = require "govsh"
local history = require "govsh.history"
local tap = require "tap"

-- Large enough for the sum of the product to be worth keeping.
local MODEL = [[g (float[200,200] x) => (float y, float noisy) <float scale = {2}> {
    scaled = Mul(x, scale)
    product = MatMul(scaled, x)
    total = ReduceSum<keepdims = 0>(product)
    y = Neg(total)
    noise = RandomNormalLike(x)
    mixed = MatMul(noise, x)
    noisy = ReduceSum<keepdims = 0>(mixed)
}]]
local CELLS = 200 * 200 * 200

local function y_of(fill, options)
    options = options or {}
    options.inputs = { x = fill }
    return gov.eval("y", options)[1]:item()
end

local function edit(body)
    history.step({ force = true }, body)
end

gov.set { verify = "off" }

tap.test("after an edit, what lies before it is not computed again", function()
    tap.open(MODEL)
    tap.equal(y_of(1), -2 * CELLS)
    edit(function(draft) draft:change_node(draft:value("y").producer, { op = "Abs" }) end)
    -- The product alone would need more than this.
    gov.set { memory = "16K" }
    tap.equal(y_of(1), 2 * CELLS)
    gov.set { cache = 0 }
    tap.raises(function() y_of(1) end, "memory limit")
    gov.set { memory = "", cache = "" }
end)

tap.test("another input, weight, node, seed or width gives another result", function()
    tap.open(MODEL)
    tap.same({ y_of(1), y_of(2) }, { -2 * CELLS, -8 * CELLS })
    edit(function(draft) draft:set_weight(draft:value "scale", gov.tensor(4.0)) end)
    tap.equal(y_of(1), -4 * CELLS)
    edit(function(draft) draft:change_node(draft:value("scaled").producer, { op = "Div" }) end)
    tap.equal(y_of(1), -CELLS / 4)
    tap.equal(y_of(1, { version = "@0" }), -2 * CELLS)
    tap.equal(gov.eval("total", { inputs = { x = 1 }, widen = true })[1].dtype, "double")
    local first = gov.eval("noisy", { inputs = { x = 1 } })[1]
    gov.set { seed = 5 }
    tap.ok(first ~= gov.eval("noisy", { inputs = { x = 1 } })[1])
end)

tap.test("what is kept stays within the budget", function()
    tap.open(MODEL)
    gov.set { cache = "2K" }
    for fill = 1, 12 do
        y_of(fill)
        tap.ok(core.cached_bytes() > 0 and core.cached_bytes() <= 2048)
    end
end)

tap.test("a kernel never overwrites what the caller still holds", function()
    tap.open "g (float[64] x) => (float[64] a, float[64] b) { a = Neg(x) b = Relu(a) }"
    local x = gov.tensor(1.0, "float", { 64 })
    local results = gov.eval { inputs = { x = x } }
    tap.same({ x:uniform(), results[1]:uniform(), results[2]:uniform() }, { 1, -1, 0 })
end)

tap.done()
