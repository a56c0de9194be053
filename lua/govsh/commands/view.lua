local state = require "govsh.base.state"

---@type govsh.CommandFile
return {
    {
        name = "view",
        group = "Pictures",
        summary = "Explore the model and its history in the browser, which follows the prompt.",
        help = [[
Each step, undo, match and selection appears in the page at once. There you can unfold blocks, search, follow values,
look at weights, compare any two versions and colour the graph by a number; `?` lists the keys.

The page only reads, and answers for as long as govsh runs, also while a command is at work. It is served to this
machine alone, at an address with a secret in it: whoever has that can see the model. To look from another machine,
forward the same port, as with `ssh -L 8080:127.0.0.1:8080` and `view port=8080`.]],
        example = "view browser=false",
        options = {
            { name = "browser", type = "boolean", default = true, help = "Open the page, if there is a screen." },
            { name = "port", type = "integer", min = 0, max = 65535, help = "By default any that is free." },
        },
        returns = {
            { name = "url", type = "string", help = "The page's address, with its secret." },
            { name = "port", type = "integer", help = "The port in it." },
            { name = "opened", type = "boolean", help = "Whether a browser was started." },
        },
        run = function(options)
            local viewer = require "govsh.shell.viewer"
            local running = viewer.start(options.port)
            local opened = options.browser and viewer.open_browser(running.url)
            return { url = running.url, port = running.port, opened = opened }
        end,
        show = function(data, out)
            out:text(("%s %s\n"):format(data.opened and "opened" or "open", data.url))
            if state.prompt or state.client then return end
            out:line(out:paint("dim", "It ends with govsh; -i goes on to the prompt."))
        end,
    },
    topics = {
        viewer = {
            summary = "The page of `view` and `report`.",
            page = "viewer.md", sections = { "Exploring", "History", "Keys" },
        },
    },
}
