-- A scene is a picture as plain data. All of its text is raw: escaping is for govsh.picture.graphviz.

---@class Scene
---@field title? string
---@field subtitle? string
---@field tables? Card[] They stand in a row above the others.
---@field cards Card[]
---@field width? number The points across that its cards are arranged to fit.
---@field notes? string[] Small print.
---@field scale? {title: string, labels: string[]} What the heat colours mean, from least to most.

---@class Card Diagrams side by side, or a table.
---@field heading? string
---@field caption? string[]
---@field framed? boolean
---@field diagrams? Diagram[]
---@field rows? (string|Line)[][]

---@class Diagram
---@field heading? string
---@field boxes Box[]
---@field arrows Arrow[]

---@class Line
---@field text string
---@field mark? string It is set in bold, in this mark's colour.

---@class Box
---@field title string
---@field lines? (string|Line)[]
---@field type? string Of what it gives.
---@field form? "node"|"folded"|"port"|"border"|"stub" By default a node.
---@field kind? string A key of the theme's `kinds`.
---@field mix? table<string, integer> Of a folded box: its nodes, by kind.
---@field mark? "removed"|"added"|"changed"|"moved"|"highlighted"|"context"
---@field heat? number From 0 to 1, in place of the kind's colour.
---@field figure? string The number that the heat stands for.
---@field tooltip? string[] Its lines.
---@field frame? Frame
---@field node? Node What it stands for, if that is one node.
---@field has_outputs? boolean That node has more than one.
---@field value? Value What it stands for, if that is one value.
---@field is_sink? boolean That value leaves the diagram.
---@field address? string Of a folded box: what `inside=` opens it by.
---@field group? Group What it stands for.
---@field far_end? Box Of a stub: where its arrow comes from, or first goes.

---@class Frame
---@field title string
---@field parent? Frame
---@field strong? boolean It stands for several copies, or is a subgraph.
---@field graph? Graph That subgraph.
---@field address? string
---@field group? Group

---@class Arrow
---@field from Box
---@field to Box
---@field label? string Which input of its box it is, and which output of the other, where that matters.
---@field mark? "removed"|"added"

local scene = {}

---@class SceneExpression: Box A box with those that it reads. One table met twice is one box.
---@field inputs? SceneExpression[]
---@field numbered? boolean The order of its inputs matters.

---@param roots SceneExpression[]
---@param heading? string
---@return Diagram
function scene.of_expressions(roots, heading)
    local diagram, met = { heading = heading, boxes = {}, arrows = {} }, {}
    local function visit(expression)
        if met[expression] then return end
        met[expression] = true
        for port, input in ipairs(expression.inputs or {}) do
            visit(input)
            local label = expression.numbered and tostring(port) or nil
            table.insert(diagram.arrows, { from = input, to = expression, label = label })
        end
        table.insert(diagram.boxes, expression)
    end
    for _, root in ipairs(roots) do
        visit(root)
    end
    return diagram
end

---Calls `visit` with every box of a scene.
---@param whole Scene
---@param visit fun(box: Box)
function scene.each_box(whole, visit)
    for _, card in ipairs(whole.cards) do
        for _, diagram in ipairs(card.diagrams or {}) do
            for _, box in ipairs(diagram.boxes) do
                visit(box)
            end
        end
    end
end

return scene
