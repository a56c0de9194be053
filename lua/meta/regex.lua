---@meta govsh.core.regex
-- Regular expressions, in the syntax of Perl and PCRE2.

---@class govsh.core.regex
local regex = {}

---@param expression string
---@param replacement string `$1` or `${1}` stands for a group, and `$$` for a dollar sign.
---@return fun(text: string): string? substitute Replaces every match; gives nothing where there is none.
function regex.substitution(expression, replacement) end

return regex
