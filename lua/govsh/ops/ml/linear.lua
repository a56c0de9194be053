-- Linear models and support vector machines.

local lists = require "govsh.base.lists"
local reals = require "govsh.ops.support.reals"
local scores = require "govsh.ops.support.scores"

---@param b Builder
---@param rows Value
---@param vectors number[] One after the other.
---@param count integer
---@return Value products [rows, count]
local function products(b, rows, vectors, count)
    local features = #vectors // count
    local columns = {}
    for i, element in ipairs(vectors) do columns[(i - 1) % features * count + (i - 1) // features + 1] = element end
    return b.MatMul(rows, b:const(columns, rows, { features, count }))
end

local function labels_of(attrs)
    return (attrs.classlabels_strings or {})[1] and attrs.classlabels_strings or attrs.classlabels_ints
end

---@param b Builder
---@param count integer The vectors of coefficients.
---@return Value sums [rows, count]
local function weighted_sums(b, attrs, x, count)
    local rows = scores.reals(b, scores.rows(b, x))
    local sums = products(b, rows, attrs.coefficients, count)
    return scores.as_type(b, (attrs.intercepts or {})[1] and sums + b:const(attrs.intercepts, rows) or sums, "float")
end

local function regressor(b, attrs, x)
    return scores.transformed(b, attrs.post_transform, weighted_sums(b, attrs, x, attrs.targets), attrs.targets)
end

---Two classes may share one vector.
local function classifier(b, attrs, x)
    local labels = labels_of(attrs)
    if #labels == 2 and #(attrs.intercepts or {}) == 1 then
        local margin = weighted_sums(b, attrs, x, 1)
        return b.Gather(b:const(labels), scores.second_if_above(b, margin, 0)),
            scores.of_two(b, attrs.post_transform, margin, true)
    end
    local sums = weighted_sums(b, attrs, x, #labels)
    return b.Gather(b:const(labels), scores.best(b, sums)), scores.transformed(b, attrs.post_transform, sums, #labels)
end

---- Support vector machines ----

---Distances are taken from the differences, since expanding their squares would cancel far from the origin.
---@param b Builder
---@param rows Value
---@param vectors number[] One after the other.
---@param count integer
---@return Value likenesses [rows, count], to each support vector.
local function likenesses(b, attrs, rows, vectors, count)
    local gamma, offset, degree = table.unpack((attrs.kernel_params or {})[1] and attrs.kernel_params or { 0, 0, 0 })
    if attrs.kernel_type == "RBF" then
        local centres = b:const(vectors, rows, { count, #vectors // count })
        return b.Exp(b.ReduceSumSquare(b.Unsqueeze(rows, { 1 }) - centres, { axes = { 2 }, keepdims = 0 }) * -gamma)
    end
    local sums = products(b, rows, vectors, count)
    if attrs.kernel_type == "LINEAR" then return sums end
    sums = sums * gamma + offset
    return attrs.kernel_type == "POLY" and b.Pow(sums, b:const(degree, sums)) or b.Tanh(sums)
end

local function support_regressor(b, attrs, x)
    local rows = scores.reals(b, scores.rows(b, x))
    local terms = attrs.n_supports > 0 and likenesses(b, attrs, rows, attrs.support_vectors, attrs.n_supports) or rows
    local y = scores.as_type(b, products(b, terms, attrs.coefficients, 1) + attrs.rho[1], "float")
    return attrs.one_class == 0 and y or b.Where(b.Greater(y, 0), b:const(1, y), b:const(-1, y))
end

---@class Contests One between each pair of classes.
---@field weights number[] For each contest, of each support vector.
---@field takes_part boolean[] In the same order.
---@field gains number[] For each class, by each contest whose margin is positive: 1, -1 or 0.
---@field votes number[] For each class, if no margin is.

---@param counts integer[] The support vectors of each class.
---@param coefficients number[]
---@return Contests
local function contests_of(counts, coefficients)
    local starts = { 0 }
    for class, count in ipairs(counts) do starts[class + 1] = starts[class] + count end
    local total, count = starts[#starts], #counts * (#counts - 1) // 2
    local weights, gains, contest = lists.repeated(count * total, 0), lists.repeated(#counts * count, 0), 0
    local takes_part = lists.repeated(count * total, false)
    local function take(class, row)
        for vector = starts[class] + 1, starts[class + 1] do
            weights[contest * total + vector] = coefficients[row * total + vector]
            takes_part[contest * total + vector] = true
        end
    end
    for first = 1, #counts do
        for second = first + 1, #counts do
            take(first, second - 2)
            take(second, first - 1)
            contest = contest + 1
            gains[(first - 1) * count + contest] = 1
            gains[(second - 1) * count + contest] = -1
        end
    end
    return { weights = weights, takes_part = takes_part, gains = gains, votes = lists.range(0, #counts) }
end

local GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
local JUST_BELOW_HALF = 0x1.fffffep-2

---Each class's vectors lie together and have weights of one sign, so a sum in that order would grow large before it
---cancels, and lose its digits. This order deals the classes out evenly, also to sums that take every nth term.
---@param count integer
---@return integer[] order From 0.
local function mixed_order(count)
    local order = lists.range(0, count)
    table.sort(order, function(i, j) return i * GOLDEN_RATIO % 1 < j * GOLDEN_RATIO % 1 end)
    return order
end

---@generic T
---@param list T[] Runs of as many items as `order` has.
---@param order integer[]
---@param width integer The numbers in an item.
---@return T[]
local function reordered(list, order, width)
    local result = {}
    for start = 0, #list - 1, #order * width do
        for _, place in ipairs(order) do
            table.move(list, start + place * width + 1, start + (place + 1) * width, #result + 1, result)
        end
    end
    return result
end

---As `products`, but each contest reads only its own vectors, since a weight of 0 would not hide an infinity.
---@param b Builder
---@param terms Value [rows, vectors]
---@param weights number[] [contests, vectors]
---@param takes_part boolean[] Likewise.
---@param count integer The contests.
---@return Value sums [rows, count]
local function own_products(b, terms, weights, takes_part, count)
    local total, members, width = #weights // count, {}, 0
    for contest = 1, count do
        local first = (contest - 1) * total + 1
        members[contest] = lists.filter(lists.range(0, total), function(vector) return takes_part[first + vector] end)
        width = math.max(width, #members[contest])
    end
    -- Smaller contests are filled up from a column of zeros.
    local places, factors = lists.repeated(count * width, total), lists.repeated(count * width, 0)
    for contest, vectors in ipairs(members) do
        for i, vector in ipairs(vectors) do
            places[(contest - 1) * width + i] = vector
            factors[(contest - 1) * width + i] = weights[(contest - 1) * total + vector + 1]
        end
    end
    local own = b.Gather(b.Pad(terms, { 0, 0, 0, 1 }), b:const(places, "int64", { count, width }), { axis = 1 })
    return b.ReduceSum(own * b:const(factors, terms, { count, width }), { axes = { 2 }, keepdims = 0 })
end

---@param b Builder
---@param rows Value
---@param contests Contests
---@return Value sums [rows, contests]
local function contest_sums(b, attrs, rows, contests)
    local count = #attrs.rho
    local order = mixed_order(#contests.weights // count)
    local vectors = reordered(attrs.support_vectors, order, #attrs.support_vectors // #order)
    local terms, weights = likenesses(b, attrs, rows, vectors, #order), reordered(contests.weights, order, 1)
    -- A lone contest has all vectors, and an RBF is finite for all of them or for none.
    if count == 1 or attrs.kernel_type == "RBF" then return products(b, terms, weights, count) end
    return own_products(b, terms, weights, reordered(contests.takes_part, order, 1), count)
end

---Without support vectors, onnxruntime reads the better of two scores as if it were the second class's alone: as a
---probability if no coefficient is negative, and otherwise as a margin.
---@param b Builder
---@param sums Value [rows, classes]
---@param count integer The classes.
---@return Value classes [rows]
local function best_of_linear(b, attrs, sums, count)
    local best = scores.best(b, sums)
    if count ~= 2 then return best end
    local score = b.ReduceMax(sums, { axes = { 1 }, keepdims = 0 })
    local is_margin = lists.filter(attrs.coefficients, function(weight) return weight < 0 end)[1]
    return b.Where(b.Greater(score, is_margin and 0 or JUST_BELOW_HALF), 1, best)
end

local function support_classifier(b, attrs, x)
    local labels, counts, transform = labels_of(attrs), attrs.vectors_per_class or {}, attrs.post_transform
    if (attrs.prob_a or {})[1] then return nil, "its probabilities come from an iteration" end
    local rows = scores.reals(b, scores.rows(b, x))
    if not counts[1] then
        local sums = scores.as_type(b, products(b, rows, attrs.coefficients, #labels) + attrs.rho[1], "float")
        local best = best_of_linear(b, attrs, sums, #labels)
        return b.Gather(b:const(labels), best), scores.transformed(b, transform, sums, #labels)
    end
    local contests, count = contests_of(counts, attrs.coefficients), #attrs.rho
    local margins = scores.as_type(b, contest_sums(b, attrs, rows, contests) + b:const(attrs.rho, rows), "float")
    local wins = b.Cast(b.Greater(margins, 0), { to = "float" })
    local votes = products(b, wins, contests.gains, #labels) + b:const(contests.votes, wins)
    local shown = count == 1 and scores.of_two(b, transform, margins, transform ~= "NONE")
        or scores.transformed(b, transform, margins, count)
    return b.Gather(b:const(labels), scores.best(b, votes)), shown
end

---- Meanings ----

local function margins(p, x, count)
    local attrs, features = p.attrs, #p.attrs.coefficients // count
    return p.array({ #x // features, count }, function(index)
        local row, column = (index - 1) // count, (index - 1) % count
        local addends = { p.real((attrs.intercepts or {})[column + 1] or 0) }
        for at = 1, features do
            table.insert(addends, x[row * features + at] * attrs.coefficients[column * features + at])
        end
        return p.sum(addends)
    end)
end

local function transformed(p, y)
    local transform = p.attrs.post_transform
    if transform == "NONE" or y.shape[2] == 1 and transform ~= "PROBIT" then return y end
    local op = ({ LOGISTIC = "Sigmoid", SOFTMAX = "Softmax" })[transform]
    return op and p:as(op, {}, y) or p.give_up("the prover does not know the transform %s", transform)
end

local function classes(p, x)
    local labels = p.attrs.classlabels_ints or {}
    if #labels < 2 or #labels == 2 and #(p.attrs.intercepts or {}) == 1 then
        p.give_up "the prover knows only classes that have a number and a vector each"
    end
    local sums = margins(p, x, #labels)
    return reals.winners(p, sums, labels), transformed(p, sums)
end

---@return Array likenesses [rows, vectors]
local function kernel_values(p, x, count)
    local attrs, features = p.attrs, #p.attrs.support_vectors // count
    local gamma, offset, degree = table.unpack((attrs.kernel_params or {})[1] and attrs.kernel_params or { 0, 0, 0 })
    local vectors = p.array({ count, features }, function(index) return p.real(attrs.support_vectors[index]) end)
    local rows = p.reshape(x, { #x // features, 1, features })
    local terms = attrs.kernel_type == "RBF" and (rows - vectors) * (rows - vectors) or rows * vectors
    local sums = p.reshape(p.reduce(terms, { 2 }, p.sum), { #x // features, count })
    if attrs.kernel_type == "LINEAR" then return sums end
    if attrs.kernel_type == "RBF" then return p.map(p.exp, sums * -gamma) end
    local floats = p:in_type "float"
    if attrs.kernel_type == "POLY" then return floats:as("Pow", {}, sums * gamma + offset, sums * 0 + degree) end
    return floats:as("Tanh", {}, sums * gamma + offset)
end

---@return Array margins [rows, 1]
local function one_margin(p, x, count)
    local weights = p.array({ count }, function(index) return p.real(p.attrs.coefficients[index]) end)
    return p.reduce(kernel_values(p, x, count) * weights, { 1 }, p.sum) + p.attrs.rho[1]
end

local function support_regression(p, x)
    if p.attrs.n_supports == 0 then p.give_up "the prover knows only a machine that has support vectors" end
    local y = one_margin(p, x, p.attrs.n_supports)
    return p.attrs.one_class == 0 and y or p.map(p.less, 0, y) * 2 - 1
end

local function support_classes(p, x)
    local attrs, labels, counts = p.attrs, p.attrs.classlabels_ints or {}, p.attrs.vectors_per_class or {}
    if #labels ~= 2 or #counts ~= 2 or attrs.post_transform ~= "NONE" or (attrs.prob_a or {})[1] then
        p.give_up "the prover knows only two numbered classes, with support vectors and plain scores"
    end
    local y = one_margin(p, x, counts[1] + counts[2])
    local label = p.map(p.choose, p.map(p.less, 0, y), labels[1], labels[2])
    return p.reshape(label, { #label }), p.concat({ y * -1, y }, 1)
end

local MACHINE = "support_vectors=[1.0,2.0,-1.0,0.5], coefficients=[2.0,-3.0], rho=[0.5], kernel_params=[0.5,1.0,2.0], "

---@type table<string, OperatorEntry>
return {
    ["ai.onnx.ml.LinearRegressor"] = {
        into = "MatMul and Add", lower = regressor,
        meaning = function(p, x) return transformed(p, margins(p, x, p.attrs.targets)) end,
        instances = {
            "ai.onnx.ml.LinearRegressor<coefficients=[1.0,2.0,3.0,4.0,5.0,6.0], intercepts=[0.5,2.0], targets=2>"
                .. "(x:[2,3])",
            "ai.onnx.ml.LinearRegressor<coefficients=[1.0,-2.0]>(x:[2])",
        },
    },
    ["ai.onnx.ml.LinearClassifier"] = {
        into = "MatMul and ArgMax", lower = classifier, meaning = classes,
        instances = {
            "label, scores = ai.onnx.ml.LinearClassifier<coefficients=[1.0,2.0,-3.0,4.0,0.5,-1.0], "
                .. 'intercepts=[0.5,2.0,0.0], classlabels_ints=[7,3,5], post_transform="SOFTMAX">(x:[2,2])',
        },
    },
    ["ai.onnx.ml.SVMRegressor"] = {
        into = "MatMul and its kernel function", lower = support_regressor,
        meaning = support_regression,
        instances = {
            "ai.onnx.ml.SVMRegressor<" .. MACHINE .. 'n_supports=2, kernel_type="RBF">(x:[2,2])',
            "ai.onnx.ml.SVMRegressor<" .. MACHINE .. 'n_supports=2, kernel_type="POLY">(x:[2,2])',
            "ai.onnx.ml.SVMRegressor<" .. MACHINE .. 'n_supports=2, one_class=1>(x:[2,2])',
        },
    },
    ["ai.onnx.ml.SVMClassifier"] = {
        into = "MatMul, its kernel function and ArgMax", lower = support_classifier,
        meaning = support_classes,
        instances = {
            "label, y = ai.onnx.ml.SVMClassifier<" .. MACHINE
                .. "vectors_per_class=[1,1], classlabels_ints=[7,3]>(x:[2,2])",
        },
    },
}
