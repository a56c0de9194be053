-- Models on which the rules of govsh.rules.convolutions fire, for `prove`.

local function normalized(x, channels)
    return (("BatchNormalization<epsilon=4>(%s, gain:const[C], bias:const[C], mean:const[C], variance:const[C])")
        :gsub("%[C%]", "[" .. channels .. "]"):format(x))
end

local CONVOLUTIONS = {
    "Conv<pads=[1,0]>(x:[1,2,3], w:const[4,2,2], b:const[4])",
    "Conv<group=2, strides=[2,1]>(x:[2,2,3,2], w:const[4,1,2,2])",
    "ConvTranspose<group=2, strides=[2]>(x:[1,4,2], w:const[4,2,2], b:const[4])",
    "ConvTranspose(x:[1,2,2], w:const[2,4,2])",
}

return {
    batchnorm_into_conv = {
        normalized(CONVOLUTIONS[1], 4), normalized(CONVOLUTIONS[2], 4), normalized(CONVOLUTIONS[3], 4),
        normalized(CONVOLUTIONS[4], 4),
    },
    arithmetic_into_conv = {
        CONVOLUTIONS[1] .. " / c:const[4,1]", CONVOLUTIONS[2] .. " + c:const[1,4,1,1]",
        CONVOLUTIONS[3] .. " * c:const[4,1]",
        "c:const[] - " .. CONVOLUTIONS[4], CONVOLUTIONS[1] .. " - c:const[4,1]",
    },
    scale_before_conv = {
        "Conv<pads=[1,1], group=2>(c:const[4,1] * x:[1,4,2], w:const[2,2,2], b:[2])",
        "Conv(x:[1,2,3] / c:const[2,1], w:const[2,2,2])",
    },
}
