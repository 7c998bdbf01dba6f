import numpy as np
import pytest
import torch

from coalition_baselines.learners import Settings, imitate, roll_out
from coalition_baselines.learners.networks import seed_streams
from coalition_envs.hierarchical import Hierarchical
from coalition_envs.oracle import Oracle


def test_it_equals_torchs_cross_entropy_training():
    game = Oracle(group_sizes=(1, 1))
    net = imitate(game, Settings(updates=0), seeds=[2])[0].per_agent()["agent_1"]
    optimizer = torch.optim.Adam(net.parameters(), 0.01)
    [_, [inputs]] = seed_streams([2], 2)
    for _ in range(15):
        seen = game.deal(inputs, 16)
        labels = torch.tensor(game.labels(seen)[:, 1])
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(net(torch.tensor(seen[:, 1])), labels).backward()
        optimizer.step()
    ours = imitate(game, Settings(updates=15, batch=16, learning_rate=0.01), seeds=[0, 2])[1]
    torch.testing.assert_close(ours.per_agent()["agent_1"].state_dict(), net.state_dict())


def test_agents_learn_their_oracles():
    game = Oracle(group_sizes=(2, 2), oracle_seed=3)
    rewards = roll_out(imitate(game)[0], game, 2000, greedy=True).rewards
    assert np.all(rewards.mean(axis=(0, 1)) > 0.96)


def test_other_games_have_nothing_to_imitate():
    with pytest.raises(TypeError, match="Oracle"):
        imitate(Hierarchical())
