-- Keeps the viewer in step with the shell. After each command govsh forks a mirror of itself, which answers the page.

local calls = require "govsh.base.calls"
local core = require "govsh.core.viewer"
local errors = require "govsh.base.errors"
local finding = require "govsh.views.viewer.finding"
local history = require "govsh.history"
local message = require "govsh.base.message"
local page = require "govsh.views.viewer.page"
local protocol = require "govsh.shell.protocol"
local questions = require "govsh.views.viewer.questions"
local state = require "govsh.base.state"
local system = require "govsh.base.system"

local viewer = {}

---@class govsh.Viewer
---@field url string
---@field port integer
---@field root? Version The @0 of the open model.
---@field models integer How many have been open, since each has its own @0.
---@field runs integer
---@field run? govsh.Run The last of them.
---@field focuses integer
---@field focus? {line: string, matches?: Match[], selection?: any} What was last named at the prompt.

---What the page must know to follow the shell.
local function describe_shell()
    local running = assert(state.viewer)
    local focus = running.focus
    local described = { model = running.models, runs = running.runs, has_run = state.opened.last_run ~= nil }
    if not focus then return described end
    local is_found, found = pcall(focus.matches and finding.of_matches or finding.of_selection, history.model(),
        focus.matches or focus.selection)
    described.focus = is_found and { number = running.focuses, line = focus.line, found = found } or nil
    return described
end

local COMMANDS = { shell = { name = "shell", args = {}, options = {}, run = describe_shell } }
for name, entry in pairs(questions.table) do
    COMMANDS[name] = entry
end

local TRANSPORT = { commands = COMMANDS, read = function() end, write = function(line) core.reply(line .. "\n") end }

---@param line string
local function answer(line)
    protocol.answer(line, TRANSPORT)
    core.reply "\0"
end

---Slow work goes to a branch, so that the page can go on asking meanwhile.
local function serve()
    for line in core.next_request do
        local is_branch = nil
        if (COMMANDS[line:match '"command":"(%w+)"'] or {}).is_slow then is_branch = core.branch() end
        if is_branch ~= false then answer(line) end
        if is_branch then return end
    end
end

local function publish()
    local running = state.viewer
    if not running then return end
    if history.versions()[1] ~= running.root then
        running.root = history.versions()[1]
        running.models = running.models + 1
    end
    running.runs = running.runs + (state.opened.last_run ~= running.run and 1 or 0)
    running.run = state.opened.last_run
    local is_mirror, problem = core.renew_mirror()
    if problem then message.warn("the viewer cannot follow: %s", problem) end
    if not is_mirror then return end
    -- Below a call that never ends, no question counts as the user's own, to be recorded or published.
    state.calls = { { args = { n = 0 }, options = {} } }
    state.step = nil
    pcall(serve)
    core.leave()
end

---@param call govsh.Call
---@param data any
---@return table? focus
local function focus_of(call, data)
    if call.name == "match" then return { line = call.line, matches = data } end
    local first = call.entry.args[1]
    local selection = first and first.type == "selection" and call.args[1] or call.options.highlight or call.options.of
    return selection and { line = call.line, selection = selection } or nil
end

table.insert(history.listeners, function()
    if state.viewer then state.viewer.focus = nil end
    publish()
end)

calls.observe(function(call, data)
    local running = state.viewer
    if not running or call.entry.changes or call.entry.steps then return end
    local focus = focus_of(call, data)
    if focus then
        running.focus = focus
        running.focuses = running.focuses + 1
    end
    publish()
end)

---Starts the viewer, unless it is running on a port that will do.
---@param port? integer
---@return govsh.Viewer
function viewer.start(port)
    history.version()
    if state.viewer and (port or 0) == 0 or state.viewer and state.viewer.port == port then return state.viewer end
    local html = page.html {}
    state.viewer = nil
    local url, problem = core.start(system.program "govsh-view", port or 0, html)
    url = url or errors.raise("the viewer cannot listen%s: %s", port and " on port " .. port or "", problem)
    port = tonumber(url:match ":(%d+)") --[[@as integer]]
    state.viewer = { url = url, port = port, models = 0, runs = 0, focuses = 0 }
    publish()
    return state.viewer
end

-- It goes when govsh ends.
local redirect_folder = nil

---Other users of the machine can read a program's arguments, so the browser is given a private file that leads on.
---@param url string
---@return boolean opened
function viewer.open_browser(url)
    local terminal = require "govsh.views.picture.terminal"
    if not terminal.has_viewer() then return false end
    if not redirect_folder then
        local folder = system.scratch_folder()
        redirect_folder = setmetatable({ path = folder.path }, { __gc = getmetatable(folder).__close })
    end
    local path = redirect_folder.path .. "/view.html"
    system.write_file(path, ('<!DOCTYPE html><meta http-equiv="refresh" content="0;url=%s">'):format(url))
    return terminal.open_viewer(path)
end

return viewer
