local errors = require "govsh.base.errors"
local format = require "govsh.base.format"

---@type govsh.CommandFile
return {
    {
        name = "report",
        group = "Pictures",
        summary = "Write the history as one HTML page.",
        help = [[
The page is that of `view`, in one file that needs neither govsh nor a network: the tree of versions with verdicts,
each step's changes, and graphs that can be unfolded and searched. Of the model it holds the names, the attributes and
the smallest constants, but no other weights, no doc strings and no metadata. It holds no path of this machine.]],
        example = "optimize\nreport resnet.html",
        example_model = "resnet.onnx",
        args = { { name = "file", type = "file", help = "Where to write the page; it ends in .html." } },
        options = {
            { name = "branch", type = "version", help = "Only the steps that lead to this version." },
            { name = "title", type = "string", help = "The heading; by default the name of the model's file." },
            { name = "theme", type = "string", help = "`light` or `dark`; by default the reader's own." },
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
            local html, versions = require("govsh.views.viewer.report").html(options)
            require("govsh.base.system").write_file(path, html)
            return { file = path, versions = versions, bytes = #html }
        end,
        show = function(data, out)
            out:line("wrote %s  %s, %s", data.file, format.plural(data.versions, "version"), format.bytes(data.bytes))
        end,
    },
}
