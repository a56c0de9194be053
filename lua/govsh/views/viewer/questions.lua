-- All that the page can ask, as entries like those of commands. None changes anything, and none takes a path.

local comparison = require "govsh.views.viewer.comparison"
local details = require "govsh.views.viewer.details"
local errors = require "govsh.base.errors"
local finding = require "govsh.views.viewer.finding"
local history = require "govsh.history"
local picture = require "govsh.views.picture"

local questions = {}

---The steps, and the passes on the way to one of them or to the current version. Each comes after its parent.
---@return Version[]
function questions.versions()
    local listed, is_listed = {}, {}
    local function add(version)
        if not version or is_listed[version] then return end
        add(version.parent)
        is_listed[version] = true
        listed[#listed + 1] = version
    end
    for _, step in ipairs(history.versions()) do
        add(step)
    end
    add(history.version())
    return listed
end

---@param name any
---@return Version
local function version_named(name)
    local number = type(name) == "string" and name:match "^@%d+%.?%d*$"
    return number and history.find(number) or errors.raise("there is no version %s", tostring(name))
end

---@param color string
---@param version Version
---@param against Version
---@return table
local function measure(color, version, against)
    local feeds, is_made_up = require("govsh.views.viewer.inputs").of_last_run(version.model)
    -- The range over all inputs says more than the range on some that were made up.
    local inputs = not (color == "range" and is_made_up) and feeds or nil
    local numbers = require("govsh.views.picture.numbers").measure(color, version.model,
        { version = version, against = against, inputs = inputs })
    local amounts = {}
    for id, amount in pairs(numbers.amounts) do
        amounts[#amounts + 1] = ("%d:%s"):format(id, amount < math.huge and ("%.6g"):format(amount) or "Infinity")
    end
    table.sort(amounts)
    return {
        summary = numbers.summary, amounts = table.concat(amounts, ","), adds_up = numbers.figure.adds_up,
        decades = numbers.figure.decades, culprit = numbers.highlighted and details.link(numbers.highlighted[1]),
    }
end

local function list_versions()
    local versions = questions.versions()
    local log = require("govsh.history.log").steps(versions)
    for index, row in ipairs(log.versions) do
        row.nodes = versions[index].model.node_count
        row.summary = row.summary or versions[index].step and "unchecked (only its whole step is checked)"
    end
    log.title = picture.file_name(history.path())
    return log
end

local COLORS = { "time", "arithmetic", "memory", "weights", "range", "error" }
local TYPES = {
    version = "string", against = "string", graph = "integer", open = "list", closed = "list", reveal = "list",
    details = "boolean", node = "integer", value = "integer", values = "list", text = "string", index = "integer",
    instance = "integer", color = "choice",
}
local ITEMS = { open = "string", closed = "string", reveal = "integer", values = "integer" }
local REQUIRED = { node = true, value = true, text = true }

---@type table<string, govsh.Command|{is_slow: boolean?}>
questions.table = {}

---@param name string
---@param option_names string
---@param answer fun(version: Version, options: table): table
---@param is_slow? boolean It may run the model or read large weights.
local function define(name, option_names, answer, is_slow)
    local options = {}
    for option in option_names:gmatch "%S+" do
        options[#options + 1] = {
            name = option, type = TYPES[option], choices = option == "color" and COLORS or nil,
            of = ITEMS[option],
        }
    end
    local function run(given)
        for _, option in ipairs(options) do
            local key = option.name
            if REQUIRED[key] and not given[key] then errors.raise("%s needs `%s`", name, key) end
        end
        return answer(given.version and version_named(given.version) or history.version(), given)
    end
    questions.table[name] = { name = name, args = {}, options = options, run = run, is_slow = is_slow }
end

define("versions", "", list_versions)
define("model", "version", function(version) return details.model(version.model) end)
define("picture", "version graph open closed reveal details", function(version, options)
    return require("govsh.views.viewer.graph").picture(version.model, options)
end)
define("node", "version node", function(version, options) return details.node(version, options.node) end)
define("value", "version value", function(version, options) return details.value(version.model, options.value) end)
define("search", "version text", function(version, options) return finding.search(version.model, options.text) end)
define("touched", "version against", function(version, options)
    return comparison.touched(version_named(options.against), version)
end)
define("changes", "version against", function(version, options)
    return comparison.list(version_named(options.against), version)
end)
define("change", "version against index instance", function(version, options)
    return comparison.change(version_named(options.against), version, options.index or 0, options.instance or 0)
end)
define("elements", "version values", function(version, options)
    return details.elements(version, options.values or {})
end, true)
define("numbers", "version against color", function(version, options)
    return measure(options.color or "weights", version, version_named(options.against or "@0"))
end, true)

return questions
