local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"

---@type govsh.CommandFile
return {
    {
        name = "report",
        group = "Pictures",
        summary = "Write the history as one HTML page.",
        help = [[
Each step has its picture, its diff, its rule hits and its verdict; the first version and the last have a picture of the
whole model too. Pictures can be panned, zoomed and searched, also for nodes that are folded. The file needs no network.
Of the model it holds the names, the attributes and the smallest constants, but no other weights.]],
        example = "optimize\nreport resnet.html",
        example_model = "resnet.onnx",
        args = { { name = "file", type = "file", help = "Where to write the page; it ends in .html." } },
        options = {
            { name = "title", type = "string", help = "The heading; by default the name of the model's file." },
            { name = "theme", type = "string", help = "`light` or `dark`; by default the setting." },
        },
        returns = {
            { name = "file", type = "string", help = "What was written." },
            { name = "versions", type = "integer", help = "The versions in it." },
            { name = "bytes", type = "integer", help = "Its size." },
        },
        run = function(path, options)
            if not path:lower():find "%.html?$" then
                errors.raise("a report is HTML, so '%s' must end in .html", path)
            end
            local html = require("govsh.views.report").html(options)
            require("govsh.base.system").write_file(path, html)
            return { file = path, versions = #history.versions(), bytes = #html }
        end,
        show = function(data, out)
            out:line("wrote %s  %s, %s", data.file, format.plural(data.versions, "version"), format.bytes(data.bytes))
        end,
    },
}
