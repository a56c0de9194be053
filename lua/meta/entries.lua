---@meta
-- An operator's entry in lua/govsh/ops. That folder lies below the tools that read it, so each function of an entry is
-- handed what it works with: a Builder, the Prover, or an Rng.

---@class OperatorEntry Every field is optional.
---@field lower? Lowering The operator in simpler ones. It makes the rule `lower_NAME`.
---@field alternatives? Lowering[] Other exact ways, for a target that lacks what `lower` builds.
---@field approximations? Lowering[] Ways that change the results a little. Under rtol= or atol=, they are tried last.
---@field into? string What `lower` builds, for the rule's line of help: "Exp and Log".
---@field instances? string[] Calls on which the lowering is tried, where the prover would not make them up.
---@field changes? table<integer, OpsetChange> By the first opset that has the change.
---@field disputed? fun(node: Node): string|false|nil What onnxruntime may do at this node against ONNX, after "it".
---@field axes_of_result? true Its `axes` are those of its output, not of its input.
---@field negative_axis? true Its `axis` may count from the end even before opset 11.
---@field withdrawn_before? integer Its earlier versions are refused by onnx's checker, so `opset` lowers them.
---@field foreign? {domain: string, before?: integer} That domain's runtime has put it among the default domain's
---operators, at all opsets or at those before the standard has it.
---@field type_attribute? string The one that sets the type of its output, for `convert`.
---@field fixed_port? integer An input whose type `convert` must keep, though the signature allows others.
---@field draws? fun(node: Node): boolean For a random operator of which some calls draw nothing.
---@field lanes? LaneAxes For an operator that works on each lane along its `axis` by itself.
---@field meaning? Meaning What it computes, for the prover. Without one, an operator of another domain is lowered.
---@field sequence_meaning? fun(p: Prover, ...: any): any The same where it takes or gives a sequence, a list of arrays.
---@field along? LaneMeaning The same along axes that it is given, by which the prover knows it at all shapes.
---@field is_linear? true It only adds up, so integers that have wrapped around before do not change its result.
---@field is_product? true It is alpha A B + beta C, where A and B may be transposed.
---@field multiplies? true Each input but a bias is a factor in a sum of products, and so may be a weight.
---@field broadcasts? fun(opset: integer): "never"|"to first"|nil Of one that works by elements, if not every way.
---@field only_repeats? true Its result is its input, repeated along axes.
---@field drops_ones? true With one input and no attribute, it drops all the axes of length 1.
---@field choices? table<string, any[]> All the values that an attribute can have, if they are few.
---@field sample? SampleCall How to call it so that the call is likely to be valid.
---@field sample_input? SampleInput Its first input in such a call, if not any will do.
---@field mend? Mend How a node follows a size that `dim` frees. An elementwise operator needs none.
---@field layer? fun(node: Node): LayerCall? For `quantize`: how this call uses its weight, if it is a plain layer.
---@field clamp? fun(node: Node): {low?: number, high?: number}? Its bounds, if it only holds its input within them.
---@field sized_by_data? true The sizes of its outputs depend on the elements of its inputs.
---@field as_qdq? Lowering A quantized operator as a plain one between DequantizeLinear and QuantizeLinear, for `qdq`.
---@field as_floats? Lowering The same for `dequantize`, with its weights as floats. By default it is `as_qdq`.
---@field from_qdq? {op: string, fuse: QdqFusion} The plain operator that it stands for, and the way from that.
---@field integer_form_of? string The product that it is of codes less their zero points.
---@field on_codes? fun(node: Node): "same"|"near"|false|nil Whether it does to codes what it does to the numbers that
---they stand for. One that only moves elements needs none.
---@field module? string Set on loading.

---Gets the node's attributes, with their defaults, and its inputs as the newest opset has them: nil for an absent one,
---and a number or a list for one that is an attribute at the model's opset. Returns a value for each output, or nil and
---a reason.
---@alias Lowering fun(b: Builder, attrs: table<string, any>, ...: any): ...

---It may only map elements, and call `p.reduce` on those axes with `p.sum`, `p.average`, `p.max` or `p.min`.
---@alias LaneMeaning fun(p: Prover, x: Array, axes: integer[]): Array

---Called on each node in order, with its inputs at the new sizes. It tells the job which axes the node works along and
---which operands go together, edits what holds an old size, or refuses. See tools/sizes/job.lua.
---@alias Mend fun(job: Mending, node: Node): any

---@class LayerCall A call that can be written as MatMul and Add, as itself with other operands, or as a Gather of rows.
---@field kind "product"|"convolution"|"table"|"other"
---@field weight? integer The port.
---@field is_transposed? boolean The weight has a column, and not a row, for each channel of the result.
---@field groups? integer

---@alias QdqFusion fun(b: Builder, call: QdqCall): Value?, string?

---@class QdqCall A plain node between DequantizeLinear and QuantizeLinear.
---@field node Node
---@field operands table<integer, Coded> By port, those that are dequantized.
---@field result Coded
---@field may_saturate? boolean The product may be one that saturates on some processors.
---@field is_rounded? boolean For the fusion to set, if it had to round a bias.

---@class OpsetChange The builder is at the opset where the way ends, so what it makes needs no further change.
---@field up? fun(call: OpsetCall, b: Builder) Edits a call of the older form into one of the newer, or declines.
---@field down? fun(call: OpsetCall, b: Builder)

---@class OpsetCall A node on its way to another opset, which a change edits.
---@field op string
---@field inputs any[] `false` where absent.
---@field attrs table<string, any> As written.
---@field node Node As it was, in the model before.
---@field wrap? fun(...: any): ... What is done to its results afterwards, which are `false` where absent. A nil leaves
---that one as it is.
---@field outputs? integer How many it is to have, if fewer.
---@field results? Value[] What takes the node's place altogether. No further change is then asked.

---The axes that one lane spans, counted from the front if the rank is known. Absent if it would take the rank to tell.
---@alias LaneAxes fun(axis: integer, rank: integer?, opset: integer): integer[]?

---Gets an array for each input as the newest opset has them, or false for an absent one. Returns one for each output
---that it knows.
---@alias Meaning fun(p: Prover, ...: Array): Array?, ...

---Plans the attributes and the other inputs, for a first input of this shape and the attributes that are settled.
---@alias SampleCall fun(rng: Rng, shape: integer[], given: table<string, any>): Plan

---@alias SampleInput fun(rng: Rng, given: table<string, any>): Wish

---@class Plan By the names of attributes and inputs. An input has a list of integers, a Wish for data, or `false`.
---@field outputs? integer
---@field [string] any
