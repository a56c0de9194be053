-- Models on which the rules of govsh.rules.rotary fire, for `prove`.

local HALVES = "low, high = Split<axis=3>(x:[1,2,3,4]); "
local SWAPPED = HALVES .. "x * %s + Concat<axis=-1>(Neg(high), low) * %s"
local BY_HALVES = HALVES .. "Concat<axis=3>(low * cos:%s - high * sin:%s, high * cos + low * sin)"

return {
    rotary = {
        SWAPPED:format("Concat<axis=1>(cos:[3,2], cos)", "Concat<axis=1>(sin:[3,2], sin)"),
        "both = Concat<axis=-1>(angles:[2,1,2], angles); " .. SWAPPED:format("Cos(both)", "Sin(both)"),
    },
    rotary_by_halves = { BY_HALVES:format("[3,2]", "[3,2]"), BY_HALVES:format("[1,2,1,2]", "[2,1,2]") },
}
