-- The algebra as users get it, with what needs the shell: values of the open model, and pictures.

local command = require "govsh.command"

local function load_algebra()
    local algebra = require "govsh.algebra"
    local public = {}
    for name, member in pairs(algebra) do public[name] = member end

    function public.of(data, ...)
        if type(data) == "string" or require("govsh.core.model").kind(data) == "value" then
            data = select(2, next(command.call("eval", data).values))
        end
        return algebra.of(data, ...)
    end

    local methods = require("govsh.algebra.expression").methods
    function methods:draw(path)
        return command.call("draw", path, { version = self:model(), title = self:type() })
    end
    return public
end

---@type govsh.CommandFile
return {
    exports = {
        algebra = {
            usage = "algebra",
            summary = "Tensors with named dimensions; see `help algebra`.",
            load = load_algebra,
        },
    },
    topics = {
        algebra = {
            summary = "Computing with tensors by the names of their dimensions.",
            help = [[
A dimension is indexed, as in "row[3]", or labelled, as in "class{cat,dog}" or { class = { "cat", "dog" } }. Indices
count from 0. Cells of labelled dimensions may be missing. With A for `algebra`, these make an expression:

  A.of(tensor_or_value_name, "batch", "class{cat,dog}")    a tensor, or a value of the model, evaluated
  A.constant({ "class{cat,dog}", "i[2]" }, { cat = { 1, 2 } }, cell?)
  A.parameter("x", { "row[n]", "col[4]" }, cell?)
  A.create({ "i[2]" }, { x:sum(), 1 })                     an expression for each cell
  A.lambda({ "i[3]", x:dim "row" }, function(i, row) return i + row end)

These are methods, and functions of A too:

  a:map(f)  a:join(b, f)     by name; of labels, join keeps those that both have
  a:merge(b, f)              keeps those that either has; f is for the cells that both have
  a:reduce("sum", "row")     or a:sum "row"; also product, mean, count, min, max, median
  a:concat(b, "row")  a:rename("row", "i")  a:cast "double"
  a:peek { class = "cat", row = index }    a computed index out of range gives 0
  A.where(condition, a, b)   also A["if"]

Arithmetic joins by name too: + - * / // % ^, & | ~ on booleans, lt le gt ge eq ne, maximum minimum abs sign relu
sqrt exp log tanh sigmoid erf sin cos floor ceil round isnan. A scalar function f is called once, with expressions, so
it may hold no test: no `if`, `while`, `until`, `and`, `or`, `not`, == or ~=. `where` chooses. A reduction of no cells
gives 0, or a missing cell if labels remain.

  print(a)  a:type()  a:draw "a.svg"    the tree; its type; the nodes that it compiles to
  a:eval { x = tensor }                 the result, which prints its cells
  a:cells()  a:tensor("col", "row")     as nested tables; as a Tensor
  a:model()                             as a model, whose inputs are the parameters]],
        },
        traits = {
            summary = "What is true of an operator, and what its inputs are for.",
            help = [[
A node's `traits` is a set, as in node.traits.elementwise, and its `roles` has a word for each input. Checks, rules and
pictures go by these, and not by an operator's name.

  moves_elements   each element that it gives is a copy of one at an input in the role "data"
  fills            it moves elements, and may also give zero or its attribute `value`
  view, identity   it gives its first input: in another shape, or as it is
  joins            it lays its inputs end to end along `axis`
  elementwise      each element is a function of the inputs' elements at its place, once they are broadcast
  commutative      its inputs may come in any order
  adds, multiplies, matmul, convolves, softmax, casts    it does that; `adds` also covers subtraction
  exact            it never rounds
  arithmetic       it is exact where its inputs and its result have few digits
  steps            it is not continuous, so it turns a rounding into a step
  compares         it tells which of two numbers is larger
  orders           it orders elements, and ONNX leaves open where a NaN belongs
  unordered        ONNX leaves open in which order its results come
  underflows       its exact result is never zero, yet rounds to zero on inputs of ordinary size
  saturates        its result is 1 on all inputs past an ordinary size
  periodic         it repeats itself, so a rounding of a large input is a large error in its result
  has_pole         at some finite input its exact result is infinite
  has_domain       it gives NaN outside its domain, as for a negative number, and for no other reason
  divides_by_norm  it does so with no epsilon, and blows up the rounding errors in a row of zeros
  reads_bits       it tells numbers apart that are equal, such as 0 and -0
  dequantizes      it turns codes into the floats that they stand for, so it is never folded
  spare_outputs    its last outputs may be left out, which changes no other
  shape_only       it reads only the shapes of its inputs
  random           it draws random numbers, so it is never folded or merged

An input's role is data, or else one of these:

  index(INPUT, AXIS)        positions in that input, along an axis that is a number or an attribute's name
  coordinates(INPUT, AXIS)  the same along several axes, from that one on
  position, count           a start, an end or an offset; a length, a step or a number of repeats
  shape, axes               the sizes of the result; the axes to work along
  condition, mask           booleans that select; which keys an attention may see
  weight, bias, exponent    what the data is multiplied by, offset by or raised to
  scale, zero_point         of a quantized tensor
  bound                     one element that limits the data
  geometry                  floats that decide which elements are read, such as a resize's scales
  key                       what is looked up in a list among the attributes
  state                     what a recurrence starts from; zeros if it is absent
  like                      only its type is read

`help OPERATOR` shows an operator's traits and roles. What an operator of your own declares is taken on trust, in
proofs too.]],
        },
        custom_operators = {
            summary = "Saying what an operator of your own means.",
            help = [[
A file for `use` may return `operators`, a list of tables with these fields. Such an operator then has shapes, and is
evaluated, folded, matched and checked like a built-in one; `lower` turns it into standard ones.

  domain, name, help
  inputs       { "x[..., width]", "gain[width]", "bias?[width]" }; ... is the axes that are left
  outputs      the same; by default one, with its axes in the order of the body's result
  attributes   { epsilon = 1e-5, axes = { 0 }, mode = "fast", count = { type = "int" } }
  class        such as "elementwise", for regions and pictures
  traits       { "elementwise", "commutative" }: what is true of it; see `help traits`
  roles        { ids = "index(table, 0)", size = "shape" }: what its inputs are for
  range        function(attrs, x, gain), from the inputs' ranges to the outputs'; see `help range`

And one of these, each of which returns a result for each output:

  body = function(attrs, x, gain)        in the algebra; see `help algebra`
  build = function(b, attrs, x, gain)    with the builder, as in a rule
  kernel = function(attrs, x, gain)      on Tensors, where neither can say it; it cannot be lowered

With a kernel, `shape = function(attrs, x, gain)` maps the inputs' types to the outputs'. A type is a table such as
{ kind = "tensor", dtype = "float", shape = { "n", 4 } }. Without it, they are like the first input.]],
        },
    },
}
