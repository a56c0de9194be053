-- Does `search` find anything after `optimize`? Runs both on each model, and writes the costs to search.csv.
--
--     govsh search_experiment.lua bert.onnx resnet.onnx

local gov = require "govsh"

local COLUMNS = {
    "model", "original", "optimized", "searched", "saved", "moves", "tried", "stopped", "verdict", "hash",
}
local rows = {}

for index, path in ipairs { ... } do
    gov.open(path)
    local original = gov.cost().arithmetic
    gov.optimize()
    local step = gov.search { seconds = tonumber(os.getenv "SEARCH_SECONDS") }
    rows[index] = {
        model = path, original = original, optimized = step.before, searched = step.after,
        saved = step.before - step.after, moves = #step.moves, tried = step.tried, stopped = step.stopped,
        verdict = step.verdict, hash = gov.cost().hash,
    }
    print(("%s: %.0f operations after optimize, %.0f after search"):format(path, step.before, step.after))
end

gov.write_csv("search.csv", rows, COLUMNS)
