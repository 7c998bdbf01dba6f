import json
from pathlib import Path

import numpy as np
import pytest

from coalition_probe import analyze

PAIRS = [["agent_0", "agent_3"], ["agent_1", "agent_4"]]


def groups(result):
    return sorted(group["members"] for group in json.loads(result.stdout)["coalitions"])


def test_json_is_the_librarys_report_and_alone_on_stdout(coalition, paired_states):
    np.save("a.npy", paired_states)
    result = coalition("analyze a.npy --json --html page.html --alpha 0.02 --seed 3")
    assert groups(result) == PAIRS
    assert json.loads(result.stdout) == analyze(paired_states, alpha=0.02, seed=3).to_dict()
    assert result.stderr == "Saved page.html\n"
    assert "2 coalitions among 6 agents" in Path("page.html").read_text("utf-8")


def test_named_axes_give_the_same_answer(coalition, paired_states):
    np.save("a.npy", paired_states.swapaxes(0, 1))
    assert groups(coalition("analyze a.npy --axes agents,samples,units --json")) == PAIRS


def test_named_context_explains_a_pair_away(coalition):
    rng = np.random.default_rng(1)
    cue, states = rng.integers(4, size=400), rng.normal(size=(5, 400, 4))
    states[:2] += 2 * np.eye(4)[cue]
    np.savez("a.npz", cue=cue, ids=np.arange(400) // 10, **dict(zip("vwxyz", states, strict=True)))
    assert groups(coalition("analyze a.npz --episodes ids --agents ? --json")) == [["v", "w"]]
    assert groups(coalition("analyze a.npz --episodes ids --given cue --json")) == []


def test_by_episode_and_the_papers_method(coalition, paired_states):
    np.savez("a.npz", hidden=paired_states, ids=np.arange(240) // 2)
    result = coalition("analyze a.npz --episodes ids --by-episode mean --method paper --json")
    means = paired_states.reshape(120, 2, 6, 5).mean(axis=1)
    np.testing.assert_allclose(json.loads(result.stdout)["mi"], analyze(means, method="paper").mi)


def test_track_names_who_moved(coalition):
    rng = np.random.default_rng(2)
    states = rng.normal(size=(900, 6, 4)) + 2 * rng.normal(size=(900, 2, 4)).repeat(3, axis=1)
    states[450:, [0, 5]] = states[450:, [5, 0]]
    np.save("a.npy", states)
    (change,) = json.loads(coalition("track a.npy --json --html page.html").stdout)["changes"]
    assert change["moved"] == ["agent_0", "agent_5"]
    assert abs(change["sample"] - 450) <= 150
    assert "agent_0, agent_5 moved" in coalition("track a.npy").stdout
    assert "1 change of membership" in Path("page.html").read_text("utf-8")


def test_windows_that_cannot_be_tested_are_no_all_clear(coalition):
    np.save("a.npy", np.zeros((300, 4, 8)))
    printed = coalition("track a.npy").stdout
    assert printed.startswith("Inconclusive for 4 agents, over 3 windows.")
    assert "would be missed" in printed


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("analyze missing.npz", "missing.npz does not exist"),
        ("analyze cut.npy", "cut.npy is truncated"),
        ("track turned.npy", "ambiguous"),
        ("analyze nan.npy", "agent_2"),
        ("analyze a.npy --alpha 2", "alpha"),
        ("analyze a.npy --by-episode mean", "add --episodes"),
        ("analyze a.npy --html cut.npy", "cut.npy exists"),
        ("track a.npy --window 1000", "window"),
        ("analyze '\x1b[2J\n.npy'", r"\x1b[2J"),
    ],
)
def test_bad_input_gets_one_line_and_a_failing_status(coalition, paired_states, line, cause):
    np.save("a.npy", paired_states)
    np.save("turned.npy", paired_states.swapaxes(0, 1))
    np.save("nan.npy", paired_states * np.array([1, 1, np.nan, 1, 1, 1])[:, None])
    Path("cut.npy").write_bytes(Path("a.npy").read_bytes()[:1000])
    result = coalition(f"{line} --json")
    assert (result.exit_code, result.stdout) == (1, "")
    (message,) = result.stderr.splitlines()
    assert cause in message
