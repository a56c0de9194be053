---@meta govsh.core.picture
-- What pictures need from C.

---@class Skeleton Nodes, and the values at their border, as items in running order. Each field is a column.
---@field role ("node"|"shape"|"constant"|"source"|"sink")[] See src/scene/skeleton.h.
---@field id integer[] Of the node; for a source or a sink, of the value.
---@field graph integer[]
---@field op string[]
---@field kind string[] The operator's class.
---@field scope (string|nil)[] Such as "encoder/layer.0".
---@field signature integer[] Equal for nodes that do the same with weights of the same types.
---@field bytes integer[] Of the constants that it is the first to read.
---@field first_read integer[] Item i has the reads from first_read[i] to first_read[i + 1] - 1.
---@field read_item integer[] By read: the item that gives the value.
---@field read_value integer[] By read: the value's id.

---@class govsh.core.picture
local core = {}

---@param model Model
---@param part Graph|Node[] A graph brings its subgraphs along.
---@return Skeleton
function core.skeleton(model, part) end

---@param domain string
---@param op string
---@return string kind The operator's class; "other" if it is unknown.
function core.operator_kind(domain, op) end

---@param node Node
---@param port integer From 1.
---@return string? name As the operator's signature has it; absent for a port that repeats.
function core.input_name(node, port) end

---@param node Node
---@param name string
---@return boolean redundant The attribute is written, with the value that it would have anyway.
function core.is_default(node, name) end

---Sends the terminal a control sequence followed by the request for its attributes.
---@param question string
---@return string replies Empty where there is no terminal, or it does not answer.
function core.ask_terminal(question) end

return core
