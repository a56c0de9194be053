-- One hunk as lines of text, with the nodes around it.

local format = require "govsh.base.format"
local words = require "govsh.views.picture.words"

local hunks = {}

local MOST_CONTEXT, MOST_PORTS, FEW_USES = 4, 16, 64

---The longest start, up to a slash, that the names of most of these nodes share.
---@param nodes Node[]
---@return string
function hunks.scope(nodes)
    local counts, named, best = {}, 0, ""
    for _, node in ipairs(nodes) do
        local label, depth = node.label, 0
        named = named + (label:find "./" and 1 or 0)
        for stop in label:gmatch ".()/" do
            local start = label:sub(1, tonumber(stop))
            counts[start] = (counts[start] or 0) + 1
            depth = depth + 1
            if depth == MOST_PORTS then break end
        end
    end
    for _, start in ipairs(format.keys(counts)) do
        if counts[start] * 2 > named and #start > #best then best = start end
    end
    return best
end

---@param nodes Node[]
---@return string
local function operator_list(nodes)
    local ops, seen = {}, { Constant = #nodes > 1 }
    for _, node in ipairs(nodes) do
        ops[#ops + 1] = not seen[node.op] and node.op or nil
        seen[node.op] = true
    end
    return format.list(ops, 3)
end

---A few words for a hunk that no rule is known for.
---@param hunk Hunk
---@return string
function hunks.summary(hunk)
    local removed, added = operator_list(hunk.removed), operator_list(hunk.added)
    if removed ~= "" and added ~= "" then return removed .. " → " .. added end
    if removed ~= "" or added ~= "" then return removed ~= "" and removed .. " removed" or added .. " added" end
    return #hunk.changed > 0 and operator_list(hunk.changed) .. " changed"
        or "weights of " .. operator_list(hunk.reweighted)
end

---@param hunk Hunk
---@return boolean
function hunks.only_constants(hunk)
    for _, nodes in ipairs { hunk.removed, hunk.added, hunk.changed, hunk.reweighted } do
        for _, node in ipairs(nodes) do
            if node.op ~= "Constant" then return false end
        end
    end
    return true
end

---@class HunkWriter
---@field inputs table<Node, Value[]>
---@field scope string Names in it are written as "./NAME", and those near it as "../NAME".
---@field lines {mark: string, text: string, node?: string}[]
local Writer = {}
Writer.__index = Writer

function Writer:name(value)
    local name = value and value.name or '""'
    local scope = self.scope
    for _, short in ipairs { "./", "../", "../../" } do
        if #scope > #short and name:sub(1, #scope) == scope then return short .. name:sub(#scope + 1) end
        scope = scope:match "^(.*/)[^/]*/$" or ""
    end
    return name
end

function Writer:operand(value)
    local tensor = value and not value.is_input and words.stored(value)
    if not tensor then return self:name(value) end
    local text, written_out = words.tensor(tensor, true)
    return written_out and text or self:name(value) .. ":" .. text
end

function Writer:ports(values, spell)
    local texts = {}
    for port = 1, math.min(#values, MOST_PORTS) do
        texts[port] = spell(self, values[port])
    end
    return table.concat(texts, ", ") .. (#values > MOST_PORTS and (", … %d in all"):format(#values) or "")
end

---@param node Node
---@return string
function Writer:node(node)
    local attributes = {}
    self.inputs[node] = self.inputs[node] or node.inputs
    for index, name in ipairs(format.keys(node.attr_specs)) do
        attributes[index] = name .. "=" .. words.attribute(node, name, true)
    end
    return ("%s = %s%s(%s)"):format(self:ports(node.outputs, self.name), format.operator(node),
        #attributes > 0 and "<" .. table.concat(attributes, ", ") .. ">" or "",
            self:ports(self.inputs[node], self.operand))
end

function Writer:add(mark, text, node)
    self.lines[#self.lines + 1] = { mark = mark, text = text, node = node and node.label }
end

function Writer:add_rest(mark, nodes)
    if nodes.count > #nodes then self:add(mark, ("… and %s more"):format(format.count(nodes.count - #nodes))) end
end

---@param node Node
---@return boolean
local function is_written_where_read(node)
    local output = node.op == "Constant" and node.outputs[1]
    local tensor = output and output.use_count > 0 and not output.is_output and words.stored(output)
    return tensor and select(2, words.tensor(tensor, true)) or false
end

---@param mark string
---@param nodes {count: integer, [integer]: Node}
---@param with_constants boolean
function Writer:add_nodes(mark, nodes, with_constants)
    for _, node in ipairs(nodes) do
        if with_constants or not is_written_where_read(node) then self:add(mark, self:node(node), node) end
    end
    self:add_rest(mark, nodes)
end

local function attribute_text(node, name)
    return node.attr_specs[name] and words.attribute(node, name, true) or "absent"
end

---@param change Change
---@param node Node
function Writer:add_changed(change, node)
    local old = assert(change.comparison:earlier(node))
    local function detail(what, was, is)
        self:add("detail", ("%s: %s → %s"):format(what, was, was == is and "another of the same type or name" or is))
    end
    self:add("changed", self:node(node), node)
    if format.operator(old) ~= format.operator(node) then
        detail("operator", format.operator(old), format.operator(node))
    end
    if old.overload ~= node.overload then detail("overload", old.overload or "absent", node.overload or "absent") end
    for _, name in ipairs(format.keys(change.comparison:changed_attributes(node))) do
        detail(name, attribute_text(old, name), attribute_text(node, name))
    end
    local were = old.inputs
    local are = node.inputs
    local ports = format.keys(change:changed_inputs(node))
    for index = 1, math.min(#ports, MOST_PORTS) do
        local was, is = were[ports[index]], are[ports[index]]
        detail("input " .. ports[index], was and self:operand(was) or "absent", is and self:operand(is) or "absent")
    end
    were, are = old.outputs, node.outputs
    for port = 1, math.min(math.max(#were, #are), MOST_PORTS) do
        local was = were[port] or nil
        local is = are[port] or nil
        if (was or is) and not (was and is and change.comparison:later(was) == is) then
            detail("output " .. port, was and self:name(was) or "absent", is and self:name(is) or "absent")
        end
    end
end

---The values that removed nodes gave, and that are now weights.
---@param change Change
---@param hunk Hunk
---@return Value[]
function hunks.folded_values(change, hunk)
    local values = {}
    for _, node in ipairs(hunk.removed) do
        for _, output in ipairs(node.outputs) do
            local later = output and change.comparison:later(output)
            if later and later.weight then values[#values + 1] = later end
        end
    end
    return values
end

---@param change Change
---@param hunk Hunk
---@param side "inputs"|"outputs"
---@return Node[] neighbours Of the later model.
local function context(change, hunk, side)
    local before, after = change:nodes_of(hunk)
    local found, seen = {}, {}
    for _, node in ipairs(after) do
        seen[node] = true
    end
    local function meet(value)
        local near = side == "inputs" and { value.producer } or value.use_count <= FEW_USES and value.users or {}
        for _, node in ipairs(near) do
            if not seen[node] and #found < MOST_CONTEXT and node.op ~= "Constant" then found[#found + 1] = node end
            seen[node] = true
        end
    end
    for _, nodes in ipairs { after, before } do
        for _, node in ipairs(nodes) do
            for port, value in ipairs(node[side]) do
                if port > MOST_PORTS then break end
                value = value and nodes == before and change.comparison:later(value) or nodes == after and value
                if value then meet(value) end
            end
        end
    end
    return found
end

---@param change Change
---@param hunk Hunk
---@return {mark: string, text: string, node?: string}[] lines
---@return string scope
function hunks.lines(change, hunk)
    local before, after = change:nodes_of(hunk)
    local scope = hunks.scope(table.move(after, 1, #after, #before + 1, before))
    local writer = setmetatable({ scope = scope, lines = {}, inputs = change.inputs }, Writer)
    local above = context(change, hunk, "inputs")
    local shown = {}
    local only_constants = hunks.only_constants(hunk)
    for _, node in ipairs(above) do
        shown[node] = true
        writer:add("context", writer:node(node), node)
    end
    writer:add_nodes("removed", hunk.removed, only_constants)
    for _, value in ipairs(hunks.folded_values(change, hunk)) do
        writer:add("added", ("%s = %s"):format(writer:name(value), words.tensor(value.weight, true)))
    end
    writer:add_nodes("added", hunk.added, only_constants)
    for _, nodes in ipairs { hunk.changed, hunk.reweighted } do
        for _, node in ipairs(nodes) do
            writer:add_changed(change, node)
        end
        writer:add_rest("changed", nodes)
    end
    for _, node in ipairs(context(change, hunk, "outputs")) do
        if not shown[node] then writer:add("context", writer:node(node), node) end
    end
    return writer.lines, scope
end

return hunks
