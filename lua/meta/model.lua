---@meta govsh.core.model
-- Checked handles on the IR. A node, value or graph handle belongs to the model handle that it was got from, and is
-- the same table key as any other got from that handle for the same thing. In another version of the same lineage it
-- stands for, and equals, what has its id there. Using one whose target is gone is an error.

---@alias Size integer|string A number, an expression such as "past + sequence", or "?" (with a number if opaque).

---@class Type Prints in ONNX's text syntax.
---@field kind "tensor"|"sequence"|"optional"|"map"|"sparse"|"unknown"
---@field dtype? string Of a tensor's elements or a map's keys.
---@field shape? Size[] Absent if the rank is unknown.
---@field element? Type

---@class AttrSpec An attribute with its kind spelled out, where the Lua value alone would not tell.
---@field kind string As in ONNX's text syntax: "float", "ints", "tensor", "graph"...
---@field value? any
---@field reference? string In a function's body: the caller's attribute that it stands for.

---@alias AttrValue number|string|Tensor|Graph|Type|AttrSpec|table

---@class Origin
---@field rule string
---@field application integer
---@field sources integer[] The ids of the nodes that it took the place of, in earlier versions.

---@class Node
---@field id integer
---@field model Model
---@field graph Graph
---@field op string
---@field domain string "" for the default domain.
---@field overload? string
---@field name string "" if it has none.
---@field label string Its name, or else that of its first output.
---@field inputs (Value|false)[] `false` at a port that is absent.
---@field outputs (Value|false)[]
---@field attrs table<string, any> As written. Indexing it with another name gives the operator's default.
---@field attr_specs table<string, AttrSpec> As written, with their kinds.
---@field traits Traits What is true of this call, such as `traits.elementwise`. Empty for an unknown operator.
---@field unfamiliar? string Why the node is unknown though its operator is not: a later opset, attribute or type.
---@field roles PortRole[] What each input is for.
---@field role fun(self: Node, port: integer): PortRole? One of `roles`, without making the list.
---@field indexed fun(self: Node, port: integer): integer?, integer? The input and the axis that an index picks from.
---@field captures Value[] What its subgraphs read from outside.
---@field subgraphs Graph[]
---@field callee? Graph The local function that it calls.
---@field doc? string
---@field metadata table<string, string>
---@field origin? Origin Absent for a node as it was opened.
---@field exists boolean The one field that a stale handle still answers.

---@class Use
---@field node? Node
---@field graph? Graph Where the use is an output of this graph.
---@field port integer From 1.

---@class Value In a rule or a pass, + - * / make nodes.
---@operator add(Value|number): Value
---@operator sub(Value|number): Value
---@operator mul(Value|number): Value
---@operator div(Value|number): Value
---@operator unm: Value
---@field id integer
---@field model Model
---@field graph Graph
---@field name string
---@field producer? Node
---@field port? integer Which output of its producer, from 1.
---@field users Node[] Each once, nodes in subgraphs too.
---@field uses Use[]
---@field use_count integer
---@field is_input boolean
---@field is_output boolean
---@field is_constant boolean A Constant node, or an initializer that no caller can override.
---@field const? Tensor The elements of a constant.
---@field weight? Tensor Its initializer, be it a constant or an input's default.
---@field type Type Inferred.
---@field dtype? string
---@field shape? Size[]
---@field rank? integer
---@field elements? Size[] The elements of a small integer tensor, where inference follows them.
---@field declared? Type As the file declares it, as an input, an output or in value_info.
---@field exists boolean

---@class Graph
---@field id integer
---@field model Model
---@field role "main"|"subgraph"|"function"
---@field name string
---@field nodes Node[] In an order in which they can run.
---@field node_count integer
---@field inputs Value[]
---@field outputs Value[]
---@field initializers Value[]
---@field owner? Node
---@field parent? Graph
---@field opsets table<string, integer> Those in force here.
---@field domain? string Of a function.
---@field overload? string
---@field parameters? table<string, AttrSpec> A function's attributes, with `value` where there is a default.
---@field doc? string
---@field metadata table<string, string>
---@field exists boolean

---@class Changes Lists of handles; `removed` belong to the earlier version, the rest to the later.
---@field removed Node[]
---@field added Node[]
---@field changed Node[]
---@field weights Value[]
---@field renamed Value[]
---@field graph_ids integer[]
---@field empty boolean

---@class NodeSpec
---@field op? string
---@field domain? string
---@field overload? string
---@field name? string A hint; the name is made fresh.
---@field inputs? (Value|false)[]
---@field outputs? integer|(Value|string|false)[] A count (1 if absent); or per port an undefined value or a hint.
---@field attrs? table<string, AttrValue> Numbers take the kind that the operator wants.
---@field graph? Graph Where a new node goes: by default the graph of `near`, or else the main graph.
---@field near? Node It is listed next to this node, and takes its metadata and its attributes that start with `__`.
---@field doc? string
---@field metadata? table<string, string>

---@class PortSpec
---@field value Value
---@field type? Type By default what it is declared as now, or else what is inferred.

---@class Model A frozen version, or a draft that the methods from `restore` on change.
---@field is_draft boolean
---@field graph Graph The main graph.
---@field graphs Graph[] The main graph, subgraphs and functions.
---@field functions Graph[]
---@field inputs Value[]
---@field outputs Value[]
---@field nodes Node[] All of them: the main graph's in order, each followed by its subgraphs', then the functions'.
---@field node_count integer
---@field opset? integer Of the default domain.
---@field opsets table<string, integer>
---@field ir_version integer
---@field producer_name? string
---@field producer_version? string
---@field domain? string
---@field model_version integer
---@field doc? string
---@field metadata table<string, string>
local Model = {}

---@param key string|integer|Node A name, an id, or a handle from any version of this lineage.
---@return Node?
function Model:node(key) end

---@param key string|integer|Value
---@return Value?
function Model:value(key) end

---@param key integer|Graph
---@return Graph?
function Model:find_graph(key) end

---@param op string Such as "Conv" or "com.microsoft.Gelu".
---@return Node[] nodes By id.
function Model:nodes_of(op) end

---@return table<string, integer> counts By operator, with its domain in front unless that is the default one.
function Model:op_counts() end

---@param other Model
---@return boolean related Whether they are versions of one lineage, so that their ids agree.
function Model:related(other) end

---@param before Model A related version.
---@return Changes
function Model:changes(before) end

---How many nodes were removed, added and changed, and whether nothing at all differs; without making handles.
---@param before Model
---@return {removed: integer, added: integer, changed: integer, empty: boolean}
function Model:change_counts(before) end

---@return Model draft An editable copy, in constant time.
function Model:fork() end

---@return Model version A frozen copy, in constant time; for a draft, a savepoint.
function Model:snapshot() end

---Ends a draft's time as one, so that a handle kept past its step cannot be edited in vain.
function Model:freeze() end

-- Editing. Nothing here checks that results stay the same: a step does.

---@param savepoint Model
function Model:restore(savepoint) end

---Starts an application: what is made or changed from now on names this rule and these ancestors.
---@param rule string
---@param sources? Node[]
function Model:because(rule, sources) end

---@param spec NodeSpec
---@return Node
function Model:add_node(spec) end

---Changes the fields that `spec` has. `attrs` replaces them all, and `name` is taken as it is.
---@param node Node
---@param spec NodeSpec
function Model:change_node(node, spec) end

---@param node Node
---@param port integer From 1.
---@param value Value|false
function Model:set_input(node, port, value) end

---@param node Node
---@param name string
---@param value? AttrValue `nil` removes it.
function Model:set_attr(node, name, value) end

---Outputs that are still used are left undefined.
---@param node Node
function Model:remove_node(node) end

---A value that nothing defines yet.
---@param hint string
---@param graph? Graph
---@return Value
function Model:add_value(hint, graph) end

---@param tensor Tensor
---@param hint string
---@param graph? Graph
---@return Value
function Model:add_constant(tensor, hint, graph) end

---@param value Value
---@param tensor? Tensor
function Model:set_weight(value, tensor) end

---Sets the value's entry in value_info.
---@param value Value
---@param type? Type
function Model:set_info(value, type) end

---Refuses a name that another value in reach has.
---@param value Value
---@param name string
function Model:rename(value, name) end

---Whatever read each old value before the last `because` now gets its replacement, and what is then dead is removed.
---A replacement made since `because` takes over the old value's id and name, so go on with the old handle.
---@param old Value|Value[]
---@param replacement Value|Value[]
---@return boolean changed
function Model:replace(old, replacement) end

---Removes the value's definition if nothing uses it, then whatever only that used.
---@param value Value
function Model:prune(value) end

---A subgraph of `parent` for a node to take as an attribute; or with `domain` a function, which imports the opsets
---that the model does.
---@param spec {name: string, parent?: Graph, domain?: string}
---@return Graph
function Model:add_graph(spec) end

---@param graph Graph A function.
function Model:remove_graph(graph) end

---@param graph Graph
---@param ports (Value|PortSpec)[]
function Model:set_inputs(graph, ports) end

---@param graph Graph
---@param ports (Value|PortSpec)[]
function Model:set_outputs(graph, ports) end

---Imports a domain, changes its version, or with `nil` drops it. Converts no node.
---@param domain string
---@param version? integer
---@param graph? Graph By default the main graph.
function Model:set_opset(domain, version, graph) end

---Sets those of `ir_version`, `producer_name`, `producer_version`, `domain`, `model_version`, `doc` and `metadata`
---that the table has. `false` removes a text.
---@param fields table
function Model:set_header(fields) end

---Copies nodes, with their subgraphs, from any version or model. `values` maps the source values that they read from
---elsewhere to values here; within one lineage the others stand for themselves.
---@param nodes Node[] In an order in which they can run, all from one model handle.
---@param options {graph?: Graph, near?: Node, prefix?: string, values?: table<Value, Value>}
---@return table<Value, Value> copies From each output of `nodes` to its copy.
function Model:copy_nodes(nodes, options) end

---@class govsh.core.model
---@field value_arithmetic? fun(op: "Add"|"Sub"|"Mul"|"Div"|"Neg", a: any, b: any): Value Set by the builder.
local core = {}

---@return Model draft An empty model of a new lineage.
function core.new() end

---@param anything any
---@return "model"|"node"|"value"|"graph"|"tensor"|nil
function core.kind(anything) end

return core
