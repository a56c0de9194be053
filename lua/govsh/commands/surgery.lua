-- Edits of a model's interface: cutting, joining, renaming, sizes, inputs, outputs and metadata.

local format = require "govsh.base.format"

local function from(module, name)
    return function(...) return require("govsh.tools.surgery." .. module)[name](...) end
end

local function describe(data, what)
    return require("govsh.history").describe(data, what)
end

local function show_names(verb)
    return function(data, out)
        out:line(describe(data, data.count > 0 and verb .. " " .. format.list(data.names, 3) or nil))
    end
end

---@param call govsh.Call
local function run_again(call)
    local command = require "govsh.command"
    command.invoke(command.table[call.name], { args = call.args, options = call.options })
end

local function input_names()
    return format.keys(require("govsh.tools.evaluation.given").names(require("govsh.history").model()))
end

local function port_names()
    local model = require("govsh.history").model()
    local names = require("govsh.tools.surgery").names
    return require("govsh.base.lists").joined(names(model.inputs), names(model.outputs))
end

local INPUT_NAMES = { name = "inputs", type = "string[]", help = "The model's inputs afterwards." }
local OUTPUT_NAMES = { name = "outputs", type = "string[]", help = "Its outputs afterwards." }

local extract = {
    name = "extract",
    summary = "Cut out a part of the model, to be the whole.",
    help = [[
With a selection, what enters it becomes the inputs and what leaves it the outputs. With outputs= alone, the model ends
there, and inputs that it no longer needs go. With inputs=, it starts there; the list must then hold all that the
outputs need, and gives the inputs' order.

Weights, what follows from weights alone, what subgraphs capture, and functions are carried along. The new inputs and
outputs get their inferred types; a size that no longer follows from the inputs gets a name of its own.

A cut through a branch of an If is made as if that branch were taken. Where the outputs need both branches, the If
stays and gives them out, as with `outputs`.]],
    example = "extract '/model/encoder/layer.0/*' save=cut/",
    args = { { name = "sel", type = "selection", optional = true, help = "The nodes to keep." } },
    options = {
        { name = "inputs", type = "list", of = "name", help = "The values at which to start." },
        { name = "outputs", type = "list", of = "name", help = "The values at which to end." },
        { name = "save", type = "file", help = "Run the whole model, and write the values at the cut to this folder." },
        { name = "data", type = "tensors", help = "The inputs of that run, as `eval` takes them; otherwise made up." },
    },
    returns = { INPUT_NAMES, OUTPUT_NAMES, { name = "saved", type = "string", help = "The folder of test data." } },
    run = from("extract", "run"),
    show = from("extract", "show"),
}

local join = {
    name = "join",
    summary = "Put another model after this one, outputs to inputs.",
    help = [[
Without from= and to=, each output feeds the other model's input of the same name, or the only output its only input.
An input that both models have under one name is shared, and the other's remaining inputs are added. Names that collide
get a number, inner ones first; so do the names of sizes, unless a connection equates them.

Where the two import different opsets, the older model is converted, or the newer if that fails. Functions of one name
that differ in any way are numbered too.]],
    example = "extract outputs=/model/embeddings/LayerNorm/Add_1_output_0; save front.onnx; undo\n"
        .. "extract inputs=/model/embeddings/LayerNorm/Add_1_output_0,input_ids,attention_mask; save back.onnx\n"
        .. "open front.onnx; join back.onnx",
    args = { { name = "model", type = "version", help = "A model file, or a version." } },
    options = {
        { name = "from", type = "list", of = "name", help = "Values of this model; by default its outputs." },
        { name = "to", type = "list", help = "The inputs of the other that they feed; by default all, in order." },
        { name = "prefix", type = "string", help = "Put this in front of the other model's names." },
        { name = "keep", type = "boolean", help = "Keep the outputs that feed the other model as outputs too." },
    },
    returns = {
        { name = "links", type = "object[]", help = "Each value, `from`, and the input that it feeds, `to`." },
        { name = "opsets", type = "object", help = "By domain: the version that the two were brought to." },
        INPUT_NAMES,
        OUTPUT_NAMES,
    },
    run = from("join", "run"),
    show = function(data, out)
        local links = {}
        for i, link in ipairs(data.links) do links[i] = link.from .. " -> " .. link.to end
        local at = data.opsets[""] and " at opset " .. data.opsets[""] or ""
        out:line(describe(data, "joined " .. format.list(links, 3) .. at))
    end,
}

local rename = {
    name = "rename",
    summary = "Rename a value, a node or a dimension, or many by a pattern.",
    help = [[
Values and nodes are renamed, in subgraphs too; dimensions are, where no value or node fits. In a pattern `*` is any
text and `?` one character, and each in NEW stands for what the next one in OLD matched. With regex=true every match of
a regular expression is replaced, and `$1` in NEW is its first group. A name that is taken is refused.]],
    example = "rename input_ids ids\nrename '/model/*' '*'\nrename batch N\nrename '[/.]' _ regex=true",
    args = {
        { name = "old", type = "name", help = "A name or a pattern; in Lua also a value or a node." },
        { name = "new", type = "string", help = "What it becomes." },
    },
    options = {
        { name = "kind", type = "choice", choices = { "value", "node", "dim" }, help = "Rename only these." },
        { name = "regex", type = "boolean", help = "OLD is a regular expression, as in Perl." },
    },
    returns = {
        { name = "count", type = "integer", help = "How many names changed." },
        { name = "renamed", type = "object[]", help = "Each one's `kind`, `old` and `new`." },
    },
    run = from("rename", "run"),
    show = function(data, out)
        local first = data.renamed[1]
        local more = data.count > 1 and (" and %s more"):format(format.count(data.count - 1)) or ""
        out:line(describe(data, first and ("renamed %s to %s%s"):format(first.old, first.new, more)))
    end,
}

local dim = {
    name = "dim",
    summary = "Pin the sizes of inputs, or make them symbolic again.",
    help = [=[
NAME is a dimension, and SIZE a number, another name or an expression. Or NAME is an input, and SIZE its whole shape,
such as `[1,3,224,224]`, in which `_` keeps an axis as it is. NAME may be a glob, such as `past_key_values.*`. A name is
pinned in every input that has it, and `optimize` afterwards folds the arithmetic on it. Without arguments it lists the
inputs.

A number may give way to a name or to another number. If an earlier version had that size symbolic, the steps since
then are made again from it, and checked against it. Otherwise the nodes that have the number baked in are mended. A
batch must then give each sample the result that it had alone. Any other size is only run, so the step is undecided.

A size that the graph contradicts, or that cannot be mended, is refused with the node that is in the way.

A label that is no identifier, or a word such as None, is only a hint, and relates no sizes. Any label can be a NAME:
`dim 'past + 1'=past+sequence` states a relation, on which `optimize` may then rely.]=],
    example = "dim batch=1 sequence=16\ndim input_ids=[N,_] attention_mask=[N,_]",
    steps = true,
    keys = { name = "name", type = "any", complete = input_names, help = "A dimension's size, or an input's shape." },
    returns = {
        { name = "inputs", type = "object[]", help = "Each input's `name` and `type` afterwards." },
        { name = "mended", type = "integer", help = "How many nodes had an old size baked in." },
        { name = "assumed", type = "string[]", help = "The mends that rest on one reading of a constant." },
        { name = "since", type = "string", help = "The earlier version that it was made from or compared with." },
        { name = "repeated", type = "string[]", help = "The commands that were run again on that version." },
    },
    run = function(request) return require("govsh.tools.surgery.dim").run(request, run_again) end,
    show = from("dim", "show"),
}

local port = {
    name = "port",
    summary = "Change the element type, layout or scaling of an input or output, or correct its shape.",
    help = [=[
Nodes at the edge of the graph convert between what the caller gives or gets and what the model has. The port keeps its
name and place. The step is checked through that mapping, and `verify` follows it.

Scaling goes the way of the data: the model gets `input * scale + offset`, and the caller `output * scale + offset`.
Each is one number or one for each channel, and may be a fraction. What becomes an integer is rounded, and held to its
type's range.

layout= is the caller's, such as NHWC or NCHW; the model's is taken to have the channels at the other end. Or give both,
as in NCHW:NHWC, or the order of the axes, as in 0,2,3,1.

shape= is in the caller's layout. An input changes as by `dim`. An output gets a shape that the graph bears out, in
which `?` leaves a size open; with no option at all, a stale shape gives way to the inferred one.]=],
    example = "port input type=uint8 layout=NHWC scale=1/255\nverify",
    example_model = "resnet.onnx",
    args = { { name = "name", type = "name", complete = port_names, help = "An input or an output." } },
    options = {
        { name = "type", type = "string", help = "The caller's element type, such as uint8 or float16." },
        { name = "layout", type = "string", help = "The caller's order of the axes." },
        { name = "scale", type = "list", help = "A factor, or one for each channel." },
        { name = "offset", type = "list", help = "What is then added, or one number for each channel." },
        { name = "shape", type = "any", help = "The shape to declare, such as [N,3,224,224]; `_` keeps a size." },
    },
    returns = {
        { name = "name", type = "string", help = "The port's name." },
        { name = "side", type = "string", help = "input or output." },
        { name = "type", type = "string", help = "Its type afterwards." },
    },
    run = from("port", "run"),
    show = from("port", "show"),
}

local outputs = {
    name = "outputs",
    summary = "List, add, drop or reorder the outputs.",
    help = [[
The values that are listed become the outputs, in that order. What only a dropped output needed is removed; the inputs
stay as they are. A value in a branch of an If becomes a further result of that If. Where the other branch is taken it
is an empty tensor, or zeros if it is a scalar or the opset is below 11.]],
    example = "outputs add=op:Softmax\noutputs",
    args = { { name = "values", type = "name", optional = true, many = true, help = "Names or selections." } },
    options = {
        { name = "add", type = "list", of = "name", help = "Values or selections to add at the end." },
        { name = "drop", type = "list", of = "name", help = "Outputs to drop, by name or glob." },
    },
    returns = { { name = "outputs", type = "object[]", help = "Each output's `name` and `type` afterwards." } },
    run = from("interface", "outputs"),
    show = function(data, out)
        local rows = {}
        for i, output in ipairs(data.outputs) do rows[i] = { output.name, output.type } end
        if data.changed then out:line(describe(data)) end
        out:table(rows)
    end,
}

local COUNT = { name = "count", type = "integer", help = "How many there were." }
local NAMES = { name = "names", type = "string[]", help = "Their names." }

local freeze = {
    name = "freeze",
    summary = "Turn an input into a constant, or take all defaults off the input list.",
    help = [[
Without a value, the input keeps what `input` gave it, or else its default. Without a name, each input that has a
default becomes a constant; older exporters list every weight so, which keeps it from being folded.]],
    example = "dim batch=1 sequence=8\nfreeze attention_mask 1",
    args = {
        { name = "name", type = "name", optional = true, complete = input_names, help = "The input." },
        { name = "value", type = "tensors", optional = true, help = "A file, a list, or one number to fill it with." },
    },
    returns = { COUNT, NAMES },
    run = from("interface", "freeze"),
    show = show_names "froze",
}

local thaw = {
    name = "thaw",
    summary = "Turn constants into inputs.",
    help = "Each constant in the selection goes to the end of the input list, with its elements as its default.",
    example = "thaw model.embeddings.LayerNorm.weight",
    args = { { name = "sel", type = "selection", help = "The constants." } },
    options = { { name = "default", type = "boolean", default = true, help = "With false, a caller must feed them." } },
    returns = { COUNT, NAMES },
    run = from("interface", "thaw"),
    show = show_names "thawed",
}

local metadata = {
    name = "metadata",
    summary = "List or edit the model's metadata and header.",
    help = [[
`metadata KEY=TEXT` and `metadata KEY TEXT` set an entry of metadata_props; the second form also takes a key that is
the name of an option. `save strip=true` leaves out all metadata, that of nodes too.]],
    example = "metadata license=MIT doc='A small BERT'\nmetadata drop=license",
    args = {
        { name = "key", type = "string", optional = true, help = "An entry's key." },
        { name = "text", type = "string", optional = true, help = "Its value." },
    },
    options = {
        { name = "doc", type = "string", help = "The model's doc_string." },
        { name = "producer_name", type = "string", help = "The program that made it." },
        { name = "producer_version", type = "string", help = "That program's version." },
        { name = "domain", type = "string", help = "The model's namespace, such as com.example." },
        { name = "model_version", type = "integer", help = "The model's own version." },
        { name = "ir_version", type = "integer", min = 3, max = 14, help = "The IR version that it claims to need." },
        { name = "drop", type = "list", help = "Keys or fields of the header to remove." },
    },
    keys = { name = "key", type = "string", help = "An entry to set." },
    returns = {
        { name = "header", type = "object", help = "The fields that the options set, where the model has them." },
        { name = "metadata", type = "object", help = "The entries, by key." },
    },
    run = from("interface", "metadata"),
    show = function(data, out)
        if data.changed then return out:line(describe(data, "metadata changed")) end
        local rows = {}
        for _, fields in ipairs { data.header, data.metadata } do
            for _, key in ipairs(format.keys(fields)) do rows[#rows + 1] = { key, fields[key] } end
        end
        out:table(rows)
    end,
}

local commands = { extract, rename, dim, port, outputs, freeze, thaw, metadata, join }
for _, entry in ipairs(commands) do
    entry.group, entry.changes = "Surgery", not entry.steps
end
return commands
