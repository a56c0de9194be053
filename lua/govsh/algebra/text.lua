-- Expressions as text: a constant by its cells, and anything else as a tree.

local dimensions = require "govsh.algebra.dimensions"
local format = require "govsh.base.format"
local tensor_text = require "govsh.tensor.text"

local text = {}

local MOST_ROWS = 40

---@param node Expression
---@return string type Such as "float(row[2], class{cat,dog})".
function text.type(node)
    local parts = {}
    for i, dimension in ipairs(node.dims) do parts[i] = dimensions.text(dimension) end
    return ("%s(%s)"):format(node.cell, table.concat(parts, ", "))
end

---@type table<string, fun(detail: any): string>
local DETAILS = {
    number = tostring,
    parameter = tostring,
    reduce = function(detail) return ("%s over %s"):format(detail.aggregate, table.concat(detail.names, ", ")) end,
    concat = function(detail) return "along " .. detail.name end,
    peek = function(picks)
        local parts = {}
        for i, pick in ipairs(picks) do
            local index = math.type(pick.index) and (pick.dimension.labels or {})[pick.index + 1] or pick.index
            parts[i] = pick.dimension.name .. "=" .. (type(index) == "table" and "..." or index)
        end
        return table.concat(parts, " ")
    end,
}

---A scalar function's result comes first among the operands of its primitive, and leads to the others anyway.
---@param node Expression
---@param indent string
---@param lines string[]
---@param shown table<Expression, boolean>
local function add_tree(node, indent, lines, shown)
    local title = node.kind == "apply" and node.detail.name
        or node.kind .. (DETAILS[node.kind] and " " .. DETAILS[node.kind](node.detail) or "")
    if shown[node] and #node.args > 0 then
        lines[#lines + 1] = ("%s%s, as above"):format(indent, title)
        return
    end
    shown[node] = true
    lines[#lines + 1] = indent .. title .. (node.kind ~= "number" and "  " .. text.type(node) or "")
    local is_traced = node.kind == "map" or node.kind == "join" or node.kind == "lambda"
    for i, arg in ipairs(node.args) do
        if not (is_traced and i > 1 and shown[arg]) then add_tree(arg, indent .. "  ", lines, shown) end
    end
end

---Calls `visit` with the address and the element of each cell of a constant that is there.
---@param node Expression
---@param visit fun(address: (string|integer)[], element: any): boolean? It returns true to stop.
function text.each_cell(node, visit)
    local mask = node.detail.mask and node.detail.mask:list()
    for i = 1, node.detail.cells.count do
        local address, rest = {}, i - 1
        for axis = #node.dims, 1, -1 do
            local dimension = node.dims[axis]
            address[axis] = dimension.labels and dimension.labels[rest % dimension.size + 1] or rest % dimension.size
            rest = rest // dimension.size
        end
        if (not mask or mask[i]) and visit(address, node.detail.cells:item(i)) then return end
    end
end

---@param node Expression
local function constant_lines(node)
    local lines, is_labelled = { text.type(node) }, #node.dims == 1
    for _, dimension in ipairs(node.dims) do is_labelled = is_labelled or dimension.labels ~= nil end
    if not is_labelled then return { lines[1], tensor_text.elements(node.detail.cells) } end
    text.each_cell(node, function(address, element)
        lines[#lines + 1] = #lines > MOST_ROWS
            and ("  ... of %s"):format(format.plural(node.detail.cells.count, "cell"))
            or ("  %-12s %s"):format(table.concat(address, " "), tensor_text.element(element))
        return #lines > MOST_ROWS + 1
    end)
    return lines
end

---@param node Expression
---@return string
function text.of(node)
    local lines = node.kind == "constant" and constant_lines(node) or {}
    if #lines == 0 then add_tree(node, "", lines, {}) end
    return table.concat(lines, "\n")
end

return text
