"""A population's trained networks, as an ordinary torch module that a ``Probe`` can record."""

import math
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from coalition_baselines.learners.spaces import Spaces
from coalition_baselines.learners.threads import threads_for

Act = Callable[..., dict[str, Any]]


def _own(values: Tensor) -> nn.Parameter:
    return nn.Parameter(values.detach().clone(memory_format=torch.contiguous_format))


class StackedLinear(nn.Module):
    """A separate linear layer for each agent: ``(..., agents, in) -> (..., agents, out)``."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.weight = _own(weight)  # (agents, out, in)
        self.bias = _own(bias)  # (agents, out)

    def reset_parameters(self) -> None:
        """Draw new weights as ``nn.Linear`` does; untrained controls call this."""
        bound = 1 / math.sqrt(self.weight.shape[-1])
        nn.init.uniform_(self.weight, -bound, bound)
        nn.init.uniform_(self.bias, -bound, bound)

    def forward(self, inputs: Tensor) -> Tensor:
        by_agent = inputs.reshape(-1, *inputs.shape[-2:]).transpose(0, 1)
        outputs = torch.baddbmm(self.bias.unsqueeze(1), by_agent, self.weight.mT)
        return outputs.transpose(0, 1).reshape(*inputs.shape[:-1], -1)

    def of_agent(self, row: int) -> nn.Linear:
        _, outputs, inputs = self.weight.shape
        linear = nn.Linear(inputs, outputs, device="meta")  # meta: draws no random numbers
        linear.weight = _own(self.weight[row])
        linear.bias = _own(self.bias[row])
        return linear


class Policy(nn.Module):
    """Independent ReLU networks, one per agent: ``(..., agents, features) -> logits``.

    The layers are named ``linear1``, ``hidden1`` (its ReLU), ``linear2``, ``hidden2``, ... and
    ``logits``. Each gives ``(..., agents, units)``.

    Attributes:
        agents: The agents' names, in the order of the agent axis.
        layer: The name of the last hidden layer, the usual one to probe.
    """

    def __init__(self, spaces: Spaces, layers: Sequence[tuple[Tensor, Tensor]]) -> None:
        super().__init__()
        self.spaces = spaces
        self.agents = spaces.agents
        for depth, (weight, bias) in enumerate(layers[:-1], 1):
            self.add_module(f"linear{depth}", StackedLinear(weight, bias))
            self.add_module(f"hidden{depth}", nn.ReLU())
        self.logits = StackedLinear(*layers[-1])
        self.layer = f"hidden{len(layers) - 1}"

    def forward(self, features: Tensor) -> Tensor:
        for module in self.children():
            features = module(features)
        return features

    def per_agent(self) -> dict[str, nn.Sequential]:
        """A copy as one plain ``nn.Sequential`` per agent, with the same layer names."""
        return {
            agent: nn.Sequential(
                OrderedDict(
                    (name, module.of_agent(row) if isinstance(module, StackedLinear) else nn.ReLU())
                    for name, module in self.named_children()
                )
            )
            for row, agent in enumerate(self.agents)
        }

    @torch.no_grad()
    def choose(
        self,
        features: np.ndarray,
        rng: np.random.Generator | None = None,
        forbidden: np.ndarray | None = None,
    ) -> np.ndarray:
        """Actions ``(..., agents)``: sampled with ``rng``, or the likeliest ones without it."""
        inputs = torch.as_tensor(features).to(self.logits.weight)
        with threads_for(inputs.numel() * self.logits.weight.shape[-1]):
            logits = self(inputs).float().cpu().numpy()
        if rng is not None:
            logits = logits + rng.gumbel(size=logits.shape)
        if forbidden is not None:
            logits = np.where(forbidden, -np.inf, logits)
        return logits.argmax(axis=-1)

    def make_policy(self, seed: int, *, greedy: bool = False) -> Act:
        """``act(observations) -> actions`` for a PettingZoo loop, ``influence`` or ``audit``.

        Every call draws the same amount of randomness, so two replays with one seed differ only
        where their observations do. Pass the infos too if the env keeps action masks there.
        """
        rng = None if greedy else np.random.default_rng(seed).spawn(1)[0]  # not the env's stream

        def act(
            observations: Mapping[str, Any], infos: Mapping[str, Any] | None = None
        ) -> dict[str, Any]:
            features, forbidden = self.spaces.encode(observations, infos)
            return self.spaces.decode(self.choose(features, rng, forbidden).tolist(), observations)

        return act
