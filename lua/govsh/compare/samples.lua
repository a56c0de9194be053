-- Many real inputs from a folder. They are read one at a time, whenever they are needed.

local errors = require "govsh.base.errors"
local eval = require "govsh.core.eval"
local format = require "govsh.base.format"
local inputs = require "govsh.compare.inputs"
local lists = require "govsh.base.lists"
local message = require "govsh.base.message"
local state = require "govsh.base.state"
local statistics = require "govsh.core.statistics"
local system = require "govsh.base.system"
local tensor = require "govsh.core.tensor"
local tensor_files = require "govsh.tensor.files"

local samples = {}

---@type govsh.Parameter The option of each command that takes samples.
samples.OPTION = {
    name = "samples", type = "file",
    help = "A folder of real inputs, a .npz file or a test-data folder each; by default those that `input` has.",
}

---@class govsh.Samples
---@field folder string As the user gave it.
---@field names string[] Of the files or folders in it; "" where the folder is itself the one sample.
---@field count integer
---@field package root string The folder's absolute path.
---@field package model Model The one whose inputs the files name.
local Samples = {}
Samples.__index = Samples

---@param index integer
---@return string path For messages.
function Samples:place(index)
    return self.names[index] == "" and self.folder or self.folder:gsub("/*$", "/", 1) .. self.names[index]
end

---An input is followed through a renaming, and by name into any other model.
---@param input Value
---@param origin Model
---@return string
local function stored_name(input, origin)
    local same = origin:related(input.model) and origin:value(input.id)
    return same and same.is_input and same.name or input.name
end

---`convert interface=true` changes the width of an input, and not what it means.
---@param datum Datum
---@param input Value
---@param origin Model
---@return Datum
local function as_converted(datum, input, origin)
    local was = origin:value(stored_name(input, origin))
    if type(datum) == "table" or not input.dtype or not was or was.dtype ~= datum.dtype then return datum end
    local is_same_kind = tensor.dtype(input.dtype).kind == tensor.dtype(datum.dtype).kind
    return is_same_kind and input.dtype ~= datum.dtype and datum:cast(input.dtype) or datum
end

---@param set govsh.Samples
---@param index integer
---@param model Model
---@return table<string, Datum>
local function read(set, index, model)
    local stored, unused = tensor_files.read_some_inputs(set.root .. "/" .. set.names[index], set.model)
    local feeds = {}
    for _, input in ipairs(inputs.of(model)) do
        local datum = stored[stored_name(input, set.model)]
        if datum and statistics.of(datum).nan > 0 then errors.raise('"%s" holds NaN', input.name) end
        feeds[input.name] = datum and as_converted(datum, input, set.model) or (inputs.spec(input) or {}).data
        if not feeds[input.name] and not input.weight then
            local hint = unused[1] and ", and has no use for " .. format.list(unused, 4) or ""
            errors.raise('it lacks the input "%s"%s', input.name, hint)
        end
    end
    eval.check_feeds(model, feeds)
    return feeds
end

---A sample's data, with what `input` has fixed for the inputs that it lacks. A bad one raises an error that names it.
---@param index integer
---@param model Model The one that they were opened for, or another with such inputs.
---@return table<string, Datum> feeds By the names in `model`.
function Samples:read(index, model)
    local ok, feeds = pcall(read, self, index, model)
    if ok then return feeds end
    if system.interrupted() or errors.status(feeds) == errors.INTERRUPTED then errors.interrupt() end
    return errors.raise("the sample %s cannot be used: %s", self:place(index), errors.message(feeds))
end

---@param index integer
---@param model Model
---@return table<string, Datum>? feeds Absent if that sample does not suit this model, as after `dim` or `port`.
function Samples:try(index, model)
    local ok, feeds = pcall(self.read, self, index, model)
    if not ok and errors.status(feeds) == errors.INTERRUPTED then errors.interrupt() end
    return ok and feeds or nil
end

---`for index, feeds in set:each(model, "calibrating") do`, which shows how far it has come.
---@param model Model
---@param activity string
---@return fun(): integer?, table<string, Datum>
function Samples:each(model, activity)
    local index = 0
    return function()
        index = index + 1
        message.sample_progress(activity, index, self.count)
        if index > self.count then return nil, {} end
        return index, self:read(index, model)
    end
end

---@param keeps fun(index: integer): any
---@return govsh.Samples
function Samples:filter(keeps)
    local names = {}
    for index, name in ipairs(self.names) do
        if keeps(index) then table.insert(names, name) end
    end
    local part = { folder = self.folder, root = self.root, model = self.model, names = names, count = #names }
    return setmetatable(part, Samples)
end

---Parts them evenly, since a folder is often sorted by class or by length.
---@param count integer
---@return govsh.Samples chosen That many, or all if there are no more.
---@return govsh.Samples rest
function Samples:split(count)
    local function is_chosen(index)
        return count >= self.count or index * count // self.count > (index - 1) * count // self.count
    end
    return self:filter(is_chosen), self:filter(function(index) return not is_chosen(index) end)
end

---@param model Model
---@return string? problem Why the first sample that does not suit it does not.
function Samples:problem(model)
    local ok, problem = pcall(function()
        for _ in self:each(model, "reading") do end
    end)
    if not ok and errors.status(problem) == errors.INTERRUPTED then errors.interrupt() end
    return not ok and errors.message(problem) or nil
end

---@param name string
local function is_one_tensor(name)
    return name:lower():find "%.npy$" or name:lower():find "%.pb$"
end

---An empty folder counts, so that it is named as a bad sample.
---@param path string
local function is_test_data(path)
    local names = system.names(path)
    return not names[1] or lists.filter(names, is_one_tensor)[1] ~= nil
end

---So that test_data_set_2 comes before test_data_set_10.
---@param name string
---@return string
local function sort_key(name)
    return name:gsub("%d+", function(digits) return ("0"):rep(20 - #digits) .. digits end) .. "\0" .. name
end

---Loose tensors are a sample each if the model needs one input, and else the inputs of one sample.
---@param folder string
---@param model Model
---@return string[]
local function sample_names(folder, model)
    local whole, loose, keys = {}, {}, {}
    for _, name in ipairs(system.names(folder)) do
        local path = folder .. "/" .. name
        local is_folder = system.stat(path) == "folder"
        local is_whole = is_folder and is_test_data(path) or not is_folder and name:lower():find "%.npz$"
        local is_loose = not is_folder and is_one_tensor(name) and not name:find "^output_%d+%."
        if not name:find "^%." and (is_whole or is_loose) then
            table.insert(is_whole and whole or loose, name)
            keys[name] = sort_key(name)
        end
    end
    local needed = lists.filter(inputs.of(model), function(input) return not input.weight end)
    if not whole[1] and loose[1] and #needed > 1 then return { "" } end
    local names = whole[1] and whole or loose
    table.sort(names, function(a, b) return keys[a] < keys[b] end)
    return names
end

---Reads each sample once, so that a bad one is named before any work starts.
---@param folder string
---@param model Model
---@return govsh.Samples
function samples.open(folder, model)
    local kind = system.stat(folder)
    if not kind then errors.raise("there is no folder %s", folder) end
    if kind ~= "folder" then errors.raise("%s is no folder of samples; one file is given as inputs=", folder) end
    local names = sample_names(folder, model)
    if not names[1] then errors.raise("%s holds no .npz file and no test-data folder", folder) end
    local set = { folder = folder, root = system.realpath(folder), model = model, names = names, count = #names }
    local problem = setmetatable(set, Samples):problem(model)
    return problem and errors.raise("%s", problem) or set
end

---@param set? govsh.Samples Without one, there are none again.
function samples.fix(set)
    state.fixed.samples = set
end

---@return govsh.Samples? set What `input samples=` has fixed.
function samples.fixed()
    return state.fixed.samples
end

---The samples for a command: those of its own option, or else those that are fixed. All of them suit the model.
---@param model Model
---@param folder? string
---@return govsh.Samples?
function samples.find(model, folder)
    if folder then return samples.open(folder, model) end
    local set = samples.fixed()
    local problem = set and set:problem(model)
    return problem and errors.raise("%s\n`input samples clear=true` forgets the samples", problem) or set
end

return samples
