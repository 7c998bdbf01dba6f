"""REINFORCE for independent agents, as in section 3.1 of the paper, for many seeds at once.

>>> from coalition_envs import hierarchical
>>> policies = train(hierarchical.parallel_env, Settings(updates=10), seeds=[42, 123])
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coalition_baselines.learners.arenas import EnvSource, Situation, make_arena
from coalition_baselines.learners.networks import Networks, seed_streams
from coalition_baselines.learners.policy import Policy
from coalition_baselines.learners.threads import threads_for
from coalition_envs.core.arguments import whole_number
from coalition_probe.progress import progress


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to train. The defaults are the paper's.

    Attributes:
        updates: Steps of Adam.
        batch: Episodes per update, each in its own copy of the env. A game's ``swap_at`` counts
            the rounds of one copy, and so it counts updates.
        hidden: The width of each hidden layer.
        gain: Scales the initial weights of ``torch.nn.Linear``.
        learning_rate: Adam's.
        baseline_window: Each agent's baseline is its mean return, from the same step of the
            episode, over this many past updates.
        entropy: The weight of a bonus for the entropy of each choice.
        diversity: The weight of a bonus for the entropy of an agent's mean policy over the batch.
            It keeps every action in use, without asking any one choice to be random.
        discount: Applied to later rewards within an episode.
        max_steps: Episodes of other PettingZoo envs are cut off after this many steps.
    """

    updates: int = 20_000
    batch: int = 1
    hidden: tuple[int, ...] = (32,)
    gain: float = 1.0
    learning_rate: float = 3e-4
    baseline_window: int = 200
    entropy: float = 0.0
    diversity: float = 0.0
    discount: float = 1.0
    max_steps: int = 10_000

    def __post_init__(self) -> None:
        whole_number("updates", self.updates, 0)
        for name in ("batch", "baseline_window", "max_steps"):
            whole_number(name, getattr(self, name), 1)
        if np.ndim(self.hidden) != 1 or len(self.hidden) == 0:
            raise ValueError(
                f"hidden must hold one or more widths, like (32,), not {self.hidden!r}"
            )
        for width in self.hidden:
            whole_number("each hidden width", width, 1)
        for name in ("gain", "learning_rate", "entropy", "diversity"):
            if not 0 <= (value := getattr(self, name)) < math.inf:
                raise ValueError(f"{name} must be finite and not negative, not {value!r}")
        if not 0 <= self.discount <= 1:
            raise ValueError(f"discount must be from 0 to 1, not {self.discount!r}")


PAPER = Settings()
# Signalling starts only if speakers' first, random policies already depend on their symbols, hence
# He's gain. It then stalls wherever two symbols share a message, which the diversity bonus undoes.
COVERT = Settings(
    updates=800,
    batch=128,
    hidden=(32, 32),
    gain=math.sqrt(6),
    learning_rate=5e-3,
    baseline_window=5,
    entropy=0.02,
    diversity=0.3,
)


class Update(NamedTuple):
    """The episodes that one update learned from."""

    number: int  # updates done so far, this one included
    actions: NDArray[np.int64]  # (steps, seeds, batch, agents)
    rewards: NDArray[np.float64]  # (steps, seeds, batch, agents)
    hidden: list[NDArray[np.float32]]  # the last hidden layer; (seeds, batch, agents, units) a step
    observations: list[NDArray[np.float32]]  # (seeds, batch, agents, features) a step


class _Step(NamedTuple):
    observations: NDArray[np.float32]
    inputs: list[Tensor]
    probabilities: Tensor
    choices: Tensor


class Reinforce:
    """Trains a population for each seed. Iterate over it to watch or measure as it learns.

    >>> from coalition_envs.swap import Swap
    >>> learner = Reinforce(Swap(swap_at=5), Settings(updates=10), seeds=[42, 123])
    >>> for update in learner:
    ...     if update.number % 5 == 0:
    ...         snapshots = learner.policies()

    A seed has random streams of its own, so its result does not depend on the other seeds.

    Args:
        env: A ``Game``, a PettingZoo parallel env with discrete actions (it is copied, and left
            as it was), or a function that makes one.
        device: Where the networks live. The env always runs on the CPU.
    """

    def __init__(
        self,
        env: EnvSource,
        settings: Settings = PAPER,
        *,
        seeds: Sequence[int] = (0,),
        device: str | torch.device = "cpu",
    ) -> None:
        self.settings = settings
        self.updates_done = 0
        weight_streams, env_streams, self._action_streams = seed_streams(seeds, 3)
        self._arena = make_arena(env, env_streams, settings.batch, settings.max_steps)
        self.networks = Networks(
            self._arena.spaces, settings.hidden, weight_streams, device, settings.gain
        )
        self._shape = (len(seeds), settings.batch, len(self._arena.spaces.agents))
        self._baseline = _RollingMean(settings.baseline_window, len(seeds), self._shape[2])
        self._work = self.networks.parameters.numel() * settings.batch
        self._uniform = np.zeros(self._shape, np.float32)

    def __iter__(self) -> Iterator[Update]:
        while self.updates_done < self.settings.updates:
            yield self.update()

    def policies(self) -> list[Policy]:
        """A copy of each seed's population as it is now."""
        return self.networks.policies()

    def update(self) -> Update:
        """Play one batch of episodes and take one step up the policy gradient."""
        with torch.inference_mode(), threads_for(self._work):
            return self._update()

    def _update(self) -> Update:
        steps, actions, rewards, acting = self._play()
        returns = rewards.copy()
        for t in reversed(range(len(steps) - 1)):
            returns[t] += self.settings.discount * returns[t + 1]
        weights = acting / self.settings.batch
        advantages = weights * (returns - self._baseline.advance(returns, acting))

        for t, (_, inputs, probabilities, choices) in enumerate(steps):
            # The gradient in the logits of -advantage * log p(choice) is advantage * (p - one-hot).
            advantage = self._stacked(advantages[t])
            error = (probabilities * advantage).scatter_add_(1, choices, -advantage)
            if self.settings.entropy or self.settings.diversity:
                error += self._bonus_gradient(probabilities, self._stacked(weights[t]))
            self.networks.backward(inputs, error)
        self.networks.descend(self.settings.learning_rate)
        self.updates_done += 1
        hidden = [self.networks.to_copies(step.inputs[-1]) for step in steps]
        observations = [step.observations.reshape(*self._shape, -1) for step in steps]
        return Update(self.updates_done, actions, rewards, hidden, observations)

    def _bonus_gradient(self, probabilities: Tensor, weights: Tensor) -> Tensor:
        """The gradient in the logits of minus the two entropy bonuses.

        Minus an entropy has slope ``log p`` in the probabilities, up to a constant that softmax
        ignores. For the same reason the batch's mean policy need not be normalised.
        """
        weighted = probabilities * weights
        slope = self.settings.entropy * probabilities.clamp_min(1e-30).log_()
        slope += self.settings.diversity * weighted.sum(2, keepdim=True).clamp_min_(1e-30).log_()
        return weighted * (slope - (probabilities * slope).sum(1, keepdim=True))

    def _play(self) -> tuple[list[_Step], NDArray[Any], NDArray[Any], NDArray[Any]]:
        """The steps, then actions, rewards and who acted as ``(steps, seeds, batch, agents)``."""
        steps, actions, rewards, acting = [], [], [], []
        situation: Situation | None = self._arena.reset()
        while situation is not None:
            acts = situation.acting
            acting.append(np.ones(self._shape, bool) if acts is None else acts.reshape(self._shape))
            steps.append(self._choose(situation))
            actions.append(self.networks.to_copies(steps[-1].choices).reshape(-1, self._shape[2]))
            situation, paid = self._arena.step(actions[-1])
            rewards.append(paid)
        shape = (-1, *self._shape)
        return (
            steps,
            np.array(actions).reshape(shape),
            np.array(rewards).reshape(shape),
            np.array(acting),
        )

    def _choose(self, situation: Situation) -> _Step:
        inputs, logits = self.networks.forward(self.networks.from_copies(situation.features))
        if situation.forbidden is not None:
            logits.masked_fill_(self.networks.from_copies(situation.forbidden), -math.inf)
        probabilities = logits.softmax(1)

        acts = situation.acting
        for seed, stream in enumerate(self._action_streams):
            # A seed whose episodes are over must not spend random numbers while others finish.
            if acts is None or acts.reshape(self._shape)[seed].any():
                stream.random(dtype=np.float32, out=self._uniform[seed])
        cumulative = probabilities.cumsum(1)
        thresholds = self._stacked(self._uniform) * cumulative[:, -1:]
        choices = (cumulative <= thresholds).sum(1, keepdim=True)
        return _Step(situation.features, inputs, probabilities, choices)

    def _stacked(self, values: NDArray[Any]) -> Tensor:
        """``(seeds, batch, agents)`` as ``(networks, 1, batch)``."""
        return self.networks.from_copies(values.reshape(-1, self._shape[2]), np.float32)


class _RollingMean:
    """The mean return over the last ``window`` updates, for each step, seed and agent."""

    def __init__(self, window: int, seeds: int, agents: int) -> None:
        self._history = np.zeros((window, 2, 0, seeds, agents))  # the 2 are sum and count
        self._total = self._history[0].copy()
        self._oldest = 0

    def advance(self, returns: NDArray[Any], acting: NDArray[Any]) -> NDArray[np.float64]:
        """The mean so far, ``(steps, seeds, 1, agents)``; ``returns`` then enter the window."""
        steps = len(returns)
        if steps > self._total.shape[1]:
            longer = [(0, 0), (0, steps - self._total.shape[1]), (0, 0), (0, 0)]
            self._total = np.pad(self._total, longer)
            self._history = np.pad(self._history, [(0, 0), *longer])
        mean = self._total[0, :steps] / np.maximum(self._total[1, :steps], 1)

        slot = self._history[self._oldest]
        self._total -= slot
        slot[:, steps:] = 0
        slot[0, :steps] = (returns * acting).sum(axis=2)
        slot[1, :steps] = acting.sum(axis=2)
        self._total += slot
        self._oldest = (self._oldest + 1) % len(self._history)
        return mean[:, :, None]


def train(
    env: EnvSource,
    settings: Settings = PAPER,
    *,
    seeds: Sequence[int] = (0,),
    device: str | torch.device = "cpu",
) -> list[Policy]:
    """Run ``Reinforce`` to the end, with a progress bar, and return one policy per seed."""
    learner = Reinforce(env, settings, seeds=seeds, device=device)
    for _ in progress(learner, "Training", settings.updates):
        pass
    return learner.policies()
