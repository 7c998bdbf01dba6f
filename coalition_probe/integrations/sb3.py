"""Stable-Baselines3 on a SuperSuit vector env, whose rows are agents, one env after another."""

from collections.abc import Sequence
from contextlib import ExitStack
from itertools import compress
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from coalition_probe.capture.arrays import Array, flatten_features
from coalition_probe.capture.hooks import collected
from coalition_probe.capture.recorder import Recorder


class SB3Probe(Recorder, BaseCallback):
    """A callback that records the rollouts of an on-policy algorithm, such as PPO or A2C.

    ::

        with SB3Probe(layer="mlp_extractor.policy_net") as probe:
            model.learn(10_000, callback=probe)

    Args:
        layer: A path within ``model.policy``, or a list of them.
        agents: The env's ``possible_agents``. Needed only when its copies are in other processes.
        black_death: Whether an observation of zeros means that the agent is dead, as it does
            under SuperSuit's ``black_death_v3``.
        **options: ``stream_to``, ``chunk_samples`` and ``provenance``, as for ``Recorder``.
    """

    def __init__(
        self,
        layer: str | Sequence[str],
        *,
        agents: Sequence[str] | None = None,
        black_death: bool = False,
        **options: Any,
    ) -> None:
        Recorder.__init__(self, layers=layer, **options)
        BaseCallback.__init__(self)
        self.provenance.setdefault("framework", "stable-baselines3")
        self._declared = None if agents is None else list(agents)
        self._black_death = black_death
        self._hooks = ExitStack()
        self._copies: dict[str, list[Array]] = {}

    def _on_training_start(self) -> None:
        if not isinstance(self.model, OnPolicyAlgorithm):
            raise TypeError(
                f"{type(self.model).__name__} explores without running its policy, so its "
                "rollouts have gaps. Probe model.policy around your own loop of model.predict"
            )
        found = _supersuit_agents(self.training_env)
        agents = self._declared or found
        if agents is None:
            raise ValueError("cannot find the env's agents; pass agents=env.possible_agents")
        if found not in (None, agents):
            raise ValueError(f"agents is {agents}, but the env's rows are {found}")
        envs, rest = divmod(self.training_env.num_envs, len(agents))
        if rest:
            raise ValueError(
                f"the vector env has {self.training_env.num_envs} rows, which is no multiple of "
                f"{len(agents)} agents"
            )
        self._cells = [(env, agent) for env in range(envs) for agent in agents]
        self._alive = np.ones((envs, len(agents)), bool)
        self.end_episode()

    def _on_rollout_start(self) -> None:
        self._hooks.close()
        self._copies = self._hooks.enter_context(collected(self.model.policy, self.layers))

    def update_locals(self, locals_: dict[str, Any]) -> None:
        # This runs before any callback's on_step, and so before an evaluation can use the policy.
        # The pass that chose the actions is therefore the latest.
        super().update_locals(locals_)
        self._latest = {layer: kept[-1] for layer, kept in self._copies.items() if kept}
        for kept in self._copies.values():
            kept.clear()

    def _on_step(self) -> bool:
        seen = flatten_features(self.locals["obs_tensor"], (len(self._cells),))
        acting = self._alive.ravel()
        if self._black_death:
            acting = acting & seen.any(axis=1)
        if rows := list(compress(self._cells, acting.tolist())):
            kept = slice(None) if len(rows) == len(acting) else acting
            with self.step(rows, observations=seen[kept]):
                for layer, array in self._latest.items():
                    self.add(array[kept], layer=layer)
        if np.count_nonzero(dones := self.locals["dones"]):
            self._alive &= ~dones.astype(bool).reshape(self._alive.shape)
            ended = ~self._alive.any(axis=1)
            self._alive[ended] = True
            self.end_episode(ended)
        return True

    def _on_rollout_end(self) -> None:
        self._hooks.close()

    def _on_training_end(self) -> None:
        self.__exit__(None)

    def __exit__(self, kind: object, *rest: object) -> None:
        self._hooks.close()
        super().__exit__(kind, *rest)


def _supersuit_agents(env: Any) -> list[str] | None:
    while hasattr(env, "venv"):
        env = env.venv
    env = getattr(env, "vec_envs", [env])[0]
    return list(env.par_env.possible_agents) if hasattr(env, "par_env") else None
