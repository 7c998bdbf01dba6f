"""Changing one action in a replayed episode, and measuring what it does to everyone else."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from coalition_probe.capture.arrays import Array
from coalition_probe.controls.actions import other_action
from coalition_probe.controls.replay import Referee, require_finite
from coalition_probe.controls.stage import Actions, Episode, Rollouts, Stage, Turn
from coalition_probe.progress import progress

# How many other episodes are searched for an action that the agent really plays.
DONORS = 32


def intervene(
    stage: Stage, rollouts: Rollouts, n_episodes: int, horizon: int, rng: np.random.Generator
) -> Array:
    """``(n_episodes, targets, sources)`` effects in the first episodes of ``rollouts``.

    Each agent's action is changed at one step of each episode, so the cost is linear in the
    episodes' length. An effect is 0 where the source never acts before the episode's last step.
    """
    referee = Referee(rollouts)
    effects = np.zeros((n_episodes, len(referee.agents), len(referee.agents)))
    # Spread evenly, so that every part of an episode gets its share of the changes. All sources
    # take the same place in one episode, which lets their effects be compared like with like.
    places = (rng.permutation(n_episodes) + rng.random(n_episodes)) / n_episodes
    for number in progress(range(n_episodes), "Changing actions"):
        episode = rollouts.episodes[number]
        moments = _moments_to_change(episode, referee.agents, places[number])
        length = len(episode.actions)
        spans = [range(step, min(step + horizon + 1, length)) for _, step in moments.values()]
        referee.rehearse(stage, number, max((span.stop for span in spans), default=length))
        if not moments:
            continue

        replays = []
        for (agent, step), span in zip(moments.values(), spans, strict=True):
            steer = partial(_steer, episode, agent, step, rollouts.episodes, rng)
            replays.append(stage.play(episode.seeds, steer, record_from=step, stop=span.stop))
        recording = stage.take()
        require_finite(recording)
        differences = referee.hidden.differences(number, recording, spans)
        for source, span, replay, difference in zip(
            moments, spans, replays, differences, strict=True
        ):
            referee.check_lead_up(number, replay.actions, span.start, difference)
            # To die or be spared is a full change. The end of the whole episode is no one's.
            change = difference.change + difference.in_one_only
            played = len(replay.actions) - span.start
            effects[number, :, source] = change[1:played].max(axis=0, initial=0)
            effects[number, source, source] = 0
    return effects


def _moments_to_change(
    episode: Episode, agents: Sequence[str], place: float
) -> dict[int, tuple[Any, int]]:
    """For each agent's number, its key in the env and the step at ``place`` among its turns."""
    turns: dict[Any, list[int]] = {}
    for step, actions in enumerate(episode.actions[:-1]):
        for agent in actions:
            turns.setdefault(agent, []).append(step)
    numbers = {agent: number for number, agent in enumerate(agents)}
    return {
        numbers[str(agent)]: (agent, steps[int(place * len(steps))])
        for agent, steps in turns.items()
        if str(agent) in numbers
    }


def _steer(
    episode: Episode,
    agent: Any,
    step: int,
    donors: Sequence[Episode],
    rng: np.random.Generator,
    turn: Turn,
) -> Actions:
    """The original actions but for one.

    Holding the later ones keeps the effect direct: it cannot travel through a third agent's
    reaction, or grow as the two runs drift apart.
    """
    actions = episode.repeat(turn)
    if turn.step == step and agent in actions:
        usual = _usual_actions(agent, step, donors, rng)
        space = turn.env.action_space(agent)
        actions[agent] = other_action(actions[agent], usual, space, turn.mask(agent), rng)
    return actions


def _usual_actions(
    agent: Any, step: int, episodes: Sequence[Episode], rng: np.random.Generator
) -> Iterator[Any]:
    """What ``agent`` played at this step in episodes drawn at random."""
    for number in rng.integers(len(episodes), size=DONORS):
        actions = episodes[number].actions
        if step < len(actions) and agent in actions[step]:
            yield actions[step][agent]
