-- The builder defines what a right side makes. The shortcut in C for plain ones is held to it, as a tuned kernel is.

local driver = require "govsh.rewrite.driver"
local gov = require "govsh"
local onnx = require "govsh.core.onnx"
local tap = require "tap"

local MODEL = [[g (float[2,3] x, float[2,3] z, int32[2,3] n) => (float[?,?] y, int32[2,3] k) {
    [soft] s = Softmax <axis = 0> (x)  c = Concat <axis = 1> (s, z, x)  l = LeakyRelu <alpha = 0.5> (c)
    [turn] y = Transpose <perm = [1, 0]> (l)  k = Neg (n) }]]

local function rewritten(rule, options)
    local draft = gov.model():fork()
    tap.ok(driver.run(draft, { { from = rule } }, options).count > 0, rule)
    return onnx.text(draft)
end

for _, rule in ipairs {
    "Softmax<axis=a>(x) => Exp(LogSoftmax<axis=a>(x))",
    "Concat<attrs...>(xs...) => Identity(Concat<attrs...>(xs...))",
    "LeakyRelu<alpha=0.5>(x) => h = x * 0.5; Max(x, h)",
    "Transpose<perm=p>(x) => Transpose<perm=[0,1]>(Transpose<perm=p>(x))",
    "Neg(x) => 0 - x",
    "LeakyRelu<_...>(x) => x",
} do
    tap.test(rule, function()
        for _, opset in ipairs { 11, 21 } do
            tap.open(MODEL, opset)
            -- A run that asks before each application takes no shortcut.
            tap.equal(rewritten(rule, { once = true }), rewritten(rule, { once = true, choose = tostring }))
        end
    end)
end

tap.done()
