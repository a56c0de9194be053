-- Answers one request of the protocol in docs/serving.md, over whatever carries its lines.

local attempt = require "govsh.shell.attempt"
local command = require "govsh.command"
local dkjson = require "dkjson"
local errors = require "govsh.base.errors"
local history = require "govsh.history"
local json = require "govsh.base.json"
local lines = require "govsh.shell.lines"
local printer = require "govsh.shell.printer"
local state = require "govsh.base.state"
local suggest = require "govsh.base.suggest"
local system = require "govsh.core.system"
local transfer = require "govsh.shell.transfer"

local protocol = { VERSION = 1 }

---@class govsh.Transport
---@field write fun(line: string)
---@field read fun(): string?, boolean? The next line, and whether it was cancelled; none at the end or after Ctrl-C.
---@field commands? table<string, govsh.Command> The only ones that it may call; then it gets no line and no file.

local FIELDS = {
    command = "string", args = "array", options = "object", line = "string", text = "boolean", folder = "string",
    numbers = "boolean",
}

local function json_type(value)
    return type(value) == "table" and getmetatable(value).__jsontype or type(value)
end

---dkjson takes any value for a key, a key in an array, and a value without one in an object.
---@param value any
---@return boolean
local function has_proper_keys(value)
    if type(value) ~= "table" or value == transfer.NULL then return true end
    local key_type = json_type(value) == "object" and "string" or "number"
    for key, item in pairs(value) do
        if type(key) ~= key_type or not has_proper_keys(item) then return false end
    end
    return true
end

---@param line string
---@return table
local function decode(line)
    local ok, object, after, problem = pcall(dkjson.decode, line, 1, transfer.NULL)
    if not ok then errors.raise(system.interrupted() and "interrupted" or "the line nests too deeply") end
    if problem then errors.raise("the line is not JSON: %s", problem) end
    if json_type(object) ~= "object" or line:find("%S", after) then errors.raise "a line must be one JSON object" end
    if not has_proper_keys(object) then errors.raise "the line is not JSON: a key is missing, or is out of place" end
    for key, value in pairs(object) do
        if value == transfer.NULL then object[key] = nil end
    end
    return object
end

local function check_fields(request)
    for key, value in pairs(request) do
        if key ~= "id" and not FIELDS[key] then
            errors.raise("a request has no field '%s'%s", key, suggest.hint(key, FIELDS))
        elseif key ~= "id" and json_type(value) ~= FIELDS[key] then
            errors.raise("`%s` must be a JSON %s", key, FIELDS[key])
        end
    end
    if (request.command == nil) == (request.line == nil) then errors.raise "a request has a `command` or a `line`" end
end

---Calls `body` again until no interrupt cuts it short. A request must get its reply.
---@generic T
---@param body fun(): T
---@return boolean ok
---@return T
---@return boolean was_interrupted
local function despite_interrupts(body)
    local was_interrupted = false
    while true do
        was_interrupted = system.resume() ~= nil or was_interrupted
        local ok, result = pcall(body)
        if ok or not system.interrupted() then return ok, result, was_interrupted end
    end
end

local function import_list(list, client, folder)
    local values = transfer.import(list, client, folder)
    values.n = #list
    while values.n > 0 and values[values.n] == nil do values.n = values.n - 1 end
    return values
end

local function import_options(given, client, folder)
    local options = {}
    for name, value in pairs(given) do options[name] = transfer.import(value, client, folder) end
    return options
end

---A request that comes in place of the answer is refused: the command that waits is not done.
---@param transport govsh.Transport
---@return table answer
local function read_answer(transport)
    while true do
        local line, cancelled = transport.read()
        if not line or cancelled then errors.raise "the client did not answer" end
        local answer = decode(line --[[@as string]])
        if answer.raise ~= nil then errors.raise("%s", tostring(answer.raise)) end
        if json_type(answer["return"]) == "array" then return answer["return"] end
        if not answer.command and not answer.line then errors.raise "an answer has `return`, an array, or `raise`" end
        local refusal = { message = "govsh is waiting for an answer to its last event", status = errors.ERROR }
        transport.write(json.encode { id = answer.id, status = errors.ERROR, error = refusal })
    end
end

---@param transport govsh.Transport
---@param exchange {request: table, reply: table, failure: govsh.Failure?}
---@return govsh.Client
local function new_client(transport, exchange)
    local client = {}
    function client.send(event) transport.write(json.encode(event, exchange.request.numbers)) end
    function client.fail(failure) exchange.failure = failure end
    function client.wait(event)
        client.send(event)
        return import_list(read_answer(transport), client, exchange.request.folder)
    end
    return client
end

---@param commands table<string, govsh.Command>
local function run_confined(commands, request, reply)
    if request.line or request.folder or request.args then errors.raise "only a `command` and `options` go here" end
    local entry = commands[request.command]
        or errors.raise("no command '%s' here%s", request.command, suggest.hint(request.command, commands))
    local options = {}
    for name, value in pairs(request.options or {}) do
        options[name] = value ~= transfer.NULL and value or nil
    end
    reply.result = printer.object(entry, command.invoke(entry, { args = { n = 0 }, options = options }))
end

---@return integer? status
local function run_command(request, reply)
    local entry = command.table[request.command]
        or errors.raise("no command '%s'%s", request.command, suggest.hint(request.command, command.table))
    local client = state.client --[[@as govsh.Client]]
    local data = command.invoke(entry, {
        args = import_list(request.args or {}, client, request.folder),
        options = import_options(request.options or {}, client, request.folder),
    })
    reply.result = printer.object(entry, data)
    reply.text = request.text and printer.text(entry, data) or nil
    reply.tensors = request.folder and transfer.tensors_in(data, request.folder)
    return entry.status and entry.status(data)
end

local function is_stray_answer(request)
    return request["return"] ~= nil or request.raise ~= nil
end

local function failed_reply(failure, folder)
    local reply = { error = { message = failure.message, status = failure.status, data = failure.data } }
    local ok, tensors = despite_interrupts(function()
        return folder and transfer.tensors_in(failure.detail or failure.data, folder)
    end)
    reply.tensors = ok and tensors or nil
    return reply
end

---@param id any
---@param status integer
---@param reply table
---@param marks_numbers? boolean
---@return string
local function encode_reply(id, status, reply, marks_numbers)
    reply.id = id
    reply.status = status
    reply.version = history.is_open() and history.version().name or nil
    local ok, line = despite_interrupts(function() return json.encode(reply, marks_numbers) end)
    if ok then return line end
    local failure = { message = errors.message(line), status = errors.ERROR }
    return encode_reply(type(id) ~= "table" and id or nil, errors.ERROR, { error = failure })
end

---Writes the request's events and then its reply. It never raises.
---@param line string
---@param transport govsh.Transport
---@param cancelled? boolean It was interrupted before it began.
function protocol.answer(line, transport, cancelled)
    local is_json, request, was_interrupted = despite_interrupts(function() return decode(line) end)
    -- An interrupt may have ended the wait that this would have answered.
    if is_json and is_stray_answer(request) then return end
    local exchange = { request = is_json and request or {}, reply = {} }
    state.client = new_client(transport, exchange)
    local status = attempt.run(function()
        if not is_json then error(request, 0) end
        if cancelled or was_interrupted then errors.interrupt() end
        check_fields(request)
        if transport.commands then return run_confined(transport.commands, request, exchange.reply) end
        if request.folder and system.stat(request.folder) ~= "folder" then
            errors.raise("`folder` is %s, which is no folder", request.folder)
        end
        return request.line and lines.run(request.line) or run_command(request, exchange.reply)
    end)
    state.client = nil
    local folder = not transport.commands and exchange.request.folder or nil
    local reply = exchange.failure and failed_reply(exchange.failure, folder) or exchange.reply
    transport.write(encode_reply(exchange.request.id, status, reply, exchange.request.numbers))
end

return protocol
