"""The Gymnasium interfaces, in which one controller plays every agent for the mean reward."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import MultiDiscrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from coalition_envs.core.arguments import checked_actions, whole_number
from coalition_envs.core.game import Game, Observations
from coalition_envs.core.interface import METADATA, GameInterface

Flags = NDArray[np.bool_]


class ControllerGame(GameInterface, gymnasium.Env[Observations, Any]):
    """One copy of a game: ``Box(agents, features)`` in, ``MultiDiscrete`` out."""

    metadata = METADATA

    def __init__(self, game: Game, max_cycles: int = 1, render_mode: str | None = None) -> None:
        super().__init__(game, max_cycles, render_mode)
        self.observation_space = self._box(len(game.agents), game.n_features)
        self.action_space = MultiDiscrete([game.n_actions] * len(game.agents))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        super().reset(seed=seed)
        observations = self.simulator.reset([self.np_random], 1, options)
        self._show()
        return observations[0], {}

    def step(self, action: Any) -> tuple[Observations, float, bool, bool, dict[str, Any]]:
        agents = self.game.agents
        actions = checked_actions(action, (len(agents),), agents, self.game.n_actions)
        observations, rewards, done = self.simulator.step(actions)
        self._show()
        return observations[0], float(rewards.sum()) / len(agents), done, False, {}

    def state(self) -> Observations:
        """All agents' observations, end to end."""
        return self.simulator.observations.reshape(-1)

    def render(self) -> Any:
        return self._frame(self.render_mode)


class VectorGame(GameInterface, VectorEnv[Observations, Any, Any]):
    """``num_envs`` copies of a game, stepped as one array. All their episodes end together.

    Gymnasium's default ``autoreset_mode``, ``"NextStep"``, spends a step on every reset, which is
    half of all steps when episodes last one round. ``"SameStep"`` spends none.
    """

    def __init__(
        self,
        game: Game,
        num_envs: int = 1,
        max_cycles: int = 1,
        render_mode: str | None = None,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
    ) -> None:
        super().__init__(game, max_cycles, render_mode)
        self.num_envs = whole_number("num_envs", num_envs, 1)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {**METADATA, "autoreset_mode": self.autoreset_mode}
        single = ControllerGame(game)
        self.single_observation_space = single.observation_space
        self.single_action_space = single.action_space
        self.observation_space = batch_space(single.observation_space, num_envs)
        self.action_space = batch_space(single.action_space, num_envs)
        self._streams: list[np.random.Generator] = []

    def reset(
        self, *, seed: int | Sequence[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        """Start an episode in every copy. One seed for all copies is faster than one for each."""
        if options and not np.all(options.get("reset_mask", True)):
            raise ValueError("the copies run in lockstep, so reset_mask must select all of them")
        if isinstance(seed, Sequence):
            if len(seed) != self.num_envs:
                raise ValueError(f"give one seed, or {self.num_envs}, not {len(seed)}")
            self._streams = [np.random.default_rng(one) for one in seed]
        elif seed is not None or not self._streams:
            super().reset(seed=seed)
            self._streams = [self.np_random]
        copies = self.num_envs // len(self._streams)
        observations = self.simulator.reset(self._streams, copies, options)
        self._show()
        return observations, {}

    def step(
        self, actions: Any
    ) -> tuple[Observations, NDArray[np.float64], Flags, Flags, dict[str, Any]]:
        never = np.zeros(self.num_envs, bool)
        ended = bool(self._streams) and not self.simulator.running
        if ended and self.autoreset_mode is AutoresetMode.NEXT_STEP:
            return self.reset()[0], np.zeros(self.num_envs), never.copy(), never, {}

        agents = self.game.agents
        shape = (self.num_envs, len(agents))
        actions = checked_actions(actions, shape, agents, self.game.n_actions)
        observations, rewards, done = self.simulator.step(actions)
        self._show()
        infos: dict[str, Any] = {}
        if done and self.autoreset_mode is AutoresetMode.SAME_STEP:
            infos = {"final_obs": observations, "_final_obs": ~never}
            infos |= {"final_info": {}, "_final_info": ~never}
            observations = self.reset()[0]
        return observations, rewards.mean(axis=1), np.full(self.num_envs, done), never, infos

    def state(self) -> Observations:
        """``(num_envs, agents * features)``: each copy's observations, end to end."""
        return self.simulator.observations.reshape(self.num_envs, -1)

    def render(self) -> Any:
        return tuple(self._frame(self.render_mode, copy) for copy in range(self.num_envs))
