"""AgileRL: a shared network sees its agents one after another, in the caller's dict order."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Self

import numpy as np
from agilerl.utils.algo_utils import get_vect_dim
from agilerl.wrappers.agent import AgentWrapper

from coalition_probe.capture.arrays import Array, flatten_features
from coalition_probe.capture.hooks import collected
from coalition_probe.capture.layers import find_layer
from coalition_probe.capture.recorder import Recorder
from coalition_probe.capture.rows import CaptureError, Cell
from coalition_probe.integrations.intercept import intercepted

# One call of get_action: whose rows, what they saw, and their hidden states by layer.
_Choice = tuple[list[Cell], dict[str, Array], dict[str, dict[str, Array]]]


class AgileRLProbe(Recorder):
    """Records a multi-agent algorithm (IPPO, MADDPG, MATD3) whenever it acts in ``env``.

    ::

        with AgileRLProbe(algorithm, env, layer="encoder.model") as probe:
            algorithm.test(env)     # or a training loop

    Args:
        algorithm: One member of a population. Its clones are not recorded.
        env: An AgileRL vector env, or a PettingZoo parallel env.
        layer: A path within each actor, at or below a ``.model``; or a list of them.
        **options: ``on_repeat``, ``stream_to``, ``chunk_samples`` and ``provenance``, as for
            ``Recorder``.
    """

    def __init__(
        self, algorithm: Any, env: Any, layer: str | Sequence[str], **options: Any
    ) -> None:
        super().__init__(algorithm.agent_ids, layers=layer, **options)
        self.provenance.setdefault("framework", "agilerl")
        for network, actor in algorithm.actors.items():
            for name in self.layers:
                find_layer(actor, name, f"the actor {network!r}")
        self._algorithm = algorithm
        self._env = env
        self._chosen: list[_Choice] = []
        self._dead: dict[str, Array] = {}
        self._patches = ExitStack()

    def __enter__(self) -> Self:
        actors = [self._algorithm]
        if isinstance(self._algorithm, AgentWrapper):
            # Your loop calls the wrapper, and AgileRL's own loops call what it wraps.
            actors.append(self._algorithm.agent)
        for acting in actors:
            self._patches.enter_context(intercepted(acting, "get_action", self._get_action))
        self._patches.enter_context(intercepted(self._env, "step", self._env_step))
        self._patches.enter_context(intercepted(self._env, "reset", self._env_reset))
        return self

    def __exit__(self, kind: object, *rest: object) -> None:
        self._patches.close()
        super().__exit__(kind, *rest)

    def _get_action(
        self, get_action: Any, obs: Mapping[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        if self.ledger.pauses:
            return get_action(obs, *args, **kwargs)
        algorithm = self._algorithm
        envs = get_vect_dim(obs, algorithm.possible_observation_spaces)
        seen = {agent: flatten_features(obs[agent], (envs,)) for agent in obs}
        # The vector env shows a dead agent an observation of NaNs.
        alive = {agent: ~np.isnan(rows).all(axis=1) for agent, rows in seen.items()}
        # On the step after its death it is still shown its final observation.
        acting = {agent: alive[agent] & ~self._dead.get(agent, np.False_) for agent in alive}

        def acting_rows(arrays: Mapping[str, Array]) -> dict[str, Array]:
            return {a: rows[acting[a]] for a, rows in arrays.items() if acting[a].any()}

        members: dict[str, list[str]] = {}
        for agent in obs:
            members.setdefault(algorithm.get_network_id(agent), []).append(agent)
        # Actors are hooked call by call, since a mutation replaces them.
        with ExitStack() as hooks:
            copies = {
                network: hooks.enter_context(collected(algorithm.actors[network], self.layers))
                for network in members
            }
            result = get_action(obs, *args, **kwargs)
        hidden: dict[str, dict[str, Array]] = {layer: {} for layer in self.layers}
        for network, agents in members.items():
            living = np.concatenate([alive[agent] for agent in agents])
            for layer, batches in copies[network].items() if living.any() else ():
                rows = _all_rows(batches, living, f"layer {layer!r} of the actor {network!r}")
                by_agent = rows.reshape(len(agents), envs, -1)
                hidden[layer] |= acting_rows(dict(zip(agents, by_agent, strict=True)))
        cells = [(env, agent) for agent in seen for env in np.flatnonzero(acting[agent]).tolist()]
        self._chosen = [*self._chosen[-1:], (cells, acting_rows(seen), hidden)]
        return result

    def _env_step(self, step: Any, *args: Any, **kwargs: Any) -> Any:
        chosen, self._chosen = self._chosen, []
        # With nothing chosen, another member of the population or a random warm-up is acting.
        if chosen:
            cells, seen, _ = chosen[-1]
            with self.step(cells, observations=seen):
                for *_, hidden in chosen:
                    for layer, arrays in hidden.items():
                        self.add(arrays, layer=layer)
        result = step(*args, **kwargs)
        # A flag is NaN for an agent that was not in the step.
        flags = {
            agent: np.add(result[2][agent], result[3][agent], dtype=float) for agent in result[2]
        }
        ended = np.all([flag != 0 for flag in flags.values()], axis=0)
        for agent, flag in flags.items():
            self._dead[agent] = (self._dead.get(agent, np.False_) | (flag > 0)) & ~ended
        self.end_episode(ended)
        return result

    def _env_reset(self, reset: Any, *args: Any, **kwargs: Any) -> Any:
        self._chosen, self._dead = [], {}
        self.end_episode()
        return reset(*args, **kwargs)


def _all_rows(batches: list[Array], living: Array, whose: str) -> Array:
    """One row for each flag in ``living``. ``AsyncAgentsWrapper`` leaves out the dead ones."""
    count = sum(map(len, batches))
    if count not in (len(living), living.sum()):
        raise CaptureError(
            f"{whose} gave {count} rows instead of {len(living)}. AgileRL fires hooks only at and "
            "below a `.model`, such as 'encoder.model'"
        )
    given = np.concatenate(batches).reshape(count, -1)
    if count == len(living):
        return given
    rows = np.zeros((len(living), given.shape[1]), given.dtype)
    rows[living] = given
    return rows
