-- The conditions in the Lua code of the rules, and that code with a call around each.

-- Debian installs luacheck, whose parser reads Lua 5.4, for Lua 5.1 alone.
package.path = package.path .. ";/usr/share/lua/5.1/?.lua"
local decoder = require "luacheck.decoder"
local parser = require "luacheck.parser"
local system = require "govsh.base.system"

local source = {}

---@class Condition
---@field file SourceFile
---@field node table Its syntax tree.
---@field text string
---@field line integer
---@field neutral boolean What stands in its place once it is deleted.
---@field may_be_value boolean It is a condition only if it turns out to give booleans.
---@field statement table The innermost one that holds it.

---@class SourceFile
---@field module string
---@field path string
---@field text string
---@field tree table
---@field comments {line: integer, contents: string}[]
---@field units table<string, table> Its top-level definitions, by name.
---@field imports table<string, string> Modules, by the local's name.
---@field conditions Condition[]

-- Of `govsh.graph`, those that say whether a rule may fire. The others build.
local HELPERS = { queries = true, parts = true, sensitivity = true, weights = true }

local function is_followed(module)
    return module:find "^govsh%.rules%." or HELPERS[module:match "^govsh%.graph%.(.*)"]
end

local function walk(node, visit)
    visit(node)
    for _, child in ipairs(node) do
        if type(child) == "table" then walk(child, visit) end
    end
end

local function required_by(node) return node.tag == "Call" and node[1][1] == "require" and node[2][1] end

local function note_definition(file, statement)
    local target, value = statement[1][1], statement[2] and statement[2][1]
    if value and required_by(value) then
        file.imports[target[1]] = required_by(value)
    else
        file.units[target.tag == "Index" and "." .. target[2][1] or target[1]] = statement
    end
end

local function read(module)
    local path = assert(package.searchpath(module, package.path))
    local file = { module = module, path = path, text = system.read_file(path), units = {}, imports = {} }
    file.conditions, file.tree, file.comments = {}, parser.parse(decoder.decode(file.text))
    for _, statement in ipairs(file.tree) do
        local defines = statement.tag == "Local" or statement.tag == "Localrec" or statement.tag == "Set"
        if defines then note_definition(file, statement) end
    end
    return file
end

---- Which expressions are conditions ----

local function add(scope, node, neutral, may_be_value)
    local file = scope.file
    table.insert(file.conditions, {
        file = file, node = node, line = node.line, neutral = neutral, may_be_value = may_be_value,
        statement = scope.statement, text = file.text:sub(node.offset, node.end_offset):gsub("%s+", " "),
    })
end

local function operator_of(node) return node.tag == "Op" and node[1] end

local function unwrapped(node) return node.tag == "Paren" and unwrapped(node[1]) or node end

local in_code

---Each part of a test that can be left out so that the test gives `neutral` more often.
local function in_test(scope, node, neutral, is_part)
    local inner = unwrapped(node)
    local operator = operator_of(inner)
    if operator == "not" then return in_test(scope, inner[2], not neutral, is_part) end
    local count, splits = #scope.file.conditions, operator == (neutral and "and" or "or")
    if operator == "and" or operator == "or" then
        in_test(scope, inner[2], neutral, not splits)
        in_test(scope, inner[3], neutral, not splits)
    end
    if not is_part and #scope.file.conditions == count then add(scope, inner, neutral, false) end
end

local MAY_TEST = { Call = true, Invoke = true, Id = true, Index = true }
local COMPARISONS = { eq = true, ne = true, lt = true, le = true, gt = true, ge = true, ["not"] = true }

local function is_text(node)
    return node.tag == "String" or operator_of(node) and operator_of(node) ~= "not" and is_text(node[#node])
end

---A call that is given the builder or its model does the rule's work, and its `true` says that this is done.
local function edits(node)
    for _, operand in ipairs(node.tag ~= "Index" and node or {}) do
        local base = operand.tag == "Index" and operand[1] or operand
        if base.tag == "Id" and base[1] == "b" then return true end
    end
end

---In `a and b or c`, `a` is a condition, and `b` and `c` may be.
local function in_value(scope, node, is_answer)
    local inner = unwrapped(node)
    local operator = operator_of(inner)
    if operator == "and" then
        in_test(scope, inner[2], true)
        in_value(scope, inner[3], true)
    elseif operator == "or" then
        in_value(scope, inner[2])
        in_value(scope, inner[3])
    elseif is_answer and COMPARISONS[operator] then
        in_test(scope, inner, true)
    else
        if is_answer and MAY_TEST[inner.tag] and not edits(inner) then add(scope, inner, true, true) end
        for _, child in ipairs(inner) do in_code(scope, child) end
    end
end

---Whether a block ends the work with a plain answer, rather than doing what the test allows.
local function is_refusal(block)
    local last = block[#block]
    if not last then return false end
    if last.tag == "Call" then return last[1].tag == "Index" and last[1][2][1] == "decline" end
    local answer = last.tag == "Return" and (last[1] or { tag = "Nil" })
    return answer and (answer.tag == "Nil" or answer.tag == "False" or answer.tag == "True" or answer[1] == "unm")
end

---An early return with some other answer may be the work that its test allows, or a way out before the work.
local function in_branch(scope, test, block)
    local returns = block[1] and block[#block].tag == "Return"
    if returns or is_refusal(block) then in_test(scope, test, false) end
    if not is_refusal(block) then in_test(scope, test, true) end
end

local function in_statement(scope, node)
    if node.tag == "Return" then
        if node[1] then in_value(scope, node[1], true) end
    elseif node.tag == "If" or node.tag == "While" then
        for index, child in ipairs(node) do
            local block = index % 2 == 1 and node[index + 1]
            if block then in_branch(scope, child, block) else in_code(scope, child) end
        end
    else
        for _, child in ipairs(node) do in_code(scope, child) end
    end
end

local STATEMENTS = { Return = true, If = true, While = true, Local = true, Set = true, Forin = true, Fornum = true }

function in_code(scope, node)
    if type(node) ~= "table" then return end
    if STATEMENTS[node.tag] then return in_statement({ file = scope.file, statement = node }, node) end
    local operator = operator_of(node)
    if operator == "and" or operator == "or" then return not is_text(node) and in_value(scope, node) end
    for _, child in ipairs(node) do in_code(scope, child) end
end

---- What the rules reach ----

local function is_pass(entry)
    for _, field in ipairs(entry) do
        if field.tag == "Pair" and field[1][1] == "run" then return true end
    end
end

local function reach(files, file, unit)
    if not unit or unit.is_reached then return end
    unit.is_reached = true
    in_code({ file = file, statement = unit }, unit)
    walk(unit, function(node)
        local module = node.tag == "Index" and (required_by(node[1]) or file.imports[node[1][1]])
        if module and is_followed(module) then
            files[module] = files[module] or read(module)
            reach(files, files[module], files[module].units["." .. node[2][1]])
        elseif node.tag == "Id" or node.tag == "Index" and node[1][1] == file.module:match "[^.]*$" then
            reach(files, file, file.units[node.tag == "Id" and node[1] or "." .. node[2][1]])
        end
    end)
end

---The files that hold the rules and their helpers, each with the conditions that some rule may come to.
---@param modules string[] Families of rules.
---@return table<string, SourceFile>
function source.files(modules)
    local files = {}
    for _, module in ipairs(modules) do
        local file = read(module)
        files[module] = file
        for _, entry in ipairs(file.tree[#file.tree][1]) do
            if not is_pass(entry) then reach(files, file, entry) end
        end
    end
    return files
end

---The tables that start empty, but for the module itself, remember answers, which a deletion must not find there.
local function caches_of(file)
    local names, returned = {}, file.tree[#file.tree][1][1]
    for _, statement in ipairs(file.tree) do
        for index, value in ipairs((statement.tag == "Local" or statement.tag == "Set") and statement[2] or {}) do
            local made, target = value.tag == "Call" and value[2] or value, statement[1][index]
            local name = file.text:sub(target.offset, target.end_offset)
            if made.tag == "Table" and #made == 0 and name ~= returned then table.insert(names, name) end
        end
    end
    return names
end

---The file's code, where condition N reads `GUARD(N, CONDITION)`, and `CACHES(...)` is called with its caches.
---@param file SourceFile
---@return string
function source.instrumented(file)
    local starts, before, after, pieces = {}, {}, {}, {}
    for index, condition in ipairs(file.conditions) do
        local first, last = condition.node.offset, condition.node.end_offset
        table.insert(starts, { at = first, last = last, index = index })
        after[last] = (after[last] or "") .. ")"
    end
    -- Of conditions that start together, the longest is outermost.
    table.sort(starts, function(a, b) return a.last > b.last end)
    for _, start in ipairs(starts) do
        before[start.at] = (before[start.at] or "") .. (" GUARD(%d, "):format(start.index)
    end
    before[file.tree[#file.tree].offset] = ("CACHES(%s) "):format(table.concat(caches_of(file), ", "))
    for at = 1, #file.text do pieces[at] = (before[at] or "") .. file.text:sub(at, at) .. (after[at] or "") end
    return "local GUARD, CACHES = ...; " .. table.concat(pieces)
end

return source
