local format = require "govsh.base.format"
local settings = require "govsh.base.settings"

local function spell(name, value)
    if type(value) == "boolean" then return value and "on" or "off" end
    if type(value) == "table" then return table.concat(value, ",") end
    return settings.definitions[name].type == "bytes" and format.bytes(value) or tostring(value or "")
end

---@type govsh.CommandFile
return {
    {
        name = "set",
        group = "Settings",
        summary = "Change settings, or list them.",
        help = [[
With no arguments, lists each setting and its value. `KEY=` with no value restores the default. Settings last until
govsh exits; those for every session at the prompt belong in the start-up file (see `help prompt`).]],
        example = "set seed=7 memory=2GiB\nset",
        keys = { name = "key", type = "any", help = "A setting and its new value; `help settings` describes them." },
        returns = {
            { name = "settings", type = "object", help = "The value of each setting." },
            { name = "changed", type = "string[]", help = "The settings that this call named." },
        },
        run = function(changes)
            settings.set(changes)
            local values = {}
            for name in pairs(settings.definitions) do
                values[name] = settings.get(name)
            end
            return { settings = values, changed = format.keys(changes) }
        end,
        show = function(data, out)
            if #data.changed > 0 then return end
            local rows = {}
            for index, name in ipairs(format.keys(settings.definitions)) do
                rows[index] = { name, spell(name, data.settings[name]), settings.definitions[name].help }
            end
            out:table(rows, { wrap = true })
        end,
    },
}
