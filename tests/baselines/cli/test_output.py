import json

import numpy as np
import pytest

from coalition_baselines.cli.output import parse_seeds, run_and_show, show
from coalition_baselines.experiments.outcome import Outcome, Table
from coalition_probe.plots import new_figure

TABLE = Table("[b]Title", ["name", "value"], [["[red]\x1b", np.float32(1 / 3)], ["x", np.inf]])


def outcome(**figures):
    return Outcome("trial", [TABLE], {"values": np.array([1, np.nan])}, figures)


def blank():
    return new_figure(size=(1, 1))[0]


def test_tables_keep_text_as_text(capsys):
    show(outcome())
    printed = capsys.readouterr().out.split()
    assert {"[b]Title", r"[red]\x1b", "0.333", "inf"} <= set(printed)


def test_stdout_holds_only_json_whatever_the_experiment_prints(capsys, tmp_path):
    def chatty():
        print("Hello from a library")
        return outcome(figure4=blank)

    run_and_show("trial", chatty, as_json=True, out=tmp_path, force=False)
    printed = json.loads(capsys.readouterr().out)
    assert printed["data"] == {"values": [1, None]}
    assert printed == json.loads((tmp_path / "trial.json").read_text())
    assert (tmp_path / "trial-figure4.png").read_bytes().startswith(b"\x89PNG")
    # Many publishers refuse Type 3 fonts, which matplotlib writes by default.
    assert b"/Type3" not in (tmp_path / "trial-figure4.pdf").read_bytes()


@pytest.mark.parametrize("name", ["trial.json", "trial-figure4.png"])
def test_a_taken_folder_is_refused_before_the_work(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(FileExistsError, match=name):
        run_and_show("trial", pytest.fail, as_json=False, out=tmp_path, force=False)
    assert (tmp_path / name).read_text() == "mine"
    run_and_show("trial", lambda: outcome(figure4=blank), as_json=False, out=tmp_path, force=True)
    assert (tmp_path / name).read_bytes() != b"mine"


def test_an_interrupt_keeps_what_was_finished(tmp_path):
    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        show(outcome(first=blank, second=interrupted), out=tmp_path)
    kept = sorted(path.name for path in tmp_path.iterdir())
    assert kept == ["trial-first.pdf", "trial-first.png", "trial.json"]


def test_seed_lists():
    assert parse_seeds("7, 1-3,2") == (7, 1, 2, 3)
    for text in ("", "a", "-1", "3-1", "1-2-3", "1.5"):
        with pytest.raises(ValueError, match="--seeds"):
            parse_seeds(text)
