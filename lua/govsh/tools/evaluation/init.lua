-- Evaluating the open model as commands do: with the settings, the inputs that were given, and made-up ones.

local core = require "govsh.core.eval"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local settings = require "govsh.base.settings"
local state = require "govsh.base.state"
local symbolic = require "govsh.core.size"
local words = require "govsh.base.words"

local evaluation = {}

---@class govsh.Run One evaluation, ready to start.
---@field model Model
---@field values Value[] What was asked for.
---@field targets Value[] What must be computed for that.
---@field feeds Feeds
---@field made_up string[] The inputs that were not given.
---@field sizes? table<string, integer> The dimensions that were made up with them.
---@field sample? string The one that the inputs are from.
---@field options EvalOptions

---A value in a subgraph or a function exists only while the node around it runs, so that node is what is computed.
local function add_targets(targets, model, value)
    local graph, owner = value.graph, nil
    if graph.role == "main" or value.is_constant then return table.insert(targets, value) end
    while graph.owner do
        owner, graph = graph.owner, graph.parent --[[@as Graph]]
    end
    for _, output in ipairs(graph.role == "main" and owner and owner.outputs or model.outputs) do
        targets[#targets + 1] = output or nil
    end
end

---@param model Model
---@param values Value[]
---@return Value[] targets What must be computed for these values to be made.
function evaluation.targets(model, values)
    local targets = {}
    for _, value in ipairs(values) do
        add_targets(targets, model, value)
    end
    return targets
end

local function given_feeds(model, source)
    local feeds = {}
    local inputs = require "govsh.compare.inputs"
    for _, input in ipairs(model.inputs) do
        feeds[input.name] = (inputs.spec(input) or {}).data
    end
    for name, datum in pairs(source and require("govsh.compare.data").feeds(model, source, true) or {}) do
        feeds[name] = datum
    end
    return feeds
end

---One run takes the first sample, unless other data is given for an input.
---@param run govsh.Run
local function take_sample(run)
    local set = require("govsh.compare.samples").fixed()
    local sample = set and set:try(1, run.model)
    if not set or not sample then return end
    for name, datum in pairs(run.feeds) do
        if sample[name] ~= datum then return end
    end
    run.feeds, run.sample = sample, set:place(1)
end

local function make_up_rest(run)
    local missing = core.needs(run.model, run.feeds, run.targets)
    if #missing == 0 then return end
    core.check_feeds(run.model, run.feeds)
    local inputs = require "govsh.compare.inputs"
    local made = inputs.make(run.model, { given = run.feeds, wanted = run.targets })
    run.sizes = {}
    for _, input in ipairs(missing) do
        for _, size in ipairs(input.shape or {}) do
            local label = symbolic.label(size)
            if label and not inputs.sizes()[label] then run.sizes[label] = made.sizes[label] end
        end
    end
    for _, input in ipairs(run.model.inputs) do
        for _, size in ipairs(run.feeds[input.name] and input.shape or {}) do
            run.sizes[symbolic.label(size) or size] = nil
        end
    end
    for index, input in ipairs(missing) do
        run.feeds[input.name] = made.data[input.name]
        run.made_up[index] = input.name
    end
end

---@param what? any A selection; without one, the model's outputs.
---@param options { inputs?: string|table, sample?: Feeds, widen?: boolean, version?: any }
---@return govsh.Run
function evaluation.prepare(what, options)
    local history = require "govsh.history"
    local model = options.version and history.resolve(options.version) or history.model()
    local values = what and require("govsh.selection").resolve(model, what).values or model.outputs
    if #values == 0 then errors.raise(what and "the selection has no values" or "the model has no outputs") end
    local run = { model = model, values = values, targets = evaluation.targets(model, values), made_up = {} }
    run.options = { seed = settings.get "seed", widened = options.widen }
    run.feeds = given_feeds(model, options.inputs)
    if options.sample then run.feeds = options.sample elseif not options.inputs then take_sample(run) end
    make_up_rest(run)
    if state.opened then state.opened.last_run = run end
    return run
end

---Where each value can be seen: at an output of its producer, or else at an input of its first user.
---@param values Value[]
---@return table<Node, { value: Value, side: string, port: integer }[]> taps
---@return Node[] nodes
local function taps_for(values)
    local taps, nodes = {}, {}
    for _, value in ipairs(values) do
        local place = value.producer and { node = value.producer, port = value.port } or value.uses[1]
        if place and place.node then
            if not taps[place.node] then
                taps[place.node] = {}
                nodes[#nodes + 1] = place.node
            end
            local side = value.producer and "outputs" or "inputs"
            table.insert(taps[place.node], { value = value, side = side, port = place.port })
        end
    end
    return taps, nodes
end

---Computes a run's targets, and tells `see` of each of `values` whenever it is made.
---@param run govsh.Run
---@param values Value[]
---@param see fun(value: Value, datum: Datum, step: EvalStep)
---@return (Datum|false)[] targets
---@return EvalFailure?
function evaluation.watch(run, values, see)
    local taps, nodes = taps_for(values)
    local options = setmetatable({ partial = true, reuse = true, watch = nodes }, { __index = run.options })
    options.observe = #nodes > 0 and function(step)
        for _, tap in ipairs(taps[step.node]) do
            local datum = step[tap.side][tap.port]
            if datum then see(tap.value, datum, step) end
        end
    end or nil
    return core.values(run.model, run.feeds, run.targets, options)
end

---A value that a loop or several calls made more than once gives the sequence of them all.
---@param run govsh.Run
---@return (Datum|false)[] results One for each of `run.values`; `false` where it failed or was not reached.
---@return EvalFailure?
function evaluation.compute(run)
    local inner, seen = {}, {}
    for _, value in ipairs(run.values) do
        if value.graph.role ~= "main" and not value.is_constant then
            inner[#inner + 1] = value
            seen[value] = {}
        end
    end
    local targets, failure = evaluation.watch(run, inner, function(value, datum) table.insert(seen[value], datum) end)
    local results, computed = {}, {}
    for index, target in ipairs(run.targets) do
        computed[target] = targets[index]
    end
    for index, value in ipairs(run.values) do
        local all = seen[value] or { computed[value] }
        if #all > 1 then all.kind, all.dtype = "sequence", all[1].dtype end
        results[index] = #all > 1 and all or all[1] or false
    end
    return results, failure
end

---Says which inputs and sizes were made up, or which samples were taken.
---@param data { made_up: string[], sample?: string, sample_count?: integer, sizes?: table, seed: integer }
---@param out govsh.Output
function evaluation.show_made_up(data, out)
    local origin = data.sample and "the sample " .. data.sample
        or data.sample_count and format.plural(data.sample_count, "sample")
    if origin then out:line(out:paint("dim", "on " .. origin)) end
    if #data.made_up == 0 then return end
    local text = ("made up from seed %d: %s"):format(data.seed, format.list(data.made_up, 6))
    local sizes = format.keys(data.sizes or {})
    for index, name in ipairs(sizes) do sizes[index] = ("%s=%d"):format(words.quote(name), data.sizes[name]) end
    if #sizes > 0 then text = ("%s; to choose the sizes: input %s"):format(text, table.concat(sizes, " ")) end
    out:line(out:paint("dim", text))
end

return evaluation
