"""The games as TorchRL envs."""

from functools import partial
from typing import Any

from torchrl.envs import EnvBase, PettingZooWrapper, SerialEnv

from coalition_envs.frameworks import parallel_env


def make_env(
    game: str,
    num_envs: int | None = None,
    *,
    seed: int | None = None,
    return_state: bool = False,
    device: Any = None,
    **arguments: Any,
) -> EnvBase:
    """One copy of ``game``, or a batch of ``num_envs``. All agents are in the group ``"agent"``.

    An episode is one round unless ``max_cycles`` says otherwise, so pass
    ``break_when_any_done=False`` to ``rollout``.
    """
    if num_envs is None:
        env = PettingZooWrapper(
            parallel_env(game, **arguments),
            categorical_actions=True,
            return_state=return_state,
            device=device,
        )
    else:
        one = partial(make_env, game, return_state=return_state, device=device, **arguments)
        env = SerialEnv(num_envs, one)
    if seed is not None:
        env.set_seed(seed)
    return env
