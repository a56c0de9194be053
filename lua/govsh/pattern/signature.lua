-- Holds a pattern's operators against their signatures, at whichever opset would allow what is written.

local fault = require "govsh.pattern.fault"
local format = require "govsh.base.format"
local lists = require "govsh.base.lists"
local ops = require "govsh.core.ops"
local suggest = require "govsh.base.suggest"
local tensor = require "govsh.core.tensor"

local signature = {}

---@type table<string, true> Attributes that hold an element type, which may be written by its name.
signature.TYPE_ATTRIBUTES = { to = true, dtype = true, output_dtype = true, stash_type = true }

local known = {}

local function describe(op)
    local newest = ops.describe(op, nil, true)
    if not newest then return nil end
    local all = { operands = {}, attributes = {}, least = math.huge, most = 0 }
    for _, opset in ipairs(newest.versions) do
        local schema = ops.describe(op, opset, true) or newest
        local least = 0
        for _, attribute in ipairs(schema.attributes) do
            all.operands[attribute.name] = true
            all.attributes[attribute.name] = true
        end
        for index, port in ipairs(schema.inputs) do
            if index > 1 then all.operands[port.name] = true end
            if port.arity == "required" or port.arity == "one or more" then least = index end
            all.most = math.max(all.most, (port.arity == "required" or port.arity == "optional") and index or math.huge)
        end
        all.least = math.min(all.least, least)
    end
    return all
end

---Users may define operators anew.
function signature.forget()
    known = {}
end

local function check_input_count(term, op, allowed)
    local least, most = 0, 0
    for _, input in ipairs(term.inputs) do
        least = least + (input.many and 0 or 1)
        most = most + (input.many and math.huge or 1)
    end
    for _, attr in ipairs(term.attrs) do
        if not allowed.attributes[attr.name] then most = most + 1 end
    end
    if least > allowed.most then
        return ("%s takes at most %s"):format(op, format.plural(allowed.most, "input"))
    elseif most < allowed.least and not term.optional then
        return ("%s takes at least %s; write _ for one that may be anything"):format(op,
            format.plural(allowed.least, "input"))
    end
end

local function check_attr(text, term, attr, names)
    local dtype = signature.TYPE_ATTRIBUTES[attr.name] and tensor.dtype(attr.variable or tostring(attr.value))
    if dtype then
        attr.variable = nil
        attr.literals = { { value = dtype.number } }
        attr.value = dtype.number
    end
    if not names or names[attr.name] or attr.name:sub(1, 2) == "__" then return end
    local choices = format.keys(names)
    local otherwise = #choices > 0 and "; it has " .. format.list(choices) or ""
    fault.raise(text, attr.at, "%s has no attribute '%s'%s", term.class or table.concat(term.ops, " or "), attr.name,
        suggest.hint(attr.name, choices, otherwise))
end

local function refuse_operator(text, term, op, present)
    local choices = ops.names()
    for other in pairs(present) do
        if other:sub(-#op - 1) == "." .. op then choices = { other } break end
        choices[#choices + 1] = other
    end
    fault.raise(text, term.at, "there is no operator '%s'%s", op,
        suggest.hint(op, choices, #choices == 1 and ("; did you mean '%s'?"):format(choices[1]) or nil))
end

---Whether it has a domain, and is no slip for a known operator's name: the same letters in another order or case.
local function is_foreign(op)
    if not op:find "[^.]%.[^.]+$" then return false end
    local function letters(name)
        local bytes = { name:lower():byte(1, -1) }
        table.sort(bytes)
        return string.char(table.unpack(bytes))
    end
    local nearest = suggest.nearest(op, ops.names())
    return not nearest or letters(nearest) ~= letters(op)
end

---The operators that `f:CLASS(...)` stands for: those of that class or with that trait which take so many inputs.
---@param text string
---@param term Term
---@return string[]
function signature.of_class(text, term)
    local by_class, by_trait, classes = {}, {}, {}
    for _, op in ipairs(ops.names()) do
        local described = assert(ops.describe(op, nil, true))
        classes[described.class] = true
        for trait in pairs(described.traits) do classes[trait] = true end
        if described.class == term.class then table.insert(by_class, op) end
        if described.traits[term.class] then table.insert(by_trait, op) end
    end
    -- Where a name is both, the trait is what a rule can rely on.
    local members = lists.filter(by_trait[1] and by_trait or by_class, function(op)
        known[op] = known[op] or describe(op)
        return not check_input_count(term, op, known[op])
    end)
    if not classes[term.class] then
        fault.raise(text, term.at, "there is no class or trait '%s'%s", term.class,
            suggest.hint(term.class, classes, "; the classes are " .. format.list(ops.classes())))
    end
    if not members[1] then fault.raise(text, term.at, "no %s operator takes these inputs", term.class) end
    return members
end

---An operator that govsh does not know must have a domain, or be in the model.
---@param text string
---@param term Term
---@param model? Model
function signature.check(text, term, model)
    local names, problem, fits = {}, nil, false
    for index, written in ipairs(term.ops) do
        local op = written:gsub("^ai%.onnx%.([^.]+)$", "%1")
        term.ops[index] = op
        known[op] = known[op] or describe(op)
        if known[op] then
            for name in pairs(names and known[op].operands or {}) do names[name] = true end
            local wrong = check_input_count(term, op, known[op])
            problem = problem or wrong
            fits = fits or not wrong
        elseif is_foreign(op) or model and model:op_counts()[op] then
            names, fits = nil, true
        else
            refuse_operator(text, term, op, model and model:op_counts() or {})
        end
    end
    local seen = {}
    for _, attr in ipairs(term.attrs) do
        if seen[attr.name] then fault.raise(text, attr.at, "the attribute '%s' is named twice", attr.name) end
        seen[attr.name] = true
        check_attr(text, term, attr, names)
    end
    if not fits then fault.raise(text, term.at, "%s", problem) end
end

return signature
