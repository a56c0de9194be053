-- Writes the models on which the optimizer's rules fire, before and after, into the folder arg[1], and prints a line of
-- JSON for each rule. Of the variations, one in arg[2] is tried. Further arguments name the rules or families.

local encode = require "govsh.base.json".encode
local lists = require "govsh.base.lists"
local onnx = require "govsh.core.onnx"
local rulebook = require "govsh.rewrite.rulebook"
local test = require "govsh.tools.test"

local folder, every, count = arg[1], math.tointeger(tonumber(arg[2])), 0

local function save(model)
    count = count + 1
    local path = ("%s/%d.onnx"):format(folder, count)
    onnx.save(model, path)
    return path
end

local function runs_of(sample)
    local all = {}
    for index, run in ipairs(sample:expected()) do
        all[index] = { feeds = {}, shapes = {} }
        for port, result in ipairs(run.results) do all[index].shapes[port] = result.shape or false end
        for name, elements in pairs(run.feeds) do
            local texts = {}
            for at, element in ipairs(elements:list()) do texts[at] = tostring(element) end
            table.insert(all[index].feeds,
                { name = name, dtype = elements.dtype, shape = elements.shape, elements = texts })
        end
    end
    return all
end

for _, rule in ipairs(rulebook.all()) do
    local is_chosen = not arg[3] or lists.position(arg, rule.name) or lists.position(arg, rule.family)
    if rule.from and rule.stage and is_chosen then
        local fired = {}
        local points = test.rule(rule, { every = every, observe = function(sample, after)
            if not after or next(sample.opaque) then return end
            table.insert(fired, { label = sample:label(), is_written = not sample.change, before = save(sample.model),
                after = save(after), runs = runs_of(sample) })
        end })
        print(encode { rule = rule.name, points = points, fired = fired })
    end
end
