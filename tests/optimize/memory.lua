-- Folded weights go to disk once they take their share of the `memory` setting.
local gov = require "govsh"
local history = require "govsh.history"
local tap = require "tap"

local COUNT, LENGTH = 24, 1 << 20

local function heap_bytes()
    collectgarbage()
    local file <close> = assert(io.open "/proc/self/status")
    return 1024 * tonumber(file:read("a"):match "RssAnon:%s*(%d+)")
end

local function maps(pattern)
    local file <close> = assert(io.open "/proc/self/maps")
    return file:read("a"):find(pattern) ~= nil
end

---Output i is x - i * w, where w is 1, 2, 3, 1, 2, 3 and so on.
local function open_scaled_copies()
    tap.write("weights", string.pack("<fff", 1, 2, 3):rep(LENGTH):sub(1, 4 * LENGTH))
    local outputs, weights, lines = {}, {}, {}
    for i = 1, COUNT do
        outputs[i] = ("float[%d] y%d"):format(LENGTH, i)
        weights[i] = ('float[%d] w%d = ["location": "weights"], float k%d = {%d}'):format(LENGTH, i, i, i + 1)
        lines[i] = ("m%d = Mul (w%d, k%d) y%d = Sub (x, m%d)"):format(i, i, i, i, i)
    end
    tap.open(("g (float x) => (%s) <%s> { %s }"):format(table.concat(outputs, ", "), table.concat(weights, ", "),
        table.concat(lines, "\n")))
end

local function check_weights()
    for i = 1, COUNT do
        local folded = history.model():value("y" .. i).producer.inputs[2].const
        tap.same({ folded:item(1), folded:item(LENGTH - 1) }, { i + 1.0, 3.0 * (i + 1) })
    end
end

tap.test("weights past the limit leave the heap, and are saved whole", function()
    open_scaled_copies()
    gov.set { memory = "16MiB" }
    local before = heap_bytes()
    gov.pass "fold"
    tap.ok(maps "/#%d+ %(deleted%)")
    -- The sanitizer holds freed memory back.
    tap.ok(maps "libasan" or heap_bytes() - before < COUNT * LENGTH * 4 * 0.6)
    check_weights()
    gov.save(tap.path "folded.onnx")
    gov.open(tap.path "folded.onnx")
    check_weights()
end)

tap.test("convert works at every limit, also where the model runs but measuring it has no room", function()
    tap.write("square", string.pack("<fff", 0.01, -0.02, 0.015):rep(256 * 256):sub(1, 4 * 256 * 256))
    for kib = 128, 768, 64 do
        gov.set { memory = "1GiB" }
        tap.open [[g (float[1,256] x) => (float[1,256] y) <float[256,256] w = ["location": "square"]> {
            t = Transpose(w) y = MatMul(x, t) }]]
        gov.set { memory = kib << 10 }
        tap.ok(gov.convert("float16").changed)
    end
end)

tap.done()
