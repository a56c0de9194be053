-- Models on which the rules of govsh.rules.lower_attention fire, for `prove`.

return {
    lower_attention = {
        "opset 23: Attention(q:[1,2,2,4], k:[1,1,2,4], v:[1,1,2,2], mask:[2,2])",
        "opset 24: Attention<is_causal=1, scale=0.25, q_num_heads=4, kv_num_heads=2>(q:[1,2,4], k:[1,2,2], v:[1,2,4])",
        "opset 23: y, keys, values = Attention<softcap=2, scale=1, is_causal=1>"
            .. "(q:[1,1,2,1], k:[1,1,2,1], v:[1,1,2,2], none, old_k:[1,1,1,1], old_v:[1,1,1,2])",
    },
    lower_rotary_embedding = {
        "opset 23: RotaryEmbedding(x:[2,2,2,4], cos:[2,2,2], sin:[2,2,2])",
        "opset 23: RotaryEmbedding<interleaved=1, num_heads=2, rotary_embedding_dim=4>"
            .. "(x:[1,2,12], cos:[3,2], sin:[3,2], Unsqueeze([2,0], [0]))",
    },
    lower_ms_rotary_embedding = {
        "com.microsoft.RotaryEmbedding(x:[1,2,8], Unsqueeze([2,0], [0]), cos:[3,2], sin:[3,2])",
        "com.microsoft.RotaryEmbedding<interleaved=1>(x:[1,2,2,4], Unsqueeze([1,2], [0]), cos:[3,2], sin:[3,2])",
    },
    lower_ms_attention = {
        "com.microsoft.Attention<num_heads=2>(x:[1,2,1], w:[1,6], bias:[6])",
        "com.microsoft.Attention<num_heads=1, unidirectional=1, scale=0.5, qkv_hidden_sizes=[1,1,2]>"
            .. "(x:[1,2,2], w:[2,4], bias:[4], none, none, addend:[1,1,2,2])",
    },
    lower_ms_multi_head_attention = {
        "com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>(q:[1,2,4], k:[1,3,4], v:[1,3,2], bias:[10])",
        "y, keys, values = com.microsoft.MultiHeadAttention<num_heads=1, unidirectional=1>"
            .. "(q:[1,2,4], k:[1,2,4], v:[1,2,4], none, none, none, old_k:[1,1,1,4], old_v:[1,1,1,4])",
    },
}
