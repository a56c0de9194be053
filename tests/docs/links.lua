-- The manual hangs together: the README leads to each page, and each link to a file and a heading that exist.

local system = require "govsh.base.system"
local tap = require "tap"

local function prose_of(text)
    return (text:gsub("```.-```", ""))
end

---Anchors are spelled as on GitHub.
local function has_heading(text, anchor)
    for heading in ("\n" .. prose_of(text)):gmatch "\n#+ ([^\n]+)" do
        if heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-") == anchor then return true end
    end
    return false
end

local function broken_links(path, text, found)
    for link in prose_of(text):gsub("`[^`\n]*`", ""):gmatch "%]%(([^):]+)%)" do
        local file, anchor = link:match "^([^#]*)#?(.*)$"
        local target = file == "" and path or (path:match "^.*/" or "") .. file
        local leads_there = system.stat(target) and (anchor == "" or has_heading(tap.read(target), anchor))
        if not leads_there then table.insert(found, path .. ": " .. link) end
    end
    return found
end

tap.test("a link to no file or no heading is found", function()
    local text = "[a](shell.md#the-prompt) [b](shell.md#nothing) [c](nothing.md) [d](https://onnx.ai)"
    tap.same(broken_links("docs/x.md", text, {}), { "docs/x.md: shell.md#nothing", "docs/x.md: nothing.md" })
end)

tap.test("each link leads somewhere", function()
    local found = tap.scan("docs", "%.md$", broken_links, {})
    for _, path in ipairs { "README.md", "CHANGELOG.md" } do broken_links(path, tap.read(path), found) end
    tap.same(found, {})
end)

tap.test("the README lists each page", function()
    local readme = tap.read "README.md"
    local function unlisted(path, _, found)
        if not readme:find(("](%s)"):format(path), 1, true) then table.insert(found, path) end
    end
    tap.same(tap.scan("docs", "%.md$", unlisted, {}), {})
end)

tap.done()
