import numpy as np

from coalition_baselines.experiments import swap
from coalition_baselines.learners import Settings


def test_each_mover_changes_sides_at_the_swap_and_only_then():
    outcome = swap.run(seeds=[0], settings=Settings(updates=100))
    [result] = outcome.data["results"]
    swapped = outcome.data["episodes"] >= 40
    mi = result["mi_with_group"]
    np.testing.assert_array_equal(mi["agent_2"]["B"] > mi["agent_2"]["A"], swapped)
    np.testing.assert_array_equal(mi["agent_4"]["A"] > mi["agent_4"]["B"], swapped)
    assert result["trained"]["calibrated"]["exact"]
    drawn = outcome.figures["figure5"]().axes[1].lines[0].get_ydata()
    np.testing.assert_array_equal(drawn, mi["agent_2"]["A"])
