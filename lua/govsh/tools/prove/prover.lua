-- What an operator's meaning is handed: the call that it is asked about, and the prover's scalars and arrays.

local array = require "govsh.tools.prove.array"
local entries = require "govsh.ops"
local ops = require "govsh.core.ops"
local polynomial = require "govsh.tools.prove.polynomial"
local scalar = require "govsh.tools.prove.scalar"
local tensor = require "govsh.core.tensor"
local terms = require "govsh.tools.prove.terms"
local undecided = require "govsh.tools.prove.undecided"

---@class Prover Its functions take a dot, and `wrapped`, `in_type`, `as`, `all_of` and `moved` a colon.
---@field attrs table<string, any> With their defaults.
---@field opset integer
---@field shape integer[] Of the first output.
---@field traits DTypeTraits Of the first output.
---@field result? Datum For an operator on sequences, in place of those two: its first output at some point.
---@field input_dtype string Of the first input.
---@field moved fun(self: Prover): Array, ... Runs the node as one that only moves elements.
local Prover = {
    real = scalar.of, opaque = scalar.call, sum = scalar.sum, less = scalar.less, equal = scalar.equal,
    choose = scalar.choose, max = scalar.max, min = scalar.min, abs = scalar.abs, clamp = scalar.clamp,
    provided = scalar.provided, sqrt = scalar.sqrt, exp = scalar.exp, log = scalar.log, floor = scalar.floor,
    round = scalar.round, truncate = scalar.truncate, wrap = scalar.wrap, symmetric = scalar.symmetric,

    array = array.new, constant = array.of, known = array.known, count = array.count, offsets = array.offsets,
    strides = array.strides, map = array.map, reshape = array.reshape, reduce = array.reduce,
    axes_from = array.axes_from, transpose = array.transpose, concat = array.concat, slice = array.slice,
    rows = array.rows, along = array.along,

    fits = terms.fits, give_up = undecided.raise,
}
Prover.__index = Prover

---@param number number
---@return number rounded To a float.
function Prover.float(number) return tensor.new(number, "float"):item() end

---@param group Scalar[]
---@return Scalar
function Prover.average(group) return scalar.sum(group) / #group end

---@param x Scalar
---@return integer? numerator If it is a rational constant.
---@return integer denominator
function Prover.fraction(x) return polynomial.constant(x.term) end

---@param x Scalar
---@param traits DTypeTraits
---@return boolean is_held Whether that type holds it exactly, whatever the inputs.
function Prover.is_held(x, traits) return terms.is_held(x.term, traits) end

---@param x Scalar
---@param number Scalar Finite.
---@return boolean is_always Whether it is defined, and equals the number, whatever the inputs.
function Prover.is_always(x, number) return not x.infinity and not x.needs and (x - number).term.count == 0 end

---@param x Array
---@return Array x As the output's type holds it.
function Prover:wrapped(x)
    if self.traits.kind == "float" then return x end
    return array.map(function(item) return scalar.wrap(item, self.traits) end, x)
end

---@param dtype string Of the result.
---@param input_dtype? string
---@return Prover
function Prover:in_type(dtype, input_dtype)
    return setmetatable({ traits = tensor.dtype(dtype), input_dtype = input_dtype }, { __index = self })
end

---The outputs of another operator, at its newest opset.
---@param op string
---@param attrs table<string, any>
---@param ... Array
---@return Array ...
function Prover:all_of(op, attrs, ...)
    local meaning = entries.of(op).meaning or undecided.raise("the prover does not know %s", op)
    local described, defaults = ops.describe(op) --[[@as govsh.OperatorDescription]], {}
    for _, attribute in ipairs(described.attributes) do defaults[attribute.name] = attribute.default end
    local all = setmetatable({}, { __index = function(_, name) return attrs[name] or defaults[name] end })
    return assert(meaning(setmetatable({ attrs = all, opset = described.since }, { __index = self }), ...))
end

---The first of them.
---@type fun(self: Prover, op: string, attrs: table<string, any>, ...: Array): Array
function Prover:as(op, attrs, ...) return (self:all_of(op, attrs, ...)) end

return Prover
