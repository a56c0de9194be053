-- The traits that say that something happens for some input: the kernel is searched for it, both where the trait is
-- claimed and, among the elementwise operators on floats, where it is not.
local gov = require "govsh"
local lists = require "govsh.base.lists"
local ops = require "govsh.core.ops"
local tap = require "tap"
local tensor = require "govsh.core.tensor"

local POINTS = { -2, -1, -0.5, 0, 0.5, 1, 2 }

---The result for `x`, with `other` at the remaining inputs; nil if the operator does not take such floats.
local function at(name, x, other, dtype)
    local inputs = { tensor.new({ x }, dtype or "float") }
    for port, input in ipairs(ops.describe(name).inputs) do
        if port > 1 and input.arity == "required" then inputs[port] = tensor.new({ other }, dtype or "float") end
    end
    local ok, y = pcall(ops.apply, name, inputs)
    return ok and y.dtype ~= "string" and y:cast "double":item() or nil
end

local function is_infinite(y)
    return y ~= nil and math.abs(y) == math.huge
end

local function somewhere(holds)
    for _, x in ipairs(POINTS) do
        for _, other in ipairs(POINTS) do
            if holds(x, other) then return true end
        end
    end
    return false
end

local WITNESSES = {
    has_pole = function(name)
        return somewhere(function(x, other) return is_infinite(at(name, x, other)) end)
    end,
    has_domain = function(name)
        return somewhere(function(x, other)
            local y = other ~= 0 and at(name, x, other)
            return y and y ~= y
        end)
    end,
    steps = function(name)
        return somewhere(function(x, other)
            local here, below, above = at(name, x, other), at(name, x - 1e-6, other), at(name, x + 1e-6, other)
            local jump = here and math.max(math.abs(here - below), math.abs(here - above))
            return jump and jump > 0.1 and jump < 100 and not ops.describe(name).traits.has_pole
        end)
    end,
    saturates = function(name)
        local rises = at(name, 0.5, 1) > at(name, 0.25, 1) and not ops.describe(name).traits.exact
        return rises and at(name, 30, 1) == 1 and at(name, 31, 1) == 1
    end,
    periodic = function(name)
        local here, turned, beside = at(name, 1, 1), at(name, 1 + 2 * math.pi, 1), at(name, 2, 1)
        return math.abs(here - turned) < 1e-5 and math.abs(here - beside) > 0.01 and at(name, 0.5, 1) ~= here
            and not ops.describe(name).traits.steps
    end,
    underflows = function(name)
        return at(name, -200, 1) == 0 and at(name, -200, 1, "double") > 0
    end,
}

for trait, has_witness in pairs(WITNESSES) do
    tap.test(("the elementwise operators with the trait %s are those whose kernel shows it"):format(trait), function()
        local claimed, shown = {}, {}
        for _, name in ipairs(ops.having "elementwise") do
            local traits = ops.describe(name).traits
            local takes_floats = at(name, 1, 1) and at(name, 1, 1, "double") and not traits.casts
            if takes_floats and traits[trait] then table.insert(claimed, name) end
            if takes_floats and has_witness(name) then table.insert(shown, name) end
        end
        tap.ok(#claimed > 2)
        tap.same(claimed, shown)
    end)
end

local function results(name, x, attrs)
    local inputs = { tensor.new(x, "float"), name == "TopK" and tensor.new({ 1 }, "int64") or nil }
    return table.pack(ops.apply(name, inputs, { attrs = attrs, outputs = #ops.describe(name).outputs }))
end

tap.test("what divides by a norm makes a tiny row as large as any", function()
    local names = ops.having "divides_by_norm"
    tap.ok(#names > 1)
    for _, name in ipairs(names) do tap.same(results(name, { { 2 ^ -40, 0 } })[1]:list(), { 1, 0 }, name) end
end)

tap.test("what compares along an axis sees a last digit", function()
    for _, name in ipairs(ops.having "compares") do
        if not ops.describe(name).traits.elementwise then
            local a, b = results(name, { 1, 1.0000001 }), results(name, { 1.0000001, 1 })
            tap.ok(not a[a.n]:identical(b[b.n]), name)
        end
    end
end)

tap.test("a Softmax underflows, a ReduceLogSum has a pole, and a BitCast sees the sign of zero", function()
    tap.equal(results("Softmax", { -200, 0 })[1]:item(1), 0)
    tap.ok(is_infinite(results("ReduceLogSum", { -1, 1 })[1]:item()))
    for _, name in ipairs(ops.having "reads_bits") do
        tap.ok(results(name, { 0.0 }, { to = 6 })[1]:item() ~= results(name, { -0.0 }, { to = 6 })[1]:item(), name)
    end
end)

tap.test("every operator that is built in has a class", function()
    tap.same(lists.filter(ops.names(), function(name) return ops.describe(name).class == "other" end), {})
end)

tap.test("help shows an operator's traits and roles, and explains each one that is in use", function()
    local explained = gov.help("traits").text
    for _, name in ipairs(ops.names()) do
        local op = ops.describe(name)
        for trait in pairs(op.traits) do tap.ok(explained:find(trait, 1, true), trait) end
        for _, input in ipairs(op.inputs) do tap.ok(explained:find(input.role, 1, true), input.role) end
    end
    local page = gov.help("Gather").text
    tap.ok(page:find "indices +Tind +role: index" and page:find "moves_elements", page)
end)

tap.done()
