-- All that the shell remembers from one command to the next. A field is changed only by the module that its note names.
-- Whatever else a module keeps is a definition or a cache.

---@class govsh.Opened What belongs to the open model, and goes when another is opened.
---@field versions Version[] Step N is at N + 1.
---@field current Version
---@field tags table<string, Version>
---@field redo_targets table<Version, Version> The child that `redo` goes to.
---@field path? string The file that @0 came from.
---@field file? string The same with links followed, if it is a regular file.
---@field forgotten? integer How many steps were dropped, whose numbers are not used again.
---@field on_disk Version The one that this file holds.
---@field saved Version The one that was last written or read.
---@field last_run? govsh.Run govsh.tools.evaluation: the viewer shows values on its inputs.

---@class govsh.Fixed What `input` has fixed.
---@field inputs table<string, {value: Value, spec: govsh.InputSpec}> By the name that each had when it was fixed.
---@field sizes table<string, integer>
---@field samples? govsh.Samples govsh.compare.samples

---@class govsh.Client A program that takes the user's place while one of its requests runs.
---@field send fun(event: table)
---@field fail fun(failure: govsh.Failure)
---@field wait fun(event: table): {n: integer, [integer]: any} Sends an event that needs an answer, and returns that.

---@class govsh.Scratch The folder of --scratch.
---@field path string
---@field steps string The folder in it for the journal.
---@field spell_tensor fun(tensor: Tensor): string Keeps a tensor there, and gives the Lua that reads it again.

---@class govsh.State
---@field settings table<string, any> govsh.base.settings
---@field calls govsh.Call[] govsh.base.calls: the commands that are running, the outermost first.
---@field opened? govsh.Opened govsh.history
---@field step? Step govsh.history: the change in the making.
---@field fixed govsh.Fixed govsh.compare.inputs
---@field rule_files RuleFile[] govsh.rewrite.rulebook: in the order in which they were first loaded.
---@field last_rule? Rule govsh.rewrite.rulebook: the one that a command was last given, for a bare `why`.
---@field viewer? govsh.Viewer govsh.shell.viewer
---@field prompt? {lines_read: integer} govsh.shell.prompt: present while a user is at the prompt.
---@field client? govsh.Client govsh.shell.protocol
---@field scratch? govsh.Scratch govsh.cli.serve
local state = {
    settings = {},
    calls = {},
    fixed = { inputs = {}, sizes = {} },
    rule_files = {},
}

return state
