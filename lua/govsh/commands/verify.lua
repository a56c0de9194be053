local format = require "govsh.base.format"
local runtime_options = require "govsh.runtime.options"
local settings = require "govsh.base.settings"

settings.define {
    name = "finite", type = "boolean", default = false,
    help = "Leave NaN and infinity out of the inputs that checks make up.",
}

local STATUSES = { different = 1, undecided = 3 }
local SHOWN_OUTPUTS = 5
local COLOURS = { different = "red", undecided = "yellow" }

local INPUTS = { name = "inputs", type = "tensors", help = "Real inputs: a .npz, .npy or .pb, a folder or a table." }
local SAMPLES = require("govsh.compare.samples").OPTION
local RTOL = { name = "rtol", type = "number", min = 0, help = "Accept this share of a result's magnitude as error." }
local ATOL = { name = "atol", type = "number", min = 0, help = "Accept an error of this much." }
local TRIAL = { name = "trial", type = "integer", min = 1, help = "Replay only this trial." }

local VERDICT_FIELDS = {
    { name = "verdict", type = "string", help = "identical, same, approximate, different or undecided." },
    { name = "ok", type = "boolean", help = "Whether it is one of the first three." },
    { name = "proved", type = "boolean", help = "True only if no part of the verdict rests on trials." },
    { name = "limited", type = "boolean", help = "The proof holds for the ranges given, or for finite inputs." },
    { name = "doubted", type = "boolean", help = "It is undecided, and some value is known to have changed." },
    { name = "summary", type = "string", help = "The verdict in a phrase." },
    { name = "reason", type = "string", help = "Why it is different or undecided." },
    { name = "first", type = "string", help = "The version or file that was compared with." },
    { name = "second", type = "string", help = "The other." },
    { name = "differences", type = "string[]", help = "How the interfaces differ." },
    { name = "value", type = "string", help = "The value that differs, by its name in the second model." },
    { name = "error", type = "number", help = "The largest error, over the largest magnitude of its tensor." },
    {
        name = "fidelity", type = "object",
        help = "Of an approximation, or of samples that differ: `snr` in dB, `cosine` and, for scores and labels, "
            .. "`top1`, of the worst output; the same for all `outputs`; and whether inputs were `made_up`.",
    },
    { name = "sample_count", type = "integer", help = "How many samples were run." },
    { name = "place", type = "string", help = "The node at fault, where that is known." },
    { name = "replaced", type = "string", help = "The node that was removed there." },
    { name = "rule", type = "string", help = "The rule that made that node." },
    {
        name = "counterexample", type = "object",
        help = "trial, style, sizes, sample, inputs, region, and of the worst element value, index, expected, found.",
    },
    { name = "failure", type = "string", help = "load or run, where a runtime gave no results." },
    { name = "failed_at", type = "string", help = "The operator at which it gave up." },
    { name = "trials", type = "integer", help = "How many sets of inputs were run." },
    { name = "unjudged", type = "integer", help = "Those in which overflow, noise or the spec hid a result." },
    { name = "nodes", type = "integer", help = "The nodes that the outputs need." },
    { name = "exercised", type = "integer", help = "Those that ran." },
    { name = "values", type = "integer", help = "The inner values that were computed." },
    { name = "paired", type = "integer", help = "Those that were compared with one of the first model." },
    { name = "regions", type = "integer", help = "The pieces that differ, and were proved or tested alone." },
}

---@param more table[]
---@return table[]
local function verdict_fields(more)
    return table.move(more, 1, #more, #VERDICT_FIELDS + 1, table.move(VERDICT_FIELDS, 1, #VERDICT_FIELDS, 1, {}))
end

---@param result Verdict
---@param path string
local function save_counterexample(result, path)
    local data, entries = result.counterexample.inputs, {}
    for i, name in ipairs(format.keys(data)) do entries[i] = { name = name, datum = data[name] } end
    require("govsh.tensor.files").write_inputs(path, entries)
end

local function run_verify(a, b, options)
    local compare = require "govsh.compare"
    local first = compare.side(a or "@0")
    local second = compare.side(b or "@")
    local sampled = require "govsh.compare.sampled"
    local elsewhere = options.runtime and require("govsh.runtime.agreement").verify or nil
    local result = sampled.verify(first, second, compare.read_inputs(options, second.model), elsewhere)
    sampled.warn_of_unjudged(result, options)
    if options.save and result.counterexample then
        save_counterexample(result, options.save)
        result.saved = options.save
    end
    result.first, result.second = first.name, second.name
    return result
end

---@param a any
---@param options table
---@return Departure
local function diverge_in_runtime(a, options)
    local compare, departure = require "govsh.compare", require "govsh.runtime.departure"
    local first, second = a and compare.side(a), compare.side "@"
    compare.read_inputs(options, second.model)
    local result = require("govsh.compare.sampled").first_difference(second.model, options, function(own)
        return first and departure.between(first, second, own) or departure.find(second.model, own)
    end) --[[@as Departure]]
    result.first = first and first.name or "the interpreter"
    result.second = ("%s in %s"):format(second.name, require("govsh.runtime").name())
    return result
end

local function run_diverge(a, options)
    if options.runtime then return diverge_in_runtime(a, options) end
    if not a then require("govsh.base.errors").raise "diverge: give a version, a file or dumped values, or runtime=" end
    local compare = require "govsh.compare"
    local diverge = require "govsh.compare.diverge"
    local second = compare.side "@"
    local is_path = type(a) == "string" and a:sub(1, 1) ~= "@"
    local dumped = is_path and (a:lower():find "%.np[yz]$" or require("govsh.base.system").stat(a) == "folder")
    local first = dumped and { name = a } or compare.side(a)
    compare.read_inputs(options, second.model)
    local function from_model(own) return diverge.from_model(first, second, own) end
    local result = dumped and diverge.from_dump(a, second.model, options)
        or require("govsh.compare.sampled").first_difference(second.model, options, from_model)
    result.first, result.second = first.name, second.name
    return result
end

---@param data Verdict
---@return string?
local function coverage(data)
    local parts = {}
    if (data.nodes or 0) > 0 and data.trials > 0 then
        parts[1] = ("%s of %s ran"):format(format.count(data.exercised), format.plural(data.nodes, "node"))
    end
    if (data.values or 0) > 0 then
        table.insert(parts,
            ("%s of %s paired"):format(format.count(data.paired), format.plural(data.values, "inner value")))
    end
    if (data.unjudged or 0) > 0 then
        table.insert(parts, format.plural(data.unjudged, "trial") .. " partly unjudged")
    end
    if data.ok and (data.error or 0) > 0 then
        table.insert(parts, "largest error " .. require("govsh.compare.verdict").number(data.error))
    end
    return parts[1] and table.concat(parts, ", ")
end

---@param figures? govsh.Fidelity
---@param out govsh.Output
local function show_outputs(figures, out)
    if not figures or #figures.outputs < 2 then return end
    local outputs, rows = require("govsh.base.lists").copy(figures.outputs), {}
    table.sort(outputs, function(a, b) return a.snr < b.snr or a.snr == b.snr and a.name < b.name end)
    for index = 1, math.min(#outputs, SHOWN_OUTPUTS) do
        rows[index] = { outputs[index].name, require("govsh.compare.fidelity").text(outputs[index]) }
    end
    out:table(rows, { indent = 2 })
    if #outputs > #rows then out:line("  and %s, none worse", format.plural(#outputs - #rows, "more output")) end
end

local function show_verdict(data, out)
    local headline = data.verdict == "different" and not data.path and "different" or data.summary
    out:line("%s against %s: %s", data.second, data.first, out:paint(COLOURS[data.verdict] or "green", headline))
    for _, line in ipairs(data.verdict == "different" and require("govsh.compare.verdict").details(data) or {}) do
        out:line("  %s", line)
    end
    if data.saved then out:line("  the inputs are saved in %s", data.saved) end
    show_outputs(data.fidelity, out)
    local covered = (data.verdict ~= "different" or data.path) and coverage(data)
    if covered then out:line("  %s", out:paint("dim", covered)) end
end

local function show_rows(rows, blamed, out)
    local number = require("govsh.compare.verdict").number
    local cells = {}
    for i, row in ipairs(rows) do
        local made = row.faulty and out:paint("red", number(row.made)) or number(row.made)
        cells[i] = { row.value == blamed and ">" or "", row.value, row.node, number(row.error), made }
    end
    out:table(cells, { header = { "", "value", "operator", "error", "made here" }, align = "lllrr" })
end

local function show_divergence(data, out)
    show_verdict(data, out)
    if data.optimizer == "off" then out:line "  it happens with the runtime's optimizer off too" end
    if data.optimizer and data.optimizer ~= "off" then
        out:line("  the runtime's optimizer causes it: optimizer=%s is the lowest level that shows it", data.optimizer)
    end
    if #(data.unknown or {}) > 0 then out:line("  not in the model: %s", format.list(data.unknown, 4)) end
    if not data.path then return end
    out:line()
    show_rows(data.path, data.value, out)
    if #data.faults == 0 then return end
    out:line()
    out:line "Later nodes that make an error of their own:"
    show_rows(data.faults, nil, out)
end

local function as_json(data)
    return require("govsh.compare.verdict").plain(data)
end

local function status(data)
    return STATUSES[data.verdict] or 0
end

---@type govsh.CommandFile
return {
    {
        name = "verify",
        group = "Compare",
        summary = "Check that two versions or files give the same results.",
        help = [[
Compares the current version with @0, or with A, or B with A, following the renames, pins and cuts between versions. It
needs no inputs and no tolerance. It matches the two graphs, and proves what differs where it can. For the rest it makes
up inputs that the model accepts, aimed at what differs, measures the model's own rounding noise, and compares inner
values as well as outputs. What `input` has fixed is kept. With inputs=, trials= or trial= it runs even what is proved.

A is the original. A file and a model that is as it was opened may each be the other's, so those are checked both ways.

Samples are run as well. Under rtol=, atol= or snr= they take the place of made-up inputs. An approximation is reported
with its signal-to-noise ratio, its cosine and, for scores and labels, its top-1 agreement.

The verdict is identical, same (within rounding), approximate (within rtol= and atol=, or snr=), different (status 1,
with a counterexample) or undecided (status 3, with what to supply). A model that is invalid, or fails where the other
runs, is different. The summary says what was proved, and what was only tested. Trials follow from `seed`.]],
        example = "rewrite 'Sqrt(x) => Sqrt(Abs(x))'\nverify",
        args = {
            { name = "a", type = "version", optional = true, help = "What to compare with; @0 unless given." },
            { name = "b", type = "version", optional = true, help = "What to compare; by default the current one." },
        },
        options = {
            INPUTS, SAMPLES, RTOL, ATOL, TRIAL, runtime_options.RUNTIME, runtime_options.OPTIMIZER,
            { name = "snr", type = "number", help = "Accept any error that keeps this signal-to-noise ratio, in dB." },
            { name = "trials", type = "integer", min = 1, help = "Run this many trials, whatever they cost." },
            { name = "save", type = "file", help = "Write a counterexample's inputs here: a .npz file, or DIR/." },
        },
        returns = verdict_fields {
            { name = "saved", type = "string", help = "Where the counterexample was written." },
        },
        run = run_verify, show = show_verdict, json = as_json, status = status,
    },
    {
        name = "diverge",
        group = "Compare",
        summary = "Find the first value that differs from another version, file or runtime.",
        help = [[
Pairs the inner values of the current version with those of A, by provenance, structure and value, and names the first
whose node makes more error than rounding does. "made here" is the error that is left when the node is given A's own
inputs, so the rest of a value's error was inherited. Without inputs= it uses the first sample that shows a difference,
or else the inputs on which `verify` finds one.

A may also be a .npz file or a folder of .npy or .pb files, holding values that another runtime computed, under their
names in the model. The inputs are then taken from there too, or from inputs=.

With runtime= and no A, it names the node at which that runtime departs from the interpreter, fails, crashes or hangs,
and says whether the runtime's optimizer causes it.]],
        example = "rewrite 'Erf(x) => Tanh(x)' force=true\ndiverge @0",
        example_status = 1,
        args = {
            { name = "a", type = "version", optional = true, help = "A version, a model file, or dumped values." },
        },
        options = { INPUTS, SAMPLES, RTOL, ATOL, TRIAL, runtime_options.RUNTIME, runtime_options.OPTIMIZER },
        returns = verdict_fields {
            { name = "other", type = "string", help = "The name of `value` in the first model." },
            { name = "made", type = "number", help = "The part of its error that its node makes." },
            { name = "inherited", type = "number", help = "The largest error among the values before it." },
            { name = "path", type = "object[]", help = "It and its neighbours: value, node, error, made, faulty." },
            { name = "faults", type = "object[]", help = "The same for later nodes that make an error of their own." },
            { name = "optimizer", type = "string", help = "The lowest level of it at which the runtime departs." },
            { name = "unknown", type = "string[]", help = "Dumped names that the model lacks." },
        },
        run = run_diverge, show = show_divergence, json = as_json, status = status,
    },
}
