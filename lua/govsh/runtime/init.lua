-- Runs a model in onnxruntime. What the runtime refuses, and its crash or hang, come back as findings.

local data = require "govsh.core.data"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local helper = require "govsh.runtime.helper"
local kernels = require "govsh.runtime.kernels"
local lists = require "govsh.base.lists"
local onnx = require "govsh.core.onnx"
local system = require "govsh.base.system"

local runtime = {}

local LEVELS = { off = 0, basic = 1, extended = 2, on = 99 }
local VERBS = { failed = "fails", crashed = "crashes", hung = "hangs" }

-- The ways in which onnxruntime's messages name a node.
local MENTIONS = {
    "Name:'(.-)' Status", "node with name '(.-)'", "Node %((.-)%) Op %(", "node %((.-)%)", "Node %((.-)%)",
    'In Node, %("(.-)",', "Node:(%S+)", "node: (%S+)", "[Nn]ode '(.-)'", "node name: (.-)%)",
}

---@class RuntimeOptions
---@field optimizer? "on"|"extended"|"basic"|"off"
---@field threads? integer By default 1.

---@class RuntimeFailure
---@field stage "load"|"run"
---@field how "failed"|"crashed"|"hung"
---@field message string
---@field node? Node

---@class StagedModel A model in a file, for the helper to load.
---@field model Model As it was given.
---@field copy Model As it was written.
---@field path string
---@field places integer[] For each value that was asked for, its place among the outputs.

---@param draft Model
---@param outputs Value[]
local function cut(draft, outputs)
    local kept = {}
    for index, value in ipairs(outputs) do kept[index] = draft:value(value) end
    draft:set_outputs(draft.graph, kept)
    require("govsh.core.cleanup").remove_dead(draft)
    draft:set_inputs(draft.graph, lists.filter(draft.inputs, function(input) return input.use_count > 0 end))
end

---The runtime speaks of nodes only by their names.
---@param draft Model
local function name_nodes(draft)
    local taken, nodes = {}, draft.nodes
    for _, node in ipairs(nodes) do taken[node.name] = true end
    for _, node in ipairs(nodes) do
        if node.name == "" then
            local name = taken[node.label] and node.label .. "#" .. node.id or node.label
            draft:change_node(node, { name = name })
            taken[name] = true
        end
    end
end

---@param model Model
---@param path string
---@param wanted? Value[] By default its outputs.
---@return StagedModel
function runtime.stage(model, path, wanted)
    local draft, outputs, places, place_of = model:fork(), {}, {}, {}
    for index, value in ipairs(wanted or model.outputs) do
        if not place_of[value.id] then table.insert(outputs, value) end
        place_of[value.id] = place_of[value.id] or #outputs
        places[index] = place_of[value.id]
    end
    if not lists.same(outputs, model.outputs) then cut(draft, outputs) end
    name_nodes(draft)
    onnx.save(draft, path, { force = true })
    return { model = model, copy = draft:snapshot(), path = path, places = places }
end

---@param staged StagedModel
---@param options RuntimeOptions
---@param trace? string A folder for the profile.
---@return (string|integer)[] command
function runtime.load_command(staged, options, trace)
    return { "load", staged.path, LEVELS[options.optimizer or "on"], options.threads or 1, trace or "" }
end

---Writes the data that the model takes.
---@param staged StagedModel
---@param feeds table<string, Datum>
---@param prefix string Of the files.
---@return (string|integer)[][] commands
function runtime.feed_commands(staged, feeds, prefix)
    local commands = { { "clear" } }
    for index, input in ipairs(staged.copy.inputs) do
        local datum, path = not input.is_constant and feeds[input.name], ("%s%d.pb"):format(prefix, index)
        if datum then
            data.save_proto(path, datum)
            table.insert(commands, { "feed", input.name, type(datum) == "table" and datum.kind or "tensor", path })
        end
    end
    return commands
end

---@param staged StagedModel
---@param text string
---@return Node?
local function node_mentioned(staged, text)
    for _, mention in ipairs(MENTIONS) do
        local name = text:match(mention)
        local node = name and name ~= "" and staged.copy:node(name)
        if node then return staged.model:node(node) end
    end
end

---What govsh could not even ask is an error, since it says nothing of the runtime.
---@param staged StagedModel
---@param stage "load"|"run"
---@param reply RuntimeReply
---@return RuntimeFailure? failure
function runtime.failure(staged, stage, reply)
    if reply.status == "unable" then errors.raise("%s", reply.text) end
    if not VERBS[reply.status] then return nil end
    local text = reply.text:gsub("^Load model from .- failed:", ""):gsub("\\n", " "):gsub("%s+$", "")
    local node = node_mentioned(staged, text) or stage == "load" and kernels.lacking(staged.model.nodes)[1] or nil
    local what = stage == "load" and "to load" or "to run"
    if reply.status ~= "failed" then what = stage == "load" and "loading" or "running" end
    local place = node and (' at %s "%s"'):format(format.operator(node), node.label) or ""
    local message = ("onnxruntime %s %s the model%s: %s"):format(VERBS[reply.status], what, place, text)
    return { stage = stage, how = reply.status, message = message, node = node }
end

---Raises the first failure of commands that are all about one model.
---@param staged StagedModel
---@param commands (string|integer)[][]
---@return RuntimeReply[] replies
function runtime.must(staged, commands)
    local replies = helper.ask(commands)
    for index, reply in ipairs(replies) do
        local failure = runtime.failure(staged, commands[index][1] == "load" and "load" or "run", reply)
        if failure then errors.raise("%s", failure.message) end
    end
    return replies
end

---@class RuntimeOutcome Neither results nor a failure, if an earlier run ended the process.
---@field results? Datum[]
---@field seconds? number
---@field failure? RuntimeFailure

---@param staged StagedModel
---@param reply RuntimeReply
---@param prefix string
---@return RuntimeOutcome
local function read_outcome(staged, reply, prefix)
    if reply.status ~= "ok" then return { failure = runtime.failure(staged, "run", reply) } end
    local outputs, results, declared = {}, {}, staged.copy.outputs
    for kind in reply.text:gmatch "%a+" do
        local place = #outputs + 1
        local datum = data.load_proto(("%s%d.pb"):format(prefix, place), kind)
        local is_unwrapped = declared[place].type.kind == "optional" and kind ~= "optional"
        outputs[place] = is_unwrapped and { datum, kind = "optional" } or datum
    end
    for index, place in ipairs(staged.places) do results[index] = outputs[place] end
    return { results = results, seconds = tonumber(reply.text:match "^%S+") }
end

---Loads the model once, and runs it on each set of inputs.
---@param model Model
---@param wanted Value[]? By default its outputs.
---@param feed_sets table<string, Datum>[]
---@param options RuntimeOptions
---@return RuntimeOutcome[] outcomes
---@return RuntimeFailure? refusal If it did not load. Each outcome then has that too.
function runtime.run(model, wanted, feed_sets, options)
    helper.library()
    local scratch <close> = system.scratch_folder()
    local staged = runtime.stage(model, scratch.path .. "/model.onnx", wanted)
    local commands, runs, outcomes = { runtime.load_command(staged, options) }, {}, {}
    for index, feeds in ipairs(feed_sets) do
        local prefix = ("%s/%d"):format(scratch.path, index)
        local own = runtime.feed_commands(staged, feeds, prefix .. "-in")
        table.move(own, 1, #own, #commands + 1, commands)
        table.insert(commands, { "run", prefix .. "-out" })
        runs[index] = #commands
    end
    local replies = helper.ask(commands)
    local refusal = runtime.failure(staged, "load", replies[1])
    for index, reply in ipairs(refusal and {} or replies) do
        if commands[index][1] == "feed" then runtime.failure(staged, "run", reply) end
    end
    for index, at in ipairs(runs) do
        local prefix = commands[at][2] --[[@as string]]
        outcomes[index] = refusal and { failure = refusal } or read_outcome(staged, replies[at], prefix)
    end
    return outcomes, refusal
end

---The runtime is fed and read only at the main graph's own values.
---@param run govsh.Run
---@return table<string, Datum> feeds
function runtime.feeds_of(run)
    if run.options.widened then errors.raise "widen= is for govsh's interpreter, and does not go with runtime=" end
    for _, value in ipairs(run.values) do
        if value.graph.role ~= "main" then
            errors.raise('onnxruntime cannot show "%s", which is in a subgraph', value.name)
        end
    end
    for name in pairs(run.feeds) do
        if not run.model:value(name).is_input then
            errors.raise('onnxruntime cannot be fed "%s", which is no input; `extract` makes it one', name)
        end
    end
    return run.feeds --[[@as table<string, Datum>]]
end

---@return string name Such as "onnxruntime 1.32.0".
function runtime.name()
    return "onnxruntime " .. helper.library().release
end

return runtime
