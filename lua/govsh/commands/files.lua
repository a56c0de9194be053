-- Opening and saving models.

local format = require "govsh.base.format"
local message = require "govsh.base.message"
local system = require "govsh.base.system"
local unsaved = require "govsh.shell.unsaved"

---@param path string
---@return string
local function model_in(path)
    return system.stat(path) == "folder" and (path:gsub("/*$", "/model.onnx", 1)) or path
end

---@param model Model
local function warn_of_unreadable_weights(model)
    local problem, count = require("govsh.core.onnx").unreadable(model)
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
    run = function(file)
        local path = model_in(file)
        local onnx = require "govsh.core.onnx"
        local model = onnx.load(path)
        if not unsaved.may_discard "a second `open` drops it" then error("nothing was opened", 0) end
        require("govsh.history").start(model, path)
        pcall(onnx.check_files) -- what became of the earlier model's files no longer matters
        warn_of_unreadable_weights(model)
        return { path = path, opset = model.opset, nodes = model.node_count, bytes = file_size(path) }
    end,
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
original, also those that govsh does not understand. It is safe to save over the file that is open: if saving fails or
is killed, the old file and its data stay whole.

Weights go where they were, and outside if the file would pass 2 GiB. External data is written to FILE.data, and
tensors under 1 KiB stay inside.]],
    example = "save copy.onnx weights=outside strip=true",
    args = { { name = "file", type = "file", help = "Where to write it." } },
    options = {
        { name = "weights", type = "choice", choices = { "auto", "inside", "outside" }, default = "auto",
            help = "Whether weights go in the file or beside it." },
        { name = "strip", type = "boolean", help = "Leave out all documentation and metadata." },
        { name = "version", type = "version", help = "The version to save, in place of the current one." },
    },
    returns = {
        { name = "path", type = "string", help = "The file that was written." },
        { name = "bytes", type = "integer", help = "Its size." },
        { name = "data", type = "string", help = "The file of external data, if there is one." },
        { name = "data_bytes", type = "integer", help = "Its size." },
    },
    run = function(file, options)
        local history = require "govsh.history"
        local model = options.version and history.resolve(options.version) or history.model()
        local saved = require("govsh.core.onnx").save(model, file, options)
        if history.is_open() and model == history.version().model then history.mark_saved() end
        if saved.lossy then
            message.warn "the text syntax cannot hold sparse tensors, nor notes on graphs, nodes and values"
        end
        return { path = file, bytes = saved.bytes, data = saved.data, data_bytes = saved.data_bytes }
    end,
    show = function(data, out)
        local beside = data.data and (", with %s  %s"):format(data.data, format.bytes(data.data_bytes)) or ""
        out:line("saved %s  %s%s", data.path, format.bytes(data.bytes), beside)
    end,
}

return { open, save }
