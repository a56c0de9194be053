local door = require "govsh.core.door"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local runtime_options = require "govsh.runtime.options"
local system = require "govsh.base.system"

local SHOWN_NODES, SHOWN_ELEMENTS = 12, 8

local CHECK = {
    name = "check", type = "any",
    help = "A Lua function, or its name, in place of `verify`. It gets the model, and returns true if that is good.",
}
local RUN = {
    name = "run", type = "any",
    help = "A program with its arguments, in place of `verify`. It gets a model's path, and exits 0 if that is good.",
}
local INPUTS = { name = "inputs", type = "tensors", help = "Real inputs: a .npz, .npy or .pb, a folder or a table." }
local RTOL = { name = "rtol", type = "number", min = 0, help = "As for `verify`." }
local ATOL = { name = "atol", type = "number", min = 0, help = "As for `verify`." }

---@param options table
---@return table
local function with_given(options)
    if options.runtime and (options.check or options.run) then errors.raise "give runtime=, check= or run=, not two" end
    return require("govsh.compare").read_inputs(options, require("govsh.history").model())
end

---Models are for scripts.
local function without_models(data)
    local copy = {}
    for key, item in pairs(data) do copy[key] = item end
    copy.model = nil
    copy.reference = nil
    copy.inputs = nil
    return copy
end

local function run_bisect(good, options)
    local _, name, version = require("govsh.history").resolve(good or "@0")
    if not version then return errors.raise("bisect starts from a version such as @0, and %s is none", name) end
    return require("govsh.tools.bisect").run(version, with_given(options))
end

local function show_bisection(data, out)
    if data.undecided then return out:line("nothing was found, since `verify` is undecided: %s", data.undecided) end
    if not data.found then return out:line("the check passes, so no step since %s broke it", data.good) end
    local rows = { { "step", data.step, data.command } }
    if data.pass then rows[#rows + 1] = { "pass", data.pass, data.pass_label } end
    if data.application then
        local first = data.candidates > 1 and data.application - data.candidates + 1 .. " to " or ""
        local number = ("%s%d of %s"):format(first, data.application, format.count(data.applications))
        rows[#rows + 1] = { "application", number, data.rule .. (data.place and (' at "%s"'):format(data.place) or "") }
    end
    out:line("the check first fails after (%s)", format.plural(data.checks, "check"))
    out:table(rows, { indent = 2, wrap = true })
    out:line("%s", data.reason)
end

---Before the work and before the first file, so that a refusal costs no time and leaves no half of a case.
local function check_folder(folder, against)
    if system.stat(folder) ~= "folder" then return end
    local compared = type(against) == "string" and system.realpath(against)
    for _, name in ipairs { "model.onnx", "reference.onnx" } do
        local path = folder .. "/" .. name
        door.check(path, "model")
        if compared and system.realpath(path) == compared then
            errors.raise("%s is being compared with, and would be lost; choose another folder", path)
        end
    end
end

---A report to a runtime's makers needs what the standard gives.
---@param folder string
---@param case govsh.Case
local function write_expected(folder, case)
    local outputs, entries = case.model.outputs, {}
    local results, failure = require("govsh.core.eval").values(case.model, case.data, outputs, { partial = true })
    for index, output in ipairs(outputs) do
        entries[index] = { name = output.name, datum = results[index], type = output.declared }
    end
    if not failure then require("govsh.tensor.files").write_outputs(folder .. "/test_data_set_0/", entries) end
end

local function run_reduce(folder, options)
    folder = folder:gsub("(.)/+$", "%1")
    check_folder(folder, options.against)
    local before = require("govsh.history").model().node_count
    local case, checks = require("govsh.tools.reduce").run(with_given(options))
    if type(options.against) == "string" and not options.against:find "^@" then door.derive(options.against) end
    require("govsh.tools.criterion").write_case(folder, case.model, case.data)
    if options.runtime and not case.reference then write_expected(folder, case) end
    local reference = folder .. "/reference.onnx"
    if case.reference then require("govsh.core.onnx").save(case.reference, reference) end
    return {
        folder = folder, nodes_before = before, nodes = case.model.node_count, checks = checks, reason = case.reason,
        runtime = options.runtime, optimizer = options.optimizer,
        reference_nodes = case.reference and case.reference.node_count,
        model = case.model, reference = case.reference, inputs = case.data,
    }
end

local function show_reduction(data, out)
    local quote = require("govsh.base.words").quote
    out:line("%s reduced to %d in %s", format.plural(data.nodes_before, "node"), data.nodes,
        format.plural(data.checks, "check"))
    for _, name in ipairs { "model", "reference" } do
        if data[name] and data[name].node_count <= SHOWN_NODES then
            out:line("%s/%s.onnx", data.folder, name)
            local shown = { nodes = data[name].nodes, elements = SHOWN_ELEMENTS }
            out:text(require("govsh.core.onnx").text(data[name], shown), 2)
        end
    end
    out:line("%s", data.reason)
    if not data.reference and not data.runtime then return out:line("saved in %s, with its inputs", data.folder) end
    local function path(name) return quote(data.folder .. "/" .. name) end
    local command = data.reference and "verify " .. path "reference.onnx" or "diverge"
    local line = ("%s inputs=%s"):format(command, path "test_data_set_0")
    for _, name in ipairs { "runtime", "optimizer" } do
        if data[name] then line = ("%s %s=%s"):format(line, name, data[name]) end
    end
    out:line("to see it again: govsh %s -c %s", path "model.onnx", quote(line))
end

---@type govsh.CommandFile
return {
    {
        name = "bisect",
        group = "Compare",
        summary = "Find the first step, pass and application after which a check fails.",
        help = [[
Searches the way from GOOD to the current version by halves: first its steps, then the passes of the step that it finds,
then the single applications of rules. The check is `verify` against GOOD, a Lua function or a program. Nothing is
checked out. A check that fails, passes and fails again gives one of the places where it starts to fail. With
runtime=, `verify` runs both versions there, so it also finds the step after which the runtime refuses the model.]],
        example = "set verify=off\nrewrite 'Sqrt(x) => Sqrt(Abs(x))'\nrewrite 'Tanh(x) => Sigmoid(x)'\nbisect",
        args = { { name = "good", type = "version", optional = true, help = "One that passes; @0 unless given." } },
        options = { CHECK, RUN, INPUTS, RTOL, ATOL, runtime_options.RUNTIME, runtime_options.OPTIMIZER },
        returns = {
            { name = "found", type = "boolean", help = "Whether the check fails on the current version." },
            { name = "undecided", type = "string", help = "Why `verify` could not say; the status is then 3." },
            { name = "good", type = "string", help = "Where the search began." },
            { name = "checks", type = "integer", help = "How often the check ran." },
            { name = "reason", type = "string", help = "What the check said there." },
            { name = "step", type = "string", help = "The first version that fails." },
            { name = "command", type = "string", help = "What made it." },
            { name = "pass", type = "string", help = "The first pass in it that fails, as a version." },
            { name = "pass_label", type = "string", help = "That pass's name." },
            { name = "application", type = "integer", help = "The first application in it that fails, from 1." },
            { name = "applications", type = "integer", help = "How many it has." },
            {
                name = "candidates", type = "integer",
                help = "1; or in a very long step, how many applications up to that one could not be told apart.",
            },
            { name = "rule", type = "string", help = "The rule of that application." },
            { name = "place", type = "string", help = "The node at which it fired." },
        },
        run = run_bisect, show = show_bisection, json = without_models,
        status = function(data) return data.undecided and 3 or 0 end,
    },
    {
        name = "reduce",
        group = "Compare",
        summary = "Shrink the model while a check keeps failing, and save a small reproducer.",
        help = [[
Cuts nodes away, feeding what is left with the values that it got in the whole model; then makes sizes smaller and
elements plainer. The check is `verify` against another version or file, which is shrunk alongside, or a Lua function or
a program. The function also gets the inputs by name, and the program finds them in test_data_set_0 beside the model.
With runtime= and no against=, the check is that the runtime agrees with the interpreter, and the result a bug report.

FOLDER gets model.onnx, test_data_set_0 and, for `verify`, reference.onnx. The open model stays as it is, and
a folder where it has one of those names is refused.]],
        example = "rewrite 'Erf(x) => Tanh(x)' force=true\nreduce small",
        args = { { name = "folder", type = "file", optional = true, default = "reduced", help = "Where to save it." } },
        options = {
            { name = "against", type = "version", help = "What `verify` compares with; @0 unless given." },
            CHECK, RUN, INPUTS, RTOL, ATOL, runtime_options.RUNTIME, runtime_options.OPTIMIZER,
        },
        returns = {
            { name = "folder", type = "string", help = "Where it was saved." },
            { name = "nodes_before", type = "integer", help = "The nodes of the model." },
            { name = "nodes", type = "integer", help = "Those of the reproducer." },
            { name = "reference_nodes", type = "integer", help = "Those of what it is compared with." },
            { name = "checks", type = "integer", help = "How often the check ran." },
            { name = "reason", type = "string", help = "What the check says of the reproducer." },
            { name = "runtime", type = "string", help = "Where it ran, as it was given." },
            { name = "optimizer", type = "string", help = "The same." },
        },
        run = run_reduce, show = show_reduction, json = without_models,
    },
}
