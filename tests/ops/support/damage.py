"""Changing one thing in a valid node at random."""

import numpy as np

INTEGERS = [-1, 0, 1, 2, 3, 5, -7, 100, 2**31 - 1, 2**31, -(2**31), 2**62, 2**63 - 1, -(2**63)]
REALS = [0.0, -1.0, 1e-30, 1e30, np.inf, -np.inf, np.nan]


def other_value(d, value):
    if isinstance(value, list) and value:
        at = d.randrange(len(value))
        return d.choice(
            [value[:-1] or None, value + value[:1], [*value[:at], other_value(d, value[at]), *value[at + 1 :]]]
        )
    return d.choice(INTEGERS if isinstance(value, int) else REALS if isinstance(value, float) else [value])


def other_shape(d, shape):
    at = d.randint(0, len(shape))
    return [*shape[:at], *d.choice([[], [0], [1], [d.randint(0, 6)]]), *shape[at + d.chance(0.7) :]]


def other_input(d, x):
    if x is None or d.chance(0.1):
        return d.array(d.shape(0, 3), d.choice([np.float32, np.int64, np.int32])) if x is None else None
    if x.size and x.dtype.kind in "fiu" and d.chance():
        x = x.copy()
        with np.errstate(all="ignore"):
            x.flat[d.randrange(x.size)] = np.array(d.choice(REALS if x.dtype.kind == "f" else INTEGERS)).astype(x.dtype)
        return x
    return np.resize(x, other_shape(d, x.shape)) if x.dtype.kind != "O" else d.array(other_shape(d, x.shape), x.dtype)


def damage(d):
    kind = d.choice(["attribute", "input", "input", "size"])
    if kind == "attribute" and d.attributes:
        name = d.choice(sorted(d.attributes))
        value = d.attributes.pop(name)
        d.set(**{name: other_value(d, value) if d.chance(0.8) else None})
    elif kind == "size":  # the same size everywhere, so that the inputs still suit each other
        old, new = d.randint(1, 4), d.choice([0, 0, 1, 6])
        d.inputs = [x if x is None else np.resize(x, [new if n == old else n for n in x.shape]) for x in d.inputs]
    else:
        port = d.randrange(len(d.inputs))
        d.inputs[port] = other_input(d, d.inputs[port])
        d.constants.discard(port)
