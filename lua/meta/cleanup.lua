---@meta govsh.core.cleanup
-- The passes that need no pattern; src/rewrite/cleanup.h says what each does. They return their hits.

local cleanup = {}

---@param draft Model
---@param growth integer The bytes by which one fold may make the file grow.
---@return integer
function cleanup.fold(draft, growth) end

---@param draft Model
---@return integer
function cleanup.remove_dead(draft) end

---@param draft Model
---@return integer
function cleanup.remove_stale_info(draft) end

---@param draft Model
---@return integer
function cleanup.merge(draft) end

---@param draft Model
---@param calls? Node[] By default all that lie outside functions. Nodes that call no function are passed over.
---@return integer
function cleanup.inline(draft, calls) end

---@param draft Model
---@param node Node
---@param branch Graph One of its subgraphs, which has no inputs.
function cleanup.inline_branch(draft, node, branch) end

return cleanup
