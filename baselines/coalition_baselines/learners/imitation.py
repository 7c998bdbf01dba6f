"""Supervised training of the negative control (section 3.2): each agent copies its oracle."""

from collections.abc import Sequence

import numpy as np
import torch

from coalition_baselines.learners.networks import Networks, seed_streams
from coalition_baselines.learners.policy import Policy
from coalition_baselines.learners.reinforce import Settings
from coalition_baselines.learners.spaces import Spaces
from coalition_baselines.learners.threads import threads_for
from coalition_envs.oracle import Oracle
from coalition_probe.progress import progress

# The paper gives no settings for this training.
IMITATION = Settings(updates=2000, batch=64, learning_rate=3e-3)


def imitate(
    game: Oracle,
    settings: Settings = IMITATION,
    *,
    seeds: Sequence[int] = (0,),
    device: str | torch.device = "cpu",
) -> list[Policy]:
    """Minimise each agent's cross-entropy with its oracle's labels; one policy per seed.

    Of ``settings``, this uses ``updates``, ``batch``, ``hidden``, ``gain`` and ``learning_rate``.
    """
    if not isinstance(game, Oracle):
        raise TypeError(f"only an Oracle game has labels to imitate, not {game!r}")
    weight_streams, input_streams = seed_streams(seeds, 2)
    spaces = Spaces.uniform(game.agents, game.n_features, game.n_actions)
    networks = Networks(spaces, settings.hidden, weight_streams, device, settings.gain)
    for update in progress(range(settings.updates), "Imitating"):
        observations = np.concatenate([game.deal(rng, settings.batch) for rng in input_streams])
        labels = networks.from_copies(game.labels(observations, round=update), np.int64)
        with threads_for(networks.parameters.numel() * settings.batch):
            inputs, logits = networks.forward(networks.from_copies(observations))
            one_hot = torch.zeros_like(logits).scatter_(1, labels, 1)
            networks.backward(inputs, (logits.softmax(1) - one_hot) / settings.batch)
            networks.descend(settings.learning_rate)
    return networks.policies()
