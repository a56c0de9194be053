---@meta
-- Rules, passes, matches and parsed patterns. docs/patterns.md explains the language.
--
-- A file of rules, built in (lua/govsh/rules) or a user's, returns a list of rules and passes:
--
--     return {
--         { name = "double_neg", help = "Drops two negations.", from = "Neg(Neg(x))", to = "x" },
--         { name = "two_transposes", help = "Joins two Transposes.", from = "Transpose<perm=q>(Transpose<perm=p>(x))",
--           where = function(m) return m.p and m.q, "a perm is left to its default" end,
--           to = function(m, b) return b.Transpose(m.x, { perm = compose(m.p, m.q) }) end },
--         { name = "strip", help = "Removes the model's description.",
--           run = function(draft) draft:set_header { doc = false } end },
--     }

---@class Entry What rules and passes have in common. Any other field is kept, for pipelines to choose by.
---@field name string
---@field help? string One line.
---@field stage? string Where `optimize` runs it: tidy, clean, fuse or finish, in that order.
---@field tactic? string `optimize target=onnxruntime` tries the entries that have the same one together.
---@field saves_space? boolean Its tactic is kept unless it is slower. Any other must be faster.
---@field family? string Set on loading: its file's name without the extension, which `pass` also takes.
---@field file? string Set on loading.
---@field line? integer Set on loading a user's file.
---@field builtin? boolean Set on loading.

---@class Rule: Entry A pattern, and what to put in its place.
---@field from string|string[] A pattern, or several that are tried in turn.
---@field to? string|RuleBuild Absent where each pattern in `from` has its own right side, after =>.
---@field where? fun(m: Match): any, string? If it is false, with a reason for `why`, other bindings are tried.
---@field opset? integer The least opset of the default domain at which it fires.
---@field exclusive? boolean It fires only where nothing outside the match uses an inner value.
---@field instances? string[] Models on which it fires, for `test` and `prove`. See the manual's "Testing rules".
---@field near_misses? string[] Models on which it must not fire, for `test`.
---@field defines? string Internal. Set on loading: the operator whose meaning it is, to the prover.
---@field classes? table<string, fun(node: Node): any> Further classes for `region<NAME>`.
---@field lowerings? table<RuleBuild, Lowering> Internal. What `to` was made of, for the prover.
---@field lowers? string The operator that `lower` and `opset` use it for.

---Returns a replacement for each of `m.outputs`, as several values or one list; `false` keeps one as it is. Or edits
---`b.model` itself and returns true. Or returns nothing, or nil and a reason for `why`, and all it built is undone.
---@alias RuleBuild fun(m: Match, b: Builder): ...

---@class Pass: Entry A function that edits a draft.
---@field run fun(draft: Model, b: Builder): integer? It may return its hits; otherwise a change is one.

---Each variable of the pattern is a field too:
---  x, and s in `s = Sigmoid(x)`   a Value (its node is `s.producer`); nil for an absent `b?`
---  xs...                          a list of Values
---  p in <perm=p>                  the attribute or its default, nil if it has neither. Where the opset takes it as
---                                 an input (axes, pads, min...), the number or the list in that constant
---  attrs in <attrs...>            a table of the other attributes as written, which the builder takes
---  k in x:[m,k]                   a Size
---  dims in x:[dims...,k]          a list of Sizes
---  i, rest in [i, rest...]        a number or a Size, and a list of them
---  f in f:elementwise(x)          the Node
---@class Match
---@field model Model
---@field root Node The node of the first result.
---@field outputs (Value|false)[] The pattern's results, which a rule replaces; `false` for an absent one.
---@field nodes Node[] The matched operators, without constants, in an order in which they can run.
---@field regions Node[][] The nodes of each region in the pattern.
---@field exclusive boolean Nothing outside the match uses an inner value.
---@field [string] any

---@class Pattern One side of a rule, as plain data.
---@field text string
---@field definitions Definition[] The statements of the form `a, b = TERM`, in order.
---@field results Term[] The last statement's terms or, after a definition, the names that nothing else uses.
---@field variables Variable[] In order of appearance. On the right side, only those that it defines.
---@field checks? FormulaCheck[] Of a left side.
---@field guard? SizeFormula Of a left side.
---@field alone? string Of a left side: its text with its guard, without the other alternatives.

---@class Definition
---@field names Term[] Variables, one for each output by position.
---@field term Term

---@class Variable
---@field name string
---@field kind "value"|"values"|"attribute"|"attributes"|"size"|"sizes"|"operator"
---@field defined? boolean It names a result of a Definition, and so is no input of the pattern.

---@class Term
---@field kind "variable"|"number"|"list"|"formula"|"op"|"region"
---@field at integer Where it starts in the text.
---@field text string As written.
---@field name? string Of a variable; "_" is anything.
---@field value? number Of a number.
---@field approximate? boolean It was written with `~`.
---@field tolerance? number Half a unit of the last digit written after `~`; 0 for a formula such as sqrt(2).
---@field items? Term[] Of a list: numbers.
---@field ops? string[] Of an op: its alternatives, such as "Relu" or "com.microsoft.Gelu".
---@field infix? string A sign such as "+" or "<", where the op was written so. It has two inputs, grouped as written.
---@field class? string Of a region, or of an op that is a variable.
---@field operator? string That variable: f in `f:elementwise(x)`.
---@field copied? string On a right side: the variable whose operator and attributes it takes.
---@field formula? SizeFormula A list with variables, or a call such as shape(x).
---@field hidden? string On a left side: the name under which the matcher binds what a formula must equal.
---@field inputs? Term[] Of an op or a region.
---@field attrs? AttrTerm[]
---@field rest? string The variable in <attrs...>, or "_".
---@field optional? boolean `b?`, `Cast?(x)` or `region?<class>(x)`.
---@field many? boolean It is followed by `...`: `xs...`, or `Relu(xs)...` for a Relu on each.
---@field const? boolean The constraint `:const`.
---@field dtype? string The constraint `:float`; of several, the first.
---@field dtypes? string[] All of them.
---@field dims? DimTerm[] The constraint `:[m,k]`.

---@class AttrTerm It has a variable, a value or a formula.
---@field formula? SizeFormula
---@field literals? SizeFormula[] The items of its value.
---@field hidden? string
---@field text string
---@field name string
---@field at integer
---@field variable? string
---@field value? number|string|(number|string)[]

---@class DimTerm It has a variable or a size.
---@field variable? string "_" is any size.
---@field many? boolean `dims...` stands for any number of sizes.
---@field size? integer

---Makes nodes in a draft, each in the form that the draft's opset wants. Every operator of the default domain is a
---function, called with a dot, that returns the node's outputs:
---
---    b.Relu(x)    b.Transpose(x, { perm = { 1, 0 } })    b.Conv(x, w, m.b, m.attrs)    b.Clip(x, nil, 6)
---    b.ReduceMean(x, { axes = { -1 } })    b.Unsqueeze(x, { 0 })    b.Concat(m.xs, y, { axis = 0 })
---    local q, k = b.Split(x, { split = { 2, 3 }, axis = 1, outputs = 2 })    b.Cast(x, { to = "float16" })
---
---An input is a Value, a Tensor, a number, a Size or a list of them (typed as the operator and its other inputs
---require), a
---list of Values (spliced in), or nil or false (absent). A last table without a list part holds attributes and inputs
---by name, and `outputs` (a count) and `name` (a hint). What is an attribute at some opsets and an input at others may
---be given either way. Values also have + - * / and unary -, where a number takes the other operand's element type.
---What the opset cannot express raises an OpsetNeeded, on which a rule declines and the driver's report says so.
---@class Builder
---@field model Model The draft.
---@field graph Graph Where new nodes go: in a rule, the root's graph.
---@field near? Node New nodes are listed next to it, and take its metadata and its attributes that start with `__`.
---@field opset integer Of the default domain, in `graph`.
---@field match? Match In a rule, the one that is being replaced.
---@field [string] fun(...): Value, ...
local Builder = {}

---@class OpsetNeeded An error value, which prints as its message.
---@field opset integer The least that would do.
---@field message string

---Any operator, such as "com.microsoft.Gelu", whose domain is imported if need be. Arguments are as for `b.Relu`.
---@param op string
---@return Value ...
function Builder:op(op, ...) end

---A node like another, but for the fields given. `attrs` are laid over the node's own, and `false` removes one.
---@param node Node
---@param changes? {op?: string, inputs?: any[], attrs?: table, outputs?: integer}
---@return Value ...
function Builder:copy(node, changes) end

---@param elements any A Tensor, a number, a boolean, a string, or lists of them. With a numeric type, a string is a
---symbolic Size, which is read when the model runs.
---@param like? string|Value An element type, or a value that has it. By default int64 or float, as the elements are.
---@param shape? integer[]
---@return Value
function Builder:const(elements, like, shape) end

---@param value Value
---@return Size[]? shape Absent if the rank is unknown.
function Builder:shape(value) end

---@param value Value
---@return Tensor? elements If they follow from constants and known sizes alone.
function Builder:fold(value) end

---@param op string
---@return boolean exists Whether the operator exists at the opset in force.
function Builder:has(op) end

---Raises an OpsetNeeded unless the default domain's opset is at least this.
---@param opset integer
---@param what? string What needs it.
function Builder:need(opset, what) end

---Imports a domain, unless it is imported already.
---@param domain string
---@param version? integer By default 1.
function Builder:import(domain, version) end

---Builds a pattern as a rule's right side would be, with its variables as a Match has them.
---@param pattern string|table Its text, or the same parsed.
---@param bindings table<string, any>
---@return Value ...
function Builder:build(pattern, bindings) end

---Moves nodes into a local function, and calls it in their place.
---@param nodes Node[]
---@param options? {name?: string, domain?: string}
---@return Node? call Absent if they are all of a function already.
function Builder:outline(nodes, options) end

---Adds an input to the graph.
---@param name string
---@param dtype string
---@param shape? Size[]
---@return Value
function Builder:input(name, dtype, shape) end

---Adds an output to the graph.
---@param value Value
---@param name? string
---@return Value
function Builder:output(value, name) end

---@class DriverOptions
---@field once? boolean One sweep over the nodes that are there at the start, in place of a fixed point.
---@field backward? boolean Visit users before producers, so that a large pattern is tried before its parts change.
---@field within? Node[] Only matches whose root is one of these, or was made by this run.
---@field avoid? Node[] No match holds one of these.
---@field limit? integer Stop after this many applications.
---@field budget? integer More applications than this are an error that names the rules. By default from the size.
---@field selective? boolean An application that fails its check is left out and reported. Needs a Step.
---@field baseline? Model With `selective`, what each application is checked against, in place of the draft before it.
---@field hints? boolean Also try the rules whose `opset` is too new, to fill `newer`.
---@field only_asks? boolean With `hints`: every rule is too new, so those whose operators the model lacks are skipped.
---@field choose? fun(m: Match, rule: Rule): any Asked before each application; false skips it.
---@field admits? fun(node: Node): boolean A change that leaves more nodes for which this is false is taken back.
---@field report? DriverReport An earlier report, to add to.

---@class DriverReport
---@field count integer All hits.
---@field rules {name: string, hits: integer, seconds: number}[] Those that were tried, in the order given.
---@field left_out {rule: string, place?: string, summary: string}[]
---@field newer {rule: string, opset: integer, count: integer}[] What would have fired at a newer opset.
---@field exhausted {rule: string, place?: string}[] Rules whose search ran past its budget, and was given up.
