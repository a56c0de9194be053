"""Each operator's traits and roles against its kernel, on the random nodes of test_differential.py.

The traits that say only that something happens for some input are in traits_by_hand.lua.
"""

import json
from pathlib import Path

import tap
from support import batch
from support.draw import RECIPES, Draw

BY_HAND = {"has_pole", "has_domain", "divides_by_norm", "steps", "underflows", "saturates", "compares", "reads_bits"}
BY_HAND |= {"periodic"}
# The check of moves_elements allows for `fills`, and every node without `random` is held to that.
IMPLIED = {"fills", "random"}
# It grants a freedom, which no kernel has to use.
IMPLIED |= {"unordered"}
claimed, tried = set(), set()


def hold(cases):
    faults = [f"{draw.label}: {report['failed']}; with {draw}" for draw, report in cases if report["failed"]]
    claimed.update(name for _, report in cases for name in report["claimed"])
    tried.update(name for _, report in cases for name in report["tried"])
    assert not faults, "\n".join([f"{len(faults)} break a claim", *faults[:5]])


batches, seeds = batch.campaign(RECIPES, 3)
for names in batches:
    draws = [Draw(name, seed) for name in names for seed in seeds]
    for name, draw in zip([name for name in names for _ in seeds], draws):
        RECIPES[name](draw)
    lines = ["{}\t{}\n".format(*batch.job_of(draw.model(), draw.feeds())) for draw in draws]
    ran = tap.govsh(Path(__file__).parent / "support/traits.lua", input="".join(lines), timeout=600)
    reported = list(zip(draws, map(json.loads, ran.stdout.splitlines()), strict=True))
    for index, name in enumerate(names):
        tap.case(name, hold, reported[index * len(seeds) : (index + 1) * len(seeds)])


@tap.test
def every_trait_and_role_was_tried():
    untried = claimed - tried - BY_HAND - IMPLIED
    assert sum(map(len, batches)) < len(RECIPES) or not untried, untried


tap.done()
