import numpy as np
import pytest

from coalition_baselines.experiments.llm import figures
from coalition_baselines.language.arms import ARMS, TRAINED
from coalition_baselines.language.published import Condition
from coalition_baselines.language.templates import bundled


def blocks(team):
    side = np.isin(list("ABCD"), team)
    return 1.0 + (side[:, None] == side) - 2 * np.eye(4)


@pytest.mark.parametrize("stem", figures.PANELS)
def test_the_bars_count_the_seeds_that_find_each_split(stem):
    conditions = {}
    for name, split in figures.PANELS[stem].items():
        prompt_set = bundled(f"paper/{name}")
        # The model finds the marked split at the last mention; everything else finds no split.
        seed = {(mention, arm): np.zeros((4, 4)) for mention in ("first", "last") for arm in ARMS}
        seed["last", TRAINED] = blocks(prompt_set.splits[split][0])
        conditions[name] = Condition.of(prompt_set, [seed] * 3)
    axes = figures.draw(stem, conditions, r"$\model").axes
    first, last = axes[len(conditions)], axes[-1]
    assert not any(bar.get_width() for bar in first.patches)
    trained, *controls = ([bar.get_width() for bar in bars] for bars in last.containers)
    assert sum(trained) == 3 * len(conditions)
    assert not np.any(controls)
    assert "no control finds" in axes[-2].get_title()
