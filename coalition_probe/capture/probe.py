"""Recording a layer of torch policies while they act."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from coalition_probe.capture.layers import find_layer
from coalition_probe.capture.recorder import Recorder, layer_names
from coalition_probe.capture.rows import Source

if TYPE_CHECKING:
    from torch import Tensor, nn


class Probe(Recorder):
    """Records a layer of each agent's policy, for as long as its ``with`` block lasts.

    >>> with Probe(policies, layer="encoder.1") as probe:  # doctest: +SKIP
    ...     env = probe.watch(env)
    ...     run_episodes(env, policies)
    >>> probe.recording["agent_0"].shape  # doctest: +SKIP
    (150, 32)

    The block may be nested or entered again; the recording grows until ``clear()``.

    Args:
        policies: Agent to module (a dict or ``nn.ModuleDict``), or one module for all agents.
        layer: A dotted path as in ``named_modules``, or a list of them. ``"fc:input"`` is what
            ``fc`` receives; ``"net:key"`` and ``"net:1.0"`` pick a part of a dict or tuple.
        agents: With one module, the agents that its batch holds, in order; it is the default for
            ``rows``. With ``agent_axis`` the module is a stack of policies along that axis.
        **options: ``agent_axis``, ``on_repeat``, ``on_missing``, ``stream_to``,
            ``chunk_samples`` and ``provenance``, as for ``Recorder``.
    """

    def __init__(
        self,
        policies: Mapping[Any, nn.Module] | nn.Module,
        layer: str | Sequence[str],
        *,
        agents: Iterable[Any] | None = None,
        **options: Any,
    ) -> None:
        import torch

        layers = layer_names(layer)
        self.policies = dict(policies) if isinstance(policies, torch.nn.ModuleDict) else policies
        if isinstance(self.policies, Mapping):
            if agents is not None or options.get("agent_axis") is not None:
                raise ValueError("agents and agent_axis describe one module, not a dict of them")
            self._modules = list(self.policies.values())
            self._taps = _taps_per_agent(self.policies, layers)
            super().__init__(list(self.policies), layers=layers, **options)
            # The order of a dict says nothing about the rows of a module that agents share.
            self.ledger.rules = replace(self.ledger.rules, default_rows=None)
        else:
            self._modules = [self.policies]
            for name in layers:
                find_layer(self.policies, name)
            super().__init__(agents, layers=layers, **options)
            self._taps = [(self.policies, self.ledger.source(name)) for name in layers]
        self.provenance.setdefault("policy", type(self._modules[0]).__name__)
        self.provenance.setdefault("torch", str(torch.__version__))
        self.ledger.open = False
        self._depth = 0
        self._hooks = ExitStack()

    def __enter__(self) -> Self:
        from coalition_probe.capture.hooks import eager, tapped

        if not self._depth:
            with ExitStack() as hooks:
                hooks.enter_context(eager(self._modules))
                for policy, source in self._taps:
                    hooks.enter_context(tapped(policy, str(source.layer), self._taker(source)))
                self._hooks = hooks.pop_all()
            self.ledger.open = True
            self.ledger.update_listening()
        self._depth += 1
        return self

    def __exit__(self, kind: object, *rest: object) -> None:
        self._depth -= 1
        if not self._depth:
            try:
                self._hooks.close()
                super().__exit__(kind, *rest)
            finally:
                self.ledger.open = self.ledger.listening = False

    def _taker(self, source: Source) -> Callable[[Tensor], None]:
        from coalition_probe.capture.tensors import copy_out

        def take(tensor: Tensor) -> None:
            ledger = self.ledger
            if ledger.listening:
                ledger.capture(source, copy_out(tensor))

        return take


def _taps_per_agent(
    policies: Mapping[Any, nn.Module], layers: Sequence[str]
) -> list[tuple[nn.Module, Source]]:
    """One policy and source for each distinct module: agents may share a policy, or part of one."""
    taps = []
    for layer in layers:
        users: dict[nn.Module, list[Any]] = {}
        for agent, policy in policies.items():
            module, _ = find_layer(policy, layer, f"the policy of {agent!r}")
            users.setdefault(module, []).append(agent)
        taps += [(policies[a[0]], Source(layer, tuple(map(str, a)))) for a in users.values()]
    return taps
