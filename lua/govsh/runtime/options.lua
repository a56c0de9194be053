-- The options and settings of every command that can run in onnxruntime. It loads at start-up, so it requires little.

local settings = require "govsh.base.settings"

settings.define {
    name = "onnxruntime", type = "file", default = os.getenv "GOVSH_ONNXRUNTIME", default_text = "$GOVSH_ONNXRUNTIME",
    help = "The path of onnxruntime's shared library. Without one: the system's, or that in python3's onnxruntime.",
}
settings.define {
    name = "runtime_time", type = "integer", min = 1, max = 1 << 24, default = 120,
    help = "The seconds that onnxruntime may take to load or to run a model, before that counts as a hang.",
}

return {
    RUNTIME = {
        name = "runtime", type = "choice", choices = { "onnxruntime" },
        help = "Run there, on the CPU, in place of govsh's interpreter. See `help runtimes`.",
    },
    OPTIMIZER = {
        name = "optimizer", type = "choice", choices = { "on", "extended", "basic", "off" },
        help = "The level of the runtime's own optimizer; on unless given.",
    },
}
