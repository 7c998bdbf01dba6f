import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from coalition_probe.capture import steplog
from coalition_probe.capture.recorder import Recorder
from coalition_probe.capture.recording import Recording
from coalition_probe.capture.rows import CaptureError
from coalition_probe.capture.storage import read_chunks

AGENTS = ("ann", "bob", "cat")


def record(recorder, hidden, **declared):
    with recorder.step(**declared):
        recorder.add(hidden)


def test_arrays_are_copied_and_keep_their_precision():
    recorder, buffer = Recorder(), np.zeros(2, np.int64)
    for value in (1, 2):
        buffer[:] = value
        record(recorder, {0: buffer, 1: [value / 3] * 5}, observations={0: buffer, 1: value})
    record(recorder, {0: np.full(2, 0.5), 1: np.zeros(5)}, observations={0: buffer, 1: 0})
    assert recorder.recording["0"].tolist() == [[1, 1], [2, 2], [0.5, 0.5]]
    assert recorder.recording["1"][:, 0].tolist() == [1 / 3, 2 / 3, 0]
    assert recorder.recording.observations["1"].tolist() == [[1], [2], [0]]


def test_an_agent_that_has_been_seen_is_expected_until_rows_says_otherwise():
    recorder, row = Recorder(), np.ones(2)
    record(recorder, {"ann": row})
    record(recorder, {"ann": row, "bob": row})
    with pytest.raises(CaptureError, match="'bob'"):
        record(recorder, {"ann": row})
    record(recorder, {"ann": row}, rows=["ann"])
    assert recorder.recording.present["bob"].tolist() == [False, True, False]


def test_ending_episodes():
    recorder = Recorder(AGENTS)
    for envs in ([1], np.array([True, False]), None, []):
        record(recorder, np.ones((2, 3, 4)), envs=2)
        recorder.end_episode(envs)
        recorder.end_episode(envs)
    episodes, steps = recorder.recording.index[:, 1:].reshape(4, 2, 2).T
    assert episodes.tolist() == [[0, 0, 1, 2], [0, 1, 1, 2]]
    assert steps.tolist() == [[0, 1, 0, 0], [0, 0, 1, 0]]
    for flags in (np.uint8([0, 1]), [0.0, 1.0], [0, 0, 1]):
        with pytest.raises(ValueError, match="booleans"):
            recorder.end_episode(flags)


@pytest.mark.parametrize(
    ("hidden", "declared", "message"),
    [
        ({"ann": np.ones(3)}, {"observations": {"ann": 1}}, "3 values in this step and 2 before"),
        ({"ann": np.ones(2)}, {}, "at every step or at none"),
        ({"ann": np.ones(2)}, {"observations": {"ann": "text"}}, "real numbers"),
        ({"ann": np.ones(2)}, {"observations": {"ann": 1}, "done": [0, 1]}, "2 flags"),
        ({"ann": np.ones(0)}, {}, "empty"),
        ({}, {"observations": {"ann": 1}}, "did not fire"),
        ({"ann": np.ones(2), "bob": np.ones(2)}, {"observations": {"ann": 1}}, "lack 'bob'"),
        ({"ann": np.ones(2)}, {"observations": {"ann": 1}, "rows": []}, "names no agent"),
    ],
)
def test_a_bad_step_is_refused_and_leaves_the_rest_intact(hidden, declared, message):
    recorder = Recorder()
    record(recorder, {"ann": np.ones(2)}, observations={"ann": 1})
    with pytest.raises(ValueError, match=message):
        record(recorder, hidden, **declared)
    record(recorder, {"ann": np.ones(2)}, observations={"ann": 1})
    assert recorder.recording.index[:, 2].tolist() == [0, 1]


@pytest.mark.parametrize(
    "arguments",
    [
        {"on_repeat": "first"},
        {"on_missing": "skip"},
        {"agents": "ann"},
        {"agents": [1, "1"]},
        {"agent_axis": 0},
        {"layers": []},
        {"chunk_samples": 0},
    ],
)
def test_bad_arguments(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        Recorder(**arguments)


def test_adding_outside_a_step_is_an_error():
    with pytest.raises(CaptureError, match="belongs inside"):
        Recorder().add({"ann": np.ones(2)})


@pytest.mark.parametrize("seed", range(5))
def test_a_rollout_equals_its_steps(seed):
    rng = np.random.default_rng(seed)
    hidden, seen = rng.normal(size=(9, 2, 3, 4)), rng.normal(size=(9, 2, 3))
    done, present = rng.random((9, 2)) < 0.3, rng.random((9, 2, 3)) < 0.7
    present[:, :, 0] = True
    whole, stepwise = Recorder(AGENTS), Recorder(AGENTS)
    for part in (slice(4), slice(4, 9)):
        whole.extend(hidden[part], observations=seen[part], done=done[part], present=present[part])
    for t, mask in enumerate(present):
        rows = [(env, AGENTS[agent]) for env, agent in np.argwhere(mask)]
        record(stepwise, hidden[t][mask], rows=rows, observations=seen[t][mask], done=done[t])
    hidden[:] = 0
    assert whole.recording == stepwise.recording


def test_a_rollout_of_the_wrong_shape():
    with pytest.raises(ValueError, match=r"not \(steps, envs, 3 agents"):
        Recorder(AGENTS).extend(np.ones((5, 3, 4, 2)))
    with pytest.raises(ValueError, match="needs their order"):
        Recorder().extend(np.ones((5, 2, 3, 2)))
    with pytest.raises(ValueError, match=r"see \['bob', 'cat'\]"):
        Recorder(AGENTS).extend({"ann": np.ones((5, 2, 3))})
    with pytest.raises(ValueError, match="done has shape"):
        Recorder(AGENTS).extend(np.ones((5, 2, 3, 2)), done=np.ones((2, 5)))


def test_aside_leaves_the_recording_and_the_stream_alone(tmp_path):
    recorder = Recorder(AGENTS, stream_to=tmp_path, chunk_samples=1)
    record(recorder, np.ones((3, 2)))
    with recorder.paused(), recorder.aside():
        record(recorder, np.zeros((3, 7)))
        recorder.clear()
        record(recorder, np.zeros((3, 5)))
        assert recorder.recording["ann"].shape == (1, 5)
    record(recorder, np.ones((3, 2)))
    assert recorder.recording.index[:, 2].tolist() == [0, 1]
    assert len(list(tmp_path.iterdir())) == 2


def test_a_stream_equals_the_same_run_in_memory(tmp_path):
    layers = ["../up", "fc:input"]
    streamed = Recorder(AGENTS, layers=layers, stream_to=tmp_path / "run", chunk_samples=4)
    kept = Recorder(AGENTS, layers=layers)
    for recorder in (streamed, kept):
        with recorder:
            for step in range(10):
                with recorder.step(AGENTS[: 1 + step // 4], done=step % 3 == 2):
                    for width, layer in enumerate(layers, 1):
                        recorder.add(np.full((1 + step // 4, width), step), layer=layer)
    assert streamed.recordings == kept.recordings
    folder = tmp_path / "run" / "layer-..%2Fup"
    assert [chunk.samples for chunk in read_chunks(folder)] == [4, 4, 2]
    with pytest.raises(ValueError, match="several layers"):
        Recording.load(tmp_path / "run")
    with pytest.raises(FileExistsError, match="not empty"):
        Recorder(stream_to=tmp_path / "run")
    with pytest.raises(CaptureError, match="never erased"):
        streamed.clear()


def test_two_streams_cannot_share_a_folder(tmp_path):
    first, second = (Recorder(AGENTS, stream_to=tmp_path, chunk_samples=1) for _ in range(2))
    record(first, np.ones((3, 2)))
    with pytest.raises(FileExistsError, match="another run"):
        record(second, np.zeros((3, 2)))
    assert first.recording["ann"].all()


def test_a_stream_does_not_grow_in_memory(tmp_path):
    recorder, sizes = Recorder(AGENTS, stream_to=tmp_path, chunk_samples=100), []
    tracemalloc.start()
    for _ in range(2):
        for _ in range(1000):
            record(recorder, np.ones((3, 64)), done=True)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < 0.05 * 1000 * 3 * 64 * 8


def test_a_killed_process_leaves_its_finished_chunks(tmp_path):
    script = """
import itertools, sys
from coalition_probe.capture.recorder import Recorder
recorder = Recorder(stream_to=sys.argv[1], chunk_samples=10)
for step in itertools.count():
    with recorder.step():
        recorder.add({"ann": [step]})
    if step == 35:
        print(flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        run.kill()
    (tmp_path / ".draft-cut").mkdir()
    (tmp_path / ".draft-cut" / "chunk-00000099.safetensors").write_bytes(b"half a chunk")
    recording = Recording.load(tmp_path)
    assert recording.samples >= 30
    assert recording.samples % 10 == 0
    assert_array_equal(recording["ann"][:, 0], np.arange(recording.samples))


@pytest.mark.parametrize("limit", ["_MAX_PLANS", "_MAX_PILE_BYTES"])
def test_the_limits_of_the_log_do_not_show_in_the_recording(monkeypatch, limit):
    def run():
        recorder = Recorder()
        for step in range(20):
            rows = AGENTS[: 1 + step // 4 % 3]
            record(recorder, np.full((len(rows), 2), step), rows=rows, done=step % 7 == 0)
        return recorder.recording

    expected = run()
    monkeypatch.setattr(steplog, limit, 1)
    assert run() == expected
