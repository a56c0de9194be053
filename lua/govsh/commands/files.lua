-- Opening and saving models.

local door = require "govsh.core.door"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"
local journal = require "govsh.history.journal"
local message = require "govsh.base.message"
local onnx = require "govsh.core.onnx"
local printer = require "govsh.shell.printer"
local state = require "govsh.base.state"
local system = require "govsh.base.system"
local unsaved = require "govsh.shell.unsaved"

---@param path string
---@return string
local function model_in(path)
    return system.stat(path) == "folder" and (path:gsub("/*$", "/model.onnx", 1)) or path
end

---@param model Model
local function warn_of_unreadable_weights(model)
    local problem, count = onnx.unreadable(model)
    if not problem then return end
    local others = count > 1 and (" (and %s)"):format(format.plural(count - 1, "more tensor")) or ""
    message.warn("%s%s; the graph can still be looked at", problem, others)
end

---@param path string
---@return integer
local function file_size(path)
    local kind, size = system.stat(path)
    return kind == "file" and math.tointeger(size) or 0
end

---Opening the same file again loses nothing where the journal has the steps, since they are then offered.
---@param path string
---@return boolean
local function may_open(path)
    local is_again = state.opened and state.opened.file and state.opened.file == system.realpath(path)
    return is_again and journal.is_complete() or unsaved.may_discard "a second `open` drops it"
end

---@param file string
local function run_open(file)
    local path = model_in(file)
    local model = onnx.load(path)
    if not may_open(path) then errors.raise "nothing was opened" end
    history.start(model, path)
    door.hold(path)
    pcall(onnx.check_files) -- what became of the earlier model's files no longer matters
    warn_of_unreadable_weights(model)
    journal.offer()
    return { path = path, opset = model.opset, nodes = model.node_count, bytes = file_size(path) }
end

---@param file string
local function reserve_output(file)
    if not door.is_output(file) or system.terminal "stdout" then return end
    if printer.has_printed then
        errors.raise("cannot save to %s, where results have been printed already; give the lines with -c", file)
    end
    printer.divert()
end

---@param file string
---@param saved govsh.Saved
local function report_side_effects(file, saved)
    if saved.losses then message.warn("%s was saved without its %s", file, saved.losses) end
    if saved.dropped_annotations > 0 then
        message.warn("left out %s of values that are gone", format.plural(saved.dropped_annotations, "annotation"))
    end
    if saved.broke_link then message.note("%s was a link, and is now a file; what it led to is unchanged", file) end
end

---@param file string
---@param options table
local function run_save(file, options)
    local model, name, version = history.resolve(options.version or history.model())
    if history.is_open() and model == history.version().model then version = history.version() end
    if type(options.version) == "string" and not version then door.derive(name) end
    options.is_open_model = history.is_open() and model:related(history.version().model)
    reserve_output(file)
    local saved = onnx.save(model, file, options)
    if version then history.mark_saved(version, file) end
    report_side_effects(file, saved)
    local files = saved.data_files
    return {
        path = file, bytes = saved.bytes, data = files[1], data_files = files[1] and files,
        data_bytes = saved.data_bytes,
    }
end

local function show_saved(data, out)
    local more = data.data and #data.data_files > 1 and (" and %d more"):format(#data.data_files - 1) or ""
    local beside = data.data and (", with %s%s  %s"):format(data.data, more, format.bytes(data.data_bytes)) or ""
    out:line("saved %s  %s%s", data.path, format.bytes(data.bytes), beside)
end

local open = {
    name = "open",
    group = "Files",
    summary = "Open a model, as version @0.",
    help = [[
Reads a binary model, or ONNX's text syntax from a file that ends in .onnxtxt. A folder stands for the model.onnx in it.
The versions of the model that was open before are forgotten.

Weights stay in the file until something needs them. External data is looked for in the model's folder; where it is
missing, the graph can still be looked at. A faulty graph opens too, and `check` names its faults.]],
    example = "open resnet.onnx",
    args = { { name = "file", type = "file", help = "The model." } },
    returns = {
        { name = "path", type = "string", help = "The file that was read." },
        { name = "opset", type = "integer", help = "The version of the default domain, if it is imported." },
        { name = "nodes", type = "integer", help = "How many nodes it has, in subgraphs and functions too." },
        { name = "bytes", type = "integer", help = "The size of the file, without external data." },
    },
    run = run_open,
    show = function(data, out)
        local opset = data.opset and ("opset %d  "):format(data.opset) or ""
        out:line("%s  %s%s  %s", data.path, opset, format.plural(data.nodes, "node"), format.bytes(data.bytes))
    end,
}

local save = {
    name = "save",
    group = "Files",
    summary = "Write the model to a file.",
    help = [[
Writes a binary model, or ONNX's text syntax if the name ends in .onnxtxt. A binary file keeps every field of the
original, also those that govsh does not understand. Text is refused where it cannot hold them all.

It is safe to save over the file that is open: if saving fails or is killed, the old model or the new one is there,
whole. Data that another model needs, such as a copy beside it, is left alone, and the new data gets another name.

Weights go where they were, and outside if the file would pass 2 GiB. External data is written to FILE.data, or with
shard= to FILE.part1.data and so on. Tensors under 1 KiB stay inside, and so do those that runtimes read in place.
/dev/stdout gets the model alone.]],
    example = "save copy.onnx weights=outside strip=true",
    args = { { name = "file", type = "file", help = "Where to write it." } },
    options = {
        { name = "weights", type = "choice", choices = { "auto", "inside", "outside" }, default = "auto",
            help = "Whether weights go in the file or beside it." },
        { name = "shard", type = "bytes", help = "Put the weights outside, in parts of this size or one tensor." },
        { name = "strip", type = "boolean", help = "Leave out all documentation and metadata." },
        { name = "force", type = "boolean", help = "Leave out what cannot be kept, with a warning." },
        { name = "version", type = "version", help = "The version to save, in place of the current one." },
    },
    returns = {
        { name = "path", type = "string", help = "The file that was written." },
        { name = "bytes", type = "integer", help = "Its size." },
        { name = "data", type = "string", help = "The file of external data, if there is one; of several, the first." },
        { name = "data_files", type = "string[]", help = "All of them." },
        { name = "data_bytes", type = "integer", help = "Their size together." },
    },
    run = run_save,
    show = show_saved,
}

local write_file = {
    usage = "write_file(path, text)",
    summary = "Writes a whole file as commands do: never over a model or its data, and as private as the open model.",
    load = function() return system.write_file end,
}

---@type govsh.CommandFile
return { open, save, exports = { write_file = write_file } }
