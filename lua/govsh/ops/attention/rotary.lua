-- Rotary embedding, of the default domain and of onnxruntime's.

local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local heads = require "govsh.ops.support.heads"
local lists = require "govsh.base.lists"
local mending = require "govsh.ops.support.mending"
local reals = require "govsh.ops.support.reals"
local tensor = require "govsh.core.tensor"

local function rotary(b, attrs, x, cos, sin, positions)
    if positions then
        cos = b.Gather(cos, positions)
        sin = b.Gather(sin, positions)
    end
    local is_rows = formulas.known(x.rank, "the rank") == 3
    local y = heads.rotate(b, is_rows and heads.split(b, x, attrs.num_heads) or x, cos, sin,
        (attrs.interleaved or 0) ~= 0, attrs.rotary_embedding_dim or 0)
    return is_rows and heads.join(b, y) or y
end

---One position stands for the first of a run.
local function microsoft_rotary(b, attrs, x, positions, cos, sin)
    if (attrs.is_packed_batching or 0) ~= 0 or (attrs.scale or 1) ~= 1 then return nil, "it is packed or scaled" end
    local is_rows = formulas.known(x.rank, "the rank") == 3
    if formulas.known(positions.rank, "the rank") < 2 then
        positions = b.Unsqueeze(b.Range(0, formulas.length(b, x, is_rows and 1 or 2), 1) + positions, { 0 })
    end
    local count = attrs.num_heads
    if is_rows and (count or 0) == 0 then
        local pairs_per_head = formulas.known(graph.length(cos, 1), "the head size")
        count = formulas.known(graph.length(x, 2), "the width") // math.max(2 * pairs_per_head, 1)
    end
    local own = { num_heads = count, interleaved = attrs.interleaved,
        rotary_embedding_dim = attrs.rotary_embedding_dim }
    return rotary(b, own, x, cos, sin, positions)
end

local function meaning(p, x, cos, sin, positions)
    if positions then
        cos = p.rows(cos, p.known(positions))
        sin = p.rows(sin, p.known(positions))
    end
    local split, attrs = reals.as_heads(p, x, p.attrs.num_heads), p.attrs
    local _, count, length, width = table.unpack(split.shape)
    local half = (attrs.rotary_embedding_dim > 0 and attrs.rotary_embedding_dim or width) // 2
    local strides, is_interleaved = p.strides(cos.shape), attrs.interleaved ~= 0
    local turned = p.array(split.shape, function(index)
        local column, row = (index - 1) % width, (index - 1) // width
        if column >= 2 * half then return split[index] end
        local pair, is_second = column % half, column >= half
        if is_interleaved then pair, is_second = column // 2, column % 2 == 1 end
        local angle = row // length // count * strides[1] + row % length * strides[2] + pair + 1
        local distance = is_interleaved and 1 or half
        local partner = is_second and split[index - distance] or -split[index + distance]
        return split[index] * cos[angle] + partner * sin[angle]
    end)
    return #x.shape == 3 and reals.as_rows(p, turned) or turned
end

local function microsoft_meaning(p, x, positions, cos, sin)
    local attrs, length = p.attrs, x.shape[#x.shape - 1]
    if (attrs.is_packed_batching or 0) ~= 0 or (attrs.scale or 1) ~= 1 then
        p.give_up "the prover does not know a RotaryEmbedding that is packed or scaled"
    end
    if #positions.shape < 2 then
        local first = p.known(positions):item(1)
        positions = p.constant(tensor.new(lists.range(first, first + length), "int64", { 1, length }))
    end
    local count = (attrs.num_heads or 0) > 0 and attrs.num_heads or x.shape[3] // math.max(2 * cos.shape[2], 1)
    local own = { num_heads = count, interleaved = attrs.interleaved,
        rotary_embedding_dim = attrs.rotary_embedding_dim }
    return p:as("RotaryEmbedding", own, x, cos, sin, positions)
end

---Without positions, the cosines and sines are given for each sample.
---@type Mend
local function mend_rotary(job, node)
    mending.per_sample(node.inputs[4] and { 1, 4 } or { 1, 2, 3 })(job, node)
    local freed, old = job:freed(node.inputs[1])
    if not job.batch and freed[#old - 1] then
        for port = node.inputs[4] and 4 or 2, node.inputs[4] and 4 or 3 do
            job:fit(node, port, 2, node.inputs[1] --[[@as Value]], #old - 1, true)
        end
    end
end

---@type table<string, OperatorEntry>
return {
    RotaryEmbedding = {
        into = "Slice, Mul and Concat", lower = rotary, meaning = meaning,
        instances = {
            "opset 23: RotaryEmbedding(x:[2,2,2,4], cos:[2,2,2], sin:[2,2,2])",
            "opset 23: RotaryEmbedding<interleaved=1, num_heads=2, rotary_embedding_dim=4>"
                .. "(x:[1,2,12], cos:[3,2], sin:[3,2], Unsqueeze([2,0], [0]))",
        },
        mend = mend_rotary,
    },
    ["com.microsoft.RotaryEmbedding"] = {
        lower = microsoft_rotary, meaning = microsoft_meaning,
        instances = {
            "com.microsoft.RotaryEmbedding(x:[1,2,8], Unsqueeze([2,0], [0]), cos:[3,2], sin:[3,2])",
            "com.microsoft.RotaryEmbedding<interleaved=1>(x:[1,2,2,4], Unsqueeze([1,2], [0]), cos:[3,2], sin:[3,2])",
        },
    },
}
