-- Ensembles of decision trees: read from either of ONNX's encodings, and descended by standard operators.

local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
local lists = require "govsh.base.lists"

local forest = {}

local MOST_LEVELS = 1000

---@class TreeNode A branch says where a feature goes that is below its threshold, equal to it, above it, or NaN.
---@field feature? integer
---@field threshold? number
---@field below? TreeNode
---@field equal? TreeNode
---@field above? TreeNode
---@field missing? TreeNode
---@field votes? {target: integer, weight: number}[] Of a leaf.

---@class DecisionForest
---@field roots TreeNode[]
---@field nodes TreeNode[] Those that can be reached.
---@field place table<TreeNode, integer> In `nodes`, from 0.
---@field leaves TreeNode[][] Of each tree.
---@field levels integer The most branches on the way to a leaf.

local OUTCOMES = { "equal", "below", "above", "missing" }
-- The outcomes that pass each test, which TreeEnsemble names by number.
local PASSING = {
    BRANCH_LEQ = "below equal", BRANCH_LT = "below", BRANCH_GTE = "above equal", BRANCH_GT = "above",
    BRANCH_EQ = "equal", BRANCH_NEQ = "below above missing",
}
local TESTS = { [0] = "BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ" }

---@param attrs table<string, any>
---@param name string
---@return number[] numbers From the attribute, or from its twin that holds a tensor.
function forest.numbers(attrs, name)
    local held = attrs[name .. "_as_tensor"]
    return held and held:list() or attrs[name] or {}
end

local function set_branches(node, test, passed, failed, missing_passes)
    for _, outcome in ipairs(OUTCOMES) do
        node[outcome] = PASSING[test]:find(outcome, 1, true) and passed or failed
    end
    -- Nothing is below, equal to or above a NaN.
    if node.threshold ~= node.threshold then node.equal = node.missing end
    if missing_passes then node.missing = passed end
end

---Numbers the nodes, and lists each tree's leaves.
---@param roots TreeNode[]
---@return DecisionForest
local function surveyed(roots)
    local trees = { roots = roots, nodes = {}, place = {}, leaves = {}, levels = 0 }
    local function visit(node, depth, heights, leaves)
        if heights[node] then return heights[node] end
        if depth > MOST_LEVELS then decline(("a tree has a circle, or more than %d levels"):format(MOST_LEVELS)) end
        if not trees.place[node] then
            trees.place[node] = #trees.nodes
            table.insert(trees.nodes, node)
        end
        local height = 0
        if node.votes then table.insert(leaves, node) end
        for _, outcome in ipairs(node.votes and {} or OUTCOMES) do
            height = math.max(height, 1 + visit(node[outcome], depth + 1, heights, leaves))
        end
        heights[node] = height
        return height
    end
    for tree, root in ipairs(roots) do
        trees.leaves[tree] = {}
        trees.levels = math.max(trees.levels, visit(root, 0, {}, trees.leaves[tree]))
    end
    return trees
end

---Nodes known by tree and id, as in TreeEnsembleRegressor. The first that is listed for a tree is its root.
---@param attrs table<string, any>
---@param prefix string Starts the names of the leaves' attributes.
---@return DecisionForest
function forest.by_id(attrs, prefix)
    local trees, thresholds, by_tree, roots = attrs.nodes_treeids, forest.numbers(attrs, "nodes_values"), {}, {}
    for i, tree in ipairs(trees) do
        local node = attrs.nodes_modes[i] == "LEAF" and { votes = {} }
            or { feature = attrs.nodes_featureids[i], threshold = thresholds[i] }
        by_tree[tree] = by_tree[tree] or {}
        by_tree[tree][attrs.nodes_nodeids[i]] = node
        if tree ~= trees[i - 1] then table.insert(roots, node) end
    end
    local missing = attrs.nodes_missing_value_tracks_true or {}
    for i, tree in ipairs(trees) do
        local own = by_tree[tree]
        if attrs.nodes_modes[i] ~= "LEAF" then
            set_branches(own[attrs.nodes_nodeids[i]], attrs.nodes_modes[i], own[attrs.nodes_truenodeids[i]],
                own[attrs.nodes_falsenodeids[i]], (missing[i] or 0) ~= 0)
        end
    end
    for i, weight in ipairs(forest.numbers(attrs, prefix .. "_weights")) do
        local votes = by_tree[attrs[prefix .. "_treeids"][i]][attrs[prefix .. "_nodeids"][i]].votes
        if votes then table.insert(votes, { target = attrs[prefix .. "_ids"][i], weight = weight }) end
    end
    return surveyed(roots)
end

---Makes the node the top of a binary search among the members from `first` to `last`, which are sorted.
local function search_members(node, members, first, last, passed, failed)
    local middle = (first + last) // 2
    local function among(low, high)
        return low > high and failed or search_members({ feature = node.feature }, members, low, high, passed, failed)
    end
    node.threshold = members[middle] or 0
    node.below, node.above = among(first, middle - 1), among(middle + 1, last)
    node.equal, node.missing = members[middle] and passed or failed, failed
    return node
end

---@param listed number[] With a NaN after each set but perhaps the last.
---@return number[][] sets Sorted.
local function member_sets(listed)
    local sets = { {} }
    for _, member in ipairs(listed) do
        if member ~= member then table.insert(sets, {}) else table.insert(sets[#sets], member) end
    end
    for _, set in ipairs(sets) do table.sort(set) end
    return sets
end

---Nodes and leaves known by position, as in TreeEnsemble.
---@param attrs table<string, any>
---@return DecisionForest
function forest.by_position(attrs)
    local nodes, leaves, roots, sets_used = {}, {}, {}, 0
    for i, split in ipairs(attrs.nodes_splits:list()) do
        nodes[i] = { feature = attrs.nodes_featureids[i], threshold = split }
    end
    for i, weight in ipairs(attrs.leaf_weights:list()) do
        leaves[i] = { votes = { { target = attrs.leaf_targetids[i], weight = weight } } }
    end
    local sets = member_sets(attrs.membership_values and attrs.membership_values:list() or {})
    for i, mode in ipairs(attrs.nodes_modes:list()) do
        local passed = (attrs.nodes_trueleafs[i] ~= 0 and leaves or nodes)[attrs.nodes_truenodeids[i] + 1]
        local failed = (attrs.nodes_falseleafs[i] ~= 0 and leaves or nodes)[attrs.nodes_falsenodeids[i] + 1]
        local missing_passes = ((attrs.nodes_missing_value_tracks_true or {})[i] or 0) ~= 0
        if TESTS[mode] then
            set_branches(nodes[i], TESTS[mode], passed, failed, missing_passes)
        else
            sets_used = sets_used + 1
            search_members(nodes[i], sets[sets_used], 1, #sets[sets_used], passed, failed)
            nodes[i].missing = missing_passes and passed or failed
        end
    end
    for tree, root in ipairs(attrs.tree_roots) do roots[tree] = nodes[root + 1] end
    return surveyed(roots)
end

---@param trees DecisionForest
---@param cell fun(node: TreeNode): any
---@return any[] column With a cell for each node.
function forest.column(trees, cell)
    local column = {}
    for i, node in ipairs(trees.nodes) do column[i] = cell(node) end
    return column
end

---@param b Builder
---@param x Value [rows, features]
---@return fun(features: Value): Value pick For each row, its own elements at those positions.
local function picker(b, x)
    if b:has "GatherElements" then return function(features) return b.GatherElements(x, features, { axis = 1 }) end end
    local starts = b.Unsqueeze(formulas.positions(b, formulas.length(b, x, 0)), { 1 }) * formulas.length(b, x, 1)
    local flat = b.Reshape(x, { -1 })
    return function(features) return b.Gather(flat, features + starts) end
end

local TESTS_OF_OUTCOMES = {
    below = function(b, x, threshold) return b.Less(x, threshold) end,
    above = function(b, x, threshold) return b.Greater(x, threshold) end,
    missing = function(b, x) return b.IsNaN(x) end,
}

---Where each outcome leads from each node; a leaf leads to itself. An outcome that always leads where `equal` does
---needs no test, and gets no table.
---@return table<string, Value>
local function successors(b, trees)
    local tables, when_equal = {}, nil
    for _, outcome in ipairs(OUTCOMES) do
        local column = forest.column(trees, function(node) return trees.place[node[outcome] or node] end)
        tables[outcome] = not lists.same(column, when_equal) and b:const(column) or nil
        when_equal = when_equal or column
    end
    return tables
end

---Takes all rows down all trees at once, a level at a time.
---@param b Builder
---@param trees DecisionForest
---@param x Value [rows, features]
---@return Value leaves [rows, trees] The place of each leaf that is reached.
function forest.descend(b, trees, x)
    local starts = {}
    for tree, root in ipairs(trees.roots) do starts[tree] = trees.place[root] end
    local at = b.Expand(b:const(starts), formulas.shape_of(b, { formulas.length(b, x, 0), #starts }))
    if trees.levels == 0 then return at end
    local features = b:const(forest.column(trees, function(node) return node.feature or 0 end))
    local thresholds = b:const(forest.column(trees, function(node) return node.threshold or 0 end), x)
    local pick, tables = picker(b, x), successors(b, trees)
    for _ = 1, trees.levels do
        local from, value, threshold = at, pick(b.Gather(features, at)), b.Gather(thresholds, at)
        at = b.Gather(tables.equal, from)
        for _, outcome in ipairs(OUTCOMES) do
            local test = tables[outcome] and TESTS_OF_OUTCOMES[outcome]
            if test then at = b.Where(test(b, value, threshold), b.Gather(tables[outcome], from), at) end
        end
    end
    return at
end

return forest
