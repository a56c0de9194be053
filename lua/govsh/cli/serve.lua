-- `govsh --serve`: the protocol on standard input and output.

local channel = require "govsh.core.channel"
local errors = require "govsh.base.errors"
local host = require "govsh.core.host"
local json = require "govsh.base.json"
local protocol = require "govsh.shell.protocol"
local state = require "govsh.base.state"
local system = require "govsh.base.system"
local transfer = require "govsh.shell.transfer"

local serve = {}

local function print_as_event(...)
    local texts = table.pack(...)
    for index = 1, texts.n do texts[index] = require("govsh.shell.pretty").plain(texts[index]) end
    local text = table.concat(texts, "\t") .. "\n"
    if state.client then state.client.send { event = "output", text = text } else io.stderr:write(text) end
end

---From here on nothing but the protocol reaches standard output.
function serve.take_streams()
    channel.open()
    _G.print = print_as_event
end

---A folder that is there already may hold a user's files, unless a govsh that died has left it.
---@param given string
---@return {path: string} folder To be declared <close>.
function serve.take_scratch(given)
    local steps = given .. "/govsh-steps"
    if system.stat(given) and system.stat(steps) ~= "folder" then
        errors.raise("--scratch removes its folder at the end, so it must be a new one, and %s is there already", given)
    end
    local made, problem = system.make_folder(steps, system.PRIVATE_FOLDER)
    if not made then errors.raise("cannot make the folder %s: %s", given, problem) end
    local path = assert(system.realpath(given))
    steps = assert(system.realpath(steps))
    state.scratch = { path = path, steps = steps, spell_tensor = transfer.tensor_speller(steps) }
    channel.leave_nothing(path)
    return system.doomed_folder(path)
end

---@return integer status
function serve.run()
    local is_heard = channel.write(json.encode { event = "ready", govsh = host.version, protocol = protocol.VERSION })
    local transport = { read = channel.read, write = function(line) is_heard = channel.write(line) end }
    while is_heard do
        local line, cancelled = channel.read()
        if line and line:find "%S" then
            protocol.answer(line, transport, cancelled)
        elseif not line and not system.resume() then
            break
        end
    end
    channel.finish()
    system.resume()
    return 0
end

return serve
