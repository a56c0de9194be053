-- Chains of Reshape, Flatten, Squeeze and Unsqueeze, and what stands between two of them.

local graph = require "govsh.rules.support.graph"
local ops = require "govsh.core.ops"
local size = require "govsh.core.size"
local tensor = require "govsh.core.tensor"
local views = require "govsh.shapes.views"

local VIEW, ANY_VIEW = views.PATTERN, "(Reshape|Flatten|Squeeze|Unsqueeze|Transpose)"
local NO_VIEW = "no one node gives that shape at every size"
local MOST_INDICES = 4096

local function pick(list, places, from)
    local picked = {}
    for index, place in ipairs(places) do
        picked[index] = list[place + 1 - from]
    end
    return picked
end

local function flatten(runs)
    local places = {}
    for _, run in ipairs(runs) do
        table.move(run, 1, #run, #places + 1, places)
    end
    return places
end

---The axes, from 0, whose runs of factors make up `order` when laid end to end; absent if a run is torn apart.
local function axes_in_order(runs, order)
    local axis_of, axes = {}, {}
    for axis, run in ipairs(runs) do
        if run[1] then axis_of[run[1]] = axis - 1 end
    end
    for _, factor in ipairs(order) do
        axes[#axes + 1] = axis_of[factor]
    end
    if table.concat(flatten(pick(runs, axes, 0)), " ") ~= table.concat(order, " ") then return nil end
    for axis, run in ipairs(runs) do
        if not run[1] then table.insert(axes, math.min(axis, #axes + 1), axis - 1) end
    end
    return axes
end

local function inverse(perm)
    local result = {}
    for position, axis in ipairs(perm) do
        result[axis + 1] = position - 1
    end
    return result
end

local function transpose_first(m, b)
    local transpose, last = m.t.producer, m.root
    local factoring = m.x.shape and m.v.shape and views.factor(m.x.shape, m.v.shape)
    local perm = factoring and axes_in_order(factoring.left, flatten(pick(factoring.right, graph.perm(transpose), 0)))
    local view = perm and views.instead_of(pick(m.x.shape, perm, 0), last, m.nodes, b.opset)
    return view and view(b, b.Transpose(m.x, { perm = perm }))
end

local function transpose_last(m, b)
    local to, back = m.outputs[1].shape, graph.perm(m.t.producer)
    local factoring = to and m.t.shape and back and views.factor(to, m.t.shape)
    local perm = factoring and axes_in_order(factoring.left, flatten(pick(factoring.right, inverse(back), 0)))
    local view = perm and views.constant(m.x.shape, pick(to, perm, 0), views.reshapings(m.nodes), b.opset)
    return view and b.Transpose(view(b, m.x), { perm = inverse(perm) })
end

---The one axis within which the factors are reordered, and the order of its own.
local function shuffled_axis(factoring, order)
    local found
    for axis, run in ipairs(factoring.left) do
        local moved = false
        for _, factor in ipairs(run) do
            if order[factor] < run[1] or order[factor] > run[#run] then return nil end
            moved = moved or order[factor] ~= factor
        end
        if moved and found then return nil end
        found = moved and axis or found
    end
    return found
end

local function shuffle_as_gather(m, b)
    local shape = m.x.shape
    local factoring = size.same_shape(shape, m.outputs[1].shape) and m.v.shape and views.factor(shape, m.v.shape)
    local order = factoring and flatten(pick(factoring.right, graph.perm(m.t.producer), 0))
    local axis = order and shuffled_axis(factoring, order)
    -- Along the last axis Gather copies one element at a time, which is slower than Transpose.
    if not axis or axis == #shape or not math.type(shape[axis]) or shape[axis] > MOST_INDICES then return nil end
    local run, perm = factoring.left[axis], {}
    for index, factor in ipairs(run) do
        perm[index] = order[factor] - run[1]
    end
    local positions = ops.apply("Range", { tensor.new(0), tensor.new(shape[axis]), tensor.new(1) })
    positions = ops.apply("Transpose", { positions:reshape(pick(factoring.sizes, run, 1)) }, { attrs = { perm = perm } })
    return b.Gather(m.x, positions:reshape { shape[axis] }, { axis = axis - 1 })
end

local function is_single(value)
    return value.is_constant and value.const.count == 1 and value.rank == 0
end

---The one operand of an elementwise node that is no constant scalar.
local function lone_operand(node)
    if not node or not graph.is_elementwise[node.op] or #node.outputs ~= 1 then return nil end
    local found
    for port, input in ipairs(node.inputs) do
        if input and not is_single(input) then
            if found then return nil end
            found = port
        end
    end
    return found
end

local function view_around_elementwise(m, b)
    local node = m.y.use_count == 1 and views.producer(m.y)
    local port = lone_operand(node)
    local inputs = port and node.inputs
    local x = port and inputs[port].use_count == 1 and views.source(inputs[port])
    local view = x and views.instead_of(x.shape, m.root, { inputs[port].producer, m.root }, b.opset)
    if not view then return nil end
    inputs[port] = x
    return view(b, b:copy(node, { inputs = inputs }))
end

local function is_flattened_product(m)
    local from, to, gemm = m.x.shape, m.outputs[1].shape, m.g.producer
    if not from or not to or #from < 3 or #to ~= #from or not m.v.shape or not m.g.shape then return false end
    if m.c and not (m.c.rank and m.c.rank <= 1) then return false, "the addend is no bias" end
    if gemm.attrs.transB ~= 0 and not m.w.is_constant then return false, "the weight would need a Transpose" end
    local wanted = table.move(from, 1, #from - 1, 1, {})
    wanted[#from] = m.g.shape[2]
    return size.equal(from[#from], m.v.shape[2]) and size.same_shape(wanted, to), "the views do more than join the rows"
end

---@type Rule[]
return {
    {
        name = "join_views",
        help = "Joins two of Reshape, Flatten, Squeeze, Unsqueeze and a Transpose that moves only axes of size 1.",
        stage = "clean",
        from = ("v = %s<inner...>(x, xs...); %s<outer...>(v, ys...)"):format(ANY_VIEW, ANY_VIEW),
        where = function(m) return views.source(m.v) and views.source(m.outputs[1]), "a Transpose moves elements" end,
        to = function(m, b)
            local view = views.instead_of(m.x.shape, m.root, m.nodes, b.opset)
            return view and view(b, m.x), not view and NO_VIEW or nil
        end,
    },
    {
        name = "views_around_transpose",
        help = "Joins the views before and after a Transpose, or makes all three one Gather if they shuffle one axis.",
        stage = "clean",
        exclusive = true,
        from = ("v = %s<a...>(x, xs...); t = Transpose<p...>(v); %s<c...>(t, ys...)"):format(VIEW, VIEW),
        to = function(m, b) return transpose_first(m, b) or transpose_last(m, b) or shuffle_as_gather(m, b) end,
    },
    {
        name = "views_around_elementwise",
        help = "Joins the views before and after an operator that works on each element alone.",
        stage = "clean",
        from = VIEW .. "<attrs...>(y, rest...)",
        to = view_around_elementwise,
    },
    {
        name = "views_around_gemm",
        help = "Makes a Gemm a MatMul and an Add, where it needs a Reshape before and after it.",
        stage = "clean",
        exclusive = true,
        from = ("v = %s<a...>(x, xs...); g = Gemm<alpha=1.0, beta=1.0, transA=0, transB=flip>(v, w, c?); "
            .. "Reshape<z...>(g, target)"):format(VIEW),
        where = is_flattened_product,
        to = function(m, b)
            local product = b.MatMul(m.x, m.flip ~= 0 and b.Transpose(m.w, { perm = { 1, 0 } }) or m.w)
            return m.c and product + m.c or product
        end,
    },
}
