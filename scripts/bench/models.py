"""The benchmark's models: real architectures at full size, with seeded random weights.

Run as `models.py FOLDER NAME`, it writes NAME.onnx, and NAME.npz with inputs where the model is to be evaluated.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from builder import Builder
from onnx import TensorProto

# ---- Transformers ----


def linear(g, x, inputs, outputs):
    return g("Add", g.weight(outputs), g("MatMul", x, g.weight(inputs, outputs, spread=inputs**-0.5)))


def layer_norm(g, x, width):
    centred = g("Sub", x, g("ReduceMean", x, axes=[-1]))
    deviation = g("Sqrt", g("Add", g("ReduceMean", g("Pow", centred, 2.0), axes=[-1]), 1e-12))
    return g("Add", g("Mul", g("Div", centred, deviation), g.weight(width, mean=1)), g.weight(width))


def reshape_tokens(g, x, *sizes):
    """Keeps the batch and the sequence, which the graph reads from the value's shape."""
    kept = [g("Unsqueeze", g("Gather", g("Shape", x), axis, axis=0), [0]) for axis in (0, 1)]
    return g("Reshape", x, g("Concat", *kept, *([size] for size in sizes), axis=0))


def transformer_block(g, x, mask, width, heads):
    def split(perm):
        return g("Transpose", reshape_tokens(g, linear(g, x, width, width), heads, width // heads), perm=perm)

    scores = g("Div", g("MatMul", split([0, 2, 1, 3]), split([0, 2, 3, 1])), (width // heads) ** 0.5)
    attended = g("MatMul", g("Softmax", g("Add", scores, mask), axis=-1), split([0, 2, 1, 3]))
    joined = reshape_tokens(g, g("Transpose", attended, perm=[0, 2, 1, 3]), width)
    x = layer_norm(g, g("Add", linear(g, joined, width, width), x), width)
    wide = linear(g, x, width, 4 * width)
    activated = g("Mul", g("Mul", wide, g("Add", g("Erf", g("Div", wide, 2**0.5)), 1.0)), 0.5)
    return layer_norm(g, g("Add", linear(g, activated, 4 * width, width), x), width)


def additive_mask(g):
    mask = g("Unsqueeze", g("Unsqueeze", g.input("attention_mask", ["batch", "sequence"], TensorProto.INT64), [1]), [2])
    return g("Mul", g("Sub", 1.0, g("Cast", mask, to=TensorProto.FLOAT)), float(np.finfo("f").min))


def bert():
    g, width, words, tokens = Builder(14), 768, 30522, 128
    ids, types = (g.input(name, ["batch", "sequence"], TensorProto.INT64) for name in ("input_ids", "token_type_ids"))
    mask, length = additive_mask(g), g("Unsqueeze", g("Gather", g("Shape", ids), 1, axis=0), [0])
    positions = g("Slice", g.initializer(np.arange(512)[None]), [0], length, [1], [1])
    x = g("Add", g("Gather", g.weight(words, width), ids), g("Gather", g.weight(2, width), types))
    x = layer_norm(g, g("Add", x, g("Gather", g.weight(512, width), positions)), width)
    for _ in range(12):
        x = transformer_block(g, x, mask, width, 12)
    g.output(x, ["batch", "sequence", width])
    pooled = g("Gemm", g("Gather", x, 0, axis=1), g.weight(width, width), g.weight(width), transB=1)
    return g.output(g("Tanh", pooled), ["batch", width]), {
        "input_ids": g.random.integers(0, words, (1, tokens)),
        "token_type_ids": g.random.integers(0, 2, (1, tokens)),
        "attention_mask": (np.arange(tokens) < tokens - 8).astype(np.int64)[None],
    }


# ---- Convolutional networks and stacks ----


def convolution(g, x, inputs, outputs, kernel, stride=1, bias=()):
    weight = g.weight(outputs, inputs, kernel, kernel, spread=(inputs * kernel * kernel) ** -0.5)
    return g("Conv", x, weight, *bias, kernel_shape=[kernel] * 2, strides=[stride] * 2, pads=[kernel // 2] * 4)


def normalized_convolution(g, x, inputs, outputs, kernel, stride=1):
    statistics = [g.weight(outputs, mean=mean) for mean in (1, 0, 0, 1)]
    return g("BatchNormalization", convolution(g, x, inputs, outputs, kernel, stride), *statistics)


def bottleneck(g, x, inputs, width, stride):
    y = g("Relu", normalized_convolution(g, x, inputs, width, 1))
    y = g("Relu", normalized_convolution(g, y, width, width, 3, stride))
    y = normalized_convolution(g, y, width, 4 * width, 1)
    shortcut = x if inputs == 4 * width else normalized_convolution(g, x, inputs, 4 * width, 1, stride)
    return g("Relu", g("Add", y, shortcut))


def resnet():
    g, shape, channels = Builder(13), [1, 3, 224, 224], 64
    x = g("Relu", normalized_convolution(g, g.input("x", shape), 3, channels, 7, 2))
    x = g("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for width, blocks in (64, 3), (128, 4), (256, 6), (512, 3):
        for block in range(blocks):
            x, channels = bottleneck(g, x, channels, width, 2 if block == 0 and width > 64 else 1), 4 * width
    x = g("Gemm", g("Flatten", g("GlobalAveragePool", x)), g.weight(1000, channels), g.weight(1000), transB=1)
    return g.output(x, [1, 1000]), {"x": g.random.standard_normal(shape, "f")}


def matmuls():
    g, size = Builder(17), 2048
    x = g.input("x", [size, size])
    for _ in range(24):
        x = g("MatMul", x, g.weight(size, size, spread=size**-0.5))
    return g.output(x, [size, size]), {"x": g.random.standard_normal((size, size), "f")}


def convolutions():
    g, shape = Builder(17), [1, 128, 112, 112]
    x = g.input("x", shape)
    for _ in range(100):
        x = convolution(g, x, shape[1], shape[1], 3, bias=[g.weight(shape[1])])
    return g.output(x, shape), {"x": g.random.standard_normal(shape, "f")}


def int8():
    """As onnxruntime's quantize_dynamic writes MatMuls. The weights have 7 bits, or it would saturate without VNNI."""
    g, size = Builder(17), 1024
    x = g.input("x", [size, size])
    for _ in range(60):
        levels, scale, zero_point = g("DynamicQuantizeLinear", x, outputs=3)
        weight = g.initializer(g.random.integers(-63, 64, (size, size), np.int8))
        sums = g("MatMulInteger", levels, weight, zero_point, g.initializer(np.zeros((), np.int8)))
        weight_scale = g.initializer(np.array((3 / size) ** 0.5 / 63, "f"))
        x = g("Mul", g("Cast", sums, to=TensorProto.FLOAT), g("Mul", scale, weight_scale))
    return g.output(x, [size, size]), {"x": g.random.standard_normal((size, size), "f")}


def float16():
    """The chain soon forgets its input, so an early value is an output too, to be checked."""
    g, shape = Builder(17), [1024, 1024]
    x = g.input("x", shape, TensorProto.FLOAT16)
    for index in range(100):
        x = g("Sigmoid", g("Tanh", g("Softmax", x)))
        if index in (0, 99):
            g.output(x, shape, TensorProto.FLOAT16)
    return g.model, {"x": (4 * g.random.standard_normal(shape)).astype(np.float16)}


# ---- Many nodes. One in four is a Relu that follows a Relu. ----


def four_nodes(g, x):
    return g("Relu", g("Relu", g("Add", g("Tanh", x), "x")))


def chain(count):
    g = Builder(17)
    x = g.input("x", ["n", 8])
    for _ in range(count // 4):
        x = four_nodes(g, x)
    return g.output(x, ["n", 8]), None


def fan(count):
    g = Builder(17)
    x = g.input("x", ["n", 8])
    arms = [g("Relu", g("Relu", g("Tanh", g("Mul", x, g.weight(8, mean=1))))) for _ in range(count // 4)]
    return g.output(g("Concat", *arms, axis=0), [None, 8]), None


def blocks(count):
    g, shape = Builder(14), ["batch", "sequence", 8]
    x, mask = g.input("x", shape), additive_mask(g)
    while len(g.graph.node) < count:
        x = transformer_block(g, x, mask, 8, 2)
    return g.output(x, shape), None


def external_layers(path, count, layer_of):
    """Layers of 64 MiB, written one at a time to a file of external data."""
    g, size, data = Builder(17), 4096, path.with_suffix(".data")
    x, matrix = g.input("x", [1, size]), g.random.standard_normal((size, size), "f") * np.float32((2 / size) ** 0.5)
    with data.open("wb") as file:
        for layer in range(count):
            weight = g.graph.initializer.add(name=f"w{layer}", dims=[size, size], data_type=TensorProto.FLOAT)
            weight.data_location = TensorProto.EXTERNAL
            for key, value in {"location": data.name, "offset": file.tell(), "length": matrix.nbytes}.items():
                weight.external_data.add(key=key, value=str(value))
            np.roll(matrix, layer, 0).tofile(file)
            x = layer_of(g, x, weight.name)
    return g.output(x, [1, size]), None


def huge(path):
    return external_layers(path, 96, lambda g, x, w: g("Relu", g("Relu", g("MatMul", x, w))))


def foldable(path):
    return external_layers(path, 40, lambda g, x, w: g("Relu", g("MatMul", x, g("Transpose", w))))


def write(folder, name):
    path = folder / f"{name}.onnx"
    kind, _, count = name.partition("-")
    if count:
        model, inputs = {"chain": chain, "fan": fan, "blocks": blocks}[kind](int(count))
    elif kind in ("huge", "foldable"):
        model, inputs = {"huge": huge, "foldable": foldable}[kind](path)
    else:
        model, inputs = {make.__name__: make for make in (bert, resnet, matmuls, convolutions, int8, float16)}[kind]()
    if inputs:
        np.savez(path.with_suffix(".npz"), **inputs)
    unfinished = path.with_suffix(".part")
    onnx.save(model, unfinished, format="protobuf")
    unfinished.rename(path)


if __name__ == "__main__":
    write(Path(sys.argv[1]), sys.argv[2])
