-- Holds the Lua modules to their one-way order of floors, with no cycles inside a floor.
local format = require "govsh.base.format"
local system = require "govsh.base.system"
local tap = require "tap"

local FLOORS = {
    "base", "tensor", "pattern", "graph", "selection", "algebra", "compare", "guard", "rewrite", "ops", "rules",
    "runtime", "history", "tools", "views", "command", "shell", "commands", "init", "cli",
}
local MOST_LOOSE_FILES = 3

local height = {}
for index, floor in ipairs(FLOORS) do height[floor] = index end

local function floor_of(module)
    return module:match "^govsh%.([^.]+)" or "init"
end

local function read_modules(folder, prefix, sources)
    for _, name in ipairs(system.names(folder)) do
        local path = folder .. "/" .. name
        local stem = name:match "^(.*)%.lua$"
        if system.stat(path) == "folder" then read_modules(path, prefix .. "." .. name, sources) end
        if stem then sources[stem == "init" and prefix or prefix .. "." .. stem] = tap.read(path) end
    end
    return sources
end

-- Any string that names a module counts, so a lazy require and package.loaded do. One that names a folder without an
-- init.lua, or ends in a dot, is the start of a computed name, and stands for every module that begins so.
local function needs_of(source, sources)
    local code = source:gsub("%[%[.-%]%]", ""):gsub("%-%-[^\n]*", "")
    local needs = {}
    for name in code:gmatch "[\"'](govsh%.[%w_.]+)[\"']" do
        local prefix = not sources[name] and name:gsub("%.?$", ".", 1)
        for module in pairs(sources) do
            if module == name or prefix and module:sub(1, #prefix) == prefix then needs[module] = true end
        end
    end
    if code:find "require[ (]*[\"']govsh[\"']" or code:find "package%.loaded[.%[\"']*govsh%f[^%w_.]" then
        needs.govsh = true
    end
    return format.keys(needs)
end

local function find_cycles(needs, faults)
    local done, way, place = {}, {}, {}
    local function visit(module)
        if place[module] then
            return table.insert(faults, "a cycle: " .. table.concat(way, " > ", place[module]) .. " > " .. module)
        end
        if done[module] then return end
        table.insert(way, module)
        place[module] = #way
        for _, needed in ipairs(needs[module]) do visit(needed) end
        place[table.remove(way)] = nil
        done[module] = true
    end
    for _, module in ipairs(format.keys(needs)) do visit(module) end
end

local function faults_in(sources)
    local faults, needs = {}, {}
    for _, module in ipairs(format.keys(sources)) do
        local own = height[floor_of(module)]
        if not own then table.insert(faults, module .. " is on no floor") end
        needs[module] = needs_of(sources[module], sources)
        for _, needed in ipairs(needs[module]) do
            if own and (height[floor_of(needed)] or 0) > own then
                table.insert(faults, module .. " needs " .. needed)
            end
        end
    end
    find_cycles(needs, faults)
    return faults
end

tap.test("each way to reach upward is found", function()
    for _, source in ipairs {
        'local log = require "govsh.history.log"', 'function f() return require("govsh.history.log").steps() end',
        'local log = package.loaded["govsh.history.log"]', 'require("govsh.history." .. name)',
        'system.modules "govsh.history"', 'require "govsh"', "local gov = package.loaded.govsh\n",
    } do
        tap.equal(#faults_in { ["govsh.base.x"] = source, ["govsh.history.log"] = "", govsh = "" }, 1, source)
    end
end)

tap.test("a cycle and a new floor are found", function()
    local cycle = { ["govsh.base.a"] = 'require "govsh.base.b"', ["govsh.base.b"] = 'require "govsh.base.a"' }
    tap.same(faults_in(cycle), { "a cycle: govsh.base.a > govsh.base.b > govsh.base.a" })
    tap.same(faults_in { ["govsh.attic.x"] = "" }, { "govsh.attic.x is on no floor" })
end)

tap.test("each module needs only its own floor and those below, and never itself", function()
    local sources = read_modules("lua/govsh", "govsh", {})
    tap.ok(sources["govsh.history"])
    tap.same(faults_in(sources), {})
end)

tap.test("few modules lie outside a folder", function()
    tap.ok(#system.modules "govsh" <= MOST_LOOSE_FILES)
end)

tap.done()
