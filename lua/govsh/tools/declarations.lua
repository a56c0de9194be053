-- Stale shapes, for the commands that transform a whole model.

local infer = require "govsh.core.infer"
local message = require "govsh.base.message"

local declarations = {}

---Corrects the declared shapes that the draft contradicts, with a warning where an output is stale. A transformed model
---may let onnx's checker see a contradiction that the original hid, so none may stay.
---@param draft Model
function declarations.mend(draft)
    local first = infer.stale(draft)[1]
    infer.mend(draft)
    if not first or not first.value.is_output or first.value.graph.role ~= "main" then return end
    local is_left = (infer.stale(draft)[1] or {}).message == first.message
    message.warn("%s; %s", first.message, is_left and "`infer` corrects that" or "that is now corrected")
end

return declarations
