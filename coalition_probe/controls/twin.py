"""The untrained twin: what a population shows before it has learned anything."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from coalition_probe.capture.probe import Probe
from coalition_probe.capture.recording import Recording
from coalition_probe.controls.replay import require_same_observations
from coalition_probe.controls.stage import MakeEnv, MakePolicy, Rollouts, Stage, staged
from coalition_probe.information.inputs import check_count
from coalition_probe.progress import progress

if TYPE_CHECKING:
    from torch import Tensor, nn

    Policies = Mapping[Any, nn.Module] | nn.Module


def reinitialised(policies: Policies, seed: int = 0) -> Any:
    """A copy of one module, or of a dict of them, with newly drawn weights.

    Each module's ``reset_parameters`` draws them. A parameter that no such method sets is drawn
    from a normal distribution with its own mean and spread. What the policies share, the copies
    share; torch's global random state is left as it was.
    """
    import torch

    originals = _together(policies)
    # Recurrent state that a module keeps as an attribute may hang on a graph, and refuse copying.
    memo: dict[int, Any] = {
        id(value): value.detach().clone()
        for module in originals.modules()
        for value in vars(module).values()
        if isinstance(value, torch.Tensor) and not value.is_leaf
    }
    twins = copy.deepcopy(originals, memo)
    weights = [
        (original, twin)
        for original, twin in zip(originals.parameters(), twins.parameters(), strict=True)
        if twin.is_floating_point() and twin.numel()
    ]
    with torch.no_grad(), torch.random.fork_rng():
        # Not the seed itself: seed 0 would redraw the very weights of a policy built under seed 0.
        torch.manual_seed(int(np.random.default_rng(seed).integers(2**63)))
        for _, twin in weights:
            twin.fill_(torch.nan)  # so that what is never reset can be told afterwards
        # Parents last, as in construction, so that their way of starting a child prevails.
        for module in reversed(list(twins.modules())):
            for name in ("reset_parameters", "_reset_parameters"):
                if callable(reset := getattr(module, name, None)):
                    reset()
        for original, twin in weights:
            if twin.isnan().any():
                twin.copy_(_drawn_like(original))
    return dict(zip(policies, twins, strict=True)) if isinstance(policies, Mapping) else twins[0]


@contextmanager
def untrained(policies: Policies, seed: int = 0) -> Iterator[None]:
    """Inside the block, the modules compute with the weights of a ``reinitialised`` copy.

    Any loop that calls them then runs the twin, with recurrent state of its own. Their own weights
    and buffers are set aside and never written to.
    """
    ours = _tensors(policies)
    theirs = _tensors(reinitialised(policies, seed))
    own_values = [tensor.data for tensor in ours]
    try:
        for tensor, twin in zip(ours, theirs, strict=True):
            tensor.data = twin.data
        yield
    finally:
        for tensor, values in zip(ours, own_values, strict=True):
            tensor.data = values


def untrained_twin(
    make_env: MakeEnv,
    make_policy: MakePolicy,
    probe: Probe,
    *,
    n_episodes: int,
    seed: int = 0,
    **options: Any,
) -> tuple[Recording, Recording]:
    """Record the policies, and untrained copies of them on the very same observations.

    A grouping that both recordings show needs no learning to explain it. The arguments, with
    ``max_steps``, ``layer``, ``rows`` and ``reset_options``, are those of ``influence``.
    """
    if not isinstance(probe, Probe):
        raise TypeError(f"an untrained twin needs a Probe of torch modules, not {probe!r}")
    check_count("n_episodes", n_episodes, 1)
    rng = np.random.default_rng(seed)
    with staged(make_env, make_policy, probe, **options) as stage:
        rollouts = stage.roll_out(n_episodes, rng)
        return rollouts.recording, replay_untrained(stage, probe, rollouts, seed)


def replay_untrained(stage: Stage, probe: Probe, rollouts: Rollouts, seed: int) -> Recording:
    """The twin's recording. The env is given the original actions, and the twin's are ignored."""
    with untrained(probe.policies, seed):
        for episode in progress(rollouts.episodes, "Replaying untrained"):
            stage.play(episode.seeds, episode.repeat, stop=len(episode.actions))
    twin = stage.take()
    require_same_observations(rollouts.recording, twin)
    twin.provenance["weights"] = "untrained"
    return twin


def _drawn_like(values: Tensor) -> Tensor:
    """Normal draws with the mean and spread of ``values``. Infinite ones are masks, and stay."""
    finite = values.isfinite()
    numbers = values[finite].float()
    drawn = values.clone()
    if len(numbers) > 1:
        drawn[finite] = numbers.normal_(numbers.mean().item(), numbers.std().item()).to(values)
    return drawn


def _together(policies: Policies) -> nn.ModuleList:
    from torch import nn

    modules = list(policies.values()) if isinstance(policies, Mapping) else [policies]
    for module in modules:
        if not isinstance(module, nn.Module):
            raise TypeError(f"an untrained twin needs torch modules, not a {type(module).__name__}")
    return nn.ModuleList(modules)


def _tensors(policies: Policies) -> list[Tensor]:
    modules = _together(policies)
    return [*modules.parameters(), *modules.buffers()]
