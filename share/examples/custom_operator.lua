-- What acme.AttentionPool means: the mean of a sequence, weighted by how well each row matches a query.
--
--     govsh attention_pool.onnxtxt -l custom_operator.lua -c 'optimize; lower acme; save standard.onnx'

return {
    operators = { {
        domain = "acme", name = "AttentionPool", help = "A sequence's rows, averaged by their match with a query.",
        inputs = { "x[..., row, width]", "query[width]" },
        outputs = { "y[..., width]" },
        attributes = { temperature = 1.0 },
        body = function(attrs, x, query)
            local score = (x * query):sum "width" / attrs.temperature
            local weight = (score - score:max "row"):exp()
            return (x * weight):sum "row" / weight:sum "row"
        end,
    } },
}
