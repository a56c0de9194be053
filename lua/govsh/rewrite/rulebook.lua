-- The rules and passes that have names: govsh's own, a family to a file, and those in the files that a user loads.

local chunks = require "govsh.base.chunks"
local errors = require "govsh.base.errors"
local state = require "govsh.base.state"
local suggest = require "govsh.base.suggest"
local system = require "govsh.base.system"
local versions = require "govsh.graph.versions"

local rulebook = {}

---@class RuleFile
---@field path string As it was given.
---@field key string The same for every way to spell the path.
---@field entries (Rule|Pass)[]

---@type table<string, (Rule|Pass)[]>
local families = {}
---@type string[]
local family_modules = {}

---Registers each module in a folder as a built-in family. They are loaded when a rule is first asked for.
---@param package_name string
function rulebook.register(package_name)
    local modules = system.modules(package_name)
    table.move(modules, 1, #modules, #family_modules + 1, family_modules)
end

local function builtin_family(module)
    local family = module:match "[^.]*$"
    if not families[family] then
        families[family] = require(module)
        for _, entry in ipairs(families[family]) do
            entry.family = entry.family or family
            entry.file = entry.file or package.searchpath(module, package.path)
            entry.builtin = true
        end
    end
    return families[family]
end

---Built-in ones by family, then the user's. A user's entry hides an earlier one of the same name.
---@param for_optimize? boolean Without the lowerings, which have no stage and take every operator's entry to load.
---@return (Rule|Pass)[]
function rulebook.all(for_optimize)
    local lists, last, all = {}, {}, {}
    for index, module in ipairs(family_modules) do
        lists[index] = for_optimize and module:find "%.lowerings$" and {} or builtin_family(module)
    end
    for _, file in ipairs(state.rule_files) do lists[#lists + 1] = file.entries end
    for _, list in ipairs(lists) do
        for _, entry in ipairs(list) do last[entry.name] = entry end
    end
    for _, list in ipairs(lists) do
        for _, entry in ipairs(list) do all[#all + 1] = last[entry.name] == entry and entry or nil end
    end
    return all
end

---@param name string
---@return Rule|Pass|nil
function rulebook.get(name)
    for _, entry in ipairs(rulebook.all()) do
        if entry.name == name then return entry end
    end
end

---@param name string
---@return (Rule|Pass)[] entries None if there is no such family.
function rulebook.family(name)
    local entries = {}
    for _, entry in ipairs(rulebook.all()) do entries[#entries + 1] = entry.family == name and entry or nil end
    return entries
end

---Raises the error for a name that nothing has.
---@param name string
function rulebook.refuse(name)
    local names = {}
    for _, entry in ipairs(rulebook.all()) do
        names[entry.name] = true
        names[entry.family] = true
    end
    errors.raise("there is no rule or pass '%s'%s", name, suggest.hint(name, names, "; `passes` lists them"))
end

---@param name string Of a rule, a pass or a family.
---@return (Rule|Pass)[] entries At least one.
function rulebook.find(name)
    local entries = { rulebook.get(name) }
    if #entries == 0 then entries = rulebook.family(name) end
    if #entries == 0 then rulebook.refuse(name) end
    return entries
end

local function named_or_written(text)
    local named = text:find "^[%w_-]+$" and rulebook.get(text)
    if named and not named.from then errors.raise("%s is a pass, which has no pattern; run it with `pass`", text) end
    if not named and #text > 3 and text:find "^%l[%w_]*$" then rulebook.refuse(text) end
    return named or { from = text }
end

---What a user gave as a rule or a pattern: text, a table, or the name of a loaded rule.
---@param given any
---@return Rule
function rulebook.rule_of(given)
    if type(given) ~= "string" and not (type(given) == "table" and given.from) then
        errors.raise "expected a pattern, or a table with `from`"
    end
    state.last_rule = type(given) == "string" and named_or_written(given) or given --[[@as Rule]]
    return state.last_rule
end

---- A user's files ----

---A table does not know where it was written, so look for its name or its pattern, or ask one of its functions.
local function line_of(entry, source, start)
    for _, field in ipairs { "name", "from", "to" } do
        for _, quote in ipairs(type(entry[field]) == "string" and { '"', "'" } or {}) do
            local literal = quote .. entry[field] .. quote
            local at = source:find(literal, start, true) or source:find(literal, 1, true)
            if at then return select(2, source:sub(1, at):gsub("\n", "")) + 1, at + 1 end
        end
    end
    local code = entry.run or entry.where or entry.to
    return type(code) == "function" and debug.getinfo(code, "S").linedefined or 1, start
end

local function check_entry(entry, seen)
    if type(entry.name) ~= "string" or not entry.name:find "^[%w_][%w_-]*$" then
        errors.raise "a rule or a pass needs a `name` of letters, digits, _ and -"
    elseif seen[entry.name] then
        errors.raise("line %d has this name already", seen[entry.name])
    end
    seen[entry.name] = entry.line
    require("govsh.rewrite.rule").check(entry, versions.is_open() and versions.model() or nil)
end

local function run_file(path, chunk)
    local package_path = package.path
    local _ <close> = setmetatable({}, { __close = function() package.path = package_path end })
    package.path = (path:match "^.*/" or "./") .. "?.lua;" .. package_path
    local given = chunk()
    if type(given) ~= "table" then
        errors.raise("%s must end with a list of rules and passes; `help use` shows one", path)
    end
    return (given.name or given.from or given.run) and { given } or given
end

---Defines a file's operators, and adds the rules that lower them to its own.
local function define_operators(given, path)
    if given.operators == nil then return end
    for _, lowering in ipairs(require("govsh.rewrite.operators").define(given.operators, path)) do
        given[#given + 1] = lowering
    end
    require("govsh.pattern.signature").forget()
    require("govsh.graph.builder.forms").forget()
end

local function read_entries(given, path, source)
    local entries, seen, start = {}, {}, 1
    local family = path:match "([^/]*)$":gsub("%.[Ll][Uu][Aa]$", "")
    for index, written in ipairs(given) do
        if type(written) ~= "table" then
            errors.raise("%s: item %d is a %s, not a table", path, index, type(written))
        end
        local entry = {}
        for key, value in pairs(written) do entry[key] = value end
        entry.family = family
        entry.file = path
        entry.builtin = nil
        entry.line, start = line_of(entry, source, start)
        local ok, problem = pcall(check_entry, entry, seen)
        if not ok then
            local name = type(entry.name) == "string" and entry.name or "item " .. index
            errors.raise("%s:%d: %s: %s", path, entry.line, name, errors.message(problem))
        end
        entries[index] = entry
    end
    return entries
end

---Loads a file, in the place of what it held before. After an error its earlier rules stay.
---@param path string
---@param define_command fun(entry: govsh.Command)
---@return (Rule|Pass)[] entries
---@return boolean reloaded
function rulebook.use(path, define_command)
    local chunk, source = chunks.of_file(path)
    local given = run_file(path, chunk)
    define_operators(given, path)
    for _, entry in ipairs(given.commands or {}) do define_command(entry) end
    local file = { path = path, key = system.realpath(path) or path, entries = read_entries(given, path, source) }
    for index, earlier in ipairs(state.rule_files) do
        if earlier.key == file.key then
            state.rule_files[index] = file
            return file.entries, true
        end
    end
    state.rule_files[#state.rule_files + 1] = file
    return file.entries, false
end

return rulebook
