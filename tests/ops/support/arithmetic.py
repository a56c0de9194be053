"""Recipes for the elementwise operators, reductions and products."""

import numpy as np
from onnx import helper

from .draw import TYPES, recipe


@recipe("Abs Neg Sign Reciprocal Sqrt Exp Log Erf Floor Ceil Round Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh")
@recipe("Acosh Atanh BitwiseNot Not IsNaN IsInf Relu Sigmoid Identity")
def unary(d):
    d.flags("detect_negative detect_positive")
    d.feed(d.extreme(d.shape(), d.dtype()))


@recipe("LeakyRelu ThresholdedRelu HardSigmoid HardSwish Elu Selu Celu Softplus Softsign Mish Shrink Gelu Swish")
def activation(d):
    d.maybe(**{name: d.uniform(0.1, 2) for name in ("alpha", "beta", "gamma", "bias", "lambd")})
    d.maybe(approximate=d.choice(["none", "tanh"]))
    d.data(d.shape(), d.dtype(), -6, 6)


@recipe("Add Sub Mul Equal Less Greater LessOrEqual GreaterOrEqual And Or Xor BitwiseAnd BitwiseOr BitwiseXor")
@recipe("StringConcat")
def binary(d):
    shape, dtype = d.shape(), d.dtype()
    d.feed(d.extreme(d.narrowed(shape), dtype), d.extreme(d.narrowed(shape), dtype))


@recipe("Div Mod")
def dividing(d):
    shape, dtype = d.shape(), d.dtype()
    divisor = d.array(d.narrowed(shape), dtype, -9, 9)
    d.set(fmod=int((divisor.dtype.kind == "f" and d.opset < 28) or d.chance()))
    d.feed(d.array(d.narrowed(shape), dtype, -100, 100), np.where(divisor == 0, dtype(1), divisor))


@recipe("Pow")
def power(d):
    shape, dtype = d.shape(), d.dtype()
    whole = np.dtype(dtype).kind != "f"
    d.data(d.narrowed(shape), dtype)
    exponent = d.dtype(1) if d.opset >= 12 else dtype
    d.feed(d.array(d.narrowed(shape), exponent, 0 if whole else -3, 4, whole or d.chance()))


@recipe("BitShift")
def shift(d):
    shape, dtype = d.shape(), d.dtype()
    d.set(direction=d.choice(["LEFT", "RIGHT"]))
    beyond = 3 * (d.opset >= 28)
    d.feed(d.extreme(shape, dtype), d.array(d.narrowed(shape), dtype, -beyond, np.iinfo(dtype).bits - 1 + beyond))


@recipe("Sum Mean Max Min")
def variadic(d):
    shape, dtype = d.shape(), d.dtype()
    d.feed(*(d.extreme(d.narrowed(shape) if d.opset >= 8 else shape, dtype) for _ in range(d.randint(1, 4))))


@recipe("PRelu")
def parametric(d):
    shape, dtype = d.shape(), d.dtype()
    d.feed(d.array(shape, dtype), d.array(d.narrowed(shape), dtype))


@recipe("Where")
def where(d):
    shape, dtype = d.shape(), d.dtype(1)
    d.feed(*(d.extreme(d.narrowed(shape), each) for each in (np.bool_, dtype, dtype)))


@recipe("Clip")
def clip(d):
    dtype = d.dtype()
    d.data(d.shape(), dtype, -6, 6)
    d.maybe(min=d.uniform(-3, 0), max=d.uniform(0, 3))
    for _ in range(2 * (d.opset >= 11)):
        d.data([], dtype, chance=0.7)


@recipe("Cast CastLike")
def cast(d):
    source, target = d.dtype(kinds="fiub"), d.choice([t for t in TYPES.values() if t != np.object_])
    target = target if d.number else np.float16
    d.set(to=helper.np_dtype_to_tensor_dtype(np.dtype(target)))
    if np.dtype(source).kind == "f" and np.dtype(target).kind in "iu":
        d.data(d.shape(), source, 0 if np.dtype(target).kind == "u" else -120, 120)
    else:
        d.feed(d.extreme(d.shape(), source))
    if d.op == "CastLike":
        d.data(d.shape(), target)


@recipe("ReduceSum ReduceMean ReduceProd ReduceMax ReduceMin ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum")
@recipe("ReduceLogSumExp")
def reduction(d):
    dtype = d.dtype(kinds="f" if "Log" in d.op else "fiub")
    shape = d.shape(1, empty=d.op != "ReduceMean")
    low, high = {"ReduceProd": (-1, 1), "ReduceLogSum": (1, 3)}.get(d.op, (-3, 3))
    d.data(shape, dtype, low, high)
    d.flags("keepdims noop_with_empty_axes")
    axes = d.axes(len(shape), least=d.has("axes"))
    d.setting("axes", axes if d.chance(0.8) else None)


@recipe("ArgMax ArgMin")
def ranking(d):
    shape = d.shape(1, empty=False)
    d.feed(d.array(shape, d.dtype(), whole=d.chance()))
    d.maybe(axis=d.axis(len(shape)))
    d.flags("keepdims select_last_index")


@recipe("TopK")
def top(d):
    shape = d.shape(1, empty=False)
    d.feed(d.array(shape, d.dtype(), whole=d.chance()))
    d.maybe(axis=d.axis(len(shape)))
    d.flags("largest")
    k = d.randint(d.opset < 11, shape[d.get("axis", -1)])
    d.setting("k", k if d.has("k") else [k])
    d.outputs = [True, True]


@recipe("Softmax LogSoftmax Hardmax LpNormalization")
def lanewise(d):
    shape = d.shape(2)
    d.data(shape, d.dtype(), -8, 8)
    d.maybe(axis=d.axis(len(shape)), p=d.randint(1, 2))


@recipe("CumSum")
def running(d):
    shape = d.shape(1)
    d.data(shape, d.dtype())
    d.constant(d.axis(len(shape)), d.dtype(1))
    d.flags("exclusive reverse")


def product_shapes(d, empty=True):
    batch, (m, k, n) = d.shape(0, 2, empty), d.shape(3, 3, empty)
    return [k] if d.chance(0.1) else [*d.narrowed(batch), m, k], [k] if d.chance(0.1) else [*d.narrowed(batch), k, n]


@recipe("MatMul")
def matmul(d):
    dtype = d.dtype()
    d.feed(*(d.array(shape, dtype) for shape in product_shapes(d)))


@recipe("Gemm")
def gemm(d, dtype=None):
    (m, k, n), dtype = d.shape(3, 3), dtype or d.dtype()
    d.flags("transA transB")
    d.maybe(alpha=d.uniform(-2, 2), beta=d.choice([0.0, 0.5, -2.0]))
    leading = d.shape(0, 2, empty=False) if d.opset >= 29 else []
    is_vector = d.opset >= 29 and d.chance(0.2)
    d.data([k] if is_vector else [*leading, k, m] if d.get("transA") else [*leading, m, k], dtype)
    d.data([n, k] if d.get("transB") else [k, n], dtype)
    d.data(d.narrowed([n] if is_vector else [*leading, m, n]), dtype, chance=1 if d.opset < 11 else 0.7)


@recipe("Einsum")
def einsum(d):
    sizes, dtype = {letter: [d.randint(1, 4)] for letter in "abcD"} | {"...": d.shape(0, 2, False)}, d.dtype()
    batch = ["..."] * d.chance(0.3)
    terms = [batch + d.sample("abcD", d.randint(1, 3)) for _ in range(d.randint(1, 3))]
    if d.chance(0.15):
        terms[0].append(terms[0][-1])
    letters = sorted({letter for term in terms for letter in term} - {"..."})
    result = "->" + "".join(batch + d.sample(letters, d.randint(0, len(letters)))) if d.chance(0.8) else ""
    d.set(equation=",".join(map("".join, terms)) + result)
    d.feed(*(d.array([size for letter in term for size in sizes[letter]], dtype, -1, 1) for term in terms))


@recipe("Det")
def determinant(d):
    d.data(d.shape(0, 2) + [d.randint(1, 4)] * 2, d.dtype(), -1, 1)


@recipe("DFT")
def fourier(d):
    shape = [size + 1 for size in d.shape(2, 3, empty=False)]
    d.flags("inverse onesided")
    d.data([*shape, 1 + (d.get("inverse") if d.get("onesided") else d.chance())], d.dtype())
    axis = d.randrange(1, len(shape))
    # onnxruntime mirrors half a spectrum before it cuts or pads it, where NumPy and ONNX's reference do that first.
    length = 2 * shape[axis] - d.randint(1, 2) if d.get("inverse") and d.get("onesided") else d.randint(2, 20)
    d.constant(length if d.chance() else None)
    d.setting("axis", axis - d.chance() * (len(shape) + 1))
    d.atol = 1e-3  # onnxruntime's roots of unity are that coarse


@recipe("STFT")
def short_fourier(d):
    length, dtype = d.randint(2, 12), d.dtype()
    d.flags("onesided")
    d.data([d.randint(1, 2), length + d.randint(0, 20), 1], dtype)
    d.constant(d.randint(1, 5))
    windowed = d.data([length], dtype, chance=0.5)
    d.constant(None if windowed and d.chance() else length)
    d.atol = 1e-3


@recipe("HannWindow HammingWindow BlackmanWindow")
def window(d):
    d.constant(d.randint(2, 30), d.dtype())
    d.flags("periodic")
    d.maybe(output_datatype=11, alpha=0.6, beta=0.3)
    d.atol = 1e-6


@recipe("MelWeightMatrix")
def mel(d):
    rate = d.choice([8000, 16000])
    for size in d.randint(1, 12), d.randint(8, 64), rate:
        d.constant(size)
    for hertz in d.uniform(0, 300), d.uniform(1000, rate / 2):
        d.constant(hertz, np.float32)
