"""Holding replays against the episodes that they repeat, and refusing those that stray."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from coalition_probe.capture.arrays import Array
from coalition_probe.capture.recording import Recording
from coalition_probe.controls.actions import ROUNDING, same_action
from coalition_probe.controls.stage import Actions, Rollouts, Stage
from coalition_probe.controls.yardstick import Yardstick

_ENV = (
    "the env does not replay: with the same seed and the same actions, {what}. All its randomness "
    "must follow from reset(seed=...). If it draws something when it is built, build it once and "
    "pass `lambda: env`"
)
_POLICY = (
    "the policy does not replay: with the same seed and the same observations, {what}. "
    "make_policy(seed) must start from new recurrent state and draw from a generator made from "
    "that seed; dropout and learning must be off (module.eval())"
)
_EITHER = (
    "the env or the policy does not replay: with the same seeds, {what}. All their randomness must "
    "follow from reset(seed=...) and make_policy(seed), and no state may outlast an episode"
)


class ReplayError(ValueError):
    """The same seeds did not give the same episode, so a difference would prove nothing."""


class Difference(NamedTuple):
    """A replay against its original. Each array is ``(steps, agents)``."""

    change: Array  # by the yardstick; 0 unless the agent has a state in both
    in_one_only: Array  # whether the agent has a state in just one of the two


class Original:
    """One kind of state, hidden or observed, as it was in the first playing of each episode."""

    def __init__(self, recording: Recording, tables: Mapping[str, Array]) -> None:
        self._yardstick = Yardstick(tables, recording.present)
        self._observed = tables is recording.observations
        self._recording = recording

    def differences(self, number: int, replays: Recording, spans: list[range]) -> list[Difference]:
        """Compare each play in ``replays``, over its span of steps, with episode ``number``."""
        start, stop = np.searchsorted(self._recording.index[:, 1], [number, number + 1])
        original, replayed = self._dense(self._recording, slice(start, stop)), self._dense(replays)
        steps = np.concatenate(spans)
        plays = np.repeat(np.arange(len(spans)), list(map(len, spans)))
        before, was_there = _at(original, np.full(len(steps), number), steps)
        after, is_there = _at(replayed, plays, steps)
        change = self._yardstick.change(before, after) * (was_there & is_there)
        ends = np.cumsum(list(map(len, spans)))[:-1]
        return list(map(Difference, np.split(change, ends), np.split(was_there ^ is_there, ends)))

    def _dense(self, recording: Recording, rows: slice = slice(None)) -> tuple[Array, ...]:
        index = recording.index[rows]
        tables = (recording.observations or {}) if self._observed else recording
        values = self._yardstick.side_by_side({a: tables[a][rows] for a in tables}, len(index))
        nobody = np.zeros(recording.samples, bool)
        present = [recording.present.get(agent, nobody)[rows] for agent in self._yardstick.agents]
        return _moments(index[:, 1], index[:, 2]), values, np.stack(present, axis=1)


class Referee:
    """Knows how each episode went, and whether a replay of it went the same way."""

    def __init__(self, rollouts: Rollouts) -> None:
        recording = rollouts.recording
        require_finite(recording)
        self.agents = recording.agents
        self.episodes = rollouts.episodes
        self.hidden = Original(recording, recording)
        self._seen = Original(recording, recording.observations) if recording.observations else None

    def rehearse(self, stage: Stage, number: int, stop: int) -> None:
        """Replay an episode unchanged up to ``stop``, and refuse it unless all is as before.

        The env is given the original actions, so that any fault can be laid on env or policy.
        """
        episode = self.episodes[number]
        replay = stage.play(episode.seeds, episode.repeat, stop=stop)
        recording = stage.take()
        if self._seen:
            [difference] = self._seen.differences(number, recording, [range(stop)])
            self._refuse(difference, 0, "saw something else", _ENV)
        blame = _POLICY if self._seen else _EITHER
        [difference] = self.hidden.differences(number, recording, [range(stop)])
        self._refuse(difference, 0, "had another hidden state", blame)
        self._check_actions(number, replay.actions, blame)

    def check_lead_up(
        self, number: int, actions: Sequence[Actions], step: int, difference: Difference
    ) -> None:
        """Refuse a replay that had strayed by ``step``, the first step of ``difference``."""
        self._check_actions(number, actions[: step + 1], _EITHER)
        at_step = Difference(difference.change[:1], difference.in_one_only[:1])
        self._refuse(at_step, step, "had another hidden state", _EITHER)

    def _check_actions(self, number: int, actions: Sequence[Actions], blame: str) -> None:
        for step, (was, now) in enumerate(
            zip(self.episodes[number].actions, actions, strict=False)
        ):
            for agent, action in was.items():
                if agent not in now or not same_action(action, now[agent]):
                    what = f"{str(agent)!r} chose another action at step {step}"
                    raise ReplayError(blame.format(what=what))

    def _refuse(self, difference: Difference, first_step: int, did: str, blame: str) -> None:
        strays = np.argwhere((difference.change > 0) | difference.in_one_only)
        if len(strays):
            step, agent = strays[0]
            did = "was alive in one run only" if difference.in_one_only[step, agent] else did
            what = f"{self.agents[agent]!r} {did} at step {first_step + step}"
            raise ReplayError(blame.format(what=what))


def require_finite(recording: Recording) -> None:
    """Refuse hidden states between which no distance is defined."""
    for agent, states in recording.items():
        if not np.isfinite(states).all():
            raise ValueError(f"the hidden states of {agent!r} hold NaN or infinity")


def require_same_observations(original: Recording, replay: Recording) -> None:
    """Refuse replays with the original actions in which the agents saw something else."""
    if original.agents != replay.agents or not np.array_equal(original.index, replay.index):
        raise ReplayError(_ENV.format(what="an episode ended at another step"))
    for agent, seen in (original.observations or {}).items():
        again = (replay.observations or {})[agent]
        if not np.allclose(seen, again, rtol=ROUNDING, atol=0, equal_nan=True):
            raise ReplayError(_ENV.format(what=f"{agent!r} saw something else"))


def _moments(plays: Array, steps: Array) -> Array:
    """One number for each (play, step), in the order of a recording's rows."""
    return plays.astype(np.int64) << 32 | steps


def _at(dense: tuple[Array, ...], plays: Array, steps: Array) -> tuple[Array, Array]:
    """The values and presence flags at these moments. Nobody is present where there is no row."""
    moments, values, present = dense
    if not len(moments):
        return np.zeros((len(steps), values.shape[1])), np.zeros(
            (len(steps), present.shape[1]), bool
        )
    wanted = _moments(plays, steps)
    rows = np.searchsorted(moments, wanted).clip(max=len(moments) - 1)
    return values[rows], present[rows] & (moments[rows] == wanted)[:, None]
