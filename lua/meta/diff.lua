---@meta govsh.core.diff
-- Which parts of two models stand for each other, and what differs between them.

---@class DifferenceSummary What was removed is the earlier model's, the rest the later's.
---@field removed integer Nodes.
---@field added integer
---@field changed integer Paired, but with other attributes, inputs or outputs.
---@field hunks integer
---@field groups integer Of hunks that are alike.
---@field operators_removed table<string, integer>
---@field operators_added table<string, integer>
---@field weights {count: integer, [integer]: Value} Paired, but with other elements.
---@field weights_removed integer
---@field weights_added integer
---@field graphs Graph[] New, or with other ports, opsets or parameters.
---@field graphs_removed Graph[]
---@field renamed_values {count: integer, [integer]: Value}
---@field renamed_nodes {count: integer, [integer]: Node}
---@field by_structure boolean
---@field reordered boolean
---@field other boolean Something differs that bears on no result, such as a doc string or value_info.

---@class HunkGroup See src/ir/hunks.h.
---@field first integer Its first hunk.
---@field count integer
---@field size integer The nodes in each hunk.
---@field exact boolean
---@field only_weights boolean

---@class Hunk One local change.
---@field removed {count: integer, [integer]: Node}
---@field added {count: integer, [integer]: Node}
---@field changed {count: integer, [integer]: Node}
---@field reweighted {count: integer, [integer]: Node} As they were, but reading a weight that changed.
---@field next? integer The next hunk of its group.

---@class ModelComparison
local Comparison = {}

---@generic T: Node|Value|Graph
---@param earlier T
---@return T? partner
function Comparison:later(earlier) end

---@generic T: Node|Value|Graph
---@param later T
---@return T? partner
function Comparison:earlier(later) end

---@param later Node One that has a partner.
---@return table<string, true> names Of the attributes that came, went or differ.
function Comparison:changed_attributes(later) end

---@param limit integer How many weights and renames to list.
---@return DifferenceSummary
function Comparison:summary(limit) end

---@param index integer
---@return HunkGroup
function Comparison:group(index) end

---@param index integer
---@param limit integer How many nodes of each kind to list.
---@return Hunk
function Comparison:hunk(index, limit) end

---@class govsh.core.diff
local core = {}

---Versions of one lineage pair by id, and cost what changed. Other models pair by structure, in linear time.
---@param before Model Not a draft.
---@param after Model
---@param by_structure? boolean Even if they are related.
---@return ModelComparison
function core.compare(before, after, by_structure) end

---@param before Tensor
---@param after Tensor Of the same shape.
---@return integer differing
---@return number largest The largest absolute change.
---@return number relative The Euclidean norm of the change over that of `before`.
function core.weight_change(before, after) end

return core
