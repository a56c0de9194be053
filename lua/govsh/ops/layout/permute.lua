-- Operators that reorder or repeat elements.

local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local mending = require "govsh.ops.support.mending"
local samples = require "govsh.ops.support.samples"

local MOST_COPIES = 64

local function image_sizes(b, x)
    return formulas.length(b, x, 1), formulas.length(b, x, 2), formulas.length(b, x, 3)
end

local function space_to_depth(b, attrs, x)
    local block, channels, height, width = attrs.blocksize, image_sizes(b, x)
    local blocks = formulas.regrouped(b, x, 1, { channels, height / block, block, width / block, block })
    local perm = attrs.mode == "CRD" and { 0, 1, 3, 5, 2, 4 } or { 0, 3, 5, 1, 2, 4 }
    return formulas.regrouped(b, b.Transpose(blocks, { perm = perm }), 1,
        { channels * (block * block), height / block, width / block })
end

local function depth_to_space(b, attrs, x)
    local block, channels, height, width = attrs.blocksize, image_sizes(b, x)
    local depth, is_channels_first = channels / (block * block), attrs.mode == "CRD"
    local sizes = is_channels_first and { depth, block, block, height, width }
        or { block, block, depth, height, width }
    local perm = is_channels_first and { 0, 1, 4, 2, 5, 3 } or { 0, 3, 4, 1, 5, 2 }
    return formulas.regrouped(b, b.Transpose(formulas.regrouped(b, x, 1, sizes), { perm = perm }), 1,
        { depth, height * block, width * block })
end

local function sample_expand(rng, shape)
    local wider = rng.list(#shape, function(axis)
        return shape[axis] == 1 and rng:size() or rng:pick { 1, shape[axis] }
    end)
    if rng:chance(0.3) then table.insert(wider, 1, rng:size()) end
    return { shape = wider }
end

---@type SampleInput
local function transposable(rng, given)
    local rank = type(given.perm) == "table" and #given.perm
    return { shape = rng:shape(rank or 1, rank or 4) }
end

---@type Mend
local function mend_expand(job, node)
    if not job:is_computed(node.inputs[2]) then job:across(node, 1, job:resized_axes(node)) end
    local freed, old = job:freed(node.inputs[1])
    local target, changed = node.inputs[2].elements, false
    for lane, length in ipairs(target or {}) do
        local axis = #old - #target + lane
        if freed[axis] and length == old[axis] and length ~= 1 then
            target[lane] = 1
            changed = true
        end
    end
    if changed then job:set_list(node, "shape", 2, target --[[@as Size[] ]]) end
end

---@type Mend
local function mend_tile(job, node)
    job:across(node, 1, job:resized_axes(node))
    if not job.batch then (job --[[@as LengthMending]]):refuse_old_sizes(node) end
end

---Ones along the axes that grow, and no more, so that the constant stays small.
local function expand_by_product(b, _, x, shape)
    if not graph.is_float(x) then return nil, "it is no float" end
    local wanted, rank = formulas.constant(shape, "the shape"):list(), formulas.known(x.rank, "the rank")
    for place, length in ipairs(wanted) do
        local axis = rank - #wanted + place - 1
        if axis >= 0 and graph.length(x, axis) == length then wanted[place] = 1 end
    end
    return x * b:const(1, x, wanted)
end

local function tile_by_concat(b, _, x, repeats)
    for place, count in ipairs(formulas.constant(repeats, "the list of repeats"):list()) do
        if count < 1 or count > MOST_COPIES then return nil, "it makes no copy, or very many" end
        x = count > 1 and b.Concat(lists.repeated(count, x), { axis = place - 1 }) or x
    end
    return x
end

---The first Tile takes a count and an axis.
---@param call OpsetCall
---@param b Builder
local function repeats_for_each_axis(call, b)
    local x, count, axis = table.unpack(call.inputs)
    if not axis then return end
    local repeats = lists.repeated(formulas.known(x.rank, "the rank"), 1)
    local at = formulas.constant(axis, "the axis"):cast "int64":item()
    repeats[at % x.rank + 1] = formulas.constant(count, "the count"):cast "int64":item()
    call.inputs = { x, b:const(repeats) }
end

---@type SampleCall
local function sample_blocks(rng)
    return { blocksize = 2, mode = rng:pick { "DCR", "CRD" } }
end

---@type SampleInput
local function deep_image(rng) return samples.data(rng:size(), rng:pick { 4, 8 }, rng:size(), rng:between(1, 2)) end

---@type SampleInput
local function wide_image(rng) return samples.data(rng:size(), rng:between(1, 2), 2, rng:pick { 2, 4 }) end

---@type table<string, OperatorEntry>
return {
    Transpose = {
        sample = function(rng, shape) return { perm = #shape > 0 and rng:chance(0.9) and rng:perm(#shape) } end,
        sample_input = transposable,
    },
    Expand = { alternatives = { expand_by_product }, only_repeats = true, sample = sample_expand, mend = mend_expand },
    Tile = {
        alternatives = { tile_by_concat }, only_repeats = true,
        changes = { [6] = { up = repeats_for_each_axis } },
        sample = function(rng, shape)
            return { repeats = rng.list(#shape, function() return rng:pick { 1, 1, 2 } end) }
        end,
        mend = mend_tile,
    },
    DepthToSpace = {
        into = "Reshape and Transpose", lower = depth_to_space, sample = sample_blocks, sample_input = deep_image,
        instances = { "DepthToSpace<blocksize=2>(x:[n,8,h,w])", 'DepthToSpace<blocksize=2, mode="CRD">(x:[2,8,2,3])' },
        mend = mending.images,
    },
    SpaceToDepth = {
        into = "Reshape and Transpose", lower = space_to_depth, sample = sample_blocks, sample_input = wide_image,
        instances = {
            "SpaceToDepth<blocksize=2>(x:[2,2,4,2])", "SpaceToDepth<blocksize=3>(x:[n,c,3,6])",
            'opset 28: SpaceToDepth<blocksize=2, mode="CRD">(x:[1,2,4,2])',
        },
        mend = mending.images,
    },
}
