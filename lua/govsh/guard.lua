-- The check of every step.

local guard = {}

---@return Verdict
function guard.check()
    return { verdict = "unchecked", ok = true, summary = "unchecked" }
end

---@param verdict Verdict
function guard.refuse(verdict)
    error("refused: " .. verdict.summary, 0)
end

---@param verdict Verdict
function guard.warn(verdict)
    io.stderr:write("warning: ", verdict.summary, "\n")
end

return guard
