"""Pins each size of real exports, optimizes, frees the size again, and runs the result in onnxruntime at other sizes.

Each result must be the original's, or `dim` must have refused. It is done in one session, where the first version
helps, and from the saved, pinned file, where it does not.

UNPIN_MODELS names a folder of models in ONNX's test layout, to try in place of the examples. UNPIN_SEED and
UNPIN_ROUNDS make a longer campaign. The refused shares are printed, and with UNPIN_VERBOSE each refusal.
"""

import collections
import os
import random
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import tap

ort.set_default_logger_severity(4)
SEED, ROUNDS = int(os.environ.get("UNPIN_SEED", "0")), int(os.environ.get("UNPIN_ROUNDS", "1"))
EXAMPLE_SIZES = {"resnet.onnx": {"batch": 1, "height": 32, "width": 32}, "bert.onnx": {"batch": 1, "sequence": 7}}
tally = collections.Counter()


def session(path):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return ort.InferenceSession(path, options)


def rounds_coarsely(path):
    narrow = (onnx.TensorProto.FLOAT16, onnx.TensorProto.INT8, onnx.TensorProto.UINT8)
    return any(weight.data_type in narrow for weight in onnx.load(path, load_external_data=False).graph.initializer)


class Subject:
    """A model, with the label of each axis of its inputs, sizes that it runs at, and elements to draw inputs from."""

    def __init__(self, path, sizes=None):
        self.path, self.original, self.sizes = path, session(path), dict(sizes or {})
        self.shapes = {port.name: [dim or "rows" for dim in port.shape] for port in self.original.get_inputs()}
        self.pools, self.tolerance = {}, 5e-2 if rounds_coarsely(path) else 1e-3
        for file in sorted(path.parent.glob("test_data_set_0/input_*.pb")):
            tensor = onnx.load_tensor(file)
            self.pools[tensor.name] = onnx.numpy_helper.to_array(tensor).ravel()
            self.sizes |= {dim: n for dim, n in zip(self.shapes[tensor.name], tensor.dims) if isinstance(dim, str)}
        for port in self.original.get_inputs():
            usual = np.linspace(-2, 2, 999, dtype=np.float32) if "float" in port.type else np.array([0, 1, 1])
            self.pools.setdefault(port.name, usual)

    def run(self, sizes, rng):
        """Inputs of these sizes and the original's results, or None if it does not run there."""
        if min(sizes.values()) < 1:
            return None
        draw = np.random.default_rng(rng.getrandbits(32)).choice
        feeds = {name: draw(self.pools[name], [sizes.get(d, d) for d in shape]) for name, shape in self.shapes.items()}
        try:
            return feeds, self.original.run(None, feeds)
        except Exception:
            return None

    def moved(self, sizes, labels, step):
        return sizes | {label: sizes[label] + step for label in labels}

    def movers(self, label, rng):
        """The size, with another if the two can only change together, as a cache and its mask do."""
        groups = [[label], *([label, other] for other in self.sizes if other != label)]
        return next((g for g in groups if self.run(self.moved(self.sizes, g, 2), rng)), None)

    def dim(self, spelling):
        """The command that gives each size in `spelling` to the axes with its label."""
        shapes = {name: ",".join(str(spelling.get(d, "_")) for d in shape) for name, shape in self.shapes.items()}
        return "dim " + " ".join(f"'{name}'=[{shape}]" for name, shape in shapes.items())


def require_right(subject, path, sizes, labels, rng):
    onnx.checker.check_model(path, full_check=True)
    freed, compared = session(path), 0
    for step in (1, 2, 5, sizes[labels[0]], -1):
        other = subject.moved(sizes, labels, step)
        trial = subject.run(other, rng)
        for got, wanted in zip(freed.run(None, trial[0]), trial[1], strict=True) if trial else []:
            compared += 1
            if isinstance(wanted, np.ndarray):
                tolerance = subject.tolerance * np.abs(wanted).max(initial=0)
                np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance, strict=True, err_msg=f"at {other}")
    assert compared > 0


def round_trip(subject, label, rng, must_succeed):
    labels = subject.movers(label, rng)
    if not labels:
        return
    sizes = subject.moved(subject.sizes, labels, rng.choice([1 - subject.sizes[label], 0, 0, 1, 4]))
    if must_succeed or not subject.run(sizes, rng):
        sizes = subject.sizes
    pinned = sizes if must_succeed or rng.random() < 0.5 else {each: sizes[each] for each in labels}
    folder = tap.folder()
    pin = f"set threads=1 verify=off; {subject.dim(pinned)}; optimize; save '{folder}/pinned.onnx'; set verify=on"
    free = subject.dim({each: each if each.isidentifier() else "total" for each in labels})
    for way, model, first in (("history", subject.path, pin), ("file", folder / "pinned.onnx", "set threads=1")):
        ran = tap.govsh(model, "-c", f"{first}; {free}; save '{folder}/{way}.onnx'", status=None)
        kind = f"{'batch' if 'batch' in label or label == 'rows' else 'other sizes'}, from {way}"
        tally[kind, "tried"] += 1
        if ran.returncode == 0:
            require_right(subject, folder / f"{way}.onnx", sizes, labels, rng)
            continue
        assert ran.returncode == 1 and "refused" in ran.stderr and not must_succeed, ran.stderr
        tally[kind, "refused"] += 1
        if "UNPIN_VERBOSE" in os.environ:
            print(f"# {way}, {pinned}: {ran.stderr.strip()}")


def subjects():
    if "UNPIN_MODELS" not in os.environ:
        return ((name, Subject(tap.EXAMPLES / name, sizes)) for name, sizes in EXAMPLE_SIZES.items())
    paths = sorted(Path(os.environ["UNPIN_MODELS"]).rglob("model.onnx"))
    return ((path.parent.name, Subject(path)) for path in paths)


for name, subject in subjects():
    for label in subject.sizes:
        for seed in range(SEED, SEED + ROUNDS):
            rng = random.Random(f"{name} {label} {seed}")
            must_succeed = name in EXAMPLE_SIZES and label == "batch" and seed == 0
            tap.case(f"{name}: {label}, seed {seed}", round_trip, subject, label, rng, must_succeed)
for kind in sorted({kind for kind, _ in tally}):
    print(f"# {kind}: {tally[kind, 'refused']} of {tally[kind, 'tried']} refused")
tap.done()
