"""The registry against onnx.defs, and the narrow element types against ml_dtypes."""

import json
import re
from itertools import product

import ml_dtypes
import numpy as np
import onnx
import tap
from onnx import TensorProto, helper
from support import batch
from support.draw import SCHEMAS

LEFT_OUT = {("ai.onnx.preview.training", "Gradient")}
ARITY = {"Single": "required", "Optional": "optional"}
DESCRIBE = """
local ops, json = require "govsh.core.ops", require "dkjson"
for line in io.lines() do
    local op = ops.schema(line:match "%S+", tonumber(line:match " (%d+)"))
    for _, attribute in ipairs(op and op.attributes or {}) do
        if attribute.default == math.huge or attribute.default == -math.huge then attribute.default = nil end
    end
    print(json.encode(op))
end
"""


def versions_in_force():
    """Each schema that holds at some opset from 7 on, with the first such opset."""
    for (domain, name), schemas in SCHEMAS.items():
        by_opset = {s.since_version if domain else max(s.since_version, 7): s for s in sorted(schemas, key=age)}
        if (domain, name) not in LEFT_OUT:
            yield from ((f"{domain}.{name}".lstrip("."), opset, schema) for opset, schema in by_opset.items())


def age(schema):
    return schema.since_version


def ports_of(schema, side):
    allowed = {c.type_param_str: c.allowed_type_strs for c in schema.type_constraints}
    for port in getattr(schema, side):
        types = {re.sub(r"tensor\((\w+)\)| ", r"\1", t) for t in allowed.get(port.type_str, [port.type_str])}
        arity = ARITY.get(port.option.name) or ("one or more" if port.min_arity else "any number")
        yield arity, {t for t in types if not t.startswith("sparse")}


def same_default(own, attribute):
    want = helper.get_attribute_value(attribute.default_value) if attribute.default_value.type else None
    if isinstance(want, float):
        return np.float32(own) == np.float32(want)
    return own == json.loads(json.dumps(want, default=bytes.decode))


def differences(own, schema):
    if schema.deprecated or not own:
        yield from ["existence"] * (bool(own) == schema.deprecated and schema.name != "GroupNormalization")
        return
    for side in "inputs", "outputs":
        ports = [(port["arity"], {t.replace(" ", "") for t in own["types"][port["type"]]}) for port in own[side]]
        yield from [side] * (ports != list(ports_of(schema, side)))
    attributes = {a["name"]: a for a in own["attributes"]}
    yield from attributes.keys() ^ schema.attributes.keys()
    for name in attributes.keys() & schema.attributes.keys():
        got, want = attributes[name], schema.attributes[name]
        kind = onnx.AttributeProto.AttributeType.Name(int(want.type)).lower()
        if (got["type"], got["required"]) != (kind, want.required) or not same_default(got.get("default"), want):
            yield name


@tap.test
def every_version_of_every_operator_has_its_ports_types_and_attributes():
    versions = list(versions_in_force())
    ran = tap.govsh("-e", DESCRIBE, input="".join(f"{name} {opset}\n" for name, opset, _ in versions))
    described = zip(versions, map(json.loads, ran.stdout.splitlines()), strict=True)
    faults = [
        f"{name}@{opset}: {what}" for (name, opset, schema), own in described for what in differences(own, schema)
    ]
    assert len(versions) > 500
    assert faults == ["Constant@7: outputs"], faults  # exporters wrote integer constants before opset 9 allowed them


@tap.test
def the_ceilings_are_the_newest_opsets_of_onnx():
    newest = {domain: last for domain, (_, last) in onnx.defs.C.schema_version_map().items()}
    samples = {domain: name for domain, name in SCHEMAS if name in ("Abs", "Scaler", "FlexAttention", "Adam")}
    for domain, name in samples.items():
        lines = "".join(f"{domain}.{name} {newest[domain] + step}\n".lstrip(".") for step in (0, 1))
        at, past = map(json.loads, tap.govsh("-e", DESCRIBE, input=lines).stdout.splitlines())
        assert at and not past, domain
    assert len(samples) == 4


def cast_job(x, to, **attributes):
    number = helper.np_dtype_to_tensor_dtype(np.dtype(to))
    ports = [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)]
    node = helper.make_node("Cast", ["x"], ["y"], to=number, **attributes)
    graph = helper.make_graph([node], "cast", ports, [onnx.ValueInfoProto(name="y")])
    return batch.job_of(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 28)]), {"x": x})


def every_value(dtype):
    bits = ml_dtypes.finfo(dtype).bits
    return np.arange(2**bits).astype(f"u{np.dtype(dtype).itemsize}").view(dtype)


def rounding_cases(dtype):
    """Each finite value, each tie between two neighbours, and the floats on either side of each tie."""
    values = every_value(dtype).astype(np.float32)
    values = np.unique(values[np.isfinite(values)])
    ties = values[:-1] / 2 + values[1:] / 2
    return np.concatenate(
        [values, ties, np.nextafter(ties, np.float32(np.inf)), np.nextafter(ties, np.float32(-np.inf))]
    )


def narrow_cases():
    floats = "FLOAT16 BFLOAT16 FLOAT8E4M3FN FLOAT8E4M3FNUZ FLOAT8E5M2 FLOAT8E5M2FNUZ FLOAT6E2M3 FLOAT6E3M2"
    floats += " FLOAT4E2M1"
    for name in floats.split():
        dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name))
        yield f"every {name} as a float", every_value(dtype), np.float32
        yield f"floats rounded to {name}", rounding_cases(dtype), dtype
    yield "every FLOAT8E8M0 as a float", every_value(ml_dtypes.float8_e8m0fnu), np.float32
    integers = [ml_dtypes.int2, ml_dtypes.uint2, ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint64]
    for source, target in product(integers, repeat=2):
        yield f"{source.__name__} wraps to {target.__name__}", np.arange(-20, 21).astype(source), target


def casts_as_numpy(x, to, result):
    assert not result.error, result.error
    through = np.float32 if "float" in x.dtype.name else np.int64
    batch.require_close(batch.read(result.folder, 0), x.astype(through).astype(to), 0, 0)


with np.errstate(all="ignore"):
    cases = list(narrow_cases())
    for (name, x, to), result in zip(cases, batch.evaluate([cast_job(x, to) for _, x, to in cases])):
        tap.case(name, casts_as_numpy, x, to, result)
tap.done()
