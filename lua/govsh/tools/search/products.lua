-- Long moves among sums of matrix products. Each does what many small identities would, and leaves every chain that it
-- touches in its best grouping, which dynamic programming finds. A chain of 10 has 4,862 groupings, and a sum of two
-- such chains the square of that, so single steps alone would not get there.

local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local size = require "govsh.core.size"

local MOST_FACTORS, MOST_TERMS = 64, 12

local function is_product(value)
    local node = graph.made_by(value, "MatMul") and value.producer
    return node and (node.inputs[1].rank or 0) >= 2 and (node.inputs[2].rank or 0) >= 2
end

---@param through_shared boolean Whether to take apart a product that something else reads too.
---@param nodes? Node[] Gets those that were taken apart.
---@return Value[] factors
local function factors_of(value, through_shared, nodes)
    local factors, pending = {}, { value }
    while pending[1] do
        local item = table.remove(pending)
        local is_open = item == value or through_shared or item.use_count == 1
        if is_open and is_product(item) and #factors + #pending < MOST_FACTORS then
            table.insert(pending, item.producer.inputs[2])
            table.insert(pending, item.producer.inputs[1])
            table.insert(nodes or {}, item.producer)
        else
            table.insert(factors, item)
        end
    end
    return factors
end

local function is_sum(value) return graph.made_by(value, "Add") or graph.made_by(value, "Sub") end

---@return {value: Value, sign: integer}[] terms The first is never subtracted.
local function terms_of(value, nodes)
    local terms, pending = {}, { { value = value, sign = 1 } }
    while pending[1] do
        local term = table.remove(pending)
        local node = term.value.producer
        if is_sum(term.value) and (term.value == value or term.value.use_count == 1)
            and #terms + #pending + 1 < MOST_TERMS then
            table.insert(pending, { value = node.inputs[2], sign = node.op == "Sub" and -term.sign or term.sign })
            table.insert(pending, { value = node.inputs[1], sign = term.sign })
            table.insert(nodes or {}, node)
        else
            table.insert(terms, term)
        end
    end
    return terms
end

local function sum_of(terms)
    local sum = terms[1].value
    for index = 2, #terms do sum = terms[index].sign > 0 and sum + terms[index].value or sum - terms[index].value end
    return sum
end

---- The best grouping ----

local function span_of(value, length_of)
    local shape, batch = value.shape, {}
    for back = 1, #shape - 2 do batch[back] = length_of(shape[#shape - 1 - back]) end
    return { rows = length_of(shape[#shape - 1]), columns = length_of(shape[#shape]), batch = batch, cost = 0,
        is_constant = value.is_constant }
end

local function joined(left, right, cut)
    local span = { rows = left.rows, columns = right.columns, batch = {}, cut = cut }
    local work = 1.0 * left.rows * left.columns * right.columns
    for back = 1, math.max(#left.batch, #right.batch) do
        span.batch[back] = math.max(left.batch[back] or 1, right.batch[back] or 1)
        work = work * span.batch[back]
    end
    span.is_constant = left.is_constant and right.is_constant
    -- A product of constants is folded, so its work only decides between groupings that are otherwise equal.
    span.cost = left.cost + right.cost + (span.is_constant and work * 1e-9 or work)
    return span
end

local function best_product(b, factors, length_of)
    if #factors == 1 then return factors[1] end
    local best = {}
    for last, factor in ipairs(factors) do
        best[last] = { [last] = span_of(factor, length_of) }
        for first = last - 1, 1, -1 do
            for cut = first, last - 1 do
                local span = joined(best[first][cut], best[cut + 1][last], cut)
                if cut == first or span.cost < best[first][last].cost then best[first][last] = span end
            end
        end
    end
    local function build(first, last)
        local cut = best[first][last].cut
        return cut and b.MatMul(build(first, cut), build(cut + 1, last)) or factors[first]
    end
    return build(1, #factors)
end

---- What two terms of a sum have in common ----

local function run_length(first, second, i, j, direction)
    local length = 0
    while first[i + length * direction] and first[i + length * direction] == second[j + length * direction] do
        length = length + 1
    end
    return length
end

local function add_factorings(options, pair)
    local first, second = pair.chains[1], pair.chains[2]
    for prefix = 0, run_length(first, second, 1, 1, 1) do
        for suffix = 0, run_length(first, second, #first, #second, -1) do
            if prefix + suffix > 0 and prefix + suffix < math.min(#first, #second) then
                table.insert(options, { pair = pair, prefix = prefix, suffix = suffix })
            end
        end
    end
end

local function add_shared_runs(options, pair)
    for i = 1, #pair.chains[1] do
        for j = 1, #pair.chains[2] do
            for length = 2, run_length(pair.chains[1], pair.chains[2], i, j, 1) do
                table.insert(options, { pair = pair, starts = { i, j }, length = length })
            end
        end
    end
end

local function pair_options(value, add_options, nodes)
    local terms, chains, options = terms_of(value, nodes), {}, {}
    for index, term in ipairs(terms) do chains[index] = factors_of(term.value, true, nodes) end
    for first = 1, #terms do
        for second = first + 1, #terms do
            add_options(options, { first, second, terms = terms, chains = { chains[first], chains[second] } })
        end
    end
    return options
end

local function replaced_run(chain, first, count, value)
    return lists.joined(lists.part(chain, 1, first - 1), { value }, lists.part(chain, first + count))
end

local function factor_out(b, option, length_of)
    local pair, middles = option.pair, {}
    local terms, count = pair.terms, #pair.chains[1] - option.prefix - option.suffix
    for side, chain in ipairs(pair.chains) do
        middles[side] = { sign = terms[pair[side]].sign * terms[pair[1]].sign,
            value = best_product(b, lists.part(chain, option.prefix + 1, #chain - option.suffix), length_of) }
    end
    if not size.same_shape(middles[1].value.shape, middles[2].value.shape) then return nil, "the terms broadcast" end
    local chain = replaced_run(pair.chains[1], option.prefix + 1, count, sum_of(middles))
    terms[pair[1]].value = best_product(b, chain, length_of)
    table.remove(terms, pair[2])
    return sum_of(terms)
end

local function share_run(b, option, length_of)
    local pair, start = option.pair, option.starts[1]
    local shared = best_product(b, lists.part(pair.chains[1], start, start + option.length - 1), length_of)
    for side, chain in ipairs(pair.chains) do
        local factors = replaced_run(chain, option.starts[side], option.length, shared)
        pair.terms[pair[side]].value = best_product(b, factors, length_of)
    end
    return sum_of(pair.terms)
end

---- A chain by itself ----

local function grouping_options(value, nodes)
    local own, all = factors_of(value, false), factors_of(value, true, nodes)
    return lists.filter({ own, #all > #own and all or nil }, function(factors) return #factors > 2 end)
end

local function expansion_options(value, nodes)
    local factors, options = factors_of(value, false, nodes), {}
    for index, factor in ipairs(factors) do
        local terms = factors[2] and is_sum(factor) and terms_of(factor, nodes) or {}
        local alike = lists.filter(terms, function(term) return size.same_shape(term.value.shape, factor.shape) end)
        if terms[1] and #alike == #terms then
            table.insert(options, { factors = factors, at = index, terms = terms })
        end
    end
    return options
end

local function multiply_out(b, option, length_of)
    local before, after = lists.part(option.factors, 1, option.at - 1), lists.part(option.factors, option.at + 1)
    for _, term in ipairs(option.terms) do
        term.value = best_product(b, lists.joined(before, factors_of(term.value, false), after), length_of)
    end
    return sum_of(option.terms)
end

---Whether a larger chain or sum would take it apart anyway.
local function is_inner(value, is_alike)
    local user = graph.sole_user(value)
    return user and user.outputs[1] and is_alike(user.outputs[1])
end

---@param length_of fun(size: Size): number
---@return Leap[]
return function(length_of)
    local function leap(name, from, is_alike, options_of, build)
        return {
            name = name, from = from,
            where = function(m) return not is_inner(m.outputs[1], is_alike) end,
            choices = function(m)
                local nodes = { m.root }
                return #options_of(m.outputs[1], nodes), nodes
            end,
            to = function(m, b) return build(b, options_of(m.outputs[1])[m.choice], length_of) end,
        }
    end
    local function pairs_with(add_options)
        return function(value, nodes) return pair_options(value, add_options, nodes) end
    end
    return {
        leap("best_grouping", "MatMul(_, _)", is_product, grouping_options, best_product),
        leap("factor_out", "(Add|Sub)(_, _)", is_sum, pairs_with(add_factorings), factor_out),
        leap("share_product", "(Add|Sub)(_, _)", is_sum, pairs_with(add_shared_runs), share_run),
        leap("multiply_out", "MatMul(_, _)", is_product, expansion_options, multiply_out),
    }
end
