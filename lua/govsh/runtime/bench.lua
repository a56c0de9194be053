-- Load time, run time and peak memory of models in onnxruntime.

local lists = require "govsh.base.lists"
local message = require "govsh.base.message"
local runtime = require "govsh.runtime"
local system = require "govsh.base.system"

local bench = {}

local MOST_LOADS, WARM_RUNS, LEAST_ROUNDS, MOST_ROUNDS = 5, 2, 12, 20000
-- Two sessions of one model differ by about this much, from where their buffers happen to lie.
bench.LEAST_DIFFERENCE = 0.02
-- The normal quantile for 99% confidence.
local CONFIDENCE = 2.576

---@class Spread
---@field median number
---@field low number The first quartile.
---@field high number The third.

---@class BenchSide
---@field load Spread Seconds.
---@field run Spread
---@field peak_bytes integer

---@class Bench
---@field sides BenchSide[]
---@field rounds integer
---@field ratio? number The second's run time over the first's: the median over the rounds.
---@field interval? number[] Its bounds, at 99% confidence.
---@field outcome? "faster"|"slower"|"no difference"

---@class BenchOptions: RuntimeOptions
---@field seconds number For the timed runs of all models together.

---@param samples number[] Sorted by this.
---@return Spread
local function spread_of(samples)
    table.sort(samples)
    local function quantile(share)
        local place = 1 + share * (#samples - 1)
        return samples[math.floor(place)] + place % 1 * (samples[math.ceil(place)] - samples[math.floor(place)])
    end
    return { median = quantile(0.5), low = quantile(0.25), high = quantile(0.75) }
end

---On one thread, processor time is the wall time of a quiet machine.
---@param reply RuntimeReply
---@param options BenchOptions
---@return number[] seconds One for each time in the reply.
local function times_of(reply, options)
    local times = {}
    for wall, processor in reply.text:gmatch "(%S+) (%S+)" do
        table.insert(times, tonumber((options.threads or 1) == 1 and processor or wall))
    end
    return times
end

---@class Contestant
---@field staged StagedModel
---@field start (string|integer)[][] The commands that load it, feed it and warm it up.

---@param model Model
---@param feeds table<string, Datum>
---@param prefix string Of the files that it is written to.
---@param options RuntimeOptions
---@return Contestant
function bench.contestant(model, feeds, prefix, options)
    local staged = runtime.stage(model, prefix .. "model.onnx")
    local start = lists.joined({ runtime.load_command(staged, options) }, runtime.feed_commands(staged, feeds, prefix),
        lists.repeated(WARM_RUNS, { "run", "" }))
    return { staged = staged, start = start }
end

---@param contestants Contestant[]
---@param options BenchOptions
---@return BenchSide[] sides Without their run times.
local function measure_alone(contestants, options)
    local start, loads, sides = system.clock(), { {}, {} }, {}
    repeat
        for slot, contestant in ipairs(contestants) do
            local replies = runtime.must(contestant.staged, lists.joined(contestant.start, { { "peak" } }))
            table.insert(loads[slot], times_of(replies[1], options)[1])
            sides[slot] = { load = spread_of(loads[slot]), peak_bytes = math.tointeger(replies[#replies].text) }
        end
    until #loads[1] == MOST_LOADS or system.clock() - start > options.seconds
    return sides
end

---Runs them in turns, in one process.
---@param contestants Contestant[]
---@param options BenchOptions
---@return number[][] seconds For each contestant, those of each round.
function bench.race(contestants, options)
    local commands, seconds = {}, { {}, {} }
    for slot, contestant in ipairs(contestants) do
        commands = lists.joined(commands, { { "use", slot - 1 } }, contestant.start)
    end
    table.insert(commands, { "race", options.seconds, LEAST_ROUNDS, MOST_ROUNDS })
    message.progress "timing in onnxruntime"
    for index, time in ipairs(times_of(runtime.must(contestants[#contestants].staged, commands)[#commands], options)) do
        table.insert(seconds[(index - 1) % #contestants + 1], time)
    end
    return seconds
end

---The bounds of a median are order statistics, which assume nothing of the distribution. A sample spans two rounds, so
---that each model has run once after itself and once after the other.
---@param first number[] The seconds of each round.
---@param second number[]
---@return number ratio
---@return number[] interval
---@return "faster"|"slower"|"no difference" outcome
function bench.compare(first, second)
    local ratios = {}
    for round = 2, #first, 2 do
        table.insert(ratios, (second[round - 1] + second[round]) / math.max(first[round - 1] + first[round], 1e-9))
    end
    local ratio = spread_of(ratios).median
    local rank = math.max(1, math.floor((#ratios + 1 - CONFIDENCE * math.sqrt(#ratios)) / 2))
    local low, high = ratios[rank], ratios[#ratios + 1 - rank]
    local differs = (high < 1 or low > 1) and math.abs(ratio - 1) > bench.LEAST_DIFFERENCE
    return ratio, { low, high }, not differs and "no difference" or ratio < 1 and "faster" or "slower"
end

---@param models Model[] One or two.
---@param feeds table<string, Datum>[] For each.
---@param options BenchOptions
---@return Bench
function bench.run(models, feeds, options)
    runtime.name()
    local scratch <close> = system.scratch_folder()
    local contestants = {}
    for slot, model in ipairs(models) do
        contestants[slot] = bench.contestant(model, feeds[slot], ("%s/%d-"):format(scratch.path, slot), options)
    end
    local result = { sides = measure_alone(contestants, options) }
    local seconds = bench.race(contestants, options)
    result.rounds = #seconds[1]
    if contestants[2] then result.ratio, result.interval, result.outcome = bench.compare(seconds[1], seconds[2]) end
    for slot, side in ipairs(result.sides) do side.run = spread_of(seconds[slot]) end
    return result
end

return bench
