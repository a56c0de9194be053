-- The ways of following a new size that several operators share, for the `mend` of their entries.

local forms = require "govsh.graph.builder.forms"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local size = require "govsh.core.size"

local mending = {}

local WIDE_WINDOW, NEAR_END = 4, 2

---@param value Value|false
---@param first integer From 1.
---@return integer[] axes From that one to the last.
function mending.axes_from(value, first)
    return lists.range(first, (value and value.rank or 0) + 1)
end

---@param value Value|false
---@param kept integer From 1.
---@return integer[] axes All the others.
function mending.axes_but(value, kept)
    return lists.filter(mending.axes_from(value, 1), function(axis) return axis ~= kept end)
end

---@param value Value|false
---@param axes integer[] As ONNX counts them.
---@return integer[] axes From 1; none where the rank is not known.
function mending.counted(value, axes)
    local rank = value and value.rank or 0
    local counted = {}
    for index, axis in ipairs(rank > 0 and axes or {}) do counted[index] = axis % rank + 1 end
    return counted
end

---@param node Node
---@return integer? axis The attribute, counted from 1.
function mending.axis(node)
    return mending.counted(node.inputs[1], { node.attrs.axis or 0 })[1]
end

---@type Mend
function mending.view(job, node)
    job:view(node)
end

---For an operator that works along `axis`.
---@type Mend
function mending.along_axis(job, node)
    job:across(node, 1, { mending.axis(node) })
end

---For one that works on `axis` and all after it.
---@type Mend
function mending.from_axis(job, node)
    job:across(node, 1, mending.axes_from(node.inputs[1], mending.axis(node) or 1))
end

---@type Mend
function mending.along_last_axis(job, node)
    job:across(node, 1, { node.inputs[1].rank })
end

---For an operator that takes its samples on the first axis.
---@param ports integer[] The inputs that have that axis.
---@return Mend
function mending.per_sample(ports)
    return function(job, node)
        for _, port in ipairs(ports) do job:across(node, port, mending.axes_from(node.inputs[port], 2)) end
        for _, leading in ipairs(ports) do
            for _, port in ipairs(node.inputs[leading] and ports or {}) do
                job:fit(node, port, 1, node.inputs[leading] --[[@as Value]], 1, true)
            end
        end
    end
end

mending.images = mending.per_sample { 1 }

---Exporters spell TensorFlow's "same" padding as numbers, which hold only where the size leaves the same remainder.
---They are even at some sizes, so one uneven padding casts doubt on all the strides of a model.
---@param job LengthMending
---@param node Node
---@param strides integer[]
---@param is_uneven boolean
function mending.note_strides(job, node, strides, is_uneven)
    local freed, old, new = job:freed(node.inputs[1])
    for index, stride in ipairs(strides) do
        local axis = index + 2
        local change = freed[axis] and size.sub(size.substitute(new[axis], job.targets), old[axis])
        if stride > 1 and is_uneven then job.pads_unevenly = job.pads_unevenly or node end
        if change and size.mod(change, stride) ~= 0 then job.changes_remainder = true end
    end
    if job.pads_unevenly and job.changes_remainder then
        job:refuse(job.pads_unevenly, "pads unevenly, which may hold only for sizes that leave the same remainders")
    end
end

---For a convolution or a pool.
---@type Mend
function mending.windows(job, node)
    mending.images(job, node)
    local pads = node.attrs.pads or {}
    local strides = node.attrs.strides
    local is_uneven = false
    if job.batch or not strides then return end
    for index = 1, #pads // 2 do is_uneven = is_uneven or pads[index] ~= pads[index + #pads // 2] end
    mending.note_strides(job --[[@as LengthMending]], node, strides, is_uneven)
end

---A window over the whole of each plane is how exporters spell a global pool, and wide tiles an adaptive one.
---@param global string The operator for whole planes.
---@return Mend
function mending.pool(global)
    return function(job, node)
        mending.windows(job, node)
        local freed, old = job:freed(node.inputs[1])
        local kernel = node.attrs.kernel_shape
        local strides = node.attrs.strides or {}
        local pads = node.attrs.pads or {}
        if job.batch or math.max(0, table.unpack(pads)) > 0 then return end
        local is_global = #node.outputs == 1 and lists.same(kernel, { table.unpack(old, 3) })
        for index, width in ipairs(kernel) do
            local matters = freed[index + 2] and width > 1
            if matters and is_global then
                job:assume(node, "pools whole planes at any size")
                return job:change(node, { op = global, attrs = {} })
            elseif matters and (width >= WIDE_WINDOW and strides[index] == width or width == old[index + 2]) then
                job:refuse(node, "has a window of %d, which may come from the size of %s", width, old[index + 2])
            end
        end
    end
end

---@param job Mending
---@param node Node
---@return integer[] axes From 1.
local function reduced_axes(job, node)
    local x, axes = node.inputs[1], graph.ints(node, "axes")
    if axes == false then return job:resized_axes(node) end
    if axes and axes[1] then return mending.counted(x, axes) end
    return node.attrs.noop_with_empty_axes == 1 and {} or mending.axes_from(x, 1)
end

---@type Mend
function mending.reduction(job, node)
    local axes, freed, old = reduced_axes(job, node), job:freed(node.inputs[1])
    local others = lists.filter(axes, function(axis) return not (freed[axis] and old[axis] == 1) end)
    -- One sample's own axis is all that is left to hold a batch.
    if job.batch and #axes == #old and #others == #axes - 1 and others[1] and node.attrs.keepdims == 1 then
        for index, axis in ipairs(others) do others[index] = axis - 1 end
        if assert(forms.at(node.op, job.b.opset)).port.axes then
            return job:set_list(node, "axes", 2, others)
        end
        return job:change(node, { attribute = "axes", value = others })
    end
    job:across(node, 1, axes)
end

---@param is_mean boolean
---@return Mend
local function adding(is_mean)
    return function(job, node)
        mending.reduction(job, node)
        if not job.batch then (job --[[@as LengthMending]]):note_sum(node, reduced_axes(job, node), is_mean) end
    end
end

mending.sum = adding(false)
mending.mean = adding(true)

---For Mul and Div.
---@type Mend
function mending.scaling(job, node)
    job:align(node)
    if not job.batch then (job --[[@as LengthMending]]):rescale(node) end
end

local MATRIX_AXES = { [0] = true, [1] = true }

---For a product of stacks of matrices, as MatMul's.
---@param left integer A port.
---@param right integer
---@return Mend
function mending.product(left, right)
    return function(job, node)
        local a, b = node.inputs[left], node.inputs[right]
        if not (a and b and a.rank and b.rank) then return end
        local stacks = { ports = { left, right }, apart = MATRIX_AXES }
        local function batch_axis(port) return job.batch and next((job:freed(node.inputs[port]))) end
        local function is_stacked(port) return batch_axis(port) and batch_axis(port) <= node.inputs[port].rank - 2 end
        if batch_axis(left) and batch_axis(right) then return job:align(node, stacks) end
        job:across(node, left, { node.attrs.transA == 1 and a.rank - 1 or a.rank })
        job:across(node, right, { node.attrs.transB == 1 and b.rank or math.max(b.rank - 1, 1) })
        if not job.batch or is_stacked(left) or is_stacked(right) then job:align(node, stacks) end
    end
end

---For Gemm and its like.
---@type Mend
function mending.gemm(job, node)
    local rank = node.inputs[1].rank or 2
    local is_transposed = node.attrs.transA == 1 and rank > 1
    local rows = is_transposed and rank or rank - 1
    local columns = node.attrs.transB == 1 and 1 or 2
    job:across(node, 1, { is_transposed and rank - 1 or rank })
    job:across(node, 2, { 3 - columns })
    local a, b, c = table.unpack(node.inputs)
    if not (a and b and c and c.rank) then return end
    if rows > 0 then job:fit(node, 3, c.rank - 1, a, rows) end
    job:fit(node, 3, node.inputs[3].rank, b, columns)
end

---Entries near either end of an axis mean the same at any length. One further in may have been worked out from the
---old length, as its half is.
---@param job Mending
---@param node Node
---@param position integer
---@param old Size
function mending.refuse_inner_position(job, node, position, old)
    if position == 0 or position == -1 or math.abs(position) <= NEAR_END and size.less(2 * NEAR_END, old) then
        return
    end
    job:refuse(node, "has the position %d, which may hold only for a size of %s", position, old)
end

return mending
