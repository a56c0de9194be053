"""Random chains of layout, index and arithmetic nodes, each beside a small mutation of itself. No pair is proved that
onnxruntime tells apart. GOVSH_PAIRS sets the number of pairs, and GOVSH_SEED the first seed.

A chain is a list of genes. In a gene's text, A is the value before it, B some earlier one, and O its own result.
"""

import os
import random
import re

import numpy as np
import onnx
import tap
from runtime import agree, attempt

PAIRS = int(os.environ.get("GOVSH_PAIRS", "150"))
SEED = int(os.environ.get("GOVSH_SEED", "0"))
SIZES = [(2, 3), (3, 3), (1, 5), (5, 1), (4, 2), (12, 2), (4, 4), (1, 1), (2, 11)]
PORTS = [
    "float[n,4] x, float[m,4] z",
    "float[n,m] x, float[n,m] z",
    "float[n,m] x, float[m,n] z",
    "float[3,4] x, float[1,4] z",
    "float[n,1] x, float[1,m] z",
    "float[past,2] x, float[n,2] z",
    "float[n,n] x, float[m,1] z",
]

# `{a|b}` is a choice, `#[1,2]` and `#1` are integers, and `$[1,2]` and `$1` are floats.
# Some genes pad first, since onnxruntime aborts on a Slice backwards along an empty axis, and on a Slice of what a
# crop or a Conv has left with a negative length.
END = 2**63 - 1
AXIS, BOUND, WIDTH = "{0|1|-1}", f"{{0|1|-1|2|-2|3|5|-5|{END}|-{END}}}", "{0|0|1|-1|2}"
GENES = [
    f"O = Slice(A, #[{BOUND}], #[{BOUND}], #[{AXIS}], #[{{1|1|2}}])",
    f"O = Slice(A, #[{{0|1|-1|-2|-{END}}}], #[{{{END}|-1|4|9}}], #[{AXIS}])",
    f"O_p = Pad(A, #[0,0,1,1]) O = Slice(O_p, #[{{-1|-2|3|{END}}}], #[{{-{END}|-9|0}}], #[{AXIS}], #[{{-1|-2}}])",
    "O_s = Shape<end={1|2}>(B) O_t = Slice(O_s, #[-1], #[2]) O_u = {Add|Sub|Mul|Min|Max}(O_t, #[{1|-1|2|0}]) "
    f"O = Slice(A, {{O_u, #[{END}]|#[0], O_u}}, #[{AXIS}])",
    "O = Pad(A, #[{0|1},{0|2},{0|1},{0|1}], ${0|1})",
    f"O_p = Pad(A, #[0,0,2,2]) O = Pad(O_p, #[{WIDTH},{WIDTH},{WIDTH},{WIDTH}], ${{0|1}})",
    f"O = Concat<axis={AXIS}>({{A, B|B, A|A, A|A, B, A}})",
    "O = Transpose<perm={[1,0]|[0,1]}>(A)",
    "O = Reshape(A, #[{-1,1|1,-1|0,-1|-1,2|2,-1|-1,0|-1,4}])",
    "O_s = Shape({B|x|z|A}) O = {Reshape|Expand}(A, O_s)",
    "O_s = Shape<end=1>({B|z}) O_t = Concat<axis=0>(O_s, #[{1|2|4|-1}]) O = {Reshape|Expand}(A, O_t)",
    "O = Tile(A, #[{1|2},{1|2|3}])",
    "O = Expand(A, #[{1|2|4},{1|4}])",
    f"O = Gather<axis={AXIS}>(A, #[{{0|1|-1|2|-2}}{{|,0|,1,-1}}])",
    "O = Trilu<upper={0|1}>(A, #{0|1|-1|3|-3})",
    f"{{O, O_r|O_r, O}} = Split<axis={AXIS}, num_outputs=2>(A)",
    "O = {Add|Mul|Sub|Max|Min}({A, B|B, A|A, A})",
    "O = {Add|Mul|Sub|Max|Min}(A, ${0|1|2|0.5|-1|3})",
    "O = {Neg|Abs|Relu|Sigmoid|Tanh|Identity|Sin}(A)",
    f"O = {{ReduceSum|ReduceMean|ReduceMax}}(A, #[{AXIS}])",
    f"O = Softmax<axis={AXIS}>(A)",
    "O_t = Transpose({A|B}) O = {MatMul(A, O_t)|MatMul(O_t, A)|Gemm<transA=1>(O_t, A)|Gemm<transB=1>(A, B)}",
    f"O_s = Shape(A) O_n = Gather(O_s, #{AXIS}) O_r = Range({{#0, O_n, #1|#1, O_n, #1|#0, O_n, #2|O_n, #0, #-1}}) "
    f"O_i = {{Add|Sub|Mul}}({{O_r, #0|O_r, #1|O_r, #-1|O_r, O_n|#-1, O_r}}) O = Gather<axis={AXIS}>(A, O_i)",
    "O_s = Shape(A) O_n = Gather(O_s, #1) O_r = Range(#0, O_n, #1) "
    "O_c = {Less|Greater|Equal|LessOrEqual|GreaterOrEqual}(O_r, {#0|#1|#3|#4|O_n|#-1}) O = Where(O_c, A, {B|$0})",
    "O_p = Pad(A, #[0,2,0,2]) O_u = Unsqueeze(O_p, #[1]) O_w = Reshape($[{1,2|1,0|0,1|1,1,1}], #[1,1,-1]) "
    "O_c = Conv<pads=[{0|1},{0|1}], strides=[{1|2}], dilations=[{1|2}]>(O_u, O_w) O = Squeeze(O_c, #[1])",
]

SCRIPT = """
for number = 1, tonumber(arg[2]) do
    local stem = arg[1] .. "/" .. number
    print(gov.verify(stem .. ".a.onnx", stem .. ".b.onnx").proved == true)
end
"""


def new_gene(rng):
    """Its text, and the numbers that settle what B is and each choice."""
    return rng.choice(GENES), [rng.randrange(5040) for _ in range(8)]


def mutated(rng, chain):
    chain = [(text, list(picks)) for text, picks in chain]
    at, how = rng.randrange(len(chain)), rng.randrange(5)
    if how < 2:
        chain[at][1][rng.randrange(5)] = rng.randrange(5040)
    elif how == 2 and len(chain) > 1:
        del chain[at]
    elif how == 3 and at:
        chain[at - 1], chain[at] = chain[at], chain[at - 1]
    else:
        chain.insert(at, new_gene(rng))
    return chain


def gene_text(gene, earlier, result):
    text, picks = gene[0], iter(gene[1])

    def pick(items):
        return items[next(picks) % len(items)]

    names = {"A": earlier[-1], "B": pick(earlier), "O": result}
    text = re.sub(r"\{(.*?)\}", lambda found: pick(found[1].split("|")), text)
    return re.sub(r"\b[ABO](?=\b|_)", lambda found: names[found[0]], text)


def model_text(ports, chain):
    names = ["z", "x", *(f"v{i}" for i in range(len(chain) - 1)), "y"]
    body = " ".join(gene_text(gene, names[: i + 2], names[i + 2]) for i, gene in enumerate(chain))
    constants = []

    def declare(found):
        dims = f"[{found[2].count(',') + 1}]" if found[2][0] == "[" else ""
        name = f"k{len(constants)}"
        constants.append(f"{'int64' if found[1] == '#' else 'float'}{dims} {name} = {{{found[2].strip('[]')}}}")
        return name

    body = re.sub(r"([#$])(\[.*?\]|[-\d.]+)", declare, body)
    declared = f"<{', '.join(constants)}>" if constants else ""
    return f'<ir_version: 10, opset_import: ["" : 21]> g ({ports}) => (float[] y) {declared} {{ {body} }}'


def feeds(graph):
    rng = np.random.default_rng(0)
    for n, m in SIZES:
        sizes = {"n": n, "m": m, "past": m - 1}
        yield {
            port.name: rng.standard_normal(
                [sizes.get(dim.dim_param, dim.dim_value) for dim in port.type.tensor_type.shape.dim], np.float32
            )
            for port in graph.input
        }


def defined_results(model, inputs):
    """onnxruntime's, but None where it joins or averages an empty value: it then allows more than ONNX defines."""
    watched = onnx.ModelProto()
    watched.CopyFrom(model)
    names = {name for node in model.graph.node if node.op_type in ("Concat", "ReduceMean") for name in node.input}
    watched.graph.output.extend(onnx.ValueInfoProto(name=name) for name in sorted(names) if name[0] != "k")
    return [run[:1] if run and all(value.size for value in run[1:]) else None for run in attempt(watched, inputs)]


def near_pair(seed):
    """Two texts and whether they differ; None unless they agree at some size, as a pair must to fool anything."""
    rng = random.Random(seed)
    ports, chain = rng.choice(PORTS), [new_gene(rng) for _ in range(rng.randint(1, 4))]
    texts = [model_text(ports, chain), model_text(ports, mutated(rng, chain))]
    if texts[0] == texts[1]:
        return None
    first, second = map(onnx.parser.parse_model, texts)
    inputs = list(feeds(first.graph))
    runs = zip(defined_results(first, inputs), attempt(second, inputs), strict=True)
    agreed = [agree(wanted, got, 1e-3) for wanted, got in runs if wanted]
    return (texts, not all(agreed)) if any(agreed) else None


def check(pairs, proofs):
    wrong = [texts for (texts, differs), proved in zip(pairs, proofs, strict=True) if differs and proved]
    differing = sum(differs for _, differs in pairs)
    print(f"# {len(pairs)} pairs, {differing} that differ, {sum(proofs)} proved")
    assert not wrong, "\n\n".join("\n".join(texts) for texts in wrong)
    assert min(differing, sum(proofs)) > len(pairs) / 10


def main():
    folder, pairs, seed = tap.folder(), [], SEED
    while len(pairs) < PAIRS:
        seed += 1
        pairs.extend(filter(None, [near_pair(seed)]))
    for number, (texts, _) in enumerate(pairs, 1):
        for side, text in zip("ab", texts, strict=True):
            onnx.save(onnx.parser.parse_model(text), folder / f"{number}.{side}.onnx")
    (folder / "all.lua").write_text(SCRIPT)
    lines = tap.govsh(folder / "all.lua", folder, str(PAIRS)).stdout.split()
    tap.case("no pair that differs is proved", check, pairs, [line == "true" for line in lines])


main()
tap.done()
