-- Runs Lua functions on stand-ins, an instruction at a time. Metatables would not do: they see neither `alpha == 1`,
-- nor `if x.rank then`, nor a counter that the function keeps between calls.

local bytecode = require "govsh.tools.prove.abstract.bytecode"
local operations = require "govsh.tools.prove.abstract.operations"

local machine = {}

local equal, less, refuse, truth = operations.equal, operations.less, operations.refuse, operations.truth

local MOST_STEPS, DEEPEST = 100000, 60
-- Signed operands are stored with these added.
local BYTE_BIAS, BX_BIAS, JUMP_BIAS = 127, 65535, 16777215
local FIRST_ARITHMETIC_EVENT = 6
local SIGNS = { "+", "-", "*", "%", "^", "/", "//", "&", "|", "~", "<<", ">>" }

---@alias Cell {holder: table, key: any, is_outer?: boolean} Where an upvalue is.

---@class CallFrame
---@field [integer] any Its registers, from 0.
---@field code Instruction[]
---@field constants table<integer, any>
---@field prototype Prototype
---@field cells Cell[] Its upvalues.
---@field open table<integer, Cell> The registers that inner functions have captured.
---@field extra table What `...` holds.
---@field next integer
---@field top integer One past the last of an open list of values.

---@type table<function, function> What is run in place of a function. It takes stand-ins, and is trusted.
machine.summaries = setmetatable({}, { __mode = "k" })

---@type table<function, {prototype: Prototype, cells: Cell[]}> The functions that were made while running.
local closures = setmetatable({}, { __mode = "k" })

local steps, depth = 0, 0
local call

local function index(container, key) return operations.index(container, key, call) end

local function assign(container, key, value)
    key = operations.key(key)
    if key == nil or key ~= key then refuse "an assignment that fails" end
    rawset(operations.writable(container), key, value)
end

local function upvalue(f, place)
    local cell = f.cells[place + 1]
    return cell.holder[cell.key]
end

local function operand(f, i)
    if i.k then return f.constants[i.c] end
    return f[i.c]
end

---@param wanted integer How many to keep, or -1 for all.
local function store(f, first, wanted, ...)
    local results = table.pack(...)
    table.move(results, 1, wanted < 0 and results.n or wanted, first, f)
    f.top = first + results.n
end

---@param count integer Or -1 for all up to the top.
local function fetch(f, first, count)
    return table.unpack(f, first, count < 0 and f.top - 1 or first + count - 1)
end

local function skip_unless(f, holds)
    if not holds then f.next = f.next + 1 end
end

local function tested(f, register)
    local holds = truth(f[register])
    if not holds and f[register] then f[register] = operations.NIL_OR_FALSE end
    return holds
end

---Each arithmetic instruction is followed by one for its metamethod, which has the operands as they were written.
local function compute(f, i, a, b)
    if i.k then a, b = b, a end
    f[f.code[f.next - 2].a] = operations.arithmetic(SIGNS[i.c - FIRST_ARITHMETIC_EVENT + 1], a, b)
end

local function close(f, first)
    for register, cell in pairs(f.open) do
        if register >= first then
            cell.holder = { [register] = f[register] }
            f.open[register] = nil
        end
    end
end

local function is_past(f, first)
    return f[first + 2] > 0 and f[first] > f[first + 1] or f[first + 2] < 0 and f[first] < f[first + 1]
end

---@type table<string, fun(f: CallFrame, i: Instruction): table?> A function's last gives its results.
local STEP = {
    MOVE = function(f, i) f[i.a] = f[i.b] end,
    LOADI = function(f, i) f[i.a] = i.bx - BX_BIAS end,
    LOADF = function(f, i) f[i.a] = i.bx - BX_BIAS + 0.0 end,
    LOADK = function(f, i) f[i.a] = f.constants[i.bx] end,
    LOADFALSE = function(f, i) f[i.a] = false end,
    LOADTRUE = function(f, i) f[i.a] = true end,
    LOADNIL = function(f, i) table.move({}, 0, i.b, i.a, f) end,
    GETUPVAL = function(f, i) f[i.a] = upvalue(f, i.b) end,
    GETTABUP = function(f, i) f[i.a] = index(upvalue(f, i.b), f.constants[i.c]) end,
    GETTABLE = function(f, i) f[i.a] = index(f[i.b], f[i.c]) end,
    GETI = function(f, i) f[i.a] = index(f[i.b], i.c) end,
    GETFIELD = function(f, i) f[i.a] = index(f[i.b], f.constants[i.c]) end,
    SETTABUP = function(f, i) assign(upvalue(f, i.a), f.constants[i.b], operand(f, i)) end,
    SETTABLE = function(f, i) assign(f[i.a], f[i.b], operand(f, i)) end,
    SETI = function(f, i) assign(f[i.a], i.b, operand(f, i)) end,
    SETFIELD = function(f, i) assign(f[i.a], f.constants[i.b], operand(f, i)) end,
    NEWTABLE = function(f, i) f[i.a] = operations.own {} end,
    SELF = function(f, i) f[i.a], f[i.a + 1] = index(f[i.b], operand(f, i)), f[i.b] end,
    MMBIN = function(f, i) compute(f, i, f[i.a], f[i.b]) end,
    MMBINI = function(f, i) compute(f, i, f[i.a], i.b - BYTE_BIAS) end,
    MMBINK = function(f, i) compute(f, i, f[i.a], f.constants[i.b]) end,
    UNM = function(f, i) f[i.a] = operations.arithmetic("negate", f[i.b]) end,
    NOT = function(f, i) f[i.a] = not truth(f[i.b]) end,
    LEN = function(f, i) f[i.a] = operations.length(f[i.b]) end,
    CLOSE = function(f, i) close(f, i.a) end,
    JMP = function(f, i) f.next = f.next + i.ax - JUMP_BIAS end,
    EQ = function(f, i) skip_unless(f, equal(f[i.a], f[i.b]) == i.k) end,
    LT = function(f, i) skip_unless(f, less(f[i.a], f[i.b]) == i.k) end,
    LE = function(f, i) skip_unless(f, less(f[i.a], f[i.b], true) == i.k) end,
    EQK = function(f, i) skip_unless(f, equal(f[i.a], f.constants[i.b]) == i.k) end,
    EQI = function(f, i) skip_unless(f, equal(f[i.a], i.b - BYTE_BIAS) == i.k) end,
    LTI = function(f, i) skip_unless(f, less(f[i.a], i.b - BYTE_BIAS) == i.k) end,
    LEI = function(f, i) skip_unless(f, less(f[i.a], i.b - BYTE_BIAS, true) == i.k) end,
    GTI = function(f, i) skip_unless(f, less(i.b - BYTE_BIAS, f[i.a]) == i.k) end,
    GEI = function(f, i) skip_unless(f, less(i.b - BYTE_BIAS, f[i.a], true) == i.k) end,
    TEST = function(f, i) skip_unless(f, tested(f, i.a) == i.k) end,
    CALL = function(f, i) store(f, i.a, i.c - 1, call(f[i.a], fetch(f, i.a + 1, i.b - 1))) end,
    TAILCALL = function(f, i) return table.pack(call(f[i.a], fetch(f, i.a + 1, i.b - 1))) end,
    RETURN = function(f, i) return table.pack(fetch(f, i.a, i.b - 1)) end,
    RETURN0 = function() return { n = 0 } end,
    RETURN1 = function(f, i) return { f[i.a], n = 1 } end,
    TFORCALL = function(f, i) store(f, i.a + 4, i.c, call(f[i.a], f[i.a + 1], f[i.a + 2])) end,
    VARARG = function(f, i) store(f, i.a, i.c - 1, table.unpack(f.extra, 1, f.extra.n)) end,
}

for name in ([[
    ADDI ADDK SUBK MULK MODK POWK DIVK IDIVK BANDK BORK BXORK SHRI SHLI ADD SUB MUL MOD POW DIV IDIV BAND BOR BXOR SHL
    SHR VARARGPREP EXTRAARG
]]):gmatch "%S+" do
    STEP[name] = function() end
end

function STEP.LFALSESKIP(f, i)
    f[i.a] = false
    f.next = f.next + 1
end

function STEP.SETUPVAL(f, i)
    local cell = f.cells[i.b + 1]
    if cell.is_outer then refuse "a change to what outlives the rule" end
    cell.holder[cell.key] = f[i.a]
end

function STEP.CONCAT(f, i)
    for register = i.a + i.b - 2, i.a, -1 do f[register] = operations.concatenate(f[register], f[register + 1]) end
end

function STEP.TESTSET(f, i)
    local holds = tested(f, i.b) == i.k
    if holds then f[i.a] = f[i.b] end
    skip_unless(f, holds)
end

function STEP.FORPREP(f, i)
    for register = i.a, i.a + 2 do
        f[register] = operations.settled(f[register])
        local is_small = math.type(f[register]) == "integer" and f[register] > -1 << 62 and f[register] < 1 << 62
        if not is_small or f[i.a + 2] == 0 then refuse "a loop whose bounds are not known" end
    end
    f[i.a + 3] = f[i.a]
    if is_past(f, i.a) then f.next = f.next + i.bx + 1 end
end

function STEP.FORLOOP(f, i)
    f[i.a] = f[i.a] + f[i.a + 2]
    f[i.a + 3] = f[i.a]
    if not is_past(f, i.a) then f.next = f.next - i.bx end
end

function STEP.TFORPREP(f, i)
    if f[i.a + 3] ~= nil then refuse "a loop that closes a value" end
    f.next = f.next + i.bx
end

function STEP.TFORLOOP(f, i)
    if equal(f[i.a + 4], nil) then return end
    f[i.a + 2] = f[i.a + 4]
    f.next = f.next - i.bx
end

function STEP.SETLIST(f, i)
    if i.k then refuse "so long a list" end
    table.move(f, i.a + 1, i.b == 0 and f.top - 1 or i.a + i.b, i.c + 1, f[i.a])
end

function STEP.CLOSURE(f, i)
    local closure = { prototype = f.prototype.inner[i.bx + 1], cells = {} }
    for place, source in ipairs(closure.prototype.upvalues) do
        if source.is_local then f.open[source.index] = f.open[source.index] or { holder = f, key = source.index } end
        closure.cells[place] = source.is_local and f.open[source.index] or f.cells[source.index + 1]
    end
    -- It is a function to `type`, but only `call` can run it.
    f[i.a] = function() refuse("a call from C of " .. tostring(closure)) end
    closures[f[i.a]] = closure
end

local function name_of(body)
    for module_name, module in pairs(package.loaded) do
        for name, held in next, type(module) == "table" and module or {} do
            if rawequal(held, body) then return module_name == "_G" and name or module_name .. "." .. name end
        end
    end
    return "which has no name"
end

local function closure_of(body)
    if type(body) ~= "function" then refuse "a call of what is not known" end
    local closure = { prototype = bytecode.of(body) or refuse("a function in C, " .. name_of(body)), cells = {} }
    for place = 1, #closure.prototype.upvalues do
        closure.cells[place] = { holder = { (select(2, debug.getupvalue(body, place))) }, key = 1, is_outer = true }
    end
    return closure
end

local function run(f)
    while true do
        local instruction = f.code[f.next]
        f.next = f.next + 1
        steps = steps + 1
        if steps > MOST_STEPS then refuse "so long a computation" end
        local results = (STEP[instruction.name] or refuse(instruction.name))(f, instruction)
        if results then return results end
    end
end

---Runs the function itself, even if it has a summary.
---@param body any
---@param ... any
---@return any ...
function machine.follow(body, ...)
    local closure = closures[body] or closure_of(body)
    local prototype = closure.prototype
    local f = { prototype = prototype, code = prototype.code, constants = prototype.constants, cells = closure.cells,
        open = {}, next = 1, top = 0,
        extra = table.pack(select(math.min(prototype.parameters, select("#", ...)) + 1, ...)) }
    store(f, 0, prototype.parameters, ...)
    depth = depth + 1
    if depth > DEEPEST then refuse "so deep a recursion" end
    local results = run(f)
    depth = depth - 1
    return table.unpack(results, 1, results.n)
end

---@param body any
---@param ... any
---@return any ...
function call(body, ...)
    if machine.summaries[body] then return machine.summaries[body](...) end
    return machine.follow(body, ...)
end

machine.call, machine.index = call, index

---Grants a new budget of work.
function machine.reset() steps, depth = 0, 0 end

---@param body function Written for stand-ins.
---@return function body Which the machine now calls as it is.
function machine.native(body)
    machine.summaries[body] = body
    return body
end

return machine
