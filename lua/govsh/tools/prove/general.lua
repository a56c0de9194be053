-- The arguments by which a rule holds for every rank, length, type and attribute value. docs/proving.md gives each in
-- full. An argument returns if it applies, and gives up otherwise.

local by_stand_ins = require "govsh.tools.prove.abstract"
local format = require "govsh.base.format"
local generic = require "govsh.tools.prove.generic"
local guard = require "govsh.guard"
local lists = require "govsh.base.lists"
local message = require "govsh.base.message"
local pattern = require "govsh.pattern"
local rules = require "govsh.rewrite.rule"
local undecided = require "govsh.tools.prove.undecided"

local need = generic.need

local MOST_SIZES = 6
-- The prover of steps covers lengths below the first. From the second up, a number means "to the end".
local LONGEST, ENDLESS = 1 << 31, 1 << 62

---- Functions of one element, among operators that only move elements ----

local function spelling(term)
    local words = { term.ops[1], term.rest or "" }
    need(term.rest ~= "_")
    for _, attr in ipairs(term.attrs) do
        need(attr.variable ~= "_" and not attr.formula and not attr.text:find "~")
        table.insert(words, attr.name .. "=" .. attr.text:match "=%s*(.*)":gsub(" ", ""))
    end
    for port = 2, #term.inputs do
        local input = term.inputs[port]
        need(generic.described(term).inputs[port] and generic.described(term).inputs[port].role ~= "data")
        need(input.kind == "list" and not input.text:find "~" or input.name and input.name ~= "_" and not input.many)
        table.insert(words, input.name or (input.text:gsub(" ", "")))
    end
    return table.concat(words, " ") .. " "
end

---@return string movers Spelled out, from the outside in. A `...` is marked on the mover that takes it.
---@return string functions Likewise.
---@return Term rest With the movers taken out.
local function without_movers(term)
    if term.name then return "", term.name, generic.like(term, { many = false }) end
    local described, first = generic.described(need(term.inputs and term)), need(term.inputs[1])
    local traits, port = described.traits, described.inputs[1]
    need(port.role == "data" and port.type == described.outputs[1].type and not traits.random)
    need(#described.outputs == 1 and described.outputs[1].arity == "required")
    local movers, functions, rest = without_movers(first)
    if traits.elementwise then
        need(#term.inputs == 1 and not first.many)
        return movers, spelling(term) .. functions, generic.like(term, { inputs = { rest }, many = false })
    end
    need(traits.moves_elements and not traits.fills)
    return spelling(term) .. (first.many and "... " or "") .. movers, functions, rest
end

local function by_movement(equation, rule, budget)
    local left_movers, left_functions, left = without_movers(equation.left)
    local right_movers, right_functions, right = without_movers(equation.right)
    need(left_movers ~= "" and left_movers == right_movers)
    if left_functions == right_functions then return end
    local function side(term) return { definitions = {}, results = { term }, variables = equation.variables } end
    by_stand_ins({ name = "rest", from = equation.text, opset = rule.opset },
        { from = side(left), to = side(right) }, budget)
end

---- Every length, at the ranks that the pattern fixes ----

---@return table<string, DimTerm[]> dims By variable. A permutation that is written out fixes its input's rank too.
local function fixed_dims(equation)
    local dims, leaves = {}, generic.leaves(equation)
    pattern.walk(equation.left, function(term)
        for _, attr in ipairs(term.inputs and term.inputs[1] and term.inputs[1].name and term.attrs or {}) do
            if attr.name == "perm" then dims[term.inputs[1].name] = lists.repeated(#attr.value, { variable = "_" }) end
        end
    end)
    for _, name in ipairs(leaves) do
        dims[name] = need(equation.declared[name].dims or dims[name])
        for _, dim in ipairs(dims[name]) do need(not dim.many) end
    end
    return dims
end

---@param empty integer A bit for each size that is to be 0. The others are symbols, which stand for 1 and more.
---@return table<string, Size[]> shapes
---@return table<string, Size> sizes
---@return integer count Of the sizes.
local function symbolic_shapes(dims, empty)
    local shapes, sizes, count = {}, {}, 0
    for _, name in ipairs(format.keys(dims)) do
        shapes[name] = {}
        for axis, dim in ipairs(dims[name]) do
            local key = dim.variable ~= "_" and dim.variable or name .. " " .. axis
            if not dim.size and not sizes[key] then
                sizes[key] = empty >> count & 1 == 1 and 0 or "any_length_" .. count
                count = count + 1
            end
            shapes[name][axis] = dim.size or sizes[key]
        end
    end
    return shapes, sizes, count
end

---The prover of steps takes it that no arithmetic on lengths overflows, and that 32 bits hold each result.
---@return boolean holds_lengths Gives up if the term computes with them, or casts them.
local function holds_lengths(term)
    if not term.inputs then return term.formula ~= nil end
    local described, holds = generic.described(term), false
    for port, input in ipairs(term.inputs) do
        local role = described.inputs[math.min(port, #described.inputs)].role
        holds = holds_lengths(input) and role ~= "shape" and role ~= "index" or holds
    end
    need(not holds or described.traits.moves_elements or described.traits.shape_only)
    return holds or described.traits.shape_only == true
end

local function by_lengths(equation, rule)
    holds_lengths(equation.left)
    holds_lengths(equation.right)
    local dims, proved = fixed_dims(equation), 0
    local count = select(3, symbolic_shapes(dims, 0))
    need(count <= MOST_SIZES)
    for digits in equation.text:gmatch "%d+" do
        need(tonumber(digits) < LONGEST // 2 or tonumber(digits) >= ENDLESS)
    end
    for _, setting in ipairs(generic.settings(equation, rule)) do
        for empty = 0, (1 << count) - 1 do
            message.stage("arguing for all shapes, %d done", proved)
            local shapes, sizes = symbolic_shapes(dims, empty)
            local before, after = generic.models(equation, setting, shapes, sizes)
            need(not before or guard.check(before, after).proved)
            proved = proved + (before and 1 or 0)
        end
    end
    need(proved > 0)
end

local ON_STAND_INS = "on every way through the rule, the shapes are equal and so are the elements at any position"

local ARGUMENTS = {
    { "both sides move elements alike, and apply equal functions to each", by_movement },
    { "both sides are the same sum of products of matrices", require "govsh.tools.prove.matrices" },
    { "the pattern fixes the ranks, and the elements are equal at all lengths below 2^31", by_lengths },
}

local function argument_for(equation, rule, budget)
    for _, argument in ipairs(ARGUMENTS) do
        local _, refusal = undecided.catch(argument[2], equation, rule, budget)
        if not refusal then return argument[1] end
    end
end

---@param used table<string, true> Gets the arguments.
local function prove_probe(rule, probe, budget, used)
    local _, refusal = undecided.catch(by_stand_ins, rule, probe, budget)
    if not refusal then
        used[ON_STAND_INS] = true
        return
    end
    if type(probe.to) == "function" then undecided.raise("%s", refusal) end
    for _, equation in ipairs(undecided.catch(generic.equations, probe) or undecided.raise("%s", refusal)) do
        used[argument_for(equation, rule, budget) or undecided.raise("%s", refusal)] = true
    end
end

---@param rule Rule
---@param seconds number For the solver.
---@return string[]? arguments Absent unless each of the rule's patterns has one.
---@return string? obstacle What stopped the first argument otherwise.
return function(rule, seconds)
    local used, budget = {}, { seconds = seconds }
    return undecided.catch(function()
        for _, probe in ipairs(rules.probes(rule)) do prove_probe(rule, probe, budget, used) end
        return format.keys(used)
    end)
end
