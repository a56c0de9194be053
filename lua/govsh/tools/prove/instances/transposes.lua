-- Models on which the rules of govsh.rules.transposes fire, for `prove`.

local function forth(operand) return ("Transpose<perm=[1,2,0]>(%s)"):format(operand) end

local function back(operand) return ("Transpose<perm=[2,0,1]>(%s)"):format(operand) end

return {
    lift_transpose = {
        back(("Relu(%s) * w:const[2]"):format(forth "x:[2,3,4]")),
        back(("Softmax<axis=1>(%s)"):format(forth "x:[2,3,4]")),
        back(("Concat<axis=-1>(%s, %s)"):format(forth "x:[2,3,4]", forth "y:[1,3,4]")),
    },
    sink_transposes = {
        forth "x:[2,3,4]" .. " - " .. forth "y:[2,1,4]",
        ("Concat<axis=-1>(%s, %s)"):format(forth "x:[2,3,4]", forth "y:[1,3,4]"),
        ("Where(%s, %s, %s)"):format(forth "c:bool[2,1,2]", forth "x:[2,3,2]", forth "y:[1,3,2]"),
    },
}
