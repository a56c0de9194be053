-- Runs out of memory at many points of a session. Each run must say so with status 2, or give the right result.
-- Under the sanitizers it must not leak either. GOVSH_ALLOCATION_POINTS sets how many points are tried.
local tap = require "tap"

local POINTS = tonumber(os.getenv "GOVSH_ALLOCATION_POINTS") or os.getenv "GOVSH_SANITIZED" and 8 or 24

local MODEL = tap.model_file [[
g (float[n, 2] x, bool c) => (float[n, 2] y) <float[2, 2] w = {1, 2, 3, 4}> {
    v = Transpose(w)
    p = MatMul(x, v)
    q = Identity(p)
    r = Relu(q)
    y = If<then_branch = t () => (float[n, 2] a) { a = Neg(r) },
        else_branch = e () => (float[n, 2] b) { b = Abs(r) }>(c)
}]]
local SESSION = "set threads=1; nodes up(y); check; optimize; rewrite 'Neg(x) => x * -1'; diff @0; show; top; "
    .. "save out.onnx; open out.onnx; print(table.unpack(eval().values.y:list()))"

local function run(variable, point)
    return tap.govsh { MODEL, "-c", SESSION, folder = tap.path(), env = { [variable] = point } }
end

local function last_line(ran)
    return ran.stdout:match "[^\n]*\n$"
end

local whole = run("GOVSH_FAIL_ALLOCATION", 0)

-- Some shortages are got round: a constant is left unfolded, or a change is reported as unchecked.
local function ends_run(variable, point)
    local ran, place = run(variable, point), ("%s=%d"):format(variable, point)
    if ran.status == 0 then
        tap.equal(last_line(ran), last_line(whole), place)
    else
        tap.same({ ran.status, ran.stderr:match "memory" }, { 2, "memory" }, place .. "\n" .. ran.stderr)
    end
    return ran.status ~= 0
end

for _, variable in ipairs { "GOVSH_FAIL_ALLOCATION", "GOVSH_FAIL_LUA_ALLOCATION" } do
    tap.test(variable, function()
        tap.equal(whole.status, 0, whole.stderr)
        local beyond, ended = 1024, 0
        while ends_run(variable, beyond) or ends_run(variable, beyond + 1) do
            beyond = beyond * 2
        end
        for index = 0, POINTS - 1 do
            if ends_run(variable, 1 + beyond * index // POINTS) then ended = ended + 1 end
        end
        tap.ok(ended >= POINTS // 4, "many points lie inside the session")
    end)
end

tap.done()
