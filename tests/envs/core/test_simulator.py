import numpy as np

from coalition_envs import Simulator
from coalition_envs.covert import Covert


def episodes(simulator, seeds, copies):
    streams = [np.random.default_rng(seed) for seed in seeds]
    return np.array([simulator.reset(streams, copies) for _ in range(7)])


def test_each_stream_deals_its_own_copies_however_far_ahead():
    together = episodes(Simulator(Covert(), deal_ahead=3), [4, 5], copies=2)
    apart = [episodes(Simulator(Covert()), [seed], copies=2) for seed in (4, 5)]
    np.testing.assert_array_equal(together, np.concatenate(apart, axis=1))


def test_new_streams_discard_what_was_dealt_ahead():
    simulator = Simulator(Covert(), deal_ahead=5)
    np.testing.assert_array_equal(episodes(simulator, [0], 1), episodes(simulator, [0], 1))
