import tracemalloc

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.tensorboard import SummaryWriter

from coalition_baselines.scorecard.synthetic import episode_index
from coalition_probe import Monitor, Recording, track

PHASES = (300, [(0, 1, 2), (3, 4, 5)]), (300, [(0, 1), (2, 3, 4, 5)])


@pytest.mark.parametrize("chunk", [1, 25, 600])
def test_chunks_of_any_size_give_tracks_answer_one_window_later(run_of, chunk):
    states, monitor = run_of(*PHASES), Monitor(window=100)
    buffer, heard = np.empty_like(states[:chunk]), []
    for start in range(0, 600, chunk):
        buffer[:] = states[start : start + chunk]
        heard += [(change, start) for change in monitor.update(buffer)]
    [(change, when)] = heard
    assert (change,) == track(states, window=100).changes
    assert change.moved == ("agent_2",)
    assert when < change.sample + 100


def test_episode_numbers_may_restart_with_each_chunk(run_of):
    monitor = Monitor(window=100)
    for part in np.split(run_of(*PHASES), 30):
        monitor.update(Recording(part, index=episode_index([4] * 5)))
    assert [change.moved for change in monitor.changes] == [("agent_2",)]


def test_memory_stays_bounded():
    rng, monitor = np.random.default_rng(0), Monitor(window=200, stride=200, history=5)
    held = []
    tracemalloc.start()
    for _ in range(40):
        monitor.update(rng.normal(size=(200, 3, 16)))
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] - held[9] < 10 * 200 * 3 * 16 * 8
    assert [window.start for window in monitor.timeline.windows] == list(range(7000, 8000, 200))


def test_it_logs_to_a_function_and_to_tensorboard(run_of, tmp_path):
    logged = {}
    Monitor(window=100, log=logged.__setitem__).update(run_of(*PHASES))
    assert logged[100]["coalitions/affiliated"] == 6
    assert (logged[300]["coalitions/changes"], logged[600]["coalitions/changes"]) == (0, 1)

    with SummaryWriter(tmp_path) as writer:
        Monitor(window=100, log=writer).update(run_of(*PHASES))
    events = EventAccumulator(str(tmp_path)).Reload().Scalars("coalitions/count")
    assert {e.step: e.value for e in events} == {
        s: v["coalitions/count"] for s, v in logged.items()
    }


def test_a_chunk_that_does_not_fit_is_refused_and_nothing_is_lost(run_of):
    states, monitor = run_of(*PHASES), Monitor(window=100)
    monitor.update(states[:250])
    with pytest.raises(ValueError, match="units of 'agent_0': 2 in this chunk, 3 before"):
        monitor.update(states[250:, :, :2])
    with pytest.raises(ValueError, match="'stranger' was not in the first chunk"):
        monitor.update({"agent_0": states[250:, 0], "stranger": states[250:, 1]})
    assert [change.moved for change in monitor.update(states[250:])] == [("agent_2",)]
