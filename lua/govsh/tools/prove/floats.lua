-- Where a rule that holds over the reals behaves otherwise on floats, as far as a few runs show.

local tensor = require "govsh.core.tensor"

local SPECIALS = {
    { "NaN", 0 / 0 }, { "an infinity", math.huge, -math.huge }, { "zero", 0.0 },
    { "a large number", 100.0, -100.0, 3e38, -3e38 },
}

local function class_of(element)
    if element ~= element then return "NaN" end
    if element == math.huge or element == -math.huge then return element > 0 and "infinity" or "-infinity" end
    return type(element) == "boolean" and tostring(element) or "a finite number"
end

local function difference(case, port, number)
    local point = case:point(1, "mixed")
    for index = 1, #point[port.name], 2 do point[port.name][index] = number end
    local before, after = case:run(case.model, point), case:run(case.after, point)
    for output, left in ipairs(after and before or {}) do
        local right = after[output]:list()
        for index, element in ipairs(left:list()) do
            if class_of(element) ~= class_of(right[index]) then return class_of(element), class_of(right[index]) end
        end
    end
end

local function warning(cases, special)
    for _, case in ipairs(cases) do
        for _, port in ipairs(case.ports) do
            for at = 2, not port.const and tensor.dtype(port.dtype).kind == "float" and #special or 0 do
                local left, right = difference(case, port, special[at])
                if left then
                    return ("where %s holds %s, the left side can give %s and the right %s"):format(port.name,
                        special[1],
                        left, right)
                end
            end
        end
    end
end

---@param cases Case[]
---@return string[] warnings
return function(cases)
    local warnings = {}
    for _, special in ipairs(SPECIALS) do warnings[#warnings + 1] = warning(cases, special) end
    return warnings
end
