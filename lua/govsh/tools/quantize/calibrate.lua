-- What real activations tell: which columns of a weight matter, how to move outliers into it, and where to clip.

local codes = require "govsh.core.codes"
local layers = require "govsh.tools.quantize.layers"
local lists = require "govsh.base.lists"
local ops = require "govsh.core.ops"
local statistics = require "govsh.core.statistics"
local tensor = require "govsh.core.tensor"

local calibrate = {}

-- Fewer positions say too little of a channel.
local FEWEST_POSITIONS = 32
-- A channel that was quiet on the samples may not be on other inputs. It counts as at least this share of the mean.
local QUIETEST = 0.25
local MOST_ELEMENTS = 1 << 21
-- This many elements show as much of their tail as 8 bits should cover.
local ENOUGH_ELEMENTS = 1 << 15

---@param seen Observation
---@return boolean
function calibrate.has_enough(seen)
    return seen.input ~= nil and seen.input.count >= FEWEST_POSITIONS
end

---@param numbers number[]
---@return number[]? shares Each over the mean, and at least QUIETEST. Absent if all are zero.
local function relative(numbers)
    local mean, shares = 0, {}
    for _, number in ipairs(numbers) do mean = mean + number / #numbers end
    for index, number in ipairs(numbers) do shares[index] = math.max(number / mean, QUIETEST) end
    return mean > 0 and shares or nil
end

---A convolution has a column for each tap of each channel.
---@param layer Layer
---@param by_channel number[]
---@return Tensor
local function by_column(layer, by_channel)
    local taps, numbers = layer.columns // #by_channel, {}
    for column = 1, layer.columns do numbers[column] = by_channel[(column - 1) // taps + 1] end
    return tensor.new(numbers, "float")
end

---@param layer Layer
---@return boolean has_channels Whether each column meets one channel of the input.
function calibrate.has_channels(layer)
    return (layer.sites[1].call.groups or 1) == 1
end

---@class Smoothing
---@field factors Tensor For the weight's columns.
---@field inverse Tensor For the input's channels.
---@field by_channel number[]

---Divides each input channel by a power of its peak, and multiplies the weight by that.
---@param layer Layer
---@param seen Observation
---@param strengths number[] 1 evens out the activations, and 0 the weight.
---@return Smoothing[]
function calibrate.smoothings(layer, seen, strengths)
    local channels, found = #seen.input.peaks, {}
    local matrix = layers.matrix(layer):reshape { layer.rows, channels, layer.columns // channels }
    local of_input, of_weight = relative(seen.input.peaks), relative(codes.moments(matrix, 1).peaks)
    local shape = lists.joined({ channels }, lists.repeated(layer.kind == "product" and 0 or layer.weight.rank - 2, 1))
    if not of_input or not of_weight then return found end
    for index, strength in ipairs(strengths) do
        local factors, inverse = {}, {}
        for channel = 1, channels do
            factors[channel] = of_input[channel] ^ strength / of_weight[channel] ^ (1 - strength)
            inverse[channel] = 1 / factors[channel]
        end
        found[index] = {
            factors = by_column(layer, factors), inverse = tensor.new(inverse, "float", shape), by_channel = factors,
        }
    end
    return found
end

---@param layer Layer
---@param seen Observation
---@param smoothing? Smoothing
---@return Tensor? importance The power of the input that each column meets.
function calibrate.importance(layer, seen, smoothing)
    local powers = {}
    for channel, squares in ipairs(seen.input.squares) do
        powers[channel] = squares / (smoothing and smoothing.by_channel[channel] or 1) ^ 2
    end
    local shares = relative(powers)
    return shares and by_column(layer, shares)
end

---Other inputs would leave the range of a few elements. In an exponential tail, the peak goes by the count's logarithm.
---@param count integer
---@return number factor
local function headroom(count)
    return math.max(math.log(ENOUGH_ELEMENTS) / math.log(math.max(count, FEWEST_POSITIONS)), 1)
end

---The range that has the least squared error on some runs, widened by as much as all runs had a higher peak.
---@param runs Tensor[]
---@param peak number
---@param factors? Tensor What the runs are multiplied by first.
---@return Grid
function calibrate.grid(runs, peak, factors)
    local rows, count = {}, 0
    for _, run in ipairs(runs) do
        if count >= MOST_ELEMENTS then break end
        table.insert(rows, (factors and ops.apply("Mul", { run, factors }) or run):reshape { 1, run.count })
        count = count + run.count
    end
    local row = rows[1] and ops.apply("Concat", rows, { attrs = { axis = 1 } })
        or tensor.new({ { -peak, peak } }, "float")
    local coded, found = codes.encode(row, { dtype = "uint8", low = 0, high = 255, clips = true }), statistics.of(row)
    local own = math.max(found.max, -found.min)
    local scale = own > 0 and coded.scales:item() * math.max(peak / own, 1) or peak > 0 and peak / 255 or 1
    return { scale = tensor.new(scale * headroom(count), "float"), zero_point = coded.zero_points:reshape {} }
end

---@param seen Observation
---@param smoothing? Smoothing
---@return number
function calibrate.input_peak(seen, smoothing)
    local most = 0
    for channel, peak in ipairs(seen.input.peaks) do
        most = math.max(most, peak / (smoothing and smoothing.by_channel[channel] or 1))
    end
    return most
end

return calibrate
