-- The tree ensembles: each tree's leaf votes, and the votes for each target are gathered into a score.

local decline = require("govsh.graph.builder.forms").decline
local forest = require "govsh.ops.support.forest"
local lists = require "govsh.base.lists"
local reals = require "govsh.ops.support.reals"
local scores = require "govsh.ops.support.scores"

---@class Aggregate
---@field op string
---@field neutral number
---@field combine fun(a: number, b: number): number

local SUM = { op = "ReduceSum", neutral = 0, combine = function(a, b) return a + b end }
local AVERAGE = setmetatable({}, { __index = SUM })
local MIN = { op = "ReduceMin", neutral = math.huge, combine = math.min }
local MAX = { op = "ReduceMax", neutral = -math.huge, combine = math.max }
-- Counts the votes.
local COUNT = { op = "ReduceSum", neutral = 0, combine = function(count) return count + 1 end }
local AGGREGATES = { [0] = AVERAGE, SUM, MIN, MAX, AVERAGE = AVERAGE, SUM = SUM, MIN = MIN, MAX = MAX }

local FLOAT_DIGITS = 24

---@class Ballot
---@field trees DecisionForest
---@field targets integer
---@field x Value
---@field leaves Value [rows, trees]
---@field elects? boolean The largest total wins.

---@return Ballot
local function ballot_of(b, trees, x, targets)
    x = scores.reals(b, scores.rows(b, x))
    return { trees = trees, targets = targets, x = x, leaves = forest.descend(b, trees, x) }
end

---@param trees DecisionForest
---@return table<integer, true> targets Those that get a vote from every row, since each leaf of some tree gives one.
local function sure_targets(trees)
    local sure = {}
    for _, leaves in ipairs(trees.leaves) do
        local counts = {}
        for _, leaf in ipairs(leaves) do
            local own = {}
            for _, vote in ipairs(leaf.votes) do own[vote.target] = true end
            for target in pairs(own) do counts[target] = (counts[target] or 0) + 1 end
        end
        for target, count in pairs(counts) do sure[target] = sure[target] or count == #leaves or nil end
    end
    return sure
end

---@param trees DecisionForest
---@return integer[]? targets The one that each tree votes for, as in boosting; absent if some tree has several.
local function target_of_each_tree(trees)
    local targets = {}
    for tree, leaves in ipairs(trees.leaves) do
        for _, leaf in ipairs(leaves) do
            for _, vote in ipairs(leaf.votes) do
                if (targets[tree] or vote.target) ~= vote.target or vote.weight * 0 ~= 0 then return nil end
                targets[tree] = vote.target
            end
        end
        targets[tree] = targets[tree] or 0
    end
    return targets
end

---@param ballot Ballot
---@param aggregate Aggregate
---@param columns integer With one, a leaf's votes go to it whatever their target.
---@return number[] cells [nodes, columns]
local function vote_table(ballot, aggregate, columns)
    local cells = lists.repeated(#ballot.trees.nodes * columns, aggregate.neutral)
    for i, node in ipairs(ballot.trees.nodes) do
        for _, vote in ipairs(node.votes or {}) do
            local at = (i - 1) * columns + vote.target % columns + 1
            cells[at] = aggregate.combine(cells[at], vote.weight)
        end
    end
    return cells
end

---@param ballot Ballot
---@param cells number[]
---@return Value votes [rows, trees, columns]
local function votes_cast(b, ballot, cells)
    local rows = #ballot.trees.nodes
    return b.Gather(b:const(cells, ballot.x, { rows, #cells // rows }), ballot.leaves)
end

---Classes with equal votes must tie, as in a random forest, in whatever order a runtime adds. So each vote is cut into
---a multiple of one step and a small rest, of which neither sum rounds.
---@param ballot Ballot
---@param cells number[]
---@return number[][] parts
local function exactly_summable(ballot, cells)
    local largest, multiples, rests, has_rest = 0, {}, {}, false
    for _, cell in ipairs(cells) do largest = math.max(largest, math.abs(cell)) end
    local step = 2 ^ (math.ceil(math.log(largest * #ballot.trees.roots + 1, 2)) - FLOAT_DIGITS)
    for i, cell in ipairs(cells) do
        multiples[i] = cell // step * step
        rests[i] = cell - multiples[i]
        has_rest = has_rest or rests[i] > 0
    end
    return has_rest and { multiples, rests } or { cells }
end

---Where each tree serves one target, the table of votes needs no column for each.
---@param ballot Ballot
---@param aggregate Aggregate
---@return Value gathered [rows, targets]
local function gathered(b, ballot, aggregate)
    local own = aggregate.op == "ReduceSum" and ballot.targets > 1 and target_of_each_tree(ballot.trees)
    local cells = vote_table(ballot, aggregate, own and 1 or ballot.targets)
    if own then
        local serves = lists.repeated(#own * ballot.targets, 0)
        for tree, target in ipairs(own) do serves[(tree - 1) * ballot.targets + target + 1] = 1 end
        local votes = b.Squeeze(votes_cast(b, ballot, cells), { 2 })
        return b.MatMul(votes, b:const(serves, ballot.x, { #own, ballot.targets }))
    end
    local total
    for _, part in ipairs(ballot.elects and exactly_summable(ballot, cells) or { cells }) do
        local sum = b:op(aggregate.op, votes_cast(b, ballot, part), { axes = { 1 }, keepdims = 0 })
        total = total and total + sum or sum
    end
    return total
end

---@param ballot Ballot
---@param y Value
---@param otherwise number
---@return Value y With `otherwise` for each target that got no vote.
local function where_voted(b, ballot, y, otherwise)
    local sure = sure_targets(ballot.trees)
    for target = 0, ballot.targets - 1 do
        if not sure[target] then return b.Where(b.Greater(gathered(b, ballot, COUNT), 0), y, otherwise) end
    end
    return y
end

---@param ballot Ballot
---@param aggregate Aggregate
---@param base number[]
---@param base_needs_vote? boolean
local function totals(b, ballot, aggregate, base, base_needs_vote)
    local y = gathered(b, ballot, aggregate)
    if aggregate == AVERAGE then y = y / #ballot.trees.roots end
    local bases = base[1] and b:const(lists.joined(base, lists.repeated(ballot.targets - #base, 0)), y)
    if bases and base_needs_vote then return where_voted(b, ballot, y + bases, 0) end
    if aggregate.neutral ~= 0 then y = where_voted(b, ballot, y, 0) end
    return bases and y + bases or y
end

---As in onnxruntime, one of several targets is 0 unless it gets a vote.
local function regression(b, attrs, ballot, dtype)
    local base = forest.numbers(attrs, "base_values")
    local y = totals(b, ballot, AGGREGATES[attrs.aggregate_function], base, ballot.targets > 1)
    return scores.as_type(b, scores.transformed(b, attrs.post_transform, y, ballot.targets), dtype)
end

local function regressor(b, attrs, x)
    return regression(b, attrs, ballot_of(b, forest.by_id(attrs, "target"), x, attrs.n_targets or 1), "float")
end

local function ensemble(b, attrs, x)
    return regression(b, attrs, ballot_of(b, forest.by_position(attrs), x, attrs.n_targets or 1), x.dtype)
end

---With two classes, all votes may go to one, and are then a margin; or a probability, if none is negative.
---As in onnxruntime, a base value counts only along with a vote.
---@param ballot Ballot
---@return Value classes
---@return Value scores
local function between_two(b, attrs, ballot)
    local side, base = attrs.class_ids[1], forest.numbers(attrs, "base_values")
    local is_sure = sure_targets(ballot.trees)[side]
    if not lists.same(attrs.class_ids, lists.repeated(#attrs.class_ids, side)) then
        decline "each of its two classes gets votes, and onnxruntime then labels otherwise than ONNX does"
    elseif side == 1 and #base == 2 then
        decline "it has two base values and votes only for the second class, and onnxruntime then drops the votes"
    elseif side == 1 and not is_sure then
        decline "some rows get no vote for either class"
    end
    local y = scores.as_type(b, totals(b, ballot, SUM, { side == 0 and base[1] or nil }, not is_sure), "float")
    local is_probability = not lists.filter(forest.numbers(attrs, "class_weights"), function(w) return w < 0 end)[1]
    local score = b.Gather(y, { side }, { axis = 1 })
    local classes = scores.second_if_above(b, score, is_probability and 0.5 or 0)
    if side == 1 or #base == 2 then return classes, scores.transformed(b, attrs.post_transform, y, 2) end
    return classes, scores.of_two(b, attrs.post_transform, score, is_probability)
end

---A class without a vote or a base value cannot win.
---@param ballot Ballot
---@return Value classes
---@return Value scores
local function among_many(b, attrs, ballot)
    local base = forest.numbers(attrs, "base_values")
    local y = scores.as_type(b, totals(b, ballot, SUM, base), "float")
    return scores.best(b, base[1] and y or where_voted(b, ballot, y, -math.huge)),
        scores.transformed(b, attrs.post_transform, y, ballot.targets)
end

local function classifier(b, attrs, x)
    local labels = (attrs.classlabels_strings or {})[1] and attrs.classlabels_strings or attrs.classlabels_int64s
    local ballot = ballot_of(b, forest.by_id(attrs, "class"), x, #labels)
    ballot.elects = #labels > 2
    local classes, y = (#labels == 2 and between_two or among_many)(b, attrs, ballot)
    return b.Gather(b:const(labels), classes), y
end

---@type OpsetChange
local NUMBERS_AS_TENSORS = {
    down = function(call)
        for _, name in ipairs { "base_values", "nodes_hitrates", "nodes_values", "class_weights", "target_weights" } do
            local held = call.attrs[name .. "_as_tensor"]
            local floats = held and held:cast "float"
            if held and call.node.inputs[1].dtype == "double" and name ~= "nodes_hitrates"
                and not lists.same(floats:list(), held:list()) then
                decline(("its %s need doubles"):format(name))
            end
            call.attrs[name] = floats and floats:list() or call.attrs[name]
            call.attrs[name .. "_as_tensor"] = nil
        end
    end,
}

---- Meanings ----

---@param node TreeNode
---@param row Scalar[]
---@return Scalar weight What the leaf that the row reaches gives to the target.
local function vote_of(p, node, row, target)
    if node.votes then
        local votes = lists.filter(node.votes, function(vote) return vote.target == target end)
        if #votes ~= 1 then p.give_up "the prover knows only leaves that have one vote for each target" end
        return p.real(votes[1].weight)
    end
    local x = row[node.feature + 1]
    local otherwise = p.choose(p.less(node.threshold, x), vote_of(p, node.above, row, target),
        vote_of(p, node.equal, row, target))
    return p.choose(p.less(x, node.threshold), vote_of(p, node.below, row, target), otherwise)
end

local function scores_of(p, trees, x, targets)
    local aggregate, width = AGGREGATES[p.attrs.aggregate_function or "SUM"], x.shape[#x.shape]
    local combine = ({ [SUM] = p.sum, [AVERAGE] = p.average, [MIN] = p.min, [MAX] = p.max })[aggregate]
    if p.attrs.post_transform ~= "NONE" and p.attrs.post_transform ~= 0 then p.give_up "it transforms its scores" end
    return p.array({ #x // width, targets }, function(index)
        local first, target, votes = (index - 1) // targets * width, (index - 1) % targets, {}
        for tree, root in ipairs(trees.roots) do
            votes[tree] = vote_of(p, root, lists.part(x, first + 1, first + width), target)
        end
        return combine(votes) + (forest.numbers(p.attrs, "base_values")[target + 1] or 0)
    end)
end

local function classes_of(p, x)
    local labels = p.attrs.classlabels_int64s or p.give_up "the prover knows only classes that have a number"
    local y = scores_of(p, forest.by_id(p.attrs, "class"), x, #labels)
    return reals.winners(p, y, labels), y
end

-- The leaves' attributes start with @. A NaN goes where its threshold does, so no node asks for one, which the prover
-- could not follow.
local TWO_TREES = [[<nodes_treeids=[0,0,0,1,1,1], nodes_nodeids=[0,1,2,0,1,2], nodes_featureids=[0,0,0,1,0,0],
    nodes_values=[0.5,0.0,0.0,2.0,0.0,0.0], nodes_modes=["BRANCH_GT","LEAF","LEAF","BRANCH_GT","LEAF","LEAF"],
    nodes_truenodeids=[1,0,0,1,0,0], nodes_falsenodeids=[2,0,0,2,0,0], base_values=[0.25,1.0,0.0],
    @_treeids=[0,0,1,1,0,0,1,1,0,0,1,1], @_nodeids=[1,2,1,2,1,2,1,2,1,2,1,2], @_ids=[0,0,0,0,1,1,1,1,2,2,2,2],
    @_weights=[1.0,2.0,8.0,-3.0,0.5,5.0,1.0,3.0,4.0,0.0,2.0,1.5], ]]

local ONE_TREE = [[<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 5]> g (float[1,2] x) => (float[1,1] y) {
    y = ai.onnx.ml.TreeEnsemble <n_targets=1, tree_roots=[0], nodes_featureids=[0,1], nodes_modes=uint8[2] {0,3},
        nodes_splits=float[2] {0.5,-1}, nodes_truenodeids=[0,1], nodes_trueleafs=[1,1], nodes_falsenodeids=[1,2],
        nodes_falseleafs=[0,1], nodes_missing_value_tracks_true=[1,0],
        leaf_targetids=[0,0,0], leaf_weights=float[3] {1,2,4}> (x) }]]

local INTO = "a Gather and a Where for each level"

---@type table<string, OperatorEntry>
return {
    -- Its thresholds must have the type of its input.
    ["ai.onnx.ml.TreeEnsemble"] = {
        into = INTO, lower = ensemble, fixed_port = 1, instances = { ONE_TREE },
        meaning = function(p, x) return scores_of(p, forest.by_position(p.attrs), x, p.attrs.n_targets or 1) end,
    },
    ["ai.onnx.ml.TreeEnsembleRegressor"] = {
        into = INTO, lower = regressor, changes = { [3] = NUMBERS_AS_TENSORS },
        meaning = function(p, x) return scores_of(p, forest.by_id(p.attrs, "target"), x, p.attrs.n_targets or 1) end,
        instances = { "ai.onnx.ml.TreeEnsembleRegressor" .. TWO_TREES:gsub("@", "target") .. "n_targets=3>(x:[1,2])" },
    },
    ["ai.onnx.ml.TreeEnsembleClassifier"] = {
        into = INTO, lower = classifier, changes = { [3] = NUMBERS_AS_TENSORS }, meaning = classes_of,
        instances = {
            "label, y = ai.onnx.ml.TreeEnsembleClassifier" .. TWO_TREES:gsub("@", "class")
                .. "classlabels_int64s=[7,3,5]>(x:[1,2])",
        },
    },
}
