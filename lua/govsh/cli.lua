-- The command line.

local cli = {}

---@param argv string[]
---@return integer status
function cli.main(argv)
    _G.arg = table.move(argv, 1, #argv, 0, {})
    local ok, problem = xpcall(assert(loadfile(argv[1])), debug.traceback, table.unpack(argv, 2))
    if not ok then io.stderr:write("govsh: ", tostring(problem), "\n") end
    return ok and 0 or 2
end

return cli
