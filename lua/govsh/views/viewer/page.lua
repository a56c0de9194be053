-- Puts the files of the folder `page` together into one page, which needs nothing from anywhere.

local host = require "govsh.core.host"
local json = require "govsh.base.json"
local look = require "govsh.views.picture.look"
local settings = require "govsh.base.settings"
local system = require "govsh.base.system"

local page = {}

local FOLDER = host.data_folder .. "/lua/govsh/views/viewer/page/"

---@param text string JSON
---@return string text The same, with nothing in it that could end its element.
local function embedded(text)
    return (text:gsub("<", "\\u003c"))
end

---Each module becomes an address that holds it. Nothing is relative to such an address, so imports lose their "./".
---@return string
local function import_map()
    local imports = {}
    for _, name in ipairs(system.names(FOLDER)) do
        if name:find "%.js$" then
            local source = system.read_file(FOLDER .. name):gsub(' from "%./', ' from "')
            imports[name] = "data:text/javascript;charset=utf-8,"
                .. source:gsub("[%c%%#?\128-\255]", function(byte) return ("%%%02X"):format(byte:byte()) end)
        end
    end
    return json.encode { imports = imports }
end

---@param options {theme?: string, answers?: string} With answers, a line each, it is a report.
---@return string html
function page.html(options)
    local theme = options.theme or settings.get "theme"
    require("govsh.views.picture.graphviz").theme(theme)
    local setup = {
        themes = look.themes, kinds = look.kinds,
        theme = (options.theme or theme ~= "light") and theme or nil,
    }
    local fields = {
        STYLE = system.read_file(FOLDER .. "page.css"), MODULES = embedded(import_map()),
        SETUP = embedded(json.encode(setup)), ANSWERS = embedded(options.answers or ""),
        CONNECT = options.answers and "'none'" or "'self'",
    }
    return (system.read_file(FOLDER .. "page.html"):gsub("{(%u+)}", fields))
end

return page
