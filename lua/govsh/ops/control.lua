-- Control flow.


---A value that a loop carries must start at the size that its body gives it.
---@type Mend
local function mend_loop(job, node)
    if not job.batch then (job --[[@as LengthMending]]):refuse_old_sizes(node) end
    local results = node.subgraphs[1].outputs
    for port = 3, #node.inputs do
        local result = results[port - 1]
        for axis in pairs((job:freed(result))) do job:fit(node, port, axis, result, axis, true) end
    end
end

---@type table<string, OperatorEntry>
return {
    Loop = { mend = mend_loop },
}
