-- Models on which the rules of govsh.rules.quantization fire, for `prove`.

return {
    relu_before_quantize = { "QuantizeLinear(Relu(x:[2]), 0.25, 0:uint8)",
        "QuantizeLinear(Relu(x:[2]), 3, -128:int8)" },
}
