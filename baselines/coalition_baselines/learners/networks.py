"""A network for every seed and agent, trained as one stack of small matrices.

Networks this small spend their time in per-call overhead, so all of them share each call, and
the backward pass is written out: autograd would cost several times the arithmetic. The tests hold
the result against autograd and ``torch.optim.Adam``.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coalition_baselines.learners.policy import Policy
from coalition_baselines.learners.spaces import Spaces

ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0}
# Tensors start on multiples of this, so that each element meets the same vector instructions
# whichever seeds it is stacked with.
ALIGNMENT = 64


def seed_streams(seeds: Sequence[int], purposes: int) -> list[list[np.random.Generator]]:
    """For each purpose, an independent generator per seed."""
    if np.ndim(seeds) != 1 or len(seeds) == 0 or np.asarray(seeds).dtype.kind not in "iu":
        raise ValueError(f"seeds must be a sequence of one or more integers, not {seeds!r}")
    if min(seeds) < 0:
        raise ValueError(f"seeds must not be negative, but one is {min(seeds)}")
    spawned = [np.random.default_rng(seed).spawn(purposes) for seed in seeds]
    return [list(streams) for streams in zip(*spawned, strict=True)]


class Networks:
    """ReLU networks, seed by seed and agent by agent. Values are ``(networks, units, batch)``."""

    def __init__(
        self,
        spaces: Spaces,
        hidden: Sequence[int],
        streams: Sequence[np.random.Generator],
        device: str | torch.device,
        gain: float = 1.0,
    ) -> None:
        self.spaces = spaces
        self.device = torch.device(device)
        self._on_cpu = self.device.type == "cpu"
        self._n_seeds, self._n_agents = len(streams), len(spaces.agents)
        self._count = self._n_seeds * self._n_agents
        layers = list(pairwise([spaces.n_features, *hidden, spaces.n_actions]))
        shapes = [(self._count, out, width) for inputs, out in layers for width in (inputs, 1)]
        self.parameters, values = _carve(shapes, self.device)
        self.gradients, gradients = _carve(shapes, self.device)
        self.layers = list(zip(values[::2], values[1::2], strict=True))
        self.layer_gradients = list(zip(gradients[::2], gradients[1::2], strict=True))
        self._mean, self._square = (torch.zeros_like(self.gradients) for _ in range(2))
        self._steps = 0
        self._adam_steps = torch.zeros((), dtype=torch.float32, device=self.device)

        for (inputs, _), layer in zip(layers, self.layers, strict=True):
            for tensor in layer:  # as torch.nn.Linear draws them
                shape = (self._n_agents, *tensor.shape[1:])
                draws = [stream.uniform(-1, 1, shape) for stream in streams]
                tensor.copy_(torch.from_numpy(np.concatenate(draws) / math.sqrt(inputs)))
            layer[0].mul_(gain)

    def from_copies(self, values: NDArray[Any], dtype: Any = None) -> Tensor:
        """``(seeds * batch, agents, ...)`` as a tensor ``(networks, units, batch)``."""
        batch = len(values) // self._n_seeds
        by_seed = values.reshape(self._n_seeds, batch, -1).swapaxes(1, 2)
        stacked = np.ascontiguousarray(by_seed, dtype).reshape(self._count, -1, batch)
        tensor = torch.from_numpy(stacked)
        return tensor if self._on_cpu else tensor.to(self.device)

    def to_copies(self, values: Tensor) -> NDArray[Any]:
        """``(networks, units, batch)`` as an array ``(seeds, batch, agents, units)``."""
        array = (values if self._on_cpu else values.cpu()).numpy()
        return array.reshape(self._n_seeds, self._n_agents, *array.shape[1:]).transpose(0, 3, 1, 2)

    def forward(self, features: Tensor) -> tuple[list[Tensor], Tensor]:
        """Each layer's input, which ``backward`` needs, and the logits."""
        inputs = [features]
        for weight, bias in self.layers[:-1]:
            inputs.append(_affine(weight, bias, inputs[-1]).relu_())
        return inputs, _affine(*self.layers[-1], inputs[-1])

    def backward(self, inputs: Sequence[Tensor], error: Tensor) -> None:
        """Add to the gradients, given the loss's gradient in the logits."""
        # With a batch of one, as in the paper, broadcasting is three times faster than ``bmm``.
        single = error.shape[2] == 1
        for depth in reversed(range(len(self.layers))):
            weight_gradient, bias_gradient = self.layer_gradients[depth]
            add_product = weight_gradient.addcmul_ if single else weight_gradient.baddbmm_
            add_product(error, inputs[depth].mT)
            bias_gradient.add_(error if single else error.sum(2, keepdim=True))
            if depth > 0:
                weight = self.layers[depth][0]
                error = (weight * error).sum(1).unsqueeze_(2) if single else weight.mT @ error
                error.mul_(inputs[depth].sign())

    def descend(self, learning_rate: float) -> None:
        """One step of Adam, which uses up the gradients."""
        if self._steps % 100 == 0:
            # Moments that get no gradient decay into subnormal numbers, at which CPUs are many
            # times slower. Both floors are far too small to show beside Adam's epsilon.
            self._mean.masked_fill_(self._mean.abs() < 1e-25, 0)
            self._square.clamp_min_(1e-32)
        self._steps += 1
        # The kernel behind torch.optim.Adam(fused=True), whose wrapper costs more than it does.
        torch._fused_adam_(
            [self.parameters],
            [self.gradients],
            [self._mean],
            [self._square],
            [],
            [self._adam_steps.fill_(self._steps)],
            lr=learning_rate,
            amsgrad=False,
            maximize=False,
            **ADAM,
        )
        self.gradients.zero_()

    def policies(self) -> list[Policy]:
        """A copy of the networks as they are now, one ``Policy`` per seed, on the CPU."""
        if not self.parameters.isfinite().all():
            raise ValueError(
                "training diverged: lower the learning rate, or scale the rewards down"
            )
        by_seed = [
            [tensor.cpu().split(self._n_agents) for tensor in (weight, bias[:, :, 0])]
            for weight, bias in self.layers
        ]
        return [
            Policy(self.spaces, [(weights[seed], biases[seed]) for weights, biases in by_seed])
            for seed in range(self._n_seeds)
        ]


def _affine(weight: Tensor, bias: Tensor, inputs: Tensor) -> Tensor:
    if inputs.shape[2] == 1 and weight.stride(1) == 1:  # the same product, in its fast orientation
        return torch.baddbmm(bias.mT, inputs.mT, weight.mT).mT
    return torch.baddbmm(bias, weight, inputs)


def _carve(shapes: Sequence[tuple[int, ...]], device: torch.device) -> tuple[Tensor, list[Tensor]]:
    """One flat tensor of zeros, and a ``(networks, rows, columns)`` view into it for each shape.

    Each matrix has its longer side contiguous, since that is the side that gets vectorised.
    """
    lengths = [ALIGNMENT * math.ceil(math.prod(shape) / ALIGNMENT) for shape in shapes]
    flat = torch.zeros(sum(lengths), dtype=torch.float32, device=device)
    views = []
    for part, (count, rows, columns) in zip(flat.split(lengths), shapes, strict=True):
        strides = (1, rows) if rows > columns > 1 else (columns, 1)
        views.append(part.as_strided((count, rows, columns), (rows * columns, *strides)))
    return flat, views
