-- Edits of single nodes, weights and functions.

local format = require "govsh.base.format"

local KEEPING = [[


The step is checked like any other. If results change, it is refused and says by how much; repeat it with force=true to
keep it, or with rtol= to accept that much.]]

local function from(module, name)
    return function(...) return require("govsh.tools.surgery." .. module)[name](...) end
end

local function show_count(noun, verb)
    return function(data, out)
        out:line(require("govsh.history").describe(data, format.plural(data.count, noun) .. " " .. verb))
    end
end

local function count(help)
    return { name = "count", type = "integer", help = help }
end

local NODES = { name = "sel", type = "selection", help = "The nodes." }

local attr = {
    name = "attr",
    summary = "Set or remove attributes of nodes.",
    help = [[
A value is written as in ONNX's text syntax, but a string needs no quotes and a list no brackets. An element type
stands for its number, as in `to=float16`, and a tensor may be a file.]] .. KEEPING,
    example = "attr op:Softmax axis=3\nattr op:Gemm alpha=2 force=true",
    args = { NODES },
    options = { { name = "drop", type = "list", help = "Attributes to remove, so that their defaults apply." } },
    keys = { name = "name", type = "any", help = "An attribute and its value." },
    returns = { count "How many nodes were selected." },
    run = from("nodes", "attr"),
    show = show_count("node", "edited"),
}

local weight = {
    name = "weight",
    summary = "Replace the elements of a weight.",
    help = [[
The weight is an initializer or a Constant node, and keeps its element type. From a .npz of several arrays it takes the
one of its name. `eval NAME save=FILE` writes a weight out.]] .. KEEPING,
    example = "eval model.embeddings.LayerNorm.weight save=w.npy\n"
        .. "weight model.embeddings.LayerNorm.weight 0.5 force=true\n"
        .. "weight model.embeddings.LayerNorm.weight w.npy force=true",
    args = {
        { name = "name", type = "name", help = "The weight." },
        { name = "value", type = "tensors", help = "A .npy, .npz or .pb file, a list, or one number to fill it with." },
    },
    returns = {
        { name = "name", type = "string", help = "The weight." },
        { name = "type", type = "string", help = "Its type afterwards." },
    },
    run = from("nodes", "weight"),
    show = function(data, out) out:line(require("govsh.history").describe(data, data.name .. " replaced")) end,
}

local insert = {
    name = "insert",
    summary = "Add nodes, or put new ones in the place of old.",
    help = [[
With after=, TEXT is an operator such as `Relu`, `LeakyRelu<alpha=0.1>` or `Clip(_, 0, 6)`, in which `_` is the value
and a number is a constant of its type. All that read the value then read the result.

Otherwise TEXT is nodes in ONNX's text syntax, perhaps after constants in angle brackets. Assigning to a name that the
model has gives its readers the new value, so `x = Relu(x)` goes after x, and what `show` prints can be edited and
pasted back.]] .. KEEPING,
    example = "insert 'Clip(_, 0, 1)' after=op:Softmax\n"
        .. "insert '<int64 zero = {0}> attention_mask = Max(attention_mask, zero)' force=true",
    args = { { name = "text", type = "string", help = "The operator or the nodes." } },
    options = { { name = "after", type = "selection", help = "The values to put the operator after." } },
    returns = { count "How many nodes were added." },
    run = from("insert", "run"),
    show = show_count("node", "inserted"),
}

local remove = {
    name = "remove",
    summary = "Take nodes out, and close the gap.",
    help = [[
What read a node's first output reads its first input that is no constant. Whatever only the node needed goes too. A
node whose other outputs are in use is refused.]] .. KEEPING,
    example = "remove op:Softmax force=true",
    args = { NODES },
    returns = { count "How many nodes were selected." },
    run = from("nodes", "remove"),
    show = show_count("node", "removed"),
}

local reconnect = {
    name = "reconnect",
    summary = "Make what reads one value read another.",
    help = [[
The nodes that NEW is made from go on reading OLD. An output keeps its name, and follows only if all nodes do. What is
no longer needed is removed.]] .. KEEPING,
    example = "reconnect attention_mask input_ids force=true",
    args = {
        { name = "old", type = "name", help = "The value that is read now." },
        { name = "new", type = "name", help = "The value to read instead." },
    },
    options = {
        { name = "at", type = "selection", help = "Change only these nodes." },
        { name = "port", type = "integer", min = 0, help = "Change only this input of each, counted from 0." },
    },
    returns = { count "How many uses were moved." },
    run = from("nodes", "reconnect"),
    show = show_count("use", "moved"),
}

local inline = {
    name = "inline",
    summary = "Put the bodies of local functions in the place of their calls.",
    help = "The functions that those call are inlined too, and what is then unused is removed.",
    example = "outline '/model/encoder/layer.0/output/LayerNorm/*' name=Norm\ninline",
    args = { { name = "sel", type = "selection", optional = true, help = "The calls; by default all." } },
    returns = { count "How many calls were inlined." },
    run = from("nodes", "inline"),
    show = show_count("call", "inlined"),
}

local outline = {
    name = "outline",
    summary = "Make a selection into a local function, and call that.",
    help = "The nodes must lie in one graph, and no path may leave the selection and come back.",
    example = "outline '/model/encoder/layer.0/output/LayerNorm/*' name=Norm",
    args = { NODES },
    options = {
        { name = "name", type = "string", default = "Block", help = "The function's name." },
        { name = "domain", type = "string", default = "local", help = "Its domain." },
    },
    returns = { count "How many nodes were selected.", { name = "name", type = "string", help = "The function." } },
    run = from("nodes", "outline"),
    show = function(data, out) show_count("node", "outlined as " .. data.name)(data, out) end,
}

local commands = { attr, weight, insert, remove, reconnect, inline, outline }
for _, entry in ipairs(commands) do
    entry.group, entry.changes = "Surgery", true
end
return commands
