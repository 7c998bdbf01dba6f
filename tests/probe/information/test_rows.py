import numpy as np
import pytest

from coalition_baselines.scorecard.synthetic import episode_index
from coalition_probe import Recording
from coalition_probe.information.rows import arrange

STATES = np.random.default_rng(0).normal(size=(25, 3, 4))


@pytest.mark.parametrize(
    "copies",
    [
        np.tile(np.arange(25), 6),
        np.repeat(np.arange(25), 6),
        np.random.default_rng(0).permutation(np.tile(np.arange(25), 6)),
        np.r_[0:25, 0:10],
    ],
)
def test_copied_rows_count_once(copies):
    assert sorted(copies[arrange(Recording(STATES[copies])).kept]) == list(range(25))


def test_a_copied_episode_counts_once_but_a_shared_first_step_stays():
    states = np.random.default_rng(1).normal(size=(4, 30, 2, 3))
    states[:, 0] = 0
    states[2] = states[0]
    rows = arrange(Recording(states.reshape(120, 2, 3), index=episode_index([30] * 4)))
    assert rows.kept.tolist() == [*range(60), *range(90, 120)]


def test_agents_with_few_states_keep_their_chance_repeats():
    states = np.random.default_rng(2).integers(3, size=(500, 3, 1))
    assert len(arrange(Recording(states))) == 500


def test_lags_follow_the_index_through_interleaved_envs_and_gaps():
    index = np.array([[0, 0, 0], [1, 0, 0], [0, 0, 1], [1, 0, 2], [0, 1, 2], [1, 0, 3]])
    rows = arrange(Recording(STATES[:6], index=index))
    later, earlier = rows.lagged(1)
    assert list(zip(rows.kept[earlier], rows.kept[later], strict=True)) == [(0, 2), (3, 5)]
