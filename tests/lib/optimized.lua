-- Tests of `optimize` as rows: a model, and the operators that must be left of it. Each result is verified too.

local gov = require "govsh"
local history = require "govsh.history"
local tap = require "tap"

-- A row is { name, operators left, model, opset =, skip =, check = function(model) }.
return function(rows)
    for _, row in ipairs(rows) do
        tap.test(row[1], function()
            tap.open(row[3], row.opset)
            local report = gov.optimize { skip = row.skip }
            tap.same(report.left_out, {})
            tap.equal(tap.operators(), row[2])
            if report.changed and not row.unchecked then
                tap.ok(report.verdict == "same" or report.verdict == "identical", report.summary)
            end
            tap.equal(gov.optimize { skip = row.skip }.changed, false, "a second optimize")
            if row.check then row.check(history.model(), report) end
        end)
    end
end
