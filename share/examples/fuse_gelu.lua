-- Fuses each GELU into onnxruntime's own operator, which works at any opset. The builder imports its domain.
--
--     govsh bert.onnx -l fuse_gelu.lua -c "pass fuse_gelu; save fused.onnx"

return {
    {
        name = "microsoft_gelu",
        help = "Writes an erf GELU as com.microsoft.Gelu.",
        from = "x * (Erf(x / ~sqrt(2)) + 1) * 0.5",
        to = "com.microsoft.Gelu(x)",
    },
}
