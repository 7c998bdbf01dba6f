"""Games with planted coalitions. Importing this registers them with PettingZoo and Gymnasium.

>>> from coalition_envs import hierarchical
>>> env = hierarchical.parallel_env()
>>> env.unwrapped.structure.groups[0]
('agent_0', 'agent_1', 'agent_2', 'agent_3')
"""

from coalition_envs import covert, hierarchical, oracle, swap
from coalition_envs.core.game import Game
from coalition_envs.core.membership import Structure
from coalition_envs.core.simulator import Simulator
from coalition_envs.registry import GAMES, register_games

__all__ = [
    "GAMES",
    "Game",
    "Simulator",
    "Structure",
    "covert",
    "hierarchical",
    "oracle",
    "register",
    "swap",
]


def register(framework: str) -> tuple[str, ...]:
    """Register the games with a framework that has its own registry; return their names."""
    from coalition_envs.frameworks import register as register_with

    return register_with(framework)


register_games()
