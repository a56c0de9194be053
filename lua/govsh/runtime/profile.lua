-- onnxruntime's own profile, mapped back to the model's nodes.
--
-- The runtime fuses and renames. Each of its nodes is anchored at a node of the model by its name or by a value that it
-- gives, and stands for all that lies between there and the anchors before. Its time goes to the heaviest of those.

local dkjson = require "dkjson"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local forms = require "govsh.graph.builder.forms"
local lists = require "govsh.base.lists"
local runtime = require "govsh.runtime"
local system = require "govsh.base.system"

local profile = {}

local USUAL_RUNS = 5

---@class KernelTime
---@field op string
---@field seconds number
---@field runs integer
---@field bytes integer

---The profile has an event to a line, and only some are needed, which spares decoding tens of megabytes.
---@param text string
---@param runs integer
---@return table<string, KernelTime> kernels By the runtime's name for the node. The shortest of the runs counts.
local function read_events(text, runs)
    local kernels, durations = {}, {}
    for line in text:gmatch "[^\n]+" do
        local event = line:find('_kernel_time"', 1, true) and dkjson.decode(line) --[[@as table?]]
        local name = event and event.name:match "^(.*)_kernel_time$"
        if event and name then
            kernels[name] = { op = event.args.op_name, bytes = math.tointeger(event.args.output_size) or 0 }
            durations[name] = durations[name] or {}
            table.insert(durations[name], event.dur * 1e-6)
        end
    end
    for name, all in pairs(durations) do
        local each, totals = math.max(#all // runs, 1), {}
        for index, seconds in ipairs(all) do
            local run = (index - 1) // each + 1
            totals[run] = (totals[run] or 0) + seconds
        end
        kernels[name].seconds, kernels[name].runs = math.min(table.unpack(totals, 1, math.min(#totals, runs))), each
    end
    return kernels
end

---A fused node is often named after one of its parts or their values, with an ending.
---@param model Model
---@param name string
---@return Node?
local function named_after(model, name)
    while name and name ~= "" do
        local value = model:value(name)
        local node = model:node(name) or value and value.producer
        if node then return node end
        name = name:match "^(.*)[_/]"
    end
end

---@param model Model
---@param ran Node The runtime's.
---@return Node?
local function anchor_of(model, ran)
    local value = ran.outputs[1] and model:value(ran.outputs[1].name)
    local own = model:node(ran.name)
    if own and own.op == ran.op then return own end
    return value and value.producer or named_after(model, ran.name)
end

---@param anchor Node
---@param is_anchor table<Node, true>
---@return Node
local function heaviest_part(anchor, is_anchor)
    local parts, seen = { anchor }, {}
    for _, node in ipairs(parts) do
        if (forms.of(node) or {}).class == "linear" then return node end
        for _, input in ipairs(node.inputs) do
            local source = input and not input.is_constant and input.producer
            if source and not is_anchor[source] and not seen[source] then table.insert(parts, source) end
            seen[source or node] = true
        end
    end
    return anchor
end

---What the runtime adds, such as a change of layout or a Cast, is charged to the node that it serves.
---@param ran Node
---@param homes table<string, Node>
---@return Node?
local function neighbour_home(ran, homes)
    local source = ran.inputs[1] and ran.inputs[1].producer
    for _, near in ipairs(lists.joined(ran.outputs[1] and ran.outputs[1].users or {}, { source or nil })) do
        if homes[near.name] then return homes[near.name] end
    end
end

---@param model Model
---@param as_run Model
---@return table<string, Node> homes By the runtime's name for a node.
local function find_homes(model, as_run)
    local anchors, is_anchor, homes, nodes = {}, {}, {}, as_run.nodes
    for _, ran in ipairs(nodes) do
        local anchor = anchor_of(model, ran)
        if anchor then anchors[ran], is_anchor[anchor] = anchor, true end
    end
    for ran, anchor in pairs(anchors) do
        homes[ran.name] = ran.op == anchor.op and anchor or heaviest_part(anchor, is_anchor)
    end
    for _, ran in ipairs(nodes) do homes[ran.name] = homes[ran.name] or neighbour_home(ran, homes) end
    return homes
end

---A node's time holds that of the nodes in its subgraphs, which have events of their own.
---@param kernels table<string, KernelTime>
---@param as_run Model
local function subtract_inner(kernels, as_run)
    for _, ran in ipairs(as_run.nodes) do
        local owner = ran.graph.owner and kernels[ran.graph.owner.name]
        if owner and kernels[ran.name] then owner.seconds = math.max(owner.seconds - kernels[ran.name].seconds, 0) end
    end
end

---@param staged StagedModel
---@param kernels table<string, KernelTime>
---@param as_run Model
---@return RuntimeProfileRow[]
local function rows_of(staged, kernels, as_run)
    local homes, rows, by_home = find_homes(staged.copy, as_run), {}, {}
    subtract_inner(kernels, as_run)
    for _, name in ipairs(format.keys(kernels)) do
        local kernel, home = kernels[name], homes[name] or named_after(staged.copy, name)
        local row = by_home[home or name]
        if not row then
            row = { node = home and staged.model:node(home), name = name, seconds = 0, arithmetic = 0, longest = -1 }
            by_home[home or name], rows[#rows + 1] = row, row
        end
        row.seconds = row.seconds + kernel.seconds
        if kernel.seconds > row.longest then
            row.longest, row.ran_as, row.runs, row.bytes = kernel.seconds, kernel.op, kernel.runs, kernel.bytes
        end
    end
    return rows
end

---@class RuntimeProfileRow
---@field node? Node Absent where no node of the model could be told.
---@field name string The runtime's.
---@field ran_as string The runtime's operator.
---@field runs integer
---@field seconds number
---@field arithmetic number
---@field bytes integer

---The runtime does not count arithmetic, but one run of the interpreter does.
---@param rows RuntimeProfileRow[]
---@param run govsh.Run
local function count_arithmetic(rows, run)
    local amounts, options = {}, { seed = run.options.seed, partial = true }
    for _, row in ipairs((require("govsh.core.eval").profile(run.model, run.feeds, run.targets, options))) do
        amounts[row.node.id] = row.arithmetic
    end
    for _, row in ipairs(rows) do row.arithmetic = row.node and amounts[row.node.id] or 0 end
end

---@param run govsh.Run
---@param options {runs?: integer}|RuntimeOptions
---@return RuntimeProfileRow[] rows
---@return integer peak_bytes Of the whole process.
function profile.measure(run, options)
    runtime.name()
    local feeds, runs = runtime.feeds_of(run), options.runs or USUAL_RUNS
    local scratch <close> = system.scratch_folder()
    local staged = runtime.stage(run.model, scratch.path .. "/model.onnx", run.targets)
    local replies = runtime.must(staged, lists.joined({ runtime.load_command(staged, options, scratch.path) },
        runtime.feed_commands(staged, feeds, scratch.path .. "/in"), lists.repeated(runs, { "run", "" }),
        { { "unload" }, { "peak" } }))
    local name = lists.filter(system.names(scratch.path), function(name) return name:find "^profile.*%.json$" end)[1]
    if not name then errors.raise "onnxruntime wrote no profile" end
    local kernels = read_events(system.read_file(scratch.path .. "/" .. name), runs)
    local as_run = require("govsh.core.onnx").load(scratch.path .. "/as_run.onnx")
    local rows = rows_of(staged, kernels, as_run)
    count_arithmetic(rows, run)
    return rows, math.tointeger(replies[#replies].text) or 0
end

return profile
