-- The operators without which a pattern cannot match, from a glance at its text. Parsing takes a hundred times as long.

---@param text string One pattern, perhaps with a right side.
---@return string[][]? needs The model must have one operator of each list. Absent if the text is not that plain.
return function(text)
    local left = text:gsub("=>.*", ""):gsub("%sif%s.*", "")
    local has_optional_part = left:find "%?[(<]" or left:find "%)%.%.%." or left:find "%?" and left:find ";"
    if has_optional_part or left:find '"' or left:gsub("%b()", ""):find "|" then return nil end
    local needs = {}
    for op in left:gmatch "%f[%w_.](%u%w*)[(<]" do table.insert(needs, { op }) end
    for group in left:gmatch "%((%u[%w|]*|%u%w*)%)[(<]" do
        table.insert(needs, {})
        for op in group:gmatch "%w+" do table.insert(needs[#needs], op) end
    end
    return needs[1] and needs
end
