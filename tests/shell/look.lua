local tap = require "tap"

local MODEL = [[
g (float[n, 3] x) => (float[n, 2] y) <float[3, 2] w = {1, 2, 3, 4, 5, 6}> {
    [product] p = MatMul(x, w)
    b = Constant<value = double[2] {1, 2}>()
    c = Cast<to = 1>(b)
    [sum] s = Add(p, c)
    y = LeakyRelu<alpha = 0.25>(s)
}]]

tap.test("info counts nodes and weights", function()
    tap.open(MODEL, 17)
    local info = gov.info()
    tap.same({ info.opset, info.nodes, info.weights, info.parameters }, { 17, 5, 2, 8 })
    tap.equal(info.weight_bytes, 6 * 4 + 2 * 8)
    tap.same(info.inputs, { { name = "x", type = "float[n,3]", dtype = "float", shape = { "n", 3 } } })
end)

tap.test("nodes is a list that `for` walks, also in nested loops", function()
    local nodes, pairs_seen = gov.nodes(), 0
    for _ in nodes do
        for _ in nodes do
            pairs_seen = pairs_seen + 1
        end
    end
    tap.same({ #nodes, nodes.count, pairs_seen, nodes[5].label }, { 5, 5, 25, "y" })
end)

tap.test("what show prints reads back as the same model", function()
    local text = gov.show().text
    tap.open(text)
    tap.equal(gov.show().text, text)
    tap.contains(gov.show("y").text, "0.25")
    tap.same(gov.show("w", { elements = 2 }).values[1].elements, { 1, 2 })
end)

tap.test("top works its figures out from the shapes", function()
    local top = gov.top { n = 10 }
    -- Each of the 10 x 2 results takes 3 multiplications and 3 additions.
    tap.same(top.nodes[1], { name = "product", op = "MatMul", weights = 24, activations = 80, arithmetic = 120 })
    tap.same({ top.total.weights, top.assumed, gov.top().assumed }, { 40, {}, { "n" } })
    tap.raises(function() gov.top { m = 1 } end, "'m' is no option")
end)

tap.test("top says what it cannot count", function()
    tap.open "g (float[4] x) => (int64[1, n] y) { y = NonZero(x) }"
    tap.same({ gov.top().unknown, gov.top().nodes[1].activations }, { 1 })
end)

tap.done()
