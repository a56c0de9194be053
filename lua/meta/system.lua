---@meta govsh.core.system
-- What Lua's own library lacks of the operating system. `govsh.system` builds on it.

---@class govsh.RunOptions
---@field input? string the program's standard input
---@field timeout? number seconds after which it is killed
---@field progress? string plain words, shown with the seconds that are gone of `timeout`
---@field folder? string where it runs
---@field on_terminal? boolean it writes to govsh's own output, and handles Ctrl-C itself

---@class govsh.RunResult
---@field stdout string
---@field stderr string
---@field status integer its exit status, or 128 plus the number of the signal that ended it
---@field signal? string that signal in words, such as "Segmentation fault"
---@field timed_out boolean

---@class govsh.core.system
local system = {}

---Runs a program without a shell. Raises if it cannot start; Ctrl-C kills it and raises.
---@param argv string[]
---@param options? govsh.RunOptions
---@return govsh.RunResult
function system.run(argv, options) end

---The names in a folder, in no order.
---@param folder string
---@return string[]? names
---@return string? problem
function system.list(folder) end

---@param path string
---@return "file"|"folder"|"other"|nil kind nil where nothing is there
---@return integer|string size or the problem
---@return any stamp A text that differs once the file has been written or replaced.
function system.stat(path) end

---@param path string
---@param mode? integer
---@return true? made
---@return string? problem
function system.mkdir(path, mode) end

---The absolute path, without links, of something that exists.
---@param path string
---@return string? path
---@return string? problem
function system.realpath(path) end

---@param words string They go before the core's own lines of progress.
function system.progress_context(words) end

---Seconds on a clock that never steps back.
---@return number
function system.clock() end

---The size of the terminal behind a stream; nothing where there is none.
---@param stream "stdin"|"stdout"|"stderr"
---@return integer? columns
---@return integer? rows
function system.terminal(stream) end

---@return integer count the cores that this process may use
function system.cores() end

---@return integer bytes the machine's memory
function system.memory() end

---Whether Ctrl-C was pressed. Code that catches errors raises them again when it was.
---@return boolean
function system.interrupted() end

---Forgets Ctrl-C, for the prompt to go on.
---@return string? reason "interrupted", or another cause for which work was asked to stop
function system.resume() end

return system
