-- Models on which the rules of govsh.rules.lower_layout fire, for `prove`.

return {
    lower_space_to_depth = { "SpaceToDepth<blocksize=2>(x:[2,2,4,2])", "SpaceToDepth<blocksize=3>(x:[n,c,3,6])" },
    lower_depth_to_space = { "DepthToSpace<blocksize=2>(x:[n,8,h,w])",
        'DepthToSpace<blocksize=2, mode="CRD">(x:[2,8,2,3])' },
    lower_auto_pad = {
        'Conv<auto_pad="SAME_UPPER", strides=[2]>(x:[1,1,n], w:[1,1,2])',
        'Conv<auto_pad="SAME_LOWER", dilations=[1,2]>(x:[1,1,3,4], w:[1,1,2,2])',
        'ConvTranspose<auto_pad="SAME_UPPER", strides=[2]>(x:[1,1,3], w:[1,1,3])',
        'MaxPool<auto_pad="SAME_LOWER", kernel_shape=[2], strides=[2]>(x:[1,1,5])',
        'AveragePool<auto_pad="SAME_UPPER", kernel_shape=[2], count_include_pad=1>(x:[1,1,3])',
    },
}
