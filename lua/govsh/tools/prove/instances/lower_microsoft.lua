-- Models on which the rules of govsh.rules.lower_microsoft fire, for `prove`.

return {
    lower_ms_fused_conv = {
        'com.microsoft.FusedConv<activation="Relu", pads=[1,0]>(x:[1,2,3], w:[2,2,2], bias:[2], addend:[1,2,3])',
        'com.microsoft.FusedConv<activation="Clip", activation_params=[0.0, 6.0], group=2>(x:[1,2,3], w:[2,1,2])',
        'com.microsoft.FusedConv<activation="HardSigmoid", activation_params=[0.25, 0.5]>(x:[1,1,3], w:[1,1,2])',
    },
    lower_ms_fused_gemm = {
        'com.microsoft.FusedGemm<activation="LeakyRelu", activation_alpha=0.25, transB=1, beta=2>'
            .. '(a:[2,3], b:[2,3], c:[2])',
        'com.microsoft.FusedGemm<activation="Tanh", transA=1, alpha=0.5>(a:[3,2], b:[3,1])',
    },
    lower_ms_fused_mat_mul = {
        "com.microsoft.FusedMatMul<transA=1, alpha=0.5>(a:[2,3,2], b:[3,2])",
        "com.microsoft.FusedMatMul<transBatchA=1, transBatchB=1, transB=1>(a:[3,2,2], b:[1,2,2])",
    },
    lower_ms_embed_layer_normalization = {
        "y, lengths = com.microsoft.EmbedLayerNormalization(Cast<to=int32>(Unsqueeze([2,0]:int64, [0])), "
            .. "Cast<to=int32>(Unsqueeze([0,1]:int64, [0])), words:[3,2], places:[3,2], kinds:[2,2], "
            .. "gain:[2], bias:[2]); y",
    },
    lower_ms_mat_mul_integer_to_float = {
        "com.microsoft.MatMulIntegerToFloat(a:uint8[2,2], b:int8[2,3], sa:[], sb:[3], "
            .. "za:uint8[], zb:int8[3], bias:[3])",
    },
    lower_ms_qlinear_average_pool = {
        "com.microsoft.QLinearAveragePool<kernel_shape=[2], pads=[1,0], count_include_pad=1>"
            .. "(x:uint8[1,2,3], sx:[], zx:uint8[], sy:[], zy:uint8[])",
    },
    lower_ms_qlinear_concat = {
        "com.microsoft.QLinearConcat<axis=1>(s:[], z:int8[], a:int8[2,1], sa:[], za:int8[], "
            .. "b:int8[2,2], sb:[], zb:int8[])",
    },
}
