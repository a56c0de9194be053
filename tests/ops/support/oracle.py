"""What a model gives: in onnxruntime, or by ONNX's reference implementation if it has an operator that is too new."""

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

NEWEST_IN_RUNTIME = 28
OPTIONS = onnxruntime.SessionOptions()
OPTIONS.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
OPTIONS.intra_op_num_threads = OPTIONS.inter_op_num_threads = 1
OPTIONS.log_severity_level = 4
onnxruntime.set_default_logger_severity(4)


def is_too_new(node, opset):
    if node.op_type == "SwiGLU":  # onnxruntime expands it to a Swish that it lacks
        return True
    is_standard = not node.domain and onnx.defs.has(node.op_type, opset)
    return is_standard and onnx.defs.get_schema(node.op_type, opset).since_version > NEWEST_IN_RUNTIME


def run(model, feeds):
    own = onnx.ModelProto.FromString(model.SerializeToString())
    standard = next(entry for entry in own.opset_import if not entry.domain)
    if any(is_too_new(node, standard.version) for node in own.graph.node):
        with np.errstate(all="ignore"):
            return [np.asarray(result) for result in ReferenceEvaluator(own).run(None, feeds)]
    standard.version = min(standard.version, NEWEST_IN_RUNTIME)
    return onnxruntime.InferenceSession(own.SerializeToString(), OPTIONS, ["CPUExecutionProvider"]).run([], feeds)
