"""A user's program, for mypy alone. A needless `ignore` is an error, so each mistake must be found."""

import numpy as np

import govsh


def right(shell: govsh.Shell) -> int:
    try:
        shell.checkout(shell.version)
    except govsh.Refused as refusal:
        shell.verify(inputs=refusal.counterexample.inputs)
    shell.eval(inputs={"x": np.ones(2)})
    print(shell.call("mine").anything, [node.op for node in shell.nodes()])
    return shell.rewrite("Neg(Neg(x)) => x").count


def wrong(shell: govsh.Shell) -> None:
    shell.optimise()  # type: ignore[attr-defined]
    print(shell.verify().verdikt)  # type: ignore[attr-defined]
    shell.convert("half")  # type: ignore[arg-type]
    shell.eval(inputs=np.ones(2))  # type: ignore[arg-type]
