-- Runs a program on a pseudo-terminal inside tmux, types into it, and reads the screen.

local system = require "govsh.base.system"
local tap = require "tap"

local Terminal = {}
Terminal.__index = Terminal

local PATIENCE, started = 60, 0

function Terminal:tmux(...)
    local ran = system.run({ "tmux", "-u", "-f", "/dev/null", "-S", self.socket, ... }, { timeout = PATIENCE })
    tap.equal(ran.stderr, "")
    return ran.stdout
end

-- request: the program's words, and perhaps env = { "NAME=value" }, folder, columns and rows.
function Terminal.start(request)
    started = started + 1
    local self = setmetatable({ socket = tap.path("tmux" .. started) }, Terminal)
    local argv = { "env", "-u", "NO_COLOR", "-u", "PAGER", "LC_ALL=C.UTF-8", "INPUTRC=/dev/null" }
    for _, list in ipairs { request.env or {}, request } do
        table.move(list, 1, #list, #argv + 1, argv)
    end
    self:tmux("new-session", "-d", "-x", tostring(request.columns or 120), "-y", tostring(request.rows or 50),
        "-c", request.folder or system.realpath ".", "sh", "-c", 'trap : INT; "$@"; echo "[status $?]"; sleep 60', "sh",
        table.unpack(argv))
    return self
end

function Terminal:__close()
    self:tmux "kill-server"
end

-- Keys by tmux's names, such as "Tab" or "C-c".
function Terminal:press(...)
    self:tmux("send-keys", ...)
    return self
end

function Terminal:type(text)
    self:tmux("send-keys", "-l", "--", (text:gsub("\n", "\r")))
    return self
end

function Terminal:paste(text)
    self:tmux("set-buffer", "--", text, ";", "paste-buffer", "-p")
    return self
end

function Terminal:screen(with_colour)
    return (self:tmux("capture-pane", with_colour and "-pe" or "-p"):gsub("%s+$", ""))
end

local function wait(self, what, holds)
    local deadline = system.clock() + PATIENCE
    while true do
        local screen = self:screen()
        if holds(screen) then return self end
        if system.clock() > deadline then error(("the screen never %s:\n%s"):format(what, screen), 0) end
        system.run { "sleep", "0.01" }
    end
end

function Terminal:shows(text)
    return wait(self, "showed " .. text, function(screen) return screen:find(text, 1, true) end)
end

function Terminal:ends_in(text)
    return wait(self, "ended in " .. text, function(screen) return screen:sub(-#text) == text end)
end

return Terminal
