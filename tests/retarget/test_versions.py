"""Each version of an operator in onnx has an entry for its change in lua/govsh/ops, or is listed here with the reason.

A version that only allows more types needs neither: `opset` checks the types of what it has made.
"""

import collections
import json

import onnx
import tap

# Each was read against the version before it.
NO_ENTRY = {
    "axes may count from the end, and `opset` counts them from the front on its way down": """
        ArgMax-11 ArgMin-11 Compress-11 Concat-11 Flatten-11 Hardmax-11 LogSoftmax-11 Softmax-11 Slice-11 Split-11
        Squeeze-11 Unsqueeze-11 ReduceSum-11 ReduceL1-11 ReduceL2-11 ReduceLogSum-11 ReduceLogSumExp-11 ReduceMax-11
        ReduceMean-11 ReduceMin-11 ReduceProd-11 ReduceSumSquare-11""",
    "an attribute became an input, and the builder writes it where the opset wants it": """
        Reshape-5 Squeeze-13 TopK-10 Unsqueeze-13 Upsample-9""",
    "it adds an optional attribute or port, or a mix of types, which is refused on the way down": """
        Attention-24 AveragePool-7 BatchNormalization-15 Constant-11 DepthToSpace-11 GRU-3 MaxPool-8
        OptionalGetElement-18 OptionalHasElement-18 Range-27 ScatterElements-16 ScatterND-16
        CausalConvWithState-29 SpaceToDepth-28""",
    "only the wording changed, or it says what runtimes did already": """
        Abs-13 ArgMax-13 ArgMin-13 AveragePool-11 BatchNormalization-6 Cast-9 Cast-13 Ceil-13 Clip-6 Clip-13 Conv-11
        ConvTranspose-11 DequantizeLinear-19 Div-6 Dropout-22 Elu-6 EyeLike-22 Floor-13 Gather-13 GatherND-13 Gemm-6
        HardSigmoid-6 InstanceNormalization-6 LSTM-22 LeakyRelu-6 Loop-11 Loop-13 LpPool-11 MaxPool-11 MaxPool-12
        MaxUnpool-11 MeanVarianceNormalization-13 Mod-13 NonMaxSuppression-11 QuantizeLinear-25 ReduceMax-12
        ReduceMin-12 Slice-13 Squeeze-23 Tanh-6 Transpose-21 Transpose-25 Unsqueeze-23 ReduceL1-13 ReduceL2-13
        ReduceLogSum-13 ReduceLogSumExp-13 ReduceMax-13 ReduceMean-13 ReduceMin-13 ReduceProd-13 ReduceSumSquare-13
        QuantizeLinear-28""",
}

SCRIPT = """
local known = {}
for _, op in ipairs(require "govsh.core.ops".names()) do
    local changed = {}
    for version in pairs(require "govsh.ops".of(op).changes or {}) do changed[#changed + 1] = version end
    known[op] = { newest = require "govsh.core.ops".describe(op).since, changed = changed }
end
print(require "govsh.base.json".encode(known))
"""


def without_types(schema):
    attributes = [item for item in schema.attributes.values() if item.name != "consumed_inputs"]
    ports = [*schema.inputs, *schema.outputs]
    parts = [*ports, *sorted(attributes, key=lambda item: item.name)]
    words = " ".join([schema.doc or "", *(part.description for part in parts)])
    defaults = {item.name: (item.required, item.default_value) for item in attributes}
    return [(port.name, port.option) for port in ports], defaults, "".join(filter(str.isalnum, words))


def versions_without_an_entry():
    known, by_name = json.loads(tap.govsh("-e", SCRIPT).stdout), collections.defaultdict(list)
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda schema: schema.since_version):
        by_name[f"{schema.domain}.{schema.name}".lstrip(".")].append(schema)
    for name, schemas in by_name.items():
        for old, new in zip(schemas, schemas[1:] if name in known else []):
            is_open = new.since_version <= known[name]["newest"] and new.since_version not in known[name]["changed"]
            if is_open and without_types(old) != without_types(new):
                yield f"{new.name}-{new.since_version}"


@tap.test
def each_change_has_an_entry_or_a_reason():
    listed = {version for versions in NO_ENTRY.values() for version in versions.split()}
    unexplained = sorted(set(versions_without_an_entry()) - listed)
    assert not unexplained, " ".join(unexplained)


tap.done()
