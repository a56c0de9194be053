"""Measures govsh against its peers and its targets, and prints tables in Markdown.

Exits with 1 if a target is missed. A whole run needs about 15 GB of disk while it lasts, and keeps 1.5 GB of models.
"""

import argparse
import os
import sys
import tempfile
from functools import partial
from importlib.metadata import version
from pathlib import Path

import pretrained
from measure import HERE, MIB, Models, best, duration, govsh, own_time, peer

INSIDE = HERE / "inside.lua"
AGAINST_PEERS = ("Work", "govsh", "Fastest peer", "Ratio", "Target", "Met")
SCALE_COMMANDS = ("open", "check", "infer", "match", "optimize", "diff", "save")
SCALE = ("Graph", "Command", "100,000 nodes", "1,000,000 nodes", "Growth of time", "Of memory", "Met")
ALONE = ("Work", "govsh", "Target", "Met")
ROWS = {}


def row(header):
    """Registers a function of the options that yields table rows, each ending in whether its target is met."""

    def register(function):
        ROWS[function.__name__] = header, function
        return function

    return register


def afresh(saved, contestant, *arguments):
    saved.unlink(missing_ok=True)
    return contestant(*arguments)


def times_faster(ours, theirs):
    return f"{theirs.seconds / ours.seconds:.1f} times faster"


@row(AGAINST_PEERS)
def info(options):
    """open BERT-base and print `info`"""
    path = options.models["bert"]
    ours, theirs = best(options.rounds, partial(govsh, path, "-c", "info"), partial(peer, "onnx_load", path))
    met = theirs.seconds >= 20 * ours.seconds and ours.peak < 40 * MIB
    work = f"Open BERT-base ({path.stat().st_size / 1e6:.0f} MB), `info`"
    yield work, ours, f"onnx.load: {theirs}", times_faster(ours, theirs), "20 times, under 40 MiB", met


@row(AGAINST_PEERS)
def rewrite(options):
    """25,000 rewrites in 100,000 nodes"""
    path, saved = options.models["chain-100000"], options.scratch / "rewritten.onnx"
    lines = f"set verify=off; rewrite 'Relu(Relu(x)) => Relu(x)'; save '{saved}'"
    ours, theirs = best(
        options.rounds, partial(govsh, path, "-c", lines), partial(peer, "onnxscript_rewrite", path, saved)
    )
    assert "25,000 rewrites" in ours.output, ours.output
    met = theirs.seconds >= 15 * ours.seconds
    work = "Open 100,000 nodes, 25,000 rewrites unchecked, save"
    yield work, ours, f"onnxscript: {theirs}", times_faster(ours, theirs), "15 times", met


@row(AGAINST_PEERS)
def optimize(options):
    """`optimize` BERT-base and save, unchecked and checked"""
    path, saved = options.models["bert"], options.scratch / "optimized.onnx"
    lines = (f"set verify={on}; optimize; save '{saved}'" for on in ("off", "on"))
    ours = (partial(afresh, saved, govsh, path, "-c", line) for line in lines)
    unchecked, checked = best(options.rounds, *ours)
    names = "onnxslim", "onnxsim", "onnxscript", "onnxruntime"
    costs = best(1, *(partial(afresh, saved, peer, f"{name}_optimize", path, saved) for name in names))
    (name, theirs), *others = sorted(zip(names, costs), key=lambda item: item[1].seconds)
    met = theirs.seconds >= 10 * unchecked.seconds and theirs.peak >= 4 * unchecked.peak
    work, target = "`optimize` BERT-base and save, unchecked", "10 times, a quarter of the memory"
    yield work, unchecked, f"{name}: {theirs}", times_faster(unchecked, theirs), target, met
    for other, cost in others:
        yield "(a slower peer)", "", f"{other}: {cost}", times_faster(unchecked, cost), "", None
    met = checked.seconds < theirs.seconds
    yield "The same, checked", checked, "the same, unchecked", times_faster(checked, theirs), "faster", met


@row(AGAINST_PEERS)
def checked(options):
    """checked `optimize` of three pretrained models, which are downloaded"""
    saved, reader = options.scratch / "optimized.onnx", pretrained.ocr_reader(options.models.folder)
    for name, path, least in (
        ("MiniLM", pretrained.minilm(), 2),
        ("Piper", pretrained.piper(), 1.5),
        ("PP-OCR", reader, 1),
    ):
        ours, theirs = best(
            options.rounds,
            partial(afresh, saved, govsh, path, "-c", f"optimize; save '{saved}'"),
            partial(afresh, saved, peer, "onnxruntime_optimize", path, saved),
        )
        assert "proved" in ours.output, ours.output
        work, met = f"`optimize` {name} and save, checked", theirs.seconds >= least * ours.seconds
        yield work, ours, f"onnxruntime, unchecked: {theirs}", times_faster(ours, theirs), f"{least} times", met


@row(AGAINST_PEERS)
def convert(options):
    """checked `convert float16` of the pretrained MiniLM, which is downloaded"""
    path, saved = pretrained.minilm(), options.scratch / "converted.onnx"
    ours, theirs = best(
        options.rounds,
        partial(afresh, saved, govsh, path, "-c", f"convert float16; save '{saved}'"),
        partial(afresh, saved, peer, "onnxruntime_float16", path, saved),
    )
    assert "approximately the same results" in ours.output, ours.output
    work, met = "`convert float16` MiniLM and save, checked", theirs.seconds >= 2 * ours.seconds
    yield work, ours, f"onnxruntime's converter: {theirs}", times_faster(ours, theirs), "2 times", met


def against_runtime(work, options, path, contestants, most=1.25):
    results = options.scratch / "results.npz"
    govsh(path, "-c", f"eval inputs='{path.with_suffix('.npz')}' save='{results}'")
    peer("onnxruntime_agrees", path, path.with_suffix(".npz"), results)
    ours, theirs = best(options.rounds, *contestants)
    ratio = ours.seconds / theirs.seconds
    cells = duration(ours.seconds), f"onnxruntime: {duration(theirs.seconds)}", f"{ratio:.2f} of its time"
    return work, *cells, f"at most {most:.2f}", ratio <= most


def warm_eval(options, name, title):
    path = options.models[name]
    for threads in sorted({1, options.cores}):
        job = path, path.with_suffix(".npz"), threads, 10
        contestants = lambda job=job: own_time(govsh(INSIDE, "eval", *job)), partial(peer, "onnxruntime_warm", *job)
        yield against_runtime(f"`eval` {title}, {threads} thread{'s' * (threads > 1)}", options, path, contestants)


def whole_eval(options, name, title, **target):
    path = options.models[name]
    inputs = path.with_suffix(".npz")
    ours, theirs = (
        partial(govsh, path, "-c", f"set threads={options.cores}; eval inputs='{inputs}'"),
        partial(peer, "onnxruntime_once", path, inputs, options.cores),
    )
    yield against_runtime(f"`eval` {title}, whole process", options, path, (ours, theirs), **target)


@row(AGAINST_PEERS)
def resnet(options):
    """`eval` ResNet-50"""
    return warm_eval(options, "resnet", "ResNet-50 at 224x224")


@row(AGAINST_PEERS)
def bert(options):
    """`eval` BERT-base"""
    return warm_eval(options, "bert", "BERT-base at 128 tokens")


@row(AGAINST_PEERS)
def matmuls(options):
    """`eval` a stack of MatMuls"""
    return whole_eval(options, "matmuls", "24 MatMuls of 2048x2048")


@row(AGAINST_PEERS)
def convolutions(options):
    """`eval` a stack of Convs"""
    return whole_eval(options, "convolutions", "100 3x3 Convs on 128x112x112")


@row(AGAINST_PEERS)
def int8(options):
    """`eval` a stack of dynamically quantized layers"""
    return whole_eval(options, "int8", "60 dynamically quantized layers of 1024x1024", most=1 / 0.7)


@row(AGAINST_PEERS)
def float16(options):
    """`eval` a chain of activations in float16"""
    return whole_eval(options, "float16", "300 float16 Softmax, Tanh and Sigmoid of 1024x1024", most=1 / 0.7)


def growth(options, graph):
    def timed(count, command):
        saved = options.scratch / "saved.onnx"
        saved.unlink(missing_ok=True)
        return own_time(govsh(INSIDE, "scale", options.models[f"{graph}-{count}"], command, saved))

    for command in options.commands:
        rounds = 1 if command == "optimize" else options.rounds
        small, large = best(rounds, *(partial(timed, count, command) for count in (100_000, 1_000_000)))
        time, memory = large.seconds / small.seconds, large.peak / small.peak
        yield graph, f"`{command}`", small, large, f"{time:.1f}", f"{memory:.1f}", max(time, memory) <= 13


@row(SCALE)
def chain(options):
    """growth from 100,000 to 1,000,000 nodes in a chain"""
    return growth(options, "chain")


@row(SCALE)
def fan(options):
    """the same in a wide fan"""
    return growth(options, "fan")


@row(SCALE)
def blocks(options):
    """the same in stacked transformer blocks"""
    return growth(options, "blocks")


@row(ALONE)
def huge(options):
    """a 6 GiB model with external data, which is deleted afterwards"""
    try:
        path = options.models["huge"]
        (opened,) = best(options.rounds, partial(govsh, path, "-c", "info"))
        yield "Open 6 GiB with external data", opened, "under 1 s", opened.seconds < 1
        with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
            lines = f"rewrite 'Relu(Relu(x)) => Relu(x)'; check; verify; save '{folder}/huge.onnx'"
            cost = govsh(path, "-c", lines, watch=True)
        figure = f"{duration(cost.seconds)}, {cost.own_peak / MIB:.0f} MiB beside the mapped file"
        yield "Rewrite it, `check`, `verify`, save", figure, "under 1 GiB", cost.own_peak < 1024 * MIB
    finally:
        options.models.remove("huge")


@row(ALONE)
def folding(options):
    """2.5 GiB of weights that all fold, within `memory=1GiB`; the model is deleted afterwards"""
    try:
        path = options.models["foldable"]
        for work in "optimize", "optimize; convert float16":
            with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
                cost = govsh(path, "-c", f"set memory=1GiB; {work}; save '{folder}/folded.onnx'", watch=True)
            figure = f"{duration(cost.seconds)}, {cost.own_peak / MIB:.0f} MiB beside the mapped files"
            met = cost.own_peak < 1024 * MIB and cost.seconds < 60
            yield f"2.5 GiB that all folds: `{work}; save`", figure, "under a minute and 1 GiB", met
    finally:
        options.models.remove("foldable")


@row(ALONE)
def undo(options):
    """undoing many steps, one at a time"""
    path = HERE.parents[1] / "share/examples/bert.onnx"
    counts = (lambda count=count: own_time(govsh(INSIDE, "undo", path, count)) for count in (1000, 10_000))
    few, many = best(options.rounds, *counts)
    figure = f"{duration(many.seconds)}, {many.seconds / few.seconds:.1f} times that of 1,000"
    yield "`undo` 10,000 steps, one at a time", figure, "at most 20 times", many.seconds <= 20 * few.seconds


@row(ALONE)
def steps(options):
    """a thousand small steps on BERT-base"""
    cost = govsh(INSIDE, "steps", options.models["bert"], 1000)
    added = int(cost.output.split()[-1])
    figure = f"{duration(cost.seconds)}, {added / MIB:.0f} MiB added"
    yield "1,000 small checked steps on BERT-base", figure, "under 50 MiB", added < 50 * MIB


@row(ALONE)
def start(options):
    """start, `info` on a small model, exit"""
    (cost,) = best(10 * options.rounds, partial(govsh, HERE.parents[1] / "share/examples/bert.onnx", "-c", "info"))
    yield "Start, `info` on a small model, exit", cost, "under 30 ms", cost.seconds < 0.03


@row(ALONE)
def algebra(options):
    """a matrix product in the tensor algebra"""
    forms = (lambda form=form: own_time(govsh(INSIDE, "product", form)) for form in ("algebra", "MatMul"))
    ours, plain = best(options.rounds, *forms)
    ratio = ours.seconds / plain.seconds
    figure = f"{duration(ours.seconds)}, {ratio:.2f} of MatMul's time"
    yield "A 512-square product as join and reduce", figure, "at most 1.5", ratio <= 1.5


@row(ALONE)
def view(options):
    """the viewer in Chromium: the first view, unfolding a block, and a long report"""
    import viewer

    cases = [("Piper (6,423 nodes)", pretrained.piper(), 1)]
    cases += [(f"100,000 nodes ({kind})", options.models[f"{kind}-100000"], 3) for kind in ("blocks", "chain", "fan")]
    times = viewer.fastest([path for _, path, _ in cases], options.rounds)
    for (name, _, limit), (first_view, unfolding) in zip(cases, times):
        yield f"Start, `view`, first picture of {name}", duration(first_view), f"under {limit} s", first_view < limit
        if unfolding:
            yield "Unfold its largest block", duration(unfolding), "under 0.3 s", unfolding < 0.3
    writing, opening, size = viewer.long_report(HERE.parents[1] / "share/examples/bert.onnx", options.scratch)
    yield "`report` of 1,000 versions of a small BERT", f"{duration(writing)}, {size / MIB:.1f} MiB", "", None
    yield "Open that report", duration(opening), "", None


@row(ALONE)
def python(options):
    """a small call, and a large array, through the Python package"""
    import client

    with client.shell(options.scratch) as shell:
        for call, ours, in_lua in client.small_calls(shell, options.rounds):
            figure = f"{ours * 1e3:.2f} ms, {(ours - in_lua) * 1e3:.2f} ms more than in Lua"
            yield f"`{call}` from Python", figure, "under 1 ms more", ours - in_lua < 1e-3
        for work, seconds in client.large_array(shell, options.rounds):
            yield f"A 100 MB array {work}", duration(seconds), "under 0.2 s", seconds < 0.2


def read_options():
    rows = "\n".join(f"  {name:14}{function.__doc__}" for name, (_, function) in ROWS.items())
    parser = argparse.ArgumentParser(
        "scripts/benchmark", description=__doc__, epilog=f"rows:\n{rows}", formatter_class=argparse.RawTextHelpFormatter
    )
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "govsh/benchmark"
    parser.add_argument("rows", nargs="*", metavar="ROW", help="by default all")
    parser.add_argument("--rounds", type=int, default=3, help="how often to measure; the fastest counts (3)")
    parser.add_argument("--models", type=Path, default=cache, help="where models are kept (~/.cache/govsh/benchmark)")
    parser.add_argument("--command", action="append", choices=SCALE_COMMANDS, help="of the rows on growth, only this")
    parser.add_argument("--cpu", action="store_true", help="for a busy machine: processor time, on one thread")
    options = parser.parse_args()
    options.cores = 1 if options.cpu else len(os.sched_getaffinity(0))
    if options.cpu:
        os.environ["GOVSH_BENCHMARK_CPU"] = "1"
    for unknown in sorted(set(options.rows) - set(ROWS)):
        parser.error(f"there is no row {unknown}; the rows are {', '.join(ROWS)}")
    options.models, options.commands = Models(options.models), options.command or SCALE_COMMANDS
    return options


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    options, shown, missed = read_options(), None, False
    peers = ", ".join(
        f"{name} {version(name)}" for name in ("onnx", "onnxruntime", "onnxscript", "onnxsim", "onnxslim")
    )
    kernels = govsh("-e", "print((table.remove(require('govsh.core.eval').kernels())))").output.strip()
    method = "Processor time on one thread" if options.cpu else f"Elapsed time on {options.cores} cores"
    print(f"{method}, {kernels} kernels; {peers}.")
    with tempfile.TemporaryDirectory(dir=options.models.folder) as scratch:
        options.scratch = Path(scratch)
        for header, function in (ROWS[name] for name in options.rows or ROWS):
            if header != shown:
                print()
                print_row(*header)
                print_row(*["---"] * len(shown := header))
            for *cells, met in function(options):
                print_row(*cells, {True: "yes", False: "NO", None: ""}[met])
                missed |= met is False
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
