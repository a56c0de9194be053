-- Changes of element type.

local changes = require "govsh.ops.support.changes"
local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
local reals = require "govsh.ops.support.reals"
local tensor = require "govsh.core.tensor"

local function lower_cast_like(b, attrs, x, like)
    local to = formulas.known(like.dtype, "the type")
    return b.Cast(x, { to = to, saturate = attrs.saturate, round_mode = attrs.round_mode })
end

---A Cast that may round is a function of its own, so that no proof takes it for nothing.
local function cast(p, x)
    local from, to = tensor.dtype(p.input_dtype) --[[@as DTypeTraits]], p.traits
    if to.kind == "float" and to.bits < 16 then p.give_up("the prover does not know Cast to %s", to.name) end
    if p.fits(from, to) or to.kind ~= "bool" and p.is_held(x, to) then return x end
    if to.kind == "bool" then return 1 - p.equal(x, 0) end
    if to.kind == "float" then return p.opaque({ name = "as_" .. to.name, traits = to }, x) end
    if from.kind ~= "float" then return p.wrap(x, to) end
    local end_of_range = 2.0 ^ (to.kind == "signed" and to.bits - 1 or to.bits)
    local is_in_range = p.less(p.real(to.lowest) - 1, x) * p.less(x, end_of_range)
    return p.provided(p.truncate(x), is_in_range, "each float fits the integer type that it is cast to")
end

---The first Cast names its type as TensorProto does.
---@param call OpsetCall
local function type_by_number(call)
    local traits = tensor.dtype(tostring(call.attrs.to):lower())
    if type(call.attrs.to) ~= "string" then return end
    call.attrs.to = traits and traits.number or decline "its type is unknown"
end

-- These attributes matter only for types that the older opsets refuse anyway.
local CHANGES = {
    [6] = { up = type_by_number },
    [19] = { down = changes.dropping "saturate" },
    [24] = { down = changes.dropping "round_mode" },
}

---@type table<string, OperatorEntry>
return {
    Cast = {
        changes = CHANGES, type_attribute = "to",
        meaning = reals.pointwise(cast),
        sample = function(rng) return { to = rng:pick { 1, 1, 2, 6, 7, 9, 10, 11 } } end,
    },
    CastLike = {
        into = "Cast", lower = lower_cast_like, changes = CHANGES,
        meaning = function(p, x) return p:as("Cast", {}, x) end,
    },
    BitCast = { fixed_port = 1 },
}
