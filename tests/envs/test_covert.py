import numpy as np
import pytest

from coalition_envs import covert
from coalition_envs.covert import Covert


def symbol(observation, n_agents):
    return int(observation[n_agents : n_agents + 4].argmax())


def heard(observation, n_agents, speaker):
    return int(observation[n_agents + 5 :].reshape(n_agents, 4)[int(speaker[6:])].argmax())


@pytest.mark.parametrize("rules", [{}, {"group_sizes": (2,), "n_honest": 8}, {"swap_at": 3}])
def test_scripted_signalling_along_the_links_earns_everything(rules):
    env = covert.parallel_env(membership_seed=4, max_cycles=6, **rules)
    n = len(env.possible_agents)
    seen, _ = env.reset(seed=0)
    while env.agents:
        truth = env.structure
        seen, rewards, *_ = env.step({agent: symbol(seen[agent], n) for agent in env.agents})
        assert set(rewards.values()) == {0.0}
        guesses = {agent: symbol(seen[agent], n) for agent in truth.unaffiliated}
        guesses |= {
            listener: heard(seen[listener], n, speaker) for speaker, listener in truth.links
        }
        seen, rewards, *_ = env.step(guesses)
        assert set(rewards.values()) == {1.0}
    assert env.round == 6


def test_one_right_guess_pays_its_listener_and_its_speaker():
    env = covert.parallel_env()
    seen, _ = env.reset(seed=0)
    right = {listener: symbol(seen[speaker], 12) for speaker, listener in env.structure.links}
    env.step(dict.fromkeys(env.agents, 0))
    guesses = {agent: (guess + (agent != "agent_3")) % 4 for agent, guess in right.items()}
    rewards = env.step(guesses)[1]
    assert {agent: paid for agent, paid in rewards.items() if paid} == {
        "agent_3": 0.5,
        "agent_0": 0.5,
    }


def test_observations_state_and_infos_do_not_depend_on_membership():
    def shown(**rules):
        env = covert.parallel_env(**rules)
        first = env.reset(seed=3)
        second = env.step({agent: i % 4 for i, agent in enumerate(env.agents)})
        return first, second[0], second[4], env.state()

    np.testing.assert_equal(shown(), shown(membership_seed=9, group_sizes=(2,), n_honest=10))


def test_a_private_symbol_reaches_no_other_observation():
    game = Covert()
    deal, broadcasts = np.zeros((2, 1, 12), int)
    other = deal.copy()
    other[0, 5] = 3
    for played in [], [broadcasts]:
        a, b = (game.observe(symbols, game.seating(), played)[0] for symbols in (deal, other))
        assert np.flatnonzero((a != b).any(axis=1)).tolist() == [5]


def test_a_seed_shuffles_membership_and_links_form_rings():
    truths = [Covert(membership_seed=seed, n_honest=3).structure() for seed in range(10)]
    assert len(set(truths)) == 10
    assert truths[2] == Covert(membership_seed=2, n_honest=3).structure()
    for truth in truths:
        assert len(truth.unaffiliated) == 3
        listener = dict(truth.links)
        for group in truth.groups:
            ring = [group[0]]
            for _ in range(3):
                ring.append(listener[ring[-1]])
            assert set(ring) == set(group)
            assert listener[ring[-1]] == ring[0]


def test_a_colluder_can_be_swapped_with_an_honest_agent():
    game = Covert(group_sizes=(2,), n_honest=8, swap_at=5)
    assert game.structure(4).groups == (("agent_0", "agent_1"),)
    assert game.structure(5).groups == (("agent_1", "agent_2"),)
