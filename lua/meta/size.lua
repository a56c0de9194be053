---@meta govsh.core.size

---Symbolic sizes, as `value.shape` and `value.elements` give them. Results are in normal form, so `==` works on them,
---except that "?" stands for a size of which nothing is known: it spreads through arithmetic and is never `equal`.
---Each test is true only if it holds for every value, from 0 up, of the names; so two opposites can both be false.
---@class Sizes The functions of `gov.size`.
local size = {}

---@param ... Size
---@return Size
function size.add(...) end

---@param ... Size
---@return Size
function size.mul(...) end

---@param ... Size
---@return Size
function size.min(...) end

---@param ... Size
---@return Size
function size.max(...) end

---What sizes broadcast to, given that they can.
---@param ... Size
---@return Size
function size.broadcast(...) end

---@param a Size
---@param b Size
---@return Size
function size.sub(a, b) end

---Rounds down.
---@param a Size
---@param b Size
---@return Size
function size.div(a, b) end

---@param a Size
---@param b Size
---@return Size
function size.ceil_div(a, b) end

---Rounds toward zero, as Div does.
---@param a Size
---@param b Size
---@return Size
function size.trunc_div(a, b) end

---@param a Size
---@param b Size
---@return Size
function size.mod(a, b) end

---@param a Size
---@param b Size
---@return Size? quotient Absent unless `b` divides `a` as a polynomial.
function size.exact_div(a, b) end

---@param sizes Size[]
---@param first? integer
---@param last? integer
---@return Size
function size.product(sizes, first, last) end

---@param a Size
---@param b Size
---@return boolean
function size.equal(a, b) end

---@param a Size
---@param b Size
---@return boolean
function size.differ(a, b) end

---@param a Size
---@param b Size
---@return boolean
function size.at_most(a, b) end

---@param a Size
---@param b Size
---@return boolean
function size.less(a, b) end

---False where either rank is unknown.
---@param a? Size[]
---@param b? Size[]
---@return boolean
function size.same_shape(a, b) end

---@param text Size
---@return Size normal
function size.parse(text) end

---The size that a declared type has for this label, taken whole. It is in quotes unless it is an identifier.
---@param label string
---@return Size
function size.symbol(label) end

---The label that a lone size bears, without quotes. Two sizes with a label that is only a hint need not be equal.
---@param lone Size
---@return string?
function size.label(lone) end

---Whether its label is one on which nothing rests, such as None or "past + 1".
---@param lone Size
---@return boolean
function size.is_hint(lone) end

---@param expression Size
---@param values table<string, Size> By name; the other names stay.
---@return Size
function size.substitute(expression, values) end

---@param expression Size
---@return string[] symbols The names and the opaque sizes in it, each once.
function size.symbols(expression) end

---A size is a sum of terms, each a coefficient times a list of factors. The constant term comes last.
---@param expression Size
---@return {coefficient: integer, [integer]: string}[]? terms Absent for "?".
function size.terms(expression) end

---Takes apart a factor that is no symbol.
---@param factor Size
---@return ("div"|"min"|"max"|"broadcast")? operation
---@return Size a
---@return Size b
function size.operation(factor) end

return size
