import numpy as np
import pytest
import safetensors.numpy
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from coalition_probe.capture.recording import Recording
from coalition_probe.readers.activations import read

STATES = np.random.default_rng(0).normal(size=(24, 11, 6)).astype(np.float32)
AGENTS = {f"agent_{number}": STATES[:, number].copy() for number in range(11)}
EPISODES = np.repeat([70, 5, 31], 8)
INDEX = np.stack([np.zeros(24, int), np.repeat([0, 1, 2], 8), np.tile(np.arange(8), 3)], axis=1)
FILES = ["a.npz", "packed.npz", "a.npy", "a.safetensors", "a.pt", "stacked.pt", "recording"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A folder with the same activations in every format."""
    folder = tmp_path_factory.mktemp("saved")
    backwards = dict(reversed(AGENTS.items()))
    np.savez(folder / "a.npz", **backwards, seed=3)
    np.savez_compressed(folder / "packed.npz", hidden=STATES)
    np.save(folder / "a.npy", STATES)
    safetensors.numpy.save_file(AGENTS, folder / "a.safetensors")
    tensors = {name: torch.tensor(array) for name, array in backwards.items()}
    torch.save({**tensors, "run": "first"}, folder / "a.pt")
    torch.save(torch.tensor(STATES), folder / "stacked.pt")
    Recording(AGENTS).save(folder / "recording")
    (folder / "folder").mkdir()
    for name, array in AGENTS.items():
        np.save(folder / "folder" / name, array)
    return folder


@pytest.mark.parametrize("name", [*FILES, "folder"])
def test_every_format_gives_the_same_recording_in_natural_order(saved, name):
    assert read(saved / name) == (Recording(AGENTS), None)


@pytest.mark.parametrize("name", [*FILES, "folder"])
def test_episodes_and_context_from_other_files(saved, name, tmp_path):
    np.save(tmp_path / "ids.npy", EPISODES)
    np.savez(tmp_path / "more.npz", cue=STATES[:, 0, :2], weather=["wet", "dry"] * 12)
    sources = [f"{tmp_path}/more.npz:cue", f"{tmp_path}/more.npz:weather"]
    recording, context = read(saved / name, episodes=tmp_path / "ids.npy", given=sources)
    assert recording == Recording(AGENTS, index=INDEX)
    np.testing.assert_array_equal(context, np.column_stack([STATES[:, 0, :2], [1, 0] * 12]))


@pytest.mark.parametrize(
    "ids",
    [
        EPISODES,
        EPISODES.astype(np.uint64) + 2**63,
        EPISODES.astype(str),
        EPISODES[:, None].astype(float),
    ],
)
def test_episodes_and_context_in_the_same_file(tmp_path, ids):
    np.savez(tmp_path / "a.npz", **AGENTS, ids=ids, cue=np.arange(24, dtype=np.uint8) * 3)
    recording, context = read(tmp_path / "a.npz", episodes="ids", given="cue")
    assert recording == Recording(AGENTS, index=INDEX)
    np.testing.assert_array_equal(context[:, 0], np.arange(24) * 3)


def test_a_file_of_ids_inside_the_folder_is_not_an_agent(tmp_path):
    for name, array in {**AGENTS, "ids": EPISODES}.items():
        np.save(tmp_path / name, array)
    for source in ("ids", tmp_path / "ids.npy"):
        assert read(tmp_path, episodes=source).recording == Recording(AGENTS, index=INDEX)


def test_a_rollout_buffer_keeps_each_env_and_episode_apart(tmp_path):
    ids = np.array([[0, 0], [0, 1], [1, 1], [1, 2]])
    buffer = STATES[:8].reshape(4, 2, 11, 6)
    np.savez(tmp_path / "a.npz", hidden=buffer.swapaxes(0, 1), ids=ids.T)
    recording = read(tmp_path / "a.npz", axes="envs,steps,agents,units", episodes="ids").recording
    np.testing.assert_array_equal(recording["agent_3"], STATES[:8, 3])
    env, episode, step = recording.index.T
    assert env.tolist() == [0, 1] * 4
    assert episode.tolist() == [0, 1, 0, 2, 3, 2, 3, 4]
    assert step.tolist() == [0, 0, 1, 0, 0, 1, 1, 0]


@pytest.mark.parametrize(
    "extra",
    [{"ids": EPISODES}, {"rewards": STATES[:, 0]}, {"names": np.full((24, 2), "x")}],
    ids=lambda extra: next(iter(extra)),
)
def test_other_arrays_are_never_taken_for_agents(tmp_path, extra):
    np.savez(tmp_path / "a.npz", **AGENTS, **extra)
    with pytest.raises(ValueError, match=f"'{next(iter(extra))}'.*--agents"):
        read(tmp_path / "a.npz")
    assert read(tmp_path / "a.npz", agents="agent_*").recording == Recording(AGENTS)


def test_an_unread_array_may_be_a_pickle(tmp_path):
    np.savez(tmp_path / "a.npz", **AGENTS, config={"rate": 0.1})
    assert read(tmp_path / "a.npz", agents="agent_*").recording == Recording(AGENTS)


def test_agents_can_be_chosen_from_a_recording(saved):
    recording = read(saved / "recording", agents=["agent_1*", "agent_2"]).recording
    assert recording.agents == ("agent_1", "agent_2", "agent_10")


@pytest.mark.parametrize(
    ("arrays", "options", "cause"),
    [
        ({"agent_4": STATES[:20, 4]}, {}, r"'agent_0' has shape \(24, 6\) and 'agent_4' has \(20"),
        ({}, {"episodes": "ids"}, "'ids' is neither a file nor an array.*'agent_0'"),
        ({}, {"agents": "player*"}, "nothing in .* matches 'player"),
        ({}, {"axes": "samples,agents,units"}, "does not fit the axes"),
        ({}, {"axes": "samples,agents"}, "an agents axis needs one array"),
        ({"x": EPISODES[:5]}, {"given": "x"}, "one entry for each sample"),
        ({"x": STATES[:, 0, 0]}, {"episodes": "x"}, "fractions"),
        ({"x": np.arange(24) % 8 == 7}, {"episodes": "x"}, "done flags"),
        ({"x": (np.arange(24) % 8 == 7) * 1.0}, {"episodes": "x"}, "done flags"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, arrays, options, cause):
    np.savez(tmp_path / "a.npz", **AGENTS | arrays)
    with pytest.raises(ValueError, match=cause):
        read(tmp_path / "a.npz", **options)


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=25, derandomize=True, deadline=None)
@given(share=st.floats(0, 1, exclude_max=True))
def test_a_truncated_file_is_always_refused(saved, name, share):
    content, damaged = (saved / name).read_bytes(), saved / f"cut-{name}"
    damaged.write_bytes(content[: int(share * len(content))])
    with pytest.raises(ValueError, match=f"cut-{name}"):
        read(damaged)


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=80, derandomize=True, deadline=None)
@given(edits=st.lists(st.tuples(st.integers(-300, 300), st.binary(min_size=1, max_size=3))))
def test_damaged_headers_give_a_recording_or_a_named_error(saved, name, edits):
    content, damaged = bytearray((saved / name).read_bytes()), saved / f"fuzzed-{name}"
    for position, patch in edits[:3]:
        start = position % len(content)
        content[start : start + len(patch)] = patch
    damaged.write_bytes(content)
    try:
        recording = read(damaged).recording
    except ValueError:
        return
    # A zip's checksums mean that what is read from one is what was saved.
    if name.endswith(".npz"):
        assert recording == Recording(AGENTS)
    assert all(array.shape[0] == recording.samples for array in recording.values())
