-- Timing in onnxruntime.

local format = require "govsh.base.format"
local history = require "govsh.history"
local runtime_options = require "govsh.runtime.options"

---@param a any
---@param b any
---@return govsh.Side[]
local function sides_of(a, b)
    local side = require("govsh.compare").side
    if not a and not history.version().parent then return { side "@" } end
    return { side(a or "@0"), side(b or "@") }
end

local function run_bench(a, b, options)
    local sides, models = sides_of(a, b), {}
    for index, side in ipairs(sides) do models[index] = side.model end
    local feeds, made = require("govsh.runtime.workload").of(sides, options.inputs)
    local data = require("govsh.runtime.bench").run(models, feeds, options) --[[@as table]]
    for index, side in ipairs(sides) do data.sides[index].name = side.name end
    data.runtime, data.threads = require("govsh.runtime").name(), options.threads
    data.made_up, data.sizes, data.seed = made.made_up, made.sizes, require("govsh.base.settings").get "seed"
    return data
end

---@param spread Spread
local function spread_text(spread)
    local half = (spread.high - spread.low) / 2
    return format.seconds(spread.median) .. (half > 0 and " ±" .. format.percent(half, spread.median) or "")
end

local function show_bench(data, out)
    local rows = {}
    require("govsh.tools.evaluation").show_made_up(data, out)
    for index, side in ipairs(data.sides) do
        rows[index] = { side.name, spread_text(side.load), spread_text(side.run), format.bytes(side.peak_bytes) }
    end
    out:table(rows, { header = { "", "load", "run", "peak memory" }, align = "lrrr" })
    if data.ratio then
        local outcome = out:paint(({ faster = "green", slower = "red" })[data.outcome] or "bold", data.outcome)
        out:line("%s against %s: %s, at %.2f of the run time (%.2f to %.2f)", data.sides[2].name, data.sides[1].name,
            outcome, data.ratio, table.unpack(data.interval))
    end
    out:line(out:paint("dim", ("%s, %s, %s"):format(data.runtime, format.plural(data.threads, "thread"),
        format.plural(data.rounds, "round"))))
end

---@type govsh.CommandFile
return {
    {
        name = "bench",
        group = "Run",
        summary = "Time two versions or files in onnxruntime, side by side.",
        help = [[
Compares the current version with @0, or with A, or B with A; a model that has no steps yet is timed alone. The two run
in turns on the same inputs. A time is the median, with half the distance between the quartiles. The ratio comes with
its bounds at 99% confidence, and is "no difference" if they hold 1 or it is within 2% of that.

Load time and peak memory are those of a process that holds only that model. On one thread, times are processor time.
Inputs that are not given are made up, with 1 for a batch and 64 for other sizes where the model takes that. A
decoder gets one token and a cache of 256.]],
        example = "optimize\nbench seconds=0.1",
        args = {
            { name = "a", type = "version", optional = true, help = "What to compare with; @0 unless given." },
            { name = "b", type = "version", optional = true, help = "What to compare; by default the current one." },
        },
        options = {
            { name = "inputs", type = "tensors", help = "Real inputs: a .npz, .npy or .pb, a folder or a table." },
            { name = "seconds", type = "number", min = 0, default = 3, help = "About how long to run them in all." },
            { name = "threads", type = "integer", min = 1, max = 1024, default = 1, help = "The runtime's threads." },
            runtime_options.OPTIMIZER,
        },
        returns = {
            { name = "ratio", type = "number", help = "B's run time over A's." },
            { name = "interval", type = "number[]", help = "Its bounds." },
            { name = "outcome", type = "string", help = "faster, slower or no difference." },
            {
                name = "sides", type = "object[]",
                help = "Each one's name and peak_bytes, and for load and run the median, low and high seconds.",
            },
            { name = "rounds", type = "integer", help = "How often each was run." },
            { name = "runtime", type = "string", help = "Its name and release." },
            { name = "threads", type = "integer", help = "The runtime's threads." },
            { name = "made_up", type = "string[]", help = "The inputs that were made up." },
            { name = "sizes", type = "object", help = "The dimensions that were made up with them." },
            { name = "seed", type = "integer", help = "The seed that they came from." },
        },
        run = run_bench,
        show = show_bench,
    },
    topics = {
        runtimes = { summary = "Running, comparing and timing in onnxruntime.", page = "runtimes.md",
            sections = { "Finding the library", "Running there", "Timing" } },
    },
}
