-- The inputs of the last run, for a version that may since have been given another interface.

local core = require "govsh.core.eval"
local state = require "govsh.base.state"

local inputs = {}

---A renamed input keeps its data. One that is gone, or that its data no longer fits, gets none.
---@param model Model
---@return table<string, Datum>? feeds Absent before any run.
---@return boolean is_made_up Whether some of that run's were made up.
function inputs.of_last_run(model)
    local last, feeds = state.opened.last_run, {}
    if not last then return nil, false end
    local is_related = model:related(last.model)
    for name, datum in pairs(last.feeds) do
        local fed = last.model:value(name)
        local same = is_related and fed and fed.is_input and model:value(fed.id)
        local value = same and same.is_input and same or model:value(name)
        local is_fed = value and fed and (value.is_input or not fed.is_input)
        if value and is_fed and pcall(core.check_feeds, model, { [value.name] = datum }) then
            feeds[value.name] = datum
        end
    end
    return feeds, #last.made_up > 0
end

return inputs
