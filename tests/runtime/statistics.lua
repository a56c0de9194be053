-- What `bench` concludes from given times.
local bench = require "govsh.runtime.bench"
local tap = require "tap"

---Times about `mean`, with noise of a tenth and now and then a long stall.
local function times(mean, count)
    local list = {}
    for index = 1, count do list[index] = mean * (0.9 + 0.2 * math.random()) * (math.random() < 0.05 and 5 or 1) end
    return list
end

local function share_of(wanted, second_mean, count)
    local hits = 0
    for _ = 1, 200 do
        if select(3, bench.compare(times(1, count), times(second_mean, count))) == wanted then hits = hits + 1 end
    end
    return hits / 200
end

math.randomseed(1)

tap.test("equal models show no difference, in few rounds or many", function()
    tap.ok(share_of("no difference", 1, 12) > 0.93)
    tap.ok(share_of("no difference", 1, 200) > 0.97)
end)

tap.test("a tenth is told through noise and stalls, in the right direction", function()
    tap.ok(share_of("faster", 0.9, 200) > 0.97)
    tap.ok(share_of("slower", 1.1, 200) > 0.97)
end)

tap.test("a steady difference of a hundredth is none", function()
    local ratio, _, outcome = bench.compare({ 1, 1, 1, 1 }, { 1.01, 1.01, 1.01, 1.01 })
    tap.close(ratio, 1.01, 1e-9)
    tap.equal(outcome, "no difference")
end)

tap.done()
