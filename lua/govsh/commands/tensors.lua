-- Tensors in Lua: how to make them, and the page of help on them.

local core = require "govsh.tensor"

---@type govsh.CommandFile
return {
    exports = {
        tensor = {
            usage = "tensor(elements, dtype?, shape?)",
            summary = "A tensor from a number or nested lists; see `help tensors`.",
            load = function() return core.new end,
        },
        read_tensor = {
            usage = "read_tensor(path, { name = ? })",
            summary = "A tensor from a .npy, .npz or .pb file.",
            load = function() return require("govsh.tensor.files").read end,
        },
        apply = {
            usage = "apply(op, inputs, { attrs = ?, opset = ?, outputs = ? })",
            summary = "Run one operator on tensors, and return its outputs.",
            load = function() return require("govsh.core.ops").apply end,
        },
    },
    topics = {
        tensors = {
            summary = "Indexing, slicing, comparing and computing with tensors in Lua.",
            help = [[
Tensors come from `eval`, from a value's `const` or `weight`, from `tensor { { 1, 2 }, { 3, 4 } }` and from
`read_tensor`. They never change. As in Lua's lists, positions and axes count from 1; from the end they count from -1.
A pick or a reduction that leaves no axis gives a Lua value.

  t.dtype t.shape t.rank t.count #t
  t[2]  t[2][3]  t[{ 2, 3 }]          a row; an element
  t:slice(1, { 2, 5 }, {})            per axis a position, or { first, last, step }
  t:list() t:table() t:item()         the elements: flat, nested, or the only one
  t:reshape { 4, 2 } t:transpose { 2, 1 } t:cast "double"
  + - * / // % ^                      as for Lua's numbers, broadcast as in NumPy
  t:matmul(u) t:abs() t:sqrt() t:exp() t:log()
  t:eq(x) t:ne(x) t:lt(x) t:le(x) t:gt(x) t:ge(x)    booleans, which & | ~ combine
  t:sum() t:mean() t:min() t:max() t:argmax() t:any() t:all()    of all, or of one axis
  t == u                              the same shape and equal elements
  t:close(u, { rtol = 1e-5, atol = 1e-8 })    t:identical(u), for the same type and bits
  t:stats() t:text() t:save "t.npy"

A Lua number takes the tensor's type if that can hold it. Two tensors take the wider of their types. `apply` runs any
other operator: `apply("Softmax", { t }, { attrs = { axis = 0 } })`, with ONNX's own numbering.]],
        },
    },
}
