-- What `set` changes. A file of commands defines the settings that are its own.

local arguments = require "govsh.base.arguments"
local errors = require "govsh.base.errors"
local state = require "govsh.base.state"
local suggest = require "govsh.base.suggest"
local system = require "govsh.core.system"

local settings = {}

---@class govsh.Setting: govsh.Parameter
---@field default_text? string how the manual gives a default that depends on the machine

---@type table<string, govsh.Setting>
settings.definitions = {}

local watchers = {}

---@param definition govsh.Setting
function settings.define(definition)
    settings.definitions[definition.name] = definition
    state.settings[definition.name] = definition.default
    watchers[definition.name] = {}
end

local function definition_of(name)
    return settings.definitions[name]
        or errors.raise("no setting '%s'%s", name, suggest.hint(name, settings.definitions, "; `set` lists them"))
end

---@param name string
---@return any
function settings.get(name)
    return state.settings[definition_of(name).name]
end

local function store(name, value)
    state.settings[name] = value
    for _, watcher in ipairs(watchers[name]) do
        watcher(value)
    end
end

---Changes all of these settings, or none. The empty word restores a default.
---@param changes table<string, any>
function settings.set(changes)
    local checked = {}
    for name, value in pairs(changes) do
        local definition = definition_of(name)
        checked[name] = { definition.default }
        if value ~= "" then checked[name][1] = arguments.read(definition, value, name) end
    end
    for name, value in pairs(checked) do
        store(name, value[1])
    end
end

---Calls `watcher` with a setting's value, now and after each change.
---@param name string
---@param watcher fun(value: any)
function settings.watch(name, watcher)
    watcher(settings.get(name))
    table.insert(watchers[name], watcher)
end

---Calls `body` with some settings changed, and puts them back however it ends.
---@param changes table<string, any>
---@param body function
---@return any ...
function settings.with(changes, body, ...)
    local before = {}
    for name in pairs(changes) do
        before[name] = settings.get(name)
    end
    local _ <close> = setmetatable({}, {
        __close = function()
            for name in pairs(changes) do
                store(name, before[name])
            end
        end,
    })
    settings.set(changes)
    return body(...)
end

settings.define {
    name = "verify", type = "choice", choices = { "on", "off" }, default = "on",
    help = "Check each change as it is made. With off, changes are left unchecked.",
}
settings.define {
    name = "loadable", type = "boolean", default = true,
    help = "If onnxruntime has a CPU kernel for each node, have `optimize`, `convert` and `lower` keep it so.",
}
settings.define {
    name = "seed", type = "integer", default = 0, help = "The seed of made-up inputs and of random operators.",
}
settings.define {
    name = "threads", type = "integer", min = 1, max = 1024, default = system.cores(), default_text = "all cores",
    help = "The threads that evaluation may use. Results are the same for any number.",
}
settings.define {
    name = "memory", type = "bytes", min = 1, default = system.memory() // 2, default_text = "half of the machine's",
    help = "The most memory that one evaluation may take.",
}
settings.define {
    name = "color", type = "choice", choices = { "auto", "on", "off" }, default = "auto",
    help = "Colour in the output. With auto: on a terminal, unless NO_COLOR is set.",
}
settings.define {
    name = "pager", type = "boolean", default = true,
    help = "At the prompt, show output that is taller than the terminal through $PAGER, or less.",
}

return settings
