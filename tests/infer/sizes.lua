-- Symbolic sizes against Lua's own integers, whose // and % round as theirs do.
local size = require "govsh.core.size"
local tap = require "tap"

local COUNT = tonumber(os.getenv "GOVSH_TRIALS") or 400
local NAMES = { "a", "b", "c" }

local function random_expression(depth)
    local choice = math.random(depth == 0 and 2 or 9)
    if choice == 1 then return NAMES[math.random(#NAMES)] end
    if choice == 2 then return depth == 0 and tostring(math.random(0, 9)) or NAMES[math.random(#NAMES)] end
    local left, right = random_expression(depth - 1), random_expression(depth - 1)
    if choice <= 5 then return ("(%s %s %s)"):format(left, ({ "+", "-", "*" })[choice - 2], right) end
    if choice <= 7 then return ("%s(%s, %s)"):format(choice == 6 and "min" or "max", left, right) end
    local divisor = math.random(4) == 1 and ("(%s + 1)"):format(NAMES[math.random(#NAMES)]) or math.random(2, 8)
    return ("(%s %s %s)"):format(left, choice == 8 and "//" or "%", divisor)
end

local function random_point()
    local point = { min = math.min, max = math.max }
    for _, name in ipairs(NAMES) do
        point[name] = math.random(0, math.random(2) == 1 and 2 or 40)
    end
    return point
end

local function evaluate(expression, point)
    return load("return " .. expression, "size", "t", point)()
end

tap.test("the normal form has the value of what was written", function()
    math.randomseed(1)
    for _ = 1, COUNT do
        local text = random_expression(3)
        local normal = size.parse(text)
        for _ = 1, 6 do
            local point = random_point()
            tap.equal(evaluate(normal, point), evaluate(text, point), text .. " as " .. normal)
            if normal ~= text then tap.equal(size.substitute(normal, point), evaluate(text, point), text) end
        end
    end
end)

tap.test("a comparison that is proved holds", function()
    math.randomseed(2)
    local proved = 0
    for _ = 1, 4 * COUNT do
        local a, b = random_expression(2), random_expression(2)
        local at_most, equal, differ = size.at_most(a, b), size.equal(a, b), size.differ(a, b)
        proved = proved + (at_most and 1 or 0)
        for _ = 1, (at_most or differ) and 12 or 0 do
            local point = random_point()
            local x, y = evaluate(a, point), evaluate(b, point)
            tap.ok((not at_most or x <= y) and (not equal or x == y) and (not differ or x ~= y), a .. " and " .. b)
        end
    end
    tap.ok(proved > COUNT / 4, "some are proved")
end)

tap.test("sizes simplify", function()
    tap.equal(size.add("past", "sequence", 1), "past + sequence + 1")
    tap.equal(size.ceil_div(size.ceil_div("height", 2), 2), "(height + 3) // 4")
    tap.equal(size.exact_div("32 * batch * n", "8 * n"), "4 * batch")
    tap.equal(size.exact_div("n + 1", 2), nil)
    tap.equal(size.min("n", "n + 1"), "n")
    tap.ok(size.equal("n // 2 + (n + 1) // 2", "n"))
    tap.equal(size.product({ 2, "n", 3, "m" }, 2, 3), "3 * n")
    tap.same(size.symbols "(n + 1) // 2 * m + n", { "m", "n" })
    tap.same(size.terms "2 * m * n - 1", { { "m", "n", coefficient = 2 }, { coefficient = -1 } })
    tap.same({ size.operation "(n + 1) // 2" }, { "div", "n + 1", 2 })
end)

tap.test("what is not known is not claimed", function()
    tap.ok(not size.equal("?", "?") and not size.same_shape({ "?" }, { "?" }) and not size.same_shape(nil, nil))
    tap.ok(not size.at_most(1, "n") and not size.differ("n", "m") and not size.less("n", "2 * n"))
    tap.ok(not size.equal(size.broadcast("n", "m"), size.max("n", "m")), "0 and 1 broadcast to 0")
    tap.equal(size.mul(math.maxinteger, 2), "?")
end)

tap.done()
