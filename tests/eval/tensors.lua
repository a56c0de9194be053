-- Tensors in Lua. Arithmetic is held against Lua's own on numbers, and slices against string.sub.

local gov = require "govsh"
local tap = require "tap"

local tensor = gov.tensor
local grid = tensor { { 1, 2, 3 }, { 4, 5, 6 } }

tap.test("indexing counts from 1, and from -1 at the end", function()
    tap.same({ grid[2][3], grid[{ 1, 2 }], grid[-1][-3], #grid, #grid[1] }, { 6, 2, 4, 2, 3 })
    tap.same(grid[{ {}, 2 }]:list(), { 2, 5 })
    tap.equal(tensor({ true, false })[2], false)
    tap.equal(tensor({ { "a", "b" } })[1][2], "b")
end)

tap.test("ipairs walks the first axis", function()
    local rows = {}
    for index, row in ipairs(grid) do
        rows[index] = row:list()
    end
    tap.same(rows, grid:table())
    tap.equal(#rows, 2)
end)

tap.test("a wrong position names the axis and its range", function()
    tap.raises(function() return grid[0] end, "no position 0 on axis 1, which runs from 1 to 2")
    tap.raises(function() return grid[{ 1, 4 }] end, "no position 4 on axis 2")
    tap.raises(function() return grid[1.5] end, "no position 1.5")
    tap.raises(function() return grid:slice(1, 1, 1) end, "too few axes")
    tap.raises(function() return grid:sum(3) end, "no axis 3")
end)

tap.test("a range is that of string.sub, forwards and backwards", function()
    local digits = tensor { 1, 2, 3, 4 }
    for first = -6, 6 do
        for last = -6, 6 do
            local want = ("1234"):sub(first, last)
            tap.equal(table.concat(digits:slice({ first, last }):list()), want, first .. ".." .. last)
            tap.equal(table.concat(digits:slice({ last, first, -1 }):list()), want:reverse(), last .. " to " .. first)
        end
    end
    tap.same(digits:slice({ 1, -1, 2 }):list(), { 1, 3 })
end)

tap.test("each operator gives what it gives on Lua's numbers", function()
    for _, symbol in ipairs { "+", "-", "*", "/", "//", "%", "^" } do
        local apply = load("local a, b = ...; return a " .. symbol .. " b")
        for _, a in ipairs { 7, -7, 6, 2.5, -2.5 } do
            for _, b in ipairs { 2, -2, 3, 0.5 } do
                local want, note = apply(a, b), a .. symbol .. b
                local left, right = tensor { a }, tensor { b }
                for _, got in ipairs { apply(left, b), apply(a, right), apply(left, right) } do
                    tap.close(got[1], want, 1e-6, note)
                    tap.equal(math.type(got[1]), math.type(want), note)
                end
            end
        end
    end
    tap.raises(function() return grid // 0 end, "divided by zero")
end)

tap.test("types widen and never wrap on the way in", function()
    tap.equal((tensor({ 1 }, "uint8") + 1).dtype, "uint8")
    tap.same((tensor({ 1 }, "uint8") + 300):list(), { 301 })
    tap.same((tensor({ 200 }, "uint8") + tensor({ -1 }, "int8")):list(), { 199 })
    tap.equal((tensor({ 1 }, "float16") * 2).dtype, "float16")
    tap.equal((tensor({ 1 }, "float16") * tensor({ 1 }, "float")).dtype, "float")
    tap.equal(tensor({ 200, 200 }, "uint8"):sum(), 400)
end)

tap.test("broadcasting, products and reductions", function()
    tap.same((grid + { 10, 20, 30 }):table(), { { 11, 22, 33 }, { 14, 25, 36 } })
    tap.same(grid:matmul(grid:transpose()):table(), { { 14, 32 }, { 32, 77 } })
    tap.same({ grid:sum(), grid:mean(), grid:min(), grid:max(), grid:argmax() }, { 21, 3.5, 1, 6, 6 })
    tap.same({ grid:sum(1):list(), grid:argmax(-1):list() }, { { 5, 7, 9 }, { 3, 3 } })
    tap.raises(function() return grid + { 1, 2 } end, "cannot be broadcast")
end)

tap.test("comparing", function()
    tap.same((grid:gt(2) & grid:ne(5)):list(), { false, false, true, true, false, true })
    tap.same({ grid:gt(0):all(), grid:gt(5):all(), grid:gt(5):any(), grid:gt(2):sum() }, { true, false, true, 4 })
    tap.ok(grid == grid:cast "float" and grid ~= grid + 1 and grid ~= grid:reshape { 3, 2 })
    tap.raises(function() return grid < grid end, "t:lt(x)")
end)

tap.test("close minds shapes, NaN and infinity", function()
    local special = tensor { 1, 0 / 0, math.huge }
    tap.ok(special:close { 1.000001, 0 / 0, math.huge })
    tap.ok(not special:close { 1.1, 0 / 0, math.huge } and special:close({ 1.1, 0 / 0, math.huge }, { atol = 0.2 }))
    tap.ok(not special:close { 1, 1, math.huge } and not tensor({ 1.0 }):close { math.huge })
    tap.ok(not tensor({ 1, 1 }):close { 1 })
end)

tap.test("a tensor that is computed in slabs has every element in its place", function()
    local count = 3 * 700 * 401
    local numbers = gov.apply("Range", { tensor(0), tensor(count), tensor(1) })
    local columns = gov.apply("Range", { tensor(0), tensor(401), tensor(1) })
    local rows = gov.apply("Range", { tensor(0), tensor(count), tensor(401) })
    tap.ok((rows:reshape { 1, 3, 700, 1 } + columns):reshape({ count }):identical(numbers))
    tap.raises(function() return numbers // (numbers - 40000) end, "counting from position 32768 of axis 0")
end)

tap.test("printing", function()
    tap.equal(tostring(grid), "int64[2,3] {1, 2, 3, 4, 5, 6}")
    tap.equal((grid * 2.5):text(), "double[2,3]\n[[ 2.5,    5,  7.5],\n [  10, 12.5,   15]]")
    tap.equal(tensor(7, "int32", { 1000 }):text(), "int32[1000]\n[7, 7, 7, ..., 7, 7, 7]")
    tap.equal(tensor({}, "float", { 0, 3 }):text(), "float[0,3]\n[]")
end)

tap.test("a tensor goes to a file and back", function()
    grid:save(tap.path "grid.npy")
    tap.ok(gov.read_tensor(tap.path "grid.npy"):identical(grid))
end)

tap.test("apply runs an operator at an opset", function()
    local halves = { gov.apply("Split", { tensor { 1, 2, 3, 4 } }, { opset = 13, outputs = 2 }) }
    tap.same({ halves[1]:list(), halves[2]:list() }, { { 1, 2 }, { 3, 4 } })
    tap.raises(function() gov.apply("Gelu", { tensor(1.0) }, { opset = 13 }) end, "needs opset 20")
    tap.raises(function() gov.apply("Relu", { tensor(1.0) }, { attrs = { alpha = 1 } }) end, "no attribute alpha")
    tap.raises(function() gov.apply("If", { tensor(true) }) end, "If")
end)

tap.test("strings are compared as text, also where they spell numbers", function()
    local words = tensor { "a", "1" }
    tap.ok(words == tensor { "a", "1" })
    tap.ok(tensor { "1" } ~= tensor { "01" })
    tap.same(words:eq("a"):list(), { true, false })
end)

tap.done()
