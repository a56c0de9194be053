-- The verdict on each rule that has been put to the prover. A reloaded rule is another table, and so has none.

---@type table<Rule, string>
return setmetatable({}, { __mode = "k" })
