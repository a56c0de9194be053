-- Writes the man pages, and the annotations of `gov`, from the command table:
--
--     govsh scripts/manual/make.lua MAN-FOLDER ANNOTATION-FOLDER
--
-- In a page of man/, a line `.\" reference PART [NAME]...` stands for that part of the reference.

local annotations = require "annotations"
local reference = require "govsh.shell.reference"
local roff = require "roff"
local system = require "govsh.base.system"

local man_folder, annotation_folder = ...
if not annotation_folder then error("usage: govsh make.lua MAN-FOLDER ANNOTATION-FOLDER", 0) end
local root = system.realpath(arg[0]):match "^(.*)/scripts/manual/"

local function each_command(describe)
    local parts = {}
    for _, group in ipairs(reference.groups()) do
        for _, entry in ipairs(group.commands) do
            parts[#parts + 1] = describe(entry)
        end
    end
    return table.concat(parts)
end

local PARTS = {}

function PARTS.options()
    local rows = {}
    for index, row in ipairs(require("govsh.cli.options").FLAGS) do
        rows[index] = { row.flag .. " " .. (row.value or ""), row.help }
    end
    return roff.blocks { { rows = rows } }
end

function PARTS.commands()
    return each_command(function(entry) return roff.subsection(entry.name) .. roff.blocks(reference.command(entry)) end)
end

function PARTS.functions()
    return each_command(function(entry)
        return roff.blocks { { rows = { { reference.lua_usage(entry), entry.summary } } } }
    end)
end

function PARTS.topic(name)
    return roff.blocks(gov.help(name).blocks)
end

function PARTS.passes()
    local page, families = {}, {}
    for _, entry in ipairs(require("govsh.rewrite.rulebook").all()) do
        if not families[entry.family] then
            families[entry.family] = { heading = entry.family, rows = {} }
            page[#page + 1] = families[entry.family]
        end
        table.insert(families[entry.family].rows, { entry.name, entry.help })
    end
    return roff.blocks(page)
end

function PARTS.types()
    local types, parts = require "govsh.shell.types", {}
    for index, name in ipairs(require("govsh.base.format").keys(types.public())) do
        parts[index] = roff.subsection(name) .. roff.blocks(types.page(name))
    end
    return table.concat(parts)
end

local function expand(part, names)
    if names == "" then return PARTS[part]() end
    return (names:gsub("%s*(%S+)", PARTS[part]))
end

local function write(folder, name, text)
    assert(system.make_folder(folder))
    system.write_file(folder .. "/" .. name, text)
end

for _, name in ipairs(system.names(root .. "/man")) do
    local text = system.read_file(root .. "/man/" .. name):gsub('%.\\" reference (%a+)([^\n]*)\n', expand)
    write(man_folder .. "/man" .. name:match "%d$", name, text)
end
write(annotation_folder, "gov.lua", annotations.module(each_command(annotations.command)))
