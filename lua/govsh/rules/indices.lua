-- Gathers and scatters whose indices merely count, as exporters spell `mask[rows, columns]` and `x[..., 0] = y`.

local contents = require "govsh.rules.shapes.contents"
local graph = require "govsh.graph.queries"
local size = require "govsh.core.size"
local views = require "govsh.rules.shapes.views"

local MOST_MASKED = 4096

---The coordinates in the indices of GatherND or ScatterND, each as a grid of the shape before their last axis.
local function coordinates(indices)
    local outer = indices.shape or {}
    local count = table.remove(outer)
    local grids = {}
    local concat = graph.made_by(indices, "Concat")
    local parts = concat and concat.attrs.axis % (#outer + 1) == #outer and concat.inputs or { indices }
    -- Implied: a model with `count == 0` fails its check.
    if count == 0 or not indices.is_constant and #parts ~= count then return nil end
    for index = 1, count do
        local grid
        if indices.is_constant then
            grid = contents.column(indices.const, index)
        else
            grid = contents.grid(parts[index])
        end
        grids[index] = contents.view(grid, outer)
        if not grids[index] then return nil end
    end
    return grids
end

---The axis along which a grid counts from 0; 0 if it stays at 0.
local function counting_axis(grid)
    local found = 0
    for axis, step in ipairs(grid.steps) do
        if step ~= 0 and (step ~= 1 or found > 0) then return nil end
        found = step == 1 and axis or found
    end
    return grid.offset == 0 and found or nil
end

---@class Reading How one axis of the data is read: from its front, for `length` elements.
---@field axis integer From 1.
---@field length Size
---@field counter? Value

---Builds what reads the data so, as the result of a match.
local function read_fronts(m, b, data, readings)
    local shape, cut = data.shape, nil
    for _, reading in ipairs(readings) do
        if not size.equal(reading.length, shape[reading.axis]) then
            if cut or not (reading.counter and size.equal(reading.counter.shape[1], reading.length)) then
                return nil, "too much of the data is left out"
            end
            cut = reading
            shape[reading.axis] = reading.length
        end
    end
    local view = views.constant(shape, m.outputs[1].shape, {}, b.opset)
    if not view then return nil, "no one node gives the shape of the result" end
    if not cut then return view(b, data) end
    local frees_indices = m.indices.use_count == 1 and cut.counter ~= m.indices
    if not frees_indices and (data == m.data or m.data.use_count > 1) then return nil, "it would save no node" end
    return view(b, b.Gather(data, cut.counter, { axis = cut.axis - 1 }))
end

---@return Reading[]? readings If the indices of a GatherND or a ScatterND go through its data in order.
---@return string? why_not
local function readings_in_order(m)
    local grids = m.data.shape and coordinates(m.indices)
    if not grids then return nil, "the indices are not known to count" end
    local readings, long = {}, contents.long_axes(grids[1].shape)
    for axis, grid in ipairs(grids) do
        local along = counting_axis(grid)
        if along == long[#readings + 1] and along then
            table.insert(readings, { axis = axis, length = grid.shape[along], counter = grid.counters[along] })
        elseif along ~= 0 or m.data.shape[axis] ~= 1 then
            return nil, "the indices do not go through the data in order"
        end
    end
    return #readings == #long and readings or nil, "the indices go through the data more than once"
end

local function counted_gather_nd(m, b)
    local readings, why_not = readings_in_order(m)
    if not readings then return nil, why_not end
    return read_fronts(m, b, m.data, readings)
end

local function whole_scatter(m, b)
    local readings, why_not = readings_in_order(m)
    if not readings then return nil, why_not end
    for _, reading in ipairs(readings) do
        if not size.equal(reading.length, m.data.shape[reading.axis]) then return nil, "some of the data stays" end
    end
    local view = views.constant(m.updates.shape, m.data.shape, {}, b.opset)
    return view and view(b, m.updates)
end

---Flat positions that step as the axes of `data` do, which the rows of the flattened data stand for.
local function readings_by_stride(grid, data, row)
    local readings = {}
    local axes = contents.long_axes(data.shape)
    local shape = data.shape
    local long = contents.long_axes(grid.shape)
    for index, along in ipairs(long) do
        local axis = axes[index]
        local stride = axis and size.product(shape, axis + 1)
        if not stride or not size.equal(size.mul(grid.steps[along], row), stride) then return nil end
        readings[index] = { axis = axis, length = grid.shape[along], counter = grid.counters[along] }
    end
    return #long > 0 and size.equal(size.product(shape, axes[#long] + 1), row) and readings or nil
end

local function counted_gather(m, b)
    local grid = m.data.shape and contents.grid(m.indices)
    local shape = m.data.shape
    if not grid or grid.offset ~= 0 then return nil, "the indices are not known to count from 0" end
    local axis, in_order = m.axis % #shape + 1, true
    for along, length in ipairs(grid.shape) do
        in_order = in_order and (length == 1 or size.equal(grid.steps[along], size.product(grid.shape, along + 1)))
    end
    local whole = in_order and size.equal(size.product(grid.shape), shape[axis])
    local view = whole and views.constant(shape, m.outputs[1].shape, {}, b.opset)
    if view then return view(b, m.data) end
    local source = axis == 1 and views.source(m.data)
    local readings = source and source.shape and readings_by_stride(grid, source, size.product(shape, 2))
    if readings then return read_fronts(m, b, source, readings) end
end

---The one axis on which a scatter writes a single place, and that place, if it writes all of each other axis.
local function written_plane(grids, shape)
    local fixed = nil
    local long = contents.long_axes(grids[1].shape)
    local at = 1
    for axis, grid in ipairs(grids) do
        local along = counting_axis { offset = 0, steps = grid.steps }
        if along == 0 and shape[axis] ~= 1 and not fixed then
            fixed = axis
        elseif along and along == long[at] and grid.offset == 0 and size.equal(grid.shape[along], shape[axis]) then
            at = at + 1
        elseif along ~= 0 or shape[axis] ~= 1 then
            return nil
        end
    end
    if fixed and at > #long then return fixed, grids[fixed].offset end
end

local function scatter_as_where(m, b)
    local shape = m.data.shape
    -- onnxruntime has Where for few element types.
    local grids = shape and (m.data.dtype == "float" or m.data.dtype == "int64") and coordinates(m.indices)
    if not grids then return nil, "the indices are not known to count" end
    local axis, place = written_plane(grids, shape)
    if not axis or not views.all_numbers { place, shape[axis] } then return nil, "it writes no fixed plane" end
    local length = shape[axis]
    if length > MOST_MASKED or place < -length or place >= length then return nil end
    local mask, mask_shape = {}, { length }
    for position = 1, length do
        mask[position] = position == place % length + 1
    end
    for index = 2, #shape - axis + 1 do
        mask_shape[index] = 1
    end
    shape[axis] = 1
    local scalar = contents.uniform(m.updates)
    local view = views.constant(m.updates.shape, shape, {}, b.opset)
    local updates = scalar and b:const(scalar) or view and view(b, m.updates)
    return updates and b.Where(b:const(mask, "bool", mask_shape), updates, m.data)
end

local function is_table_lookup(m)
    local rows, positions = m.table.shape[1], m.positions.const
    if m.table.use_count > 1 or positions.count > rows then return false, "the table would grow" end
    for _, position in ipairs(positions:list()) do
        if position < -rows or position >= rows then return false, "a position is out of range" end
    end
    local axes = m.axes and m.axes.elements or {}
    for _, axis in ipairs(axes) do
        if not math.type(axis) or axis < 0 then return false, "an axis counts from the end" end
    end
    return not m.axes or #axes > 0
end

---@type Rule[]
return {
    {
        -- Implied: the `default attributes on Range` concern floats alone.
        name = "shifted_range",
        help = "Starts a Range further on, in place of adding a scalar to all of it.",
        stage = "finish",
        exclusive = true,
        from = "Add(Range(0, limit:int64, delta), shift:int64[])",
        to = function(m, b) return b.Range(m.shift, m.limit + m.shift, m.delta) end,
    },
    {
        name = "counted_gather",
        help = "Makes a Gather whose indices count through the data a view of it.",
        stage = "clean",
        from = "Gather<axis=axis>(data, indices)",
        to = counted_gather,
    },
    {
        name = "counted_gather_nd",
        help = "Makes a GatherND whose indices count through the data a view of it.",
        stage = "clean",
        from = "GatherND(data, indices)",
        to = counted_gather_nd,
    },
    {
        name = "whole_scatter",
        help = "Takes the updates of a ScatterND that overwrites all of its data, in order.",
        stage = "clean",
        from = "ScatterND(data, indices, updates)",
        to = whole_scatter,
    },
    {
        name = "scatter_as_where",
        help = "Makes a ScatterND that overwrites one plane of its data a Where, which needs no indices.",
        stage = "clean",
        from = "ScatterND(data, indices, updates)",
        to = scatter_as_where,
    },
    {
        name = "slice_the_table",
        help = "Looks constant positions up in a constant table before they are sliced, which leaves only the Slice.",
        stage = "clean",
        exclusive = true,
        from = "Gather<axis=0>(table:const, Slice(positions:const, starts, ends, axes?, steps?))",
        where = is_table_lookup,
        to = function(m, b)
            return b.Slice(b.Gather(m.table, m.positions), m.starts, m.ends, m.axes or false, m.steps or false)
        end,
    },
}
