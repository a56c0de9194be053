-- The small models that are written for a rule: instances, on which it must fire, and near misses, on which it must
-- not. They stand in the rule's own fields, or in the file NAME.tests beside its NAME.lua. See docs/testing-rules.md.

local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local system = require "govsh.base.system"

local instances = {}

local MOST_SPELLINGS, LONGEST_TEXT = 1000, 1 << 16

---@class Written
---@field text string A pattern, perhaps after `opset N:`, or a model in ONNX's text syntax.
---@field fires boolean It is an instance, not a near miss.
---@field is_provable boolean It is an instance that `prove` takes too.
---@field place string Where it is written.
---@field leaves? string The operators that must be left once constants are folded, in order.

---@type table<string, {source: string, by_rule: table<string, Written[]>}>
local files = {}

---Each way to choose among the alternatives in `{a|b}`. Braces without a bar are ONNX's own.
local function spell_out(text, spellings)
    local before, choices, after = text:match "^(.-){([^{}|]*|[^{}]*)}(.*)$"
    if not choices then
        if #spellings == MOST_SPELLINGS then errors.raise("it has more than %d spellings", MOST_SPELLINGS) end
        table.insert(spellings, text)
        return spellings
    end
    for choice in (choices .. "|"):gmatch "([^|]*)|" do spell_out(before .. choice .. after, spellings) end
    return spellings
end

local function with_macros(text, macros)
    local expanded = text:gsub("%$([%w_]*)", function(name)
        return macros[name] or errors.raise("$%s is not defined above; write %s = TEXT", name, name)
    end)
    if #expanded > LONGEST_TEXT then errors.raise("it is longer than %d bytes", LONGEST_TEXT) end
    return expanded
end

---Lines without their comments, each joined with the indented ones after it.
---@return {text: string, line: integer}[]
local function statements_of(source)
    local statements, number = {}, 0
    for line in (source .. "\n"):gmatch "([^\n]*)\n" do
        local text = line:gsub("^%s*#.*", ""):gsub("%s#%s.*", ""):match "^%s*(.-)%s*$"
        local last = statements[#statements]
        number = number + 1
        if text ~= "" and last and line:find "^%s" and not text:find "^[+~-]%s" then
            last.text = last.text .. " " .. text
        elseif text ~= "" then
            table.insert(statements, { text = text, line = number })
        end
    end
    return statements
end

local function add_written(list, text, sign, place)
    local fires = sign ~= "-"
    local model, leaves = text:match "^(.-)%s*=>%s*([%w_. ]*)$"
    if leaves and not fires then errors.raise "a near miss stays as it is, so it has no =>" end
    for _, spelling in ipairs(spell_out(model or text, {})) do
        list[#list + 1] = { text = spelling, fires = fires, is_provable = sign == "+", place = place, leaves = leaves }
    end
end

local function read_statement(file, text, place)
    local rule, macro, body = text:match "^([%w_-]+):$", text:match "^([%w_]+)%s*=%s*(.*)$"
    local sign, model = text:match "^([+~-])%s*(.*)$"
    if rule then
        file.by_rule[rule] = file.by_rule[rule] or {}
        file.current = file.by_rule[rule]
    elseif macro then
        file.macros[macro] = with_macros(body, file.macros)
    elseif not sign then
        errors.raise "expected `RULE:`, `+ INSTANCE`, `- NEAR MISS` or `NAME = TEXT`"
    elseif not file.current then
        errors.raise "it belongs to no rule; write `RULE:` above it"
    else
        add_written(file.current, with_macros(model, file.macros), sign, place)
    end
end

---@param rule_file string
---@return table<string, Written[]> by_rule What the file of tests beside it holds, if there is one.
function instances.beside(rule_file)
    local path = rule_file:gsub("%.[Ll][Uu][Aa]$", "") .. ".tests"
    if not system.realpath(path) then return {} end
    local source = system.read_file(path)
    if files[path] and files[path].source == source then return files[path].by_rule end
    local file = { source = source, by_rule = {}, macros = {} }
    for _, statement in ipairs(statements_of(format.clean(source))) do
        local place = ("%s:%d"):format(path, statement.line)
        local ok, problem = pcall(read_statement, file, statement.text, place)
        if not ok then errors.raise("%s: %s", place, errors.message(problem)) end
    end
    files[path] = file
    return file.by_rule
end

local function add_field(list, rule, field, noun)
    local given = rule[field] or {}
    for index, text in ipairs(type(given) == "table" and given or { given }) do
        local place = ("%s %d of %s"):format(noun, index, require("govsh.rewrite.rule").label(rule))
        if type(text) ~= "string" then errors.raise("%s: it is a %s, but must be text", place, type(text)) end
        add_written(list, text, field == "instances" and "+" or "-", place)
    end
end

---@param rule Rule
---@return Written[]
function instances.of(rule)
    local list = {}
    add_field(list, rule, "instances", "instance")
    add_field(list, rule, "near_misses", "near miss")
    local beside = rule.file and instances.beside(rule.file)[rule.name] or {}
    return table.move(beside, 1, #beside, #list + 1, list)
end

return instances
