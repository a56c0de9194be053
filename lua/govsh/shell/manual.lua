-- Sections of the manual as pages of `help`, so that they are written once. It reads the Markdown that docs/ uses.

local host = require "govsh.core.host"
local system = require "govsh.base.system"

local manual = {}

local function plain(text)
    return (text:gsub("%[([^][`]+)%]%([%w./#_-]+%)", "%1"):gsub("%*%*([^*`]+)%*%*", "%1"))
end

---@param text string A table, without its header.
---@return string[][] terms
local function terms_of(text)
    local terms = {}
    for line in text:gmatch "[^\n]+" do
        local cells = {}
        for cell in line:gsub("\\|", "\0"):gmatch "| ([^|]*) " do table.insert(cells, (plain(cell):gsub("\0", "|"))) end
        table.insert(terms, { (cells[1]:gsub("`", "")), table.concat(cells, " ", 2) })
    end
    return terms
end

---@param text string
---@return govsh.Block[]
local function blocks_of(text)
    local blocks, at = {}, 1
    while text:find("%S", at) do
        at = text:match("^\n*()", at)
        local code, after_code = text:match("^```[^\n]*\n(.-)\n```()", at)
        local paragraph, after = (text .. "\n\n"):match("^(.-)\n\n()", at)
        if code then
            table.insert(blocks, { code = ("\n" .. code):gsub("\n", "\n    "):sub(2) })
        elseif paragraph:find "^|" then
            table.insert(blocks, { terms = terms_of(paragraph:match "^.-\n.-\n(.*)") })
        else
            table.insert(blocks, { prose = (plain(paragraph):gsub("\n%- ", "\n\n- ")) })
        end
        at = after_code or after
    end
    return blocks
end

---@param page string Such as "shell.md".
---@param headings string[] Of the second level.
---@return govsh.Block[]
function manual.sections(page, headings)
    local text, blocks = system.read_file(host.data_folder .. "/docs/" .. page) .. "\n## ", {}
    for _, heading in ipairs(headings) do
        local _, start = text:find("\n## " .. heading .. "\n", 1, true)
        if not start then error(("%s has no section '%s'"):format(page, heading), 0) end
        if #headings > 1 then table.insert(blocks, { heading = heading }) end
        local section = blocks_of(text:match("^(.-)\n## ", start))
        table.move(section, 1, #section, #blocks + 1, blocks)
    end
    return blocks
end

return manual
