---@type govsh.CommandFile
return {
    {
        name = "diff",
        group = "Compare",
        summary = "Show what differs between two versions or files.",
        help = [[
With no arguments, shows the last step. With one version or file, the other is the current version.

First come the interface and the counts of operators, then the nodes that were removed (-), added (+) and changed (~),
in hunks with their neighbours, then the weights that changed and by how much. A change that repeats is shown once with
its count. In a hunk, `./` stands for the scope in its heading, and small constants are written where they are read.

Versions are compared through their history, and each hunk names its rule. Files are paired by structure, so other
names or another order of nodes are reported as just that. `diff` says nothing about results; `verify` does.]],
        example = "rewrite 'x / ~1.4142 => x * 0.70710678'\ndiff",
        args = {
            { name = "a", type = "version", optional = true, help = "The earlier; by default the version before." },
            { name = "b", type = "version", optional = true, help = "The later; by default the current version." },
        },
        options = { { name = "all", type = "boolean", help = "List every hunk, node, weight and rename." } },
        returns = {
            { name = "before", type = "string", help = "The earlier version or file." },
            { name = "after", type = "string", help = "The later one." },
            { name = "paired_by", type = "string", help = "`history` or `structure`." },
            { name = "identical", type = "boolean", help = "Nothing was found to differ." },
            { name = "structural", type = "boolean", help = "More differs than names, order and descriptions." },
            { name = "nodes_before", type = "integer", help = "The nodes of the earlier model." },
            { name = "nodes_after", type = "integer", help = "Those of the later." },
            { name = "removed", type = "integer", help = "Nodes that only the earlier model has." },
            { name = "added", type = "integer", help = "Nodes that only the later has." },
            { name = "changed", type = "integer", help = "Nodes with other attributes, inputs or outputs." },
            { name = "interface", type = "object[]", help = "Each has `what`, and may have `name`, `graph`, `before`, "
                .. "`after` and `cosmetic`." },
            { name = "operators", type = "object[]", help = "Each has `op`, `removed` and `added`; and the totals "
                .. "`before` and `after`, except for a small change to a model of over 100,000 nodes." },
            { name = "hunks", type = "object[]", help = "Each has `count`, `exact` (the repeats agree in attributes "
                .. "and sizes too), `rules`, `scope`, `removed`, `added`, `changed`, and `lines` with `mark`, `text` "
                .. "and `node`." },
            { name = "hunks_omitted", type = "integer", help = "Hunks that are not listed." },
            { name = "weights", type = "object[]", help = "Each has `name`, the types `before` and `after`, "
                .. "`elements`, and where they can be compared `differing`, `largest` and `relative`." },
            { name = "weights_changed", type = "integer", help = "How many there are, listed or not." },
            { name = "weights_removed", type = "integer", help = "Weights that only the earlier model has." },
            { name = "weights_added", type = "integer", help = "Weights that only the later has." },
            { name = "renamed_nodes", type = "integer", help = "Nodes that have another name." },
            { name = "renamed_values", type = "integer", help = "Values that have another name." },
            { name = "renames", type = "object[]", help = "Some of those values, with `before` and `after`." },
            { name = "reordered", type = "boolean", help = "Two files list their nodes in different orders." },
            { name = "all", type = "boolean", help = "Everything is listed." },
        },
        run = function(first, second, options)
            local change = require("govsh.views.diff.change").between(first, second, options.all)
            return require("govsh.views.diff").describe(change, options.all)
        end,
        show = function(data, out) require("govsh.views.diff.show").write(data, out) end,
    },
}
