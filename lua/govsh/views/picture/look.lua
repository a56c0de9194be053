-- How pictures look. It is `gov.look`: change any field, and the next picture follows.

---@class Theme
---@field paper string
---@field ink string
---@field faint string Text that matters less.
---@field arrow string
---@field rule string Borders that carry no meaning.
---@field frame string The fill of a frame.
---@field tint number How much of a kind's colour goes into the fill of its boxes, from 0 to 1.
---@field kinds table<string, string> By class of operator.
---@field marks table<string, string>
---@field heat string[] From least to most.

local look = {}

look.font = "Helvetica,Arial,sans-serif"
look.sizes = { title = 17, heading = 13, box = 12, detail = 10 }
look.dpi = 144

-- The most boxes in a picture of a model and on one side of a change, and the most changes in a picture.
look.boxes = 56
look.boxes_in_change = 16
look.cards = 6

-- The picture of a change is at most this many points wide, which suits a pull request.
look.change_width = 800

-- A larger picture is scaled down to this many points on either side.
look.largest = 5000

-- The most characters on a line, and lines under a title.
look.line_width, look.box_lines = 44, 6

-- Constants of up to this many elements are written out.
look.elements = 6

-- An arrow that spans more rows than this becomes two labelled stubs.
look.longest_arrow = 14

-- A diagram of more rows than this is wrapped into columns.
look.tallest_column = 20

-- The common kinds take the colours of Okabe and Ito, which stay apart under the common forms of colour blindness.
---@type table<string, Theme>
look.themes = {
    light = {
        paper = "#ffffff", ink = "#1a1f26", faint = "#58616d", arrow = "#59626e", rule = "#c3c9d1", frame = "#f7f8fa",
        tint = 0.2,
        kinds = {
            linear = "#0072b2", elementwise = "#e69f00", normalization = "#009e73", reduction = "#cc79a7",
            pool = "#56b4e9", quantization = "#c9bb1e", control = "#d55e00", layout = "#8b949e", shape = "#b4bbc4",
            sequence = "#8c6d46", random = "#b03a5b", search = "#7a52b3", image = "#2a8f9c", signal = "#4b5fc1",
            text = "#6b8e23", encoding = "#a0729f", tree = "#2e6b34", training = "#a6552b", other = "#4d4d4d",
        },
        marks = {
            removed = "#c4470a", added = "#0072b2", changed = "#a87b00", moved = "#00795a", highlighted = "#a4338a",
        },
        heat = { "#fff7ec", "#fdd49e", "#fc8d59", "#d7301f", "#7f0000" },
    },
    dark = {
        paper = "#14181d", ink = "#e9edf2", faint = "#aab3be", arrow = "#97a1ad", rule = "#49525d", frame = "#1b2027",
        tint = 0.26,
        kinds = {
            linear = "#3a9be0", elementwise = "#e69f00", normalization = "#14b88a", reduction = "#cc79a7",
            pool = "#9ad6f7", quantization = "#f0e442", control = "#ee7420", layout = "#8b949e", shape = "#626b76",
            sequence = "#b8966a", random = "#e0708f", search = "#a98ae0", image = "#4fc1cf", signal = "#8595ec",
            text = "#9bbf4d", encoding = "#c9a0c8", tree = "#62ad69", training = "#d68a60", other = "#d0d0d0",
        },
        marks = {
            removed = "#ff8a50", added = "#56b4e9", changed = "#f0d442", moved = "#3fd0a4", highlighted = "#f08ad8",
        },
        heat = { "#241a38", "#6a1f6e", "#bc3754", "#f37819", "#f9e55a" },
    },
}

-- What the legend calls each kind, in its order.
look.kinds = {
    { "linear", "product" }, { "elementwise", "elementwise" }, { "normalization", "normalization" },
    { "reduction", "reduction" }, { "pool", "pool" }, { "quantization", "quantization" }, { "layout", "layout" },
    { "shape", "shape" }, { "control", "control" }, { "sequence", "sequence" }, { "random", "random" },
    { "search", "search" }, { "image", "image" }, { "signal", "signal" }, { "text", "text" },
    { "encoding", "encoding" }, { "tree", "tree" }, { "training", "training" }, { "other", "other" },
}

-- A mark never rests on colour alone.
---@type table<string, {sign: string, style?: string, width: number}>
look.marks = {
    removed = { sign = "− ", style = "dashed", width = 1.4 },
    added = { sign = "+ ", width = 2.2 },
    changed = { sign = "Δ ", width = 1.4 },
    moved = { sign = "↕ ", width = 1.8 },
    highlighted = { sign = "★ ", width = 2.4 },
}

-- Attributes that stay in the tooltip: always (true), or where every element is this number. So do all defaults.
---@type table<string, true|number>
look.quiet_attributes = {
    dilations = 1, strides = 1, pads = 0, momentum = true, epsilon = true, stash_type = true,
    ["Conv.kernel_shape"] = true,
    ["ConvTranspose.kernel_shape"] = true,
}

return look
