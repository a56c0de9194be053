-- Reads a Lua function's instructions back from string.dump. The layout is that of Lua 5.4's lundump.c and lopcodes.h.

local undecided = require "govsh.tools.prove.undecided"

local bytecode = {}

---@class Instruction
---@field name string
---@field a integer
---@field b integer
---@field c integer
---@field k boolean
---@field bx integer
---@field ax integer

---@class Prototype
---@field parameters integer How many are named.
---@field code Instruction[]
---@field constants table<integer, any> From 0, as instructions count them.
---@field upvalues {is_local: boolean, index: integer}[] Where the enclosing function has each.
---@field inner Prototype[]

local HEADER = "\27Lua\x54\0\x19\x93\r\n\x1a\n\4\8\8"
-- An integer and a float that show the byte order, and the number of upvalues.
local HEADER_TAIL = 17
local NIL, FALSE, TRUE, INTEGER, FLOAT = 0, 1, 17, 3, 19

local NAMES = {}
for name in ([[
    MOVE LOADI LOADF LOADK LOADKX LOADFALSE LFALSESKIP LOADTRUE LOADNIL GETUPVAL SETUPVAL GETTABUP GETTABLE GETI
    GETFIELD SETTABUP SETTABLE SETI SETFIELD NEWTABLE SELF ADDI ADDK SUBK MULK MODK POWK DIVK IDIVK BANDK BORK BXORK
    SHRI SHLI ADD SUB MUL MOD POW DIV IDIV BAND BOR BXOR SHL SHR MMBIN MMBINI MMBINK UNM BNOT NOT LEN CONCAT CLOSE TBC
    JMP EQ LT LE EQK EQI LTI LEI GTI GEI TEST TESTSET CALL TAILCALL RETURN RETURN0 RETURN1 FORLOOP FORPREP TFORPREP
    TFORCALL TFORLOOP SETLIST CLOSURE VARARG VARARGPREP EXTRAARG
]]):gmatch "%S+" do
    table.insert(NAMES, name)
end

local function read(dump, layout)
    local item, after = string.unpack(layout, dump.text, dump.at)
    dump.at = after
    return item
end

---Seven bits to a byte, the highest first. The last byte has its top bit set.
local function read_count(dump)
    local count = 0
    repeat
        local byte = read(dump, "B")
        count = count << 7 | byte & 0x7f
    until byte >= 0x80
    return count
end

local function read_string(dump)
    local size = read_count(dump)
    return size > 0 and read(dump, "c" .. size - 1) or nil
end

local function read_list(dump, read_item, first)
    local list = {}
    for index = 1, read_count(dump) do list[index + (first or 1) - 1] = read_item(dump) end
    return list
end

local function read_instruction(dump)
    local word = read(dump, "I4")
    return { name = NAMES[(word & 0x7f) + 1], a = word >> 7 & 0xff, k = word >> 15 & 1 == 1, b = word >> 16 & 0xff,
        c = word >> 24, bx = word >> 15, ax = word >> 7 }
end

local function read_constant(dump)
    local tag = read(dump, "B")
    if tag == NIL then return nil end
    if tag == FALSE or tag == TRUE then return tag == TRUE end
    if tag == INTEGER or tag == FLOAT then return read(dump, tag == INTEGER and "j" or "n") end
    return read_string(dump)
end

local function read_upvalue(dump)
    local upvalue = { is_local = read(dump, "B") == 1 }
    upvalue.index = read(dump, "B")
    read(dump, "B")
    return upvalue
end

local function read_prototype(dump)
    read_string(dump)
    for _ = 1, 2 do read_count(dump) end -- Its first and last line.
    local prototype = { parameters = read(dump, "B") }
    read(dump, "c2")
    prototype.code = read_list(dump, read_instruction)
    prototype.constants = read_list(dump, read_constant, 0)
    prototype.upvalues = read_list(dump, read_upvalue)
    prototype.inner = read_list(dump, read_prototype)
    for _ = 1, 4 do read_count(dump) end -- The tables for debugging, which are stripped.
    return prototype
end

---@type table<function, Prototype>
local known = setmetatable({}, { __mode = "k" })

---@param body function
---@return Prototype? prototype Absent for a function in C.
function bytecode.of(body)
    if not known[body] and debug.getinfo(body, "S").what ~= "C" then
        local text = string.dump(body, true)
        if text:sub(1, #HEADER) ~= HEADER then undecided.raise "this Lua has another format of instructions" end
        known[body] = read_prototype { text = text, at = #HEADER + HEADER_TAIL + 1 }
    end
    return known[body]
end

return bytecode
