-- Runs out of memory at many points of a session. Each run must end with status 2 and say why, or give the right result.
-- Under the sanitizers it must not leak either. GOVSH_ALLOCATION_POINTS sets how many points are tried.
local tap = require "tap"

local POINTS = tonumber(os.getenv "GOVSH_ALLOCATION_POINTS") or os.getenv "GOVSH_SANITIZED" and 8 or 24

local MODEL = tap.model_file [[
g (float[n, 2] x, bool c) => (float[n, 2] y) <float[2, 2] w = {1, 2, 3, 4}> {
    v = Transpose(w)
    p = MatMul(x, v)
    q = Identity(p)
    r = Relu(q)
    y = If<then_branch = t () => (float[n, 2] a) { a = Neg(r) }, else_branch = e () => (float[n, 2] b) { b = Abs(r) }>(c)
}]]
local SESSION = "nodes up(y); check; eval; optimize; rewrite 'Neg(x) => x * -1'; diff @0; verify; save out.onnx; show"

local function run(variable, point)
    local env = { [variable] = point }
    return tap.govsh { MODEL, "-c", "set threads=1; " .. SESSION, folder = tap.path(), env = env }
end

local function without_times(text)
    return (text:gsub("[%d.,]+ [mµ]*s%f[%W]", ""))
end

local whole = run("GOVSH_FAIL_ALLOCATION", 0)

-- True if the shortage was met.
local function ran_out(variable, point)
    local ran, place = run(variable, point), ("%s=%d"):format(variable, point)
    if ran.status == 0 then
        tap.equal(without_times(ran.stdout), without_times(whole.stdout), place)
    else
        tap.same({ ran.status, ran.stderr:match "memory" }, { 2, "memory" }, place .. "\n" .. ran.stderr)
    end
    return ran.status ~= 0
end

for _, variable in ipairs { "GOVSH_FAIL_ALLOCATION", "GOVSH_FAIL_LUA_ALLOCATION" } do
    tap.test(variable, function()
        tap.equal(whole.status, 0, whole.stderr)
        local beyond, met = 1024, 0
        while ran_out(variable, beyond) do
            beyond = beyond * 2
        end
        for index = 1, POINTS do
            if ran_out(variable, 1 + beyond * (index - 1) // POINTS) then met = met + 1 end
        end
        tap.ok(met >= POINTS // 4, "most points lie inside the session")
    end)
end

tap.done()
