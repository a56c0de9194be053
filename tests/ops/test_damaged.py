"""Valid nodes with one or two things changed at random. Each must run, or fail with a message that names it.

Under the sanitizers this shows that no kernel trusts more than its shape rule has checked. It takes the variables that
test_differential.py describes.
"""

import tap
from support import batch
from support.damage import damage
from support.draw import RECIPES, Draw


def job(name, seed):
    d = Draw(name, seed)
    RECIPES[name](d)
    for _ in range(d.randint(1, 2)):
        damage(d)
    model = d.model()
    model.graph.node[0].name = "damaged"
    d.blur(model)
    return batch.job_of(model, d.feeds(), d.randrange(4))


def all_survive(names, seeds):
    results = batch.evaluate([job(name, seed) for name in names for seed in seeds])
    assert any(result.error for result in results), "no damage was noticed"
    vague = [result.error for result in results if result.error and '"damaged"' not in result.error]
    assert not vague, vague[:5]


batches, seeds = batch.campaign(RECIPES, 2)
for names in batches:
    tap.case(f"{names[0]} to {names[-1]}", all_survive, names, seeds)
tap.done()
