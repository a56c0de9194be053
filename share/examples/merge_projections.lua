-- Merges the query, key and value projections of each attention block: a pattern with three roots.
--
--     govsh bert.onnx -l merge_projections.lua -c "pass merge_projections fold"
--
-- The rule only says that the weights are joined. Constant folding does the joining.

return {
    {
        name = "merge_qkv",
        help = "Computes three projections of one value as a single MatMul and a Split.",
        from = "MatMul(x, wq:const[_,q]), MatMul(x, wk:const[_,k]), MatMul(x, wv:const[_,v])",
        to = function(m, b)
            local all = b.MatMul(m.x, b.Concat(m.wq, m.wk, m.wv, { axis = 1 }))
            return b.Split(all, { axis = -1, split = { m.q, m.k, m.v }, outputs = 3 })
        end,
    },
}
