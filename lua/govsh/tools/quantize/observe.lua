-- Runs the float model on the inputs to learn from, and notes what each layer reads and makes.

local codes = require "govsh.core.codes"
local evidence = require "govsh.tools.quantize.evidence"
local lists = require "govsh.base.lists"
local message = require "govsh.base.message"
local statistics = require "govsh.core.statistics"

local observe = {}

-- Layers are tried on the first few inputs, which are held in memory. This limits them by their bytes, and by the
-- multiply-adds of running the rest of the model after each layer.
local MOST_PROBES, MOST_BYTES, MOST_WORK = 8, 400 << 20, 2e11
-- Of a site in a loop, this many runs on one input are kept.
local MOST_RUNS = 4

---@class Traffic Means over the inputs.
---@field runs number
---@field inputs number Elements.
---@field outputs number

---@class Capture One run of a site.
---@field site Site
---@field probe integer
---@field x Tensor
---@field y? Tensor The float result, once trial.lua has computed it.

---@class Observation
---@field traffic Traffic
---@field input? govsh.Moments Of a product or a convolution, by channel, on all inputs.
---@field result_peak number
---@field captures Capture[]

---@class Probe One of the inputs that are held.
---@field feeds Feeds
---@field expected Datum[]

---@param layer Layer
---@return integer
function observe.channel_axis(layer)
    return layer.kind == "convolution" and 1 or -1
end

---@param all? govsh.Moments
---@param more govsh.Moments
---@return govsh.Moments
function observe.merged(all, more)
    if not all then return more end
    all.count = all.count + more.count
    for channel, peak in ipairs(more.peaks) do
        all.peaks[channel] = math.max(all.peaks[channel], peak)
        all.sums[channel] = all.sums[channel] + more.sums[channel]
        all.squares[channel] = all.squares[channel] + more.squares[channel]
    end
    return all
end

---@class Observer
---@field seen table<Layer, Observation>
---@field probe? integer The number of the input that is running, if it is to be held.
---@field runs table<Site, integer> On that input.
---@field bytes number
---@field work number

---@param observer Observer
---@param layer Layer
---@param site Site
---@param step EvalStep
local function note_run(observer, layer, site, step)
    local seen = observer.seen[layer]
    local x = step.inputs[1] --[[@as Tensor]]
    local y = step.outputs[1] --[[@as Tensor]]
    seen.traffic.runs = seen.traffic.runs + 1
    if layer.kind == "table" or layer.kind == "other" or y.count == 0 then return end
    seen.traffic.inputs, seen.traffic.outputs = seen.traffic.inputs + x.count, seen.traffic.outputs + y.count
    seen.input = observe.merged(seen.input, codes.moments(x, observe.channel_axis(layer)))
    observer.runs[site] = (observer.runs[site] or 0) + 1
    observer.work = observer.work + (y.count + 8 * layer.rows) * layer.columns
    if observer.probe and observer.runs[site] <= MOST_RUNS then
        table.insert(seen.captures, { site = site, probe = observer.probe, x = x })
        observer.bytes = observer.bytes + x.bytes + y.bytes
    end
end

---@param observer Observer
---@param base Model
---@param layers Layer[]
---@return EvalOptions
local function watching(observer, base, layers)
    local hooks, watch = {}, {}
    local function hook(node, action)
        if not hooks[node.id] then table.insert(watch, node) end
        hooks[node.id] = lists.joined(hooks[node.id] or {}, { action })
    end
    for _, layer in ipairs(layers) do
        local seen = { traffic = { runs = 0, inputs = 0, outputs = 0 }, captures = {}, result_peak = 0 }
        observer.seen[layer] = seen
        local function note_result(step)
            local found = statistics.of(step.outputs[1])
            seen.result_peak = math.max(seen.result_peak, found.max or 0, -(found.min or 0))
        end
        for _, site in ipairs(layer.sites) do
            hook(site.node, function(step) note_run(observer, layer, site, step) end)
            if layer.kind == "convolution" then hook(base:value(site.result).producer, note_result) end
        end
    end
    local function on_step(step)
        for _, action in ipairs(hooks[step.node.id]) do action(step) end
    end
    return { watch = watch, observe = on_step }
end

---@param base Model
---@param layers Layer[]
---@param measured Value[]
---@param source InputSource
---@return table<Layer, Observation>
---@return Probe[]
function observe.run(base, layers, measured, source)
    local observer, probes = { seen = {}, bytes = 0, work = 0 }, {}
    local options = watching(observer, base, layers)
    for index = 1, source.count do
        message.progress("calibrating: input %d of %d", index, source.count)
        local growth = index / math.max(index - 1, 1)
        local fits = observer.bytes * growth <= MOST_BYTES and observer.work * growth * #layers / 2 <= MOST_WORK
        -- Two probes are the fewest that can confirm each other.
        local is_held = index == #probes + 1 and index <= MOST_PROBES
            and (fits or index == 2 and observer.bytes * 2 <= MOST_BYTES)
        observer.probe, observer.runs = is_held and index or nil, {}
        local feeds = source:read(index, base)
        local expected = evidence.run(base, feeds, measured, options)
        probes[#probes + 1] = is_held and { feeds = feeds, expected = expected } or nil
    end
    for _, seen in pairs(observer.seen) do
        for key, total in pairs(seen.traffic) do seen.traffic[key] = total / source.count end
    end
    return observer.seen, probes
end

return observe
