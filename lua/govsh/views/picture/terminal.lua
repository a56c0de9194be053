-- Puts a picture where the user is looking: in the terminal if it can show one, or else in a viewer.

local core = require "govsh.core.picture"
local graphviz = require "govsh.views.picture.graphviz"
local system = require "govsh.base.system"

local terminal = {}

-- Kitty's protocol is asked for with an image of one pixel, and takes pictures in pieces of this size.
local KITTY_QUESTION, KITTY_PIECE = "\27_Gi=31,s=1,v=1,a=q,t=d,f=24;AAAA\27\\", 4096
local SIZE_QUESTION, USUAL_CELL_WIDTH = "\27[14t", 9

local function is_set(variable)
    return (os.getenv(variable) or "") ~= ""
end

---@return "kitty"|"iterm"|"sixel"|nil protocol
---@return integer? width In pixels.
local function ask()
    local columns = system.terminal "stdout"
    if not columns or os.getenv "TERM" == "dumb" then return nil end
    -- A multiplexer passes neither protocol on, and would take Kitty's question for a window title.
    local is_direct = not is_set "TMUX" and not is_set "STY"
    local replies = core.ask_terminal((is_direct and KITTY_QUESTION or "") .. SIZE_QUESTION)
    local width = math.tointeger(tonumber(replies:match "\27%[4;%d+;([1-9]%d?%d?%d?%d?)t"))
        or columns * USUAL_CELL_WIDTH
    local is_iterm = os.getenv "TERM_PROGRAM" == "iTerm.app" or os.getenv "LC_TERMINAL" == "iTerm2"
    local features = (replies:match "\27%[%?%d+([%d;]*)c" or "") .. ";"
    return replies:find("\27_Gi=31;OK", 1, true) and "kitty" or is_direct and is_iterm and "iterm"
        or features:find ";4;" and "sixel" or nil, width
end

local function has_program(name)
    return system.run({ "sh", "-c", 'command -v "$1"', "sh", name }).status == 0
end

local function base64(bytes)
    return system.run({ "base64", "-w0" }, { input = bytes }).stdout
end

---@type table<string, fun(png: string): string?>
local ENCODERS = {
    kitty = function(png)
        local text, pieces = base64(png), {}
        for first = 1, #text, KITTY_PIECE do
            pieces[#pieces + 1] = ("\27_G%sq=2,m=%d;%s\27\\"):format(first == 1 and "a=T,f=100," or "",
                first + KITTY_PIECE <= #text and 1 or 0, text:sub(first, first + KITTY_PIECE - 1))
        end
        return table.concat(pieces)
    end,
    iterm = function(png) return ("\27]1337;File=inline=1;size=%d:%s\a"):format(#png, base64(png)) end,
    sixel = function(png)
        local ran = system.run({ "img2sixel", "--diffusion=none" }, { input = png })
        return ran.status == 0 and ran.stdout or nil
    end,
}

---@param scene Scene
---@param theme? string
---@return boolean shown
---@return string? advice
function terminal.show(scene, theme)
    local protocol, pixels = ask()
    if not protocol then return false end
    if protocol == "sixel" and not has_program "img2sixel" then
        return false, "this terminal can show pictures once img2sixel is installed (libsixel-bin on Debian)"
    end
    local DPI = 110
    local width = pixels * 72 / DPI
    local sequence = ENCODERS[protocol](graphviz.render(scene, "png",
        { theme = theme, dpi = DPI, width = width, height = 4 * width }))
    if sequence then assert(io.stdout:write(sequence, "\n")):flush() end
    return sequence ~= nil
end

---@return boolean
function terminal.has_viewer()
    local has_screen = system.terminal "stdout" and (is_set "DISPLAY" or is_set "WAYLAND_DISPLAY")
    return has_screen and has_program "xdg-open" or false
end

---@param path string Absolute.
---@return boolean opened
function terminal.open_viewer(path)
    if not terminal.has_viewer() then return false end
    -- In a session of its own, the viewer outlives govsh and does not get its Ctrl-C. The session must exist before
    -- this returns, or the hangup at govsh's exit may still reach the viewer.
    local launch = 'xdg-open "$1" </dev/null >/dev/null 2>&1 &'
    return system.run({ "setsid", "-w", "sh", "-c", launch, "sh", path }).status == 0
end

return terminal
