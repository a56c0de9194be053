-- Spends an error budget: chooses a form for each layer, so that the whole is cheap and keeps a signal-to-noise ratio.
-- Predictions of noise only order the choices. Whether one keeps the ratio is always measured.

local lists = require "govsh.base.lists"

local budget = {}

local MOST_MEASURES = 9
-- In decibels: a choice with less than this to spare is not improved on, and a miss is corrected by at most that.
local CLOSE_ENOUGH, LONGEST_STRIDE = 0.15, 20
-- How far the ratios of single samples are taken to scatter, in decibels, and how many samples that belief is worth.
local ASSUMED_SCATTER, ASSUMED_SAMPLES = 1.5, 2
local STANDARD_ERRORS, WIDEST_MARGIN = 2.5, 15

---@class Candidate One form that a layer can take.
---@field cost number
---@field noise number The power that it is predicted to add to the worst output, as a share of that output's.

---@alias Choice integer[] For each layer, the position of its candidate.

---@class Move One layer's step to a cheaper and noisier candidate.
---@field layer integer
---@field to integer
---@field price number Noise for each unit of cost that it saves.

---@param candidates Candidate[]
---@param from Candidate
---@return integer? next The cheaper candidate whose savings have the lowest price.
---@return number price
local function best_step(candidates, from)
    local best, lowest = nil, math.huge
    for index, candidate in ipairs(candidates) do
        local price = (candidate.noise - from.noise) / (from.cost - candidate.cost)
        if candidate.cost < from.cost and price < lowest then best, lowest = index, price end
    end
    return best, lowest
end

---Each layer's lower convex hull, merged by price.
---@param layers Candidate[][]
---@return Move[]
local function moves_of(layers)
    local moves = {}
    for layer, candidates in ipairs(layers) do
        local to, price = best_step(candidates, candidates[1])
        while to do
            table.insert(moves, { layer = layer, to = to, price = price, order = #moves })
            to, price = best_step(candidates, candidates[to])
        end
    end
    table.sort(moves, function(a, b) return a.price < b.price or a.price == b.price and a.order < b.order end)
    return moves
end

---A move that does not fit is passed over, since smaller ones after it may.
---@param layers Candidate[][]
---@param moves Move[]
---@param allowance number
---@return Choice
---@return number noise
local function within(layers, moves, allowance)
    local choice, noise = lists.repeated(#layers, 1), 0
    for _, move in ipairs(moves) do
        local from, to = layers[move.layer][choice[move.layer]], layers[move.layer][move.to]
        if to.cost < from.cost and noise + to.noise - from.noise <= allowance then
            choice[move.layer] = move.to
            noise = noise + to.noise - from.noise
        end
    end
    return choice, noise
end

---@param layers Candidate[][]
---@param choice Choice
---@return number
function budget.cost(layers, choice)
    local cost = 0
    for layer, candidates in ipairs(layers) do cost = cost + candidates[choice[layer]].cost end
    return cost
end

---@param allowance number
---@param spare number Decibels, negative for a miss.
---@param kept number The largest allowance that kept the ratio, or 0.
---@param missed number The smallest that did not, or infinity.
---@return number
local function next_allowance(allowance, spare, kept, missed)
    local stride = math.max(-LONGEST_STRIDE, math.min(spare - CLOSE_ENOUGH / 2, LONGEST_STRIDE))
    local guess = allowance * 10 ^ (stride / 10)
    if guess > kept and guess < missed then return guess end
    return math.sqrt(kept * missed)
end

---@param layers Candidate[][] The first candidate of each is the layer as it is, without noise.
---@param snr number In decibels.
---@param measure fun(choice: Choice): number The ratio that the worst output then has.
---@return Choice cheapest Of those that were measured to keep the ratio; or else all ones, which changes nothing.
function budget.choose(layers, snr, measure)
    local moves, spares = moves_of(layers), {}
    local best = lists.repeated(#layers, 1)
    local _, most = within(layers, moves, math.huge)
    local allowance, kept, missed, measures = math.min(10 ^ (-snr / 10), most), 0, math.huge, 0
    spares[table.concat(best, " ")] = LONGEST_STRIDE
    for _ = 1, 4 * MOST_MEASURES do
        local choice, noise = within(layers, moves, allowance < most and allowance or math.huge)
        local key = table.concat(choice, " ")
        if not spares[key] then
            local found = measure(choice)
            spares[key] = found == found and found - snr or -math.huge
            measures = measures + 1
        elseif spares[key] < 0 then
            -- Every allowance down to its own noise would give this miss again.
            allowance = math.min(allowance, noise)
        end
        local spare = spares[key]
        if spare >= 0 and budget.cost(layers, choice) < budget.cost(layers, best) then best = choice end
        if spare >= 0 then kept = allowance else missed = allowance end
        local is_settled = spare >= 0 and (spare < CLOSE_ENOUGH or allowance >= most) or allowance == 0
        if is_settled or measures >= MOST_MEASURES and kept > 0 then break end
        -- Until something keeps the ratio, each miss is corrected by more than the one before.
        local caution = kept == 0 and (measures - 1) * CLOSE_ENOUGH * measures or 0
        allowance = math.min(next_allowance(allowance, spare - caution, kept, missed), most)
    end
    return best
end

---What can be had where the budget leaves layers as they are.
---@param layers Candidate[][]
---@return Choice gentlest Each layer's least noisy candidate among those that save something.
function budget.gentlest(layers)
    local choice = lists.repeated(#layers, 1)
    for layer, candidates in ipairs(layers) do
        local least = math.huge
        for index, candidate in ipairs(candidates) do
            if candidate.cost < candidates[1].cost and candidate.noise < least then
                choice[layer], least = index, candidate.noise
            end
        end
    end
    return choice
end

---How much better than asked a ratio must be, so that other inputs keep it too. The samples' noise is taken to be
---log-normal. Where it scatters widely, its mean hangs on rare inputs that a few samples are likely to lack; Cox's
---standard error of that mean allows for them.
---@param ratios number[] Of each sample alone, in decibels.
---@return number decibels
function budget.margin(ratios)
    local finite = lists.filter(ratios, function(ratio) return math.abs(ratio) < math.huge end)
    local mean, squares = 0, ASSUMED_SAMPLES * ASSUMED_SCATTER ^ 2
    for _, ratio in ipairs(finite) do mean = mean + ratio / #finite end
    for _, ratio in ipairs(finite) do squares = squares + (ratio - mean) ^ 2 end
    local count = math.max(#finite, 1)
    local freedom = count - 1 + ASSUMED_SAMPLES
    local variance = squares / freedom
    local of_tail = (variance * math.log(10) / 10) ^ 2 / (2 * freedom)
    return math.min(STANDARD_ERRORS * math.sqrt(variance / count + of_tail), WIDEST_MARGIN)
end

return budget
