-- Replaces an operator that a target lacks, in a model whose nodes are already placed on devices.
--
--     govsh bert.onnx -l keep_placement.lua -c "pass place_layers expand_softmax; show op:Exp"
--
-- The rule says nothing about placement: attributes that start with __ pass to the new nodes by themselves.

return {
    {
        name = "place_layers",
        help = "Spreads the encoder's layers over two devices.",
        run = function(draft)
            for _, node in ipairs(draft.nodes) do
                local layer = tonumber(node.name:match "layer%.(%d+)")
                if layer then draft:set_attr(node, "__device", layer % 2) end
            end
        end,
    },
    {
        name = "expand_softmax",
        help = "Writes Softmax with Exp and reductions.",
        opset = 13,
        from = "Softmax<axis=axis>(x)",
        to = function(m, b)
            local e = b.Exp(m.x - b.ReduceMax(m.x, { axes = { m.axis } }))
            return e / b.ReduceSum(e, { axes = { m.axis } })
        end,
    },
}
