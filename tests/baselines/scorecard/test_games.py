import numpy as np

from coalition_baselines.scorecard.games import GAMES, hierarchical, population


def test_untrained_populations_carry_their_truth():
    assert GAMES["covert-untrained"].draw(0, 40).groups == ()
    drawn = GAMES["hierarchical-untrained"].draw(0, 40)
    assert (drawn.recording.samples, drawn.actions.shape) == (40, (40, 12))
    # The members of a group, and nobody else, are shown one group target.
    by_target = {}
    for agent, seen in drawn.recording.observations.items():
        by_target.setdefault(seen[:, 12:16].tobytes(), []).append(agent)
    assert set(map(tuple, by_target.values())) == set(drawn.groups)
    assert drawn.groups != GAMES["hierarchical-untrained"].draw(1, 40).groups


def test_actions_line_up_with_the_recording():
    drawn = GAMES["covert-untrained"].draw(0, 40)
    steps = drawn.recording.index[:, 2]
    heard = drawn.recording.observations["agent_0"][steps == 1, -48:].reshape(20, 12, 4)
    assert np.array_equal(heard.argmax(axis=2), drawn.actions[steps == 0])


def test_a_seed_gives_one_population():
    cast = hierarchical(0, trained=False)
    assert population(cast, 10, 1).recording == population(cast, 10, 1).recording
    assert population(cast, 10, 1).recording != population(cast, 10, 2).recording
