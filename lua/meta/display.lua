---@meta govsh.core.display
-- Text as a terminal will show it.

---@class govsh.core.display
local display = {}

---Spells control characters and broken UTF-8 as escapes such as `\x1b`.
---@param text string
---@param keep_newlines? boolean
---@return string
function display.escape(text, keep_newlines) end

---Spells only broken UTF-8 as escapes.
---@param text string
---@return string
function display.valid(text) end

---@param text string
---@return integer columns
function display.width(text) end

---Cuts the middle out of a text that is wider than `columns`.
---@param text string
---@param columns integer
---@return string
function display.clip(text, columns) end

---The number of typing slips between two words, whatever their case; `limit + 1` for any more than `limit`.
---@param a string
---@param b string
---@param limit integer
---@return integer
function display.distance(a, b, limit) end

---@param text string
---@return boolean is_name Whether it may be a name or a note of some model, whole.
function display.is_name(text) end

return display
