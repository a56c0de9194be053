-- Models on which the rules of govsh.rules.lower_reductions fire, for `prove`.

return {
    lower_reduce_mean = { "opset 11: ReduceMean<axes=[0]>(x:[3,2])", "ReduceMean(x:int32[2,3], [-1])" },
}
