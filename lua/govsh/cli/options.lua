-- Reads govsh's command line.

local errors = require "govsh.base.errors"
local suggest = require "govsh.base.suggest"

local options = {}

options.USAGE = "govsh [OPTION]... [MODEL] [SCRIPT.lua [ARG]...]"

---@type { flag: string, value: string?, help: string }[]
options.FLAGS = {
    { flag = "-c", value = "LINES", help = "Run LINES as if typed, then exit." },
    { flag = "-e", value = "LUA", help = "Run Lua, then exit." },
    { flag = "-l", value = "FILE", help = "Load a Lua file of rules, passes or operators first, as `use` does." },
    { flag = "-i", help = "Go on to the prompt afterwards." },
    { flag = "--json", help = "Print one JSON object for each command on standard output." },
    { flag = "--serve", help = "Answer requests in JSON, a line each, for another program; see `help serve`." },
    {
        flag = "--scratch", value = "FOLDER",
        help = "With --serve: make FOLDER for temporary files and unsaved steps, and remove it at the end.",
    },
    { flag = "--help", help = "Print a summary of this command line." },
    { flag = "--version", help = "Print the version." },
}

---@class govsh.CommandLine
---@field flags table<string, true>
---@field uses string[] the values of -l
---@field actions { flag: string, text: string }[] -c and -e, in their order
---@field scratch? string
---@field model? string
---@field script? integer the script's place among the words; the rest are its arguments

local function find_flag(word)
    local names = {}
    for index, row in ipairs(options.FLAGS) do
        if row.flag == word or (word == "-h" and row.flag == "--help") then return row end
        names[index] = row.flag
    end
    errors.raise("no option '%s'%s\nusage: %s", word, #word > 2 and suggest.hint(word, names) or "", options.USAGE)
end

---@param parsed govsh.CommandLine
---@param flag string
---@param text string
local function take_value(parsed, flag, text)
    if flag == "--scratch" then
        parsed.scratch = text
    elseif flag == "-l" then
        table.insert(parsed.uses, text)
    else
        table.insert(parsed.actions, { flag = flag, text = text })
    end
end

---Options may stand anywhere before the script.
---@param argv string[]
---@param is_script fun(path: string): boolean
---@return govsh.CommandLine
function options.parse(argv, is_script)
    local parsed, index, flags_ended = { flags = {}, uses = {}, actions = {} }, 1, false
    while argv[index] and not parsed.script do
        local word = argv[index]
        if word == "--" and not flags_ended then
            flags_ended = true
        elseif word:find "^%-." and not flags_ended then
            local row = find_flag(word)
            parsed.flags[row.flag] = true
            if row.value then
                index = index + 1
                local text = argv[index] or errors.raise("%s needs %s\nusage: %s", word, row.value, options.USAGE)
                take_value(parsed, word, text)
            end
        elseif is_script(word) then
            parsed.script = index
        elseif parsed.model then
            local hint = word:find "^%l+%f[ ;\0]" and ("to run it as a command, try: govsh MODEL -c '%s'"):format(word)
                or "to compare two, try: govsh A -c 'diff B'"
            errors.raise("'%s' would be a second model; %s\nusage: %s", word, hint, options.USAGE)
        else
            parsed.model = word
        end
        index = index + 1
    end
    return parsed
end

return options
