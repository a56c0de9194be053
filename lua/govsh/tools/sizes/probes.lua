-- Tries a model whose sizes were freed at other sizes. Inference takes a symbolic size to fit wherever it must, so what
-- still needs the old number shows only at another number.

local eval = require "govsh.core.eval"
local infer = require "govsh.core.infer"
local inputs = require "govsh.compare.inputs"
local size = require "govsh.core.size"
local unpin = require "govsh.tools.sizes.unpin"
local verdict = require "govsh.compare.verdict"

local probes = {}

local USUAL_SIZE = 4

---@alias OtherSizes table<string, integer> A number for the symbol of each freed size.

---@param unpinned Unpinned
---@param freed FreedSize[]
---@param probe OtherSizes
---@return Model
function probes.pinned(unpinned, freed, probe)
    local model = unpinned.after:fork()
    unpin.set_sizes(model, freed, function(item) return probe[item.symbol] end)
    return model:snapshot()
end

---@param unpinned Unpinned
---@param freed FreedSize[]
---@param probe OtherSizes
---@return string? fault It names the node.
function probes.contradiction(unpinned, freed, probe)
    for _, fault in ipairs(infer.check(probes.pinned(unpinned, freed, probe), unpinned.job.before)) do
        if not fault.unchecked and not (fault.value and fault.value.is_output) then return fault.message end
    end
end

---For each name in the targets, the value that gives the old size or the next above.
local function old_values(freed)
    local values, names = {}, {}
    for _, item in ipairs(freed) do
        local symbols = size.symbols(item.target)
        for _, name in ipairs(symbols) do
            if not values[name] then table.insert(names, name) end
            values[name] = values[name] or USUAL_SIZE
        end
        if #symbols == 1 then
            local low, high = 0, item.old
            while low < high do
                local middle = (low + high) // 2
                if size.at_most(item.old, size.substitute(item.target, { [symbols[1]] = middle })) then
                    high = middle
                else
                    low = middle + 1
                end
            end
            values[symbols[1]] = math.max(low, 1)
        end
    end
    return values, names
end

---Other sizes to try, of which one must fit: names grow each by its own factor, or by the same amount, as a cache and
---its mask do, or alike; or they shrink, for a table that has no more rows.
---@param freed FreedSize[]
---@return OtherSizes[]
function probes.candidates(freed)
    local olds, names = old_values(freed)
    local growths = {
        function(old, index) return old * (2 + (index - 1) % 2) end,
        function(old) return old + olds[names[1]] end,
        function(old) return old * 2 end,
        function(old) return old + 1 end,
        function(old) return old < 4 and old * 2 or old // 2 end,
    }
    local candidates = {}
    for at = 1, names[1] and #growths or 1 do
        local values, probe = {}, {}
        for index, name in ipairs(names) do values[name] = growths[at](olds[name], index) end
        for _, item in ipairs(freed) do probe[item.symbol] = size.substitute(item.target, values) end
        candidates[at] = probe
    end
    return candidates
end

---@param failure EvalFailure
---@return string
function probes.unchecked_part(failure)
    local node = failure.node
    if failure.kind ~= "unsupported" or not node then return failure.message end
    return ("what lies behind %s is unchecked, since it cannot be run"):format(verdict.node_text(node))
end

---Inputs from the seed, in the ranges that `input` has fixed. Data that it has fixed is left out.
---@param model Model
---@param options {trial: integer, seed?: integer, like?: table<string, Datum>} `like` gives the shapes.
---@return table<string, Datum>
function probes.made_up(model, options)
    local request = { inputs = {}, outputs = {}, trial = options.trial, finite = true }
    for i, value in ipairs(inputs.of(model)) do request.inputs[i] = { before = value } end
    for i, value in ipairs(model.outputs) do request.outputs[i] = { before = value } end
    inputs.apply(request)
    request.seed = request.seed + (options.seed or 0)
    for _, port in ipairs(request.inputs) do
        local like = (options.like or {})[port.before.name] ---@type any
        port.data = nil
        port.type = type(like) == "userdata" and { kind = "tensor", dtype = like.dtype, shape = like.shape } or nil
    end
    local data = require("govsh.core.inputs").make(model, request)
    local feeds = {}
    for i, port in ipairs(request.inputs) do feeds[port.before.name] = data[i] end
    return feeds
end

---@param model Model
---@return EvalFailure?
function probes.failure(model)
    local ok, feeds = pcall(probes.made_up, model, { trial = 1 })
    if not ok and require("govsh.base.system").interrupted() then error(feeds, 0) end
    if not ok then return { kind = "limit", message = tostring(feeds) } end
    return select(2, eval.values(model, feeds, model.outputs, { partial = true }))
end

return probes
