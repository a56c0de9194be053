-- The blocks of govsh.shell.reference in the macros of man(7).

local roff = {}

local ESCAPES = { ["\\"] = "\\e", ["-"] = "\\-", ["'"] = "\\(aq", ['"'] = "\\(dq", ["~"] = "\\(ti", ["^"] = "\\(ha" }

local function escape(text)
    text = text:gsub("[\\%-'\"~^]", ESCAPES)
    text = text:gsub("[\194-\244][\128-\191]+", function(char) return ("\\[u%04X]"):format(utf8.codepoint(char)) end)
    return (("\n" .. text):gsub("\n%.", "\n\\&."):sub(2))
end

local function sentences(text)
    return escape(text:gsub("%s+", " "):match "^ ?(.-) ?$"):gsub("`([^`]+)`", "\\fB%1\\fR") .. "\n"
end

local function code(text)
    local indent = text:match "^ *"
    return ".in +4n\n.EX\n" .. escape(text:sub(#indent + 1):gsub("\n" .. indent, "\n")) .. "\n.EE\n.in\n"
end

local function prose(text, parts)
    for paragraph in (text:gsub("^\n+", ""):gsub("%s+$", "") .. "\n\n"):gmatch "(.-)\n\n+" do
        local layout = paragraph:find "^%s" and code or sentences
        if paragraph ~= "" then parts[#parts + 1] = ".PP\n" .. layout(paragraph) end
    end
end

local function row(cells)
    local type = #cells > 2 and " \\fI" .. escape(cells[2]) .. "\\fR" or ""
    local tag = ("\\fB%s\\fR%s\n"):format(escape(cells[1]), type)
    return cells[#cells]:find "%S" and ".TP\n" .. tag .. sentences(cells[#cells]) or ".PP\n" .. tag
end

---@param title string
---@return string
function roff.subsection(title)
    return ".SS " .. escape(title) .. "\n"
end

---@param page govsh.Block[]
---@return string
function roff.blocks(page)
    local parts = {}
    for _, block in ipairs(page) do
        if block.heading then parts[#parts + 1] = ".PP\n.I " .. escape(block.heading) .. "\n" end
        if block.prose then prose(block.prose, parts) end
        if block.code then parts[#parts + 1] = (block.heading and "" or ".PP\n") .. code(block.code) end
        for index, cells in ipairs(block.rows or block.terms or {}) do
            parts[#parts + 1] = ((index > 1 or block.heading) and ".PD 0\n" or "") .. row(cells) .. ".PD\n"
        end
    end
    return table.concat(parts)
end

return roff
