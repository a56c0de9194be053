-- Matrix products: Gemm, and the scales and biases that fold into their weights.

local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local weights = require "govsh.graph.weights"

local LONGEST_WAY = 12

---@param m Match
---@param b Builder
local function to_gemm(m, b)
    if not graph.is_float(m.x) or not graph.covers(m.y.shape, m.c) then
        return nil, "the addend may widen the product, or they are no floats"
    end
    return b.Gemm(m.x, m.w, m.c)
end

---@param m Match
---@param b Builder
local function absorb_transposes(m, b)
    local inputs, attrs = lists.copy(m.root.inputs), {}
    for port, flag in ipairs { "transA", "transB" } do
        local transpose = graph.made_by(inputs[port], "Transpose")
        if transpose and lists.same(graph.perm(transpose), { 1, 0 }) then
            inputs[port] = transpose.inputs[1]
            attrs[flag] = (m.root.attrs[flag] or 0) == 0 and 1 or 0
        end
    end
    if not next(attrs) or not graph.is_float(inputs[1]) then return nil, "no operand is a transposed float matrix" end
    if m.root.op == "MatMul" then b:need(11, "a Gemm without an addend") end
    return b:copy(m.root, { op = "Gemm", inputs = inputs, attrs = attrs })
end

---@param b Builder
---@param gemm Node
---@param affine? Affine
local function gemm_then(b, gemm, affine)
    local x, w, c = table.unpack(gemm.inputs --[=[@as Value[]]=])
    if not affine or (affine.scale and not graph.may_change(w)) or (c and not graph.may_change(c)) then
        return nil, "a weight is shared, or something is no constant for each column"
    end
    local addend = c and weights.wide(b, c) * gemm.attrs.beta
    local inputs = { x, weights.scaled(b, w, affine.scale, gemm.attrs.transB == 0 and 1 or 0) }
    inputs[3] = weights.bias_after(b, addend, affine, w)
    return b:copy(gemm, { inputs = inputs, attrs = { beta = false } })
end

---@param product Node A MatMul or a Gemm.
local function columns_of(product)
    return graph.length(product.inputs[2], (product.attrs.transB or 0) == 0 and -1 or 0)
end

---`value` with its columns scaled, if it is a product with weights, with or without a bias, that nothing else reads.
---@param b Builder
---@param value Value
---@param scale_for fun(columns: integer): Value? Builds the vector, once it is sure to be wanted.
---@return Value?
local function with_scaled_columns(b, value, scale_for)
    local node = value.producer
    if not node or node.domain ~= "" then return nil end
    if node.op == "Add" then
        local product, bias = graph.beside_constant(node)
        local columns = product and graph.inner(product, "MatMul") and graph.length(product, -1)
        if not (product and bias and columns and graph.may_change(bias) and graph.covers(product.shape, bias)) then
            return nil
        end
        local scaled = with_scaled_columns(b, product, scale_for)
        return scaled and scaled + weights.bias_after(b, bias, { scale = scale_for(columns) }, value)
    end
    local w = node.inputs[2] --[[@as Value]]
    if (node.op ~= "MatMul" and node.op ~= "Gemm") or not graph.may_change(w) or w.rank < 2 then return nil end
    local scale = scale_for(columns_of(node))
    if node.op == "Gemm" then return scale and gemm_then(b, node, { scale = scale }) end
    return scale and b.MatMul(node.inputs[1], weights.scaled(b, w, scale, w.rank - 1))
end

---@param m Match
---@param b Builder
local function scale_columns(m, b)
    if not graph.sole_user(m.y) or not m.y.rank then return nil end
    return with_scaled_columns(b, m.y, function(columns)
        local affine = weights.affine_of(b, m.root, m.y, m.y.rank - 1, columns)
        return affine and affine.scale
    end)
end

---Scales one part of a Split of a product's columns, and points the Split at the new product.
---@param b Builder
---@param part Value
---@param factor_for fun(): Value
local function with_scaled_part(b, part, factor_for)
    local split = part.producer --[[@as Node]]
    local whole, lengths = split.inputs[1] --[[@as Value]], {}
    if not whole.rank or graph.axis(whole, split.attrs.axis) ~= whole.rank - 1 or not graph.inner(whole) then
        return nil
    end
    for port, output in ipairs(split.outputs) do
        lengths[port] = output and graph.length(output, -1)
        if not lengths[port] then return nil end
    end
    local scaled = with_scaled_columns(b, whole, function()
        local pieces, factor = {}, factor_for()
        for port, length in ipairs(lengths) do
            pieces[port] = port == part.port and weights.vector(b, factor, length) or b:const(1, factor, { length })
        end
        return b.Concat(pieces, { axis = 0 })
    end)
    if not scaled then return nil end
    local parts = { b:copy(split, { inputs = graph.inputs_with(split, scaled) }) }
    local siblings = {}
    for port, old in ipairs(split.outputs) do
        if port ~= part.port then table.insert(siblings, { old = old, new = parts[port] }) end
    end
    return parts[part.port], siblings
end

---`value` times a scalar, if the way up through layout operators and products leads to weights that can take it.
---@param b Builder
---@param value Value
---@param factor_for fun(): Value Builds the wide scalar, once it is sure to be wanted.
---@param depth integer
---@return Value? scaled
---@return {old: Value, new: Value}[]? siblings The other parts of a Split that was rebuilt on the way.
local function with_factor(b, value, factor_for, depth)
    local node = depth < LONGEST_WAY and graph.inner(value)
    if not node then return nil end
    if node.op == "Split" then return with_scaled_part(b, value, factor_for) end
    local direct = with_scaled_columns(b, value, function(columns) return weights.vector(b, factor_for(), columns) end)
    if direct or not (node.traits.view or node.op == "Transpose" or node.traits.matmul) then return direct end
    local scaled, siblings = with_factor(b, node.inputs[1] --[[@as Value]], factor_for, depth + 1)
    if not scaled then return nil end
    local inputs = graph.inputs_with(node, scaled)
    for _, sibling in ipairs(siblings or {}) do
        if inputs[2] == sibling.old then inputs[2] = sibling.new end
    end
    return b:copy(node, { inputs = inputs }), siblings
end

---@param m Match
---@param b Builder
local function factor_into_weights(m, b)
    local factor = graph.scalar(m.c)
    if not factor or not graph.is_float(m.y) or not graph.covers(m.y.shape, m.c) then return nil end
    if not (math.abs(factor) > 1e-3 and math.abs(factor) < 1e3) then
        return nil, "the weights might leave their range"
    end
    local built
    local function factor_for()
        built = built or m.root.op == "Div" and 1 / weights.wide(b, m.c) or weights.wide(b, m.c)
        return built
    end
    local scaled, siblings = with_factor(b, m.y, factor_for, 0)
    if not scaled then return nil, "no weights lie above it" end
    local olds, news = { m.outputs[1] }, { scaled }
    for _, sibling in ipairs(siblings or {}) do
        table.insert(olds, sibling.old)
        table.insert(news, sibling.new)
    end
    return b.model:replace(olds, news)
end

---@param m Match
---@param b Builder
local function factor_through_transpose(m, b)
    local perm, c = graph.perm(m.t.producer), m.c
    local feeder = graph.inner(m.y, "Add") and graph.beside_constant(m.y.producer) or m.y
    local product = graph.inner(feeder, "MatMul")
    if not perm or not product or not graph.may_change(product.inputs[2]) then return nil end
    for i, axis in ipairs(perm) do
        local columns = graph.length(m.y, -1)
        if axis == #perm - 1 and columns and graph.varies_only_along(c, #perm, i - 1, columns) then
            return b.Transpose(m.y * b.Reshape(c, { -1 }), { perm = perm })
        end
    end
    return nil, "it is no constant for each column"
end

---@param m Match
---@param b Builder
local function scale_rows(m, b)
    local rank = m.x.rank
    local affine = rank and m.w.rank == 2 and weights.affine_of(b, m.y.producer, m.x, rank - 1, m.w.shape[1])
    if not affine or not graph.may_change(m.w) then
        return nil, "it is no constant for each row, or the weight is shared"
    end
    -- Runtimes and newer opsets fuse a normalization or a GELU with its last factor, which is worth more than a node.
    if graph.made_by(m.x, "Div") or graph.made_by(m.x, "Mul") then return nil, "it may end a fusable pattern" end
    return b.MatMul(m.x, weights.scaled(b, m.w, affine.scale, 0))
end

---@param m Match
local function takes_addend(m)
    if m.own then return false, "it has an addend" end
    if not graph.is_float(m.y) and m.y.producer.attrs.alpha ~= 1 then return false, "its product may be rounded" end
    return graph.covers(m.y.shape, m.c), "the addend may widen the product"
end

---@param m Match
local function are_scalars(m)
    if graph.ends_gelu(m.root.inputs[1]) or graph.ends_gelu(m.root.inputs[2]) then return false end
    return graph.scalar(m.a) and graph.scalar(m.b) and graph.covers(m.y.shape, m.b)
        and m.b.rank <= (m.x.rank or 0) and graph.is_float(m.x)
        and math.abs(graph.scalar(m.b)) <= 1 and math.abs(graph.scalar(m.a) * graph.scalar(m.b)) > 1e-3
end

-- From opset 29 a Gemm may have another rank, at which axis 1 is not its columns.
local GEMM = "y:[_,_] = Gemm<_...>(x, w, addend?); "

---@type Rule[]
return {
    {
        name = "gemm", stage = "finish", help = "Joins a product of matrices and an Add into a Gemm.", exclusive = true,
        from = { "y = MatMul(x:[m,k], w:[k2,n]); Add(y, c)", "y = MatMul(x:[m,k], w:[k2,n]); Add(c, y)" }, to = to_gemm,
    },
    {
        name = "addend_into_gemm", stage = "finish", help = "Gives a Gemm that has no addend the Add after it.",
        exclusive = true, from = { "y = Gemm<_...>(x, w, own?); Add(y, c)", "y = Gemm<_...>(x, w, own?); Add(c, y)" },
        where = takes_addend,
        to = function(m, b) return b:copy(m.y.producer, { inputs = { m.x, m.w, m.c }, attrs = { beta = false } }) end,
    },
    {
        name = "transpose_into_gemm", stage = "finish", help = "Lets a Gemm transpose its own operands.",
        from = "(Gemm|MatMul)<_...>(x:[_,_], w:[_,_], addend...)", to = absorb_transposes,
    },
    {
        name = "batchnorm_into_gemm", stage = "clean", exclusive = true,
        help = "Folds a BatchNormalization into the weights of the Gemm before it.",
        from = GEMM .. "BatchNormalization<_...>(y, gain, bias, mean, variance)",
        to = function(m, b) return gemm_then(b, m.y.producer, weights.affine_of_batchnorm(b, m.root)) end,
    },
    {
        name = "shift_into_gemm", stage = "finish", exclusive = true,
        help = "Folds a constant addend for each column into the Gemm before it.",
        from = { GEMM .. "(Add|Sub)(y, c:const)", GEMM .. "Sub(c:const, y)" },
        to = function(m, b)
            local columns = columns_of(m.y.producer)
            return gemm_then(b, m.y.producer, columns and weights.affine_of(b, m.root, m.y, 1, columns))
        end,
    },
    {
        name = "scale_columns", stage = "finish",
        help = "Folds a constant factor for each column into the weights and the bias of the product before it.",
        from = "(Mul|Div)(y, c:const)", to = scale_columns,
    },
    {
        name = "factor_into_weights", stage = "finish",
        help = "Moves a scalar factor up through layout operators and products, into the weights that lie above.",
        from = "(Mul|Div)(y, c:const)", to = factor_into_weights,
    },
    {
        name = "factor_through_transpose", stage = "finish", exclusive = true,
        help = "Moves a constant factor up through a Transpose, to the product whose weights can take it.",
        from = "t = Transpose<perm=p>(y); t * c:const", to = factor_through_transpose,
    },
    {
        name = "scale_rows", stage = "finish", exclusive = true,
        help = "Folds a constant factor into the weights of the MatMul after it.",
        from = "y = (Mul|Div)(x, c:const); MatMul(y, w:const)", to = scale_rows,
    },
    {
        name = "one_factor", stage = "finish", exclusive = true,
        help = "Scales one operand of a MatMul by both of its operands' scalar factors.",
        from = "MatMul(x * a:const, y * b:const)", where = are_scalars, to = "MatMul(x * (a * b), y)",
    },
}
