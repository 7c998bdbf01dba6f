import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from coalition_probe.capture.recording import Recording
from coalition_probe.capture.storage import chunk_path

# Never regenerate this file: every later release has to open it.
FORMAT_1 = Path(__file__).with_name("format-1.safetensors")
IN_FORMAT_1 = Recording(
    {"ann": np.float32([[1, 2], [3, 4], [5, 6]]), "bob/é": np.float64([[0.5], [0], [-1]])},
    index=[[0, 0, 0], [0, 0, 1], [2, 7, 0]],
    present={"bob/é": [True, False, True]},
    observations={"ann": np.uint8([[1], [2], [3]]), "bob/é": np.float32([[4, 5], [0, 0], [6, 7]])},
    provenance={"layer": "encoder.1"},
)


def test_format_1_still_opens():
    recording = Recording.load(FORMAT_1)
    assert recording == IN_FORMAT_1
    assert recording.provenance == {"layer": "encoder.1"}
    assert [table.dtype for table in recording.values()] == [np.float32, np.float64]


@pytest.mark.parametrize(
    "recording",
    [
        IN_FORMAT_1,
        IN_FORMAT_1[::-2],
        IN_FORMAT_1[:0],
        Recording(np.arange(24.0).reshape(2, 3, 4).T),
        Recording({"": [np.nan], "__metadata__": [True], "../x": np.array([1], ">f4")}),
    ],
)
def test_round_trip(tmp_path, recording):
    recording.save(tmp_path / "new" / "run")
    assert Recording.load(tmp_path / "new" / "run") == recording
    assert os.listdir(tmp_path / "new") == ["run"]


def test_provenance_that_json_lacks_does_not_cost_the_run(tmp_path):
    facts = {"seed": np.int64(3), "path": Path("a"), "pairs": {(0, 1): "x"}}
    Recording({"a": [1]}, provenance=facts).save(tmp_path / "run")
    assert Recording.load(tmp_path / "run").provenance == {
        "seed": 3,
        "path": "a",
        "pairs": {"(0, 1)": "x"},
    }


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "run"
    IN_FORMAT_1[:1].save(path)
    IN_FORMAT_1.save(path)

    def full(_):
        raise OSError("no space left")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="no space"):
        IN_FORMAT_1[:2].save(path)
    assert Recording.load(path) == IN_FORMAT_1
    assert os.listdir(tmp_path) == ["run"]


def test_only_a_recording_is_replaced(tmp_path):
    save_file({"weight": np.ones(2)}, tmp_path / "model.safetensors")
    with pytest.raises(FileExistsError, match="left alone"):
        IN_FORMAT_1.save(tmp_path / "model.safetensors")
    with pytest.raises(ValueError, match="some other kind"):
        Recording.load(tmp_path / "model.safetensors")


def test_a_missing_chunk_is_reported(tmp_path):
    for number in (0, 2):
        IN_FORMAT_1.save(chunk_path(tmp_path, number))
    with pytest.raises(ValueError, match="lacks chunk-00000001"):
        Recording.load(tmp_path)


@pytest.mark.parametrize(
    ("metadata", "arrays", "message"),
    [
        ({"version": "2"}, {}, "upgrade"),
        ({"agents": '["a", "a"]'}, {}, "twice"),
        ({"agents": "[1, 2]"}, {}, "list of names"),
        ({"agents": '["a", "b", "c"]'}, {}, "lacks the array"),
        ({"agents": '["a"]'}, {}, "unexpected array"),
        ({"provenance": "[" * 100_000}, {}, "cannot be read"),
        ({}, {"index": np.zeros((3, 3))}, "integers"),
        ({}, {"activations/0": np.zeros((2**40, 0))}, "differ in length"),
        (
            {},
            {"activations/0": np.zeros((2**40, 0)), "present/0": np.zeros((2**40, 0), bool)},
            "differ in length",
        ),
        ({}, {"activations/0": np.zeros((3, 2), np.complex64)}, "unsupported type"),
    ],
)
def test_a_forged_file_is_refused(tmp_path, metadata, arrays, message):
    with safe_open(FORMAT_1, "numpy") as file:
        metadata = file.metadata() | metadata
    save_file(load_file(FORMAT_1) | arrays, tmp_path / "forged", metadata)
    with pytest.raises(ValueError, match=message):
        Recording.load(tmp_path / "forged")


def mutations(rng, content):
    """The file cut short, with bytes changed, and with a value in its header replaced."""
    yield content[: rng.integers(len(content))]
    changed = np.frombuffer(content, np.uint8).copy()
    changed[rng.integers(len(content), size=2)] = rng.choice(list(b'\0\xff019-,"[{F'), 2)
    yield changed.tobytes()
    end = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:end])
    entry = header[rng.choice(sorted(header))]
    values = [
        [],
        [3],
        [1, 3],
        [6],
        [3, 1, 2],
        [2**60, 0],
        "BF16",
        "I32",
        "F8_E4M3",
        "U64",
        "{}",
        "[]",
        None,
    ]
    entry[rng.choice(sorted(entry))] = values[rng.integers(len(values))]
    text = json.dumps(header).encode()
    yield len(text).to_bytes(8, "little") + text + content[end:]


def test_a_damaged_file_loads_or_gets_a_value_error_that_names_it(tmp_path):
    rng, path, outcomes = np.random.default_rng(0), tmp_path / "damaged", set()
    for _ in range(500):
        for content in mutations(rng, FORMAT_1.read_bytes()):
            path.write_bytes(content)
            try:
                outcomes.add(Recording.load(path).samples)
            except ValueError as error:
                outcomes.add(str(error).startswith(str(path)) and "refused")
    assert outcomes == {3, "refused"}


def test_loading_imports_no_framework():
    script = (
        "import sys; from coalition_probe import Recording; Recording.load(sys.argv[1]);"
        "assert not {'torch', 'gymnasium', 'pettingzoo', 'jax'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, FORMAT_1], check=True)
