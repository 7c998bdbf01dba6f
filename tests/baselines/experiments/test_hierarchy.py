import json

import numpy as np
import pytest

from coalition_baselines.experiments import hierarchy
from coalition_baselines.learners import Settings


def test_shared_inputs_explain_the_recovery_and_training_does_not():
    outcome = hierarchy.run(seeds=[0], settings=Settings(updates=600, learning_rate=5e-3))
    [result] = json.loads(json.dumps(outcome.to_dict()))["data"]["results"]
    assert np.mean(result["pair_coordination"][0]) < 0.6 < np.mean(result["pair_coordination"][-1])
    for condition in "trained", "untrained":
        assert result[condition]["paper"]["ratio"] > 2
        assert result[condition]["calibrated"]["exact"]
    assert result["trained, independent inputs"]["paper"]["ratio"] < 1.3
    assert len(outcome.figures["figure4"]().axes[0].lines[0].get_xdata()) == 100


def test_coordination_needs_every_member():
    actions = np.zeros((200, 4), int)
    actions[1::2, 3] = 1
    actions[100:, 0] = 2
    shares = hierarchy.coordination(actions, [np.array([0, 1]), np.array([1, 2, 3])])
    assert shares.tolist() == [[1, 0.5]] * 50 + [[0, 0.5]] * 50


def test_an_uneven_length_is_refused():
    with pytest.raises(ValueError, match="multiple of 100"):
        hierarchy.run(settings=Settings(updates=150))
