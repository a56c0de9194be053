local gov = require "govsh"
local tap = require "tap"

local A = gov.algebra
local x = A.constant({ "i[3]" }, { 0, 7, 2 })

local function is_seven(v)
    return v == 7
end

local function twice(v)
    return 2 * v
end

tap.test("a test of a cell is refused, wherever it stands", function()
    local answers = { [true] = 1, [false] = 0 }
    for _, scalar in ipairs {
        function(v) return v * 2 == 14 and 1 or v end,
        function(v) return answers[is_seven(v)] end,
        function(...) return answers[(...) ~= 7] end,
        function(v) return v:eq(7) and v:eq(7) * 3 or v end,
        function(v) return answers[select(2, pcall(is_seven, v))] end,
        function(v)
            local copy = v
            if copy then return 1 end
            return 0
        end,
    } do
        tap.raises(function() x:map(scalar) end, "cannot branch")
    end
end)

tap.test("helpers, loops, and a test's words in a comment or a string are no branch", function()
    local result = x:map(function(v) -- if not, and == or
        local sum = #"if \" or" + #[==[ ]] while ]==] --[[ until
        end ]]
        for _ = 1, 2 do sum = sum + twice(v) end
        return A.where(v:eq(7), 0, sum)
    end)
    tap.same(result:cells(), { 17, 0, 25 })
end)

tap.test("functions from a line and from -e are read too", function()
    local start = 'algebra.constant({ "i[2]" }, { 0, 3 })'
    for flag, name in pairs { ["-c"] = "lua", ["-e"] = "-e" } do
        local refused = tap.govsh { flag, start .. ":map(function(v) return v + 0 == 0 end)" }
        tap.contains(refused.stderr, ("error: %s:1: `==` is a test"):format(name))
        tap.equal(tap.govsh({ flag, start .. ":map(function(v) return v + 1 end)" }).status, 0)
    end
end)

tap.test("a function whose text is gone is refused", function()
    local scalar = assert(load("return function(v) return v end", "=hidden"))()
    tap.raises(function() x:map(scalar) end, "cannot be read")
end)

tap.test("a file is judged as it was loaded", function()
    local path = tap.write("scalar.lua", "return function(v) return v == 0 end\r\n")
    local old = dofile(path)
    tap.raises(function() x:map(old) end, "cannot branch")
    tap.write("scalar.lua", "return function(v) return v + 1 end\r\n")
    tap.raises(function() x:map(old) end, "cannot branch")
    tap.same(x:map(dofile(path)):cells(), { 1, 8, 3 })
end)

tap.done()
