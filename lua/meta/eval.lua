---@meta govsh.core.eval
-- The interpreter. `govsh.evaluation` adds the settings, the given inputs and the made-up ones.

---@class DatumList A sequence, an optional (no item or one), or a map (a tensor of keys and one of values).
---@field kind? "sequence"|"optional"|"map"
---@field dtype? string
---@field [integer] Datum

---@alias Datum Tensor|DatumList
---@alias Feeds table<string|Value, Datum> Any value may be fed, which cuts the graph there.

---@class EvalStep One run of a node, at any depth of subgraphs and calls.
---@field node Node
---@field inputs (Datum|false)[]
---@field outputs (Datum|false)[]
---@field depth integer
---@field undefined? string Why ONNX leaves this result open.

---@class EvalOptions
---@field seed? integer Of random operators.
---@field widened? boolean Hold every computed float as a double.
---@field generic? boolean Use no specialised kernel.
---@field memory? integer The most bytes to allocate at once, in place of the setting.
---@field max_iterations? integer Of one Loop.
---@field partial? boolean A node that fails stops only what depends on it.
---@field reuse? boolean Take results from earlier such runs, and keep some for later ones.
---@field discard? boolean Give no results, and hold none longer than the graph needs it.
---@field observe? fun(step: EvalStep) Called after each node.
---@field watch? Node[] The only nodes that `observe` is told of.

---@class EvalFailure
---@field message string
---@field kind "invalid"|"unsupported"|"limit"
---@field node? Node

---@class ProfileRow
---@field node Node
---@field runs integer
---@field seconds number Without the nodes inside it.
---@field arithmetic number
---@field bytes integer Of its outputs.

---@class govsh.core.eval
local eval = {}

---Computes `wanted` and only what that needs. A failure raises, unless `partial` is set.
---@param model Model
---@param feeds Feeds
---@param wanted Value[]
---@param options? EvalOptions
---@return (Datum|false)[] results `false` for what a failure kept from being computed.
---@return EvalFailure? first_failure
function eval.values(model, feeds, wanted, options) end

---@param model Model
---@param feeds Feeds
---@param wanted Value[]
---@param options? EvalOptions
---@return ProfileRow[] rows
---@return integer peak_bytes
function eval.profile(model, feeds, wanted, options) end

---Raises unless each input that is fed fits its declared type.
---@param model Model
---@param feeds Feeds
function eval.check_feeds(model, feeds) end

---@param model Model
---@param feeds Feeds
---@param wanted Value[]
---@return Value[] inputs Those of the main graph that are needed, and are neither fed nor have a default.
function eval.needs(model, feeds, wanted) end

---@return string[] names The sets of kernels that this processor can run, from "generic" to the fastest.
function eval.kernels() end

---@param name string
function eval.set_kernels(name) end

---@param count integer
function eval.set_threads(count) end

---@param bytes integer
function eval.set_memory(bytes) end

---@param bytes integer How much may be kept for `reuse`.
function eval.set_cache(bytes) end

---@return integer bytes
function eval.cached_bytes() end

---Lets go of most of the memory that freed tensors have left behind.
function eval.rest() end

return eval
