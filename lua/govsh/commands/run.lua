-- Running the model: input, eval, stats and profile.

local core = require "govsh.core.eval"
local runtime_options = require "govsh.runtime.options"
local settings = require "govsh.base.settings"

settings.define {
    name = "kernels", type = "choice", choices = { "auto", table.unpack(core.kernels()) }, default = "auto",
    help = "The code that computes: auto for the fastest, generic for the operators' plain definitions, or the name "
        .. "of a set of vector instructions.",
}
settings.define {
    name = "cache", type = "bytes", min = 0, default = 256 << 20,
    help = "The most memory for results that are kept, so that evaluating after an edit redoes only what it touched.",
}
settings.watch("kernels", function(name) core.set_kernels(name == "auto" and table.remove(core.kernels()) or name) end)
settings.watch("threads", core.set_threads)
settings.watch("memory", core.set_memory)
settings.watch("cache", core.set_cache)
require("govsh.base.calls").observe(core.rest)
table.insert(require("govsh.history").listeners, core.rest)

local function from(module, name)
    return function(...) return require("govsh.tools.evaluation." .. module)[name](...) end
end

local function status(data)
    return data.error and require("govsh.base.errors").ERROR or 0
end

local function input_names()
    local names = require("govsh.tools.evaluation.given").names(require("govsh.history").model())
    return require("govsh.base.format").keys(names)
end

local VALUES = { name = "sel", type = "selection", optional = true, help = "The values; by default the outputs." }
local INPUTS = {
    name = "inputs", type = "tensors",
    help = "A .npy, .npz or .pb file, or a folder of input_N.pb; in Lua or Python also tensors by name, which may cut "
        .. "the graph at inner values.",
}
local WIDEN = { name = "widen", type = "boolean", help = "Compute every float as a double." }
local VERSION = { name = "version", type = "version", help = "Run this version, and not the current one." }
local MADE_UP = { name = "made_up", type = "string[]", help = "The inputs that were made up." }
local SIZES = { name = "sizes", type = "object", help = "The dimensions that were made up with them." }
local SEED = { name = "seed", type = "integer", help = "The seed that they came from." }
local SAMPLE = { name = "sample", type = "string", help = "The sample that the inputs are from, if any." }
local ERROR = { name = "error", type = "string", help = "Why some values were not computed, if so." }

---@type govsh.CommandFile
return {
    {
        name = "input",
        group = "Run",
        summary = "Give an input its value or range, or a dimension its size; or list them.",
        help = [=[
What is given here holds for every later evaluation, until another model is opened. It does not change the model; `dim`
does. Inputs that are not given are made up from the `seed` setting.

A value is a .npy or .pb file, a list such as `[[1,2],[3,4]]`, or one number to fill the input with. In Lua it is also a
tensor or nested tables. `input NAME=VALUE` is the same as `input NAME VALUE`, and may be repeated. NAME may be
a glob, such as `past_key_values.*`.

samples= names a folder of real inputs, each a .npz file or a test-data folder. They are read one at a time. One that
lacks an input, has a wrong shape or holds NaN is named, and nothing changes. `input samples clear=true` forgets
them.]=],
        example = "input batch=2 sequence=8\ninput attention_mask 1\ninput input_ids range=0,9\ninput clear=true",
        args = {
            { name = "name", type = "name", optional = true, help = "An input or dimension.", complete = input_names },
            { name = "value", type = "tensors", optional = true, help = "Its value, or its size." },
        },
        options = {
            { name = "inputs", type = "tensors", help = "Take all the inputs that this file, folder or table has." },
            { name = "samples", type = "file", help = "A folder of many real inputs, for every check and measure." },
            { name = "range", type = "list", of = "number", help = "LOW,HIGH: make the input up between these." },
            { name = "clear", type = "boolean", help = "Forget what was given for NAME, or without one for all." },
        },
        keys = { name = "name", type = "tensors", help = "An input and its value, or a dimension and its size." },
        returns = {
            {
                name = "inputs", type = "object[]",
                help = "Each input's `name`, `type`, `source` (samples, given, default, made up), and `given` type "
                    .. "or `range`.",
            },
            { name = "sizes", type = "object", help = "The dimensions that were given a size." },
            { name = "samples", type = "object", help = "Their `folder` and `count`, if there are any." },
        },
        run = from("input", "run"),
        show = from("input", "show"),
    },
    {
        name = "eval",
        group = "Run",
        summary = "Compute the model's outputs, or any values inside it.",
        help = [[
Only what the values need is run. Each input that is needed and was not given is made up from the `seed` setting. A
value inside a loop gives the sequence of all that it held. An unknown operator stops only what depends on it: the rest
is shown, and the exit status is 2.

In Lua the result is a list of tensors, which `values` has by name too: `eval().values.logits`. See `help tensors`.]],
        example = "eval\neval op:Softmax widen=true",
        args = { VALUES },
        options = {
            INPUTS,
            { name = "save", type = "file", help = "Write them to .npy, .npz or .pb, or to DIR/ as output_N.pb." },
            WIDEN,
            VERSION,
            runtime_options.RUNTIME, runtime_options.OPTIMIZER,
        },
        returns = {
            {
                name = "values", type = "object[]",
                help = "Each one's `name`, `kind` and `dtype`; then a tensor's `shape`, `count` and first 1,024 "
                    .. "`elements`, or a list's `items`.",
            },
            MADE_UP,
            SIZES,
            SEED,
            SAMPLE,
            { name = "seconds", type = "number", help = "The time that computing took." },
            { name = "saved", type = "string", help = "Where the values were written, if so." },
            ERROR,
        },
        run = from("results", "run"),
        show = from("results", "show"),
        json = from("results", "json"),
        status = status,
    },
    {
        name = "stats",
        group = "Run",
        summary = "Show the range, mean, spread, zeros, NaNs and infinities of values.",
        help = [[
Takes inner values, inputs and weights alike; `stats *` looks at all that nodes compute. The figures and the histogram
are of the finite elements. Where a value has a NaN or an infinity, it names the first node that made one, and shows
what that node was given. With samples, the figures are of them all together.]],
        example = "stats op:Softmax",
        args = { VALUES },
        options = { INPUTS, require("govsh.compare.samples").OPTION, WIDEN, VERSION },
        returns = {
            {
                name = "values", type = "object[]",
                help = "Each one's `name`, `type`, `count`, `min`, `max`, `mean`, `std`, `zeros`, `nan`, `infinite` "
                    .. "and `histogram`.",
            },
            {
                name = "first_nan", type = "object",
                help = "If there is a NaN: the first `value` to have one, its `node` and `op`, their `inputs`, and "
                    .. "the `sample`.",
            },
            { name = "first_infinite", type = "object", help = "The same for an infinity." },
            MADE_UP,
            SIZES,
            SEED,
            { name = "sample_count", type = "integer", help = "The samples that the figures are of, if any." },
            ERROR,
        },
        run = from("stats", "run"),
        show = from("stats", "show"),
        status = status,
    },
    {
        name = "profile",
        group = "Run",
        summary = "Run the model, and show time, arithmetic and memory by operator and by node.",
        help = [[
The times are those of govsh's interpreter. A node in a loop or a function is summed over its runs, and is left out of
the time of the node around it. `top` gives arithmetic and memory without running anything.

With runtime= they are that runtime's, on one thread. What it has fused is charged to the heaviest node in it, and
shown under the runtime's operator. `draw color=time runtime=` paints the same times.]],
        example = "profile limit=5",
        args = { VALUES },
        options = {
            {
                name = "by", type = "choice", choices = { "time", "arithmetic", "memory" }, default = "time",
                help = "What to sort by.",
            },
            { name = "limit", type = "integer", min = 1, default = 10, help = "How many rows to show." },
            {
                name = "runs", type = "integer", min = 1,
                help = "Run this often, and take each node's shortest time. By default 3, or 1 if that takes over 3 s.",
            },
            INPUTS,
            WIDEN,
            VERSION,
            runtime_options.RUNTIME, runtime_options.OPTIMIZER,
        },
        returns = {
            {
                name = "nodes", type = "object[]",
                help = "Each one's `name`, `op`, `runs`, `seconds`, `arithmetic` and the `bytes` of its outputs. "
                    .. "In a runtime, `op` is what the node ran as.",
            },
            { name = "runtime", type = "string", help = "Its name and release, if one was asked for." },
            { name = "operators", type = "object[]", help = "The same summed by `op`, with the `count` of nodes." },
            { name = "node_count", type = "integer", help = "The nodes that ran." },
            { name = "seconds", type = "number", help = "Their time in all." },
            { name = "arithmetic", type = "number", help = "Their multiplications and additions." },
            { name = "peak_bytes", type = "integer", help = "The most that computed tensors took at once." },
            { name = "threads", type = "integer", help = "The `threads` setting." },
            { name = "limit", type = "integer", help = "The rows that the prompt shows; the lists are whole." },
            MADE_UP,
            SIZES,
            SEED,
            SAMPLE,
        },
        run = from("profile", "run"),
        show = from("profile", "show"),
    },
}
