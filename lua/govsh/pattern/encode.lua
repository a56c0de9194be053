-- Turns a Pattern into what the matcher reads (src/rewrite/pattern.h): slots for names, a definition for each result,
-- flat sums and products, and a way from each root to the next.

local fault = require "govsh.pattern.fault"
local lists = require "govsh.base.lists"
local template = require "govsh.pattern.template"
local walk = require("govsh.pattern").walk

local MAX_FACTORS = 16
-- A further root is looked for this far downstream of a region's input.
local REGION_HEIGHT = 12

local function new_slot(state, kind, name)
    table.insert(state.variables, { name = name, kind = kind })
    return #state.variables - 1
end

local function slot_of(state, name)
    return name and (state.slots[name] or 0)
end

---Inside a repeated term, a list's name gets a slot for one element.
local function variable_slot(state, term, repeated)
    local slot = slot_of(state, term.name or term.hidden)
    if term.many or not repeated or state.variables[slot + 1].kind ~= "values" then return slot end
    for _, collector in ipairs(repeated.collectors) do
        if collector.list == slot then return collector.element end
    end
    table.insert(repeated.collectors, { list = slot, element = new_slot(state, "value") })
    return #state.variables - 1
end

local function definition_of(state, term)
    return term.slot and state.definitions[state.variables[term.slot + 1].definition]
end

---Those that rule out most come first, and otherwise they keep their order.
local function by_selectivity(state, terms)
    local ranks, sorted = {}, lists.copy(terms)
    for index, term in ipairs(terms) do
        local rank = term.many and 5 or term.optional and not term.inputs and 4
            or (term.inputs or definition_of(state, term)) and 0 or term.literals and 1
            or (term.const or term.dtype or term.dims) and 2 or 3
        ranks[term] = rank * #terms + index
    end
    table.sort(sorted, function(a, b) return ranks[a] < ranks[b] end)
    return sorted
end

local function list_factors(term, infix, factors)
    for _, input in ipairs(term.inputs) do
        if input.infix == infix and not (input.const or input.dtype or input.dims) then
            list_factors(input, infix, factors)
        else
            factors[#factors + 1] = input
        end
    end
    return factors
end

local function encode_op(state, term, encoded)
    encoded.ops = {}
    encoded.attrs = {}
    encoded.rest = slot_of(state, term.rest)
    for index, name in ipairs(term.ops) do
        local domain, op = name:match "^(.-)%.?([^.]*)$"
        encoded.ops[index] = { domain = domain, op = op }
    end
    for index, attr in ipairs(term.attrs) do
        encoded.attrs[index] = { name = attr.name, text = attr.text:match "=%s*(.*)", literals = attr.literals,
            slot = slot_of(state, attr.variable or attr.hidden) }
    end
    local factors = (term.infix == "+" or term.infix == "*") and list_factors(encoded, term.infix, {}) or {}
    if #factors > MAX_FACTORS then
        fault.raise(state.text, term.at, "a sum or a product may have at most %d operands", MAX_FACTORS)
    end
    encoded.factors = #factors > 2 and by_selectivity(state, factors) or nil
end

local function encode_term(state, term, repeated)
    local encoded = { kind = term.formula and "variable" or term.kind, text = term.text, at = term.at,
        optional = term.optional, many = term.many, const = term.const, dtype = term.dtype, dtypes = term.dtypes,
        infix = term.infix, class = term.kind == "region" and term.class or nil, named_outputs = 1 }
    if term.many then repeated, encoded.collectors = encoded, {} end
    encoded.slot = (term.name or term.hidden) and variable_slot(state, term, repeated)
    encoded.literals = term.kind == "number" and { term } or term.items
    encoded.dims = term.dims and {}
    encoded.inputs = term.inputs and {}
    for index, dim in ipairs(term.dims or {}) do
        encoded.dims[index] = { slot = slot_of(state, dim.variable), size = dim.size, many = dim.many }
    end
    if term.kind == "region" then
        encoded.region, state.region_count = state.region_count, state.region_count + 1
        encoded.custom = state.classes[term.class] ~= nil
    end
    for index, input in ipairs(term.inputs or {}) do encoded.inputs[index] = encode_term(state, input, repeated) end
    if term.kind == "region" then encoded.inputs = by_selectivity(state, encoded.inputs) end
    if term.kind == "op" then encode_op(state, term, encoded) end
    return encoded
end

local function define(state, names, term)
    local definition = { names = names, term = term, by_position = #names > 1 or names[1].many }
    definition.entered = new_slot(state, "value")
    table.insert(state.definitions, definition)
    definition.index = #state.definitions
    for _, name in ipairs(names) do
        if name.slot == 0 and not definition.by_position then name.slot = new_slot(state, "value") end
        if name.slot > 0 then state.variables[name.slot + 1].definition = definition.index end
        term.named_outputs = name.many and not term.many and 1 << 30 or math.max(term.named_outputs, #names)
    end
    return definition
end

---The slot of a result. A region that stands alone has as many results as it turns out to have.
local function encode_result(state, term)
    local slot = slot_of(state, term.name)
    local is_plain = term.name and not (term.const or term.dtype or term.dims)
    if slot and state.variables[slot + 1].definition and (is_plain or state.is_name[term] or term.many) then
        return slot
    end
    local many = term.kind == "region" and not term.optional or term.many
    local name = { kind = "variable", text = term.text, at = term.at, many = many }
    name.slot = new_slot(state, many and "values" or "value")
    define(state, { name }, encode_term(state, term))
    return name.slot
end

---Visits a term and all that it leads to, through definitions too, each definition once. `visit(term, height, sure)`
---gets how many nodes at most lie between, or nil past a region, and whether every match has it.
local function explore(state, start, visit)
    local seen = {}
    local function go(term, height, sure)
        sure = sure and not (term.many and term.inputs)
        visit(term, height, sure)
        local definition = definition_of(state, term)
        local key = definition and ("%d %s %s"):format(definition.index, height, sure)
        if key and not seen[key] then
            seen[key] = true
            for _, name in ipairs(definition.names) do visit(name, nil, false) end
            go(definition.term, height, sure and not term.optional)
        end
        local below = height and term.kind == "op" and height + (term.factors and #term.factors - 1 or 1) or nil
        for index, input in ipairs(term.factors or term.inputs or {}) do
            go(input, below, sure and (not term.optional or index == 1))
        end
    end
    go(start, 0, true)
end

---The value variables that a definition binds; and of those that it surely binds, how far upstream they are at most.
local function reach_of(state, definition)
    local all, heights = {}, {}
    explore(state, definition.term, function(term, height, sure)
        if not term.slot or term.slot == 0 then return end
        all[term.slot] = true
        height = height or REGION_HEIGHT
        if sure and not term.optional then heights[term.slot] = math.min(heights[term.slot] or height, height) end
    end)
    for _, name in ipairs(definition.names) do all[name.slot] = name.slot > 0 or nil end
    return all, heights
end

---The nearest shared value, but a list, which may be empty, or a value that may be absent only if there is no other.
local function link_for(state, definition, bound)
    if bound[definition.names[1].slot] then return { definition = definition.index, link = 0, height = 1 } end
    local _, heights = reach_of(state, definition)
    local best, least
    for slot = 1, #state.variables - 1 do
        local is_doubtful = bound[slot] == "perhaps" or state.variables[slot + 1].kind == "values"
        local cost = bound[slot] and heights[slot] and heights[slot] + (is_doubtful and 1000 or 0)
        if cost and (not best or cost < least) then best, least = slot, cost end
    end
    return best and { definition = definition.index, link = best, height = math.max(1, heights[best]) }
end

---Siblings are looked for downstream of the nearest value that they share.
local function sibling_root(state, definition)
    local one = setmetatable({ many = false }, { __index = definition.term })
    local _, heights = reach_of(state, { term = one, names = {} })
    local root = { definition = definition.index }
    for slot, variable in ipairs(state.variables) do
        local height = variable.name and variable.kind == "value" and heights[slot - 1]
        if height and height < (root.height or math.huge) then root.link, root.height = slot - 1, height end
    end
    if not root.link then fault.raise(state.text, one.at, "siblings must share a value that each surely has") end
    return root
end

local function order_roots(state, pending)
    local roots, bound = {}, {}
    while #pending > 0 do
        local root = #roots == 0 and { definition = pending[1].index } or nil
        if root and pending[1].term.many then root = sibling_root(state, pending[1]) end
        local taken = 1
        for index = 1, root and 0 or #pending do
            root = link_for(state, pending[index], bound)
            taken = index
            if root then break end
        end
        if not root then
            fault.raise(state.text, pending[1].term.at, "this shares no value with the rest of the pattern")
        end
        local definition = table.remove(pending, taken)
        local all, heights = reach_of(state, definition)
        for _, name in ipairs(definition.names) do heights[name.slot] = not name.optional and 0 or nil end
        for slot in pairs(all) do bound[slot] = heights[slot] and "surely" or bound[slot] or "perhaps" end
        roots[#roots + 1] = root
    end
    return roots
end

local function mark_upstream(state, term, mark)
    explore(state, term, function(inner) if inner.factors then walk(inner, mark) else mark(inner) end end)
end

---The results' definitions, then those that no result follows from, which only have to be there.
local function root_definitions(state, results)
    local pending, needed, listed = {}, {}, {}
    local function add(definition)
        if listed[definition] then return end
        listed[definition] = true
        needed[definition.term] = true
        pending[#pending + 1] = definition
        mark_upstream(state, definition.term, function(term) needed[term] = true end)
    end
    for _, slot in ipairs(results) do add(definition_of(state, { slot = slot })) end
    for index = #state.definitions, 1, -1 do
        local definition = state.definitions[index]
        if not needed[definition.term] then
            mark_upstream(state, definition.term, function(term) term.beside = term.beside or not needed[term] end)
            add(definition)
        end
    end
    return pending
end

---A node survives the rule if the right side reads what it leads to. A function may or may not do so.
local function settle_fates(state, to, results)
    local function settle(term, fate)
        if term then mark_upstream(state, term, function(inner) inner.fate = fate end) end
    end
    for _, definition in ipairs(type(to) == "function" and state.definitions or {}) do
        if definition.is_written or #results > 1 then settle(definition.term, "unknown") end
    end
    for _, definition in ipairs(state.definitions) do
        if definition.term.beside then settle(definition.term, "kept") end
    end
    if type(to) ~= "table" then return end
    local shadowed = {}
    local function note_use(term)
        local definition = not shadowed[term.name] and definition_of(state, { slot = slot_of(state, term.name) })
        if definition then settle(definition.term, "kept") end
    end
    for _, definition in ipairs(to.definitions) do
        walk(definition.term, note_use)
        for _, name in ipairs(definition.names) do shadowed[name.name] = true end
    end
    for _, result in ipairs(to.results) do walk(result, note_use) end
end

local function root_ops(state, term)
    local definition = definition_of(state, term)
    if definition then return root_ops(state, definition.term) end
    if not term.optional or not term.ops then return term.ops end
    local inner = root_ops(state, term.inputs[1])
    return inner and table.move(inner, 1, #inner, #term.ops + 1, lists.copy(term.ops))
end

local function list_landmarks(state, roots)
    local landmarks = {}
    for index, root in ipairs(roots) do
        explore(state, state.definitions[root.definition].term, function(term, height, sure)
            if term.ops and sure and not term.optional then
                landmarks[#landmarks + 1] = { ops = term.ops, height = index == 1 and height or nil }
            end
        end)
    end
    return landmarks
end

---@param from Pattern
---@param rule table A Rule whose `to` is parsed. Without one it only matches.
---@return table encoded For govsh.core.search.compile.
return function(from, rule)
    local state = { text = from.text, variables = { { kind = "value" } }, slots = {}, definitions = {}, is_name = {},
        region_count = 0, classes = rule.classes or {} }
    for _, variable in ipairs(from.variables) do
        state.slots[variable.name] = new_slot(state, variable.kind, variable.name)
    end
    for _, check in ipairs(from.checks) do state.slots[check.hidden] = new_slot(state, check.kind, check.hidden) end
    for _, definition in ipairs(from.definitions) do
        local names = {}
        for index, name in ipairs(definition.names) do
            names[index] = encode_term(state, name)
            state.is_name[name] = true
        end
        define(state, names, encode_term(state, definition.term)).is_written = true
    end
    local results = {}
    for index, term in ipairs(from.results) do results[index] = encode_result(state, term) end
    local roots = order_roots(state, root_definitions(state, results))
    local to = rule.to
    settle_fates(state, to, results)
    return {
        definitions = state.definitions, variables = state.variables, results = results, roots = roots,
        root_ops = root_ops(state, state.definitions[roots[1].definition].term), region_count = state.region_count,
        landmarks = list_landmarks(state, roots), is_rule = to ~= nil, exclusive = rule.exclusive,
        template = type(to) == "table" and template(from, to, state.slots, rule.opset) or nil,
    }
end
