"""Who moves whom: the effect of each agent's action on every other agent's hidden state."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from coalition_probe.capture.arrays import Array
from coalition_probe.capture.recorder import Recorder
from coalition_probe.controls.contrasts import Contrast, inside_against_boundary, standing_out
from coalition_probe.controls.interventions import intervene
from coalition_probe.controls.stage import MAX_STEPS, MakeEnv, MakePolicy, staged
from coalition_probe.information.inputs import check_count
from coalition_probe.report.plain import json_ready, number, printable
from coalition_probe.report.summary import MOST_LINES, count

EPISODES = 64
HORIZON = 8


@dataclass(frozen=True, eq=False, repr=False)
class Influence:
    """A directed graph of effects. An effect of 1 leaves a state unrelated to what it was.

    Attributes:
        agents: The names along both axes.
        effects: ``(episodes, targets, sources)``, one measurement from each episode.
        alpha: The chance that ``edges`` holds any edge that does not really stand out.
    """

    agents: tuple[str, ...]
    effects: Array
    alpha: float = 0.05

    @cached_property
    def matrix(self) -> Array:
        """``[i, j]`` is the mean effect of agent j's action on agent i. The diagonal is zero."""
        return self.effects.mean(axis=0)

    @cached_property
    def stderr(self) -> Array:
        """The standard error of each entry of ``matrix``."""
        return self.effects.std(axis=0, ddof=1) / np.sqrt(len(self.effects))

    @cached_property
    def edges(self) -> list[tuple[str, str]]:
        """The (source, target) pairs whose effect stands out from the target's other sources."""
        sources, targets = np.nonzero(standing_out(self.effects, self.alpha).T)
        return [(self.agents[j], self.agents[i]) for j, i in zip(sources, targets, strict=True)]

    def contrast(self, members: Iterable[str]) -> Contrast:
        """Test whether influence inside a group exceeds influence across its boundary."""
        members = set(map(str, members))
        if strangers := sorted(members - set(self.agents)):
            raise ValueError(f"there are no agents {strangers}; they are {list(self.agents)}")
        if not 2 <= len(members) < len(self.agents):
            raise ValueError("a group needs at least two members, and one agent outside it")
        inside = np.array([agent in members for agent in self.agents])
        return inside_against_boundary(self.effects, inside)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for strict JSON."""
        fields = ("agents", "matrix", "stderr", "edges", "alpha")
        values = {name: getattr(self, name) for name in fields}
        return json_ready({**values, "episodes": len(self.effects)})

    def __repr__(self) -> str:
        return f"<Influence: {self._headline()}>"

    def __str__(self) -> str:
        lines = [f"{self._headline()}. The mean effect is {number(self._mean_effect())}."]
        for source, target in self.edges[:MOST_LINES]:
            entry = self.agents.index(target), self.agents.index(source)
            size = f"{number(self.matrix[entry])} +/- {self.stderr[entry]:.2g}"
            lines.append(f"  {printable(source)} -> {printable(target)}  {size}")
        if len(self.edges) > MOST_LINES:
            lines.append(f"  and {len(self.edges) - MOST_LINES:,} more")
        return "\n".join(lines)

    def _headline(self) -> str:
        edges, agents = count(len(self.edges), "edge"), count(len(self.agents), "agent")
        return f"{edges} among {agents}, from {count(len(self.effects), 'episode')}"

    def _mean_effect(self) -> float:
        return float(self.matrix.sum()) / max(len(self.agents) * (len(self.agents) - 1), 1)


def influence(
    make_env: MakeEnv,
    make_policy: MakePolicy,
    probe: Recorder,
    *,
    n_episodes: int = EPISODES,
    seed: int = 0,
    horizon: int = HORIZON,
    alpha: float = 0.05,
    max_steps: int = MAX_STEPS,
    layer: str | None = None,
    rows: Any = None,
    reset_options: Mapping[str, Any] | None = None,
) -> Influence:
    """Replay seeded episodes with one action changed, and see whose hidden state moves.

    >>> graph = influence(make_env, make_policy, Probe(policies, "encoder"))  # doctest: +SKIP
    >>> graph.edges  # doctest: +SKIP
    [('speaker_0', 'listener_0')]

    Args:
        make_env: Returns a PettingZoo parallel env. It is called for every replay, and the envs
            are closed. If they are dear to build, return the same one each time: it stays open.
        make_policy: ``make_policy(seed)`` returns ``act(observations) -> actions`` for one episode.
            It reuses the probed modules, and resets only randomness and recurrent state. An
            ``act`` with a parameter named ``infos`` is given those too.
        probe: A ``Probe``, or a ``Recorder`` that ``act`` adds to. Its recording is left as it is.
        n_episodes: Each is played once, once more as a check, and once for each agent.
        horizon: An effect is the largest change within this many steps of the changed action.
        alpha: The error rate for ``edges``, over the whole graph.
        max_steps: Longer episodes are cut off here.
        layer: Which to measure, if the probe has several.
        rows: The order of a shared policy's batch, as for ``probe.watch``.
        reset_options: Passed to every ``env.reset``.

    Raises:
        ReplayError: If the same seeds do not give the same episode.
    """
    check_settings(n_episodes, horizon, alpha)
    rng = np.random.default_rng(seed)
    options = {"max_steps": max_steps, "layer": layer, "rows": rows, "reset_options": reset_options}
    with staged(make_env, make_policy, probe, **options) as stage:
        rollouts = stage.roll_out(n_episodes, rng)
        effects = intervene(stage, rollouts, n_episodes, horizon, rng)
    return Influence(rollouts.recording.agents, effects, alpha)


def check_settings(n_episodes: int, horizon: int, alpha: float) -> None:
    """Refuse settings that no measurement can have, before any episode is played."""
    check_count("n_episodes", n_episodes, 2)
    check_count("horizon", horizon, 1)
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1, not {alpha!r}")
