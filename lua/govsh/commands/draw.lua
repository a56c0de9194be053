local errors = require "govsh.base.errors"
local history = require "govsh.history"
local message = require "govsh.base.message"
local runtime_options = require "govsh.runtime.options"
local settings = require "govsh.base.settings"
local state = require "govsh.base.state"
local system = require "govsh.base.system"

settings.define {
    name = "theme", type = "string", default = "light", complete = function() return { "light", "dark" } end,
    help = "The colours of pictures: light, dark, or one added to gov.look.themes.",
}
settings.define {
    name = "layout_time", type = "number", min = 0.001, default = 20,
    help = "The seconds after which the layout of a picture is stopped.",
}
settings.define {
    name = "redraw", type = "file",
    help = "A picture file to draw again after every step, undo and checkout, for a viewer kept open.",
}

-- A picture that fails must not undo the step that it shows.
local function redraw()
    local path = settings.get "redraw"
    if not path or not history.is_open() then return end
    local picture = require "govsh.views.picture"
    local drawn, problem = pcall(function()
        picture.write(picture.scene { against = history.version().parent }, path, {})
    end)
    if not drawn then message.warn("%s was not drawn again: %s", path, errors.message(problem)) end
end

table.insert(history.listeners, redraw)
settings.watch("redraw", redraw)

local scratch_file

---The pictures that were drawn without a file, by the data that `draw` returned.
---@type table<table, {scene: Scene, theme?: string}>
local unseen = setmetatable({}, { __mode = "k" })

local function scratch_path()
    if scratch_file and system.stat(scratch_file) then return scratch_file end
    local made = system.run { "mktemp", "--tmpdir=" .. system.temporary_folder(), "govsh-XXXXXX.svg" }
    if made.status ~= 0 then errors.raise("%s; name a file to draw to", made.stderr:gsub("\n$", "")) end
    scratch_file = assert(system.realpath((made.stdout:gsub("\n$", ""))))
    return scratch_file
end

local function draw(path, options)
    local picture = require "govsh.views.picture"
    local file_format = path and picture.format_of(path) or "svg"
    local scene, boxes = picture.scene(options), 0
    local data = { file = path or scratch_path(), format = file_format, notes = scene.notes or {} }
    picture.write(scene, data.file, options)
    require("govsh.views.picture.scene").each_box(scene, function() boxes = boxes + 1 end)
    unseen[data] = not path and { scene = scene, theme = options.theme } or nil
    data.boxes = boxes
    return data
end

local function show(data, out)
    local terminal = require "govsh.views.picture.terminal"
    local waiting = not state.client and unseen[data]
    if waiting then
        local shown, advice = terminal.show(waiting.scene, waiting.theme)
        if shown then return require("govsh.core.door").remove(data.file, "private") end
        if advice then message.note(advice) end
    end
    out:line("%s %s", waiting and terminal.open_viewer(data.file) and "opened" or "wrote", data.file)
    for _, note in ipairs(data.notes) do
        out:line(out:paint("dim", note))
    end
end

---@type govsh.CommandFile
return {
    {
        name = "draw",
        group = "Pictures",
        summary = "Draw the model, a part of it, a change or a rule.",
        help = [[
FILE ends in .svg (with tooltips), .png, .pdf or .dot. Without it the picture appears in the terminal if that can show
one (kitty, iTerm2, sixel), or else in a viewer, or else in a temporary file.

A large model is folded to an overview: scopes become boxes, a repeated block is drawn once with its count, and shape
arithmetic is written into the boxes that use it. The small print says what was folded and how to open it.

With `against=`, the picture is of what changed since that version or file, and a change that repeats is drawn once.
`set redraw=FILE` draws the last step again whenever there is a new one. The look is the Lua table `gov.look`.]],
        example = "draw model.svg\ndraw gelu.png of=around(op:Erf, 2) theme=dark",
        args = { { name = "file", type = "file", optional = true, help = "Where to write the picture." } },
        options = {
            { name = "of", type = "selection", help = "Only this part, with the values at its border." },
            { name = "inside", type = "string", help = "Only what a folded box holds, such as encoder/layer.0." },
            { name = "against", type = "version", help = "Draw what changed since this version or file." },
            { name = "overlay", type = "boolean", help = "Draw before and after as one graph, not side by side." },
            { name = "context", type = "integer", min = 0, max = 20, help = "Steps around a change; by default 1." },
            { name = "highlight", type = "selection", help = "Mark these nodes, and unfold what holds them." },
            { name = "match", type = "pattern", help = "Highlight the matches of a pattern." },
            { name = "rule", type = "pattern", help = "Draw a pattern or a rule by itself, given as text or by name." },
            { name = "color", type = "choice",
                choices = { "time", "arithmetic", "memory", "weights", "range", "error", "quantization" },
                help = "Colour by a number. `error` is against the version in against=, or else @0." },
            { name = "inputs", type = "any", help = "What to evaluate on for color=, as `eval` takes it." },
            runtime_options.RUNTIME, runtime_options.OPTIMIZER,
            { name = "boxes", type = "integer", min = 1, help = "Fold until there are at most about this many boxes." },
            { name = "details", type = "boolean", help = "Draw shape arithmetic and what reads only constants." },
            { name = "version", type = "version", help = "Draw this version or file, and not the current one." },
            { name = "title", type = "string", help = "The heading of the picture." },
            { name = "width", type = "integer", min = 50, help = "Arrange and scale it to at most this many pixels." },
            { name = "bare", type = "boolean", help = "Only the graph, with no headings or legend, as for a paper." },
            { name = "theme", type = "string", help = "`light` or `dark`; by default the setting." },
        },
        returns = {
            { name = "file", type = "string", help = "What was written." },
            { name = "format", type = "string", help = "`svg`, `png`, `pdf` or `dot`." },
            { name = "boxes", type = "integer", help = "The boxes in the picture." },
            { name = "notes", type = "string[]", help = "What was folded or left out, and how to see it." },
        },
        run = draw,
        show = show,
    },
    exports = {
        look = {
            usage = "look", summary = "The colours, fonts and limits of pictures, as a table to change.",
            load = function() return (require "govsh.views.picture.look") end,
        },
    },
}
