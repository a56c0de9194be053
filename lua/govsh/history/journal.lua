-- The steps taken at the prompt, kept as a script in the user's state folder until they are saved or given up.
-- Those of a client are kept in its scratch folder, if it has one.

local calls = require "govsh.base.calls"
local chunks = require "govsh.base.chunks"
local door = require "govsh.core.door"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"
local message = require "govsh.base.message"
local record = require "govsh.history.record"
local source = require "govsh.history.source"
local state = require "govsh.base.state"
local system = require "govsh.base.system"

local journal = {}

local HEADER = "-- %d steps that govsh kept for %s\n"
local SECONDS_IN_LOOPS = 1
-- The script grows with the history. A client's steps are each written at once up to so many, and then in this share
-- of the time.
local MANY_STEPS, SHARE_OF_TIME = 100, 0.1

---@class govsh.Journal This shell's own, for the open model.
---@field opened govsh.Opened
---@field path string
---@field text? string What the file holds, if there is one.
---@field has_gaps? boolean Some step is not in it.
---@field written number When, by system.clock.
---@field is_behind? boolean A client's call may have changed what it should hold.
---@field rests_until? number
---@field warned table<any, true>

---@type govsh.Journal?
local own
local serial = 0

---@return string?
local function folder()
    if state.scratch then return state.scratch.steps end
    local base = system.user_folder "state"
    return base and base .. "/steps"
end

---An id is given again after a process has ended, so its starting time goes with it.
---@param process string An id, or "self".
---@return string? identity Absent if it is not running.
local function identity_of(process)
    local found, status = pcall(system.read_file, "/proc/" .. process .. "/stat")
    local id, started = (found and status or ""):match("^(%d+) .*%) [^Z]" .. (" %S+"):rep(18) .. " (%d+)")
    return id and id .. "-" .. started
end

---@return string
local function new_path()
    serial = serial + 1
    return ("%s/%d-%s-%06d.lua"):format(folder(), os.time(), identity_of "self", serial)
end

---@return govsh.Journal?
local function own_journal()
    local opened = state.opened
    if not ((state.prompt or state.scratch) and opened and opened.file and folder()) then return nil end
    if not own or own.opened ~= opened then
        own = { opened = opened, path = new_path(), written = -math.huge, warned = {} }
    end
    return own
end

---@return boolean
local function has_steps_to_lose()
    -- A client also saves to get the model into its own memory.
    if state.scratch then return #history.versions() > 1 end
    return #history.versions() > #history.way_to(state.opened.saved.step or state.opened.saved)
        or history.has_unsaved_changes()
end

---@param mine govsh.Journal
---@param key any
local function warn_once(mine, key, ...)
    -- A client is told what is missing if it ever comes to that.
    if not mine.warned[key] and not state.scratch then message.warn(...) end
    mine.warned[key] = true
end

---@param mine govsh.Journal
---@return string? text Absent where there is nothing to keep.
local function script_for(mine)
    if not has_steps_to_lose() then return nil end
    local script = record.tree(mine.opened.on_disk)
    mine.has_gaps = next(script.left_out) ~= nil or next(script.changed) ~= nil
    for path, step in pairs(script.changed) do
        warn_once(mine, step, "%s has changed since %s read it, so only `save` will keep that step through a crash",
            path, step.name)
    end
    for step, problem in pairs(script.left_out) do
        warn_once(mine, step, "%s was made with %s, so only `save` will keep it through a crash", step.name, problem)
    end
    if script.steps == 0 then return nil end
    local header = HEADER:format(script.steps, source.quote(mine.opened.file))
    return header .. script.text .. "\n"
end

---@param path string
---@param text? string
local function store(path, text)
    if not text then return door.remove(path, "private") end
    local made, problem = system.make_folder(assert(folder()), system.PRIVATE_FOLDER)
    if not made then errors.raise(tostring(problem)) end
    door.write(path, text, "private")
end

---Replacing a file waits for the disk, and a scratch folder need not outlast the machine.
---@param mine govsh.Journal
---@param text? string
local function store_anew(mine, text)
    local old, new = mine.path, new_path()
    store(new, text)
    mine.path = new
    store(old, nil)
end

---Brings the script up to date. A failure to is a warning, since the steps themselves are sound.
---@return boolean kept
function journal.update()
    local mine = own_journal()
    if not mine then return false end
    local text = script_for(mine)
    if text == mine.text then return true end
    local ok, problem = pcall(function()
        if state.scratch then store_anew(mine, text) else store(mine.path, text) end
    end)
    mine.written = system.clock()
    if ok then mine.text = text else warn_once(mine, "store", "steps will not survive a crash: %s", problem) end
    return ok
end

---@return boolean complete Whether it could bring back every step.
function journal.is_complete()
    return journal.update() and own ~= nil and not own.has_gaps
end

---@param entry govsh.Command
local function update_for_client(entry)
    local mine = own_journal()
    if not mine then return end
    mine.is_behind = mine.is_behind or entry.changes or entry.steps or entry.group == "History" or entry.name == "save"
    local started = system.clock()
    if not mine.is_behind or started < (mine.rests_until or 0) then return end
    journal.update()
    mine.is_behind = false
    if #history.versions() > MANY_STEPS then mine.rests_until = started + (system.clock() - started) / SHARE_OF_TIME end
end

-- A loop in Lua may make thousands of steps, and the prompt catches up after it.
calls.observe(function(call)
    if state.scratch then return update_for_client(call.entry) end
    local is_due = not own or rawget(call, "line") or system.clock() > own.written + SECONDS_IN_LOOPS
    if is_due then journal.update() end
end)

---For when the user gives the steps up.
function journal.discard()
    if own and own.text then pcall(store, own.path, nil) end
    own = nil
end

---@class govsh.KeptSteps
---@field path string
---@field steps integer
---@field time integer When the model was opened.

---@param name string
---@return govsh.KeptSteps?
local function kept_in(name)
    local path = folder() .. "/" .. name
    local time, identity, process = name:match "^(%d+)%-((%d+)%-%d+)%-%d+%.lua$"
    if not time or (own and own.opened == state.opened and own.path == path) then return nil end
    if identity ~= identity_of "self" and identity == identity_of(process) then return nil end
    local found, text = pcall(system.read_file, path)
    text = found and format.clean(text) or ""
    local steps = tonumber(text:match "^%-%- (%d+) ")
    local header = steps and HEADER:format(steps, source.quote(state.opened.file))
    return header and text:sub(1, #header) == header and { path = path, steps = steps, time = tonumber(time) } or nil
end

---@return govsh.KeptSteps[] kept For the open model, by no shell that still has it open. The latest comes last.
function journal.kept()
    local list = {}
    for _, name in ipairs(folder() and state.opened and state.opened.file and system.names(assert(folder())) or {}) do
        list[#list + 1] = kept_in(name)
    end
    return list
end

---Tells a user at the prompt what can be recovered.
function journal.offer()
    local list = state.prompt and journal.kept() or {}
    local latest = list[#list]
    if not latest then return end
    local more = #list > 1 and (", and %s before that"):format(format.plural(#list - 1, "more set")) or ""
    message.note("This model has %s from %s%s.\n`recover` replays the steps, and `recover discard=true` forgets them.",
        format.plural(latest.steps, "unsaved step"), os.date("%Y-%m-%d %H:%M", latest.time), more)
end

---Takes the steps again, each with its check. Their script goes only once this shell's own has them all.
---@param kept govsh.KeptSteps
function journal.replay(kept)
    local chunk = chunks.of_file(kept.path)
    history.checkout(state.opened.on_disk)
    local ok, problem = pcall(calls.apart, chunk)
    if not ok then
        message.note("The replay stopped at %s. All the steps are still in %s", history.version().name, kept.path)
        error(problem, 0)
    end
    if journal.update() then journal.forget(kept) end
end

---@param kept govsh.KeptSteps
function journal.forget(kept)
    store(kept.path, nil)
end

return journal
