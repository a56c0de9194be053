-- Spending an error budget.

local budget = require "govsh.tools.budget"
local tap = require "tap"

local function layer(...)
    local candidates = { { cost = 4, noise = 0 } }
    for index, noise in ipairs { ... } do table.insert(candidates, { cost = 1 / index, noise = noise }) end
    return candidates
end

---What is really added is `factor` times what was predicted.
local function measurer(layers, factor)
    return function(choice)
        local noise = 0
        for index, candidates in ipairs(layers) do noise = noise + candidates[choice[index]].noise * factor end
        return -10 * math.log(noise, 10)
    end
end

tap.test("a sensitive layer stays as it is, and a robust one goes furthest", function()
    local layers = { layer(1e-1, 1), layer(1e-4, 1e-1), layer(1e-7, 1e-5) }
    tap.same(budget.choose(layers, 30, measurer(layers, 1)), { 1, 2, 3 })
    tap.same(budget.choose(layers, -10, measurer(layers, 1)), { 3, 3, 3 })
    tap.same(budget.choose(layers, 200, measurer(layers, 1)), { 1, 1, 1 })
    tap.same(budget.gentlest(layers), { 2, 2, 2 })
end)

tap.test("the measure decides, however far off the predictions are", function()
    local layers = {}
    for index = 1, 60 do layers[index] = layer(1e-6 * 1.1 ^ index, 3e-4 * 1.1 ^ index) end
    for _, factor in ipairs { 1e-3, 0.3, 1, 7, 1e3 } do
        local measure, last = measurer(layers, factor), math.huge
        for snr = 30, 10, -5 do
            local choice = budget.choose(layers, snr + 10 * math.log(1 / factor, 10), measure)
            local spare = measure(choice) - snr - 10 * math.log(1 / factor, 10)
            tap.ok(spare >= 0 and spare < 0.5, ("%g dB to spare at %d, off by %g"):format(spare, snr, factor))
            tap.ok(budget.cost(layers, choice) < last)
            last = budget.cost(layers, choice)
        end
    end
end)

tap.test("a narrow miss far below the allowance is not the end", function()
    local layers = { layer(1e-4, 1), layer(1e-5, 1) }
    tap.same(budget.choose(layers, 30, measurer(layers, 9.1)), { 1, 2 })
end)

tap.test("a measure that is NaN keeps no ratio", function()
    tap.same(budget.choose({ layer(0), layer(1e-9) }, 20, function() return 0 / 0 end), { 1, 1 })
end)

tap.test("the margin falls with more samples, and grows with their scatter", function()
    tap.close(budget.margin { 30 }, 3.806, 1e-3)
    tap.close(budget.margin { 30, 30, 30, 30 }, 1.197, 1e-3)
    tap.close(budget.margin { 28, 32, 28, 32 }, 2.639, 1e-3)
    tap.equal(budget.margin { 10, 50, 10, 50 }, 15)
end)

tap.done()
