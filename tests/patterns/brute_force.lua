-- The matcher against one that tries everything: on seeded random graphs and patterns, both must find the same
-- bindings at every root. GOVSH_PATTERN_ROUNDS sets how many graphs there are.
local graphs = require "graphs"
local tap = require "tap"

local ROUNDS = tonumber(os.getenv "GOVSH_PATTERN_ROUNDS") or 250
local PATTERNS_PER_GRAPH = 12
local SIGNS = { Add = "+", Mul = "*", Sub = "-" }

local function pick(list)
    return list[math.random(#list)]
end

---- Graphs, as plain tables in which a value is also its node ----

local function random_graph()
    local values = { { name = "x" }, { name = "y" }, { name = "one", number = 1 }, { name = "two", number = 2 } }
    local lines, outputs = {}, {}
    for index = 1, math.random(4, 12) do
        local op = pick { "Add", "Add", "Mul", "Mul", "Mul", "Sub", "Relu", "Neg", "Softmax", "Concat" }
        local node, inputs = { name = "v" .. index, op = op, inputs = {} }, {}
        for port = 1, SIGNS[op] and 2 or op == "Concat" and math.random(3) or 1 do
            local input = values[math.random(2) == 1 and math.random(#values) or #values - math.random(0, 1)]
            node.inputs[port], inputs[port], input.uses = input, input.name, (input.uses or 0) + 1
        end
        local written = op == "Concat" and 0 or op == "Softmax" and pick { false, 0, -1 }
        node.axis = written or op == "Softmax" and -1 or nil
        lines[index] = ("%s = %s%s(%s)"):format(node.name, op, written and "<axis=" .. written .. ">" or "",
            table.concat(inputs, ", "))
        values[#values + 1] = node
    end
    for index = 5, #values do
        local node = values[index]
        if not node.uses or math.random(10) == 1 then
            node.uses, outputs[#outputs + 1] = (node.uses or 0) + 1, "float[?] " .. node.name
        end
    end
    return table.move(values, 5, #values, 1, {}), graphs.text(table.concat(lines, "\n"),
        { inputs = "float[2] x, float[2] y", outputs = table.concat(outputs, ", "),
          weights = "float one = {1}, float two = {2}" })
end

---- Patterns, which mostly follow the graph so that many match ----

local function random_leaf(value)
    if value.number and math.random(2) == 1 then return { number = pick { value.number, value.number, 1 } } end
    local name = pick { "a", "b", "c", "_", "p" .. value.name, "p" .. value.name, "p" .. value.name }
    return { name = name, const = math.random(value.number and 2 or 30) == 1 }
end

local function regroup(term)
    local inner = term.inputs[1]
    if not inner.infix or inner.ops[1] ~= term.ops[1] then return end
    term.inputs[2], inner.inputs[2] = inner.inputs[2], term.inputs[2]
end

local function random_term(value, depth)
    if not value.op or depth == 0 or math.random(7) == 1 and depth < 3 then return random_leaf(value) end
    local term = { ops = { value.op }, inputs = {}, infix = SIGNS[value.op] and math.random(5) > 1 }
    for port, input in ipairs(value.inputs) do term.inputs[port] = random_term(input, depth - 1) end
    if SIGNS[value.op] and math.random(3) == 1 then term.inputs = { term.inputs[2], term.inputs[1] } end
    if term.infix and math.random(2) == 1 then regroup(term) end
    if value.op == "Softmax" then term.axis = pick { false, 0, -1, "k" } end
    if value.op == "Concat" then
        for _, list in ipairs { "us", "vs" } do
            if math.random(2) == 1 then term.inputs[math.random(#term.inputs + 1)] = { name = list, many = true } end
        end
    elseif not SIGNS[value.op] and not term.axis then
        term.ops = pick { term.ops, term.ops, { "Relu", "Neg" }, { "Neg" } }
        term.optional = depth < 3 and math.random(4) == 1
    end
    return depth < 3 and math.random(12) == 1 and { ops = { "Relu" }, optional = true, inputs = { term } } or term
end

local function text_of(term)
    if term.number then return tostring(term.number) end
    if term.name then return term.name .. (term.const and ":const" or "") .. (term.many and "..." or "") end
    local inputs = {}
    for index, input in ipairs(term.inputs) do inputs[index] = text_of(input) end
    if term.infix then return "(" .. table.concat(inputs, " " .. SIGNS[term.ops[1]] .. " ") .. ")" end
    return ("%s%s%s(%s)"):format(#term.ops > 1 and "(" .. table.concat(term.ops, "|") .. ")" or term.ops[1],
        term.optional and "?" or "", term.axis and "<axis=" .. term.axis .. ">" or "", table.concat(inputs, ", "))
end

---- Brute force: each function takes a list of bindings, and gives all that extend them ----

local function append(list, more)
    return table.move(more, 1, #more, #list + 1, list)
end

local function slice(list, first, last)
    return table.move(list, first, last or #list, 1, {})
end

local function bind(solutions, name, text)
    local kept = {}
    for _, solution in ipairs(solutions) do
        if name == "_" or solution[name] == text then
            kept[#kept + 1] = solution
        elseif solution[name] == nil then
            kept[#kept + 1] = { [name] = text }
            for key, item in pairs(solution) do kept[#kept][key] = item end
        end
    end
    return kept
end

local solve

local function solve_in_order(terms, values, solutions)
    if #terms == 0 or #solutions == 0 then return #values == 0 and solutions or {} end
    if not terms[1].many then
        return values[1]
            and solve_in_order(slice(terms, 2), slice(values, 2), solve(terms[1], values[1], solutions)) or {}
    end
    local all = {}
    for count = 0, #values do
        local bound = bind(solutions, terms[1].name, graphs.names(slice(values, 1, count)))
        append(all, solve_in_order(slice(terms, 2), slice(values, count + 1), bound))
    end
    return all
end

local function solve_in_any_order(terms, values, solutions)
    if #terms == 0 or #solutions == 0 then return solutions end
    local all = {}
    for index, value in ipairs(values) do
        local others = slice(values, 1)
        table.remove(others, index)
        append(all, solve_in_any_order(slice(terms, 2), others, solve(terms[1], value, solutions)))
    end
    return all
end

local function factors_of(term, op)
    if not term.infix or term.ops[1] ~= op then return { term } end
    return append(factors_of(term.inputs[1], op), factors_of(term.inputs[2], op))
end

-- Every way to read a node as a product of values that exist.
local function readings(node)
    local sides, all = {}, {}
    for port, input in ipairs(node.inputs) do
        sides[port] = append({ { input } }, input.op == node.op and input.uses == 1 and readings(input) or {})
    end
    for _, left in ipairs(sides[1]) do
        for _, right in ipairs(sides[2]) do all[#all + 1] = append(slice(left, 1), right) end
    end
    return all
end

local function solve_node(term, node, solutions)
    if term.axis == "k" then solutions = bind(solutions, "k", tostring(node.axis)) end
    if math.type(term.axis) and term.axis ~= node.axis then return {} end
    if node.op ~= "Add" and node.op ~= "Mul" then return solve_in_order(term.inputs, node.inputs, solutions) end
    local all, factors = solve_in_any_order(term.inputs, node.inputs, solutions), factors_of(term, node.op)
    for _, reading in ipairs(term.infix and readings(node) or {}) do
        if #reading == #factors then append(all, solve_in_any_order(factors, reading, solutions)) end
    end
    return all
end

function solve(term, value, solutions)
    if term.number then return value.number == term.number and solutions or {} end
    if term.name then return (value.number or not term.const) and bind(solutions, term.name, value.name) or {} end
    local all = term.optional and slice(solve(term.inputs[1], value, solutions), 1) or {}
    for _, op in ipairs(term.ops) do
        if op == value.op then append(all, solve_node(term, value, solutions)) end
    end
    return all
end

local function key_of(root, solution)
    local parts = {}
    for name, text in pairs(solution) do parts[#parts + 1] = name .. "=" .. text end
    table.sort(parts)
    return root .. ": " .. table.concat(parts, ", ")
end

local function expected(nodes, first, second)
    local keys = {}
    for _, root in ipairs(nodes) do
        local solutions = solve(first, root, { {} })
        for _, other in ipairs(second and nodes or { false }) do
            for _, solution in ipairs(other == root and {} or other and solve(second, other, solutions) or solutions) do
                keys[key_of(root.name .. (other and " " .. other.name or ""), solution)] = true
            end
        end
    end
    return keys
end

-- A `where` that always says no is shown every binding.
local function found(model, text)
    local keys, variables = {}, require("govsh.pattern").parse(text).variables
    graphs.matches(model, { from = text, where = function(m)
        local solution = {}
        for _, variable in ipairs(variables) do
            local item = m[variable.name]
            solution[variable.name] = type(item) == "table" and graphs.names(item) or math.type(item) and tostring(item)
                or item.name
        end
        keys[key_of(graphs.names(m.outputs), solution)] = true
    end })
    return keys
end

local function shares_value(first, second)
    local seen = {}
    for name in text_of(first):gmatch "%f[%w]p%w+" do seen[name] = true end
    for name in text_of(second):gmatch "%f[%w]p%w+" do
        if seen[name] then return true end
    end
end

tap.test("the matcher finds every binding that brute force does, and no other", function()
    local tried, matched, with_two_roots = 0, 0, 0
    for seed = 1, ROUNDS do
        math.randomseed(seed)
        local nodes, source = random_graph()
        local model = require("govsh.core.onnx").parse(source)
        for _ = 1, PATTERNS_PER_GRAPH do
            local first, second = random_term(pick(nodes), 3), random_term(pick(nodes), 3)
            second = shares_value(first, second) and second or nil
            local text = text_of(first) .. (second and ", " .. text_of(second) or "")
            local keys = expected(nodes, first, second)
            tap.same(found(model, text), keys, ("seed %d: %s in\n%s"):format(seed, text, source))
            tap.equal(#graphs.matches(model, text) > 0, next(keys) ~= nil, text)
            tried, matched = tried + 1, matched + (next(keys) and 1 or 0)
            with_two_roots = with_two_roots + (second and next(keys) and 1 or 0)
        end
    end
    print(("# %d patterns, of which %d match, %d with two roots"):format(tried, matched, with_two_roots))
    tap.ok(matched > tried / 4 and matched < tried * 0.9 and with_two_roots > tried / 100, "a fair share match")
end)

tap.done()
