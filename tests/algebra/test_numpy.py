"""The algebra on indexed dimensions against NumPy, and a custom operator against onnxruntime."""

import json

import numpy as np
import onnx
import onnxruntime
import tap

rng = np.random.default_rng(0)
a, b, c = (rng.normal(size=shape).astype(np.float32) for shape in ((2, 3, 4), (5, 3), (4,)))
ids = np.array([[3, 0, 7], [1, -1, 2]])
i, j = np.indices((3, 5))

PRELUDE = """
local A, folder = gov.algebra, arg[1]
local function read(name) return gov.read_tensor(folder .. "/" .. name .. ".npy") end
local given = { a = read "a", b = read "b", c = read "c", ids = read "ids" }
local a, b = A.parameter("a", { "x[n]", "y[m]", "z[4]" }), A.parameter("b", { "w[5]", "y[m]" })
local c, ids = A.of(given.c, "z"), A.parameter("ids", { "x[n]", "y[m]" }, "int64")
local function save(index, order, expression)
    local names = {}
    for name in order:gmatch "." do names[#names + 1] = name end
    expression:eval(given, names):tensor():save(("%s/%d.npy"):format(folder, index))
end
"""
CASES = [
    ("zyx", "a", a.T),
    ("xyz", "a:map(function(v) return A.exp(-v * v) / 2 + v:abs():sqrt() ^ 3 end)", np.exp(-a * a) / 2 + abs(a) ** 1.5),
    ("xyz", "a % 0.75 + a // 0.5", a % 0.75 + a // 0.5),
    ("xy", "ids % 3 * ids", ids % 3 * ids),
    ("xy", "ids / 2", (ids / 2).astype(np.float32)),
    ("wxyz", "a:join(b, function(p, q) return p - q end)", a - b[:, None, :, None]),
    ("xyzw", "a:join(b, function(p) return p end)", np.repeat(a[..., None], 5, 3)),
    ("xyz", "a:merge(a * c, A.maximum)", np.maximum(a, a * c)),
    *(
        ("y", f'a:reduce("{name}", "z", "x")', getattr(np, name)(a, axis=(0, 2)))
        for name in ("sum", "mean", "min", "max", "median")
    ),
    ("xz", 'a:median "y"', np.median(a, axis=1)),
    ("", "a:product()", a.prod()),
    ("z", 'a:count("x", "y")', np.full(4, 6)),
    ("xy", 'a:gt(0):sum "z"', (a > 0).sum(2).astype(np.float32)),
    ("wzx", '(a * b):sum "y"', np.einsum("xyz,wy->wzx", a, b)),
    ("w", 'a:join(b, A.mul):mean("x", "y", "z")', np.einsum("xyz,wy->w", a, b) / 24),
    ("xv", '(a * a:rename("x", "v")):sum("y", "z")', np.einsum("xyz,vyz->xv", a, a)),
    ("xyz", 'a:concat(a:sum "y", "y")', np.concatenate([a, a.sum(1, keepdims=True)], 1)),
    ("kz", 'c:concat(1, "k")', np.stack([c, c * 0 + 1])),
    ("xyz", 'a:rename { x = "y", y = "x" }', a.transpose(1, 0, 2)),
    ("xyz", '(a * 9):cast "int32"', (a * 9).astype(np.int32)),
    (
        "pq",
        'A.create({ "p[2]", "q[2]" }, { { a:sum(), 1 }, { 2, c:min() } })',
        np.float32([[a.sum(), 1], [2, c.min()]]),
    ),
    (
        "yw",
        'A.lambda({ a:dim "y", "w[5]" }, function(i, j) return i * 10 + j:eq(i) end)',
        np.float32(i * 10 + (i == j)),
    ),
    ("x", "a:peek { y = 2, z = 1 }", a[:, 2, 1]),
    ("xy", "c:peek { z = ids }", np.where((ids >= 0) & (ids < 4), c[ids % 4], 0)),
    ("xy", "a:peek { z = ids % 4 }", np.take_along_axis(a, ids[..., None] % 4, 2)[..., 0]),
    ("xyz", 'A.lambda({ a:dim "y" }, function(y) return a:peek { y = 2 - y } end)', a[:, ::-1]),
    ("xyz", 'A["if"](a:gt(c) & ~a:ge(1), a, -1)', np.where((a > c) & (a < 1), a, -1)),
]

folder = tap.folder()
for name, array in {"a": a, "b": b, "c": c, "ids": ids}.items():
    np.save(folder / f"{name}.npy", array)
lines = [f'print(pcall(function() save({k}, "{order}", {text}) end))' for k, (order, text, _) in enumerate(CASES)]
(folder / "all.lua").write_text(PRELUDE + "\n".join(lines))
printed = tap.govsh(folder / "all.lua", folder).stdout


def agrees(index, expected):
    assert (folder / f"{index}.npy").exists(), printed
    got = np.load(folder / f"{index}.npy")
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), (got.dtype, got.shape)
    np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-6)


for index, (_, text, expected) in enumerate(CASES):
    tap.case(text, agrees, index, expected)


@tap.test
def a_custom_operator_goes_from_unchecked_to_verified_and_lowers_to_standard_onnx():
    model, meaning = tap.EXAMPLES / "attention_pool.onnxtxt", tap.EXAMPLES / "custom_operator.lua"
    tap.govsh(model, "-c", "optimize; verify", status=3)
    ran = tap.govsh("--json", model, "-l", meaning, "-c", f"optimize; lower acme; verify; save '{folder}/low.onnx'")
    assert json.loads(ran.stdout.splitlines()[-2])["verdict"] in ("same", "identical")
    onnx.checker.check_model(folder / "low.onnx", full_check=True)
    rows = np.tanh(a)
    weights = np.exp(rows @ [0.5, -1, 2, 0.25] / 2)[..., None]
    expected = np.maximum((rows * weights).sum(1) / weights.sum(1), 0)
    np.testing.assert_allclose(
        onnxruntime.InferenceSession(folder / "low.onnx").run(None, {"x": a})[0], expected, atol=1e-6
    )


tap.done()
