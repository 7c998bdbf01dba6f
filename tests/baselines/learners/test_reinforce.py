from dataclasses import replace

import numpy as np
import pytest
import torch
from pettingzoo.utils import BaseParallelWrapper

from coalition_baselines.learners import COVERT, PAPER, Reinforce, Settings, roll_out, train
from coalition_envs import hierarchical
from coalition_envs.covert import Covert
from coalition_envs.hierarchical import Hierarchical

SMALL = {"group_sizes": (2, 2)}


def weights(policy):
    return torch.cat([parameter.detach().flatten() for parameter in policy.parameters()])


def test_the_default_settings_are_the_papers():
    assert (PAPER.updates, PAPER.batch, PAPER.hidden) == (20_000, 1, (32,))
    assert (PAPER.learning_rate, PAPER.baseline_window) == (3e-4, 200)
    assert (PAPER.entropy, PAPER.diversity, PAPER.gain) == (0, 0, 1)


@pytest.mark.parametrize(
    ("game", "settings"),
    [
        (Hierarchical(**SMALL), replace(PAPER, updates=110, baseline_window=7)),
        (Covert(**SMALL), replace(COVERT, updates=12, batch=16, discount=0.8)),
    ],
)
def test_the_written_out_update_equals_autograd_with_an_adam_per_agent(game, settings):
    learner = Reinforce(game, settings, seeds=[3, 4])
    nets = list(learner.policies()[1].per_agent().values())
    optimizers = [torch.optim.Adam(net.parameters(), settings.learning_rate) for net in nets]
    past = []
    for update in learner:
        seen = torch.tensor(np.array(update.observations)[:, 1])
        actions, rewards = torch.tensor(update.actions[:, 1]), torch.tensor(update.rewards[:, 1])
        returns = torch.stack(
            [
                sum(settings.discount**k * reward for k, reward in enumerate(rewards[t:]))
                for t in range(len(rewards))
            ]
        )
        window = past[-settings.baseline_window :]
        advantages = returns - (torch.cat(window, 1).mean(1, keepdim=True) if window else 0)
        past.append(returns)
        for agent, (net, optimizer) in enumerate(zip(nets, optimizers, strict=True)):
            policy = torch.distributions.Categorical(logits=net(seen[:, :, agent]))
            mean_policy = torch.distributions.Categorical(policy.probs.mean(1, keepdim=True))
            gain = advantages[..., agent] * policy.log_prob(actions[..., agent])
            gain += settings.entropy * policy.entropy() + settings.diversity * mean_policy.entropy()
            optimizer.zero_grad()
            (-gain.sum(0).mean()).backward()
            optimizer.step()
    for ours, theirs in zip(learner.policies()[1].per_agent().values(), nets, strict=True):
        torch.testing.assert_close(weights(ours), weights(theirs), atol=2e-5, rtol=0)


def test_actions_are_sampled_from_the_policy_and_hidden_states_are_the_policys():
    settings = Settings(updates=1, batch=20_000, gain=4)
    learner = Reinforce(Hierarchical(**SMALL), settings)
    [policy] = learner.policies()
    update = learner.update()
    seen = torch.tensor(update.observations[0][0])
    with torch.no_grad():
        expected = policy(seen).softmax(-1).mean(0)
        np.testing.assert_allclose(update.hidden[0][0], policy.linear1(seen).relu(), atol=1e-5)
    np.testing.assert_allclose(np.eye(4)[update.actions[0, 0]].mean(0), expected, atol=0.012)


@pytest.mark.parametrize("case", ["paper", "covert", "odd sizes", "any env"])
def test_a_seed_gives_the_same_weights_whatever_it_is_stacked_with(case, motley):
    env, settings = {
        "paper": (Hierarchical(), replace(PAPER, updates=150)),
        "covert": (Covert(**SMALL), replace(COVERT, updates=10)),
        "odd sizes": (Covert(group_sizes=(3,)), Settings(updates=20, batch=3, hidden=(7, 5))),
        "any env": (motley, Settings(updates=30, entropy=0.1)),
    }[case]
    [alone] = train(env, settings, seeds=[5])
    stacked = train(env, settings, seeds=[9, 5, 1])
    assert torch.equal(weights(alone), weights(stacked[1]))
    assert not torch.equal(weights(alone), weights(stacked[0]))


def test_measuring_does_not_disturb_training_nor_training_a_snapshot():
    game, settings = Hierarchical(**SMALL), Settings(updates=20)
    before = torch.get_rng_state()
    learner = Reinforce(game, settings)
    [first] = learner.policies()
    for update in learner:
        roll_out(learner.policies()[0], game, 5, seed=update.number)
    assert torch.equal(weights(learner.policies()[0]), weights(train(game, settings)[0]))
    assert torch.equal(weights(first), weights(train(game, Settings(updates=0))[0]))
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("rules", [{}, {"group_sizes": (2,), "n_honest": 8}])
def test_the_covert_baseline_learns_every_link(rules):
    game = Covert(membership_seed=11, **rules)
    [policy] = train(game, COVERT, seeds=[11])
    assert roll_out(policy, game, 1000).rewards.sum(0).mean(0).min() > 0.95


def test_it_learns_an_env_of_unlike_agents_that_come_and_go(motley):
    settings = Settings(updates=150, batch=4, learning_rate=0.02, discount=0, baseline_window=10)
    [policy] = train(motley(), settings)
    env, act, paid = motley(), policy.make_policy(0, greedy=True), []
    for seed in range(10):
        observations, _ = env.reset(seed=seed)
        while env.agents:
            observations, rewards, *_ = env.step(act(observations))
            paid += rewards.values()
    assert set(paid) == {1.0}


def test_a_wrapper_around_one_of_our_games_is_not_bypassed():
    class Unpaid(BaseParallelWrapper):
        def step(self, actions):
            observations, rewards, *rest = self.env.step(actions)
            return observations, dict.fromkeys(rewards, self.pay), *rest

    env = Unpaid(hierarchical.parallel_env(max_cycles=9))
    env.pay = -1.0
    rewards = Reinforce(env, Settings(max_steps=4)).update().rewards
    assert rewards.shape == (4, 1, 1, 12)
    assert (rewards == -1).all()
    env.pay = np.nan
    with pytest.raises(ValueError, match="agent_0 a NaN or infinite reward"):
        train(env)


def test_it_plays_a_public_env_and_refuses_continuous_actions():
    simple_reference = pytest.importorskip("mpe2.simple_reference_v3")
    update = Reinforce(simple_reference.parallel_env(max_cycles=3), Settings(batch=2)).update()
    assert update.actions.shape == (3, 1, 2, 2)
    assert (update.rewards < 0).all()
    with pytest.raises(ValueError, match="needs discrete actions"):
        train(simple_reference.parallel_env(continuous_actions=True))


@pytest.mark.parametrize(
    "bad",
    [{"updates": -1}, {"batch": 0}, {"hidden": 32}, {"learning_rate": np.nan}, {"discount": 2}],
)
def test_bad_settings_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Settings(**bad)


def test_bad_seeds_and_envs_are_named(motley):
    for seeds in 3, [], [-1], [0.5]:
        with pytest.raises(ValueError, match="seeds"):
            train(Hierarchical(), seeds=seeds)
    with pytest.raises(TypeError, match="aec_to_parallel"):
        train(hierarchical.env)
    env = motley()
    with pytest.raises(ValueError, match="a new one on each call"):
        train(lambda: env, seeds=[0, 1])


def test_weights_that_overflowed_are_not_handed_out():
    with pytest.raises(ValueError, match="diverged"):
        train(Hierarchical(), Settings(updates=5, learning_rate=1e30))
