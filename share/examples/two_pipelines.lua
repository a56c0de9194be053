-- Tries two pipelines on two branches of the history, and compares them.
--
--     govsh bert.onnx two_pipelines.lua

local gov = require "govsh"

local PIPELINES = {
    { tag = "tidy", run = function() gov.pass("fold", "dead") end },
    {
        tag = "fused",
        run = function()
            gov.rewrite "x * (Erf(x / ~sqrt(2)) + 1) * 0.5 => com.microsoft.Gelu(x)"
            gov.optimize()
        end,
    },
}

for _, pipeline in ipairs(PIPELINES) do
    gov.checkout "@0"
    pipeline.run()
    gov.tag(pipeline.tag)
    print(("@%s has %d nodes"):format(pipeline.tag, #gov.nodes()))
end

local verdict = gov.verify("@tidy", "@fused")
print("@tidy against @fused: " .. verdict.summary)
os.exit(verdict.ok)
