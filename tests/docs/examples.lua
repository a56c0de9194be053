-- Runs the examples in the README, docs/ and man/. GOVSH_EXAMPLES names one page to run alone.
local examples = require "examples"
local system = require "govsh.base.system"
local tap = require "tap"

local function run_markdown(text)
    local folder = examples.folder()
    for _, block in ipairs(examples.in_markdown(text)) do
        examples.run(block, folder)
    end
end

tap.test("an example fails by its status, its output or its language", function()
    run_markdown "```lua file=a.lua\nprint(1.5, 'x')\n```\n```console\n$ govsh a.lua\n2.25 ...\n```"
    tap.raises(function() run_markdown "```govsh\nnonsense\n```" end, "status 2, not 0")
    tap.raises(function() run_markdown "```govsh\n@0> 6 * 7\n41\n```" end, "not printed")
    tap.raises(function() run_markdown "```console\n$ echo a; echo b\nb\na\n```" end, "not printed")
    tap.raises(function() run_markdown "```\ninfo\n```" end, "no language")
end)

local pages = { system.stat "README.md" and "README.md" or nil }
for _, folder in ipairs { "docs", "man" } do
    for _, name in ipairs(system.names(folder)) do
        if name:find "%.md$" or name:find "%.%d$" then table.insert(pages, folder .. "/" .. name) end
    end
end

for _, page in ipairs(os.getenv "GOVSH_EXAMPLES" and { os.getenv "GOVSH_EXAMPLES" } or pages) do
    local folder = examples.folder()
    for _, block in ipairs((page:find "%.md$" and examples.in_markdown or examples.in_roff)(tap.read(page))) do
        if examples.runs(block) then
            tap.test(("%s:%d"):format(page, block.line), function() examples.run(block, folder) end)
        end
    end
end

tap.done()
