-- What the box of a node, of a value or of a folded group says.

local core = require "govsh.core.picture"
local format = require "govsh.base.format"
local look = require "govsh.views.picture.look"
local words = require "govsh.views.picture.words"

local boxes = {}

local INFIX = { Add = "+", Sub = "−", Mul = "×", Div = "/", Pow = "^", Equal = "==", Less = "<", Greater = ">" }

-- A node may have thousands of inputs, and its box has room for a few.
local MOST_PORTS = 24

---@param node Node
---@param name string
---@return boolean
function boxes.is_quiet(node, name)
    local rule = look.quiet_attributes[node.op .. "." .. name] or look.quiet_attributes[name]
    local spec = node.attr_specs[name]
    if rule == true or name:find "^__" or spec.kind:find "^graph" or core.is_default(node, name) then return true end
    if not rule or spec.kind ~= "ints" or not spec.value then return false end
    for _, element in ipairs(spec.value) do
        if element ~= rule then return false end
    end
    return true
end

---@param node Node
---@param changed? table<string, true>
---@return (string|Line)[]
local function attribute_lines(node, changed)
    local lines, plain = {}, nil
    for _, name in ipairs(format.keys(node.attr_specs)) do
        if changed and changed[name] then
            table.insert(lines, 1, { text = name .. "=" .. words.attribute(node, name, true), mark = "changed" })
            plain = plain and plain + 1
        elseif not boxes.is_quiet(node, name) then
            local text = words.fitted(name .. "=" .. words.attribute(node, name))
            local joins = plain and #lines[plain] + #text < look.line_width * 0.7
            plain = joins and plain or #lines + 1
            lines[plain] = joins and lines[plain] .. "  " .. text or text
        end
    end
    return lines
end

---@param value Value
---@param like? string An element type that goes without saying.
---@return string text
---@return boolean written_out
local function operand_text(value, like)
    local tensor = words.stored(value)
    if tensor then
        local text, written_out = words.tensor(tensor)
        return not written_out and tensor.dtype == like and words.shape(tensor.shape) or text, written_out
    end
    local elements = value.elements
    if not elements or #elements > look.elements + 2 then return words.type(value) or "computed", false end
    local text = words.shape(elements, value.rank ~= 0 and #elements > 1 and look.line_width - 10 or nil)
    return value.rank == 0 and text:sub(2, -2) or text, true
end

---@class BoxOptions
---@field is_inside fun(value: Value): boolean Whether a node's input is written in its box, and has no arrow.
---@field attributes? table<string, true> Those that changed.
---@field ports? table<integer, true> The inputs whose constants changed.

---A Slice as NumPy would write it.
---@param node Node
---@param options BoxOptions
---@return string?
local function slice_text(node, options)
    local MOST_AXES = 6
    local inputs = node.inputs
    local bounds = {}
    local parts = {}
    if node.op ~= "Slice" or node.domain ~= "" or #inputs < 3 or next(options.ports or {}) then return nil end
    for port = 2, #inputs do
        bounds[port - 1] = inputs[port] and options.is_inside(inputs[port]) and inputs[port].elements
        if inputs[port] and not bounds[port - 1] then return nil end
    end
    local starts, ends, axes, steps = table.unpack(bounds, 1, 4)
    if not (inputs[1] and starts and ends) or options.is_inside(inputs[1]) then return nil end
    for index, start in ipairs(starts) do
        local given = axes and axes[index] or index - 1
        local stop = ends[index]
        local step = steps and steps[index] or 1
        local axis = math.type(given) and (given >= 0 and given or inputs[1].rank and given + inputs[1].rank)
        if not (axis and stop) or axis < 0 or axis >= MOST_AXES then return nil end
        local is_open = stop == math.maxinteger or math.type(stop) and stop <= -math.maxinteger and step == -1
        parts[axis + 1] = ("%s:%s%s"):format(start == 0 and step == 1 and "" or start, is_open and "" or stop,
            step == 1 and "" or ":" .. step)
        for earlier = 1, axis do
            parts[earlier] = parts[earlier] or ":"
        end
    end
    return "x[" .. table.concat(parts, ", ") .. "]"
end

---@param node Node
---@param options BoxOptions
---@return (string|Line)[]
local function operand_lines(node, options)
    local slice = slice_text(node, options)
    if slice then return { slice } end
    local lines, last, inputs = {}, {}, node.inputs
    local like = node.outputs[1] and node.outputs[1].dtype or nil
    for port = 1, math.min(#inputs, MOST_PORTS) do
        local value = inputs[port]
        if value and options.is_inside(value) then
            local changed = options.ports and options.ports[port]
            local text, written_out = operand_text(value, not changed and like or nil)
            local name = core.input_name(node, port) or ("input " .. port)
            local sign = node.domain == "" and INFIX[node.op]
            if sign and #inputs == 2 and inputs[3 - port] and not options.is_inside(inputs[3 - port]) then
                text = (written_out or not text:find "^%[") and text or "w" .. text
                text = port == 1 and ("%s %s x"):format(text, sign) or ("x %s %s"):format(sign, text)
            elseif last.text == text and not written_out and not changed then
                lines[#lines] = nil
                last.name = last.name .. ", " .. name
                text = last.name .. " " .. text
            else
                last = { name = name, text = not changed and text }
                text = name .. (written_out and " = " or " ") .. text
            end
            lines[#lines + 1] = changed and { text = text, mark = "changed" } or text
        elseif value and options.ports and options.ports[port] then
            local source = value.producer and value.producer.op or boxes.short_name(value.name)
            lines[#lines + 1] = { text = ("input %d from %s"):format(port, source), mark = "changed" }
            last = {}
        end
    end
    return lines
end

---@param node Node
---@return string[]
local function node_tooltip(node)
    local lines = { format.operator(node) .. " " .. node.name }
    for _, name in ipairs(format.keys(node.attr_specs)) do
        lines[#lines + 1] = ("%s = %s"):format(name, words.attribute(node, name, true))
    end
    for _, side in ipairs { { "in", node.inputs }, { "out", node.outputs } } do
        for port = 1, math.min(#side[2], MOST_PORTS) do
            local value = side[2][port]
            lines[#lines + 1] = value and ("%s: %s  %s"):format(side[1], value.name, words.type(value, true) or "")
                or nil
        end
    end
    lines[#lines + 1] = node.origin and "made by " .. node.origin.rule
    return lines
end

---A type is written where it begins, and not again along a chain that keeps it.
---@param node Node
---@param options BoxOptions
---@return string?
local function new_type(node, options)
    local output = node.outputs[1]
    local text = output and words.type(output) or nil
    for port, input in ipairs(node.inputs) do
        if port > MOST_PORTS then break end
        if input and not options.is_inside(input) and words.type(input) == text then return nil end
    end
    return text and #node.outputs > 1 and ("%s and %d more"):format(text, #node.outputs - 1) or text
end

---@param node Node
---@param options BoxOptions
---@return Box
function boxes.of_node(node, options)
    local lines = attribute_lines(node, options.attributes)
    local operands = operand_lines(node, options)
    if node.callee and #operands > 2 then operands = { "with weights" } end
    table.move(operands, 1, #operands, #lines + 1, lines)
    if node.callee then
        table.insert(lines, 1, "function of " .. format.plural(node.callee.node_count, "node"))
    elseif node.domain ~= "" then
        table.insert(lines, 1, node.domain)
    end
    if #lines > look.box_lines then
        lines = table.move(lines, 1, look.box_lines - 1, 1, {})
        lines[#lines + 1] = "…"
    end
    return {
        title = node.op, lines = lines, type = new_type(node, options), tooltip = node_tooltip(node), node = node,
        kind = node.callee and "control" or core.operator_kind(node.domain, node.op),
    }
end

---A neighbour of a change, of which little need be said.
---@param node Node
---@param options BoxOptions
---@return Box
function boxes.of_context(node, options)
    return { title = node.op, mark = "context", node = node, tooltip = node_tooltip(node),
        lines = operand_lines(node, options) }
end

---The last steps of a long name, which are the ones that tell it from its neighbours.
---@param name string
---@return string
function boxes.short_name(name)
    if #name <= look.line_width * 0.75 then return name end
    local tail = name:sub(-(look.line_width * 3 // 4)):match "/.+"
    return tail and "…" .. tail or name
end

---@param values Value[] Inputs or outputs that share a box.
---@return Box
function boxes.of_ports(values)
    local first, names = values[1], {}
    for i = 1, math.min(#values, MOST_PORTS) do
        names[i] = values[i].name
    end
    local box = { title = boxes.short_name(first.name), type = words.type(first), form = "port", value = first }
    box.tooltip = names
    box.lines = #values > 1 and { ("and %s more"):format(format.count(#values - 1)) } or nil
    return box
end

---@param skeleton Skeleton
---@param members integer[]
---@return string summary Its operators in order if they are few, otherwise the commonest.
local function operator_summary(skeleton, members)
    local counts, ops, sequence = {}, {}, {}
    for index, item in ipairs(members) do
        local op = skeleton.op[item] or "input"
        ops[#ops + 1] = not counts[op] and op or nil
        counts[op] = (counts[op] or 0) + 1
        sequence[index] = index <= 4 and op or nil
        if skeleton.kind[item] == "linear" then counts[op .. " "] = true end
    end
    local in_order = table.concat(sequence, ", ")
    if #members <= 4 and #in_order <= look.line_width then return in_order end
    -- Products do most of the work, and so come first however few they are.
    local function weight(op) return counts[op] + (counts[op .. " "] and #members or 0) end
    table.sort(ops, function(a, b) return weight(a) > weight(b) or weight(a) == weight(b) and a < b end)
    local summary = ""
    for index, op in ipairs(ops) do
        local longer = summary .. (index > 1 and ", " or "")
            .. (counts[op] > 1 and format.count(counts[op]) .. " " or "") .. op
        if index > 1 and #longer > look.line_width * 0.75 then return summary .. ", …" end
        summary = longer
    end
    return summary
end

---@param skeleton Skeleton
---@param members integer[]
---@param title string
---@return Box
function boxes.of_group(skeleton, members, title)
    local mix = {}
    for _, item in ipairs(members) do
        local kind = skeleton.role[item] == "shape" and "shape" or skeleton.kind[item]
        if skeleton.op[item] then mix[kind] = (mix[kind] or 0) + 1 end
    end
    return { title = title, form = "folded", mix = mix, lines = { operator_summary(skeleton, members) } }
end

return boxes
