---@meta govsh.core.host

---@class govsh.core.host
---@field version string
---@field program_folder string where govsh, govsh-draw and govsh-prove are
---@field data_folder string holds `lua` and `examples`
local host = {}

return host
