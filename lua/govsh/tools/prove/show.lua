-- Proofs as the prompt prints them.

local format = require "govsh.base.format"

local show = {}

local COLORS = { proved = "green", bounded = "cyan", refuted = "red", undecided = "yellow" }

local function span(low, high) return low == high and tostring(low) or ("%d to %d"):format(low, high) end

local function tensor_text(value)
    local text = require "govsh.tensor.text"
    return ("%s %s"):format(text.type(value), text.first_elements(value, 24))
end

local function bounds_text(scope)
    return ("%s, with ranks %s and lengths %s%s, at opset %s"):format(
        scope.types[1] and format.list(scope.types, #scope.types) or "constants",
        span(scope.ranks[1] or 0, scope.ranks[2] or 0), span(scope.shortest, scope.longest),
        scope.symbolic and ", some symbolic" or "", span(scope.opsets[1], scope.opsets[#scope.opsets]))
end

local function show_scope(proof, out, lists_cases)
    local scope = proof.scope
    local rows = proof.arguments and {
        { "for", "every rank, length, type and attribute value that the pattern admits, from opset 7" },
        { "since", table.concat(proof.arguments, "; ") },
        { "over", "all elements: floats as real numbers, integers and booleans exactly" },
    } or {
        { "within", bounds_text(scope) },
        { "for", ("all elements of %s: floats as real numbers, integers and booleans exactly"):format(
            format.plural(#scope.cases, "model")) },
        #scope.tested > 0 and { "and", ("a few inputs of %d more, at the edges"):format(#scope.tested) } or nil,
    }
    local function row(label, words) rows[#rows + 1] = words[1] and { label, format.list(words, #words) } or nil end
    row("provided", scope.conditions)
    row("reading", scope.readings)
    row("with fixed", scope.fixed)
    row("not for", scope.uncovered)
    row("not past", scope.unreached)
    row("not beyond", { proof.obstacle })
    for _, warning in ipairs(proof.warnings) do rows[#rows + 1] = { out:paint("yellow", "on floats"), warning } end
    for _, case in ipairs(lists_cases and scope.cases or {}) do rows[#rows + 1] = { "case", case } end
    for _, case in ipairs(lists_cases and scope.tested or {}) do rows[#rows + 1] = { "tested", case } end
    out:table(rows, { indent = 2, wrap = true })
end

local function show_counterexample(example, out)
    local rows = { { "model", example.case } }
    for _, input in ipairs(example.inputs) do rows[#rows + 1] = { input.name, tensor_text(input.value) } end
    rows[#rows + 1] = { "left side", tensor_text(example.left) }
    rows[#rows + 1] = example.right and { "right side", tensor_text(example.right) }
    out:table(rows, { indent = 2, wrap = true })
end

---@param proof Proof
---@param out govsh.Output
---@param lists_cases? boolean
function show.one(proof, out, lists_cases)
    out:text(("%s: %s"):format(out:paint(COLORS[proof.verdict], proof.verdict), proof.reason or proof.rule))
    if proof.scope then show_scope(proof, out, lists_cases) end
    if proof.counterexample then show_counterexample(proof.counterexample, out) end
    if proof.holds_as then out:line("It holds with a condition: %s", proof.holds_as) end
    if proof.case then out:table({ { "model", proof.case } }, { indent = 2, wrap = true }) end
end

---@param data {rules: Proof[], proved: integer, bounded: integer, refuted: integer, undecided: integer}
---@param out govsh.Output
function show.many(data, out)
    local rows = {}
    for index, proof in ipairs(data.rules) do
        rows[index] = { proof.rule, out:paint(COLORS[proof.verdict], proof.verdict),
            proof.reason and proof.reason:match "[^\n]*" or proof.arguments and "all shapes"
            or format.plural(#proof.scope.cases, "model") }
    end
    out:table(rows, { wrap = true })
    out:line("%d proved, %d bounded, %d refuted, %d undecided; `prove NAME` gives a scope or a counterexample",
        data.proved, data.bounded, data.refuted, data.undecided)
end

return show
