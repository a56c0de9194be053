-- Splits a command in prompt form into words, quoted as in a POSIX shell.

local words = {}

---@class govsh.Word
---@field text string without its quotes
---@field equals? integer where in `text` the first `=` is that was outside quotes and parentheses
---@field first integer where it starts in the line
---@field last integer where it ends

-- Each of these reads from `at`, and returns what it read and the next position; the position is nil if the text
-- ends too soon.

local function single_quoted(text, at)
    local close = text:find("'", at + 1, true)
    return text:sub(at + 1, (close or 0) - 1), close and close + 1
end

local function double_quoted(text, at)
    local stop = text:find('["\\]', at + 1)
    while stop and text:sub(stop, stop) == "\\" do
        stop = text:find('["\\]', stop + 2)
    end
    local inside = text:sub(at + 1, (stop or 0) - 1)
    return inside:gsub('\\(["\\$`\n])', function(escaped) return escaped == "\n" and "" or escaped end),
        stop and stop + 1
end

local function backslashed(text, at)
    local escaped = text:sub(at + 1, at + 1)
    return escaped == "\n" and "" or escaped, escaped ~= "" and at + 2 or nil
end

local QUOTES = { ["'"] = single_quoted, ['"'] = double_quoted, ["\\"] = backslashed }

-- Maps each opening parenthesis from `at` to the end of the line to its partner, or to false.
local function pair_parentheses(text, at, partners)
    local open = {}
    repeat
        local character = text:sub(at, at)
        if QUOTES[character] then
            at = select(2, QUOTES[character](text, at))
        else
            if character == "(" then
                open[#open + 1] = at
                partners[at] = false
            elseif character == ")" then
                partners[table.remove(open)] = at
            end
            at = character ~= "\n" and at + 1 or nil
        end
        at = at and #open > 0 and text:find("[()'\"\\\n]", at) or nil
    until not at
end

local function read_word(text, at, partners)
    local word = { first = at }
    local pieces = {}
    local size = 0
    local together_until = 0
    while at and at <= #text do
        local character, inside = text:sub(at, at), at <= together_until
        local piece
        if QUOTES[character] then
            piece, at = QUOTES[character](text, at)
        elseif not inside and character:find "[%s;]" then
            break
        else
            if character == "(" and not inside then
                if partners[at] == nil then pair_parentheses(text, at, partners) end
                together_until = partners[at] or 0
            end
            if character == "=" and not inside then word.equals = word.equals or size + 1 end
            piece = text:match("^.[^%s;(='\"\\]*", at)
            at = at + #piece
        end
        pieces[#pieces + 1] = piece
        size = size + #piece
    end
    word.last = at and at - 1 or #text
    word.text = table.concat(pieces)
    return word, at
end

---Reads words up to an unquoted `;` or the end of the line. A word that starts with `#` starts a comment.
---@param text string
---@param at? integer
---@return govsh.Word[] words
---@return integer? rest the position after the `;` or the newline; nil where a quote is still open
function words.split(text, at)
    local list, partners = {}, {}
    at = at or 1
    while at do
        at = text:match("^[^%S\n]*()", at)
        if text:find("^\\\n", at) then
            at = at + 2
        elseif text:find("^#", at) then
            at = text:match("^[^\n]*()", at)
        elseif at > #text or text:find("^[;\n]", at) then
            return list, at + 1
        else
            list[#list + 1], at = read_word(text, at, partners)
        end
    end
    return list, nil
end

---Spells a text so that it is read back as one word, and never as an option.
---@param text string
---@return string
function words.quote(text)
    if text:find "^[%w_/.:@,+%%*\128-\255-]+$" then return text end
    return "'" .. text:gsub("'", "'\\''") .. "'"
end

return words
