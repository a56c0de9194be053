-- Labelled dimensions, on seeded random tensors with missing cells, against a plain table of cells.

local A = require "govsh".algebra
local tap = require "tap"

local LABELS = { "a", "b", "c", "d" }
math.randomseed(1)

-- A plain tensor is { names = its dimensions, cells = { { address by name, value }... } }. "i" is indexed, and 2 long.
local function random_tensor(names)
    local specs, cells = {}, {}
    for k, name in ipairs(names) do
        local labels = {}
        for _, label in ipairs(LABELS) do
            if math.random() < 0.7 then table.insert(labels, math.random(#labels + 1), label) end
        end
        specs[k] = name == "i" and "i[2]" or { [name] = labels }
    end
    local function fill(level, address)
        local name, made = names[level], {}
        if not name then
            cells[#cells + 1] = { address = address, value = math.random(-4, 4) + 0.5 }
            return cells[#cells].value
        end
        for _, key in ipairs(name == "i" and { 1, 2 } or specs[level][name]) do
            local deeper = setmetatable({ [name] = key }, { __index = address })
            made[key] = (name == "i" or math.random() < 0.75) and fill(level + 1, deeper) or nil
        end
        return made
    end
    return A.constant(specs, fill(1, {})), { names = names, cells = cells }
end

local function key_of(address, names)
    local parts = {}
    for _, name in ipairs(names) do parts[#parts + 1] = name .. "=" .. address[name] end
    table.sort(parts)
    return table.concat(parts, " ")
end

local function by_key(plain)
    local values = {}
    for _, cell in ipairs(plain.cells) do values[key_of(cell.address, plain.names)] = cell.value end
    return values
end

local function computed(expression)
    local names, values = {}, {}
    for k, dimension in ipairs(expression.dims) do names[k] = dimension.name end
    local function read(item, level, address)
        if not names[level] then values[key_of(address, names)] = item end
        for key, inner in pairs(names[level] and item or {}) do
            read(inner, level + 1, setmetatable({ [names[level]] = key }, { __index = address }))
        end
    end
    read(expression:cells(), 1, {})
    return values
end

local function join(first, second, names, combine)
    local cells = {}
    for _, a in ipairs(first.cells) do
        for _, b in ipairs(second.cells) do
            local address, agrees = {}, true
            for _, name in ipairs(names) do
                address[name] = a.address[name] or b.address[name]
                agrees = agrees and address[name] == (b.address[name] or address[name])
            end
            cells[#cells + 1] = agrees and { address = address, value = combine(a.value, b.value) } or nil
        end
    end
    return { names = names, cells = cells }
end

local function fold(start, step)
    return function(values)
        local total = start
        for _, value in ipairs(values) do total = step(total, value) end
        return total
    end
end

local sum = fold(0, function(a, b) return a + b end)
local AGGREGATES = {
    sum = sum, product = fold(1, function(a, b) return a * b end),
    min = fold(math.huge, math.min), max = fold(-math.huge, math.max),
    count = function(values) return #values end,
    mean = function(values) return sum(values) / #values end,
    median = function(values)
        table.sort(values)
        return (values[(#values + 1) // 2] + values[#values // 2 + 1]) / 2
    end,
}

local function reduce(plain, aggregate, kept)
    local groups = {}
    for _, cell in ipairs(plain.cells) do
        local key = key_of(cell.address, kept)
        groups[key] = groups[key] or {}
        table.insert(groups[key], cell.value)
    end
    for key, values in pairs(groups) do groups[key] = AGGREGATES[aggregate](values) end
    return #kept == 0 and not groups[""] and { [""] = 0 } or groups
end

local function rounds(name, body)
    tap.test(name, function()
        for _ = 1, 25 do body() end
    end)
end

local function minus(a, b) return a - 2 * b end

rounds("join keeps the labels and cells that both sides have", function()
    local a, plain_a = random_tensor { "x", "y", "i" }
    local b, plain_b = random_tensor { "z", "x" }
    tap.close(computed(a:join(b, minus)), by_key(join(plain_a, plain_b, { "x", "y", "z", "i" }, minus)))
    local function first(p) return p end
    tap.close(computed(a:join(b, first)), by_key(join(plain_a, plain_b, { "x", "y", "z", "i" }, first)))
end)

rounds("merge keeps those that either has", function()
    local a, plain_a = random_tensor { "x", "y", "i" }
    local b, plain_b = random_tensor { "y", "x", "i" }
    local expected = by_key(plain_a)
    for key, value in pairs(by_key(plain_b)) do
        expected[key] = expected[key] and minus(expected[key], value) or value
    end
    tap.close(computed(a:merge(b, minus)), expected)
end)

for aggregate in pairs(AGGREGATES) do
    rounds(aggregate .. " passes over missing cells", function()
        local a, plain = random_tensor { "x", "y", "i" }
        tap.close(computed(a:reduce(aggregate, "y")), reduce(plain, aggregate, { "x", "i" }), 1e-5)
        tap.close(computed(a:reduce(aggregate, "i", "x")), reduce(plain, aggregate, { "y" }), 1e-5)
        tap.close(computed(a:reduce(aggregate)), reduce(plain, aggregate, {}), 1e-5)
    end)
end

rounds("a sum over a product passes over them too", function()
    local a, plain_a = random_tensor { "x", "y" }
    local b, plain_b = random_tensor { "y", "z" }
    local product = join(plain_a, plain_b, { "x", "y", "z" }, function(p, q) return p * q end)
    tap.close(computed((a * b):sum "y"), reduce(product, "sum", { "x", "z" }))
end)

rounds("map, cast and rename make no cell appear", function()
    local a, plain = random_tensor { "x", "i" }
    for _, cell in ipairs(plain.cells) do cell.value, cell.address = 7, { w = cell.address.x, i = cell.address.i } end
    plain.names = { "w", "i" }
    tap.close(computed(a:map(function() return 7 end):cast "double":rename("x", "w")), by_key(plain))
end)

local SCORES = A.constant({ "class{cat,dog,eel}", "i[2]" }, { cat = { 1, 2 }, eel = { 5, 6 } })

tap.test("peek takes a label or an index, and a missing cell is 0 once no label is left", function()
    tap.same(SCORES:peek { class = "eel" }:cells(), { 5, 6 })
    tap.same(SCORES:peek { class = "dog" }:cells(), { 0, 0 })
    tap.same(SCORES:peek { i = 1 }:cells(), { cat = 2, eel = 6 })
    tap.same(SCORES:peek { i = A.constant({ "class{eel,dog,cat}" }, { eel = 0, dog = 0, cat = 9 }) }:cells(),
        { eel = 5, cat = 0 })
end)

tap.test("concat, create and if keep track of missing cells", function()
    local other = A.create({ "class{dog,eel}" }, { dog = 8, eel = SCORES:max() })
    tap.same(SCORES:concat(other, "i"):cells(), { eel = { 5, 6, 6 } })
    tap.same(A["if"](SCORES:count():gt(9), SCORES:sum "i", other):cells(), { dog = 8, eel = 6 })
    tap.same(A["if"](1, SCORES:sum "i", other):cells(), { cat = 3, eel = 11 })
    tap.same(A.create({ "class{cat,dog}" }, { dog = 1 }):cells(), { dog = 1 })
end)

tap.done()
