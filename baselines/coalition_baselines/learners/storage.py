"""Policies on disk, as safetensors files: weights and names only, so loading runs no code."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from pettingzoo import ParallelEnv
from torch import Tensor

from coalition_baselines.learners.policy import Policy
from coalition_baselines.learners.spaces import Spaces
from coalition_probe.files import new_file

FORMAT = "hidden-coalitions policy"
VERSION = 1


def save_policy(policy: Policy, path: str | PathLike[str], *, overwrite: bool = False) -> None:
    """Write ``policy`` to ``path``. An existing file is kept unless ``overwrite`` is set."""
    description = {"version": VERSION, "agents": policy.agents, "plain": policy.spaces.plain}
    tensors = {name: tensor.cpu().contiguous() for name, tensor in policy.state_dict().items()}
    with new_file(Path(path), overwrite=overwrite) as draft:
        draft.write_bytes(safetensors.torch.save(tensors, {FORMAT: json.dumps(description)}))


def load_policy(path: str | PathLike[str], env: ParallelEnv[Any, Any, Any] | None = None) -> Policy:
    """Read a file written by ``save_policy``.

    ``env`` is needed if the policy's env had other than vector observations and one ``Discrete``
    action space for all agents. When given, it is checked against the policy.
    """
    try:
        with safetensors.safe_open(path, "pt") as file:
            description = json.loads((file.metadata() or {})[FORMAT])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if description["version"] > VERSION:
            raise ValueError(f"{path} was saved by a newer release; upgrade hidden-coalitions")
        agents, plain = tuple(description["agents"]), description["plain"]
        names = [*(f"linear{depth}" for depth in range(1, len(tensors) // 2)), "logits"]
        layers = [(tensors[f"{name}.weight"], tensors[f"{name}.bias"]) for name in names]
    except (safetensors.SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is not a saved policy, or is damaged ({error!r})") from error
    if not _fit_together(layers, len(agents)):
        raise ValueError(f"{path} is damaged: the shapes of its layers do not fit together")

    saved = (agents, layers[0][0].shape[2], layers[-1][0].shape[1])
    if env is None and not plain:
        raise ValueError(f"{path} needs its env's spaces: call load_policy(path, env)")
    spaces = Spaces.uniform(*saved) if env is None else Spaces.of(env)
    offered = (spaces.agents, spaces.n_features, spaces.n_actions)
    if offered != saved:
        raise ValueError(
            f"{path} does not fit the env: its agents, features and actions are {saved}, "
            f"and the env's are {offered}"
        )
    return Policy(spaces, layers)


def _fit_together(layers: list[tuple[Tensor, Tensor]], n_agents: int) -> bool:
    if len(layers) < 2 or any(weight.ndim != 3 for weight, _ in layers):
        return False
    widths = [layers[0][0].shape[2], *(weight.shape[1] for weight, _ in layers)]
    return all(
        weight.shape == (n_agents, out, inputs) and bias.shape == (n_agents, out)
        for (weight, bias), inputs, out in zip(layers, widths, widths[1:], strict=False)
    )
