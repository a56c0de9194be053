-- Models on which the rules of govsh.rules.lower_products fire, for `prove`.

local function einsum(equation, operands) return ('Einsum<equation="%s">(%s)'):format(equation, operands) end

return {
    lower_einsum = {
        einsum("ij,jk->ki", "a:[2,3], b:[3,2]"), einsum("bhqd,bhkd->bhqk", "a:[2,2,3,2], b:[2,2,1,2]"),
        einsum("...ij,...j", "a:[2,3,2], b:[2,2]"), einsum("iij->ji", "a:[3,3,2]"), einsum("i,j", "a:[2], b:[3]"),
        einsum("ij,jk,kl->il", "a:[2,3], b:[3,2], c:[2,2]"), einsum("abc,cbd->a", "a:[2,2,3], b:[3,2,2]"),
        einsum("i,i", "a:int32[n], b:int32[n]"),
    },
}
