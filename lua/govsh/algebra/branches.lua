-- Whether a function branches on one of its parameters, read from Lua 5.4's bytecode.

local EQ, EQK, EQI, TEST, TESTSET = 57, 60, 61, 66, 67
local TESTS_A = { [EQ] = true, [EQK] = true, [EQI] = true, [TEST] = true }
local TESTS_B = { [EQ] = true, [TESTSET] = true }
local FIRST_AFTER_HEADER = 33

---Lua calls no metamethod for `x == 0` or `if x`, so only the function's instructions show them.
---@param scalar function
---@return boolean
return function(scalar)
    if debug.getinfo(scalar, "S").what == "C" then return false end
    local code, at = string.dump(scalar, true), FIRST_AFTER_HEADER
    local function number()
        local value = 0
        repeat
            value, at = value << 7 | code:byte(at) & 0x7f, at + 1
        until code:byte(at - 1) >= 0x80
        return value
    end
    for _ = 1, 3 do number() end -- the source and its first and last lines
    local parameters = code:byte(at)
    at = at + 3
    for i = 0, number() - 1 do
        local instruction = string.unpack("=I4", code, at + 4 * i)
        local opcode, a, b = instruction & 0x7f, instruction >> 7 & 0xff, instruction >> 16 & 0xff
        if (TESTS_A[opcode] and a < parameters) or (TESTS_B[opcode] and b < parameters) then return true end
    end
    return false
end
