-- What the fuzz tests of parsers in Lua share. A coverage-guided fuzzer sees nothing in those, so text is made of the
-- pieces that they care about. scripts/fuzz finds each `fuzzing.test("TARGET", ...)`, and sets the variables below.
local system = require "govsh.base.system"
local tap = require "tap"

local SECONDS = tonumber(os.getenv "GOVSH_FUZZ_SECONDS" or 0)
local SEED = tonumber(os.getenv "GOVSH_FUZZ_SEED" or 1)
local TARGET = os.getenv "GOVSH_FUZZ_TARGET"

local fuzzing = {}

-- One for each place in the source, so that a first finding does not hide the others.
local findings = {}

function fuzzing.pick(list)
    return list[math.random(#list)]
end

local function tokens_of(text)
    local tokens = {}
    for word, sign in text:gmatch "([%w_.]*)(=?>?.?)" do
        tokens[#tokens + 1] = word ~= "" and word or nil
        tokens[#tokens + 1] = sign ~= "" and sign or nil
    end
    return #tokens > 0 and tokens or { "" }
end

-- Drops a token or two, puts one of the pieces after it, or takes something of the donor's in its place.
function fuzzing.mutate(text, donor, pieces)
    local pick, tokens, others = fuzzing.pick, tokens_of(text), tokens_of(donor)
    for _ = 1, math.random(2) do
        local at, from, choice = math.random(#tokens), math.random(#others), math.random(6)
        local word = pick(others)
        for _ = 1, 8 do word = word:find "^[%w_]" and word or pick(others) end
        tokens[at] = choice == 1 and "" or choice == 2 and tokens[at] .. pick(pieces)
            or choice == 3 and table.concat(others, "", from, math.min(#others, from + math.random(8)))
            or choice == 4 and tokens[at]:find "^[%l_][%w_]*$" and donor:match "([^;=]*%)) *=>"
            or tokens[at]:find "^[%w_]" and word or tokens[at]
    end
    return table.concat(tokens)
end

-- A refusal is a message of govsh's own; one of Lua's, or of a binding, has a place in the source. Gives the result, or
-- false after a refusal.
function fuzzing.survives(text, body, ...)
    local passed, result = pcall(body, ...)
    local problem = not passed and tostring(result):gsub("^[^:]*tests/[%w/_]*%.lua:%d+: ", "") or ""
    local place = problem:match "^[^\n']*%.lua:%d+: " or problem:match "stack overflow"
    if place and not findings[place] then
        findings[place] = true
        table.insert(findings, ("%q: %s"):format(text, problem))
    end
    return passed and result
end

-- Makes at least `least` attempts, and then calls `finish`, if there is one, with their number.
function fuzzing.test(target, name, least, attempt, finish)
    if TARGET and TARGET ~= target then return end
    tap.test(name, function()
        math.randomseed(SEED)
        findings = {}
        local deadline, count = system.clock() + SECONDS, 0
        while count < least or system.clock() < deadline do
            attempt()
            count = count + 1
        end
        print(("# %d attempts"):format(count))
        tap.ok(#findings == 0, table.concat(findings, "\n"))
        if finish then finish(count) end
    end)
end

return fuzzing
