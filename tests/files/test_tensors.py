"""Tensors on disk, against NumPy and onnx: govsh reads what they write, and they read what govsh writes."""

import io
import zipfile

import numpy as np
import onnx
import tap
from onnx import TensorProto, helper, numpy_helper

RANDOM = np.random.default_rng(0)
NUMPY_TYPES = ["bool", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
PRELUDE = 'local files = require "govsh.tensor.files" '


def lua(folder, code, *words, status=0):
    return tap.govsh(*words, "-e", PRELUDE + code, cwd=folder, status=status)


def copy_each(folder, names, ending):
    """Has govsh read each file and write it again with this ending."""
    listed = ", ".join(f'"{name}"' for name in names)
    lua(folder, f'for _, name in ipairs {{{listed}}} do files.write(name .. "{ending}", files.read(name)) end')


def require_same(got, want, note):
    want = want.astype(want.dtype.newbyteorder("="))
    assert (got.dtype, got.shape) == (want.dtype, want.shape), f"{note}: {got.dtype}{got.shape}"
    assert got.tobytes() == want.tobytes(), note


def sample(dtype, shape=(2, 3, 4)):
    numbers = RANDOM.integers(0, 100, shape) * (1 + 2j if "c" in dtype else 1)
    return np.asarray(numbers % 2 if dtype == "bool" else numbers).astype(dtype)


def identity_model(folder, *inputs, initializers=()):
    nodes = [helper.make_node("Identity", [i.name], [i.name + "_out"]) for i in inputs]
    outputs = [helper.make_value_info(i.name + "_out", i.type) for i in inputs]
    onnx.save(helper.make_model(helper.make_graph(nodes, "g", inputs, outputs, initializers)), folder / "m.onnx")


def vectors(*names):
    return [helper.make_tensor_value_info(name, TensorProto.INT64, [1]) for name in names]


MODEL = 'local model = require("govsh.history").model() '
PRINT_INPUTS = (
    MODEL
    + """local given = files.read_inputs("%s", model)
for _, input in ipairs(model.inputs) do io.write(given[input.name] and given[input.name]:item() or "-") end"""
)


@tap.test
def every_numpy_type_order_and_byte_order():
    folder, arrays = tap.folder(), {}
    for dtype in NUMPY_TYPES:
        plain = sample(dtype)
        big = plain.astype(plain.dtype.newbyteorder(">"))
        forms = [
            plain,
            big,
            np.asfortranarray(plain),
            np.asfortranarray(big),
            *(sample(dtype, s) for s in [(), (0, 2), 5]),
        ]
        arrays |= {f"{dtype} {i}é.npy": form for i, form in enumerate(forms)}
    for name, array in arrays.items():
        np.save(folder / name, array)
    copy_each(folder, arrays, ".npy")
    copy_each(folder, arrays, ".pb")
    for name, array in arrays.items():
        require_same(np.load(folder / f"{name}.npy"), array, name)
        require_same(numpy_helper.to_array(onnx.load_tensor(folder / f"{name}.pb")), array, name)


@tap.test
def later_versions_of_the_format():
    folder, array = tap.folder(), sample("f4")
    for version in 2, 3:
        with open(folder / f"{version}.npy", "wb") as file:
            np.lib.format.write_array(file, array, (version, 0))
    copy_each(folder, ["2.npy", "3.npy"], ".npy")
    for version in 2, 3:
        require_same(np.load(folder / f"{version}.npy.npy"), array, version)


@tap.test
def strings():
    folder, words = tap.folder(), np.array([["", "né"], ["日本語😀", "a b"]])
    forms = {"u.npy": words, "f.npy": np.asfortranarray(words.astype(">U4")), "s.npy": np.char.encode(words)}
    for name, form in forms.items():
        np.save(folder / name, form)
    copy_each(folder, forms, ".npy")
    for name in forms:
        assert np.load(folder / f"{name}.npy").tolist() == words.tolist(), name


@tap.test
def every_onnx_type_raw_and_listed():
    folder, arrays = tap.folder(), {}
    for number in set(TensorProto.DataType.values()) - {TensorProto.UNDEFINED, TensorProto.STRING}:
        array = np.array([1, 0.5, 1, 1, 0.5]).astype(helper.tensor_dtype_to_np_dtype(number))
        if "int" in array.dtype.name and "uint" not in array.dtype.name:
            array[2] = -2
        onnx.save_tensor(numpy_helper.from_array(array), folder / f"raw{number}.pb")
        onnx.save_tensor(helper.make_tensor("", number, [5], array), folder / f"listed{number}.pb")
        arrays |= {f"raw{number}.pb": array, f"listed{number}.pb": array}
    copy_each(folder, arrays, ".pb")
    for name, array in arrays.items():
        require_same(numpy_helper.to_array(onnx.load_tensor(folder / f"{name}.pb")), array, name)


@tap.test
def archives_plain_and_compressed():
    folder = tap.folder()
    arrays = {"/a/b:0": sample("f4", (300, 100)), "é": np.asfortranarray(sample(">i2")), "none": sample("u1", 0)}
    identity_model(folder, *(onnx.ValueInfoProto(name=name) for name in arrays))
    for save in np.savez, np.savez_compressed:
        save(folder / "in.npz", **arrays)
        lua(
            folder,
            MODEL
            + """local list = {}
            for name, datum in pairs(files.read_inputs("in.npz", model)) do
                list[#list + 1] = { name = name, datum = datum }
            end
            files.write_outputs("out.npz", list)""",
            "m.onnx",
        )
        got = np.load(folder / "out.npz")
        assert set(got) == set(arrays)
        for name, array in arrays.items():
            require_same(got[name], array, name)


@tap.test
def pairing_by_name_then_by_position_among_inputs_without_a_default():
    folder = tap.folder()
    identity_model(folder, *vectors("w", "a", "b"), initializers=[numpy_helper.from_array(np.array([9]), "w")])
    for place, names in {"named": ["b", "w", "a"], "unnamed": ["", "old_name"]}.items():
        (folder / place).mkdir()
        for i, name in enumerate(names):
            onnx.save_tensor(numpy_helper.from_array(np.array([i]), name), folder / place / f"input_{i}.pb")
    (folder / "arrays").mkdir()
    np.save(folder / "arrays/b.npy", [4])
    np.save(folder / "x.npy", [5])
    np.savez(folder / "plain.npz", [6], [7])
    wanted = {
        "named": "120",
        "unnamed/": "-01",
        "arrays": "--4",
        "arrays/b.npy": "--4",
        "x.npy": "-5-",
        "plain.npz": "-67",
    }
    for path, want in wanted.items():
        assert lua(folder, PRINT_INPUTS % path, "m.onnx").stdout == want, path
    np.savez(folder / "wrong.npz", bb=[1])
    assert "did you mean 'b'" in lua(folder, PRINT_INPUTS % "wrong.npz", "m.onnx", status=2).stderr
    np.savez(folder / "twice.npz", [1], a=[1])
    assert 'both the input "a"' in lua(folder, PRINT_INPUTS % "twice.npz", "m.onnx", status=2).stderr


@tap.test
def sequences_optionals_and_maps():
    folder, items = tap.folder(), [sample("f4", 2), sample("f4", (40, 40))]
    tensor = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
    sequence, optional = helper.make_sequence_type_proto, helper.make_optional_type_proto
    scores = {np.int64(3): np.array(0.5, "f4"), np.int64(-1): np.array(2, "f4")}
    cases = [
        (sequence(tensor), numpy_helper.from_list(items, "v0")),
        (sequence(tensor), numpy_helper.from_list([], "v1")),
        (optional(tensor), numpy_helper.from_optional(items[0], "v2")),
        (optional(tensor), numpy_helper.from_optional(None, "v3")),
        (optional(sequence(tensor)), numpy_helper.from_optional(items, "v4")),
        (helper.make_map_type_proto(TensorProto.INT64, tensor), numpy_helper.from_dict(scores, "v5")),
    ]
    identity_model(folder, *(helper.make_value_info(proto.name, declared) for declared, proto in cases))
    for i, (_, proto) in enumerate(cases):
        (folder / f"input_{i}.pb").write_bytes(proto.SerializeToString())
    (folder / "out").mkdir()
    (folder / "out/output_6.pb").write_bytes(b"of an earlier run")
    lua(
        folder,
        MODEL
        + """local given, list = files.read_inputs(".", model), {}
        assert(given.v1.dtype == "float")
        for i, input in ipairs(model.inputs) do list[i] = { name = input.name, datum = given[input.name] } end
        files.write_outputs("out/", list)""",
        "m.onnx",
    )
    assert not (folder / "out/output_6.pb").exists()
    for i, (_, proto) in enumerate(cases):
        assert type(proto).FromString((folder / f"out/output_{i}.pb").read_bytes()) == proto, proto.name


def npy_bytes(array):
    out = io.BytesIO()
    np.save(out, array)
    return out.getvalue()


def with_header(text):
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode() + bytes(8)


def zipped(name, content):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr(name, content)
    return out.getvalue()


GOOD = npy_bytes(np.arange(100, dtype="f4"))
BAD_FILES = [
    ("empty.npy", b"", "is empty"),
    ("text.npy", b"1,2,3", "does not start as"),
    ("head.npy", GOOD[:30], "cut short"),
    ("body.npy", GOOD[:-1], "needs 400 bytes, and only 399"),
    ("objects.npy", npy_bytes(np.array([{}])), "pickled"),
    ("records.npy", npy_bytes(np.zeros(1, "i4,f4")), "records"),
    ("dates.npy", npy_bytes(np.zeros(1, "M8[s]")), "no element type like '<M8[s]'"),
    ("deep.npy", npy_bytes(np.zeros([1] * 17)), "limit of 16"),
    ("vast.npy", with_header("{'descr': '<f4', 'shape': (4294967296, 4294967296)}"), "limit of 2^48"),
    ("negative.npy", with_header("{'descr': '<f4', 'shape': (-1,)}"), "negative"),
    ("cut.npz", zipped("a.npy", GOOD)[:-30], "Not a zip archive"),
    ("flipped.npz", zipped("a.npy", GOOD).replace(GOOD[-8:], bytes(8)), "CRC"),
    ("torch.npz", zipped("archive/data.pkl", b"."), "no NumPy array"),
    ("empty.pb", b"", "is empty"),
    ("array.pb", GOOD, "a NumPy array"),
    ("cut.pb", numpy_helper.from_array(np.zeros(9)).SerializeToString()[:-1], "cut short"),
    ("short.pb", TensorProto(dims=[3], data_type=1, raw_data=bytes(8)).SerializeToString(), "needs 12 bytes"),
]


def refuses(name, content, part):
    folder = tap.folder()
    (folder / name).write_bytes(content)
    said = lua(folder, f'files.read "{name}"', status=2).stderr
    assert name in said and part in said, said


for row in BAD_FILES:
    tap.case(f"refuses {row[0]}", refuses, *row)


@tap.test
def what_a_format_cannot_hold_is_refused():
    folder, one = tap.folder(), 'require("govsh.core.tensor").new(1, "bfloat16")'
    for code, part in [
        (f'files.write("a.npy", {one})', "NumPy has no bfloat16"),
        (f'files.write("a.npz", {one})', "NumPy has no bfloat16"),
        ('files.write("a.npy", require("govsh.core.tensor").new({ "a\\0" }, "string"))', "ends in NUL"),
        (f'files.write("a.npz", {{ {one} }})', "only tensors"),
        (f'files.write("a.csv", {one})', "should end in"),
        ('files.write_outputs("a.pb", {})', "holds one tensor"),
    ]:
        assert part in lua(folder, code, status=2).stderr
    assert not list(folder.iterdir())


tap.done()
