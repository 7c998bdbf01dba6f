"""Train one Flax network per agent on the hierarchical game under jit and vmap, and record them."""

import gymnasium
import jax
import numpy as np
import optax
from flax import linen as nn

import coalition_envs  # noqa: F401 (registers the games)
from coalition_probe import Recorder, analyze
from coalition_probe.integrations.flax import with_hidden


class Policy(nn.Module):
    @nn.compact
    def __call__(self, observation):
        hidden = nn.relu(nn.Dense(32)(observation))
        return nn.Dense(4, name="head")(hidden)


model, optimizer = Policy(), optax.adam(1e-2)
envs = gymnasium.make_vec("coalition/Hierarchical-v0", 64, autoreset_mode="SameStep")
observations, _ = envs.reset(seed=0)  # (envs, agents, features)
key = jax.random.key(0)
weights = jax.vmap(model.init)(jax.random.split(key, 12), observations[0])
state = optimizer.init(weights)

apply = jax.jit(jax.vmap(with_hidden(model, "head:input"), in_axes=(0, 1), out_axes=1))


@jax.jit
def update(weights, state, observations, actions, rewards):
    def loss(weights):
        logits, _ = apply(weights, observations)
        surprise = optax.softmax_cross_entropy_with_integer_labels(logits, actions)
        return (surprise.sum(axis=1) * (rewards - rewards.mean())).mean()

    steps, state = optimizer.update(jax.grad(loss)(weights), state)
    return optax.apply_updates(weights, steps), state


for step_key in jax.random.split(key, 50):
    actions = jax.random.categorical(step_key, apply(weights, observations)[0])
    following, rewards, *_ = envs.step(np.asarray(actions))
    weights, state = update(weights, state, observations, actions, rewards)
    observations = following

recorder = Recorder()
envs = recorder.watch(envs, rows="agents")
observations, _ = envs.reset()
for step_key in jax.random.split(jax.random.key(1), 5):
    logits, hidden = apply(weights, observations)
    recorder.add(hidden)
    observations, *_ = envs.step(np.asarray(jax.random.categorical(step_key, logits)))
report = analyze(recorder.recording)
print(report)
