-- The viewer's page with answers stored in it, for someone who has neither govsh nor the model.

local comparison = require "govsh.views.viewer.comparison"
local errors = require "govsh.base.errors"
local history = require "govsh.history"
local json = require "govsh.base.json"
local lists = require "govsh.base.lists"
local message = require "govsh.base.message"
local page = require "govsh.views.viewer.page"
local paths = require "govsh.views.viewer.paths"
local questions = require "govsh.views.viewer.questions"
local system = require "govsh.base.system"

local report = {}

-- How much of each kind is stored, so that the time and the size stay bounded. The page says what it lacks.
local ROOM = { graphs = 12, unfoldings = 150, unfolded_bytes = 6e6, nodes = 8000, names = 50000, pictures = 200,
    changes = 3000 }

-- Among so few versions, any two can be compared.
local FEW_VERSIONS = 5

---@class Store
---@field answers string[] Each has the command, its options and the result, the two as JSON, with tabs between.
---@field room table<string, number>
---@field without_paths fun(text: string): string
---@field has_warned? boolean
local Store = {}
Store.__index = Store

---@param kind string
---@param amount? number
---@return boolean had_room
function Store:take(kind, amount)
    if self.room[kind] < (amount or 1) then return false end
    self.room[kind] = self.room[kind] - (amount or 1)
    return true
end

---@return integer bytes
function Store:add(command, options, result)
    message.progress("writing part %d of the report", #self.answers + 1)
    local asked = json.encode(setmetatable(options, { __jsontype = "object" }))
    table.insert(self.answers, ("%s\t%s\t%s"):format(command, asked, json.encode(result)))
    return #self.answers[#self.answers]
end

---What cannot be worked out, such as a picture that Graphviz fails on, leaves the rest of the report whole.
---@return table? result
function Store:ask(command, options)
    local is_answered, result = pcall(questions.table[command].run, options)
    if system.interrupted() then error(is_answered and "interrupted" or result, 0) end
    if is_answered then return result end
    if not self.has_warned then message.warn("a part is left out of the report: %s", errors.message(result)) end
    self.has_warned = true
end

---@param tidy? fun(result: table)
---@return table? result
function Store:keep(command, options, tidy)
    local result = self:ask(command, options)
    if result and tidy then tidy(result) end
    if result then self:add(command, options, result) end
    return result
end

---The addresses that are open once `address` is, where only one line of descent can be.
---@param open? string[]
---@param address string
---@return string[]
local function line_of_descent(open, address)
    local line = lists.copy(open or {})
    line[#line + 1] = address
    return line
end

---The overview, each function, and what a click on each folded box shows, the outermost first.
---@param version Version
function Store:add_pictures(version)
    local waiting = { { version = version.name } }
    for index, callee in ipairs(version.model.functions) do
        waiting[index + 1] = { version = version.name, graph = callee.id }
    end
    for index, options in ipairs(waiting) do
        if index > 1 and not (self.room.unfolded_bytes > 0 and self:take "unfoldings") then return end
        local picture = self:ask("picture", options)
        local within = options.open and options.open[#options.open] .. "/" or ""
        self.room.unfolded_bytes = self.room.unfolded_bytes - (picture and self:add("picture", options, picture) or 0)
        for _, part in ipairs(picture and picture.panels[1].parts or {}) do
            if part.form == "folded" and part.address:sub(1, #within) == within then
                local open = line_of_descent(options.open, part.address)
                waiting[#waiting + 1] = { version = version.name, graph = options.graph, open = open }
            end
        end
    end
end

---Exporters write the paths of their sources into doc strings and metadata, so those stay out.
---@param version Version
function Store:add_details(version)
    local function tidy(described)
        described.annotations = {}
        if described.origin then described.origin.rule = self.without_paths(described.origin.rule) end
    end
    local model = self:keep("model", { version = version.name }, tidy)
    for _, ports in ipairs(model and { model.inputs, model.outputs } or {}) do
        for _, port in ipairs(ports) do
            self:keep("value", { version = version.name, value = port.value })
        end
    end
    local names = {}
    for _, node in ipairs(version.model.nodes) do
        if node.op ~= "Constant" and self:take "names" then
            local link = require("govsh.views.viewer.details").link(node)
            names[#names + 1] = { link.node, link.op, link.label, link.graph }
            if self:take "nodes" then self:keep("node", { version = version.name, node = node.id }, tidy) end
        end
    end
    self:add("names", { version = version.name }, { names = names, is_whole = self.room.names > 0 })
end

---@param version Version
function Store:add_graph(version)
    self:add_pictures(version)
    self:add_details(version)
    if version.parent then self:keep("touched", { version = version.name, against = version.parent.name }) end
    for _, color in ipairs(self.room.names > 0 and { "weights", "arithmetic" } or {}) do
        self:keep("numbers", { version = version.name, color = color })
    end
end

---A rule that has no name goes by its place in a file.
---@param picture {panels: table[]}
function Store:remove_paths_from_rules(picture)
    for _, panel in ipairs(picture.panels) do
        for _, part in ipairs(panel.parts) do
            local last = part.tooltip and part.tooltip[#part.tooltip]
            if last and last:find "^made by " then part.tooltip[#part.tooltip] = self.without_paths(last) end
        end
    end
end

---That metadata or a doc string changed is told, and not what it says.
---@param tables {heading: string, rows: table[]}[]
local function remove_annotations(tables)
    for _, card in ipairs(tables) do
        for _, row in ipairs(card.heading == "Interface" and card.rows or {}) do
            local what = row[1].text and row[1].text:match "%a+"
            if what == "metadata" or what == "doc" then row[2] = "" end
        end
    end
end

---@param before Version
---@param after Version
---@param most_pictures integer
function Store:add_comparison(before, after, most_pictures)
    local list = self:keep("changes", { version = after.name, against = before.name }, function(result)
        result.summary = self.without_paths(result.summary)
        remove_annotations(result.tables)
        for _, row in ipairs(result.changes) do
            row.heading = self.without_paths(row.heading)
        end
    end)
    for index = 0, list and #list.changes - 1 or -1 do
        if index > 0 and not self:take "changes" then return end
        local options = { version = after.name, against = before.name, index = index, instance = 0 }
        local change = index < most_pictures and self:take "pictures" and self:ask("change", options)
        if change then self:remove_paths_from_rules(change.picture) end
        self:add("change", options, change or comparison.change(before, after, index, 0, true))
    end
end

---@param versions Version[]
---@param last Version
---@return Version[][] pairs The whole way first, then each step from the latest back.
local function pairs_to_compare(versions, last)
    local chosen = { last.parent and last.parent ~= versions[1] and { versions[1], last } or nil }
    for index = #versions, 2, -1 do
        local after = versions[index]
        chosen[#chosen + 1] = { after.parent, after }
        for earlier = 1, #versions <= FEW_VERSIONS and index - 1 or 0 do
            local before = versions[earlier]
            local is_chosen = before == after.parent or earlier == 1 and after == last
            chosen[#chosen + 1] = not is_chosen and { before, after } or nil
        end
    end
    return chosen
end

---@param versions Version[]
---@param last Version
---@param title? string
function Store:add_versions(versions, last, title)
    local row_named, rows = {}, {}
    for _, row in ipairs(questions.table.versions.run {}.versions) do
        row_named[row.version] = row
    end
    for index, version in ipairs(versions) do
        local row, rules = row_named[version.name], json.object()
        row.label = self.without_paths(row.label)
        row.summary = row.summary and self.without_paths(row.summary)
        for rule, hits in pairs(row.rules) do
            rules[self.without_paths(rule)] = hits
        end
        row.rules = rules
        rows[index] = row
    end
    local file_name = (history.path() or "model"):match "[^/]*$"
    self:add("versions", {}, { versions = rows, current = last.name, title = title or file_name })
end

---@param options {title?: string, theme?: string, branch?: any}
---@return string html
---@return integer versions
function report.html(options)
    local last = not options.branch and history.version() or select(3, history.resolve(options.branch))
    if not last or options.branch and last.step then
        errors.raise "report: branch= must be a step of the history, such as @3"
    end
    require("govsh.views.picture.graphviz").theme(options.theme)
    local versions = options.branch and history.way_to(last) or questions.versions()
    local store = setmetatable({ answers = {}, room = {}, without_paths = paths.remover(versions) }, Store)
    setmetatable(store.room, { __index = ROOM })
    store:add_versions(versions, last, options.title)
    local drawn = {}
    for index = #versions + 2, 1, -1 do
        local version = versions[index] or index == #versions + 1 and versions[1] or last
        local is_wanted = index > #versions or #version.children == 0 or #versions <= ROOM.graphs
        if is_wanted and not drawn[version] and store:take "graphs" then store:add_graph(version) end
        -- In a long history, the panels of nodes would be most of the file, and much the same in every graph.
        if index == #versions + 1 and #versions > ROOM.graphs then store.room.nodes = 0 end
        drawn[version] = drawn[version] or is_wanted
    end
    local chosen = pairs_to_compare(versions, last)
    for _, pair in ipairs(chosen) do
        store:add_comparison(pair[1], pair[2], math.max(3, ROOM.pictures // #chosen))
    end
    local answers = table.concat(store.answers, "\n")
    return page.html { theme = options.theme, answers = answers }, #versions
end

return report
