-- Visits every term of a pattern.

local function walk(term, visit)
    visit(term)
    for _, input in ipairs(term.inputs or {}) do walk(input, visit) end
end

---@param pattern Pattern
---@param visit fun(term: Term)
return function(pattern, visit)
    for _, definition in ipairs(pattern.definitions) do walk(definition.term, visit) end
    for _, term in ipairs(pattern.results) do walk(term, visit) end
end
