-- The lowerings pass `test`. The optimizer's rules are in tests/optimize/test_instances.py.
-- Of the instances' variations one in GOVSH_EVERY is tried; 1 is the long run.

require "govsh"
local instances = require "govsh.rewrite.instances"
local rulebook = require "govsh.rewrite.rulebook"
local tap = require "tap"
local test = require "govsh.tools.test"

local EVERY = math.tointeger(tonumber(os.getenv "GOVSH_EVERY" or os.getenv "GOVSH_SANITIZED" and 13 or 1))

tap.test("`test` exits with 0 on all that is written", function()
    tap.equal(tap.govsh { "-c", "test vary=false" }.status, 0)
end)

for _, rule in ipairs(rulebook.all()) do
    if not rule.stage and instances.of(rule)[1] then
        tap.test(rule.name .. " is right or declines on each variation", function()
            for _, point in ipairs(test.rule(rule, { every = EVERY })) do
                tap.equal(point.problem and ("%s, with %s: %s"):format(point.text, point.change, point.problem), nil)
            end
        end)
    end
end

tap.done()
