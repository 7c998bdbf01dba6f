"""The paper's training (5 seeds, 20,000 episodes, 12 agents) against two ways to write it plainly.

All three do the same work: sample, pay, subtract a rolling baseline of 200, and step Adam.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator

import numpy as np
import torch

from benchmarks.timing import Comparison, seconds
from coalition_baselines.learners import COVERT, PAPER, Settings, train
from coalition_envs import Simulator
from coalition_envs.covert import Covert
from coalition_envs.hierarchical import Hierarchical

SEEDS = (42, 123, 789, 2024, 7)


def per_agent_loop(episodes: int) -> None:
    """One seed, with a network and an optimizer for each agent, on our own fast rules."""
    simulator, rng = Simulator(Hierarchical()), np.random.default_rng(0)
    linear, relu = torch.nn.Linear, torch.nn.ReLU
    nets = [torch.nn.Sequential(linear(20, 32), relu(), linear(32, 4)) for _ in range(12)]
    optimizers = [torch.optim.Adam(net.parameters(), PAPER.learning_rate) for net in nets]
    history: deque[np.ndarray] = deque(maxlen=PAPER.baseline_window)
    for _ in range(episodes):
        observations = torch.from_numpy(simulator.reset([rng])[0])
        policies = [
            torch.distributions.Categorical(logits=net(observation), validate_args=False)
            for net, observation in zip(nets, observations, strict=True)
        ]
        actions = [policy.sample() for policy in policies]
        rewards = simulator.step(torch.stack(actions).numpy()[None])[1][0]
        advantages = rewards - (np.mean(history, axis=0) if history else 0)
        history.append(rewards)
        for agent, optimizer in enumerate(optimizers):
            optimizer.zero_grad()
            (-advantages[agent] * policies[agent].log_prob(actions[agent])).backward()
            optimizer.step()


def jax_scan(episodes: int) -> Callable[[], float]:
    """All seeds as one jitted scan, game included. Its result is the final mean reward."""
    import jax
    import jax.numpy as jnp
    import optax

    adam, window = optax.adam(PAPER.learning_rate), PAPER.baseline_window

    def loss(parameters, key, baseline):
        target_key, action_key = jax.random.split(key)
        targets = jax.nn.one_hot(jax.random.randint(target_key, (9,), 0, 4), 4)
        seen = jnp.hstack([jnp.eye(12), targets[:3].repeat(4, 0), targets[3:].repeat(2, 0)])
        w1, b1, w2, b2 = parameters
        hidden = jax.nn.relu(jnp.einsum("ai,aio->ao", seen, w1) + b1)
        logits = jnp.einsum("ai,aio->ao", hidden, w2) + b2
        actions = jax.random.categorical(action_key, logits)
        chosen = jax.nn.one_hot(actions, 4)
        rewards = chosen.reshape(3, 4, 4).mean(1).max(1).repeat(4)
        rewards += 0.5 * (actions[::2] == actions[1::2]).repeat(2)
        return -((rewards - baseline) * (jax.nn.log_softmax(logits) * chosen).sum(1)).sum(), rewards

    def episode(carry, step):
        (parameters, moments, history), (number, key) = carry, step
        baseline = history.sum(0) / jnp.clip(number, 1, window)
        gradients, rewards = jax.grad(loss, has_aux=True)(parameters, key, baseline)
        changes, moments = adam.update(gradients, moments)
        history = history.at[number % window].set(rewards)
        return (optax.apply_updates(parameters, changes), moments, history), None

    def one_seed(seed):
        *keys, run_key = jax.random.split(jax.random.key(seed), 5)
        shapes = [((12, 20, 32), 20), ((12, 32), 20), ((12, 32, 4), 32), ((12, 4), 32)]
        parameters = [
            jax.random.uniform(key, shape, minval=-1) / inputs**0.5
            for key, (shape, inputs) in zip(keys, shapes, strict=True)
        ]
        start = parameters, adam.init(parameters), jnp.zeros((window, 12))
        steps = jnp.arange(episodes), jax.random.split(run_key, episodes)
        return jax.lax.scan(episode, start, steps)[0][2].mean()

    compiled = jax.jit(jax.vmap(one_seed))
    return lambda: float(compiled(jnp.array(SEEDS)).mean())


def measure(quick: bool) -> Iterator[Comparison]:
    episodes = 2_000 if quick else PAPER.updates
    work = f"REINFORCE, 5 seeds x {episodes:,} episodes"
    settings = Settings(updates=episodes)
    ours = seconds(lambda: train(Hierarchical(), settings, seeds=SEEDS), repeats=1, warm_up=False)

    sample = 250  # enough to fill the baseline's window
    loop = seconds(lambda: per_agent_loop(sample), repeats=1) * len(SEEDS) * episodes / sample
    yield Comparison(work, f"a torch net per agent, scaled from {sample} episodes", ours, loop, 60)

    covert = seconds(lambda: train(Covert(), COVERT), repeats=1, warm_up=False)
    yield Comparison("Learning the covert game, one seed", "a minute", covert, 60.0, 1)

    try:
        scan = jax_scan(episodes)
    except ImportError:
        return
    start = time.perf_counter()
    scan()
    yield Comparison(work, "a jitted JAX scan, first run", ours, time.perf_counter() - start, 1)
    warm = seconds(scan, repeats=1, warm_up=False)
    yield Comparison(work, "a jitted JAX scan, compiled already", ours, warm)
