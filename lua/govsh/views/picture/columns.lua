-- Keeps a diagram compact: a tall one is wrapped into columns, and arrows that would run far become labelled stubs.
-- Long arrows are also what makes Graphviz slow.

local lists = require "govsh.base.lists"
local look = require "govsh.views.picture.look"

local columns = {}

-- A column is about as wide as this many rows are tall, and a page is wider than it is tall.
local COLUMN_WIDTH, ASPECT = 6, 1.8

-- Arrows from one box to boxes within so many rows share a stub.
local STUB_REACH = 6

---The row of each box, by its longest path from the top. An arrow that closes a cycle is ignored.
---@param diagram Diagram
---@return table<Box, integer> rows
---@return integer count
local function find_rows(diagram)
    local after = {}
    local waiting = {}
    local rows = {}
    local ready = {}
    local count = 0
    for _, box in ipairs(diagram.boxes) do
        after[box] = {}
        waiting[box] = 0
        rows[box] = 1
    end
    for _, arrow in ipairs(diagram.arrows) do
        table.insert(after[arrow.from], arrow.to)
        waiting[arrow.to] = waiting[arrow.to] + 1
    end
    local tops, done = {}, {}
    for _, box in ipairs(diagram.boxes) do
        tops[#tops + 1] = waiting[box] == 0 and box or nil
    end
    local function settle(start)
        ready[1] = not done[start] and start or nil
        while #ready > 0 do
            local box = table.remove(ready)
            done[box] = true
            count = math.max(count, rows[box])
            for _, next_box in ipairs(after[box]) do
                if not done[next_box] then
                    rows[next_box] = math.max(rows[next_box], rows[box] + 1)
                    waiting[next_box] = waiting[next_box] - 1
                    ready[#ready + 1] = waiting[next_box] == 0 and next_box or nil
                end
            end
        end
    end
    for _, starts in ipairs { tops, diagram.boxes } do
        for _, box in ipairs(starts) do settle(box) end
    end
    for _, box in ipairs(tops) do
        local first_use = math.maxinteger
        for _, next_box in ipairs(after[box]) do
            first_use = math.min(first_use, rows[next_box])
        end
        rows[box] = #after[box] > 0 and first_use - 1 or 1
    end
    return rows, count
end

---What it costs to begin a new column after each row: the arrows and the frames that would be cut.
---@return number[]
local function cut_costs(diagram, rows, count)
    local spans, costs = {}, {}
    local function cover(thing, row, cost)
        local span = spans[thing] or { first = row, last = row, cost = cost }
        spans[thing] = span
        span.first = math.min(span.first, row)
        span.last = math.max(span.last, row)
    end
    for _, arrow in ipairs(diagram.arrows) do
        local cost = (arrow.from.form == "port" or arrow.to.form == "port") and 1 or 3
        cover(arrow.from, rows[arrow.from], cost)
        cover(arrow.from, rows[arrow.to], cost)
    end
    for _, box in ipairs(diagram.boxes) do
        local frame = box.frame
        while frame do
            cover(frame, rows[box], frame.strong and 4 or 2)
            frame = frame.parent
        end
    end
    for row = 0, count do
        costs[row] = 0
    end
    for _, span in pairs(spans) do
        costs[span.first], costs[span.last] = costs[span.first] + span.cost, costs[span.last] - span.cost
    end
    for row = 1, count do
        costs[row] = costs[row] + costs[row - 1]
    end
    return costs
end

---@return number[] depths How far down each row ends, in rows of the usual height.
local function row_depths(diagram, rows, count)
    local depths = { [0] = 0 }
    for _, box in ipairs(diagram.boxes) do
        local height = (3 + #(box.lines or {}) + (box.type and 1 or 0) + (box.mix and 1 or 0)) / 4.5
        depths[rows[box]] = math.max(depths[rows[box]] or 0, height)
    end
    for row = 1, count do
        depths[row] = (depths[row] or 0) + depths[row - 1]
    end
    return depths
end

---Cuts where few arrows and frames are cut, and where the columns come out about as tall as suits the page.
---@return integer[] column_of By row.
local function choose_columns(diagram, rows, count, most)
    -- What it costs for a column to be twice as tall as it should.
    local UNEVENNESS = 40
    local depths = row_depths(diagram, rows, count)
    local costs = cut_costs(diagram, rows, count)
    local column_of = {}
    if depths[count] <= look.tallest_column or most < 2 then return column_of end
    local wanted = math.max(look.tallest_column * 0.7, math.sqrt(depths[count] * COLUMN_WIDTH / ASPECT))
    wanted = math.max(wanted, depths[count] / most)
    local least, previous = { [0] = 0 }, {}
    for last = 1, count do
        for cut = last - 1, math.max(0, last - math.ceil(3 * wanted)), -1 do
            local cost = least[cut] + costs[cut] + UNEVENNESS * ((depths[last] - depths[cut]) / wanted - 1) ^ 2
            if cost < (least[last] or math.huge) then
                least[last] = cost
                previous[last] = cut
            end
        end
    end
    local ends = { count }
    while previous[ends[#ends]] > 0 do ends[#ends + 1] = previous[ends[#ends]] end
    for index, last in ipairs(ends) do
        for row = previous[last] + 1, last do
            column_of[row] = #ends - index + 1
        end
    end
    return column_of
end

---A frame that an earlier column began says so, or its count could be read twice.
---@param parts Diagram[]
local function mark_continued(parts)
    local begun = {}
    for _, part in ipairs(parts) do
        local copies = {}
        local function copy(frame)
            if frame and not copies[frame] then
                local title = frame.title .. (begun[frame] and ", continued" or "")
                copies[frame] = setmetatable({ title = title, parent = copy(frame.parent) }, { __index = frame })
                begun[frame] = true
            end
            return copies[frame]
        end
        for _, box in ipairs(part.boxes) do
            box.frame = copy(box.frame)
        end
    end
end

---@param number integer
---@return string letters A to Z, then AA.
local function letters(number)
    local rest = (number - 1) // 26
    return (rest > 0 and letters(rest) or "") .. string.char(65 + (number - 1) % 26)
end

---@param arrow Arrow
---@return Frame? frame The innermost that holds both its ends.
local function common_frame(arrow)
    local around_start, frame = {}, arrow.from.frame
    while frame do
        around_start[frame] = true
        frame = frame.parent
    end
    frame = arrow.to.frame
    while frame and not around_start[frame] do frame = frame.parent end
    return frame
end

---Gives a function that replaces an arrow by stubs. An input needs none at its own end, as its name says it all.
---@param rows table<Box, integer>
---@param diagram_of fun(box: Box): Diagram
---@return fun(arrow: Arrow)
local function stub_maker(rows, diagram_of)
    local names, named, latest = {}, 0, {}
    local function add_stub(box, far_end, title, tooltip, frame)
        local stub = { title = title, form = "stub", tooltip = { tooltip }, frame = frame, far_end = far_end }
        table.insert(diagram_of(box).boxes, stub)
        return stub
    end
    return function(arrow)
        local from, to = arrow.from, arrow.to
        if not names[from] and (from.form ~= "port" or from.frame) then
            named = named + 1
            names[from] = letters(named)
            local stub = add_stub(from, to, names[from], "goes on at " .. names[from], common_frame(arrow))
            table.insert(diagram_of(from).arrows, { from = from, to = stub })
        end
        local last = latest[from]
        if not last or diagram_of(last.box) ~= diagram_of(to) or math.abs(rows[to] - rows[last.box]) > STUB_REACH then
            -- Far down a column, a stub outside the frames would need the long arrow that it is there to spare.
            local frame = common_frame(arrow)
            if math.abs(rows[to] - rows[from]) > 1 then frame = to.frame end
            local source = "from " .. (from.node and from.tooltip[1] or from.title)
            last = { box = to, stub = add_stub(to, from, names[from] or from.title, source, frame) }
            latest[from] = last
        end
        table.insert(diagram_of(to).arrows, { from = last.stub, to = to, mark = arrow.mark, label = arrow.label })
    end
end

---@param diagram Diagram
---@param most number About how many columns there is room for.
---@param longest? integer The most rows that an arrow may span; by default the look's.
---@return Diagram[] columns
function columns.split(diagram, most, longest)
    local rows, count = find_rows(diagram)
    local column_of = choose_columns(diagram, rows, count, most)
    local parts = {}
    local column = {}
    for _, box in ipairs(diagram.boxes) do
        column[box] = column_of[rows[box]] or 1
    end
    -- An output stays beside what gives it, and an input beside what first reads it.
    local order = lists.copy(diagram.arrows)
    local place, placed = {}, {}
    for index, arrow in ipairs(order) do
        place[arrow] = index
    end
    table.sort(order, function(a, b)
        return rows[a.to] < rows[b.to] or rows[a.to] == rows[b.to] and place[a] < place[b]
    end)
    for _, arrow in ipairs(order) do
        if arrow.to.is_sink then column[arrow.to] = column[arrow.from] end
        if arrow.from.form == "port" and not arrow.from.frame and not placed[arrow.from] then
            column[arrow.from] = column[arrow.to]
            placed[arrow.from] = true
        end
    end
    for index = 1, column_of[count] or 1 do
        parts[index] = { heading = index == 1 and diagram.heading or nil, boxes = {}, arrows = {} }
    end
    local function diagram_of(box) return parts[column[box]] end
    for _, box in ipairs(diagram.boxes) do
        table.insert(diagram_of(box).boxes, box)
    end
    local cut = stub_maker(rows, diagram_of)
    for _, arrow in ipairs(order) do
        local length = math.abs(rows[arrow.to] - rows[arrow.from])
        if column[arrow.from] ~= column[arrow.to] or length > (longest or look.longest_arrow) then
            cut(arrow)
        else
            table.insert(diagram_of(arrow.to).arrows, arrow)
        end
    end
    mark_continued(parts)
    return parts
end

return columns
