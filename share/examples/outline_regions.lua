-- Turns each group of elementwise operators into a local function, as a fusing compiler would make it one kernel.
--
--     govsh bert.onnx -l outline_regions.lua -c "pass outline_regions; info"

return {
    {
        name = "outline_elementwise",
        help = "Moves each elementwise region of two nodes or more into a function.",
        from = "region<elementwise>(inputs...)",
        where = function(m) return #m.nodes > 1, "one node needs no fusing" end,
        to = function(m, b) return b:outline(m.regions[1], { domain = "fused" }) ~= nil end,
    },
}
