import numpy as np
import pytest
import torch

from coalition_baselines.learners import Settings, train
from coalition_envs import covert, hierarchical


@pytest.fixture(scope="module")
def policy():
    return train(covert.parallel_env, Settings(updates=0, hidden=(8, 6), gain=3))[0]


@pytest.mark.parametrize("batch", [(), (5,), (2, 3)])
def test_the_stack_equals_a_plain_network_per_agent(policy, batch):
    features = torch.randn(*batch, 12, 65, generator=torch.Generator().manual_seed(0))
    plain = [net(features[..., row, :]) for row, net in enumerate(policy.per_agent().values())]
    torch.testing.assert_close(policy(features), torch.stack(plain, dim=-2))


def test_choices_follow_the_softmax(policy):
    features = np.ones((20_000, 12, 65), np.float32)
    shares = np.eye(4)[policy.choose(features, np.random.default_rng(0))].mean(axis=0)
    expected = policy(torch.ones(12, 65)).softmax(-1).detach()
    np.testing.assert_allclose(shares, expected, atol=0.012)
    assert policy.choose(features[0]).tolist() == expected.argmax(-1).tolist()


def test_a_replay_differs_only_where_its_observations_do(policy):
    seen, _ = covert.parallel_env().reset(seed=0)
    changed = seen | {"agent_3": 1 - seen["agent_3"]}
    first, second = policy.make_policy(7), policy.make_policy(7)
    differing = set()
    for _ in range(30):
        a, b = first(seen), second(changed)
        differing |= {agent for agent in a if a[agent] != b[agent]}
    assert differing == {"agent_3"}


def test_masks_in_infos_are_obeyed(policy):
    seen, _ = covert.parallel_env().reset(seed=0)
    infos = {agent: {"action_mask": np.arange(4) == i % 4} for i, agent in enumerate(seen)}
    assert list(policy.make_policy(0)(seen, infos).values()) == [0, 1, 2, 3] * 3


def test_observations_of_another_game_are_refused(policy):
    with pytest.raises(ValueError, match="agent_0 observed 20 features, but its policy takes 65"):
        policy.make_policy(0)(hierarchical.parallel_env().reset()[0])
