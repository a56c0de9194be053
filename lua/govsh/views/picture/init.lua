-- From the options of `draw` to a scene, and from a scene to a file.

local errors = require "govsh.base.errors"
local graphviz = require "govsh.views.picture.graphviz"
local history = require "govsh.history"
local look = require "govsh.views.picture.look"
local system = require "govsh.base.system"

local picture = {}

local FORMATS = { svg = "svg", png = "png", pdf = "pdf", dot = "dot", gv = "dot" }

-- As in CSS.
local PIXELS_AN_INCH, POINTS_A_PIXEL = 96, 0.75

---@param path string
---@return "svg"|"png"|"pdf"|"dot"
function picture.format_of(path)
    return FORMATS[(path:match "%.(%w+)$" or ""):lower()]
        or errors.raise("cannot tell what to write from the name '%s'; end it in .svg, .png, .pdf or .dot", path)
end

---Hubs call every model "model.onnx", so that name comes with its folder.
---@param path? string
---@return string
function picture.file_name(path)
    return path and (path:match "[^/]*[^/.]/model%.onnx$" or path:match "[^/]*$") or "model"
end

local function nodes_of(model, what)
    return what and require("govsh.selection").resolve(model, what).nodes
end

---@param options table
---@param chosen string The option that decides what kind of picture it is.
---@param others string[] Those that mean nothing for that kind.
local function refuse_beside(options, chosen, others)
    for _, name in ipairs(others) do
        if options[name] ~= nil then errors.raise("draw: %s= cannot be used with %s=", name, chosen) end
    end
end

---@param change Change
---@return string
function picture.change_title(change)
    local before, after = change.before, change.after
    local file = picture.file_name(history.path())
    if before.version and after.version then
        local step = after.version.parent == before.version and ":  " .. after.version.label or ""
        step = #step > look.line_width and step:match "^:  %S+" or step
        return ("%s  %s → %s%s"):format(file, before.name, after.name, step)
    end
    local function name(side)
        return side.version and file .. (side.version.parent and " " .. side.name or "") or picture.file_name(side.name)
    end
    return name(before) .. " → " .. name(after)
end

local function change_scene(options)
    refuse_beside(options, "against", { "inside", "highlight", "match" })
    local change = require("govsh.views.diff.change").between(options.against, options.version)
    return require("govsh.views.picture.changes").scene(change, {
        title = options.title or picture.change_title(change), overlay = options.overlay, context = options.context,
        boxes = options.boxes, details = options.details, nodes = nodes_of(change.after.model, options.of),
    })
end

local function model_scene(options)
    local side = require("govsh.views.diff.change").side(options.version or history.version())
    local model, highlight = side.model, options.highlight
    if options.match then
        refuse_beside(options, "match", { "highlight", "version" })
        local pattern = require("govsh.rewrite.rulebook").rule_of(options.match)
        highlight = require("govsh.rewrite.matching").find(model, pattern)
        if #highlight == 0 then
            errors.raise "the pattern matches nothing, so there is nothing to highlight; try `why`"
        end
    end
    local title = side.version and picture.file_name(history.path()) or picture.file_name(side.name)
    local numbers = options.color and require("govsh.views.picture.numbers").measure(options.color, model, options)
    return require("govsh.views.picture.overview").scene(model, {
        title = options.title or title .. (side.version and side.version.parent and "  " .. side.name or ""),
        nodes = nodes_of(model, options.of),
        highlighted = nodes_of(model, highlight) or numbers and numbers.highlighted,
        inside = options.inside, boxes = options.boxes, details = options.details, numbers = numbers,
        width = options.width and options.width * POINTS_A_PIXEL,
    })
end

---@param options table Those of `draw`.
---@return Scene
local function scene_of(options)
    if options.rule then
        refuse_beside(options, "rule", { "against", "of", "inside", "highlight", "match", "color", "version" })
        return require("govsh.views.picture.rule").scene(options.rule, options.title)
    end
    if options.against and options.color and options.color ~= "error" then
        errors.raise("draw: against= goes with color=error, not with color=%s", options.color)
    end
    for _, name in ipairs { "overlay", "context" } do
        if options[name] and not options.against then errors.raise("draw: %s= needs against=", name) end
    end
    return options.against and not options.color and change_scene(options) or model_scene(options)
end

---@param options table Those of `draw`.
---@return Scene
function picture.scene(options)
    local scene = scene_of(options)
    scene.width = options.width and options.width * POINTS_A_PIXEL or scene.width
    return scene
end

---@param scene Scene
---@param path string
---@param options {theme?: string, width?: integer, bare?: boolean}
function picture.write(scene, path, options)
    local size = {
        theme = options.theme, width = scene.width or look.largest, height = look.largest, bare = options.bare,
        dpi = options.width and PIXELS_AN_INCH,
    }
    system.write_file(path, graphviz.render(scene, picture.format_of(path), size))
end

return picture
