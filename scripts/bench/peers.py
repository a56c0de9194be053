"""One job of one peer, in a process of its own: `peers.py JOB ARGUMENT...`.

It prints the seconds that the job took, which leave out the start of Python and the imports.
"""

import os
import sys
import time


def onnx_load(path):
    import onnx

    return lambda: onnx.load(path)


def onnxscript_rewrite(path, saved):
    from onnxscript import ir
    from onnxscript.rewriter import pattern

    rule = pattern.RewriteRule(lambda op, x: op.Relu(op.Relu(x)), lambda op, x: op.Relu(x))

    def job():
        model = ir.load(path)
        assert rule.apply_to_model(model) == 25000
        ir.save(model, saved)

    return job


def onnxslim_optimize(path, saved):
    import onnxslim

    return lambda: onnxslim.slim(path, saved)


def onnxsim_optimize(path, saved):
    import onnx
    import onnxsim

    return lambda: onnx.save(onnxsim.simplify(path)[0], saved)


def onnxscript_optimize(path, saved):
    from onnxscript import ir, optimizer

    return lambda: ir.save(optimizer.optimize(ir.load(path)), saved)


def transformers_optimize(path, saved):
    """Its fusions alone, for the CPU. A model with a cache is taken for a decoder."""
    import onnx
    from onnxruntime.transformers.optimizer import optimize_model

    inputs = onnx.load(path, load_external_data=False).graph.input
    kind = "gpt2" if any(port.name.startswith("past") for port in inputs) else "bert"
    return lambda: optimize_model(path, model_type=kind, opt_level=0).save_model_to_file(saved)


def session_options(threads):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = int(threads)
    return options


def onnxruntime_optimize(path, saved):
    import onnxruntime

    options = session_options(0)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = saved
    return lambda: onnxruntime.InferenceSession(path, options)


def onnxruntime_float16(path, saved):
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16

    return lambda: onnx.save(convert_float_to_float16(onnx.load(path), keep_io_types=True), saved)


def onnxruntime_once(path, inputs, threads):
    import numpy as np
    import onnxruntime

    return lambda: onnxruntime.InferenceSession(path, session_options(threads)).run(None, dict(np.load(inputs)))


def onnxruntime_warm(path, inputs, threads, _runs):
    import numpy as np
    import onnxruntime

    session, feeds = onnxruntime.InferenceSession(path, session_options(threads)), dict(np.load(inputs))
    return lambda: session.run(None, feeds)


def onnxruntime_agrees(path, inputs, results):
    """A time counts only for right results."""
    import numpy as np

    for want, got in zip(onnxruntime_once(path, inputs, 0)(), np.load(results).values(), strict=True):
        tolerance = max(1e-4, 2 * np.finfo(want.dtype).eps)
        assert np.abs(got - want).max() <= tolerance * np.abs(want).max(), "govsh and onnxruntime disagree"
    return lambda: None


def seconds(job):
    clock = time.process_time if "GOVSH_BENCHMARK_CPU" in os.environ else time.perf_counter
    start = clock()
    job()
    return clock() - start


if __name__ == "__main__":
    job = globals()[sys.argv[1]](*sys.argv[2:])
    print(min(seconds(job) for _ in range(int(sys.argv[-1]) if sys.argv[1].endswith("_warm") else 1)))
