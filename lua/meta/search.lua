---@meta govsh.core.search
-- The matcher and its worklist. `govsh.matching` and `govsh.driver` are the ways to use them.

---@class Probe One pattern to look for.
---@field program userdata From `compile`.
---@field label? string
---@field where? fun(m: Match): any, string?
---@field classes? table<string, fun(node: Node): any>
---@field is_pure? boolean What its rule does depends on the model alone.

---@class SearchOptions
---@field once? boolean
---@field backward? boolean
---@field within? Node[]
---@field avoid? Node[]
---@field read_only? boolean One sweep, in which a node is a root of at most one match.
---@field templates? boolean Apply a match at once where its right side is plain, under the `label` of its probe.
---@field only_asks? boolean Every rule will decline, so no operator can appear that is not there.
---@field explain? boolean Offer the misses too.
---@field declines? userdata Where a probe that `is_pure` came to nothing, it waits until what it read has changed.

---@class Miss How far a pattern came at one root.
---@field root Node
---@field score integer Greater for a nearer miss.
---@field matched integer Operators.
---@field reason string
---@field term? string The part of the pattern that failed; absent where all of it matched.
---@field at? integer Where that starts in the text.

---@class Search Frees its memory when closed.
local Search = {}

---@return integer? probe Absent at the end.
---@return Match? match
---@return any other A Miss; or, where the match has been applied, the label of its root.
function Search:next() end

---After `next` gave a probe that has `needs` and no `program`, and the compiled one has taken its place in the list.
function Search:wake() end

---@return {seconds: number, exhausted_at?: Node}[] costs For each probe; with the root at which its budget ran out.
function Search:costs() end

---Starts to apply a rule to the match last offered.
---@param rule string
function Search:begin(rule) end

---@param replacements? (Value|false)[] Absent if the rule has edited the draft itself.
---@return boolean applied
---@return string? reason Why it was undone instead.
function Search:commit(replacements) end

function Search:undo() end

---Tells it that the draft was restored to what it was before the last commit.
function Search:retract() end

---@class govsh.core.search
---@field steps integer The budget of one pattern.
---@field steps_per_root integer What each node at which it is tried adds to that.
local search = {}

---@param encoded table From govsh.pattern.encode.
---@return userdata program
function search.compile(encoded) end

---@param model Model
---@param probes Probe[]
---@param options? SearchOptions
---@return Search
function search.start(model, probes, options) end

---@return userdata declines For several searches in one lineage, with the same `avoid`.
function search.declines() end

---@param near Node
---@param op string
---@return string hint For the name of a new node.
function search.name_near(near, op) end

return search
