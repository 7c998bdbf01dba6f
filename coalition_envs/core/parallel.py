"""The PettingZoo interfaces: parallel, and AEC on top of it."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import NDArray
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import parallel_to_aec_wrapper

from coalition_envs.core.arguments import checked_action
from coalition_envs.core.game import Actions, Game
from coalition_envs.core.interface import METADATA, GameInterface

Observation = NDArray[np.float32]
Infos = dict[str, dict[str, Any]]
AECGame: TypeAlias = AECEnv[str, Observation, Any]


class ParallelGame(GameInterface, ParallelEnv[str, Observation, Any]):
    """One copy of a game. Episodes end by termination, and infos are always empty."""

    def __init__(self, game: Game, max_cycles: int = 1, render_mode: str | None = None) -> None:
        super().__init__(game, max_cycles, render_mode)
        self.metadata = {**METADATA, "name": f"{game.name}_v0", "is_parallelizable": True}
        self.agents: list[str] = []
        self.observation_spaces = {agent: self._box(game.n_features) for agent in game.agents}
        self.action_spaces = {agent: Discrete(game.n_actions) for agent in game.agents}
        self.state_space = self._box(len(game.agents) * game.n_features)
        self._valid_actions = frozenset(range(game.n_actions))
        self._rng: np.random.Generator | None = None
        self._seeded = False

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Observation], Infos]:
        """Start an episode. A seed restarts the random stream, but not the count of rounds.

        ``options={"round": n, "frozen": True}`` sets that count and holds it.
        """
        if seed is not None or self._rng is None:
            self._rng = np.random.default_rng(seed)
            self._seeded = seed is not None
        observations = self.simulator.reset([self._rng], 1, options)
        agents = self.agents = self.possible_agents.copy()
        self._show()
        return dict(zip(agents, observations[0], strict=False)), {agent: {} for agent in agents}

    def step(
        self, actions: dict[str, Any]
    ) -> tuple[dict[str, Observation], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        agents = self.agents
        if not agents:
            raise RuntimeError("call reset() before step(): no episode is running")
        observations, rewards, done = self.simulator.step(self._as_array(actions))
        if done:
            self.agents = []
        self._show()
        return (
            dict(zip(agents, observations[0], strict=False)),
            dict(zip(agents, rewards[0].tolist(), strict=False)),
            dict.fromkeys(agents, done),
            dict.fromkeys(agents, False),
            {agent: {} for agent in agents},
        )

    def _as_array(self, actions: Mapping[str, Any]) -> Actions:
        if not isinstance(actions, Mapping):
            raise TypeError(f"actions must map agent names to actions, not {type(actions)}")
        if actions.keys() != self.action_spaces.keys():
            missing = [agent for agent in self.agents if agent not in actions]
            if missing:
                raise ValueError(f"no action was given for {', '.join(missing)}")
            unknown = [agent for agent in actions if agent not in self.action_spaces]
            raise ValueError(f"actions were given for agents that are not in the game: {unknown}")
        values = [actions[agent] for agent in self.agents]
        plain = {int, np.int64, np.int32}.issuperset(map(type, values))
        if not (plain and self._valid_actions.issuperset(values)):
            n_actions = self.game.n_actions
            values = [checked_action(agent, actions[agent], n_actions) for agent in self.agents]
        return np.array([values], np.intp)

    def state(self) -> Observation:
        """All agents' observations, end to end. It holds no more of the truth than they do."""
        return self.simulator.observations.reshape(-1)

    def render(self, mode: str | None = None) -> Any:
        """The latest round. ``mode`` overrides ``render_mode``; RLlib passes it."""
        return self._frame(mode or self.render_mode)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Vectorisers make their copies by pickling one env, which may have been reset already.
        # Unless a seed asked for that stream, each copy must go its own way.
        self.__dict__.update(state)
        if self._rng is not None and not self._seeded:
            self._rng = np.random.default_rng()
            self.simulator.streams = [self._rng]


class _TurnByTurn(parallel_to_aec_wrapper[str, Observation, Any]):
    """PettingZoo's conversion, checking each action on the turn that plays it.

    It also checks the order of calls itself: PettingZoo's wrapper for that would triple the cost.
    """

    def __init__(self, env: ParallelGame) -> None:
        super().__init__(env)
        self.agents: list[str] = []
        self._n_actions = env.game.n_actions

    def agent_iter(self, max_iter: int = 2**63) -> Any:
        if not hasattr(self, "agent_selection"):
            raise RuntimeError("call reset() before agent_iter(): no episode has started")
        return super().agent_iter(max_iter)

    def step(self, action: Any) -> None:
        if not self.agents:
            raise RuntimeError("call reset() before step(): no episode is running")
        agent = self.agent_selection
        if not self.terminations[agent]:
            action = checked_action(agent, action, self._n_actions)
        elif action is not None:
            raise ValueError(f"the episode is over for {agent}, so its action must be None")
        super().step(action)


def as_aec(env: ParallelGame) -> AECGame:
    """The AEC form of a game: agents choose in turn, and none sees a choice before all have."""
    return _TurnByTurn(env)
