-- The reference of the Lua types that scripts meet, read from the annotations in lua/meta.

local format = require "govsh.base.format"
local host = require "govsh.core.host"
local lpeg = require "lpeg"
local system = require "govsh.base.system"

local types = {}

---@class govsh.TypePage
---@field prose string
---@field rows string[][] A member's name or call, its type, and what it is.
---@field mentions string[] The type expressions in it.

-- Any type that one of these mentions is public too.
local ROOTS = { "Model", "Tensor", "Rule", "Pass", "Sizes" }

-- A type ends at a space that is outside brackets and follows no colon or comma.
local TYPE = lpeg.P {
    lpeg.C((lpeg.V "group" + lpeg.S ":," * " " + (1 - lpeg.P " ")) ^ 1) * lpeg.P " " ^ 0 * lpeg.C(lpeg.P(1) ^ 0),
    group = lpeg.S "({<" * (lpeg.V "group" + (1 - lpeg.S ")}>")) ^ 0 * lpeg.S ")}>",
}

-- A member whose comment starts so is left out.
local function add_row(page, name, type, comment)
    if comment:find "^Internal" then return end
    table.insert(page.rows, { name, type, comment })
    table.insert(page.mentions, (name:match "%(.*" or "") .. " " .. type)
end

local function add_function(page, name, parameters, notes)
    local text, results, typed = {}, {}, {}
    for _, note in ipairs(notes) do
        local parameter, rest = note:match "^@param ([%w_.]+)%?? (.*)"
        local type, comment = TYPE:match(rest or note:match "^@return (.*)" or "")
        if not note:find "^@" then
            table.insert(text, note)
        elseif parameter then
            typed[parameter] = note:match "^@param (%S+)" .. ": " .. type
            if comment ~= "" then table.insert(text, ("`%s`: %s"):format(parameter, comment)) end
        elseif type then
            table.insert(results, type)
            if comment:find " " then table.insert(text, (comment:gsub("^(%S+)", "Returns `%1`:"))) end
        end
    end
    local call = ("%s(%s)"):format(name, (parameters:gsub("[%w_.]+", typed)))
    add_row(page, call, table.concat(results, ", "), table.concat(text, " "))
end

local function add_field(page, name, rest)
    local type, comment = TYPE:match(rest)
    local parameters, results = type:match "^fun%(self: %w+,? ?(.*)%):? ?(.*)"
    if parameters then return add_row(page, (":%s(%s)"):format(name, parameters), results, comment) end
    add_row(page, name, type, comment)
end

-- A comment's indented lines become a paragraph of their own, which is kept as it is.
local function as_prose(notes)
    local text = ""
    for index, note in ipairs(notes) do
        local starts_code = note:find "^%s" and index > 1 and notes[index - 1]:find "^%S"
        text = text .. (starts_code and "\n" or "") .. note .. "\n"
    end
    return text
end

---@param kind string "class" or "alias".
---@param rest string What follows its name.
---@param notes string[]
---@return govsh.TypePage
local function new_page(kind, rest, notes)
    local base, about = rest:match "^: ([%w_]+) ?(.*)"
    if kind == "alias" then
        base, about = TYPE:match(rest:sub(2))
        about = ("It stands for `%s`. %s"):format(base, about)
    elseif base then
        about = ("It has the fields of %s too. %s"):format(base, about)
    end
    return { prose = (about or rest:sub(2)) .. "\n\n" .. as_prose(notes), rows = {}, mentions = { base } }
end

local function read_file(text, pages)
    local notes, page, by_variable = {}, nil, {}
    for line in text:gmatch "([^\n]*)\n" do
        local kind, name, rest = line:match "^%-%-%-@(%l+) ([%w_.?]+)(.*)"
        local owner, member, parameters = line:match "^function ([%w_]+)([:.][%w_]+)%((.*)%) end"
        local declares = kind == "class" or kind == "alias"
        if declares then
            page = new_page(kind, rest, notes)
            pages[name] = page
        elseif kind == "field" then
            add_field(page, name, rest:sub(2))
        elseif by_variable[owner] then
            add_function(by_variable[owner], member, parameters, notes)
        elseif line:find "^local [%w_]+ = {}" then
            by_variable[line:match "^local ([%w_]+)"] = page
        end
        if line:find "^%-%-%-" and not declares and kind ~= "field" then
            table.insert(notes, line:sub(4))
        else
            notes = {}
        end
    end
end

---Lua's own types have no capitals and no dots.
---@param page govsh.TypePage
---@return string[]
function types.mentioned(page)
    local names = {}
    for word in table.concat(page.mentions, " "):gsub('"[^"]*"', ""):gmatch "%a[%w_.]*" do
        if word:find "^%u" or word:find "%.%a" then names[word] = true end
    end
    return format.keys(names)
end

---@type table<string, govsh.TypePage>?
local public

---@return table<string, govsh.TypePage>
function types.public()
    if public then return public end
    local folder, all, reached = host.data_folder .. "/lua/meta", {}, {}
    for _, name in ipairs(system.names(folder)) do read_file(system.read_file(folder .. "/" .. name), all) end
    local function reach(name)
        if reached[name] or not all[name] then return end
        reached[name] = all[name]
        for _, other in ipairs(types.mentioned(all[name])) do reach(other) end
    end
    for _, name in ipairs(ROOTS) do reach(name) end
    public = reached
    return reached
end

---@param name string
---@return govsh.Block[] blocks None if it is no public type.
function types.page(name)
    local page = types.public()[name]
    if not page then return {} end
    local blocks = { { prose = ("%s, a type in Lua. %s"):format(name, page.prose) } }
    if #page.rows == 0 then return blocks end
    local terms = {}
    for index, row in ipairs(page.rows) do
        terms[index] = { row[2] == "" and row[1] or ("%s: %s"):format(row[1], row[2]), row[3] }
    end
    table.insert(blocks, { terms = terms })
    return blocks
end

return types
