-- The `gov` module: each command as a function, and what the files of commands export beside them.

local command = require "govsh.command"
local rulebook = require "govsh.rewrite.rulebook"

---@type table<string, any>
local gov = { version = require("govsh.core.host").version }

setmetatable(gov, {
    __index = function(_, name)
        if command.table[name] then
            gov[name] = function(...) return command.call(name, ...) end
        elseif command.exports[name] then
            gov[name] = command.exports[name].load()
        end
        return rawget(gov, name)
    end,
})

command.load "govsh.commands"
rulebook.register "govsh.rules"

return gov
