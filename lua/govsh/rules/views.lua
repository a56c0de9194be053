-- Chains of Reshape, Flatten, Squeeze and Unsqueeze, and what stands between two of them.

local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local size = require "govsh.core.size"
local views = require "govsh.rules.shapes.views"

local VIEW, ANY_VIEW = views.PATTERN, "(Reshape|Flatten|Squeeze|Unsqueeze|Transpose)"
local NO_VIEW = "no one node gives that shape at every size"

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

---The perm that does to `x` what a Transpose does to a view of it, but for the shape.
local function perm_without_view(x, transpose)
    local from, viewed = x.shape, transpose.inputs[1].shape
    local factoring = from and viewed and views.factor(from, viewed)
    return factoring and axes_in_order(factoring.left, flatten(pick(factoring.right, graph.perm(transpose), 0)))
end

local function transpose_first(m, b)
    local perm = perm_without_view(m.x, m.t.producer)
    local view = perm and views.instead_of(pick(m.x.shape, perm, 0), m.root, m.nodes, b.opset)
    return view and view(b, b.Transpose(m.x, { perm = perm }))
end

---Whether the view after a Transpose undoes the one before it, so that both are about to go.
local function cancels_later(view)
    local transpose = graph.sole_user(view.outputs[1])
    local last = transpose and transpose.op == "Transpose" and graph.sole_user(transpose.outputs[1])
    if not last or last.op ~= "Reshape" then return false end
    local perm = perm_without_view(view.inputs[1], transpose)
    return perm and size.same_shape(pick(view.inputs[1].shape, perm, 0), last.outputs[1].shape)
end

local function transpose_last(m, b)
    local to, back = m.outputs[1].shape, graph.perm(m.t.producer)
    local factoring = to and back and views.factor(to, m.t.shape)
    local perm = factoring and axes_in_order(factoring.left, flatten(pick(factoring.right, inverse(back), 0)))
    local view = perm and views.constant(m.x.shape, pick(to, perm, 0), views.reshapings(m.nodes), b.opset)
    return view and b.Transpose(view(b, m.x), { perm = inverse(perm) })
end

---Joined to a view, such a Transpose could not be told from it when `dim` frees the size again.
local function may_move_batch(m)
    return (m.root.op == "Transpose" or m.v.producer.op == "Transpose")
        and lists.position(m.x.shape or {}, 1) and lists.position(m.outputs[1].shape or {}, 1)
end

---The one operand of an elementwise node that is no scalar.
local function lone_operand(node)
    -- Implied: no elementwise operator has `#node.outputs ~= 1` today.
    if not node or not node.traits.elementwise or #node.outputs ~= 1 then return nil end
    local found
    for port, input in ipairs(node.inputs) do
        if input and input.rank ~= 0 then
            if found then return nil end
            found = port
        end
    end
    return found
end

local function view_around_elementwise(m, b)
    local node = m.y.use_count == 1 and views.producer(m.y)
    local port = lone_operand(node)
    if not node or not port then return nil end
    local inputs = node.inputs
    local x = inputs[port].use_count == 1 and views.source(inputs[port])
    local view = x and views.instead_of(x.shape, m.root, { inputs[port].producer, m.root }, b.opset)
    if not view then return nil end
    inputs[port] = x
    return view(b, b:copy(node, { inputs = inputs }))
end

local function gemm_as_matmul(m, b)
    local to, rows = m.outputs[1].shape, m.v.shape
    if not to or #to < 3 or not rows or not size.equal(to[#to], m.g.shape[2]) then return nil, "the columns move" end
    if m.c and not (m.c.rank and m.c.rank <= 1) then return nil, "the addend is no bias" end
    if m.flip ~= 0 and not m.w.is_constant then return nil, "the weight would need a Transpose" end
    to[#to] = rows[2]
    local view = views.constant(m.x.shape, to, views.reshapings(m.nodes), b.opset)
    if not view then return nil, NO_VIEW end
    local product = b.MatMul(view(b, m.x), m.flip ~= 0 and b.Transpose(m.w, { perm = { 1, 0 } }) or m.w)
    return m.c and product + m.c or product
end

---What an operand of a MatMul is a view of, if that has the same matrices under the leading axes `batch`.
---@param own Size[] The leading axes of the product, which the operand must not be stretched to.
local function rebatched(operand, own, batch)
    local source, shape = views.source(operand), operand.shape
    if not source or not shape then return nil end
    local matrix = { shape[#own + 1], shape[#own + 2] }
    -- Implied: a stretched operand, which fails `joined(own, matrix)`, has too few elements for the batch.
    return size.same_shape(shape, lists.joined(own, matrix))
        and size.same_shape(source.shape, lists.joined(batch, matrix)) and source or nil
end

local function matmul_without_views(m, b)
    local to, shape = m.outputs[1].shape, m.product.shape
    if not to or not shape or not size.equal(to[#to] or "?", shape[#shape] or "?") then
        return nil, "the columns move"
    end
    if m.w.rank == 2 then
        to[#to] = m.v.shape[m.v.rank]
        local view = views.constant(m.x.shape, to, views.reshapings(m.nodes), b.opset)
        if not view then return nil, NO_VIEW end
        return b.MatMul(view(b, m.x), m.w)
    end
    if not size.equal(to[#to - 1] or "?", shape[#shape - 1] or "?") then return nil, "the rows move" end
    local own, batch = table.move(shape, 1, #shape - 2, 1, {}), table.move(to, 1, #to - 2, 1, {})
    local left, right = rebatched(m.v, own, batch), rebatched(m.w, own, batch)
    return left and right and b.MatMul(left, right)
end

---@type Rule[]
return {
    {
        name = "join_views",
        help = "Joins two of Reshape, Flatten, Squeeze, Unsqueeze and a Transpose that moves only axes of size 1.",
        stage = "clean",
        from = ("v = %s<inner...>(x, xs...); %s<outer...>(v, ys...)"):format(ANY_VIEW, ANY_VIEW),
        where = function(m)
            if m.root.op == "Reshape" and cancels_later(m.root) then return false, "the second is about to cancel" end
            if may_move_batch(m) then return false, "the axis of size 1 that is moved may be a pinned batch" end
            return views.source(m.v) and views.source(m.outputs[1]), "a Transpose moves elements"
        end,
        to = function(m, b)
            local view = views.instead_of(m.x.shape, m.root, m.nodes, b.opset)
            return view and view(b, m.x), not view and NO_VIEW or nil
        end,
    },
    {
        name = "views_around_transpose",
        help = "Joins the views before and after a Transpose.",
        stage = "clean",
        exclusive = true,
        from = ("v = %s<a...>(x, xs...); t = Transpose<p...>(v); %s<c...>(t, ys...)"):format(VIEW, VIEW),
        to = function(m, b) return transpose_first(m, b) or transpose_last(m, b) end,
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
        to = gemm_as_matmul,
    },
    {
        name = "views_around_matmul",
        help = "Lets a MatMul work on leading axes as they are, in place of merging and then parting them.",
        stage = "clean",
        exclusive = true,
        from = ("v = %s<a...>(x, xs...); product = MatMul(v, w); %s<z...>(product, ys...)"):format(VIEW, VIEW),
        to = matmul_without_views,
    },
}
